"""The gradient function, whose peaks show where a mixture lacks a component (Lindsay 1983).

It is the mean over the rows of a component's density divided by the mixture's. No mixture has a
log-likelihood more than n (highest peak - 1) above this one's. After truncation both densities are of
what could be seen.
"""

import math

import numpy as np

from unmix.estimators.parameter_space import ParameterSpace
from unmix.estimators.quadrature import QuadratureRule, StandardMixture
from unmix.families.interface import Link
from unmix.numerics.arrays import Array

_ZOOMS = 4
_LOG_SPREAD_STEP = 0.2


class Candidates:
    """Components that differ in one number: the location, or the log spread if the location is given."""

    def __init__(self, space: ParameterSpace, spread: float) -> None:
        self.space, self.spread = space, spread

    def components(self, at: Array) -> tuple[Array, Array]:
        """Locations and spreads."""
        if self.space.location is None:
            return at, np.full(len(at), self.spread)
        return np.full(len(at), self.space.location), np.exp(at)

    def positions(self, components: StandardMixture) -> Array:
        return components.location if self.space.location is None else np.log(components.spread)

    def lattice(self, rule: QuadratureRule, fineness: float, reach: int) -> Array:
        """Points near every row, from `fineness` to twice that many in each width, and `reach` to a side."""
        space, link = self.space, self.space.problem.kernel.link
        if space.location is not None:
            low, high = math.log(space.least_spread), math.log(space.most_spread)
            return np.linspace(low, high, 2 + int((high - low) * fineness / (3 * _LOG_SPREAD_STEP)))
        x, side, width = (column[: rule.seen] for column in (rule.x, rule.side, rule.width))
        is_bounded = (width > 0) & (width < np.inf)
        x = np.concatenate([x, (x + width)[is_bounded], (x + width / 2)[is_bounded]])
        side = np.concatenate([side, side[is_bounded], side[is_bounded]])
        if link != Link.SHIFT:
            x = np.log(
                (np.maximum(x, 0) + 0.2) / (side if link == Link.LOG_RATE else np.maximum(side - x, 0) + 0.2)
            )
        shift = space.excess * self.spread**2
        low, high = space.low - shift, space.high - shift
        x = x.clip(low, high)
        step = 2.0 ** np.floor(np.log2(space.widths(x, self.spread, side) / fineness))
        centres = np.unique(np.round(x / step) + 1j * step)
        points = np.add.outer(centres.real, np.arange(-reach, reach + 1)) * centres.imag[:, np.newaxis]
        return np.unique(np.append(points, np.linspace(low, high, 9 * reach)).clip(low, high))

    def grid(self, rule: QuadratureRule) -> Array:
        """Points between which no peak can hide."""
        points = self.lattice(rule, 3, 7)
        if self.space.problem.kernel.has_kink and self.space.location is None:  # a peak may be any row's
            points = np.union1d(points, rule.x[: rule.exact].clip(points[0], points[-1]))
        return points


def gradient_function(rule: QuadratureRule, location: Array, spread: Array, log_mixture: Array) -> Array:
    data, truncation = rule.ratio_sums(location, spread, log_mixture)
    is_truncated = rule.count[rule.seen :].any()
    return data / (np.maximum(truncation, 1e-290) if is_truncated else rule.problem.n)


def peaks(
    rule: QuadratureRule, candidates: Candidates, grid: Array, log_mixture: Array, zooms: int = _ZOOMS
) -> tuple[Array, Array]:
    """The places and heights of the gradient function's local maxima."""

    def heights(at: Array) -> Array:
        return gradient_function(rule, *candidates.components(at.ravel()), log_mixture).reshape(at.shape)

    points, values = grid[np.newaxis], heights(grid)[np.newaxis]
    padded = np.pad(values[0], 1, constant_values=-np.inf)
    best = np.flatnonzero((values[0] > padded[:-2]) & (values[0] >= padded[2:]))
    rows = np.zeros((len(best), 1), int)
    for _ in range(zooms):  # each narrows the bracket eightfold
        ends = points[rows, (best[:, np.newaxis] + [-1, 0, 1]).clip(0, points.shape[1] - 1)]
        points = ends[:, 1:2] + np.diff(ends).repeat([8, 9], axis=1) * np.linspace(-1, 1, 17)
        values = heights(points)
        best, rows = values.argmax(axis=1), np.arange(len(best))[:, np.newaxis]
        best = np.where(points[rows[:, 0], best] == ends[:, 1], 8, best)
    return points[rows[:, 0], best], values[rows[:, 0], best]
