"""The prior on multivariate normal components, in standardised units.

With C a robust covariance of the whole sample, in d columns:

    mean       ~ Normal(0, max(9, 72 / d) C), with small shares of a narrow normal and a wide Cauchy
    precision  ~ Wishart(pooling, (pooling * shape)^-1), so that its expectation is shape^-1
    shape      ~ Wishart(shape_df, C / shape_df)
    pooling - (d - 1) is log-uniform

A large `pooling` makes every covariance equal to `shape`, and a small one sets them free. Diagonal
covariances have the same prior in each column alone, with one `pooling` for all.

Student components share log-uniform degrees of freedom, and have this prior on their scale matrices.
"""

import math
from typing import NamedTuple

import numpy as np
from scipy.special import stdtr, stdtrit

from unmix.numerics.arrays import Array
from unmix.numerics.box import Box
from unmix.numerics.compiling import inner
from unmix.numerics.multinormal import MISSING
from unmix.numerics.vectormath import vexp

COVARIANCES = ("adaptive", "full", "shared", "diagonal")
_WILD_SHARE, _NARROW_SHARE, _NARROW_VARIANCE = 0.01, 1e-5, 0.6
_LEAST_POOLING = 2.0  # beyond d - 1, which makes it the degrees of freedom of a cluster's Student t
_SET_POOLING = 3.0
_STUDENT_DF = (3.0, 100.0)
_STRAY_CONCENTRATION, _BACKGROUND_CONCENTRATION = 0.1, 1.0
_MOST_PER_SEEN, _MOST_PER_SEEN_ON_BACKGROUND = 20, 4
_STRAY_DF, _STRAY_SCALE = 3.0, 2.0


class MeanPrior(NamedTuple):
    """A mixture of three laws around 0. The heights are their weighted log densities there.

    The Cauchy lets a wild row have a cluster to itself. The normal with `narrowing` times less variance
    suits large clusters, whose means cannot lie far out. It spares them part of the price of a mean in many
    columns, and its share is too small to matter in few.
    """

    whitener: Array
    wild_share: float
    narrow_share: float
    narrowing: float
    log_normal_height: float
    log_narrow_height: float
    log_cauchy_height: float


class NormalWishartPrior(NamedTuple):
    """`block` is how many columns vary together: d, or 1 for diagonal covariances.

    `rounding` is the variance of a value spread evenly over its rounding step. Each row's log density is
    averaged over that spread, which keeps a component from collapsing onto tied values.
    Components are normal if `most_df` is infinite. `stray_concentration` is the strays' parameter in the
    Dirichlet law of the weights, or 0 for a model without strays. The first `known` components have
    known means, and the first `fixed` of those have known covariances too. Under truncation a
    cluster has at most `most_per_seen` rows for each that was seen.
    """

    mean: MeanPrior
    shape_rate: Array
    rounding: Array
    shape_df: float
    least_pooling: float
    most_pooling: float
    block: int
    shared: bool
    least_df: float = math.inf
    most_df: float = math.inf
    stray_concentration: float = 0.0
    known: int = 0
    fixed: int = 0
    most_per_seen: int = _MOST_PER_SEEN


class KnownComponents(NamedTuple):
    """The means of the known components, and the covariances of the first of them."""

    mean: Array
    covariance: Array


def mean_prior(covariance: Array, wild_share: float, narrow_share: float, narrowing: float) -> MeanPrior:
    whitener, d = whiteners(covariance), len(covariance)
    determinant = float(np.log(np.diag(whitener)).sum())
    normal = determinant - d / 2 * math.log(2 * math.pi)
    # The Cauchy is sqrt(d) times as wide, or in many columns it would tower over the normal at 0.
    cauchy = determinant + math.lgamma((d + 1) / 2) - (d + 1) / 2 * math.log(math.pi) - d / 2 * math.log(d)
    return MeanPrior(
        whitener,
        wild_share,
        narrow_share,
        narrowing,
        log_normal_height=normal + math.log1p(-wild_share - narrow_share),
        log_narrow_height=normal + math.log(narrow_share) + d / 2 * math.log(narrowing),
        log_cauchy_height=cauchy + math.log(wild_share),
    )


def mean_variance(columns: int) -> float:
    """Of the components' means, in units of the covariance of all the rows."""
    return max(9.0, 72 / columns)


def component_prior(spread: Array, rounding: Array, n: int, covariance: str) -> NormalWishartPrior:
    """The default prior for `n` rows whose overall covariance is `spread`."""
    d = len(spread)
    block = 1 if covariance == "diagonal" else d
    width = mean_variance(d)
    # Once columns outnumber rows, the posterior is improper with fewer than 2 d degrees of freedom.
    shape_df = 2.0 * block + 1
    typical = np.diag(np.diag(spread)) if covariance == "diagonal" else spread
    learned = covariance in ("adaptive", "diagonal")
    least, most = (
        (_LEAST_POOLING, max(n, min(2 * n, 1000), 5.0 * block + 10))
        if learned
        else (_SET_POOLING, _SET_POOLING)
    )
    return NormalWishartPrior(
        mean=mean_prior(width * spread, _WILD_SHARE, _NARROW_SHARE, width / _NARROW_VARIANCE),
        shape_rate=shape_df * np.linalg.inv(typical),
        rounding=rounding,
        shape_df=shape_df,
        least_pooling=block - 1.0 + least,
        most_pooling=block - 1.0 + most,
        block=block,
        shared=covariance == "shared",
    )


def with_strays(prior: NormalWishartPrior, is_student: bool) -> NormalWishartPrior:
    """A fixed broad component (Banfield & Raftery 1993), beside normal or Student ones."""
    least, most = _STUDENT_DF if is_student else (math.inf, math.inf)
    return prior._replace(least_df=least, most_df=most, stray_concentration=_STRAY_CONCENTRATION)


def with_background(prior: NormalWishartPrior, box: Box | None) -> NormalWishartPrior:
    """A flat background, if the box has one, takes the place of the strays.

    A component must then lie more nearly within the box, or a wide one could pass for the background.
    """
    if not (box and box.is_flat):
        return prior
    return prior._replace(
        stray_concentration=_BACKGROUND_CONCENTRATION, most_per_seen=_MOST_PER_SEEN_ON_BACKGROUND
    )


def log_stray_density(values: Array, noise: Array | None, box: Box | None = None) -> Array:
    """Of each standardised row as it was observed: a wide Student in each column, or the flat background."""
    df, scale = _STRAY_DF, _STRAY_SCALE
    if box and box.is_flat:
        terms = np.broadcast_to(-np.log(box.high - box.low), values.shape)
    else:
        level = math.lgamma((df + 1) / 2) - math.lgamma(df / 2) - math.log(scale * math.sqrt(df * math.pi))
        terms = level - (df + 1) / 2 * np.log1p(np.square(values / scale) / df)
        if box:
            terms -= np.log(stdtr(df, box.high / scale) - stdtr(df, box.low / scale))
    return (terms if noise is None else terms * (noise[:, : values.shape[1]] < MISSING)).sum(axis=1)


def draw_strays(rng: np.random.Generator, shape: tuple[int, int], box: Box | None = None) -> Array:
    if box is None:
        return _STRAY_SCALE * rng.standard_t(_STRAY_DF, shape)
    if box.is_flat:
        return rng.uniform(box.low, box.high, shape)
    low, high = stdtr(_STRAY_DF, np.array([box.low, box.high]) / _STRAY_SCALE)
    return _STRAY_SCALE * stdtrit(_STRAY_DF, rng.uniform(low, high, shape))


def whiteners(covariances: Array) -> Array:
    """The lower triangles W with W'W = covariance^-1, for any stack of covariances."""
    steadied = covariances * (1 + 1e-13 * np.eye(covariances.shape[-1]))
    return np.tril(np.linalg.inv(np.linalg.cholesky(steadied)))


def remove_excess(covariances: Array, excess: Array) -> None:
    """Take each column's `excess` variance out of covariances, which may be padded with NaN.

    No direction loses more than half its variance.
    """
    variances = np.diagonal(covariances, axis1=-2, axis2=-1)
    affected = (excess > 1e-4 * variances).any(axis=-1)
    if affected.any():
        scaled = whiteners(covariances[affected]) * np.sqrt(excess)
        most = np.linalg.eigvalsh(scaled.transpose(0, 2, 1) @ scaled)[:, -1]
        covariances[affected] -= np.minimum(0.5 / most, 1)[:, np.newaxis, np.newaxis] * np.diag(excess)


@inner
def log_mean_prior(prior: MeanPrior, mean: Array) -> float:
    distance = 0.0
    for a in range(len(mean)):
        entry = 0.0
        for b in range(a + 1):
            entry += prior.whitener[a, b] * mean[b]
        distance += entry * entry
    normal = prior.log_normal_height - 0.5 * distance
    cauchy = prior.log_cauchy_height - 0.5 * (len(mean) + 1) * math.log(1 + distance / len(mean))
    narrow = prior.log_narrow_height - 0.5 * distance * prior.narrowing
    peak = max(normal, narrow, cauchy)
    return peak + math.log(vexp(normal - peak) + vexp(narrow - peak) + vexp(cauchy - peak))
