"""Values that pile up at a floor or a ceiling in several columns, and where they may truly lie.

They are censored there (Tobin 1958). Each is replaced by a draw from beyond its limit, given the rest of its
row, by stochastic EM (Celeux & Diebolt 1985) under a normal law for each group of rows.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from unmix.data.observations import Observations
from unmix.data.pile_ups import piled_limits
from unmix.numerics.arrays import Array

_EM_STEPS, _EM_ROWS = 25, 2000
_LAST_STEPS = 3  # of those, which take in all the rows
_FENCE = 8.0  # sds, past which a value has no more say
_POOLING = 10  # rows' worth of the common covariance in each group's own, besides two for each column
_RIDGE = 1e-4


class Pile(NamedTuple):
    """The `rows` whose value in a column is `limit`. Their true values lie from `low` to `high`."""

    column: int
    limit: float
    rows: NDArray[np.intp]
    low: float
    high: float

    def figures(self, values: Array) -> dict[str, float]:
        """What a result records, given `values` in which the piled ones have been drawn."""
        true = values[self.rows, self.column]
        return {
            "column": self.column,
            "limit": self.limit,
            "mean": float(true.mean()),
            "sd": float(true.std()),
        }

    def note(self, names: Sequence[str]) -> str:
        side = f"at most {self.high:.4g}" if self.low < self.limit else f"at least {self.low:.4g}"
        return (
            f"{len(self.rows):,} rows of column '{names[self.column]}' pile up at {self.limit:.10g}, so "
            f"their true values were taken to be {side}. If that is wrong, set literal."
        )


def find_piles(values: Array) -> list[Pile]:
    """What lies under a positive floor is taken to be positive too."""
    piles = []
    for a, column in enumerate(values.T):
        seen = column[~np.isnan(column)]
        limits = piled_limits(Observations(seen, seen), (-math.inf, math.inf)) if len(seen) else {}
        if (floor := limits.get("floor")) is not None:
            ends = 0.0 if floor > 0 else -math.inf, limits.get("detection_limit", floor)
            piles.append(Pile(a, floor, np.flatnonzero(column == floor), *ends))
        if (ceiling := limits.get("ceiling")) is not None:
            piles.append(Pile(a, ceiling, np.flatnonzero(column == ceiling), ceiling, math.inf))
    return piles


def beyond_limits(
    standard: Array, piles: Sequence[Pile], group: NDArray[np.intp], rng: np.random.Generator
) -> Array:
    """Standardised rows, in random order, with their piled values redrawn. The piles are on that scale.

    Gaps are filled in too.
    """
    from scipy.stats import truncnorm

    gaps = [
        Pile(a, 0, np.flatnonzero(gap), -math.inf, math.inf) for a, gap in enumerate(np.isnan(standard).T)
    ]
    filled = np.clip(np.nan_to_num(standard), -_FENCE, _FENCE)
    for step in range(_EM_STEPS):
        mean, precision = _moments(filled[:_EM_ROWS], group[:_EM_ROWS], group.max() + 1)
        for a, _, rows, low, high in [*piles, *(gap for gap in gaps if len(gap.rows))]:
            rows = rows if step >= _EM_STEPS - _LAST_STEPS else rows[rows < _EM_ROWS]
            pull = precision[group[rows], a]
            centre = (
                filled[rows, a] - np.einsum("ib,ib->i", pull, filled[rows] - mean[group[rows]]) / pull[:, a]
            )
            sd = pull[:, a] ** -0.5
            filled[rows, a] = truncnorm.ppf(
                rng.random(len(rows)), (low - centre) / sd, (high - centre) / sd, centre, sd
            )
    return filled


def _moments(rows: Array, group: NDArray[np.intp], groups: int) -> tuple[Array, Array]:
    """Each group's mean and precision."""
    d, is_member = rows.shape[1], group == np.arange(groups)[:, np.newaxis]
    size, pooling = is_member.sum(axis=1)[:, np.newaxis], _POOLING + 2 * d
    mean = is_member @ rows / np.maximum(size, 1)
    residuals = rows - mean[group]
    scatter = np.array([residuals[own].T @ residuals[own] for own in is_member])
    covariance = (scatter + pooling * scatter.sum(axis=0) / len(rows)) / (size[..., np.newaxis] + pooling)
    keep = np.where(np.eye(d, dtype=bool), 1, 1 - min(1.0, (2 * d / len(rows)) ** 2))
    return mean, np.linalg.inv(keep * covariance + _RIDGE * np.eye(d))
