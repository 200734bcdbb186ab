"""The figures of a point estimate."""

from typing import TYPE_CHECKING, Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from unmix.plots import radial
from unmix.plots.column import PlottedColumn, draw_column
from unmix.plots.mixing import Atoms, draw_mixing
from unmix.plots.picture import Picture
from unmix.plots.style import colour
from unmix.results.text import labelled

if TYPE_CHECKING:
    from unmix.results.univariate.estimate import Estimate


def pictures(estimate: "Estimate") -> dict[str, Picture]:
    found = {
        "density": Picture(_density, "The data with the estimated density and its components."),
        "mixing": Picture(_mixing, "The estimated mixing measure: each component's place and weight."),
    }
    if estimate.bic_by_k:
        found["bic"] = BIC
    if radial.has_errors(_column(estimate)):
        found["radial"] = Picture(_radial, radial.CAPTION, radial.SIZE)
    return found


def _column(estimate: "Estimate") -> PlottedColumn:
    name = labelled(estimate)[0]
    return PlottedColumn(name, estimate, estimate.matched())


def _density(
    estimate: "Estimate",
    ax: Axes,
    *,
    components: bool = True,
    bins: Any = None,
    log: bool | None = None,
    limits: Any = None,
) -> None:
    draw_column(_column(estimate), ax, None, components, bins, log, limits)


def _mixing(estimate: "Estimate", ax: Axes, *, cumulative: bool = False, limits: Any = None) -> None:
    atoms = Atoms(estimate.weights[np.newaxis], estimate.atoms[np.newaxis])
    draw_mixing(_column(estimate), atoms, atoms, ax, cumulative, None, limits)


def _radial(estimate: "Estimate", ax: Axes, *, centre: float | None = None) -> None:
    radial.draw_radial(_column(estimate), ax, centre)


def _bic(estimate: "Estimate", ax: Axes) -> None:
    ks, bics = np.transpose(sorted(estimate.bic_by_k.items()))
    ax.plot(ks, bics - bics.min(), "o-", color=colour(0), clip_on=False)
    ax.set_yscale("symlog", linthresh=10)  # differences under 10 are the ones that leave doubt
    ax.set_yticks([0, 2, 6, *10.0 ** np.arange(1, 13)])
    ax.yaxis.set_major_formatter("{x:,.0f}")
    ax.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    ax.set(xlabel="number of components", ylabel="BIC above the least", ylim=(0, max(10, 1.5 * np.ptp(bics))))


BIC = Picture(_bic, "BIC for each number of components. Lower is better.", (3.8, 3.2))
