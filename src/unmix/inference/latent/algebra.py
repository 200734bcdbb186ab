"""Small dense linear algebra for compiled code."""

import math

from unmix.base.compiling import inner
from unmix.model.processes import Array


@inner
def dot(first: Array, second: Array, size: int) -> float:
    total = 0.0
    for i in range(size):
        total += first[i] * second[i]
    return total


@inner
def add_multiple(total: Array, factor: float, values: Array, size: int) -> None:
    for i in range(size):
        total[i] += factor * values[i]


@inner
def fill(values: Array, value: float) -> None:
    for i in range(len(values)):
        values[i] = value


@inner
def copy(target: Array, source: Array) -> None:
    for i in range(len(target)):
        target[i] = source[i]


@inner
def combine(total: Array, start: Array, factors: Array, rows: Array) -> None:
    """total = start + factors @ rows."""
    copy(total, start)
    for k in range(len(rows)):
        add_multiple(total, factors[k], rows[k], len(total))


@inner
def project(result: Array, rows: Array, values: Array) -> None:
    """result = rows @ values."""
    for k in range(len(rows)):
        result[k] = dot(rows[k], values, len(values))


@inner
def cholesky(upper: Array, matrix: Array, diagonal: Array) -> float:
    """Factor matrix + diag(diagonal) as upper.T @ upper, and return log det upper (NaN if that fails).

    Four rows are taken off at a time, which quarters the loads and stores of the row being formed.
    """
    size = len(diagonal)
    log_det = 0.0
    for i in range(size):
        first = i - i % 8  # whole vectors are quicker than a ragged start; what lies left of i is unused
        row = upper[i, first:]
        copy(row, matrix[i, first:])
        upper[i, i] += diagonal[i]
        for k in range(0, i - 3, 4):
            a, b, c, d = upper[k, first:], upper[k + 1, first:], upper[k + 2, first:], upper[k + 3, first:]
            fa, fb, fc, fd = upper[k, i], upper[k + 1, i], upper[k + 2, i], upper[k + 3, i]
            for j in range(len(row)):
                row[j] -= fa * a[j] + fb * b[j] + fc * c[j] + fd * d[j]
        for k in range(i - i % 4, i):
            add_multiple(row, -upper[k, i], upper[k, first:], len(row))
        pivot = math.sqrt(upper[i, i])
        for j in range(len(row)):
            row[j] *= 1 / pivot
        log_det += math.log(pivot)
    return log_det


@inner
def solve(upper: Array, values: Array) -> None:
    """values = inverse(upper) @ values."""
    size = len(values)
    for i in range(size - 1, -1, -1):
        values[i] = (values[i] - dot(upper[i, i + 1 :], values[i + 1 :], size - i - 1)) / upper[i, i]


@inner
def solve_transposed(upper: Array, values: Array) -> None:
    """values = inverse(upper.T) @ values."""
    size = len(values)
    for i in range(size):
        values[i] /= upper[i, i]
        add_multiple(values[i + 1 :], -values[i], upper[i, i + 1 :], size - i - 1)
