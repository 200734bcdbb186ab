"""Gauss rules: of the normal law, of an interval, and of any discrete measure (Golub & Welsch 1969).

Raw moments of high order lose every digit to rounding. A measure's orthonormal polynomials hold the same
information without loss. `jacobi` does the same for a few atoms within a sampler's compiled step.
"""

from typing import Any, NamedTuple, Self

import numpy as np
from numpy.polynomial import hermite_e, legendre
from numpy.typing import ArrayLike, NDArray

from unmix.numerics.arrays import Array

_BLOCK = 1 << 13


def normal_rule(count: int) -> tuple[Array, Array]:
    """Nodes and weights for a mean over the standard normal law."""
    nodes, weights = hermite_e.hermegauss(count)
    return nodes, weights / weights.sum()


def legendre_rule(starts: ArrayLike, stops: ArrayLike, count: int) -> tuple[Array, Array]:
    """Nodes and weights for an integral over each interval, along a new last axis."""
    nodes, weights = legendre.leggauss(count)
    halves = np.subtract(stops, starts)[..., np.newaxis] / 2
    return np.expand_dims(starts, -1) + halves * (nodes + 1), halves * weights


class Polynomials(NamedTuple):
    """p_0 = 1, p_1, ..., where x p_j = off[j] p_(j+1) + diagonal[j] p_j + off[j-1] p_(j-1)."""

    diagonal: Array
    off: Array

    @classmethod
    def of(cls, points: Array, weights: Array, count: int) -> Self:
        """The first `count`, or as many as there are distinct points, by the Lanczos process."""
        basis, diagonal, off = np.empty((count, len(points))), np.empty(count), np.empty(count)
        basis[0] = np.sqrt(weights / weights.sum())
        negligible = 1e-13 * np.abs(points).max()
        for degree in range(count):
            vector, known = points * basis[degree], basis[: degree + 1]
            diagonal[degree] = vector @ basis[degree]
            for _ in range(2):  # the second pass removes what rounding left of the first
                vector -= (known @ vector) @ known
            off[degree] = np.linalg.norm(vector)
            if degree + 1 == count or off[degree] <= negligible:
                break
            basis[degree + 1] = vector / off[degree]
        return cls(diagonal[: degree + 1], off[:degree])

    def at(self, x: NDArray[Any]) -> NDArray[Any]:
        """The value of each polynomial, along a new first axis. `x` may be complex."""
        values = [np.ones_like(x)]
        for degree, off in enumerate(self.off):
            before = self.off[degree - 1] * values[-2] if degree else 0.0
            values.append(((x - self.diagonal[degree]) * values[-1] - before) / off)
        return np.array(values)


def gauss_rule(points: Array, weights: Array, count: int) -> tuple[Array, Array]:
    """At most `count` points and their weights, with the given ones' moments up to order 2 count - 1."""
    if len(points) > _BLOCK:  # blocks stay in the cache, and their rules keep the same moments
        blocks = [slice(start, start + _BLOCK) for start in range(0, len(points), _BLOCK)]
        rules = [gauss_rule(points[block], weights[block], count) for block in blocks if weights[block].any()]
        return gauss_rule(np.concatenate([x for x, _ in rules]), np.concatenate([w for _, w in rules]), count)
    diagonal, off = Polynomials.of(points, weights, count)
    nodes, vectors = np.linalg.eigh(np.diag(diagonal) + np.diag(off, -1))
    return nodes, weights.sum() * vectors[0] ** 2
