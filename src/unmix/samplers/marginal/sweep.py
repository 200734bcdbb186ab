"""The compiled loop that Python calls."""

import numpy as np

from unmix.numerics.arrays import Array
from unmix.numerics.compiling import compiled
from unmix.priors.one_column import log_prior
from unmix.samplers.marginal.draws import write_draw
from unmix.samplers.marginal.metropolis import step
from unmix.samplers.marginal.occupancy import draw_sizes
from unmix.samplers.marginal.records import MoveRecord, chain_at, move_at
from unmix.samplers.scoring.likelihood import grid_at, recut

_MOVE_BYTES = MoveRecord.dtype.itemsize
_MOST_GROWTH = 1.25  # of the grid through refining, before it is cut afresh


@compiled
def run_sweeps(address: int, rng: np.random.Generator, thin: int, figures: Array, parts: Array) -> None:
    """Fill the arrays of `block_of` with every `thin`-th state, or stop early if a buffer fills up."""
    chain = chain_at(address)
    state, scorer = chain.now, chain.scorer
    state.log_prior = log_prior(chain.prior, state)
    for draw in range(figures.shape[1]):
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
        write_draw(figures, parts, draw, scorer.kernel, state, chain.size)
