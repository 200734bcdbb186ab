"""What a result says about each of some new rows, as the columns of a table."""

from typing import Any

import numpy as np
import polars as pl

from unmix.data.count_sides import with_trials
from unmix.data.observations import Intervals, observe
from unmix.data.support import supported
from unmix.results.kinds import kind_of
from unmix.results.membership import membership_columns

_SHARES = {"quantile_05": 0.05, "median": 0.5, "quantile_95": 0.95}


def predictions(result: Any, **rows: Any) -> dict[str, Any]:
    """`rows` holds `x`, as rows x columns or `Intervals`, and whatever else the result takes."""
    rows = {name: value for name, value in rows.items() if value is not None}
    kind = kind_of(result)
    if kind in ("samples_fit", "varying_weights_fit"):
        return _varying(result, rows)
    if kind in ("univariate_fit", "estimate") or kind.startswith("regression"):
        rows = with_trials(rows.get("x"), rows)
    if kind.startswith("regression"):
        apply, accepted = _regression, {result.predictor.kernel.link.side_name, "k", *result.row_columns}
    elif kind in ("univariate_fit", "estimate"):
        apply, accepted = _one_column, {result.predictor.kernel.link.side_name, *["k"] * (kind != "estimate")}
    elif kind == "multivariate_fit":
        apply, accepted = _several_columns, {"errors", "k"}
    elif hasattr(result, "indicators"):
        apply, accepted = _classes, {"trials", "failures", "exposure", "k"}
    elif kind in ("density", "joint_density"):
        apply, accepted = (_density if kind == "density" else _joint_density), {"given"}
    elif kind in ("minimum_age", "fission_tracks"):
        raise ValueError("This result is an age, and predicts nothing. Save the result of fit.")
    else:
        raise ValueError("This result is a set of fits, and predicts nothing. Save a single fit.")
    if unknown := sorted(rows.keys() - {"x", *accepted}):
        raise ValueError(f"--{unknown[0]} has no meaning for this result. Leave it out.")
    if isinstance(rows.get("x"), Intervals) and apply not in (_one_column, _regression):
        raise ValueError("--lower and --upper apply only to a mixture of one column. Give --column.")
    return with_whole_numbers(apply(result, rows))


def with_whole_numbers(found: dict[str, Any]) -> dict[str, Any]:
    """The columns, with any `component` or `group` written as 2 and not as 2.0. Groups come last."""
    found = dict(sorted(found.items(), key=lambda column: column[0] in ("group", "p_group")))
    labels = [name for name in ("component", "group") if name in found]
    return found | {name: pl.Series(found[name]).fill_nan(None).cast(pl.Int64) for name in labels}


def _varying(result: Any, rows: dict[str, Any]) -> dict[str, Any]:
    """The pooled fit's columns, under each row's own weights if the rows say which those are."""
    given = rows.pop(result.option, None)
    found: dict[str, Any] = {}
    if "x" in rows:
        found = predictions(result.pooled, **rows)
        if given is not None:
            found.pop("log_density", None)  # of the pooled rows
            found |= result.per_row(**rows, **{result.option: given})
    if result.option == "weights_given" and given is not None:
        found |= _numbered("weight", result.weights_at(given, rows.get("k")))
    if not found:
        raise ValueError("The rows have no values. Name their column with --column.")
    return with_whole_numbers(found)


def _regression(result: Any, rows: dict[str, Any]) -> dict[str, Any]:
    found, k, name = {}, rows.pop("k", None), result.predictor.kernel.link.side_name
    if "x" in rows:
        _require_side(result, name, rows)
        found = result.per_row(k=k, **rows) | {"log_density": result.logpdf(**rows)}
    if "given" in rows:
        found |= _numbered("mean", result.predict(rows["given"], k))
    if "weights_given" in rows:
        found |= _numbered("weight", result.weights_at(rows["weights_given"], k))
    return found


def _numbered(name: str, table: Any) -> dict[str, Any]:
    return {f"{name}_{j}": column for j, column in enumerate(table.T, 1)}


def _require_side(result: Any, name: str, rows: dict[str, Any]) -> None:
    if result.data.side is not None and name not in rows:
        raise ValueError(f"The rows of the fit had {name}. Give those of the new rows with --{name}.")


def _one_column(result: Any, rows: dict[str, Any]) -> dict[str, Any]:
    x, kernel = rows.pop("x"), result.predictor.kernel
    name = kernel.link.side_name
    _require_side(result, name, rows)
    if kind_of(result) == "estimate":
        codes = result.settings.get("missing_codes", ())
        seen = supported(observe(x, side=rows.get(name), side_name=name, codes=codes), kernel)
        found = membership_columns(result.membership(x, **rows), ~np.isnan(seen.in_place(seen.lower)))
    else:
        found = result.per_row(x, **rows)
    return found if name in rows or isinstance(x, Intervals) else found | {"log_density": result.logpdf(x)}


def _several_columns(result: Any, rows: dict[str, Any]) -> dict[str, Any]:
    x = rows.pop("x")
    if result.errors is not None and "errors" not in rows:
        raise ValueError("The rows of the fit had errors. Give those of the new rows with --errors.")
    if np.ndim(result.errors) == 3 > np.ndim(rows["errors"]):
        raise ValueError("The errors of the fit were correlated. Give --error-correlations too.")
    is_known = ~np.isnan(x).all(axis=1)
    extra = {} if "errors" in rows else {"log_density": np.where(is_known, result.logpdf(x), np.nan)}
    return result.per_row(x, **rows) | extra


def _classes(result: Any, rows: dict[str, Any]) -> dict[str, Any]:
    x, k = rows.pop("x"), rows.pop("k", None)
    return result.per_row(x, k, **rows) | {"log_density": result.logpdf(x, **rows)}


def _density(result: Any, rows: dict[str, Any]) -> dict[str, Any]:
    found, given = {}, rows.get("given")
    if given is not None:
        points = result.quantile(
            np.tile(list(_SHARES.values()), len(given)), given.repeat(len(_SHARES), axis=0)
        )
        found = dict(zip(_SHARES, points.reshape(len(given), -1).T, strict=True))
    if "x" in rows:
        found |= {"log_density": result.logpdf(rows["x"], given), "cdf": result.cdf(rows["x"], given)}
    return found


def _joint_density(result: Any, rows: dict[str, Any]) -> dict[str, Any]:
    return {"log_density": result.logpdf(rows["x"], rows.get("given"))}
