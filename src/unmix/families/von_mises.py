"""The von Mises kernel, for directions, orientations and times of day (Mardia & Jupp 2000, section 3.5.4).

Working values are radians from `origin`. The spread is 1 / sqrt(concentration), which is near the sd of a
narrow component. A row's `side` is the width of the cell that it was rounded to, over which the density is
averaged.
"""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import i0e, i1e

from unmix.families.interface import Kernel
from unmix.numerics.arguments import number
from unmix.numerics.arrays import Array
from unmix.numerics.compiling import exact
from unmix.numerics.gauss_rules import legendre_rule
from unmix.numerics.vectormath import LOG_2PI, vexp, vlog

_ASYMPTOTIC = 20.0  # the concentration from which that series is good to 1e-16
_NODES, _WEIGHTS = legendre_rule(-0.5, 0.5, 5)


@exact
def _log_scaled_bessel(kappa: float) -> float:
    """log I0(kappa) - kappa (Abramowitz & Stegun 1964, 9.6.12 and 9.7.1)."""
    term, total, m = 1.0, 1.0, 0
    while term > 1e-16 * total:
        m += 1
        term *= (kappa / (2 * m)) ** 2 if kappa < _ASYMPTOTIC else (2 * m - 1) ** 2 / (8 * m * kappa)
        total += term
    return vlog(total) - (kappa if kappa < _ASYMPTOTIC else vlog(2 * math.pi * kappa) / 2)


@dataclass(frozen=True)
class VonMises(Kernel):
    name = "von-mises"
    costs = (50.0, 0.0)
    scalable = False
    period: float = 360.0
    origin: float = 0.0

    def __post_init__(self) -> None:
        object.__setattr__(self, "period", number("period", self.period, above=0))

    @staticmethod
    def prepare(location: float, spread: float, shape: float) -> Any:
        kappa = 1 / max(spread, 1e-100) ** 2
        return location, kappa, -_log_scaled_bessel(kappa) - LOG_2PI

    @staticmethod
    def log_density(x: float, side: float, component: Any) -> float:
        location, kappa, log_height = component
        if side == 0:
            return log_height - 2 * kappa * math.sin((x - location) / 2) ** 2
        peak, total = -1e300, 0.0
        for node in range(len(_NODES)):  # a running log-sum-exp
            value = -2 * kappa * math.sin((x + side * _NODES[node] - location) / 2) ** 2
            total = total * vexp(min(peak - value, 0.0)) + _WEIGHTS[node] * vexp(min(value - peak, 0.0))
            peak = max(peak, value)
        return log_height + peak + vlog(total)

    @property
    def radian(self) -> float:
        """In the user's units."""
        return self.period / (2 * math.pi)

    def wrapped(self, values: Array) -> Array:
        """From 0 up to the period, which a tiny negative value would round to."""
        return values % self.period % self.period

    def to_working(self, values: Array) -> Array:
        return self.wrapped(values - self.origin + self.period / 2) / self.radian - math.pi

    def from_working(self, working: Array) -> Array:
        return self.wrapped(self.origin + self.radian * working)

    def log_slope(self, working: Array) -> float:
        return -math.log(self.radian)

    def describe(self, location: Array, spread: Array, *shape: Array) -> dict[str, Array]:
        """`sd` is the circular standard deviation, sqrt(-2 log R) for the mean resultant length R."""
        kappa = np.clip(spread, 1e-100, 1e100) ** -2.0
        sd = np.where(kappa > 1e8, spread, np.sqrt(2 * np.abs(np.log(i0e(kappa) / i1e(kappa)))))
        return {"mean": self.from_working(location), "sd": self.radian * sd, "concentration": kappa}

    def sample(
        self, rng: np.random.Generator, location: Array, spread: Array, side: Array, *shape: Array
    ) -> Array:
        return location + rng.vonmises(0.0, spread**-2.0)
