"""Galbraith's minimum age model: the maximum likelihood, the profile likelihood and the posterior.

A share of the grains lie at the minimum, and the others follow a normal distribution truncated there. In the
three-parameter model its mode is the minimum. Here it is described by the log of its mean excess over the
minimum, and in the four-parameter model also by its shape, asinh((mode - minimum) / sigma). Those two are
nearly independent in the likelihood, where the mode and sigma lie along a ridge.

The prior is flat for the minimum, Beta(1/2, 1/2) for the share, half-Cauchy for the mean excess with the
grains' spread as its scale, and normal for the shape. A uniform share would put the minimum too high where
few grains lie at it. All but the minimum are integrated out on a grid.
"""

import math
from typing import NamedTuple

import numpy as np
from scipy.special import erfcx, expit, log_expit, logsumexp

from unmix.dating.curves import LogCurve
from unmix.dating.grains import Grains
from unmix.numerics.arrays import Array, evenly
from unmix.numerics.compiling import compiled, inner
from unmix.numerics.vectormath import vexp, vlog

LIMITS = np.array([[-7.0, 4.0], [-3.0, 4.6], [-14.0, 14.0]])
"""Of the log mean excess (in units of the grains' spread), the shape, and the log odds of the share.

The shape's limits are as good as an exponential tail, and as a second point mass.
"""

SHAPE_PRIOR_SD = 1.5
LOWEST = 4.0  # spreads below the lowest grain: the limit of the search, and of the prior

_SEARCH_NODES = (12, 7)
_ZOOM_NODES, _FINAL_NODES = (14, 12, 16), (28, 24, 32)
_ZOOM_MINIMA = 20
_ZOOM_DEPTH = 13.0  # log densities further than this below the top are left outside the grid
_MOST_ZOOMS = 12
_LOWEST_GRAINS = 6  # each may make a narrow peak of its own
_TABLE = 1 << 20  # entries in the largest temporary array
_LEAST_SHARE = 1e-12


class MostLikely(NamedTuple):
    """On the working scale. `mode` and `sigma` are those of the normal distribution before truncation."""

    minimum: float
    share: float
    mode: float
    sigma: float
    log_likelihood: float


class MinimumAgeModel:
    def __init__(self, grains: Grains, parameters: int) -> None:
        self.grains, self.has_shape = grains, parameters == 4
        self.spread = math.hypot(np.std(grains.values), np.median(grains.errors))

    def profile(self) -> tuple[MostLikely, LogCurve]:
        """The highest maximum, and the profile log likelihood of the minimum."""
        from scipy.optimize import minimize_scalar

        nodes, values = LogCurve.of(lambda at: self._given(at).log_likelihood, self._first_nodes())
        top = int(values.argmax())
        low, high = nodes[max(top - 1, 0)], nodes[min(top + 1, len(nodes) - 1)]
        step = minimize_scalar(
            lambda step: -self._given(low + step * (high - low)).log_likelihood,
            bounds=(0, 1),
            options={"xatol": 1e-4},
        ).x
        best = max(
            map(self._given, (nodes[top], low + step * (high - low))), key=lambda at: at.log_likelihood
        )
        nodes, kept = np.unique(np.append(nodes, best.minimum), return_index=True)
        return best, LogCurve(nodes, np.append(values, best.log_likelihood)[kept])

    def posterior(self, profile: LogCurve) -> LogCurve:
        """The log posterior density of the minimum, up to a constant."""
        high = profile.nodes[profile.values > profile.values.max() - _ZOOM_DEPTH]
        minima = np.union1d(high[evenly(len(high), _ZOOM_MINIMA)], profile.nodes[profile.values.argmax()])
        box = LIMITS.copy()
        for _ in range(_MOST_ZOOMS):  # shrink the grid onto the posterior
            axes = self._axes(box, _ZOOM_NODES)
            logs = np.max([self._log_joint(minimum, axes) for minimum in minima], axis=0)
            widths = np.diff(box)
            for axis, places in enumerate(np.nonzero(logs > logs.max() - _ZOOM_DEPTH)):
                if len(nodes := axes[axis]) > 1:
                    first, last, half = places.min(), places.max(), (nodes[1] - nodes[0]) / 2
                    box[axis] = np.clip([nodes[first] - 2 * half, nodes[last] + 2 * half], *LIMITS[axis])
            if np.all(np.diff(box) > 0.75 * widths):
                break
        axes = self._axes(box, _FINAL_NODES)
        nodes = np.union1d(self._first_nodes(), minima[::2])
        return LogCurve.of(lambda minimum: logsumexp(self._log_joint(minimum, axes)), nodes)

    def _first_nodes(self) -> Array:
        """Past the weighted mean the likelihood falls at least as fast as that of one common value."""
        values, errors = self.grains.values, self.grains.errors
        weights = (errors.min() / errors) ** 2
        mean, error = np.average(values, weights=weights), errors.min() / math.sqrt(weights.sum())
        lowest = np.argsort(values + 2 * errors)[:_LOWEST_GRAINS]
        start = values.min() - LOWEST * self.spread
        first = np.min(values + errors)
        guesses = [
            *values[lowest],
            *(first - np.geomspace(2 * errors[lowest[0]], first - start, 6)),
            *np.linspace(values[lowest[0]], mean, 4),
        ]
        ends = start, mean + 8 * error
        nodes = np.unique(np.clip([*guesses, *ends], *ends))
        return nodes[np.diff(nodes, prepend=-np.inf) > 1e-3 * error]

    def _upper_part(self, log_excess: Array, shape: Array) -> tuple[Array, Array]:
        """Its sigma, and how far its mode lies above the minimum."""
        score = np.sinh(shape)
        mean_score = score + math.sqrt(2 / math.pi) / erfcx(-score / math.sqrt(2))
        sigma = self.spread * np.exp(log_excess) / mean_score
        return sigma, sigma * score

    def _given(self, minimum: float) -> MostLikely:
        """The most likely model with this minimum, from the best node of a coarse grid."""
        from scipy.optimize import minimize

        def best_shares(points: Array) -> Array:
            shape = points[1] if self.has_shape else np.zeros(points.shape[1])
            found = np.empty((2, points.shape[1]))
            _best_shares(*self.grains.log_densities(minimum, *self._upper_part(points[0], shape)), found)
            return found

        def value_and_slopes(point: Array) -> tuple[float, Array]:
            steps = 1e-5 * np.eye(len(point))
            losses = -best_shares(point[:, np.newaxis] + np.hstack([0 * steps[:, :1], steps, -steps]))[1]
            return losses[0], (losses[1 : 1 + len(point)] - losses[1 + len(point) :]) / 2e-5

        free = 1 + self.has_shape
        grid = np.reshape(np.meshgrid(*self._axes(LIMITS, _SEARCH_NODES)[:free]), (free, -1))
        start = grid[:, best_shares(grid)[1].argmax()]
        point = minimize(
            value_and_slopes,
            start,
            jac=True,
            method="L-BFGS-B",
            bounds=LIMITS[:free],
            options={"ftol": 1e-12},
        ).x
        share, log_likelihood = best_shares(point[:, np.newaxis])[:, 0]
        sigma, shift = self._upper_part(point[0], point[1] if self.has_shape else np.zeros(()))
        return MostLikely(*map(float, (minimum, round(share, 11), minimum + shift, sigma, log_likelihood)))

    def _axes(self, box: Array, sizes: tuple[int, ...]) -> list[Array]:
        """The middles of equal cells. Without a shape, that axis has one node at 0."""
        axes = [
            low + (high - low) * (np.arange(n) + 0.5) / n for (low, high), n in zip(box, sizes, strict=False)
        ]
        return axes if self.has_shape else [axes[0], np.zeros(1), *axes[2:]]

    def _log_joint(self, minimum: float, axes: list[Array]) -> Array:
        """The log likelihood plus the log prior, on a grid of log mean excess x shape x log odds."""
        log_excess, shape = (each.ravel() for each in np.meshgrid(*axes[:2], indexing="ij"))
        logs = np.empty((len(shape), len(axes[2])))
        size = max(1, _TABLE // len(self.grains.values))
        for start in range(0, len(shape), size):
            part = slice(start, start + size)
            densities = self.grains.log_densities(minimum, *self._upper_part(log_excess[part], shape[part]))
            _log_likelihoods(*densities, expit(axes[2]), logs[part])
        log_prior = -np.logaddexp(log_excess, -log_excess) - 0.5 * (shape / SHAPE_PRIOR_SD) ** 2
        logs += log_prior[:, np.newaxis] + (log_expit(axes[2]) + log_expit(-axes[2])) / 2
        return logs.reshape([len(axis) for axis in axes])


@inner
def _scale(at_minimum: Array, above: Array, first: Array, second: Array) -> float:
    """Set each grain's two densities over the greater of them, and return the sum of the logs taken out."""
    total = 0.0
    for i in range(len(first)):
        top = max(at_minimum[i], above[i])
        first[i], second[i] = vexp(at_minimum[i] - top), vexp(above[i] - top)
        total += top
    return total


@inner
def _log_mixture(first: Array, second: Array, share: float) -> float:
    total = 0.0
    for i in range(len(first)):
        total += vlog(share * first[i] + (1 - share) * second[i])
    return total


@compiled
def _log_likelihoods(at_minimum: Array, above: Array, shares: Array, out: Array) -> None:
    first, second = np.empty(len(at_minimum)), np.empty(len(at_minimum))
    for j in range(len(above)):
        constant = _scale(at_minimum, above[j], first, second)
        for k in range(len(shares)):
            out[j, k] = constant + _log_mixture(first, second, shares[k])


@compiled
def _best_shares(at_minimum: Array, above: Array, out: Array) -> None:
    """Write the most likely share and its log likelihood, which is concave in it, by halving a bracket."""
    first, second = np.empty(len(at_minimum)), np.empty(len(at_minimum))
    for j in range(len(above)):
        constant = _scale(at_minimum, above[j], first, second)
        low, high = _LEAST_SHARE, 1 - _LEAST_SHARE
        while high - low > _LEAST_SHARE:
            share, slope = (low + high) / 2, 0.0
            for i in range(len(first)):
                slope += (first[i] - second[i]) / (share * first[i] + (1 - share) * second[i])
            low, high = (share, high) if slope > 0 else (low, share)
        out[0, j], out[1, j] = low, constant + _log_mixture(first, second, low)
