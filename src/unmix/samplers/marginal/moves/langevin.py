"""A Langevin step for every parameter at once, preconditioned by the Fisher information.

In whitened coordinates it goes a share d of the way to the mode, with noise of variance d (2 - d).
That leaves a normal posterior invariant, and d = 1 draws from it independently.
"""

import math
from typing import Any

from unmix.numerics.compiling import inner
from unmix.samplers.marginal.move import Move, Setting
from unmix.samplers.marginal.records import geometry_at
from unmix.samplers.scoring.geometry import (
    displace,
    factorise,
    log_weight_jacobian,
    measure,
    unwhiten,
    whiten,
)
from unmix.samplers.scoring.likelihood import sheet_at


@inner
def survey(chain: Any, address: int, sheet: int, state: Any) -> None:
    geometry = geometry_at(address)
    measure(geometry, chain.scorer, sheet_at(sheet), chain.prior, chain.scales, state)
    factorise(geometry, chain.damping)


@inner
def _prepare(chain: Any, rng: Any) -> None:
    """Draw a damping, since no one value suits every k and every part of a ridge, and survey `now`."""
    chain.damping = chain.usual_damping * math.exp(1.2 * rng.standard_normal())
    if chain.here_is_current:
        factorise(geometry_at(chain.here), chain.damping)
    else:
        survey(chain, chain.here, chain.scorer.sheet, chain.now)
    chain.here_is_current = True


@inner
def langevin(chain: Any, rng: Any) -> float:
    if chain.hope > -math.inf:
        survey(chain, chain.there, chain.scorer.trial_sheet, chain.trial)
        return _log_return(chain)
    _prepare(chain, rng)
    here = geometry_at(chain.here)
    share = chain.step_share = 1 - 0.8 * rng.random()
    drift, noise, squares = _drift(here, share), math.sqrt(share * (2 - share)), 0.0
    for p in range(here.size):
        z = rng.standard_normal()
        squares += z * z
        chain.step[p] = drift * here.whitened[p] + noise * z
    unwhiten(here, chain.step)
    displace(here, chain.prior, chain.trial, chain.step)
    log_forward = here.log_determinant - squares / 2
    # No direction's information grows by a factor of 100 n.
    chain.hope = here.log_determinant + here.size * math.log(100 * (1 + chain.scales.rows)) / 2
    return log_weight_jacobian(chain.trial) - log_weight_jacobian(chain.now) - log_forward


@inner
def _log_return(chain: Any) -> float:
    """The log density of the step back. `chain.there` must have been surveyed."""
    there = geometry_at(chain.there)
    share = chain.step_share
    drift, squares = _drift(there, share), 0.0
    whiten(there, chain.step)
    for p in range(there.size):
        squares += (chain.step[p] + drift * there.whitened[p]) ** 2
    return there.log_determinant - squares / (2 * share * (2 - share))


@inner
def _drift(geometry: Any, share: float) -> float:
    """The share, cut down where the gradient is steeper than it is in the bulk of a normal posterior."""
    squares = 0.0
    for p in range(geometry.size):
        squares += geometry.whitened[p] ** 2
    return share * min(1.0, math.sqrt((12 + 3 * geometry.size) / squares))


def _repeats(setting: Setting) -> float:
    if setting.allows_gibbs:
        return 0 if setting.has_few_rows else min(setting.rows / 4000, 2)
    return 0.5 + setting.rows / 400 if setting.has_few_rows else 0.05 if setting.has_table else 2.5


LANGEVIN = Move("langevin", langevin, 200, _repeats)
