"""The mixing measure of one column: where the components lie, and what they weigh."""

from typing import Any, NamedTuple

import numpy as np
from matplotlib.axes import Axes

from unmix.families.interface import Link
from unmix.numerics.arguments import interval_ends
from unmix.numerics.arrays import Array, evenly
from unmix.plots.column import PlottedColumn
from unmix.plots.histogram import Scale, exact_rows
from unmix.plots.style import band_label, colour, curve_with_band, dots, ink, legend_above, plain

_DRAWS = 600


class Atoms(NamedTuple):
    """Arrays of draws x components: each one's weight, and the parameter that stands for its place."""

    weight: Array
    place: Array

    def spaced(self, most: int) -> "Atoms":
        return Atoms(*(array[evenly(len(array), most)] for array in self))


def draw_mixing(
    column: PlottedColumn,
    drawn: Atoms,
    matched: Atoms,
    ax: Axes,
    cumulative: bool,
    level: float | None,
    limits: Any,
) -> None:
    """`drawn` has every draw, and `matched` the reported components."""
    draws, kernel = drawn.spaced(_DRAWS), column.predictor.kernel
    name = "chance of success" if kernel.link == Link.LOG_ODDS else kernel.location_name
    atoms, is_held = draws.place, draws.weight > 0
    centres, weights = np.median(matched.place, axis=0), matched.weight.mean(axis=0)
    if column.is_count:
        top = 1.0 if column.predictor.kernel.link == Link.LOG_ODDS else np.inf
        scale = Scale.around(exact_rows(atoms[is_held], 1e3 * draws.weight[is_held]), False, (0, top), limits)
    else:
        scale = column.scale(limits=limits)
    if limits is None:  # after truncation or censoring, a component may lie beyond the data
        ends, own = scale.forward(scale.limits), scale.forward(centres[weights >= 0.01])
        own = np.where(np.isfinite(own), own, ends.mean())  # a log axis has no place for 0
        margin = 0.04 * np.ptp(ends)
        scale = Scale(
            tuple(scale.back(np.array([min(ends[0], own.min() - margin), max(ends[1], own.max() + margin)]))),
            scale.log,
        )
    if cumulative:
        x = scale.grid(600)
        below = np.array([np.sum(draws.weight, axis=1, where=is_held & (atoms <= at)) for at in x])
        band = None if level is None else np.quantile(below, interval_ends(level), axis=1)
        curve_with_band(ax, x, below.mean(axis=1), band, colour(0), "fit", band_label(level))
    else:
        if level is not None:
            _draw_cloud(ax, draws, matched.spaced(_DRAWS // 2))
        tints = [colour(j) for j in range(len(weights))]
        ax.vlines(centres, 0, weights, tints, linewidth=1.2)
        ax.scatter(centres, weights, 34, tints, edgecolors=ink(), linewidths=0.8, zorder=3)
    scale.apply(ax)
    ax.set_ylim(0, min(ax.get_ylim()[1], 1.03))
    ax.set_xlabel(plain(f"{column.name}: component's {name}"))
    ax.set_ylabel("cumulative weight" if cumulative else "weight")
    if level is not None:
        legend_above(ax)
        for handle in () if cumulative else ax.get_legend().legend_handles:  # type: ignore[union-attr]
            handle.set(alpha=0.8, sizes=[16])  # type: ignore[union-attr]


def _draw_cloud(ax: Axes, drawn: Atoms, matched: Atoms) -> None:
    """Every component of some draws, under the reported ones in their colours."""
    look, (mixtures, k), is_held = {"s": 5, "alpha": 0.3}, matched.weight.shape, drawn.weight > 0
    tints = [colour(j) for j in range(k)] * mixtures
    dots(ax, matched.place.ravel(), matched.weight.ravel(), tints, label="as reported", **look)
    dots(ax, drawn.place[is_held], drawn.weight[is_held], "0.6", label="in all draws", zorder=0.9, **look)
