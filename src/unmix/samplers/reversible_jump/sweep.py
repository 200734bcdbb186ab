"""The compiled loop that Python calls: sweeps of all the moves, and the draws that are kept."""

import math
from typing import Any, NamedTuple

import numpy as np

from unmix.numerics.arrays import Array
from unmix.numerics.compiling import compiled, inner
from unmix.numerics.vectormath import vlog
from unmix.priors.components import log_total_weight
from unmix.samplers.reversible_jump.approximations import Approximations
from unmix.samplers.reversible_jump.geometry import ALL, choose_block, gradient
from unmix.samplers.reversible_jump.moves.birth_death import birth, death
from unmix.samplers.reversible_jump.moves.hamiltonian import hamiltonian, pick_mode
from unmix.samplers.reversible_jump.moves.independence import independence
from unmix.samplers.reversible_jump.moves.interweaving import interweave, pick_column
from unmix.samplers.reversible_jump.moves.langevin import langevin
from unmix.samplers.reversible_jump.moves.neighbours import pick, pick_pair
from unmix.samplers.reversible_jump.moves.split_merge import merge, split
from unmix.samplers.reversible_jump.moves.structure import change_structure
from unmix.samplers.reversible_jump.state import (
    Model,
    Workspace,
    copy_row,
    copy_state,
    keep,
    score,
    score_afresh,
)

MOVES = (
    "whole",
    "pair",
    "single",
    "common",
    "birth_death",
    "split_merge",
    "structure",
    "independence",
    "hamiltonian",
    "interweaving",
)
"""The first four are Langevin steps: for everything, two components, one, and what is common to all."""
WHOLE, PAIR, SINGLE, COMMON = range(4)
BIRTH_DEATH, SPLIT_MERGE, STRUCTURE, INDEPENDENCE, HAMILTONIAN, INTERWEAVING = range(4, len(MOVES))

_ACCEPTANCE = 0.55  # that the length of Langevin steps is tuned to
_TUNING_GAIN = 0.15
_FIRST_LENGTH = 0.8


class Schedule(NamedTuple):
    """For each move: its mean number of tries a sweep, its step length, and a tally of how it has done.

    The columns of `tally` are the tries, the acceptances and the nominal nanoseconds.
    """

    tries: Array
    length: Array
    tally: Array


class Kept(NamedTuple):
    """Draws: their `theta`; k, structure, log-likelihood and log prior; each component's rows; and gradients.

    `gradient` is draws x coordinates, and has no draws unless k and the structure are held fixed.
    `redraws` counts the independence proposals that had been accepted by each draw.
    """

    theta: Array
    heads: Array
    size: Array
    gradient: Array
    redraws: Array


@inner
def _attempt(
    model: Model, work: Workspace, rng: Any, modes: Approximations, move: int, length: Array, gain: float
) -> float:
    """Whether the move was accepted, or NaN if it does not apply to this state."""
    prior, k = model.prior, work.now.head.k
    if move <= COMMON:
        first = second = ALL if move == WHOLE else 0 if move == COMMON else pick(rng, k)
        if move == PAIR and k > 1:
            first, second = pick_pair(prior, work.now, rng, work.vectors[2])
        if not choose_block(prior, work.now, work, first, second):
            return math.nan
        is_accepted = langevin(
            model, work, rng, first, second, min(1.0, length[move] * math.exp(rng.standard_normal() / 2))
        )
        length[move] = min(length[move] * math.exp(gain * (is_accepted - _ACCEPTANCE)), 2.0)
        return is_accepted
    if move == HAMILTONIAN:
        m = pick_mode(modes, k, work.now.head.structure, rng)
        if m < 0:
            return math.nan
        is_accepted = hamiltonian(model, work, rng, modes, m)
        modes.step[m] = min(modes.step[m] * math.exp(gain * (is_accepted - 0.7)), 1.0)
        return is_accepted
    if move == INTERWEAVING:
        column = pick_column(model, work.now.head.structure, rng)
        return interweave(model, work, rng, column) if column and k > 1 else math.nan
    if move == STRUCTURE:
        return change_structure(model, work, rng) if len(prior.kinds) > 1 else math.nan
    if move == INDEPENDENCE:
        return independence(model, work, rng, modes) if len(modes.chances) else math.nan
    is_up = rng.random() < 0.5
    if k + is_up >= len(work.now.theta) or prior.log_p_k[k + 1 if is_up else k - 1] == -math.inf:
        return math.nan
    if move == BIRTH_DEATH:
        return birth(model, work, rng) if is_up else death(model, work, rng)
    return split(model, work, rng) if is_up else merge(model, work, rng)


@inner
def _redraw_total_weight(model: Model, work: Workspace, rng: Any) -> None:
    """A Gibbs step, since the likelihood does not depend on it."""
    copy_state(work.trial, work.now)
    theta, k = work.trial.theta, work.now.head.k
    shift = rng.standard_normal() - log_total_weight(theta, k)
    for j in range(k + 1):
        theta[j, 0] += shift
    score(model, work)
    keep(work)


@inner
def _draw_sizes(model: Model, work: Workspace, rng: Any, size: Array) -> None:
    """Each component's expected rows given that it holds any, or 0 with the chance that it does not."""
    now, likelihood = work.now, model.likelihood
    for j in range(now.head.k + 1):
        weight, density = math.exp(now.theta[j, 0]), work.density[now.slot[j]]
        expected, log_empty = 0.0, 0.0
        for i in range(len(likelihood.normaliser)):
            share = weight * density[i] / now.total[i]
            expected += likelihood.counts[i] * share
            log_empty += likelihood.counts[i] * vlog(max(1 - share, 1e-16))
        chance = -math.expm1(log_empty / likelihood.power)
        size[j] = expected / (likelihood.power * chance) if rng.random() < chance else 0.0


def schedule_of(tries: dict[str, float]) -> Schedule:
    rates = np.array([tries.get(move, 0.0) for move in MOVES])
    return Schedule(rates, np.full(len(MOVES), _FIRST_LENGTH), np.zeros((len(MOVES), 3)))


def room_for(draws: int, work: Workspace, coordinates: int = 0) -> Kept:
    shape = work.now.theta.shape
    gradient = np.empty((draws if coordinates else 0, coordinates))
    return Kept(
        np.empty((draws, *shape)),
        np.empty((draws, 4)),
        np.empty((draws, shape[0])),
        gradient,
        np.empty(draws),
    )


@compiled
def sweeps(
    model: Model,
    work: Workspace,
    rng: np.random.Generator,
    modes: Approximations,
    schedule: Schedule,
    is_tuning: bool,
    thin: int,
    kept: Kept,
) -> None:
    """Fill `kept` with every `thin`-th state. The current state may have been set from Python."""
    now = work.now
    copy_state(work.trial, now)
    score_afresh(model, work)
    keep(work)
    for draw in range(len(kept.heads)):
        for _ in range(thin):
            _redraw_total_weight(model, work, rng)
            for move in range(len(MOVES)):
                # A move that keeps k may be repeated for each component without upsetting the balance.
                tries = schedule.tries[move] * (now.head.k if move in (PAIR, SINGLE) else 1)
                for _ in range(int(tries + rng.random())):
                    before = work.cost[0]
                    outcome = _attempt(
                        model, work, rng, modes, move, schedule.length, _TUNING_GAIN * is_tuning
                    )
                    if outcome >= 0:
                        tally = schedule.tally[move]
                        tally[0], tally[1], tally[2] = (
                            tally[0] + 1,
                            tally[1] + outcome,
                            tally[2] + work.cost[0] - before,
                        )
        for j in range(now.head.k + 1):
            copy_row(kept.theta[draw, j], now.theta[j])
        heads = kept.heads[draw]
        heads[0], heads[1], heads[2], heads[3] = (
            now.head.k,
            now.head.structure,
            now.head.log_likelihood,
            now.head.log_prior,
        )
        kept.redraws[draw] = schedule.tally[INDEPENDENCE, 1]
        _draw_sizes(model, work, rng, kept.size[draw])
        if len(kept.gradient):
            gradient(model, work, now, choose_block(model.prior, now, work, ALL, ALL))
            copy_row(kept.gradient[draw], work.vectors[0, : kept.gradient.shape[1]])
