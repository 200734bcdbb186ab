"""A column of angles: where to cut its circle, and how finely it was recorded."""

import math
from typing import NamedTuple

import numpy as np

from unmix.data.rounding import rounding_cells, spread_floor, tally
from unmix.numerics.arrays import Array

_SMOOTHING = 0.35  # radians; the sd of the kernel density that finds the thinnest part
_HARMONICS = np.arange(1, 13)
_MOST_CUTS = 720
_DIGITS = 11  # of a radian, past which angles differ only by where their zero was
_MOST_EXACT = 500  # distinct angles
_NARROWEST_SHARE = 0.02  # of the rows, whose shortest arc sets the width of a bin


class Circle(NamedTuple):
    """In radians. The circle is cut opposite `origin`.

    Angles were rounded to `step`, or else are exact and may be gathered in bins of `bin_width`. No spread is
    under `floor`.
    """

    origin: float
    step: float
    bin_width: float
    floor: float


def read_circle(angles: Array, counts: Array, step: float | None) -> Circle:
    """Nothing here depends on where the zero is. Without a `step`, it is read from the ties."""
    origin = _thinnest(*_tallied(angles, counts)) + math.pi
    angles, counts = _tallied(angles - origin + math.pi, counts)
    if step is None:
        cells = rounding_cells(angles, counts)
        step = cells.step or 0.0 if cells else 0.0
    if step:
        return Circle(origin, step, 0.0, step / 4)
    floor = spread_floor(angles, counts)
    if len(angles) <= _MOST_EXACT:
        return Circle(origin, 0.0, 0.0, floor)
    reach = math.ceil(_NARROWEST_SHARE * len(angles))
    width = float(np.min(angles[reach:] - angles[:-reach]))
    return Circle(origin, 0.0, width, max(floor, width / 4))


def _tallied(angles: Array, counts: Array) -> tuple[Array, Array]:
    angles = np.round(angles % (2 * math.pi), _DIGITS) % round(2 * math.pi, _DIGITS)
    order = np.argsort(angles)
    return tally(angles[order], counts[order])  # type: ignore[return-value]


def _thinnest(angles: Array, counts: Array) -> float:
    """The middle of the gap at which a wrapped normal kernel density is least."""
    gaps = np.diff(angles, append=angles[0] + 2 * math.pi)
    middles = (angles + gaps / 2)[np.argsort(-gaps)[:_MOST_CUTS]]
    moments = np.array([counts @ np.exp(1j * order * angles) for order in _HARMONICS])
    moments *= np.exp(-np.square(_SMOOTHING * _HARMONICS) / 2)
    density = (np.exp(-1j * np.outer(middles, _HARMONICS)) @ moments).real / counts.sum()
    return float(middles[np.round(density, 2).argmin()])  # of places that are equally thin, the widest gap
