"""The posterior for several columns."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from unmix.api.samplers import check_concentration
from unmix.data.columns import per_row
from unmix.data.missing_codes import without_codes
from unmix.data.observations import check_counts
from unmix.data.table import check_size, error_table, make_table
from unmix.priors.multinormal import COVARIANCES, component_prior, remove_excess
from unmix.priors.on_k import MAX_COMPONENTS, PriorOnK, choose_k_prior
from unmix.results.multivariate.fit import MultivariateFit
from unmix.results.result import Draws
from unmix.samplers.driver import Run
from unmix.samplers.multivariate.sampling import sample_columns


def fit_columns(
    values: NDArray[np.float64],
    names: Sequence[str] | None,
    *,
    errors: Any = None,
    counts: Any = None,
    literal: bool = False,
    covariance: str | None = None,
    k: int | None = None,
    prior_k: PriorOnK | None = None,
    weight_concentration: float = 1.0,
    run: Run,
) -> MultivariateFit:
    """Fit multivariate normal components to rows x columns, with NaN for a missing value.

    `errors` are standard errors: a table like `values`, or one for each row, for each column or for all.
    `covariance` is "full", "shared" or "diagonal"; by default the shapes are as alike as the rows suggest.
    """
    rows, d = values.shape
    check_size(rows, d)
    names = tuple(names or (f"x{a + 1}" for a in range(d)))
    covariance = "adaptive" if covariance is None else covariance
    if covariance not in COVARIANCES:
        raise ValueError(f"covariance must be one of {', '.join(COVARIANCES)}, not {covariance!r}.")
    notes: list[str] = []
    if not literal:
        values, notes = without_codes(
            values, names, None if counts is None else per_row(counts, rows, "counts")
        )
    errors = None if errors is None else error_table(errors, values, names)
    seen = np.isnan(values).sum(axis=1) < d
    source_rows = np.flatnonzero(seen)
    if counts is not None:
        counts = np.where(seen, per_row(counts, rows, "counts"), 0.0)
        check_counts(counts, seen)
        check_size(counts.sum(), d)
        source_rows = np.repeat(source_rows, counts[seen].astype(np.intp))
    n = len(source_rows)
    table = make_table(values, errors, names, np.random.default_rng(run.seed).permutation(source_rows))
    prior_k = choose_k_prior(prior_k, k, n)
    if prior_k.is_dirichlet_process:
        check_concentration(prior_k, n)
    prior = component_prior(table.spread, table.rounding, n, covariance)

    draws, diagnostics = sample_columns(table, prior, prior_k, weight_concentration, run)
    remove_excess(draws["covariance"], table.excess)
    draws["covariance"] *= np.outer(table.scale, table.scale)
    draws["mean"] = table.centre + table.scale * draws["mean"]
    observed = (~np.isnan(values)).T @ (seen if counts is None else counts).astype(float)
    draws["log_likelihood"] -= observed @ np.log(table.scale)

    notes += table.notes
    if gaps := round(n * d - observed.sum()):
        notes.append(f"Missing values: {gaps:,}. Their rows are used, and the gaps taken to fall at random.")
    if k is None and draws["k"].max() == MAX_COMPONENTS:
        notes.append(f"Some draws reached the limit of {MAX_COMPONENTS} components, so there may be more.")
    settings = {
        "kernel": "normal",
        "covariance": covariance,
        "weight_concentration": float(weight_concentration),
    }
    return MultivariateFit(
        n=n,
        rows_skipped=int(rows - seen.sum()),
        columns=names,
        prior_k=prior_k,
        draws=Draws(draws),
        diagnostics=diagnostics,
        settings=settings | run.settings,
        notes=tuple(notes),
        values=values.copy(),
        errors=errors,
        counts=counts,
        centre=table.centre,
        scale=table.scale,
    )
