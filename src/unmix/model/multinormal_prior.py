"""The prior on multivariate normal components, in standardised units.

With C a robust covariance of the whole sample, in d columns:

    mean       ~ Normal(0, MEAN_SPREAD^2 C), or with probability `wild_share` a Cauchy of that scale
    precision  ~ Wishart(pooling, (pooling * shape)^-1), so that its expectation is shape^-1
    shape      ~ Wishart(shape_df, C / shape_df)
    pooling - (d - 1) is log-uniform

A large `pooling` makes every covariance equal to `shape`, and a small one sets them free. Diagonal
covariances have the same prior in each column alone, with one `pooling` for all.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from unmix.base.compiling import inner

Floats = NDArray[np.float64]

COVARIANCES = ("adaptive", "full", "shared", "diagonal")
MEAN_SPREAD = 3.0
WILD_SHARE = 0.01
_LEAST_POOLING = 2.0  # beyond d - 1, which makes it the degrees of freedom of a cluster's Student t
_SET_POOLING = 3.0


class ComponentPrior(NamedTuple):
    """`block` is how many columns vary together: d, or 1 for diagonal covariances.

    `rounding` is the variance of a value spread evenly over its rounding step. Each row's log density is
    averaged over that spread, which keeps a component from collapsing onto tied values.
    """

    mean_whitener: Floats
    shape_rate: Floats
    rounding: Floats
    shape_df: float
    least_pooling: float
    most_pooling: float
    wild_share: float
    block: int
    shared: bool


def component_prior(spread: Floats, rounding: Floats, n: int, covariance: str) -> ComponentPrior:
    """The default prior for `n` rows whose overall covariance is `spread`."""
    block = 1 if covariance == "diagonal" else len(spread)
    # With fewer degrees of freedom the posterior is improper once columns outnumber rows.
    shape_df = 2.0 * block + 1
    typical = np.diag(np.diag(spread)) if covariance == "diagonal" else spread
    learned = covariance in ("adaptive", "diagonal")
    least, most = (_LEAST_POOLING, max(n, 10.0 * block)) if learned else (_SET_POOLING, _SET_POOLING)
    return ComponentPrior(
        mean_whitener=whiteners(spread) / MEAN_SPREAD,
        shape_rate=shape_df * np.linalg.inv(typical),
        rounding=rounding,
        shape_df=shape_df,
        least_pooling=block - 1.0 + least,
        most_pooling=block - 1.0 + most,
        wild_share=WILD_SHARE,
        block=block,
        shared=covariance == "shared",
    )


def whiteners(covariances: Floats) -> Floats:
    """The lower triangles W with W'W = covariance^-1, for any stack of covariances."""
    steadied = covariances * (1 + 1e-13 * np.eye(covariances.shape[-1]))
    return np.tril(np.linalg.inv(np.linalg.cholesky(steadied)))


def remove_rounding(covariances: Floats, rounding: Floats) -> None:
    """Turn fitted covariances, padded with NaN, into those of the values before rounding (Sheppard).

    Rounding adds its variance once, and averaging over the step adds it again. No direction loses more
    than half its variance.
    """
    variances = np.diagonal(covariances, axis1=-2, axis2=-1)
    affected = (rounding > 1e-4 * variances).any(axis=-1)
    if affected.any():
        roots = np.sqrt(2 * rounding)
        least = np.linalg.eigvalsh(covariances[affected] / np.outer(*[np.maximum(roots, 1e-4)] * 2))[:, 0]
        covariances[affected] -= np.clip(least / 2, 0, 1)[:, np.newaxis, np.newaxis] * np.diag(2 * rounding)


@inner
def log_mean_prior(whitener: Floats, wild_share: float, mean: Floats) -> float:
    d = len(mean)
    distance, determinant = 0.0, 0.0
    for a in range(d):
        entry = 0.0
        for b in range(a + 1):
            entry += whitener[a, b] * mean[b]
        distance += entry * entry
        determinant += math.log(whitener[a, a])
    half = 0.5 * (d + 1)
    normal = math.log1p(-wild_share) - 0.5 * (distance + d * math.log(2 * math.pi))
    cauchy = math.log(wild_share) + math.lgamma(half) - half * math.log(math.pi * (1 + distance))
    return determinant + max(normal, cauchy) + math.log1p(math.exp(-abs(normal - cauchy)))
