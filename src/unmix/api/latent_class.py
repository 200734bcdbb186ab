"""The posterior for angles, for counts in several columns, and for tables with categories."""

from collections.abc import Callable
from itertools import compress
from typing import Any

import numpy as np

from unmix.api.indicators import IndicatorTable
from unmix.api.priors import checked_weight_concentration, choose_power
from unmix.api.row_weights import weights_notes
from unmix.models.latent_class.conjugate import sample_conjugate, suits_collapsing
from unmix.models.latent_class.dependence import coarsening_for
from unmix.models.latent_class.indicators import Measurement
from unmix.models.latent_class.model import ClassModel
from unmix.models.latent_class.sampling import sample_classes
from unmix.numerics.blas import one_blas_thread
from unmix.priors.on_k import MAX_COMPONENTS, PriorOnK, choose_k_prior
from unmix.results.fit import Fit
from unmix.results.latent_class.fit import LatentClassFit
from unmix.results.result import Draws
from unmix.results.wording import limit_note
from unmix.samplers.driver import Run

_CLASS_CONCENTRATION = 2.0  # above 1, so that a class which holds almost no rows is seldom there


def fit_classes(
    table: IndicatorTable,
    run: Run,
    *,
    k: int | None = None,
    prior_k: PriorOnK | None = None,
    weight_concentration: float | None = None,
    alpha: float | None = None,
    coarsen: float | None = None,
) -> LatentClassFit:
    model, notes, n = table.model, table.notes + weights_notes(table.settings), table.model.rows.n
    if weight_concentration is None:
        weight_concentration = _CLASS_CONCENTRATION if len(model.indicators) > 1 else 1.0
    concentration = checked_weight_concentration(weight_concentration)
    power = choose_power(alpha, coarsen, n)
    if k is None and alpha is None and coarsen is None and len(model.levels) == len(model.indicators):
        power = _default_power(model, notes)
    on_k = choose_k_prior(prior_k, k, n if prior_k is not None else max(power * n, 1))
    if on_k.is_dirichlet_process:
        raise ValueError(
            f"A Dirichlet process cannot be combined with {subject(table)}. Use another prior_k."
        )
    settings = table.settings | {"weight_concentration": concentration, "alpha": power} | run.settings
    if suits_collapsing(model, power):
        settings["sampler"] = "allocation"
        draws, diagnostics = sample_conjugate(model, on_k, concentration, power, run)
    else:
        are_units = 0 < table.settings.get("effective_n", 0) <= table.settings.get("weighted_rows", 0)
        sampled = model.without_spikes() if are_units else model
        draws, diagnostics = sample_classes(sampled, on_k.log_pmf(n), concentration, power, run)
    if k is None and draws.get("components", draws["k"]).max() == MAX_COMPONENTS:
        notes.append(limit_note(MAX_COMPONENTS))
    if any(isinstance(indicator, Measurement) for indicator in model.indicators):
        notes.append(
            "The categories show classes that the other columns alone do not. Where those columns are "
            "strongly correlated or skewed, one class may still appear as several."
        )
    return LatentClassFit(
        n=n,
        rows_skipped=int(np.count_nonzero(~model.rows.has_value)),
        columns=table.names,
        prior_k=on_k,
        draws=Draws(draws),
        diagnostics=diagnostics,
        settings=settings,
        notes=tuple(notes),
        indicators=model.indicators,
        rows=model.rows,
    )


def _default_power(model: ClassModel, notes: list[str]) -> float:
    """For a table of categories alone. A note says why, if it is under 1."""
    with one_blas_thread():
        found = coarsening_for(*model.patterns, model.levels)
    if found is None:
        return 1.0
    first, second = (model.indicators[a].name for a in found.columns)
    notes.append(
        f"Some columns depend directly on each other, most of all {first!r} and {second!r}, and more classes "
        f"would only patch that. So the classes and intervals are those that {found.rows:,} rows would show."
    )
    return found.rows / model.rows.n


def fit_profiles(table: IndicatorTable, fit_measurements: Callable[[dict[str, Any]], Fit]) -> Fit | None:
    """The populations of the continuous columns alone, unless the categories show further classes.

    Those populations may be skewed and have correlated columns, which latent classes may not.
    """
    indicators, rows = table.model.indicators, table.model.rows
    is_measured = np.array([isinstance(indicator, Measurement) for indicator in indicators])
    if not is_measured.any():
        return None
    from unmix.models.latent_class.association import shows_further_classes
    from unmix.results.latent_class.profiled import ProfiledFit

    measured = rows.values[:, is_measured]
    found = fit_measurements(dict(zip(compress(table.names, is_measured), measured.T, strict=True)))
    membership = found.membership(measured)
    units = np.sign(rows.counts) if "row_weights" in table.settings else rows.counts
    if shows_further_classes(rows.values[:, ~is_measured], table.model.levels, measured, membership, units):
        return None
    note = (
        f"The categories show no further classes, so the {found.noun}s are those of the other columns. The "
        "categories describe them, and help to place each row."
    )
    own = [each for each in found.notes if not each.startswith("Missing values")]
    return ProfiledFit(
        n=rows.n,
        rows_skipped=int(np.count_nonzero(~rows.has_value)),
        columns=table.names,
        prior_k=found.prior_k,
        draws=found.draws,
        diagnostics=found.diagnostics,
        settings=found.settings | {"categorical": table.settings["categorical"]},
        notes=(note, *table.notes, *own),
        indicators=indicators,
        rows=rows,
        populations=found,
    )


def subject(table: IndicatorTable) -> str:
    """What to call such a table in a refusal."""
    if "categorical" in table.settings:
        return f"columns of categories, such as {table.settings['categorical'][0]!r}"
    return f"the {table.settings['kernel']} kernel" + " in several columns" * (len(table.names) > 1)
