"""Take a patch out of the state, and put another in its place."""

import math
from typing import Any

from unmix.numerics.compiling import inner
from unmix.numerics.memory import floats
from unmix.priors.one_column import spread_prior
from unmix.priors.state import place, remove
from unmix.samplers.marginal.patches.records import MOST
from unmix.samplers.marginal.patches.surface import add_density
from unmix.samplers.marginal.records import draw_logistic, logistic_density

Anchor = tuple[float, float, float]
"""A location and log spread near some component's, and how far from them the patch reaches."""

_LEAST_REACH = 1.5
_ALONG, _ACROSS = 0.5, 0.35  # scales of an anchor's location, in spreads, and of its log spread


@inner
def kinship(anchor: Anchor, location: float, log_spread: float) -> float:
    """The density with which this component would give the anchor."""
    along = logistic_density(anchor[0] - location, _ALONG * math.exp(log_spread))
    return along * logistic_density(anchor[1] - log_spread, _ACROSS)


@inner
def _chance_in(anchor: Anchor, location: float, log_spread: float) -> float:
    distance = abs(location - anchor[0]) / math.sqrt(math.exp(2 * log_spread) + math.exp(2 * anchor[1]))
    return 1 / (1 + ((distance + abs(log_spread - anchor[1])) / anchor[2]) ** 8)


@inner
def choose_members(chain: Any, work: Any, rng: Any) -> Anchor:
    """Draw an anchor, and let components near it join the old patch. None do if too many would."""
    now, j = chain.now, int(rng.random() * chain.now.k)
    anchor = (
        now.location[j] + _ALONG * math.exp(now.log_spread[j]) * draw_logistic(rng),
        now.log_spread[j] + _ACROSS * draw_logistic(rng),
        _LEAST_REACH * 3 ** rng.random(),
    )
    count = 0
    for j in range(now.k):
        if rng.random() < _chance_in(anchor, now.location[j], now.log_spread[j]):
            work.members[min(count, MOST - 1)] = j
            count += 1
    work.old.count = count if count <= MOST else 0
    chain.scorer.work += 20 * now.k
    return anchor


@inner
def log_choice_ratio(chain: Any, work: Any, anchor: Anchor) -> float:
    """Of choosing the anchor and the new patch in `chain.trial`, to choosing it and the old one now."""
    chain.scorer.work += 40 * chain.now.k
    return math.log(_choice(chain.trial, work.new, anchor) / _choice(chain.now, work.old, anchor))


@inner
def _choice(state: Any, patch: Any, anchor: Anchor) -> float:
    """The chance that the other components stay out is left out, since it is the same both ways."""
    density = 0.0
    for j in range(state.k):
        density += kinship(anchor, state.location[j], state.log_spread[j]) / state.k
    for j in range(patch.count):
        density *= _chance_in(anchor, patch.at[3 * j + 1], patch.at[3 * j + 2])
    return density


@inner
def _total_shape(chain: Any) -> float:
    """The shape and rate of the gamma law of the weights' total."""
    return chain.scales.rows + 4


@inner
def cut_out(chain: Any, work: Any, rng: Any) -> None:
    """Draw the weights' total. Fill in the old patch from its `members`, and the background from the rest."""
    now, old, is_member, background = chain.now, work.old, chain.order, floats(work.background)
    work.total = rng.standard_gamma(_total_shape(chain)) / _total_shape(chain)
    for j in range(now.k):
        is_member[j] = False
    for i in range(old.count):
        j = work.members[i]
        old.at[3 * i], is_member[j] = math.log(work.total * now.weight[j]), True
        old.at[3 * i + 1], old.at[3 * i + 2] = now.location[j], now.log_spread[j]
    for i in range(work.rows):
        background[i] = 1e-40
    for j in range(now.k):
        if not is_member[j]:
            variance = math.exp(2 * now.log_spread[j]) + work.blur
            add_density(
                work, work.total * now.weight[j], now.location[j], variance, work.background, work.mix
            )
    chain.scorer.work += 45 * now.k
    _stand_in_for_prior(chain, work, now)


@inner
def _stand_in_for_prior(chain: Any, work: Any, state: Any) -> None:
    _, precision, centre = spread_prior(chain.prior, state)
    work.spread_centre = math.log(centre / chain.prior.shape) / 2 if chain.prior.shape else centre
    work.spread_precision, work.spread_height = precision, math.log(precision / (2 * math.pi)) / 2
    work.rate = chain.scales.rows + state.k * chain.prior.concentration


@inner
def sew_in(chain: Any, work: Any) -> float:
    """Put the new patch into `chain.trial`, and make ready for the way back.

    Returns the log ratio of the total's densities, with the Jacobian from the patch's coordinates.
    """
    trial, old, new, log_ratio = chain.trial, work.old, work.new, 0.0
    for j in range(trial.k):
        trial.weight[j] *= work.total
    for i in range(old.count):
        log_ratio -= old.at[3 * i]
    for i in range(new.count):
        j = work.members[i] if i < old.count else trial.k
        place(trial, j, math.exp(new.at[3 * i]), new.at[3 * i + 1], new.at[3 * i + 2])
        trial.k += i >= old.count
        log_ratio += new.at[3 * i]
    for i in range(new.count, old.count):
        trial.weight[work.members[i]] = -1.0
    total = 0.0
    for j in range(trial.k - 1, -1, -1):
        if trial.weight[j] < 0:
            remove(trial, j)
        else:
            total += trial.weight[j]
    for j in range(trial.k):
        trial.weight[j] /= total
    _stand_in_for_prior(chain, work, trial)
    log_ratio += _total_shape(chain) * (math.log(total / work.total) - total + work.total)
    return log_ratio + chain.now.k * math.log(work.total) - trial.k * math.log(total)
