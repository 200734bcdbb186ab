"""Populations of overdispersed counts in several columns, as the hills that their components form.

Read counts are correlated between samples even within one clone, since a variant that maps badly does so in
all of them. Independent components then tile the clone, with no dip in the density between them. So each
component joins a higher one that it can climb to without a descent (Li, Ray & Lindsay 2007).
"""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from unmix.models.latent_class.indicators import Count, Indicator, column_moments, parts_of
from unmix.numerics.arrays import Array
from unmix.samplers.driver import Block

_PATH = np.linspace(0, 1, 9)[1:-1]  # from one component's mean to another's
_RIPPLE = 0.1  # in log density; a smaller descent is none


def can_fuse(indicators: Sequence[Indicator]) -> bool:
    """Under a kernel with a fixed variance, overlapping components are what the user asks about."""
    return all(isinstance(each, Count) and each.kernel.parameters for each in indicators)


def hills(indicators: Sequence[Indicator], weight: Array, theta: Array) -> NDArray[np.intp]:
    """Draws x components: each one's hill, numbered from 0, or -1 for padding."""
    is_there, own = ~np.isnan(weight), np.arange(weight.shape[1])
    mean, variance = column_moments(indicators, np.nan_to_num(theta))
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

    can_climb = np.min([height(step) for step in _PATH], axis=0) > height(0.0) - _RIPPLE
    can_climb &= top[:, np.newaxis] > top[:, :, np.newaxis]
    target = np.where(can_climb.any(axis=2), np.where(can_climb, far, np.inf).argmin(axis=2), own)
    for _ in range(len(own).bit_length()):
        target = np.take_along_axis(target, target, axis=1)
    number = np.cumsum((target == own) & is_there, axis=1) - 1
    return np.where(is_there, np.take_along_axis(number, target, axis=1), -1)


def fused(indicators: Sequence[Indicator], draws: Block, labels: NDArray[np.intp]) -> Block:
    """Draws of populations, which keep their components under names that start with `component_`."""
    is_member = labels[..., np.newaxis, :] == np.arange(labels.max() + 1)[:, np.newaxis]
    held = is_member * np.nan_to_num(draws["weight"])[..., np.newaxis, :]
    weight = np.where(is_member.any(axis=-1), held.sum(axis=-1), np.nan)
    size = (is_member @ np.nan_to_num(draws["size"])[..., np.newaxis])[..., 0] + 0 * weight
    shares, parts = held / weight[..., np.newaxis], parts_of(indicators, np.nan_to_num(draws["theta"]))
    return draws | {
        "weight": weight,
        "size": size,
        "theta": np.concatenate([each.pooled(shares, theta) for each, theta in parts], -1),  # type: ignore[attr-defined]
        "component_weight": draws["weight"],
        "component_theta": draws["theta"],
        "component_population": labels,
    }
