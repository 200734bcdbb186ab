"""Columns of categories: which they are, and each row's category as a number."""

import numbers
import reprlib
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from unmix.data.columns import as_arrays, as_vector, is_missing, library_of, named_columns
from unmix.numerics.arrays import Array
from unmix.numerics.errors import RowError

MOST_CATEGORIES = 30
_HEAD = 200  # rows, which are enough to rule most columns out
_LEAST_ROWS = 6  # with fewer, measurements may well have only two values


class Categories(NamedTuple):
    """A column's `labels`, and each row's place among them or NaN."""

    labels: tuple[str, ...]
    codes: Array


def split_table(x: Any) -> tuple[list[Any], tuple[str, ...] | None]:
    """The columns of a table as they were given, and their names if they have any."""
    table = named_columns(x)
    if table is None:
        if isinstance(x, list | tuple) and len(x) and np.isscalar(x[0]):
            return [x], None
        arrays = as_arrays(x, "x")
        if isinstance(arrays, dict):
            return [x], tuple(arrays)
        return list(arrays.T) if arrays.ndim == 2 else [arrays], None
    has_names = any(isinstance(label, str) for label, _ in table)
    return [column for _, column in table], tuple(str(label) for label, _ in table) if has_names else None


def declared_order(column: Any) -> list[Any] | None:
    """The categories of an ordered pandas Categorical, or of a Polars Enum."""
    dtype = getattr(column, "dtype", None)
    is_ordered = getattr(dtype, "ordered", False) or type(dtype).__name__ == "Enum"
    return list(dtype.categories) if is_ordered else None  # type: ignore[union-attr]


def holds_text(column: Any) -> bool:
    """Whether a column is of a categorical type, or has words. Numbers with a slip among them do not."""
    if library_of(column) and str(getattr(column, "dtype", "")).lower().startswith(("categor", "enum")):
        return True
    cells = _cells(column)
    if cells.dtype.kind not in "OUT" or cells.ndim != 1:
        return False
    present = [cell for cell in cells[:_HEAD].tolist() if not is_missing(cell)]
    present = present or [cell for cell in cells.tolist() if not is_missing(cell)]
    return 2 * sum(isinstance(cell, str) and not is_number(cell) for cell in present) > len(present)


def may_be_binary(column: Any) -> bool:
    """A quick test, which allows for codes of missing values."""
    cells = _cells(column)
    if cells.ndim != 1 or len(cells) < _LEAST_ROWS:
        return False
    head = cells[:_HEAD].tolist()
    return len({cell for cell in head if isinstance(cell, numbers.Real) and not is_missing(cell)}) <= 4


def read_categories(column: Any, name: str, is_ordinal: bool = False) -> Categories:
    """Numbers come in their order, and text in that of the alphabet unless the column declares another."""
    found, place = _distinct(column, name)
    labels = {label for label in found if label is not None}
    if len(labels) > MOST_CATEGORIES:
        raise ValueError(
            f"Column {name!r} has {len(labels):,} different values, and categories may have "
            f"{MOST_CATEGORIES}. Leave it out if it names the rows, or else merge its rare categories."
        )
    if declared := declared_order(column):
        order = [label for label in map(_label, declared) if label in labels]
    elif all(map(is_number, labels)):
        order = sorted(labels, key=float)
    elif is_ordinal and len(labels) > 2:
        raise ValueError(
            f"Column {name!r} is ordinal, but its text gives no order. Number its categories, or make it an "
            "ordered pandas Categorical or a Polars Enum."
        )
    else:
        order = sorted(labels)
    return Categories(tuple(order), _codes(found, place, order, name))


def codes_of(column: Any, labels: Sequence[str], name: str, gaps: Sequence[float] = ()) -> Array:
    """Each row's place among `labels`, or NaN. The numbers in `gaps` are codes for a missing value."""
    found, place = _distinct(column, name)
    missing = set(map(_label, gaps))
    return _codes([None if label in missing else label for label in found], place, labels, name)


def flags_of(codes: Array, levels: Sequence[int]) -> list[Array]:
    """For each column of `codes`, rows x its categories: 1 for the one that a row has, if any."""
    return [1.0 * (column[:, np.newaxis] == np.arange(m)) for column, m in zip(codes.T, levels, strict=True)]


def _codes(found: list[str | None], place: Any, labels: Sequence[str | None], name: str) -> Array:
    numbered: dict[str | None, float] = {None: np.nan} | {label: code for code, label in enumerate(labels)}
    codes = np.array([numbered.get(label, -1) for label in found], float)[place]
    if (codes < 0).any():
        row = int((codes < 0).argmax())
        known = ", ".join(map(reprlib.repr, labels))
        raise RowError(
            row, f"column {name!r} has {reprlib.repr(found[place[row]])}, but its categories are {known}."
        )
    return codes


def _cells(column: Any) -> Any:
    arrays = as_arrays(column, "x")
    return next(iter(arrays.values())) if isinstance(arrays, dict) else arrays


def _distinct(column: Any, name: str) -> tuple[list[str | None], Any]:
    """The label of each different cell, and each row's place among those."""
    cells = _cells(column)
    if cells.dtype.kind not in "OUT":
        values, place = np.unique(as_vector({name: column}), return_inverse=True)
        return list(map(_label, values.tolist())), place
    seen: dict[Any, int] = {}
    order = [seen.setdefault(None if is_missing(cell) else cell, len(seen)) for cell in cells.tolist()]
    return list(map(_label, seen)), np.array(order, np.intp)


def _label(cell: Any) -> str | None:
    """The number 1 has one label, whether it came as 1.0, True or text."""
    if is_missing(cell):
        return None
    if isinstance(cell, numbers.Real | np.bool_) or is_number(str(cell)):
        return f"{float(cell):z.15g}"
    return str(cell).strip() or None


def is_number(text: str) -> bool:
    try:
        return bool(np.isfinite(float(text))) and "_" not in text
    except ValueError:
        return False
