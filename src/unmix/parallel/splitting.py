"""Sorting rows into groups, and cutting a call's arguments down to one group's rows."""

import re
from collections.abc import Mapping
from decimal import Decimal
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from unmix.api.dask_input import computed
from unmix.data.columns import as_arrays, as_labels, is_missing
from unmix.data.observations import Intervals

MOST_GROUPS = 100_000


class Split(NamedTuple):
    """`labels` has a row for each group, in natural order, and `rows` has each one's rows."""

    labels: pl.DataFrame
    rows: list[NDArray[np.integer]]
    total: int


def split_by(by: Any) -> Split:
    """A row with a missing label is in no group."""
    columns = by if _is_polars(by) else as_labels(computed(by), "by")
    columns = columns if isinstance(columns, Mapping) else {"group": columns}
    labels = [_labels(name, column) for name, column in columns.items()]
    if len({len(column) for column in labels}) != 1:
        raise ValueError("The columns of by must be of one length, with a label for each row.")
    frame = pl.DataFrame({str(place): column for place, column in enumerate(labels)})
    groups = frame.with_row_index("rows").drop_nulls().group_by(frame.columns, maintain_order=True).all()
    if len(groups) == 0:
        raise ValueError("There are no groups: every row's label is missing.")
    if len(groups) > MOST_GROUPS:
        raise ValueError(
            f"There are {len(groups):,} groups, and the limit is {MOST_GROUPS:,}. Check that the column "
            "names groups and not single rows, or split the data."
        )
    keys = [tuple(map(_natural, label)) for label in groups.drop("rows").rows()]
    groups = groups[sorted(range(len(keys)), key=keys.__getitem__)]
    rows = groups.drop_in_place("rows")
    groups.columns = list(columns)
    return Split(groups, [each.to_numpy() for each in rows], len(frame))


def _natural(label: Any) -> tuple[Any, ...]:
    """A key that puts numbers first, by value, and site 2 before site 10."""
    if not isinstance(label, str):
        return 0, label
    if re.fullmatch(r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d{1,3})?", label):
        return 0, Decimal(label)
    parts = re.split(r"(\d+(?:\.\d+)?)", label.casefold())
    return 1, [Decimal(part) if at % 2 else part for at, part in enumerate(parts)], label


def _is_polars(by: Any) -> bool:
    return isinstance(by, dict) and all(isinstance(column, pl.Series) for column in by.values())


def _labels(name: str, column: Any) -> pl.Series:
    if isinstance(column, np.ndarray):
        if column.ndim != 1:
            raise ValueError("by must have one label for each row. Give several columns as a frame.")
        if column.dtype.kind not in "fiubU":
            column = [None if is_missing(label) else label for label in column]
            if not all(label is None or (type(label) is int and abs(label) < 2**127) for label in column):
                column = [None if label is None else str(label) for label in column]
    labels = pl.Series(name, column)
    return labels.fill_nan(None) if labels.dtype.is_float() else labels


def divisible(argument: Any, name: str, rows: int) -> Any:
    """An argument that `taken` can cut, once it is known to have as many rows as there are labels."""
    if isinstance(argument, Intervals):
        ends = divisible(argument.lower, "lower", rows), divisible(argument.upper, "upper", rows)
        return Intervals(*ends, argument.name)
    if argument is None or np.isscalar(argument):
        return argument
    arrays = as_arrays(computed(argument), name)
    for array in arrays.values() if isinstance(arrays, dict) else [arrays]:
        if array.ndim and len(array) != rows:
            raise ValueError(f"{name} has {len(array):,} rows, but by has {rows:,}. Give a label for each.")
    return arrays


def taken(argument: Any, rows: NDArray[np.integer]) -> Any:
    if isinstance(argument, Intervals):
        return Intervals(taken(argument.lower, rows), taken(argument.upper, rows), argument.name)
    if isinstance(argument, dict):
        return {name: taken(column, rows) for name, column in argument.items()}
    return argument[rows] if np.ndim(argument) else argument
