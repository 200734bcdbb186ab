"""The figures of a latent density of one response."""

import math
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from unmix.numerics.arrays import Array
from unmix.plots.corner import positions, some_rows
from unmix.plots.counts import draw_counts
from unmix.plots.histogram import Scale, draw_histogram, exact_rows, padded
from unmix.plots.picture import Picture
from unmix.plots.style import (
    band_label,
    colour,
    curve_with_band,
    dots,
    ink,
    legend,
    legend_above,
    plain,
    side_by_side,
)
from unmix.plots.traces import TRACES
from unmix.results.latent.density import Density
from unmix.results.latent.pairing import read_given
from unmix.results.text import labelled

_SHARES = np.array([0.05, 0.25, 0.5, 0.75, 0.95])
_STEPS = 60  # along a predictor


def pictures(density: Density) -> dict[str, Picture]:
    transfer = Picture(
        _transfer,
        "The transfer function, which carries a uniform latent variable to the values before noise is "
        "added. It is flat where values gather, and steep across a gap.",
    )
    if not density.given_columns:
        whose = "density of the true values" if density.errors.size else "fitted density"
        curve = Picture(_density, f"The data with the {whose} and its {100 * density.level:g}% band.")
        modes = Picture(_modes, "The probability of each number of modes.", (3.8, 3.2))
        overview = Picture(_overview, f"Left: {curve.caption} Right: {modes.caption}", (8.4, 3.5), True)
        return {
            "overview": overview,
            "density": curve,
            "modes": modes,
            "transfer": transfer,
            "traces": TRACES,
        }
    others = ", with the other predictors at their medians" * (len(density.given_columns) > 1)
    name, first = density.column, density.given_columns[0]
    quantiles = Picture(
        _quantiles, f"The median of {name} against {first}, and its central 50% and 90%{others}."
    )
    conditional = Picture(
        _conditional,
        f"The density of {name} at chosen values of {first}, with {100 * density.level:g}% bands{others}.",
    )
    overview = Picture(
        _regression, f"Left: {quantiles.caption} Right: {conditional.caption}", (8.8, 3.6), True
    )
    return {
        "overview": overview,
        "quantiles": quantiles,
        "conditional": conditional,
        "transfer": transfer,
        "traces": TRACES,
    }


def scale_of(density: Density, log: bool = False, limits: Any = None) -> Scale:
    low, high = density.settings["bounds"]
    walls = (-math.inf if low is None else low, math.inf if high is None else high)
    return Scale.around(exact_rows(density.y, counts_of(density)), log, walls, limits)


def counts_of(density: Density) -> Array | None:
    return density.counts if density.counts.size else None


def _overview(
    density: Density,
    figure: Figure,
    *,
    level: float | None = None,
    bins: Any = None,
    log: bool = False,
    limits: Any = None,
) -> None:
    left, right = side_by_side(figure, 2.5)
    _density(density, left, level=level, bins=bins, log=log, limits=limits)
    _modes(density, right)


def _density(
    density: Density,
    ax: Axes,
    *,
    level: float | None = None,
    bins: Any = None,
    log: bool = False,
    limits: Any = None,
) -> None:
    scale, has_errors = scale_of(density, log, limits), density.errors.size > 0
    x = scale.grid()
    dense = density.quantile(np.linspace(0.005, 0.995, 100))  # so that no narrow peak falls between points
    x = np.union1d(x, dense[(dense > x[0]) & (dense < x[-1])])
    stretch = scale.stretch(x)
    rows = exact_rows(density.y, counts_of(density))
    tallest = draw_histogram(ax, rows, scale, bins=bins, label="measured" if has_errors else "data")
    curve = density.pdf(x) * stretch
    band = None if level is None else density.band(x, level=level) * stretch
    curve_with_band(ax, x, curve, band, colour(0), "true values" if has_errors else "fit", band_label(level))
    scale.apply(ax)
    highest = np.max(curve if band is None else band[1])
    ax.set_ylim(0, 1.06 * max(tallest, min(highest, (6 if has_errors else 2.5) * tallest)) or None)
    ax.set(xlabel=plain(labelled(density)[0]), ylabel="density per decade" if log else "density")
    legend_above(ax)


def _modes(density: Density, ax: Axes) -> None:
    draw_counts(ax, density.p_modes, "number of modes", not density.diagnostics.converged)


def _transfer(
    density: Density, ax: Axes, *, against: Any = None, given: Any = None, level: float | None = None
) -> None:
    latent = np.linspace(0.004, 0.996, 160)
    if density.given_columns:
        title, rows = _chosen_rows(density, against, given)
    elif against is None:
        title, rows = None, {"fit": given}
    else:
        raise ValueError("This density was fitted without predictors, so against cannot apply. Leave it out.")
    for j, (label, row) in enumerate(rows.items()):
        band = None if level is None else density.band(latent, row, level, "transfer")
        of_band = None if title else band_label(level)
        curve_with_band(ax, latent, density.transfer(latent, row), band, colour(j), label, of_band)
    ax.set(xlim=(0, 1), xlabel="latent variable", ylabel=plain(labelled(density)[0], 36))
    legend(ax, title=title)


def _regression(
    density: Density, figure: Figure, *, against: Any = None, given: Any = None, level: float | None = None
) -> None:
    left, right = side_by_side(figure, 1.4)
    _quantiles(density, left, against=against)
    _conditional(density, right, against=against, given=given, level=level)
    [moved] = positions(density.given_columns, against, 1, 1)
    for j, row in enumerate(_chosen_rows(density, against, given)[1].values()):
        left.axvline(row[0, moved], color=colour(j), linewidth=1.1, linestyle="--", zorder=1)


def _quantiles(density: Density, ax: Axes, *, against: Any = None) -> None:
    [moved] = positions(density.given_columns, against, 1, 1)
    values = density.given[:, moved]
    across = Scale.around(exact_rows(values))
    seen = np.unique(values[(values >= across.limits[0]) & (values <= across.limits[1])])
    is_few = len(seen) <= 3  # such as a yes or a no, between which there is nothing to draw
    x = seen if is_few else np.linspace(seen[0], seen[-1], _STEPS)
    rows = _along(density, moved, x).repeat(len(_SHARES), axis=0)
    points = density.quantile(np.tile(_SHARES, len(x)), rows).reshape(len(x), -1).T
    chosen = some_rows(density.y[:, np.newaxis], counts_of(density))
    dots(
        ax,
        values[chosen],
        density.y[chosen],
        ink(),
        label="data",
        zorder=2,
        alpha=min(0.55, 9 / len(chosen) ** 0.5),
    )
    if is_few:
        width = 0.25 * np.diff(x).min(initial=np.ptp(across.limits))
        ax.hlines(points[2], x - width / 2, x + width / 2, ink(), linewidth=1.6, label="median", zorder=3)
        ax.set_xticks(x)
    else:
        ax.plot(x, points[2], color=ink(), linewidth=1.6, label="median", zorder=3)
    for edge, share in ((1, "50%"), (0, "90%")):
        low, high = points[edge], points[-1 - edge]
        look: dict[str, Any] = {
            "color": ink(0.1 + 0.08 * edge),
            "linewidth": 0,
            "label": plain(f"central {share}"),
        }
        if is_few:
            ax.bar(x, high - low, width, low, **look)
        else:
            ax.fill_between(x, low, high, **look)
    ax.set(xlim=padded(across.limits, 0.2 * is_few or 1e-9), xlabel=plain(density.given_columns[moved]))
    ends = np.append(scale_of(density).limits, padded((points.min(), points.max()), 0.02))
    ax.set(ylim=(ends.min(), ends.max()), ylabel=plain(labelled(density)[0], 36))
    legend_above(ax)


def _conditional(
    density: Density, ax: Axes, *, against: Any = None, given: Any = None, level: float | None = None
) -> None:
    scale = scale_of(density)
    title, rows = _chosen_rows(density, against, given)
    for j, (label, row) in enumerate(rows.items()):
        low, high = density.quantile([0.002, 0.998], row)
        narrow = np.linspace(low, high, 80)
        y = np.union1d(scale.grid(120), narrow[(narrow > scale.limits[0]) & (narrow < scale.limits[1])])
        band = None if level is None else density.band(y, row, level)
        curve_with_band(ax, y, density.pdf(y, row), band, colour(j), label)
    ax.set(xlim=scale.limits, ylim=(0, None), xlabel=plain(labelled(density)[0]), ylabel="density")
    legend(ax, title=title)


def _along(density: Density, moved: int, values: Array) -> Array:
    """Rows in which one predictor takes `values` and the others their medians."""
    rows = np.tile(np.nanquantile(density.given, 0.5, axis=0, method="nearest"), (len(values), 1))
    rows[:, moved] = values
    return rows


def _chosen_rows(density: Density, against: Any, given: Any) -> tuple[str, dict[str, Array]]:
    """A legend's title, and rows of predictors by their labels: `given`, or a low, middle and high one."""
    named = positions(density.given_columns, against, 1, 1)
    if given is None:
        values = np.nanquantile(density.given[:, named[0]], [0.1, 0.5, 0.9], method="nearest")
        rows = _along(density, named[0], values)
    else:
        rows, named = read_given(given, density), list(range(len(density.given_columns)))
    title = plain(", ".join(density.given_columns[a] for a in named), 22)
    return title, {", ".join(f"{value:.6g}" for value in row[named]): row[np.newaxis] for row in rows}
