"""The figures of a fit to several columns."""

from typing import TYPE_CHECKING, Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from unmix.numerics.arguments import interval_ends
from unmix.numerics.arrays import Array, evenly
from unmix.plots.corner import USUAL_COLUMNS, draw_corner, positions, some_rows
from unmix.plots.counts import K, draw_k
from unmix.plots.histogram import Scale, checked_limits, draw_histogram, exact_rows, padded
from unmix.plots.picture import Picture
from unmix.plots.projection import discriminants, projected_ellipse
from unmix.plots.style import (
    colour,
    component_label,
    dots,
    ink,
    legend,
    legend_above,
    plain,
    side_by_side,
    title,
)
from unmix.plots.traces import TRACES
from unmix.results.text import labelled
from unmix.results.wording import answer

if TYPE_CHECKING:
    from unmix.results.multivariate.fit import MultivariateFit

_MOST_PAIRED = 3  # columns, in an overview
_CLOUD = 600
_SPECK = 1 / 100  # of an axis; a component with a smaller sd is hard to see
_CROPPED = (0.02, 0.98)  # the quantiles to which an axis is then cut
_ZOOM = 5.0  # sds on either side of such a component, in its inset
_FIELD = "0.65"  # the grey of rows in a background


def pictures(fit: "MultivariateFit") -> dict[str, Picture]:
    rows = (
        f"The rows, coloured by their most probable {fit.noun}. Each outline holds "
        f"{100 * fit.level:g}% of one."
    ) + " Grey rows are in the background." * bool(fit.background)
    pairs = f"{rows} The diagonal has each column alone, with the fitted density."
    pairs += f" Only the first {USUAL_COLUMNS} columns are shown." * (len(fit.columns) > USUAL_COLUMNS)
    first, second = fit.columns[:2]
    found = {
        "overview": Picture(_overview, f"Left: {rows} Right: {K.caption}", (8.4, 3.9), has_panels=True),
        "pairs": Picture(_pairs, pairs, has_panels=True),
        "ellipses": Picture(_ellipses, rows, (5.0, 4.2)),
        "density": Picture(_density, f"The fitted density of {first} alone, with its components."),
        "conditional": Picture(_conditional, f"The density of {second} at three values of {first}."),
        "k": K,
        "mixing": Picture(
            _mixing,
            "The posterior of the mixing measure. Each dot is one component's mean in one draw, with an "
            "area that follows its weight.",
            (5.0, 4.2),
        ),
        "traces": TRACES,
    }
    if len(fit.columns) > 2:
        found["overview"] = Picture(_overview, f"{pairs} Top right: {K.caption}", has_panels=True)
    if len(fit.columns) > 2 and fit.k > 1:
        plane = (
            f"{rows} The axes are the two combinations of the columns that best tell the {fit.noun}s apart."
        )
        found["projection"] = Picture(_projection, plane, (5.0, 4.2))
        if leads_with_projection(fit):
            found["overview"] = Picture(_overview, f"Left: {plane} Right: {K.caption}", has_panels=True)
    if fit.prior_k.family == "fixed":
        del found["overview"], found["k"]
    return found


def leads_with_projection(fit: Any) -> bool:
    """Whether the overview shows the discriminants, since pairs of so many columns may hide the clusters."""
    return len(fit.columns) > _MOST_PAIRED and fit.k > 1 and fit.prior_k.family != "fixed"


class _Scene:
    """The rows and components that the panels of one figure share."""

    def __init__(self, fit: "MultivariateFit", k: int | None, level: float = 0.9) -> None:
        interval_ends(level)
        self.fit, self.k = fit, fit.k if k is None else k
        self.components = fit.components_for(self.k)
        self.level = level
        chosen = some_rows(fit.values, fit.counts)
        self.rows = fit.values[chosen]
        errors = None if fit.errors is None else fit.errors[chosen]
        found = fit.per_row(self.rows, self.k, errors=errors)
        is_field = (found["p_stray"] > 0.5) if fit.background else np.zeros(len(self.rows), bool)
        labels = np.nan_to_num(found["component"], nan=1).astype(int) - 1
        # Rows of small components are drawn last, where the others cannot cover them.
        order = np.argsort(-np.where(is_field, len(labels), np.bincount(labels)[labels]), kind="stable")
        self.rows, self.errors = self.rows[order], None if errors is None else errors[order]
        self.tints = [_FIELD if is_field[i] else colour(labels[i]) for i in order]

    def label(self, j: int) -> str | None:
        name = "observed_share" if self.fit.background else "weight"
        return component_label(j, [component[name] for component in self.components])

    def pair(self, ax: Axes, a: int, b: int) -> None:
        dots(ax, self.rows[:, a], self.rows[:, b], self.tints)
        for j in range(self.k):
            self.outline(ax, j, self.fit.outline(j, [a, b], self.level, self.k))

    def magnify(self, ax: Axes, a: int, b: int) -> None:
        """Show the tightest component in an inset, if it is a speck in both columns."""
        spans = np.ptp([ax.get_xlim(), ax.get_ylim()], axis=1)
        tightest = min(self.components, key=lambda component: np.max(np.take(component.sd, [a, b]) / spans))
        mean, sd = np.take(tightest.mean, [a, b]), np.take(tightest.sd, [a, b])
        if (sd < _SPECK * spans).all():
            across, up = np.column_stack([mean - _ZOOM * sd, mean + _ZOOM * sd])
            is_left = mean[0] > np.mean(ax.get_xlim())
            inset = ax.inset_axes((0.08 if is_left else 0.68, 0.64, 0.3, 0.34), xlim=across, ylim=up)
            self.pair(inset, a, b)
            inset.spines[:].set_visible(True)
            inset.locator_params(nbins=3)
            inset.tick_params(labelsize="x-small")
            ax.indicate_inset_zoom(inset, edgecolor=ink())

    def outline(self, ax: Axes, j: int, points: Array) -> None:
        style = "--" if self.components[j].ambiguous else "-"
        ax.plot(*points.T, style, color=colour(j), linewidth=1.3, label=self.label(j))

    def alone(self, ax: Axes, a: int, small: bool = False) -> None:
        scale = _scale(self.fit, a)
        x = scale.grid(200)
        draw_histogram(ax, exact_rows(self.fit.values[:, a], self.fit.counts), scale, small=small)
        ax.plot(x, self.fit.pdf(x, columns=[a]), color=ink(), linewidth=1.3, label="fit", zorder=3)
        for j in range(self.k):
            part = np.exp(self.fit.component_logpdf(j, x, [a], self.k))
            ax.plot(x, part, color=colour(j), linewidth=1.1, label=self.label(j))
            ax.fill_between(x, part, facecolor=colour(j), alpha=0.14, linewidth=0)

    def corner(self, figure: Figure, columns: Any) -> Any:
        shown = positions(self.fit.columns, columns, 2)
        grid = draw_corner(
            figure,
            [labelled(self.fit)[a] for a in shown],
            [_scale(self.fit, a) for a in shown],
            lambda ax, a: self.alone(ax, shown[a], small=True),
            lambda ax, a, b: self.pair(ax, shown[a], shown[b]),
        )
        key = _blank(figure, grid[-2, -1])
        handles, labels = figure.axes[0].get_legend_handles_labels()
        legend(
            key, handles=handles, labels=labels, loc="center", ncols=1 + (len(labels) > 6), columnspacing=0.8
        )
        key.get_legend().set_in_layout(False)  # type: ignore[union-attr]
        return grid


def _blank(figure: Figure, place: Any) -> Axes:
    ax = figure.add_subplot(place)
    ax.set_axis_off()
    return ax


def _scale(fit: "MultivariateFit", column: int) -> Scale:
    """The bulk of the rows, less its far tails if they would shrink a component to a speck."""
    rows = exact_rows(fit.values[:, column], fit.counts)
    scale, mean, sd = (
        Scale.around(rows),
        *np.array([(c.mean[column], c.sd[column]) for c in fit.components]).T,
    )
    if sd.min() >= _SPECK * np.ptp(scale.limits):
        return scale
    ends = [*np.quantile(rows.values, _CROPPED), *(mean - sd), *(mean + sd)]
    return Scale(tuple(np.clip(padded((min(ends), max(ends))), *scale.limits)))


def _frame(fit: "MultivariateFit", ax: Axes, a: int, b: int) -> None:
    ax.set(xlim=_scale(fit, a).limits, xlabel=plain(labelled(fit)[a]))
    ax.set(ylim=_scale(fit, b).limits, ylabel=plain(labelled(fit)[b], 40))


def _overview(
    fit: "MultivariateFit", figure: Figure, *, columns: Any = None, k: int | None = None, level: float = 0.9
) -> None:
    count = len(positions(fit.columns, columns, 2))
    title(figure, answer(fit))
    is_projected = columns is None and leads_with_projection(fit)
    if count == 2 or is_projected:
        figure.set_size_inches(8.4, 4.2)
        left, right = side_by_side(figure, 2.2)
        if is_projected:
            _projection(fit, left, k=k, level=level)
        else:
            _ellipses(fit, left, columns=columns, k=k, level=level)
        draw_k(fit, right)
        return
    grid, half = _Scene(fit, k, level).corner(figure, columns), count // 2
    # An inset keeps its labels within these cells, where they cannot push the other panels apart.
    bounds = (0.42, 0.3, 0.56, 0.56) if count == 3 else (0.28, 0.3, 0.7, 0.6)
    ax = _blank(figure, grid[:half, -max(2, half) :]).inset_axes(bounds)
    ax.spines[["top", "right"]].set_visible(False)
    draw_k(fit, ax)


def _pairs(
    fit: "MultivariateFit", figure: Figure, *, columns: Any = None, k: int | None = None, level: float = 0.9
) -> None:
    _Scene(fit, k, level).corner(figure, columns)


def _ellipses(
    fit: "MultivariateFit",
    ax: Axes,
    *,
    columns: Any = None,
    k: int | None = None,
    level: float = 0.9,
    limits: Any = None,
) -> None:
    a, b = positions(fit.columns, columns, 2, 2)
    if limits is not None and np.shape(limits) != (2, 2):
        raise ValueError(f"limits must be ((left, right), (bottom, top)), not {limits!r}.")
    scene = _Scene(fit, k, level)
    scene.pair(ax, a, b)
    _frame(fit, ax, a, b)
    if limits is not None:
        ax.set(xlim=checked_limits(limits[0]), ylim=checked_limits(limits[1]))
    scene.magnify(ax, a, b)
    legend_above(ax)


def _projection(fit: "MultivariateFit", ax: Axes, *, k: int | None = None, level: float = 0.9) -> None:
    scene = _Scene(fit, k, level)
    centre, directions = discriminants(scene.components)
    x, y = ((fit.impute(scene.rows, errors=scene.errors) - centre) @ directions).T
    dots(ax, x, y, scene.tints)
    for j, component in enumerate(scene.components):
        scene.outline(ax, j, projected_ellipse(component, centre, directions, level))
    ax.set(xlim=Scale.around(exact_rows(x)).limits, xlabel="first discriminant")
    ax.set(ylim=Scale.around(exact_rows(y)).limits, ylabel="second discriminant")
    legend_above(ax)


def _density(fit: "MultivariateFit", ax: Axes, *, column: Any = None, k: int | None = None) -> None:
    [a] = positions(fit.columns, column, 1, 1)
    _Scene(fit, k).alone(ax, a)
    ax.set(xlim=_scale(fit, a).limits, ylim=(0, None), xlabel=plain(labelled(fit)[a]), ylabel="density")
    legend_above(ax)


def _conditional(fit: "MultivariateFit", ax: Axes, *, columns: Any = None, at: Any = None) -> None:
    a, b = positions(fit.columns, columns, 2, 2)
    scale = _scale(fit, b)
    y = scale.grid(200)
    values: Array = np.nanquantile(fit.values[:, a], [0.1, 0.5, 0.9], method="nearest") if at is None else at
    for j, value in enumerate(np.atleast_1d(values)):
        curve = fit.pdf(y, columns=[b], given={a: value})
        ax.plot(y, curve, color=colour(j), linewidth=1.6, label=f"{value:.4g}")
    ax.set(xlim=scale.limits, ylim=(0, None), xlabel=plain(labelled(fit)[b]), ylabel="density")
    legend(ax, title=plain(labelled(fit)[a], 22))


def _mixing(fit: "MultivariateFit", ax: Axes, *, columns: Any = None) -> None:
    a, b = positions(fit.columns, columns, 2, 2)
    chosen = evenly(fit.draws.k.size, _CLOUD)
    weight, mean = fit.draws.flat("weight")[chosen], fit.draws.flat("mean")[chosen]
    is_held = weight > 0
    dots(ax, mean[is_held, a], mean[is_held, b], "0.45", s=1.5 + 16 * weight[is_held], alpha=0.25)
    for j, component in enumerate(fit.components):
        label = component_label(j, [each.weight for each in fit.components])
        ax.plot(
            component.mean[a], component.mean[b], "o", color=colour(j), markeredgecolor=ink(), label=label
        )
    _frame(fit, ax, a, b)
    legend_above(ax)
