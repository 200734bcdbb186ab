"""How predictors enter a density regression: their features, and the priors on those."""

from dataclasses import dataclass, replace
from itertools import combinations

import numpy as np

from unmix.latent.processes import ProcessPriorBuilder, sines
from unmix.numerics.arrays import Array

_PAIRED = 4  # up to this many predictors, each pair has a process of its own; past it, a product
# Sines vanish near the ends of their range, which bends slow curves; so the data take only this share of it.
_SQUEEZES = (0.85, 0.65, 0.5)
_BEYOND = 0.15  # how far past the data, in their range, the processes are followed; lines go on for 2


@dataclass(frozen=True)
class Predictors:
    """`scaling` holds each predictor's middle and spread, and its least and greatest value after asinh.

    `terms` is 3 x predictors: the sines for location, log scale and shape (0 for a two-valued predictor).
    The means are taken off the features, which leaves the overall location and scale to the shape.
    """

    scaling: Array
    terms: Array
    location_mean: Array
    scale_mean: Array

    @classmethod
    def of(cls, given: Array) -> "Predictors":
        middle = np.median(given, axis=0)
        spread = 3 * np.mean(np.minimum(np.abs(given - middle), _far(given - middle)), axis=0)
        bent = np.arcsinh((given - middle) / spread)
        low, high = np.quantile(bent, [0.02, 0.98], axis=0)  # a wild row must not squeeze the others
        least, greatest = np.maximum(bent.min(axis=0), low - 1), np.minimum(bent.max(axis=0), high + 1)
        distinct = np.array([len(np.unique(column)) for column in given.T])
        most = {1: (32, 12, 6), 2: (20, 8, 4)}.get(
            given.shape[1], (12, 5, 3 if given.shape[1] <= _PAIRED else 2)
        )
        terms = np.minimum(np.array(most)[:, np.newaxis], 2 * distinct) * (distinct > 2)
        return cls(np.array([middle, spread, least, greatest]), terms, np.zeros(1), np.zeros(1))

    def centered(self, location_mean: Array, scale_mean: Array) -> "Predictors":
        return replace(self, location_mean=location_mean, scale_mean=scale_mean)

    def features(self, given: Array) -> tuple[Array, Array, Array]:
        """Rows x features, for the location, for the log scale, and for the drivers of the shape."""
        middle, spread, least, most = self.scaling
        low, high = np.sinh(least), np.sinh(most)
        straight = np.clip((given - middle) / spread, low - 2 * (high - low), high + 2 * (high - low))
        index = np.clip((np.arcsinh(straight) - least) / (most - least), -_BEYOND, 1 + _BEYOND)
        curves = [
            [sines(0.5 + squeeze * (at - 0.5), int(count)) for at, count in zip(index.T, row, strict=True)]
            for row, squeeze in zip(self.terms, _SQUEEZES, strict=True)
        ]
        lines = 2 * index - 1
        drivers = [
            curve if curve.size else line[:, np.newaxis]
            for curve, line in zip(curves[2], lines.T, strict=True)
        ]
        crossed = drivers if self._paired else lines.T[..., np.newaxis]
        pairs = [
            (a[:, :, np.newaxis] * b[:, np.newaxis]).reshape(len(given), -1)
            for a, b in combinations(crossed, 2)
        ]
        return (
            np.hstack([straight, *curves[0], *pairs]) - self.location_mean,
            np.hstack([lines, *curves[1]]) - self.scale_mean,
            np.hstack(drivers),
        )

    def add_location_and_scale(self, prior: ProcessPriorBuilder) -> None:
        """The response's sd is the unit of the location."""
        count = self.terms.shape[1]
        prior.fixed(np.full(count, 3.0))
        for terms in self.terms[0]:
            if terms:
                prior.process(prior.hyper(0.3, 1.5), (prior.hyper(0.17, 0.7), int(terms)))
        if count > 1:
            amplitude = prior.hyper(0.1, 1.5)
            length = prior.hyper(0.25, 0.5) if self._paired and self.terms.any() else None
            axes = [(length, int(terms)) if terms and self._paired else (None, 1) for terms in self.terms[2]]
            for pair in combinations(axes, 2):
                prior.process(amplitude, *pair)
        prior.fixed(np.full(count, 0.7 / count**0.5))
        if self.terms.any():
            amplitude, length = prior.hyper(0.25 / count**0.5, 1.2), prior.hyper(0.17, 0.5)
            for terms in self.terms[1][self.terms[1] > 0]:
                prior.process(amplitude, (length, int(terms)))

    def add_tilts(self, prior: ProcessPriorBuilder, tilts: int) -> None:
        """A process over each predictor and the residual, of `tilts` terms in the residual."""
        amplitude, across = prior.hyper(0.5 / self.terms.shape[1] ** 0.5, 1.5), prior.hyper(0.17, 0.4)
        along = prior.hyper(0.35, 0.5) if self.terms.any() else None
        for terms in self.terms[2]:
            prior.process(amplitude, (along, int(terms)) if terms else (None, 1), (across, tilts))

    @property
    def _paired(self) -> bool:
        return self.terms.shape[1] <= _PAIRED


def _far(gaps: Array) -> Array:
    """For each column, a distance past which a row should not stretch the spread."""
    return np.array([10 * np.median(np.abs(column[column != 0])) for column in gaps.T])
