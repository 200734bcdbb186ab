"""How a table's rows look, apart from their numbers: what sets a total or a remark off from the data."""

from typing import NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from unmix.files.tables.cells import MISSING
from unmix.files.tables.layout import SAMPLE_ROWS
from unmix.numerics.arrays import Array

_NAMES = (
    r"(?:(?:grand |sub-? ?)?totals?|sum|means?|average|avg|median|count|std|st\.? ?dev\w*|variance"
    r"|mswd|(?:central|pooled) age)"
)
IS_NAME = rf"(?i)^\W*{_NAMES}\W*$"
_HAS_NAME = rf"(?i)(?:^|\s){_NAMES}(?:$|[\s:=])"
# These may as well be a person, a site or a state, so they are never enough by themselves.
_SYMBOLS = r"n|r?s\.?d|s\.?e\.?m?|c\.?[vi]|iqr|range|min(?:imum)?|max(?:imum)?"
_IS_SYMBOL = rf"(?i)^\W*(?:\d+\W*)?(?:{_SYMBOLS})\W*(?:[:=].*)?$"
_IS_SENTENCE = r"\p{L}: |\p{L}{2} \p{L}+ \p{L}"
_KINDS_OF_CHARACTER = (r"\p{L}", r"\d", " ", "[:=]")

Mask = NDArray[np.bool_]


class Looks(NamedTuple):
    """Each field has an entry for each row, and `codes` has one in each of its arrays.

    A row's label is its first cell, unless another names a statistic. The label may be such a name, contain
    one or be its symbol. Cells of a column that look alike have the same code. `is_remark` marks a row
    without numbers that opens unlike the data and stands apart.
    """

    labels: pl.Series
    codes: list[NDArray[np.integer]]
    is_name: Mask
    has_name: Mask
    is_symbol: Mask
    is_remark: Mask


def describe(cells: pl.DataFrame, numbers: dict[str, Array], is_set_off: Mask) -> Looks:
    """`cells` has null for a blank, `numbers` the numeric columns, and `is_set_off` follows a blank row."""
    has_numbers = np.any([~np.isnan(values) for values in numbers.values()], axis=0)
    codes, naming, opens_anew = [is_set_off.astype(int)], list[pl.Series](), np.zeros(len(cells), bool)
    for column in reversed(cells.get_columns()):
        if column.name not in numbers and column.n_unique() <= len(column) / 2:  # a category
            codes.append(column.rank("dense").fill_null(0).to_numpy())
        else:
            codes.append(_forms(column, numbers.get(column.name)))
            naming.insert(0, column.set(~_has(column, f"{IS_NAME}|{_IS_SYMBOL}"), None))
        is_new = np.bincount(codes[-1], has_numbers)[codes[-1]] == 0
        opens_anew = np.where(column.is_null(), opens_anew, is_new)
    labels = cells.select(pl.coalesce(*naming, pl.all(), pl.lit(""))).to_series()
    is_name, has_name, is_symbol = (
        _has(labels, each).to_numpy() for each in (IS_NAME, _HAS_NAME, _IS_SYMBOL)
    )
    is_lone = cells.select(pl.sum_horizontal(pl.all().is_not_null()) == 1).to_series().to_numpy()
    is_apart = opens_anew & (
        (is_lone & (cells.width > 1)) | is_set_off | _has(labels, _IS_SENTENCE).to_numpy()
    )
    return Looks(labels, codes, is_name, has_name, is_symbol, (is_apart | is_name) & ~has_numbers)


def numbers_rows(values: Array) -> bool:
    """Whether a column mostly rises in steps of 1, to judge by its first rows."""
    first = values[:SAMPLE_ROWS][np.isfinite(values[:SAMPLE_ROWS])]
    return len(first) > 4 and bool(np.mean(first[1:] - 1 == first[:-1]) > 0.75)


def _has(cells: pl.Series, pattern: str) -> pl.Series:
    return cells.str.contains(pattern).fill_null(False)


def _forms(cells: pl.Series, values: Array | None) -> NDArray[np.integer]:
    """Text looks alike if it has the same kinds of character.

    Among numbers, text looks different, and so does a gap among row numbers. One among measurements does not.
    """
    if values is None:
        return np.array([_has(cells, kind) for kind in _KINDS_OF_CHARACTER]).T @ np.array([1, 2, 4, 8])
    is_gap = cells.str.contains(MISSING).fill_null(True).to_numpy()
    return np.where(is_gap, 2 * numbers_rows(values), np.isnan(values))
