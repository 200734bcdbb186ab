"""The Poisson kernel. A row's expected count is its exposure times the component's mean."""

from typing import Any

import numpy as np
from scipy.special import gammaln, xlogy

from unmix.families.interface import Kernel, Link, finite_exp
from unmix.numerics.arrays import Array
from unmix.numerics.tails import gamma_log_height, gamma_log_odds
from unmix.numerics.vectormath import vexp, vlog


class Poisson(Kernel):
    name = "poisson"
    costs = (0.5, 200.0)
    link = Link.LOG_RATE
    scalable = False

    @property
    def only_spread(self) -> float:
        return 1.0

    @staticmethod
    def prepare(location: float, spread: float, shape: float) -> Any:
        log_rate = min(location, 300.0)
        return log_rate, vexp(log_rate)

    @staticmethod
    def log_density(x: float, side: float, component: Any) -> float:
        return x * component[0] - side * component[1]

    @staticmethod
    def log_odds(x: float, side: float, component: Any) -> float:
        # The count is at most x when event x + 1 comes late.
        return -gamma_log_odds(x + 1, gamma_log_height(x + 1), component[0] + vlog(side / (x + 1)))

    def log_constant(self, x: Array, side: Array) -> Array:
        return xlogy(x, side) - gammaln(x + 1)

    def describe(self, location: Array, spread: Array, *shape: Array) -> dict[str, Array]:
        return {"mean": finite_exp(location)}

    def sample(
        self, rng: np.random.Generator, location: Array, spread: Array, side: Array, *shape: Array
    ) -> Array:
        return rng.poisson(np.minimum(side * finite_exp(location), 1e18)).astype(float)
