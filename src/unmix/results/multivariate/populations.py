"""The posterior of the populations in several columns."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from unmix.data.table import standardise
from unmix.data.table_transform import Transform
from unmix.numerics.arguments import whole_number
from unmix.numerics.arrays import Array
from unmix.priors.multinormal import draw_strays, log_stray_density
from unmix.results.asked import places_of
from unmix.results.matching import Matching
from unmix.results.multivariate.fit import DRAWN_DRAWS, Column, MultivariateFit
from unmix.results.result import Parts
from unmix.samplers.multivariate.fusion import NONE
from unmix.samplers.multivariate.mixtures import MultivariateMixtures, Reading, read_rows

_OUTLINE_POINTS = 4000  # drawn from a population, to find how far its outline reaches
_NOISY_COST = 8
_LEAST_SCORED = 20


class WorkingScale(NamedTuple):
    """Where the curves live: each column is transformed, and then standardised."""

    low: Array
    high: Array
    bend: Array
    working_centre: Array
    working_scale: Array

    def take(self, columns: Sequence[int]) -> "WorkingScale":
        return WorkingScale(*(array[list(columns)] for array in self))

    @property
    def transform(self) -> Transform:
        return Transform(self.low, self.high, self.bend)

    def forward(self, values: Array, errors: Array | None = None) -> tuple[Array, Array | None]:
        """As `standardise`. Errors in a bent column, which only new rows have, follow its slope."""
        if errors is not None:
            errors = errors * np.exp(self.transform.log_slope(np.nan_to_num(values)))
        return standardise(self.transform.forward(values), errors, self.working_centre, self.working_scale)

    def inverse(self, standard: Array) -> Array:
        return self.transform.inverse(self.working_centre + self.working_scale * standard)

    def log_jacobian(self, values: Array) -> Array:
        return np.nansum(self.transform.log_slope(values) - np.log(self.working_scale), axis=1)


@dataclass(frozen=True, repr=False, eq=False)
class MultivariatePopulations(MultivariateFit):
    """What `unmix.fit` returns for several columns under kernel="auto".

    `draws.weight`, `size`, `mean` and `covariance` describe populations, in the user's units. They are made
    of the Student curves `draws.component_*`, which live on the `working` scale. A curve whose
    `component_population` is -1 holds strays, as does whatever weight the curves leave.
    """

    working: WorkingScale

    @cached_property
    def p_groups(self) -> dict[int, float]:
        return self.p_k

    def membership(self, x: ArrayLike | None = None, k: int | None = None, *, errors: Any = None) -> Array:
        """Rows x populations: the probability that each row came from each, given k and that it is no stray.

        Without `x`, the rows are the fitted ones.
        """
        values, noise = self.working.forward(*self._data(x, errors))
        curves, owner, df = self._matched_curves(self.matching(k).spaced(self._scoring_draws))
        return read_rows(curves, values, noise, membership=owner, df=df).membership

    def per_row(
        self, x: ArrayLike | None = None, k: int | None = None, *, errors: Any = None
    ) -> dict[str, Array]:
        """The columns `component`, `p_1`, `p_2`, ... and `p_stray`. A row with no value has NaN."""
        data = self._data(x, errors)
        values, noise = self.working.forward(*data)
        counted = self._read(values, noise, with_strays=False).log_density
        p_stray = np.clip(-np.expm1(counted - self._log_density(values, noise)), 0, 1)
        has_value = ~np.isnan(data[0]).all(axis=1)
        return super().per_row(x, k, errors=errors) | {"p_stray": np.where(has_value, p_stray, np.nan)}

    def component_logpdf(
        self, component: int, x: ArrayLike, columns: Column | Sequence[Column], k: int | None = None
    ) -> Array:
        places = places_of(columns, self.columns)
        values, working = self._rows(x, places), self.working.take(places)
        curves, df = self._own_curves(component, k)
        log_density = read_rows(curves.marginal(places), *working.forward(values), df=df).log_density
        return log_density + working.log_jacobian(values) + np.log1p(-self.strays)

    def outline(self, component: int, columns: Sequence[Column], level: float, k: int | None = None) -> Array:
        """Points x 2: an ellipse on the working scale that holds the share `level` of a population."""
        places = places_of(columns, self.columns)
        curves, df = self._own_curves(component, k)
        points = _draw(curves.marginal(places), df, _OUTLINE_POINTS, np.random.default_rng(0))
        centre, root = points.mean(axis=0), np.linalg.cholesky(np.cov(points.T))
        radius = np.quantile(np.linalg.norm(np.linalg.solve(root, (points - centre).T), axis=0), level)
        turn = np.linspace(0, 2 * np.pi, 121)
        return self.working.take(places).inverse(centre + radius * (root @ [np.cos(turn), np.sin(turn)]).T)

    def impute(self, x: ArrayLike | None = None, *, errors: Any = None) -> Array:
        """The rows, with each gap filled by its conditional expectation on the working scale."""
        values, errors = self._data(x, errors)
        filled, partial = values.copy(), np.isnan(values).any(axis=1)
        standard = self.working.forward(values[partial], None if errors is None else errors[partial])
        expected = self.working.inverse(self._read(*standard, impute=True).true_values)
        filled[partial] = np.where(np.isnan(filled[partial]), expected, filled[partial])
        return filled

    def sample(self, size: int, seed: int | None = None) -> Array:
        size, rng = whole_number("size", size, 0), np.random.default_rng(seed)
        chosen = self._scored
        scattered = rng.binomial(size, self._scatter)
        curves = _draw(
            self._curves_at(chosen), self.draws.flat("df")[chosen, np.newaxis], size - scattered, rng
        )
        return self.working.inverse(
            rng.permutation(np.vstack([curves, draw_strays(rng, (scattered, len(self.columns)))]))
        )

    def to_parts(self) -> Parts:
        parts = super().to_parts()
        return replace(parts, data=parts.data | self.working._asdict())

    @classmethod
    def _data_fields(cls, data: dict[str, Any]) -> dict[str, Any]:
        return super()._data_fields(data) | {
            "working": WorkingScale._make(map(data.get, WorkingScale._fields))
        }

    def _groupings(self, matching: Matching) -> list[NDArray[np.intp]]:
        return [np.arange(len(matching.probability))]

    def _log_marginal(self, values: Array, columns: list[int]) -> Array:
        working = self.working.take(columns)
        return self._log_density(*working.forward(values), columns) + working.log_jacobian(values)

    def _log_density(self, values: Array, noise: Array | None, columns: list[int] | None = None) -> Array:
        """On the working scale."""
        as_stray = np.log(self._scatter) + log_stray_density(values, noise)
        return np.logaddexp(self._read(values, noise, columns).log_density, as_stray)

    def _read(
        self,
        values: Array,
        noise: Array | None,
        columns: list[int] | None = None,
        with_strays: bool = True,
        impute: bool = False,
    ) -> Reading:
        """Score rows under the curves, with or without those that hold strays."""
        chosen = self._scored
        curves = self._curves_at(chosen)
        if not with_strays:
            curves.weight[self.draws.flat("component_population")[chosen] == NONE] = np.nan
        curves = curves if columns is None else curves.marginal(columns)
        return read_rows(curves, values, noise, impute=impute, df=self.draws.flat("df")[chosen, np.newaxis])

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

    def _matched_curves(self, matching: Matching) -> tuple[MultivariateMixtures, NDArray[np.intp], Array]:
        """The curves of the matched populations side by side, with the population and the df of each."""
        is_own = self.draws.flat("component_population")[matching.draw] == matching.place[..., np.newaxis]
        each, (mixtures, k) = is_own.sum(axis=2).max(), matching.draw.shape
        place = np.argsort(~is_own, axis=2, kind="stable")[..., :each]
        weight, mean, covariance = self._curves_at((matching.draw[..., np.newaxis], place))
        weight = np.where(np.take_along_axis(is_own, place, axis=2), weight, np.nan)
        weight *= matching.weight[..., np.newaxis] / np.nansum(weight, axis=2, keepdims=True)
        curves = MultivariateMixtures(
            *(array.reshape(mixtures, k * each, *array.shape[3:]) for array in (weight, mean, covariance))
        )
        return curves, np.repeat(np.arange(k), each), np.repeat(matching.of(self._df), each, axis=1)

    def _own_curves(self, component: int, k: int | None) -> tuple[MultivariateMixtures, Array]:
        curves, owner, df = self._matched_curves(self.matching(k).spaced(DRAWN_DRAWS))
        return MultivariateMixtures(*(array[:, owner == component] for array in curves)), df[
            :, owner == component
        ]

    @property
    def _df(self) -> Array:
        """Draws x populations."""
        return np.broadcast_to(self.draws.flat("df")[:, np.newaxis], self.draws.flat("weight").shape)


def _draw(curves: MultivariateMixtures, df: Array, size: int, rng: np.random.Generator) -> Array:
    """Rows from Student curves, in proportion to their weights."""
    present = ~np.isnan(curves.weight)
    weight, mean, covariance = (array[present] for array in curves)
    sizes, dfs = rng.multinomial(size, weight / weight.sum()), np.broadcast_to(df, present.shape)[present]
    blocks = [mean[:0]]
    for j in np.flatnonzero(sizes):
        steps = rng.multivariate_normal(0 * mean[j], covariance[j], sizes[j], check_valid="ignore")
        blocks.append(mean[j] + steps * np.sqrt(dfs[j] / rng.chisquare(dfs[j], (sizes[j], 1))))
    return np.concatenate(blocks)
