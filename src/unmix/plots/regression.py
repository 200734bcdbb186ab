"""The figures of a mixture of regressions."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes

from unmix.families.interface import Link
from unmix.numerics.arguments import interval_ends
from unmix.numerics.arrays import evenly
from unmix.plots.counts import K
from unmix.plots.estimate import BIC
from unmix.plots.histogram import Scale, padded
from unmix.plots.picture import Picture
from unmix.plots.style import colour, component_label, curve_with_band, dots, legend_above, plain
from unmix.plots.traces import TRACES
from unmix.plots.varying import weights_picture
from unmix.results.text import labelled

_POINTS = 100
_MOST_DOTS = 5000
_WIDE = 10  # the ratio of positive values, past which their axis is logarithmic


def pictures(result: Any) -> dict[str, Picture]:
    found, is_posterior = {}, hasattr(result, "draws")
    if result.design.terms:
        caption = "Each component's mean" + (f", with a {100 * result.level:g}% band" if is_posterior else "")
        caption += ". A row has the colour of its most probable component."
        if len(result.design.terms) > 1:
            caption += " The curves hold the other predictors at their median or commonest value."
        found["regressions"] = Picture(_regressions, caption, (5.6, 4.0))
    if result.weight_design.terms:
        found["weights"] = weights_picture(result)
    if not is_posterior:
        return found | ({"bic": BIC} if result.bic_by_k else {})
    return found | ({} if result.prior_k.family == "fixed" else {"k": K}) | {"traces": TRACES}


def _regressions(
    result: Any, ax: Axes, *, predictor: str | None = None, k: int | None = None, level: float | None = None
) -> None:
    design, rows = result.design, result.data
    name = predictor or next((term.name for term in design.terms if not term.levels), design.names[0])
    coded, place = design.along(name, result.coded, _POINTS), design.names.index(name)
    at, levels = coded[:, place], design.terms[place].levels
    has_band = level is not None and hasattr(result, "draws")
    mean, *band = result.mean_quantiles(coded, [0.5, *(interval_ends(level) if has_band else ())], k)
    is_ratio = result.predictor.kernel.link != Link.SHIFT and rows.side is not None
    shown, values = evenly(len(rows.lower), _MOST_DOTS), rows.values / (rows.side if is_ratio else 1)
    likeliest, weights = (
        result.kept_membership(k)[shown].argmax(axis=1),
        result.matching(k).weight.mean(axis=0),
    )
    for j in range(len(weights)):
        own, label = shown[likeliest == j], component_label(j, weights) or ""
        dots(ax, result.coded[own, place], values[own], colour(j))
        ends = [end[:, j] for end in band] or None
        if levels:
            ax.plot(at + 0.15, mean[:, j], "D", color=colour(j), label=label)
            if ends:
                ax.vlines(at + 0.15, *ends, color=colour(j))
        else:
            curve_with_band(ax, at, mean[:, j], ends, colour(j), label)
    if levels:
        ax.set_xticks(at, [plain(str(each)) for each in levels])
    kernel = result.predictor.kernel
    is_log = kernel.link == Link.SHIFT and kernel.on_log_scale and values.max() > _WIDE * values.min() > 0
    ratio = f" / {result.predictor.kernel.link.side_name}" * is_ratio
    ax.set(xlabel=plain(name), ylabel=plain(labelled(result)[0] + ratio))
    scale = Scale((values.min(), values.max()), bool(is_log))
    ax.set(
        yscale="log" if is_log else "linear",
        ylim=scale.back(np.array(padded(tuple(scale.forward(scale.limits))))),
    )
    legend_above(ax)
