"""Which moves suit a problem, and the laws that births draw from. None of this changes the target."""

import math

import numpy as np

from unmix.data.observations import Array
from unmix.data.problem import Problem
from unmix.families.normal import Normal
from unmix.priors.on_k import MAX_COMPONENTS
from unmix.priors.one_column import GammaPrecisions, LogNormalSpreads, Prior
from unmix.samplers.marginal.move import Setting
from unmix.samplers.marginal.occupancy import MOST_ALLOCATED


def allows_gibbs(problem: Problem, prior: Prior, power: float) -> bool:
    return (
        power == 1
        and type(problem.kernel).log_density is Normal.log_density
        and problem.sketch.keeps_rows
        and all(
            stratum.is_exact and stratum.count.max() <= MOST_ALLOCATED for stratum in problem.sketch.strata
        )
        and not getattr(prior.locations, "excess", 0)
    )


def allows_patches(problem: Problem, prior: Prior, power: float) -> bool:
    """They take normal components that are all free, and rows that share one error and one rounding."""
    strata = problem.sketch.strata
    return (
        power * problem.n >= 400
        and isinstance(problem.kernel, Normal)
        and isinstance(prior.spreads, LogNormalSpreads | GammaPrecisions)
        and not (prior.shared_spread or prior.known or prior.location is not None)
        and all(
            stratum.count[0] > 0
            and np.isfinite(stratum.width[0])
            and all(
                np.allclose([column.min(), column.max()], first[0], rtol=0.01, atol=0)
                for column, first in ((stratum.side, strata[0].side), (stratum.width, strata[0].width))
            )
            for stratum in strata
        )
    )


def setting_of(problem: Problem, prior: Prior, power: float) -> Setting:
    return Setting(
        rows=power * problem.n,
        allows_gibbs=allows_gibbs(problem, prior, power),
        wild=len(problem.outline.wild),
        has_one_location=prior.location is not None,
        has_one_k=np.isfinite(prior.k.log_pmf(problem.n)).sum() == 1,
    )


def split_share(rows: float) -> float:
    return 0.9 if rows < 400 else 0.5


def birth_weight_law(rows: float, concentration: float) -> tuple[Array, float]:
    """The logistic law of a newborn's log odds: a few rows' worth, or its share if rows are few.

    Returns its centre for each number of other components, and its scale.
    """
    sparse = 1 / min(concentration, 1.0)
    others = np.maximum(np.arange(MAX_COMPONENTS + 1), 1)
    return 1 - sparse - 0.8 * np.log(others + rows / 3), max(0.5 + 0.06 * math.log1p(rows), 0.7 * sparse)
