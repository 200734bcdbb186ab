"""Text files: fields parted by commas, semicolons, tabs, bars or runs of spaces."""

import csv
import io
from collections.abc import Iterable, Iterator, Sequence

import numpy as np
import polars as pl

from unmix.files.tables.cells import is_number
from unmix.files.tables.grid import Grid, is_blank, is_summary, make_grid, plain_grid
from unmix.files.tables.layout import SAMPLE_ROWS, Layout, Row, find_layout, has_decimal_commas, is_comment
from unmix.files.tables.separators import SPACES, find_separator
from unmix.files.tables.table import Table
from unmix.numerics.arrays import Array

_SAMPLE_CHARACTERS = 1 << 18
_MOST_COLUMNS = 20_000


def read_delimited(text: str, source: str, decimal: str | None, wanted: Sequence[str]) -> Table:
    text = io.IncrementalNewlineDecoder(None, translate=True).decode(text, final=True)
    sample = _sample(text)
    try:
        separator = find_separator([line.rstrip("\n") for line in sample], decimal)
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
    if separator == SPACES:
        body = _squeeze(body)
    # A gap in a row of space-separated fields would shift the later ones into the wrong columns.
    misfit = ~is_blank(width) | is_blank(width - 1) if separator == SPACES else ~is_blank(width)

    def grid_of(body: bytes) -> tuple[Grid, int | None]:
        return make_grid(_scan(body, separator, width), rows, layout, width, lines, misfit)

    if decimal != "," and separator != SPACES and not has_decimal_commas(rows[layout.start :]):
        names = rows[layout.header] if layout.header is not None else []
        asked = [at for at in layout.numeric if at < len(names) and names[at] in wanted]
        column = next(iter(asked or layout.numeric), width)
        if column < width and (values := _if_clean(body, separator, width, column)) is not None:
            keep = np.ones(len(values), bool)
            grid = plain_grid(_scan(body, separator, width), rows, layout, width, lines, keep)
            return Table(grid._replace(is_text=True, parsed=(column, values)), source, decimal)

    if separator != SPACES and any(separator + ' "' in line for line in sample):
        body = _requote(body, separator, source, lines[layout.start])
    try:
        grid, bad_row = grid_of(body)
    except pl.exceptions.ComputeError:
        grid, bad_row = grid_of(_requote(body, separator, source, lines[layout.start]))
    table = Table(grid._replace(is_text=True), source, decimal)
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


def _records(
    lines: Iterable[str], separator: str, source: str, first: int, strict: bool
) -> Iterator[tuple[Row, int]]:
    """Each row, and the line that follows it."""
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=strict)
    line = first
    try:
        for row in reader:
            line = first + reader.line_num
            yield row, line
    except csv.Error:
        problem = "a quote opens here and does not close at the end of a field. Close it, or remove it."
        raise ValueError(f"{source}, line {line}: {problem}") from None


def _first_rows(sample: list[str], separator: str, source: str) -> tuple[list[Row], list[int]]:
    """The sample's rows, and the line on which each starts, with one more for the row after them."""
    records = list(_records(sample, separator, source, 1, strict=False))
    return [[cell.strip() for cell in row] for row, _ in records], [1, *(line for _, line in records)]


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
    """A column's numbers, if every row is plainly data. That spares a search for the rows that are not."""
    last = body[body.rfind(b"\n", 0, -1) + 1 :].decode()
    if any(mark in body for mark in (b'"', b"#", b"`")) or any(map(is_summary, last.split(separator))):
        return None
    cells = _scan(body, separator, width, column).select(str(column), str(width))
    try:
        values, spare = cells.collect(engine="streaming")
    except pl.exceptions.PolarsError:
        return None
    return None if values.has_nulls() or spare.count() or values.is_empty() else values.to_numpy()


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


def _requote(body: bytes, separator: str, source: str, first: int) -> bytes:
    """Polars takes quotes only around a whole field, but people write 5" nails."""
    tidy = io.StringIO()
    records = _records(io.StringIO(body.decode()), separator, source, first, strict=True)
    csv.writer(tidy, delimiter=separator, lineterminator="\n").writerows(row for row, _ in records)
    return tidy.getvalue().encode()


def _misfit_problem(separator: str, width: int) -> str:
    if separator == SPACES:
        return (
            f"this row does not have as many fields as the table ({width}). Write NA for a missing value, "
            "and put quotes around text or names that hold a space."
        )
    return (
        f"this row has more fields than the table ({width}). Name every column in the header, "
        f"and put quotes around any value that holds {separator!r}."
    )
