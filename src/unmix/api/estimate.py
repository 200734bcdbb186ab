"""`unmix.estimate`."""

import math
from typing import Any, cast

import numpy as np

from unmix.api.chunked import takes_chunks
from unmix.api.class_tables import CLASS_OPTIONS, class_table
from unmix.api.column import Column, read_column
from unmix.api.estimate_methods import by_likelihood, nonparametric, space_for
from unmix.api.estimate_moments import by_moments
from unmix.api.known import checked_bounds
from unmix.api.options import taken_by
from unmix.api.units import takes_units
from unmix.data.columns import as_columns
from unmix.data.observations import Intervals
from unmix.estimators.quadrature import QuadratureRule
from unmix.numerics.arguments import whole_number
from unmix.priors.on_k import MAX_COMPONENTS
from unmix.results.likelihood_estimate import UNCONVERGED_NOTE
from unmix.results.univariate.estimate import Estimate

_OPTIONS = {
    "em": {"k", "restarts", "least_sd", "prior", "weight_concentration"},
    "dmm": {"k", "extra_moments", "batches"},
    "npmle": set(),
}
_CROWDED = 20  # rows for each distinct value


@takes_units
@takes_chunks
def estimate(
    x: Any,
    method: str = "em",
    k: int | None = None,
    *,
    bounds: tuple[float, float] | None = None,
    restarts: int | None = None,
    least_sd: float | None = None,
    prior: str | None = None,
    weight_concentration: float | None = None,
    extra_moments: int | None = None,
    batches: int | None = None,
    seed: int | None = None,
    given: Any = None,
    weights_given: Any = None,
    **data: Any,
) -> Any:
    """One mixture that fits a column, without the uncertainty that `fit` gives.

    Parameters
    ----------
    x
        Values, or `Intervals`. They count as exact unless `rounded` is given, or BIC meets heavy ties.
    method
        "em" for maximum likelihood, "dmm" for the denoised method of moments, or "npmle" for the most likely
        mixture of any number of components, whose spread must be known.
    k
        The number of components. Without it "em" chooses by BIC.
    bounds
        (low, high), within which each component's mean lies.
    restarts
        How many random starts "em" tries besides its own; 10 by default.
    least_sd
        The least spread that "em" may learn, on the scale of `sd`.
    prior
        "default" or "richardson-green" makes "em" find the posterior mode under that prior of `fit`.
    weight_concentration
        Of a Dirichlet prior on the weights for "em"; at least 1.
    extra_moments
        How many further moments join the projection of "dmm"; 6 by default.
    batches
        Makes "dmm" take each moment's median over this many random batches. It needs `sd`.
    seed
        For random starts and batches. Without one, every call still gives the same result.
    given
        Predictors within the components, as in `fit`, for "em".
    weights_given
        Predictors of the weights, likewise.
    **data
        The data and kernel arguments of `fit`, such as `kernel`, `sd`, `errors` and `counts`.

    Returns
    -------
    Estimate
        The mixture, with its `components`, `log_likelihood` and `bic`.

    Examples
    --------
    >>> x = np.random.default_rng(1).normal([0, 6] * 100)
    >>> unmix.estimate(x).weights.round(1)
    array([0.5, 0.5])
    """
    asked = dict(locals())
    method = str(method).strip().lower()
    if method not in _OPTIONS:
        raise ValueError(f"There is no method called {method!r}. Use one of: {', '.join(_OPTIONS)}.")
    of_methods = set().union(*_OPTIONS.values())
    options = {name: value for name, value in asked.items() if name in of_methods and value is not None}
    if foreign := sorted(
        options.keys() - _OPTIONS[method] | data.keys() - {*taken_by(read_column, data), *CLASS_OPTIONS}
    ):
        raise ValueError(f"{foreign[0]} has no meaning for estimate with method='{method}'. Leave it out.")
    if k is not None:
        options["k"] = whole_number("k", k, 1, MAX_COMPONENTS)
    seed = 0 if seed is None else whole_number("seed", seed, 0)
    x, table = class_table(x, data)
    has_predictors = given is not None or weights_given is not None
    if table and has_predictors:
        raise ValueError("Predictors cannot be combined with angles or several columns. Leave them out.")
    if table:
        from unmix.api.estimate_classes import estimate_classes

        options |= {} if bounds is None else {"bounds": bounds}
        return estimate_classes(table, method, seed, options, data)
    data = taken_by(read_column, data)
    names: tuple[str, ...] = ()
    if isinstance(x, Intervals):
        names = (x.name,) if x.name else ()
    else:
        x, labels = as_columns(x)
        names = labels or ()
        if x.shape[1] > 1:
            raise ValueError(f"estimate takes one column, not {x.shape[1]}. Choose one, or use fit.")
    if has_predictors:
        if method != "em":
            raise ValueError(f"method='{method}' takes no predictors. Use method='em'.")
        from unmix.api.regression import estimate_regression

        predictors = {"given": given, "weights_given": weights_given, "bounds": bounds}
        return cast(Estimate, estimate_regression(x, names, seed, data | options | predictors))
    reads_ties = method == "em" and k is None and data.get("rounded") is None
    column = read_column(x, **data) if reads_ties else None
    data["rounded"] = data.get("rounded") or 0
    if column is None or _has_sparse_cells(column):
        column = read_column(x, **data)
    if column.problem.kernel.parameters:
        from unmix.api.estimate_shapes import with_shapes

        fields = with_shapes(column, method, bounds, seed, options)
        return _estimate(column, names, method, options | {"bounds": bounds, "seed": seed}, [], fields)
    if method == "npmle" and column.spread is None and column.location is None:
        if data.get("errors") is None or column.shared_spread:
            raise ValueError(
                f"The NPMLE needs a known {column.problem.kernel.spread_name}, or it would put a spike on "
                "each row. Give one, or use method='em'."
            )
        data["sd"] = 0
        column = read_column(x, **data)

    ends = checked_bounds(column.problem.kernel, bounds, column.settings)
    bounds = None if ends is None else (ends[0], ends[1])
    problem, rule = column.problem, QuadratureRule(column.problem)
    space = space_for(column, bounds, method)
    with np.errstate(over="ignore", invalid="ignore", divide="ignore"):  # a step that overflows is refused
        if method == "em":
            components, fields, notes = by_likelihood(rule, space, column, bounds, seed, **options)
        elif method == "npmle":
            components, fields, notes = nonparametric(rule, space)
        else:
            components, fields, notes = by_moments(rule, space, column, bounds, seed, **options)
        log_likelihood = rule.log_likelihood(components, 1e-6) + problem.log_constant
    working = column.parameters(components.location, components.spread)
    fields |= {
        "weights": components.weight,
        "locations": working["location"],
        "spreads": working["spread"],
        "log_likelihood": log_likelihood,
        "bic": space.parameters(len(components.weight)) * math.log(problem.n) - 2 * log_likelihood,
    }
    return _estimate(column, names, method, options | {"bounds": ends, "seed": seed}, notes, fields)


def _estimate(
    column: Column,
    names: tuple[str, ...],
    method: str,
    options: dict[str, Any],
    notes: list[str],
    fields: dict[str, Any],
) -> Estimate:
    if not fields["converged"]:
        notes.append(UNCONVERGED_NOTE)
    return Estimate(
        method=method,
        n=column.problem.n,
        rows_skipped=column.rows.rows_skipped,
        columns=names,
        settings=column.settings | {name: np.asarray(value).tolist() for name, value in options.items()},
        notes=(*column.notes, *notes),
        predictor=column.predictor,
        data=column.rows.kept(),
        span=column.problem.span,
        **fields,
    )


def _has_sparse_cells(column: Column) -> bool:
    """Whether values were read as rounded, though too few are tied to draw BIC to a spike on each."""
    problem = column.problem
    cells = sum(len(stratum.x) for stratum in problem.sketch.strata)
    return problem.rounded != 0 and problem.n < _CROWDED * cells and "rounded_down" not in column.settings
