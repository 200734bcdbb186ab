"""The beta-binomial kernel: successes whose probability varies from row to row, by a beta law.

A component's `dispersion` is the correlation between two trials of one row, so a count with the probability p
in n trials has the variance n p (1 - p) (1 + (n - 1) dispersion).
"""

from typing import Any

import numpy as np
from scipy.special import betaln, expit

from unmix.families.interface import Kernel, Link, Parameter
from unmix.numerics.arrays import Array
from unmix.numerics.compiling import exact
from unmix.numerics.vectormath import vexp, vlgamma, vlog

_MOST_LOG = 14.0  # of a + b or its inverse; past it, lgamma loses the digits that matter
_MOST_LOG_ODDS = 200.0
_NEGLIGIBLE = 1e-15  # of a tail
_LARGE = 1e100


@exact
def _log_sum_beyond(x: float, trials: float, a: float, b: float) -> float:
    """log P(X > x) - log P(X = x), from the ratios of neighbouring terms."""
    term, total, log_scale = 1.0, 1e-300, 0.0
    while x < trials - 0.5 and (b < 1 or term > _NEGLIGIBLE * total):  # with b < 1 they rise again
        term *= (trials - x) * (x + a) / ((x + 1) * (trials - x - 1 + b))
        total, x = total + term, x + 1
        if total > _LARGE:
            term, total, log_scale = term / total, 1.0, log_scale + vlog(total)
    return log_scale + vlog(total)


class BetaBinomial(Kernel):
    name = "beta-binomial"
    costs = (5.0, 200.0)
    link = Link.LOG_ODDS
    scalable = False
    parameters = (Parameter("log_dispersion", centre=-4.0, sd=2.0, scatter=0.7),)
    """It is the log odds of the dispersion, which is -log(a + b)."""

    @property
    def only_spread(self) -> float:
        return 1.0

    @staticmethod
    def prepare(location: float, spread: float, shape: Any) -> Any:
        size = vexp(-min(max(shape[0], -_MOST_LOG), _MOST_LOG))
        odds = vexp(min(max(location, -_MOST_LOG_ODDS), _MOST_LOG_ODDS))
        a, b = size * odds / (1 + odds), size / (1 + odds)
        return a, b, vlgamma(size) - vlgamma(a) - vlgamma(b)

    @staticmethod
    def log_density(x: float, side: float, component: Any) -> float:
        a, b, log_norm = component
        return log_norm + vlgamma(x + a) + vlgamma(max(side - x, 0.0) + b) - vlgamma(side + a + b)

    @staticmethod
    def log_odds(x: float, side: float, component: Any) -> float:
        a, b, _ = component
        x = min(x, side)
        below = _log_sum_beyond(side - x, side, b, a)
        return max(below, 0.0) + vlog(1 + vexp(-abs(below))) - _log_sum_beyond(x, side, a, b)

    def log_constant(self, x: Array, side: Array) -> Array:
        return -np.log1p(side) - betaln(x + 1, side - x + 1)

    def overdispersion(self, mean: Array, side: float, *shape: Array) -> Array:
        return 1 + (side - 1) * expit(shape[0])

    def describe(self, location: Array, spread: Array, *shape: Array) -> dict[str, Array]:
        return {"mean": expit(location), "dispersion": expit(shape[0])}

    def sample(
        self, rng: np.random.Generator, location: Array, spread: Array, side: Array, *shape: Array
    ) -> Array:
        size = np.exp(-np.clip(shape[0], -_MOST_LOG, _MOST_LOG))
        a, b = (np.maximum(size * expit(sign * location), 1e-100) for sign in (1, -1))
        return rng.binomial(side.astype(np.int64), rng.beta(a, b)).astype(float)
