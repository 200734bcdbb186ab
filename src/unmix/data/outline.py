"""A small outline of where the rows lie, from which default priors, starts and proposals are set."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from unmix.data.sketch import Stratum
from unmix.families.interface import Link
from unmix.numerics.arrays import Array

_QUANTILES = 256
_SAMPLED = 4096
_EXTREMES = 12
_FENCE = 6.0  # interquartile ranges past the quartiles, beyond which a value is wild


@dataclass(frozen=True)
class Outline:
    """Rows as locations that would suit them.

    `low` and `high` bound the bulk, `wild` holds the furthest values outside it, `grain` is the scale of
    the bulk's typical cluster, and `side` is a typical row's side value.
    """

    quantiles: Array
    low: float
    high: float
    wild: Array
    grain: float
    side: float

    def shifted(self, centre: float, unit: float, link: Link) -> "Outline":
        return Outline(
            (self.quantiles - centre) / unit,
            (self.low - centre) / unit,
            (self.high - centre) / unit,
            (self.wild - centre) / unit,
            self.grain / unit,
            self.side / unit if link == Link.SHIFT else self.side,
        )


def outline_of(strata: Sequence[Stratum], link: Link) -> Outline:
    points, weights, sides = map(
        np.concatenate, zip(*(_sample(s, link) for s in strata if s.count[0] > 0), strict=True)
    )
    quantiles = _quantiles(points, weights, _QUANTILES)
    distinct = np.unique(points)
    first, third = quantiles[_QUANTILES // 4], quantiles[3 * _QUANTILES // 4 - 1]
    if third == first:
        first, third = np.quantile(distinct, [0.25, 0.75], method="nearest")
    reach = _FENCE * (third - first) if third > first else np.inf
    is_bulk = (distinct >= first - reach) & (distinct <= third + reach)
    low, high = distinct[is_bulk][[0, -1]]
    wild = np.concatenate([distinct[distinct < low][:_EXTREMES], distinct[distinct > high][-_EXTREMES:]])
    tenths = quantiles[_QUANTILES // 10 :] - quantiles[: -(_QUANTILES // 10)]
    grain = (
        min((high - low) / 8, 4 * np.median(tenths[tenths > 0])) if (tenths > 0).any() else (high - low) / 8
    )
    return Outline(
        quantiles, float(low), float(high), wild, float(grain), float(_quantiles(sides, weights, 1)[0])
    )


def _quantiles(values: Array, weights: Array, count: int) -> Array:
    order = np.argsort(values, kind="stable")
    below = np.cumsum(weights[order])
    return values[order][np.searchsorted(below, (np.arange(count) + 0.5) * (below[-1] / count))]


def _sample(stratum: Stratum, link: Link) -> tuple[Array, Array, Array]:
    """Evenly spaced rows and the most extreme ones, weighted for those they stand for."""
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
    return x, weights, side
