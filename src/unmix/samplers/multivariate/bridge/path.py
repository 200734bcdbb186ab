"""Hamiltonian steps for a few clusters, while the target slides between having the last one and lacking it.

Where the last one is absent it follows the site's law. Between the ends the target is a geometric mean of
theirs, so the neighbours give way smoothly. A path may also stay at one end.

A cluster is held as the triangular map from (1, x) to (1, its whitened row). A step multiplies that map on
the left, by an amount that suits the cluster's size. So nothing needs tuning to the clusters' shapes, and
no step changes volumes as the measure of `log_wishart` sees them.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from unmix.numerics.arrays import Array
from unmix.numerics.compiling import inner
from unmix.numerics.multinormal import LOG_ROOT_2PI
from unmix.numerics.triangular import add_square, assign, log_determinant, solve
from unmix.priors.multinormal import ComponentPrior
from unmix.samplers.multivariate.bridge.patch import Patch
from unmix.samplers.multivariate.bridge.site import Site, site_df, tilt
from unmix.samplers.multivariate.bridge.soft import LOG2_E, Pages, new_pages, soft_moments, write_pages
from unmix.samplers.multivariate.state import SLOTS, Clusters, Indices, Rows
from unmix.samplers.multivariate.variates import draw_normal

BIRTH, DEATH, STAY = range(3)
_MOST_STEPS = 300


class Path(NamedTuple):
    """A stay takes `length` steps, and a birth or death that times the root of the site's size, up to a cap.

    `step` is in posterior sds given the labels. The greater the `reach`, the more clusters move. Momenta are
    scaled up through the first half, which carries them over ridges, and back down through the second. The
    temperature at the middle is about exp(`heat` / 2) (Neal 2011).
    """

    length: float
    step: float
    reach: float
    heat: float


class Movers(NamedTuple):
    """Each moving cluster's map, momenta and the square root of its weight, whose momentum is [0, 0]."""

    maps: Array
    momenta: Array
    roots: Array
    work: Array
    tether: Array
    pages: Pages


def new_movers(rows: int, d: int) -> Movers:
    maps, momenta = np.zeros((2, SLOTS, d + 1, d + 1))
    return Movers(
        maps, momenta, np.zeros(SLOTS), np.zeros((2, d + 1, d + 1)), np.zeros((d, d)), new_pages(rows, d)
    )


@inner
def _mobilities(prior: ComponentPrior, root: float, pooling: float) -> tuple[float, float, float]:
    """Of a mean, a correlation and a spread: their posterior sds if the cluster's rows were known."""
    spread = 0.0 if prior.shared else 1 / math.sqrt(root * root + pooling)
    return 1 / math.sqrt(root * root + 1), spread * (prior.block > 1), spread * math.sqrt(0.5)


@inner
def _drift(prior: ComponentPrior, movers: Movers, j: int, pooling: float, step: float) -> None:
    """Multiply the map by the Cayley transform of its velocity, which the opposite velocity undoes."""
    affine, momenta, solved = movers.maps[j], movers.momenta[j], movers.work[0]
    movers.roots[j] += 0.25 * step * momenta[0, 0]
    shift, shear, stretch = _mobilities(prior, movers.roots[j], pooling)
    movers.roots[j] += 0.25 * step * momenta[0, 0]
    for a in range(1, len(affine)):
        for b in range(a + 1):
            solved[a, b] = affine[a, b]
        solved[a, 0] += 0.5 * step * shift * momenta[a, 0]
        for c in range(1, a):
            entry = 0.5 * step * shear * momenta[a, c]
            for b in range(c + 1):
                solved[a, b] += entry * solved[c, b]
        inverse = 1 / (1 - 0.5 * step * stretch * momenta[a, a])
        for b in range(a + 1):
            solved[a, b] *= inverse
            affine[a, b] = 2 * solved[a, b] - affine[a, b]


@inner
def _scale_momenta(momenta: Array, factor: float) -> float:
    """Returns the kinetic energy gained."""
    squares = 0.0
    for a in range(len(momenta) if factor != 1 else 0):
        for b in range(a + 1):
            squares += momenta[a, b] ** 2
            momenta[a, b] *= factor
    return 0.5 * (factor * factor - 1) * squares


@inner
def _set_coefficients(prior: ComponentPrior, movers: Movers, j: int, log_unit: float) -> None:
    affine, out, f = movers.maps[j], movers.pages.coefficients[j], 0
    level = math.log(movers.roots[j] ** 2) + log_determinant(affine) + 0.5 - log_unit
    for a in range(len(affine)):
        for b in range(a + 1):
            total = 0.0
            for c in range(a, len(affine)):
                total -= affine[c, a] * affine[c, b]
            out[f] = LOG2_E * (0.5 * total if a == b else total)
            f += 1
        level += 0.5 * total * (prior.rounding[a - 1] if a else 1.0)
    out[0] = LOG2_E * level


@inner
def _set_moments(
    prior: ComponentPrior, site: Site, clusters: Clusters, movers: Movers, j: int, presence: float
) -> None:
    """Put in `work[0]` the moments of mover j's rows, and those that stand for its prior or the site."""
    moments, sums, f = movers.work[0], movers.pages.sums[j], 0
    for a in range(len(moments)):
        for b in range(a + 1):
            total = sums[f] + (sums[0] * prior.rounding[a - 1] if a == b > 0 else 0.0)
            if b:
                total += presence * clusters.pooling[0] * clusters.shape[a - 1, b - 1]
                total += (1 - presence) * movers.tether[a - 1, b - 1]
            moments[a, b] = moments[b, a] = total
            f += 1
    moments[0, 0] += (1 - presence) * site.worth


@inner
def _kick(
    prior: ComponentPrior,
    offset: float,
    site: Site,
    pooling: float,
    movers: Movers,
    j: int,
    presence: float,
    step: float,
) -> float:
    """Push mover j up the slope that `_set_moments` gives. Returns the kinetic energy gained.

    The prior on the mean is too flat to be worth including.
    """
    affine, momenta, moments, half = movers.maps[j], movers.momenta[j], movers.work[0], movers.work[1, 0]
    root, size, gained = movers.roots[j], moments[0, 0], 0.0
    shift, shear, stretch = _mobilities(prior, root, pooling)
    for a in range(len(affine)):
        for b in range(a + 1):
            total = 0.0
            for c in range(a + 1):
                total += affine[a, c] * moments[b, c]
            half[b] = total
        for b in range(a + 1):
            total = 0.0
            for c in range(b + 1):
                total -= half[c] * affine[b, c]
            if a == 0:
                rate = presence + (1 - presence) * site.worth / site.size
                push = (size + presence * offset - 0.5) / root - rate * root
            elif a == b:
                push = stretch * (total + size + pooling + 1 - presence + tilt(a - 1, prior.block))
            else:
                push = total * (shear if b else shift)
            gained += step * push * (momenta[a, b] + 0.5 * step * push)
            momenta[a, b] += step * push
    return gained


@inner
def _load(rng: Generator, site: Site, mean: Array, whitener: Array, affine: Array, momenta: Array) -> None:
    affine[0, 0] = 1.0
    for a in range(len(mean)):
        affine[a + 1, 0] = 0.0
        for b in range(a + 1):
            affine[a + 1, b + 1] = whitener[a, b]
            affine[a + 1, 0] -= whitener[a, b] * (mean[b] - site.mean[b])
    for a in range(len(affine)):
        for b in range(a + 1):
            momenta[a, b] = draw_normal(rng)


@inner
def _unload(site: Site, affine: Array, mean: Array, whitener: Array) -> None:
    for a in range(len(mean)):
        mean[a] = -affine[a + 1, 0]
        for b in range(a + 1):
            whitener[a, b] = affine[a + 1, b + 1]
    solve(whitener, mean)
    for a in range(len(mean)):
        mean[a] += site.mean[a]


@inner
def glide(
    rng: Generator,
    prior: ComponentPrior,
    offset: float,
    site: Site,
    kind: int,
    path: Path,
    clusters: Clusters,
    moving: Indices,
    rows: Rows,
    patch: Patch,
    count: int,
    movers: Movers,
) -> tuple[float, int]:
    """Take the `moving` clusters along a path. Returns the kinetic energy gained, and the steps taken."""
    pooling, log_unit = clusters.pooling[0], log_determinant(site.whitener)
    steps = min(int(path.length * (1.0 if kind == STAY else math.sqrt(site.size))) + 1, _MOST_STEPS)
    write_pages(
        movers.pages,
        rows.values,
        patch.members[:count],
        site.mean,
        patch.backdrop,
        log_unit - len(site.mean) * LOG_ROOT_2PI,
    )
    assign(movers.tether, 0.0, site.factor)
    add_square(site.factor, site_df(site, clusters), movers.tether)
    for j, slot in enumerate(moving):
        _load(rng, site, clusters.mean[slot], clusters.whitener[slot], movers.maps[j], movers.momenta[j])
        movers.roots[j] = math.sqrt(patch.weight[slot])
    gained = 0.0
    for done in range(steps + 1):
        for j in range(len(moving)):
            if done:
                warming = math.exp(path.heat / steps * np.sign(steps + 1 - 2 * done) / 2)
                gained += _scale_momenta(movers.momenta[j], warming)
                _drift(prior, movers, j, pooling, path.step)
                gained += _scale_momenta(movers.momenta[j], warming)
            if not 1e-3 < movers.roots[j] < 1e6:
                return math.inf, done
            _set_coefficients(prior, movers, j, log_unit)
        # The clusters move most where the last one is nearly present, so the path lingers there.
        presence = 1.0 if kind == STAY else 1 - ((done if kind == DEATH else steps - done) / steps) ** 2
        soft_moments(movers.pages, count, len(moving), presence)
        step = path.step if 0 < done < steps else 0.5 * path.step
        for j in range(len(moving)):
            own = presence if j == len(moving) - 1 else 1.0
            _set_moments(prior, site, clusters, movers, j, own)
            gained += _kick(prior, offset, site, pooling, movers, j, own, step)
    for j, slot in enumerate(moving):
        _unload(site, movers.maps[j], clusters.mean[slot], clusters.whitener[slot])
        patch.weight[slot] = movers.roots[j] ** 2
    return gained, steps
