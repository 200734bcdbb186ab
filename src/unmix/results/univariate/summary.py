"""The printed account of a fit to one column."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from unmix.data.working import working_side
from unmix.families.interface import Link
from unmix.results.overdispersion import overdispersion_note
from unmix.results.result import Component
from unmix.results.summary import captioned, component_columns, fit_summary, group_rows
from unmix.results.text import (
    PLOT_WIDTH,
    WIDTH,
    aligned,
    counted,
    counted_rows,
    curve,
    labelled,
    left_out,
    printable,
    probability,
    with_interval,
    with_spread,
)
from unmix.results.wording import shows_groups

if TYPE_CHECKING:
    from unmix.results.univariate.estimate import Estimate
    from unmix.results.univariate.fit import UnivariateFit


_MOST_CUTOFFS = 8


def summarise(fit: "UnivariateFit") -> str:
    table = aligned(component_rows(fit))
    if len(table[0]) > WIDTH:
        kernel = fit.predictor.kernel
        table = aligned(component_rows(fit, [kernel.location_name, kernel.spread_name]))
    tables = [
        *table,
        *captioned("The well-separated groups", group_rows(fit)),
        *captioned("Cut-offs between neighbours", cutoff_rows(fit)),
    ]
    return fit_summary(fit, rows_sentence(fit), density_plot(fit), tables, reading(fit))


def rows_sentence(result: Any, given: Sequence[str] = ()) -> str:
    """`given` names any predictors."""
    name = f" of {labelled(result)[0]}" if result.columns or "unit" in result.settings else ""
    predictors = f", given {', '.join(given)}" if given else ""
    return printable(f"{counted_rows(result)}{name}{predictors}{left_out(result.rows_skipped)}.")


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
    if (
        kernel.link != Link.SHIFT
        and fit.data.all_exact
        and not (fit.predictor.truncated or "known" in settings)
    ):
        x, counts = fit.data.lower[:, np.newaxis], fit.data.counts
        side = np.broadcast_to(working_side(kernel, fit.data)[:, np.newaxis], x.shape)
        lines += overdispersion_note(
            kernel, x, side, np.ones(len(x)) if counts is None else counts, fit.components
        )
    if fit.predictor.truncated:
        low, high = fit.predictor.truncated
        shares = ", ".join(f"{100 * component.observed_share:.3g}%" for component in fit.components)
        lines.append(
            f"The background and the fit cover {low:g} to {high:g}. Weights leave the background out."
            if "background" in settings
            else f"Only values from {low:g} to {high:g} could be seen. Weights are of the whole population."
        )
        if fit.k > 1 or "background" in settings:
            lines.append(
                f"Of the rows that were seen, the {fit.noun}{'s hold' if fit.k > 1 else ' holds'} {shares}."
            )
    if "error_sigma" not in settings:
        return lines
    form = "in percent" if settings["error_percent"] else "absolute"
    lines.append(f"Errors were read as {settings['error_sigma']:g} sigma, {form}. Each sd is on top of them.")
    if (figures := fit.error_statistics) is not None:
        used = "" if figures["rows"] == fit.n else f", from the {figures['rows']:,} exact rows with an error"
        spread = _overdispersion(figures, kernel.on_log_scale)
        lines.append(
            f"As one population{used} (+- 1 sigma): weighted mean {_with_error(figures, 'weighted_mean')}, "
            f"MSWD {figures['mswd']:.3g} (p {probability(figures['p_value'])}); central value "
            f"{_with_error(figures, 'central_value')}, overdispersion {spread}."
        )
    if "mean" in settings or (fit.noun == "population" and fit.k == 1):
        return lines
    lowest, name = fit.lowest(), kernel.location_name
    fewest, most = lowest.rows_interval
    lines.append(
        f"The lowest occupied component, over all k, has {name} "
        f"{with_interval(lowest[name], lowest[f'{name}_interval'])} and holds "
        f"{counted(round(lowest.rows), 'row')} [{fewest:,.0f}, {most:,.0f}]. "
        "That is not a minimum age: for Galbraith's model, use unmix minimum."
    )
    return lines


def _with_error(figures: dict[str, float], name: str) -> str:
    return " +- ".join(with_spread(figures[name], figures[f"{name}_error"], 2))


def _overdispersion(figures: dict[str, float], is_relative: bool) -> str:
    """At 0 it has no standard error."""
    spread, error = figures["overdispersion"], figures.get("overdispersion_error")
    factor, unit = (100, "%") if is_relative else (1, "")
    shown = with_spread(factor * spread, factor * error, 2) if error else [f"{factor * spread:.3g}"]
    return " +- ".join(shown) + unit


def component_rows(fit: "UnivariateFit", names: list[str] | None = None) -> list[list[str]]:
    """The table of components, with its heading. `names` chooses among the kernel's parameters."""
    components, columns = fit.components, component_columns(fit)
    fixed = fit.settings.get("known") or ()
    for name in names or components[0]:
        if f"{name}_interval" in components[0] and name not in columns:
            given = [fit.settings.get(name), *(known.get(name) for known in fixed)]
            columns[name] = [_cell(component, name, given) for component in components]
    return [list(columns), *map(list, zip(*columns.values(), strict=True))]


def _cell(component: Component, name: str, given: list[object]) -> str:
    value, (low, high) = component[name], component[f"{name}_interval"]
    return with_interval(value, (low, high)) + " (fixed)" * (low == high and value in given)


def cutoff_rows(fit: "UnivariateFit") -> list[list[str]]:
    """A table of the cut-offs that tell neighbours apart, with its heading.

    They are between groups where a group has several components, which may be only its shape.
    """
    by_group = shows_groups(fit)
    if not fit.predictor.kernel.has_cdf or (len(fit.groups) if by_group else fit.k) > _MOST_CUTOFFS + 1:
        return []
    rows = [
        [
            "{} and {}".format(*cutoff.between),
            with_interval(cutoff.value, cutoff.value_interval),
            *(_rate(cutoff[name]) for name in ("sensitivity", "specificity")),
        ]
        for cutoff in fit.cutoffs(groups=by_group)
        if min(cutoff.sensitivity, cutoff.specificity) > 0.5
    ]
    heading = ["groups" if by_group else f"{fit.noun}s", "cut-off", "sensitivity", "specificity"]
    return [heading, *rows] if rows else []


def _rate(share: float) -> str:
    return ">99.9%" if share > 0.9995 else f"{share:.1%}"


def density_plot(fit: "UnivariateFit | Estimate") -> list[str]:
    """The predictive density over the bulk of the data, and over every notable component."""
    kernel, side, matched = fit.predictor.kernel, fit.predictor.side, fit.matched()
    low, high = matched.span(fit.data, fit.log_span or fit.span, fit.log_span is not None)
    if kernel.link != Link.SHIFT:
        if fit.has_unequal_sizes:
            near = matched.around(np.array([-3.0, 3.0]))[matched.weight.mean(axis=0) >= 1 / (100 * matched.k)]
            low, high = max(near.min(), 0), min(near.max(), side if kernel.link == Link.LOG_ODDS else np.inf)
        low, high = np.floor(low), np.ceil(high)
        if high - low < PLOT_WIDTH:
            heights = fit.pdf(np.arange(low, high + 1).repeat(PLOT_WIDTH // int(high - low + 1)))
        else:
            heights = fit.pdf(np.round(np.linspace(low, high, 4 * PLOT_WIDTH))).reshape(-1, 4).mean(axis=1)
        if fit.has_unequal_sizes:
            return curve(heights, low / side, high / side, f"ratio, at {side:g} {kernel.link.side_name}")
        return curve(heights, low, high)
    if low < 0 <= fit.data.values.min() < high:
        low = 0.0
    # A narrow component could lie unseen between even points.
    is_log = kernel.on_log_scale or fit.log_span is not None
    even = (np.geomspace if is_log else np.linspace)(low, high, 2 * PLOT_WIDTH + 1)
    x = np.union1d(even, np.clip(matched.around(np.linspace(-4, 4, 13)), low, high))
    density = fit.pdf(x)
    below = np.append(0, np.cumsum(np.diff(x) * (density[1:] + density[:-1]) / 2))
    return curve(np.diff(np.interp(even[::2], x, below)), low, high, "log scale" * is_log)
