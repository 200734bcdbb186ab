"""Galbraith's radial plot, for values that each have their own standard error."""

import math

import numpy as np
from matplotlib import rcParams
from matplotlib.axes import Axes
from matplotlib.ticker import LogLocator, MaxNLocator

from unmix.data.working import working_side
from unmix.families.interface import Link
from unmix.numerics.arrays import Array
from unmix.plots.column import Column
from unmix.plots.histogram import bulk, padded
from unmix.plots.style import colour, dots, footnote, ink, plain
from unmix.results.text import counted

CAPTION = (
    "A radial plot. More precise rows lie further right, and a line from the origin through a row meets "
    "the arc at its value. If rows differ only by their errors, 95% lie within 2 units of one line. The "
    "coloured lines are the components."
)
_MOST_ROWS = 2000
_WIDEST_ANGLE = math.radians(32)


def has_errors(column: Column) -> bool:
    rows = column.rows
    if rows.side is None or column.predictor.kernel.link != Link.SHIFT:
        return False
    return bool(np.any((rows.side > 0) & (rows.lower == rows.upper)))


def draw_radial(column: Column, ax: Axes) -> None:
    kernel, rows = column.predictor.kernel, column.rows
    rows = rows.select((rows.side > 0) & (rows.lower == rows.upper)).kept(_MOST_ROWS)  # type: ignore[operator]
    z, precision = kernel.to_working(rows.lower), 1 / working_side(kernel, rows)
    low, high = padded(bulk(z), 0.04)
    centre = (low + high) / 2
    is_shown = (z >= low) & (z <= high) & (precision <= bulk(precision)[1])
    reach = precision[is_shown].max()
    # The height of a unit of y in units of x, which keeps the arc a circle and the bar of errors modest.
    aspect = min(math.tan(_WIDEST_ANGLE) / (high - centre), reach / 8)
    x, y = precision, precision * (z - centre)
    radius = 1.07 * np.hypot(x, aspect * y)[is_shown].max()

    def on_arc(values: Array, share: float = 1.0) -> tuple[Array, Array]:
        angle = np.arctan(aspect * (values - centre))
        return share * radius * np.cos(angle), share * radius * np.sin(angle) / aspect

    reach_of_arc = max(high - centre, math.tan(_WIDEST_ANGLE / 2) / aspect)
    low, high = centre - reach_of_arc, centre + reach_of_arc
    arc = on_arc(np.linspace(low, high, 200))
    ax.plot(*arc, color=ink(), linewidth=0.9)
    ticks = _ticks(low, high, kernel.on_log_scale)
    for value, label in ticks:
        ax.plot(*np.transpose([on_arc(value), on_arc(value, 1.018)]), color=ink(), linewidth=0.9)
        ax.text(*on_arc(value, 1.03), label, va="center")  # type: ignore[arg-type]
    for j, location in enumerate(kernel.to_working(column.matched.around(np.zeros(1))[:, 0])):
        if low <= location <= high:
            end_x, end_y = on_arc(location)
            ax.plot([0, float(end_x)], [0, float(end_y)], color=colour(j), linewidth=1.2)
    labels = column.matched.spaced(100).membership(rows).argmax(axis=1)
    dots(ax, x[is_shown], y[is_shown], [colour(j) for j in labels[is_shown]], zorder=3)
    if hidden := min(len(column.rows.lower), _MOST_ROWS) - np.count_nonzero(is_shown):
        footnote(ax, f"{counted(int(hidden), 'row')} not shown")

    height = 1.1 * max(arc[1].max(), 2)
    ax.set(xlim=(0, 1.16 * radius), ylim=(-height, height), aspect=aspect)
    is_roomy = height < 22
    ax.set_yticks([-2, 0, 2], ["\N{MINUS SIGN}2", "0", "2"] if is_roomy else ["", "±2", ""])
    ax.spines[["top", "right"]].set_visible(False)
    ax.spines["left"].set_bounds(-2, 2)
    ax.spines["bottom"].set_bounds(0, radius)
    ax.set_xticks([tick for tick in MaxNLocator(5).tick_values(0, radius) if 0 <= tick <= radius])
    ax.set_xlabel("precision, 1 / relative error" if kernel.on_log_scale else "precision, 1 / standard error")
    ax.set_ylabel("standardised estimate")
    past_labels = 0.65 * rcParams["font.size"] * (1 + max((len(label) for _, label in ticks), default=0))
    place = {"xytext": (past_labels, 0), "textcoords": "offset points", "rotation": 270, "va": "center"}
    ax.annotate(plain(column.name), (1.03 * radius, 0), **place)  # type: ignore[arg-type]


def _ticks(low: float, high: float, log: bool) -> list[tuple[Array, str]]:
    """Round values between two ends on the working scale: where each lies, and its label."""
    ends = np.exp([low, high]) if log else np.array([low, high])
    decades = (high - low) / math.log(10) if log else 0.0
    subs = (1, 1.5, 2, 3, 5, 7) if decades < 1.5 else (1, 2, 5) if decades < 3.5 else (1,)
    locator = LogLocator(subs=subs, numticks=9) if decades > 0.7 else MaxNLocator(7)
    values = np.array([value for value in locator.tick_values(*ends) if ends[0] <= value <= ends[1]])
    labels = [f"{value:.12g}".replace("-", "\N{MINUS SIGN}") for value in values]
    return list(zip(np.log(values) if log else values, labels, strict=True))
