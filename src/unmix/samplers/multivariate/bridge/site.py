"""A site: a place where a cluster comes and goes, and the law from which a newborn is drawn there."""

import math
from typing import Any, NamedTuple

from numpy.random import Generator

from unmix.numerics.arrays import Array
from unmix.numerics.compiling import compiled, inner
from unmix.numerics.multinormal import LOG_ROOT_2PI
from unmix.numerics.triangular import (
    add_square,
    assign,
    cholesky,
    invert,
    log_determinant,
    multiply,
    solve,
    squared_distance,
)
from unmix.priors.multinormal import ComponentPrior
from unmix.samplers.multivariate.conjugate import draw_wishart
from unmix.samplers.multivariate.state import Clusters
from unmix.samplers.multivariate.variates import draw_gamma, draw_normal


class Site(NamedTuple):
    """A cluster of about `size` rows, which is known as well as if `worth` of them had been seen.

    `factor` is the Cholesky factor of its covariance, and `whitener` the inverse of that. A list of sites
    is a Site whose every field has one more axis.
    """

    size: Any
    worth: Any
    mean: Array
    factor: Array
    whitener: Array


@compiled
def site_at(sites: Site, s: int) -> Site:
    """Not `inner`, since views that leave a function must be counted as references."""
    return Site(sites.size[s], sites.worth[s], sites.mean[s], sites.factor[s], sites.whitener[s])


@inner
def site_df(site: Site, clusters: Clusters) -> float:
    return clusters.pooling[0] + site.worth


@inner
def draw_newborn(
    rng: Generator, prior: ComponentPrior, site: Site, clusters: Clusters, j: int, matrix: Array
) -> float:
    """Draw cluster j's mean and covariance, and return its weight, in rows."""
    mean, whitener, df = clusters.mean[j], clusters.whitener[j], site_df(site, clusters)
    if prior.shared:
        assign(whitener, 1.0, clusters.whitener[0])
    else:
        assign(matrix, math.sqrt(df), site.factor)
        draw_wishart(rng, df, matrix, prior.block, whitener, 0.0)
    for a in range(len(mean)):
        mean[a] = draw_normal(rng) / math.sqrt(site.worth)
    solve(whitener, mean)
    for a in range(len(mean)):
        mean[a] += site.mean[a]
    return draw_gamma(rng, site.worth) * site.size / site.worth


@inner
def log_newborn_density(
    prior: ComponentPrior, site: Site, clusters: Clusters, j: int, weight: float, matrix: Array
) -> float:
    """The log density of `draw_newborn`, with the weight on the log scale."""
    whitener, worth = clusters.whitener[j], site.worth
    scaled = weight * worth / site.size
    total = worth * math.log(scaled) - scaled - math.lgamma(worth)
    total += log_determinant(whitener) + len(whitener) * (0.5 * math.log(worth) - LOG_ROOT_2PI)
    total -= 0.5 * worth * squared_distance(whitener, clusters.mean[j], site.mean)
    if prior.shared:
        return total
    return total + log_wishart(site_df(site, clusters), site.factor, prior.block, whitener, matrix)


@inner
def log_wishart(df: float, factor: Array, block: int, whitener: Array, matrix: Array) -> float:
    """The log density of a whitener whose precision has mean (factor factor')^-1, less a constant.

    It is with respect to the measure that multiplying the whitener on the left preserves.
    """
    d = len(factor)
    assign(matrix, 1.0, whitener)
    multiply(matrix, factor)
    total = 0.5 * df * d * math.log(0.5 * df)
    for a in range(d):
        total += df * math.log(matrix[a, a]) - math.lgamma(0.5 * (df - (a if block > 1 else 0)))
        total += tilt(a, block) * math.log(whitener[a, a])
        for b in range(a + 1):
            total -= 0.5 * df * matrix[a, b] ** 2
    return total


@inner
def tilt(a: int, block: int) -> float:
    """What that measure adds to the power of a whitener's diagonal entry in a Wishart density."""
    return 2.0 * a + 1 - block if block > 1 else 0.0


@inner
def unlikeness(
    prior: ComponentPrior, site: Site, clusters: Clusters, j: int, weight: float, matrix: Array
) -> float:
    """How far cluster j is from the site. It is about 1 for a newborn."""
    d = len(matrix)
    total = squared_distance(site.whitener, clusters.mean[j], site.mean) + math.log(weight / site.size) ** 2
    assign(matrix, 1.0, clusters.whitener[j])
    multiply(matrix, site.factor)
    total -= d + 2 * log_determinant(matrix)
    for a in range(d):
        for b in range(a + 1):
            total += matrix[a, b] ** 2
    return total * site.worth / (1 + d + (0 if prior.shared else d * (prior.block + 1) / 2))


@compiled
def nearest_site(
    prior: ComponentPrior, sites: Site, clusters: Clusters, j: int, matrix: Array
) -> tuple[int, float]:
    """The site that is most like cluster j, and their unlikeness."""
    nearest, least = -1, math.inf
    for s in range(len(sites.size)):
        distance = unlikeness(prior, site_at(sites, s), clusters, j, clusters.size[j], matrix)
        if distance < least:
            nearest, least = s, distance
    return nearest, least


@inner
def overlap(site: Site, clusters: Clusters, j: int, matrices: Array) -> float:
    """The square of Bhattacharyya's coefficient between cluster j and the site."""
    both, root = matrices[0], matrices[1]
    invert(clusters.whitener[j], root)
    assign(both, 0.0, root)
    add_square(root, 0.5, both)
    add_square(site.factor, 0.5, both)
    cholesky(both)
    log_ratio = log_determinant(root) + log_determinant(site.factor) - 2 * log_determinant(both)
    invert(both, root)
    return math.exp(log_ratio - 0.25 * squared_distance(root, clusters.mean[j], site.mean))
