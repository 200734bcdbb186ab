"""Small multiples: the same figure of several results, on common axes."""

import math
from collections.abc import Mapping
from typing import Any

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from unmix.families.interface import Link
from unmix.plots import pictures_of
from unmix.plots.style import FreeFigure, new_axes, plain
from unmix.results.result import Result

_PANEL = (4.6, 2.5)  # inches
_SHARED_ENTRIES = ("data", "fit")


def small_multiples(results: Mapping[str, Result], kind: str | None, options: dict[str, Any]) -> Figure:
    """A panel for each result, under its label."""
    across = 1 if len(results) <= 3 else 2 if len(results) <= 8 else math.ceil(math.sqrt(len(results) * 0.6))
    down = math.ceil(len(results) / across)
    figure = FreeFigure((max(_PANEL[0] * across, 5.6), _PANEL[1] * down), layout="constrained")
    axes = [new_axes(figure, down, across, place + 1) for place in range(len(results))]
    pictures = pictures_of(next(iter(results.values())))
    kind = kind or next(name for name, picture in pictures.items() if not picture.has_panels)
    if kind == "density" and all(hasattr(result, "log_span") for result in results.values()):
        options = {"log": all(map(_suits_logs, results.values()))} | options  # or each would choose its own
    for ax, (label, result) in zip(axes, results.items(), strict=True):
        result.plot(kind, ax=ax, **options)
        _label(ax, label)
    if kind != "radial":
        ends = [end for ax in axes for end in ax.get_xlim()]
        for ax in axes:
            ax.set_xlim(min(ends), max(ends))
    return figure


def _suits_logs(result: Any) -> bool:
    kernel = result.predictor.kernel
    return kernel.link == Link.SHIFT and (kernel.on_log_scale or result.log_span is not None)


def _label(ax: Axes, label: str) -> None:
    """The label takes the legend's place above the panel. Only the components' entries stay, beside it."""
    ax.set_title(plain(label), loc="left", size="medium", weight="bold")
    if old := ax.get_legend():
        old.remove()
    entries = zip(*ax.get_legend_handles_labels(), strict=True)
    own = [(handle, text) for handle, text in entries if text not in _SHARED_ENTRIES and "band" not in text]
    if own:
        look = {"frameon": False, "fontsize": "x-small", "handlelength": 1.2, "ncols": 1 + len(own) // 7}
        ax.legend(
            *zip(*own, strict=True),
            loc="upper left",
            bbox_to_anchor=(1.12 if ax.name == "polar" else 1, 1),
            **look,
        )
