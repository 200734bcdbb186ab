"""A normal approximation to the posterior about any state, for a block of its coordinates.

Its precision is the empirical Fisher information of the rows, plus the curvature of the prior.
"""

import math
from typing import Any

import numpy as np

from unmix.numerics.arrays import Array
from unmix.numerics.compiling import inner
from unmix.numerics.memory import square
from unmix.numerics.triangular import cholesky, log_determinant, solve, solve_transposed
from unmix.priors.components import FIXED, LOG_2PI, OWN, SHARED, ComponentPrior, add_prior_geometry
from unmix.samplers.reversible_jump.likelihood import differentiate
from unmix.samplers.reversible_jump.state import Model, State, Workspace, evaluation_cost, refresh

ALL: Any = np.int64(-1)
"""In place of a component: every one of them, as for a shared parameter."""


@inner
def choose_block(prior: ComponentPrior, state: State, work: Workspace, first: int, second: int) -> int:
    """List the coordinates of two components, or of everything if `first` is ALL. Returns their number.

    Component 0 stands for the background's weight and the shared parameters.
    """
    size, kinds = 0, prior.kinds[state.head.structure]
    for a in range(len(kinds)):
        for j in range(state.head.k + 1):
            is_free = kinds[a] == OWN if j else kinds[a] == SHARED or (a == 0 and prior.background[0] > 0)
            if is_free and (first == ALL or j in (first, second)):
                work.block[size, 0], work.block[size, 1] = j if kinds[a] == OWN else ALL, a
                size += 1
    return size


@inner
def _gradient_of_rows(model: Model, work: Workspace, state: State, size: int) -> None:
    """Fill `scores` with each row's derivative by each coordinate, and `vectors[0]` with their totals."""
    likelihood, kinds, inverse = model.likelihood, model.prior.kinds[state.head.structure], work.rows[1]
    free = 0
    for kind in kinds[1:]:
        free += kind != FIXED
    for i in range(len(inverse)):
        inverse[i] = 1 / state.total[i]
    for c in range(size):
        scores, owner, a = work.scores[c], work.block[c, 0], work.block[c, 1]
        for i in range(len(scores)):
            scores[i] = 0.0
        for j in range(1 if owner == ALL else owner, (state.head.k if owner == ALL else owner) + 1):
            slot, weight = state.slot[j], math.exp(state.theta[j, 0])
            density, derivatives = work.density[slot], work.derivative[slot]
            if a > 0 and not work.is_differentiated[slot]:
                differentiate(
                    likelihood, state.theta[j], kinds, density, work.points, work.rows[0], derivatives
                )
                work.is_differentiated[slot] = True
                work.cost[0] += free * evaluation_cost(likelihood) / len(likelihood.terms)
            derivative = derivatives[a]
            for i in range(len(scores)):
                scores[i] += weight * density[i] * inverse[i] * (derivative[i] if a else 1.0)
        total = 0.0
        for i in range(len(scores)):
            total += likelihood.counts[i] * scores[i]
        work.vectors[0, c] = total
    work.cost[0] += size * (60 + len(inverse) / 2)


@inner
def gradient(model: Model, work: Workspace, state: State, size: int) -> None:
    """Leave the gradient of the log posterior in `vectors[0]`. This spoils `metric`."""
    _gradient_of_rows(model, work, state, size)
    metric = square(work.metric, size)
    add_prior_geometry(model.prior, state.theta, state.head.k, work.block[:size], work.vectors[0], metric)


@inner
def linearise(model: Model, work: Workspace, state: State, size: int) -> None:
    """Leave the precision's Cholesky factor L in `metric`, and L^-1 times the gradient in `vectors[0]`."""
    _gradient_of_rows(model, work, state, size)
    normaliser, metric, root = model.likelihood.normaliser, square(work.metric, size), work.rows[0]
    rows = len(normaliser)
    for i in range(rows):
        root[i] = math.sqrt(model.likelihood.counts[i])
    for c in range(size):
        scores = work.scores[c]
        common = scores[rows]
        if len(scores) > rows + 1:
            for i in range(rows):
                scores[i] += common - scores[normaliser[i]]
        for i in range(rows):
            scores[i] = root[i] * (scores[i] - common)
        for d in range(c + 1):
            total, others = 0.0, work.scores[d]
            for i in range(rows):
                total += scores[i] * others[i]
            metric[c, d] = total
    work.cost[0] += size * (rows / 2 + size * (10 + rows / 20 + size / 20))
    add_prior_geometry(model.prior, state.theta, state.head.k, work.block[:size], work.vectors[0], metric)
    cholesky(metric)
    solve(metric, work.vectors[0])


@inner
def draw_move(factor: Array, mean: Array, drift: float, noise: float, rng: Any, move: Array) -> None:
    """Draw `move` so that L' move is normal, with the mean `drift` x `mean` and the sd `noise`."""
    for c in range(len(factor)):
        move[c] = drift * mean[c] + noise * rng.standard_normal()
    solve_transposed(factor, move)


@inner
def log_density_of_move(factor: Array, mean: Array, drift: float, noise: float, move: Array) -> float:
    """The density of `draw_move`."""
    squares = 0.0
    for c in range(len(factor)):
        entry = -drift * mean[c]
        for d in range(c, len(factor)):
            entry += factor[d, c] * move[d]
        squares += entry * entry
    return log_determinant(factor) - len(factor) * (math.log(noise) + LOG_2PI / 2) - squares / (2 * noise**2)


@inner
def displace(model: Model, work: Workspace, size: int, move: Array, times: float) -> None:
    """Add a multiple of `move` to the block's coordinates in the proposal, and refresh what that changes."""
    theta, block = work.trial.theta, work.block
    for j in range(work.trial.head.k + 1):
        is_changed = False
        for c in range(size):
            if block[c, 0] == j or (block[c, 0] == ALL and j > 0):
                theta[j, block[c, 1]] += times * move[c]
                is_changed |= block[c, 1] > 0
        if is_changed:
            refresh(model.likelihood, work, j)
