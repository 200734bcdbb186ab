"""Exchange a patch for a rival that earlier draws had in its place."""

import math
from typing import Any

from unmix.numerics.compiling import inner
from unmix.priors.on_k import MAX_COMPONENTS
from unmix.priors.state import UNSCORED
from unmix.samplers.marginal.move import Move
from unmix.samplers.marginal.patches.cutting import cut_out
from unmix.samplers.marginal.patches.jumps import draw_slack, jump_back, jump_there
from unmix.samplers.marginal.patches.records import PATCH, copy_patch, patch_at, patchwork_at

_PATCH_BYTES = PATCH.itemsize


@inner
def switch(chain: Any, rng: Any) -> float:
    work, trial = patchwork_at(chain.patchwork), chain.trial
    index = int(rng.random() * 2 * work.rival_count)
    home, away = (
        patch_at(work.rivals + index * _PATCH_BYTES),
        patch_at(work.rivals + (index ^ 1) * _PATCH_BYTES),
    )
    limit = 1 + rng.random()
    if chain.now.k + away.count - home.count > MAX_COMPONENTS or not _find(
        chain, home, chain.now, limit, work.members
    ):
        return -math.inf
    work.old.count = home.count
    cut_out(chain, work, rng)
    slack = draw_slack(rng)
    copy_patch(away, work.centre)
    log_ratio = jump_there(chain, work, slack, rng)
    if not (log_ratio > -math.inf and _find(chain, away, trial, limit, work.paired)):
        return -math.inf
    for i in range(away.count):  # the way back must take out just what was put in
        if trial.slot[work.paired[i]] != UNSCORED:
            return -math.inf
    copy_patch(home, work.centre)
    return log_ratio + jump_back(chain, work, slack, rng)


@inner
def _find(chain: Any, patch: Any, state: Any, limit: float, found: Any) -> bool:
    """Pair each of a patch's components with the nearest left in the state, if that is near enough."""
    is_taken = chain.order
    for j in range(state.k):
        is_taken[j] = False
    for i in range(patch.count):
        least, precision = limit * limit, math.exp(-2 * patch.at[3 * i + 2])
        found[i] = -1
        for j in range(state.k):
            gap = (state.location[j] - patch.at[3 * i + 1]) ** 2 * precision
            gap += 2 * (state.log_spread[j] - patch.at[3 * i + 2]) ** 2
            if gap < least and not is_taken[j]:
                gap += 0.3 * (math.log(state.weight[j]) - patch.at[3 * i]) ** 2
                if gap < least:
                    found[i], least = j, gap
        chain.scorer.work += 20 + state.k
        if found[i] < 0:
            return False
        is_taken[found[i]] = True
    return True


SWITCH = Move("switch", switch, 50, lambda setting: 0.45 * setting.has_rivals * setting.k)
