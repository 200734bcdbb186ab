"""The populations in one column, which `fit` finds by default."""

from functools import partial
from typing import Any

from unmix.api.class_tables import family_of
from unmix.api.column import Column
from unmix.api.priors import checked_weight_concentration, choose_power
from unmix.models.populations.background import BackgroundModel
from unmix.models.populations.model import PopulationModel
from unmix.models.populations.sampling import sample_populations
from unmix.models.weight_predictors import WeightPredictors
from unmix.priors.defaults import share_seen
from unmix.priors.on_k import MAX_COMPONENTS, KPrior, PriorOnK, choose_k_prior, default_k_prior
from unmix.results.result import Draws
from unmix.results.univariate.populations import PopulationFit
from unmix.results.univariate.predictive import Predictor
from unmix.results.univariate.scatter import error_statistics
from unmix.results.wording import limit_note
from unmix.samplers.driver import Run

_CONCENTRATION = 1.5  # above 1, so that a component which holds almost no rows is seldom there


def fit_populations(
    column: Column,
    names: tuple[str, ...],
    run: Run,
    weights: WeightPredictors | None = None,
    *,
    kernel: Any = "auto",
    background: bool = False,
    k: int | None = None,
    prior_k: PriorOnK | None = None,
    weight_concentration: float = _CONCENTRATION,
    alpha: float | None = None,
    coarsen: float | None = None,
) -> PopulationFit:
    problem, notes = column.problem, list(column.notes)
    concentration = checked_weight_concentration(weight_concentration)
    power = None if alpha is None and coarsen is None else choose_power(alpha, coarsen, problem.n)

    def prior_k_for(rows: float) -> KPrior:
        if k is not None or prior_k is not None:
            return choose_k_prior(prior_k, k, problem.n)
        seen = 1.0 if background else share_seen(problem, column.predictor.truncated)
        return default_k_prior(max(rows, 1), problem.plain_groups or None, seen)

    found = sample_populations(
        problem,
        prior_k_for,
        concentration,
        column.shared_spread,
        power,
        column.rows.condensed is None,
        run,
        weights,
        partial(BackgroundModel, is_normal=family_of(kernel) == "normal") if background else PopulationModel,
    )
    if found.kernel.unit:
        notes.append("The populations are most nearly alike on a log scale, so they were fitted on one.")
    if power is None and found.power < 1:
        cause = "No smooth shapes follow the rows in every detail"
        if found.power * found.design_effect > 0.999:
            cause = "Some values are heaped or repeated"
        worth = float(f"{found.power * problem.n:.2g}")
        notes.append(f"{cause}, so the intervals are as wide as for {worth:,.0f} rows.")
    if k is None and found.draws["components"].max() == MAX_COMPONENTS:
        notes.append(limit_note(MAX_COMPONENTS))
    settings = {name: value for name, value in column.settings.items() if name not in ("origin", "unit")}
    if background:
        settings |= {"kernel": family_of(kernel), "background": True}
        found.draws["background"] = found.draws.pop("strays")
    return PopulationFit(
        n=problem.n,
        rows_skipped=column.rows.rows_skipped,
        columns=names,
        prior_k=found.prior_k,
        draws=Draws(found.draws),
        diagnostics=found.diagnostics,
        settings=settings
        | {"weight_concentration": concentration, "alpha": float(found.power), "priors": found.priors}
        | run.settings,
        notes=tuple(notes),
        predictor=Predictor(found.kernel, found.error, column.predictor.truncated),
        data=column.rows.kept(),
        span=problem.span,
        error_statistics=error_statistics(column.rows, problem.kernel, bool(column.predictor.truncated)),
    )
