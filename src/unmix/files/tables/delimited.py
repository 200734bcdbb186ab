"""Text files: fields parted by commas, semicolons, tabs, bars or runs of spaces."""

import csv
import io
from collections.abc import Sequence

import numpy as np
import polars as pl

from unmix.files.tables.cells import is_number
from unmix.files.tables.grid import is_blank, make_grid
from unmix.files.tables.layout import SAMPLE_ROWS, Layout, Row, find_layout, is_comment
from unmix.files.tables.quotes import requoted
from unmix.files.tables.separators import SPACES, find_separator, has_spaces_in_cells, with_whole_cells
from unmix.files.tables.table import Table

_SAMPLE_CHARACTERS = 1 << 18
_MOST_COLUMNS = 20_000
_HELD_BYTES = 1 << 25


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
    if b'"' in body:
        numeric = [column for column in layout.numeric if column < width]
        body = requoted(body.decode(), separator, width, numeric, source, lines[layout.start]).encode()
    cells = _scan(body, separator, width)
    grid = make_grid(cells, rows, layout, width, lines, decimal)
    table = Table(grid._replace(is_text=True), source, decimal)
    kept = np.flatnonzero(np.asarray(grid.keep))
    if len(misfits := np.intersect1d(kept, _misfits(body, cells, separator, width), assume_unique=True)):
        raise table.error_at(int(np.searchsorted(kept, misfits[0])), _misfit_problem(separator, width))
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
    text = pl.Series([body.replace(b"\t", b" ")]).cast(pl.String)
    return text.str.replace_all("  +", " ").str.replace_all("(?m)^ ", "").cast(pl.Binary).item()


def _misfits(body: bytes, cells: pl.LazyFrame, separator: str, width: int) -> pl.Series:
    """The rows whose cells may have shifted, as when a comma has split a number."""
    if separator == SPACES:  # there a gap leaves a row short
        return cells.select(~is_blank(width) | is_blank(width - 1)).collect().to_series().arg_true()
    mark = separator.encode()
    marks = body.removesuffix(b"\n").translate(None, bytes(set(range(256)) - set(mark + b"\n"))) + b"\n"
    if marks == (mark * (width - 1) + b"\n") * marks.count(b"\n"):
        return pl.Series(dtype=pl.UInt32)
    records = pl.Series([body]).cast(pl.String).str.replace_all('"[^"]*"', "text").str.split("\n")[0]
    is_shifted = (
        records.str.strip_chars_end(f"{separator} ").str.count_matches(separator, literal=True) >= width
    )
    if separator == ",":
        fields = records.str.count_matches(",", literal=True) + 1
        usual = fields.filter(fields >= width).min() or width
        is_shifted |= (fields > usual) & records.str.contains(r"(^|,) *-?\d+,\d")
        is_shifted |= (fields > width) & records.str.contains(r"(^|,) *-?[1-9]\d{0,2},0\d\d(\.\d+)?,")
        # Rows may leave out their empty last fields, so that a split number fills one of those.
        commonest = fields.filter(fields > 1).mode().max() or width
        is_shifted |= (fields > commonest) & records.str.contains(r"(^|,) *-?[1-9]\d{0,2},\d{3}\.\d+$")
    return is_shifted.arg_true()


def _scan(body: bytes, separator: str, width: int) -> pl.LazyFrame:
    """Cells as text, with one more column to catch rows that are too long. A small file is parsed once."""
    cells = pl.scan_csv(
        body or b"\n",
        has_header=False,
        separator=separator,
        schema=dict.fromkeys(map(str, range(width + 1)), pl.String),
        truncate_ragged_lines=True,
        missing_columns="insert",
        extra_columns="ignore",
    )
    return cells.collect().lazy() if len(body) < _HELD_BYTES else cells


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
