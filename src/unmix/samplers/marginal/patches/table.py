"""A short, fixed stand-in for the rows, on which patches are fitted.

The rows of each short stretch become a Gauss rule of four nodes. Only proposals are made from it, so its
errors cost refusals and never bias a draw.
"""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from unmix.data.observations import Array
from unmix.data.sketch import Stratum
from unmix.numerics.compiling import compiled, inner
from unmix.numerics.jacobi import eigenvalues, polynomials, recurrence

_NODES = 4
_STRETCH = 1.3  # its length, in spreads of the finest component near it
_MOST_ROWS = 8192


def make_table(strata: Sequence[Stratum], locations: Array, spreads: Array) -> tuple[Array, Array]:
    """Nodes and weights that resolve these components."""
    x, count = strata[0].x, strata[0].count
    if len(strata) > 1:
        x = np.concatenate([stratum.x for stratum in strata])
        count = np.concatenate([np.broadcast_to(stratum.count, stratum.x.shape) for stratum in strata])
        order = np.argsort(x)
        x, count = x[order], count[order]
    return _condense(x, count, locations, np.hypot(spreads, strata[0].side[0]))


@compiled
def _condense(x: Array, count: Array, locations: Array, spreads: Array) -> tuple[Array, Array]:
    """`x` is in order; `count` may hold one value."""
    nodes, weights, work = np.empty(_MOST_ROWS), np.empty(_MOST_ROWS), np.empty((4, 2 * _NODES))
    first, size, step = 0, 0, int(len(count) > 1)
    while first < len(x) and size + _NODES <= _MOST_ROWS:
        finest = math.inf
        for j in range(len(locations)):
            finest = min(finest, max(spreads[j], abs(x[first] - locations[j]) / 3.5))
        last = first + 1
        while last < len(x) and x[last] < x[first] + _STRETCH * finest:
            last += 1
        if last - first <= _NODES:
            for row in range(first, last):
                nodes[size], weights[size] = x[row], count[row * step]
                size += 1
        else:
            size += _gauss_rule(
                x[first:last], count[first * step :], step, nodes[size:], weights[size:], work
            )
        first = last
    return nodes[:size], weights[:size]


@inner
def _gauss_rule(x: Any, count: Any, step: int, nodes: Any, weights: Any, work: Any) -> int:
    """Returns how many nodes it wrote, which is fewer where the rows are all but tied."""
    moments, a, b, spare = work[0], work[1], work[2], work[3]
    centre, half = (x[0] + x[len(x) - 1]) / 2, (x[len(x) - 1] - x[0]) / 2 + 1e-300
    for order in range(2 * _NODES):
        moments[order] = 0.0
    for row in range(len(x)):
        term, scaled = count[row * step], (x[row] - centre) / half
        for order in range(2 * _NODES):
            moments[order] += term
            term *= scaled
    mass, size = moments[0], 1
    for order in range(2 * _NODES):
        moments[order] /= mass
    recurrence(moments, 2 * _NODES, a, b, spare)
    while size < _NODES and b[size] > 1e-4:
        size += 1
    eigenvalues(a, b, size, nodes)
    for i in range(size):
        weights[i] = mass * polynomials(a, b, size, nodes[i], spare)
        nodes[i] = centre + half * nodes[i]
    return size
