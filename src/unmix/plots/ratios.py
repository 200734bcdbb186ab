"""Counts out of unequal trials or exposures. Raw counts would show the sizes, so these are ratios."""

from dataclasses import replace
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from unmix.families.interface import Link
from unmix.plots.histogram import Scale, chosen_edges, draw_histogram, exact_rows
from unmix.plots.style import colour, component_label, ink, legend_above, plain
from unmix.results.univariate.column import ColumnResult
from unmix.results.univariate.matched import Matched

_SIZES = 60  # quantiles of the rows' sizes, that stand for them all
_DRAWS = 50
_BINS = (8, 40)


def draw_ratios(
    name: str, result: ColumnResult, matched: Matched, ax: Axes, components: bool, bins: Any, limits: Any
) -> None:
    """A histogram of the ratios, under the share of rows that the fit expects in each bin."""
    link, rows = result.predictor.kernel.link, result.data
    rows = rows.select(np.asarray(rows.side) > 0)
    sizes = np.asarray(rows.side)
    ratios = exact_rows(rows.lower / sizes, rows.counts)
    scale = Scale.around(ratios, False, (0, 1 + 1e-9 if link == Link.LOG_ODDS else np.inf), limits)
    edges = chosen_edges(int(np.clip(3 * np.cbrt(rows.n), *_BINS)) if bins is None else bins, scale)
    draw_histogram(ax, ratios, scale, bins=edges, small=True)

    levels = (np.arange(_SIZES) + 0.5) / _SIZES
    typical = np.quantile(sizes, levels, method="inverted_cdf", weights=rows.counts)
    matched, parts = matched.spaced(_DRAWS), np.zeros((len(edges) - 1, matched.k))
    for size, repeats in zip(*np.unique(typical, return_counts=True), strict=True):
        tops = np.ceil(edges * size - 1e-10) - 1  # the greatest count whose ratio is below each edge
        below = replace(matched, predictor=matched.predictor.with_side(float(size))).cdf(tops)
        parts += np.diff((below * matched.weight).mean(axis=1), axis=0) * repeats / _SIZES
    parts /= np.diff(edges)[:, np.newaxis]
    ax.stairs(parts.sum(axis=1), edges, color=ink(), linewidth=1.6, label="fit", zorder=3)
    for j, part in enumerate(parts.T if components and matched.k > 1 else ()):
        label = component_label(j, matched.weight.mean(axis=0))
        ax.stairs(part, edges, color=colour(j), linewidth=1.2, label=label, zorder=2)
    scale.apply(ax)
    ax.set(xlabel=plain(f"{name} / {link.side_name}"), ylabel="density")
    legend_above(ax)
