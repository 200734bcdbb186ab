"""The printed account of a fit to several columns."""

from unmix.results.fit import Component, Fit
from unmix.results.text import (
    WIDTH,
    aligned,
    closing,
    counted,
    headline,
    k_table,
    left_out,
    printable,
    with_interval,
    with_spread,
)

_MOST_COLUMNS = 12


def summarise(fit: Fit) -> str:
    components = fit.components
    return "\n".join(
        [
            f"{counted(fit.n, 'row')} of {len(fit.columns)} columns{left_out(fit.rows_skipped)}, "
            f"with {fit.settings['covariance']} covariances.",
            f"{headline(fit, 'normal')}.",
            "",
            *k_table(fit),
            f"Given k = {fit.k}, the weight with its 90% interval, and each column's mean (sd):",
            *_component_lines(fit.columns, components),
            "",
            *closing(fit, components),
        ]
    )


def _component_lines(columns: tuple[str, ...], components: list[Component]) -> list[str]:
    """Components side by side, in as many tables as the width needs."""
    names = ["component", "group", "weight", *map(printable, columns[:_MOST_COLUMNS])]
    cells = [
        [
            str(j + 1),
            str(c.group + 1),
            with_interval(c.weight, c.weight_interval),
            *map(_mean_and_sd, c.mean, c.sd),
        ]
        for j, c in enumerate(components)
    ]
    widest = max(len(cell) for row in cells for cell in row[: len(names)])
    across = max(1, (WIDTH - 2 - max(map(len, names))) // (widest + 2))
    lines = []
    for start in range(0, len(cells), across):
        lines += [""] * (start > 0) + aligned(
            list(map(list, zip(names, *cells[start : start + across], strict=False)))
        )
    if len(columns) > _MOST_COLUMNS:
        lines.append(
            f"  ... and {counted(len(columns) - _MOST_COLUMNS, 'more column')}, listed in the components."
        )
    return lines


def _mean_and_sd(mean: float, sd: float) -> str:
    return "{} ({})".format(*with_spread(mean, sd, 3))
