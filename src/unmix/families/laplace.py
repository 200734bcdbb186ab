"""The Laplace kernel, whose spread is its standard deviation."""

import math
from typing import Any

import numpy as np

from unmix.families.interface import Kernel
from unmix.numerics.arrays import Array
from unmix.numerics.vectormath import vexp, vlog


class Laplace(Kernel):
    name = "laplace"
    costs = (0.5, 2.0)
    has_kink = True

    @staticmethod
    def prepare(location: float, spread: float, shape: float) -> Any:
        rate = math.sqrt(2) / spread
        return location, rate, vlog(rate / 2)

    @staticmethod
    def log_density(x: float, side: float, component: Any) -> float:
        location, rate, log_height = component
        return log_height - rate * abs(x - location)

    @staticmethod
    def log_odds(x: float, side: float, component: Any) -> float:
        z = (x - component[0]) * component[1]
        return math.copysign(abs(z) + vlog(2 - vexp(-abs(z))), z)

    def describe(self, location: Array, spread: Array, *shape: Array) -> dict[str, Array]:
        return {"mean": location, "sd": spread}

    def sample(
        self, rng: np.random.Generator, location: Array, spread: Array, side: Array, *shape: Array
    ) -> Array:
        return rng.laplace(location, spread / math.sqrt(2))
