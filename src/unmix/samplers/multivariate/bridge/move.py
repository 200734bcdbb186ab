"""One try at a bridge: choose a site and the clusters that move, follow the path, and judge its end."""

import math
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from unmix.numerics.arrays import Array
from unmix.numerics.compiling import compiled, inner
from unmix.numerics.triangular import as_index, assign, cholesky
from unmix.priors.multinormal import ComponentPrior, log_mean_prior
from unmix.priors.partitions import PartitionPrior
from unmix.samplers.multivariate.bridge.patch import Patch, draw_labels, log_likelihood, take_members
from unmix.samplers.multivariate.bridge.path import BIRTH, DEATH, STAY, Movers, Path, glide
from unmix.samplers.multivariate.bridge.site import (
    Site,
    draw_newborn,
    log_newborn_density,
    log_wishart,
    overlap,
    site_at,
    unlikeness,
)
from unmix.samplers.multivariate.state import (
    Clusters,
    Rows,
    Space,
    copy_cluster,
    copy_clusters,
    pick,
    relabel,
)
from unmix.samplers.multivariate.variates import accepts, draw_gamma

AT_SITE = 3.0
"""The unlikeness at which a cluster is as likely to count as being at a site as not."""


class Outcome(NamedTuple):
    """`ticks` are left. `site` is -1 if they ran out first. The log ratio leaves out the sites' rates."""

    ticks: int
    site: int
    kind: int
    moved: bool
    log_ratio: float
    rows: int
    clusters: int
    steps: int


@inner
def _site_odds(
    prior: ComponentPrior, site: Site, clusters: Clusters, j: int, patch: Patch, matrix: Array
) -> float:
    """The odds that cluster j is picked as being at the site, against none being there."""
    return (AT_SITE / (unlikeness(prior, site, clusters, j, patch.weight[j], matrix) + 0.1)) ** 6


@inner
def _moving_chance(
    site: Site, reach: float, guest: int, clusters: Clusters, j: int, patch: Patch, matrices: Array
) -> float:
    """High if cluster j overlaps the site. Tiny clusters rest.

    A guest pushes small clusters about most, and they are cheap to move. A stay takes those of like size.
    """
    weight = patch.weight[j]
    ratio = site.size / weight
    stake = (
        reach
        * overlap(site, clusters, j, matrices)
        * (ratio / weight if guest >= 0 else min(ratio, 1 / ratio))
    )
    return stake / (stake + 1) * weight**2 / (weight**2 + 4)


@inner
def _pick_guest(
    rng: Generator,
    prior: ComponentPrior,
    offset: float,
    site: Site,
    clusters: Clusters,
    patch: Patch,
    matrix: Array,
) -> int:
    """Draw the weights, and pick the cluster that is at the site, or else the first free slot."""
    t = clusters.occupied[0]
    guest, total = t, 1.0
    for j in range(t):
        patch.weight[j] = draw_gamma(rng, clusters.size[j] + offset)
        odds = _site_odds(prior, site, clusters, j, patch, matrix)
        total += odds
        guest = j if rng.random() * total < odds else guest
    return guest


@inner
def _line_up(
    rng: Generator,
    site: Site,
    reach: float,
    guest: int,
    listed: int,
    clusters: Clusters,
    patch: Patch,
    matrices: Array,
) -> int:
    """Put the first `listed` clusters in `order`, with any guest last. Returns how many rest."""
    resting, first_moving = 0, listed
    if guest >= 0:
        first_moving -= 1
        patch.order[first_moving], patch.is_moving[guest] = guest, True
    for j in range(listed):
        if j != guest:
            patch.is_moving[j] = rng.random() < _moving_chance(
                site, reach, guest, clusters, j, patch, matrices
            )
            first_moving -= patch.is_moving[j]
            patch.order[first_moving if patch.is_moving[j] else resting] = j
            resting += 1 - patch.is_moving[j]
    return resting


@inner
def _log_end(
    prior: ComponentPrior,
    partition: PartitionPrior,
    site: Site,
    reach: float,
    guest: int,
    listed: int,
    present: bool,
    clusters: Clusters,
    patch: Patch,
    matrices: Array,
) -> float:
    """The log prior at one end of a path, times the chance of the choices that would start a path there."""
    matrix, factor = matrices[0], matrices[2]
    assign(factor, 1.0, clusters.shape)
    cholesky(factor)
    total, picked, all_odds = partition.log_v[listed - (not present)], 1.0, 1.0
    for j in range(listed):
        weight = patch.weight[j]
        total -= 0.5 * math.log(weight)  # a path moves its square root
        if j == guest and not present:
            total += log_newborn_density(prior, site, clusters, j, weight, matrix)
            continue
        if guest >= 0:
            odds = _site_odds(prior, site, clusters, j, patch, matrix)
            picked, all_odds = odds if j == guest else picked, all_odds + odds
        if patch.is_moving[j]:
            total += (
                partition.offset * math.log(weight) - weight + log_mean_prior(prior.mean, clusters.mean[j])
            )
            if not prior.shared:
                total += log_wishart(clusters.pooling[0], factor, prior.block, clusters.whitener[j], matrix)
            if j != guest:
                total += math.log(_moving_chance(site, reach, guest, clusters, j, patch, matrices))
    return total + math.log(picked / all_odds)


@compiled
def try_bridge(
    rng: Generator,
    prior: ComponentPrior,
    partition: PartitionPrior,
    sites: Site,
    rates: Array,
    ticks: int,
    path: Path,
    clusters: Clusters,
    trial: Clusters,
    seen: Clusters,
    rows: Rows,
    patch: Patch,
    movers: Movers,
    space: Space,
) -> Outcome:
    """Spend ticks until one calls for a path, and try that.

    A tick picks a site and a kind of path by `rates`, their distribution function. A birth needs the site
    to be empty, and a death needs a cluster there. `seen` gets that cluster as it was when present, with its
    weight as its size. After a move the clusters' moments must be counted afresh.
    """
    t, matrix = clusters.occupied[0], space.matrices[0]
    while True:
        if ticks == 0:
            return Outcome(0, -1, 0, False, -np.inf, 0, 0, 0)
        ticks -= 1
        at = pick(rates, rng.random() * rates[-1])
        site, kind = site_at(sites, at // 3), at % 3
        guest = _pick_guest(rng, prior, partition.offset, site, clusters, patch, matrix)
        change = (kind == BIRTH) - (kind == DEATH)
        if kind == STAY or (guest == t) == (kind == BIRTH):
            break
    refused = Outcome(ticks, at // 3, kind, False, -np.inf, 0, 0, 0)
    if partition.log_v[t + change] == -np.inf:
        return refused
    guest, listed = -1 if kind == STAY else guest, t + (kind == BIRTH)
    copy_clusters(clusters, trial)
    if kind == BIRTH:
        patch.weight[t], trial.size[t] = draw_newborn(rng, prior, site, trial, t, matrix), 0.0
    resting = _line_up(rng, site, path.reach, guest, listed, trial, patch, space.matrices)
    count = take_members(rng, site, rows, patch, space)
    if resting == listed or count == 0:
        return refused

    log_likelihood(prior, trial, patch.order[:resting], rows, patch, count, space)
    moving, log_ratio, steps = patch.order[resting:listed], 0.0, 0
    for end in range(2):
        if end:
            gained, steps = glide(
                rng, prior, partition.offset, site, kind, path, trial, moving, rows, patch, count, movers
            )
            log_ratio -= gained
        present = kind != (DEATH if end else BIRTH)
        height = log_likelihood(
            prior, trial, moving[: len(moving) - (not present)], rows, patch, count, space
        )
        height += _log_end(
            prior, partition, site, path.reach, guest, listed, present, trial, patch, space.matrices
        )
        log_ratio += height if end else -height
        if present and guest >= 0:
            copy_cluster(trial, guest, seen, as_index(0))
            seen.size[0] = patch.weight[guest]

    back = at + change  # the opposite kind at this site
    log_favour = math.log((rates[back + 1] - rates[back]) / (rates[at + 1] - rates[at]))
    after = patch.order[: t + change]
    moved = accepts(rng, log_ratio + log_favour) and draw_labels(
        rng, prior, trial, after, rows, patch, count, space
    )
    if moved:
        if kind == DEATH:
            copy_cluster(trial, t - 1, trial, guest)
            relabel(rows.label, t - 1, guest)
        trial.occupied[0] = len(after)
        copy_clusters(trial, clusters)
    return Outcome(ticks, at // 3, kind, moved, log_ratio, count, len(moving), steps)
