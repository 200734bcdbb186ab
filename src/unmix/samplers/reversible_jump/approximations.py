"""Approximations to the posterior about its modes, as the moves read them."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from unmix.numerics.arrays import Array
from unmix.numerics.compiling import inner
from unmix.numerics.greedy_matching import greedy_matcher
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
def _distance(context: tuple[Array, Array, Array], j: int, other: int) -> float:
    centres, precision, theta = context
    squares = 0.0
    for a in range(centres.shape[1]):
        squares += precision[j, a] * (theta[other, a] - centres[j, a]) ** 2
    return squares


_match = greedy_matcher(_distance)


@inner
def match(modes: Approximations, m: int, state: State) -> int:
    """Put the state's components in the mode's `order`. Returns how many labels that moved."""
    for j in range(state.head.k + 1):
        modes.order[j] = j
    context = modes.theta[m], modes.precision[m], state.theta
    return _match(context, modes.order, range(1, modes.sizes[m, 0] + 1), state.head.k + 1)[1]
