"""Each chain's draws in order."""

from typing import Any

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from unmix.numerics.arrays import evenly
from unmix.plots.picture import Picture
from unmix.plots.style import colour, ink, new_axes, plain

_USUAL = ("k", "occupied", "log_likelihood", "noise", "length_scale", "departure")
_MOST_POINTS = 400


def draw_traces(result: Any, figure: Figure, *, names: list[str] | None = None) -> None:
    scalars = {name: values for name, values in vars(result.draws).items() if values.ndim == 2}
    names = [name for name in _USUAL if name in scalars] if names is None else np.atleast_1d(names).tolist()
    if not names or set(names) - scalars.keys():
        raise ValueError(f"names must be among {', '.join(scalars)}, not {names!r}.")
    diagnostics, axes = result.diagnostics, []  # type: ignore[var-annotated]
    for row, name in enumerate(names):
        ax = new_axes(figure, len(names), 1, row + 1, sharex=axes[0] if axes else None)
        axes.append(ax)
        chains = scalars[name]
        shown = evenly(chains.shape[1], _MOST_POINTS)
        is_count = chains.dtype.kind == "i"
        for index, chain in enumerate(chains):
            apart = is_count * 0.07 * (index - (len(chains) - 1) / 2)  # or equal counts would hide each other
            ax.plot(shown, chain[shown] + apart, color=colour(index), linewidth=0.6, alpha=0.75)
        if is_count:
            ax.yaxis.set_major_locator(MaxNLocator(4, integer=True, min_n_ticks=1))
        if name in diagnostics.ess_of:
            figures = (
                f"{diagnostics.ess_of[name]:,.0f} effective draws, R-hat {diagnostics.rhat_of[name]:.3f}"
            )
            ax.set_title(figures, loc="right", size="small", color=ink(0.65), pad=2)
        ax.set_ylabel(plain(name.replace("_", " ")))
        ax.margins(x=0)
        ax.tick_params(labelbottom=row == len(names) - 1)
    axes[-1].set_xlabel("draw")
    figure.align_ylabels(axes)


TRACES = Picture(
    draw_traces,
    "The draws in order, with a colour for each chain. Chains that agree overlap, and show no trend.",
    (7.0, 4.4),
    has_panels=True,
)
