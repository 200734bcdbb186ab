"""Approximations to the posterior about its modes, as the moves read them."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from unmix.numerics.arrays import Array
from unmix.numerics.compiling import inner
from unmix.samplers.reversible_jump.state import State


class Approximations(NamedTuple):
    """For each mode: its k and structure, its chance, its `theta`, and its precision's flat Cholesky factor.

    Each is a Student law with `df` degrees of freedom. `log_heights` is the log of its peak density over
    k!. `precision` is like `theta`, and holds one over each own value's marginal variance. `step` is the
    leapfrog step, or 0 if the precision is unfit for that, and `order` is scratch.
    """

    sizes: NDArray[np.int64]
    chances: Array
    df: Array
    log_heights: Array
    theta: Array
    precision: Array
    factors: Array
    step: Array
    order: NDArray[np.int64]


@inner
def match(modes: Approximations, m: int, state: State) -> int:
    """Give each of the mode's components in turn the nearest of the state's that is left, in `order`.

    Returns how many labels that moved.
    """
    order, k, moved = modes.order, state.head.k, 0
    for j in range(k + 1):
        order[j] = j
    for j in range(1, modes.sizes[m, 0] + 1):
        centre, precision, nearest, least = modes.theta[m, j], modes.precision[m, j], j, math.inf
        for place in range(j, k + 1):
            squares = 0.0
            for a in range(len(centre)):
                squares += precision[a] * (state.theta[order[place], a] - centre[a]) ** 2
            if squares < least:
                nearest, least = place, squares
        order[j], order[nearest] = order[nearest], order[j]
        moved += nearest != j
    return moved
