"""`samples`: the components first, and then each sample's weights, as a `SecondStage`."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from unmix.api.column import Column
from unmix.api.second_stage import Scored, SecondStage
from unmix.data.labels import one_column_of_labels
from unmix.data.standard_rows import kept_places, standard_rows
from unmix.models.weight_predictors import WeightPredictors
from unmix.numerics.arrays import Array
from unmix.results.varying.samples import SamplesFit
from unmix.samplers.driver import Run
from unmix.samplers.sample_weights import SampleRows, first_weights, sweep_weights

MOST_SAMPLES = 5000
_MOST_JOINT = 25  # samples whose labels may bear on the components
_SWEEPS = (1, 6)  # the fewest and the most, under each mixture
_STEP_VALUES = 3e4  # cells x components, in those sweeps
_CALL_COST, _VALUE_COST, _WEIGHT_COST = 1e-4, 2e-8, 1e-6  # nominal seconds


class Samples(NamedTuple):
    """`codes` has each row's place among the `labels`, or -1 if it has none."""

    name: str
    labels: list[Any]
    codes: NDArray[np.intp]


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


def column_by_sample(
    fit_pooled: Callable[..., Any], column: Column, samples: Any, run: Run, may_be_joint: bool
) -> SamplesFit:
    """`fit_pooled` takes the column, and any `WeightPredictors` that may help to find its components."""
    rows, joint = column.rows, None
    labels = read_samples(samples, len(rows.in_place(rows.lower)))
    codes = labels.codes if rows.present is None else labels.codes[rows.present]
    if may_be_joint and len(labels.labels) <= _MOST_JOINT:
        joint = WeightPredictors.of_samples(
            standard_rows(rows, column.problem, column.predictor.truncated), codes
        )
    pooled = fit_pooled(column, joint)
    if joint is not None and joint.logits is not None:
        pooled = pooled.revised(settings=pooled.settings | {"joint_samples": True})
    return _by_sample(
        SecondStage(pooled, codes, column), labels._replace(codes=codes[kept_places(rows)]), run
    )


def columns_by_sample(fit_pooled: Callable[[], Any], rows: int, samples: Any, run: Run) -> SamplesFit:
    labels = read_samples(samples, rows)
    return _by_sample(SecondStage(fit_pooled(), labels.codes, None), labels, run)


def _by_sample(stage: SecondStage, samples: Samples, run: Run) -> SamplesFit:
    """`samples` has the codes of the rows that the pooled fit keeps."""
    (sample, place, counts), k = stage.cells, stage.pooled.k
    if len(counts) == 0:
        raise ValueError("There are no samples: every row that has a value lacks a label.")
    sizes = np.bincount(sample, counts, len(samples.labels)).astype(float)
    whole = np.diff(np.round(np.cumsum(counts)), prepend=0).astype(np.int64)  # if rows have weights
    rows = SampleRows(np.searchsorted(sample, np.arange(len(sizes) + 1)), place.astype(np.int64), whole)
    sweeps = int(np.clip(_STEP_VALUES / (k * len(place)), *_SWEEPS))
    work = _CALL_COST + sweeps * k * (_VALUE_COST * len(place) + _WEIGHT_COST * len(sizes))

    def start(first: Scored, rng: np.random.Generator) -> Callable[[Scored], tuple[Array, float]]:
        state = first_weights(len(sizes), first.shares)

        def step(scored: Scored) -> tuple[Array, float]:
            sweep_weights(rows, scored.density, scored.shares, state, sweeps, rng)
            own = state.weights[:, :k] * scored.rarity
            own[~own.any(axis=1)] = scored.shares[:k] * scored.rarity  # a sample that holds only strays
            return own / own.sum(axis=1, keepdims=True), work

        return step

    drawn, pooled = stage.sample(start, "sample_weights", run)
    pooled = pooled.revised(notes=(*pooled.notes, *_notes(samples.labels, sizes, stage.unlabelled)))
    coded = np.where(samples.codes < 0, np.nan, samples.codes)[:, np.newaxis]
    return SamplesFit(pooled, coded, samples.labels, sizes, drawn, samples.name)


def _notes(labels: list[Any], sizes: Array, unlabelled: int) -> list[str]:
    notes = []
    if unlabelled:
        notes.append(f"Rows with no sample: {unlabelled:,}. They bear on the components, and on no sample.")
    if empty := [repr(label) for label, size in zip(labels, sizes, strict=True) if size == 0]:
        shown = ", ".join(empty[:5]) + ", ..." * (len(empty) > 5)
        notes.append(f"Samples with no value: {shown}. Their weights are only what the others suggest.")
    return notes
