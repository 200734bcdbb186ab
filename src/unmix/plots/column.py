"""One column's data under the density of a mixture and its components."""

import math
from dataclasses import dataclass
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
from unmix.plots.style import band_label, colour, curve_with_band, ink, legend_above, plain
from unmix.results.univariate.mixtures import Mixtures
from unmix.results.univariate.predictive import Predictor

_DRAWS = 1000
_SIDES = 12
_MOST_NAMED = 6
_MOST_MARKED = 60  # whole numbers, each with a marker of its own


@dataclass(frozen=True)
class Column:
    """What a posterior and a point estimate have in common.

    `predictive` are the draws as a new row meets them, and `lined_up` those with the reported k.
    """

    name: str
    rows: Observations
    predictor: Predictor
    draws: Mixtures
    predictive: Mixtures
    lined_up: Mixtures

    @property
    def is_count(self) -> bool:
        return self.predictor.kernel.link != Link.SHIFT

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
        low, high = self.predictor.truncated or (-math.inf, math.inf)
        low = max(low, 0.0) if kernel.on_log_scale or self.is_count else low
        if (
            limits is None
            and rows.lower.min() == rows.upper.max()
            and not (self.is_count or kernel.on_log_scale)
        ):
            reach = 4 * math.hypot(np.median(self.lined_up.spread), self.predictor.side)
            limits = None if log else (rows.lower[0] - reach, rows.lower[0] + reach)
        scale = Scale.around(rows, bool(log), (low, high), limits)
        if self.is_count and limits is None:
            return Scale((math.ceil(scale.limits[0]) - 0.5, math.floor(scale.limits[1]) + 0.5))
        return scale

    def densities(self, mixtures: Mixtures, x: Array, apart: bool = False) -> Array:
        """Points x mixtures (x components, if `apart`), averaged over the rows' errors or trials."""
        predictors = [self.predictor]
        if self.rows.side is not None:
            sides = np.quantile(
                working_side(self.predictor.kernel, self.rows),
                (np.arange(_SIDES) + 0.5) / _SIDES,
                method="inverted_cdf",
                weights=self.rows.counts,
            )
            predictors = [self.predictor.with_side(side) for side in sides.tolist()]
        total: Any = 0.0
        for predictor in dict.fromkeys(predictors):
            seen = predictor.seen(mixtures)
            density = np.exp(predictor.logpdf(seen.apart() if apart else seen, x))
            total = total + density * (predictors.count(predictor) / len(predictors))
        return np.reshape(total, (len(x), *mixtures.weight.shape[: 1 + apart]))


def draw_column(
    column: Column, ax: Axes, level: float | None, components: bool, bins: Any, log: bool | None, limits: Any
) -> None:
    scale = column.scale(log, limits)
    x = _points(column, scale)
    stretch = scale.stretch(x)
    tallest = draw_histogram(ax, column.rows, scale, bins=bins, whole=column.is_count)
    most = _DRAWS if column.rows.side is None else _DRAWS // 4
    drawn = column.densities(column.predictive.spaced(most), x) * stretch[:, np.newaxis]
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
    weights = column.lined_up.weight.mean(axis=0)
    if components and len(weights) > 1:
        parts = column.densities(column.lined_up.spaced(most // 4), x, apart=True).mean(axis=1).T * stretch
        for j, (part, weight) in enumerate(zip(parts, weights, strict=True)):
            label = component_label(j, weight) if len(weights) <= _MOST_NAMED else None
            ax.plot(
                x, part, ".-" if is_marked else "-", color=colour(j), linewidth=1.2, markersize=4, label=label
            )
            ax.fill_between(x, part, facecolor=colour(j), alpha=0.0 if is_marked else 0.16, linewidth=0)
    scale.apply(ax)
    highest = np.max(curve if band is None else band[1])
    ax.set_ylim(0, 1.06 * max(tallest, min(highest, 2.5 * tallest)) or None)
    ax.set_xlabel(plain(column.name))
    ax.set_ylabel("probability" if column.is_count else "density per decade" if scale.log else "density")
    legend_above(ax)


def component_label(index: int, weight: float) -> str:
    return plain(f"{index + 1}: {weight:.{0 if weight >= 0.0095 else 1}%}")


def _points(column: Column, scale: Scale) -> Array:
    """An even grid, with more points wherever a component is too narrow for it."""
    low, high = scale.limits
    if column.is_count:
        return np.unique(np.round(np.linspace(math.ceil(low), math.floor(high), 300)))
    location, spread = (np.median(values, axis=0)[:, np.newaxis] for values in column.lined_up[1:])
    near = location + spread * np.linspace(-4, 4, 33)
    near = np.exp(np.minimum(near, 700)) if column.predictor.kernel.on_log_scale else near
    with np.errstate(invalid="ignore"):
        near = near[np.ptp(scale.forward(near), axis=1) < np.ptp(scale.forward(scale.limits)) / 8]
    return np.union1d(scale.grid(), near[(near > low) & (near < high)])
