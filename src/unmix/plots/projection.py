"""The plane in which the components of many columns lie furthest apart: Fisher's linear discriminants."""

from collections.abc import Sequence

import numpy as np

from unmix.numerics.arrays import Array
from unmix.priors.multinormal import whiteners
from unmix.results.multivariate.fit import TURN
from unmix.results.result import Component

_TIE_BREAK = 1e-3


def discriminants(components: Sequence[Component]) -> tuple[Array, Array]:
    """A centre, and columns x 2 directions along which the pooled sd within components is 1.

    Two means differ in only one direction, so the other is where the covariances differ most, as in
    Scrucca (2010, Statistics and Computing 20, 471).
    """
    weight, mean, covariance = (
        np.array([c[name] for c in components]) for name in ("weight", "mean", "covariance")
    )
    centre, whitener = weight @ mean, whiteners(np.tensordot(weight, covariance, 1))
    gaps = (mean - centre) @ whitener.T
    excess = whitener @ covariance @ whitener.T - np.eye(len(centre))
    between = gaps.T @ (weight[:, np.newaxis] * gaps) + _TIE_BREAK * np.tensordot(weight, excess @ excess, 1)
    directions = np.linalg.eigh(between)[1][:, :-3:-1]
    return centre, whitener.T @ (directions * np.where(gaps[0] @ directions > 0, -1, 1))


def projected_ellipse(component: Component, centre: Array, directions: Array, level: float) -> Array:
    """Points x 2: the ellipse that would hold the share `level` of a normal with the component's moments."""
    root = np.linalg.cholesky(directions.T @ component.covariance @ directions)
    circle = np.sqrt(-2 * np.log1p(-level)) * np.column_stack([np.cos(TURN), np.sin(TURN)])
    return (component.mean - centre) @ directions + circle @ root.T
