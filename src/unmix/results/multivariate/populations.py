"""The posterior of the populations in several columns."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from unmix.numerics.arrays import Array
from unmix.results.asked import places_of
from unmix.results.matching import Matching
from unmix.results.multivariate.fit import DRAWN_DRAWS, TURN, Column, MultivariateFit
from unmix.results.multivariate.seen import Curves
from unmix.results.multivariate.working_scale import WorkingScale
from unmix.results.result import Parts
from unmix.samplers.multivariate.fusion import NONE
from unmix.samplers.multivariate.mixtures import MultivariateMixtures

_OUTLINE_POINTS = 4000  # drawn from a population, to find how far its outline reaches
_NOISY_COST = 8
_LEAST_SCORED = 20
_THICK_EVERY = 10  # draws


@dataclass(frozen=True, repr=False, eq=False)
class MultivariatePopulations(MultivariateFit):
    """What `unmix.fit` returns for several columns under kernel="auto".

    `draws.weight`, `size`, `mean` and `covariance` describe populations, in the user's units. They are made
    of the curves `draws.component_*`, which live on the `working` scale, and are Student unless `draws.df` is
    infinite. A curve whose `component_population` is -1 holds strays, as does whatever weight the curves
    leave. `thinning` undoes any noise that was added across a relation between the columns.
    """

    working: WorkingScale
    thinning: Array | None

    @cached_property
    def p_groups(self) -> dict[int, float]:
        return self.p_k

    def outline(self, component: int, columns: Sequence[Column], level: float, k: int | None = None) -> Array:
        """Points x 2: an ellipse on the working scale that holds the share `level` of a population."""
        places = places_of(columns, self.columns)
        curves, owner = self._matched_curves(k, DRAWN_DRAWS)
        own = curves.weighted(np.where(owner == component, 1, np.nan)).marginal(places, None)
        points = own.draw(_OUTLINE_POINTS, np.random.default_rng(0))
        centre, root = points.mean(axis=0), np.linalg.cholesky(np.cov(points.T))
        radius = np.quantile(np.linalg.norm(np.linalg.solve(root, (points - centre).T), axis=0), level)
        return self.working.take(places).inverse(centre + radius * (root @ [np.cos(TURN), np.sin(TURN)]).T)

    def to_parts(self) -> Parts:
        parts = super().to_parts()
        thinning = {} if self.thinning is None else {"thinning": self.thinning}
        return replace(parts, data=parts.data | self.working._asdict() | thinning)

    @classmethod
    def _data_fields(cls, data: dict[str, Any]) -> dict[str, Any]:
        return super()._data_fields(data) | {
            "working": WorkingScale._make(map(data.get, WorkingScale._fields)),
            "thinning": data.get("thinning"),
        }

    def _groupings(self, matching: Matching) -> list[NDArray[np.intp]]:
        return [np.arange(len(matching.probability))]

    @property
    def _working(self) -> WorkingScale:
        return self.working

    @property
    def _counted(self) -> Array:
        return np.where(self.draws.flat("component_population")[self._scored] == NONE, np.nan, 1)

    @cached_property
    def _predictive(self) -> Curves:
        """A few draws stay thick, for the rows that break the relation."""
        if self.thinning is None:
            return self._fitted
        (weight, mean, covariance), matrix, shift = (
            self._fitted.mixtures,
            self.thinning[:, :-1],
            self.thinning[:, -1],
        )
        mean, covariance, is_thin = mean.copy(), covariance.copy(), np.arange(len(mean)) % _THICK_EVERY > 0
        mean[is_thin], covariance[is_thin] = (
            mean[is_thin] @ matrix.T + shift,
            matrix @ covariance[is_thin] @ matrix.T,
        )
        return self._fitted._replace(mixtures=MultivariateMixtures(weight, mean, covariance))

    def _scored_curves(self) -> Curves:
        return Curves(self._curves_at(self._scored), self.draws.flat("df")[self._scored, np.newaxis])

    def _occupied_curves(self) -> Curves:
        return self._scored_curves()

    @property
    def _scatter(self) -> float:
        """The weight that the curves leave to the broad law of strays."""
        return max(1 - np.nansum(self.draws.flat("component_weight")[self._scored], axis=1).mean(), 1e-12)

    @cached_property
    def _scoring_draws(self) -> int:
        """Fewer, if the fitted rows have errors or many gaps, for such rows cost far more to score."""
        usual = super()._scoring_draws
        is_costly = self.errors is not None or np.isnan(self.values).any(axis=1).mean() > 1 / _NOISY_COST
        return max(usual // _NOISY_COST, _LEAST_SCORED) if is_costly else usual

    def _curves_at(self, where: Any) -> MultivariateMixtures:
        return MultivariateMixtures(
            *(self.draws.flat(f"component_{name}")[where] for name in MultivariateMixtures._fields)
        )

    def _matched_curves(self, k: int | None, draws: int) -> tuple[Curves, NDArray[np.intp]]:
        matching = self.matching(k).spaced(draws)
        is_own = self.draws.flat("component_population")[matching.draw] == matching.place[..., np.newaxis]
        each, (mixtures, k) = is_own.sum(axis=2).max(), matching.draw.shape
        place = np.argsort(~is_own, axis=2, kind="stable")[..., :each]
        weight, mean, covariance = self._curves_at((matching.draw[..., np.newaxis], place))
        weight = np.where(np.take_along_axis(is_own, place, axis=2), weight, np.nan)
        weight *= matching.weight[..., np.newaxis] / np.nansum(weight, axis=2, keepdims=True)
        curves = MultivariateMixtures(
            *(array.reshape(mixtures, k * each, *array.shape[3:]) for array in (weight, mean, covariance))
        )
        df = np.repeat(self.draws.flat("df")[matching.draw], each, axis=1)
        return Curves(curves, df), np.repeat(np.arange(k), each)
