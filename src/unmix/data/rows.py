"""Weighted rows, each an exact value or an interval."""

from typing import Any, NamedTuple

import numpy as np

from unmix.numerics.arrays import Array


class GroupedRows(NamedTuple):
    """Equal ends are an exact value, and an infinite end is open. `side` is the error, exposure or trials."""

    lower: Array
    upper: Array
    side: Array
    counts: Array

    @property
    def middle(self) -> Array:
        """One value for each row: the middle of an interval, or its only finite end."""
        lower = np.where(np.isfinite(self.lower), self.lower, self.upper)
        return (lower + np.where(np.isfinite(self.upper), self.upper, lower)) / 2

    @property
    def width(self) -> Array:
        """That of a bounded interval, and else 0."""
        return np.nan_to_num(self.upper - self.lower, posinf=0.0)

    def take(self, chosen: Any) -> "GroupedRows":
        return GroupedRows(*(column[chosen] for column in self))
