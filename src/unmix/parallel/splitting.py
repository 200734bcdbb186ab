"""Sorting rows into groups, and cutting a call's arguments down to one group's rows."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from unmix.api.dask_input import computed
from unmix.data.columns import as_arrays, as_labels
from unmix.data.labels import label_series, natural_key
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
    keys = [tuple(map(natural_key, label)) for label in groups.drop("rows").rows()]
    groups = groups[sorted(range(len(keys)), key=keys.__getitem__)]
    rows = groups.drop_in_place("rows")
    groups.columns = list(columns)
    return Split(groups, [each.to_numpy() for each in rows], len(frame))


def _is_polars(by: Any) -> bool:
    return isinstance(by, dict) and all(isinstance(column, pl.Series) for column in by.values())


def _labels(name: str, column: Any) -> pl.Series:
    if isinstance(column, np.ndarray) and column.ndim != 1:
        raise ValueError("by must have one label for each row. Give several columns as a frame.")
    return label_series(name, column)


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
