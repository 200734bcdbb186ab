"""Wasserstein distances between mixing measures."""

import bisect
import math
import numbers
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from unmix.measures.mixture import Mixture, as_mixture, unpad
from unmix.numerics.arrays import Array

_BLOCK_CELLS = 1 << 18
# The linear programme has one unknown for each pair of atoms.
_MOST_PAIRS = 250_000


def wasserstein(a: Any, b: Any, order: float = 1) -> float:
    """The Wasserstein distance between two measures.

    Parameters
    ----------
    a
        A `Mixture`, or a pair (weights, atoms).
    b
        The other measure. Atoms with several coordinates are a Euclidean distance apart.
    order
        Any number from 1 to infinity. At infinity the distance is the longest move that cannot be avoided.

    Returns
    -------
    float
        The distance. It is exact on a line, and a linear programme of at most 250,000 pairs of atoms
        otherwise.

    Examples
    --------
    >>> unmix.wasserstein(([0.5, 0.5], [-1, 1]), ([1], [0]))
    1.0
    """
    first = as_mixture(a)
    return float(wasserstein_to(first.weights, first.atoms, b, order))


def wasserstein_to(weights: ArrayLike, atoms: ArrayLike, target: Any, order: float = 1) -> Array:
    """The Wasserstein distance from each of many draws to one measure.

    Parameters
    ----------
    weights
        An array of ... x K, such as chains x draws x K, padded with NaN.
    atoms
        Likewise. They may come in any order.
    target
        A `Mixture`, or a pair (weights, atoms).
    order
        Any number from 1 to infinity. At infinity the distance is the longest move that cannot be avoided.

    Returns
    -------
    ndarray
        A distance for each draw.

    Examples
    --------
    >>> unmix.wasserstein_to([[0.5, 0.5], [1, np.nan]], [[-1, 1], [2, np.nan]], ([1], [0]))
    array([1., 2.])
    """
    if not isinstance(order, numbers.Real) or not order >= 1:
        raise ValueError(f"The order must be a number from 1 to infinity, not {order!r}.")
    masses, places = unpad(weights, atoms)
    target = as_mixture(target)
    if places.shape[2:] == (1,):
        places = places[:, :, 0]
    if places.shape[2:] != target.atoms.shape[1:]:
        raise ValueError("The two measures' atoms have different numbers of coordinates.")
    distances = np.empty(len(masses))
    if places.ndim == 3:
        distances[:] = [_in_space(*draw, target, order) for draw in zip(masses, places, strict=True)]
    else:
        step = max(1, _BLOCK_CELLS // (masses.shape[1] + target.k))
        for start in range(0, len(masses), step):
            block = slice(start, start + step)
            distances[block] = _on_line(masses[block], places[block], target, order)
    return distances.reshape(np.shape(weights)[:-1])


def _on_line(weights: Array, atoms: Array, target: Mixture, order: float) -> Array:
    """On a line, the best plan pairs equal quantiles. Both quantile functions are steps."""
    draws, k = weights.shape
    by_location = np.argsort(atoms, axis=1)
    own_steps = np.take_along_axis(weights, by_location, axis=1).cumsum(axis=1)
    steps = np.hstack([own_steps, np.broadcast_to(target.weights.cumsum(), (draws, target.k))])
    by_level = np.argsort(steps, axis=1, kind="stable")
    masses = np.diff(np.take_along_axis(steps, by_level, axis=1), axis=1, prepend=0.0)
    is_own = by_level < k
    own = is_own.cumsum(axis=1) - is_own
    other = np.arange(k + target.k) - own
    sources = np.take_along_axis(np.take_along_axis(atoms, by_location, axis=1), own.clip(max=k - 1), axis=1)
    gaps = np.abs(sources - target.atoms[other.clip(max=target.k - 1)])
    # Steps that differ only by rounding leave a sliver of mass, which a high order would magnify.
    gaps[masses <= (k + target.k) * np.finfo(float).eps] = 0.0
    longest = gaps.max(axis=1)
    if math.isinf(order):
        return longest
    relative = gaps / np.where(longest > 0, longest, 1.0)[:, np.newaxis]
    return longest * (masses * relative**order).sum(axis=1) ** (1 / order)


def _in_space(weights: Array, atoms: Array, target: Mixture, order: float) -> float:
    from scipy import optimize, sparse

    weights, atoms = weights[weights > 0], atoms[weights > 0]
    k = len(weights)
    if k * target.k > _MOST_PAIRS:
        raise ValueError(f"{k} by {target.k} atoms in several columns are too many. Merge some first.")
    gaps = np.linalg.norm(atoms[:, np.newaxis] - target.atoms, axis=2).ravel()
    margins = sparse.vstack(
        [sparse.kron(sparse.eye(k), np.ones(target.k)), sparse.kron(np.ones(k), sparse.eye(target.k))]
    )

    def plan(costs: Array) -> Array:
        masses = optimize.linprog(costs, A_eq=margins, b_eq=np.concatenate([weights, target.weights])).x
        return np.where(masses > 1e-12, masses, 0.0)

    def suffices(reach: float) -> bool:
        return not plan(1.0 * (gaps > reach))[gaps > reach].any()

    # The solver's tolerance is absolute, so costs are measured in units of the answer for order infinity.
    reaches = np.unique(gaps)
    reach = reaches[-1] if order == 1 else reaches[bisect.bisect_left(reaches, True, key=suffices)]
    if math.isinf(order) or reach == 0:
        return float(reach)
    with np.errstate(over="ignore"):
        costs = np.minimum((gaps / reach) ** order, 1e12)
    return float(reach * (plan(costs) @ costs) ** (1 / order))
