"""Rival patches: the places where two draws explain the same rows in different ways.

Pairs of draws are taken at random, so a rivalry is listed as often as it matters to the posterior.
"""

from typing import Any

import numpy as np

from unmix.data.observations import Array
from unmix.samplers.driver import Block
from unmix.samplers.marginal.patches.records import MOST, PATCH

_PAIRS = 250
NO_RIVALS = np.zeros((0, 2), PATCH)


def find_rivals(draws: Block, rng: np.random.Generator) -> Any:
    """Pairs of PATCH records, from the later draws of all chains."""
    chains, length = draws["k"].shape
    found = []
    for _ in range(_PAIRS):
        picks = zip(rng.choice(chains, 2, replace=False), rng.integers(length // 5, length, 2), strict=True)
        first, second = (_coordinates(draws, *pick) for pick in picks)
        found += _differences(first, second, rng)
    return pack_rivals(found)


def pack_rivals(found: list[tuple[Array, Array]]) -> Any:
    """Records for pairs of patches, each given as components x coordinates. The heaviest go first."""
    rivals = np.zeros((len(found), 2), PATCH)
    for records, patches in zip(rivals, found, strict=True):
        for record, patch in zip(records, patches, strict=True):
            record["count"], record["at"][: patch.size] = len(patch), patch[np.argsort(-patch[:, 0])].ravel()
    return rivals


def _coordinates(draws: Block, chain: int, draw: int) -> Array:
    weight, location, spread = (
        draws[name][chain, draw, : int(draws["k"][chain, draw])] for name in ("weight", "location", "spread")
    )
    return np.column_stack([np.log(weight), location, np.log(spread)])


def _differences(first: Array, second: Array, rng: np.random.Generator) -> list[tuple[Array, Array]]:
    """Each group of neighbours that have no close match in the other draw, with the components around it."""
    both, is_first = np.concatenate([first, second]), np.arange(len(first) + len(second)) < len(first)
    log_weight, location, log_spread = (np.abs(column - column[:, np.newaxis]) for column in both.T)
    location /= np.hypot.outer(np.exp(both[:, 2]), np.exp(both[:, 2]))
    gaps = np.sqrt(0.3 * log_weight**2 + 2 * location**2 + 2 * log_spread**2)
    gaps[is_first == is_first[:, np.newaxis]] = np.inf
    nearest, everyone = gaps.argmin(axis=1), np.arange(len(both))
    partner = np.where(nearest[nearest] == everyone, nearest, everyone)
    gap = gaps[everyone, partner]
    # No one set of thresholds suits every posterior, so each pair of draws has its own.
    is_changed, distance = gap > rng.uniform(0.5, 1.5), location + rng.uniform(0, 0.8) * log_spread
    linked, around = distance < 1.5 * np.exp(rng.exponential(0.5)), distance < rng.uniform(1.5, 3)
    linked[everyone, partner] = True
    found, left = [], is_changed.copy()
    while left.any():
        group = everyone == left.argmax()
        while ((grown := is_changed & linked[group].any(axis=0)) != group).any():
            group = grown
        left &= ~group
        group = around[group].any(axis=0)
        group |= group[partner]
        # One component on each side is left to simpler moves.
        pair = both[group & is_first], both[group & ~is_first]
        if group.sum() > 2 and all(0 < len(patch) <= MOST for patch in pair):
            found.append(pair)
    return found
