"""Vectors in compiled code, where NumPy's own operations would allocate."""

from unmix.numerics.arrays import Array
from unmix.numerics.compiling import inner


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
