"""One Metropolis-Hastings step of any kind."""

import math
from typing import Any

from unmix.base.compiling import inner
from unmix.inference.marginal.clusters import log_chance_all_held
from unmix.inference.marginal.moves.birth import birth_or_death, relocate
from unmix.inference.marginal.moves.gibbs import gibbs
from unmix.inference.marginal.moves.langevin import (
    best_return,
    langevin,
    langevin_return,
    prepare_langevin,
    survey,
)
from unmix.inference.marginal.moves.leap import leap
from unmix.inference.marginal.moves.walk import walk
from unmix.inference.marginal.moves.window import window_jump
from unmix.inference.marginal.records import BIRTH, GIBBS, LANGEVIN, LEAP, RELOCATE, WALK, WINDOW
from unmix.inference.scoring.likelihood import keep_trial, score_trial
from unmix.model.prior import log_prior
from unmix.model.state import copy_state

_PROPOSAL_WORK = (
    80.0,
    160.0,
    600.0,
    100.0,
    600.0,
    500.0,
    200.0,
)  # nominal nanoseconds, in the order of MOVES


@inner
def propose(chain: Any, move: int, rng: Any) -> float:
    """Fill in `chain.trial` and its prior. Returns the move's log ratio."""
    copy_state(chain.now, chain.trial)
    if move == BIRTH:
        log_ratio = birth_or_death(chain, rng)
    elif move == WINDOW:
        log_ratio = window_jump(chain, rng)
    elif move == WALK:
        log_ratio = walk(chain, rng)
    elif move == RELOCATE:
        log_ratio = relocate(chain, rng)
    elif move == LEAP:
        log_ratio = leap(chain, rng)
    elif move == GIBBS:
        log_ratio = gibbs(chain, rng)
    else:
        log_ratio = langevin(chain, rng)
    if not abs(log_ratio) < math.inf:
        return -math.inf
    chain.trial.log_prior = log_prior(chain.prior, chain.trial)
    return log_ratio


@inner
def adopt(chain: Any) -> None:
    """Make the trial, which has been scored, the current state."""
    keep_trial(chain.scorer)
    copy_state(chain.trial, chain.now)
    chain.here_is_current = False


@inner
def step(chain: Any, move: int, rng: Any) -> bool:
    """Returns whether the chain moved."""
    now, trial, scorer, power = chain.now, chain.trial, chain.scorer, chain.scales.power
    if move == LANGEVIN:
        prepare_langevin(chain, rng)
    log_ratio = propose(chain, move, rng)
    scorer.work += _PROPOSAL_WORK[move]
    log_ratio += trial.log_prior - now.log_prior - chain.log_all_held
    if not log_ratio > -math.inf:
        return False
    shortfall = (
        -math.inf if move == GIBBS else math.log(rng.random()) - log_ratio
    )  # what the likelihood must make up
    hope = best_return(chain) if move == LANGEVIN else 0.0
    trial.log_likelihood = score_trial(scorer, now, trial, now.log_likelihood + (shortfall - hope) / power)
    shortfall -= power * (trial.log_likelihood - now.log_likelihood)
    if move == LANGEVIN and shortfall < hope:
        survey(chain, chain.there, scorer.trial_sheet, trial)
        shortfall -= langevin_return(chain)
    if not shortfall < 0:
        return False
    if chain.prior.concentration == 0:  # see `process`
        log_all_held = log_chance_all_held(scorer, trial, rng)
        if not shortfall < log_all_held:
            return False
        chain.log_all_held = log_all_held
    adopt(chain)
    if move == LANGEVIN:
        chain.here, chain.there, chain.here_is_current = chain.there, chain.here, True
    return True
