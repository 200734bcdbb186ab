"""The command, table reading, plots, reports, storage and Dask."""
