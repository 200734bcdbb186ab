"""Hills that are not populations: a thin scatter, and copies of a population with the decimal point moved."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from unmix.numerics.arrays import Array

_SCATTER_SHARE = 0.1
_SCATTER_WIDTH = 3.0  # times that of the populations that it reaches
_REACH = 2.5  # sds
_SLIP_SHARE = 0.05  # of the population that was mistyped
_SLIP_SPREAD = 0.7  # the most by which the logs of the two coefficients of variation may differ


class Hills(NamedTuple):
    """Arrays of draws x hills. An absent hill has a weight of 0."""

    weight: Array
    mean: Array
    sd: Array


def pooled(labels: NDArray[np.int64], weight: Array, mean: Array, sd: Array) -> Hills:
    """The weight, mean and sd of each set of components that share a label. Negative labels are left out."""
    is_member = labels >= 0
    place = (labels + labels.shape[1] * np.arange(len(labels))[:, np.newaxis])[is_member]
    weight, mean, sd = weight[is_member], mean[is_member], sd[is_member]
    total = np.bincount(place, weight, labels.size)
    share = weight / total[place]
    centre = np.bincount(place, share * mean, labels.size)
    variance = np.bincount(place, share * (sd**2 + (mean - centre[place]) ** 2), labels.size)
    return Hills(*np.reshape([total, centre, np.sqrt(variance)], (3, *labels.shape)))


def is_scatter(hills: Hills) -> NDArray[np.bool_]:
    """A light hill that reaches a heavier one, and is far wider than any such."""
    weight, mean, sd = (array[:, :, np.newaxis] for array in hills)
    other_weight, other_mean, other_sd = (array[:, np.newaxis] for array in hills)
    reaches = (other_weight > weight) & (np.abs(mean - other_mean) < _REACH * (sd + other_sd))
    is_wide = (~reaches | (sd > _SCATTER_WIDTH * other_sd)).all(axis=2)
    return (
        reaches.any(axis=2)
        & is_wide
        & (hills.weight < _SCATTER_SHARE * hills.weight.sum(axis=1, keepdims=True))
    )


def is_slip(hills: Hills) -> NDArray[np.bool_]:
    """A light hill whose mean and sd, in the user's units, are a heavy one's times a power of ten."""
    weight, mean, sd = (array[:, :, np.newaxis] for array in hills)
    other_weight, other_mean, other_sd = (array[:, np.newaxis] for array in hills)
    with np.errstate(divide="ignore", invalid="ignore"):
        factor = 10 ** np.round(np.log10(mean / other_mean))
        is_copy = np.abs(mean / factor - other_mean) < other_sd
        is_copy &= np.abs(np.log(sd / (factor * other_sd))) < _SLIP_SPREAD
    return (is_copy & (factor != 1) & (weight < _SLIP_SHARE * other_weight)).any(axis=2)
