"""One column of data as a histogram, whether its rows are exact, rounded, binned or censored."""

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import LogLocator, MaxNLocator, NullFormatter, StrMethodFormatter

from unmix.data.observations import Observations
from unmix.data.rounding import lattice_step
from unmix.numerics.arrays import Array, evenly
from unmix.plots.style import footnote, ink, plain
from unmix.results.text import counted

_MOST_BINS = 100
_MOST_FINE_BINS = 240  # where narrow components call for them
_MOST_LIMITS = 3  # of detection, each with a line of its own
_ROOM_BEYOND = 0.15  # of the axis, for the rows past such a limit
_MOST_TICKS = 600
_MOST_INTERVALS = 20_000
_MOST_SEARCHED = 20_000  # rows, for a rounding step
_ROUNDS = 200

Limits = tuple[float, float]


def bulk(values: Array, weights: Array | None = None) -> Limits:
    """The range of the values, without the few that are so far out that they would squash the rest."""
    is_finite = np.isfinite(values)
    values, weights = values[is_finite], None if weights is None else weights[is_finite]
    share = max(0.02, 1.01 / len(values)) if len(values) > 10 else 0.0
    low, high = np.quantile(values, [share, 1 - share], method="inverted_cdf", weights=weights)
    near = values[np.abs(values - (low + high) / 2) <= 1.75 * (high - low)] if high > low else values
    return float(near.min()), float(near.max())


def padded(limits: Limits, share: float = 0.06) -> Limits:
    low, high = limits
    margin = share * (high - low) or 0.05 * abs(low) or 1.0
    return low - margin, high + margin


def checked_limits(limits: Any, log: bool = False) -> Limits:
    ends = np.asarray(limits, float)
    if not (ends.shape == (2,) and (0 if log else -math.inf) < ends[0] < ends[1] < math.inf):
        raise ValueError(f"limits must be (low, high), finite{' and positive' * log}, not {limits!r}.")
    return float(ends[0]), float(ends[1])


def exact_rows(values: Array, counts: Array | None = None) -> Observations:
    """The rows of a column that have a value."""
    is_seen = ~np.isnan(values) if counts is None else ~np.isnan(values) & (counts > 0)
    seen = values[is_seen]
    return Observations(seen, seen, counts=None if counts is None else counts[is_seen])


@dataclass(frozen=True)
class Scale:
    """An axis of values. On a logarithmic one, densities are per tenfold change, so that areas are shares."""

    limits: Limits
    log: bool = False
    walls: Limits = (-math.inf, math.inf)  # no value could lie beyond these

    @classmethod
    def around(
        cls, rows: Observations, log: bool = False, walls: Limits = (-math.inf, math.inf), limits: Any = None
    ) -> "Scale":
        """The axis that shows the bulk of `rows` and stays within `walls`, unless `limits` are given."""
        if limits is not None:
            return cls(checked_limits(limits, log), log)
        scale = cls(walls, log)
        ends = scale.forward(rows.lower if rows.all_exact else np.append(rows.lower, rows.upper))
        if not np.isfinite(ends).any():
            raise ValueError("No value is positive, so the axis cannot be logarithmic. Leave out log.")
        weights = None if rows.counts is None else np.resize(rows.counts, len(ends))
        low, high = padded(bulk(ends, weights))
        below, above = (scale.forward(list(found)) for found in _detection_limits(rows))
        room = _ROOM_BEYOND * (high - low)
        low = np.min(below - room, where=below >= low, initial=low)
        high = np.max(above + room, where=above <= high, initial=high)
        low, high = np.clip(scale.back(np.array([low, high])), *walls)
        return cls((low, high), log, walls)

    def widened(self, limits: Limits) -> "Scale":
        """This axis, out to these limits and a little more where they lie beyond its own."""
        wide = np.clip(self.back(np.array(padded(tuple(self.forward(limits)), 0.03))), *self.walls)
        return replace(self, limits=tuple(np.where(np.equal(limits, self.limits), limits, wide)))

    def forward(self, values: Any) -> Array:
        with np.errstate(divide="ignore"):
            return np.log10(np.maximum(values, 0)) if self.log else np.asarray(values, float)

    def back(self, places: Array) -> Array:
        return 10.0**places if self.log else places

    def grid(self, count: int = 300) -> Array:
        """Even points just inside the limits, where a density may jump or be infinite."""
        low, high = self.forward(self.limits)
        return self.back(low + (high - low) * np.linspace(1e-3, 1 - 1e-3, count))

    def stretch(self, x: Array) -> Array:
        """The factor from a density of values to one along this axis."""
        return x * math.log(10) if self.log else np.ones(len(x))

    def apply(self, ax: Axes) -> None:
        if self.log:
            ax.set_xscale("log")
            low, high = self.forward(self.limits)
            if low > -4.5 and high < 5.5:  # plain numbers read better than powers
                is_short = high - low < 1
                subs = (1, 2, 5) if high - low < 3.2 else (1,)
                ax.xaxis.set_major_locator(MaxNLocator(6) if is_short else LogLocator(subs=subs))
                ax.xaxis.set_major_formatter(StrMethodFormatter("{x:g}"))
                ax.xaxis.set_minor_formatter(NullFormatter())
        ax.set_xlim(self.limits)


def draw_histogram(
    ax: Axes,
    rows: Observations,
    scale: Scale,
    *,
    bins: Any = None,
    whole: bool = False,
    label: str = "data",
    small: bool = False,
    detail: float = math.inf,
) -> float:
    """Draw the rows so that all of them, in view or not, have area 1. Returns the greatest height.

    `whole` says that the values are counts, and so that an interval includes both its ends. A `small`
    panel gets fewer bins, and no tick for each row. Bins are made as narrow as `detail` if they can be.
    """
    counts = np.ones(len(rows.lower)) if rows.counts is None else rows.counts
    lower, upper = (scale.forward(end) for end in (rows.lower - 0.5 * whole, rows.upper + 0.5 * whole))
    if scale.log:  # edges that meet but for rounding, as those of dilutions do
        lower, upper = lower.round(12), upper.round(12)
    is_exact = rows.lower == rows.upper
    values = scale.forward(rows.lower[is_exact])
    view = scale.forward(scale.limits)
    ends = _finite(np.unique([lower, upper])) if not is_exact.any() else np.empty(0)
    is_own = bins is None and 2 < len(ends) < 2 * _MOST_BINS
    is_own = is_own and bool(np.all(np.searchsorted(ends, upper) <= np.searchsorted(ends, lower, "right")))
    if bins is not None:
        edges = chosen_edges(bins, scale)
    elif is_own:
        edges = ends  # the data's own bins
    else:
        n = counts.sum() / (4 if small else 1) / (1 if is_exact.any() else 8)
        edges = _even_edges(values, counts[is_exact], n, view, whole and not scale.log, detail)
        edges = _within_sight(edges, lower, upper)
        low, high = scale.forward(scale.walls)
        edges = np.unique(np.clip(edges, low, np.nextafter(high, np.inf)))
    masses = _masses(edges, values, counts[is_exact], lower[~is_exact], upper[~is_exact], counts[~is_exact])
    heights = masses / np.diff(edges)
    look: dict[str, Any] = {"fill": True, "facecolor": ink(0.05), "edgecolor": ink(0.45), "linewidth": 0.7}
    ax.stairs(heights, scale.back(edges), label=label, zorder=1, **look)
    has_ticks = not (whole or is_own or small) and rows.n <= _MOST_TICKS
    if has_ticks and len(np.unique(values)) > counts[is_exact].sum() / 2:  # or they would show only rounding
        _rug(ax, rows.lower[is_exact], "|")
    below, above = ({}, {}) if whole or is_own else _detection_limits(rows)
    for found, word in ((below, "below"), (above, "above")):
        for limit, count in found.items():
            text = f"{count:,.0f} {word} {limit:.4g} ({count / rows.n:.0%})"
            text = f"limit at {limit:.4g}" if small else plain(text)  # one legend serves all small panels
            ax.axvline(limit, color=ink(0.7), linestyle="--", linewidth=0.9, label=text)
        if found:
            span = (scale.limits[0], min(found)) if word == "below" else (max(found), scale.limits[1])
            ax.axvspan(*span, facecolor=ink(0.04), edgecolor=ink(0.15), hatch="///", linewidth=0, zorder=0)
    if has_ticks and not above:
        _rug(ax, rows.lower[rows.upper == np.inf], ">", "censored")
    if has_ticks and not below:
        _rug(ax, rows.upper[rows.lower == -np.inf], "<", "censored below")
    if hidden := counts[(upper < view[0]) | (lower > view[1])].sum():
        footnote(ax, f"{counted(round(hidden), 'row')} out of view")
    return float(heights.max())


def _detection_limits(rows: Observations) -> tuple[dict[float, float], dict[float, float]]:
    """{limit: rows} for those known only to be below one, and above one, unless the limits are many."""

    def tally(is_past: Any, limits: Array) -> dict[float, float]:
        distinct, which = np.unique(limits[is_past], return_inverse=True)
        counts = np.bincount(which, None if rows.counts is None else rows.counts[is_past])
        return (
            dict(zip(distinct.tolist(), counts.tolist(), strict=True))
            if len(distinct) <= _MOST_LIMITS
            else {}
        )

    if not (rows.lower == rows.upper).any():
        return {}, {}
    return tally(rows.lower == -np.inf, rows.upper), tally(rows.upper == np.inf, rows.lower)


def _finite(values: Array) -> Array:
    return values[np.isfinite(values)]


def chosen_edges(bins: Any, scale: Scale) -> Array:
    if isinstance(bins, int | np.integer) and 0 < bins <= 100 * _MOST_BINS:
        return np.linspace(scale.forward(scale.limits[0]), scale.forward(scale.limits[1]), bins + 1)
    edges = scale.forward(np.asarray(bins, float))
    if not (edges.ndim == 1 and len(edges) > 1 and np.isfinite(edges).all() and (np.diff(edges) > 0).all()):
        raise ValueError(f"bins must be a count from 1 to 10,000 or increasing edges, not {bins!r}.")
    return edges


def _even_edges(values: Array, counts: Array, n: float, view: Array, whole: bool, detail: float) -> Array:
    """Bins that each hold the same number of the values that rounding allows, which avoids a false comb."""
    count = int(np.clip(5 * n ** (1 / 3), 8, _MOST_BINS))
    count = max(count, int(min(np.ptp(view) / detail, _MOST_FINE_BINS)))
    chosen = evenly(len(values), _MOST_SEARCHED)
    chosen = chosen[np.isfinite(values[chosen])]
    distinct, which = np.unique(values[chosen], return_inverse=True)
    ties = np.bincount(which, counts[chosen]).astype(float)
    step = 1.0 if whole else None
    if not whole and 2 < len(distinct) < ties.sum():
        step = lattice_step(distinct, ties)
    if step is None or step < np.ptp(view) / (20 * count):
        return np.linspace(view[0], view[1], count + 1)
    width = step * max(1, round(np.ptp(view) / count / step))
    origin = (0.0 if whole else distinct[len(distinct) // 2]) - step / 2
    first, last = (view - origin) / width
    return origin + width * np.arange(math.floor(first), math.ceil(last) + 1)


def _within_sight(edges: Array, lower: Array, upper: Array) -> Array:
    """The edges, cut off at a limit beyond which every row is censored, so that no shape can be seen."""
    ends = _finite(np.append(lower, upper))
    low = np.nextafter(ends.min(), -np.inf) if np.any(upper[lower == -np.inf] == ends.min()) else -np.inf
    high = np.nextafter(ends.max(), np.inf) if np.any(lower[upper == np.inf] == ends.max()) else np.inf
    half = np.diff(edges).min() / 2  # a sliver of a bin would be all noise
    inside = edges[(edges > low + half) & (edges < high - half)]
    cut = np.concatenate(
        [[low] * int(low + half >= edges[0]), inside, [high] * int(high - half <= edges[-1])]
    )
    return cut if len(inside) else edges


def _masses(edges: Array, values: Array, counts: Array, lower: Array, upper: Array, weights: Array) -> Array:
    """Each bin's share of the rows. An interval's weight is split among its bins in proportion to their
    shares, until those settle: the self-consistent estimate, which uses nothing from the fit."""
    tallied = np.bincount(np.searchsorted(edges, values, "right"), counts, len(edges) + 1).astype(float)
    total = counts.sum() + weights.sum()
    if len(weights) == 0:
        return tallied[1:-1] / total
    # Ends are measured in bins, with one more on either side for all that lies beyond.
    places = np.column_stack([np.interp(end, edges, np.arange(1, len(edges) + 1)) for end in (lower, upper)])
    places[lower < edges[0], 0], places[upper > edges[-1], 1] = 0, len(edges) + 1
    places, which = np.unique(np.round(places * 8) / 8, axis=0, return_inverse=True)
    weights, starts = np.bincount(which.ravel(), weights).astype(float), np.arange(len(edges) + 1)
    left, right = places[:, :1], np.maximum(places[:, 1:], places[:, :1] + 1e-3)
    overlap = np.clip(right - starts, 0, 1) - np.clip(left - starts, 0, 1)
    shares = np.ones(len(starts))
    for _ in range(max(10, min(_ROUNDS, _ROUNDS * _MOST_INTERVALS // overlap.size * 10))):
        shares = (tallied + shares * (weights / (overlap @ shares) @ overlap)) / total
    return shares[1:-1]


def _rug(ax: Axes, values: Array, marker: str, label: str | None = None) -> None:
    if len(values):
        look = {"color": ink(0.5), "markersize": 5, "markeredgewidth": 0.6, "fillstyle": "none"}
        place = {"transform": ax.get_xaxis_transform(), "linestyle": "none", "scaley": False, "scalex": False}
        ax.plot(values, np.full(len(values), 0.016), marker=marker, label=label, **look, **place)  # type: ignore[arg-type]
