"""The figures of a fit whose weights differ between samples, or follow predictors."""

from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from unmix.numerics.arrays import evenly
from unmix.plots import pictures_of
from unmix.plots.column import PlottedColumn, curve_points, finest_bin
from unmix.plots.histogram import draw_histogram
from unmix.plots.picture import Picture
from unmix.plots.style import colour, curve_with_band, legend_above, new_axes, plain
from unmix.results.text import labelled

if TYPE_CHECKING:
    from unmix.results.varying.base import VaryingFit
    from unmix.results.varying.samples import SamplesFit

_MOST_STACKED = 20  # samples
_MOST_NAMED = 40
_MOST_PANELS = 6  # predictors
_CURVE_DRAWS = 100
_WIDE = 10  # times the median, past which positive values crowd a linear axis


def pictures(fit: "VaryingFit") -> dict[str, Picture]:
    if fit.option == "weights_given":
        return {"weights": weights_picture(fit)} | pictures_of(fit.pooled)
    count = len(fit.labels)
    height = 1.2 + 0.22 * min(count, _MOST_NAMED)
    some = f" These are {_MOST_STACKED} of the {count:,} samples." * (count > _MOST_STACKED)
    found = {
        "samples": Picture(
            _stack,
            f"Each sample's data, under the common {fit.noun}s with that sample's weights.{some}",
            (6.4, 1.1 + 0.75 * min(count, _MOST_STACKED)),
            has_panels=True,
        ),
        "weights": Picture(_bars, f"Each sample's mean weights of the {fit.noun}s.", (5.6, height)),
        "distances": Picture(
            _distances,
            f"The share of one sample that would have to change {fit.noun} to match another.",
            (5.6, 4.8),
        ),
    }
    if not hasattr(fit.pooled, "matched") or fit.has_unequal_sizes:
        del found["samples"]
    return found | pictures_of(fit.pooled)


def weights_picture(result: Any) -> Picture:
    count = len(result.weight_design.names)
    caption = "Each weight against each predictor"
    caption += f", with a {100 * result.level:g}% band." if hasattr(result, "level") else "."
    caption += " The other predictors are at their median or commonest value." * (count > 1)
    if count == 1:
        return Picture(_profile, caption)
    return Picture(_profiles, caption, (8.4, 3.0 * ((min(count, _MOST_PANELS) + 1) // 2)), has_panels=True)


def _profiles(result: Any, figure: Figure, *, level: float | None = None) -> None:
    names = result.weight_design.names[:_MOST_PANELS]
    for place, name in enumerate(names, 1):
        _profile(result, new_axes(figure, (len(names) + 1) // 2, 2, place), predictor=name, level=level)


def _profile(result: Any, ax: Axes, *, predictor: str | None = None, level: float | None = None) -> None:
    design = result.weight_design
    name = predictor or design.names[0]
    values, weights, band = result.weight_profile(name, True, level)
    k, is_categorical = weights.shape[1], bool(design.terms[design.names.index(name)].levels)
    for j in range(k):
        ends = None if band is None else (band.lower[:, j], band.upper[:, j])
        if is_categorical:
            at = np.arange(len(values)) + 0.5 * (j - (k - 1) / 2) / k
            ax.plot(at, weights[:, j], "o", color=colour(j), label=str(j + 1), clip_on=False)
            if ends is not None:
                ax.vlines(at, *ends, color=colour(j))
        else:
            curve_with_band(ax, values, weights[:, j], ends, colour(j), str(j + 1))
    if is_categorical:
        ax.set_xticks(
            range(len(values)), [plain(str(value)) for value in values], rotation=90 * (len(values) > 6)
        )
    ax.set(xlabel=plain(name), ylabel="weight", ylim=(0, 1))
    ax.yaxis.set_major_formatter(PercentFormatter(1))
    legend_above(ax)


def _stack(fit: "SamplesFit", figure: Figure, *, log: bool | None = None, limits: Any = None) -> None:
    column = PlottedColumn(labelled(fit)[0], fit.pooled, fit.matched())
    values = fit.data.values
    if log is None and limits is None and not column.is_count and values.min() > 0:
        log = bool(values.max() > _WIDE * np.median(values)) or None
    scale, shown = column.scale(log, limits), evenly(len(fit.labels), _MOST_STACKED)
    x = curve_points(column, scale)
    densities = column.component_pdfs(x, _CURVE_DRAWS) * scale.stretch(x)
    densities /= column.matched.spaced(_CURVE_DRAWS).weight.mean(axis=0)[:, np.newaxis]
    seen, detail = np.ones(fit.k), 2 * finest_bin(column, scale)
    if fit.predictor.truncated:
        seen = np.asarray(np.trapezoid(densities, scale.forward(x)))
    for place, s in enumerate(shown.tolist()):
        ax, label = new_axes(figure, len(shown), 1, place + 1), fit.labels[s]
        weights, is_own = fit.weights_by_sample[label], fit.coded[:, 0] == s
        parts, tallest = densities * (weights / (weights @ seen))[:, np.newaxis], 0.0
        if is_own.any():
            rows = replace(fit.data, present=None).select(is_own)
            tallest = draw_histogram(ax, rows, scale, whole=column.is_count, small=True, detail=detail)
        names = [str(j + 1) for j in range(fit.k)]
        ax.stackplot(x, parts, colors=[colour(j) for j in range(fit.k)], alpha=0.6, linewidth=0, labels=names)
        scale.apply(ax)
        ax.set(yticks=[], ylim=(0, 1.05 * max(tallest, parts.sum(axis=0).max())))
        ax.set_ylabel(
            plain(f"{label} ({fit.sizes[s]:,.0f})", 18), rotation=0, ha="right", va="center", size="small"
        )
        ax.tick_params(which="both", labelbottom=place == len(shown) - 1)
        if place == 0:
            legend_above(ax)
    ax.set_xlabel(plain(column.name))


def _ticks(fit: "SamplesFit") -> tuple[list[int], list[str]]:
    places = evenly(len(fit.labels), _MOST_NAMED).tolist()
    return places, [plain(str(fit.labels[s])) for s in places]


def _bars(fit: "SamplesFit", ax: Axes) -> None:
    weights = fit.weight_draws.mean(axis=0)
    for j, (own, end) in enumerate(zip(weights.T, weights.cumsum(axis=1).T, strict=True)):
        thickness = 0.8 if len(own) <= _MOST_NAMED else 1.0
        ax.barh(range(len(own)), own, thickness, end - own, color=colour(j), label=str(j + 1))
    ax.set_yticks(*_ticks(fit), size="small")
    ax.set(xlabel="weight", xlim=(0, 1), ylim=(len(weights) - 0.5, -0.5))
    ax.xaxis.set_major_formatter(PercentFormatter(1))
    legend_above(ax)


def _distances(fit: "SamplesFit", ax: Axes) -> None:
    image = ax.imshow(fit.distances().median, vmin=0, cmap="viridis", interpolation="nearest")
    ax.set_xticks(*_ticks(fit), rotation=90, size="x-small")
    ax.set_yticks(*_ticks(fit), size="x-small")
    ax.figure.colorbar(image, ax=ax, label="distance", shrink=0.8)
