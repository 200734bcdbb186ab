"""The posterior for one column."""

from typing import TYPE_CHECKING, Any

import numpy as np

from unmix.api.column import Column
from unmix.api.samplers import check_further_parameters, choose_sampler
from unmix.data.problem import Problem
from unmix.priors.on_k import MAX_COMPONENTS
from unmix.priors.one_column import Prior
from unmix.priors.recorded import recorded_defaults
from unmix.results.result import Draws
from unmix.results.univariate.fit import UnivariateFit
from unmix.results.univariate.scatter import error_statistics
from unmix.results.wording import limit_note
from unmix.samplers.driver import Block, Run
from unmix.samplers.marginal.chain import sample_marginal
from unmix.samplers.marginal.dirichlet_process import sample_process

if TYPE_CHECKING:
    from unmix.models.weight_predictors import WeightPredictors

_MANY_ROWS = 5000
_KEPT = ("k", "occupied", "log_likelihood", "log_prior", "weight", "location", "spread", "size")


def fit_column(
    column: Column,
    names: tuple[str, ...],
    prior: Prior,
    power: float,
    run: Run,
    settings: dict[str, Any],
    weights: "WeightPredictors | None" = None,
) -> UnivariateFit:
    problem, notes = column.problem, list(column.notes)
    sampler = choose_sampler(settings.get("sampler"), column, prior, power)
    further = [f"raw_{parameter.name}" for parameter in problem.kernel.parameters]
    if weights is not None:
        check_further_parameters(settings.get("sampler"), column, prior, "weights_given")
    found = None
    if further or weights is not None:
        from unmix.models.family import sample_family

        found = sample_family(problem, prior, power, run, weights)
    if not found and settings.get("prior") is None:
        settings = settings | {"priors": recorded_defaults(prior, problem.centre, problem.unit)}
    if found:
        draws, diagnostics = found
    elif sampler == "allocation":
        from unmix.samplers.allocation.chain import sample_allocations

        draws, diagnostics = sample_allocations(problem, prior, run)
    elif prior.k.is_dirichlet_process:
        draws, diagnostics = sample_process(problem, prior, run)
    else:
        draws, diagnostics = sample_marginal(problem, prior, power, run)
    draws = {name: draws[name] for name in (*_KEPT, *further)}
    draws["k"], draws["occupied"] = draws["k"].astype(np.int64), draws["occupied"].astype(np.int64)
    draws["log_likelihood"] = draws["log_likelihood"] + problem.log_constant
    if prior.k.is_dirichlet_process:
        draws |= _newcomers(problem, prior, draws, run)
    if np.mean((draws["spread"] == problem.floor).any(axis=2)) > 0.5:
        notes.append("A component sits on tied values, so its spread is the least that they can show.")
    draws |= column.parameters(*(draws[name] for name in ("location", "spread", *further)))
    if prior.k.family != "fixed" and draws["k"].max() == MAX_COMPONENTS:
        notes.append(limit_note(MAX_COMPONENTS))
    if not diagnostics.converged and power * problem.n > _MANY_ROWS and prior.k.family not in ("fixed", "dp"):
        notes.append(
            "So many rows can need several components to fit the shape of one group. Try coarsen=1000, "
            "which forgives small misfits, or another kernel."
        )
    return UnivariateFit(
        n=problem.n,
        rows_skipped=column.rows.rows_skipped,
        columns=names,
        prior_k=prior.k,
        draws=Draws(draws),
        diagnostics=diagnostics,
        settings=column.settings | settings | {"sampler": sampler} | run.settings,
        notes=tuple(notes),
        predictor=column.predictor,
        data=column.rows.kept(),
        span=problem.span,
        error_statistics=error_statistics(column.rows, problem.kernel, bool(column.predictor.truncated)),
    )


def _newcomers(problem: Problem, prior: Prior, draws: Block, run: Run) -> Block:
    """The components that a new row might open, for draws that are on the standard scale."""
    from unmix.samplers.allocation.base_measure import draw_newcomers

    rng = np.random.default_rng(run.seed)
    weight, *standard = draw_newcomers(prior, problem.n, draws["k"], draws["spread"], problem.floor, rng)
    location, spread = problem.unscaled(*standard)
    return {"new_weight": weight, "new_location": location, "new_spread": spread}
