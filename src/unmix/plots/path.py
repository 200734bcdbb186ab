"""The figure of a path over the power on the likelihood."""

import math
from typing import TYPE_CHECKING

import numpy as np
from matplotlib.axes import Axes

from unmix.plots.picture import Picture
from unmix.plots.style import colour, legend

if TYPE_CHECKING:
    from unmix.results.path import PowerPath

_MARKERS = "os^Dv"
_MOST_TICKS = 7


def pictures(path: "PowerPath") -> dict[str, Picture]:
    caption = (
        "The probability of each number of components as the power on the likelihood rises to give the data "
        "more say. A number that leads over a long stretch does not hang on the kernel's exact shape."
    )
    return {"path": Picture(_path, caption, (6.4, 3.7))}


def _path(path: "PowerPath", ax: Axes) -> None:
    powers, n = path.powers, path.fits[0].n
    places = np.where(powers > 0, powers, powers[powers > 0].min(initial=1) / 5)  # 0 has no logarithm
    is_shown = path.p_k.max(axis=0) >= min(0.1, path.p_k.max(axis=1).min())
    for j, (k, p) in enumerate(zip(path.ks[is_shown], path.p_k.T[is_shown], strict=True)):
        marker = _MARKERS[j % len(_MARKERS)]
        ax.plot(places, p, marker=marker, markersize=4, color=colour(j), label=f"k = {k}", clip_on=False)
    ax.set_xscale("log")
    rows = ax.secondary_xaxis("top")
    rows.set_xlabel("as if there were this many rows")
    marked = slice(None, None, -math.ceil(len(powers) / _MOST_TICKS))
    ax.set_xticks(places[marked], [f"{power:.2g}" for power in powers[marked]])
    rows.set_xticks(
        places[marked], [f"{float(f'{power * n:.3g}'):,.0f}" for power in powers[marked]], size="small"
    )
    for axes in (ax, rows):
        axes.tick_params(which="minor", length=0, labeltop=False, labelbottom=False)
    ax.set(xlabel="power on the likelihood", ylabel="probability", ylim=(0, 1.03))
    legend(ax, loc="center left", bbox_to_anchor=(1, 0.5))
