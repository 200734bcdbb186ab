"""The figures of a latent density of several responses. Each of its factors has those of a density."""

from typing import TYPE_CHECKING, Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from unmix.plots.corner import draw_corner, positions, some_rows
from unmix.plots.density import counts_of, scale_of
from unmix.plots.histogram import draw_histogram, exact_rows
from unmix.plots.picture import Picture
from unmix.plots.style import colour, dots, ink, legend_above, plain
from unmix.results.text import labelled

if TYPE_CHECKING:
    from unmix.results.latent.joint import JointDensity

_SHARES = (0.95, 0.8, 0.5)
_SIMULATED = 1000


def pictures(joint: "JointDensity") -> dict[str, Picture]:
    pairs = Picture(
        _pairs, "The data, in grey and black, with rows simulated from the fit, in colour.", has_panels=True
    )
    if len(joint.columns) > 2 or joint.given_columns:
        return {"pairs": pairs}
    caption = "The rows, with contours that hold 50%, 80% and 95% of the fitted density."
    return {"contours": Picture(_contours, caption, (5.0, 4.2)), "pairs": pairs}


def _factors(joint: "JointDensity") -> list[Any]:
    """In the order of the columns."""
    return sorted(joint.factors, key=lambda factor: joint.columns.index(factor.column))


def _contours(joint: "JointDensity", ax: Axes) -> None:
    scales = [scale_of(factor) for factor in _factors(joint)]
    x, y = np.meshgrid(*(scale.grid(90) for scale in scales))
    heights = joint.pdf(np.column_stack([x.ravel(), y.ravel()])).reshape(x.shape)
    falling = np.sort(heights, axis=None)[::-1]
    held = np.cumsum(falling) * (x[0, 1] - x[0, 0]) * (y[1, 0] - y[0, 0])
    for share in _SHARES:
        if share < held[-1]:  # or that contour lies beyond the axes
            level, opacity = falling[np.searchsorted(held, share)], 1.4 - share
            ax.contourf(x, y, heights, [level, np.inf], colors=[colour(0)], alpha=0.12)
            ax.contour(x, y, heights, [level], colors=[colour(0)], linewidths=1.1, alpha=opacity)
            ax.plot([], color=colour(0), alpha=opacity, label=plain(f"{share:.0%}"))
    rows = joint.y[some_rows(joint.y, counts_of(joint.factors[0]))]
    dots(ax, *rows.T, ink(), zorder=3, s=min(9, 140 / len(rows) ** 0.5))  # type: ignore[call-arg]
    ax.set(xlim=scales[0].limits, xlabel=plain(labelled(joint)[0]))
    ax.set(ylim=scales[1].limits, ylabel=plain(labelled(joint)[1], 40))
    legend_above(ax)


def _pairs(joint: "JointDensity", figure: Figure, *, columns: Any = None) -> None:
    shown = positions(joint.columns, columns, 2)
    factors, first = _factors(joint), joint.factors[0]
    counts, scales = counts_of(first), [scale_of(factors[a]) for a in shown]
    chosen = some_rows(joint.y, counts)
    rows = joint.y[chosen][:, shown]
    if joint.given_columns:
        complete = first.given[chosen][~np.isnan(first.given[chosen]).any(axis=1)]
        simulated = joint.sample(None, 0, np.random.default_rng(0).choice(complete, _SIMULATED))[:, shown]
    else:
        simulated = joint.sample(_SIMULATED, 0)[:, shown]

    def alone(ax: Axes, a: int) -> None:
        draw_histogram(ax, exact_rows(joint.y[:, shown[a]], counts), scales[a], small=True)
        tally, edges = np.histogram(simulated[:, a], 24, scales[a].limits)
        ax.stairs(tally / (_SIMULATED * np.diff(edges)), edges, color=colour(0), linewidth=1.3)

    def pair(ax: Axes, a: int, b: int) -> None:
        dots(ax, simulated[:, a], simulated[:, b], colour(0), alpha=0.3)
        dots(ax, rows[:, a], rows[:, b], ink(), s=4)

    draw_corner(figure, [labelled(joint)[a] for a in shown], scales, alone, pair)
