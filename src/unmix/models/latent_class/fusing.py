"""Populations as the hills that latent classes form, where columns are likely to be correlated.

Measurements are correlated within a population, and so are read counts in several samples, since a variant
that maps badly does so in all of them. Independent components then tile the population, with no dip in the
density between them. So each component joins a higher one that it can climb to without a descent (Li, Ray &
Lindsay 2007), unless their categories tell them apart.
"""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray
from scipy.special import chdtri

from unmix.models.latent_class.indicators import (
    Category,
    Count,
    Indicator,
    Measurement,
    column_moments,
    parts_of,
)
from unmix.models.populations.fusing import STRAY
from unmix.numerics.arrays import Array
from unmix.samplers.driver import Block

_PATH = np.linspace(0, 1, 9)[1:-1]  # from one component's mean to another's
_LEAST_ROWS = 5.0  # for a hill to be a population
_SIGNIFICANCE = 0.01
_RIPPLE = 0.1  # in log density; a smaller descent is none
_VALLEY = 0.7  # the same beside categories, since tiles of correlated measurements leave deeper ripples


def can_fuse(indicators: Sequence[Indicator]) -> bool:
    """Under a kernel with a fixed variance, overlapping components are what the user asks about."""
    are_overdispersed = all(isinstance(each, Count) and each.kernel.parameters for each in indicators)
    return are_overdispersed or any(isinstance(each, Measurement) for each in indicators)


def hills(indicators: Sequence[Indicator], weight: Array, size: Array, theta: Array) -> NDArray[np.intp]:
    """Draws x components: each one's hill, numbered from 0, or STRAY if that has too few rows."""
    is_there, own = ~np.isnan(weight), np.arange(weight.shape[1])
    parts = list(parts_of(indicators, np.nan_to_num(theta)))
    others, numeric = zip(*(part for part in parts if not isinstance(part[0], Category)), strict=True)
    mean, variance = column_moments(others, np.concatenate(numeric, -1))
    top = np.where(
        is_there, np.log(np.nan_to_num(weight) + 1e-300) - np.log(variance).sum(axis=2) / 2, -np.inf
    )
    # At [draw, i, j]: half the squared distance between the two means, in the sds of i.
    far = (np.square(mean[:, :, np.newaxis] - mean[:, np.newaxis]) / variance[:, :, np.newaxis]).sum(
        axis=3
    ) / 2

    def height(step: float) -> Array:
        ahead = top[:, np.newaxis] - (1 - step) ** 2 * far.transpose(0, 2, 1)
        return np.logaddexp(top[:, :, np.newaxis] - step**2 * far, ahead)

    can_climb = np.min([height(step) for step in _PATH], axis=0) > height(0.0) - (
        _RIPPLE if len(others) == len(parts) else _VALLEY
    )
    can_climb &= top[:, np.newaxis] > top[:, :, np.newaxis]
    can_climb &= _have_like_categories(parts, np.nan_to_num(size))
    target = np.where(can_climb.any(axis=2), np.where(can_climb, far, np.inf).argmin(axis=2), own)
    for _ in range(len(own).bit_length()):
        target = np.take_along_axis(target, target, axis=1)
    rows = ((target[:, np.newaxis] == own[:, np.newaxis]) @ np.nan_to_num(size)[..., np.newaxis])[..., 0]
    least = np.minimum(np.minimum(_LEAST_ROWS, rows.sum(axis=1) / 10), rows.max(axis=1))[:, np.newaxis]
    is_counted = is_there & (rows >= least) & (target == own)
    number = np.where(is_counted, np.cumsum(is_counted, axis=1) - 1, STRAY)
    return np.where(is_there, np.take_along_axis(number, target, axis=1), STRAY)


def _have_like_categories(parts: list[tuple[Indicator, Array]], size: Array) -> NDArray[np.bool_]:
    """Draws x components x components: whether they pass Freeman and Tukey's test of homogeneity.

    The statistic is halved, since a draw varies about the rows as much as they do about the truth.
    """
    distance, freedom = np.zeros((*size.shape, size.shape[1])), 0
    for indicator, theta in parts:
        if isinstance(indicator, Category):
            roots = np.sqrt(indicator.probabilities(theta))
            distance += 8 * (1 - roots @ roots.transpose(0, 2, 1))
            freedom += len(indicator.labels) - 1
    rows = 1 / (1 / (size[:, np.newaxis] + 1) + 1 / (size[..., np.newaxis] + 1))
    return rows * distance / 2 < chdtri(max(freedom, 1), _SIGNIFICANCE)


def fused(indicators: Sequence[Indicator], drawn: Block, strays: Array) -> Block:
    """Draws of populations. Their components, after that of the `strays`, have names with `component_`."""
    labels = np.nan_to_num(np.insert(drawn["hill"], 0, STRAY, axis=2), nan=STRAY).astype(np.int64)
    own, theta, sizes = (
        np.exp(drawn["theta"][..., 0]),
        drawn["theta"][..., 1:].copy(),
        np.nan_to_num(drawn["size"]),
    )
    theta[:, :, 0] = strays[1:]
    is_member = labels[..., np.newaxis, :] == np.arange(labels.max() + 1)[:, np.newaxis]
    held = is_member * np.nan_to_num(own)[..., np.newaxis, :]
    weight = np.where(is_member.any(axis=-1), held.sum(axis=-1), np.nan)
    shares, parts = held / weight[..., np.newaxis], parts_of(indicators, np.nan_to_num(theta))
    return {
        "weight": weight / np.nansum(weight, axis=2, keepdims=True),
        "size": (is_member @ sizes[..., np.newaxis])[..., 0] + 0 * weight,
        "theta": np.concatenate([each.pooled(shares, part) for each, part in parts], -1),
        "strays": np.average(labels == STRAY, axis=2, weights=sizes + 1e-300),
        "components": drawn["components"],
        "component_weight": own / np.nansum(own, axis=2, keepdims=True),
        "component_theta": theta,
        "component_population": labels,
    }
