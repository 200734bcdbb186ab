"""The normal kernel, with or without a known error on each row."""

import math
from typing import Any

import numpy as np
from numpy.polynomial import chebyshev
from scipy.special import erfcx

from unmix.base.compiling import exact
from unmix.base.vectormath import vexp, vlog
from unmix.model.kernels.interface import Array, Kernel

_LOG_ROOT_2PI = math.log(2 * math.pi) / 2


def _tail_remainder(s: Any) -> Any:
    t = (s + 1) / 2
    return np.log(erfcx(4 * (1 / t - 1) / math.sqrt(2)) / (2 * t))


# With t = 4 / (4 + z), log(P(Z > z) exp(z^2 / 2) / t) is smooth on 0 <= t <= 1; this fits it to 2e-13.
_TAIL_SERIES = chebyshev.cheb2poly(chebyshev.chebinterpolate(_tail_remainder, 19))


@exact
def _standard_log_odds(z: float) -> float:
    t = 4 / (4 + abs(z))
    s = 2 * t - 1
    even, odd = 0.0, 0.0
    for pair in range(9, -1, -1):
        even = even * (s * s) + _TAIL_SERIES[2 * pair]
        odd = odd * (s * s) + _TAIL_SERIES[2 * pair + 1]
    exponent = even + s * odd - z * z / 2
    odds = vlog((1 - t * vexp(exponent)) / t) - exponent
    return odds if z > 0 else -odds


class Normal(Kernel):
    name = "normal"

    @staticmethod
    def prepare(location: float, spread: float, shape: float) -> Any:
        return location, 1 / spread, -vlog(spread) - _LOG_ROOT_2PI

    @staticmethod
    def log_density(x: float, side: float, component: Any) -> float:
        location, inverse_spread, log_height = component
        z = (x - location) * inverse_spread
        return log_height - z * z / 2

    @staticmethod
    def log_odds(x: float, side: float, component: Any) -> float:
        return _standard_log_odds((x - component[0]) * component[1])

    def with_errors(self) -> Kernel:
        return NormalWithErrors()

    def describe(self, location: Array, spread: Array) -> dict[str, Array]:
        return {"mean": location, "sd": spread}

    def sample(self, rng: np.random.Generator, location: Array, spread: Array, side: Array) -> Array:
        return rng.normal(location, np.hypot(spread, side))


class NormalWithErrors(Normal):
    @staticmethod
    def prepare(location: float, spread: float, shape: float) -> Any:
        return location, spread * spread

    @staticmethod
    def log_density(x: float, side: float, component: Any) -> float:
        variance = component[1] + side * side
        return -((x - component[0]) ** 2 / variance + vlog(variance)) / 2 - _LOG_ROOT_2PI

    @staticmethod
    def log_odds(x: float, side: float, component: Any) -> float:
        return _standard_log_odds((x - component[0]) / math.sqrt(component[1] + side * side))
