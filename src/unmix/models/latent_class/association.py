"""Categories beside populations that were found without them: their probabilities, and whether they say more.

`codes` is rows x columns of categories, with NaN for a gap, and `membership` is rows x populations.
"""

from collections.abc import Sequence

import numpy as np
from scipy.stats import rankdata

from unmix.data.categories import flags_of
from unmix.numerics.arrays import Array

PRIOR_ROWS = 0.5
"""In each category of each population: Jeffreys' prior."""

_EM_STEPS = 25
_PERMUTATIONS = 499  # so a column of pure noise is taken for evidence once in 500 tables
_MOST_ROWS = 3000


def category_totals(codes: Array, levels: Sequence[int], membership: Array, counts: Array) -> list[Array]:
    """For each column, populations x categories: the expected rows, by EM with the populations held fixed."""
    flags, shares = flags_of(codes, levels), membership
    for _ in range(_EM_STEPS):
        totals = [(counts * shares.T) @ each + PRIOR_ROWS for each in flags]
        shares = np.exp(log_joint(codes, totals, membership))
        shares /= shares.sum(axis=1, keepdims=True)
    return totals


def log_joint(codes: Array, totals: Sequence[Array], membership: Array) -> Array:
    """Rows x populations: the log probability of that population and of the row's categories."""
    flags = flags_of(codes, [total.shape[1] for total in totals])
    logs = (
        f @ np.log(total / total.sum(axis=1, keepdims=True)).T for f, total in zip(flags, totals, strict=True)
    )
    return np.log(membership + 1e-300) + sum(logs)


def shows_further_classes(
    codes: Array, levels: Sequence[int], measurements: Array, membership: Array, counts: Array
) -> bool:
    """Whether, within populations, categories are associated with each other or with the measurements.

    Each row is given a population at random from its posterior. The statistic is the sum of the squared
    covariances within them, and each column of categories is permuted within them. The test stops at the
    first permutation that is as extreme as the rows (Besag & Clifford 1991).
    """
    rng = np.random.default_rng(0)
    logs = log_joint(codes, category_totals(codes, levels, membership, counts), membership)
    whole = counts.astype(np.int64)
    rows = np.repeat(
        np.arange(len(codes)), rng.multivariate_hypergeometric(whole, min(whole.sum(), _MOST_ROWS))
    )
    population = (logs[rows] + rng.gumbel(size=logs[rows].shape)).argmax(axis=1)
    blocks = []
    for members in (rows[population == j] for j in np.unique(population)):
        flags = flags_of(codes[members], levels)
        ranks = _standardised(rankdata(measurements[members], axis=0, nan_policy="omit"))
        gaps = np.isnan(codes[members]).T[..., np.newaxis]
        blocks.append(
            ([_standardised(np.where(g, np.nan, f)) for g, f in zip(gaps, flags, strict=True)], ranks)
        )
    owner = np.repeat(np.arange(len(levels)), levels)
    is_pair = owner[:, np.newaxis] < owner

    def statistic(is_permuted: bool) -> float:
        total = 0.0
        for columns, ranks in blocks:
            table = np.hstack([rng.permutation(each) if is_permuted else each for each in columns])
            total += (np.square(table.T @ table)[is_pair].sum() + np.square(table.T @ ranks).sum()) / len(
                table
            )
        return total

    observed = statistic(False)
    return all(statistic(True) < observed * (1 - 1e-9) for _ in range(_PERMUTATIONS))


def _standardised(table: Array) -> Array:
    """Each column with a mean of 0, a mean square of 1 and 0 in its gaps."""
    is_seen = ~np.isnan(table)
    centred = np.nan_to_num(table - np.nansum(table, axis=0) / np.maximum(is_seen.sum(axis=0), 1))
    return centred / np.sqrt(np.square(centred).mean(axis=0) + 1e-12)
