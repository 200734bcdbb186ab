"""Hills that are not populations: a thin scatter, and copies of a population with the decimal point moved."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from unmix.numerics.arrays import Array

_SCATTER_SHARE = 0.1
_HEAVY = 0.4  # of the heaviest hill's weight; among many populations, none has a large share
_SCATTER_WIDTH = 2.5  # times that of the heavy hills next to it
_THIN_WIDTH, _THIN_HEIGHT = 1.5, 40.0  # times as wide, and times as low
_CLOUD_WIDTH, _CLOUD_SHARE = 5.0, 0.03
_REACH = 2.5  # sds
_SLIP_SHARE = 0.025  # of the population that was mistyped
_SLIP_SPREADS = (0.5, 3.0)  # the least and the most ratio of their coefficients of variation
_SLIP_VARIATION = 0.35  # of that population; a broader one has a multiple of ten near any hill


class Pooled(NamedTuple):
    """Arrays of draws x hills. An absent hill has a weight of 0."""

    weight: Array
    mean: Array
    sd: Array


def pooled(labels: NDArray[np.int64], weight: Array, mean: Array, sd: Array) -> Pooled:
    """The weight, mean and sd of each set of components that share a label. Negative labels are left out."""
    is_member = labels >= 0
    place = (labels + labels.shape[1] * np.arange(len(labels))[:, np.newaxis])[is_member]
    weight, mean, sd = weight[is_member], mean[is_member], sd[is_member]
    total = np.bincount(place, weight, labels.size)
    share = weight / total[place]
    centre = np.bincount(place, share * mean, labels.size)
    variance = np.bincount(place, share * (sd**2 + (mean - centre[place]) ** 2), labels.size)
    return Pooled(*np.reshape([total, centre, np.sqrt(variance)], (3, *labels.shape)))


def has_light_hill(hills: Pooled) -> NDArray[np.bool_]:
    """The draws in which any hill is light enough to be a scatter or a slip."""
    least = _SCATTER_SHARE * hills.weight.sum(axis=1, keepdims=True)
    return ((hills.weight > 0) & (hills.weight < least)).any(axis=1)


def is_scatter(hills: Pooled) -> NDArray[np.bool_]:
    """A light hill that lies between heavy ones or reaches one, and is far wider than those next to it.

    One that reaches a heavy hill need only be somewhat wider, if it is far lower. One that lies apart
    from them must be wider and lighter still.
    """
    weight, mean, sd = hills
    least = np.minimum(_SCATTER_SHARE * weight.sum(axis=1), _HEAVY * weight.max(axis=1))
    is_heavy = weight >= least[:, np.newaxis]
    gaps = mean[:, np.newaxis] - mean[..., np.newaxis]  # from each hill to each other one
    widening, lowering = np.full((2, *weight.shape), np.inf)
    sides, reaches = np.zeros(weight.shape, int), np.zeros(weight.shape, bool)
    for distance in (gaps, -gaps):
        distance = np.where(is_heavy[:, np.newaxis] & (distance >= 0), distance, np.inf)
        gap, nearest = distance.min(axis=2), distance.argmin(axis=2)
        other_weight, _, other_sd = (np.take_along_axis(array, nearest, axis=1) for array in hills)
        with np.errstate(divide="ignore", invalid="ignore"):
            ratio = np.where(gap < np.inf, sd / other_sd, np.inf)
            widening, lowering = np.fmin(widening, ratio), np.fmin(lowering, ratio * other_weight / weight)
        sides += gap < np.inf
        reaches |= gap < _REACH * (sd + other_sd)
    is_wide = (widening > _SCATTER_WIDTH) & (reaches | (sides == 2))
    is_wide |= (widening > _CLOUD_WIDTH) & (weight < _CLOUD_SHARE * weight.sum(axis=1, keepdims=True))
    return ~is_heavy & (is_wide | (reaches & (widening > _THIN_WIDTH) & (lowering > _THIN_HEIGHT)))


def is_slip(hills: Pooled) -> NDArray[np.bool_]:
    """A light hill whose mean and sd are a power of ten times those of a heavy one, or of all together.

    The hills are in the user's units.
    """
    is_heavy = hills.weight >= _SLIP_SHARE * hills.weight.max(axis=1, keepdims=True)
    together = pooled(np.where(is_heavy, 0, -1), *hills)
    weight, mean, sd = (array[:, :, np.newaxis] for array in hills)
    other_weight, other_mean, other_sd = (
        np.hstack([each, all_of_them[:, :1]])[:, np.newaxis]
        for each, all_of_them in zip(hills, together, strict=True)
    )
    with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
        factor = 10 ** np.round(np.log10(mean / other_mean))
        is_copy = np.abs(mean / factor - other_mean) < other_sd
        is_copy &= (sd > _SLIP_SPREADS[0] * factor * other_sd) & (sd < _SLIP_SPREADS[1] * factor * other_sd)
        is_copy &= other_sd < _SLIP_VARIATION * np.abs(other_mean)
    return (is_copy & (factor != 1) & (weight < _SLIP_SHARE * other_weight)).any(axis=2)
