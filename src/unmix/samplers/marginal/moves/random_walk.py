"""A random-walk Metropolis step (Hastings 1970) for one component, or a shared spread.

The component's location and log spread take normal steps. Its weight is multiplied by exp(e) for a normal e,
and all k weights are then divided by their new total T. The steps' sds depend on the state, so

    proposal ratio x Jacobian = product of [N(step; sd after) / N(step; sd before)] x exp(e) / T^k.
"""

import math

from numpy.random import Generator

from unmix.numerics.compiling import inner
from unmix.priors.one_column import OWN_SPREADS, SHARED_SPREAD, share_spread
from unmix.priors.state import place
from unmix.samplers.marginal.move import Move, MoveContext
from unmix.samplers.marginal.records import ChainRecord
from unmix.samplers.scoring.geometry import row_width

_LOG_SIZES = -0.6, 1.4  # the range of a step's log size, in posterior sds
_LOCATION_ROWS, _SPREAD_ROWS = 0.5, 3.0  # the rows that the prior is worth


@inner
def random_walk(chain: ChainRecord, rng: Generator) -> float:
    state, prior, k = chain.trial, chain.prior, chain.trial.k
    j = int(rng.random() * (k + (prior.spread_kind == SHARED_SPREAD)))
    size = math.exp(_LOG_SIZES[0] + (_LOG_SIZES[1] - _LOG_SIZES[0]) * rng.random())
    if j == k:
        step = size * rng.standard_normal() / math.sqrt(1 + chain.scales.rows)
        share_spread(prior, state, state.shared_log_spread + step)
        return 0.0
    weight_scale, location_scale, spread_scale = _scales(chain, j, size)
    weight_z = rng.standard_normal() if k > 1 else 0.0
    location_z = rng.standard_normal() if prior.free_location[j] else 0.0
    has_spread = prior.spread_kind == OWN_SPREADS and prior.free_spread[j] != 0
    spread_z = rng.standard_normal() if has_spread else 0.0
    growth = math.exp(weight_scale * weight_z)
    location = state.location[j] + location_scale * location_z
    place(state, j, state.weight[j] * growth, location, state.log_spread[j] + spread_scale * spread_z)
    total = 0.0
    for other in range(k):
        total += state.weight[other]
    for other in range(k):
        state.weight[other] /= total
    log_jacobian = weight_scale * weight_z - k * math.log(total)
    weight_back, location_back, spread_back = _scales(chain, j, size)
    log_proposals = (
        _log_return(weight_z, weight_scale / weight_back)
        + _log_return(location_z, location_scale / location_back)
        + _log_return(spread_z, spread_scale / spread_back)
    )
    return log_proposals + log_jacobian


@inner
def _scales(chain: ChainRecord, j: int, size: float) -> tuple[float, float, float]:
    """Steps are near the posterior spread that the component would have if its rows were known."""
    state = chain.trial
    rows = chain.scales.rows * state.weight[j]
    width = row_width(chain.scorer.kernel, chain.scales, state.location[j], state.log_spread[j])
    return (
        size / math.sqrt(min(chain.prior.concentration, 1.0) ** 2 + rows * (1 - state.weight[j])),
        size * width / math.sqrt(_LOCATION_ROWS + rows),
        size / math.sqrt(2 * (_SPREAD_ROWS + rows)),
    )


@inner
def _log_return(z: float, scale_ratio: float) -> float:
    """The log ratio of the reverse normal density to the forward one, for a step that was taken."""
    return math.log(scale_ratio) + z * z * (1 - scale_ratio**2) / 2 if z else 0.0


def _repeats(context: MoveContext) -> float:
    usual = 0.1 + 2 * context.has_wild_values if context.allows_gibbs else 5 if context.has_few_rows else 1
    return usual * context.per_component


RANDOM_WALK = Move("random-walk", random_walk, 100, _repeats)
