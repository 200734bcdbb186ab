"""Opening a file, and telling its format by its content."""

import gzip
import re
import sys
import zlib
from collections.abc import Sequence
from pathlib import Path

from unmix.files.tables.delimited import read_delimited
from unmix.files.tables.parquet import MAGIC, is_parquet, read_parquet
from unmix.files.tables.source import NoRowsError
from unmix.files.tables.table import Table

_GZIP = b"\x1f\x8b"
_WORKBOOKS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
_MARKS = {None: None, "point": ".", "comma": ","}


def read_table(
    path: str | Path,
    *,
    sheet: str | None = None,
    decimal: str | None = None,
    wanted: Sequence[str | None] = (),
) -> Table:
    """Open a text file, workbook or Parquet file, gzipped or not. The path "-" is standard input.

    `decimal` is "point" or "comma". `wanted` lists the columns that will be asked for (None is passed
    over), which helps to find the header row and the sheet.
    """
    if decimal not in _MARKS:
        raise ValueError(f"The decimal mark must be 'point' or 'comma', not {decimal!r}.")
    source = "standard input" if str(path) == "-" else str(path)
    names = [name for name in wanted if name is not None]
    content = _content(str(path), source)
    if isinstance(content, bytes) and content.startswith(_WORKBOOKS):
        from unmix.files.tables.workbooks import read_workbook

        return read_workbook(content, source, sheet, _MARKS[decimal], names)
    if sheet is not None:
        raise ValueError(f"--sheet does not apply: {source} is not an Excel workbook.")
    if isinstance(content, Path) or content.startswith(MAGIC):
        return read_parquet(content, source, _MARKS[decimal])

    if content.startswith(b"\x89HDF"):
        raise ValueError(
            f"{source} is a NetCDF or HDF5 file, not a table. Give the data as text, Excel or Parquet. "
            "A result that --out saved is for unmix show and unmix predict."
        )
    if re.fullmatch(rb"[\s\xef\xbb\xbf\xfe\xff]*", content):  # nothing but, at most, a byte-order mark
        raise NoRowsError(f"{source} is empty.")

    from bs4.dammit import UnicodeDammit

    text = UnicodeDammit(content, user_encodings=["utf-8", "windows-1252", "latin-1"]).unicode_markup or ""
    del content
    # An instrument's binary file may well open with pages of text.
    pieces = (text[:1000], text[-1000:], text[:: 1 + len(text) // 1000])
    if any(len(re.findall("[\0-\x08]", piece)) > 0.01 * len(piece) + 1 for piece in pieces):
        raise ValueError(f"{source} is not text, Excel or Parquet. Save it as one of these, such as CSV.")
    return read_delimited(text, source, _MARKS[decimal], names)


def _content(path: str, source: str) -> bytes | Path:
    """The file's bytes; or the path of a Parquet file, from which only the columns asked for are read."""
    try:
        if is_parquet(path):
            return Path(path).absolute()
        data = sys.stdin.buffer.read() if path == "-" else Path(path).read_bytes()
        return gzip.decompress(data) if data.startswith(_GZIP) else data
    except (gzip.BadGzipFile, EOFError, zlib.error):
        raise ValueError(
            f"{source} is a damaged or unfinished gzip file. Copy or compress it again."
        ) from None
    except OSError as error:
        raise ValueError(f"Cannot read {source}: {error.strerror}.") from None
