"""Real weights on the rows, as counts that add up to the number of rows that they are worth."""

import math
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from unmix.data.columns import per_row
from unmix.data.observations import CondensedCounts, Observations
from unmix.data.rounding import tally
from unmix.numerics.arrays import Array
from unmix.numerics.errors import RowError

_DIGITS = 36  # binary ones that a share keeps, so that the weights' scale changes no result
_LEAST_CLASSES = 4
_AXES = 4  # along which populations mostly differ
_SHARINGS = 3
_HEAVIEST = 1.5  # rows that one unit may count for at its own value
_EVEN = 0.02  # the most by which the steps between a table's values may differ


def kish(weights: Array) -> float:
    """The effective sample size of Kish (1965)."""
    return float(weights.sum() ** 2 / np.square(weights).sum())


def checked_weights(row_weights: Any, has_value: NDArray[np.bool_]) -> Array:
    """The weights of the rows that have a value, with a greatest of 1."""
    weights = per_row(row_weights, len(has_value), "row_weights")
    if (is_bad := has_value & ~(weights >= 0)).any():
        row = int(is_bad.argmax())
        shown = "missing" if np.isnan(weights[row]) else f"{weights[row]:g}"
        raise RowError(row, f"its weight is {shown}. Give 0 or more, or leave the row out.")
    weights = weights[has_value]
    if not weights.any():
        raise ValueError("There is nothing to fit: every weight is 0.")
    mantissa, exponent = np.frexp(weights / weights.max())
    return np.ldexp(np.round(np.ldexp(mantissa, _DIGITS)), exponent - _DIGITS)


def is_table(rows: Observations) -> bool:
    """Whether the rows are size classes, each listed equally often, and not units that were sampled.

    The classes are intervals that do not overlap, or values in even steps on their own scale or a log one.
    """
    order = np.argsort(rows.lower, kind="stable")
    lower, repeats = tally(rows.lower[order], np.ones(len(order)))
    if len(lower) < _LEAST_CLASSES or np.ptp(repeats) > 0:  # type: ignore[arg-type]
        return False
    if not rows.all_exact:
        upper = np.unique(rows.upper)
        return len(upper) == len(lower) and bool((lower < upper).all() and (upper[:-1] <= lower[1:]).all())
    scales = [lower, *([np.log(lower)] if lower[0] > 0 else [])]
    return any(np.ptp(steps) < _EVEN * steps.mean() for steps in map(np.diff, scales))


def as_counts(weights: Array, effective_n: float) -> Array:
    return weights * (max(1, round(effective_n)) / math.fsum(weights))


def shared_out(counts: Array, points: Array, limit: float = _HEAVIEST) -> Array:
    """The counts, with any row's excess over the limit shared among the rows whose `points` are nearest.

    A unit that counts for several would otherwise pass for a population with no spread. Its neighbours are so
    many as usually count for twice what it does.
    """
    heavy = np.flatnonzero(counts > limit)
    if len(heavy) == 0:
        return counts
    from scipy.spatial import KDTree

    wanted = np.minimum(np.ceil(2 * counts[heavy] / counts.mean()), len(counts))[:, np.newaxis]
    places = np.arange(1, int(wanted.max()) + 1)
    shares = (counts[heavy, np.newaxis] - limit) * (places <= wanted) / wanted
    nearest = KDTree(points).query(points[heavy], places)[1]
    return np.minimum(counts, limit) + np.bincount(nearest.ravel(), shares.ravel(), len(counts))


def principal_points(features: Array) -> Array:
    """Rows x a few principal axes of the standardised columns. A gap stands at its column's mean."""
    features = np.nan_to_num(
        (features - np.nanmean(features, axis=0)) / (np.nanstd(features, axis=0) + 1e-12)
    )
    return np.asarray(features @ np.linalg.eigh(features.T @ features)[1][:, -_AXES:])


def thinned(counts: Array, points: Array) -> Array:
    """1 for the rows of a sample that stands for the population without weights, and 0 for the others.

    Chances are in proportion to the counts, so the heaviest row limits the sample's size. Its excess is
    therefore `shared_out` first. The sample is systematic (Madow 1949) in an order that keeps like rows
    together, so every region gets nearly its exact share.
    """
    from scipy.spatial import KDTree

    for _ in range(_SHARINGS):
        counts = shared_out(counts, points, 1.0)
    order, chosen = KDTree(points, leafsize=1).indices, np.empty(len(counts))
    chosen[order] = np.diff(np.round(np.cumsum(counts[order] / max(counts.max(), 1.0))), prepend=0.0)
    return np.minimum(chosen, 1.0)


def without_spikes(rows: Observations) -> Observations:
    """One column, with its exact rows' counts `shared_out` by rank."""
    assert rows.counts is not None
    exact, counts = np.flatnonzero(rows.lower == rows.upper), rows.counts.copy()
    order = exact[np.argsort(rows.lower[exact], kind="stable")]
    counts[order] = shared_out(counts[order], np.arange(float(len(order)))[:, np.newaxis])
    return replace(rows, counts=counts, condensed=rows.condensed and not_ties(counts, 0.0))


def not_ties(counts: Array, floor: float) -> CondensedCounts:
    """Marks counts whose size says nothing of how the values were rounded."""
    return CondensedCounts(counts, floor, np.empty((0, 2)))


def design_effect(weights: Array, membership: Array) -> float:
    """How much more the least certain share varies than Kish's sample size allows for.

    Its variance is that of a weighted mean of memberships, by linearisation (Binder 1983).
    """
    squares = np.square(membership - np.average(membership, axis=0, weights=weights))
    allowed = np.average(squares, axis=0, weights=weights)
    return float(np.max(np.average(squares, axis=0, weights=weights**2) / np.maximum(allowed, 1e-12)))
