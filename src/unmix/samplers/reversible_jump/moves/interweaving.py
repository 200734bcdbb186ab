"""A step in the non-centred form of a hierarchical prior (Yu & Meng 2011).

Own values that the prior holds close together cannot move far one at a time. So one column's values are all
shifted by the same amount, or their distances from their mean are all multiplied by a factor r. The shift and
log r are symmetric about 0, and the acceptance ratio is

    posterior(new) r^(k - 1) / posterior(old).
"""

import math
from typing import Any

from unmix.numerics.compiling import inner
from unmix.priors.components import OWN
from unmix.samplers.reversible_jump.state import (
    Model,
    Workspace,
    copy_state,
    decide,
    log_posterior,
    score_afresh,
)

_LOG_FACTOR_SD = 0.7
_SHIFT_SD = 2.0  # over the root of the rows


@inner
def pick_column(model: Model, structure: int, rng: Any) -> int:
    """Any column of own values that lie about a learned level, or 0."""
    chosen, seen = 0, 0
    for a in range(1, len(model.prior.columns)):
        if model.prior.kinds[structure, a] == OWN and model.prior.columns[a].sd > 0:
            seen += 1
            chosen = a if rng.random() * seen < 1 else chosen
    return chosen


@inner
def interweave(model: Model, work: Workspace, rng: Any, a: int) -> bool:
    now, k, shift, log_factor = work.now, work.now.head.k, 0.0, 0.0
    if rng.random() < 0.5:
        log_factor = _LOG_FACTOR_SD * rng.standard_normal()
    else:
        shift = _SHIFT_SD * rng.standard_normal() / math.sqrt(1 + model.likelihood.weighed_rows)
    mean = 0.0
    for j in range(1, k + 1):
        mean += now.theta[j, a] / k
    copy_state(work.trial, now)
    for j in range(1, k + 1):
        work.trial.theta[j, a] = mean + shift + math.exp(log_factor) * (now.theta[j, a] - mean)
    return decide(work, score_afresh(model, work) + (k - 1) * log_factor - log_posterior(now), rng)
