"""Fusing the components of one draw into populations.

Groups are merged hierarchically, nearest first, and a merged group has the moments of its parts (Hennig
2010). Two groups stay apart if the density dips on the log scale along Fisher's discriminant between them.
The pieces of one skewed or flat-topped population show no such dip, since that density is close to
log-concave. As in the dip test of Tantrum, Murua & Stuetzle (2003), the rows themselves are consulted,
because the fitted curves ripple where the true density is flat. A tight cluster also stays apart from a wide
field around it.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from unmix.numerics.arrays import Array
from unmix.numerics.compiling import compiled, inner
from unmix.numerics.triangular import add, add_outer, as_index, assign, cholesky, log_determinant, solve
from unmix.numerics.vectormath import vexp

NONE = -1
"""The population of a component, or of a row, that counts among the strays."""

_BANDWIDTH = 0.4  # of the kernel that measures a dip, in sds
_PLACES = (0.3, 0.4, 0.5, 0.6, 0.7)  # where between two means a dip is sought
_ROUGHNESS = math.sqrt(0.5)  # the variance of a sum of normal kernels, over its mean
_SMALLEST_COUNT = 0.3
_LARGE_SHARE, _LEAST_SHARE = 0.1, 0.05
_FEWEST_ROWS = 3
_DETECTED, _PART_DETECTED = 4.0, 3.0  # signal-to-noise ratios on a background: a population's, and a curve's
_ENOUGH_ROWS = (15, 8)  # for a population in a table of any length, and for an isolated one


class FusionRule(NamedTuple):
    """Groups under `near` sds apart are one population, and those over `far` are two.

    In between, the dip in the log density must exceed both `least_dip` and `dip_share` of what two normals
    would show, since the halves of a flat top lie far apart but show none. It must do so by its standard
    error, or by `most_margin` if rows are few. A cluster on a field is `tightness` times narrower in two
    directions.

    A small group is strays if it has under `least_rows`, or `least_isolated_rows` when it is `isolation` sds
    from every other. So is one that is `looseness` times wider than every large group, or that overlaps a far
    larger group and is `tightness` times wider in any direction.
    """

    least_rows: float
    least_isolated_rows: float
    isolation: float = 7.0
    near: float = 2.3
    far: float = 5.0
    least_dip: float = 0.08
    dip_share: float = 0.3
    most_margin: float = 0.2
    tightness: float = 5.0
    looseness: float = 2.0


def fusion_rule(n: int, d: int) -> FusionRule:
    least = (
        max(min(_LEAST_SHARE * n, most), _FEWEST_ROWS, min(d + 1, _LARGE_SHARE * n)) for most in _ENOUGH_ROWS
    )
    return FusionRule(*map(float, least))


class Groups(NamedTuple):
    """Draws x components x ...: each component's rows and moments, with sizes of 0 past the last."""

    size: Array
    mean: Array
    covariance: Array


class _Scratch(NamedTuple):
    """`group` is each component's, and `members` lists the rows by component, from `starts`."""

    group: NDArray[np.int64]
    members: NDArray[np.int64]
    starts: NDArray[np.int64]
    is_scatter: NDArray[np.bool_]
    separation: Array
    matrix: Array
    direction: Array
    projected: Array


@inner
def _discriminate(mean: Array, covariance: Array, i: int, j: int, matrix: Array, direction: Array) -> float:
    """The Mahalanobis distance under the mean covariance. Leaves the unit discriminant in `direction`."""
    assign(matrix, 0.5, covariance[i])
    add(matrix, 0.5, covariance[j])
    cholesky(matrix)
    for a in range(len(direction)):
        direction[a] = mean[j, a] - mean[i, a]
    solve(matrix, direction)
    squared = 1e-300
    for a in range(len(direction)):
        squared += direction[a] ** 2
    for a in range(len(direction) - 1, -1, -1):
        total = direction[a] / math.sqrt(squared)
        for b in range(a + 1, len(direction)):
            total -= matrix[b, a] * direction[b]
        direction[a] = total / matrix[a, a]
    return math.sqrt(squared)


@inner
def _wider_directions(wide: Array, narrow: Array, times: float, matrix: Array) -> int:
    """In how many directions one sd is `times` the other, by Sylvester's law of inertia."""
    assign(matrix, 1.0, wide)
    add(matrix, -times * times, narrow)
    count = 0
    for a in range(len(matrix)):
        count += matrix[a, a] > 0
        for b in range(a + 1, len(matrix)):
            for c in range(a + 1, b + 1):
                matrix[b, c] -= matrix[b, a] * matrix[c, a] / matrix[a, a]
    return count


@inner
def _expected_count(size: float, variance: float, offset: float) -> float:
    """The sum of kernels over a normal group's rows, this far from its mean."""
    widened = variance + _BANDWIDTH**2
    return size * _BANDWIDTH / math.sqrt(widened) * math.exp(-0.5 * offset * offset / widened)


@inner
def _count(projected: Array, place: float) -> float:
    total = _SMALLEST_COUNT
    for i in range(len(projected)):
        total += vexp(-0.5 * ((projected[i] - place) / _BANDWIDTH) ** 2)
    return total


@inner
def _dip(first: float, between: float, second: float, place: float) -> float:
    """How far the log density lies below its chord."""
    return (1 - place) * math.log(first) + place * math.log(second) - math.log(between)


@inner
def _dips(
    rule: FusionRule,
    size: Array,
    mean: Array,
    covariance: Array,
    i: int,
    j: int,
    values: Array,
    scratch: _Scratch,
) -> bool:
    """Whether there is a dip between groups i and j. It is measured where two normals would dip most."""
    direction, d = scratch.direction, len(scratch.direction)
    gap = _discriminate(mean, covariance, i, j, scratch.matrix, direction)
    variance = origin = 0.0
    for a in range(d):
        origin += direction[a] * mean[i, a]
        for b in range(a + 1):
            variance += (1 + (a != b)) * direction[a] * direction[b] * covariance[i, a, b]
    other = max(2 - variance, 0.0)
    first = _expected_count(size[i], variance, 0.0) + _expected_count(size[j], other, gap)
    second = _expected_count(size[i], variance, gap) + _expected_count(size[j], other, 0.0)
    predicted, place = -np.inf, 0.5
    for u in _PLACES:
        between = _expected_count(size[i], variance, u * gap) + _expected_count(size[j], other, (1 - u) * gap)
        if _dip(first, between, second, u) > predicted:
            predicted, place = _dip(first, between, second, u), u
    m = 0
    for component in range(len(size)):
        if scratch.group[component] == i or scratch.group[component] == j:
            for row in scratch.members[scratch.starts[component] : scratch.starts[component + 1]]:
                total = -origin
                for a in range(d):
                    total += direction[a] * values[row, a]
                scratch.projected[m] = total
                m += 1
    projected = scratch.projected[:m]
    first, between, second = _count(projected, 0.0), _count(projected, place * gap), _count(projected, gap)
    noise = _ROUGHNESS * ((1 - place) ** 2 / first + 1 / between + place**2 / second)
    needed = max(rule.least_dip, rule.dip_share * predicted) + min(math.sqrt(noise), rule.most_margin)
    return _dip(first, between, second, place) > needed


@inner
def _fuse(
    rule: FusionRule, size: Array, mean: Array, covariance: Array, values: Array, scratch: _Scratch
) -> None:
    """Set `scratch.group` to the first component of each one's group, which takes on the group's moments."""
    t, separation, matrix, step = len(size), scratch.separation, scratch.matrix, scratch.direction
    for i in range(t):
        scratch.group[i] = i
        for j in range(i + 1, t):
            separation[i, j] = _discriminate(mean, covariance, i, j, matrix, step)
    while True:
        least, i, j = rule.far, as_index(0), as_index(0)
        for first in range(t):
            for second in range(first + 1, t):
                if separation[first, second] < least:
                    least, i, j = separation[first, second], first, second
        if i == j:
            return
        small, large = (i, j) if size[i] < size[j] else (j, i)
        wider = _wider_directions(covariance[small], covariance[large], rule.tightness, matrix)
        scratch.is_scatter[small] |= wider > 0 and size[small] < _LARGE_SHARE * size[large]
        if (
            scratch.is_scatter[small] != scratch.is_scatter[large]
            or wider > 1
            or _wider_directions(covariance[large], covariance[small], rule.tightness, matrix) > 1
            or (least > rule.near and _dips(rule, size, mean, covariance, i, j, values, scratch))
        ):
            separation[i, j] = np.inf
            continue
        share = size[j] / (size[i] + size[j])
        for a in range(len(step)):
            step[a] = mean[j, a] - mean[i, a]
            mean[i, a] += share * step[a]
        assign(covariance[i], 1 - share, covariance[i])
        add(covariance[i], share, covariance[j])
        add_outer(covariance[i], share * (1 - share), step)
        size[i], size[j] = size[i] + size[j], 0.0
        for other in range(t):
            scratch.group[other] = i if scratch.group[other] == j else scratch.group[other]
            separation[min(other, j), max(other, j)] = np.inf
            if size[other] > 0 and other != i:
                separation[min(other, i), max(other, i)] = _discriminate(
                    mean, covariance, i, other, matrix, step
                )


@inner
def _number(
    rule: FusionRule,
    size: Array,
    mean: Array,
    covariance: Array,
    n: int,
    scratch: _Scratch,
    out: NDArray[np.int64],
) -> None:
    """Number the groups that are populations. The largest always is one."""
    log_width, largest, widest = scratch.separation[0], 0.0, -np.inf
    for j in range(len(size)):
        largest = max(largest, size[j])
    large = min(max(_LARGE_SHARE * n, rule.least_rows), largest)
    for j in range(len(size)):
        assign(scratch.matrix, 1.0, covariance[j])
        cholesky(scratch.matrix)
        log_width[j] = log_determinant(scratch.matrix) / len(scratch.matrix)
        widest = max(widest, log_width[j]) if size[j] >= large else widest
    k = 0
    for j in range(len(size)):
        if scratch.group[j] != j:
            out[j] = out[scratch.group[j]]
            continue
        least = rule.least_isolated_rows
        for other in range(len(size)):
            if other != j and size[other] >= rule.least_rows:
                gap = _discriminate(mean, covariance, j, other, scratch.matrix, scratch.direction)
                least = rule.least_rows if gap < rule.isolation else least
        is_loose = scratch.is_scatter[j] or log_width[j] > widest + math.log(rule.looseness)
        if size[j] >= large or (size[j] >= least and not is_loose):
            out[j], k = k, k + 1


@compiled
def _fuse_draws(
    rule: FusionRule,
    groups: Groups,
    values: Array,
    label: NDArray[np.int8],
    is_scatter: NDArray[np.bool_],
    scratch: _Scratch,
    out: NDArray[np.int64],
) -> None:
    for draw in range(len(out)):
        size, starts, t = groups.size[draw], scratch.starts, 0
        starts[0] = starts[1] = 0
        while t < len(size) and size[t] > 0:
            scratch.is_scatter[t] = is_scatter[draw, t]
            starts[t + 2], t = starts[t + 1] + int(size[t]), t + 1
        for row in range(label.shape[1]):
            if label[draw, row] >= 0:
                scratch.members[starts[label[draw, row] + 1]] = row
                starts[label[draw, row] + 1] += 1
        _fuse(rule, size[:t], groups.mean[draw], groups.covariance[draw], values[draw % len(values)], scratch)
        _number(
            rule, size[:t], groups.mean[draw], groups.covariance[draw], label.shape[1], scratch, out[draw]
        )


def fuse(
    rule: FusionRule, components: Groups, values: Array, label: NDArray[np.int8], field: float | None = None
) -> NDArray[np.int64]:
    """Draws x components: the population of each, counted from 0, or NONE.

    `label` is draws x rows. `values` is draws x rows x columns, or 1 x rows x columns if all draws share
    them. `field` is the log volume of a flat background, whose ripples are no populations.
    """
    (draws, t, d), n = components.mean.shape, label.shape[1]
    whole = (np.zeros(length, np.int64) for length in (t, n, t + 2))
    scratch = _Scratch._make(
        [*whole, np.zeros(t, bool), np.zeros((t, t)), np.zeros((d, d)), np.zeros(d), np.zeros(n)]
    )
    population, is_scatter = np.full((draws, t), NONE), np.zeros((draws, t), bool)
    if field is not None:
        rule, rows = rule._replace(looseness=np.inf), (label < 0).sum(axis=1, keepdims=True)
        is_scatter = ~_stand_out(Groups._make(map(np.nan_to_num, components)), rows, field, _PART_DETECTED)
    _fuse_draws(
        rule, Groups._make(map(np.nan_to_num, components)), values, label, is_scatter, scratch, population
    )
    if field is None:
        return population
    is_kept = _stand_out(pooled(population, components), rows, field, _DETECTED)
    number = np.column_stack([np.where(is_kept, is_kept.cumsum(axis=1) - 1, NONE), np.full(draws, NONE)])
    return np.take_along_axis(number, population, axis=1)


def pooled(population: NDArray[np.int64], components: Groups) -> Groups:
    """The size and moments of each population of each draw. One that a draw lacks has a size of 0."""
    size, mean, covariance = map(np.nan_to_num, components)
    parts = size[:, np.newaxis] * (
        population[:, np.newaxis] == np.arange(population.max() + 1)[:, np.newaxis]
    )
    shares = parts / np.maximum(parts.sum(axis=2, keepdims=True), 1e-300)
    centre = shares @ mean
    steps = mean - np.take_along_axis(centre, np.maximum(population, 0)[..., np.newaxis], axis=1)
    squares = covariance + steps[..., np.newaxis] * steps[..., np.newaxis, :]
    return Groups(parts.sum(axis=2), centre, np.einsum("spj,sjab->spab", shares, squares))


def _stand_out(groups: Groups, rows: NDArray[np.intp], field: float, least: float) -> NDArray[np.bool_]:
    """Which groups have this signal-to-noise ratio on a field of so many rows. Each draw's clearest counts.

    It is the matched filter's, less the part of the signal that is the same all over the field.
    """
    size, mean, covariance = groups
    log_volume = np.linalg.slogdet(4 * np.pi * covariance + 1e-300 * np.eye(mean.shape[2]))[1] / 2
    share = np.exp(np.clip(log_volume - field, -100, -1e-9))
    ratio = size * np.sqrt((1 - share) / (share * (rows + size * share + 1)))
    return ratio >= np.minimum(least, ratio.max(axis=1, keepdims=True))
