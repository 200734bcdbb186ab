"""How many rows each component holds, drawn given the mixture."""

from typing import Any

from unmix.base.compiling import inner
from unmix.base.memory import floats
from unmix.base.vectormath import vlog
from unmix.inference.scoring.likelihood import sheet_at
from unmix.inference.scoring.sheet import COUNT, DENSITY, MIX, column, mix_densities


@inner
def draw_occupancy(chain: Any, rng: Any, sizes: Any) -> None:
    """Allocate the sheet's single rows and small counts at random.

    Rules and large counts give each component its expected share of their rows, or none of them with
    the probability that it has none.
    """
    sheet, state = sheet_at(chain.scorer.sheet), chain.now
    mix_densities(sheet, state)
    mix, count, pooled = (
        floats(column(sheet, MIX)),
        floats(column(sheet, COUNT)),
        floats(chain.scorer.scratch),
    )
    any_pooled = False
    for j in range(state.k):
        sizes[j] = 0.0
    for i in range(sheet.seen):
        pooled[i] = 0.0
        if 0 <= count[i] <= 4 and count[i] == int(count[i]):
            for _ in range(int(count[i])):
                left, chosen = rng.random() * mix[i], 0
                for j in range(state.k - 1):
                    left -= state.weight[j] * floats(column(sheet, DENSITY + state.slot[j]))[i]
                    chosen += left > 0
                sizes[chosen] += 1
        else:
            pooled[i], any_pooled = count[i], True
    for j in range(state.k if any_pooled else 0):
        density, weight = floats(column(sheet, DENSITY + state.slot[j])), state.weight[j]
        expected, log_empty = 0.0, 0.0
        for i in range(sheet.seen):
            share = weight * density[i] / mix[i]
            expected += pooled[i] * share
            log_empty += pooled[i] * vlog(max(1 - share, 1e-16))
        if expected > 30 or vlog(rng.random()) > log_empty:
            sizes[j] += max(expected, 1.0)
