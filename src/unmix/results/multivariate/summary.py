"""The printed account of a fit to several columns."""

import math
import textwrap

from unmix.results.fit import Component, Fit

_WIDTH = 100
_MOST_COLUMNS = 12


def summarise(fit: Fit) -> str:
    skipped = f" ({fit.rows_skipped:,} more had no value and were left out)" if fit.rows_skipped else ""
    components = fit.components
    groups = max(fit.p_groups, key=fit.p_groups.__getitem__)
    shown = [k for k, p in fit.p_k.items() if p >= 0.005]
    odds = [["k", "probability", "prior"]]
    odds += [[str(k), f"{fit.p_k[k]:.2f}", f"{fit.prior_p_k[k]:.2g}"] for k in shown]
    notes = list(fit.notes)
    if doubtful := [str(j + 1) for j, component in enumerate(components) if component.ambiguous]:
        notes.append(f"These components vary from draw to draw, so read them loosely: {', '.join(doubtful)}.")
    return "\n".join(
        [
            f"{fit.n:,} rows of {len(fit.columns)} columns{skipped}; normal components with "
            f"{fit.settings['covariance']} covariances.",
            f"Most probably {_counted(fit.k, 'component')} ({fit.p_k[fit.k]:.2f}), "
            f"in {_counted(groups, 'well-separated group')} ({fit.p_groups[groups]:.2f}).",
            "",
            *_aligned(odds),
            f"  The prior on k is {fit.prior_k.label}.",
            "",
            f"Given k = {fit.k}: weight [90% interval], then each column's mean (sd)",
            *_component_lines(fit.columns, components),
            "",
            *(textwrap.fill(_printable(note), _WIDTH) for note in notes),
            str(fit.diagnostics),
        ]
    )


def _component_lines(columns: tuple[str, ...], components: list[Component]) -> list[str]:
    """Components side by side, in as many tables as the width needs."""
    names = ["component", "group", "weight", *map(_printable, columns[:_MOST_COLUMNS])]
    cells = [
        [str(j + 1), str(c.group + 1), _weight(c), *map(_mean_and_sd, c.mean, c.sd)]
        for j, c in enumerate(components)
    ]
    widest = max(len(cell) for row in cells for cell in row[: len(names)])
    across = max(1, (_WIDTH - 2 - max(map(len, names))) // (widest + 2))
    lines = []
    for start in range(0, len(cells), across):
        lines += [""] * (start > 0) + _aligned(
            list(map(list, zip(names, *cells[start : start + across], strict=False)))
        )
    if len(columns) > _MOST_COLUMNS:
        lines.append(
            f"  ... and {_counted(len(columns) - _MOST_COLUMNS, 'more column')}, listed in the components."
        )
    return lines


def _weight(component: Component) -> str:
    low, high = component.weight_interval
    digits = max(2, 1 - math.floor(math.log10(max(component.weight, 1e-9))))
    return f"{component.weight:.{digits}f} [{low:.{digits}f}, {high:.{digits}f}]"


def _mean_and_sd(mean: float, sd: float) -> str:
    """Both to the sd's third digit."""
    place = math.floor(math.log10(sd)) - 2
    if -7 < place < 5:
        return f"{mean:.{max(0, -place)}f} ({sd:.{max(0, -place)}f})"
    digits = max(1, math.floor(math.log10(max(abs(mean), sd))) - place)
    return f"{mean:.{min(digits, 15)}e} ({sd:.2e})"


def _aligned(rows: list[list[str]]) -> list[str]:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return ["  " + "  ".join([row[0].ljust(widths[0]), *map(str.rjust, row[1:], widths[1:])]) for row in rows]


def _counted(count: int, noun: str) -> str:
    return f"{count} {noun}{'s' * (count != 1)}"


def _printable(text: str) -> str:
    """A column's name must not steer the terminal."""
    return "".join(character if character.isprintable() else "?" for character in text)
