"""Small discrete measures and their Jacobi matrices, in compiled code.

A measure of r atoms has a Jacobi matrix with diagonal a[0..r-1] and squared off-diagonal b[1..r-1]. Its
eigenvalues are the atoms. Measures have mass 1.
"""

import math
from typing import Any

from unmix.numerics.compiling import inner


@inner
def power_moments(weights: Any, atoms: Any, size: int, out: Any, orders: int) -> None:
    for order in range(orders):
        out[order] = 0.0
    for j in range(size):
        term = weights[j]
        for order in range(orders):
            out[order] += term
            term *= atoms[j]


@inner
def blur_moments(moments: Any, variance: float, out: Any, orders: int) -> None:
    """The moments after adding normal noise of this variance, which may be negative."""
    for order in range(orders):
        total, factor = 0.0, 1.0
        for pairs in range(order // 2 + 1):
            left = order - 2 * pairs
            total += factor * moments[left]
            factor *= variance * (left * (left - 1) / (2 * (pairs + 1)))
        out[order] = total


@inner
def recurrence(moments: Any, orders: int, a: Any, b: Any, work: Any) -> float:
    """Chebyshev's algorithm: as much of `a` and `b` as the moments fix. It overwrites `moments`.

    Returns the last b, or -inf on meeting an earlier one that is not positive.
    """
    current, before = moments, work
    for order in range(orders):
        before[order] = 0.0
    a[0], b[0] = moments[1], 1.0
    for degree in range(1, (orders + 1) // 2):
        if not b[degree - 1] > 0:
            return -math.inf
        for order in range(degree, orders - degree):
            before[order] = (
                current[order + 1] - a[degree - 1] * current[order] - b[degree - 1] * before[order]
            )
        current, before = before, current
        b[degree] = current[degree] / before[degree - 1]
        if 2 * degree + 1 < orders:
            a[degree] = current[degree + 1] / current[degree] - before[degree] / before[degree - 1]
    return b[(orders - 1) // 2]


@inner
def polynomials(a: Any, b: Any, size: int, x: float, out: Any) -> float:
    """The first `size` orthonormal polynomials at x. Returns the weight of an atom there."""
    before, current, squares = 0.0, 1.0, 1.0
    out[0] = 1.0
    for degree in range(1, size):
        following = ((x - a[degree - 1]) * current - math.sqrt(b[degree - 1]) * before) / math.sqrt(b[degree])
        before, current = current, following
        out[degree] = current
        squares += current * current
    return 1 / squares


@inner
def eigenvalues(a: Any, b: Any, size: int, out: Any) -> None:
    """The atoms, in order, by Laguerre's method on the characteristic polynomial."""
    if size <= 2:
        middle = (a[0] + a[size - 1]) / 2
        half = math.sqrt((a[0] - middle) ** 2 + b[1]) if size == 2 else 0.0
        out[0], out[size - 1] = middle - half, middle + half
        return
    start, widest = math.inf, 0.0
    for degree in range(size):
        start, widest = min(start, a[degree]), max(widest, b[degree] if degree else 0.0)
    start -= 2 * math.sqrt(widest)
    for root in range(size):
        x, left = start, size - root
        for _ in range(40):
            value, slope, bend, last_value, last_slope, last_bend = 1.0, 0.0, 0.0, 0.0, 0.0, 0.0
            for degree in range(size):
                shift = x - a[degree]
                bend, last_bend = shift * bend + 2 * slope - b[degree] * last_bend, bend
                slope, last_slope = shift * slope + value - b[degree] * last_slope, slope
                value, last_value = shift * value - b[degree] * last_value, value
            if value == 0:
                break
            first = slope / value
            second = first * first - bend / value
            for found in range(root):
                pole = 1 / (x - out[found])
                first, second = first - pole, second - pole * pole
            radical = math.sqrt(abs((left - 1) * (left * second - first * first)))
            step = left / (first + math.copysign(radical, first))
            x -= step
            if not abs(step) > 1e-7 * math.sqrt(widest):  # convergence is cubic
                break
        at = root
        while at and out[at - 1] > x:
            out[at] = out[at - 1]
            at -= 1
        out[at] = x
