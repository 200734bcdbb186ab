"""The binomial kernel. A component's mean is its probability of success."""

from typing import Any

import numpy as np
from scipy.special import betaln, expit

from unmix.families.interface import Kernel, Link
from unmix.numerics.arrays import Array
from unmix.numerics.tails import beta_log_odds, log_beta
from unmix.numerics.vectormath import vexp, vlog


class Binomial(Kernel):
    name = "binomial"
    costs = (0.5, 200.0)
    link = Link.LOG_ODDS
    scalable = False

    @property
    def only_spread(self) -> float:
        return 1.0

    @staticmethod
    def prepare(location: float, spread: float, shape: float) -> Any:
        odds = vexp(-abs(location))
        log_sum = vlog(1 + odds) if odds > 1e-4 else odds * (1 - odds * (1 / 2 - odds / 3))
        return min(location, 0.0) - log_sum, min(-location, 0.0) - log_sum

    @staticmethod
    def log_density(x: float, side: float, component: Any) -> float:
        log_success, log_failure = component
        return x * log_success + (side - x) * log_failure

    @staticmethod
    def log_odds(x: float, side: float, component: Any) -> float:
        log_success, log_failure = component
        a, b = max(side - x, 1e-30), min(x, side) + 1  # the odds stay finite where x covers every trial
        return beta_log_odds(a, b, log_beta(a, b), log_failure, log_success)

    def log_constant(self, x: Array, side: Array) -> Array:
        return -np.log1p(side) - betaln(x + 1, side - x + 1)

    def describe(self, location: Array, spread: Array, *shape: Array) -> dict[str, Array]:
        return {"mean": expit(location)}

    def sample(
        self, rng: np.random.Generator, location: Array, spread: Array, side: Array, *shape: Array
    ) -> Array:
        return rng.binomial(side.astype(np.int64), expit(location)).astype(float)
