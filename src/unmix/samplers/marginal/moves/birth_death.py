"""Birth and death (Richardson & Green 1997, section 3.2), with the labels summed out.

A birth draws a weight w, a location and a log spread from a density g, and multiplies the other k weights by
1 - w. A death picks a component with a probability d that favours light ones. For a birth,

    proposal ratio x Jacobian = d(the newborn) / g x (1 - w)^(k - 1),

and for a death it is the reciprocal. The chain keeps to births, or to deaths, until one is refused. That is
the lifting of Gagnon & Doucet (2021), so no chance of choosing the direction enters the ratio.
"""

import math

from numpy.random import Generator

from unmix.numerics.compiling import inner
from unmix.numerics.proposal_laws import draw_logistic, logistic_density
from unmix.priors.one_column import OWN_SPREADS
from unmix.priors.state import place, remove
from unmix.samplers.marginal.move import Move, MoveContext
from unmix.samplers.marginal.records import BIRTH_CELLS, ChainRecord

_DEATH_ROWS = 3.0  # a component dies with odds 1 / (this + its rows)
_SPREAD_SCALE = 0.6  # of a newborn's log spread, in sds of the others',
_SPREAD_SQUARES = 0.4  # to whose sum of squares this is added


@inner
def birth_or_death(chain: ChainRecord, rng: Generator) -> float:
    return _death(chain, rng) if chain.is_shrinking else _birth(chain, rng)


@inner
def relocate(chain: ChainRecord, rng: Generator) -> float:
    """A death and then a birth, which lets a component cross a gap even when k is fixed.

    Its ratio is the product of theirs.
    """
    log_ratio = _death(chain, rng)
    return log_ratio + _birth(chain, rng) if log_ratio > -math.inf else log_ratio


@inner
def _birth(chain: ChainRecord, rng: Generator) -> float:
    state, k = chain.trial, chain.trial.k
    if chain.prior.log_size[k + 1] == -math.inf:
        return -math.inf
    odds = math.exp(chain.birth_log_odds[k] + chain.birth_odds_scale * draw_logistic(rng))
    weight = odds / (1 + odds)
    location = chain.birth_edges[0]
    if chain.prior.free_location[k]:
        position = rng.random() * BIRTH_CELLS
        low, high = chain.birth_edges[int(position)], chain.birth_edges[int(position) + 1]
        location = low + (position - int(position)) * (high - low)
    log_spread = state.shared_log_spread
    if chain.prior.spread_kind == OWN_SPREADS:
        centre, scale = _spread_law(chain)
        log_spread = centre + scale * draw_logistic(rng)
    forward = _birth_density(chain, weight, location, log_spread)
    for j in range(k):
        state.weight[j] /= 1 + odds
    place(state, k, weight, location, log_spread)
    state.k += 1
    reverse = _death_odds(chain, weight) / _total_death_odds(chain)
    log_jacobian = -(k - 1) * math.log(1 + odds)
    return math.log(reverse / forward) + log_jacobian


@inner
def _death(chain: ChainRecord, rng: Generator) -> float:
    state = chain.trial
    if state.k <= max(chain.prior.known, 1):
        return -math.inf
    total = _total_death_odds(chain)
    j, left = chain.prior.known, rng.random() * total
    while j < state.k - 1 and left > _death_odds(chain, state.weight[j]):
        left -= _death_odds(chain, state.weight[j])
        j += 1
    weight, location, log_spread = state.weight[j], state.location[j], state.log_spread[j]
    forward = _death_odds(chain, weight) / total
    remove(state, j)
    rest = 0.0
    for j in range(state.k):
        rest += state.weight[j]
    for j in range(state.k):
        state.weight[j] /= rest
    log_jacobian = -(state.k - 1) * math.log(rest)
    return math.log(_birth_density(chain, weight, location, log_spread) / forward) + log_jacobian


@inner
def _death_odds(chain: ChainRecord, weight: float) -> float:
    """Deaths pick light components, which the data can spare."""
    return 1 / (_DEATH_ROWS + chain.scales.rows * weight)


@inner
def _total_death_odds(chain: ChainRecord) -> float:
    total = 0.0
    for j in range(chain.prior.known, chain.trial.k):
        total += _death_odds(chain, chain.trial.weight[j])
    return total


@inner
def _spread_law(chain: ChainRecord) -> tuple[float, float]:
    """The logistic law of a newborn's log spread, which is like the others'."""
    state = chain.trial
    count, first, second = 0, 0.0, 0.0
    for j in range(state.k):
        if chain.prior.free_spread[j]:
            count += 1
            first += state.log_spread[j]
            second += state.log_spread[j] ** 2
    if count == 0:
        return chain.birth_log_spread, 1.0
    squares = abs(second - first * first / count) + _SPREAD_SQUARES
    return first / count, _SPREAD_SCALE * math.sqrt(squares / count)


@inner
def _birth_density(chain: ChainRecord, weight: float, location: float, log_spread: float) -> float:
    """The density with which `chain.trial` would give birth to this component."""
    log_odds = math.log(weight / (1 - weight)) - chain.birth_log_odds[chain.trial.k]
    density = logistic_density(log_odds, chain.birth_odds_scale) / (weight * (1 - weight))
    if chain.prior.free_location[chain.trial.k]:
        if not chain.birth_edges[0] <= location < chain.birth_edges[BIRTH_CELLS]:
            return 0.0
        above = 0
        for index in range(BIRTH_CELLS):
            above += chain.birth_edges[index] <= location
        density /= BIRTH_CELLS * (chain.birth_edges[above] - chain.birth_edges[above - 1])
    if chain.prior.spread_kind == OWN_SPREADS:
        centre, scale = _spread_law(chain)
        density *= logistic_density(log_spread - centre, scale)
    return density


def _births(context: MoveContext) -> float:
    usual = 2.5 if context.allows_gibbs else 4 if context.has_few_rows else 1
    return 0 if context.has_one_k else usual * context.per_component + 2 * context.has_one_location


def _relocations(context: MoveContext) -> float:
    return 1.5 if context.has_one_k else 0.3 if context.has_few_rows and not context.allows_gibbs else 0.1


BIRTH_DEATH = Move("birth-death", birth_or_death, 80, _births)
RELOCATION = Move("relocation", relocate, 160, _relocations)
