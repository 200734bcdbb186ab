"""The birth of a light component, and its death (Richardson & Green 1997, section 3.2).

The newborn's parameters come from their prior given the other components, and its log weight is normal about
a share of a few rows. The others stay as they are, so the Jacobian is 1. A death picks any of the k + 1
components, which cancels the k + 1 labels that the newborn could have had. A birth is accepted with the ratio

    posterior(k + 1 components) / (posterior(k components) prior(newborn | others) q(its log weight)).
"""

import math
from typing import Any

from unmix.numerics.compiling import inner
from unmix.priors.components import LOG_2PI, draw_component, log_total_weight
from unmix.samplers.reversible_jump.moves.neighbours import pick
from unmix.samplers.reversible_jump.state import (
    Model,
    State,
    Workspace,
    copy_state,
    decide,
    log_posterior,
    refresh,
    remove,
    score,
)

_LIGHTNESS = 0.6  # the newborn's share is about rows ** -_LIGHTNESS
_LOG_WEIGHT_SD = 1.5


@inner
def _usual_log_weight(model: Model, fewer: State) -> float:
    k, rows = fewer.head.k, model.likelihood.weighed_rows
    return log_total_weight(fewer.theta, k) - max(_LIGHTNESS * math.log1p(rows), math.log(k))


@inner
def _log_proposal(fewer: State, more: State, z: float) -> float:
    """Both states have been scored, and `z` is the newborn's log weight in standard units."""
    newborn = more.head.log_prior_of_columns - fewer.head.log_prior_of_columns
    return newborn - (LOG_2PI + z * z) / 2 - math.log(_LOG_WEIGHT_SD)


@inner
def birth(model: Model, work: Workspace, rng: Any) -> bool:
    now, trial, k = work.now, work.trial, work.now.head.k
    copy_state(trial, now)
    draw_component(model.prior, trial.theta, k, now.head.structure, rng)
    z = rng.standard_normal()
    trial.head.k, trial.theta[k + 1, 0] = k + 1, _usual_log_weight(model, now) + _LOG_WEIGHT_SD * z
    refresh(model.likelihood, work, k + 1)
    return decide(work, score(model, work) - log_posterior(now) - _log_proposal(now, trial, z), rng)


@inner
def death(model: Model, work: Workspace, rng: Any) -> bool:
    now, trial, j = work.now, work.trial, pick(rng, work.now.head.k)
    copy_state(trial, now)
    remove(trial, j)
    z = (now.theta[j, 0] - _usual_log_weight(model, trial)) / _LOG_WEIGHT_SD
    return decide(work, score(model, work) - log_posterior(now) + _log_proposal(trial, now, z), rng)
