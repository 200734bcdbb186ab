"""The figures of minimum ages and of fission-track ages."""

import math
from typing import TYPE_CHECKING, Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from unmix.plots import radial
from unmix.plots.picture import Picture
from unmix.plots.style import colour, ink, legend_above, plain, side_by_side
from unmix.results.kinds import kind_of
from unmix.results.text import labelled

if TYPE_CHECKING:
    from unmix.results.dating.fission_tracks import FissionTrackAges
    from unmix.results.dating.minimum import MinimumAge

_PROFILE = "The posterior density and the profile likelihood, each divided by its highest value."


def pictures(result: "MinimumAge | FissionTrackAges") -> dict[str, Picture]:
    found = {
        "overview": Picture(_overview, f"Left: {radial.CAPTION} Right: {_PROFILE}", (8.6, 4.4), True),
        "radial": Picture(_radial, radial.CAPTION, radial.SIZE),
        "profile": Picture(_profile, _PROFILE),
    }
    if kind_of(result) == "fission_tracks":
        del found["overview"]
    return found


def _overview(result: "MinimumAge", figure: Figure, *, centre: float | None = None) -> None:
    left, right = side_by_side(figure, 1.5)
    _radial(result, left, centre=centre)
    _profile(result, right)


def _radial(result: Any, ax: Axes, *, centre: float | None = None) -> None:
    (_grains if kind_of(result) == "minimum_age" else _tracks)(result, ax, centre)


def _grains(result: "MinimumAge", ax: Axes, centre: float | None) -> None:
    """The errors include sigma-b, so that the band holds the grains that the model takes for one."""
    values, log = result.values, result.settings["log"]
    scale = radial.LOGARITHMIC if log else radial.LINEAR
    errors = np.hypot(result.errors / values if log else result.errors, result.settings["sd"])
    ray = radial.Ray(result.estimate, f"{result.noun} {result.estimate:.4g}", colour(1))
    radial.draw_rows(ax, scale.forward(values), errors, scale, centre, [ray], colour(0), labelled(result)[0])


def _tracks(ages: "FissionTrackAges", ax: Axes, centre: float | None) -> None:
    """The arcsine transformation of Galbraith (1990), which suits small counts and zeros too."""
    calibration, spontaneous, induced = ages.calibration, ages.spontaneous, ages.induced
    scale = radial.RadialScale(
        lambda age: np.arctan(np.sqrt(calibration.ratio(age))),
        lambda angle: calibration.age(np.tan(angle) ** 2),
        "precision, 2 \N{SQUARE ROOT}(Ns + Ni)",
        ends=(0, 0.999 * math.pi / 2),
    )
    angles = np.arctan(np.sqrt((spontaneous + 3 / 8) / (induced + 3 / 8)))
    errors = 0.5 / np.sqrt(spontaneous + induced + 0.5)
    rays = [
        radial.Ray(peak.age, f"peak {j + 1}: {peak.age:.4g} ({peak.weight:.0%})", colour(j))
        for j, peak in enumerate(ages.peaks)
    ]
    tints = [colour(peak - 1) for peak in ages.per_row()["peak"]]
    centre = ages.central.age if centre is None else centre
    radial.draw_rows(ax, angles, errors, scale, centre, rays, tints, "age (Ma)")


def _profile(result: Any, ax: Axes) -> None:
    limit = result.limit
    for curve, label, look in (
        (limit.posterior, "posterior", {"color": colour(0)}),
        (limit.profile, "profile likelihood", {"color": ink(0.7), "linestyle": "--"}),
    ):
        points, logs = curve.fine()
        ax.plot(result.from_working(points), np.exp(logs), label=label, linewidth=1.5, **look)
    ends = np.append(limit.interval(0.998), limit.profile_interval(0.99))
    ends = result.from_working(ends[np.isfinite(ends)])
    name = f"{result.noun} {labelled(result)[0]}" if kind_of(result) == "minimum_age" else "minimum age (Ma)"
    ax.set(xlim=(ends.min(), ends.max()), ylim=(0, 1.05), xlabel=plain(name), ylabel="relative height")
    legend_above(ax)
