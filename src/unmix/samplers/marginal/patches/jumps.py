"""A jump between two modes of a patch, after Tjelmeland & Hegstad's mode-jumping proposals.

A move puts a seed in `centre`, which is climbed, and the new patch is drawn about that mode. A second seed is
climbed for the way back, and the old patch's density about its mode enters the ratio.
"""

import math
from typing import Any

from unmix.numerics.compiling import inner
from unmix.samplers.marginal.patches.cutting import sew_in
from unmix.samplers.marginal.patches.records import copy_patch
from unmix.samplers.marginal.patches.ridges import climb, log_density_near, look


@inner
def draw_slack(rng: Any) -> float:
    """How much log evidence a jump may lose before it is given up. It serves both ways, so it cancels."""
    return 5 - 2.5 * math.log(rng.random())


@inner
def jump_there(chain: Any, work: Any, slack: float, rng: Any) -> float:
    """Draw the new patch and sew it in. Returns the log ratio, all but the density of the way back."""
    evidence = look(chain, work, work.old)
    laplace = work.height - evidence
    if not climb(chain, work, evidence - _size_gain(chain, work.old, work.centre) - slack):
        return -math.inf
    log_forward = log_density_near(chain, work, work.centre, work.new, 1.0, True, rng)
    # The way back is worked out for one labelling, so only that one may be proposed.
    if not (log_forward > -math.inf and _relabel(work, work.new)):
        return -math.inf
    return sew_in(chain, work) - log_forward + (laplace if work.is_searching else 0.0)


@inner
def jump_back(chain: Any, work: Any, slack: float, rng: Any) -> float:
    """The log density of the old patch. In a search, `jump_there` has put Laplace's in its place."""
    if work.is_searching:
        return 0.0
    if not climb(chain, work, look(chain, work, work.new) + _size_gain(chain, work.old, work.new) - slack):
        return -math.inf
    _relabel(work, work.old)
    return log_density_near(chain, work, work.centre, work.old, 1.0, False, rng)


@inner
def _size_gain(chain: Any, old: Any, new: Any) -> float:
    log_size, k = chain.prior.log_size, chain.now.k
    return log_size[k + new.count - old.count] - log_size[k]


@inner
def _relabel(work: Any, patch: Any) -> bool:
    """Put a patch in the order of `centre`, pairing the closest first. Returns whether it already was."""
    centre, count, gaps, was = work.centre, patch.count, work.metric, True
    for j in range(count):
        precision = 1 / (math.exp(2 * centre.at[3 * j + 2]) + work.blur)
        for other in range(count):
            gap = 0.3 * (patch.at[3 * other] - centre.at[3 * j]) ** 2
            gap += precision * (patch.at[3 * other + 1] - centre.at[3 * j + 1]) ** 2
            gap += 2 * (patch.at[3 * other + 2] - centre.at[3 * j + 2]) ** 2
            gaps[j * count + other] = gap if gap < 1e300 else 1e300
    copy_patch(patch, work.ridge)
    for _ in range(count):
        best = 0
        for index in range(count * count):
            best = index if gaps[index] < gaps[best] else best
        j, other = best // count, best % count
        for index in range(count):
            gaps[j * count + index] = gaps[index * count + other] = math.inf
        for offset in range(3):
            patch.at[3 * j + offset] = work.ridge.at[3 * other + offset]
        was &= j == other
    return was
