"""The cells of a text file or a sheet, sorted into data and the rows that are not."""

import reprlib
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import polars as pl

from unmix.files.tables.layout import COMMENT, RULE, SAMPLE_ROWS, Layout, Row, has_decimal_commas, is_comment
from unmix.files.tables.looks import IS_NAME, Looks, Mask, describe
from unmix.files.tables.measurements import lenient_numbers
from unmix.files.tables.summaries import SHORT_TABLE, ends_plainly, find_summaries

_MOST_EXAMINED, _MOST_EXAMINED_CELLS = 12, 1_000_000  # columns of each kind, and their numbers in all
_MOST_LISTED = 8


class Grid(NamedTuple):
    """What a reader hands to a Table.

    `cells` has columns "0", "1", ... Where a sheet stores true numbers, column "3" has them in "3 exact",
    and "3 merged" repeats its merged cells. Its first row is on line `first_line`, and `keep` says which rows
    are data (None: all). `is_text` marks a text file, in which a row with a line break in a cell takes
    several lines.
    """

    cells: pl.LazyFrame
    names: list[str]
    numeric: list[int]
    keep: Mask | None = None
    first_line: int = 1
    is_text: bool = False
    commas_nearby: bool = False
    notes: tuple[str, ...] = ()


def is_blank(column: int) -> pl.Expr:
    return pl.col(str(column)).str.strip_chars().fill_null("") == ""


def make_grid(
    cells: pl.LazyFrame,
    rows: Sequence[Row],
    layout: Layout,
    width: int,
    lines: Sequence[int],
    decimal: str | None,
) -> Grid:
    """Leave out blank rows, comments and summaries. `cells` starts at the layout's first data row.

    `rows` are the file's first rows, which start on `lines`.
    """
    numeric = [column for column in layout.numeric if column < width]
    names = [*([] if layout.header is None else rows[layout.header]), *[""] * width][:width]
    blank, ruled, hashed, named, filled = _row_flags(cells, width, numeric)
    comment = hashed & ~filled if layout.has_hashed_ids else hashed
    keep = ~(blank | comment | (ruled & ~filled))
    grid = Grid(
        cells,
        names,
        numeric,
        keep,
        lines[layout.start],
        commas_nearby=has_decimal_commas(rows[layout.start :]),
    )
    notes = _header_notes(rows, layout, lines)
    if count := np.count_nonzero(comment & filled):
        notes.append(f"rows of numbers that start with # were taken for comments ({count:,} of them)")
    if keep.any() and numeric:
        summaries, remarks = _summaries(grid, keep, np.r_[False, (blank | ruled)[:-1]], named.any(), decimal)
        keep[summaries] = False
        notes += remarks
    if width == 1 and keep.any():  # in a lone column, a blank above the last value is a missing value
        above = slice(len(keep) - keep[::-1].argmax())
        keep[above] |= blank[above]
    return grid._replace(notes=tuple(notes))


def _row_flags(cells: pl.LazyFrame, width: int, numeric: list[int]) -> Mask:
    """Whether each row is blank, is a rule, opens with #, opens with a statistic's name, and has numbers.

    The first cell rules out the first four in most rows, and only the other rows are read further.
    """
    opens = pl.col("0").fill_null("").str.contains
    is_unusual = opens(rf"^\s*$|{RULE}|{COMMENT}|{IS_NAME}")
    chosen = cells.select(is_unusual).collect(engine="streaming").to_series().to_numpy()
    flags = np.zeros((5, len(chosen)), bool)
    if chosen.any():
        digits = (pl.col(str(at)).str.contains(r"^\W*\d") for at in numeric[:_MOST_EXAMINED] if at)
        found = cells.filter(is_unusual).select(
            blank=pl.all_horizontal(map(is_blank, range(width))),
            ruled=opens(RULE),
            hashed=opens(COMMENT),
            named=opens(IS_NAME),
            filled=pl.any_horizontal(pl.lit(False), *digits).fill_null(False),
        )
        flags[:, chosen] = found.collect(engine="streaming").to_numpy().T
    return flags


def _summaries(
    grid: Grid, keep: Mask, is_set_off: Mask, has_names: bool, decimal: str | None
) -> tuple[list[int], list[str]]:
    """The rows that sum up others, and the notes that say so.

    A table with subtotals ends with one, so a long one that ends plainly is searched only if it `has_names`.
    """
    places = np.flatnonzero(keep)
    numeric = grid.numeric[: int(np.clip(_MOST_EXAMINED_CELLS // len(places), 1, _MOST_EXAMINED))]
    others = [column for column in range(len(grid.names)) if column not in grid.numeric][:_MOST_EXAMINED]
    text = grid.cells.select(list(map(str, numeric))).collect(engine="streaming").get_columns()
    numbers = {column.name: lenient_numbers(column, decimal)[keep] for column in text}
    rows, is_long = np.array([*numbers.values()]).T, len(places) > SHORT_TABLE
    shown = pl.col([str(column) for column in sorted(numeric + others)]).str.strip_chars().replace("", None)

    def last_looks(size: int) -> Looks:
        last = places[-size:]
        cells = grid.cells.slice(int(last[0])).select(shown).collect(engine="streaming")[last - last[0]]
        return describe(cells, {name: own[-size:] for name, own in numbers.items()}, is_set_off[last])

    if is_long and not has_names and ends_plainly(rows, last_looks(SAMPLE_ROWS)):
        return [], []
    looks = last_looks(len(places))
    summaries, doubtful = find_summaries(rows, looks, is_long)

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


def _header_notes(rows: Sequence[Row], layout: Layout, lines: Sequence[int]) -> list[str]:
    """Say so whenever a row that holds anything is passed over."""
    passed = [index for index in range(layout.start) if any(rows[index]) and not is_comment(rows[index])]
    if set(passed) <= {layout.header}:
        return []
    names = "" if layout.header is None else f"the names were taken from line {lines[layout.header]}, and "
    return [f"{names}the data were read from line {lines[layout.start]} on"]
