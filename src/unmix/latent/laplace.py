"""The posterior mode, and the evidence by Laplace's approximation. Chains start at that mode.

This follows Rasmussen & Williams (2006, sections 3.4 and 5.5), in the coefficients and not the function.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from unmix.latent.processes import ProcessPrior
from unmix.numerics.arrays import Array
from unmix.numerics.line_search import backtrack

_HYPER_STEP = 0.7  # at most, in units of each hyperparameter's prior standard deviation


class LaplaceApproximation(NamedTuple):
    coefficients: Array
    hyper: Array
    log_evidence: float


def laplace_approximation(
    log_likelihood: Callable[[Array], float],
    derivatives: Callable[[Array, Array], tuple[Array, Array]],
    prior: ProcessPrior,
    coefficients: Array,
    hyper: Array,
    steps: int = 60,
    tolerance: float = 0.05,
) -> LaplaceApproximation:
    """Alternate Newton steps on the coefficients with scoring steps on the hyperparameters' evidence.

    `derivatives` takes the coefficients and their prior precisions, and returns the log likelihood's
    gradient and a non-negative definite information matrix.
    """
    identity = np.eye(len(coefficients))
    move = np.zeros_like(hyper)
    pace = np.ones_like(hyper)
    for _ in range(steps):
        hyper = hyper + move
        log_variances = prior.log_variances(hyper)
        sd = np.exp(log_variances / 2)
        gradient, information = derivatives(coefficients, sd**-2)
        precision = information * np.outer(sd, sd) + identity
        covariance = np.linalg.inv(precision)
        scaled = coefficients / sd
        pull = gradient * sd - scaled
        step = covariance @ pull
        gain = step @ pull / 2
        share = _uphill_share(log_likelihood, sd, scaled, step)
        scaled = scaled + share * step
        coefficients = scaled * sd
        previous = move
        move, hyper_gain = _scoring_step(prior, hyper, scaled, identity - covariance)
        pace = np.where(move * previous < 0, pace / 2, np.minimum(1.3 * pace, 1))  # damps a zigzag
        move = pace * move * (share > 0.1)
        if gain + hyper_gain * pace.min(initial=1) < tolerance:
            break
    volume = np.linalg.slogdet(precision)[1] / 2
    log_joint = log_likelihood(coefficients) - scaled @ scaled / 2 + prior.log_density(hyper)
    return LaplaceApproximation(coefficients, hyper, log_joint - volume)


def _uphill_share(log_likelihood: Callable[[Array], float], sd: Array, scaled: Array, step: Array) -> float:
    def log_posterior(point: Array) -> float:
        return log_likelihood(point * sd) - float(point @ point) / 2

    before = log_posterior(scaled)
    return backtrack(lambda share: log_posterior(scaled + share * step) >= before)


def _scoring_step(prior: ProcessPrior, hyper: Array, scaled: Array, learned: Array) -> tuple[Array, float]:
    """A Fisher scoring step on the evidence, and the gain that it promises."""
    slopes = prior.slopes(hyper)
    gradient = slopes @ (scaled**2 - np.diag(learned)) / 2 - (hyper - prior.mean) / prior.sd**2
    information = slopes @ (learned * (learned + np.outer(scaled, scaled))) @ slopes.T / 3
    step = np.linalg.solve(information + np.diag(prior.sd**-2), gradient)
    overshoot = np.max(np.abs(step) / prior.sd, initial=0) / _HYPER_STEP
    return step / max(1.0, overshoot), float(step @ gradient) / 2
