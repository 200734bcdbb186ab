"""The compiled loop that Python calls."""

import math

import numpy as np

from unmix.numerics.compiling import compiled
from unmix.numerics.memory import floats
from unmix.priors.on_k import MAX_COMPONENTS
from unmix.priors.one_column import log_prior
from unmix.samplers.marginal.metropolis import step
from unmix.samplers.marginal.occupancy import draw_sizes
from unmix.samplers.marginal.records import MOVE, chain_at, move_at
from unmix.samplers.scoring.grid import spread_of
from unmix.samplers.scoring.likelihood import grid_at, recut

PER_DRAW = ("k", "occupied", "log_likelihood", "log_prior", "balance", "mean_location", "mean_spread")
PER_COMPONENT = ("weight", "location", "spread", "size")
_MOVE_BYTES, _PER_DRAW, _PER_COMPONENT = MOVE.itemsize, len(PER_DRAW), len(PER_COMPONENT)
_MOST_GROWTH = 1.25  # of the grid through refining, before it is cut afresh
OUTPUTS = _PER_DRAW + _PER_COMPONENT * MAX_COMPONENTS


@compiled
def run_sweeps(address: int, rng: np.random.Generator, draws: int, thin: int, out_address: int) -> None:
    """Run `draws * thin` sweeps. `out` is OUTPUTS x draws: PER_DRAW, then PER_COMPONENT for each.

    It stops early, with `out` unfinished, if the scorer's buffers fill up.
    """
    chain, out = chain_at(address), floats(out_address)
    state, scorer = chain.now, chain.scorer
    state.log_prior = log_prior(chain.prior, state)
    for draw in range(draws):
        for _ in range(thin):
            if chain.cut_size == 0 or grid_at(scorer.grid).size > _MOST_GROWTH * chain.cut_size:
                recut(scorer, state)
                chain.cut_size, chain.here_is_current = grid_at(scorer.grid).size, False
                if scorer.is_full:
                    return
            for index in range(chain.move_count):
                move = move_at(chain.moves + index * _MOVE_BYTES)
                move.due += move.repeats
                while move.due >= 1:
                    moved = step(chain, move, rng)
                    if scorer.is_full:
                        return
                    move.due -= 1
                    move.tried += 1
                    move.accepted += moved
                    move.is_shrinking ^= not moved
        draw_sizes(chain, rng)
        sizes = chain.size
        occupied, balance, mean_location, mean_spread = 0.0, 0.0, 0.0, 0.0
        for j in range(state.k):
            weight, location = state.weight[j], state.location[j]
            spread = spread_of(scorer.kernel, location, state.log_spread[j])
            at = (_PER_DRAW + _PER_COMPONENT * j) * draws + draw
            out[at], out[at + draws], out[at + 2 * draws], out[at + 3 * draws] = (
                weight,
                location,
                spread,
                sizes[j],
            )
            occupied += sizes[j] > 0
            balance += weight * weight
            mean_location += weight * location
            mean_spread += weight * math.log(spread)
        k = float(state.k)
        figures = (
            k,
            occupied,
            state.log_likelihood,
            state.log_prior,
            balance,
            mean_location,
            math.exp(mean_spread),
        )
        for index in range(_PER_DRAW):
            out[index * draws + draw] = figures[index]
