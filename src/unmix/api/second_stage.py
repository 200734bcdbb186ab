"""Weights that differ between rows, sampled given each draw of the components of a finished fit.

This serves every kernel and any number of columns. If the first stage pooled the rows, the two make a cut
posterior (Plummer 2015).
"""

import functools
import math
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from unmix.api.column import Column
from unmix.data.grouped import GroupedRows
from unmix.data.standard_rows import cross_tally, grouped_by, standard_rows
from unmix.families.interface import Link
from unmix.models.column import response_of
from unmix.numerics.arrays import Array
from unmix.numerics.blas import one_blas_thread
from unmix.results.matching import Matching
from unmix.results.univariate.mixtures import log_mixtures
from unmix.samplers.diagnostics import Diagnostics
from unmix.samplers.driver import CHAINS, Block, Run, run_chains

_BINS = 50
_MIXTURES = (32, 400)  # the fewest and the most draws of the first stage that are used
_SCORED_VALUES = 5e6  # places x components, under all of them
_ESS_SHARE = 0.4  # of the first stage's target; by default the 400 that Vehtari et al. (2021) advise
_WARM_UP = 30  # steps
_WORK_CAP = 3.0  # nominal seconds for each chain
_LEAST_DENSITY = 1e-200  # of a place's greatest


class Scored(NamedTuple):
    """The components of one mixture, as far as they could be seen.

    `density` is places x components, with a greatest of 1 in each place, and `shares` are the pooled weights.
    Both may end with an entry for strays. `rarity` is one over each component's chance of being seen.
    """

    density: Array
    shares: Array
    rarity: Array


class CrossTable(NamedTuple):
    """The `counts` of rows that have one `label` and one `place` in the densities, in order of label."""

    label: NDArray[np.intp]
    place: NDArray[np.intp]
    counts: Array


class SecondStage:
    """`labels` number the rows from 0, with -1 for one that has no part in this stage.

    `column` has the rows of a fit to one column, and the labels are then for those that have a value.
    """

    def __init__(self, pooled: Any, labels: NDArray[np.intp], column: Column | None) -> None:
        self.pooled, self._column = pooled, column
        if column is None:
            repeats = getattr(pooled, "rows", pooled).counts
            counts = np.isfinite(pooled.per_row()["component"]) * (1.0 if repeats is None else repeats)
            label, place, counts = cross_tally(labels + 1, np.arange(len(labels)), counts)
        else:
            self._bins: GroupedRows = response_of(column.problem, _BINS).rows
            rows = standard_rows(column.rows, column.problem, column.predictor.truncated)
            label, place, counts = grouped_by(self._bins, rows, labels + 1)
        is_used = (label > 0) & (counts > 0)
        self.cells = CrossTable(label[is_used] - 1, place[is_used], counts[is_used])
        self.unlabelled = round(counts[label == 0].sum())

    def sample(
        self,
        start: Callable[[Scored, np.random.Generator], Callable[[Scored], tuple[Array, float]]],
        name: str,
        run: Run,
    ) -> tuple[Array, Any]:
        """The draws of all the chains end to end, and the pooled fit with the diagnostics of both stages.

        `start` begins a chain under one mixture, and returns its step. That takes the next mixture, and
        returns a draw and the nominal seconds that it took. `name` says what is drawn.
        """
        values = (1 + self.cells.place.max()) * self.pooled.k
        matching = self.pooled.matching().spaced(int(np.clip(_SCORED_VALUES / values, *_MIXTURES)))
        mixtures, score = len(matching.draw), functools.cache(lambda at: self._score(matching.only(at)))

        def chain(index: int, rng: np.random.Generator) -> _WeightsChain:
            first = index * mixtures // CHAINS
            return _WeightsChain(
                start(score(first), rng), lambda step: score((first + step) % mixtures), name
            )

        # Python holds the GIL for most of a step, so threads would only wait for each other.
        run = replace(run, ess=max(_ESS_SHARE * run.ess, 1), threads=1)
        with one_blas_thread():
            draws, diagnostics = run_chains(chain, _watched(name), run, _WORK_CAP)
        both = _of_both(self.pooled.diagnostics, diagnostics)
        return np.concatenate(draws["drawn"]), self.pooled.revised(diagnostics=both)

    def _score(self, mixture: Matching) -> Scored:
        pooled, rarity = self.pooled, np.ones(self.pooled.k)
        if self._column is None:  # memberships under equal weights are densities, on a scale for each row
            even = mixture._replace(weight=np.full_like(mixture.weight, 1 / pooled.k))
            density = np.nan_to_num(pooled.with_matching(even).membership(), nan=1.0)
        else:
            seen = pooled.predictor.seen(pooled.component_curves(mixture))
            logs = log_mixtures(pooled.predictor.kernel, seen, *self._working_bins).T
            density = np.exp(logs - logs.max(axis=1, keepdims=True))
            rarity = np.nansum(seen.weight, axis=1)[: pooled.k]
        shares = mixture.weight[0] / rarity
        strays = [1 / pooled.n + pooled.strays for _ in range(density.shape[1] - pooled.k)]
        density = np.maximum(density / density.max(axis=1, keepdims=True), _LEAST_DENSITY, order="C")
        return Scored(density, np.append(shares / shares.sum(), strays), rarity)

    @functools.cached_property
    def _working_bins(self) -> tuple[Array, Array, Array]:
        """Their starts, widths and sides, on the scale of the pooled fit's kernel."""
        assert self._column is not None
        problem, kernel, bins = self._column.problem, self.pooled.predictor.kernel, self._bins
        lower, upper, middle, side = bins.lower, bins.upper, bins.middle, bins.side
        if problem.kernel.link == Link.SHIFT:
            lower, upper, middle = (problem.centre + problem.unit * end for end in (lower, upper, middle))
            side = problem.unit * side
        if kernel != problem.kernel:  # the fit chose a scale of its own
            lower, upper = kernel.to_working(lower), kernel.to_working(upper)
            side = side * np.exp(kernel.log_slope(kernel.to_working(middle)))
        is_below = lower == -math.inf
        return np.where(is_below, upper, lower), np.where(is_below, -math.inf, upper - lower), side


def _of_both(first: Diagnostics, second: Diagnostics) -> Diagnostics:
    """Those of the first stage, unless only the second falls short."""
    if second.converged or not first.converged:
        return first
    tables = {name: vars(first)[name] | vars(second)[name] for name in ("ess_of", "rhat_of", "tail_ess_of")}
    return replace(first, **tables, target_ess=second.target_ess, stopped=second.stopped)


def _watched(name: str) -> tuple[str, str, str]:
    """A fixed random contrast of the entries of a draw, their sum of squares, and how many are 0."""
    return name, f"spread_of_{name}", "absences"


class _WeightsChain:
    """It takes each step under the next of its mixtures."""

    def __init__(
        self, step: Callable[[Scored], tuple[Array, float]], scored: Callable[[int], Scored], name: str
    ) -> None:
        self._step, self._scored, self._name, self._steps, self.work = step, scored, name, 0, 0.0

    def _next(self) -> Array:
        drawn, work = self._step(self._scored(self._steps))
        self._steps, self.work = self._steps + 1, self.work + work
        return drawn

    def warm_up(self) -> Iterator[object]:
        return (self._next() for _ in range(_WARM_UP))

    def advance(self, draws: int, thin: int) -> Block:
        drawn = np.array([self._next() for _ in range(draws * thin)][thin - 1 :: thin])
        flat = drawn.reshape(draws, -1)
        contrast = np.random.default_rng(0).standard_normal(flat.shape[1])
        figures = flat @ contrast, np.square(flat).sum(axis=1), np.sum(flat == 0, axis=1)
        return {"drawn": drawn} | dict(zip(_watched(self._name), figures, strict=True))
