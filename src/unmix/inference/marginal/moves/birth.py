"""Add a component, remove one, or do both."""

import math
from typing import Any

from unmix.base.compiling import inner
from unmix.base.vectormath import vexp, vlog
from unmix.inference.marginal.records import LANDMARKS, draw_logistic, log_logistic
from unmix.model.prior import OWN_SPREADS
from unmix.model.state import place, remove


@inner
def birth_or_death(chain: Any, rng: Any) -> float:
    return _birth(chain, rng) if rng.random() < 0.5 else _death(chain, rng)


@inner
def relocate(chain: Any, rng: Any) -> float:
    """A death and then a birth, which lets a component cross a gap even when k is fixed."""
    log_ratio = _death(chain, rng)
    return log_ratio + _birth(chain, rng) if log_ratio > -math.inf else log_ratio


@inner
def _birth(chain: Any, rng: Any) -> float:
    state, k = chain.trial, chain.trial.k
    if chain.prior.log_size[k + 1] == -math.inf:
        return -math.inf
    centre, scale = _weight_law(chain, k)
    odds = vexp(centre + scale * draw_logistic(rng))
    weight = odds / (1 + odds)
    location = chain.landmarks[0]
    if chain.prior.free_location[k]:
        position = rng.random() * LANDMARKS
        low, high = chain.landmarks[int(position)], chain.landmarks[int(position) + 1]
        location = low + (position - int(position)) * (high - low)
    log_spread = state.shared_log_spread
    if chain.prior.spread_kind == OWN_SPREADS:
        centre, scale = _spread_law(chain)
        log_spread = centre + scale * draw_logistic(rng)
    log_forward = _log_birth_density(chain, weight, location, log_spread)
    for j in range(k):
        state.weight[j] /= 1 + odds
    place(state, k, weight, location, log_spread)
    state.k += 1
    log_reverse = vlog(_frailty(chain, weight) / _total_frailty(chain))
    log_jacobian = -(k - 1) * vlog(1 + odds)
    return log_reverse - log_forward + log_jacobian


@inner
def _death(chain: Any, rng: Any) -> float:
    state = chain.trial
    if state.k <= max(chain.prior.known, 1):
        return -math.inf
    total = _total_frailty(chain)
    j, left = chain.prior.known, rng.random() * total
    while j < state.k - 1 and left > _frailty(chain, state.weight[j]):
        left -= _frailty(chain, state.weight[j])
        j += 1
    weight, location, log_spread = state.weight[j], state.location[j], state.log_spread[j]
    log_forward = vlog(_frailty(chain, weight) / total)
    remove(state, j)
    rest = 0.0
    for j in range(state.k):
        rest += state.weight[j]
    for j in range(state.k):
        state.weight[j] /= rest
    log_jacobian = -(state.k - 1) * vlog(rest)
    return _log_birth_density(chain, weight, location, log_spread) - log_forward + log_jacobian


@inner
def _frailty(chain: Any, weight: float) -> float:
    """Deaths pick light components, which the data can spare."""
    return 1 / (3 + chain.scales.rows * weight)


@inner
def _total_frailty(chain: Any) -> float:
    total = 0.0
    for j in range(chain.prior.known, chain.trial.k):
        total += _frailty(chain, chain.trial.weight[j])
    return total


@inner
def _weight_law(chain: Any, k: int) -> tuple[float, float]:
    """The logistic law of a newborn's log odds: a few rows' worth, or its share if rows are few."""
    rows = chain.scales.rows
    sparse = 1 / min(chain.prior.concentration, 1.0)
    return 1 - sparse - 0.8 * vlog(k + rows / 1.5), max(0.5 + 0.06 * vlog(1 + rows), 0.7 * sparse)


@inner
def _spread_law(chain: Any) -> tuple[float, float]:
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
    return first / count, 0.6 * math.sqrt((abs(second - first * first / count) + 0.4) / count)


@inner
def _log_birth_density(chain: Any, weight: float, location: float, log_spread: float) -> float:
    """The log density with which `chain.trial` would give birth to this component."""
    centre, scale = _weight_law(chain, chain.trial.k)
    total = log_logistic(vlog(weight / (1 - weight)) - centre, scale)
    volume = weight * (1 - weight)
    if chain.prior.free_location[chain.trial.k]:
        low, high = 0, LANDMARKS
        if not chain.landmarks[low] <= location <= chain.landmarks[high]:
            return -math.inf
        while high - low > 1:
            middle = (low + high) // 2
            low, high = (middle, high) if chain.landmarks[middle] <= location else (low, middle)
        volume *= LANDMARKS * (chain.landmarks[high] - chain.landmarks[low])
    if chain.prior.spread_kind == OWN_SPREADS:
        centre, scale = _spread_law(chain)
        total += log_logistic(log_spread - centre, scale)
    return total - vlog(volume)
