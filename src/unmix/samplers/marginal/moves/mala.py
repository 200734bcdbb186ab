"""A Langevin step for every parameter at once: simplified manifold MALA (Girolami & Calderhead 2011).

With G the damped Fisher metric at x, and g the gradient of the log posterior, the proposal q is normal with
mean x + d G^-1 g and covariance d (2 - d) G^-1. That leaves a normal posterior invariant, and d = 1 draws
from it independently. A steep drift is cut short, as in Roberts & Tweedie (1996). The weights move as log
ratios, so

    proposal ratio x Jacobian = q(x | x') / q(x' | x) x product of the new weights / product of the old.
"""

import math

from numpy.random import Generator

from unmix.numerics.compiling import inner
from unmix.priors.state import StateRecord
from unmix.samplers.marginal.move import Move, MoveContext
from unmix.samplers.marginal.records import ChainRecord, geometry_at
from unmix.samplers.scoring.geometry import (
    GeometryRecord,
    compute_geometry,
    displace,
    factorise,
    log_weight_jacobian,
    unwhiten,
    whiten,
)
from unmix.samplers.scoring.likelihood import grid_at

_DAMPING_SCATTER = 1.2  # the sd of its log
_MOST_INFORMATION_GAIN = 100.0  # no direction's information grows in a step by this times the rows
_USUAL_SQUARES, _USUAL_SQUARES_PER_COORDINATE = 12.0, 3.0  # of the whitened gradient, at most


@inner
def update_geometry(chain: ChainRecord, address: int, grid: int, state: StateRecord) -> None:
    geometry = geometry_at(address)
    compute_geometry(geometry, chain.scorer, grid_at(grid), chain.prior, chain.scales, state)
    factorise(geometry, chain.damping)


@inner
def _prepare(chain: ChainRecord, rng: Generator) -> None:
    """Draw a damping, since no one value suits every k and every part of a ridge, and factorise at `now`."""
    chain.damping = chain.usual_damping * math.exp(_DAMPING_SCATTER * rng.standard_normal())
    if chain.here_is_current:
        factorise(geometry_at(chain.here), chain.damping)
    else:
        update_geometry(chain, chain.here, chain.scorer.grid, chain.now)
    chain.here_is_current = True


@inner
def mala(chain: ChainRecord, rng: Generator) -> float:
    if chain.deferred_bound > -math.inf:
        update_geometry(chain, chain.there, chain.scorer.trial_grid, chain.trial)
        return _log_return(chain)
    _prepare(chain, rng)
    here = geometry_at(chain.here)
    share = chain.step_share = 1 - (1 - chain.least_step_share) * rng.random()
    drift, noise, squares = _drift(here, share), math.sqrt(share * (2 - share)), 0.0
    for p in range(here.size):
        z = rng.standard_normal()
        squares += z * z
        chain.step[p] = drift * here.whitened[p] + noise * z
    unwhiten(here, chain.step)
    displace(here, chain.prior, chain.trial, chain.step)
    log_forward = here.log_determinant - squares / 2
    most_gain = _MOST_INFORMATION_GAIN * (1 + chain.scales.rows)
    chain.deferred_bound = here.log_determinant + here.size * math.log(most_gain) / 2
    return log_weight_jacobian(chain.trial) - log_weight_jacobian(chain.now) - log_forward


@inner
def _log_return(chain: ChainRecord) -> float:
    """The log density of the step back. `chain.there` must be the geometry at the trial."""
    there = geometry_at(chain.there)
    share = chain.step_share
    drift, squares = _drift(there, share), 0.0
    whiten(there, chain.step)
    for p in range(there.size):
        squares += (chain.step[p] + drift * there.whitened[p]) ** 2
    return there.log_determinant - squares / (2 * share * (2 - share))


@inner
def _drift(geometry: GeometryRecord, share: float) -> float:
    """The share, cut down where the gradient is steeper than it is in the bulk of a normal posterior."""
    squares = 0.0
    for p in range(geometry.size):
        squares += geometry.whitened[p] ** 2
    usual = _USUAL_SQUARES + _USUAL_SQUARES_PER_COORDINATE * geometry.size
    return share * min(1.0, math.sqrt(usual / squares))


def _repeats(context: MoveContext) -> float:
    if context.allows_gibbs:
        return 0 if context.has_few_rows else min(context.rows / 4000, 2)
    return min(0.5 + math.sqrt(context.rows / 2000), 2.5)


MALA = Move("mala", mala, 200, _repeats)
