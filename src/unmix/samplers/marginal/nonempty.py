"""What turns components into clusters: each must hold a row."""

import math

from numpy.random import Generator

from unmix.numerics.compiling import inner
from unmix.numerics.memory import WORD, floats
from unmix.numerics.vectormath import vlog
from unmix.priors.state import StateRecord
from unmix.samplers.marginal.occupancy import SURELY_OCCUPIED
from unmix.samplers.scoring.grid import COUNT, DENSITY, MIX, column, mix_densities
from unmix.samplers.scoring.likelihood import ScorerRecord, grid_at


@inner
def log_chance_all_held(scorer: ScorerRecord, state: StateRecord, rng: Generator) -> float:
    """The log of an unbiased estimate of the chance that no component is empty, for the state last scored.

    From the lightest up, each component takes its share of the rows that are left, and is made to take at
    least one. The estimate multiplies the chances that they would have done so anyway.
    """
    grid = grid_at(scorer.trial_grid)
    rows = grid.seen
    mix_densities(grid, state)
    mix, count = floats(column(grid, MIX)), floats(column(grid, COUNT))
    left, rest = floats(scorer.scratch), floats(scorer.scratch + WORD * rows)
    hazard = floats(scorer.scratch + 2 * WORD * rows)
    for i in range(rows):
        left[i], rest[i] = count[i], mix[i]
    log_chance, weight = 0.0, 0.0
    for _ in range(state.k):
        j, lighter, weight = 0, weight, math.inf
        for other in range(state.k):
            if lighter < state.weight[other] < weight:
                j, weight = other, state.weight[other]
        if weight == math.inf:  # weights tie only at a chain's start
            break
        density, expected, total = floats(column(grid, DENSITY + state.slot[j])), 0.0, 0.0
        for i in range(rows):
            expected += count[i] * weight * density[i] / mix[i]
        scorer.work += 0.5 * rows
        if expected > SURELY_OCCUPIED:
            continue
        for i in range(rows):
            others = max(rest[i] - weight * density[i], 1e-16 * rest[i] + 1e-300)
            hazard[i], rest[i] = vlog(max(rest[i] / others, 1.0)), others
            total += left[i] * hazard[i]
        scorer.work += 3 * rows + 20 * expected
        if not total > 0:
            return -math.inf
        chance = -math.expm1(-total)
        log_chance += math.log(chance)
        wait = -math.log1p(-chance * rng.random())
        for i in range(rows):
            unvisited = left[i]
            while wait < unvisited * hazard[i]:
                unvisited = max(unvisited - math.floor(wait / hazard[i]) - 1, 0.0)
                left[i], wait = max(left[i] - 1, 0.0), -math.log(rng.random())
            wait -= unvisited * hazard[i]
    return log_chance
