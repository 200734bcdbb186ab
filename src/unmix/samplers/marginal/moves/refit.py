"""Split or merge components of a patch, or do both, and let the whole patch settle to its new mode."""

import math
from typing import Any

from unmix.numerics.compiling import inner
from unmix.samplers.marginal.move import Move
from unmix.samplers.marginal.patches.cutting import (
    Anchor,
    choose_members,
    cut_out,
    kinship,
    log_choice_ratio,
)
from unmix.samplers.marginal.patches.jumps import draw_slack, jump_back, jump_there
from unmix.samplers.marginal.patches.records import MOST, copy_patch, patchwork_at


@inner
def refit(chain: Any, rng: Any) -> float:
    """The seeds are drawn in the same way there and back, so their densities cancel."""
    work = patchwork_at(chain.patchwork)
    anchor = choose_members(chain, work, rng)
    change = 0 if rng.random() < 0.15 else 1 if rng.random() < 0.5 else -1
    count, is_allowed = work.old.count, chain.prior.log_size[chain.now.k + change] > -math.inf
    if count < (1 if change > 0 else 2) or count + change > MOST or not is_allowed:
        return -math.inf
    cut_out(chain, work, rng)
    slack = draw_slack(rng)
    _seed(work, work.old, anchor, change, rng)
    log_ratio = jump_there(chain, work, slack, rng)
    if not log_ratio > -math.inf:
        return -math.inf
    _seed(work, work.new, anchor, -change, rng)
    return log_ratio + log_choice_ratio(chain, work, anchor) + jump_back(chain, work, slack, rng)


@inner
def _seed(work: Any, origin: Any, anchor: Anchor, change: int, rng: Any) -> None:
    copy_patch(origin, work.centre)
    if change <= 0:
        _merge(work, work.centre, _pick_kin(work, work.centre, anchor, 1.0 if change else 0.0, rng), rng)
    if change >= 0:
        _split(work, work.centre, anchor, rng)


@inner
def _pick(work: Any, count: int, rng: Any) -> int:
    """An index drawn with the odds in `z`."""
    total = 0.0
    for j in range(count):
        total += work.z[j]
    left, j = rng.random() * total, 0
    while j < count - 1 and left >= work.z[j]:
        left -= work.z[j]
        j += 1
    return j


@inner
def _pick_kin(work: Any, patch: Any, anchor: Anchor, power: float, rng: Any) -> int:
    for j in range(patch.count):
        work.z[j] = kinship(anchor, patch.at[3 * j + 1], patch.at[3 * j + 2]) ** power + 1e-300
    return _pick(work, patch.count, rng)


@inner
def _split(work: Any, patch: Any, anchor: Anchor, rng: Any) -> None:
    """Carve the anchor out of a component, keeping their weight, mean and variance."""
    p, q, at = 3 * _pick_kin(work, patch, anchor, 1.0, rng), 3 * patch.count, patch.at
    distance, variance, own = anchor[0] - at[p + 1], math.exp(2 * at[p + 2]), math.exp(2 * anchor[1])
    share = (0.2 + 0.8 * rng.random()) * min(0.5, 0.5 * variance / (own + 2 * distance * distance))
    at[q], at[q + 1], at[q + 2] = at[p] + math.log(share), anchor[0], anchor[1]
    at[p] += math.log(1 - share)
    at[p + 1] -= distance * share / (1 - share)
    at[p + 2] = math.log((variance - share * (own + distance * distance / (1 - share))) / (1 - share)) / 2
    patch.count += 1


@inner
def _merge(work: Any, patch: Any, gone: int, rng: Any) -> None:
    """Pour a component into one that is like it, keeping their weight, mean and variance."""
    at, q = patch.at, 3 * gone
    weight, location, own = math.exp(at[q]), at[q + 1], math.exp(2 * at[q + 2])
    patch.count -= 1
    for offset in range(3):
        at[q + offset] = at[3 * patch.count + offset]
    for j in range(patch.count):
        distance = (at[3 * j + 1] - location) ** 2 / (own + math.exp(2 * at[3 * j + 2]))
        work.z[j] = (1 + distance + (2 * at[3 * j + 2] - math.log(own)) ** 2 / 4) ** -3
    p = 3 * _pick(work, patch.count, rng)
    total, distance = weight + math.exp(at[p]), location - at[p + 1]
    share = weight / total
    variance = (1 - share) * math.exp(2 * at[p + 2]) + share * (own + (1 - share) * distance * distance)
    at[p], at[p + 1], at[p + 2] = math.log(total), at[p + 1] + share * distance, math.log(variance) / 2


REFIT = Move(
    "refit", refit, 400, lambda setting: setting.has_table * setting.k / (5 if setting.has_rivals else 2)
)
