"""A sample that stands for a long table, with weights that make it agree with the whole."""

import numpy as np
from numpy.typing import NDArray

from unmix.numerics.arrays import Array

Indices = NDArray[np.intp]

_ROWS_PER_TOTAL = 10  # in a stratum's sample, for each total that its weights are to reproduce
_RAKING_STEPS = 20
_FENCE = 6.0  # sds; a few values beyond it must not steer the weights
_MOST_SHIFT = 2.0  # of a log weight


def shuffled(values: Array, rows: Indices, rng: np.random.Generator) -> Indices:
    """`rows` in a random order that depends neither on the order they came in nor on the columns' units."""
    low, span = np.nanmin(values, axis=0, initial=np.inf), np.nanmax(values, axis=0, initial=-np.inf)
    key = np.zeros(len(values))
    with np.errstate(all="ignore"):
        for a, factor in enumerate(rng.uniform(1, 2, values.shape[1]) / (span - low)):
            key += np.nan_to_num(factor * (values[:, a] - low[a]), nan=-1.0)
    return rng.permutation(rows[np.argsort(key[rows])])


def stratified(stratum: Indices, size: int, least: Indices) -> Indices:
    """The first `size` rows, and the next of any stratum until it has its `least`, or has no more."""
    extra = [np.flatnonzero(stratum == s)[:count] for s, count in enumerate(least) if count]
    return np.unique(np.concatenate([np.arange(min(size, len(stratum))), *extra]))


def calibrated_weights(
    values: Array, stratum: Indices, chosen: Indices, is_calibrated: NDArray[np.bool_]
) -> Array:
    """How many rows each `chosen` one stands for.

    Within each stratum the weights add up to its rows. If it `is_calibrated` and has enough chosen rows, they
    also reproduce its columns' sums and sums of squares, by raking (Deville & Sarndal 1992).
    """
    weights, d = np.zeros(len(chosen)), values.shape[1]
    for s in np.unique(stratum[chosen]):
        inside, whole = stratum[chosen] == s, values[stratum == s]
        powers = min(2, inside.sum() // (_ROWS_PER_TOTAL * d)) * is_calibrated[s]
        shares = np.full(inside.sum(), 1 / inside.sum())
        if powers and inside.sum() < len(whole):
            part = values[chosen[inside]]
            centre, scale = np.nanmean(part, axis=0), np.nanstd(part, axis=0)
            for table in (part, whole):
                table -= centre
                table /= scale + 1e-300
                np.clip(np.nan_to_num(table, copy=False), -_FENCE, _FENCE, out=table)
            totals = whole.mean(axis=0), np.einsum("ia,ia->a", whole, whole) / len(whole)
            shares = _raked(np.hstack([part - totals[0], part**2 - totals[1]][:powers]))
        weights[inside] = len(whole) * shares
    return weights


def _raked(features: Array) -> Array:
    """The shares nearest to equal ones under which every feature has mean 0, by Newton's method."""
    shares, tilt = np.full(len(features), 1 / len(features)), np.zeros(features.shape[1])
    for _ in range(_RAKING_STEPS):
        miss = shares @ features
        tilt -= np.linalg.lstsq((shares * features.T) @ features - np.outer(miss, miss), miss, rcond=1e-10)[0]
        shares = np.exp(np.clip(features @ tilt, -_MOST_SHIFT, _MOST_SHIFT))
        shares /= shares.sum()
    return shares
