"""The test that turns components into clusters: each must hold a row."""

import math
from typing import Any

from unmix.base.compiling import inner
from unmix.base.memory import WORD, floats
from unmix.base.vectormath import vlog
from unmix.inference.scoring.likelihood import sheet_at
from unmix.inference.scoring.sheet import COUNT, DENSITY, MIX, column, mix_densities

_SURELY_HELD = 30.0  # expected rows; the chance of none is under exp(-30)


@inner
def all_hold_rows(scorer: Any, state: Any, rng: Any) -> bool:
    """Whether a random allocation of the rows leaves no component empty, for the state last scored.

    Each light component in turn takes its rows from those that are left.
    """
    sheet = sheet_at(scorer.trial_sheet)
    rows = sheet.seen
    mix_densities(sheet, state)
    mix, count = floats(column(sheet, MIX)), floats(column(sheet, COUNT))
    left, rest = floats(scorer.scratch), floats(scorer.scratch + WORD * rows)
    hazard = floats(scorer.scratch + 2 * WORD * rows)
    for i in range(rows):
        left[i], rest[i] = count[i], mix[i]
    for j in range(state.k):
        density, weight = floats(column(sheet, DENSITY + state.slot[j])), state.weight[j]
        expected, total = 0.0, 0.0
        for i in range(rows):
            expected += count[i] * weight * density[i] / mix[i]
        scorer.work += 0.5 * rows
        if expected > _SURELY_HELD:
            continue
        for i in range(rows):
            others = max(rest[i] - weight * density[i], 1e-16 * rest[i] + 1e-300)
            hazard[i], rest[i] = vlog(max(rest[i] / others, 1.0)), others
            total += left[i] * hazard[i]
        scorer.work += 3 * rows
        wait = -math.log(rng.random())
        if not wait < total:
            return False
        for i in range(rows):
            unvisited = left[i]
            while wait < unvisited * hazard[i]:
                unvisited = max(unvisited - math.floor(wait / hazard[i]) - 1, 0.0)
                left[i], wait = max(left[i] - 1, 0.0), -math.log(rng.random())
            wait -= unvisited * hazard[i]
    return True
