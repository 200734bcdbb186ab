"""Parquet files, of which only the columns that are asked for are read."""

import os
import urllib.parse
from pathlib import Path

import polars as pl

from unmix.files.tables.grid import Grid
from unmix.files.tables.table import Table

MAGIC = b"PAR1\x15"
_NO_PARTITION = "__HIVE_DEFAULT_PARTITION__"


def is_parquet(path: str) -> bool:
    """Whether this is a Parquet file on disk, of which a part can be read alone."""
    if path == "-" or not os.path.isfile(path) or not os.access(path, os.R_OK):
        return False
    with open(path, "rb") as file:
        return file.read(len(MAGIC)) == MAGIC


def read_parquet(content: bytes | Path, source: str, decimal: str | None) -> Table:
    # Polars knows no time zone such as +05:30, and would otherwise panic even if that column is not used.
    os.environ.setdefault("POLARS_IGNORE_TIMEZONE_PARSE_ERROR", "1")
    try:
        cells = pl.scan_parquet(content, glob=False, hive_partitioning=False)
        own = cells.collect_schema()
    except pl.exceptions.PolarsError:
        raise ValueError(f"{source} is a damaged or unfinished Parquet file. Write it again.") from None
    except pl.exceptions.PanicException:
        raise ValueError(f"{source} has a column of a type that cannot be read. Write it without.") from None
    added = {name: value for name, value in _partitions(source).items() if name not in own}
    cells = cells.with_columns(pl.lit(value, pl.String).alias(name) for name, value in added.items())
    # pandas stores its row labels as a column.
    names = ["" if name.startswith("__index_level_") else name for name in [*own, *added]]
    numeric = [column for column, dtype in enumerate(own.dtypes()) if dtype.is_numeric()]
    cells = cells.rename({name: str(column) for column, name in enumerate([*own, *added])})
    return Table(Grid(cells, names, numeric), source, decimal, unit="row")


def _partitions(path: str) -> dict[str, str | None]:
    """The columns that folders such as site=A stand for. They stay text, where Polars would make 007 a 7."""
    pairs = (
        map(urllib.parse.unquote, part.split("=", 1)) for part in Path(path).parts[:-1] if "=" in part[1:]
    )
    return {name: None if value == _NO_PARTITION else value for name, value in pairs}
