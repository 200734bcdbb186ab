"""A small outline of where the rows lie, from which default priors, starts and proposals are set."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.special import ndtri

from unmix.data.sketch import Stratum
from unmix.families.interface import Link
from unmix.numerics.arrays import Array

LEAST_GROUP = 4
"""The fewest distinct values that can be a group."""

_QUANTILES = 1024
_SAMPLED = 4096
_EXTREMES = 12
_FENCE = 6.0  # interquartile ranges past the quartiles
_LEAST_GROUP_SHARE = 0.01
_GROUP_REACH = 5.0  # times the median distance of a group from the middle
_GRAINS_IN_RANGE, _GRAIN_IN_TENTHS = 8.0, 4.0


@dataclass(frozen=True)
class Outline:
    """Rows as locations that would suit them.

    `low` and `high` bound the bulk, `wild` holds the furthest values outside it, `grain` is the scale of
    the bulk's typical cluster, and `side` is a typical row's side value. Censored rows may lie `unseen`
    below `low` and above `high`.
    """

    quantiles: Array
    low: float
    high: float
    wild: Array
    grain: float
    side: float
    unseen: tuple[float, float] = (0.0, 0.0)

    def shifted(self, centre: float, unit: float, link: Link) -> "Outline":
        return Outline(
            (self.quantiles - centre) / unit,
            (self.low - centre) / unit,
            (self.high - centre) / unit,
            (self.wild - centre) / unit,
            self.grain / unit,
            self.side / unit if link == Link.SHIFT else self.side,
            (self.unseen[0] / unit, self.unseen[1] / unit),
        )


def outline_of(strata: Sequence[Stratum], link: Link) -> Outline:
    points, weights, sides, widths = map(
        np.concatenate, zip(*(_sample(s, link) for s in strata if s.count[0] > 0), strict=True)
    )
    side = float(_quantiles(sides, weights, 1)[0])
    order = np.lexsort((np.where(np.isinf(widths), widths, 0), points))  # open rows lie outside their ties
    points, weights, widths = points[order], weights[order], widths[order]
    quantiles, distinct = _quantiles(points, weights, _QUANTILES), np.unique(points)
    low, high = _bulk(points, weights, np.isinf(widths))
    wild = np.concatenate([distinct[distinct < low][:_EXTREMES], distinct[distinct > high][-_EXTREMES:]])
    unseen = _unseen(high - low, weights, widths)
    tenths = quantiles[_QUANTILES // 10 :] - quantiles[: -(_QUANTILES // 10)]
    grain = (high - low + sum(unseen)) / _GRAINS_IN_RANGE
    if (tenths > 0).any():
        grain = min(grain, _GRAIN_IN_TENTHS * float(np.median(tenths[tenths > 0])))
    return Outline(quantiles, low, high, wild, grain, side, unseen)


def _bulk(points: Array, weights: Array, is_censored: NDArray[np.bool_]) -> tuple[float, float]:
    """The range of the sorted points within Tukey's fences, widened until it holds every group of rows."""
    counted = np.where(is_censored, 0.0, weights) if not is_censored.all() else weights
    first, third = _quantiles(points, counted, 2)
    if third == first:
        first, third = np.quantile(np.unique(points), [0.25, 0.75], method="nearest")
    distance = np.abs(points - (first / 2 + third / 2))
    reach = (_FENCE + 0.5) * (third - first) if third > first else np.inf
    while (is_far := distance > reach).any():
        is_group = are_a_group(distance[is_far]) or is_censored[is_far].any()
        if not (is_group and weights[is_far].sum() >= _LEAST_GROUP_SHARE * weights.sum()):
            break
        reach = _GROUP_REACH * float(np.median(distance[is_far]))
    return float(points[~is_far][0]), float(points[~is_far][-1])


def are_a_group(distances: Array) -> bool:
    """Whether enough values that are far from the middle of the rows lie at like distances from it."""
    distinct = np.unique(distances)
    middle = distinct[(len(distinct) - 1) // 2]
    return bool(np.count_nonzero(distinct <= _GROUP_REACH * middle) >= LEAST_GROUP)


def _unseen(seen_range: float, weights: Array, widths: Array) -> tuple[float, float]:
    """How far past each end of the sorted rows the censored ones would reach, if all were from one normal."""
    if not np.isinf(widths).any():
        return 0.0, 0.0
    shares = _share_beyond(weights[::-1], widths[::-1] == -np.inf), _share_beyond(weights, widths == np.inf)
    one_row = 0.5 / (weights.sum() + 1)
    scores = -ndtri(np.clip(shares, one_row, 1 - 2 * one_row))  # of each end, counted outwards
    sd = seen_range / max(scores.sum(), 0.1)
    below, above = sd * (-ndtri(one_row) - scores)
    return float(below), float(above)


def _share_beyond(weights: Array, is_open: NDArray[np.bool_]) -> float:
    """The share of the population past the last row that is not open (Kaplan & Meier 1958)."""
    at_risk = np.cumsum(weights[::-1])[::-1]
    return float(np.prod(1 - weights[~is_open] / at_risk[~is_open]))


def _quantiles(values: Array, weights: Array, count: int) -> Array:
    order = np.argsort(values, kind="stable")
    below = np.cumsum(weights[order])
    return values[order][np.searchsorted(below, (np.arange(count) + 0.5) * (below[-1] / count))]


def _sample(stratum: Stratum, link: Link) -> tuple[Array, Array, Array, Array]:
    """Evenly spaced rows and the most extreme ones: locations, the rows they stand for, sides and widths."""
    rows = len(stratum.x)
    ends = np.arange(min(_EXTREMES, rows))
    chosen = np.unique(np.concatenate([ends, rows - 1 - ends, np.arange(0, rows, -(-rows // _SAMPLED))]))
    if len(stratum.count) > 1:
        weights = np.add.reduceat(stratum.count, chosen)
    else:
        weights = stratum.count * np.diff(chosen, append=rows)
    side, width = (np.broadcast_to(column, rows)[chosen] for column in (stratum.side, stratum.width))
    x = stratum.x[chosen]
    if np.isfinite(width[0]) and width[0] > 0:  # either end of a bin would suit it
        x, weights, side = (
            np.append(x + width / 6, x + 5 * width / 6),
            np.tile(weights / 2, 2),
            np.tile(side, 2),
        )
    if link == Link.LOG_RATE:
        x = np.log((np.maximum(x, 0) + 0.2) / side)
    elif link == Link.LOG_ODDS:
        x = np.log((np.maximum(x, 0) + 0.3) / (np.maximum(side - x, 0) + 0.3))
    return x, weights, side, np.resize(width, len(x))
