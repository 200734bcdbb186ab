"""Which moves suit a problem, and the laws that births draw from. None of this changes the target."""

import math

import numpy as np

from unmix.data.problem import Problem
from unmix.families.normal import Normal
from unmix.numerics.arrays import Array
from unmix.priors.on_k import MAX_COMPONENTS
from unmix.priors.one_column import Prior
from unmix.samplers.marginal.move import MoveContext
from unmix.samplers.marginal.occupancy import MOST_ALLOCATED

_WIDE_SPLIT_SHARES = 0.05, 0.5  # the least and most; between them it is the root of the rows over
_ROWS_FOR_WIDE_SPLITS = 400_000
_BIRTH_ROWS, _BIRTH_DECAY = 3.0, 0.8  # a newborn's odds are near (others + rows / the first) ** -the second
_BIRTH_SCALE, _BIRTH_SCALE_GROWTH = 0.5, 0.06  # of its log odds, and the growth of that with log(rows)
_SPARSE_SCALE = 0.7  # the least scale, times the weight concentration if that is under 1


def allows_gibbs(problem: Problem, prior: Prior, power: float) -> bool:
    return (
        power == 1
        and type(problem.kernel).log_density is Normal.log_density
        and problem.sketch.keeps_rows
        and all(
            stratum.is_exact and stratum.count.max() <= MOST_ALLOCATED for stratum in problem.sketch.strata
        )
        and not any((stratum.count % 1).any() for stratum in problem.sketch.strata)
        and not getattr(prior.locations, "excess", 0)
    )


def move_context(problem: Problem, prior: Prior, power: float) -> MoveContext:
    return MoveContext(
        rows=power * problem.n,
        allows_gibbs=allows_gibbs(problem, prior, power),
        has_wild_values=len(problem.outline.wild) > 0,
        has_one_location=prior.location is not None,
        has_one_k=np.isfinite(prior.k.log_pmf(problem.n)).sum() == 1,
    )


def split_share(rows: float) -> float:
    """The share of splits that take one component, apart from those that come to by chance."""
    return 1 - float(np.clip(math.sqrt(rows / _ROWS_FOR_WIDE_SPLITS), *_WIDE_SPLIT_SHARES))


def birth_weight_law(rows: float, concentration: float) -> tuple[Array, float]:
    """The logistic law of a newborn's log odds: a few rows' worth, or its share if rows are few.

    Returns its centre for each number of other components, and its scale.
    """
    sparse = 1 / min(concentration, 1.0)
    others = np.maximum(np.arange(MAX_COMPONENTS + 1), 1)
    centres = 1 - sparse - _BIRTH_DECAY * np.log(others + rows / _BIRTH_ROWS)
    return centres, max(_BIRTH_SCALE + _BIRTH_SCALE_GROWTH * math.log1p(rows), _SPARSE_SCALE * sparse)
