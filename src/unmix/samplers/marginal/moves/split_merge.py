"""A moment-matching split and merge: turn r neighbouring components into r + 1, or back.

With many rows the data pin the low moments down, so other jumps are refused. The r + 1 atoms have a
Jacobi matrix with one more row, whose diagonal entry is drawn. Its other entries come in one of two ways:

- Plainly: the old matrix is kept and an off-diagonal entry is drawn. That keeps 2r - 1 moments.
- By trade: each component gives up a drawn variance, and the new atoms match the old ones blurred by
  it. That keeps 2r moments of the density. With r = 1 it is the split of Richardson & Green (1997).

Where components have their own variances, those are a polynomial in the location. Its coefficients
in the orthonormal polynomials are kept, and one more is drawn.

A window is chosen with a chance c that favours a heavy component, or neighbours that overlap. That is an
informed proposal (Zanella 2020). A result that does not stay between the window's own neighbours is
withdrawn. Directions are lifted as in `birth_death`. For a split,

    proposal ratio x Jacobian = c(the new window) / c(the old) x J / (the joint density of what was drawn).

With M the window's mass and W = product of the new shares of M / product of the old, J is M W for a plain
split. A trade multiplies that by `_trade_jacobian`. Variances of the components' own multiply it by
(product of the old variances / product of the new) / (2 sqrt W), and a traded shared one by old / new.
"""

import math

from numpy.random import Generator

from unmix.numerics.compiling import inner
from unmix.numerics.jacobi import blur_moments, eigenvalues, polynomials, power_moments, recurrence
from unmix.numerics.proposal_laws import draw_logistic, draw_student, logistic_density, student_density
from unmix.priors.one_column import OWN_SPREADS, SHARED_SPREAD, share_spread
from unmix.priors.state import place, remove
from unmix.samplers.marginal.move import Move, MoveContext
from unmix.samplers.marginal.records import MOST_SPLIT, ChainRecord, WindowRecord
from unmix.samplers.scoring.geometry import row_width

_TRADE_CHANCE, _SHARED_TRADE_CHANCE = 0.85, 0.5  # with spreads of their own, and with a shared one
_CONTRASTS, _LARGER_CONTRAST_CHANCE = (0.35, 0.08), 0.8  # the relative change in some variance
_TRADE_POWERS = 1.3, 2.0  # the share of the variance traded is uniform to this power: for r = 1, and for more
_LEAST_WEIGHT, _LEAST_OVERLAP = 0.02, 0.01  # added to the odds of a lone component, and of any pair
_MOST_ROOT_STEPS = 80
_DIAGONAL_SCALE = 0.6  # of the new diagonal entry if r > 1, in units of the atoms' own scatter


@inner
def split_or_merge(chain: ChainRecord, rng: Generator) -> float:
    prior, state = chain.prior, chain.trial
    grow = not chain.is_shrinking
    free = state.k - prior.known - (not grow)  # exchangeable components on the smaller side
    if free < 1 or prior.log_size[state.k + (1 if grow else -1)] == -math.inf:
        return -math.inf
    r = 1 if rng.random() < chain.split_share else 1 + int(rng.random() * min(free, MOST_SPLIT))
    trade = prior.spread_kind == OWN_SPREADS and rng.random() < _TRADE_CHANCE
    if prior.spread_kind == SHARED_SPREAD and prior.known == 0 and free <= MOST_SPLIT:
        trade = rng.random() < _SHARED_TRADE_CHANCE
        r = free if trade else r
    total = _weigh_windows(chain, r + (not grow))
    first, ticket = 0, total * rng.random()
    while first < free - r and ticket >= chain.step[first]:
        first, ticket = first + 1, ticket - chain.step[first]
    forward = chain.step[first] / total
    contrast = _CONTRASTS[0] if rng.random() < _LARGER_CONTRAST_CHANCE else _CONTRASTS[1]
    small, large = chain.small, chain.large
    old, new = (small, large) if grow else (large, small)
    below, above = _gather(chain, old, first, r + (not grow))
    new.size, new.mass, new.centre = r + grow, old.mass, old.centre
    traded = _extend(chain, small, large, trade, rng) if grow else _reduce(large, small, trade)
    _set_atoms(new)
    if not (below < new.centre + new.atom[0] and new.centre + new.atom[new.size - 1] < above):
        return -math.inf
    for degree in range(r):
        new.series[degree] = old.series[degree]
    new.series[0] += -traded if grow else traded
    if prior.spread_kind == OWN_SPREADS:
        if grow:
            new.series[r] = _series_scale(large, contrast) * draw_logistic(rng)
        if not _set_variances(new):
            return -math.inf
    elif trade:
        share_spread(prior, state, math.log(new.series[0]) / 2)
    _scatter(chain, new, first, old.size)
    log_ratio = _log_split_ratio(chain, small, large, traded, contrast)
    total = _weigh_windows(chain, new.size)
    return (log_ratio if grow else -log_ratio) + math.log(chain.step[first] / (total * forward))


@inner
def _weigh_windows(chain: ChainRecord, size: int) -> float:
    """Sort the trial into `chain.order`, and put each window's odds in `chain.step`. Returns their sum."""
    state, order, odds, known = chain.trial, chain.order, chain.step, chain.prior.known
    for j in range(known, state.k):
        at = j - known
        while at and state.location[order[at - 1]] > state.location[j]:
            order[at] = order[at - 1]
            at -= 1
        order[at] = j
    windows, total, below, below_width = state.k - known - size + 1, 0.0, 0.0, 0.0
    for first in range(windows):
        odds[first] = _LEAST_WEIGHT + state.weight[order[first]] if size == 1 else 1.0
    for at in range((state.k - known) * (size > 1)):
        location = state.location[order[at]]
        width = row_width(chain.scorer.kernel, chain.scales, location, state.log_spread[order[at]])
        for first in range(max(at - size + 1, 0), min(at, windows)):  # those that hold this one and the last
            odds[first] *= _LEAST_OVERLAP + (1 + (location - below) ** 2 / (width**2 + below_width**2)) ** -2
        below, below_width = location, width
    for first in range(windows):
        total += odds[first]
    return total


@inner
def _gather(chain: ChainRecord, side: WindowRecord, first: int, size: int) -> tuple[float, float]:
    """Describe the window that starts at the `first` lowest location. Returns its neighbours' locations."""
    state, order, known = chain.trial, chain.order, chain.prior.known
    side.size, side.mass, side.centre = size, 0.0, 0.0
    for i in range(size):
        side.mass += state.weight[order[first + i]]
        side.series[i] = 0.0
    for i in range(size):
        side.weight[i] = state.weight[order[first + i]] / side.mass
        side.centre += side.weight[i] * state.location[order[first + i]]
    for i in range(size):
        side.atom[i] = state.location[order[first + i]] - side.centre
        side.variance[i] = math.exp(2 * state.log_spread[order[first + i]])
    power_moments(side.weight, side.atom, size, side.moments, 2 * size + 1)
    _set_matrix(side, side, 0.0, 2 * size)
    for i in range(size):
        polynomials(side.a, side.b, size, side.atom[i], side.work)
        for degree in range(size):
            side.series[degree] += side.weight[i] * side.work[degree] * side.variance[i]
    below = state.location[order[first - 1]] if first else -math.inf
    return below, state.location[order[first + size]] if known + first + size < state.k else math.inf


@inner
def _set_matrix(source: WindowRecord, target: WindowRecord, variance: float, orders: int) -> float:
    blur_moments(source.moments, variance, target.blurred, orders)
    return recurrence(target.blurred, orders, target.a, target.b, target.work)


@inner
def _extend(
    chain: ChainRecord, small: WindowRecord, large: WindowRecord, trade: bool, rng: Generator
) -> float:
    """Draw the larger Jacobi matrix. Returns the variance traded."""
    r = small.size
    traded = small.series[0] * math.exp(_trade_power(r) * math.log(rng.random())) if trade else 0.0
    _set_matrix(small, large, traded, 2 * r + 1)
    if not trade:
        large.b[r] = math.exp(_log_coupling(chain, small) + draw_logistic(rng))
    large.a[r] = _diagonal_scale(large) * draw_student(rng)  # for r = 1 each side's share is then uniform
    return traded


@inner
def _reduce(large: WindowRecord, small: WindowRecord, trade: bool) -> float:
    """Find the smaller Jacobi matrix. Returns the variance traded, which leaves exactly r atoms."""
    r = small.size
    low, high, traded = 0.0, large.b[1], 0.0
    low_value = _set_matrix(large, small, 0.0, 2 * r + 1)
    if not trade or r == 1:
        return high if trade else 0.0
    high_value, last_was_low = -math.inf, True
    for _ in range(_MOST_ROOT_STEPS):  # the Illinois method, after bisecting until both ends have values
        share = low_value / (low_value - high_value) if high_value > -math.inf else 0.5
        traded = low + share * (high - low)
        value = _set_matrix(large, small, -traded, 2 * r + 1)
        if abs(value) < 1e-10 * large.b[r]:
            break
        if value > 0:
            low, low_value, high_value = traded, value, high_value / (1 + last_was_low)
        else:
            high, high_value, low_value = traded, value, low_value / (2 - last_was_low)
        last_was_low = value > 0
    return traded


@inner
def _set_atoms(side: WindowRecord) -> None:
    eigenvalues(side.a, side.b, side.size, side.atom)
    total = 0.0
    for i in range(side.size):
        side.weight[i] = polynomials(side.a, side.b, side.size, side.atom[i], side.work)
        total += side.weight[i]
    for i in range(side.size):
        side.weight[i] /= total


@inner
def _set_variances(side: WindowRecord) -> bool:
    for i in range(side.size):
        polynomials(side.a, side.b, side.size, side.atom[i], side.work)
        side.variance[i] = 0.0
        for degree in range(side.size):
            side.variance[i] += side.series[degree] * side.work[degree]
        if not side.variance[i] > 0:
            return False
    return True


@inner
def _scatter(chain: ChainRecord, side: WindowRecord, first: int, old_size: int) -> None:
    state = chain.trial
    for i in range(side.size):
        own = chain.prior.spread_kind == OWN_SPREADS
        log_spread = math.log(side.variance[i]) / 2 if own else state.shared_log_spread
        j = chain.order[first + i] if i < old_size else state.k
        place(state, j, side.mass * side.weight[i], side.centre + side.atom[i], log_spread)
    if side.size > old_size:
        state.k += 1
    else:
        remove(state, chain.order[first + side.size])


@inner
def _trade_power(r: int) -> float:
    return _TRADE_POWERS[0] if r == 1 else _TRADE_POWERS[1]


@inner
def _log_coupling(chain: ChainRecord, small: WindowRecord) -> float:
    """The centre of the law of a plain jump's log b[r], which is about as much as the rows can hide."""
    width = row_width(chain.scorer.kernel, chain.scales, small.centre, math.log(small.series[0]) / 2)
    hidden, norm = 1.0, 1.0
    for degree in range(1, small.size + 1):
        hidden *= 2 * degree * (2 * degree - 1)
        norm *= small.b[degree] / width**2 if degree < small.size else 1.0
    blur = 1 + (norm if small.size > 1 else 0.0)  # atoms far apart are told apart by more than moments
    return math.log(
        width**2 * min(1.0, blur * math.sqrt(hidden / (1 + chain.scales.rows * small.mass)) / norm)
    )


@inner
def _diagonal_scale(large: WindowRecord) -> float:
    if large.size == 2:
        return math.sqrt(large.b[1])
    return _DIAGONAL_SCALE * math.sqrt(large.b[1] + large.b[large.size - 1])


@inner
def _series_scale(large: WindowRecord, contrast: float) -> float:
    """The scale of the new coefficient, which changes some variance by a share near `contrast`."""
    largest = 0.0
    for i in range(large.size):
        polynomials(large.a, large.b, large.size, large.atom[i], large.work)
        largest = max(largest, abs(large.work[large.size - 1]))
    return contrast * large.series[0] / largest


@inner
def _log_split_ratio(
    chain: ChainRecord, small: WindowRecord, large: WindowRecord, traded: float, contrast: float
) -> float:
    """log(Jacobian / proposal density) for growing, or NaN where digits are lost or a variance is spent."""
    r, unit = small.size, large.b[1]
    weights, variances = large.weight[r], 1 / large.variance[r]  # ratios of products, large to small
    for i in range(r):
        if not (large.b[i + 1] > 1e-8 * unit and (i == 0 or small.b[i] > 1e-8 * unit)):
            return math.nan
        weights *= large.weight[i] / small.weight[i]
        variances *= small.variance[i] / large.variance[i]
    log_proposal = math.log(student_density(large.a[r], _diagonal_scale(large)))
    log_jacobian = math.log(small.mass * weights)
    if traded:
        if not large.series[0] > 0:
            return math.nan
        log_proposal += math.log(traded / small.series[0]) / _trade_power(r) - math.log(_trade_power(r))
        log_jacobian += math.log(_trade_jacobian(small, large, traded))
    else:
        log_proposal += math.log(logistic_density(math.log(large.b[r]) - _log_coupling(chain, small), 1.0))
    if chain.prior.spread_kind == OWN_SPREADS:
        log_proposal += math.log(logistic_density(large.series[r], _series_scale(large, contrast)))
        log_jacobian += math.log(variances / (2 * math.sqrt(weights)))
    elif traded:
        log_jacobian += math.log(small.series[0] / large.series[0])
    return log_jacobian - log_proposal


@inner
def _trade_jacobian(small: WindowRecord, large: WindowRecord, traded: float) -> float:
    """The Jacobian of a trade over that of a plain jump, which is the ratio of the weights' products.

    Pass through the moments: from a measure to them the Jacobian is H^2 / prod(weights), where H is
    the Hankel determinant. Moment 2r grows with the traded variance at the mean of p'(x)^2, where p
    is the monic polynomial that vanishes at the old atoms, and moment 2r + 1 with a[r] at its norm.
    """
    r, unit = small.size, large.b[1]
    hankel, norms, large_norm, growth = 1.0, 1.0, large.b[r] / unit, 0.0
    for degree in range(1, r):
        norms *= small.b[degree] / large.b[degree]
        hankel *= norms
        large_norm *= large.b[degree] / unit
    for i in range(r):
        term = small.weight[i]
        for other in range(r):
            term *= (small.atom[i] - small.atom[other]) ** 2 / unit if other != i else 1.0
        growth += term
    return hankel**2 * growth * (traded / unit) / large_norm


def _repeats(context: MoveContext) -> float:
    if context.has_one_k or context.has_one_location:
        return 0
    return (1.5 if context.allows_gibbs else 2 if context.has_few_rows else 3) * context.per_component


SPLIT_MERGE = Move("split-merge", split_or_merge, 600, _repeats)
