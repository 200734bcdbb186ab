"""Random-walk Metropolis-Hastings steps (Hastings 1970) for the clusters' parameters, given their rows.

The acceptance ratio is the prior ratio times the likelihood ratio of the cluster's rows. The sd of a
location's step depends on the location, which adds the factor N(step; sd after) / N(step; sd before).
"""

import math

from numpy.random import Generator

from unmix.numerics.compiling import inner
from unmix.priors.one_column import OWN_SPREADS, SHARED_SPREAD, location_prior, spread_prior
from unmix.samplers.allocation.clusters import log_likelihood, refresh_sums
from unmix.samplers.allocation.records import AllocationRecord
from unmix.samplers.scoring.geometry import row_width

_LOG_SIZE_RANGE = 2.0  # a step's log size, in posterior sds, is uniform from 0 to this
_WIDE_STEP, _WIDE_STEP_CHANCE = 0.7, 0.2  # errors can hide a log spread, which then varies as its prior does


@inner
def walk(chain: AllocationRecord, rng: Generator) -> None:
    prior = chain.base.prior
    refresh_sums(chain)
    for j in range(chain.now.k):
        current = log_likelihood(chain, chain.now, j)
        for _ in range(chain.walks):
            if prior.free_location[0]:
                current = _move_location(chain, j, current, rng)
            if prior.spread_kind == OWN_SPREADS:
                current = _move_spreads(chain, j, j + 1, current, rng)
    if prior.spread_kind == SHARED_SPREAD:
        current = 0.0
        for j in range(chain.now.k):
            current += log_likelihood(chain, chain.now, j)
        for _ in range(chain.walks):
            current = _move_spreads(chain, 0, chain.now.k, current, rng)
    chain.work += 150 * chain.walks * chain.now.k


@inner
def _move_location(chain: AllocationRecord, j: int, current: float, rng: Generator) -> float:
    """`current` is the log-likelihood of the cluster. Returns its new value."""
    now, prior = chain.now, chain.base.prior
    old, log_spread, z = now.location[j], now.log_spread[j], rng.standard_normal()
    size = math.exp(_LOG_SIZE_RANGE * rng.random()) / math.sqrt(chain.size[now.slot[j]])
    forward = size * row_width(chain.kernel, chain.scales, old, log_spread)
    new = now.location[j] = old + forward * z
    narrowing = forward / (size * row_width(chain.kernel, chain.scales, new, log_spread))
    log_proposals = math.log(narrowing) + z * z * (1 - narrowing**2) / 2
    log_priors = location_prior(prior, new, log_spread)[0] - location_prior(prior, old, log_spread)[0]
    if log_priors > -math.inf:
        proposed = log_likelihood(chain, now, j)
        if math.log(rng.random()) < proposed - current + log_priors + log_proposals:
            return proposed
    now.location[j] = old
    return current


@inner
def _move_spreads(chain: AllocationRecord, first: int, last: int, current: float, rng: Generator) -> float:
    """Move the spread that the clusters from `first` to before `last` have in common."""
    now, old, rows = chain.now, chain.now.log_spread[first], 0.0
    for j in range(first, last):
        rows += chain.size[now.slot[j]]
    size = _WIDE_STEP
    if rng.random() > _WIDE_STEP_CHANCE:
        size = math.exp(_LOG_SIZE_RANGE * rng.random()) / math.sqrt(4 + 2 * rows)
    log_priors = -_set_spreads(chain, first, last, old)
    log_priors += _set_spreads(chain, first, last, old + size * rng.standard_normal())
    if log_priors > -math.inf:
        proposed = 0.0
        for j in range(first, last):
            proposed += log_likelihood(chain, now, j)
        if math.log(rng.random()) < proposed - current + log_priors:
            return proposed
    now.shared_log_spread = old
    for j in range(first, last):
        now.log_spread[j] = old
    return current


@inner
def _set_spreads(chain: AllocationRecord, first: int, last: int, log_spread: float) -> float:
    """Returns the terms of the log prior that depend on this spread."""
    now, prior, total = chain.now, chain.base.prior, 0.0
    now.shared_log_spread = log_spread
    for j in range(first, last):
        now.log_spread[j] = log_spread
        if prior.excess and prior.free_location[0]:
            total += location_prior(prior, now.location[j], log_spread)[0]
    return total + spread_prior(prior, now)[0] if log_spread < prior.most_log_spread else -math.inf
