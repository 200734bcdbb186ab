"""Hamiltonian Monte Carlo (Neal 2011), with the precision at one of the modes as its mass matrix.

The mode has the state's structure and at most as many components. The components that `match` its own are
moved, and any others stay. With p the momentum in units where it is standard normal, the acceptance ratio is

    posterior(new) exp(-|p_new|^2 / 2) / (posterior(old) exp(-|p_old|^2 / 2)),

and a trajectory is refused if other components would match at its end.
"""

import math
from typing import Any

from unmix.numerics.compiling import inner
from unmix.numerics.memory import square
from unmix.numerics.triangular import solve, solve_transposed
from unmix.samplers.reversible_jump.approximations import Approximations, match
from unmix.samplers.reversible_jump.geometry import ALL, choose_block, displace, gradient
from unmix.samplers.reversible_jump.state import (
    Model,
    Workspace,
    copy_row,
    copy_state,
    decide,
    log_posterior,
    score,
)

_DURATION = 1.8  # a quarter turn, in a normal posterior, takes 1.57
_MOST_STEPS = 16


@inner
def pick_mode(modes: Approximations, k: int, structure: int, rng: Any) -> int:
    """A mode that can lend its metric to such a state, by their chances, or -1."""
    chosen, total = -1, 0.0
    for m in range(len(modes.chances)):
        if modes.step[m] and modes.sizes[m, 0] <= k and modes.sizes[m, 1] == structure:
            total += modes.chances[m]
            chosen = m if rng.random() * total <= modes.chances[m] else chosen
    return chosen


@inner
def _relabel(work: Workspace, modes: Approximations) -> None:
    """Put the current components in the `order` that was just matched."""
    now, trial = work.now, work.trial
    copy_state(trial, now)
    for j in range(1, now.head.k + 1):
        copy_row(now.theta[j], trial.theta[modes.order[j]])
        now.slot[j] = trial.slot[modes.order[j]]


@inner
def hamiltonian(model: Model, work: Workspace, rng: Any, modes: Approximations, m: int) -> bool:
    now, trial, force, move, momentum = (
        work.now,
        work.trial,
        work.vectors[0],
        work.vectors[1],
        work.vectors[2],
    )
    match(modes, m, now)
    _relabel(work, modes)
    copy_state(trial, now)
    trial.head.k = modes.sizes[m, 0]
    size = choose_block(model.prior, trial, work, ALL, ALL)
    trial.head.k, factor = now.head.k, square(modes.factors[m], size)
    step = modes.step[m] * (0.6 + 0.8 * rng.random())
    steps, log_ratio = min(math.ceil(_DURATION / step), _MOST_STEPS), -log_posterior(now)
    for c in range(size):
        momentum[c] = rng.standard_normal()
        log_ratio += momentum[c] ** 2 / 2
    for leap in range(steps + 1):
        gradient(model, work, trial if leap else now, size)
        solve(factor, force)
        for c in range(size):
            momentum[c] += force[c] * (step if 0 < leap < steps else step / 2)
            move[c] = momentum[c]
        if leap < steps:
            solve_transposed(factor, move)
            displace(model, work, size, move, step)
            if not score(model, work) > -math.inf:
                return False
    for c in range(size):
        log_ratio -= momentum[c] ** 2 / 2
    return match(modes, m, trial) == 0 and decide(work, log_ratio + log_posterior(trial), rng)
