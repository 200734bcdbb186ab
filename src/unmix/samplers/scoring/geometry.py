"""The gradient and a Fisher metric of the log posterior, for Langevin steps and for optimising.

The coordinates are the log ratio of each weight to the last, then each location and log spread that
is learned. In them the Dirichlet density gains a factor of every weight.
"""

import math
from typing import Annotated

from unmix.families.interface import Link
from unmix.numerics.arrays import Array
from unmix.numerics.compiling import inner
from unmix.numerics.memory import WORD, floats, square
from unmix.numerics.records import Integers, TypedRecord
from unmix.numerics.triangular import cholesky, log_determinant, solve, solve_transposed
from unmix.numerics.vectormath import vlog
from unmix.priors.on_k import MAX_COMPONENTS
from unmix.priors.one_column import (
    OWN_SPREADS,
    SHARED_SPREAD,
    PriorRecord,
    location_prior,
    share_spread,
    spread_prior,
    spread_slope,
)
from unmix.priors.state import StateRecord, place
from unmix.samplers.scoring.grid import (
    COUNT,
    DENSITY,
    MIX,
    OFFSET,
    GridRecord,
    KernelRecord,
    column,
    log_densities,
    mix_densities,
    spread_of,
)
from unmix.samplers.scoring.likelihood import ScorerRecord, component_work

_MOST = 3 * MAX_COMPONENTS
_FIXED = -1
_NUDGE = 1e-6  # kernels supply no derivatives; this relative step errs far less than 1 / sqrt(n)
_LEAST_INFORMATION = 0.1  # that a count is taken to hold on its log rate or log odds
PRIOR_ROWS = 2.0  # every component counts as holding this many more rows, which keeps the metric definite
_SPREAD_INFORMATION = 2.0  # that one normal row holds on its log spread
_DAMPING_RAISE, _MOST_RAISES = 4.0, 20


class ScalesRecord(TypedRecord):
    power: float  # on the likelihood
    rows: float  # their number, times the power
    side: float  # a typical row's error, exposure or trials


class GeometryRecord(TypedRecord):
    size: int
    location_index: Annotated[Integers, MAX_COMPONENTS]
    spread_index: Annotated[Integers, MAX_COMPONENTS]
    log_determinant: float  # of the factor
    gradient: Annotated[Array, _MOST]
    whitened: Annotated[Array, _MOST]  # the gradient, solved against the factor
    damping: Annotated[Array, _MOST]  # the information in one row whose component is known
    metric: int  # addresses of lower triangles, with rows `size` floats apart
    factor: int


TRIANGLE_FLOATS = _MOST**2


@inner
def row_width(kernel: KernelRecord, scales: ScalesRecord, location: float, log_spread: float) -> float:
    """How closely one typical row fixes the location of its component."""
    if kernel.link == Link.SHIFT:
        return math.sqrt(spread_of(kernel, location, log_spread) ** 2 + scales.side**2)
    if kernel.link == Link.LOG_RATE:
        return 1 / math.sqrt(scales.side * math.exp(location) + _LEAST_INFORMATION)
    odds = math.exp(-abs(location))
    return 1 / math.sqrt(scales.side * odds / (1 + odds) ** 2 + _LEAST_INFORMATION)


@inner
def index_coordinates(geometry: GeometryRecord, prior: PriorRecord, k: int) -> None:
    size = k - 1
    shared = size if prior.spread_kind == SHARED_SPREAD else _FIXED
    size += shared != _FIXED
    for j in range(k):
        geometry.location_index[j] = size if prior.free_location[j] else _FIXED
        size += prior.free_location[j]
        own = prior.spread_kind == OWN_SPREADS and prior.free_spread[j] != 0
        geometry.spread_index[j] = size if own else shared if prior.free_spread[j] else _FIXED
        size += own
    geometry.size = size


@inner
def compute_geometry(
    geometry: GeometryRecord,
    scorer: ScorerRecord,
    grid: GridRecord,
    prior: PriorRecord,
    scales: ScalesRecord,
    state: StateRecord,
) -> None:
    """Fill in the gradient, metric and damping at a state whose densities are on `grid`."""
    index_coordinates(geometry, prior, state.k)
    size = geometry.size
    _score_rows(geometry, scorer, grid, scales, state)
    rows, count = grid.size, floats(column(grid, COUNT))
    metric, counted = square(geometry.metric, geometry.size), floats(scorer.scratch + WORD * rows * size)
    for p in range(size):
        score, total = floats(scorer.scratch + WORD * rows * p), 0.0
        for i in range(rows):
            counted[i] = scales.power * count[i] * score[i]
            total += counted[i]
        geometry.gradient[p] = total
        for q in range(0, p + 1, 2):
            first = floats(scorer.scratch + WORD * rows * q)
            second = floats(scorer.scratch + WORD * rows * min(q + 1, p))
            with_first, with_second = 0.0, 0.0
            for i in range(rows):
                with_first += counted[i] * first[i]
                with_second += counted[i] * second[i]
            metric[p, q], metric[p, min(q + 1, p)] = with_first, with_second
    _add_prior(geometry, scorer.kernel, prior, scales, state)
    scorer.work += state.k * (0.5 * rows + 2 * component_work(grid, scorer.kernel))
    scorer.work += size * size * (3 + 0.02 * rows + 0.1 * size)


@inner
def _score_rows(
    geometry: GeometryRecord, scorer: ScorerRecord, grid: GridRecord, scales: ScalesRecord, state: StateRecord
) -> None:
    """Write each coordinate's derivative of each row's log density to a column of the scratch."""
    rows, kernel, size = grid.size, scorer.kernel, geometry.size
    mix_densities(grid, state)
    mix, table = floats(column(grid, MIX)), floats(scorer.scratch)
    nudged, offset = scorer.scratch + WORD * rows * size, floats(column(grid, OFFSET))
    after, before = floats(nudged), floats(nudged + WORD * rows)
    for i in range(rows):
        mix[i] = 1 / mix[i]
    for i in range(rows * size):
        table[i] = 0.0
    for j in range(state.k):
        density, weight = floats(column(grid, DENSITY + state.slot[j])), state.weight[j]
        if j < state.k - 1:
            for i in range(rows):
                table[j * rows + i] = weight * (density[i] * mix[i] - 1)
        location, log_spread = state.location[j], state.log_spread[j]
        spread = spread_of(kernel, location, log_spread)
        for i in range(rows):
            before[i] = vlog(density[i]) + offset[i]
        for index, is_location in ((geometry.location_index[j], True), (geometry.spread_index[j], False)):
            if index == _FIXED:
                continue
            if is_location:
                moved = location + max(
                    _NUDGE * row_width(kernel, scales, location, log_spread), 1e-15 * abs(location)
                )
                step = moved - location
                log_densities(grid, kernel, moved, spread, nudged)
            else:
                step = _NUDGE
                log_densities(grid, kernel, location, spread_of(kernel, location, log_spread + step), nudged)
            score, gain = floats(scorer.scratch + WORD * rows * index), weight / step
            for i in range(rows):
                score[i] += (after[i] - before[i]) * (density[i] * mix[i]) * gain


@inner
def _add_prior(
    geometry: GeometryRecord,
    kernel: KernelRecord,
    prior: PriorRecord,
    scales: ScalesRecord,
    state: StateRecord,
) -> None:
    """Add the prior's slope and precision."""
    k, metric = state.k, square(geometry.metric, geometry.size)
    _, precision, anchor = spread_prior(prior, state)
    strength = k * (prior.concentration + 1)
    if prior.spread_kind == SHARED_SPREAD:
        geometry.gradient[k - 1] += spread_slope(prior, state.shared_log_spread, precision, anchor)
        metric[k - 1, k - 1] += _SPREAD_INFORMATION
        geometry.damping[k - 1] = _SPREAD_INFORMATION
    for j in range(k):
        weight = state.weight[j]
        if j < k - 1:
            geometry.gradient[j] += prior.concentration * (1 - k * weight)
            geometry.damping[j] = weight * (1 - weight)
            for other in range(j):
                metric[j, other] -= strength * weight * state.weight[other] + 1 / k
            metric[j, j] += strength * weight * (1 - weight) + 1 - 1 / k
        p = geometry.location_index[j]
        if p != _FIXED:
            _, slope, location_precision = location_prior(prior, state.location[j], state.log_spread[j])
            information = row_width(kernel, scales, state.location[j], state.log_spread[j]) ** -2
            geometry.gradient[p] += slope
            geometry.damping[p] = weight * information
            metric[p, p] += location_precision + PRIOR_ROWS * information
        p = geometry.spread_index[j]
        if prior.spread_kind == OWN_SPREADS and p != _FIXED:
            geometry.gradient[p] += spread_slope(prior, state.log_spread[j], precision, anchor)
            geometry.damping[p] = _SPREAD_INFORMATION * weight
            metric[p, p] += precision + PRIOR_ROWS * _SPREAD_INFORMATION
            for other in range(j + 1):  # the common level is free to follow
                if geometry.spread_index[other] != _FIXED:
                    metric[p, geometry.spread_index[other]] -= precision / k


@inner
def hold(geometry: GeometryRecord, held: int) -> None:
    """Cut a coordinate loose from the gradient and the metric, so that steps leave it as it is."""
    size, metric = geometry.size, square(geometry.metric, geometry.size)
    for p in range(size):
        metric[max(p, held), min(p, held)] = p == held
    geometry.gradient[held], geometry.damping[held] = 0.0, 0.0


@inner
def factorise(geometry: GeometryRecord, damping: float) -> None:
    """Take the Cholesky factor of the metric plus `damping` rows' information, and whiten the gradient.

    Truncation can leave the metric indefinite far from the mode. The damping is then raised until it is not.
    """
    size = geometry.size
    metric, factor = square(geometry.metric, size), square(geometry.factor, size)
    for _ in range(_MOST_RAISES):
        for p in range(size):
            for q in range(p + 1):
                factor[p, q] = metric[p, q]
            factor[p, p] += damping * geometry.damping[p]
            geometry.whitened[p] = geometry.gradient[p]
        if cholesky(factor):
            break
        damping = _DAMPING_RAISE * damping + 1
    solve(factor, geometry.whitened)
    geometry.log_determinant = log_determinant(factor)


@inner
def whiten(geometry: GeometryRecord, vector: Array) -> None:
    """Turn a step in the coordinates into a whitened one, in place."""
    factor = square(geometry.factor, geometry.size)
    for p in range(geometry.size):
        vector[p] *= factor[p, p]
        for q in range(p + 1, geometry.size):
            vector[p] += factor[q, p] * vector[q]


@inner
def unwhiten(geometry: GeometryRecord, vector: Array) -> None:
    """Turn a whitened step into coordinates, in place."""
    solve_transposed(square(geometry.factor, geometry.size), vector)


@inner
def displace(geometry: GeometryRecord, prior: PriorRecord, state: StateRecord, step: Array) -> None:
    """Move a state by a step in the coordinates."""
    k, total = state.k, 0.0
    for j in range(k):
        p, q = geometry.location_index[j], geometry.spread_index[j]
        weight = state.weight[j] * (math.exp(step[j]) if j < k - 1 else 1.0)
        location = state.location[j] + (step[p] if p != _FIXED else 0.0)
        place(state, j, weight, location, state.log_spread[j] + (step[q] if q != _FIXED else 0.0))
        total += weight
    for j in range(k):
        state.weight[j] /= total
    if prior.spread_kind == SHARED_SPREAD:
        share_spread(prior, state, state.shared_log_spread + step[k - 1])


@inner
def difference(
    geometry: GeometryRecord, prior: PriorRecord, state: StateRecord, origin: StateRecord, step: Array
) -> None:
    """Fill in the step by which `displace` would take `origin` to `state`."""
    last = state.k - 1
    for j in range(state.k):
        if j < last:
            step[j] = math.log(state.weight[j] / state.weight[last] * origin.weight[last] / origin.weight[j])
        if geometry.location_index[j] != _FIXED:
            step[geometry.location_index[j]] = state.location[j] - origin.location[j]
        if geometry.spread_index[j] != _FIXED:
            step[geometry.spread_index[j]] = state.log_spread[j] - origin.log_spread[j]
    if prior.spread_kind == SHARED_SPREAD:
        step[last] = state.shared_log_spread - origin.shared_log_spread


@inner
def log_weight_jacobian(state: StateRecord) -> float:
    total = 0.0
    for j in range(state.k):
        total += math.log(state.weight[j])
    return total
