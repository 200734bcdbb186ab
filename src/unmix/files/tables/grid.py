"""The cells of a text file or a sheet, sorted into data and the rows that are not."""

import contextlib
import reprlib
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import polars as pl

from unmix.files.tables.layout import COMMENT, RULE, SAMPLE_ROWS, Layout, Row, has_decimal_commas, is_comment
from unmix.files.tables.looks import Mask, describe
from unmix.files.tables.measurements import values_in
from unmix.files.tables.numbers import to_numbers
from unmix.files.tables.summaries import find_summaries
from unmix.numerics.arrays import Array
from unmix.numerics.errors import RowError

MANY_ROWS = 50_000
"""A longer table was written by a program, and only its end is searched for summaries."""
_MOST_EXAMINED, _MOST_EXAMINED_CELLS = 12, 1_000_000  # columns of each kind, and their numbers in all
_MOST_LISTED = 8


class Grid(NamedTuple):
    """What a reader hands to a Table.

    `cells` has columns "0", "1", ... Where a sheet stores true numbers, column "3" has them in "3 exact",
    and "3 merged" repeats its merged cells. Its first row is on line `first_line`, and `keep` says which rows
    are data (None: all). `is_text` marks a text file, in which a row with a line break in a cell takes
    several lines. `parsed` holds a column that the reader has already turned into numbers, and its position.
    """

    cells: pl.LazyFrame
    names: list[str]
    numeric: list[int]
    keep: Mask | None = None
    first_line: int = 1
    is_text: bool = False
    commas_nearby: bool = False
    notes: tuple[str, ...] = ()
    parsed: tuple[int, Array] | None = None


def is_blank(column: int) -> pl.Expr:
    return pl.col(str(column)).str.strip_chars().fill_null("") == ""


def make_grid(
    cells: pl.LazyFrame,
    rows: Sequence[Row],
    layout: Layout,
    width: int,
    lines: Sequence[int],
    decimal: str | None,
    misfit: pl.Expr | None = None,
) -> tuple[Grid, int | None]:
    """Leave out blank rows, comments and summaries. `cells` starts at the layout's first data row.

    `rows` are the file's first rows, which start on `lines`. Also gives the first row that is a `misfit`.
    """
    numeric = [column for column in layout.numeric if column < width]
    has_digits = (
        pl.col(str(column)).str.contains(r"^\W*\d") for column in numeric[:_MOST_EXAMINED] if column
    )
    flags = cells.select(
        blank=pl.all_horizontal(is_blank(column) for column in range(width)),
        ruled=pl.col("0").str.contains(RULE).fill_null(False),
        hashed=pl.col("0").str.contains(COMMENT).fill_null(False),
        filled=pl.any_horizontal(pl.lit(False), *has_digits).fill_null(False),
        misfit=pl.lit(False) if misfit is None else misfit,
    ).collect(engine="streaming")
    blank, ruled, hashed, filled, misfits = (column.to_numpy() for column in flags.get_columns())
    comment = hashed & ~filled if layout.has_hashed_ids else hashed
    keep = ~(blank | comment | (ruled & ~filled))
    grid = plain_grid(cells, rows, layout, width, lines, keep)
    notes = list(grid.notes)
    if count := np.count_nonzero(comment & filled):
        notes.append(f"rows of numbers that start with # were taken for comments ({count:,} of them)")
    if keep.any():
        summaries, remarks = _summaries(grid, keep, np.r_[False, (blank | ruled)[:-1]], decimal)
        keep[summaries] = False
        notes += remarks
    misfits = misfits & keep
    if width == 1 and keep.any():  # in a lone column, a blank above the last value is a missing value
        above = slice(len(keep) - keep[::-1].argmax())
        keep[above] |= blank[above]
    bad_row = int(keep[: misfits.argmax()].sum()) if misfits.any() else None
    return grid._replace(keep=keep, notes=tuple(notes)), bad_row


def plain_grid(
    cells: pl.LazyFrame, rows: Sequence[Row], layout: Layout, width: int, lines: Sequence[int], keep: Mask
) -> Grid:
    """As `make_grid`, where it is known which rows to keep."""
    names = [] if layout.header is None else rows[layout.header][:width]
    return Grid(
        cells,
        names=[*names, *[""] * (width - len(names))],
        numeric=[column for column in layout.numeric if column < width],
        keep=keep,
        first_line=lines[layout.start],
        commas_nearby=has_decimal_commas(rows[layout.start :]),
        notes=tuple(_header_notes(rows, layout, lines)),
    )


def _summaries(grid: Grid, keep: Mask, is_set_off: Mask, decimal: str | None) -> tuple[list[int], list[str]]:
    """The rows that sum up others, and the notes that say so."""
    places, width = np.flatnonzero(keep), len(grid.names)
    numeric = grid.numeric[: int(np.clip(_MOST_EXAMINED_CELLS // len(places), 1, _MOST_EXAMINED))]
    others = [column for column in range(width) if column not in grid.numeric][:_MOST_EXAMINED]
    found = grid.cells.select(list(map(str, numeric))).collect(engine="streaming")
    numbers = {column.name: _leniently(column.filter(keep), decimal) for column in found.get_columns()}
    rows = np.column_stack([*numbers.values()]) if numbers else np.empty((len(places), 0))

    places = places[-SAMPLE_ROWS:] if len(places) > MANY_ROWS else places
    text = pl.col([str(column) for column in sorted(numeric + others)]).str.strip_chars().replace("", None)
    cells = grid.cells.slice(int(places[0])).select(text).collect(engine="streaming")[places - places[0]]
    looks = describe(cells, {name: own[-len(places) :] for name, own in numbers.items()}, is_set_off[places])
    summaries, doubtful = find_summaries(rows, looks)

    def listed(rows: list[int]) -> str:
        names = list(dict.fromkeys(reprlib.repr(looks.labels[row]) for row in rows))
        return ", ".join(names[:_MOST_LISTED]) + ", ..." * (len(names) > _MOST_LISTED)

    notes = []
    if summaries:
        notes.append(
            f"rows that sum up or close the table were left out ({len(summaries):,}: {listed(summaries)})"
        )
    if doubtful:
        notes.append(f"these rows are labelled unlike the others, but were read as data: {listed(doubtful)}")
    return places[summaries].tolist(), notes


def _leniently(text: pl.Series, decimal: str | None) -> Array:
    """A column's numbers, with NaN for any other cell. What is wrong with it is said once it is used."""
    with contextlib.suppress(pl.exceptions.InvalidOperationError):
        return text.cast(pl.Float64).to_numpy() if decimal != "," else _read(text, decimal)
    with contextlib.suppress(RowError):
        return _read(text, decimal)
    return _read(text, ".")


def _read(text: pl.Series, decimal: str | None) -> Array:
    return to_numbers(values_in(text), "", decimal)[0].to_numpy()


def _header_notes(rows: Sequence[Row], layout: Layout, lines: Sequence[int]) -> list[str]:
    """Say so whenever a row that holds anything is passed over."""
    passed = [index for index in range(layout.start) if any(rows[index]) and not is_comment(rows[index])]
    if set(passed) <= {layout.header}:
        return []
    names = "" if layout.header is None else f"the names were taken from line {lines[layout.header]}, and "
    return [f"{names}the data were read from line {lines[layout.start]} on"]
