"""The printed summary of a latent density."""

import math
from typing import Any

from unmix.inference.diagnostics import Diagnostics


def describe(figures: dict[str, Any], diagnostics: Diagnostics, plot: list[str]) -> str:
    """`figures` is the result's `to_dict()`."""
    given = f" given {', '.join(figures['given'])}" if figures["given"] else ""
    lines = [
        f"Density of {figures['column']}{given}, from {figures['n']:,} rows. Brackets hold 90% intervals.",
        "",
        *plot,
    ]
    lines += _conditional(figures["conditional"]) if given else _marginal(figures)
    center = figures["center"]
    members = ", ".join(
        f"{name} {_estimate(value['median'], value['interval'])}"
        for name, value in center["parameters"].items()
    )
    lines += [
        "",
        f"Centre: {center['family']}" + (f", nearest at {members}." if members else "."),
        f"Departure from it: {_estimate(*figures['departure'].values())} sd.",
        *figures["notes"],
        str(diagnostics),
    ]
    return "\n".join(lines)


def _marginal(figures: dict[str, Any]) -> list[str]:
    rows = [["mean", _estimate(figures["mean"], figures["mean_interval"])]]
    rows += [
        [f"{each['p']:.0%} point", _estimate(each["value"], each["interval"])]
        for each in figures["quantiles"]
    ]
    decimals = _decimals(figures["quantiles"][2]["interval"])
    peaks = ", ".join(_number(mode, decimals) for mode in figures["modes"])
    return [f"Modes: {_modes(figures['p_modes'])}; the estimate peaks at {peaks}.", "", *_table(rows)]


def _conditional(described: list[dict[str, Any]]) -> list[str]:
    rows = [[*described[0]["given"], "mean", "5% point", "median", "95% point", "modes"]]
    for figures in described:
        quantiles = [_estimate(each["value"], each["interval"]) for each in figures["quantiles"][::2]]
        where = [f"{value:.6g}" for value in figures["given"].values()]
        rows.append(
            [
                *where,
                _estimate(figures["mean"], figures["mean_interval"]),
                *quantiles,
                _modes(figures["p_modes"], 1),
            ]
        )
    return _table(rows)


def _modes(p_modes: dict[str, float], most: int = 4) -> str:
    likeliest = sorted(p_modes.items(), key=lambda pair: -pair[1])[:most]
    return ", ".join(f"{count} ({p:.0%})" for count, p in likeliest if p >= 0.005)


def _decimals(interval: list[float]) -> int:
    """Enough to show the interval's width to two figures."""
    width = interval[1] - interval[0]
    return 1 - math.floor(math.log10(width)) if width > 0 else 3


def _number(value: float, decimals: int) -> str:
    if -4 <= decimals <= 7 or value == 0:
        return f"{round(value, decimals) + 0.0:.{max(decimals, 0)}f}"
    return f"{value:.{min(max(decimals + math.floor(math.log10(abs(value))), 0), 15)}e}"


def _estimate(value: float, interval: list[float]) -> str:
    middle, lower, upper = (_number(each, _decimals(interval)) for each in (value, *interval))
    return f"{middle} [{lower}, {upper}]"


def _table(rows: list[list[str]]) -> list[str]:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return ["  " + "  ".join(map(str.ljust, row, widths)).rstrip() for row in rows]
