"""Stationary Gaussian processes as sine series with independent normal coefficients.

A process on [0, 1] is expanded in the sines that vanish just outside that interval. The variance of each
coefficient is then the kernel's spectral density at the sine's frequency, so the amplitude and the length
scale change the prior and leave the basis alone (Solin & Sarkka 2020).
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from unmix.numerics.arrays import Array

LOG_VARIANCE_FLOOR = -30.0  # the spectrum falls so fast that precisions would otherwise overflow
_MARGIN = 0.2
_SPAN = 1 + 2 * _MARGIN


def frequencies(terms: int) -> Array:
    return np.arange(1, terms + 1, dtype=np.float64) * (math.pi / _SPAN)


def sines(index: Array, terms: int) -> Array:
    """Points x terms: the basis at points of [0, 1], scaled so that the spectrum needs no constant."""
    scale = math.sqrt(2 * math.sqrt(2 * math.pi) / _SPAN)
    return scale * np.sin(np.multiply.outer(index + _MARGIN, frequencies(terms)))


class ProcessPrior(NamedTuple):
    """Independent centred normal coefficients, whose variances depend on normal hyperparameters h:

    log variance = base + h @ power - log(1 + tail * exp(2 h) @ decay) / tail.

    That is the spectrum of a Matern process of smoothness 1 / tail - 1 / 2. As `tail` goes to 0 it becomes
    that of a squared-exponential one.
    """

    base: Array
    power: Array
    decay: Array
    mean: Array
    sd: Array
    tail: float

    def log_variances(self, hyper: Array) -> Array:
        fall = np.exp(2 * hyper) @ self.decay
        fall = np.log1p(self.tail * fall) / self.tail if self.tail else fall
        return np.maximum(self.base + hyper @ self.power - fall, LOG_VARIANCE_FLOOR)

    def slopes(self, hyper: Array) -> Array:
        """Hyperparameters x coefficients: the derivatives of `log_variances`."""
        falls = np.exp(2 * hyper)[:, np.newaxis] * self.decay
        slopes = self.power - 2 * falls / (1 + self.tail * falls.sum(axis=0))
        return slopes * (self.log_variances(hyper) > LOG_VARIANCE_FLOOR)

    def log_density(self, hyper: Array) -> float:
        """Of the hyperparameters, up to a constant."""
        return float(-0.5 * np.sum(((hyper - self.mean) / self.sd) ** 2))


class ProcessPriorBuilder:
    """Assembles a `ProcessPrior` block by block, in the order of the coefficients."""

    def __init__(self) -> None:
        self._laws: list[tuple[float, float]] = []
        self._base: list[float] = []
        self._entries: list[tuple[int, slice, float, Array | float]] = []

    def hyper(self, median: float, log_sd: float) -> int:
        """Add a lognormal amplitude or length scale, and return its position."""
        self._laws.append((math.log(median), log_sd))
        return len(self._laws) - 1

    def fixed(self, sds: Sequence[float] | Array) -> None:
        """Add coefficients of known prior standard deviations."""
        self._base.extend(2 * np.log(sds))

    def process(self, amplitude: int, *axes: tuple[int | None, int]) -> None:
        """Add a process, with each axis given as (its length scale, its terms); the last runs fastest.

        An axis without a length scale has terms of equal variance.
        """
        shape = [terms for _, terms in axes]
        block = slice(len(self._base), len(self._base) + math.prod(shape))
        self._base.extend([0.0] * math.prod(shape))
        self._entries.append((amplitude, block, 2.0, 0.0))
        for (length, terms), orders in zip(axes, np.indices(shape).reshape(len(axes), -1), strict=True):
            if length is not None:
                self._entries.append((length, block, 1.0, frequencies(terms)[orders] ** 2 / 2))

    def build(self, smoothness: float = math.inf) -> ProcessPrior:
        """`smoothness` is Matern's nu, for every process."""
        power, decay = np.zeros((2, len(self._laws), len(self._base)))
        for position, block, exponent, rate in self._entries:
            power[position, block] += exponent
            decay[position, block] += rate
        mean, sd = np.array(self._laws).reshape(-1, 2).T.copy()
        return ProcessPrior(np.array(self._base), power, decay, mean, sd, 1 / (smoothness + 0.5))
