"""New components from the prior, given the components that there are.

The prior ties spreads together through hyperparameters that it integrates out. Once those are drawn,
new components are independent, as a Dirichlet process needs them to be.
"""

import math
from typing import Any

import numpy as np

from unmix.base.compiling import compiled, inner
from unmix.base.memory import address_of, record, record_at
from unmix.base.observations import Array
from unmix.base.vectormath import vexp, vlog
from unmix.model.prior import (
    LOG_SPREAD_LIMIT,
    NORMAL_LOCATIONS,
    OWN_SPREADS,
    PRIOR,
    UNIFORM_PROBABILITIES,
    LogNormalSpreads,
    Prior,
)
from unmix.model.state import STATE

_MOST_SCATTERS = 8
_NEWCOMERS = 8

BASE = record(
    prior=PRIOR,
    location=float,  # of every component, if that is known
    level_sd=float,
    scatter_count=int,
    scatters=(float, _MOST_SCATTERS),
    chances=(float, _MOST_SCATTERS),
    level=float,  # the hyperparameters last drawn
    scatter=float,
    precision_rate=float,
)
_base_at, _state_at = record_at(BASE), record_at(STATE)


def pack_base(prior: Prior, base: Any) -> None:
    """Fill in a BASE record."""
    prior.pack(base["prior"])
    base["location"] = prior.location or 0.0
    if isinstance(law := prior.spreads, LogNormalSpreads):
        count = len(law.scatters)
        base["level_sd"], base["scatter_count"] = law.sd, count
        base["scatters"][:count], base["chances"][:count] = law.scatters, law.chances


@inner
def draw_hyperparameters(base: Any, state: Any, rng: Any) -> None:
    prior, k = base.prior, state.k
    if prior.spread_kind != OWN_SPREADS:
        return
    if prior.shape:
        rate = prior.hyper_rate
        for j in range(k):
            rate += vexp(-2 * state.log_spread[j])
        base.precision_rate = rng.standard_gamma(prior.hyper_shape + k * prior.shape) / rate
        return
    mean, squares = 0.0, 0.0
    for j in range(k):
        mean += state.log_spread[j] / k
    for j in range(k):
        squares += (state.log_spread[j] - mean) ** 2
    offset, best = mean - prior.level, -math.inf
    for option in range(base.scatter_count):  # the largest of log odds plus Gumbel noise is a draw
        variance = base.scatters[option] ** 2
        of_mean = base.level_sd**2 + variance / k
        misfit = k * vlog(variance) + squares / variance + vlog(of_mean / variance) + offset**2 / of_mean
        key = vlog(base.chances[option] / -vlog(rng.random())) - misfit / 2
        if key > best:
            best, base.scatter = key, base.scatters[option]
    trust = base.level_sd**2 / (base.level_sd**2 + base.scatter**2 / k)
    base.level = prior.level + trust * offset + base.scatter * math.sqrt(trust / k) * rng.standard_normal()


@inner
def draw_component(base: Any, state: Any, rng: Any) -> tuple[float, float]:
    """A location and a log spread, given the hyperparameters last drawn."""
    prior, log_spread = base.prior, state.shared_log_spread
    if prior.spread_kind == OWN_SPREADS:
        if prior.shape:
            log_spread = vlog(base.precision_rate / rng.standard_gamma(prior.shape)) / 2
        else:
            log_spread = base.level + base.scatter * rng.standard_normal()
        log_spread = min(max(log_spread, 1 - LOG_SPREAD_LIMIT), LOG_SPREAD_LIMIT - 1)
    if not prior.free_location[0]:
        return base.location, log_spread
    u = rng.random()
    if prior.location_law == NORMAL_LOCATIONS:
        furthest = math.asinh(prior.reach / prior.sd)
        is_wild = u < 2 * prior.wild_height * prior.sd * furthest
        z = math.sinh(furthest * (2 * rng.random() - 1)) if is_wild else rng.standard_normal()
        return prior.centre + prior.sd * z, log_spread
    if prior.location_law == UNIFORM_PROBABILITIES:
        p = (1 - u) / (1 + vexp(-prior.low)) + u / (1 + vexp(-prior.high))
        mean = vlog(p / (1 - p))
    elif prior.rate:
        mean = prior.high + vlog(u + (1 - u) * vexp(prior.rate * (prior.low - prior.high))) / prior.rate
    else:
        mean = prior.low + u * (prior.high - prior.low)
    return mean - prior.excess * vexp(2 * log_spread), log_spread


def draw_newcomers(
    prior: Prior, n: int, k: Array, spread: Array, floor: float, rng: np.random.Generator
) -> tuple[Array, Array, Array]:
    """Weights, locations and spreads, for each draw, of what a Dirichlet process holds outside its clusters.

    That part has mass Beta(C, n) and is itself the prior's process. A few atoms stand for it, which
    leaves the predictive density exact.
    """
    [concentration] = prior.k.parameters
    base, state = np.zeros((), BASE), np.zeros((), STATE)
    pack_base(prior, base)
    log_spread = np.log(np.maximum(spread, 1e-300)).reshape(k.size, -1)
    out = np.empty((2, k.size, _NEWCOMERS))
    _fill(address_of(base), address_of(state), k.astype(np.int64).ravel(), log_spread, out, rng)
    mass = rng.beta(concentration, n, (*k.shape, 1))
    weight = mass * rng.dirichlet(np.full(_NEWCOMERS, concentration / _NEWCOMERS), k.shape)
    location, log_spread = out.reshape(2, *weight.shape)
    return weight, location, np.maximum(np.exp(log_spread), floor)


@compiled
def _fill(base_address: int, state_address: int, k: Any, log_spread: Array, out: Array, rng: Any) -> None:
    base, state = _base_at(base_address), _state_at(state_address)
    for draw in range(len(k)):
        state.k, state.shared_log_spread = k[draw], log_spread[draw, 0]
        for j in range(state.k):
            state.log_spread[j] = log_spread[draw, j]
        draw_hyperparameters(base, state, rng)
        for j in range(_NEWCOMERS):
            out[0, draw, j], out[1, draw, j] = draw_component(base, state, rng)
