"""The order in which several responses take up their latent variables."""

import numpy as np

from unmix.latent import conditional
from unmix.latent.cells import BoundsTransform
from unmix.latent.centers import UNBOUNDED, as_center
from unmix.latent.rows import WeightedRows
from unmix.latent.segments import fit_segment
from unmix.numerics.arrays import Array

_ROWS = 1000


def order_responses(complete: Array, generator: np.random.Generator) -> list[int]:
    """Put first the columns from which the others are best predicted, whatever order they came in.

    Each pair is scored both ways by the Laplace evidence of one column's density, and of a regression of
    the other on it. A parabola's argument so comes before its value, which would otherwise fork.
    """
    rows = complete[generator.permutation(len(complete))[:_ROWS]]
    columns = [
        conditional.spread_ties(column, BoundsTransform(), generator) if np.ptp(column) else None
        for column in rows.T
    ]
    normal = as_center("normal", UNBOUNDED)
    totals = np.zeros((len(columns), len(columns)))
    for first, given in enumerate(columns):
        alone = (
            0.0
            if given is None
            else fit_segment(WeightedRows.of(given), normal, UNBOUNDED).laplace.log_evidence
        )
        for second, values in enumerate(columns):
            if second != first and given is not None and values is not None:
                totals[first, second] = (
                    alone + conditional.fit_pilot(values, given[:, np.newaxis]).laplace.log_evidence
                )
    return np.argsort(np.sum(totals.T - totals, axis=1), kind="stable").tolist()
