"""Truncation to a box, by drawing the rows that it hid (Rao, Lin & Dunson 2016).

The Dirichlet prior is on the clusters' shares of the rows that were seen, so that no cluster can hide from
the data altogether. Summing over a cluster's hidden rows must then give 1 / P(seen) for each of its n seen
ones. With N rows in all, that turns its factor in the partition prior from Gamma(N + offset) into

    Gamma(n + offset) Gamma(N) / Gamma(n).

Every move treats the hidden rows as it does the others, and adds the log ratio of those two factors.
A hidden row has the errors and gaps of a seen one taken at random (Melchior & Goulding 2018).
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from unmix.numerics.arrays import Array
from unmix.numerics.compiling import apart, inner
from unmix.numerics.multinormal import MISSING
from unmix.numerics.triangular import solve, squared_distance
from unmix.samplers.multivariate.state import UNPLACED, Buffers, Clusters, Indices, RowState
from unmix.samplers.multivariate.student import draw_latent
from unmix.samplers.multivariate.variates import accepts, draw_error, draw_normal


class HiddenRows(NamedTuple):
    """The box's two corners, and room in which the next hidden rows are gathered."""

    box: Array
    values: Array
    label: Indices


@inner
def log_hidden_factor(size: float, hidden: float, offset: float, most: int) -> float:
    """Of a cluster with `size` rows, the `hidden` ones included. It may have `most` for each one seen."""
    seen = size - hidden
    if hidden == 0:
        return 0.0
    if size > most * seen:
        return -np.inf
    return math.lgamma(seen + offset) - math.lgamma(seen) + math.lgamma(size) - math.lgamma(size + offset)


@inner
def log_hidden_change(size: float, hidden: float, offset: float, most: int, step: float) -> float:
    """In that factor, when `step` seen rows join the cluster."""
    return log_hidden_factor(size + step, hidden, offset, most) - log_hidden_factor(
        size, hidden, offset, most
    )


@inner
def rows_held(rows: RowState) -> int:
    """How many there are, seen or hidden. The room after them is UNPLACED."""
    held = len(rows.observed)
    while held < len(rows.label) and rows.label[held] != UNPLACED:
        held += 1
    return held


@inner
def first_rows(rows: RowState, count: int) -> RowState:
    """The same arrays, but loops over the labels stop at `count`."""
    values, observed, noise, label, latent, log_stray, log_density, doubt, gap, distance = rows
    return RowState(
        values, observed, noise, label[:count], latent, log_stray, log_density, doubt, gap, distance
    )


@inner
def _is_hidden(rng: Generator, point: Array, noise: Array, box: Array, matrix: Array, error: Array) -> bool:
    """Whether a row with this true value is measured outside the box."""
    row, is_outside = int(rng.random() * len(noise)), False
    if len(noise):
        draw_error(rng, noise[row], matrix, error)
    for a in range(len(point)):
        if not len(noise) or noise[row, a] < MISSING:
            measured = point[a] + error[a] if len(noise) else point[a]
            is_outside |= not box[0, a] <= measured <= box[1, a]
    return is_outside


@apart
def redraw_hidden(
    rng: Generator,
    offset: float,
    most: int,
    mass: float,
    clusters: Clusters,
    rows: RowState,
    hidden: HiddenRows,
    space: Buffers,
) -> int:
    """Offer each cluster new hidden rows: a Poisson process, whose rate is `mass` times its weight.

    That is their law but for the factor above, which makes the acceptance ratio. The moments must then be
    recounted, and the latent weights redrawn. Returns how many rows there now are.
    """
    n, d, df, used = len(rows.observed), len(clusters.shape), clusters.df[0], 0
    held = rows_held(rows)
    for j in range(clusters.occupied[0]):
        first, seen, clock = used, space.sizes[j] - clusters.hidden[j], mass * space.weight[j]
        while used - first <= (most - 1) * seen:
            clock += math.log(rng.random())
            if clock < 0:
                break
            point = hidden.values[used]
            spread = 1 / math.sqrt(draw_latent(rng, df, 0.0, 0.0))
            for a in range(d):
                point[a] = spread * draw_normal(rng)
            solve(clusters.whitener[j], point)
            for a in range(d):
                point[a] += clusters.mean[j, a]
            hidden.label[used] = j
            used += _is_hidden(rng, point, rows.noise, hidden.box, space.matrices[0], space.vectors[0])
        count = float(used - first)
        before = log_hidden_factor(space.sizes[j], clusters.hidden[j], offset, most)
        if not accepts(rng, log_hidden_factor(seen + count, count, offset, most) - before):
            used = first
            for i in range(n, held):
                if rows.label[i] == j:
                    for a in range(d):
                        hidden.values[used, a] = rows.values[i, a]
                    hidden.label[used] = j
                    used += 1
    for i in range(n + used, held):
        rows.label[i] = UNPLACED
    for i in range(used):
        j = rows.label[n + i] = hidden.label[i]
        rows.distance[n + i] = squared_distance(clusters.whitener[j], hidden.values[i], clusters.mean[j])
        for a in range(d):
            rows.values[n + i, a] = hidden.values[i, a]
    return n + used
