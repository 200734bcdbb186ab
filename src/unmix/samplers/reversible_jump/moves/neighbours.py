"""Choosing a component that is near another."""

import math
from typing import Any

from unmix.numerics.arrays import Array
from unmix.numerics.compiling import apart, inner
from unmix.priors.components import OWN, ComponentPrior
from unmix.samplers.reversible_jump.state import State


@inner
def pick(rng: Any, count: int) -> int:
    """One of 1, ..., `count`."""
    return 1 + int(rng.random() * count)


@inner
def unit_of(prior: ComponentPrior, component: Array, a: int) -> float:
    """What differences in column `a` are measured in: the component's width for a location, and else 1."""
    column = prior.columns[a]
    return math.hypot(math.exp(component[column.spread_column]), column.blur) if column.spread_column else 1.0


@apart
def _closeness(prior: ComponentPrior, state: State, i: int, out: Array) -> float:
    """Fill `out` with each component's closeness to component `i`, and return the total."""
    theta, k, total = state.theta, state.head.k, 0.0
    for j in range(k + 1):
        out[j] = 0.0
    for a in range(1, theta.shape[1]):
        if prior.kinds[state.head.structure, a] == OWN:
            inverse_unit = 1 / (prior.columns[a].split * unit_of(prior, theta[i], a))
            for j in range(1, k + 1):
                out[j] += ((theta[i, a] - theta[j, a]) * inverse_unit) ** 2
    for j in range(1, k + 1):
        out[j] = 0.0 if i == j else 1 / (4 + min(out[j], 1e100)) ** 2
        total += out[j]
    return total


@inner
def pick_pair(prior: ComponentPrior, state: State, rng: Any, scratch: Array) -> tuple[int, int]:
    """Any component, and another that is probably near it. The lower label comes first."""
    i = pick(rng, state.head.k)
    rest, chosen = rng.random() * _closeness(prior, state, i, scratch), i
    for j in range(1, state.head.k + 1):
        if rest >= 0 and j != i:
            rest, chosen = rest - scratch[j], j
    return min(i, chosen), max(i, chosen)


@inner
def log_chance_of_pair(prior: ComponentPrior, state: State, i: int, j: int, scratch: Array) -> float:
    """The probability that `pick_pair` gives these two."""
    total = _closeness(prior, state, i, scratch)
    chance = scratch[j] / total
    total = _closeness(prior, state, j, scratch)
    return math.log((chance + scratch[i] / total) / state.head.k)
