"""Latent classes in several columns: their profiles, and the rows of two columns by class."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from unmix.families.interface import Link
from unmix.models.latent_class.indicators import Category, Count
from unmix.numerics.arrays import Array, evenly
from unmix.plots.style import colour, component_label, dots, ink, legend_above, plain
from unmix.results.asked import places_of
from unmix.results.latent_class.summary import entry
from unmix.results.text import labelled

_DODGE = 0.3  # of the room between two ticks, over which the classes are spread
_UPRIGHT_CHARACTERS = 60  # in all the labels, beyond which they are turned
_MOST_DOTS = 20_000


def draw_profiles(result: Any, ax: Axes, *, k: int | None = None, level: float | None = None) -> None:
    """A probability is drawn as it is. Any other mean is scaled so that its column runs from 0 to 1."""
    components, ticks, is_scaled = _components(result, k, level), [], False
    for a, indicator in enumerate(result.indicators):
        if isinstance(indicator, Category) and not (indicator.is_ordinal and len(indicator.labels) > 2):
            for label in indicator.labels[len(indicator.labels) == 2 :]:
                ticks.append((f"{indicator.name} = {label}", ("categories", indicator.name, label), 0.0, 1.0))
        elif indicator.kernel.link == Link.LOG_ODDS:
            ticks.append((indicator.name, ("mean", a), 0.0, 1.0))  # type: ignore[arg-type]
        else:
            values = indicator.scores if isinstance(indicator, Category) else _shown(result, a)
            ticks.append((indicator.name, ("mean", a), np.nanmin(values), np.nanmax(values)))  # type: ignore[arg-type]
            is_scaled = True
    names, paths, low, high = zip(*ticks, strict=True)
    places, weights = np.arange(len(ticks)), [component.weight for component in components]
    width = np.subtract(high, low) + np.equal(high, low)
    for j, component in enumerate(components):
        means, intervals = zip(*(entry(component, *path) for path in paths), strict=True)
        x = places + _DODGE * ((j + 0.5) / len(components) - 0.5)
        look: dict[str, Any] = {"color": colour(j), "linewidth": 1.2}
        ax.plot(
            x, np.subtract(means, low) / width, "o-", markersize=4, label=component_label(j, weights), **look
        )
        if level and intervals[0]:
            ax.vlines(x, *(np.transpose(intervals) - low) / width, alpha=0.5, **look)
    is_turned = sum(map(len, names)) > _UPRIGHT_CHARACTERS
    ax.set_xticks(places, [plain(name) for name in names], rotation=90 * is_turned, size="small")
    ax.set(ylim=(-0.03, 1.03), ylabel="probability" + ", or mean within the range" * is_scaled)
    legend_above(ax)


def draw_scatter(
    result: Any, ax: Axes, *, k: int | None = None, columns: Sequence[str | int] | None = None
) -> None:
    """Counts are divided by their trials or exposure. A cross marks each component's mean."""
    places = numeric_places(result)[:2] if columns is None else places_of(columns, result.columns)
    if len(places) != 2 or set(places) - set(numeric_places(result)):
        raise ValueError(f"columns must name two columns that are not categories, not {columns!r}.")
    components, rows = _components(result, k, None), np.flatnonzero(result.rows.counts > 0)
    rows = rows[evenly(len(rows), _MOST_DOTS)]
    labels, weights = result.partition(k=k).labels[rows], [component.weight for component in components]
    dots(ax, *(_shown(result, a)[rows] for a in places), [colour(j) for j in labels])  # type: ignore[call-arg]
    for j, component in enumerate(components):
        ax.plot([], [], "o", color=colour(j), markersize=4, label=component_label(j, weights))
        ax.plot(*(component.mean[a] for a in places), "+", color=ink(), markersize=8)
    for a, axis in zip(places, (ax.xaxis, ax.yaxis), strict=True):
        link = result.indicators[a].kernel.link
        is_ratio = link != Link.SHIFT and (result.rows.side[:, a] != 1).any()
        axis.set_label_text(plain(labelled(result)[a] + f" / {link.side_name}" * bool(is_ratio)))
    legend_above(ax)


def numeric_places(result: Any) -> list[int]:
    return [a for a, indicator in enumerate(result.indicators) if not isinstance(indicator, Category)]


def _shown(result: Any, a: int) -> Array:
    """A column on the scale of its means."""
    values, indicator = result.rows.values[:, a], result.indicators[a]
    if isinstance(indicator, Count):
        return values / result.rows.side[:, a]
    return values % indicator.period if hasattr(indicator, "period") else values


def _components(result: Any, k: int | None, level: float | None) -> list[Any]:
    if hasattr(result, "components_for"):
        return result.components_for(result.k if k is None else k, level)
    result.classes(k)
    return result.components
