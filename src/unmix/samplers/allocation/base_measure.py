"""New components from the prior, given the components that there are.

The prior ties spreads together through hyperparameters that it integrates out. Once those are drawn,
new components are independent, as a Dirichlet process needs them to be.
"""

import math
from typing import Any

import numpy as np
from numpy.random import Generator

from unmix.numerics.arrays import Array
from unmix.numerics.compiling import compiled, inner
from unmix.numerics.memory import address_of
from unmix.numerics.records import Integers, TypedRecord, reader_of
from unmix.priors.one_column import (
    LOG_SPREAD_LIMIT,
    NORMAL_LOCATIONS,
    OWN_SPREADS,
    UNIFORM_PROBABILITIES,
    Prior,
    PriorRecord,
    draw_spread_law,
)
from unmix.priors.state import StateRecord

_NEWCOMERS = 8


class BaseRecord(TypedRecord):
    prior: PriorRecord
    location: float  # of every component, if that is known
    shape: float  # the hyperparameters last drawn, as `draw_spread_law` gives them
    rate: float


_base_at, _state_at = reader_of(BaseRecord), reader_of(StateRecord)


def pack_base(prior: Prior, base: Any) -> None:
    """Fill in a `BaseRecord`."""
    prior.pack(base["prior"])
    base["location"] = prior.location or 0.0


@inner
def draw_hyperparameters(base: BaseRecord, state: StateRecord, rng: Generator) -> None:
    if base.prior.spread_kind == OWN_SPREADS:
        base.shape, base.rate = draw_spread_law(base.prior, state, rng)


@inner
def widest(prior: PriorRecord) -> float:
    """The log spread to which a draw is cut back if it lies past the end of the prior."""
    return prior.most_log_spread - 1e-9


@inner
def draw_component(base: BaseRecord, state: StateRecord, rng: Generator) -> tuple[float, float]:
    """A location and a log spread, given the hyperparameters last drawn."""
    prior, log_spread = base.prior, state.shared_log_spread
    if prior.spread_kind == OWN_SPREADS:
        if prior.shape:
            log_spread = math.log(base.rate / rng.standard_gamma(prior.shape)) / 2
        else:
            log_spread = (
                math.log(base.rate / base.shape) + rng.standard_normal() / math.sqrt(base.shape)
            ) / 2
        log_spread = min(max(log_spread, 1 - LOG_SPREAD_LIMIT), widest(prior))
    if not prior.free_location[0]:
        return base.location, log_spread
    u = rng.random()
    if prior.location_law == NORMAL_LOCATIONS:
        furthest = math.asinh(prior.reach / prior.sd)
        is_wild = u < 2 * prior.wild_height * prior.sd * furthest
        z = math.sinh(furthest * (2 * rng.random() - 1)) if is_wild else rng.standard_normal()
        return prior.centre + prior.sd * z, log_spread
    if prior.location_law == UNIFORM_PROBABILITIES:
        p = (1 - u) / (1 + math.exp(-prior.low)) + u / (1 + math.exp(-prior.high))
        mean = math.log(p / (1 - p))
    elif prior.rate:
        mean = (
            prior.high + math.log(u + (1 - u) * math.exp(prior.rate * (prior.low - prior.high))) / prior.rate
        )
    else:
        mean = prior.low + u * (prior.high - prior.low)
    return mean - prior.excess * math.exp(2 * log_spread), log_spread


def draw_newcomers(
    prior: Prior, n: int, k: Array, spread: Array, floor: float, rng: np.random.Generator
) -> tuple[Array, Array, Array]:
    """Weights, locations and spreads, for each draw, of what a Dirichlet process holds outside its clusters.

    That part has mass Beta(C, n) and is itself the prior's process. A few atoms stand for it, which
    leaves the predictive density exact.
    """
    [concentration] = prior.k.parameters
    base, state = np.zeros((), BaseRecord.dtype), np.zeros((), StateRecord.dtype)
    pack_base(prior, base)
    log_spread = np.log(np.maximum(spread, 1e-300)).reshape(k.size, -1)
    out = np.empty((2, k.size, _NEWCOMERS))
    _fill(address_of(base), address_of(state), k.astype(np.int64).ravel(), log_spread, out, rng)
    mass = rng.beta(concentration, n, (*k.shape, 1))
    weight = mass * rng.dirichlet(np.full(_NEWCOMERS, concentration / _NEWCOMERS), k.shape)
    location, log_spread = out.reshape(2, *weight.shape)
    return weight, location, np.maximum(np.exp(log_spread), floor)


@compiled
def _fill(
    base_address: int, state_address: int, k: Integers, log_spread: Array, out: Array, rng: Generator
) -> None:
    base, state = _base_at(base_address), _state_at(state_address)
    for draw in range(len(k)):
        state.k, state.shared_log_spread = k[draw], log_spread[draw, 0]
        for j in range(state.k):
            state.log_spread[j] = log_spread[draw, j]
        draw_hyperparameters(base, state, rng)
        for j in range(_NEWCOMERS):
            out[0, draw, j], out[1, draw, j] = draw_component(base, state, rng)
