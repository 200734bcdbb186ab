"""Galbraith's (1988) radial plot, for values that each have their own standard error."""

import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
from matplotlib import rcParams
from matplotlib.axes import Axes
from matplotlib.ticker import LogLocator, MaxNLocator

from unmix.data.observations import Observations
from unmix.families import kernel_named
from unmix.families.interface import Link
from unmix.numerics.arguments import number
from unmix.numerics.arrays import Array
from unmix.plots.column import PlottedColumn
from unmix.plots.style import colour, dots, footnote, ink, legend_above, plain
from unmix.results.text import counted
from unmix.results.univariate.scatter import error_statistics

CAPTION = (
    "A radial plot. More precise rows lie further right, and a line from the origin through a row meets "
    "the arc at its value. If rows differ from the centre only by their errors, 95% lie within the grey band."
)
SIZE = (5.2, 4.8)
_WIDEST_ANGLE = math.radians(35)
_LEAST_ANGLE = math.radians(8)  # of the arc on either side of the centre
_LABEL_ANGLE = math.radians(3.2)  # between the labels of the arc


class RadialScale(NamedTuple):
    """How values map to the scale on which their errors are symmetric, and back."""

    forward: Callable[[Any], Any]
    back: Callable[[Any], Any]
    precision_label: str
    is_positive: bool = True
    ends: tuple[float, float] = (-math.inf, math.inf)


LINEAR = RadialScale(lambda values: values, lambda values: values, "precision, 1 / standard error", False)
LOGARITHMIC = RadialScale(np.log, np.exp, "precision, 1 / relative error", ends=(-700, 700))


class Ray(NamedTuple):
    """A labelled line to a value, in the values' own units."""

    value: float
    label: str
    colour: Any


def has_errors(column: PlottedColumn) -> bool:
    rows = column.rows
    if rows.side is None or column.predictor.kernel.link != Link.SHIFT:
        return False
    return bool(np.any((rows.side > 0) & (rows.lower == rows.upper)))


def draw_radial(column: PlottedColumn, ax: Axes, centre: float | None = None) -> None:
    """The rows of a fit or an estimate, coloured by their components."""
    kernel, rows = column.predictor.kernel, column.rows
    rows = rows.select((rows.side > 0) & (rows.lower == rows.upper))  # type: ignore[operator]
    places, weights = column.matched.around(np.zeros(1))[:, 0], column.matched.weight.mean(axis=0)
    rays = [
        Ray(place, f"{j + 1}: {place:.4g} ({weight:.0%})", colour(j))
        for j, (place, weight) in enumerate(zip(places, weights, strict=True))
    ]
    labels = column.matched.spaced(100).membership(rows).argmax(axis=1)
    is_log = kernel.on_log_scale or (column.result.log_span is not None and rows.lower.min() > 0)
    scale = LOGARITHMIC if is_log else LINEAR
    working = scale.forward(rows.lower), np.asarray(rows.side) / (rows.lower if is_log else 1)
    draw_rows(ax, *working, scale, centre, rays, [colour(j) for j in labels], column.name, rows.counts)
    if hidden := column.rows.n - rows.n:
        footnote(ax, f"{counted(hidden, 'row')} not shown")


def draw_rows(
    ax: Axes,
    z: Array,
    errors: Array,
    scale: RadialScale,
    centre: float | None,
    rays: Sequence[Ray],
    tints: Any,
    name: str,
    counts: Array | None = None,
) -> None:
    """`z` and `errors` are on the scale. `centre` is a value, by default the rows' central value."""
    if centre is None:
        figures = error_statistics(Observations(z, z, errors, counts), kernel_named("normal"), False)
        middle = float(np.median(z)) if figures is None else figures["central_value"]
    else:
        middle = float(scale.forward(number("centre", centre, above=0 if scale.is_positive else -math.inf)))
    x, y = 1 / errors, (z - middle) / errors
    spanned = np.append(z, [middle, *(scale.forward(ray.value) for ray in rays)]) - middle
    spanned = spanned[np.isfinite(spanned)]
    # The height of a unit of y in units of x, which keeps the arc a circle and the band modest.
    aspect = min(math.tan(_WIDEST_ANGLE) / max(np.abs(spanned).max(), 1e-300), x.max() / 8)
    radius, least = 1.07 * np.hypot(x, aspect * y).max(), math.tan(_LEAST_ANGLE) / aspect

    def angle(values: Any) -> Any:
        return np.arctan(aspect * (values - middle))

    def on_arc(values: Any, share: float = 1.0) -> tuple[Any, Any]:
        return share * radius * np.cos(angle(values)), share * radius * np.sin(angle(values)) / aspect

    ends = middle + 1.05 * np.array([min(spanned.min(), -least), max(spanned.max(), least)])
    low, high = np.clip(ends, *scale.ends)
    dots(ax, x, y, tints, zorder=3)
    band = np.linspace(-2, 2, 21)
    across = np.sqrt(radius**2 - (aspect * band) ** 2)
    label = plain(f"±2 sigma about {scale.back(middle):.4g}")
    ax.fill_betweenx(band, 0, across, facecolor=ink(0.1), linewidth=0, label=label)
    ax.plot([0, radius], [0, 0], color=ink(0.5), linewidth=0.7, linestyle=":")
    for ray in rays:
        end_x, end_y = on_arc(scale.forward(ray.value))
        ax.plot([0, end_x], [0, end_y], color=ray.colour, linewidth=1.2, label=plain(ray.label))

    arc = on_arc(np.linspace(low, high, 200))
    ax.plot(*arc, color=ink(), linewidth=0.9)
    longest, last = 0, -math.inf
    for value in _round_values(scale.back(low), scale.back(high), scale.is_positive):
        at, text = scale.forward(value), f"{value:.12g}".replace("-", "\N{MINUS SIGN}")
        if angle(at) > last + _LABEL_ANGLE:
            ax.plot(*np.transpose([on_arc(at), on_arc(at, 1.018)]), color=ink(), linewidth=0.9)
            ax.text(*on_arc(at, 1.03), text, va="center")
            longest, last = max(longest, len(text)), angle(at)
    past_labels = 0.65 * rcParams["font.size"] * (1 + longest)
    place = {"xytext": (past_labels, 0), "textcoords": "offset points", "rotation": 270, "va": "center"}
    ax.annotate(plain(name), (1.03 * radius, 0), **place)  # type: ignore[arg-type]
    margin = 0.06 * radius / aspect
    limits = min(arc[1].min(), -2) - margin, max(arc[1].max(), 2) + margin
    ax.set(xlim=(0, 1.16 * radius), ylim=limits, aspect=aspect, xlabel=scale.precision_label)
    _frame(ax, radius, is_roomy=limits[1] - limits[0] < 44)


def _frame(ax: Axes, radius: float, is_roomy: bool) -> None:
    ax.set_yticks([-2, 0, 2], ["\N{MINUS SIGN}2", "0", "2"] if is_roomy else ["", "±2", ""])
    ax.spines[["top", "right"]].set_visible(False)
    ax.spines["left"].set_bounds(-2, 2)
    ax.spines["bottom"].set_bounds(0, radius)
    ax.set_xticks([tick for tick in MaxNLocator(5).tick_values(0, radius) if 0 <= tick <= radius])
    ax.set_ylabel("standardised estimate")
    legend_above(ax)


def _round_values(low: float, high: float, is_positive: bool) -> list[float]:
    start = low or high / 100
    decades = math.log10(high / start) if is_positive else 0.0
    subs = (1, 1.5, 2, 3, 5, 7) if decades < 1.5 else (1, 2, 5) if decades < 3.5 else (1,)
    values = (
        LogLocator(subs=subs, numticks=9).tick_values(start, high)
        if decades > 0.7
        else MaxNLocator(8, steps=[1, 2, 5, 10]).tick_values(low, high)
    )
    return [value for value in values if low <= value <= high]
