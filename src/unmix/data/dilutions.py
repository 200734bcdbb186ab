"""Titres and other values that were read off a series of dilutions, such as 10, 20, 40, 80."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from unmix.data.observations import Observations
from unmix.data.strata import few_values
from unmix.numerics.arrays import Array

_FEWEST, _MOST = 4, 30  # distinct values
_ROWS_FOR_EACH = 2
_LEAST_RATIO, _MOST_RATIO = 1.9, 5.1
_SLACK = 0.07  # of a step, by which 0.06 misses 1 / 16
_LEAST_PILE = 3  # rows
_PILE_RATIOS = 0.5, 6.0  # to its neighbour; a smaller one is a tail, and a larger one a population of its own


def dilution_settings(rows: Observations) -> dict[str, float]:
    """The "dilution" factor of exact rows, if they have one, and the "floor" and "ceiling" of the assay.

    The lowest value may lie off the series, as 0 does for no reaction. It then stands for "least_dilution".
    """
    if not rows.all_exact or rows.condensed is not None or not len(few_values(rows.lower, _MOST)):
        return {}
    values, place = np.unique(rows.lower, return_inverse=True)
    counts = np.bincount(place, rows.counts)
    is_series = _ratio(values) is not None
    ratio = _ratio(values if is_series else values[1:])
    if ratio is None or values[0] < 0 or rows.n < _ROWS_FOR_EACH * len(values):
        return {}
    settings = {"dilution": ratio}
    if not is_series:
        settings["least_dilution"] = values[0] = float(values[1]) / ratio
    for name, end, beside in (("floor", 0, 1), ("ceiling", -1, -2)):
        if counts[end] >= _LEAST_PILE and _PILE_RATIOS[0] <= counts[end] / counts[beside] <= _PILE_RATIOS[1]:
            settings[name] = float(values[end])
    return settings


def dilution_note(settings: Mapping[str, Any]) -> str:
    least = settings.get("least_dilution")
    return (
        f"Values were read as {settings['dilution']:.3g}-fold dilutions, each of which reaches halfway to "
        f"the next on a log scale.{f' The lowest was read as {least:.4g}.' if least else ''}"
    )


def are_dilutions(lower: Array, upper: Array) -> bool:
    """Whether these intervals hold a series of cells like those that dilutions are read as."""
    return _ratio(np.unique(upper[(lower > 0) & (upper > _LEAST_RATIO * lower)])) is not None


def _ratio(values: Array) -> float | None:
    """The factor between neighbours, if these rising values are a geometric series with few steps empty."""
    if len(values) < _FEWEST or not 0 < values[0] < values[-1] < math.inf:
        return None
    gaps = np.diff(np.log(values))
    step = float(np.quantile(gaps, 0.5, method="lower"))
    is_series = np.abs(gaps / step - np.maximum(np.round(gaps / step), 1)).max() < _SLACK
    return round(math.exp(step), 6) if is_series and _LEAST_RATIO < math.exp(step) < _MOST_RATIO else None
