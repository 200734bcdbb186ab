"""Values that pile up at an instrument's floor or ceiling, and so are censored there (Tobin 1958).

A pile-up is a lowest or highest value that is tied far more often than its neighbours, and that they run
right up to. A tied value that stands apart from the rest is a point mass instead, and the zeros among
counts are just zeros.
"""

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
_USUAL_GAPS = 1.5, 7.0  # the most between a pile and its neighbour: on a lattice, and among exact values


def piled_limits(rows: Observations, within: tuple[float, float]) -> dict[str, float]:
    """The "floor" and the "ceiling" of exact rows, if they have them. A limit must lie inside `within`."""
    if not rows.all_exact or rows.condensed is not None:
        return {}
    x, limits = rows.lower, {}
    for name, end, inwards in (("floor", x.min(), 1), ("ceiling", x.max(), -1)):
        pile = np.count_nonzero(x == end) if rows.counts is None else rows.counts[x == end].sum()
        if pile >= _LEAST_PILE and within[0] < end < within[1]:
            distinct, counts = _inwards(rows, inwards)
            if _is_pile(distinct, counts) and not _are_counts(distinct):
                limits[name] = float(end)
    return limits


def pile_note(rows: Observations, name: str, limit: float) -> str:
    """For rows in which the pile at this "floor" or "ceiling" has been censored."""
    is_piled = np.isinf(rows.lower if name == "floor" else rows.upper)
    count = np.count_nonzero(is_piled) if rows.counts is None else round(rows.counts[is_piled].sum())
    return (
        f"{count:,} rows pile up at {limit:.10g}, which was read as the instrument's {name}: their true "
        f"values are {'at most' if name == 'floor' else 'at least'} that. If that is wrong, set literal."
    )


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


def _is_pile(distinct: Array, counts: Array) -> bool:
    """Whether the first value is a pile-up, by a binomial test of its ties against its neighbours'."""
    if len(distinct) < _LEAST_VALUES:
        return False
    size = min(int(np.searchsorted(np.cumsum(counts[1:]), _BLOCK_ROWS)) + 1, (len(distinct) - 1) // 2)
    near, far = counts[1 : 1 + size], counts[1 + size : 1 + 2 * size]
    usual_gap = abs(distinct[1 + size] - distinct[1]) / size
    if abs(distinct[1] - distinct[0]) > usual_gap * np.clip(size, *_USUAL_GAPS):
        return False
    sd = np.sqrt(np.cov(distinct[1:], aweights=counts[1:], ddof=0))
    beside = near.sum() * sd / abs(distinct[size] - distinct[0])  # rows in each sd next to the pile
    if beside < _THIN * counts[1:].sum() and counts[0] > _MOST_SDS * beside:
        return False  # only a thin tail reaches it, which could not hide so many rows
    if distinct[0] == 0 and counts[0] > _MOST_SDS_AT_ZERO * beside:
        return False  # true zeros, as of earnings or rain, are likelier than a hill that is mostly negative
    expected = _MARGIN * min(near.sum() / far.sum(), _STEEPEST_RISE)  # in units of a near value's ties
    ties, near_ties = counts[0] - 1, near.sum() - size
    p_value = betainc(ties, near_ties + 1, expected / (expected + size))  # of so many ties or more
    return bool(p_value < _LEVEL)
