"""One try of a greedy search for modes, which leaves a poor start far sooner than sampling would."""

import math
from typing import Any

import numpy as np

from unmix.numerics.compiling import compiled, inner
from unmix.priors.one_column import log_prior
from unmix.priors.state import copy_state
from unmix.samplers.marginal.moves.langevin import survey
from unmix.samplers.marginal.records import chain_at, geometry_at, move_at
from unmix.samplers.marginal.step import adopt, propose
from unmix.samplers.scoring.geometry import displace, factorise, log_weight_jacobian, unwhiten
from unmix.samplers.scoring.likelihood import recut, score_trial

_MOST_STEPS = 80


@compiled
def jump_and_climb(address: int, rng: np.random.Generator, jump: bool, needed: float) -> float:
    """Climb from `best`, after a jump if asked, and leave the result in `now`. Returns its log evidence.

    The climb is cut short if it will not reach `needed`.
    """
    chain = chain_at(address)
    now, trial, scorer = chain.now, chain.trial, chain.scorer
    copy_state(chain.best, now)
    recut(scorer, now)
    now.log_prior = log_prior(chain.prior, now)
    for _ in range(20 * jump):
        choice = rng.random()
        kick = 0 if choice < 0.65 and move_at(chain.kicks[0]).repeats else 1 if choice < 0.85 else 2
        move = move_at(chain.kicks[kick])
        move.is_shrinking = rng.random() < 0.4
        if move.repeats and propose(chain, move, rng) + trial.log_prior > -math.inf:
            trial.log_likelihood = score_trial(scorer, now, trial, -math.inf)
            if trial.log_likelihood > -math.inf:
                adopt(chain)
                break
    return _climb(chain, needed)


@inner
def _height(chain: Any, state: Any) -> float:
    return chain.scales.power * state.log_likelihood + state.log_prior + log_weight_jacobian(state)


@inner
def _climb(chain: Any, needed: float) -> float:
    """Move towards the nearest mode by Levenberg-Marquardt steps. Returns Laplace's log evidence there."""
    now, trial, here = chain.now, chain.trial, geometry_at(chain.here)
    chain.damping = 0.1 * math.sqrt(chain.scales.rows)
    damping, pace, evidence = 100 * chain.damping, math.inf, -math.inf
    chain.here_is_current = False
    for steps in range(_MOST_STEPS):
        if not chain.here_is_current:
            survey(chain, chain.here, chain.scorer.sheet, now)
            chain.here_is_current = True
            evidence = _height(chain, now) - here.log_determinant + here.size * math.log(2 * math.pi) / 2
            if pace < 0.01 or evidence + pace * (_MOST_STEPS - steps) < needed:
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
            least = (_height(chain, now) - _height(chain, trial)) / chain.scales.power
            trial.log_likelihood = score_trial(chain.scorer, now, trial, least)
            gain = _height(chain, trial) - _height(chain, now)
        if gain > 0:
            adopt(chain)
            damping, pace = (
                damping / 4,
                gain if steps < 3 else (2 * pace + gain) / 3 if pace < 30 * gain else 3 * gain,
            )
            pace = math.inf if steps < 2 else pace
        else:
            damping = 6 * damping + 1
            if damping > 100 * chain.scales.rows:
                break
    return evidence
