"""The printed account of a fit. The tables that it shares with the report are here too."""

from collections.abc import Sequence

from unmix.results.fit import Fit
from unmix.results.text import WIDTH, aligned, framed, paragraphs, with_interval
from unmix.results.wording import (
    cautions,
    chance,
    headline,
    other_counts,
    prior_on_components,
    shows_groups,
    table_caption,
)

_BAR = 24


def fit_summary(
    fit: Fit, rows: str, picture: list[str], tables: list[str], reading: Sequence[str] = ()
) -> str:
    """Any warning, the answer, the components, and then the details. `rows` says what was fitted."""
    lines = [
        *paragraphs([*headline(fit), rows]),
        "",
        *picture,
        f"{table_caption(fit)}:",
        *tables,
        "",
    ]
    if remarks := [*cautions(fit), *reading]:
        lines += [*paragraphs(remarks), ""]
    return framed(fit.diagnostics, [*lines, *_k_table(fit), *paragraphs([*other_counts(fit), *fit.notes])])


def component_columns(fit: Fit) -> dict[str, list[str]]:
    """The cells that components of any kernel have, under their headings."""
    components = fit.components
    columns = {fit.noun: [str(j + 1) for j in range(fit.k)]}
    if fit.noun != "population":
        columns["group"] = [str(c.group) for c in components]
    columns["probability"] = [chance(fit, c.probability) for c in components]
    return columns | {"weight": [with_interval(c.weight, c.weight_interval) for c in components]}


def group_rows(fit: Fit) -> list[list[str]]:
    """A table of the groups with its heading, unless they add nothing to the components."""
    if not shows_groups(fit):
        return []
    rows = [
        [str(group.group), _ranges(group.components), with_interval(group.weight, group.weight_interval)]
        for group in fit.groups
    ]
    return [["group", f"{fit.noun}s", "weight"], *rows]


def captioned(caption: str, rows: list[list[str]]) -> list[str]:
    return ["", f"{caption}:", *aligned(rows)] if rows else []


def in_panels(rows: list[list[str]]) -> list[str]:
    """Components side by side, in as many tables as the width needs."""
    widest = max(len(cell) for row in rows for cell in row[1:])
    across = max(1, (WIDTH - 2 - max(len(row[0]) for row in rows)) // (widest + 2))
    lines = []
    for start in range(1, len(rows[0]), across):
        lines += [""] * (start > 1) + aligned([[row[0], *row[start : start + across]] for row in rows])
    return lines


def _ranges(numbers: list[int]) -> str:
    is_run = len(numbers) > 2 and numbers[-1] - numbers[0] == len(numbers) - 1
    return f"{numbers[0]} to {numbers[-1]}" if is_run else ", ".join(map(str, numbers))


def _k_table(fit: Fit) -> list[str]:
    """The posterior of k beside its prior, with a bar for each. A fixed k has none."""
    if fit.prior_k.family == "fixed":
        return []
    shown = [k for k, p in fit.p_k.items() if p >= 0.005]
    columns = {"k": list(map(str, shown)), "prior": [f"{fit.prior_p_k[k]:.2g}" for k in shown]}
    caption = [f"The number of {fit.noun}s, k, whose prior is {fit.prior_k.label}:"]
    if fit.fuses_components:
        del columns["prior"]
        caption = ["The number of populations, k:"]
    columns["posterior"] = [chance(fit, fit.p_k[k]) for k in shown]
    bars = ["", *("#" * round(_BAR * fit.p_k[k] / fit.p_k[fit.k]) for k in shown)]
    lines = aligned([list(columns), *map(list, zip(*columns.values(), strict=True))])
    return [
        *caption,
        *(f"{line}  {bar}".rstrip() for line, bar in zip(lines, bars, strict=True)),
        *paragraphs([prior_on_components(fit)] * fit.fuses_components),
        "",
    ]
