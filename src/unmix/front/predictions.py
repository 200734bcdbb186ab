"""What a result says about each of some new rows, as the columns of a table."""

from typing import Any

import numpy as np
import polars as pl

from unmix.base.errors import RowError
from unmix.base.observations import Array, Intervals, Observations, standard_errors
from unmix.front.kinds import kind_of

_SHARES = {"quantile_05": 0.05, "median": 0.5, "quantile_95": 0.95}


def predictions(result: Any, **rows: Any) -> dict[str, Any]:
    """`rows` holds `x`, as rows x columns or `Intervals`, and whatever else the result takes."""
    rows = {name: value for name, value in rows.items() if value is not None}
    kind = kind_of(result)
    if kind in ("univariate_fit", "estimate"):
        apply, accepted = _one_column, {result.predictor.kernel.link.side_name, *["k"] * (kind != "estimate")}
    elif kind == "multivariate_fit":
        apply, accepted = _several_columns, {"errors", "k"}
    elif kind in ("density", "joint_density"):
        apply, accepted = (_density if kind == "density" else _joint_density), {"given"}
    else:
        raise ValueError("This result is a set of fits, and predicts nothing. Save a single fit.")
    if unknown := sorted(rows.keys() - {"x", *accepted}):
        raise ValueError(f"--{unknown[0]} has no meaning for this result. Leave it out.")
    if isinstance(rows.get("x"), Intervals) and apply is not _one_column:
        raise ValueError("--lower and --upper apply only to a mixture of one column. Give --column.")
    return apply(result, rows)


def _one_column(result: Any, rows: dict[str, Any]) -> dict[str, Any]:
    x, name = rows.pop("x"), result.predictor.kernel.link.side_name
    if isinstance(x, Intervals):
        seen = Observations(np.asarray(x.lower), np.asarray(x.upper))
        seen.refuse(
            (seen.lower > seen.upper) | (np.isnan(seen.lower) != np.isnan(seen.upper)),
            lambda i: "its interval is reversed or lacks an end. Write -inf or inf for an open end.",
        )
    else:
        x = x[:, 0]
        seen = Observations(x, x)
    is_known = ~np.isnan(seen.lower)
    if name in rows:
        side = np.ravel(rows[name])
        if (bad := is_known & ~((side >= 0) & (side < np.inf))).any():
            raise RowError(int(bad.argmax()), f"its entry in {name} must be a number, 0 or more.")
        quoted = result.settings.get("error_sigma", 1), result.settings.get("error_percent", False)
        rows[name] = standard_errors(Observations(seen.lower, seen.upper, side), *quoted)
    elif result.data.side is not None and np.ptp(result.data.side) > 0:
        raise ValueError(f"Each row of the fit had its own {name}. Give those of the new rows with --{name}.")
    extra = {}
    if name not in rows and seen.all_exact:
        extra["log_density"] = result.logpdf(x)
        is_known &= (
            result.logpdf(x, population=True) if result.predictor.truncated else extra["log_density"]
        ) > -np.inf
    elif result.predictor.kernel.on_log_scale:
        is_known &= seen.upper >= 0
    return _memberships(result.membership(x, **rows), is_known) | extra


def _several_columns(result: Any, rows: dict[str, Any]) -> dict[str, Any]:
    x = rows.pop("x")
    if result.errors is not None and "errors" not in rows:
        raise ValueError("The rows of the fit had errors. Give those of the new rows with --errors.")
    is_known = ~np.isnan(x).all(axis=1)
    extra = {} if "errors" in rows else {"log_density": np.where(is_known, result.logpdf(x), np.nan)}
    return _memberships(result.membership(x, **rows), is_known) | extra


def _memberships(membership: Array, is_known: Any) -> dict[str, Any]:
    """Components count from 1, as in the summary. A row that is empty or impossible gets none."""
    membership = np.where(is_known[:, np.newaxis], membership, np.nan)
    component = pl.Series(np.where(is_known, membership.argmax(axis=1) + 1, np.nan), nan_to_null=True)
    return {"component": component.cast(pl.Int64)} | {f"p_{j + 1}": p for j, p in enumerate(membership.T)}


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
