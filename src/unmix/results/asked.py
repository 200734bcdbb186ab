"""Reads what a result is asked about: points, rows of a table, and columns by name."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from unmix.data.columns import as_columns, as_vector
from unmix.numerics.arrays import Array


def as_points(x: Any, name: str = "x") -> Array:
    """Points at which to evaluate a function: one number, or 1-D. A table's one column is flattened."""
    if np.isscalar(x) or (isinstance(x, np.ndarray) and x.ndim == 0):
        return as_vector(np.ravel(x), name, allow_infinite=True).reshape(())
    return as_vector(x, name, allow_infinite=True) if np.size(x) else np.empty(0)


def as_rows(data: Any, wanted: Sequence[str], name: str, others: Sequence[str] = ()) -> Array:
    """Rows x `wanted` columns, matched by name if a table has them all. A flat list is one row.

    A table that has only some of those names, or any of the `others`, is not read by position.
    """
    if isinstance(data, dict):
        data = {label: [values] if np.isscalar(values) else values for label, values in data.items()}
    values, names = as_columns([data] if np.isscalar(data) else data, name)
    if names and set(wanted) <= set(names):
        return values[:, [names.index(column) for column in wanted]]
    values = values.T if values.shape == (len(wanted), 1) else values
    is_misnamed = bool({*wanted, *others} & set(names or ()))
    if is_misnamed or values.shape[1] != len(wanted):
        found = f"the columns {', '.join(names or ())}" if is_misnamed else f"{values.shape[1]} columns"
        raise ValueError(
            f"{name} has {found}, but needs these {len(wanted)}: {', '.join(wanted)}. "
            "Give them in that order, or by name."
        )
    return values


def places_of(columns: Any, names: Sequence[str]) -> list[int]:
    """Where one column or several, given by name or by position from 0, are among `names`."""
    known: dict[Any, int] = {key: place for place, name in enumerate(names) for key in (place, name)}
    chosen = [columns] if np.isscalar(columns) else list(columns)
    for column in chosen:
        if column not in known:
            raise ValueError(f"There is no column {column!r}. There are: {', '.join(names)}.")
    return [known[column] for column in chosen]
