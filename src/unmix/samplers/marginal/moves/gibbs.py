"""Data augmentation (Diebolt & Robert 1994): allocate the rows, then redraw every parameter given them.

With few rows nothing else is as quick. It needs normal components, exact rows that the grid holds as they
are, and no power on the likelihood. Each parameter is drawn from its conditional law under a conjugate
stand-in h for the prior p, and is kept with probability min(1, [p(new) / h(new)] / [p(old) / h(old)]). The
move as a whole is then always accepted.

The allocations hold the weights and spreads near where they were, so those are over-relaxed (Adler 1981):
each goes to the far side of its conditional law.
"""

import math

from numpy.random import Generator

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
from unmix.samplers.marginal.records import ChainRecord
from unmix.samplers.scoring.grid import spread_of

_RELAXATION = 0.85  # minus the correlation between an old value and the new
_PLAIN_CHANCE = 0.1  # of a sweep of fresh draws, since an over-relaxed step cannot leave a far tail
_LEAST_RELAXED_SHAPE = 4.0  # the root of a gamma variable with a smaller shape is too far from normal


@inner
def gibbs(chain: ChainRecord, rng: Generator) -> float:
    state, prior = chain.trial, chain.prior
    allocate(chain, rng)
    law = (0.0, 0.0) if prior.spread_kind == KNOWN_SPREAD else draw_spread_law(prior, state, rng)
    relaxes = rng.random() > _PLAIN_CHANCE
    total, shared_size, shared_squares, shapes = 0.0, 0.0, 0.0, 0.0
    for j in range(state.k):
        shapes += prior.concentration + chain.size[j]
    mass = rng.standard_gamma(shapes)  # the weights times this are independent gamma variables
    for j in range(state.k):
        size, log_spread = chain.size[j], state.log_spread[j]
        shift = _draw_shift(chain, j, rng) if prior.free_location[j] else 0.0
        squares = max(chain.squares[j] - shift * (2 * chain.sum[j] - size * shift), 0.0)
        if prior.free_spread[j]:
            shared_size, shared_squares = shared_size + size, shared_squares + squares
            if prior.spread_kind == OWN_SPREADS:
                log_spread = _draw_log_spread(chain, law, log_spread, size, squares, relaxes, rng)
        weight = _step_gamma(prior.concentration + size, mass * state.weight[j], relaxes, rng)
        place(state, j, weight, state.location[j] + shift, log_spread)
        total += state.weight[j]
    for j in range(state.k):
        state.weight[j] /= total
    if prior.spread_kind == SHARED_SPREAD:
        old = state.shared_log_spread
        share_spread(
            prior, state, _draw_log_spread(chain, law, old, shared_size, shared_squares, relaxes, rng)
        )
    return 0.0


@inner
def _step_gamma(shape: float, old: float, relaxes: bool, rng: Generator) -> float:
    """A step from `old` that is reversible under the standard gamma law.

    The root is nearly normal with sd 1 / 2. It is over-relaxed under that law, with a Metropolis correction.
    """
    if not relaxes or shape < _LEAST_RELAXED_SHAPE:
        return rng.standard_gamma(shape)
    mode, root = math.sqrt(shape - 0.5), math.sqrt(old)
    new = mode - _RELAXATION * (root - mode) + math.sqrt(1 - _RELAXATION**2) / 2 * rng.standard_normal()
    log_ratio = (2 * shape - 1) * math.log(new / root) + (new - root) * (new + root - 4 * mode)
    return new * new if new > 0 and (log_ratio > 0 or rng.standard_exponential() > -log_ratio) else old


@inner
def _draw_shift(chain: ChainRecord, j: int, rng: Generator) -> float:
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
    chain: ChainRecord,
    law: tuple[float, float],
    old: float,
    size: float,
    squares: float,
    relaxes: bool,
    rng: Generator,
) -> float:
    prior, floor = chain.prior, chain.scorer.kernel.floor
    shape, rate, old_precision = law[0] + size / 2, law[1] + squares / 2, math.exp(-2 * old)
    precision = _step_gamma(shape, rate * old_precision, relaxes, rng) / rate
    new = -math.log(precision) / 2
    if new >= prior.most_log_spread:
        return old
    if prior.shape and floor == 0:
        return new
    log_ratio = _log_importance(chain, law, new, precision, size, squares)
    log_ratio -= _log_importance(chain, law, old, old_precision, size, squares)
    return new if log_ratio >= 0 or rng.random() < math.exp(log_ratio) else old


@inner
def _log_importance(
    chain: ChainRecord,
    law: tuple[float, float],
    log_spread: float,
    precision: float,
    size: float,
    squares: float,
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
