"""A chain on a latent model's posterior, which tunes its normal approximation as it warms up."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np

from unmix.latent import moves
from unmix.latent.laplace import LaplaceApproximation, laplace_approximation
from unmix.latent.likelihoods import Data, Tilted, log_likelihoods, nominal_seconds
from unmix.latent.processes import ProcessPrior
from unmix.numerics.arrays import Array
from unmix.samplers.driver import Block

_WINDOWS = (30, 60, 120)  # sweeps between one approximation and the next
_BATCH = 5  # sweeps between changes of the step
_ACCEPTANCE = 0.75
_LONGEST_STEP = 0.8
_ANGLES = (1.6, 6.0)  # a quarter turn suits a near-normal posterior; bent ridges need longer paths
_CURVATURES = (5, 12)  # states over which each approximation averages its second derivatives


@dataclass(frozen=True)
class LatentPosterior:
    """A likelihood, the prior of its coefficients, and the log prior of each noise level."""

    data: Data
    prior: ProcessPrior
    level_prior: Array

    def private(self) -> "LatentPosterior":
        """A copy that another thread may use."""
        return LatentPosterior(
            self.data._replace(scratch=np.zeros_like(self.data.scratch)), self.prior, self.level_prior
        )

    def log_likelihood(self, level: int, point: Array) -> float:
        return log_likelihoods(self.data, level, point[np.newaxis])[0][0]

    def curvature(self, level: int, point: Array, steps: Array) -> tuple[Array, Array]:
        """The log likelihood's gradient, and minus its second derivatives by differences over `steps`."""
        values, gradients = log_likelihoods(self.data, level, np.vstack([point, point + np.diag(steps)]))
        slopes = (gradients[0] - gradients[1:]) / steps[:, np.newaxis]
        slopes[~np.isfinite(values[1:])] = 0
        return gradients[0], (slopes + slopes.T) / 2

    def laplace(self, coefficients: Array, hyper: Array, steps: int = 40) -> LaplaceApproximation:
        """The mode that is reached from a start, at the least noise."""
        scales = np.full(len(coefficients), 1e-3)

        def derivatives(point: Array, precisions: Array) -> tuple[Array, Array]:
            gradient, curvature = self.curvature(0, point, 1e-4 * scales)
            scales[:] = (np.abs(np.diag(curvature)) + 1) ** -0.5
            return gradient, _definite(curvature, precisions, flip=1.0)

        value = partial(self.log_likelihood, 0)
        return laplace_approximation(
            value, derivatives, self.prior, coefficients, hyper, steps, tolerance=0.2
        )


def _definite(curvature: Array, precisions: Array, flip: float) -> Array:
    """Replace negative eigenvalues by `flip` times their size, in coordinates of like scale."""
    scales = np.sqrt(np.abs(np.diag(curvature)) + precisions)
    values, vectors = np.linalg.eigh(curvature / np.outer(scales, scales))
    vectors = vectors * scales[:, np.newaxis]
    matrix = (vectors * np.maximum(values, -flip * values)) @ vectors.T
    return matrix + np.diag(1e-12 * np.diag(matrix))


class LatentChain:
    """Follows the driver's `Chain` protocol. `probes` maps a block of draws to further quantities."""

    def __init__(
        self,
        posterior: LatentPosterior,
        laplace: LaplaceApproximation,
        index: int,
        generator: np.random.Generator,
        probes: Callable[[Block], Block] = lambda block: {},
    ) -> None:
        self.work = 0.0
        self.posterior = posterior.private()
        self._generator = generator
        self._probes = probes
        size, hypers = len(laplace.coefficients), len(laplace.hyper)
        self.states = np.zeros((2, moves.VECTORS, size))
        self.states[0, moves.COEFFICIENTS] = laplace.coefficients
        self.states[0, moves.HYPER, :hypers] = laplace.hyper + (-1) ** index * 0.2 * posterior.prior.sd
        self._lowers = np.zeros((2, size, size))
        self._call_seconds = nominal_seconds(posterior.data) + 6e-10 * size**2
        self._factor_seconds = 2e-11 * size**3 + 2e-9 * size**2
        self._hyper_moves = max(hypers, 4)
        self.tuning = moves.Tuning(
            np.eye(size),
            np.zeros((len(posterior.level_prior), size)),
            np.diag(posterior.prior.sd / 4),
            laplace.hyper,
            0.0,
            0.3,
            1.6,
        )

    def warm_up(self) -> Iterator[None]:
        self._approximate(self.states[:1], flip=0.5)
        for window in _WINDOWS:
            seen = []
            for batch in range(window // _BATCH):
                seen.append(self._adapt_step(2 / math.sqrt(batch + 1)))
                yield
            states = np.concatenate(seen)[window // 4 :]
            self._approximate(states, flip=0.2)
            self._aim(states[:, moves.HYPER, : len(self.posterior.prior.sd)])
        for batch in range(8):
            self._adapt_step(1 / math.sqrt(batch + 1))
            yield

    def advance(self, draws: int, thin: int) -> Block:
        states, _ = self.run(draws, thin)
        block = {
            "coefficients": states[:, moves.COEFFICIENTS].copy(),
            "hyper": states[:, moves.HYPER, : len(self.posterior.prior.sd)].copy(),
            "level": states[:, moves.FIGURES, moves.LEVEL].astype(np.int64),
            "log_likelihood": states[:, moves.FIGURES, moves.LOG_LIKELIHOOD].copy(),
        }
        return block | self._probes(block)

    def run(self, draws: int, thin: int) -> tuple[Array, float]:
        """Every `thin`-th state, and the mean acceptance probability of the Hamiltonian paths."""
        sweeps, size = draws * thin, self.states.shape[2]
        normals = self._generator.standard_normal((sweeps, size))
        uniforms = self._generator.random((sweeps, 2 + self._hyper_moves, 3))
        kept, tally = np.empty((draws, moves.VECTORS, size)), np.zeros(2)
        data, prior, level_prior = self.posterior.data, self.posterior.prior, self.posterior.level_prior
        moves.sweep(
            data, prior, level_prior, self.tuning, self.states, self._lowers, normals, uniforms, kept, tally
        )
        self.work += (tally[1] + sweeps * (1 + self._hyper_moves)) * self._call_seconds
        self.work += sweeps * self._hyper_moves * self._factor_seconds
        return kept, tally[0] / sweeps

    def _adapt_step(self, rate: float) -> Array:
        states, acceptance = self.run(_BATCH, 1)
        step = self.tuning.step * math.exp(rate * (acceptance - _ACCEPTANCE))
        normal = step > 0.7 and isinstance(self.posterior.data, Tilted)
        self.tuning = self.tuning._replace(step=min(step, _LONGEST_STEP), angle=_ANGLES[not normal])
        return states

    def _approximate(self, states: Array, flip: float) -> None:
        """Match the likelihood's mean gradient and mean curvature over some states."""
        posterior = self.posterior
        points, size = states[:, moves.COEFFICIENTS], states.shape[2]
        hyper = states[:, moves.HYPER, : len(posterior.prior.sd)].mean(axis=0)
        precisions = np.exp(-posterior.prior.log_variances(hyper))
        steps = 1e-4 / np.sqrt(np.diag(self.tuning.information) + 1)
        if len(states) == 1:  # nothing is known yet about the coefficients' scales
            steps = 1e-4 / np.sqrt(np.abs(np.diag(posterior.curvature(0, points[0], steps / 1e3)[1])) + 1)
        chosen = states[:: math.ceil(len(states) / _CURVATURES[self.tuning.angle > _ANGLES[0]])]
        curvatures = [
            posterior.curvature(int(state[moves.FIGURES, moves.LEVEL]), state[moves.COEFFICIENTS], steps)[1]
            for state in chosen
        ]
        information = _definite(np.mean(curvatures, axis=0), precisions, flip)
        levels = range(len(posterior.level_prior))
        slopes = np.array(
            [log_likelihoods(posterior.data, level, points)[1].mean(axis=0) for level in levels]
        )
        self.tuning = self.tuning._replace(
            information=information, linear=slopes + information @ points.mean(axis=0)
        )
        self.work += (len(chosen) * size + len(levels) * len(points)) * self._call_seconds

    def _aim(self, hypers: Array) -> None:
        """Point the hyperparameters' steps along their spread, shrunk towards the last guess."""
        last = self.tuning.directions @ self.tuning.directions.T
        trust = len(hypers) / (len(hypers) + 12 * len(last))
        covariance = trust * np.cov(hypers.T) + (1 - trust) * last
        self.tuning = self.tuning._replace(
            directions=np.linalg.cholesky(covariance).astype(np.float64),
            anchor=hypers.mean(axis=0),
            redraw=min(trust, 0.8),
        )
