"""One Metropolis-Hastings-Green step of any kind. `move.py` gives the acceptance ratio."""

import math

from numpy.random import Generator

from unmix.numerics.compiling import inner
from unmix.priors.one_column import log_prior
from unmix.priors.state import copy_state
from unmix.samplers.marginal.move import call_move
from unmix.samplers.marginal.nonempty import log_chance_all_held
from unmix.samplers.marginal.records import ChainRecord, MoveRecord
from unmix.samplers.scoring.likelihood import keep_trial, score_trial


@inner
def propose(chain: ChainRecord, move: MoveRecord, rng: Generator) -> float:
    """Fill in `chain.trial` and its prior. Returns the move's log ratio."""
    copy_state(chain.now, chain.trial)
    chain.deferred_bound, chain.is_shrinking = -math.inf, move.is_shrinking
    log_ratio = call_move(chain, move, rng)
    if chain.scorer.is_full or not abs(log_ratio) < math.inf:
        return -math.inf
    chain.trial.log_prior = log_prior(chain.prior, chain.trial)
    return log_ratio


@inner
def adopt(chain: ChainRecord) -> None:
    """Make the trial, which has been scored, the current state."""
    keep_trial(chain.scorer)
    copy_state(chain.trial, chain.now)
    chain.here_is_current = False


@inner
def step(chain: ChainRecord, move: MoveRecord, rng: Generator) -> bool:
    """Returns whether the chain moved."""
    now, trial, scorer, power = chain.now, chain.trial, chain.scorer, chain.scales.power
    log_ratio = propose(chain, move, rng)
    scorer.work += move.work
    log_ratio += trial.log_prior - now.log_prior - chain.log_all_held
    if not log_ratio > -math.inf:
        return False
    # What the likelihood must make up.
    shortfall = -math.inf if move.is_always_kept else -rng.standard_exponential() - log_ratio
    is_deferred = chain.deferred_bound > -math.inf
    bound = chain.deferred_bound if is_deferred else 0.0
    trial.log_likelihood = score_trial(scorer, now, trial, now.log_likelihood + (shortfall - bound) / power)
    shortfall -= power * (trial.log_likelihood - now.log_likelihood)
    if scorer.is_full or not shortfall < bound:
        return False
    if is_deferred:
        shortfall -= call_move(chain, move, rng)
        if not shortfall < 0:
            return False
    if chain.prior.concentration == 0:  # see `dirichlet_process`
        log_all_held = log_chance_all_held(scorer, trial, rng)
        if not shortfall < log_all_held:
            return False
        chain.log_all_held = log_all_held
    adopt(chain)
    if is_deferred:  # the way back needed the geometry at the trial
        chain.here, chain.there, chain.here_is_current = chain.there, chain.here, True
    return True
