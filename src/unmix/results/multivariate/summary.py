"""The printed account of a fit to several columns."""

from unmix.results.fit import Fit
from unmix.results.summary import captioned, component_columns, fit_summary, group_rows, in_panels
from unmix.results.text import (
    counted,
    counted_rows,
    digits_for,
    labelled,
    left_out,
    printable,
    with_interval,
)

_MOST_COLUMNS = 12


def summarise(fit: Fit) -> str:
    covariance = fit.settings.get("covariance")
    rows = f"{counted_rows(fit)} of {len(fit.columns)} columns{left_out(fit.rows_skipped)}"
    rows += f", with {covariance} covariances." if covariance else "."
    tables = [*_component_lines(fit), *captioned("The well-separated groups", group_rows(fit))]
    return fit_summary(fit, rows, [], tables, reading(fit))


def reading(fit: Fit) -> list[str]:
    """How the table of components is to be read."""
    settings, lines = fit.settings, []
    if "truncated" in settings:
        whole = "the whole population" + ", without the background" * ("background" in settings)
        lines.append(f"Only rows with {limits_phrase(fit)} could be seen. Weights are of {whole}.")
        if fit.k > 1 or "background" in settings:
            shares = ", ".join(f"{100 * component.observed_share:.3g}%" for component in fit.components)
            verb = "s hold" if fit.k > 1 else " holds"
            lines.append(f"Of the rows that were seen, the {fit.noun}{verb} {shares}.")
    if "error_sigma" in settings:
        form = "in percent" if settings["error_percent"] else "absolute"
        lines.append(
            f"Errors were read as {settings['error_sigma']:g} sigma, {form}. Each sd is on top of them."
        )
    return lines + known_sentences(fit)


def limits_phrase(fit: Fit) -> str:
    """Such as "x from 0 to 1, y up to 5"."""
    phrases = [
        f"{printable(name)} "
        + ("up " if low is None else f"from {low:g} ")
        + ("up" if high is None else f"to {high:g}")
        for name, (low, high) in zip(fit.columns, fit.settings["truncated"], strict=True)
        if (low, high) != (None, None)
    ]
    return ", ".join(phrases)


def known_sentences(fit: Fit) -> list[str]:
    return [
        f"One component's mean was fixed at ({', '.join(f'{value:g}' for value in known['mean'])})"
        + ", and its covariance was fixed too" * ("covariance" in known)
        + "."
        for known in fit.settings.get("known", ())
    ]


def _component_lines(fit: Fit) -> list[str]:
    components = fit.components
    rows = [[name, *cells] for name, cells in component_columns(fit).items()]
    for a, column in enumerate(map(printable, labelled(fit)[:_MOST_COLUMNS])):
        rows.append([f"{column}: mean", *(with_interval(c.mean[a], c.mean_interval[a]) for c in components)])
        sds = (format(c.sd[a], digits_for(c.sd[a], c.sd_interval[a])) for c in components)
        rows.append([f"{'':{len(column)}}  sd  ", *sds])
    lines = in_panels(rows)
    if (more := len(fit.columns) - _MOST_COLUMNS) > 0:
        lines.append(f"  ... and {counted(more, 'more column')}, listed in the components.")
    return lines
