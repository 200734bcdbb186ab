"""`weights_given` with several columns: the components first, and then the logit given each draw of them.

This is the two-step estimator of Bakk & Kuha (2018), as a cut posterior (Plummer 2015).
"""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from unmix.api.predictors import predictor_table
from unmix.api.samples import fitted_counts, row_densities
from unmix.data.design import design_of
from unmix.models.weight_predictors import slope_priors
from unmix.results.varying.logit import Logits
from unmix.results.varying.predictors import VaryingWeightsFit
from unmix.samplers.logit_weights import LogitChain, LogitRows

_INTERCEPT_SD = 3.0  # of a log weight at the average predictors
_DRAWS = (200, 1000)  # the fewest and the most
_DRAW_WORK = 5e6  # rows x components, in all the draws
_TRAJECTORIES = 2  # for each draw


def by_predictors(fit_pooled: Callable[[], Any], rows: int, options: dict[str, Any]) -> VaryingWeightsFit:
    table, units, lacking, notes = predictor_table(options, "weights_given", rows)
    if lacking.all():
        raise ValueError("weights_given cannot be used: every row lacks a predictor.")
    known = {name: values[~lacking] for name, values in table.items()}
    design, own = design_of("weights_given", known, not options["linear_weights"])
    coded = np.full((rows, own.shape[1]), np.nan)
    coded[~lacking] = own
    if lost := np.count_nonzero(lacking):
        notes.append(f"Rows that lack a predictor: {lost:,}. They bear on the components alone.")

    pooled = fit_pooled()
    pooled = pooled.revised(notes=(*pooled.notes, *notes), settings=pooled.settings | {"two_step": True})
    scatters = [(_INTERCEPT_SD,) * 2, *(prior.scatters for prior in slope_priors(design))]
    matrix = np.vstack([np.ones(len(own)), design.matrix(own).T])
    counts = pooled.settings.get("alpha", 1.0) * fitted_counts(pooled)[~lacking]
    draws = int(np.clip(min(_DRAW_WORK / (rows * pooled.k), pooled.settings["ess"]), *_DRAWS))
    matching, rng = pooled.matching().spaced(draws), np.random.default_rng(pooled.settings["seed"])
    chain = LogitChain(
        LogitRows(matrix, counts, np.transpose(scatters)), row_densities(pooled, matching)[~lacking].T, rng
    )
    drawn = []
    for t in range(draws):
        density = row_densities(pooled, matching.only(t % len(matching.draw)))[~lacking].T.copy()
        for _ in range(_TRAJECTORIES):
            chain.advance(density)
        drawn.append(chain.table)
    logits = Logits(np.array(drawn), np.tile(np.arange(pooled.k), (draws, 1)))
    return VaryingWeightsFit(pooled, coded, replace(design, units=units), logits)
