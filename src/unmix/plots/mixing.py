"""The mixing measure of one column: where the components lie, and what they weigh."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes

from unmix.families.interface import Link
from unmix.numerics.arguments import interval_ends
from unmix.numerics.arrays import Array
from unmix.plots.column import Column
from unmix.plots.histogram import Scale, exact_rows
from unmix.plots.style import band_label, colour, curve_with_band, dots, ink, legend_above, plain
from unmix.results.univariate.mixtures import Mixtures

_DRAWS = 600


def draw_mixing(column: Column, ax: Axes, cumulative: bool, level: float | None, limits: Any) -> None:
    draws, lined_up = column.draws.spaced(_DRAWS), column.lined_up
    name, atoms = _atoms(column, draws)
    is_held = draws.weight > 0
    centres, weights = np.median(_atoms(column, lined_up)[1], axis=0), lined_up.weight.mean(axis=0)
    if column.is_count:
        top = 1.0 if column.predictor.kernel.link == Link.LOG_ODDS else np.inf
        scale = Scale.around(exact_rows(atoms[is_held], 1e3 * draws.weight[is_held]), False, (0, top), limits)
    else:
        scale = column.scale(limits=limits)
    if limits is None:  # after truncation or censoring, a component may lie beyond the data
        ends, own = scale.forward(scale.limits), scale.forward(centres[weights >= 0.01])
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
            _draw_cloud(column, ax, atoms, draws)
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


def _draw_cloud(column: Column, ax: Axes, atoms: Array, draws: Mixtures) -> None:
    """Every component of some draws. Those with the reported k take their components' colours."""
    k = column.lined_up.weight.shape[1]
    is_held = draws.weight > 0
    is_other = is_held & (is_held.sum(axis=1) != k)[:, np.newaxis]
    same = column.lined_up.spaced(max(1, int(np.sum(~is_other.any(axis=1)))))
    look = {"s": 5, "alpha": 0.3}
    tints = [colour(j) for j in range(k)] * len(same.weight)
    dots(ax, _atoms(column, same)[1].ravel(), same.weight.ravel(), tints, label=f"draws with k = {k}", **look)
    if is_other.any():
        dots(ax, atoms[is_other], draws.weight[is_other], "0.5", label="other draws", zorder=0.9, **look)


def _atoms(column: Column, mixtures: Mixtures) -> tuple[str, Array]:
    """The parameter that stands for a component's place, by name and value."""
    parameters = column.predictor.kernel.describe(mixtures.location, mixtures.spread)
    name = "median" if "median" in parameters else "mean"
    return "chance of success" if column.predictor.kernel.link == Link.LOG_ODDS else name, parameters[name]
