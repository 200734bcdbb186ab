"""The mixtures among which an estimate is sought: which parameters are free, and within what limits."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from unmix.data.problem import Problem
from unmix.estimators.quadrature import StandardMixture
from unmix.families.interface import Link
from unmix.numerics.arrays import Array
from unmix.priors.one_column import Prior

FIXED = -1
_LEAST_SPREAD = 1e-4  # of a typical cluster's
_REACH = 25.0  # in widths; a component this far past the rows is as good as infinitely far


@dataclass(frozen=True)
class ParameterSpace:
    """All is on the standard scale. `spread`, `shared_spread`, `known` and `location` are as in `Prior`.

    Each free location + `excess` * spread**2 lies from `low` to `high`. With a `prior`, its laws for
    locations and spreads join the likelihood.
    """

    problem: Problem
    spread: float | None
    shared_spread: bool
    known: tuple[tuple[float | None, float | None], ...]
    location: float | None
    low: float
    high: float
    excess: float
    least_spread: float
    most_spread: float
    weight_concentration: float = 1.0
    prior: Prior | None = None

    @classmethod
    def around(
        cls,
        problem: Problem,
        spread: float | None,
        shared_spread: bool = False,
        known: tuple[tuple[float | None, float | None], ...] = (),
        location: float | None = None,
    ) -> "ParameterSpace":
        """With limits so far past the rows that they matter only to a component that runs away."""
        outline, (low, high) = problem.outline, location_limits(problem, spread)
        first, last = location_limits(problem, None, 1.0)
        least = max(problem.floor, _LEAST_SPREAD * (outline.grain or outline.side or 1.0))
        most = 10 * max(last - first, 0.0 if location is None else abs(location - first), least)
        return cls(problem, spread, shared_spread, known, location, low, high, 0.0, least, most)

    def widths(self, location: Array, spread: Array | float, side: Array | float | None = None) -> Array:
        """How closely one row, by default a typical one, fixes the location of its component."""
        side, link = self.problem.outline.side if side is None else side, self.problem.kernel.link
        if link == Link.SHIFT:
            widths = np.hypot(spread, side) + 1e-11 * np.abs(location)
            return np.maximum(widths, 1e-3 * self.least_spread)
        variance = np.exp(location) if link == Link.LOG_RATE else 0.25 / np.cosh(location / 2) ** 2
        return 1 / np.sqrt(side * variance + 0.25)

    def fixed(self, k: int) -> Array:
        """2 x k: each component's location and spread where that is given, and NaN where it is learned."""
        pairs = [*self.known, *[(self.location, None)] * (k - len(self.known))]
        pairs = [(at, self.spread if own is None else own) for at, own in pairs]
        return np.array(pairs, float).reshape(k, 2).T

    def parameters(self, k: int) -> int:
        """How many parameters a mixture of k components has."""
        return int(Coordinates.of(self, k).numbers.max())


def location_limits(problem: Problem, spread: float | None, reach: float = _REACH) -> tuple[float, float]:
    """Limits that lie `reach` widths past the rows."""
    outline = problem.outline
    width = 1.0
    if problem.kernel.link == Link.SHIFT:
        width = math.hypot(outline.high - outline.low if spread is None else spread, outline.side) or 1.0
    low, high = outline.wild.min(initial=outline.low), outline.wild.max(initial=outline.high)
    return float(low - reach * width), float(high + reach * width)


class Coordinates(NamedTuple):
    """A mixture as a table of 3 x k: log weights, locations + `excess` * spread**2, and log spreads.

    `numbers` labels the free entries, of which several may share a number. The weights are divided by
    their sum, so one number is spare.
    """

    numbers: NDArray[np.intp]
    excess: Array
    fixed: Array
    low: Array
    high: Array

    @classmethod
    def of(cls, space: ParameterSpace, k: int, hold_locations: Array | None = None) -> "Coordinates":
        fixed = space.fixed(k)
        if hold_locations is not None:
            fixed[0] = hold_locations
        is_free = np.vstack([np.ones(k, bool), np.isnan(fixed)])
        index = np.where(is_free, is_free.cumsum().reshape(3, k) - 1, FIXED)
        if space.shared_spread:
            index[2, is_free[2]] = is_free[:2].sum()
        low = np.array([[-600.0], [space.low], [math.log(space.least_spread)]])
        high = np.array([[np.inf], [space.high], [math.log(space.most_spread)]])
        low, high = np.where(is_free, low, -np.inf), np.where(is_free, high, np.inf)
        return cls(index, space.excess * is_free[1], fixed, low, high)

    def table(self, components: StandardMixture) -> Array:
        """The nearest table within the limits."""
        weight, location, spread = components
        location, spread = np.where(np.isnan(self.fixed), [location, spread], self.fixed)
        table = np.array(
            [np.log(weight + 1e-300), location + self.excess * spread**2, np.log(spread + 1e-300)]
        )
        return table.clip(self.low, self.high)

    def components(self, table: Array) -> StandardMixture:
        """The table may have further axes between its first and its last."""
        weight = np.exp(table[0] - table[0].max(axis=-1, keepdims=True))
        spread = np.where(self.numbers[2] == FIXED, self.fixed[1], np.exp(table[2]))
        return StandardMixture(
            weight / weight.sum(axis=-1, keepdims=True), table[1] - self.excess * spread**2, spread
        )
