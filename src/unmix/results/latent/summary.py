"""The printed summary of a latent density."""

from typing import TYPE_CHECKING, Any

import numpy as np

from unmix.results.latent.figures import as_dict
from unmix.results.text import (
    PLOT_WIDTH,
    aligned,
    curve,
    digits_for,
    framed,
    labelled,
    printable,
    probability,
    with_interval,
)

if TYPE_CHECKING:
    from unmix.results.latent.density import Density


def summarise(density: "Density") -> str:
    figures, plot = as_dict(density, with_curve=False), []
    if not density.given_columns:
        low, high = density.quantile([0.002, 0.998])
        plot = curve(np.diff(density.cdf(np.linspace(low, high, PLOT_WIDTH + 1))), low, high)
    given = f" given {', '.join(figures['given'])}" if figures["given"] else ""
    lines = [
        f"Density of {labelled(density)[0]}{given}, from {figures['n']:,} rows. "
        f"Brackets hold {100 * density.level:g}% intervals.",
        "",
        *plot,
    ]
    rough = not density.diagnostics.converged
    lines += _conditional(figures["conditional"], rough) if given else _marginal(figures, rough)
    center = figures["center"]
    members = ", ".join(
        f"{name} {with_interval(value['median'], value['interval'])}"
        for name, value in center["parameters"].items()
    )
    lines += [
        "",
        f"Centre: {center['family']}" + (f", nearest at {members}." if members else "."),
        f"Departure from it: {with_interval(*figures['departure'].values())} sd.",
        *figures["notes"],
    ]
    return framed(density.diagnostics, list(map(printable, lines)))


def _marginal(figures: dict[str, Any], rough: bool) -> list[str]:
    rows = [["mean", with_interval(figures["mean"], figures["mean_interval"])]]
    rows += [
        [f"{each['p']:.0%} point", with_interval(each["value"], each["interval"])]
        for each in figures["quantiles"]
    ]
    median = figures["quantiles"][2]
    form = digits_for(median["value"], median["interval"])
    peaks = ", ".join(format(mode, form) for mode in figures["modes"])
    return [f"Modes: {_modes(figures['p_modes'], rough)}; the estimate peaks at {peaks}.", "", *aligned(rows)]


def _conditional(described: list[dict[str, Any]], rough: bool) -> list[str]:
    rows = [[*described[0]["given"], "mean", "5% point", "median", "95% point", "modes"]]
    for figures in described:
        quantiles = [with_interval(each["value"], each["interval"]) for each in figures["quantiles"][::2]]
        where = [f"{value:.6g}" for value in figures["given"].values()]
        rows.append(
            [
                *where,
                with_interval(figures["mean"], figures["mean_interval"]),
                *quantiles,
                _modes(figures["p_modes"], rough, 1),
            ]
        )
    return aligned(rows)


def _modes(p_modes: dict[str, float], rough: bool, most: int = 4) -> str:
    likeliest = sorted(p_modes.items(), key=lambda pair: -pair[1])[:most]
    return ", ".join(f"{count} ({probability(p, rough)})" for count, p in likeliest if p >= 0.005)
