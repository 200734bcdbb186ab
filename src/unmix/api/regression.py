"""Mixtures of regressions, for `fit` and `estimate`."""

import math
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from unmix.api.class_tables import family_of
from unmix.api.column import Column
from unmix.api.predictors import Predicted, read_predicted
from unmix.api.priors import checked_weight_concentration, choose_power
from unmix.api.row_weights import require_sample_size
from unmix.estimators.em import MOST_BY_BIC
from unmix.estimators.general import RESTARTS, maximum_likelihood
from unmix.families.interface import Link
from unmix.models.column import response_of, unheaped_response_of
from unmix.models.family import sample_posterior
from unmix.models.regression import RegressionModel
from unmix.models.regression_misfit import LEAST_ROWS, rows_for_lines
from unmix.models.weight_predictors import mean_log_weights, slope_priors
from unmix.numerics.arrays import Array
from unmix.priors.on_k import KPrior, choose_k_prior
from unmix.priors.recorded import Laws, recorded
from unmix.results.likelihood_estimate import UNCONVERGED_NOTE
from unmix.results.regression.estimate import RegressionEstimate
from unmix.results.regression.fit import RegressionFit
from unmix.results.regression.lines import Lines
from unmix.results.result import Draws
from unmix.results.wording import limit_note
from unmix.samplers.driver import Run
from unmix.samplers.reversible_jump.search import Search
from unmix.samplers.reversible_jump.state import Model

_REFUSED = ("known", "mean", "bounds", "prior", "sampler", "least_sd")
_SET_POWER = ("k", "alpha", "coarsen")  # with any of these, it is not chosen from the rows
_HEAP_BINS = 40
_CONCENTRATION = 2.0  # above 1, so that a line which holds almost no rows is seldom there
_ROOM = 1e8  # components x parameters x rows that a chain sets memory aside for
_LEAST_ROOM = 10  # components
_EXACT = 1e-6  # a residual sd under this share of the values' own is no scatter at all


def fit_regression(x: Any, names: tuple[str, ...], run: Run, options: dict[str, Any]) -> RegressionFit:
    predicted, regression = regression_for(x, options, not options["linear_weights"])
    column, rng = predicted.column, np.random.default_rng(run.seed)
    require_sample_size(column.settings)
    n, given_prior = column.problem.n, options["prior_k"]
    power = choose_power(options["alpha"], options["coarsen"], n)
    concentration = checked_weight_concentration(options.get("weight_concentration", _CONCENTRATION))

    def prior_at(power: float) -> KPrior:
        return choose_k_prior(given_prior, options["k"], max(power * n, 1) if given_prior is None else n)

    def model_at(power: float) -> Model:
        return _model(predicted, regression, prior_at(power), concentration).with_power(power)

    if prior_at(power).is_dirichlet_process:
        raise ValueError("A Dirichlet process cannot be combined with given. Use a finite prior on k.")
    if family_of(options["kernel"]) == "auto" and all(options[name] is None for name in _SET_POWER):
        power = _default_power(column, regression, model_at, run.deadline)
    model = model_at(power)
    search = Search(model, regression.seeds(rng), rng, deadline=run.deadline)
    search.explore(regression.starts())
    drawn, diagnostics = sample_posterior(search, run)
    size = drawn["size"][:, :, 1:]
    draws = _lines(predicted, regression, model, drawn["theta"][:, :, 1:]).as_draws(column.problem.kernel) | {
        "k": drawn["k"],
        "occupied": np.count_nonzero(size > 0, axis=2),
        "size": size,
        "log_likelihood": drawn["log_likelihood"] + _log_jacobian(predicted),
        "log_prior": drawn["log_prior"],
    }
    if options["k"] is None and given_prior is None and draws["k"].max() == model.most_components:
        column.notes.append(limit_note(model.most_components))
    settings = column.settings | {"weight_concentration": concentration, "alpha": power} | run.settings
    settings["priors"] = _recorded_priors(column, regression)
    return RegressionFit(
        prior_k=prior_at(power),
        draws=Draws(draws),
        diagnostics=diagnostics,
        settings=settings,
        **_fields(predicted, names),
    )


def _recorded_priors(column: Column, regression: RegressionModel) -> Laws:
    """The slopes have one law, about those of a single regression."""
    priors, own = regression.priors(column.spread), column.problem.kernel.parameters
    named = dict(zip(["location", "log spread", *(each.name for each in own)], priors, strict=False))
    if column.spread is not None:
        del named["log spread"]
    if slopes := regression.predictors.shape[1]:
        named["slope"] = replace(priors[-len(regression.weight_priors) - slopes], centre=0.0)
    return recorded(named, column.problem.centre, column.problem.unit)


def _default_power(
    column: Column, regression: RegressionModel, model_at: Callable[[float], Model], deadline: float
) -> float:
    """It allows for heaps and repeats among the values, and for a series of patches. A note says so."""
    n, (_, design_effect) = column.problem.n, unheaped_response_of(column.problem, _HEAP_BINS)
    rows, cause = min(n, max(round(n / design_effect), LEAST_ROWS)), "Some values are heaped or repeated"
    if fewer := rows_for_lines(regression, model_at(rows / n), deadline):
        rows, cause = fewer, "The residuals are far from normal, and more lines would only patch that"
    if rows < n:
        column.notes.append(f"{cause}, so the lines and intervals are those that {rows:,} rows would show.")
    return rows / n


def estimate_regression(
    x: Any, names: tuple[str, ...], seed: int, options: dict[str, Any]
) -> RegressionEstimate:
    if options.get("weight_concentration") is not None:
        raise ValueError("weight_concentration cannot be combined with predictors in estimate. Leave it out.")
    predicted, regression = regression_for(
        x, options | {"rounded": options.get("rounded") or 0}, is_smooth=False
    )
    column, k, rng = predicted.column, options.get("k"), np.random.default_rng(seed)
    prior_k = choose_k_prior(None if k else f"uniform:{MOST_BY_BIC}", k, column.problem.n)
    model, restarts = _model(predicted, regression, prior_k, 1.0), options.get("restarts", RESTARTS)
    best, figures = maximum_likelihood(
        model, regression.starts(), regression.seeds(rng), rng, restarts, _log_jacobian(predicted)
    )
    if not best.converged:
        column.notes.append(UNCONVERGED_NOTE)
    theta = best.theta[1:]
    return RegressionEstimate(
        best=_lines(predicted, regression, model, theta[np.newaxis, np.argsort(theta[:, 1])]),
        settings=column.settings | {"k": k, "restarts": restarts, "seed": seed},
        **figures,
        **_fields(predicted, names),
    )


def regression_for(x: Any, options: dict[str, Any], is_smooth: bool) -> tuple[Predicted, RegressionModel]:
    """In the model, equal rows are counted together and sorted, so their order changes nothing."""
    for name in _REFUSED:
        if options.get(name) is not None:
            raise ValueError(f"{name} cannot be combined with a mixture of regressions. Leave it out.")
    if family_of(options.get("kernel") or "auto") == "auto":
        options = options | {"kernel": "normal"}
    predicted = read_predicted(x, options, is_smooth)
    rows = predicted.rows
    keys = np.column_stack([rows.lower, rows.upper, rows.side, predicted.coded, predicted.weight_coded])
    _, distinct, which = np.unique(keys, return_index=True, return_inverse=True, axis=0)
    rows = rows.take(distinct)._replace(counts=np.bincount(which.ravel(), rows.counts).astype(float))
    response = response_of(predicted.column.problem, 1)
    regression = RegressionModel(
        response._replace(rows=rows, floor=max(response.floor, predicted.column.problem.floor)),
        predicted.design.matrix(predicted.coded[distinct]),
        predicted.weight_design.matrix(predicted.weight_coded[distinct]),
        slope_priors(predicted.weight_design),
    )
    if regression.unexplained < _EXACT and _learns_spread(predicted):
        raise ValueError(
            "The predictors give the values exactly, so no spread can be learned. Check that the values are "
            "not among them."
        )
    return predicted, regression


def _learns_spread(predicted: Predicted) -> bool:
    """Counts and rows with errors have a scatter of their own, so they may lie on a line by chance."""
    column = predicted.column
    return (
        column.spread is None and column.problem.kernel.link == Link.SHIFT and not predicted.rows.side.any()
    )


def _model(predicted: Predicted, regression: RegressionModel, prior_k: KPrior, concentration: float) -> Model:
    column = predicted.column
    log_p_k, cells = (
        prior_k.log_pmf(column.problem.n),
        regression.predictors.size + regression.weight_predictors.size,
    )
    least = int(np.isfinite(log_p_k).argmax())
    most = least + max(_LEAST_ROOM, int(_ROOM / (cells + 4 * len(regression.predictors))))
    log_p_k = np.where(np.arange(len(log_p_k)) <= most, log_p_k, -np.inf)
    return regression.model(log_p_k, concentration, column.spread, column.shared_spread)


def _lines(predicted: Predicted, regression: RegressionModel, model: Model, theta: Array) -> Lines:
    """Components on the standard scale, as ... x components x columns, on the working scale."""
    problem, [term] = predicted.column.problem, model.likelihood.terms
    logits = theta[..., [0, *range(term["end"], theta.shape[-1])]]
    log_weight = theta[..., 0]
    if predicted.weight_design.terms:
        flat = logits.reshape(-1, *logits.shape[-2:])
        log_weight = mean_log_weights(flat, regression.weight_predictors, regression.response.rows.counts)
    weight = np.exp(log_weight).reshape(theta.shape[:-1])
    working = predicted.column.parameters(
        theta[..., 1],
        np.hypot(np.exp(theta[..., 2]), term["floor"]),
        *np.moveaxis(shape := theta[..., 3 : 3 + len(problem.kernel.parameters)], -1, 0),
    )
    slopes = problem.unit * theta[..., term["slopes"] : term["end"]]
    weight /= np.nansum(weight, axis=-1, keepdims=True)
    return Lines(weight, working["location"], working["spread"], shape, slopes, logits)


def _log_jacobian(predicted: Predicted) -> float:
    """What turns a log-likelihood on the standard scale into one in the user's units."""
    problem, rows = predicted.column.problem, predicted.rows
    if problem.kernel.link != Link.SHIFT:
        return 0.0
    exact = rows.take(rows.lower == rows.upper)
    log_slope = problem.kernel.log_slope(problem.centre + problem.unit * exact.lower) - math.log(problem.unit)
    return float(np.sum(exact.counts * log_slope))


def _fields(predicted: Predicted, names: tuple[str, ...]) -> dict[str, Any]:
    column = predicted.column
    return {
        "n": column.problem.n,
        "rows_skipped": column.rows.rows_skipped,
        "columns": names,
        "notes": tuple(column.notes),
        "predictor": column.predictor,
        "data": column.rows.kept(),
        "span": column.problem.span,
        "design": predicted.design,
        "weight_design": predicted.weight_design,
        "coded": predicted.kept(np.hstack([predicted.coded, predicted.weight_coded])),
    }
