"""Mixing measures: a weight on each of a few atoms.

Many measures at once, such as posterior draws, are a pair of arrays `weights` (... x K) and `atoms`
(... x K), each padded with NaN past its own number of atoms.
"""

import numbers
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from unmix.data.columns import as_columns, as_vector
from unmix.numerics.arrays import Array

# Weights copied from a table rounded to two decimals miss 1 by about this much.
_ROUNDING = 0.0201


class Mixture:
    """A mixing measure: weights on atoms, in order of location.

    Parameters
    ----------
    weights
        One for each atom. They sum to 1.
    atoms
        Numbers, or rows of coordinates, which are ordered by their first. Atoms given in order keep their
        places.

    Examples
    --------
    >>> measure = unmix.Mixture([0.75, 0.25], [2, -2])
    >>> measure.k, measure.weights
    (2, array([0.25, 0.75]))
    """

    def __init__(self, weights: ArrayLike, atoms: ArrayLike) -> None:
        masses, places = as_vector(weights, "weights"), as_columns(atoms, "atoms").values
        if len(masses) != len(places):
            raise ValueError(f"There are {len(masses)} weights for {len(places)} atoms. Give one for each.")
        if np.isnan(masses).any() or np.isnan(places).any():
            raise ValueError("A weight or an atom is missing (NaN). Leave that component out.")
        if masses.min() < 0:
            raise ValueError(f"A weight is negative ({masses.min():g}). Give the weights first, then atoms.")
        if abs(masses.sum() - 1) > _ROUNDING:
            raise ValueError(f"The weights sum to {masses.sum():g}, not 1. Divide them by their sum.")
        order = np.argsort(places[:, 0], kind="stable")
        total = masses.sum()
        # Weights that already sum to 1 keep their bits, so that saving and loading changes nothing.
        self.weights: Array = masses[order] if abs(total - 1) < 1e-14 else masses[order] / total
        self.atoms: Array = places[order, 0] if places.shape[1] == 1 else places[order]

    @property
    def k(self) -> int:
        """The number of atoms."""
        return len(self.weights)

    def moments(self, order: int) -> Array:
        """The raw moments.

        Parameters
        ----------
        order
            The highest order.

        Returns
        -------
        ndarray
            Those of orders 1 to `order`, with a row for each coordinate if the atoms have several.

        Examples
        --------
        >>> measure.moments(2)
        array([1., 4.])
        """
        return moments(self.weights, self.atoms.T, order)

    def __repr__(self) -> str:
        weights, atoms = (np.array2string(values, separator=", ") for values in (self.weights, self.atoms))
        return f"Mixture(weights={weights}, atoms={atoms})"


def as_mixture(measure: Any) -> Mixture:
    """A Mixture as it is, or made from a pair (weights, atoms)."""
    if isinstance(measure, Mixture):
        return measure
    if isinstance(measure, tuple | list) and len(measure) == 2 and not np.isscalar(measure[0]):
        return Mixture(*measure)
    raise ValueError(f"Expected a Mixture or a pair (weights, atoms), not a {type(measure).__name__}.")


def unpad(weights: ArrayLike, atoms: ArrayLike) -> tuple[Array, Array]:
    """Padded draws as draws x K arrays, with zero weight on a finite atom in place of the padding.

    Each draw's weights are scaled to sum to 1. An axis of coordinates at the end of `atoms` is kept.
    """
    masses, places = np.asarray(weights, dtype=float), np.asarray(atoms, dtype=float)
    if masses.ndim == 0 or masses.shape != places.shape[: masses.ndim] or places.ndim > masses.ndim + 1:
        raise ValueError(f"Weights of shape {masses.shape} do not match atoms of shape {places.shape}.")
    places = places.reshape(-1, *places.shape[masses.ndim - 1 :])
    masses = np.where(np.isnan(masses), 0.0, masses).reshape(places.shape[:2])
    totals = masses.sum(axis=1, keepdims=True)
    if (masses < 0).any() or not (np.isfinite(totals) & (totals > 0)).all():
        raise ValueError("Each draw needs finite weights that are not negative, and not all zero.")
    if not np.isfinite(places[masses > 0]).all():
        raise ValueError("An atom that has weight is missing or infinite. Pad its weight with NaN too.")
    return masses / totals, np.where(np.isfinite(places), places, 0.0)


def moments(weights: ArrayLike, atoms: ArrayLike, order: int) -> Array:
    """The raw moments of orders 1 to `order` along a new last axis, of one measure or of padded draws."""
    if not isinstance(order, numbers.Integral) or order < 1:
        raise ValueError(f"The order must be a whole number of at least 1, not {order!r}.")
    powers = np.asarray(atoms, dtype=float)[..., np.newaxis] ** np.arange(1, order + 1)
    return np.nansum(np.asarray(weights, dtype=float)[..., np.newaxis] * powers, axis=-2)
