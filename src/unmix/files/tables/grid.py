"""The cells of a text file or a sheet, sorted into data and the rows that are not."""

import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from unmix.files.tables.layout import COMMENT, Layout, Row, has_decimal_commas, is_comment
from unmix.numerics.arrays import Array

_SUMMARY = r"(?i)^\s*((grand )?totals?|sum|mean|average|median|min|max|count|std|st\.? ?dev)[\s.:]*$"


class Grid(NamedTuple):
    """What a reader hands to a Table.

    `cells` has columns "0", "1", ...; where a sheet stores true numbers, column "3" has them in "3 exact".
    Its first row is on line `first_line`, and `keep` says which rows are data (None: all).
    `is_text` marks a text file, in which a row with a line break in a cell takes several lines.
    `parsed` holds a column that the reader has already turned into numbers, and its position.
    """

    cells: pl.LazyFrame
    names: list[str]
    numeric: list[int]
    keep: NDArray[np.bool_] | None = None
    first_line: int = 1
    is_text: bool = False
    commas_nearby: bool = False
    notes: tuple[str, ...] = ()
    parsed: tuple[int, Array] | None = None


def is_blank(column: int) -> pl.Expr:
    return pl.col(str(column)).str.strip_chars().fill_null("") == ""


def is_remark() -> pl.Expr:
    return pl.col("0").str.contains(COMMENT).fill_null(False)


def make_grid(
    cells: pl.LazyFrame,
    rows: Sequence[Row],
    layout: Layout,
    width: int,
    lines: Sequence[int],
    misfit: pl.Expr,
) -> tuple[Grid, int | None]:
    """Leave out blank rows, comments and closing totals. `cells` starts at the layout's first data row.

    `rows` are the file's first rows, which start on `lines`. Also gives the first row that is a `misfit`.
    """
    label = pl.coalesce(str(column) for column in range(width))
    flags = cells.select(
        blank=pl.all_horizontal(is_blank(column) for column in range(width)),
        remark=is_remark(),
        summary=label.str.contains(_SUMMARY).fill_null(False),
        misfit=misfit,
    ).collect(engine="streaming")
    blank, remark, summary, misfits = (column.to_numpy() for column in flags.get_columns())
    keep = ~(blank | remark)
    misfits = misfits & keep
    notes = _header_notes(rows, layout, lines)

    if summary.any() and keep[: summary.argmax()].any() and not (keep & ~summary)[summary.argmax() :].any():
        labels = cells.select(label).slice(int(summary.argmax())).collect().to_series().drop_nulls().to_list()
        if len(set(labels)) == len(labels):  # a label that repeats names a group
            keep &= ~summary
            misfits &= ~summary
            notes.append(f"the closing summary ({', '.join(map(repr, labels))}) was left out")
    if width == 1 and keep.any():  # in a lone column, a blank above the last value is a missing value
        above = slice(len(keep) - keep[::-1].argmax())
        keep[above] |= blank[above]

    grid = plain_grid(cells, rows, layout, width, lines, keep)._replace(notes=tuple(notes))
    return grid, int(keep[: misfits.argmax()].sum()) if misfits.any() else None


def plain_grid(
    cells: pl.LazyFrame,
    rows: Sequence[Row],
    layout: Layout,
    width: int,
    lines: Sequence[int],
    keep: NDArray[np.bool_],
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


def is_summary(cell: str) -> bool:
    return bool(re.match(_SUMMARY, cell))


def _header_notes(rows: Sequence[Row], layout: Layout, lines: Sequence[int]) -> list[str]:
    """Say so whenever a row that holds anything is passed over."""
    passed = [index for index in range(layout.start) if any(rows[index]) and not is_comment(rows[index])]
    if set(passed) <= {layout.header}:
        return []
    names = "" if layout.header is None else f"the names were taken from line {lines[layout.header]}, and "
    return [f"{names}the data were read from line {lines[layout.start]} on"]
