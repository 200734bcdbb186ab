"""Text files: fields parted by commas, semicolons, tabs, bars or runs of spaces."""

import csv
import io
import re
from collections.abc import Sequence

import numpy as np
import polars as pl

from unmix.files.tables.cells import is_number
from unmix.files.tables.grid import MANY_ROWS, is_blank, make_grid, plain_grid
from unmix.files.tables.layout import SAMPLE_ROWS, Layout, Row, find_layout, has_decimal_commas, is_comment
from unmix.files.tables.numbers import may_hide_thousands
from unmix.files.tables.quotes import requoted
from unmix.files.tables.separators import SPACES, find_separator, has_spaces_in_cells, with_whole_cells
from unmix.files.tables.table import Table
from unmix.numerics.arrays import Array

_SAMPLE_CHARACTERS = 1 << 18
_MOST_COLUMNS = 20_000
_CLOSING_ROWS, _END_BYTES = 30, 1 << 16


def read_delimited(text: str, source: str, decimal: str | None, wanted: Sequence[str]) -> Table:
    text = io.IncrementalNewlineDecoder(None, translate=True).decode(text, final=True)
    sample = _sample(text)
    try:
        separator = find_separator([line.rstrip("\n") for line in sample], decimal)
        if separator == SPACES and has_spaces_in_cells(sample):
            sample = _sample(text := with_whole_cells(text))
    except (ValueError, csv.Error) as error:
        raise ValueError(f"{source}: {error}") from None
    tidied = [line.replace("\t", " ").strip() + "\n" for line in sample] if separator == SPACES else sample
    rows, lines = _first_rows(tidied, separator, source)
    layout = find_layout(rows, wanted, words=separator == SPACES)
    if layout.header is not None and separator in (SPACES, "\t"):
        rows[layout.header] = _aligned_header(rows, layout)
    width = _width(rows, layout)
    if width > _MOST_COLUMNS:
        raise ValueError(f"{source} has over {_MOST_COLUMNS:,} columns. Put each measurement in a row.")

    body = text[sum(map(len, sample[: lines[layout.start] - 1])) :].encode()
    del text
    if separator == SPACES:
        body = _squeeze(body)
    elif decimal != "," and not has_decimal_commas(rows[layout.start :]):
        names = rows[layout.header] if layout.header is not None else []
        asked = [at for at in layout.numeric if at < len(names) and names[at] in wanted]
        column = next(iter(asked or layout.numeric), width)
        if column < width and (values := _if_clean(body, separator, width, column)) is not None:
            keep = np.ones(len(values), bool)
            grid = plain_grid(_scan(body, separator, width), rows, layout, width, lines, keep)
            return Table(grid._replace(is_text=True, parsed=(column, values)), source, decimal)

    if b'"' in body:
        numeric = [column for column in layout.numeric if column < width]
        body = requoted(body.decode(), separator, width, numeric, source, lines[layout.start]).encode()
    cells = _scan(body, separator, width)
    # A gap in a row of space-separated fields would shift the later ones into the wrong columns.
    misfit = ~is_blank(width) | is_blank(width - 1) if separator == SPACES else ~is_blank(width)
    if separator != SPACES and (overlong := _overlong(body, separator, width)):
        cells, misfit = cells.with_row_index("row"), misfit | pl.col("row").is_in(overlong)
    grid, bad_row = make_grid(cells, rows, layout, width, lines, decimal, misfit)
    table = Table(grid._replace(cells=_scan(body, separator, width), is_text=True), source, decimal)
    if bad_row is not None:
        raise table.error_at(bad_row, _misfit_problem(separator, width))
    return table


def _sample(text: str) -> list[str]:
    """The first whole lines, with their ends. There are at least a few, however long they are."""
    lines: list[str] = []
    end = 0
    while end < len(text) and len(lines) < SAMPLE_ROWS and (end < _SAMPLE_CHARACTERS or len(lines) < 20):
        start, end = end, text.find("\n", end) + 1 or len(text)
        lines.append(text[start:end])
    return lines


def _first_rows(sample: list[str], separator: str, source: str) -> tuple[list[Row], list[int]]:
    """The sample's rows, and the line on which each starts, with one more for the row after them."""
    reader = csv.reader(sample, delimiter=separator, skipinitialspace=True)
    rows, lines = [], [1]
    try:
        for row in reader:
            rows.append([cell.strip() for cell in row])
            lines.append(1 + reader.line_num)
    except csv.Error:
        raise ValueError(f"{source}, line {lines[-1]}: a field is too long. Is a quote left open?") from None
    return rows, lines


def _data_rows(rows: list[Row], layout: Layout) -> list[Row]:
    return [row for row in rows[layout.start :] if any(row) and not is_comment(row)]


def _aligned_header(rows: list[Row], layout: Layout) -> Row:
    """The names over their columns: NumPy writes a # before them, and R writes none for its row names."""
    header, data = rows[layout.header or 0], _data_rows(rows, layout)
    if header[0] == "#" and data and len(header) > len(data[0]):
        return header[1:]
    labels = [row[0] for row in data if row[0].isdecimal() or not is_number(row[0])]
    one_more = all(len(row) == len(header) + 1 and row[-1] for row in data)
    return ["", *header] if data and one_more and len(set(labels)) == len(data) else header


def _width(rows: list[Row], layout: Layout) -> int:
    if layout.header is not None:
        return len(rows[layout.header])
    widths = [len(row) for row in _data_rows(rows, layout)]
    return max(dict.fromkeys(widths), key=widths.count, default=1)


def _squeeze(body: bytes) -> bytes:
    """Single spaces between the fields, and none before the first."""
    pieces = []
    for start in range(0, len(body), 1 << 22):
        before = body[start - 1 : start] if start else b"\n"
        codes = np.frombuffer((before + body[start : start + (1 << 22)]).replace(b"\t", b" "), np.uint8)
        spare = (codes[1:] == ord(" ")) & ((codes[:-1] == ord(" ")) | (codes[:-1] == ord("\n")))
        pieces.append(codes[1:][~spare].tobytes())
    return b"".join(pieces)


def _if_clean(body: bytes, separator: str, width: int, column: int) -> Array | None:
    """A long column's numbers, if every row is plainly data. That spares a search for those that are not."""
    if any(mark in body for mark in (b'"', b"#", b"`")) or not _is_long_and_even(body, separator, width):
        return None
    end = body[-_END_BYTES:].decode(errors="ignore").strip()
    forms = re.sub(r"[-+.\d]+(e[-+]?\d+)?", "9", end).split("\n")
    if not set(forms[-_CLOSING_ROWS:]) <= set(forms[:-_CLOSING_ROWS]):
        return None
    try:
        frame = (
            _scan(body, separator, width, column).select(str(column), str(width)).collect(engine="streaming")
        )
    except pl.exceptions.PolarsError:
        return None
    values = frame[:, 0].to_numpy()
    if frame[:, 0].has_nulls() or frame[:, 1].count() or may_hide_thousands(values):
        return None
    earlier, closing = values[:-_CLOSING_ROWS], values[-_CLOSING_ROWS:]  # a bare sum lies beyond the data
    return (
        values
        if earlier.min(initial=np.inf) <= closing.min() <= closing.max() <= earlier.max(initial=-np.inf)
        else None
    )


def _is_long_and_even(body: bytes, separator: str, width: int) -> bool:
    """Whether there are many rows, and as many separators as they should have."""
    codes = np.frombuffer(body, np.uint8)
    rows = np.count_nonzero(codes == ord("\n")) + (not body.endswith(b"\n"))
    return bool(rows > MANY_ROWS and np.count_nonzero(codes == separator.encode()[0]) == rows * (width - 1))


def _overlong(body: bytes, separator: str, width: int) -> list[int]:
    """The rows in which a filled field lies past the last column, or a comma has split a number."""
    if _is_long_and_even(body, separator, width):
        return []
    records = pl.Series([body]).cast(pl.String).str.replace_all('"[^"]*"', "text").str.split("\n")[0]
    fields = records.str.count_matches(separator, literal=True) + 1
    usual = fields.filter(fields >= width).min() or width
    is_shifted = (
        records.str.strip_chars_end(f"{separator} ").str.count_matches(separator, literal=True) >= width
    )
    if separator == ",":
        is_shifted |= (fields > usual) & records.str.contains(r"(^|,) *-?\d+,\d")
        is_shifted |= (fields > width) & records.str.contains(r"(^|,) *-?[1-9]\d{0,2},0\d\d(\.\d+)?,")
        # Rows may leave out their empty last fields, so that a split number fills one of those.
        commonest = fields.filter(fields > 1).mode().max() or width
        is_shifted |= (fields > commonest) & records.str.contains(r"(^|,) *-?[1-9]\d{0,2},\d{3}\.\d+$")
    return is_shifted.arg_true().to_list()


def _scan(body: bytes, separator: str, width: int, numeric: int | None = None) -> pl.LazyFrame:
    """Cells as text, but for a `numeric` column, with one more column to catch rows that are too long."""
    return pl.scan_csv(
        body or b"\n",
        has_header=False,
        separator=separator,
        schema={str(column): pl.Float64 if column == numeric else pl.String for column in range(width + 1)},
        truncate_ragged_lines=True,
        missing_columns="insert",
        extra_columns="ignore",
    )


def _misfit_problem(separator: str, width: int) -> str:
    if separator == SPACES:
        return (
            f"this row does not have as many fields as the table ({width}). Write NA for a missing value, "
            "and put quotes around text or names that hold a space."
        )
    return (
        f"this row has more fields than the others. Name every column in the header, "
        f"and put quotes around any value that holds {separator!r}."
    )
