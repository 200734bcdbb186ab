"""Data augmentation (Diebolt & Robert 1994): allocate the rows, then redraw every parameter given them.

With few rows nothing else is as quick. It needs normal components, exact rows that the grid holds as they
are, and no power on the likelihood. Each parameter is drawn from its conditional law under a conjugate
stand-in h for the prior p, and is kept with probability min(1, [p(new) / h(new)] / [p(old) / h(old)]). The
move as a whole is then always accepted.
"""

import math
from typing import Any

from unmix.numerics.compiling import inner
from unmix.priors.one_column import (
    KNOWN_SPREAD,
    NORMAL_LOCATIONS,
    OWN_SPREADS,
    SHARED_SPREAD,
    draw_spread_law,
    location_prior,
    share_spread,
)
from unmix.priors.state import place
from unmix.samplers.marginal.move import Move
from unmix.samplers.marginal.occupancy import allocate
from unmix.samplers.scoring.grid import spread_of


@inner
def gibbs(chain: Any, rng: Any) -> float:
    state, prior = chain.trial, chain.prior
    allocate(chain, rng)
    law = (0.0, 0.0) if prior.spread_kind == KNOWN_SPREAD else draw_spread_law(prior, state, rng)
    total, shared_size, shared_squares = 0.0, 0.0, 0.0
    for j in range(state.k):
        size, log_spread = chain.size[j], state.log_spread[j]
        shift = _draw_shift(chain, j, rng) if prior.free_location[j] else 0.0
        squares = max(chain.squares[j] - shift * (2 * chain.sum[j] - size * shift), 0.0)
        if prior.free_spread[j]:
            shared_size, shared_squares = shared_size + size, shared_squares + squares
            if prior.spread_kind == OWN_SPREADS:
                log_spread = _draw_log_spread(chain, law, log_spread, size, squares, rng)
        place(state, j, rng.standard_gamma(prior.concentration + size), state.location[j] + shift, log_spread)
        total += state.weight[j]
    for j in range(state.k):
        state.weight[j] /= total
    if prior.spread_kind == SHARED_SPREAD:
        log_spread = _draw_log_spread(chain, law, state.shared_log_spread, shared_size, shared_squares, rng)
        share_spread(prior, state, log_spread)
    return 0.0


@inner
def _draw_shift(chain: Any, j: int, rng: Any) -> float:
    prior, size = chain.prior, chain.size[j]
    location, log_spread = chain.trial.location[j], chain.trial.log_spread[j]
    is_normal = prior.location_law == NORMAL_LOCATIONS
    if size == 0 and not is_normal:
        return prior.low + rng.random() * (prior.high - prior.low) - location
    pull = 1 / prior.sd**2 if is_normal and (size == 0 or prior.reach == 0) else 0.0  # else it is flat
    information, offset = (
        1 / spread_of(chain.scorer.kernel, location, log_spread) ** 2,
        location - prior.centre,
    )
    precision = pull + size * information
    shift = (
        information * chain.sum[j] - pull * offset + rng.standard_normal() * math.sqrt(precision)
    ) / precision
    if is_normal and prior.reach == 0:
        return shift
    log_ratio = (
        location_prior(prior, location + shift, log_spread)[0]
        - location_prior(prior, location, log_spread)[0]
    )
    log_ratio += pull * shift * (offset + shift / 2)
    return shift if rng.random() < math.exp(log_ratio) else 0.0


@inner
def _draw_log_spread(
    chain: Any, law: tuple[float, float], old: float, size: float, squares: float, rng: Any
) -> float:
    prior, floor = chain.prior, chain.scorer.kernel.floor
    shape, rate = law
    precision = rng.standard_gamma(shape + size / 2) / (rate + squares / 2)
    new = -math.log(precision) / 2
    if new >= prior.most_log_spread:
        return old
    if prior.shape and floor == 0:
        return new
    log_ratio = _log_importance(chain, law, new, precision, size, squares)
    log_ratio -= _log_importance(chain, law, old, math.exp(-2 * old), size, squares)
    return new if log_ratio >= 0 or rng.random() < math.exp(log_ratio) else old


@inner
def _log_importance(
    chain: Any, law: tuple[float, float], log_spread: float, precision: float, size: float, squares: float
) -> float:
    """The log of the target over the gamma law that a precision is drawn from."""
    (shape, rate), floor, total = law, chain.scorer.kernel.floor, 0.0
    if not chain.prior.shape:  # the true law is log-normal, with the gamma law's mode and curvature
        distance = log_spread - math.log(rate / shape) / 2
        total = 2 * shape * (log_spread - distance * distance) + rate * precision
    if precision * floor * floor > 1:
        total += size * (log_spread - math.log(floor)) + squares * (precision - 1 / floor**2) / 2
    return total


GIBBS = Move("gibbs", gibbs, 600, lambda context: context.allows_gibbs, is_always_kept=True)
