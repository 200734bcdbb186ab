"""How predictors enter a density regression: their features, and the priors on those."""

from dataclasses import dataclass, replace
from itertools import combinations

import numpy as np

from unmix.latent.processes import ProcessPriorBuilder, sines
from unmix.numerics.arrays import Array

_PAIRED = 4  # up to this many predictors, each pair has a process of its own; past it, a product
# Sines vanish near the ends of their range, which bends slow curves; so the data take only this share of it.
_SQUEEZES = (0.85, 0.65, 0.5)
_TERMS = {1: (32, 12, 6), 2: (20, 8, 4)}  # for location, log scale and shape, by the number of predictors
_MOST_TERMS = 256
_REFINED_LENGTH = 1.0  # over the terms: the length scale at which the last sines begin to matter
_ROWS_FOR_TERM = 2
_LARGEST_DESIGN = 2e7  # rows x terms
_PLAIN_EXCESS = 5.0  # standard deviations, of the residuals' power in an octave of frequencies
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
        most = _usual_terms(given.shape[1])
        terms = np.minimum(np.array(most)[:, np.newaxis], 2 * distinct) * (distinct > 2)
        return cls(np.array([middle, spread, least, greatest]), terms, np.zeros(1), np.zeros(1))

    def centered(self, location_mean: Array, scale_mean: Array) -> "Predictors":
        return replace(self, location_mean=location_mean, scale_mean=scale_mean)

    def refinements(self, given: Array, residuals: Array) -> list["Predictors"]:
        """Choices with more sines for the location, if the residuals' periodogram shows faster waves.

        One reaches the fastest octave that stands out, and the other the next, which a narrow peak needs.
        """
        scores, choices = residuals.clip(-3, 3), np.stack([self.terms, self.terms])
        scores = (scores - scores.mean()) / (scores.std() or 1.0)
        for place, at in enumerate(self._placed(given)[1].T):
            most = min(_MOST_TERMS, len(np.unique(at)) // _ROWS_FOR_TERM, int(_LARGEST_DESIGN / len(at)))
            if not 0 < (low := self.terms[0, place]) < most:
                continue
            waves = sines(0.5 + _SQUEEZES[0] * (at - 0.5), most)
            power = (scores @ waves) ** 2 / np.einsum("ij,ij->j", waves, waves)
            while low < most:
                high = min(2 * low, most)
                if np.sum(power[low:high] - 1) > _PLAIN_EXCESS * np.sqrt(2 * (high - low)):
                    choices[:, 0, place] = high, min(2 * high, most)
                low = high
        finer = (terms for terms in choices if (terms > self.terms).any())
        return [Predictors(self.scaling, terms, np.zeros(1), np.zeros(1)) for terms in finer]

    def features(self, given: Array) -> tuple[Array, Array, Array]:
        """Rows x features, for the location, for the log scale, and for the drivers of the shape."""
        straight, index = self._placed(given)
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
                length_scale = _REFINED_LENGTH / terms if terms > _usual_terms(count)[0] else 0.17
                prior.process(prior.hyper(0.3, 1.5), (prior.hyper(length_scale, 0.7), int(terms)))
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

    def _placed(self, given: Array) -> tuple[Array, Array]:
        """The predictors in units of their spread, and as shares of their range after asinh."""
        middle, spread, least, most = self.scaling
        low, high = np.sinh(least), np.sinh(most)
        straight = np.clip((given - middle) / spread, low - 2 * (high - low), high + 2 * (high - low))
        return straight, np.clip((np.arcsinh(straight) - least) / (most - least), -_BEYOND, 1 + _BEYOND)

    @property
    def _paired(self) -> bool:
        return self.terms.shape[1] <= _PAIRED


def _usual_terms(count: int) -> tuple[int, int, int]:
    return _TERMS.get(count, (12, 5, 3 if count <= _PAIRED else 2))


def _far(gaps: Array) -> Array:
    """For each column, a distance past which a row should not stretch the spread."""
    return np.array([10 * np.median(np.abs(column[column != 0])) for column in gaps.T])
