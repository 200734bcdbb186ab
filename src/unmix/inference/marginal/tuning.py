"""How often each move is tried, and the laws that births draw from. None of this changes the target."""

import math

import numpy as np

from unmix.base.observations import Array
from unmix.inference.marginal.occupancy import MOST_ALLOCATED
from unmix.model.k_priors import MAX_COMPONENTS
from unmix.model.kernels.normal import Normal
from unmix.model.prior import Prior
from unmix.model.problem import Problem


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


def move_repeats(
    problem: Problem, prior: Prior, power: float, k: int = 4, leaps: bool = False
) -> dict[str, float]:
    """With few rows cheap moves mix best. With many, only those that respect the posterior's ridges do."""
    rows = power * problem.n
    if allows_gibbs(problem, prior, power):
        walk = 0.1 + 2 * (len(problem.outline.wild) > 0)
        repeats = {
            "birth": 3,
            "relocate": 0.1,
            "window": 1.3,
            "walk": walk,
            "gibbs": 1,
            "langevin": min(rows / 4000, 2),
        }
    elif rows < 400:
        repeats = {"birth": 4, "relocate": 0.3, "window": 2, "walk": 5, "langevin": 0.5 + rows / 400}
    else:
        repeats = {"birth": 2, "relocate": 0.3, "window": 2.5, "walk": 1.5, "langevin": 2.5}
    if rows >= 400:  # a Langevin step costs more the more components there are, and each needs its own jumps
        repeats |= {move: repeats[move] * max(1, k / 3) for move in ("birth", "window", "walk")}
        repeats["leap"] = 0.3 * leaps
    if prior.location is not None:  # components differ in spread alone
        repeats |= {"birth": repeats["birth"] + 2, "window": 0}
    if np.isfinite(prior.k.log_pmf(problem.n)).sum() == 1:
        repeats |= {"birth": 0, "window": 0, "relocate": 1.5}
    return repeats


def split_share(rows: float) -> float:
    return 0.9 if rows < 400 else 0.5


def birth_weight_law(rows: float, concentration: float) -> tuple[Array, float]:
    """The logistic law of a newborn's log odds: a few rows' worth, or its share if rows are few.

    Returns its centre for each number of other components, and its scale.
    """
    sparse = 1 / min(concentration, 1.0)
    others = np.maximum(np.arange(MAX_COMPONENTS + 1), 1)
    return 1 - sparse - 0.8 * np.log(others + rows / 3), max(0.5 + 0.06 * math.log1p(rows), 0.7 * sparse)
