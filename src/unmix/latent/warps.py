"""Input warpings (Snoek et al. 2014) that are finer where a density has narrow features."""

from dataclasses import dataclass

import numpy as np

from unmix.numerics.arrays import Array

Focus = tuple[float, float]
"""A place, and the width around it within which the warp is even."""

_MESH = np.linspace(0, 1, 257)


@dataclass(frozen=True)
class Warp:
    """A smooth increasing map of [lower, upper] onto [0, 1]: the sum over foci of asinh(distance / width)."""

    foci: tuple[Focus, ...]
    lower: float
    upper: float

    def index(self, values: Array) -> Array:
        start, stop = self._sum(np.array([self.lower, self.upper]))
        return (self._sum(values) - start) / (stop - start)

    def slope(self, values: Array) -> Array:
        start, stop = self._sum(np.array([self.lower, self.upper]))
        return sum(1 / np.hypot(values - place, width) for place, width in self.foci) / (stop - start)

    def values(self, index: Array) -> Array:
        """The inverse of `index`, on [0, 1]."""
        parts = []
        for place, width in self.foci:
            start, stop = np.arcsinh((np.array([self.lower, self.upper]) - place) / width)
            parts.append(place + width * np.sinh(start + (stop - start) * _MESH))
        mesh = np.sort(np.concatenate(parts))
        guess = np.interp(index, self.index(mesh), mesh)
        return np.clip(guess - (self.index(guess) - index) / self.slope(guess), self.lower, self.upper)

    def _sum(self, values: Array) -> Array:
        return np.sum([np.arcsinh((values - place) / width) for place, width in self.foci], axis=0)
