"""One sampler for every latent model.

A fixed normal approximation to the likelihood, times the prior at the current hyperparameters, gives a
mean and a Cholesky factor that whiten the coefficients. Every move works on the whitened ones, which the
posterior leaves nearly standard normal and independent of the hyperparameters. The approximation affects
only the speed: each move is accepted on the true posterior.

The coefficients move by split Hamiltonian Monte Carlo (Shahbaba et al. 2014), whose normal part is solved
exactly. The hyperparameters move with the whitened coefficients held fixed (Murray & Adams 2010).
With L the Cholesky factor, the whitened posterior is the plain one over the Jacobian det L. So a path with
momentum p, and a move of the hyperparameters h or of the noise level, are accepted with the ratios

    posterior(new) exp(-|p_new|^2 / 2) / (posterior(old) exp(-|p_old|^2 / 2)),
    posterior(new) det L(h_old) q(h_old | h_new) / (posterior(old) det L(h_new) q(h_new | h_old)).
"""

import math
from typing import NamedTuple

from numpy.typing import NDArray

from unmix.latent.algebra import add_multiple, copy, dot, fill
from unmix.latent.likelihoods import Data, score
from unmix.latent.processes import LOG_VARIANCE_FLOOR, ProcessPrior
from unmix.numerics.arrays import Array
from unmix.numerics.compiling import compiled, inner
from unmix.numerics.triangular import assign, cholesky, log_determinant, solve, solve_transposed
from unmix.numerics.vectormath import vexp, vlog

MAX_LEAPFROG_STEPS = 64
_LOGISTIC_SCALE = 0.7
_SHORTEST, _STEP_RANGE = 0.4, 2.8  # of a hyperparameter's step, in its posterior sds
_LONGEST_LEAP, _LEAST_SQUARE = 1.3, 0.03  # times the tuned step; the square of its share is uniform
_PATH_SCATTER = 0.4  # by which a path's angle varies, as a share
VECTORS = 9  # rows of a state's `vectors`, which are:
COEFFICIENTS, GRADIENT, PRECISION, CENTER, WHITE, MOMENTUM, FORCE, HYPER, FIGURES = range(VECTORS)
LEVEL, LOG_LIKELIHOOD, LOG_VOLUME = range(3)  # places in FIGURES


class Tuning(NamedTuple):
    """The log likelihood is near `linear[level] @ c - c @ information @ c / 2`, up to a constant.

    Hyperparameters move along the columns of the lower triangular `directions`, and a share `redraw` of those
    moves are fresh draws about `anchor`. `step` is the angle of one leapfrog step, and `angle` that of a
    whole path.
    """

    information: Array
    linear: Array
    directions: Array
    anchor: Array
    redraw: float
    step: float
    angle: float


@inner
def _factor(prior: ProcessPrior, tuning: Tuning, state: Array, lower: Array) -> None:
    """Set the precisions, the Cholesky factor, and the terms of the posterior that they alone decide."""
    precision, hyper = state[PRECISION], state[HYPER]
    fall = state[FORCE]
    copy(precision, prior.base)
    fill(fall, 0.0)
    assign(lower, 1.0, tuning.information)
    volume = 0.0
    for h in range(len(prior.mean)):
        square = math.exp(2 * hyper[h])
        for i in range(len(precision)):
            precision[i] += hyper[h] * prior.power[h, i]
            fall[i] += square * prior.decay[h, i]
        volume -= 0.5 * ((hyper[h] - prior.mean[h]) / prior.sd[h]) ** 2
    for i in range(len(precision)):
        if prior.tail > 0:
            fall[i] = vlog(1 + prior.tail * fall[i]) / prior.tail
        log_variance = max(precision[i] - fall[i], LOG_VARIANCE_FLOOR)
        precision[i] = vexp(-log_variance)
        volume -= 0.5 * log_variance
        lower[i, i] += precision[i]
    cholesky(lower)
    # The determinant is the Jacobian from whitened to plain coefficients.
    state[FIGURES, LOG_VOLUME] = volume - log_determinant(lower)


@inner
def _center(tuning: Tuning, state: Array, lower: Array) -> None:
    copy(state[CENTER], tuning.linear[int(state[FIGURES, LEVEL])])
    solve(lower, state[CENTER])


@inner
def _place(data: Data, state: Array, lower: Array) -> None:
    """Set the coefficients from the whitened ones, and score them."""
    coefficients = state[COEFFICIENTS]
    for i in range(len(coefficients)):
        coefficients[i] = state[CENTER, i] + state[WHITE, i]
    solve_transposed(lower, coefficients)
    state[FIGURES, LOG_LIKELIHOOD] = score(data, int(state[FIGURES, LEVEL]), coefficients, state[GRADIENT])


@inner
def _log_posterior(state: Array) -> float:
    total = state[FIGURES, LOG_LIKELIHOOD] + state[FIGURES, LOG_VOLUME]
    for i in range(state.shape[1]):
        total -= 0.5 * state[PRECISION, i] * state[COEFFICIENTS, i] ** 2
    return total


@inner
def _copy_state(target: Array, source: Array) -> None:
    for row in range(VECTORS):
        copy(target[row], source[row])


@inner
def _update_momentum(state: Array, lower: Array, time: float) -> None:
    """Apply the force by which the posterior differs from a standard normal."""
    force = state[FORCE]
    for i in range(len(force)):
        force[i] = state[GRADIENT, i] - state[PRECISION, i] * state[COEFFICIENTS, i]
    solve(lower, force)
    for i in range(len(force)):
        state[MOMENTUM, i] += time * (force[i] + state[WHITE, i])


@inner
def _hamiltonian(data: Data, trial: Array, lower: Array, step: float, steps: int) -> float:
    """Move `trial` along a path that is exact for a normal posterior, and return the log acceptance ratio."""
    white, momentum = trial[WHITE], trial[MOMENTUM]
    start = _log_posterior(trial) - 0.5 * dot(momentum, momentum, len(momentum))
    cos, sin = math.cos(step), math.sin(step)
    for taken in range(steps):
        _update_momentum(trial, lower, step if taken else step / 2)
        for i in range(len(white)):
            white[i], momentum[i] = cos * white[i] + sin * momentum[i], cos * momentum[i] - sin * white[i]
        _place(data, trial, lower)
        if not math.isfinite(trial[FIGURES, LOG_LIKELIHOOD]):
            return -math.inf
    _update_momentum(trial, lower, step / 2)
    return _log_posterior(trial) - 0.5 * dot(momentum, momentum, len(momentum)) - start


@inner
def _move_hyper(tuning: Tuning, trial: Array, move: int, redraw: bool, uniform: float) -> float:
    """Move the hyperparameters along one direction, and return the log ratio of the proposal densities."""
    count = len(tuning.anchor)
    if redraw:  # from a logistic law about the anchor, whose tails are heavier than the posterior's
        scores = trial[FORCE, :count]
        for h in range(count):
            scores[h] = trial[HYPER, h] - tuning.anchor[h]
        solve(tuning.directions, scores)
        old, new = scores[move % count] / _LOGISTIC_SCALE, math.log(uniform / (1 - uniform))
        distance = _LOGISTIC_SCALE * (new - old)
        ratio = 2 * math.log(math.cosh(new / 2) / math.cosh(old / 2))
    else:  # steps that avoid zero waste fewer tries than normal ones
        distance, ratio = math.copysign(_SHORTEST + 2 * _STEP_RANGE * abs(uniform - 0.5), uniform - 0.5), 0.0
    for h in range(count):
        trial[HYPER, h] += distance * tuning.directions[h, move % count]
    return ratio


@compiled
def sweep(
    data: Data,
    prior: ProcessPrior,
    level_prior: Array,
    tuning: Tuning,
    states: Array,
    lowers: Array,
    normals: Array,
    uniforms: NDArray,
    kept: Array,
    tally: Array,
) -> None:
    """Run a sweep for each row of `normals`, and copy evenly spaced states into `kept`.

    `states[0]` holds the coefficients, hyperparameters and level, and is updated; `states[1]` and `lowers`
    are room to work in. `uniforms` is sweeps x moves x 3: a path, a change of noise level, and the rest for
    hyperparameters. `tally` gains the paths' acceptance probabilities and their leapfrog steps.
    """
    state, trial = states[0], states[1]
    size, thin = state.shape[1], len(normals) // len(kept)
    now = 0
    _factor(prior, tuning, state, lowers[0])
    _center(tuning, state, lowers[0])
    for i in range(size):
        state[WHITE, i] = -state[CENTER, i]
        add_multiple(state[WHITE], state[COEFFICIENTS, i], lowers[0, i], i + 1)
    _place(data, state, lowers[0])

    for index in range(len(normals)):
        for move in range(uniforms.shape[1]):
            choice, length, coin = (
                uniforms[index, move, 0],
                uniforms[index, move, 1],
                uniforms[index, move, 2],
            )
            _copy_state(trial, state)
            used = now
            if move == 0:
                # Short steps now and then let a chain out of places where the curvature is high.
                step = tuning.step * _LONGEST_LEAP * math.sqrt(_LEAST_SQUARE + choice)
                steps = min(
                    1 + int((1 + _PATH_SCATTER * (2 * length - 1)) * tuning.angle / tuning.step),
                    MAX_LEAPFROG_STEPS,
                )
                copy(trial[MOMENTUM], normals[index])
                ratio = _hamiltonian(data, trial, lowers[now], step, steps)
                tally[0] += math.exp(min(ratio, 0.0)) if math.isfinite(ratio) else 0.0
                tally[1] += steps
            else:
                if move == 1:
                    level = int(state[FIGURES, LEVEL])
                    jump = 1 + int(length * length * (len(level_prior) - 1))
                    proposed = (level + (jump if choice < 0.5 else -jump)) % len(level_prior)
                    if proposed == level:
                        continue
                    trial[FIGURES, LEVEL] = proposed
                    ratio = level_prior[proposed] - level_prior[level]
                else:
                    used, ratio = 1 - now, _move_hyper(tuning, trial, move, choice < tuning.redraw, length)
                    _factor(prior, tuning, trial, lowers[used])
                _center(tuning, trial, lowers[used])
                _place(data, trial, lowers[used])
                ratio += _log_posterior(trial) - _log_posterior(state)
            if math.log(coin) < ratio < math.inf:
                _copy_state(state, trial)
                now = used
        if (index + 1) % thin == 0:
            _copy_state(kept[index // thin], state)
