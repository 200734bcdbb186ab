"""Whether lifetimes in whole steps were rounded down, as completed days are, or to the nearest step.

A 0 stands for a whole step under the one reading, and for half of one under the other. Read the wrong
way, the extra zeros would make a component of their own.
"""

import numpy as np

from unmix.data.observations import Observations
from unmix.data.problem import pose
from unmix.data.rounding import lattice_step
from unmix.data.support import supported
from unmix.estimators.em import most_likely
from unmix.estimators.parameter_space import ParameterSpace
from unmix.estimators.quadrature import QuadratureRule
from unmix.families.interface import Kernel
from unmix.numerics.arrays import Array

_LEAST_ZEROS = 5
_LEAST_VALUES = 5
_MARGIN = 4.0  # in BIC, by which rounding down must beat the usual reading


def step_rounded_down(rows: Observations, kernel: Kernel, spread: float | None) -> float | None:
    """The step, if the best mixture is clearly better with the exact rows read as rounded down to it."""
    counts = np.ones(len(rows.lower)) if rows.counts is None else rows.counts
    ends = np.empty(len(counts), complex)  # which NumPy sorts as pairs
    ends.real, ends.imag = rows.lower, rows.upper
    ends, which = np.unique(ends, return_inverse=True)
    lower, upper, counts = ends.real, ends.imag, np.bincount(which, counts).astype(float)
    is_exact = lower == upper
    if counts[upper == 0].sum() < _LEAST_ZEROS or is_exact.sum() < _LEAST_VALUES:
        return None
    if (step := lattice_step(lower[is_exact], counts[is_exact])) is None:
        return None
    upper = upper + step * is_exact
    # Every end moves, censored ones too, so that both readings score the same events.
    down, nearest = (
        _least_bic(np.maximum(lower - shift, 0), np.maximum(upper - shift, upper / 2), counts, kernel, spread)
        for shift in (0.0, step / 2)
    )
    return step if down < nearest - _MARGIN else None


def _least_bic(lower: Array, upper: Array, counts: Array, kernel: Kernel, spread: float | None) -> float:
    problem = pose(supported(Observations(lower, upper, counts=counts), kernel), kernel, rounded=0)
    space = ParameterSpace.around(problem, None if spread is None else spread / problem.unit)
    with np.errstate(over="ignore", invalid="ignore", divide="ignore"):  # a step that overflows is refused
        bic = most_likely(QuadratureRule(problem), space, None, 1, np.random.default_rng(0)).bic
    return min(bic.values()) - 2 * problem.log_constant
