"""Splitting a component in two, and merging two into one (after Richardson & Green 1997, section 3.2).

The halves get the shares u and 1 - u of the weight, with u ~ Beta(2, 2). In each column of own values they
differ by a normal amount d, and keep the weighted mean. For a location, d is in units of the halves' width,
and their spread first shrinks so as to keep the variance. A split of one of k components has the ratio

    posterior(k + 1) / posterior(k)  x  (k + 1) chance(pair) / (2 q(u, d) / k)  x  Jacobian,

where k + 1 counts the labellings, 2 is for the halves' two orders, and the Jacobian is the product of the
units of d over u (1 - u).
"""

import math
from typing import Any

from unmix.numerics.arrays import Array
from unmix.numerics.compiling import inner
from unmix.priors.components import LOG_2PI, OWN, ComponentPrior
from unmix.samplers.reversible_jump.moves.neighbours import log_chance_of_pair, pick, pick_pair, unit_of
from unmix.samplers.reversible_jump.state import (
    Model,
    State,
    Workspace,
    copy_row,
    copy_state,
    decide,
    log_posterior,
    refresh,
    remove,
    score,
)


@inner
def _shrink(
    prior: ComponentPrior, structure: int, component: Array, u: float, gaps: Array, sign: float
) -> None:
    """Take from each own spread the variance that the gap between the locations adds, or give it back."""
    kinds = prior.kinds[structure]
    for a in range(1, len(kinds)):
        spread = prior.columns[a].spread_column
        if spread and kinds[a] == OWN and kinds[spread] == OWN:
            component[spread] -= sign * math.log1p(u * (1 - u) * gaps[a] ** 2) / 2


@inner
def _log_split_terms(
    prior: ComponentPrior, more: State, i: int, j: int, middle: Array, u: float, vectors: Array
) -> float:
    """All of a split's ratio but the posteriors. `middle` is the halves' mean, and d is `vectors[0]`."""
    k, gaps = more.head.k - 1, vectors[0]
    value = log_chance_of_pair(prior, more, i, j, vectors[2]) + math.log(
        k * (k + 1) / (12 * (u * (1 - u)) ** 2)
    )
    for a in range(1, len(middle)):
        if prior.kinds[more.head.structure, a] == OWN:
            sd = prior.columns[a].split
            value += math.log(unit_of(prior, middle, a) * sd) + (LOG_2PI + (gaps[a] / sd) ** 2) / 2
    return value


@inner
def split(model: Model, work: Workspace, rng: Any) -> bool:
    prior, now, trial = model.prior, work.now, work.trial
    k, kinds = now.head.k, prior.kinds[now.head.structure]
    i, gaps, middle = pick(rng, k), work.vectors[0], work.vectors[1][: len(kinds)]
    first, second, third = rng.random(), rng.random(), rng.random()
    u = max(min(first, second), min(max(first, second), third))  # the median of three is Beta(2, 2)
    for a in range(1, len(kinds)):
        gaps[a] = prior.columns[a].split * rng.standard_normal() if kinds[a] == OWN else 0.0
    copy_state(trial, now)
    copy_row(middle, now.theta[i])
    _shrink(prior, now.head.structure, middle, u, gaps, 1.0)
    trial.theta[i, 0], trial.theta[k + 1, 0] = middle[0] + math.log(u), middle[0] + math.log1p(-u)
    for a in range(1, len(kinds)):
        gap = gaps[a] * unit_of(prior, middle, a)
        trial.theta[i, a], trial.theta[k + 1, a] = middle[a] - (1 - u) * gap, middle[a] + u * gap
    trial.head.k = k + 1
    refresh(model.likelihood, work, i)
    refresh(model.likelihood, work, k + 1)
    log_ratio = (
        score(model, work)
        - log_posterior(now)
        + _log_split_terms(prior, trial, i, k + 1, middle, u, work.vectors)
    )
    return decide(work, log_ratio, rng)


@inner
def merge(model: Model, work: Workspace, rng: Any) -> bool:
    prior, now, trial = model.prior, work.now, work.trial
    (i, j), theta, gaps = pick_pair(prior, now, rng, work.vectors[2]), now.theta, work.vectors[0]
    copy_state(trial, now)
    middle, u = trial.theta[i], 1 / (1 + math.exp(theta[j, 0] - theta[i, 0]))
    middle[0] -= math.log(u)
    for a in range(1, len(middle)):
        middle[a] += (1 - u) * (theta[j, a] - theta[i, a])
    for a in range(1, len(middle)):
        gaps[a] = (theta[j, a] - theta[i, a]) / unit_of(prior, middle, a)
    log_ratio = -log_posterior(now) - _log_split_terms(prior, now, i, j, middle, u, work.vectors)
    _shrink(prior, now.head.structure, middle, u, gaps, -1.0)
    refresh(model.likelihood, work, i)
    remove(trial, j)
    return decide(work, log_ratio + score(model, work), rng)
