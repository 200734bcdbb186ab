"""The posterior of a mixture whose columns are independent within each component."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from scipy.special import logsumexp, softmax

from unmix.data.units import in_fitted_unit
from unmix.models.latent_class.indicators import Angle, Indicator, column_moments, parts_of
from unmix.models.latent_class.model import IndicatorRows
from unmix.numerics.arrays import Array, evenly
from unmix.results.asked import as_points
from unmix.results.fit import Fit
from unmix.results.latent_class.checks import ClassCheck, class_check
from unmix.results.latent_class.result import ClassMixtures, ClassResult
from unmix.results.latent_class.summary import summarise
from unmix.results.leave_one_out import LeaveOneOut, left_out_scores
from unmix.results.matching import Matching, Moments
from unmix.results.multivariate.groups import group_labels
from unmix.results.probabilities import shares
from unmix.results.result import Band, Component, Parts
from unmix.results.univariate.hills import hills_of
from unmix.results.univariate.mixtures import Mixtures, draws_for
from unmix.results.univariate.predictive import Predictor

_GROUP_DRAWS = 100
_BAND_DRAWS = 500
_LOO_DRAWS = (100, 4000)  # the fewest and the most
_MATCHED_AXES = 8  # principal axes of the components, which are all that matching looks at


@dataclass(frozen=True, repr=False, eq=False)
class LatentClassFit(ClassResult, Fit):
    """What `unmix.fit` returns for angles, for counts in several columns, and for tables with categories.

    `draws` also has each component's `size` in rows and its `theta`, which `indicators` interpret. With
    several columns, a component's `mean` and the like have an entry for each, and its `categories` are
    {column: {label: probability}}.
    """

    indicators: tuple[Indicator, ...]
    rows: IndicatorRows
    checks: dict[str, Any] | None = field(default=None, kw_only=True)

    @property
    def noun(self) -> str:
        return "population" if "categorical" in self.settings or self.is_fused else "component"

    @property
    def is_fused(self) -> bool:
        """Whether populations are made of the components in `draws.component_theta`."""
        return "component_theta" in vars(self.draws)

    @cached_property
    def predictive(self) -> ClassMixtures:
        return ClassMixtures(
            *(self.draws.flat("component_" * self.is_fused + name) for name in ClassMixtures._fields)
        )

    def classes(self, k: int | None = None) -> ClassMixtures:
        matching = self.matching(k)
        return ClassMixtures(matching.weight, matching.of(self._drawn.theta))

    @cached_property
    def p_groups(self) -> dict[int, float]:
        if self.noun == "population":
            return self.p_k
        chosen, found = evenly(self.draws.k.size, _GROUP_DRAWS), []
        for size, weight, theta in zip(
            self.draws.flat("size")[chosen], *self._drawn.spaced(_GROUP_DRAWS), strict=True
        ):
            groups = self._hills(weight[size > 0], theta[size > 0])
            found.append(max(1, self._counts_as_group(np.bincount(groups, size[size > 0])).sum()))
        return shares(np.array(found))

    def components_for(self, k: int, level: float | None = None) -> list[Component]:
        """As for any fit. An angle's `mean` is from 0 up to the period, and its interval may pass either."""
        return [self._with_labels(component) for component in super().components_for(k, level)]

    def matching(self, k: int | None = None) -> Matching:
        k = self.k if k is None else k
        if k not in self._matchings:
            found = super().matching(k)
            means = [np.median(each["mean"], axis=0) for each in self._described(found)]
            order = np.lexsort(means[::-1])
            self._matchings[k] = Matching(*(array[..., order] for array in found))  # type: ignore[arg-type]
        return self._matchings[k]

    @in_fitted_unit
    def band(self, x: Any, level: float | None = None) -> Band:
        """For one column of angles, a central credible interval for the density at each point."""
        if self.angle is None:
            raise ValueError("band needs one column of angles.")
        blocks = self.log_joint(self.predictive.spaced(_BAND_DRAWS), self.read(x))
        ends = [np.quantile(np.exp(block).sum(axis=1), self._ends(level), axis=0) for block in blocks]
        return Band(*np.hstack(ends).reshape(2, *as_points(x).shape))

    @in_fitted_unit
    def per_row(
        self, x: Any = None, k: int | None = None, *, counts: Any = None, **side: Any
    ) -> dict[str, Array]:
        """As for any result, with `p_stray` where populations are fused."""
        columns = super().per_row(x, k, **side)
        if not self.is_fused:
            return columns
        rows, chosen = self.read(x, **side), evenly(self.draws.k.size, _GROUP_DRAWS)
        is_stray = self.draws.flat("component_population")[chosen, :, np.newaxis] < 0
        blocks = self.log_joint(self.predictive.spaced(_GROUP_DRAWS), rows)
        p_stray = np.hstack(
            [(is_stray * softmax(block, axis=1)).sum(axis=1).mean(axis=0) for block in blocks]
        )
        return columns | {"p_stray": np.where(rows.has_value, np.minimum(p_stray, 1), np.nan)}

    def check(self, seed: int | None = 0) -> ClassCheck:
        """A posterior predictive check of each column and each pair. A small `p_value` shows a misfit."""
        return class_check(self.indicators, self.rows, self.predictive, np.random.default_rng(seed))

    def loo(self) -> LeaveOneOut:
        """The leave-one-out log score. Subtract that of another fit to the same rows to compare them."""
        rows = self.rows.take(self.rows.counts > 0)
        classes = self.predictive.spaced(draws_for(rows.values.size, *_LOO_DRAWS))
        blocks = (logsumexp(block, axis=1) for block in self.log_joint(classes, rows))
        scores, is_unreliable = left_out_scores(blocks, self.settings["alpha"])
        return LeaveOneOut(self.n, scores, rows.counts, round(rows.counts[is_unreliable].sum()))

    def with_checks(self) -> Self:
        """This fit, with `check` and `loo` in its summary and its JSON."""
        check, loo = self.check(), self.loo()
        notes = self.notes if self.checks else (*self.notes, str(check), str(loo))
        return replace(self, notes=notes, checks={"predictive": check.to_dict(), "loo": loo.to_dict()})

    def to_dict(self) -> dict[str, Any]:
        return super().to_dict() | ({"checks": self.checks} if self.checks else {})

    def summary(self) -> str:
        return summarise(self)

    def to_parts(self) -> Parts:
        own = self._table_parts()
        settings = self._shared_settings() | own.settings | {"checks": self.checks}
        return Parts(settings, dict(vars(self.draws)), own.data)

    @classmethod
    def from_parts(cls, parts: Parts) -> Self:
        fields = cls._shared_fields(parts.settings, parts.posterior) | cls._table_fields(parts)
        return cls(**fields, checks=parts.settings.get("checks"))

    @cached_property
    def _drawn(self) -> ClassMixtures:
        """What k counts, in every draw."""
        return ClassMixtures(*map(self.draws.flat, ClassMixtures._fields))

    def _membership(self, rows: IndicatorRows, k: int | None) -> Array:
        if not self.is_fused:
            return super()._membership(rows, k)
        draw, place, weight, *_ = self.matching(k)
        is_own = self.draws.flat("component_population")[draw] == place[..., np.newaxis]
        chosen = np.argsort(~is_own, axis=2, kind="stable")[..., : is_own.sum(axis=2).max()]
        own, theta = (array[draw[..., np.newaxis], chosen] for array in self.predictive)
        own = np.where(np.take_along_axis(is_own, chosen, axis=2), own, 0.0)
        own *= (weight / own.sum(axis=2))[..., np.newaxis]
        curves = ClassMixtures(own.reshape(len(own), -1), theta.reshape(len(own), -1, theta.shape[-1]))
        by_curve = self._shares(curves, rows).reshape(len(rows.counts), *own.shape[1:])
        return np.minimum(by_curve.sum(axis=2), 1)

    def _moments(self) -> Moments:
        weight, theta = self._drawn
        is_there = ~np.isnan(weight)
        mean, variance = column_moments(self.indicators, theta[is_there])
        usual = np.median(variance, axis=0)
        mean = (mean - np.average(mean, axis=0, weights=weight[is_there])) / np.sqrt(usual)
        axes = np.linalg.eigh((weight[is_there] * mean.T) @ mean)[1][:, ::-1][:, :_MATCHED_AXES]
        places, scale = np.full((*weight.shape, axes.shape[1]), np.nan), np.full(weight.shape, np.nan)
        places[is_there], scale[is_there] = mean @ axes, np.exp(np.log(variance / usual).mean(axis=1))
        return Moments(weight, places, scale[..., np.newaxis, np.newaxis] * np.eye(axes.shape[1]))

    def _described(self, matching: Matching) -> list[dict[str, Array]]:
        """Each column's parameters, as mixtures x components x ...."""
        parts = parts_of(self.indicators, matching.of(self._drawn.theta))
        return [_unwrapped(indicator, indicator.describe(theta)) for indicator, theta in parts]

    def _parameters(self, matching: Matching) -> dict[str, Array]:
        return self._figures(self._described(matching))

    def _estimates(self, parameters: dict[str, Array]) -> dict[str, Array]:
        """Probabilities of categories are means, so that they add up to 1."""
        means = {name: drawn.mean(axis=0) for name, drawn in parameters.items() if name == "categories"}
        return super()._estimates(parameters) | means

    def _groupings(self, matching: Matching) -> list[NDArray[np.intp]]:
        if self.noun == "population":
            return [np.arange(len(matching.probability))]
        return list(map(self._hills, matching.weight, matching.of(self._drawn.theta)))

    def _hills(self, weight: Array, theta: Array) -> NDArray[np.intp]:
        """The hill of each of one mixture's components."""
        if self.angle is None:
            mean, variance = column_moments(self.indicators, theta)
            return group_labels(weight, mean, variance[..., np.newaxis] * np.eye(mean.shape[1]))
        mixture = Mixtures.of(*(array[np.newaxis] for array in (weight, *self.angle.parameters(theta))))
        return hills_of(Predictor(self.angle.kernel, 0.0, None), mixture, mixture)[0].group


def _unwrapped(indicator: Indicator, described: dict[str, Array]) -> dict[str, Array]:
    """An angle's draws within half a period of their circular mean, and with their median in one period."""
    if not isinstance(indicator, Angle):
        return described
    period, radian, mean = indicator.period, indicator.kernel.radian, described["mean"]
    lowest = radian * np.angle(np.exp(1j * mean / radian).sum(axis=0)) - period / 2
    mean = lowest + (mean - lowest) % period
    return described | {"mean": mean - period * np.floor(np.median(mean, axis=0) / period)}
