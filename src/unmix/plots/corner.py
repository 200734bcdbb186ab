"""Panels for every pair of columns, with each column alone on the diagonal."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.gridspec import GridSpec
from matplotlib.ticker import MaxNLocator
from numpy.typing import NDArray

from unmix.numerics.arrays import Array
from unmix.plots.histogram import Scale
from unmix.plots.style import new_axes, plain
from unmix.results.asked import places_of

USUAL_COLUMNS = 5
_MOST_COLUMNS = 12
_MOST_ROWS = 3000


def positions(names: Sequence[str], columns: Any, least: int, most: int = _MOST_COLUMNS) -> list[int]:
    """Where `columns`, given by name or by position from 0, are among `names`. None means the first few."""
    if columns is None:
        return list(range(min(len(names), most, USUAL_COLUMNS)))
    places = list(dict.fromkeys(places_of(columns, names)))
    if not least <= len(places) <= most:
        wanted = least if least == most else f"{least} to {most}"
        raise ValueError(f"This figure takes {wanted} different columns, not {len(places)}.")
    return places


def some_rows(values: Array, counts: Array | None = None) -> NDArray[np.intp]:
    """The rows to draw as points: all that have a value, or the same random few thousand every time."""
    weights: Any = ~np.isnan(values).all(axis=1) * (1.0 if counts is None else counts)
    rows = np.flatnonzero(weights > 0)
    if len(rows) <= _MOST_ROWS:
        return rows
    odds = weights[rows] / weights[rows].sum()
    return np.random.default_rng(0).choice(rows, _MOST_ROWS, counts is not None, odds)


def corner_size(count: int) -> tuple[float, float]:
    side = 1.6 + 1.45 * count
    return side, side * 0.92


def draw_corner(
    figure: Figure,
    names: list[str],
    scales: list[Scale],
    alone: Callable[[Axes, int], None],
    pair: Callable[[Axes, int, int], None],
) -> GridSpec:
    """`alone(ax, a)` and `pair(ax, a, b)` fill the panels, with column a across. Returns the grid."""
    count = len(names)
    figure.set_size_inches(corner_size(count))
    grid = figure.add_gridspec(count, count)
    for b in range(count):
        for a in range(b + 1):
            ax = new_axes(figure, grid[b, a])
            if a == b:
                alone(ax, a)
                ax.set_ylim(bottom=0)
                ax.set_yticks([])
                ax.spines["left"].set_visible(False)
            else:
                pair(ax, a, b)
                ax.set_ylim(scales[b].limits)
                ax.yaxis.set_major_locator(MaxNLocator(5, steps=[1, 2, 4, 5, 10]))
                ax.set_ylabel(plain(names[b], 22) if a == 0 else "")
            ax.set_xlim(scales[a].limits)
            ax.xaxis.set_major_locator(MaxNLocator(5, steps=[1, 2, 4, 5, 10]))
            ax.set_xlabel(plain(names[a], 22) if b == count - 1 else "")
            ax.tick_params(labelsize="small", labelleft=a == 0, labelbottom=b == count - 1)
    figure.align_labels()
    return grid
