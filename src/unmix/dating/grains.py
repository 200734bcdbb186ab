"""How likely each grain is under the two parts of the minimum age model.

A grain's true value is either the minimum itself, or is drawn from a normal distribution that is truncated
at the minimum (Galbraith & Laslett 1993; Galbraith et al. 1999). That distribution has the sd `sigma` before
truncation, and its mode lies `shift` above the minimum.
"""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Protocol

import numpy as np
from scipy.special import gammaln, log_ndtr

from unmix.numerics.arrays import Array
from unmix.numerics.compiling import compiled, exact
from unmix.numerics.tails import normal_log_odds
from unmix.numerics.vectormath import LOG_ROOT_2PI, vexp, vlog

_CELLS_PER_ERROR = 5  # of the most precise grain, where a count's likelihood is integrated
_MOST_CELLS = 2000
_REACH = 8  # errors above a grain, past which its likelihood is taken as constant


class Grains(Protocol):
    """`values` and `errors` are on the working scale. For counts they are only a guide to the search."""

    @property
    def values(self) -> Array: ...

    @property
    def errors(self) -> Array: ...

    def log_densities(self, minimum: float, sigma: Array, shift: Array) -> tuple[Array, Array]:
        """Each grain's at the minimum; and, for each sigma and shift, each grain's above it."""


@dataclass(frozen=True)
class MeasuredGrains:
    """Values with normal errors."""

    values: Array
    errors: Array

    def log_densities(self, minimum: float, sigma: Array, shift: Array) -> tuple[Array, Array]:
        at_minimum, above = np.empty(len(self.values)), np.empty((len(sigma), len(self.values)))
        _convolved(self.values - minimum, self.errors, sigma, shift, at_minimum, above)
        return at_minimum, above


@exact
def _log_normal_cdf(z: float) -> float:
    log_odds = normal_log_odds(z)
    return min(log_odds, 0.0) - vlog(1 + vexp(-abs(log_odds)))


@compiled
def _convolved(excess: Array, error: Array, sigma: Array, shift: Array, at: Array, above: Array) -> None:
    """The two terms of Galbraith (2005, section 6.11), for grains that lie `excess` above the minimum."""
    for i in range(len(excess)):
        at[i] = -0.5 * (excess[i] / error[i]) ** 2 - vlog(error[i]) - LOG_ROOT_2PI
    for j in range(len(sigma)):
        sd, mode, row = sigma[j], shift[j], above[j]
        constant = _log_normal_cdf(mode / sd) + LOG_ROOT_2PI
        for i in range(len(excess)):
            variance = sd**2 + error[i] ** 2
            score = (mode * error[i] / sd + excess[i] * sd / error[i]) / math.sqrt(variance)
            untruncated = -0.5 * ((excess[i] - mode) ** 2 / variance + vlog(variance))
            row[i] = untruncated + _log_normal_cdf(score) - constant


@dataclass(frozen=True)
class CountedGrains:
    """Spontaneous and induced tracks. The working scale is the log of their ratio.

    Given their sum the spontaneous tracks are binomial, so small counts and zeros need no approximation.
    """

    spontaneous: Array
    induced: Array

    @cached_property
    def values(self) -> Array:
        return np.log((self.spontaneous + 0.5) / (self.induced + 0.5))

    @cached_property
    def errors(self) -> Array:
        return np.sqrt(1 / (self.spontaneous + 0.5) + 1 / (self.induced + 0.5))

    def log_densities(self, minimum: float, sigma: Array, shift: Array) -> tuple[Array, Array]:
        edges, at_minimum, peaks, heights = self._tabulated(minimum)
        scores = (shift[:, np.newaxis] - edges) / sigma[:, np.newaxis]
        beyond = np.exp(log_ndtr(scores) - log_ndtr(shift / sigma)[:, np.newaxis])
        masses = np.maximum(-np.diff(beyond, append=0.0), 0)
        return at_minimum, peaks + np.log(masses @ heights + 1e-300)

    def _tabulated(self, minimum: float) -> tuple[Array, Array, Array, Array]:
        """Cells above the minimum, and each grain's likelihood in them. The last table is kept."""
        if minimum not in self._last:
            step = self.errors.min() / _CELLS_PER_ERROR
            top = max(np.max(self.values + np.minimum(_REACH * self.errors, _REACH / 2)) - minimum, step)
            step = max(step, top / _MOST_CELLS)
            edges = np.concatenate([[0], step * np.geomspace(1 / 64, 4, 24), np.arange(5 * step, top, step)])
            logs = self._log_binomial(minimum + np.append((edges[:-1] + edges[1:]) / 2, edges[-1]))
            peaks = logs.max(axis=0)
            self._last.clear()
            self._last[minimum] = (
                edges,
                self._log_binomial(np.array([minimum]))[0],
                peaks,
                np.exp(logs - peaks),
            )
        return self._last[minimum]

    @cached_property
    def _last(self) -> dict[float, tuple[Array, Array, Array, Array]]:
        return {}

    def _log_binomial(self, log_ratios: Array) -> Array:
        totals = self.spontaneous + self.induced
        ways = gammaln(totals + 1) - gammaln(self.spontaneous + 1) - gammaln(self.induced + 1)
        return ways + np.outer(log_ratios, self.spontaneous) - np.outer(np.logaddexp(0, log_ratios), totals)
