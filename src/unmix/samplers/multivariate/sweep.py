"""Gibbs steps for the rows' labels, given every cluster's weight and parameters.

No cluster may lose its last row here, so the number of clusters stays put. That makes the step the same
for a finite mixture and for a Dirichlet process.
"""

import math

import numpy as np
from numpy.random import Generator

from unmix.numerics.arrays import Array
from unmix.numerics.compiling import inner
from unmix.numerics.multinormal import (
    LOG_ROOT_2PI,
    TILE,
    eliminate,
    exponentiate,
    gather,
    score_exact,
    score_noisy,
    substitute,
)
from unmix.numerics.triangular import (
    add_gram,
    add_square,
    as_index,
    assign,
    invert,
    log_determinant,
    solve,
    squared_distance,
    trace_of_product,
)
from unmix.numerics.vectormath import vlog
from unmix.samplers.multivariate.ledger import Ledger, enter, post
from unmix.samplers.multivariate.state import Clusters, Indices, Rows, Space
from unmix.samplers.multivariate.variates import draw_gamma, draw_normal, fill_uniform, next_gamma

_PEAK, _TOTAL, _POINT, _CHOICE, _OWN, _LABEL = range(6)
_WIDEST_GAP = 1e6  # a wild row in the wrong cluster must not wipe out the digits of the running total


@inner
def log_height(whitener: Array, rounding: Array) -> float:
    """A component's log density at its mean, averaged over the rounding."""
    total = log_determinant(whitener) - len(whitener) * LOG_ROOT_2PI
    for a in range(len(whitener)):
        for b in range(a + 1):
            total -= 0.5 * rounding[b] * whitener[a, b] ** 2
    return total


@inner
def fill_covariance(whitener: Array, root: Array, out: Array) -> None:
    invert(whitener, root)
    for a in range(len(out)):
        for b in range(a + 1):
            out[a, b] = 0.0
    add_square(root, 1.0, out)
    for a in range(len(out)):
        for b in range(a):
            out[b, a] = out[a, b]


@inner
def draw_weights(
    rng: Generator,
    offset: float,
    rounding: Array,
    clusters: Clusters,
    weight: Array,
    level: Array,
    echo: float,
) -> float:
    """Redraw the weights, with each cluster's weighted log height. Returns their sum before scaling."""
    t, shapes, total = clusters.occupied[0], 0.0, 0.0
    for j in range(t):
        shapes += clusters.size[j] + offset
    before = draw_gamma(rng, shapes)
    for j in range(t):
        weight[j] = next_gamma(rng, clusters.size[j] + offset, before * weight[j], echo)
        total += weight[j]
    for j in range(t):
        weight[j] /= total
        level[j] = math.log(weight[j]) + log_height(clusters.whitener[j], rounding)
    return total


@inner
def _choose(rng: Generator, t: int, count: int, scores: Array, lanes: Array) -> None:
    """Draw each row's next cluster from its scores and its label, into `lanes`.

    The clusters share a circle by their probabilities. A row takes a random point of its own cluster's arc
    and moves to the opposite point, so it changes cluster as often as its probabilities allow.
    """
    total, point, choice, label = lanes[_TOTAL], lanes[_POINT], lanes[_CHOICE], lanes[_LABEL]
    exponentiate(scores, t, count, lanes[_PEAK], total)
    fill_uniform(rng, choice[:count])
    for i in range(count):
        point[i] = choice[i] * total[i] if label[i] < 0 else 0.0
    for j in range(t):
        score = scores[j]
        for i in range(count):
            point[i] += score[i] * min(max(label[i] - j + choice[i], 0.0), 1.0)
    for i in range(count):
        point[i] += 0.5 * total[i] if point[i] < 0.5 * total[i] else -0.5 * total[i]
        choice[i] = 0.0
    for j in range(t - 1):
        score = scores[j]
        for i in range(count):
            point[i] -= score[i]
            choice[i] += 1.0 if point[i] >= 0 else 0.0


@inner
def _take_notes(rows: Rows, chosen: Indices, lanes: Array) -> float:
    """Fill in what `Rows` records of a visit. Returns the change in the rows' gaps."""
    peak, total, change = lanes[_PEAK], lanes[_TOTAL], 0.0
    for i in range(len(chosen)):
        peak[i] += vlog(total[i])
        total[i] = 1 - 1 / total[i]
    for i in range(len(chosen)):
        row, gap = np.uint32(chosen[i]), min(peak[i] - lanes[_OWN, i], _WIDEST_GAP)
        change += gap - rows.gap[row]
        rows.log_density[row], rows.doubt[row], rows.gap[row] = peak[i], total[i], gap
    return change


@inner
def sweep_exact(
    rng: Generator, clusters: Clusters, rows: Rows, visit: Indices, noting: bool, ledger: Ledger, space: Space
) -> float:
    """Redraw the labels of rows `visit`, which have no errors or gaps.

    If `noting`, it takes notes on them and returns the change in their gaps. Needs `space.numbers[2]` to hold
    the clusters' sizes, and keeps those up to date; the moments wait in `ledger`.
    """
    t, level, sizes, movers = clusters.occupied[0], space.numbers[1], space.numbers[2], space.movers
    tile, lanes, scores, label = space.tiles[0], space.lanes, space.scores, rows.label
    before, after, own = lanes[_LABEL], lanes[_CHOICE], lanes[_OWN]
    change = 0.0
    for start in range(0, len(visit), TILE):
        chosen = visit[start : start + TILE]
        gather(rows.values, chosen, tile)
        for i in range(len(chosen)):
            before[i] = label[np.uint32(chosen[i])]
        for j in range(t):
            out = scores[j, : len(chosen)]
            score_exact(
                tile, as_index(0), clusters.mean[j], clusters.whitener[j], level[j], out, space.partial
            )
        _choose(rng, t, len(chosen), scores, lanes)
        moving = 0
        for i in range(len(chosen)):
            movers[np.uint32(moving)] = i
            moving += after[i] != before[i]
        for i in movers[:moving]:
            row, old, new = np.uint32(chosen[i]), as_index(before[i]), as_index(after[i])
            if old >= 0:
                if sizes[old] == 1:
                    continue
                sizes[old] -= 1
                if enter(ledger, old, rows.values[row], -1.0):
                    post(ledger, clusters, old)
            sizes[new] += 1
            label[row] = new
            if enter(ledger, new, rows.values[row], 1.0):
                post(ledger, clusters, new)
        if noting:
            for i in range(len(chosen)):
                own[i] = scores[np.uint32(label[np.uint32(chosen[i])]), i]
            for i in range(len(chosen)):
                own[i] = lanes[_PEAK, i] + vlog(own[i])
            change += _take_notes(rows, chosen, lanes)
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
def sweep_noisy(
    rng: Generator, clusters: Clusters, rows: Rows, visit: Indices, ledger: Ledger, space: Space
) -> float:
    """Like `sweep_exact`, with the true values summed out and then redrawn. Needs `space.covariance`."""
    t, level, sizes, point = clusters.occupied[0], space.numbers[1], space.numbers[2], space.vectors[1]
    tile, noise, lanes, label = space.tiles[0], space.tiles[1], space.lanes, rows.label
    change = 0.0
    for start in range(0, len(visit), TILE):
        chosen = visit[start : start + TILE]
        gather(rows.observed, chosen, tile)
        gather(rows.noise, chosen, noise)
        for j in range(t):
            # `score_noisy` supplies each row's own normalising constant.
            base = level[j] - log_determinant(clusters.whitener[j]) + len(point) * LOG_ROOT_2PI
            out = space.scores[j, : len(chosen)]
            score_noisy(tile, noise, clusters.mean[j], space.covariance[j], base, out, space.system)
        for i, row in enumerate(chosen):
            lanes[_LABEL, i] = label[row]
        _choose(rng, t, len(chosen), space.scores, lanes)
        for i, row in enumerate(chosen):
            if label[row] < 0 or sizes[label[row]] > 1:
                sizes[label[row]] -= 1
                label[row] = np.int32(lanes[_CHOICE, i])
                sizes[label[row]] += 1
        _draw_true_values(rng, clusters, label, chosen, space)
        for i, row in enumerate(chosen):
            old, new = as_index(lanes[_LABEL, i]), as_index(label[row])
            for a in range(len(point)):
                point[a], rows.values[row, a] = rows.values[row, a], space.tiles[2, a, i]
            if enter(ledger, new, rows.values[row], 1.0):
                post(ledger, clusters, new)
            if old >= 0 and enter(ledger, old, point, -1.0):
                post(ledger, clusters, old)
            distance = squared_distance(clusters.whitener[new], rows.values[row], clusters.mean[new])
            lanes[_OWN, i] = level[new] - 0.5 * distance
        change += _take_notes(rows, chosen, lanes)
    return change


@inner
def labelled_log_likelihood(clusters: Clusters, level: Array, matrix: Array) -> float:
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
