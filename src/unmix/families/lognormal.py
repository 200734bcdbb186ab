"""The lognormal kernel: normal on the log scale.

An error that scales with the value becomes error / value on that scale, as in luminescence dating (Galbraith
et al. 1999). One that does not is added to the value itself.
"""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from unmix.families.interface import Kernel, finite_exp
from unmix.families.normal import Normal, NormalWithErrors
from unmix.numerics.arrays import Array
from unmix.numerics.convolution import log_density, log_odds
from unmix.numerics.vectormath import vlog

LEAST_SPREAD = 1e-9
"""Under additive errors, no spread counts as less than this."""

_LEAST_LOG_ERROR = math.log(1e-5)  # relative to the value; rounding would show through a smaller one


@dataclass(frozen=True)
class Lognormal(Normal):
    error_scale: float = 0.0

    name = "lognormal"
    on_log_scale = True
    mean_excess = 0.5
    location_name = "median"

    def with_errors(self) -> Kernel:
        return LognormalPlusErrors(self.error_scale) if self.error_scale else LognormalWithErrors()

    def describe(self, location: Array, spread: Array, *shape: Array) -> dict[str, Array]:
        return {"median": finite_exp(location), "mean": finite_exp(location + spread**2 / 2), "sd": spread}


class LognormalWithErrors(Lognormal, NormalWithErrors):
    pass


class LognormalPlusErrors(Lognormal):
    """A row's `side` is its error divided by `error_scale`, which is a typical value."""

    costs = (45.0, 450.0)

    @property
    def shape(self) -> float:
        return math.log(self.error_scale)

    @staticmethod
    def prepare(location: float, spread: float, shape: float) -> Any:
        return location, max(spread, LEAST_SPREAD), shape

    @staticmethod
    def log_density(x: float, side: float, component: Any) -> float:
        log_error = max(vlog(side + 1e-300) + component[2], x + _LEAST_LOG_ERROR)
        return log_density(x - log_error, component[0] - log_error, component[1])

    @staticmethod
    def log_odds(x: float, side: float, component: Any) -> float:
        log_error = max(vlog(side + 1e-300) + component[2], x + _LEAST_LOG_ERROR)
        return log_odds(x - log_error, component[0] - log_error, component[1])

    def sample(
        self, rng: np.random.Generator, location: Array, spread: Array, side: Array, *shape: Array
    ) -> Array:
        """A value that its error takes below 0 is returned as 0."""
        values = rng.normal(finite_exp(rng.normal(location, spread)), side * self.error_scale)
        return np.log(np.maximum(values, np.finfo(float).tiny))
