"""How a table's rows look, apart from their numbers: what sets a total or a remark off from the data."""

from typing import NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from unmix.files.tables.cells import MISSING
from unmix.numerics.arrays import Array

_NAMES = r"(?:(?:grand |sub-? ?)?totals?|sum|means?|average|avg|median|count|std|st\.? ?dev\w*|variance)"
_IS_NAME = rf"(?i)^\W*{_NAMES}\W*$"
_HAS_NAME = rf"(?i)(?:^|\s){_NAMES}(?:$|[\s:=])"
# These may as well be a person, a site or a state, so they are never enough by themselves.
_SYMBOLS = r"n|r?s\.?d|s\.?e\.?m?|c\.?[vi]|iqr|range|min(?:imum)?|max(?:imum)?"
_IS_SYMBOL = rf"(?i)^\W*(?:\d+\W*)?(?:{_SYMBOLS})\W*(?:[:=].*)?$"
_IS_ID = r"^\p{L}+[\W_]?\d"  # such as S14b or site 7
_FORM = "#"  # starts a look that is a form, and not a category
_RARE = 0.25  # the share of the rows up to which a look is odd

Mask = NDArray[np.bool_]


class Looks(NamedTuple):
    """Each field has an entry for each row.

    A row's label is its first cell, unless another names a statistic. The label may be such a name, contain
    one or be its symbol. `since` is the first row with the newest of this row's looks, and `is_odd` says that
    one of them is rare. `is_apart` marks a row that is a remark if it holds no numbers.
    """

    labels: list[str]
    is_name: Mask
    has_name: Mask
    is_symbol: Mask
    since: NDArray[np.integer]
    is_odd: Mask
    is_apart: Mask


def describe(cells: pl.DataFrame, numbers: dict[str, Array], is_set_off: Mask) -> Looks:
    """`cells` has null for a blank, `numbers` the numeric columns, and `is_set_off` follows a blank row."""
    looks = pl.DataFrame(
        {
            name: _among_numbers(cells[name], numbers[name]) if name in numbers else _among_text(cells[name])
            for name in cells.columns
        }
    )
    naming = (
        cells[name].set(~(looks[name].str.starts_with(_FORM) & _names(cells[name])), None)
        for name in cells.columns
    )
    labels = cells.select(pl.coalesce(*naming, pl.all(), pl.lit(""))).to_series()
    is_name, has_name, is_symbol, is_id = (
        labels.str.contains(pattern).to_numpy() for pattern in (_IS_NAME, _HAS_NAME, _IS_SYMBOL, _IS_ID)
    )
    every = looks.with_columns(set_off=pl.Series(is_set_off).cast(pl.String))
    own = list(map(pl.col, every.columns))
    since, is_odd = (
        every.with_row_index("row")
        .select(
            since=pl.max_horizontal(pl.col("row").min().over(look) for look in own),
            is_odd=pl.any_horizontal(_is_rare(look, len(cells)) for look in own),
        )
        .get_columns()
    )
    is_lone = cells.select(pl.sum_horizontal(pl.all().is_not_null()) == 1).to_series().to_numpy()
    is_apart = _opens_unlike_data(cells, looks, numbers) & ((is_lone & (cells.width > 1)) | is_set_off)
    return Looks(
        labels.to_list(), is_name, has_name, is_symbol, since.to_numpy(), is_odd.to_numpy() & ~is_id, is_apart
    )


def numbers_rows(values: Array) -> bool:
    """Whether a column mostly rises in steps of 1."""
    steps = np.diff(values[np.isfinite(values)])
    return len(steps) > 2 and bool(np.mean(steps == 1) > 0.75)


def _names(cells: pl.Series) -> pl.Series:
    return (cells.str.contains(_IS_NAME) | cells.str.contains(_IS_SYMBOL)).fill_null(False)


def _among_text(cells: pl.Series) -> pl.Series:
    """What rows of data share in a column of text: a category if values repeat, or else a form, as a-9."""
    cells = cells.fill_null("")
    if cells.n_unique() <= len(cells) / 2:
        return cells
    return _FORM + cells.str.replace_all(r"[\p{L}\p{M}]+", "a").str.replace_all(r"\d+", "9")


def _among_numbers(cells: pl.Series, values: Array) -> pl.Series:
    """Text is odd among numbers, and so is a gap among row numbers. A gap among measurements is not."""
    is_gap = cells.str.contains(MISSING).fill_null(True).to_numpy()
    forms = pl.Series([f"{_FORM}9", f"{_FORM}a", "" if numbers_rows(values) else f"{_FORM}9"])
    return forms.gather(np.where(is_gap, 2, np.isnan(values)))


def _is_rare(look: pl.Expr, size: int) -> pl.Expr:
    """The rows of a small group are not odd, since they lie together."""
    is_alone = look.ne_missing(look.shift(1)) & look.ne_missing(look.shift(-1))
    is_few = pl.len().over(look) <= max(1, _RARE * size)
    return is_few & (is_alone | look.str.starts_with(_FORM) | (look == ""))


def _opens_unlike_data(cells: pl.DataFrame, looks: pl.DataFrame, numbers: dict[str, Array]) -> Mask:
    """Whether a row's first cell looks like none above it in a row with numbers, if there is such a row."""
    has_numbers = pl.Series(sum((~np.isnan(values) for values in numbers.values()), np.zeros(len(cells))) > 0)
    is_new = (
        pl.when(cells[name].is_not_null()).then(pl.col("seen").cum_sum().over(name) == 0)
        for name in cells.columns
    )
    found = looks.with_columns(seen=has_numbers).select(pl.coalesce(*is_new, pl.lit(False)))
    return found.to_series().to_numpy() & has_numbers.any()
