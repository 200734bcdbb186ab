"""Probabilities of a count: of components, or of modes."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from unmix.plots.picture import Picture
from unmix.plots.style import colour, ink, legend_above, plain
from unmix.results.fit import Fit
from unmix.results.text import probability


def draw_counts(
    ax: Axes, posterior: dict[int, float], label: str, rough: bool, prior: dict[int, float] | None = None
) -> None:
    shown = [count for count, p in posterior.items() if p >= 0.002]
    counts = range(1 if min(shown) < 8 else min(shown) - 2, max(4, max(shown) + 1) + 1)
    heights = [posterior.get(count, 0.0) for count in counts]
    ax.bar(counts, heights, 0.72, color=colour(0), label="posterior")
    best = int(np.argmax(heights))
    top = heights[best]
    if prior is not None:
        odds = [prior.get(count, 0.0) for count in counts]
        look = {"markerfacecolor": ax.get_facecolor(), "markersize": 4.5, "linewidth": 0.8}
        ax.plot(counts, odds, "o:", color=ink(), label="prior", clip_on=False, zorder=3, **look)  # type: ignore[arg-type]
        legend_above(ax)
        top = max(top, odds[best])
    above = {"xytext": (0, 4), "textcoords": "offset points", "ha": "center", "size": "small"}
    ax.annotate(plain(probability(heights[best], rough)), (counts[best], top), **above)  # type: ignore[arg-type]
    ax.xaxis.set_major_locator(MaxNLocator(8, integer=True, steps=[1, 2, 5, 10]))
    ax.set(xlabel=label, ylabel="probability", xlim=(counts[0] - 0.6, counts[-1] + 0.6))
    ax.set_ylim(0, max(ax.get_ylim()[1], 1.12 * top))


def draw_k(fit: Fit, ax: Axes) -> None:
    prior = None if fit.fuses_components else fit.prior_p_k
    draw_counts(ax, fit.p_k, f"number of {fit.noun}s", not fit.diagnostics.converged, prior)


K = Picture(draw_k, "The probability of each value of k.", (3.8, 3.2))
