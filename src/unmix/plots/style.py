"""The look that the figures share. It follows Matplotlib's settings, and changes none of them."""

import io
import math
import re
import textwrap
from collections.abc import Sequence
from typing import Any

from matplotlib import rcParams, rcParamsDefault
from matplotlib.axes import Axes
from matplotlib.colors import to_rgba
from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties
from matplotlib.transforms import offset_copy
from numpy.typing import ArrayLike

from unmix.numerics.arrays import Array
from unmix.results.text import printable

# Okabe and Ito's colours, which colour-blind readers can tell apart, with a darker yellow; then Tol's.
_COLOURS = (
    "#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#7A5195", "#8C7A00",
    "#882255", "#44AA99", "#332288", "#661100",
)  # fmt: skip
_LONGEST_LABEL = 90


class FreeFigure(Figure):
    """A figure that pyplot does not hold, so it opens no window and is freed like any other object."""

    def show(self, warn: bool = True) -> None:
        """Hand the figure to pyplot, and show it."""
        from matplotlib import pyplot

        pyplot.figure(self)
        pyplot.show()

    def _repr_png_(self) -> tuple[bytes, dict[str, int]]:
        """Notebooks know how to show a Figure only once pyplot has made one."""
        content = io.BytesIO()
        self.savefig(content, format="png", dpi=2 * self.dpi)
        return content.getvalue(), {"width": round(self.bbox.width)}


def colour(index: int) -> str:
    """The colour of a component or a chain. A colour cycle that the user has set takes precedence."""
    is_default = rcParams["axes.prop_cycle"] == rcParamsDefault["axes.prop_cycle"]
    return _COLOURS[index % len(_COLOURS)] if is_default else f"C{index}"


def ink(opacity: float = 0.9) -> tuple[float, float, float, float]:
    """The colour of text, so that a dark style works too."""
    return to_rgba(rcParams["text.color"], opacity)


def plain(text: str, width: int = 50) -> str:
    """Text that Matplotlib shows as it is, rather than as mathematics or LaTeX."""
    text = printable(text)
    text = text if len(text) <= _LONGEST_LABEL else text[: _LONGEST_LABEL - 3] + "..."
    text = textwrap.fill(text, width)
    if rcParams["text.usetex"]:
        return re.sub(r"[\\{}$&#^_~%<>|]", lambda found: rf"\texttt{{\char{ord(found[0])}{{}}}}", text)
    return text.replace("$", r"\$") if rcParams["text.parse_math"] else text


def new_axes(figure: Figure, *place: Any, **options: Any) -> Axes:
    ax = figure.add_subplot(*place, **options)
    ax.spines[["top", "right"]].set_visible(False)
    return ax


def side_by_side(figure: Figure, ratio: float) -> tuple[Axes, Axes]:
    """Two panels, the left one `ratio` times as wide as the right."""
    grid = figure.add_gridspec(1, 2, width_ratios=[ratio, 1], wspace=0.05)
    return new_axes(figure, grid[0]), new_axes(figure, grid[1])


def legend(ax: Axes, **options: Any) -> None:
    defaults = {"frameon": False, "fontsize": "small", "title_fontsize": "small", "handlelength": 1.5}
    ax.legend(**defaults | {"loc": "best"} | options)


def legend_above(ax: Axes) -> None:
    """A legend that can hide nothing, read across in as few rows as fit."""
    handles, labels = ax.get_legend_handles_labels()
    if not labels:
        return
    ticks = ax.yaxis.get_major_formatter()
    ticks.format_ticks(list(ax.get_yticks()))
    size = FontProperties(size="small").get_size_in_points()
    lift = 1.6 * size if ticks.get_offset() else 2  # clear of a factor such as 1e9
    needed = sum(size * (2.8 + 0.58 * len(label)) for label in labels)
    room = ax.bbox.width * 72 / ax.figure.dpi
    rows = 1 if needed < 1.2 * room else math.ceil(needed / room)
    across = math.ceil(len(labels) / rows)
    order = sorted(range(len(labels)), key=lambda place: place % across)  # Matplotlib fills by column
    legend(
        ax,
        handles=[handles[place] for place in order],
        labels=[labels[place] for place in order],
        loc="lower left",
        bbox_to_anchor=(0, 1),
        bbox_transform=offset_copy(ax.transAxes, ax.get_figure(root=True), 0, lift, "points"),
        ncols=across,
        borderaxespad=0,
        columnspacing=1.0,
        handlelength=1.3,
        handletextpad=0.5,
    )


def title(figure: Figure, text: str, **look: Any) -> None:
    """A line at the top left, above any that the figure already has."""
    lines = [plain(text, round(12 * figure.get_figwidth())), *filter(None, [figure.get_suptitle()])]
    figure.suptitle("\n".join(lines), x=0.01, ha="left", size="medium", weight="bold", **look)


def footnote(ax: Axes, text: str) -> None:
    ax.text(1, 1, plain(text), transform=ax.transAxes, ha="right", va="top", size="x-small", color=ink(0.65))


def component_label(index: int, weights: Sequence[float] | Array) -> str | None:
    """A component's number and weight. Of very many, only the heaviest are named."""
    weight = weights[index]
    if sum(other > weight for other in weights) >= len(_COLOURS):
        return None
    return plain(f"{index + 1}: {weight:.{0 if weight >= 0.0095 else 1}%}")


def band_label(level: float | None) -> str | None:
    return None if level is None else plain(f"{100 * level:g}% band")


def curve_with_band(
    ax: Axes, x: ArrayLike, curve: ArrayLike, band: Any, tint: Any, label: str, of_band: str | None = None
) -> None:
    ax.plot(x, curve, color=tint, linewidth=1.6, label=label, zorder=3)
    if band is not None:
        ax.fill_between(x, *band, facecolor=tint, alpha=0.17, linewidth=0, label=of_band, zorder=1.5)


def dots(ax: Axes, x: Any, y: Any, tint: Any, **options: Any) -> None:
    """Rows as points, smaller and fainter the more there are. Many are drawn as pixels in a vector file."""
    count = max(len(x), 1)
    look = {"s": min(16, max(3, 220 / count**0.5)), "alpha": min(0.8, max(0.3, 18 / count**0.5))}
    ax.scatter(x, y, color=tint, linewidths=0, rasterized=count > 1000, **look | options)
