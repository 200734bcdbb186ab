"""The leave-one-out log score, from the rows' log densities under the posterior draws."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import logsumexp, softmax

from unmix.numerics.arrays import Array
from unmix.results.text import counted

_HEAVY_TAIL = 0.7  # the Pareto shape past which no practical number of draws is enough


@dataclass(frozen=True, repr=False)
class LeaveOneOut:
    """The log density of each of the `n` rows, as predicted from the others. Higher is better.

    `pointwise` has the rows that the fit keeps, which stand for `counts` rows each. `unreliable` counts
    those that sway the posterior so much that their terms are probably too high.
    """

    n: int
    pointwise: Array
    counts: Array
    unreliable: int

    @property
    def score(self) -> float:
        return self.n * float(np.average(self.pointwise, weights=self.counts))

    @property
    def standard_error(self) -> float:
        variance = np.average((self.pointwise - self.score / self.n) ** 2, weights=self.counts)
        return self.n * math.sqrt(variance / self.counts.sum())

    def __sub__(self, other: "LeaveOneOut") -> "LeaveOneOut":
        """The gain over another fit to the same rows, whose error is far less than that of either."""
        if self.n != other.n or not np.array_equal(self.counts, other.counts):
            raise ValueError("Leave-one-out scores can be compared only between fits to the same rows.")
        unreliable = max(self.unreliable, other.unreliable)
        return replace(self, pointwise=self.pointwise - other.pointwise, unreliable=unreliable)

    def to_dict(self) -> dict[str, Any]:
        return {"score": self.score, "standard_error": self.standard_error, "unreliable": self.unreliable}

    def __repr__(self) -> str:
        doubt = f" It is unreliable for {counted(self.unreliable, 'row')}." if self.unreliable else ""
        return f"Leave-one-out log score: {self.score:,.1f} +- {self.standard_error:,.1f}.{doubt}"


def left_out_scores(blocks: Iterable[Array], power: float) -> tuple[Array, NDArray[np.bool_]]:
    """Each row's score and whether it is unreliable, from blocks of log densities as draws x rows.

    By Pareto-smoothed importance sampling (Vehtari et al. 2024): without a row, a draw counts
    1 / its likelihood.
    """
    scores, is_unreliable = [], []
    for block in blocks:
        logs = np.sort(block.T, axis=1)[:, ::-1]
        weights, tail_shape = pareto_smoothed(np.exp(power * (logs[:, -1:] - logs)))
        scores.append(logsumexp(logs, axis=1, b=weights) - np.log(weights.sum(axis=1)))
        limit = min(1 - 1 / math.log10(max(len(block), 2)), _HEAVY_TAIL)
        is_unreliable.append(tail_shape > limit)
    return np.concatenate(scores), np.concatenate(is_unreliable)


def pareto_smoothed(weights: Array) -> tuple[Array, Array]:
    """Rows of rising weights, with the largest replaced by quantiles of a generalised Pareto law.

    Returns that law's shape too, as the mean over a grid of the profile likelihood (Zhang & Stephens 2009).
    """
    size = math.ceil(min(weights.shape[1] / 5, 3 * math.sqrt(weights.shape[1])))
    excess = weights[:, -size:] - weights[:, -size - 1 : -size]
    quartile, shapes = excess[:, int(size / 4 + 0.5) - 1], np.zeros(len(weights))
    # Even weights need no smoothing, and where a few dwarf the rest no law can be fitted.
    stands_out = weights[:, -1] > 3 * weights.mean(axis=1)
    fitted = stands_out & (quartile > 1e-100)
    shapes[stands_out & (weights[:, -size - 1] < 1e-100)] = np.inf
    excess, points = excess[fitted], 30 + int(math.sqrt(size))
    offsets = 1 - np.sqrt(points / (np.arange(points) + 0.5))
    grid = 1 / excess[:, -1:] + offsets / (3 * quartile[fitted, np.newaxis])
    shape = np.transpose([np.log1p(-theta[:, np.newaxis] * excess).mean(axis=1) for theta in grid.T])
    theta = np.sum(grid * softmax(size * (np.log(-grid / shape) - shape - 1), axis=1), axis=1, keepdims=True)
    shape = np.log1p(-theta * excess).mean(axis=1, keepdims=True)
    scale, shape = -shape / theta, (size * shape + 5) / (size + 10)  # shrunk a little towards 0.5
    with np.errstate(over="ignore"):
        quantiles = scale * np.expm1(-shape * np.log1p(-(np.arange(size) + 0.5) / size)) / shape
    weights = weights.copy()
    weights[fitted, -size:] = weights[fitted, -size - 1 : -size] + np.minimum(quantiles, excess[:, -1:])
    shapes[fitted] = shape[:, 0]
    return weights, shapes
