"""The log posterior of a patch on the table, with its gradient and Fisher metric.

With the weights' total as a gamma variable, the likelihood is that of a Poisson process. So a patch involves
only the rows that it reaches. Rounding enters through its second and fourth cumulants, unless it is
coarser than the component.
"""

import math
from typing import Any

from unmix.numerics.compiling import inner
from unmix.numerics.memory import WORD, floats
from unmix.numerics.vectormath import vexp, vlog
from unmix.priors.one_column import location_prior
from unmix.samplers.marginal.patches.records import LANES, SIZE

_COARSE = 2.5  # a squared width of rounding, in variances, past which its cumulants will not do
_WALL, _STIFFNESS = 0.05, 1000.0  # a spring stands in for the prior's limit on log spreads
_ROOT_2PI = math.sqrt(2 * math.pi)


@inner
def _blocks_below(work: Any, value: float) -> int:
    """How many blocks of rows start below a value."""
    x, left, span = floats(work.x), 0, work.rows // LANES
    while span > 1:
        half = span // 2
        left += half * (x[(left + half) * LANES] < value)
        span -= half
    return left + (x[left * LANES] < value)


@inner
def _flatness(work: Any, precision: float) -> float:
    """Minus the standardised fourth cumulant of rounding, over 24."""
    return (work.width**2 * precision) ** 2 / 2880


@inner
def _unrounded(work: Any, variance: float) -> float:
    return math.sqrt(max(variance - work.width**2 / 12, 1e-12 * variance))


@inner
def add_density(
    work: Any, weight: float, location: float, variance: float, total: int, out: int
) -> tuple[int, int]:
    """Write a weighted density to one column and add it to another. Returns the rows that it reaches."""
    spread = math.sqrt(variance)
    reach = spread * (5.5 if weight * work.counted > 100 else 9.0)  # a light one may exist for one far row
    first = max(_blocks_below(work, location - reach) - 1, 0) * LANES
    last = max(_blocks_below(work, location + reach) * LANES, first)
    x, sums, own = floats(work.x + WORD * first), floats(total + WORD * first), floats(out + WORD * first)
    if work.width**2 > _COARSE * variance:
        inverse = math.sqrt(0.5) / _unrounded(work, variance)
        for i in range(last - first):
            near = (abs(x[i] - location) - work.width / 2) * inverse
            own[i] = weight * (math.erfc(near) - math.erfc(near + work.width * inverse)) / (2 * work.width)
            sums[i] += own[i]
        return first, last
    height, scale, flatness = weight / (spread * _ROOT_2PI), 1 / variance, _flatness(work, 1 / variance)
    for i in range(last - first):
        square = (x[i] - location) ** 2 * scale
        density = height * vexp(-square / 2 - flatness * (square * (square - 6) + 3))
        own[i] = density
        sums[i] += density
    return first, last


@inner
def survey(chain: Any, work: Any, patch: Any) -> None:
    """Fill in the log posterior's height and gradient, and the Fisher metric."""
    stride, count = WORD * work.rows, patch.count
    mix, background, root = floats(work.mix), floats(work.background), floats(work.root)
    for i in range(work.rows):
        mix[i] = background[i]
    work.size, first, last = 3 * count, work.rows, 0
    for j in range(count):
        variance = math.exp(2 * patch.at[3 * j + 2]) + work.blur
        work.unit[3 * j + 1], work.held[j] = 1 / variance, math.exp(patch.at[3 * j])
        work.first[j], work.last[j] = add_density(
            work, work.held[j], patch.at[3 * j + 1], variance, work.mix, work.scores + 3 * j * stride
        )
        first, last = min(first, work.first[j]), max(last, work.last[j])
    skip, height = WORD * first, 0.0
    mix, background, root = floats(work.mix + skip), floats(work.background + skip), floats(work.root + skip)
    for i in range(last - first):
        inverse = 1 / mix[i]
        height -= root[i] * root[i] * vlog(background[i] * inverse)
        mix[i] = root[i] * inverse
    work.height, products = height, 0
    for j in range(count):
        _score(work, j, patch.at[3 * j + 1])
        if work.width**2 * work.unit[3 * j + 1] > _COARSE:
            chain.scorer.work += 30 * (work.last[j] - work.first[j])
        for other in range(j + 1):
            products += _multiply(work, j, other)
        _add_prior(chain, work, patch, j)
    chain.scorer.work += 40 + 80 * count + 8 * count * count + 0.8 * (last - first) + 0.45 * products


@inner
def _score(work: Any, j: int, location: float) -> None:
    """Turn a component's density into its three scores, each times the root of the row's weight."""
    skip, stride = WORD * work.first[j], WORD * work.rows
    x, mix, root = floats(work.x + skip), floats(work.mix + skip), floats(work.root + skip)
    column = work.scores + 3 * j * stride + skip
    by_weight, by_location, by_spread = floats(column), floats(column + stride), floats(column + 2 * stride)
    scale = work.unit[3 * j + 1]
    flatness, own = 4 * _flatness(work, scale), 1 - work.blur * scale
    a, b, c, d, e = 0.0, 0.0, 0.0, 0.0, 0.0
    rows, is_coarse = work.last[j] - work.first[j], work.width**2 * scale > _COARSE
    for i in range(rows if is_coarse else 0):
        spread = _unrounded(work, 1 / scale)
        low, high = (x[i] - location - work.width / 2) / spread, (x[i] - location + work.width / 2) / spread
        gain = mix[i] * work.held[j] / (work.width * _ROOT_2PI)
        at_low, at_high = gain * math.exp(-low * low / 2), gain * math.exp(-high * high / 2)
        by_weight[i], by_location[i] = by_weight[i] * mix[i], (at_low - at_high) / spread
        by_spread[i] = (low * at_low - high * at_high) * own / (scale * spread * spread)
        a, b, c = a + root[i] * by_weight[i], b + root[i] * by_location[i], c + root[i] * by_spread[i]
    for i in range(0 if is_coarse else rows):
        distance, share = x[i] - location, by_weight[i] * mix[i]
        square = distance * distance * scale
        along = share * distance * scale * (1 + flatness * (square - 3))
        across = share * own * (square - 1 + flatness * (square * (2 * square - 9) + 3))
        a, b, c = a + root[i] * share, b + root[i] * along, c + root[i] * across
        d += root[i] * along * (square - 3)
        e += root[i] * share * (square * (square - 6) + 3)
        by_weight[i], by_location[i], by_spread[i] = share, along, across
    work.gradient[3 * j], work.gradient[3 * j + 1], work.gradient[3 * j + 2] = a, b, c
    work.bend[3 * j + 1], work.bend[3 * j + 2] = own * d, own * own * e


@inner
def _multiply(work: Any, j: int, other: int) -> int:
    """Fill in two components' block of the metric. Returns how many rows they share."""
    first, stride = max(work.first[j], work.first[other]), WORD * work.rows
    rows = max(min(work.last[j], work.last[other]) - first, 0)
    left, right = work.scores + 3 * j * stride + WORD * first, work.scores + 3 * other * stride + WORD * first
    a, b, c = floats(left), floats(left + stride), floats(left + 2 * stride)
    d, e, f = floats(right), floats(right + stride), floats(right + 2 * stride)
    ad = ae = af = bd = be = bf = cd = ce = cf = 0.0
    for i in range(rows):
        ad, ae, af = ad + a[i] * d[i], ae + a[i] * e[i], af + a[i] * f[i]
        bd, be, bf = bd + b[i] * d[i], be + b[i] * e[i], bf + b[i] * f[i]
        cd, ce, cf = cd + c[i] * d[i], ce + c[i] * e[i], cf + c[i] * f[i]
    sums = (ad, ae, af, bd, be, bf, cd, ce, cf)
    for index in range(9):
        p, q = 3 * j + index // 3, 3 * other + index % 3
        work.metric[p * SIZE + q] = work.metric[q * SIZE + p] = sums[index]
    return rows


@inner
def _add_prior(chain: Any, work: Any, patch: Any, j: int) -> None:
    p, concentration, precision = 3 * j, chain.prior.concentration, work.spread_precision
    log_density, slope, location_precision = location_prior(chain.prior, patch.at[p + 1], patch.at[p + 2])
    rows, offset = work.rate * work.held[j], patch.at[p + 2] - work.spread_centre
    log_density += work.spread_height - precision * offset * offset / 2
    work.height += concentration * patch.at[p] - rows + log_density
    work.gradient[p] += concentration - rows
    work.gradient[p + 1] += slope
    work.gradient[p + 2] -= precision * offset
    work.metric[p * (SIZE + 1)] += concentration
    work.metric[(p + 1) * (SIZE + 1)] += location_precision
    work.metric[(p + 2) * (SIZE + 1)] += precision
    excess = patch.at[p + 2] + _WALL - chain.prior.most_log_spread
    if excess > 0:
        work.height -= _STIFFNESS * excess * excess / 2
        work.gradient[p + 2] -= _STIFFNESS * excess
        work.metric[(p + 2) * (SIZE + 1)] += _STIFFNESS
    work.unit[p], work.unit[p + 2], work.held[j] = 1.0, 2.0, rows
