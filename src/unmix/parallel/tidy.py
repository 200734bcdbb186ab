"""A result's `to_dict()` as the rows of a table."""

import itertools
from typing import Any

from unmix.results.probabilities import mode_of

Row = dict[str, Any]

_ONE_POPULATION = {"rows": "rows_with_error", "p_value": "mswd_p_value"}  # names that need their context


def tidy_rows(result: Row) -> list[Row]:
    if "error" in result:
        return [{"notes": None, "error": result["error"]}]
    first: Row = {
        name: result[name] for name in ("n", "rows_skipped", "k", "log_likelihood") if name in result
    }
    if "p_k" in result:
        first["p_k"] = result["p_k"][str(result["k"])]
    diagnostics = result.get("diagnostics", {})
    figures = result.get("error_statistics") or {}
    first |= {_ONE_POPULATION.get(name, name): value for name, value in figures.items()}
    if unit := result.get("settings", {}).get("unit"):
        first["unit"] = unit if isinstance(unit, str) else ", ".join(own or "" for own in unit)
    last = {name: diagnostics[name] for name in ("ess", "rhat", "converged") if name in diagnostics}
    last |= {"notes": " ".join(result.get("notes", ())) or None, "error": None}
    if "components" in result:
        middles = [
            {"component": place}
            | _component(component, result.get("coefficient_names") or result.get("columns"))
            | _own_weights(result, place - 1)
            for place, component in enumerate(result["components"], 1)
        ]
    elif "profile_interval" in result:
        middles = [_age_limit(result, "") | result["parameters"]]
    elif "peaks" in result:
        middles = _track_ages(result)
    else:
        middles = [
            {"column": density["column"]} | _law(law)
            for density in result.get("factors", [result])
            for law in density.get("conditional", [density])
        ]
    return [first | middle | last for middle in middles]


def _component(component: Row, columns: list[str] | None) -> Row:
    row: Row = {}
    for name, value in component.items():
        interval = component.get(f"{name}_interval")
        if name == "group":
            row["separated_group"] = value
        elif name == "categories":
            for column, chances in value.items():
                for label, p in chances.items():
                    row |= _figure(f"p[{column} = {label}]", p, interval and interval[column][label])
        elif name == "covariance":
            names = columns or range(1, len(value) + 1)
            for (i, one), (j, other) in itertools.combinations(enumerate(names), 2):
                row |= _figure(f"covariance[{one}, {other}]", value[i][j], interval and interval[i][j])
        elif isinstance(value, list) and not name.endswith("_interval"):
            for i, column in enumerate(columns or range(1, len(value) + 1)):
                row |= _figure(f"{name}[{column}]", value[i], interval and interval[i])
        elif not isinstance(value, list | dict):
            row |= _figure(name, value, interval)
    return row


def _own_weights(result: Row, j: int) -> Row:
    """Component j's weight in each sample, or at some values of each predictor of the weights."""
    row: Row = {}
    for own in result.get("samples", ()):
        row |= _figure(f"weight[{own['sample']}]", own["weights"][j], own["weight_intervals"][j])
    for name, profile in result.get("weights_given", {}).items():
        for i, value in enumerate(profile["values"]):
            interval = profile["weight_intervals"][i][j] if "weight_intervals" in profile else None
            if isinstance(value, str):
                row |= _figure(f"weight[{name} = {value}]", profile["weights"][i][j], interval)
            else:  # each group has its own values
                row[f"{name}[{i + 1}]"] = value
                row |= _figure(f"weight[{name}[{i + 1}]]", profile["weights"][i][j], interval)
    return row


def _age_limit(figures: Row, prefix: str) -> Row:
    likeliest = _figure(f"{prefix}estimate", figures["estimate"], figures["profile_interval"])
    return likeliest | _figure(f"{prefix}median", figures["median"], figures["interval"])


def _track_ages(result: Row) -> list[Row]:
    """A row for each peak, beside the figures of the whole sample."""
    sample = {name: result[name] for name in ("spontaneous", "induced")}
    for part in ("chi_squared", "pooled", "central"):
        sample |= {f"{part}_{name}": value for name, value in result[part].items()}
    sample |= _age_limit(result["minimum"], "minimum_")
    return [
        sample | {"peak": number} | {f"peak_{name}": value for name, value in peak.items()}
        for number, peak in enumerate(result["peaks"], 1)
    ]


def _law(law: Row) -> Row:
    row = {f"given[{name}]": value for name, value in dict(law["given"]).items()}
    row |= _figure("mean", law["mean"], law["mean_interval"])
    for quantile in law["quantiles"]:
        row |= _figure(f"q{100 * quantile['p']:02.0f}", quantile["value"], quantile["interval"])
    modes = mode_of(law["p_modes"])
    return row | {"modes": int(modes), "p_modes": law["p_modes"][modes]}


def _figure(name: str, value: Any, interval: list[float] | None) -> Row:
    return {name: value} | ({f"{name}_low": interval[0], f"{name}_high": interval[1]} if interval else {})
