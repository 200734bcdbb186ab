"""The trials, failures and exposures that go with counts."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from unmix.data.columns import as_columns, as_vector, per_row
from unmix.data.observations import Intervals
from unmix.numerics.arrays import Array
from unmix.numerics.errors import RowError


def with_trials(x: Any, sides: Mapping[str, Any]) -> dict[str, Any]:
    """The side arguments of one column of successes, with `trials` in place of any `failures`."""
    sides = dict(sides)
    if (failures := sides.pop("failures", None)) is None:
        return sides
    if sides.get("trials") is not None:
        raise ValueError("trials and failures both give each row's size. Give one of them.")
    if x is None or isinstance(x, Intervals):
        raise ValueError("failures needs each row's exact number of successes. Give those, or use trials.")
    successes = as_vector(np.ravel(x) if np.isscalar(x) else x)
    failures = per_row(failures, len(successes), "failures")
    is_bad = ~np.isnan(successes) & ~((failures >= 0) & (failures == np.round(failures)))
    if is_bad.any():
        row = int(is_bad.argmax())
        shown = "missing" if np.isnan(failures[row]) else f"{failures[row]:g}"
        raise RowError(row, f"its entry in failures is {shown}. Give a whole number, 0 or more.")
    return sides | {"trials": successes + failures}


def side_columns(given: Any, names: Sequence[str], rows: int, name: str) -> list[Any]:
    """An entry for each column: from a table like the values, one column for all, or one number."""
    if given is None or np.isscalar(given):
        return [given] * len(names)
    table: Array
    table, labels = as_columns(given, name)
    if labels and set(labels) == set(names):
        return [table[:, labels.index(column)] for column in names]
    if table.shape == (len(names), 1) and rows != len(names):
        return table[:, 0].tolist()
    if table.shape[1] not in (1, len(names)):
        raise ValueError(
            f"{name} has {table.shape[1]} columns, but the values have {len(names)}. Give one for each, in "
            "the same order."
        )
    return list(np.broadcast_to(table, (len(table), len(names))).T)
