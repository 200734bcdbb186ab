"""Small dense linear algebra for compiled code. Only lower triangles are read or written."""

import math
from typing import Any

import numpy as np

from unmix.numerics.arrays import Array
from unmix.numerics.compiling import inner

as_index: Any = np.int64
"""Numba compiles a callee again for each literal or narrower integer that it is given. This prevents that."""

_LEAST_PIVOT = 1e-14  # as a share of its diagonal entry; anything smaller is rounding noise


@inner
def cholesky(matrix: Array) -> bool:
    """Replace `matrix` by L, where L L' = matrix, and say whether it was positive definite.

    If it was not, L is still finite and belongs to a nearby matrix.
    """
    definite = True
    for a in range(len(matrix)):
        row = matrix[a]
        for b in range(a + 1):
            total = row[b]
            for c in range(b):
                total -= row[c] * matrix[b, c]
            if b < a:
                row[b] = total / matrix[b, b]
            else:
                definite &= total > 0
                row[a] = math.sqrt(max(total, _LEAST_PIVOT * abs(row[a]) + 1e-100))
    return definite


@inner
def divide(matrix: Array, factor: Array) -> None:
    """Multiply `matrix` on the right by the inverse of `factor`."""
    for b in range(len(matrix) - 1, -1, -1):
        inverse = 1 / factor[b, b]
        for a in range(b, len(matrix)):
            entry = matrix[a, b] * inverse
            matrix[a, b] = entry
            for c in range(b):
                matrix[a, c] -= entry * factor[b, c]


@inner
def multiply(matrix: Array, factor: Array) -> None:
    """Multiply `matrix` on the right by `factor`."""
    for b in range(len(matrix)):
        for a in range(b, len(matrix)):
            entry = matrix[a, b]
            matrix[a, b] = entry * factor[b, b]
            for c in range(b):
                matrix[a, c] += entry * factor[b, c]


@inner
def invert(factor: Array, out: Array) -> None:
    for a in range(len(out)):
        for b in range(a):
            out[a, b] = 0.0
        out[a, a] = 1.0
    divide(out, factor)


@inner
def solve(factor: Array, vector: Array) -> None:
    """Multiply `vector` on the left by the inverse of `factor`."""
    for a in range(len(factor)):
        total = vector[a]
        for b in range(a):
            total -= factor[a, b] * vector[b]
        vector[a] = total / factor[a, a]


@inner
def solve_transposed(factor: Array, vector: Array) -> None:
    """Multiply `vector` on the left by the inverse of the transpose of `factor`."""
    for a in range(len(factor) - 1, -1, -1):
        entry = vector[a] / factor[a, a]
        vector[a] = entry
        for b in range(a):
            vector[b] -= entry * factor[a, b]


@inner
def add_gram(factor: Array, times: float, out: Array) -> None:
    """Add `times` * factor' factor to `out`."""
    for c in range(len(factor)):
        for a in range(c + 1):
            entry = times * factor[c, a]
            for b in range(a + 1):
                out[a, b] += entry * factor[c, b]


@inner
def add_square(factor: Array, times: float, out: Array) -> None:
    """Add `times` * factor factor' to `out`."""
    for a in range(len(factor)):
        for b in range(a + 1):
            total = 0.0
            for c in range(b + 1):
                total += factor[a, c] * factor[b, c]
            out[a, b] += times * total


@inner
def assign(out: Array, times: float, matrix: Array) -> None:
    for a in range(len(out)):
        for b in range(a + 1):
            out[a, b] = times * matrix[a, b]


@inner
def add(out: Array, times: float, matrix: Array) -> None:
    for a in range(len(out)):
        for b in range(a + 1):
            out[a, b] += times * matrix[a, b]


@inner
def add_outer(out: Array, times: float, vector: Array) -> None:
    for a in range(len(out)):
        entry = times * vector[a]
        for b in range(a + 1):
            out[a, b] += entry * vector[b]


@inner
def trace_of_product(first: Array, second: Array) -> float:
    """For two symmetric matrices."""
    total = 0.0
    for a in range(len(first)):
        total += first[a, a] * second[a, a]
        for b in range(a):
            total += 2 * first[a, b] * second[a, b]
    return total


@inner
def log_determinant(factor: Array) -> float:
    total, product = 0.0, 1.0
    for a in range(len(factor)):
        product *= factor[a, a]
        if not 1e-100 < product < 1e100:
            total, product = total + math.log(product), 1.0
    return total + math.log(product)


@inner
def squared_distance(whitener: Array, point: Array, centre: Array) -> float:
    """|whitener (point - centre)|^2."""
    total = 0.0
    for a in range(len(whitener)):
        entry = 0.0
        for b in range(a + 1):
            entry += whitener[a, b] * (point[b] - centre[b])
        total += entry * entry
    return total
