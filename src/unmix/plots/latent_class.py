"""The figures of latent classes and of angles, for a posterior and a point estimate alike."""

from typing import Any

from matplotlib.figure import Figure

from unmix.plots.counts import K, draw_k
from unmix.plots.estimate import BIC
from unmix.plots.picture import Picture
from unmix.plots.profiles import draw_profiles, draw_scatter, numeric_places
from unmix.plots.rose import draw_rose, draw_unrolled
from unmix.plots.style import side_by_side, title
from unmix.plots.traces import TRACES
from unmix.results.fit import Fit
from unmix.results.wording import answer

_ROSE = Picture(
    draw_rose,
    "A rose diagram, whose sectors have areas in proportion to their rows, with the fitted density.",
    (4.6, 4.6),
)
_UNROLLED = Picture(draw_unrolled, "The angles along a line, with the fitted density and its components.")
_PROFILE = Picture(draw_profiles, "Each class's probability or mean in each column.", (6.4, 3.8))
_SCATTER = Picture(
    draw_scatter, "Two columns, with each row in the colour of its most probable component.", (4.8, 4.4)
)


def pictures(result: Any) -> dict[str, Picture]:
    found = _own_pictures(result)
    if not isinstance(result, Fit):
        return found | ({"bic": BIC} if result.bic_by_k else {})
    if result.prior_k.family == "fixed":
        return found | {"traces": TRACES}
    caption = f"Left: {next(iter(found.values())).caption} Right: {K.caption}"
    return {
        "overview": Picture(_overview, caption, (8.4, 4.2), has_panels=True),
        **found,
        "k": K,
        "traces": TRACES,
    }


def _own_pictures(result: Any) -> dict[str, Picture]:
    if result.angle:
        return {"rose": _ROSE, "density": _UNROLLED}
    if len(numeric_places(result)) == len(result.columns) == 2:
        return {"scatter": _SCATTER, "profile": _PROFILE}
    return {"profile": _PROFILE} | ({"scatter": _SCATTER} if len(numeric_places(result)) > 1 else {})


def _overview(fit: Fit, figure: Figure, *, k: int | None = None, level: float | None = None) -> None:
    main = next(iter(_own_pictures(fit).values()))
    left, right = side_by_side(figure, 2.5 if main is _PROFILE else 1.6)
    main.draw(fit, left, k=k, **{"level": level} if main is _PROFILE else {})
    draw_k(fit, right)
    title(figure, answer(fit))
