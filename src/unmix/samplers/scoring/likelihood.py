"""The log-likelihood of the current state and of a trial, on cuts that are fine enough for each.

The current state's densities stay cached on one sheet. A trial is scored there too, at the cost of the
components that changed. If that sheet is too coarse for it, and it cannot be refused anyway, the spare
sheet is refined for it, and the two swap if the trial is kept.
"""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from unmix.data.panels import ARENA
from unmix.data.sketch import Sketch
from unmix.families.interface import Kernel
from unmix.numerics.compiling import inner
from unmix.numerics.memory import address_of, integers, record, record_at
from unmix.priors.on_k import MAX_COMPONENTS
from unmix.priors.state import UNSCORED
from unmix.samplers.scoring.accuracy import error_bound, refine
from unmix.samplers.scoring.sheet import (
    COLUMNS,
    KERNEL,
    LANES,
    SHEET,
    exponentiate,
    lay_out,
    score_afresh,
    score_component,
    sum_logs,
)

TOLERANCE = 0.01
"""The error bound on the total log-likelihood of every state that is kept."""

SCORER = record(
    kernel=KERNEL,
    tolerance=float,
    arena=int,
    roots=int,
    root_count=int,
    sheet=int,  # the current state's
    spare=int,
    trial_sheet=int,  # whichever of those holds the last state scored
    scratch=int,  # room for three columns for each component, and two more
    taken=(int, 2 * MAX_COMPONENTS),
    work=float,  # nominal nanoseconds
)

sheet_at = record_at(SHEET)
_arena_at = record_at(ARENA)


class Workspace:
    """Owns the buffers of a SCORER record."""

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
            floor,
            address_of(sketch.blurs),
            len(sketch.blurs),
        )
        scorer["tolerance"] = TOLERANCE
        scorer["arena"] = address_of(sketch.arena)
        scorer["roots"], scorer["root_count"] = address_of(sketch.roots), len(sketch.roots)
        self._capacity = 128 + len(sketch.roots)
        self.enlarge()

    def enlarge(self) -> None:
        """Make room after OutOfRoom. The current state must then be scored again with `recut`."""
        self.sketch.make_room()
        rows = self._capacity = min(4 * self._capacity, self.sketch.rows + 3 * LANES)
        self._sheets = np.zeros(2, SHEET)
        self._buffers: list[NDArray[np.float64]] = []
        for sheet in self._sheets:
            sheet["capacity"] = rows
            for name, length in (
                ("table", COLUMNS * rows),
                ("panels", rows),
                ("starts", rows),
                ("errors", 2 * rows),
            ):
                sheet[name] = self._allocate(length)
        self._scorer["sheet"], self._scorer["spare"] = address_of(self._sheets), address_of(self._sheets[1:])
        self._scorer["scratch"] = self._allocate((3 * MAX_COMPONENTS + 2) * rows)

    def _allocate(self, length: int) -> int:
        self._buffers.append(np.empty(length + LANES))
        return -(-address_of(self._buffers[-1]) // 64) * 64  # whole vectors then never straddle cache lines


@inner
def score_trial(scorer: Any, now: Any, trial: Any, needed: float) -> float:
    """The trial's log-likelihood, or -inf if that is surely below `needed`."""
    sheet = sheet_at(scorer.sheet)
    scorer.trial_sheet = scorer.sheet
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
            score_component(sheet, scorer.kernel, trial, j)
            exponentiate(sheet, slot)
            scorer.work += component_work(sheet)
            slot += 1
    scorer.work += 100 + sheet.size * (0.5 + 0.05 * trial.k)
    total, in_range = sum_logs(sheet, trial)
    bound = error_bound(sheet, _arena_at(scorer.arena), scorer.kernel, trial)
    if not total + 2 * bound >= needed:
        return -math.inf
    if in_range and bound <= scorer.tolerance:
        return total
    return _resolve(scorer, trial, sheet.panels, sheet.panel_count, needed)


@inner
def component_work(sheet: Any) -> float:
    return 20 + 0.5 * sheet.exact + 5.0 * (sheet.size - sheet.exact)


@inner
def keep_trial(scorer: Any) -> None:
    if scorer.trial_sheet != scorer.sheet:
        scorer.sheet, scorer.spare = scorer.spare, scorer.sheet


@inner
def recut(scorer: Any, state: Any) -> None:
    """Make `state` the current one, on the coarsest cut that suits it."""
    state.log_likelihood = _resolve(scorer, state, scorer.roots, scorer.root_count, -math.inf)
    keep_trial(scorer)


@inner
def _resolve(scorer: Any, state: Any, panels: int, panel_count: int, needed: float) -> float:
    """Score a state on the spare sheet, refining a cut until it has room to spare for nearby states."""
    sheet, arena = sheet_at(scorer.spare), _arena_at(scorer.arena)
    scorer.trial_sheet = scorer.spare
    sheet.panel_count = panel_count
    for index in range(panel_count):
        integers(sheet.panels)[index] = integers(panels)[index]
    while True:
        lay_out(sheet, arena)
        score_afresh(sheet, scorer.kernel, state)
        scorer.work += 2 * sheet.size + 1.3 * state.k * component_work(sheet)
        total, _ = sum_logs(sheet, state)
        bound = error_bound(sheet, arena, scorer.kernel, state)
        if not total + 2 * bound >= needed:
            return -math.inf
        if bound <= scorer.tolerance / 4:
            return total
        refine(sheet, arena, scorer.tolerance / 4)
