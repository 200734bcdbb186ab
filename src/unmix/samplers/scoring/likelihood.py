"""The log-likelihood of the current state and of a trial, on cuts that are fine enough for each.

The current state's densities stay cached on one grid. A trial is scored there too, at the cost of the
components that changed. If that grid is too coarse for it, and it cannot be refused anyway, the spare
grid is refined for it, and the two swap if the trial is kept.
"""

import math
from typing import Annotated, Any

import numpy as np
from numpy.typing import NDArray

from unmix.data.panels import ARENA
from unmix.data.sketch import Sketch
from unmix.families.interface import Kernel
from unmix.numerics.compiling import inner
from unmix.numerics.memory import address_of, integers, record_at
from unmix.numerics.records import Integers, TypedRecord, reader_of
from unmix.numerics.vectormath import LANES
from unmix.priors.on_k import MAX_COMPONENTS
from unmix.priors.state import UNSCORED, StateRecord
from unmix.samplers.scoring.accuracy import error_bound, refine
from unmix.samplers.scoring.grid import (
    COLUMNS,
    GridRecord,
    KernelRecord,
    exponentiate,
    lay_out,
    score_afresh,
    score_component,
    sum_logs,
)

TOLERANCE = 0.01
"""The error bound on the total log-likelihood of every state that is kept."""

_HEADROOM = 4.0  # a new cut is this much finer than it need be, so that it serves nearby states too
_BETWEEN_COST = 2.0  # nominal nanoseconds of `log_between`


class ScorerRecord(TypedRecord):
    kernel: KernelRecord
    tolerance: float
    arena: int
    roots: int
    root_count: int
    grid: int  # the current state's
    spare: int
    trial_grid: int  # whichever of those holds the last state scored
    scratch: int  # room for three columns for each component, and two more
    taken: Annotated[Integers, 2 * MAX_COMPONENTS]
    work: float  # nominal nanoseconds
    is_full: bool  # set when a buffer had no room; the score is then void, and `ScorerBuffers.enlarge` is due


grid_at = reader_of(GridRecord)
_arena_at = record_at(ARENA)


class ScorerBuffers:
    """Owns the buffers of a `ScorerRecord`."""

    def __init__(self, scorer: Any, sketch: Sketch, kernel: Kernel, floor: float) -> None:
        self.sketch = sketch
        self._scorer = scorer
        has_exact, has_intervals = sketch.strata[0].is_exact, not sketch.strata[-1].is_exact
        scorer["kernel"] = (
            kernel.density_address() if has_exact else 0,
            kernel.odds_address() if has_intervals else 0,
            kernel.shape_address(),
            kernel.link,
            kernel.has_kink,
            *kernel.costs,
            floor,
            address_of(sketch.blurs),
            len(sketch.blurs),
            not kernel.error_scale,
        )
        scorer["tolerance"] = TOLERANCE
        scorer["arena"] = address_of(sketch.arena)
        scorer["roots"], scorer["root_count"] = address_of(sketch.roots), len(sketch.roots)
        self._capacity = 128 + len(sketch.roots)
        self.enlarge()

    def enlarge(self) -> None:
        """Make more room. The current state must then be scored again with `recut`."""
        self._scorer["is_full"] = False
        self.sketch.make_room()
        rows = self._capacity = min(4 * self._capacity, self.sketch.rows + 3 * LANES)
        self._grids = np.zeros(2, GridRecord.dtype)
        self._buffers: list[NDArray[np.float64]] = []
        for grid in self._grids:
            grid["capacity"] = rows
            for name, length in (
                ("table", COLUMNS * rows),
                ("panels", rows),
                ("starts", rows),
                ("errors", 2 * rows),
            ):
                grid[name] = self._allocate(length)
        self._scorer["grid"], self._scorer["spare"] = address_of(self._grids), address_of(self._grids[1:])
        self._scorer["scratch"] = self._allocate((3 * MAX_COMPONENTS + 2) * rows)

    def _allocate(self, length: int) -> int:
        self._buffers.append(np.empty(length + LANES))
        return -(-address_of(self._buffers[-1]) // 64) * 64  # whole vectors then never straddle cache lines


@inner
def score_trial(scorer: ScorerRecord, now: StateRecord, trial: StateRecord, needed: float) -> float:
    """The trial's log-likelihood, or -inf if that is surely below `needed`."""
    grid = grid_at(scorer.grid)
    scorer.trial_grid = scorer.grid
    for slot in range(now.k + trial.k):
        scorer.taken[slot] = False
    for j in range(now.k):
        scorer.taken[now.slot[j]] = True
    slot = 0
    for j in range(trial.k):
        if trial.slot[j] == UNSCORED:
            while scorer.taken[slot]:
                slot += 1
            trial.slot[j] = slot
            score_component(grid, scorer.kernel, trial, j)
            exponentiate(grid, slot)
            scorer.work += component_work(grid, scorer.kernel)
            slot += 1
    scorer.work += 100 + grid.size * (0.5 + 0.05 * trial.k)
    total, in_range = sum_logs(grid, trial)
    bound = error_bound(grid, _arena_at(scorer.arena), scorer.kernel, trial)
    if not total + 2 * bound >= needed:
        return -math.inf
    if in_range and bound <= scorer.tolerance:
        return total
    return _resolve(scorer, trial, grid.panels, grid.panel_count, needed)


@inner
def component_work(grid: GridRecord, kernel: KernelRecord) -> float:
    interval_cost = 2 * kernel.odds_cost + _BETWEEN_COST
    return 20 + kernel.density_cost * grid.exact + interval_cost * (grid.size - grid.exact)


@inner
def keep_trial(scorer: ScorerRecord) -> None:
    if scorer.trial_grid != scorer.grid:
        scorer.grid, scorer.spare = scorer.spare, scorer.grid


@inner
def recut(scorer: ScorerRecord, state: StateRecord) -> None:
    """Make `state` the current one, on the coarsest cut that suits it."""
    state.log_likelihood = _resolve(scorer, state, scorer.roots, scorer.root_count, -math.inf)
    keep_trial(scorer)


@inner
def _resolve(scorer: ScorerRecord, state: StateRecord, panels: int, panel_count: int, needed: float) -> float:
    """Score a state on the spare grid, refining a cut until it has room to spare for nearby states."""
    grid, arena = grid_at(scorer.spare), _arena_at(scorer.arena)
    scorer.trial_grid = scorer.spare
    grid.panel_count = panel_count
    for index in range(panel_count):
        integers(grid.panels)[index] = integers(panels)[index]
    while True:
        if not lay_out(grid, arena):
            break
        score_afresh(grid, scorer.kernel, state)
        scorer.work += 2 * grid.size + 1.3 * state.k * component_work(grid, scorer.kernel)
        total, _ = sum_logs(grid, state)
        bound = error_bound(grid, arena, scorer.kernel, state)
        if not total + 2 * bound >= needed:
            return -math.inf
        if bound <= scorer.tolerance / _HEADROOM:
            return total
        if not refine(grid, arena, scorer.tolerance / _HEADROOM):
            break
    scorer.is_full = True
    return -math.inf
