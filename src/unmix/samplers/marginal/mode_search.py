"""The search for modes with which chains warm up when rows are many.

Each chain first searches from its own start. If they end apart, they all search on from the best mode
found, until that brings no gain.
"""

import math
from collections.abc import Callable, Generator, Sequence
from typing import Any, NamedTuple

import numpy as np

from unmix.samplers.driver import MEET

OCCAM_WINDOW = 6.0
"""A mode with this much less log evidence than the best is not worth a visit (Madigan & Raftery 1994)."""

# From its own start a chain changes k only for this much log evidence. Chains from few components and
# from many thus end on either side of a close call, and agree only if sampling moves between the two.
_MARGIN = 4.0
_LEAST_GAIN = 0.5
_FAILURES, _FAILURES_PER_COMPONENT = 10, 8  # in a row, after which a search ends
_HOPS_PER_COMPONENT, _FEW_COMPONENTS = 2, 3  # from each lesser mode, for each component past these few
_SAME_WITHIN = 0.5  # spreads of distance, plus the difference in log spread
_MOST_STAGES = 5
_MOST_MODES = 16


class LocalMode(NamedTuple):
    evidence: float
    state: Any  # a `StateRecord`


Hop = Callable[[Any, float], LocalMode | None]
"""Jumps from a state and optimises, giving up below some evidence. Returns None when its work is spent."""

Findings = dict[tuple[int, int], list[LocalMode]]
"""What each chain found, by stage and chain."""


def search(
    hop: Hop, start: LocalMode, findings: Findings, index: int, most_failures: int
) -> Generator[object, None, tuple[LocalMode, list[LocalMode]]]:
    """Returns the mode that this chain reached alone, and the best distinct modes that any chain found."""
    own = start
    pooled: list[LocalMode] = []
    for stage in range(_MOST_STAGES):
        findings[stage, index] = found = yield from _improve(
            hop, start, _LEAST_GAIN if stage else _MARGIN, most_failures
        )
        own = own if stage else found[0]
        yield MEET
        reports = [findings[key] for key in sorted(findings.copy()) if key[0] == stage]
        pooled = distinct([*pooled, *(mode for report in reports for mode in report)])
        settled = start.evidence if stage else min(report[0].evidence for report in reports)
        if pooled[0].evidence < settled + 1:
            break
        start = pooled[0]
    return own, pooled


def _improve(
    hop: Hop, best: LocalMode, margin: float, most_failures: int
) -> Generator[None, None, list[LocalMode]]:
    """The mode at which a greedy search ends, and then the others that it met."""
    others, failures = [], 0
    while failures < min(_patience(best), most_failures) and (
        mode := hop(best.state, best.evidence - OCCAM_WINDOW)
    ):
        failures += 1
        if mode.evidence > best.evidence + (_LEAST_GAIN if mode.state["k"] == best.state["k"] else margin):
            best, mode, failures = mode, best, 0
        if mode.evidence > best.evidence - OCCAM_WINDOW:
            others.append(mode)
        yield
    return [best, *(yield from _widen(hop, distinct([best, *others]), best))]


def _widen(hop: Hop, modes: list[LocalMode], searched: LocalMode) -> Generator[None, None, list[LocalMode]]:
    """These modes and the good ones near them. A chain would stay long in any that the table lacked."""
    starts = [searched]
    while len(starts) < _MOST_MODES and (left := [m for m in modes if all(m is not s for s in starts)]):
        starts.append(left[0])
        for _ in range(_HOPS_PER_COMPONENT * (int(searched.state["k"]) - _FEW_COMPONENTS)):
            mode = hop(left[0].state, modes[0].evidence - OCCAM_WINDOW)
            is_good = mode is not None and mode.evidence > modes[0].evidence - OCCAM_WINDOW
            if mode and is_good and not any(is_same(mode.state, other.state) for other in modes):
                modes = sorted([*modes, mode], key=lambda mode: -mode.evidence)
            yield
    return modes


def _patience(mode: LocalMode) -> int:
    return _FAILURES + _FAILURES_PER_COMPONENT * int(mode.state["k"])


def distinct(modes: Sequence[LocalMode]) -> list[LocalMode]:
    """The best modes, each once."""
    kept: list[LocalMode] = []
    for mode in sorted(modes, key=lambda mode: -mode.evidence):
        if len(kept) == _MOST_MODES or (kept and mode.evidence < kept[0].evidence - OCCAM_WINDOW):
            break
        if not any(is_same(mode.state, other.state) for other in kept):
            kept.append(mode)
    return kept


def is_same(first: Any, second: Any) -> bool:
    """Whether two states differ by no more than two optimisations of one mode do."""
    k = first["k"]
    if k != second["k"]:
        return False
    first_spread, second_spread = first["log_spread"][:k, np.newaxis], second["log_spread"][:k]
    width = np.maximum(np.exp(np.maximum(first_spread, second_spread)), math.exp(-20))
    distance = np.abs(first["location"][:k, np.newaxis] - second["location"][:k]) / width
    distance += np.abs(first_spread - second_spread)
    return bool(max(distance.min(axis=0).max(), distance.min(axis=1).max()) < _SAME_WITHIN)
