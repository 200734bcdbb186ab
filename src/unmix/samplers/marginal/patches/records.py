"""What a chain holds for its patches."""

from typing import Any

import numpy as np

from unmix.data.observations import Array
from unmix.numerics.compiling import inner
from unmix.numerics.memory import address_of, record, record_at

MOST = 16
SIZE = 3 * MOST
LANES = 8

PATCH = record(count=int, at=(float, SIZE))
"""Three coordinates for each component: the log of an unnormalised weight, a location and a log spread."""

PATCHWORK = record(
    rows=int,
    counted=float,  # their total weight
    x=int,  # addresses of the table's columns
    root=int,  # of each node's weight
    background=int,  # the density of the components outside the patch
    mix=int,
    scores=int,  # SIZE columns
    blur=float,  # the variance that errors and rounding add
    width=float,  # of the rounding
    rivals=int,  # the address of pairs of PATCH records
    rival_count=int,
    is_searching=int,  # in the warm-up, where jumps need not be reversible
    total=float,  # of the unnormalised weights
    rate=float,  # of the gamma law that stands in for each one's posterior
    spread_centre=float,  # the normal law that stands in for the prior of a log spread
    spread_precision=float,
    spread_height=float,
    members=(int, MOST),  # where the old patch's components are in the state
    paired=(int, MOST),
    old=PATCH,
    new=PATCH,
    centre=PATCH,  # of the law that is drawn from
    ridge=PATCH,
    size=int,  # from here on, of the patch last surveyed
    first=(int, MOST),  # each component's rows
    last=(int, MOST),
    height=float,
    gradient=(float, SIZE),
    unit=(float, SIZE),  # the information in one row
    held=(float, MOST),  # rows
    bend=(float, SIZE),  # what the Hessian adds to the metric at a mode, between these and the log spread
    metric=(float, SIZE * SIZE),
    order=(int, SIZE),  # of elimination
    strong=int,  # how many coordinates come before the weak ones
    factor=int,  # the address of SIZE x SIZE floats: by coordinate, then by place in the order
    pivot=(float, SIZE),
    whitened=(float, SIZE),  # the gradient, solved against the factor
    z=(float, SIZE),
    step=(float, SIZE),
)
patch_at = record_at(PATCH)
patchwork_at = record_at(PATCHWORK)


class Patchwork:
    """Owns a PATCHWORK record and its buffers."""

    def __init__(self, nodes: Array, weights: Array, side: float, width: float, rivals: Any) -> None:
        self.record = work = np.zeros((), PATCHWORK)
        rows = work["rows"] = -(-len(nodes) // LANES) * LANES
        self._table = table = np.zeros((4 + SIZE, rows))
        table[0], table[0, : len(nodes)], table[1, : len(nodes)] = nodes[-1], nodes, np.sqrt(weights)
        table[0] += width / 2
        for at, name in enumerate(("x", "root", "background", "mix", "scores")):
            work[name] = address_of(table[at])
        work["counted"] = weights.sum()
        work["blur"], work["width"] = side**2 + width**2 / 12, width
        self._factor, self._rivals = np.zeros(SIZE * SIZE), rivals
        work["factor"], work["rivals"] = address_of(self._factor), address_of(rivals)
        work["rival_count"] = len(rivals)


@inner
def copy_patch(source: Any, target: Any) -> None:
    target.count = source.count
    for p in range(3 * source.count):
        target.at[p] = source.at[p]
