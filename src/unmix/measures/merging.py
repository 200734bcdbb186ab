"""Merge-truncate-merge (Guha, Ho & Nguyen 2021, Algorithm 1), on all draws at once."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from unmix.measures.mixture import unpad
from unmix.measures.rates import higher_order_rate
from unmix.numerics.arrays import Array


class Merged(NamedTuple):
    """Each draw's number of atoms, and its weights and atoms in order of location, padded with NaN."""

    k: NDArray[np.int64]
    weights: Array
    atoms: Array


def merge_truncate_merge(
    weights: ArrayLike,
    atoms: ArrayLike,
    n: float | None = None,
    *,
    radius: float | None = None,
    scale: float = 1.0,
    c: float = 0.5,
    order: float = 2.0,
    seed: int | np.random.Generator | None = None,
) -> Merged:
    """Fold the near-duplicate and the very light atoms of each draw into the others.

    Parameters
    ----------
    weights
        Those of one measure, or of draws (... x K) padded with NaN.
    atoms
        Likewise. They may end in an axis of coordinates.
    n
        The number of rows, which sets the radius to sqrt(log log n / log n).
    radius
        In place of `n`, the distance within which atoms are merged: the paper's omega.
    scale
        The unit of distance. Give the kernel's sd.
    c
        An atom is given to its neighbour if its weight, or its weight x distance^order from a heavier atom,
        is at most (c x radius)^order.
    order
        The paper's r.
    seed
        Fixes the random order in which atoms are merged.

    Returns
    -------
    Merged
        Each draw's `k`, `weights` and `atoms`.

    Examples
    --------
    >>> int(unmix.merge_truncate_merge([0.5, 0.48, 0.02], [-2, 2, 2.1], n=1000, seed=1).k)
    2
    """
    if radius is None and n is not None:
        radius = float(np.sqrt(higher_order_rate(n)))
    elif radius is None or n is not None:
        raise ValueError("Give either n, the number of rows that were fitted, or radius.")
    for name, value in {"radius": radius, "scale": scale, "c": c, "order": order}.items():
        if not 0 < value < np.inf:
            raise ValueError(f"{name} must be a positive number, not {value}.")
    masses, places = unpad(weights, atoms)
    places = places.reshape(*masses.shape, -1)

    # Sorting on weight / exponential noise samples by weight, without replacement.
    masses, places = _sorted(
        -masses / np.random.default_rng(seed).exponential(size=masses.shape), masses, places
    )
    _merge(masses, places / scale, radius)
    masses, places = _sorted(-masses, masses, places)
    _truncate(masses, places / scale, (c * radius) ** order, order)

    masses, places = _sorted(np.where(masses > 0, places[:, :, 0], np.inf), masses, places)
    kept = masses > 0
    masses[~kept], places[~kept] = np.nan, np.nan
    shape = np.shape(weights)
    return Merged(
        kept.sum(axis=1).reshape(shape[:-1]), masses.reshape(shape), places.reshape(np.shape(atoms))
    )


def _sorted(keys: Array, weights: Array, atoms: Array) -> tuple[Array, Array]:
    draws, order = np.arange(len(keys))[:, np.newaxis], np.argsort(keys, axis=1, kind="stable")
    return weights[draws, order], atoms[draws, order]


def _distances(atoms: Array, index: int, among: NDArray[np.bool_]) -> Array:
    """From atom `index` to each of the leading atoms that `among` covers; infinite where it is False."""
    gaps = np.linalg.norm(atoms[:, : among.shape[1]] - atoms[:, index, np.newaxis], axis=2)
    return np.where(among, gaps, np.inf)


def _move(weights: Array, index: int, chosen: Any, receivers: NDArray[np.intp]) -> None:
    weights[chosen, receivers[chosen]] += weights[chosen, index]
    weights[chosen, index] = 0.0


def _widest(weights: Array) -> int:
    return int((weights > 0).sum(axis=1).max(initial=0))


def _merge(weights: Array, atoms: Array, radius: float) -> None:
    """Move each weight to the first earlier survivor within the radius. Mutates `weights`."""
    for index in range(1, _widest(weights)):
        near = _distances(atoms, index, weights[:, :index] > 0) <= radius
        _move(weights, index, near.any(axis=1), near.argmax(axis=1))


def _truncate(weights: Array, atoms: Array, threshold: float, order: float) -> None:
    """Move the weights that matter too little to the nearest kept atom. Mutates the descending `weights`."""
    widest = _widest(weights)
    kept = weights[:, :widest] > threshold
    kept[:, :1] = True  # the heaviest atom stays even if it is light, or nothing would be left
    for index in range(1, widest):
        nearest = _distances(atoms, index, kept[:, :index]).min(axis=1)
        kept[:, index] &= weights[:, index] * nearest**order > threshold
    for index in range(1, widest):
        _move(weights, index, ~kept[:, index], _distances(atoms, index, kept).argmin(axis=1))
