"""Many fits and many files, spread over cores or over a Dask cluster."""
