"""k0 (gamma, omega)-separation of a mixing measure: Definition 1 of Ohn & Lin (2020)."""

from typing import Any

import numpy as np

from unmix.measures.mixture import as_mixture
from unmix.numerics.arrays import Array

# Rounding must not undo a gap of exactly gamma, or a weight of exactly omega.
_SLACK = 1e-9
_MOST_SEARCHED = 20


def separated_groups(measure: Any, gap: float, weight: float) -> int:
    """The largest k0 for which the measure is k0 (gamma, omega)-separated; it then is for all smaller k0.

    Parameters
    ----------
    measure
        A `Mixture`, or a pair (weights, atoms).
    gap
        The least distance between atoms of different groups, gamma.
    weight
        The least weight of a group, omega.

    Returns
    -------
    int
        The most groups that the atoms can form. As in the paper, a group's atoms need not be neighbours. The
        search is refused beyond 20 light clumps, unless a simple bound settles it.

    Examples
    --------
    >>> unmix.separated_groups(([0.3, 0.3, 0.4], [0, 0.5, 4]), gap=2, weight=0.25)
    2
    """
    mixture = as_mixture(measure)
    if mixture.atoms.ndim > 1:
        raise ValueError("Separation is defined for atoms on a line. Give one coordinate.")
    if not (gap > 0 and 0 < weight <= 1):
        raise ValueError(f"The gap must be positive and the weight in (0, 1], not {gap} and {weight}.")
    starts = np.flatnonzero(np.diff(mixture.atoms, prepend=-np.inf) >= gap * (1 - _SLACK))
    shares = np.add.reduceat(mixture.weights, starts) / (weight * (1 - _SLACK))
    return int((shares >= 1).sum()) + _most_filled(np.sort(shares[(shares < 1) & (shares > 0)]))


def _most_filled(shares: Array) -> int:
    """How many groups with a total of at least 1 can be made of these ascending shares (bin covering)."""
    greedy, load, low, high = 0, 0.0, 0, len(shares)
    while low < high:  # each group takes the largest share left, and fills up with the smallest
        if load == 0:
            high -= 1
            load = shares[high]
        else:
            load += shares[low]
            low += 1
        if load >= 1:
            greedy, load = greedy + 1, 0.0
    if not len(shares) or greedy >= min(int(shares.sum()), len(shares) // np.ceil(1 / shares[-1])):
        return greedy
    if len(shares) > _MOST_SEARCHED:
        raise ValueError(
            f"{len(shares)} clumps of atoms are lighter than the weight asked for, and at most "
            f"{_MOST_SEARCHED} can be searched. Raise the gap or lower the weight."
        )
    # best[subset] is the most groups that its shares can fill, plus the load of the next one.
    subsets = np.arange(1 << len(shares))
    sizes, best = np.bitwise_count(subsets), np.zeros(len(subsets))
    for size in range(len(shares)):
        layer = subsets[sizes == size]
        for index, share in enumerate(shares):
            before = layer[layer & (1 << index) == 0]
            after = before | (1 << index)
            best[after] = np.maximum(best[after], np.minimum(best[before] + share, best[before] // 1 + 1))
    return int(best[-1])
