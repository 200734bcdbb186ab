"""The Weibull kernel. Its location is the log of its mean, and its spread the sd of the log values."""

import math
from typing import Any

import numpy as np
from scipy.special import gammaln

from unmix.families.interface import Kernel, finite_exp
from unmix.numerics.arrays import Array
from unmix.numerics.tails import tame_exp
from unmix.numerics.vectormath import vexp, vlog

GUMBEL_SD = math.pi / math.sqrt(6)


class Weibull(Kernel):
    name = "weibull"
    costs = (1.0, 3.0)
    on_log_scale = True
    scalable = False
    allows_zero = True
    spread_name = "shape"

    def spread_for(self, value: float) -> float:
        return GUMBEL_SD / value

    @staticmethod
    def prepare(location: float, spread: float, shape: float) -> Any:
        power = GUMBEL_SD / spread
        return location - math.lgamma(1 + spread / GUMBEL_SD), power, vlog(power)

    @staticmethod
    def log_density(x: float, side: float, component: Any) -> float:
        log_scale, power, log_power = component
        z = (x - log_scale) * power
        return log_power + z - tame_exp(z)

    @staticmethod
    def log_odds(x: float, side: float, component: Any) -> float:
        z = (x - component[0]) * component[1]
        hazard = tame_exp(z)
        early = z + hazard / 2 + hazard**2 / 24 - hazard**4 / 2880  # the series of log(exp(hazard) - 1)
        return early if hazard < 0.04 else hazard + vlog(1 - vexp(-hazard))

    def describe(self, location: Array, spread: Array, *shape: Array) -> dict[str, Array]:
        scale = finite_exp(_log_scale(location, spread))
        return {"mean": finite_exp(location), "scale": scale, "shape": GUMBEL_SD / spread}

    def sample(
        self, rng: np.random.Generator, location: Array, spread: Array, side: Array, *shape: Array
    ) -> Array:
        return _log_scale(location, spread) - rng.gumbel(0.0, spread / GUMBEL_SD)


def _log_scale(location: Array, spread: Array) -> Array:
    return location - gammaln(1 + spread / GUMBEL_SD)
