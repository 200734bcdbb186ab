"""Values that pile up at an instrument's floor or ceiling, and so are censored there (Tobin 1958).

A pile-up is a lowest or highest value that is tied far more often than its neighbours, and that they run
right up to. A tied value that stands apart from the rest is a point mass instead, and the zeros among
counts are just zeros. A laboratory may also write a fixed share of its detection limit for what lay below it
(Hornung & Reed 1990), which leaves a pile with the other values starting abruptly at that limit.
"""

import math
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
from scipy.special import betainc

from unmix.data.observations import Observations
from unmix.numerics.arrays import Array

_LEAST_PILE = 3  # rows
_LEAST_VALUES = 6  # distinct ones; fewer may all be point masses
_BLOCK_ROWS = 20  # in each of the two runs of neighbours that show how often values tie there
_MARGIN = 1.25  # on the ties that the neighbours predict
_STEEPEST_RISE = 4.0  # in ties, from one value to the next, that is put down to the density's own slope
_THIN = 0.15  # of the other rows, in each of their sds next to the pile; a normal cut 1.3 sd below its mean
_MOST_SDS, _MOST_SDS_AT_ZERO = 10.0, 4.0  # that the pile would fill at that density; half a normal fills 2
_LEVEL = 0.005  # of the test
_SUBSTITUTES, _SLACK = (2, math.sqrt(2)), 0.01  # what a detection limit is divided by, and its rounding
_SKEWED_GAPS = 4.0  # the mean gap over the median, past which the mean spans a void
_USUAL_GAPS = 1.5, 7.0  # the most between a pile and its neighbour: on a lattice, and among exact values


def piled_limits(rows: Observations, within: tuple[float, float]) -> dict[str, float]:
    """The "floor", "detection_limit" and "ceiling" that exact rows have `within` these limits."""
    if not rows.all_exact:
        return {}
    x, limits = rows.lower, {}
    for name, end, inwards in (("floor", x.min(), 1), ("ceiling", x.max(), -1)):
        pile = np.count_nonzero(x == end) if rows.counts is None else rows.counts[x == end].sum()
        is_made_up = rows.condensed is not None and np.isin(end, rows.condensed.blurs)
        if pile >= _LEAST_PILE and within[0] < end < within[1] and not is_made_up:
            distinct, counts = _inwards(rows, inwards)
            if _are_counts(distinct):
                continue
            if _is_pile(distinct, counts):
                limits[name] = float(end)
            elif name == "floor" and (limit := _substituted_limit(distinct, counts)):
                limits |= {name: float(end), "detection_limit": limit}
    return limits


def pile_notes(rows: Observations, settings: Mapping[str, Any]) -> Iterator[str]:
    """For rows in which the piles that the settings name have been censored."""
    for name, ends, side in (("floor", rows.lower, "most"), ("ceiling", rows.upper, "least")):
        if name in settings:
            count = (
                np.count_nonzero(np.isinf(ends)) if rows.counts is None else rows.counts[np.isinf(ends)].sum()
            )
            reading = f"the instrument's {name}: their true values are at {side} that"
            if name == "floor" and "detection_limit" in settings:
                reading = f"standing for values below a detection limit of {settings['detection_limit']:.4g}"
            yield (
                f"{count:,.0f} rows pile up at {settings[name]:.10g}, which was read as {reading}. "
                "If that is wrong, set literal."
            )


def _substituted_limit(distinct: Array, counts: Array) -> float | None:
    """The detection limit that the lowest value stands for, if it would be a pile-up at that limit."""
    for factor in _SUBSTITUTES if len(distinct) >= _LEAST_VALUES else ():
        limit = min(factor * distinct[0], distinct[1])
        is_near = limit > (1 - _SLACK) * factor * distinct[0] > 0
        if is_near and _is_pile(np.append(limit, distinct[1:]), counts, must_be_abrupt=True):
            return float(limit)
    return None


def _inwards(rows: Observations, direction: int) -> tuple[Array, Array]:
    """The distinct values and their counts, from the lowest if `direction` is 1 and else from the highest."""
    if rows.counts is None:
        distinct, counts = np.unique(rows.lower, return_counts=True)
    else:
        distinct, place = np.unique(rows.lower, return_inverse=True)
        counts = np.bincount(place, rows.counts)
    return distinct[::direction], counts[::direction].astype(float)


def _are_counts(distinct: Array) -> bool:
    """Whole numbers from 0 or 1 have no true values below that."""
    return bool(distinct[0] in (0, 1) and distinct[1] == distinct[0] + 1 and not (distinct % 1).any())


def _is_pile(distinct: Array, counts: Array, must_be_abrupt: bool = False) -> bool:
    """Whether the first value is a pile-up, by a binomial test of its ties against its neighbours'."""
    if len(distinct) < _LEAST_VALUES:
        return False
    size = min(int(np.searchsorted(np.cumsum(counts[1:]), _BLOCK_ROWS)) + 1, (len(distinct) - 1) // 2)
    near, far = counts[1 : 1 + size], counts[1 + size : 1 + 2 * size]
    gaps = np.abs(np.diff(distinct[1 : 2 + size]))
    usual_gap = min(gaps.mean(), _SKEWED_GAPS * np.median(gaps))
    if abs(distinct[1] - distinct[0]) > usual_gap * np.clip(size, *_USUAL_GAPS):
        return False
    sd = np.sqrt(np.cov(distinct[1:], aweights=counts[1:], ddof=0))
    beside = near.sum() * sd / max(abs(distinct[size] - distinct[0]), usual_gap)  # rows in an sd by the pile
    if beside < _THIN * counts[1:].sum() and (must_be_abrupt or counts[0] > _MOST_SDS * beside):
        return False  # only a thin tail reaches it, which could not hide so many rows
    if distinct[0] == 0 and counts[0] > _MOST_SDS_AT_ZERO * beside:
        return False  # true zeros, as of earnings or rain, are likelier than a hill that is mostly negative
    expected = _MARGIN * min(near.sum() / far.sum(), _STEEPEST_RISE)  # in units of a near value's ties
    ties, near_ties = counts[0] - 1, near.sum() - size
    p_value = betainc(ties, near_ties + 1, expected / (expected + size))  # of so many ties or more
    return bool(p_value < _LEVEL)
