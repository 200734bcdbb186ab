"""Gibbs steps for the rows' labels, given every cluster's weight and parameters.

Only a known cluster may lose its last row here, so the number of clusters stays put. That makes the step the
same for a finite mixture and for a Dirichlet process. The strays take the place after the last cluster.
"""

import math

import numpy as np
from numpy.random import Generator

from unmix.numerics.arrays import Array
from unmix.numerics.compiling import apart, inner
from unmix.numerics.multinormal import (
    LOG_ROOT_2PI,
    TILE,
    eliminate,
    exponentiate,
    gather,
    score_exact,
    score_noisy,
    substitute,
    to_student,
)
from unmix.numerics.triangular import (
    add_square,
    as_index,
    invert,
    log_determinant,
    solve,
    squared_distance,
)
from unmix.numerics.vectormath import vlog
from unmix.priors.multinormal import NormalWishartPrior
from unmix.samplers.multivariate.conjugate import log_height, log_normal_likelihood
from unmix.samplers.multivariate.moments import MomentBuffer, enter, flush
from unmix.samplers.multivariate.state import STRAY, Buffers, Clusters, Indices, RowState
from unmix.samplers.multivariate.student import ready_latent_weight
from unmix.samplers.multivariate.truncation import log_hidden_change
from unmix.samplers.multivariate.variates import (
    accepts,
    draw_error,
    draw_gamma,
    draw_normal,
    fill_uniform,
    next_gamma,
)

_PEAK, _TOTAL, _POINT, _CHOICE, _OWN, _LABEL, _STRETCH, _SHIFT = range(8)
_FARTHEST = 1e100  # a squared distance
_WIDEST_GAP = 1e6  # a wild row in the wrong cluster must not wipe out the digits of the running total


@apart
def fill_covariance(whitener: Array, root: Array, out: Array) -> None:
    invert(whitener, root)
    for a in range(len(out)):
        for b in range(a + 1):
            out[a, b] = 0.0
    add_square(root, 1.0, out)
    for a in range(len(out)):
        for b in range(a):
            out[b, a] = out[a, b]


@apart
def draw_weights(
    rng: Generator,
    prior: NormalWishartPrior,
    offset: float,
    clusters: Clusters,
    space: Buffers,
    correlation: float,
) -> float:
    """Redraw the weights, and set the levels and sizes. Returns the sum of the weights before scaling."""
    t, weight, strays = clusters.occupied[0], space.weight, clusters.strays[0] + prior.stray_concentration
    shapes = strays
    for j in range(t):
        shapes += clusters.size[j] + offset
    before = draw_gamma(rng, shapes)
    total = weight[t] = draw_gamma(rng, strays) if strays > 0 else 0.0
    for j in range(t):
        weight[j] = next_gamma(rng, clusters.size[j] + offset, before * weight[j], correlation)
        total += weight[j]
    for j in range(t):
        weight[j] /= total
        space.level[j] = math.log(weight[j]) + log_height(clusters.whitener[j], prior.rounding)
        space.sizes[j] = clusters.size[j]
    weight[t] /= total
    space.level[t], space.sizes[t] = math.log(max(weight[t], 1e-300)), clusters.strays[0]
    return total


@inner
def _load_labels(prior: NormalWishartPrior, rows: RowState, chosen: Indices, t: int, space: Buffers) -> int:
    """Put the rows' places in `lanes`, and score them as strays. Returns how many places there are."""
    for i in range(len(chosen)):
        label = rows.label[np.uint32(chosen[i])]
        space.lanes[_LABEL, i] = t if label == STRAY else label
    if prior.stray_concentration == 0:
        return t
    for i in range(len(chosen)):
        space.scores[t, i] = space.level[t] + rows.log_stray[np.uint32(chosen[i])]
    return t + 1


@inner
def _choose(rng: Generator, t: int, count: int, scores: Array, lanes: Array) -> None:
    """Draw each row's next cluster from its scores and its label, into `lanes`.

    The clusters share a circle by their probabilities. A row takes a random point of its own cluster's arc
    and moves to the opposite point, so it changes cluster as often as its probabilities allow (an antithetic
    Gibbs step; Suwa & Todo 2010).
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
def _may_move(
    rng: Generator, known: int, most: int, offset: float, size: Array, hidden: Array, old: int, new: int
) -> bool:
    """Whether a row that has drawn another label may take it. `hidden` has an entry for each cluster."""
    t, log_ratio = len(hidden), 0.0
    if old < 0:
        return True
    if known <= old < t and size[old] == 1:
        return False
    if old < t and hidden[old] > 0:
        log_ratio += log_hidden_change(size[old], hidden[old], offset, most, -1.0)
    if new < t and hidden[new] > 0:
        log_ratio += log_hidden_change(size[new], hidden[new], offset, most, 1.0)
    return log_ratio >= 0 or accepts(rng, log_ratio)


@inner
def _take_notes(rows: RowState, chosen: Indices, lanes: Array) -> float:
    """Fill in what `RowState` records of a visit. Returns the change in the rows' gaps."""
    peak, total, change = lanes[_PEAK], lanes[_TOTAL], 0.0
    for i in range(len(chosen)):
        peak[i] += vlog(total[i])
        total[i] = 1 - 1 / total[i]
    for i in range(len(chosen)):
        row, gap = np.uint32(chosen[i]), min(peak[i] - lanes[_OWN, i], _WIDEST_GAP)
        change += gap - rows.gap[row]
        rows.log_density[row], rows.doubt[row], rows.gap[row] = peak[i], total[i], gap
    return change


@apart
def sweep_exact(
    rng: Generator,
    prior: NormalWishartPrior,
    offset: float,
    clusters: Clusters,
    rows: RowState,
    visit: Indices,
    noting: bool,
    buffer: MomentBuffer,
    space: Buffers,
) -> float:
    """Redraw the labels of rows `visit`, which have no errors or gaps.

    If `noting`, it takes notes on them and returns the change in their gaps. The moments wait in `buffer`.
    Latent weights are summed out, so `update_latent_weights` must follow, and renews the moments itself.
    """
    t, level, count, movers = clusters.occupied[0], space.level, space.sizes, space.movers
    tile, lanes, scores, label = space.tiles[0], space.lanes, space.scores, rows.label
    before, after, own = lanes[_LABEL], lanes[_CHOICE], lanes[_OWN]
    change, df = 0.0, clusters.df[0]
    student = df < np.inf
    for start in range(0, len(visit), TILE):
        chosen = visit[start : start + TILE]
        gather(rows.values, chosen, tile)
        for j in range(t):
            out, base = scores[j, : len(chosen)], 0.0 if student else level[j]
            score_exact(tile, as_index(0), clusters.mean[j], clusters.whitener[j], base, out, space.partial)
            if student:
                to_student(out, df, len(tile), level[j], space.distances[j])
        _choose(rng, _load_labels(prior, rows, chosen, t, space), len(chosen), scores, lanes)
        moving = 0
        for i in range(len(chosen)):
            movers[np.uint32(moving)] = i
            moving += after[i] != before[i]
        for i in movers[:moving]:
            row, old, new = np.uint32(chosen[i]), as_index(before[i]), as_index(after[i])
            if not _may_move(
                rng, prior.known, prior.most_per_seen, offset, count, clusters.hidden[:t], old, new
            ):
                after[i] = old
                continue
            if old >= 0:
                count[old] -= 1
                if not student and old < t and enter(buffer, old, rows.values[row], -1.0):
                    flush(buffer, clusters, old)
            count[new] += 1
            label[row] = new if new < t else STRAY
            if not student and new < t and enter(buffer, new, rows.values[row], 1.0):
                flush(buffer, clusters, new)
        if student:
            for i in range(len(chosen)):
                rows.distance[np.uint32(chosen[i])] = space.distances[np.uint32(after[i]), i]
        if noting:
            for i in range(len(chosen)):
                own[i] = scores[np.uint32(after[i]), i]
            for i in range(len(chosen)):
                own[i] = lanes[_PEAK, i] + vlog(own[i]) if after[i] < t else level[t]
            change += _take_notes(rows, chosen, lanes)
    clusters.strays[0] = count[t]
    return change


@apart
def _draw_true_values(
    rng: Generator, clusters: Clusters, rows: RowState, chosen: Indices, space: Buffers
) -> None:
    """Draw each row's true values, by correcting a draw from its cluster (Matheron's rule).

    A stray has no true values in the model. It gets its observed ones plus fresh errors, and a standard
    normal in each gap, as a pseudo-prior (Carlin & Chib 1995).
    """
    tile, noise, true, label, error = (
        space.tiles[0],
        space.noise,
        space.tiles[1],
        rows.label,
        space.vectors[1],
    )
    system, step, stretch = space.system, space.vectors[0], space.lanes[_STRETCH]
    d, count = len(step), len(chosen)
    for i in range(count):
        j, spread = max(label[chosen[i]], 0), math.sqrt(stretch[i])
        for a in range(d):
            step[a] = spread * draw_normal(rng)
        solve(clusters.whitener[j], step)
        draw_error(rng, rows.noise[chosen[i]], space.matrices[0], error)
        for a in range(d):
            true[a, i] = clusters.mean[j, a] + step[a] if label[chosen[i]] >= 0 else tile[a, i] + error[a]
            system[d, a, i] = tile[a, i] - true[a, i] - error[a]
            for b in range(a + 1):
                system[a, b, i] = stretch[i] * space.covariance[j, a, b]
    eliminate(system, noise, count)
    substitute(system, count)
    for i in range(count):
        if label[chosen[i]] == STRAY:
            continue
        covariance = space.covariance[label[chosen[i]]]
        for a in range(d):
            total = 0.0
            for b in range(d):
                total += covariance[a, b] * system[d, b, i]
            true[a, i] = true[a, i] + stretch[i] * total if noise[a, i] > 0 else tile[a, i]


@apart
def sweep_noisy(
    rng: Generator,
    prior: NormalWishartPrior,
    offset: float,
    clusters: Clusters,
    rows: RowState,
    visit: Indices,
    buffer: MomentBuffer,
    space: Buffers,
) -> float:
    """Like `sweep_exact`, but given the latent weights, with the true values summed out and then redrawn.

    Needs `space.covariance`.
    """
    t, level, count, point = clusters.occupied[0], space.level, space.sizes, space.vectors[1]
    tile, noise, lanes, label = space.tiles[0], space.noise, space.lanes, rows.label
    change, student, stretch = 0.0, clusters.df[0] < np.inf, lanes[_STRETCH]
    shift, d = lanes[_SHIFT], len(point)
    for start in range(0, len(visit), TILE):
        chosen = visit[start : start + TILE]
        gather(rows.observed, chosen, tile)
        gather(rows.noise, chosen, noise)
        for i in range(len(chosen)):
            stretch[i], shift[i] = 1.0, _FARTHEST
        for j in range(t * student):
            out = space.scores[j, : len(chosen)]
            score_noisy(
                tile, noise, stretch, clusters.mean[j], space.covariance[j], level[j], out, space.system
            )
            for i in range(len(out)):
                shift[i] = min(shift[i], -space.system[d, d, i])
        for i, row in enumerate(chosen):
            shift[i] = (
                ready_latent_weight(rng, clusters.df[0], rows, as_index(row), shift[i]) if student else 0.0
            )
            stretch[i] = 1 / rows.latent[row]
        for j in range(t):
            # `score_noisy` supplies each row's own normalising constant.
            base = level[j] - log_determinant(clusters.whitener[j]) + len(point) * LOG_ROOT_2PI
            out = space.scores[j, : len(chosen)]
            score_noisy(tile, noise, stretch, clusters.mean[j], space.covariance[j], base, out, space.system)
            for i in range(len(out)):
                out[i] += shift[i]
        _choose(rng, _load_labels(prior, rows, chosen, t, space), len(chosen), space.scores, lanes)
        for i, row in enumerate(chosen):
            old, new = as_index(lanes[_LABEL, i]), as_index(lanes[_CHOICE, i])
            if old != new and _may_move(
                rng, prior.known, prior.most_per_seen, offset, count, clusters.hidden[:t], old, new
            ):
                count[max(old, 0)] -= old >= 0
                count[new] += 1
                label[row] = new if new < t else STRAY
        _draw_true_values(rng, clusters, rows, chosen, space)
        for i, row in enumerate(chosen):
            old, new = as_index(lanes[_LABEL, i]), as_index(label[row])
            for a in range(len(point)):
                point[a], rows.values[row, a] = rows.values[row, a], space.tiles[1, a, i]
            lanes[_OWN, i] = level[t]
            if new >= 0:
                rows.distance[row] = squared_distance(
                    clusters.whitener[new], rows.values[row], clusters.mean[new]
                )
                lanes[_OWN, i] = level[new] - 0.5 * rows.distance[row]
            if not student and new >= 0 and enter(buffer, new, rows.values[row], 1.0):
                flush(buffer, clusters, new)
            if not student and 0 <= old < t and enter(buffer, old, point, -1.0):
                flush(buffer, clusters, old)
        change += _take_notes(rows, chosen, lanes)
    clusters.strays[0] = count[t]
    return change


@inner
def labelled_log_likelihood(clusters: Clusters, level: Array, matrix: Array) -> float:
    """The normal log-likelihood of the true values with their labels. Adding the gaps sums the labels out."""
    total = clusters.strays[0] * level[clusters.occupied[0]]
    for j in range(clusters.occupied[0]):
        total += log_normal_likelihood(clusters, j, level[j], matrix)
    return total
