"""Gibbs steps for the rows' labels, given every cluster's weight and parameters.

No cluster may lose its last row here, so the number of clusters stays put. That makes the step the same
for a finite mixture and for a Dirichlet process.
"""

import math

import numpy as np
from numpy.random import Generator

from unmix.base.compiling import inner
from unmix.base.triangular import (
    add_gram,
    as_index,
    assign,
    invert,
    log_determinant,
    solve,
    squared_distance,
    trace_of_product,
)
from unmix.base.vectormath import vlog
from unmix.inference.multivariate.conjugate import draw_gamma, draw_normal
from unmix.inference.multivariate.state import Clusters, Floats, Indices, Rows, Space, absorb
from unmix.model.multinormal import (
    LOG_ROOT_2PI,
    TILE,
    eliminate,
    exponentiate,
    gather,
    score_exact,
    score_noisy,
    substitute,
)

_PARTIAL, _PEAK, _TOTAL, _LEFT, _CHOICE, _OWN = range(6)


@inner
def log_height(whitener: Floats, rounding: Floats) -> float:
    """A component's log density at its mean, averaged over the rounding."""
    total = log_determinant(whitener) - len(whitener) * LOG_ROOT_2PI
    for a in range(len(whitener)):
        for b in range(a + 1):
            total -= 0.5 * rounding[b] * whitener[a, b] ** 2
    return total


@inner
def fill_covariance(whitener: Floats, root: Floats, out: Floats) -> None:
    invert(whitener, root)
    for a in range(len(out)):
        for b in range(a + 1):
            total = 0.0
            for c in range(b + 1):
                total += root[a, c] * root[b, c]
            out[a, b] = out[b, a] = total


@inner
def draw_weights(
    rng: Generator, offset: float, rounding: Floats, clusters: Clusters, weight: Floats, level: Floats
) -> float:
    """Draw the weights, with each cluster's weighted log height. Returns their sum before scaling."""
    total = 0.0
    for j in range(clusters.occupied[0]):
        weight[j] = draw_gamma(rng, clusters.size[j] + offset)
        total += weight[j]
    for j in range(clusters.occupied[0]):
        weight[j] /= total
        level[j] = math.log(weight[j]) + log_height(clusters.whitener[j], rounding)
    return total


@inner
def _choose(rng: Generator, t: int, rows: Rows, chosen: Indices, scores: Floats, lanes: Floats) -> float:
    """Draw each row's cluster from its scores into `lanes`. Returns the change in the rows' gaps."""
    count = len(chosen)
    peak, total, left, choice = lanes[_PEAK], lanes[_TOTAL], lanes[_LEFT], lanes[_CHOICE]
    exponentiate(scores, t, count, peak, total)
    for i in range(count):
        left[i] = rng.random()
    for i in range(count):
        left[i] *= total[i]
        choice[i] = 0.0
        peak[i] += vlog(total[i])
        total[i] = 1 - 1 / total[i]
    for j in range(t - 1):
        score = scores[j]
        for i in range(count):
            left[i] -= score[i]
            choice[i] += 1.0 if left[i] >= 0 else 0.0
    change = 0.0
    for i in range(count):
        row = np.uint32(chosen[i])
        gap = peak[i] - lanes[_OWN, i]
        change += gap - rows.gap[row]
        rows.log_density[row], rows.doubt[row], rows.gap[row] = peak[i], total[i], gap
    return change


@inner
def sweep_exact(rng: Generator, clusters: Clusters, rows: Rows, visit: Indices, space: Space) -> float:
    """Redraw the labels of rows `visit`, which have no errors or gaps. Returns the change in their gaps."""
    t, level, step = clusters.occupied[0], space.numbers[1], space.vectors[0]
    tile, lanes, scores, label = space.tiles[0], space.lanes, space.scores, rows.label
    change = 0.0
    for start in range(0, len(visit), TILE):
        chosen = visit[start : start + TILE]
        gather(rows.values, chosen, tile)
        for j in range(t):
            out = scores[j, : len(chosen)]
            score_exact(
                tile, as_index(0), clusters.mean[j], clusters.whitener[j], level[j], out, lanes[_PARTIAL]
            )
        for i in range(len(chosen)):
            lanes[_OWN, i] = scores[max(label[np.uint32(chosen[i])], 0), i]
        change += _choose(rng, t, rows, chosen, scores, lanes)
        for i in range(len(chosen)):
            row = np.uint32(chosen[i])
            old, new = as_index(label[row]), as_index(lanes[_CHOICE, i])
            if new != old and (old < 0 or clusters.size[old] > 1):
                if old >= 0:
                    absorb(clusters, old, rows.values[row], -1.0, step)
                absorb(clusters, new, rows.values[row], 1.0, step)
                label[row] = new
    return change


@inner
def _draw_true_values(
    rng: Generator, clusters: Clusters, label: Indices, chosen: Indices, space: Space
) -> None:
    """Draw each row's true values, by correcting a draw from its cluster (Matheron's rule)."""
    tile, noise, true = space.tiles[0], space.tiles[1], space.tiles[2]
    system, step = space.system, space.vectors[0]
    d, count = len(step), len(chosen)
    for i in range(count):
        j = label[chosen[i]]
        for a in range(d):
            step[a] = draw_normal(rng)
        solve(clusters.whitener[j], step)
        for a in range(d):
            true[a, i] = clusters.mean[j, a] + step[a]
            error = math.sqrt(noise[a, i]) * draw_normal(rng) if noise[a, i] > 0 else 0.0
            system[d, a, i] = tile[a, i] - true[a, i] - error
            for b in range(a + 1):
                system[a, b, i] = space.covariance[j, a, b]
    eliminate(system, noise, count)
    substitute(system, count)
    for i in range(count):
        covariance = space.covariance[label[chosen[i]]]
        for a in range(d):
            total = true[a, i]
            for b in range(d):
                total += covariance[a, b] * system[d, b, i]
            true[a, i] = total if noise[a, i] > 0 else tile[a, i]


@inner
def sweep_noisy(rng: Generator, clusters: Clusters, rows: Rows, visit: Indices, space: Space) -> float:
    """Like `sweep_exact`, with the true values summed out and then redrawn. Needs `space.covariance`."""
    t, level, step, point = clusters.occupied[0], space.numbers[1], space.vectors[0], space.vectors[1]
    tile, noise, lanes, label = space.tiles[0], space.tiles[1], space.lanes, rows.label
    change = 0.0
    for start in range(0, len(visit), TILE):
        chosen = visit[start : start + TILE]
        gather(rows.observed, chosen, tile)
        gather(rows.noise, chosen, noise)
        for j in range(t):
            # `score_noisy` supplies each row's own normalising constant.
            base = level[j] - log_determinant(clusters.whitener[j]) + len(step) * LOG_ROOT_2PI
            out = space.scores[j, : len(chosen)]
            score_noisy(tile, noise, clusters.mean[j], space.covariance[j], base, out, space.system)
        for i, row in enumerate(chosen):
            j = max(label[row], 0)
            distance = squared_distance(clusters.whitener[j], rows.values[row], clusters.mean[j])
            lanes[_OWN, i] = level[j] - 0.5 * distance
        change += _choose(rng, t, rows, chosen, space.scores, lanes)

        # A cluster's last row must stay, so settle the labels before any true value is drawn.
        staying, before = space.numbers[2], lanes[_OWN]
        for j in range(t):
            staying[j] = clusters.size[j]
        for i, row in enumerate(chosen):
            before[i] = label[row]
            if label[row] < 0 or staying[label[row]] > 1:
                staying[label[row]] -= 1
                label[row] = np.int32(lanes[_CHOICE, i])
                staying[label[row]] += 1
        _draw_true_values(rng, clusters, label, chosen, space)
        for i, row in enumerate(chosen):
            for a in range(len(point)):
                point[a], rows.values[row, a] = rows.values[row, a], space.tiles[2, a, i]
            absorb(clusters, as_index(label[row]), rows.values[row], 1.0, step)
            if before[i] >= 0:
                absorb(clusters, as_index(before[i]), point, -1.0, step)
    return change


@inner
def labelled_log_likelihood(clusters: Clusters, level: Floats, matrix: Floats) -> float:
    """The log-likelihood of the true values with their labels. Adding the rows' gaps sums the labels out."""
    total = 0.0
    for j in range(clusters.occupied[0]):
        whitener = clusters.whitener[j]
        total += clusters.size[j] * level[j]
        total -= 0.5 * clusters.size[j] * squared_distance(whitener, clusters.centre[j], clusters.mean[j])
        assign(matrix, 0.0, whitener)
        add_gram(whitener, 1.0, matrix)
        total -= 0.5 * trace_of_product(matrix, clusters.scatter[j])
    return total
