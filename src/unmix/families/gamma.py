"""The gamma kernel. Its location is the log of its mean.

Its spread is sqrt(1 / shape + 1 / shape**2), which is within 11% of the sd of the log values.
"""

import math
from typing import Any

import numpy as np

from unmix.families.interface import Kernel, finite_exp
from unmix.numerics.arrays import Array
from unmix.numerics.compiling import exact
from unmix.numerics.tails import exp_remainder, gamma_log_height, gamma_log_odds


def _shape_at(spread: Any) -> Any:
    return (0.5 + np.sqrt(0.25 + spread * spread)) / (spread * spread)


_compiled_shape_at = exact(_shape_at)


class Gamma(Kernel):
    name = "gamma"
    costs = (1.0, 100.0)
    on_log_scale = True
    scalable = False
    allows_zero = True
    spread_name = "shape"

    def spread_for(self, value: float) -> float:
        return math.sqrt(1 + value) / value

    @staticmethod
    def prepare(location: float, spread: float, shape: float) -> Any:
        own_shape = _compiled_shape_at(spread)
        return location, own_shape, gamma_log_height(own_shape)

    @staticmethod
    def log_density(x: float, side: float, component: Any) -> float:
        location, shape, log_height = component
        return log_height - shape * exp_remainder(x - location)

    @staticmethod
    def log_odds(x: float, side: float, component: Any) -> float:
        location, shape, log_height = component
        return gamma_log_odds(shape, log_height, x - location)

    def describe(self, location: Array, spread: Array, *shape: Array) -> dict[str, Array]:
        shape = _shape_at(spread)
        return {"mean": finite_exp(location), "sd": finite_exp(location - np.log(shape) / 2), "shape": shape}

    def sample(
        self, rng: np.random.Generator, location: Array, spread: Array, side: Array, *shape: Array
    ) -> Array:
        shape = _shape_at(spread)
        # Gamma(a) is Gamma(a + 1) times U^(1 / a), whose log cannot underflow.
        return location + np.log(rng.gamma(shape + 1) / shape) - rng.exponential(1 / shape)
