"""Choosing a component that is near another."""

import math
from typing import Any

from unmix.numerics.arrays import Array
from unmix.numerics.compiling import inner
from unmix.priors.components import OWN, ComponentPrior
from unmix.samplers.reversible_jump.state import State


@inner
def pick(rng: Any, count: int) -> int:
    """One of 1, ..., `counts`."""
    return 1 + int(rng.random() * count)


@inner
def unit_of(prior: ComponentPrior, component: Array, a: int) -> float:
    """What differences in column `a` are measured in: the component's width for a location, and else 1."""
    column = prior.columns[a]
    return math.hypot(math.exp(component[column.spread_column]), column.blur) if column.spread_column else 1.0


@inner
def _closeness(prior: ComponentPrior, state: State, i: int, j: int) -> float:
    squares, theta = 0.0, state.theta
    for a in range(1, theta.shape[1]):
        if prior.kinds[state.head.structure, a] == OWN:
            squares += (
                (theta[i, a] - theta[j, a]) / (prior.columns[a].split * unit_of(prior, theta[i], a))
            ) ** 2
    return 0.0 if i == j else 1 / (4 + min(squares, 1e100)) ** 2


@inner
def _total_closeness(prior: ComponentPrior, state: State, i: int) -> float:
    total = 0.0
    for j in range(1, state.head.k + 1):
        total += _closeness(prior, state, i, j)
    return total


@inner
def pick_pair(prior: ComponentPrior, state: State, rng: Any) -> tuple[int, int]:
    """Any component, and another that is probably near it. The lower label comes first."""
    i = pick(rng, state.head.k)
    rest, chosen = rng.random() * _total_closeness(prior, state, i), i
    for j in range(1, state.head.k + 1):
        if rest >= 0 and j != i:
            rest, chosen = rest - _closeness(prior, state, i, j), j
    return min(i, chosen), max(i, chosen)


@inner
def log_chance_of_pair(prior: ComponentPrior, state: State, i: int, j: int) -> float:
    """The probability that `pick_pair` gives these two."""
    chance = _closeness(prior, state, i, j) / _total_closeness(prior, state, i)
    chance += _closeness(prior, state, j, i) / _total_closeness(prior, state, j)
    return math.log(chance / state.head.k)
