"""One column's data under the density of a mixture and its components."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from unmix.data.observations import Observations
from unmix.data.working import working_side
from unmix.families.interface import Link
from unmix.numerics.arguments import interval_ends
from unmix.numerics.arrays import Array
from unmix.plots.histogram import Scale, bulk, draw_histogram
from unmix.plots.ratios import draw_ratios
from unmix.plots.style import band_label, colour, component_label, curve_with_band, ink, legend_above, plain
from unmix.results.univariate.column import ColumnResult
from unmix.results.univariate.matched import Matched
from unmix.results.univariate.predictive import Predictor

_DRAWS = 1000
_SIDES = 12
_ROWS_FOR_BINS = 20
_SPIKE = 10  # times the tallest bar
_MOST_MARKED = 60  # whole numbers, each with a marker of its own


@dataclass(frozen=True)
class PlottedColumn:
    """What a posterior and a point estimate have in common. `matched` has the reported components."""

    name: str
    result: ColumnResult
    matched: Matched

    @property
    def rows(self) -> Observations:
        return self.result.data

    @property
    def predictor(self) -> Predictor:
        return self.result.predictor

    @property
    def is_count(self) -> bool:
        return self.predictor.kernel.link != Link.SHIFT

    @property
    def shows_ratios(self) -> bool:
        return self.result.has_unequal_sizes and self.rows.all_exact and not self.predictor.truncated

    def scale(self, log: bool | None = None, limits: Any = None) -> Scale:
        kernel, rows = self.predictor.kernel, self.rows
        if self.is_count and log:
            raise ValueError("log has no meaning for counts, which may be 0. Leave it out.")
        if log is None and kernel.on_log_scale and not self.is_count:
            ends = np.append(rows.lower, rows.upper)
            low, high = bulk(np.log(ends[ends > 0]))
            # Other positive kernels are familiar on a linear axis, so they need a wider range to leave it.
            log = high - low > math.log(10 if kernel.name == "lognormal" else 1000) and (
                limits is None or np.min(limits) > 0
            )
        if log is None and self.result.log_span:
            log = limits is None or np.min(limits) > 0
        low, high = self.predictor.truncated or (-math.inf, math.inf)
        low = max(low, 0.0) if kernel.on_log_scale or self.is_count else low
        if (
            limits is None
            and rows.lower.min() == rows.upper.max()
            and not (self.is_count or kernel.on_log_scale)
        ):
            reach = np.ptp(self.matched.around(np.array([0.0, 4.0])), axis=1).max()
            limits = None if log else (rows.lower[0] - reach, rows.lower[0] + reach)
        scale = Scale.around(rows, bool(log), (low, high), limits)
        if limits is None:
            scale = scale.widened(self.matched.span(rows, scale.limits, scale.log))
        if self.is_count and limits is None:
            return Scale((math.ceil(scale.limits[0]) - 0.5, math.floor(scale.limits[1]) + 0.5))
        return scale

    def pdf_draws(self, x: Array, most: int) -> Array:
        """Points x draws."""
        return self._over_rows(lambda side: self.result.pdf_draws(x, most, side))

    def component_pdfs(self, x: Array, most: int) -> Array:
        """Components x points: weight x density."""

        def given(side: float | None) -> Array:
            predictor = self.predictor.with_side(side) if side else self.predictor
            return np.exp(replace(self.matched, predictor=predictor).spaced(most).logpdf(x)).mean(axis=1).T

        return self._over_rows(given)

    def _over_rows(self, density: Callable[[float | None], Array]) -> Array:
        """The mean of a density over the rows' errors, exposures or trials."""
        if self.rows.side is None:
            return density(None)
        sides = np.quantile(
            working_side(self.predictor.kernel, self.rows),
            (np.arange(_SIDES) + 0.5) / _SIDES,
            method="inverted_cdf",
            weights=self.rows.counts,
        )
        sides, repeats = np.unique(np.maximum(sides, 1e-300), return_counts=True)
        return np.average([density(side) for side in sides.tolist()], axis=0, weights=repeats)


def draw_column(
    column: PlottedColumn,
    ax: Axes,
    level: float | None,
    components: bool,
    bins: Any,
    log: bool | None,
    limits: Any,
) -> None:
    if column.shows_ratios and not log:
        draw_ratios(column.name, column.result, column.matched, ax, components, bins, limits)
        return
    scale = column.scale(log, limits)
    x = curve_points(column, scale)
    stretch = scale.stretch(x)
    tallest = draw_histogram(
        ax, column.rows, scale, bins=bins, whole=column.is_count, detail=finest_bin(column, scale)
    )
    most = _DRAWS if column.rows.side is None else _DRAWS // 4
    drawn = column.pdf_draws(x, most) * stretch[:, np.newaxis]
    curve, band = (
        drawn.mean(axis=1),
        None if level is None else np.quantile(drawn, interval_ends(level), axis=1),
    )
    is_marked = column.is_count and len(x) <= _MOST_MARKED
    if is_marked:
        ax.plot(x, curve, "o", color=ink(), markersize=3.5, label="fit", zorder=3, clip_on=False)
        if level is not None and band is not None:
            ax.vlines(
                x, *band, color=ink(), linewidth=1.1, label=plain(f"{100 * level:g}% interval"), zorder=3
            )
        ax.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    else:
        curve_with_band(ax, x, curve, band, ink(), "fit", band_label(level))
    weights = column.matched.weight.mean(axis=0)
    if components and len(weights) > 1:
        parts = column.component_pdfs(x, most // 4) * stretch
        for j, part in enumerate(parts):
            label = component_label(j, weights)
            ax.plot(
                x, part, ".-" if is_marked else "-", color=colour(j), linewidth=1.2, markersize=4, label=label
            )
            ax.fill_between(x, part, facecolor=colour(j), alpha=0.0 if is_marked else 0.16, linewidth=0)
    scale.apply(ax)
    # A peak is shown whole. Only its band, a spike on tied values or a pole at an edge may be cut.
    peak = curve[1:-1][(curve[1:-1] >= curve[:-2]) & (curve[1:-1] >= curve[2:])].max(initial=0)
    peak *= peak < _SPIKE * tallest
    highest = np.max(curve if band is None else band[1])
    ax.set_ylim(0, 1.06 * max(tallest, min(highest, max(2.5 * tallest, 1.5 * peak))) or None)
    ax.set_xlabel(plain(column.name))
    ax.set_ylabel("probability" if column.is_count else "density per decade" if scale.log else "density")
    legend_above(ax)


def finest_bin(column: PlottedColumn, scale: Scale) -> float:
    """The width of bin, along the axis, that would show each component that has rows enough."""
    rows = column.rows.n * column.matched.weight.mean(axis=0)
    with np.errstate(invalid="ignore"):
        sd = np.ptp(scale.forward(column.matched.around(np.array([-0.5, 0.5]))), axis=1)
    widths = 3.5 * sd / np.cbrt(rows)  # Scott's rule
    return float(
        np.min(np.maximum(widths, sd / 2), where=(rows >= _ROWS_FOR_BINS) & (sd > 0), initial=math.inf)
    )


def curve_points(column: PlottedColumn, scale: Scale) -> Array:
    """An even grid, with more points wherever a component is too narrow for it."""
    low, high = scale.limits
    if column.is_count:
        return np.unique(np.round(np.linspace(math.ceil(low), math.floor(high), 300)))
    near = column.matched.around(np.linspace(-4, 4, 33))
    with np.errstate(invalid="ignore"):
        near = near[np.ptp(scale.forward(near), axis=1) < np.ptp(scale.forward(scale.limits)) / 8]
    return np.union1d(scale.grid(), near[(near > low) & (near < high)])
