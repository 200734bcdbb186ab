"""The rows whose labels a bridge sums out, and their likelihood.

They are the rows of the clusters that move, and a random share of the others that thins out away from the
site. Given that choice, a resting cluster's density at a row counts by the chance that the row was taken.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from unmix.numerics.arrays import Array
from unmix.numerics.compiling import inner
from unmix.numerics.multinormal import LOG_ROOT_2PI, TILE, exponentiate, gather, score_exact
from unmix.numerics.triangular import as_index, log_determinant
from unmix.numerics.vectormath import vexp, vlog
from unmix.priors.multinormal import ComponentPrior
from unmix.samplers.multivariate.bridge.site import Site
from unmix.samplers.multivariate.state import SLOTS, Clusters, Indices, Rows, Space
from unmix.samplers.multivariate.sweep import log_height
from unmix.samplers.multivariate.variates import fill_uniform

# A row's chance is so many times the share that the site would have of it, with so many times its variance.
_GENEROSITY, _WIDENING = 3.0, 2.5
_NOTHING = -1e300


class Patch(NamedTuple):
    """`usual` is a log density at every row, which must not follow the state.

    For each of the `members`, `thinning` is the log chance that a resting cluster would give it up, and
    `backdrop` the log of that times their density. `order` lists the resting clusters and then the moving
    ones. A `weight` is in rows: they are the independent gamma variables whose shares are Dirichlet.
    """

    usual: Array
    members: Indices
    labels: Indices
    thinning: Array
    backdrop: Array
    order: Indices
    is_moving: Indices
    weight: Array


def new_patch(usual: Array, most: int) -> Patch:
    rows, clusters = np.zeros((2, most + TILE), np.int32), np.zeros((2, SLOTS), np.int32)
    return Patch._make([usual, *rows, *np.zeros((2, most + TILE)), *clusters, np.zeros(SLOTS)])


@inner
def take_members(rng: Generator, site: Site, rows: Rows, patch: Patch, space: Space) -> int:
    """List the members, with no backdrop yet. Returns their number, or 0 if there are too many."""
    n, count, tile, chance, ticket = len(patch.usual), 0, space.tiles[0], space.lanes[0], space.lanes[1]
    level = math.log(_GENEROSITY * site.size / n) + log_determinant(site.whitener) - len(tile) * LOG_ROOT_2PI
    for start in range(0, n, TILE):
        chosen, label, usual = patch.labels[: min(TILE, n - start)], rows.label[start:], patch.usual[start:]
        for i in range(len(chosen)):
            chosen[i] = start + i
        gather(rows.values, chosen, tile)
        score_exact(tile, as_index(0), site.mean, site.whitener, 0.0, chance[: len(chosen)], space.partial)
        fill_uniform(rng, ticket[: len(chosen)])
        for i in range(len(chosen)):
            chance[i] = min(level + chance[i] / _WIDENING - usual[i], 0.0)
            ticket[i] -= vexp(chance[i])
        for i in range(len(chosen)):
            patch.members[count], patch.thinning[count], patch.backdrop[count] = (
                start + i,
                chance[i],
                _NOTHING,
            )
            count += (ticket[i] < 0) | patch.is_moving[label[i]]
        if count > len(patch.members) - TILE:
            return 0
    return count


@inner
def _score(
    prior: ComponentPrior,
    clusters: Clusters,
    listed: Indices,
    rows: Rows,
    patch: Patch,
    start: int,
    stop: int,
    space: Space,
) -> None:
    """Put the `listed` clusters' weighted densities at some members in `scores`, and then the backdrop.

    They are scaled as `exponentiate` leaves them, with the peaks and totals in `lanes`.
    """
    tile, thinning, backdrop = space.tiles[0], patch.thinning[start:stop], patch.backdrop[start:stop]
    gather(rows.values, patch.members[start:stop], tile)
    for at, j in enumerate(listed):
        out, whitener = space.scores[at, : stop - start], clusters.whitener[j]
        level = math.log(patch.weight[j]) + log_height(whitener, prior.rounding)
        score_exact(tile, as_index(0), clusters.mean[j], whitener, level, out, space.partial)
        if not patch.is_moving[j]:
            for i in range(len(out)):
                out[i] += thinning[i]
    for i in range(stop - start):
        space.scores[len(listed), i] = backdrop[i]
    exponentiate(space.scores, len(listed) + 1, stop - start, space.lanes[0], space.lanes[1])


@inner
def log_likelihood(
    prior: ComponentPrior,
    clusters: Clusters,
    listed: Indices,
    rows: Rows,
    patch: Patch,
    count: int,
    space: Space,
) -> float:
    """Of the members under the backdrop and the `listed` clusters. Resting ones then join the backdrop."""
    total, peak, sums = 0.0, space.lanes[0], space.lanes[1]
    for start in range(0, count, TILE):
        stop = min(start + TILE, count)
        _score(prior, clusters, listed, rows, patch, start, stop, space)
        for i in range(stop - start):
            peak[i] += vlog(sums[i])
            total += peak[i]
        if len(listed) and not patch.is_moving[listed[0]]:
            for i in range(stop - start):
                patch.backdrop[start + i] = peak[i]
    return total


@inner
def draw_labels(
    rng: Generator,
    prior: ComponentPrior,
    clusters: Clusters,
    listed: Indices,
    rows: Rows,
    patch: Patch,
    count: int,
    space: Space,
) -> bool:
    """Give the members labels among the `listed` clusters, unless that would leave one of those empty.

    The clusters' sizes change either way.
    """
    for i in range(count):
        clusters.size[rows.label[patch.members[i]]] -= 1
        patch.backdrop[i] = _NOTHING
    for start in range(0, count, TILE):
        stop = min(start + TILE, count)
        _score(prior, clusters, listed, rows, patch, start, stop, space)
        ticket, choice = space.lanes[0, : stop - start], space.lanes[2]
        fill_uniform(rng, ticket)
        for i in range(len(ticket)):
            ticket[i], choice[i] = ticket[i] * space.lanes[1, i], 0.0
        for at in range(len(listed) - 1):
            score = space.scores[at]
            for i in range(len(ticket)):
                ticket[i] -= score[i]
                choice[i] += 1.0 if ticket[i] >= 0 else 0.0
        for i in range(len(ticket)):
            patch.labels[start + i] = listed[int(choice[i])]
            clusters.size[patch.labels[start + i]] += 1
    for j in listed:
        if clusters.size[j] < 0.5:
            return False
    for i in range(count):
        rows.label[patch.members[i]] = patch.labels[i]
    return True
