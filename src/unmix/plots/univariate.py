"""The figures of a fit to one column."""

from typing import TYPE_CHECKING, Any

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from unmix.plots import radial
from unmix.plots.column import PlottedColumn, draw_column
from unmix.plots.counts import K, draw_k
from unmix.plots.mixing import Atoms, draw_mixing
from unmix.plots.picture import Picture
from unmix.plots.style import side_by_side, title
from unmix.plots.traces import TRACES
from unmix.results.text import labelled
from unmix.results.wording import answer

if TYPE_CHECKING:
    from unmix.results.univariate.fit import UnivariateFit


def pictures(fit: "UnivariateFit") -> dict[str, Picture]:
    caption = f"The data with the fitted density, averaged over k, and its {100 * fit.level:g}% band."
    caption += f" The coloured curves are the {fit.k} {fit.noun}s." * (fit.k > 1)
    found = {
        "overview": Picture(_overview, f"Left: {caption} Right: {K.caption}", (8.4, 3.8), has_panels=True),
        "density": Picture(_density, caption),
        "k": K,
        "mixing": Picture(
            _mixing,
            "The posterior of the mixing measure. Each dot is one component in one draw, so a tight cloud "
            "is a well-determined component. The stems are the reported ones.",
        ),
        "radial": Picture(_radial, radial.CAPTION, radial.SIZE),
        "traces": TRACES,
    }
    if fit.prior_k.family == "fixed":
        del found["overview"], found["k"]
    if not radial.has_errors(_column(fit, None)):
        del found["radial"]
    return found


def _column(fit: "UnivariateFit", k: int | None) -> PlottedColumn:
    name = labelled(fit)[0]
    return PlottedColumn(name, fit, fit.matched(k))


def _overview(
    fit: "UnivariateFit",
    figure: Figure,
    *,
    k: int | None = None,
    level: float | None = None,
    components: bool = True,
    bins: Any = None,
    log: bool | None = None,
    limits: Any = None,
) -> None:
    left, right = side_by_side(figure, 2.5)
    draw_column(_column(fit, k), left, level, components, bins, log, limits)
    draw_k(fit, right)
    title(figure, answer(fit))


def _density(
    fit: "UnivariateFit",
    ax: Axes,
    *,
    k: int | None = None,
    level: float | None = None,
    components: bool = True,
    bins: Any = None,
    log: bool | None = None,
    limits: Any = None,
) -> None:
    draw_column(_column(fit, k), ax, level, components, bins, log, limits)


def _mixing(
    fit: "UnivariateFit", ax: Axes, *, k: int | None = None, cumulative: bool = False, limits: Any = None
) -> None:
    matching, places = fit.matching(k), fit.draws.flat(fit.predictor.kernel.location_name)
    drawn, matched = Atoms(fit.draws.flat("weight"), places), Atoms(matching.weight, matching.of(places))
    draw_mixing(_column(fit, k), drawn, matched, ax, cumulative, fit.level, limits)


def _radial(fit: "UnivariateFit", ax: Axes, *, k: int | None = None, centre: float | None = None) -> None:
    radial.draw_radial(_column(fit, k), ax, centre)
