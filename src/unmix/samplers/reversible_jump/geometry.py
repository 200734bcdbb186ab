"""A normal approximation to the posterior about any state, for a block of its coordinates.

Its precision is the empirical Fisher information of the rows, plus the curvature of the prior.
"""

import math
from typing import Any

import numpy as np

from unmix.numerics.arrays import Array
from unmix.numerics.compiling import apart, inner
from unmix.numerics.memory import square
from unmix.numerics.triangular import cholesky, log_determinant, solve, solve_transposed
from unmix.priors.components import FIXED, LOG_2PI, OWN, SHARED, ComponentPrior, add_prior_geometry
from unmix.samplers.reversible_jump.likelihood import differentiate, run_of
from unmix.samplers.reversible_jump.state import Model, State, Workspace, evaluation_cost, refresh

ALL: Any = np.int64(-1)
"""In place of a component: every one of them, as for a shared parameter."""

_STRETCH = 512  # rows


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
def _differentiate(model: Model, work: Workspace, state: State, j: int) -> None:
    """Find the derivatives of component `j`, which are kept for as long as it does not change."""
    likelihood, kinds, slot = model.likelihood, model.prior.kinds[state.head.structure], state.slot[j]
    if not work.is_differentiated[slot]:
        density, out = work.density[slot], work.derivative[slot]
        differentiate(likelihood, state.theta[j], kinds, density, work.points, work.rows[0], out)
        work.is_differentiated[slot] = True
        for kind in kinds[1:]:
            work.cost[0] += (kind != FIXED) * evaluation_cost(likelihood) / len(likelihood.terms)


@apart
def _gradient_of_rows(model: Model, work: Workspace, state: State, size: int) -> None:
    """Fill `scores` with each row's derivative by each coordinate, and `vectors[0]` with their totals."""
    likelihood, inverse = model.likelihood, work.rows[1]
    for i in range(len(inverse)):
        inverse[i] = 1 / state.total[i]
    for c in range(size):
        scores, owner, a = work.scores[c], work.block[c, 0], work.block[c, 1]
        r = run_of(likelihood, a)
        for i in range(len(scores)):
            scores[i] = 0.0
        for j in range(1 if owner == ALL else owner, (state.head.k if owner == ALL else owner) + 1):
            weight, density = math.exp(state.theta[j, 0]), work.density[state.slot[j]]
            derivative = work.derivative[state.slot[j]][a]
            if a:
                _differentiate(model, work, state, j)
            if r < 0:
                for i in range(len(scores)):
                    scores[i] += weight * density[i] * inverse[i] * (derivative[i] if a else 1.0)
            else:
                pattern = likelihood.pattern_of[r]
                for i in range(len(scores)):
                    scores[i] += weight * density[i] * inverse[i] * derivative[pattern[i]]
        work.vectors[0, c] = _dot(likelihood.counts, scores)
    work.cost[0] += size * (60 + len(inverse) * (1.0 if len(likelihood.runs) else 0.5))


@apart
def _gradient_of_patterns(model: Model, work: Workspace, state: State, size: int) -> None:
    """The same totals, from each component's expected rows in each pattern."""
    likelihood, block, totals = model.likelihood, work.block, work.vectors[0]
    expected, by_pattern = work.rows[1], work.scores[0]
    for c in range(size):
        totals[c] = 0.0
    for j in range(0 if model.prior.background[0] else 1, state.head.k + 1):
        weight, density, rows = math.exp(state.theta[j, 0]), work.density[state.slot[j]], 0.0
        for i in range(len(expected)):
            expected[i] = likelihood.counts[i] * weight * density[i] / state.total[i]
            rows += expected[i]
        tallied = -1
        for c in range(size):
            if block[c, 0] != j and not (block[c, 0] == ALL and j):
                continue
            r = run_of(likelihood, block[c, 1])
            if r < 0:
                totals[c] += rows
                continue
            table, pattern = by_pattern[: likelihood.runs[r, 2]], likelihood.pattern_of[r]
            if r != tallied:
                tallied = r
                _differentiate(model, work, state, j)
                for i in range(len(table)):
                    table[i] = 0.0
                for i in range(len(expected)):
                    table[pattern[i]] += expected[i]
            totals[c] += _dot(table, work.derivative[state.slot[j]][block[c, 1]])
        work.cost[0] += len(expected) + likelihood.pattern_of.size


@inner
def _dot(first: Array, second: Array) -> float:
    total = 0.0
    for i in range(len(first)):
        total += first[i] * second[i]
    return total


@apart
def _cross_products(scores: Array, rows: int, metric: Array) -> None:
    """The lower triangle of scores scores'. Rows are taken in stretches that stay in the cache."""
    for first in range(0, rows, _STRETCH):
        end = min(first + _STRETCH, rows)
        for c in range(len(metric)):
            own, out = scores[c][first:end], metric[c]
            for d in range(0 if first else c + 1):
                out[d] = 0.0
            for d in range(0, c - 2, 4):  # four at once, which share the loads of `own`
                p, q = scores[d][first:end], scores[d + 1][first:end]
                r, s = scores[d + 2][first:end], scores[d + 3][first:end]
                with_p = with_q = with_r = with_s = 0.0
                for i in range(len(own)):
                    with_p, with_q = with_p + own[i] * p[i], with_q + own[i] * q[i]
                    with_r, with_s = with_r + own[i] * r[i], with_s + own[i] * s[i]
                out[d], out[d + 1] = out[d] + with_p, out[d + 1] + with_q
                out[d + 2], out[d + 3] = out[d + 2] + with_r, out[d + 3] + with_s
            for d in range(c + 1 - (c + 1) % 4, c + 1):
                out[d] += _dot(own, scores[d][first:end])


@inner
def gradient(model: Model, work: Workspace, state: State, size: int) -> None:
    """Leave the gradient of the log posterior in `vectors[0]`. This spoils `metric`."""
    if len(model.likelihood.runs):
        _gradient_of_patterns(model, work, state, size)
    else:
        _gradient_of_rows(model, work, state, size)
    metric = square(work.metric, size)
    add_prior_geometry(model.prior, state.theta, state.head.k, work.block[:size], work.vectors[0], metric)


@apart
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
    _cross_products(work.scores, rows, metric)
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
