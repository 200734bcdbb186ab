"""The printed account of a fit to several columns."""

from unmix.results.fit import Fit
from unmix.results.summary import captioned, component_columns, fit_summary, group_rows, in_panels
from unmix.results.text import (
    counted,
    digits_for,
    labelled,
    left_out,
    printable,
    with_interval,
)

_MOST_COLUMNS = 12


def summarise(fit: Fit) -> str:
    covariance = fit.settings.get("covariance")
    rows = f"{counted(fit.n, 'row')} of {len(fit.columns)} columns{left_out(fit.rows_skipped)}"
    rows += f", with {covariance} covariances." if covariance else "."
    tables = [*_component_lines(fit), *captioned("The well-separated groups", group_rows(fit))]
    return fit_summary(fit, rows, [], tables)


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
