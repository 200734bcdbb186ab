"""A Gibbs scan of the rows' labels: Algorithm 8 of Neal (2000).

The empty candidates serve row after row, and one is drawn afresh only when a row takes it. So every
density is computed a whole column at a time.
"""

from numpy.random import Generator

from unmix.numerics.compiling import inner
from unmix.numerics.memory import floats, integers
from unmix.numerics.vectormath import vexp
from unmix.priors.state import StateRecord, remove
from unmix.samplers.allocation.base_measure import draw_component, widest
from unmix.samplers.allocation.clusters import release_slot, score_rows, take_slot
from unmix.samplers.allocation.records import CANDIDATES, AllocationRecord
from unmix.samplers.scoring.grid import DENSITY, OFFSET, column

_MOST_LOG_ODDS = 300.0


@inner
def tabulate(chain: AllocationRecord) -> None:
    """Fill each cluster's column with its density over that of the row's own cluster."""
    now, rows = chain.now, chain.rows
    for j in range(now.k):
        score_rows(chain, rows, now.slot[j], now.location[j], now.log_spread[j])
    table, own, labels = floats(column(rows, DENSITY)), floats(column(rows, OFFSET)), integers(chain.labels)
    for i in range(rows.size):
        own[i] = table[labels[i] * rows.size + i]
    for j in range(now.k):
        make_relative(chain, now.slot[j])


@inner
def make_relative(chain: AllocationRecord, slot: int) -> None:
    density, own = floats(column(chain.rows, DENSITY + slot)), floats(column(chain.rows, OFFSET))
    for i in range(chain.rows.size):
        density[i] = vexp(min(density[i] - own[i], _MOST_LOG_ODDS))
    chain.work += chain.rows.size


@inner
def scan(chain: AllocationRecord, rng: Generator) -> None:
    """Draw every label in turn. `tabulate` and `draw_hyperparameters` must have been called."""
    now, candidates, n = chain.now, chain.candidates, chain.rows.size
    table, labels = floats(column(chain.rows, DENSITY)), integers(chain.labels)
    for c in range(CANDIDATES):
        _renew(chain, c, rng)
    for i in range(n):
        chain.size[labels[i]] -= 1
        if chain.size[labels[i]] == 0:
            _demote(chain, labels[i], int(rng.random() * CANDIDATES))
        t, total = now.k, 0.0
        for j in range(t):
            total += (chain.size[now.slot[j]] + chain.offset) * table[now.slot[j] * n + i]
            chain.running[j] = total
        for c in range(CANDIDATES):
            total += chain.opening[t] * table[candidates.slot[c] * n + i]
            chain.running[t + c] = total
        target, chosen = rng.random() * total, 0
        for j in range(t + CANDIDATES - 1):
            chosen += chain.running[j] <= target
        if chosen >= t:
            _copy(candidates, chosen - t, now, t)
            _renew(chain, chosen - t, rng)
            now.k, chosen = t + 1, t
        labels[i] = now.slot[chosen]
        chain.size[labels[i]] += 1
    for c in range(CANDIDATES):
        release_slot(chain, candidates.slot[c])
    chain.work += n * (12 + 1.5 * now.k)


@inner
def _renew(chain: AllocationRecord, c: int, rng: Generator) -> None:
    candidates, slot = chain.candidates, take_slot(chain)
    location, log_spread = draw_component(chain.base, chain.now, rng)
    candidates.location[c], candidates.log_spread[c], candidates.slot[c] = location, log_spread, slot
    score_rows(chain, chain.rows, slot, location, log_spread)
    make_relative(chain, slot)
    if log_spread >= widest(chain.base.prior):  # no row may take it
        for i in range(chain.rows.size):
            floats(column(chain.rows, DENSITY + slot))[i] = 0.0


@inner
def _demote(chain: AllocationRecord, slot: int, c: int) -> None:
    """A cluster that has lost its last row takes the place of candidate `c`."""
    j = 0
    while chain.now.slot[j] != slot:
        j += 1
    release_slot(chain, chain.candidates.slot[c])
    _copy(chain.now, j, chain.candidates, c)
    remove(chain.now, j)


@inner
def _copy(source: StateRecord, j: int, target: StateRecord, place: int) -> None:
    target.location[place], target.log_spread[place] = source.location[j], source.log_spread[j]
    target.slot[place] = source.slot[j]
