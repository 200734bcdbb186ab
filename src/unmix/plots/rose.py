"""One column of angles: a rose diagram, and the same histogram and curves along a line."""

import math
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.patches import Circle, Wedge

from unmix.numerics.arguments import whole_number
from unmix.numerics.arrays import Array
from unmix.plots.style import band_label, colour, component_label, curve_with_band, ink, legend_above, plain
from unmix.results.text import labelled

_AXIAL = 180.0  # the period of orientations, which are drawn at both ends
_SECTORS = (12, 18, 24, 36, 72)
_POINTS, _DRAWS = 361, 200
_TALLEST_CURVE = 2.0  # times the tallest bar


def draw_rose(
    result: Any, ax: Axes, *, k: int | None = None, components: bool = True, bins: int | None = None
) -> None:
    """Zero is at the top and angles run clockwise. Areas, not radii, are in proportion to the rows."""
    period, (edges, heights) = result.angle.period, _histogram(result, bins)
    copies, x = (2 if period == _AXIAL else 1), result.arc(_POINTS)
    turn, curve = copies * period, result.pdf(x)
    top = max(heights.max(), min(curve.max(), _TALLEST_CURVE**2 * heights.max()))
    rim = ax.add_patch(Circle((0, 0), 1.03, fill=False, edgecolor=ink(0.35), linewidth=0.8))
    for shift in period * np.arange(copies):
        for start, end, height in zip(edges[:-1] + shift, edges[1:] + shift, heights, strict=True):
            look: dict[str, Any] = {"facecolor": ink(0.2), "edgecolor": ax.get_facecolor(), "linewidth": 0.5}
            ax.add_patch(
                Wedge((0, 0), math.sqrt(height / top), 90 - 360 * end / turn, 90 - 360 * start / turn, **look)
            )
    bearing = 2 * math.pi / turn * np.add.outer(period * np.arange(copies), x).ravel()
    for density, tint, label in [(curve, ink(), "fit"), *(_components(result, x, k) if components else ())]:
        radius = np.sqrt(np.tile(density, copies) / top)
        [line] = ax.plot(
            radius * np.sin(bearing), radius * np.cos(bearing), color=tint, linewidth=1.3, label=label
        )
        line.set_clip_path(rim)
    for share in np.arange(8) / 8:
        across, up = math.sin(2 * math.pi * share), math.cos(2 * math.pi * share)
        ax.plot([0, 1.03 * across], [0, 1.03 * up], color=ink(0.15), linewidth=0.6, zorder=0)
        ax.text(1.17 * across, 1.13 * up, f"{share * turn:.4g}", ha="center", va="center", size="small")
    ax.set(xlim=(-1.3, 1.3), ylim=(-1.22, 1.22), aspect="equal", xticks=[], yticks=[])
    ax.spines[:].set_visible(False)
    ax.set_xlabel(plain(labelled(result)[0]))
    legend_above(ax)


def draw_unrolled(
    result: Any,
    ax: Axes,
    *,
    k: int | None = None,
    level: float | None = None,
    components: bool = True,
    bins: int | None = None,
) -> None:
    period, (edges, heights), x = result.angle.period, _histogram(result, bins), result.arc(_POINTS)
    for shift in (-period, 0, period):  # a bin may lie across the zero
        ax.stairs(heights, edges + shift, fill=True, color=ink(0.2), linewidth=0)
    band = result.band(x, level) if level and hasattr(result, "band") else None
    curve_with_band(ax, x, result.pdf(x), band, ink(), "fit", band_label(level))
    for density, tint, label in _components(result, x, k) if components else ():
        ax.plot(x, density, color=tint, linewidth=1.2, label=label)
    ax.set(
        xlim=(0, period),
        xticks=np.linspace(0, period, 5),
        xlabel=plain(labelled(result)[0]),
        ylabel="density",
    )
    legend_above(ax)


def _histogram(result: Any, bins: int | None) -> tuple[Array, Array]:
    """The edges of the sectors, and their densities. Each holds the same number of any rounding cells."""
    angle, (values, _, counts) = result.angle, result.rows.take(result.rows.has_value)
    step, choices, start = angle.step * angle.kernel.radian, np.array(_SECTORS), 0.0
    if step:
        cells = round(angle.period / step)
        choices, start = (
            np.flatnonzero(cells % np.arange(1, 1 + min(cells, 360)) == 0) + 1,
            values[0, 0] % step - step / 2,
        )
    usual = choices[np.abs(np.log(choices / np.clip(1.8 * math.sqrt(result.n), 12, 72))).argmin()]
    edges = start + np.linspace(
        0, angle.period, 1 + (usual if bins is None else whole_number("bins", bins, 1))
    )
    return edges, np.histogram(
        start + (values[:, 0] - start) % angle.period, edges, weights=counts, density=True
    )[0]


def _components(result: Any, x: Array, k: int | None) -> list[tuple[Array, Any, str | None]]:
    """Each one's weight x density, colour and label, if there are several."""
    classes = result.classes(k)
    weights, blocks = classes.weight.mean(axis=0), result.log_joint(classes.spaced(_DRAWS), result.read(x))
    curves = np.hstack([np.exp(block).mean(axis=0) for block in blocks])
    return [
        (curve, colour(j), component_label(j, weights)) for j, curve in enumerate(curves) if len(curves) > 1
    ]
