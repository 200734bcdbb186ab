"""The coefficients of a multinomial logit for the weights, given the components' densities at each row.

It is Hamiltonian Monte Carlo (Neal 2011), whose mass matrix is the empirical Fisher information at the mode.
A trajectory is accepted with exp(-change in energy). The coefficients are components x columns of the design.
In each column they are normal about 0, with one of two sds that are equally probable.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import minimize
from scipy.special import softmax

from unmix.numerics.arrays import Array
from unmix.numerics.compiling import compiled
from unmix.numerics.vectormath import vexp, vlog

_WARM_UP = 40  # trajectories
_DURATION = 1.8  # a quarter turn, in a normal posterior, takes 1.57
_FIRST_STEP, _MOST_STEPS = 0.5, 32
_JITTER = (0.6, 1.4)  # of the step
_ACCEPTANCE, _TUNING_GAIN = 0.8, 0.3
_CALL_COST, _VALUE_COST = 2e-5, 2e-9  # nominal seconds for a gradient, and for each value in it


class LogitRows(NamedTuple):
    """`matrix` is groups x columns, with an intercept, and `scatters` is 2 x columns.

    The rows are counted in cells, each of which has a `group` and a `place` in the table of densities.
    """

    matrix: Array
    scatters: Array
    group: NDArray[np.intp]
    place: NDArray[np.intp]
    counts: Array


@compiled
def _log_likelihood(rows: LogitRows, logs: Array, density: Array, slopes: Array) -> float:
    """Fill in its `slopes` in the groups' log weights, `logs`, which become the weights."""
    value, k = 0.0, logs.shape[1]
    for weights in logs:
        top, total = weights[0], 0.0
        for j in range(k):
            top = max(top, weights[j])
        for j in range(k):
            weights[j] = vexp(max(weights[j] - top, -100.0))
            total += weights[j]
        for j in range(k):
            weights[j] /= total
    for i in range(len(rows.counts)):
        group, place, total = rows.group[i], rows.place[i], 0.0
        for j in range(k):
            total += logs[group, j] * density[place, j]
        value += rows.counts[i] * vlog(total)
        for j in range(k):
            slopes[group, j] += rows.counts[i] * logs[group, j] * (density[place, j] / total - 1)
    return value


class LogitChain:
    """It starts at the mode under a typical `density`, which is places x components.

    `table` has the coefficients, and `work` counts nominal seconds.
    """

    def __init__(self, rows: LogitRows, density: Array, rng: np.random.Generator) -> None:
        self._rows, self._rng, self.work, k = rows, rng, 0.0, density.shape[1]

        def loss(flat: Array) -> tuple[float, Array]:
            value, gradient = self._log_posterior(flat.reshape(k, -1), density)
            return -value, -gradient.ravel()

        mode = minimize(loss, np.zeros(k * rows.matrix.shape[1]), jac=True, method="L-BFGS-B").x
        self.table = mode.reshape(k, -1)
        self._root, self._step = np.linalg.inv(np.linalg.cholesky(self._metric(density))), _FIRST_STEP
        for _ in range(_WARM_UP):
            self._step = min(1.0, self._step * math.exp(_TUNING_GAIN * (self.advance(density) - _ACCEPTANCE)))

    def advance(self, density: Array) -> float:
        """One trajectory. Returns its chance of being accepted."""
        table, momentum = self.table, self._rng.standard_normal(self.table.size)
        step, (value, gradient) = (
            self._step * self._rng.uniform(*_JITTER),
            self._log_posterior(table, density),
        )
        before = value - momentum @ momentum / 2
        for _ in range(min(math.ceil(_DURATION / step), _MOST_STEPS)):
            momentum += step / 2 * (self._root @ gradient.ravel())
            table = table + step * (momentum @ self._root).reshape(table.shape)
            value, gradient = self._log_posterior(table, density)
            momentum += step / 2 * (self._root @ gradient.ravel())
        after = value - momentum @ momentum / 2
        chance = math.exp(min(after - before, 0.0)) if math.isfinite(after) else 0.0
        if self._rng.random() < chance:
            self.table = table
        return chance

    def _log_posterior(self, table: Array, density: Array) -> tuple[float, Array]:
        """With its gradient."""
        rows, slopes = self._rows, np.zeros((len(self._rows.matrix), len(table)))
        value = _log_likelihood(rows, rows.matrix @ table.T, density, slopes)
        priors = -len(table) * np.log(rows.scatters) - np.square(table).sum(axis=0) / (2 * rows.scatters**2)
        prior = np.logaddexp(*priors)
        precision = np.sum(np.exp(priors - prior) / rows.scatters**2, axis=0)
        self.work += _CALL_COST + _VALUE_COST * len(table) * (2 * len(rows.counts) + rows.matrix.size / 4)
        return value + float(prior.sum()), slopes.T @ rows.matrix - precision * table

    def _metric(self, density: Array) -> Array:
        matrix, scatters, group, place, counts = self._rows
        weights = softmax(matrix @ self.table.T, axis=1)[group]
        joint = weights * density[place] + 1e-300
        scores = (joint / joint.sum(axis=1, keepdims=True) - weights).T
        blocks = [
            [np.bincount(group, counts * a * b, len(matrix)) * matrix.T @ matrix for a in scores]
            for b in scores
        ]
        return np.block(blocks) + np.diag(np.tile(1 / scatters.prod(axis=0), len(scores)))
