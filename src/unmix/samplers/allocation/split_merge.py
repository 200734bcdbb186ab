"""Split a cluster in two, or merge two.

A split draws a share u of the rows and two components with the parent's mean, and often its variance,
as in Richardson & Green (1997). The rows then choose sides by their odds, so the labels cancel from the
ratio. In a merge, u comes from its law given the labels.

For a split of a cluster of m rows, from t clusters to t + 1, the acceptance ratio is the product of

    partitions: V(t + 1) / V(t) x Gamma(m + 2 c) / Gamma(m + c) x (u (1 - u))^(c - 1), as in `PartitionPrior`;
    prior:      that of the new parameters over that of the old;
    likelihood: the product over the rows of (u f_a + (1 - u) f_b) / f_parent;
    proposal:   P(the merge picks b, given a) x t / (t + 1), over the density of u, the gap and the contrast;
    Jacobian:   the parent's variance over the mean variance within a and b.

For a merge it is the reciprocal.
"""

import math

from numpy.random import Generator

from unmix.numerics.compiling import inner
from unmix.numerics.memory import floats, integers
from unmix.numerics.proposal_laws import draw_logistic, draw_student, logistic_density, student_density
from unmix.numerics.vectormath import vexp, vlog
from unmix.priors.one_column import OWN_SPREADS
from unmix.priors.state import StateRecord, copy_state, remove
from unmix.samplers.allocation.clusters import (
    gather,
    log_parameter_prior,
    release_slot,
    score_rows,
    take_slot,
)
from unmix.samplers.allocation.records import NO_SLOT, AllocationRecord
from unmix.samplers.scoring.geometry import row_width
from unmix.samplers.scoring.grid import MIX, column

_SHARE_SCALE = 1.4  # of the logistic law of u's log odds
_CONTRAST_SCALE = 0.15  # of the difference in log spread
_TRADE_CHANCE = 0.7  # that the gap is paid for out of the parent's variance
_LEAST_CLOSENESS = 1e-6
_TRADED_GAP, _PLAIN_GAP = 0.7, 1.3  # its scale, in units of the parent's width


@inner
def split_or_merge(chain: AllocationRecord, rng: Generator) -> None:
    copy_state(chain.now, chain.trial)
    trade = chain.base.prior.spread_kind == OWN_SPREADS and rng.random() < _TRADE_CHANCE
    chain.work += 400
    if _split(chain, trade, rng) if rng.random() < 0.5 else _merge(chain, trade, rng):
        copy_state(chain.trial, chain.now)


@inner
def _split(chain: AllocationRecord, trade: bool, rng: Generator) -> bool:
    now, trial, prior = chain.now, chain.trial, chain.base.prior
    a, b = int(rng.random() * now.k), now.k
    slot = now.slot[a]
    rows = chain.size[slot]
    if rows < 2 or chain.log_v[b + 1] == -math.inf:
        return False
    u = 1 / (1 + math.exp(-_SHARE_SCALE * draw_logistic(rng)))
    gap = _gap_scale(chain, now, a, rows, u, trade) * draw_student(rng) if prior.free_location[0] else 0.0
    trial.k = b + 1
    trial.location[a], trial.location[b] = now.location[a] - (1 - u) * gap, now.location[a] + u * gap
    trial.log_spread[b] = now.log_spread[a]
    if prior.spread_kind == OWN_SPREADS:
        within = math.exp(2 * now.log_spread[a]) - trade * u * (1 - u) * gap * gap
        if not within > 0:
            return False
        contrast = _CONTRAST_SCALE * draw_student(rng)
        trial.log_spread[b] = math.log(within / (u * math.exp(2 * contrast) + 1 - u)) / 2
        trial.log_spread[a] = trial.log_spread[b] + contrast
    log_ratio = _log_split_ratio(chain, now, a, trial, a, b, rows, u, trade)
    if not log_ratio > -math.inf:
        return False
    gather(chain, slot, NO_SLOT)
    if not math.log(rng.random()) < log_ratio + _log_gain(chain, now, a, trial, a, b, u):
        return False
    chances, places, moved = floats(column(chain.members, MIX)), integers(chain.member_rows), 0
    for i in range(chain.members.size):
        places[moved] = places[i]
        moved += rng.random() < chances[i]
    if moved == 0 or moved == rows:
        return False
    trial.slot[b] = take_slot(chain)
    for i in range(moved):
        integers(chain.labels)[places[i]] = trial.slot[b]
    chain.size[slot], chain.size[trial.slot[b]] = rows - moved, moved
    return True


@inner
def _merge(chain: AllocationRecord, trade: bool, rng: Generator) -> bool:
    now, trial = chain.now, chain.trial
    if now.k < 2:
        return False
    a = int(rng.random() * now.k)
    b, left = a, rng.random() * _total_closeness(chain, now, a)
    for j in range(now.k):
        if j != a and left >= 0:
            b, left = j, left - _closeness(chain, now, a, j)
    slot, other_slot = now.slot[a], now.slot[b]
    rows = chain.size[slot] + chain.size[other_slot]
    u = rng.standard_gamma(chain.size[slot] + chain.offset)
    u /= u + rng.standard_gamma(chain.size[other_slot] + chain.offset)
    gap = now.location[b] - now.location[a]
    trial.location[a] += (1 - u) * gap
    if chain.base.prior.spread_kind == OWN_SPREADS:
        within = u * math.exp(2 * now.log_spread[a]) + (1 - u) * math.exp(2 * now.log_spread[b])
        trial.log_spread[a] = math.log(within + trade * u * (1 - u) * gap * gap) / 2
    remove(trial, b)
    parent = b if a == trial.k else a
    log_ratio = _log_split_ratio(chain, trial, parent, now, a, b, rows, u, trade)
    if not log_ratio < math.inf:
        return False
    gather(chain, slot, other_slot)
    if not math.log(rng.random()) < -log_ratio - _log_gain(chain, trial, parent, now, a, b, u):
        return False
    for i in range(chain.members.size):
        integers(chain.labels)[integers(chain.member_rows)[i]] = slot
    chain.size[slot], chain.size[other_slot] = rows, 0.0
    release_slot(chain, other_slot)
    return True


@inner
def _log_split_ratio(
    chain: AllocationRecord,
    whole: StateRecord,
    parent: int,
    parts: StateRecord,
    a: int,
    b: int,
    rows: float,
    u: float,
    trade: bool,
) -> float:
    """The log ratio, likelihood apart, for splitting `parent` of `whole` into `a` and `b` of `parts`."""
    prior, offset, gap = chain.base.prior, chain.offset, parts.location[b] - parts.location[a]
    log_partitions = (
        chain.log_v[parts.k]
        - chain.log_v[whole.k]
        + math.lgamma(rows + 2 * offset)
        - math.lgamma(rows + offset)
        + (offset - 1) * math.log(u * (1 - u))
    )
    log_priors = log_parameter_prior(prior, parts) - log_parameter_prior(prior, whole)
    log_choices = math.log(
        _closeness(chain, parts, a, b) / _total_closeness(chain, parts, a) * whole.k / parts.k
    )
    log_proposal = math.log(logistic_density(math.log(u / (1 - u)), _SHARE_SCALE) / (u * (1 - u)))
    if prior.free_location[0]:
        log_proposal += math.log(student_density(gap, _gap_scale(chain, whole, parent, rows, u, trade)))
    log_jacobian = 0.0
    if prior.spread_kind == OWN_SPREADS:
        log_proposal += math.log(student_density(parts.log_spread[a] - parts.log_spread[b], _CONTRAST_SCALE))
        within = u * math.exp(2 * parts.log_spread[a]) + (1 - u) * math.exp(2 * parts.log_spread[b])
        log_jacobian = 2 * whole.log_spread[parent] - math.log(within)
    return log_partitions + log_priors + log_choices - log_proposal + log_jacobian


@inner
def _log_gain(
    chain: AllocationRecord, whole: StateRecord, parent: int, parts: StateRecord, a: int, b: int, u: float
) -> float:
    """The members' log-likelihood ratio, labels summed out. Leaves each one's chance of `b` in MIX."""
    members, total = chain.members, 0.0
    before = score_rows(chain, members, 0, whole.location[parent], whole.log_spread[parent])
    first = score_rows(chain, members, 1, parts.location[a], parts.log_spread[a])
    second = score_rows(chain, members, 2, parts.location[b], parts.log_spread[b])
    chances, log_u, log_rest = floats(column(members, MIX)), math.log(u), math.log(1 - u)
    for i in range(members.size):
        in_a, in_b = first[i] + log_u, second[i] + log_rest
        odds = vexp(-abs(in_a - in_b))
        total += max(in_a, in_b) + vlog(1 + odds) - before[i]
        chances[i] = (odds if in_a > in_b else 1.0) / (1 + odds)
    chain.work += 3 * members.size
    return total


@inner
def _gap_scale(
    chain: AllocationRecord, state: StateRecord, j: int, rows: float, u: float, trade: bool
) -> float:
    """Unless spread is traded for it, a gap adds variance, of which many rows can hide little."""
    if trade:
        return _TRADED_GAP * math.exp(state.log_spread[j])
    width = row_width(chain.kernel, chain.scales, state.location[j], state.log_spread[j])
    return _PLAIN_GAP * width / math.sqrt(math.sqrt(1 + rows * (u * (1 - u)) ** 2 * 4))


@inner
def _closeness(chain: AllocationRecord, state: StateRecord, a: int, b: int) -> float:
    variance = 0.0
    for j in (a, b):
        variance += row_width(chain.kernel, chain.scales, state.location[j], state.log_spread[j]) ** 2
    return _LEAST_CLOSENESS + 1 / (1 + (state.location[a] - state.location[b]) ** 2 / (2 * variance)) ** 2


@inner
def _total_closeness(chain: AllocationRecord, state: StateRecord, a: int) -> float:
    total = 0.0
    for j in range(state.k):
        total += _closeness(chain, state, a, j) if j != a else 0.0
    return total
