"""The coefficients of a multinomial logit for the weights, given the components' densities at each row.

It is Hamiltonian Monte Carlo (Neal 2011), whose mass matrix is the empirical Fisher information at the mode.
The coefficients are components x columns of the design. In each column they are normal about 0, with one of
two sds that are equally probable.
"""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize
from scipy.special import logsumexp, softmax

from unmix.numerics.arrays import Array

_WARM_UP = 40  # trajectories
_DURATION = 1.8  # a quarter turn, in a normal posterior, takes 1.57
_FIRST_STEP, _MOST_STEPS = 0.5, 16
_ACCEPTANCE, _TUNING_GAIN = 0.8, 0.3


class LogitRows(NamedTuple):
    """`matrix` is columns x rows, with an intercept, and `scatters` is 2 x columns."""

    matrix: Array
    counts: Array
    scatters: Array

    def residuals(self, table: Array, density: Array) -> tuple[Array, Array]:
        """Each row's log-likelihood, and its slope in each log weight. `density` is components x rows."""
        weights = softmax(table @ self.matrix, axis=0)
        joint = weights * density + 1e-300
        total = joint.sum(axis=0)
        return np.log(total), joint / total - weights

    def log_posterior(self, table: Array, density: Array) -> tuple[float, Array]:
        """With its gradient."""
        logs, residuals = self.residuals(table, density)
        priors = -len(table) * np.log(self.scatters) - np.square(table).sum(axis=0) / (2 * self.scatters**2)
        precision = np.sum(softmax(priors, axis=0) / self.scatters**2, axis=0)
        gradient = (self.counts * residuals) @ self.matrix.T - precision * table
        return float(self.counts @ logs + logsumexp(priors, axis=0).sum()), gradient


class LogitChain:
    """It starts at the mode under these typical densities."""

    def __init__(self, rows: LogitRows, density: Array, rng: np.random.Generator) -> None:
        self._rows, self._rng, shape = rows, rng, (len(density), len(rows.matrix))

        def loss(flat: Array) -> tuple[float, Array]:
            value, gradient = rows.log_posterior(flat.reshape(shape), density)
            return -value, -gradient.ravel()

        self.table = minimize(loss, np.zeros(math.prod(shape)), jac=True, method="L-BFGS-B").x.reshape(shape)
        residuals = rows.residuals(self.table, density)[1]
        blocks = [[rows.counts * a * b * rows.matrix @ rows.matrix.T for a in residuals] for b in residuals]
        metric = np.block(blocks) + np.diag(np.tile(1 / rows.scatters.prod(axis=0), len(density)))
        self._root, self._step = np.linalg.inv(np.linalg.cholesky(metric)), _FIRST_STEP
        for _ in range(_WARM_UP):
            self._step = min(1.0, self._step * math.exp(_TUNING_GAIN * (self.advance(density) - _ACCEPTANCE)))

    def advance(self, density: Array) -> float:
        """One trajectory. Returns its chance of being accepted."""
        momentum = self._rng.standard_normal(self.table.size)
        (first, _), *_, (last, table) = self._leapfrog(momentum, density)
        chance = math.exp(min(last - first, 0.0)) if math.isfinite(last) else 0.0
        if self._rng.random() < chance:
            self.table = table
        return chance

    def _leapfrog(self, momentum: Array, density: Array) -> Iterator[tuple[float, Array]]:
        """The joint log density and the coefficients, at the start and after each step."""
        table, step = self.table, self._step * self._rng.uniform(0.6, 1.4)
        for leap in range(1 + min(math.ceil(_DURATION / step), _MOST_STEPS)):
            value, gradient = self._rows.log_posterior(table, density)
            kick = step / 2 * self._root @ gradient.ravel()
            momentum = momentum + kick * bool(leap)
            yield value - float(momentum @ momentum) / 2, table
            momentum = momentum + kick
            table = table + step * (momentum @ self._root).reshape(table.shape)
