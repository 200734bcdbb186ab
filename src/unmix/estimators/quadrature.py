"""Weighted rows that stand for the data, refined until they sum a given function accurately."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from unmix.data.panels import ARENA
from unmix.data.problem import Problem
from unmix.numerics.arrays import Array
from unmix.numerics.compiling import compiled
from unmix.numerics.memory import WORD, address_of, floats, integers, record_at
from unmix.numerics.records import reader_of
from unmix.numerics.vectormath import vexp
from unmix.samplers.scoring.accuracy import error_bound, refine
from unmix.samplers.scoring.grid import (
    COUNT,
    DENSITY,
    LOG_MIX,
    SIDE,
    WIDTH,
    X,
    column,
    lay_out,
    log_densities,
)
from unmix.samplers.scoring.likelihood import ScorerBuffers, ScorerRecord, grid_at

MOST_LOG_RATIO = 150.0  # the square of such a ratio still fits in a float
_LEAST_LOG = -1e100

_scorer_at = reader_of(ScorerRecord)
_arena_at = record_at(ARENA)


class StandardMixture(NamedTuple):
    """A mixture on the standard scale."""

    weight: Array
    location: Array
    spread: Array

    def take(self, chosen: Any) -> "StandardMixture":
        return StandardMixture(*(array[chosen] for array in self))


class _Nearby(NamedTuple):
    """What `error_bound` reads of a state, for any number of components."""

    k: int
    location: Array
    log_spread: Array


class QuadratureRule:
    """The sketch at one level of detail, as arrays `x`, `side`, `width` and `count`.

    Counts may be negative. The rows from `seen` on stand for a truncation.
    """

    def __init__(self, problem: Problem) -> None:
        self.problem = problem
        self._scorer = np.zeros((), ScorerRecord.dtype)
        self._address = address_of(self._scorer)
        self._scorer_buffers = ScorerBuffers(self._scorer, problem.sketch, problem.kernel, problem.floor)
        self.coarsen()

    def coarsen(self) -> None:
        """Go back to the coarsest rule."""
        self._refine(math.inf)

    def log_densities(self, location: Array, spread: Array) -> Array:
        """Components x rows."""
        out = np.empty((len(location), len(self.count)))
        _tabulate(self._address, location.flatten(), spread.flatten(), address_of(out))
        return out

    def log_mixture(self, components: StandardMixture) -> Array:
        terms = self.log_densities(components.location, components.spread)
        terms += np.log(components.weight + 1e-300)[:, np.newaxis]
        peak = terms.max(axis=0)
        return peak + np.log(np.exp(terms - peak).sum(axis=0))

    def ratio_sums(self, location: Array, spread: Array, log_mixture: Array) -> Array:
        """Each component's density over the mixture's, summed over the data and over the truncation."""
        out = np.empty((2, len(location)))
        _sum_ratios(self._address, location.flatten(), spread.flatten(), log_mixture, address_of(out))
        return out

    def resolve(self, function: Callable[[], Array], near: StandardMixture, tolerance: float) -> Array:
        """The values of `function()` on the rows, once they are fine enough to sum it within `tolerance`.

        The function must vary no faster than the components `near` do.
        """
        location, log_spread = near.location.flatten(), np.log(near.spread + 1e-300)
        while True:
            values = function()
            if not _bound(self._address, values, location, log_spread) > tolerance:
                return values
            self._refine(tolerance / 2)

    def log_likelihood(self, components: StandardMixture, tolerance: float) -> float:
        values = self.resolve(lambda: self.log_mixture(components), components, tolerance)
        return float(values @ self.count)

    def _refine(self, tolerance: float) -> None:
        while True:
            had_room, size, self.seen, self.exact = _lay_out(self._address, tolerance)
            if had_room:
                break
            self._scorer_buffers.enlarge()
            tolerance = math.inf
        self.x, self.side, self.width, self.count = columns = np.empty((4, size))
        _copy_rows(self._address, address_of(columns))


@compiled
def _lay_out(address: int, tolerance: float) -> tuple[bool, int, int, int]:
    """Halve the panels that the last `_bound` blamed, or start afresh if the tolerance is infinite."""
    scorer = _scorer_at(address)
    grid, arena = grid_at(scorer.grid), _arena_at(scorer.arena)
    had_room = True
    if tolerance < math.inf:
        had_room = refine(grid, arena, tolerance)
    else:
        grid.panel_count = scorer.root_count
        for index in range(scorer.root_count):
            integers(grid.panels)[index] = integers(scorer.roots)[index]
    had_room = had_room and lay_out(grid, arena)
    return had_room, grid.size, grid.seen, grid.exact


@compiled
def _copy_rows(address: int, out: int) -> None:
    grid = grid_at(_scorer_at(address).grid)
    for place, index in enumerate((X, SIDE, WIDTH, COUNT)):
        for i in range(grid.size):
            floats(out)[place * grid.size + i] = floats(column(grid, index))[i]


@compiled
def _bound(address: int, values: Array, location: Array, log_spread: Array) -> float:
    scorer = _scorer_at(address)
    grid = grid_at(scorer.grid)
    for i in range(grid.size):
        floats(column(grid, LOG_MIX))[i] = values[i]
    near = _Nearby(len(location), location, log_spread)
    return error_bound(grid, _arena_at(scorer.arena), scorer.kernel, near)


@compiled
def _tabulate(address: int, location: Array, spread: Array, out: int) -> None:
    scorer = _scorer_at(address)
    grid = grid_at(scorer.grid)
    for j in range(len(location)):
        start = out + WORD * j * grid.size
        log_densities(grid, scorer.kernel, location[j], spread[j], start)
        values = floats(start)
        for i in range(grid.size):  # differences of these must stay finite
            values[i] = values[i] if values[i] > _LEAST_LOG else _LEAST_LOG


@compiled
def _sum_ratios(address: int, location: Array, spread: Array, log_mixture: Array, out: int) -> None:
    scorer = _scorer_at(address)
    grid = grid_at(scorer.grid)
    values, count = floats(column(grid, DENSITY)), floats(column(grid, COUNT))
    for j in range(len(location)):
        log_densities(grid, scorer.kernel, location[j], spread[j], column(grid, DENSITY))
        data, truncation = 0.0, 0.0
        for i in range(grid.size):
            term = count[i] * vexp(min(values[i] - log_mixture[i], MOST_LOG_RATIO))
            data += term if i < grid.seen else 0.0
            truncation -= 0.0 if i < grid.seen else term
        floats(out)[j], floats(out)[len(location) + j] = data, truncation
