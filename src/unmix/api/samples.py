"""`samples`: the components first, and then each sample's weights given each draw of them.

The second stage serves every kernel and any number of columns, and its cost hardly grows with the number of
samples. If the first stage pooled the rows without their labels, the two make a cut posterior (Plummer 2015).
"""

import math
from collections.abc import Callable
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from unmix.api.column import Column
from unmix.data.grouped import GroupedRows
from unmix.data.labels import one_column_of_labels
from unmix.data.standard_rows import cross_tally, grouped_by, kept_places, standard_rows
from unmix.families.interface import Link
from unmix.models.column import response_of
from unmix.models.weight_predictors import SamplePredictors
from unmix.numerics.arrays import Array
from unmix.results.matching import Matching
from unmix.results.univariate.mixtures import log_mixtures
from unmix.results.varying.samples import SamplesFit
from unmix.samplers.sample_weights import SampleRows, first_weights, sweep_weights

MOST_SAMPLES = 5000
_MOST_JOINT = 25  # samples whose labels may bear on the components
_BINS = 50
_DRAWS = (200, 1000)  # the fewest and the most
_DRAW_WORK = 1e7  # rows x components, in all the draws
_SWEEPS = (1, 4)  # for each draw
_SWEEP_WORK = 3e7  # in all the sweeps
_FIRST_SWEEPS = 40


class Samples(NamedTuple):
    """`codes` has each row's place among the `labels`, or -1 if it has none."""

    name: str
    labels: list[Any]
    codes: NDArray[np.intp]


class _Scored(NamedTuple):
    """Places x components: the densities of what could be seen, on any scale for each place. A last column
    may be that of strays. `rarity` is one over each component's chance of being seen."""

    density: Array
    rarity: Array | float = 1.0


def read_samples(samples: Any, rows: int) -> Samples:
    if isinstance(samples, str | bytes):
        raise ValueError(f"samples is the text {samples!r}. Give the labels themselves, not a column's name.")
    name, labels, codes = one_column_of_labels(samples, "samples")
    if len(codes) != rows:
        raise ValueError(
            f"samples has {len(codes):,} labels, but the data have {rows:,} rows. Give one for each."
        )
    if not labels:
        raise ValueError("There are no samples: every row's label is missing.")
    if len(labels) > MOST_SAMPLES:
        raise ValueError(
            f"There are {len(labels):,} samples, and the limit is {MOST_SAMPLES:,}. Check that the column "
            "names samples and not single rows. For a numeric predictor, use weights_given."
        )
    return Samples(name or "sample", labels, codes)


def sample_predictors(column: Column, samples: Samples) -> SamplePredictors | None:
    return SamplePredictors.of(*_coded_rows(column, samples)) if len(samples.labels) <= _MOST_JOINT else None


def _coded_rows(column: Column, samples: Samples) -> tuple[GroupedRows, NDArray[np.intp]]:
    rows = column.rows
    codes = samples.codes if rows.present is None else samples.codes[rows.present]
    return standard_rows(rows, column.problem, column.predictor.truncated), codes


def by_sample(pooled: Any, samples: Samples, column: Column | None = None) -> SamplesFit:
    """`column` has the rows of a fit to one column."""
    score: Callable[[Any, Matching], _Scored]
    if column is None:
        codes = kept = samples.codes
        tally, score = cross_tally(codes + 1, np.arange(len(codes)), fitted_counts(pooled)), _scorer_of_rows
    else:
        each, codes = _coded_rows(column, samples)
        kept = codes[kept_places(column.rows)]
        bins = response_of(column.problem, _BINS).rows
        tally, score = grouped_by(bins, each, codes + 1), _scorer_of_bins(column, bins)
    (sample, place, counts), notes = tally, []
    if unlabelled := round(counts[sample == 0].sum()):
        notes.append(f"Rows with no sample: {unlabelled:,}. They bear on the components, and on no sample.")
    is_used = (sample > 0) & (counts > 0)
    sample, place, counts = sample[is_used] - 1, place[is_used], counts[is_used]
    if len(counts) == 0:
        raise ValueError("There are no samples: every row that has a value lacks a label.")
    sizes = np.bincount(sample, counts, len(samples.labels)).astype(float)
    if empty := [repr(label) for label, size in zip(samples.labels, sizes, strict=True) if size == 0]:
        shown = ", ".join(empty[:5]) + ", ..." * (len(empty) > 5)
        notes.append(f"Samples with no value: {shown}. Their weights are only what the others suggest.")
    whole = np.diff(np.round(np.cumsum(counts)), prepend=0).astype(np.int64)  # if rows have weights
    cells = SampleRows(np.searchsorted(sample, np.arange(len(sizes) + 1)), place.astype(np.int64), whole)
    pooled = replace(pooled, notes=(*pooled.notes, *notes))
    drawn = _weight_draws(pooled, cells, score)
    coded = np.where(kept < 0, np.nan, kept)[:, np.newaxis]
    return SamplesFit(pooled, coded, samples.labels, sizes, drawn, samples.name)


def _weight_draws(pooled: Any, cells: SampleRows, score: Callable[[Any, Matching], _Scored]) -> Array:
    """Draws x samples x components. One chain follows the matched mixtures, with some sweeps under each."""
    rng, work, k = np.random.default_rng(pooled.settings["seed"]), len(cells.place) * pooled.k, pooled.k
    draws = int(np.clip(_DRAW_WORK / work, *_DRAWS) * min(1.0, max(pooled.settings["ess"] / 1000, 0.4)))
    sweeps, matching = int(np.clip(_SWEEP_WORK / (work * draws), *_SWEEPS)), pooled.matching().spaced(draws)
    found, state = np.empty((draws, len(cells.starts) - 1, k)), None
    for t in range(draws):
        mixture = matching.only(t % len(matching.draw))
        density, rarity = score(pooled, mixture)
        shares = np.append(
            mixture.weight[0] / rarity, [1 / pooled.n + pooled.strays] * (density.shape[1] - k)
        )
        if state is None:
            state = first_weights(found.shape[1], shares)
            sweep_weights(cells, density, shares, state, _FIRST_SWEEPS * sweeps, rng)
        sweep_weights(cells, density, shares, state, sweeps, rng)
        own = state.weights[:, :k] * rarity
        own[~own.any(axis=1)] = mixture.weight  # a sample that holds only strays
        found[t] = own / own.sum(axis=1, keepdims=True)
    return found


def fitted_counts(pooled: Any) -> Array:
    """What each row of several columns counts for. One without a value counts for nothing."""
    repeats = getattr(pooled, "rows", pooled).counts
    return np.where(np.isnan(pooled.per_row()["component"]), 0.0, 1.0 if repeats is None else repeats)


def row_densities(pooled: Any, mixtures: Matching) -> Array:
    """Rows x components, on any scale for each row: the memberships under equal weights."""
    even = mixtures._replace(weight=np.full_like(mixtures.weight, 1 / pooled.k))
    return np.nan_to_num(pooled.with_matching(even).membership(), nan=1.0)


def _scorer_of_rows(pooled: Any, mixture: Matching) -> _Scored:
    return _Scored(row_densities(pooled, mixture))


def _scorer_of_bins(column: Column, bins: Any) -> Callable[[Any, Matching], _Scored]:
    problem = column.problem
    lower, upper, side, middle = bins.lower, bins.upper, bins.side, bins.middle
    if problem.kernel.link == Link.SHIFT:
        lower, upper, middle = (problem.centre + problem.unit * end for end in (lower, upper, middle))
        side = problem.unit * side

    def score(pooled: Any, mixture: Matching) -> _Scored:
        kernel, low, high, errors = pooled.predictor.kernel, lower, upper, side
        if kernel != problem.kernel:  # the fit chose a scale of its own
            low, high = kernel.to_working(lower), kernel.to_working(upper)
            errors = side * np.exp(kernel.log_slope(kernel.to_working(middle)))
        apart = pooled.component_curves(mixture)
        seen, is_below = pooled.predictor.seen(apart), low == -math.inf
        start, width = np.where(is_below, high, low), np.where(is_below, -math.inf, high - low)
        logs = log_mixtures(kernel, seen, start, width, errors).T
        rarity = np.nansum(seen.weight, axis=1)[: pooled.k]
        return _Scored(np.exp(logs - logs.max(axis=1, keepdims=True)), rarity)

    return score
