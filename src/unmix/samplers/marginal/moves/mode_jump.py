"""An independence proposal at one of the modes that the warm-up found, of any k (Tjelmeland & Hegstad 2001).

With many rows, modes that are about as good lie far apart along bent ridges, and no short step joins
them. A normal approximation misses the ridge. But given the few coordinates that the data fix weakly,
the rest are nearly normal. So the weak ones are drawn first, Gauss-Newton steps then find the ridge,
and the rest are drawn about that point.

Let q(x) be the chance of the mode nearest to x, times the density of drawing x about that mode, over the
product of the weights, which are drawn as log ratios. A proposal that lands nearer to another mode, or to
another labelling, is withdrawn. Then

    proposal ratio x Jacobian = q(x) / q(x').
"""

import math

from numpy.random import Generator

from unmix.numerics.compiling import inner
from unmix.numerics.greedy_matching import greedy_matcher
from unmix.numerics.memory import square
from unmix.numerics.proposal_laws import draw_logistic, logistic_density
from unmix.priors.state import StateRecord, copy_state, place
from unmix.samplers.marginal.move import Move
from unmix.samplers.marginal.records import ChainRecord, ModeRecord, geometry_at, mode_at
from unmix.samplers.scoring.geometry import (
    compute_geometry,
    difference,
    displace,
    factorise,
    hold,
    index_coordinates,
    log_weight_jacobian,
    row_width,
    unwhiten,
    whiten,
)
from unmix.samplers.scoring.likelihood import grid_at, score_trial

_SCALE = 0.6  # of the logistic law of each whitened weak coordinate
_MOST_STEPS = 6
_ASTRAY = 0.03  # a loss of log-likelihood for each row, at which the steps give up
_CLOSE = 4.0  # the squared length of a whitened step, at which they have arrived
_MODE_BYTES = ModeRecord.dtype.itemsize


@inner
def mode_jump(chain: ChainRecord, rng: Generator) -> float:
    home = _nearest_mode(chain, chain.now, chain.best)
    if not home:
        return -math.inf
    log_reverse = _log_density_of(chain, mode_at(home), chain.best)
    if not log_reverse > -math.inf:
        return -math.inf
    target, ticket = chain.modes, rng.random()
    while ticket > mode_at(target).chance and target < chain.modes + (chain.mode_count - 1) * _MODE_BYTES:
        ticket -= mode_at(target).chance
        target += _MODE_BYTES
    log_forward = _draw_near(chain, mode_at(target), rng)
    # The way back is worked out for the nearest mode and labelling, so only those may be proposed.
    if not log_forward > -math.inf or _nearest_mode(chain, chain.trial, chain.best) != target:
        return -math.inf
    for j in range(chain.trial.k):
        if chain.best.weight[j] != chain.trial.weight[j]:
            return -math.inf
    return log_reverse - log_forward


@inner
def _draw_near(chain: ChainRecord, mode: ModeRecord, rng: Generator) -> float:
    """Fill in `chain.trial`, and return the log density of doing so."""
    there, weak = geometry_at(chain.there), chain.weak
    for index in range(mode.weak_count):
        weak[index] = _SCALE * draw_logistic(rng)
    log_density = _find_ridge(chain, mode)
    if not log_density > -math.inf:
        return -math.inf
    for p in range(there.size):
        chain.step[p] = rng.standard_normal()
    for index in range(mode.weak_count):
        chain.step[mode.weak[index]] = 0.0
    for p in range(there.size):
        log_density -= chain.step[p] ** 2 / 2
    unwhiten(there, chain.step)
    displace(there, chain.prior, chain.trial, chain.step)
    return log_density - log_weight_jacobian(chain.trial)


@inner
def _log_density_of(chain: ChainRecord, mode: ModeRecord, state: StateRecord) -> float:
    """The log density with which `_draw_near` gives a state that is labelled like the mode."""
    there, weak, count = geometry_at(chain.there), chain.weak, mode.weak_count
    index_coordinates(there, chain.prior, state.k)
    difference(there, chain.prior, state, mode.state, chain.step)
    for row in range(count):
        weak[row] = 0.0
        for index in range(count):
            weak[row] += square(mode.whitener, count)[row, index] * chain.step[mode.weak[index]]
    log_density = _find_ridge(chain, mode)
    if not log_density > -math.inf:
        return -math.inf
    difference(there, chain.prior, state, chain.trial, chain.step)
    whiten(there, chain.step)
    for p in range(there.size):
        log_density -= chain.step[p] ** 2 / 2
    return log_density - log_weight_jacobian(state)


@inner
def _find_ridge(chain: ChainRecord, mode: ModeRecord) -> float:
    """Put the best state with the weak coordinates in `chain.weak` into `trial`, and its metric in `there`.

    Returns the log density of proposing just that state, or -inf if the steps go astray.
    """
    trial, scorer, there, weak = chain.trial, chain.scorer, geometry_at(chain.there), chain.weak
    copy_state(mode.state, trial)
    index_coordinates(there, chain.prior, trial.k)
    log_density, count = mode.log_constant, mode.weak_count
    for index in range(count):
        log_density += math.log(logistic_density(weak[index], _SCALE))
    directions = square(mode.directions, there.size)
    for p in range(there.size):
        chain.step[p] = 0.0
        for index in range(count):
            chain.step[p] += directions[p, index] * weak[index]
    for _ in range(_MOST_STEPS):
        displace(there, chain.prior, trial, chain.step)
        astray = mode.state.log_likelihood - _ASTRAY * chain.scales.rows / chain.scales.power
        if score_trial(scorer, chain.now, trial, astray) == -math.inf:
            return -math.inf
        compute_geometry(there, scorer, grid_at(scorer.trial_grid), chain.prior, chain.scales, trial)
        for index in range(count):
            hold(there, mode.weak[index])
        factorise(there, 0.0)
        distance = 0.0
        for p in range(there.size):
            chain.step[p] = there.whitened[p]
            distance += chain.step[p] ** 2
        unwhiten(there, chain.step)
        if distance < _CLOSE:
            displace(there, chain.prior, trial, chain.step)
            return log_density + there.log_determinant - (there.size - count) * math.log(2 * math.pi) / 2
    return -math.inf


@inner
def _nearest_mode(chain: ChainRecord, state: StateRecord, relabelled: StateRecord) -> int:
    """The address of the mode of this k that is most like `state`, or 0; and the state in its order."""
    nearest, least = 0, math.inf
    for address in range(chain.modes, chain.modes + chain.mode_count * _MODE_BYTES, _MODE_BYTES):
        if mode_at(address).state.k == state.k:
            for j in range(state.k):
                chain.order[j] = j
            context, end = (chain, mode_at(address).state, state), chain.prior.known - 1
            distance, _ = _match(context, chain.order, range(state.k - 1, end, -1), end)  # heaviest first
            if distance < least:
                nearest, least = address, distance
                copy_state(state, relabelled)
                for j in range(state.k):
                    at = chain.order[j]
                    place(relabelled, j, state.weight[at], state.location[at], state.log_spread[at])
    return nearest


@inner
def _distance(context: tuple[ChainRecord, StateRecord, StateRecord], j: int, other: int) -> float:
    """From a mode's component `j` to a state's component `other`."""
    chain, mode, state = context
    width = row_width(chain.scorer.kernel, chain.scales, mode.location[j], mode.log_spread[j])
    squares = ((state.location[other] - mode.location[j]) / width) ** 2
    return squares + 2 * (state.log_spread[other] - mode.log_spread[j]) ** 2


_match = greedy_matcher(_distance)


MODE_JUMP = Move("mode-jump", mode_jump, 500, lambda context: 0.3 * context.has_mode_table)
