"""The posterior for several columns."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from unmix.api.column import error_settings
from unmix.api.samplers import check_concentration
from unmix.api.table_options import box_settings, checked_box, checked_known
from unmix.data.columns import per_row
from unmix.data.missing_codes import without_codes
from unmix.data.observations import check_counts
from unmix.data.table import StandardTable, check_size, make_table
from unmix.data.table_errors import as_standard, error_table
from unmix.data.table_relations import refuse_collinear
from unmix.numerics.box import Box
from unmix.priors.multinormal import (
    COVARIANCES,
    KnownComponents,
    component_prior,
    remove_excess,
    with_background,
)
from unmix.priors.on_k import MAX_COMPONENTS, KPrior, PriorOnK, choose_k_prior
from unmix.priors.recorded import recorded_for_table
from unmix.results.multivariate.compact import compacted
from unmix.results.multivariate.fit import MultivariateFit
from unmix.results.multivariate.populations import MultivariatePopulations
from unmix.results.multivariate.working_scale import WorkingScale
from unmix.results.result import Draws
from unmix.results.wording import limit_note
from unmix.samplers.diagnostics import Diagnostics
from unmix.samplers.driver import Block, Run
from unmix.samplers.multivariate.populations import sample_populations
from unmix.samplers.multivariate.sampling import sample_columns
from unmix.samplers.multivariate.subsample import plan_subsample

_PILOT_SHARE = 0.4  # of a time limit


class _Given(NamedTuple):
    """The checked arguments. `rows` lists each row that has a value, as often as it occurs."""

    values: NDArray[np.float64]
    errors: NDArray[np.float64] | None
    names: tuple[str, ...]
    rows: NDArray[np.intp]
    box: Box | None
    known: list[dict[str, Any]]
    k: int | None
    prior_k: PriorOnK | None
    concentration: float
    run: Run


def fit_columns(
    values: NDArray[np.float64],
    names: Sequence[str] | None,
    *,
    kernel: Any = "normal",
    errors: Any = None,
    error_sigma: float | None = None,
    error_percent: bool = False,
    counts: Any = None,
    truncated: Any = None,
    background: bool = False,
    known: Any = None,
    literal: bool = False,
    covariance: str | None = None,
    k: int | None = None,
    prior_k: PriorOnK | None = None,
    weight_concentration: float = 1.0,
    run: Run,
) -> MultivariateFit:
    """Fit populations, or multivariate normal components, to rows x columns, with NaN for a missing value.

    `errors` are standard errors: a table like `values`, or one for each row, for each column or for all.
    They may also be rows x columns x columns of covariances.
    `covariance` is "full", "shared" or "diagonal"; by default the shapes are as alike as the rows suggest.
    """
    rows, d = values.shape
    kernel = getattr(kernel, "name", str(kernel)).strip().lower()
    if kernel not in ("auto", "normal"):
        raise ValueError(
            f"kernel={kernel!r} cannot be used with several columns. Leave it out, or fit one column."
        )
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
    quoted, standard = error_settings(errors, error_sigma, error_percent), None
    if errors is not None:
        errors = error_table(errors, values, names)
        standard = as_standard(errors, values, quoted["error_sigma"], error_percent)
    seen = np.isnan(values).sum(axis=1) < d
    source_rows = np.flatnonzero(seen)
    if counts is not None:
        counts = np.where(seen, per_row(counts, rows, "counts"), 0.0)
        check_counts(counts, seen)
        check_size(counts.sum(), d)
        source_rows = np.repeat(source_rows, counts[seen].astype(np.intp))
    n = len(source_rows)
    if gaps := round(n * d - (~np.isnan(values)).sum(axis=1)[source_rows].sum()):
        notes.append(f"Missing values: {gaps:,}. Their rows are used, and the gaps taken to fall at random.")
    box, known = checked_box(truncated, background, values, names), checked_known(known, names)
    given = _Given(values, standard, names, source_rows, box, known, k, prior_k, weight_concentration, run)
    settings = {"kernel": kernel, "weight_concentration": float(weight_concentration)} | run.settings
    settings |= quoted | box_settings(box) | ({"known": known} if known else {})
    if kernel == "auto":
        result, found = MultivariatePopulations, _populations(given, covariance, literal)
    else:
        result, found = MultivariateFit, _components(given, covariance)  # type: ignore[assignment]
        settings["covariance"] = covariance
    settings |= found.pop("settings")
    draws = found["draws"]
    draws["covariance"] *= np.outer(found["scale"], found["scale"])
    draws["mean"] = found["centre"] + found["scale"] * draws["mean"]
    for j, component in enumerate(known):  # to the last digit
        for name, value in component.items():
            draws[name][:, :, j] = value
    if k is None and draws.get("component_k", draws["k"]).max() == MAX_COMPONENTS:
        notes.append(limit_note(MAX_COMPONENTS))
    if not known:
        draws, found["correlations"] = compacted(draws, found["scale"], run.ess)
    found |= {"draws": Draws(draws), "notes": (*notes, *found["notes"])}
    return result(
        n=n,
        rows_skipped=int(rows - seen.sum()),
        columns=names,
        settings=settings,
        values=values.copy(),
        errors=errors,
        counts=counts,
        **found,
    )


def _components(given: _Given, covariance: str) -> dict[str, Any]:
    """The fields of the result that depend on the kernel, with standardised means and covariances."""
    n, run = len(given.rows), given.run
    rows = np.random.default_rng(run.seed).permutation(given.rows)
    table = make_table(given.values, given.errors, given.names, rows, given.box)
    if given.errors is None:  # errors of measurement keep the likelihood bounded
        refuse_collinear(table, given.names)
    prior_k = choose_k_prior(given.prior_k, given.k, n)
    _refuse_clashes(given, prior_k, covariance)
    if prior_k.is_dirichlet_process:
        check_concentration(prior_k, n)
    order = np.argsort(["covariance" not in each for each in given.known], kind="stable")
    known = _standard_known([given.known[j] for j in order], table)
    prior = with_background(component_prior(table.spread, table.rounding, n, covariance), table.box)
    prior = prior._replace(known=len(known.mean), fixed=len(known.covariance))
    draws, diagnostics = sample_columns(table, prior, prior_k, given.concentration, run, known)
    for name in ("size", "weight", "mean", "covariance"):
        draws[name][:, :, order] = draws[name][:, :, : len(order)].copy()
    remove_excess(draws["covariance"], table.excess)
    times = np.bincount(given.rows, minlength=len(given.values))
    draws["log_likelihood"] -= times @ ~np.isnan(given.values) @ np.log(table.scale)
    return _fields(table, prior_k, draws, diagnostics) | {
        "settings": {"priors": recorded_for_table(prior, covariance)}
    }


def _refuse_clashes(given: _Given, prior_k: KPrior, covariance: str) -> None:
    if prior_k.is_dirichlet_process and (given.box or given.known):
        name = "known" if given.known else "background" if given.box and given.box.is_flat else "truncated"
        raise ValueError(f"{name} cannot be combined with a Dirichlet process. Leave one of them out.")
    if given.known and covariance == "shared":
        raise ValueError("known cannot be combined with a shared covariance. Leave one of them out.")
    if given.known and not np.isfinite(prior_k.log_pmf(len(given.rows))[len(given.known) :]).any():
        raise ValueError(f"k counts the {len(given.known)} known components, so it must be at least that.")


def _standard_known(known: list[dict[str, Any]], table: StandardTable) -> KnownComponents:
    d = len(table.scale)
    mean = np.reshape([each["mean"] for each in known], (-1, d))
    covariance = np.reshape([each["covariance"] for each in known if "covariance" in each], (-1, d, d))
    return KnownComponents(
        (mean - table.centre) / table.scale,
        covariance / np.outer(table.scale, table.scale) + np.diag(table.excess),
    )


def _populations(given: _Given, covariance: str, literal: bool) -> dict[str, Any]:
    """Like `_components`."""
    planned = plan_subsample(
        given.values,
        given.errors,
        given.names,
        given.rows,
        covariance,
        given.box,
        literal,
        given.run.until(given.run.time_share * _PILOT_SHARE).deadline,
    )
    sampled, table = len(planned.values), planned.table
    prior_k = choose_k_prior(given.prior_k, given.k, sampled)
    draws, diagnostics = sample_populations(planned, prior_k, given.concentration, given.run)
    working = WorkingScale(*planned.transform, table.centre, table.scale)
    draws["log_likelihood"] += working.log_jacobian(planned.values).sum()
    found: dict[str, Any] = _fields(planned.original, prior_k, draws, diagnostics) | {
        "working": working,
        "thinning": table.thinning,
        "settings": {"priors": recorded_for_table(planned.prior, planned.covariance)}
        | ({"piles": planned.piles} if planned.piles else {}),
    }
    if sampled < len(given.rows):
        found["settings"]["sampled_rows"] = sampled
        found["notes"] += (
            f"The populations' shapes were fitted to {sampled:,} rows, chosen so as to keep rare clusters. "
            "Their weights, means and sds draw on all the rows.",
        )
    return found


def _fields(table: StandardTable, prior_k: KPrior, draws: Block, diagnostics: Diagnostics) -> dict[str, Any]:
    return {
        "centre": table.centre,
        "scale": table.scale,
        "notes": table.notes,
        "prior_k": prior_k,
        "draws": draws,
        "diagnostics": diagnostics,
    }
