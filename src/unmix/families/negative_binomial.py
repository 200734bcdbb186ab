"""The negative binomial kernel: Poisson counts whose rate varies from row to row, by a gamma law.

A component's `dispersion` is the squared coefficient of variation of that rate, so a count with the mean m
has the variance m + dispersion m^2.
"""

import math
from typing import Any

import numpy as np
from scipy.special import gammaln

from unmix.families.interface import Kernel, Link, Parameter, finite_exp
from unmix.numerics.arrays import Array
from unmix.numerics.tails import beta_log_odds, log_beta
from unmix.numerics.vectormath import vexp, vlog

_MOST_LOG = 14.0  # of the dispersion or its inverse; past it, lgamma loses the digits that matter


class NegativeBinomial(Kernel):
    name = "negative-binomial"
    costs = (30.0, 200.0)
    link = Link.LOG_RATE
    scalable = False
    parameters = (Parameter("log_dispersion", centre=-2.0, sd=1.5, scatter=0.5),)

    @property
    def only_spread(self) -> float:
        return 1.0

    @staticmethod
    def prepare(location: float, spread: float, shape: Any) -> Any:
        log_dispersion = min(max(shape[0], -_MOST_LOG), _MOST_LOG)
        size = vexp(-log_dispersion)
        return vexp(min(location, 300.0) + log_dispersion), size, math.lgamma(size)

    @staticmethod
    def log_density(x: float, side: float, component: Any) -> float:
        odds, size, log_norm = component
        return math.lgamma(x + size) - log_norm + x * vlog(side * odds) - (x + size) * math.log1p(side * odds)

    @staticmethod
    def log_odds(x: float, side: float, component: Any) -> float:
        odds, size, _ = component
        log_p = -math.log1p(side * odds)
        return beta_log_odds(size, x + 1, log_beta(size, x + 1), log_p, log_p + vlog(side * odds))

    def log_constant(self, x: Array, side: Array) -> Array:
        return -gammaln(x + 1)

    def overdispersion(self, mean: Array, side: float, *shape: Array) -> Array:
        return 1 + mean * finite_exp(shape[0])

    def describe(self, location: Array, spread: Array, *shape: Array) -> dict[str, Array]:
        return {"mean": finite_exp(location), "dispersion": finite_exp(shape[0])}

    def sample(
        self, rng: np.random.Generator, location: Array, spread: Array, side: Array, *shape: Array
    ) -> Array:
        size = np.exp(-np.clip(shape[0], -_MOST_LOG, _MOST_LOG))
        rates = side * finite_exp(location) * rng.gamma(size) / size
        return rng.poisson(np.minimum(rates, 1e18)).astype(float)
