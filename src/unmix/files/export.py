"""Tables written for people to open in a spreadsheet."""

import io
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import polars as pl

from unmix.files.atomic import write_atomically
from unmix.results.text import printable

# A spreadsheet runs a cell that starts like this, unless the cell is only a number.
_FORMULA = r"^(\s*[=+\-@]|[\t\r])"
_NUMBER = r"^\s*[+-]?((\d+[.,]?\d*|[.,]\d+)([eE][+-]?\d+)?|(?i:inf(inity)?))\s*$"


def write_table(path: str | Path, columns: "Mapping[str, Any] | pl.DataFrame") -> None:
    write_atomically(path, as_csv(columns))


def print_table(columns: "Mapping[str, Any] | pl.DataFrame") -> None:
    """CSV on standard output: exactly to a pipe or a file, and without control codes to a terminal."""
    content = as_csv(columns)
    if sys.stdout.isatty():
        print("\n".join(map(printable, content.decode().splitlines())))
    else:
        sys.stdout.buffer.write(content)
    sys.stdout.flush()


def as_csv(columns: "Mapping[str, Any] | pl.DataFrame") -> bytes:
    """Named columns as CSV. NaN and None become empty cells.

    Text that starts like a formula, in a cell or a column's name, gets an apostrophe before it.
    """
    frame = columns if isinstance(columns, pl.DataFrame) else pl.DataFrame(dict(columns), strict=False)
    text = pl.col(pl.String, pl.Categorical, pl.Enum).cast(pl.String)
    frame = frame.fill_nan(None).with_columns(_as_text(text).name.keep())
    names = pl.DataFrame([frame.columns], orient="row").select(_as_text(pl.all()).name.keep())
    content = io.BytesIO()
    for part in (names, frame):
        part.write_csv(content, include_header=False)
    return content.getvalue()


def _as_text(cells: pl.Expr) -> pl.Expr:
    is_formula = cells.str.contains(_FORMULA) & ~cells.str.contains(_NUMBER)
    return pl.when(is_formula).then("'" + cells).otherwise(cells)
