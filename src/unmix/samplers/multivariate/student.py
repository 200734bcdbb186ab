"""The steps that make components Student rather than normal.

Each row has a latent weight u ~ Gamma(df / 2, df / 2) that multiplies its cluster's precision (Peel &
McLachlan 2000). Given the weights the model is conjugate, so every other move works as it does for normals.
"""

import math

from numpy.random import Generator

from unmix.numerics.compiling import inner
from unmix.numerics.multinormal import log_student_ratio
from unmix.numerics.vectormath import vlog
from unmix.priors.multinormal import NormalWishartPrior
from unmix.samplers.multivariate.moments import MomentBuffer, recount
from unmix.samplers.multivariate.state import STRAY, Clusters, RowState
from unmix.samplers.multivariate.variates import accepts, draw_gamma, draw_normal

_STEP_RANGE = 30.0  # of the random walk's sd, which is log-uniform up to _WIDEST_STEP
_WIDEST_STEP = 2.0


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
def update_latent_weights(
    rng: Generator, prior: NormalWishartPrior, clusters: Clusters, rows: RowState, buffer: MomentBuffer
) -> None:
    """Redraw `df`, then every row's latent weight and the clusters' moments. Needs the rows' distances.

    The prior is flat in log df, where the walk is symmetric, so the acceptance ratio is that of the
    likelihood. A stray's weight follows the prior.
    """
    df, d = clusters.df[0], rows.values.shape[1]
    proposed = df * math.exp(_WIDEST_STEP * _STEP_RANGE ** -rng.random() * draw_normal(rng))
    inside = prior.least_df < proposed < prior.most_df
    if inside and accepts(rng, _log_likelihood(proposed, rows) - _log_likelihood(df, rows)):
        df = clusters.df[0] = proposed
    for i in range(len(rows.label)):
        shape, rate = (df, df) if rows.label[i] == STRAY else (df + d, df + rows.distance[i])
        rows.latent[i] = 2 * draw_gamma(rng, 0.5 * shape) / rate
    recount(buffer, clusters, rows)
