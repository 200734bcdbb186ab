"""The printed account of a fit to several columns."""

import math

from unmix.results.fit import Component, Fit
from unmix.results.text import (
    WIDTH,
    aligned,
    counted,
    k_table,
    most_probable,
    paragraphs,
    printable,
    with_interval,
)

_MOST_COLUMNS = 12


def summarise(fit: Fit) -> str:
    components, fixed = fit.components, fit.prior_k.family == "fixed"
    skipped = f" ({fit.rows_skipped:,} more had no value and were left out)" if fit.rows_skipped else ""
    noun = "cluster" if fit.prior_k.is_dirichlet_process else "normal component"
    found = f"Fixed at {counted(fit.k, noun)}" if fixed else f"Most probably {most_probable(fit.p_k, noun)}"
    notes = list(fit.notes)
    if doubtful := [str(j + 1) for j, component in enumerate(components) if component.ambiguous]:
        notes.append(f"These components vary from draw to draw, so read them loosely: {', '.join(doubtful)}.")
    return "\n".join(
        [
            f"{counted(fit.n, 'row')} of {len(fit.columns)} columns{skipped}, "
            f"with {fit.settings['covariance']} covariances.",
            f"{found}, in {most_probable(fit.p_groups, 'well-separated group')}.",
            "",
            *([] if fixed else [*k_table(fit), ""]),
            f"Given k = {fit.k}, the weight with its 90% interval, and each column's mean (sd):",
            *_component_lines(fit.columns, components),
            "",
            *paragraphs([*notes, str(fit.diagnostics)]),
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
    """Both to the sd's third digit."""
    place = math.floor(math.log10(sd)) - 2
    if -7 < place < 5:
        return f"{mean:.{max(0, -place)}f} ({sd:.{max(0, -place)}f})"
    digits = max(1, math.floor(math.log10(max(abs(mean), sd))) - place)
    return f"{mean:.{min(digits, 15)}e} ({sd:.2e})"
