"""The printed account of a fit to one column."""

from typing import TYPE_CHECKING

import numpy as np

from unmix.families.interface import Link
from unmix.results.fit import Component
from unmix.results.text import (
    PLOT_WIDTH,
    aligned,
    closing,
    counted,
    curve,
    headline,
    k_table,
    left_out,
    most_probable,
    paragraphs,
    printable,
    probability,
    with_interval,
    with_spread,
)

if TYPE_CHECKING:
    from unmix.results.univariate.estimate import Estimate
    from unmix.results.univariate.fit import UnivariateFit


def summarise(fit: "UnivariateFit") -> str:
    components = fit.components
    name = f" of {printable(fit.columns[0])}" if fit.columns else ""
    return "\n".join(
        [
            f"{counted(fit.n, 'row')}{name}{left_out(fit.rows_skipped)}.",
            f"{headline(fit, fit.predictor.kernel.name)} with {most_probable(fit.p_modes, 'mode')}.",
            "",
            *density_plot(fit),
            *k_table(fit),
            f"Given k = {fit.k}, with 90% intervals:",
            *component_table(components),
            "",
            *paragraphs(reading(fit)),
            *closing(fit, components),
        ]
    )


def reading(fit: "UnivariateFit") -> list[str]:
    """What the kernel's parameters mean, and what users of errors and truncation must be told."""
    kernel, settings = fit.predictor.kernel, fit.settings
    lines = []
    if kernel.on_log_scale and kernel.scalable:
        lines.append("Each sd is that of the natural logs, so it is a relative spread.")
    elif kernel.link == Link.LOG_ODDS:
        lines.append("Each mean is a probability of success.")
    elif kernel.link == Link.LOG_RATE and fit.data.side is not None:
        lines.append("Each mean is a rate for one unit of exposure.")
    if fit.predictor.truncated:
        low, high = fit.predictor.truncated
        lines.append(
            f"Only values from {low:g} to {high:g} could be seen. Weights are of the whole population."
        )
    if "error_sigma" not in settings:
        return lines
    form = "in percent" if settings["error_percent"] else "absolute"
    lines.append(f"Errors were read as {settings['error_sigma']:g} sigma, {form}. Each sd is on top of them.")
    if (figures := fit.error_statistics) is not None:
        used = "" if figures["rows"] == fit.n else f", from the {figures['rows']:,} exact rows with an error"
        spread = format(figures["overdispersion"], ".1%" if kernel.on_log_scale else ".3g")
        lines.append(
            f"As one population{used} (+- 1 sigma): weighted mean {_with_error(figures, 'weighted_mean')}, "
            f"MSWD {figures['mswd']:.3g} (p {probability(figures['p_value'])}); central value "
            f"{_with_error(figures, 'central_value')}, overdispersion {spread}."
        )
    if "mean" in settings:
        return lines
    lowest, name = fit.lowest(), kernel.location_name
    fewest, most = lowest.rows_interval
    lines.append(
        f"The lowest occupied component, over all k, has {name} "
        f"{with_interval(lowest[name], lowest[f'{name}_interval'])} and holds "
        f"{counted(round(lowest.rows), 'row')} [{fewest:,.0f}, {most:,.0f}]."
    )
    return lines


def _with_error(figures: dict[str, float], name: str) -> str:
    return " +- ".join(with_spread(figures[name], figures[f"{name}_error"], 2))


def component_table(components: list[Component]) -> list[str]:
    names = [name for name in components[0] if f"{name}_interval" in components[0]]
    rows = [
        [str(j + 1), str(c.group + 1), *(with_interval(c[name], c[f"{name}_interval"]) for name in names)]
        for j, c in enumerate(components)
    ]
    return aligned([["", "group", *names], *rows])


def density_plot(fit: "UnivariateFit | Estimate") -> list[str]:
    """The predictive density over the bulk of the data."""
    kernel, (low, high) = fit.predictor.kernel, fit.span
    if kernel.link != Link.SHIFT and high - low < PLOT_WIDTH:
        x = np.arange(low, high + 1).repeat(PLOT_WIDTH // int(high - low + 1))
        heights = fit.pdf(x)
    else:
        x = (np.geomspace if kernel.on_log_scale else np.linspace)(low, high, 4 * PLOT_WIDTH)
        x = x if kernel.link == Link.SHIFT else np.round(x)
        heights = (fit.pdf(x) * (x if kernel.on_log_scale else 1)).reshape(-1, 4).mean(axis=1)
    return curve(heights, low, high, "log scale" if kernel.on_log_scale else "")
