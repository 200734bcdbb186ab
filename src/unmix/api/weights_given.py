"""`weights_given`: a multinomial logit for the weights, sampled with the components or after them.

The latter is the two-step estimator of Bakk & Kuha (2018), as a `SecondStage`.
"""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from unmix.api.predictors import predictor_table, read_predicted
from unmix.api.second_stage import Scored, SecondStage
from unmix.data.design import Design, design_of
from unmix.models.weight_predictors import WeightPredictors, alike_rows, slope_priors
from unmix.numerics.arrays import Array
from unmix.results.varying.logit import Logits
from unmix.results.varying.predictors import VaryingWeightsFit
from unmix.samplers.driver import Run
from unmix.samplers.logit_weights import LogitChain, LogitRows

_INTERCEPT_SD = 3.0  # of a log weight at the average predictors
_TRAJECTORIES = 2  # under each mixture


def column_by_predictors(
    fit_pooled: Callable[..., Any], x: Any, run: Run, options: dict[str, Any]
) -> VaryingWeightsFit:
    """`fit_pooled` takes the column, and the `WeightPredictors` that may help to find its components."""
    predicted = read_predicted(x, options, not options["linear_weights"])
    design, rows = predicted.weight_design, predicted.rows
    joint = WeightPredictors(
        rows, *alike_rows(design, predicted.weight_coded, rows.counts), slope_priors(design)
    )
    pooled, coded = fit_pooled(predicted.column, joint), predicted.kept(predicted.weight_coded)
    if (table := joint.logits) is None:
        return _second_step(
            SecondStage(pooled, joint.alike, predicted.column), joint.matrix, coded, design, run
        )
    home: NDArray[Any] = np.broadcast_to(np.arange(table.shape[1]), table.shape[:2])
    if "component_population" in vars(pooled.draws):  # the curves of the strays' fixed density come first
        home = pooled.draws.flat("component_population")[:, -table.shape[1] :]
    logits = Logits(table, np.where(np.isnan(table[..., 0]), -1, home).astype(np.int64))
    return VaryingWeightsFit(pooled, coded, design, logits)


def columns_by_predictors(
    fit_pooled: Callable[[], Any], rows: int, run: Run, options: dict[str, Any]
) -> VaryingWeightsFit:
    table, units, lacking, notes = predictor_table(options, "weights_given", rows)
    if lacking.all():
        raise ValueError("weights_given cannot be used: every row lacks a predictor.")
    known = {name: values[~lacking] for name, values in table.items()}
    design, own = design_of("weights_given", known, not options["linear_weights"])
    coded, labels = np.full((rows, own.shape[1]), np.nan), np.full(rows, -1)
    coded[~lacking] = own
    labels[~lacking], matrix = alike_rows(design, own, np.ones(len(own)))
    if lost := np.count_nonzero(lacking):
        notes.append(f"Rows that lack a predictor: {lost:,}. They bear on the components alone.")
    pooled = fit_pooled()
    stage = SecondStage(pooled.revised(notes=(*pooled.notes, *notes)), labels, None)
    return _second_step(stage, matrix, coded, replace(design, units=units), run)


def _second_step(
    stage: SecondStage, matrix: Array, coded: Array, design: Design, run: Run
) -> VaryingWeightsFit:
    """`matrix` has a row of the `design` for each of the stage's labels."""
    (group, place, counts), k = stage.cells, stage.pooled.k
    scatters = np.transpose(
        [(_INTERCEPT_SD,) * 2, *(prior.scatters for prior in slope_priors(design))]
    ).copy()
    power = stage.pooled.settings.get("alpha", 1.0)
    rows = LogitRows(np.insert(matrix, 0, 1.0, axis=1), scatters, group, place, power * counts)

    def with_strays(scored: Scored) -> Array:
        """Their share is the same in every row, so they add to each component's density."""
        return scored.density[:, :k] + (scored.density[:, k:] @ scored.shares[k:])[:, np.newaxis]

    def start(first: Scored, rng: np.random.Generator) -> Callable[[Scored], tuple[Array, float]]:
        chain = LogitChain(rows, with_strays(first), rng)

        def step(scored: Scored) -> tuple[Array, float]:
            density, before = with_strays(scored), chain.work
            for _ in range(_TRAJECTORIES):
                chain.advance(density)
            table = chain.table.copy()
            table[:, 0] += np.log(scored.rarity)
            return table - table.mean(axis=0), chain.work - before

        return step

    table, pooled = stage.sample(start, "weight_slopes", run)
    logits = Logits(table, np.tile(np.arange(k), (len(table), 1)))
    return VaryingWeightsFit(
        pooled.revised(settings=pooled.settings | {"two_step": True}), coded, design, logits
    )
