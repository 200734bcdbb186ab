"""The normal kernel, with or without a known error on each row."""

import math
from typing import Any

import numpy as np

from unmix.families.interface import Kernel
from unmix.numerics.arrays import Array
from unmix.numerics.vectormath import LOG_ROOT_2PI, vlog


class Normal(Kernel):
    name = "normal"
    costs = (0.5, 3.0)

    @staticmethod
    def prepare(location: float, spread: float, shape: float) -> Any:
        return location, 1 / spread, -vlog(spread) - LOG_ROOT_2PI

    @staticmethod
    def log_density(x: float, side: float, component: Any) -> float:
        location, inverse_spread, log_height = component
        z = (x - location) * inverse_spread
        return log_height - z * z / 2

    @staticmethod
    def normal_score(x: float, side: float, component: Any) -> float:
        return (x - component[0]) * component[1]

    def with_errors(self) -> Kernel:
        return NormalWithErrors()

    def describe(self, location: Array, spread: Array, *shape: Array) -> dict[str, Array]:
        return {"mean": location, "sd": spread}

    def sample(
        self, rng: np.random.Generator, location: Array, spread: Array, side: Array, *shape: Array
    ) -> Array:
        return rng.normal(location, np.hypot(spread, side))


class NormalWithErrors(Normal):
    @staticmethod
    def prepare(location: float, spread: float, shape: float) -> Any:
        return location, spread * spread

    @staticmethod
    def log_density(x: float, side: float, component: Any) -> float:
        variance = component[1] + side * side
        return -((x - component[0]) ** 2 / variance + vlog(variance)) / 2 - LOG_ROOT_2PI

    @staticmethod
    def normal_score(x: float, side: float, component: Any) -> float:
        return (x - component[0]) / math.sqrt(component[1] + side * side)
