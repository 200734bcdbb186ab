"""Simplified manifold MALA (Girolami & Calderhead 2011, section 5) for a block of coordinates.

With g the gradient of the log posterior and G the metric, a step of length h from x proposes

    y ~ Normal(x + h G^-1 g, h (2 - h) G^-1).

This is the Crank-Nicolson form (Cotter et al. 2013): a normal posterior accepts every step, and h = 1 gives
an independent draw from it. The acceptance ratio is

    posterior(y) q(x | y) chance(block | y) / (posterior(x) q(y | x) chance(block | x)).
"""

import math
from typing import Any

from unmix.numerics.compiling import inner
from unmix.numerics.memory import square
from unmix.samplers.reversible_jump.geometry import (
    choose_block,
    displace,
    draw_move,
    linearise,
    log_density_of_move,
)
from unmix.samplers.reversible_jump.moves.neighbours import log_chance_of_pair
from unmix.samplers.reversible_jump.state import Model, Workspace, copy_state, decide, log_posterior, score


@inner
def langevin(model: Model, work: Workspace, rng: Any, first: int, second: int, length: float) -> bool:
    """Move the block that `choose_block` lists. Two different components must come from `pick_pair`."""
    prior, now, trial = model.prior, work.now, work.trial
    size = choose_block(prior, now, work, first, second)
    factor, mean, move = square(work.metric, size), work.vectors[0], work.vectors[1]
    noise = math.sqrt(length * (2 - length))
    linearise(model, work, now, size)
    draw_move(factor, mean, length, noise, rng, move)
    log_ratio = -log_density_of_move(factor, mean, length, noise, move) - log_posterior(now)
    copy_state(trial, now)
    displace(model, work, size, move, 1.0)
    log_ratio += score(model, work)
    if not log_ratio > -math.inf:
        return False
    linearise(model, work, trial, size)
    for c in range(size):
        move[c] = -move[c]
    log_ratio += log_density_of_move(factor, mean, length, noise, move)
    if first != second:
        log_ratio += log_chance_of_pair(prior, trial, first, second, work.vectors[2])
        log_ratio -= log_chance_of_pair(prior, now, first, second, work.vectors[2])
    return decide(work, log_ratio, rng)
