"""The factor of a patch's metric, which puts the coordinates that the rows fix best first."""

import math
from typing import Any

from unmix.numerics.compiling import inner
from unmix.numerics.memory import WORD, floats
from unmix.samplers.marginal.patches.records import SIZE

# A ridge bends by about its squared length. That shows if a coordinate's information is less than a few
# times the root of its component's rows.
_WEAK = 2.5


@inner
def factorise(chain: Any, work: Any, size: int, damping: float, sort: bool) -> tuple[float, float]:
    """Cholesky's method on the first `size` coordinates of the order, with `damping` more rows for each.

    With `sort` it takes the best-known coordinate next, and notes where the weak ones begin. Returns the
    log determinant of the factor, and the squared length of the whitened gradient.
    """
    order, pivot, rest = work.order, work.step, work.z
    for t in range(size):
        p = order[t]
        pivot[p], rest[p] = work.metric[p * (SIZE + 1)] + damping * work.unit[p], work.gradient[p]
    if sort:
        work.strong = size
    log_determinant, squares = 0.0, 0.0
    for t in range(size):
        if sort:
            best, most = t, -1.0
            for u in range(t, size):
                strength = pivot[order[u]] / (work.unit[order[u]] * math.sqrt(work.held[order[u] // 3]))
                if strength > most:
                    best, most = u, strength
            order[t], order[best] = order[best], order[t]
            if most < _WEAK:
                work.strong = min(work.strong, t)
        p = order[t]
        root = work.pivot[t] = math.sqrt(max(pivot[p], 0.1 * work.unit[p]))
        inverse, row = 1 / root, floats(work.factor + WORD * SIZE * p)
        whitened = work.whitened[t] = rest[p] * inverse
        log_determinant += math.log(root)
        squares += whitened * whitened
        for u in range(t + 1, size):
            q = order[u]
            other, value = floats(work.factor + WORD * SIZE * q), work.metric[p * SIZE + q]
            for s in range(t):
                value -= row[s] * other[s]
            other[t] = value = value * inverse
            pivot[q] -= value * value
            rest[q] -= value * whitened
    chain.scorer.work += size * (12 + size * (1.2 + 0.05 * size))
    return log_determinant, squares


@inner
def unwhiten(work: Any, size: int) -> None:
    """Turn `z` into `step`, and spoil it. Coordinates past the first `size` of the order stay put."""
    for t in range(size, work.size):
        work.step[work.order[t]] = 0.0
    for t in range(size - 1, -1, -1):
        p = work.order[t]
        value = work.step[p] = work.z[t] / work.pivot[t]
        for s in range(t):
            work.z[s] -= floats(work.factor)[p * SIZE + s] * value


@inner
def whiten(work: Any, size: int, patch: Any, origin: Any) -> None:
    """Fill `z` with the whitened step from `origin` to `patch`."""
    for t in range(size):
        p = work.order[t]
        value = patch.at[p] - origin.at[p]
        work.z[t] = work.pivot[t] * value
        for s in range(t):
            work.z[s] += floats(work.factor)[p * SIZE + s] * value


@inner
def newton_step(work: Any, size: int) -> float:
    """Fill in `step` from the whitened gradient. Returns the most that it changes any component."""
    for t in range(size):
        work.z[t] = work.whitened[t]
    unwhiten(work, size)
    most = 0.0
    for p in range(work.size):
        most = max(most, work.step[p] ** 2 * work.unit[p])
    return math.sqrt(most)


@inner
def shift(work: Any, patch: Any) -> None:
    for p in range(work.size):
        patch.at[p] += work.step[p]
