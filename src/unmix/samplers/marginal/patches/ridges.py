"""Laws for a patch that follow the posterior's bent ridges.

Given the few coordinates that the rows fix weakly, the rest are nearly normal. So the weak ones are drawn
first, Gauss-Newton steps then find the ridge, and the rest are drawn about that point.
"""

import math
from typing import Any

from unmix.numerics.compiling import inner
from unmix.samplers.marginal.patches.algebra import factorise, newton_step, shift, unwhiten, whiten
from unmix.samplers.marginal.patches.records import SIZE, copy_patch
from unmix.samplers.marginal.patches.surface import survey
from unmix.samplers.marginal.records import draw_logistic, logistic_density

_LOG_ROOT_2PI = math.log(2 * math.pi) / 2
_DAMPING = 4.0  # rows that each component counts as holding besides its own
_SCALE = 0.55  # of the logistic law of a whitened weak coordinate
_LONGEST_STEP = 0.8  # of a climb, in a log weight, or in spreads
_MOST_RIDGE_STEPS, _MOST_CLIMBING_STEPS = 6, 20


@inner
def look(chain: Any, work: Any, patch: Any) -> float:
    """Survey a patch, and sort its coordinates. Returns Laplace's log evidence for the mode near it."""
    survey(chain, work, patch)
    for p in range(work.size):
        work.order[p] = p
    log_determinant, squares = factorise(chain, work, work.size, _DAMPING, True)
    return _evidence(work, log_determinant, squares)


@inner
def _evidence(work: Any, log_determinant: float, squares: float) -> float:
    return work.height + squares / 2 - log_determinant + work.size * _LOG_ROOT_2PI


@inner
def climb(chain: Any, work: Any, needed: float) -> bool:
    """Take `centre` to a mode and look at it. Returns whether its log evidence reaches `needed`.

    Steps that lose height are kept, since that is the quick way along a bent ridge.
    """
    centre, size = work.centre, 3 * work.centre.count
    for p in range(size):
        work.order[p] = p
    damping, before = 0.1 * math.sqrt(chain.scales.rows), -math.inf
    for steps in range(_MOST_CLIMBING_STEPS):
        survey(chain, work, centre)
        if not work.height > -math.inf:
            return False
        damping = max(_DAMPING, damping / 3) if work.height > before else 2 * damping
        before = work.height
        while True:
            log_determinant, squares = factorise(chain, work, size, damping, False)
            if not newton_step(work, size) > _LONGEST_STEP:
                break
            damping *= 4
        shift(work, centre)
        if squares * (1 + damping / 10) < 0.5:
            break
        hope = _evidence(work, log_determinant, 4 * squares) + size / 6 * math.log(1 + damping / 10)
        if steps >= 2 and hope < needed:
            return False
    survey(chain, work, centre)
    for p in range(0, size, 3):  # halfway to the Hessian, which is truer but can be nearly singular
        work.metric[(p + 2) * (SIZE + 1)] -= work.bend[p + 2] / 2
        work.metric[(p + 2) * SIZE + p + 1] -= work.bend[p + 1] / 2
        work.metric[(p + 1) * SIZE + p + 2] -= work.bend[p + 1] / 2
    log_determinant, squares = factorise(chain, work, size, _DAMPING, True)
    return _evidence(work, log_determinant, squares) > needed


@inner
def log_density_near(
    chain: Any, work: Any, centre: Any, patch: Any, share: float, draws: bool, rng: Any
) -> float:
    """The log density of `patch` about `centre`, which was just looked at. With `draws` it is drawn first.

    The weak coordinates go a `share` of the way to their mode, as in a Langevin step. If that is the whole
    way, their law has heavier tails.
    """
    size, strong, ridge, z = work.size, work.strong, work.ridge, work.z
    squares, log_density = 1e-9, 0.0
    for t in range(strong, size):
        squares += work.whitened[t] ** 2
    drift, noise = (
        share * min(1.0, math.sqrt((4 + 2 * (size - strong)) / squares)),
        math.sqrt(share * (2 - share)),
    )
    if not draws:
        whiten(work, size, patch, centre)
    for t in range(strong):
        z[t] = work.whitened[t]
    for t in range(strong, size):
        mean = drift * work.whitened[t]
        if draws:
            z[t] = mean + (_SCALE * draw_logistic(rng) if share == 1 else noise * rng.standard_normal())
        if share == 1:
            log_density += math.log(work.pivot[t] * logistic_density(z[t] - mean, _SCALE))
        else:
            log_density += math.log(work.pivot[t] / noise) - ((z[t] - mean) / noise) ** 2 / 2 - _LOG_ROOT_2PI
    unwhiten(work, size)
    copy_patch(centre, ridge)
    shift(work, ridge)
    log_density += _find_ridge(chain, work)
    if not log_density > -math.inf:
        return -math.inf
    if not draws:
        whiten(work, strong, patch, ridge)
    for t in range(strong):
        if draws:
            z[t] = rng.standard_normal()
        log_density -= z[t] ** 2 / 2 + _LOG_ROOT_2PI
    if draws:
        unwhiten(work, strong)
        copy_patch(ridge, patch)
        shift(work, patch)
    return log_density


@inner
def _find_ridge(chain: Any, work: Any) -> float:
    """Fit the strong coordinates of `ridge`. Returns the log determinant of their factor, or -inf."""
    log_determinant = 0.0
    for _ in range(_MOST_RIDGE_STEPS if work.strong else 0):
        survey(chain, work, work.ridge)
        log_determinant, squares = factorise(chain, work, work.strong, 1.0, False)
        if not newton_step(work, work.strong) < 1.5:
            return -math.inf
        shift(work, work.ridge)
        if squares < 3:
            break
    return log_determinant
