"""The printed account of latent classes, or of angles. The report shares its tables."""

from typing import Any

import numpy as np

from unmix.families.interface import Link
from unmix.models.latent_class.indicators import Angle, Category, Count
from unmix.results.overdispersion import overdispersion_note
from unmix.results.summary import captioned, component_columns, fit_summary, group_rows, in_panels
from unmix.results.text import (
    PLOT_WIDTH,
    aligned,
    counted_rows,
    curve,
    labelled,
    left_out,
    printable,
    with_interval,
)
from unmix.results.univariate.summary import component_rows

_MOST_LINES = 40


def summarise(fit: Any) -> str:
    table = (
        aligned(component_rows(fit)) if fit.angle else shortened(profile_rows(fit, component_heading(fit)))
    )
    tables = [*table, *captioned("The well-separated groups", group_rows(fit))]
    return fit_summary(fit, rows_sentence(fit), density_plot(fit), tables, reading(fit))


def rows_sentence(result: Any) -> str:
    name = printable(labelled(result)[0]) if result.angle else f"{len(result.columns)} columns"
    return f"{counted_rows(result)}{f' of {name}' * bool(result.columns)}{left_out(result.rows_skipped)}."


def component_heading(fit: Any) -> list[list[str]]:
    return [[name, *cells] for name, cells in component_columns(fit).items()]


def profile_rows(result: Any, heading: list[list[str]]) -> list[list[str]]:
    """Under the heading, a row for each parameter of each column, with a cell for each component."""
    components, rows = result.components, list(heading)
    for a, (indicator, column) in enumerate(zip(result.indicators, labelled(result), strict=True)):
        if isinstance(indicator, Category):
            labels = indicator.labels[len(indicator.labels) == 2 :]
            paths = {f"{column} = {label}": ("categories", indicator.name, label) for label in labels}
        else:
            names = [name for name in ("mean", "sd", "dispersion") if name in components[0]]
            paths = {f"{column}: {name}": (name, a) for name in names}  # type: ignore[misc]
        rows += [[printable(title), *(_cell(c, *path) for c in components)] for title, path in paths.items()]
    return rows


def entry(component: Any, name: str, *keys: Any) -> tuple[float, list[float] | None]:
    """One column's or category's figure, and its interval if the component has any."""
    value, interval = component[name], component.get(f"{name}_interval")
    for key in keys:
        value, interval = value[key], interval and interval[key]
    return value, interval


def _cell(component: Any, name: str, *keys: Any) -> str:
    value, interval = entry(component, name, *keys)
    if name == "categories":
        return f"{value:.2f} [{interval[0]:.2f}, {interval[1]:.2f}]" if interval else f"{value:.3f}"
    return with_interval(value, interval) if interval else f"{value:.5g}"


def shortened(rows: list[list[str]]) -> list[str]:
    more = len(rows) - _MOST_LINES
    return in_panels(rows[:_MOST_LINES]) + [f"  ... and {more:,} more, listed in the components."] * (
        more > 0
    )


def reading(result: Any) -> list[str]:
    """What the parameters mean."""
    lines, kinds = [], {type(indicator): indicator for indicator in result.indicators}
    if Angle in kinds:
        lines.append(
            f"Angles repeat every {kinds[Angle].period:g}, and each sd is a circular standard deviation."
        )
    if Category in kinds:
        lines.append("The figure for a category is its probability.")
    if Count in kinds:
        kernel = kinds[Count].kernel
        lines.append(
            "Each mean is a probability of success."
            if kernel.link == Link.LOG_ODDS
            else "Each mean is a rate for one unit of exposure."
        )
        if len(kinds) == 1:
            values, side, counts = result.rows
            lines += overdispersion_note(kernel, values, side, counts, result.components)
    return lines


def density_plot(result: Any) -> list[str]:
    if not result.angle:
        return []
    period = result.angle.period
    return curve(np.diff(result.cdf(np.linspace(0, period, PLOT_WIDTH + 1))), 0, period)
