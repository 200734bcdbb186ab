"""What follows for each row from its probabilities of belonging to each component."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from unmix.numerics.arrays import Array


class Partition(NamedTuple):
    """Each row's component, as an index into `components`, and the probability that it is the wrong one."""

    labels: NDArray[np.intp]
    uncertainty: Array

    @classmethod
    def of(cls, membership: Array) -> "Partition":
        return cls(membership.argmax(axis=1), np.maximum(1 - membership.max(axis=1), 0))


def membership_columns(membership: Array, has_value: Any = True) -> dict[str, Array]:
    """Each row's most probable component, counted from 1, and its probability of each; or NaN."""
    shares = {f"p_{j}": np.minimum(column, 1) for j, column in enumerate(membership.T, 1)}
    columns = {"component": membership.argmax(axis=1) + 1.0, **shares}
    return {name: np.where(has_value, column, np.nan) for name, column in columns.items()}
