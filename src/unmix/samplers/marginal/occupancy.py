"""Allocations of rows to components, drawn given the mixture."""

import math

from numpy.random import Generator

from unmix.numerics.compiling import inner
from unmix.numerics.memory import WORD, floats
from unmix.numerics.vectormath import vlog
from unmix.samplers.marginal.records import ChainRecord
from unmix.samplers.scoring.grid import COUNT, DENSITY, MIX, X, column, mix_densities
from unmix.samplers.scoring.likelihood import grid_at

MOST_ALLOCATED = 16
"""Rows with a larger count are not allocated one by one."""

SURELY_OCCUPIED = 30.0
"""A component that expects this many rows is empty with a chance under exp(-30)."""


@inner
def allocate(chain: ChainRecord, rng: Generator) -> bool:
    """Allocate the grid's single rows and small counts. Returns whether that was every row.

    Each component's `size` counts its rows, and its `sum` and `squares` add up their distances from it.
    The counts that were left over are in the first column of the scratch.
    """
    grid, state, scratch = grid_at(chain.scorer.grid), chain.now, chain.scorer.scratch
    mix_densities(grid, state)
    x, mix, count = floats(column(grid, X)), floats(column(grid, MIX)), floats(column(grid, COUNT))
    left_over, ticket = floats(scratch), floats(scratch + WORD * grid.size)
    rows, is_whole = grid.size, True
    for j in range(state.k):
        chain.size[j], chain.sum[j], chain.squares[j] = 0.0, 0.0, 0.0
    for i in range(rows):  # a row goes to the component whose density brings its ticket below 0
        left_over[i], ticket[i] = 0.0, -1.0
        if count[i] == 1:
            ticket[i] = rng.random() * mix[i] * (1 - 1e-12)
        elif count[i] == 0 or i >= grid.seen:
            continue
        elif 0 < count[i] <= MOST_ALLOCATED and count[i] == int(count[i]):
            for _ in range(int(count[i])):
                rest, chosen = rng.random() * mix[i], 0
                for j in range(state.k - 1):
                    rest -= state.weight[j] * floats(column(grid, DENSITY + state.slot[j]))[i]
                    chosen += rest >= 0
                chain.size[chosen] += 1
                chain.sum[chosen] += x[i] - state.location[chosen]
                chain.squares[chosen] += (x[i] - state.location[chosen]) ** 2
        else:
            left_over[i], is_whole = count[i], False
    for j in range(state.k):
        density, weight = floats(column(grid, DENSITY + state.slot[j])), state.weight[j]
        location, size, total, squares = state.location[j], 0.0, 0.0, 0.0
        for i in range(rows):
            before = ticket[i]
            ticket[i] = after = before - weight * density[i]
            taken = 1.0 if (before >= 0) & (after < 0) else 0.0
            distance = taken * (x[i] - location)
            size += taken
            total += distance
            squares += distance * distance
        chain.size[j] += size
        chain.sum[j] += total
        chain.squares[j] += squares
    return is_whole


@inner
def draw_sizes(chain: ChainRecord, rng: Generator) -> None:
    """Set each component's `size` in rows.

    Rules and large counts give it its expected share of their rows, or none with the chance of that.
    """
    if allocate(chain, rng):
        return
    grid, state = grid_at(chain.scorer.grid), chain.now
    mix, left_over = floats(column(grid, MIX)), floats(chain.scorer.scratch)
    for j in range(state.k):
        density, weight = floats(column(grid, DENSITY + state.slot[j])), state.weight[j]
        expected, log_empty = 0.0, 0.0
        for i in range(grid.size):
            share = weight * density[i] / mix[i]
            expected += left_over[i] * share
            log_empty += left_over[i] * vlog(max(1 - share, 1e-16))
        if expected > SURELY_OCCUPIED or rng.random() > math.exp(log_empty):
            chain.size[j] += max(expected, 1.0)
