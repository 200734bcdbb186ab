"""One try of the search for modes: a random jump, and then an optimisation of the log posterior.

This is basin hopping (Wales & Doye 1997), which leaves a poor start far sooner than sampling would.
"""

import math

import numpy as np

from unmix.numerics.compiling import compiled, inner
from unmix.priors.one_column import log_prior
from unmix.priors.state import StateRecord, copy_state
from unmix.samplers.marginal.metropolis import adopt, propose
from unmix.samplers.marginal.moves.mala import update_geometry
from unmix.samplers.marginal.records import ChainRecord, chain_at, geometry_at, move_at
from unmix.samplers.scoring.geometry import (
    PRIOR_ROWS,
    GeometryRecord,
    displace,
    factorise,
    log_weight_jacobian,
    unwhiten,
)
from unmix.samplers.scoring.likelihood import recut, score_trial

PERTURBATIONS = ("split-merge", "birth-death", "relocation")
_CUMULATIVE_CHANCES = 0.65, 0.85  # of the first two
_SHRINKING_CHANCE = 0.4
_MOST_TRIES = 20  # to find a jump that the prior allows

_MOST_STEPS = 80
_LEAST_GAIN = 0.01  # of a step, in log posterior
_SUDDEN_FALL = 30.0
_LAPLACE_DAMPING = 0.1  # in the metric that gives the evidence, times sqrt(rows)
_FIRST_DAMPING = 100.0  # times that
_MOST_DAMPING = 100.0  # times the rows
_DAMPING_FALL, _DAMPING_RISE = 4.0, 6.0


@compiled
def perturb_and_optimise(address: int, rng: np.random.Generator, perturb: bool, needed: float) -> float:
    """Optimise from `best`, after a jump if asked, and leave the result in `now`. Returns its log evidence.

    It gives up if it will not reach `needed`, or if the scorer's buffers fill up.
    """
    chain = chain_at(address)
    now, trial, scorer = chain.now, chain.trial, chain.scorer
    copy_state(chain.best, now)
    recut(scorer, now)
    now.log_prior = log_prior(chain.prior, now)
    for _ in range(_MOST_TRIES * (perturb and not scorer.is_full)):
        choice = rng.random()
        is_split = choice < _CUMULATIVE_CHANCES[0] and move_at(chain.perturbations[0]).repeats > 0
        move = move_at(chain.perturbations[0 if is_split else 1 if choice < _CUMULATIVE_CHANCES[1] else 2])
        move.is_shrinking = rng.random() < _SHRINKING_CHANCE
        if move.repeats and propose(chain, move, rng) + trial.log_prior > -math.inf:
            trial.log_likelihood = score_trial(scorer, now, trial, -math.inf)
            if trial.log_likelihood > -math.inf:
                adopt(chain)
                break
    return _optimise(chain, needed)


@inner
def _log_posterior(chain: ChainRecord, state: StateRecord) -> float:
    return chain.scales.power * state.log_likelihood + state.log_prior + log_weight_jacobian(state)


@inner
def _log_evidence(chain: ChainRecord, state: StateRecord, geometry: GeometryRecord) -> float:
    """Laplace's approximation, without the rows that the metric adds to each weight and location."""
    total = (
        _log_posterior(chain, state) - geometry.log_determinant + geometry.size * math.log(2 * math.pi) / 2
    )
    for j in range(state.k):
        total += math.log(1 + PRIOR_ROWS / max(chain.scales.rows * state.weight[j], PRIOR_ROWS))
    return total


@inner
def _pace(before: float, gain: float, steps: int) -> float:
    """A running mean of the steps' gains, which follows a sudden fall. The first two steps say nothing."""
    if steps < 3:
        return gain if steps == 2 else math.inf
    return (2 * before + gain) / 3 if before < _SUDDEN_FALL * gain else 3 * gain


@inner
def _optimise(chain: ChainRecord, needed: float) -> float:
    """Move towards the nearest mode by Levenberg-Marquardt steps. Returns Laplace's log evidence there."""
    now, trial, here = chain.now, chain.trial, geometry_at(chain.here)
    chain.damping = _LAPLACE_DAMPING * math.sqrt(chain.scales.rows)
    damping, pace, evidence = _FIRST_DAMPING * chain.damping, math.inf, -math.inf
    chain.here_is_current = False
    for steps in range(_MOST_STEPS):
        if chain.scorer.is_full:
            break
        if not chain.here_is_current:
            update_geometry(chain, chain.here, chain.scorer.grid, now)
            chain.here_is_current = True
            evidence = _log_evidence(chain, now, here)
            if pace < _LEAST_GAIN or evidence + pace * (_MOST_STEPS - steps) < needed:
                break
        factorise(here, damping)
        for p in range(here.size):
            chain.step[p] = here.whitened[p]
        unwhiten(here, chain.step)
        copy_state(now, trial)
        displace(here, chain.prior, trial, chain.step)
        trial.log_prior, gain = log_prior(chain.prior, trial), -math.inf
        if trial.log_prior > -math.inf:
            trial.log_likelihood = 0.0
            least = (_log_posterior(chain, now) - _log_posterior(chain, trial)) / chain.scales.power
            trial.log_likelihood = score_trial(chain.scorer, now, trial, least)
            gain = _log_posterior(chain, trial) - _log_posterior(chain, now)
        if gain > 0:
            adopt(chain)
            damping, pace = damping / _DAMPING_FALL, _pace(pace, gain, steps)
        else:
            damping = _DAMPING_RISE * damping + 1
            if damping > _MOST_DAMPING * chain.scales.rows:
                break
    return evidence
