"""A Langevin step for one patch, which follows the bend of its ridge."""

import math
from typing import Any

from unmix.numerics.compiling import inner
from unmix.samplers.marginal.move import Move
from unmix.samplers.marginal.patches.cutting import choose_members, cut_out, log_choice_ratio, sew_in
from unmix.samplers.marginal.patches.records import patchwork_at
from unmix.samplers.marginal.patches.ridges import log_density_near, look


@inner
def glide(chain: Any, rng: Any) -> float:
    work = patchwork_at(chain.patchwork)
    anchor = choose_members(chain, work, rng)
    if not work.old.count:
        return -math.inf
    cut_out(chain, work, rng)
    share = 0.8 * 0.3 ** rng.random()
    look(chain, work, work.old)
    log_forward = log_density_near(chain, work, work.old, work.new, share, True, rng)
    if not log_forward > -math.inf:
        return -math.inf
    log_ratio = sew_in(chain, work) - log_forward
    log_ratio += log_choice_ratio(chain, work, anchor)
    look(chain, work, work.new)
    return log_ratio + log_density_near(chain, work, work.new, work.old, share, False, rng)


GLIDE = Move("glide", glide, 400, lambda setting: 0.3 * setting.has_table * setting.k)
