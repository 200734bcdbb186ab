"""The steps that make components Student rather than normal.

Each row has a latent weight u ~ Gamma(df / 2, df / 2) that multiplies its cluster's precision (Peel &
McLachlan 2000). Given the weights the model is conjugate, so every other move works as it does for normals.
"""

import math

from numpy.random import Generator

from unmix.numerics.compiling import apart, inner
from unmix.numerics.multinormal import MISSING, log_student_ratio
from unmix.numerics.vectormath import vlog
from unmix.priors.multinormal import NormalWishartPrior
from unmix.samplers.multivariate.moments import MomentBuffer, recount
from unmix.samplers.multivariate.state import STRAY, Clusters, RowState
from unmix.samplers.multivariate.variates import accepts, draw_gamma, draw_normal

_STEPS = 3
_STEP_RANGE = 10.0  # of the random walk's sd, which is log-uniform up to _WIDEST_STEP
_WIDEST_STEP = 1.2


@inner
def draw_latent(rng: Generator, df: float, d: float, distance: float) -> float:
    """A latent weight, given a squared distance in d columns. With none, it follows the prior."""
    return 2 * draw_gamma(rng, 0.5 * (df + d)) / (df + distance) if df < math.inf else 1.0


@inner
def _log_likelihood(df: float, rows: RowState) -> float:
    """The terms in `df`, with the latent weights summed out."""
    d, label, distance = rows.values.shape[1], rows.label, rows.distance
    total = members = 0.0
    for i in range(len(label)):
        term = vlog(1 + distance[i] / df)
        total += 0.0 if label[i] == STRAY else term
        members += 0.0 if label[i] == STRAY else 1.0
    return members * log_student_ratio(df, d) - 0.5 * (df + d) * total


@inner
def ready_latent_weight(rng: Generator, df: float, rows: RowState, row: int, distance: float) -> float:
    """Call this before a noisy row draws its label. Returns what to add to its score in each cluster.

    A stray has no latent weight in the model. One from the prior would seldom let it join a cluster's tail,
    so it gets the law that it would have at its squared `distance` from the nearest cluster, as a
    pseudo-prior (Carlin & Chib 1995). The term is the log of the prior over that law.
    """
    d = 0.0
    for a in range(rows.values.shape[1]):
        d += rows.noise[row, a] < MISSING
    if rows.label[row] == STRAY:
        rows.latent[row] = draw_latent(rng, df, d, distance)
    latent, tail = rows.latent[row], (df + d) * vlog(1 + distance / df)
    return log_student_ratio(df, d) + 0.5 * (latent * distance - d * vlog(latent) - tail)


@apart
def update_latent_weights(
    rng: Generator, prior: NormalWishartPrior, clusters: Clusters, rows: RowState, buffer: MomentBuffer
) -> None:
    """Redraw `df`, then every row's latent weight and the clusters' moments. Needs the rows' distances.

    The prior is flat in log df, where the walk is symmetric, so the acceptance ratio is that of the
    likelihood. A stray's weight follows the prior.
    """
    df, d = clusters.df[0], rows.values.shape[1]
    before = _log_likelihood(df, rows)
    for _ in range(_STEPS):
        proposed = df * math.exp(_WIDEST_STEP * _STEP_RANGE ** -rng.random() * draw_normal(rng))
        if prior.least_df < proposed < prior.most_df:
            after = _log_likelihood(proposed, rows)
            if accepts(rng, after - before):
                df, before = proposed, after
    clusters.df[0] = df
    for i in range(len(rows.label)):
        shape, rate = (df, df) if rows.label[i] == STRAY else (df + d, df + rows.distance[i])
        rows.latent[i] = 2 * draw_gamma(rng, 0.5 * shape) / rate
    recount(buffer, clusters, rows)
