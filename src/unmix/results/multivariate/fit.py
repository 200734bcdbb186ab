"""The posterior of a mixture of multivariate normals."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from unmix.data.columns import per_row
from unmix.data.table import error_table, make_table, standardise
from unmix.data.units import in_fitted_unit
from unmix.numerics.arguments import whole_number
from unmix.numerics.arrays import Array, evenly
from unmix.priors.multinormal import component_prior
from unmix.results.asked import as_rows, places_of
from unmix.results.fit import Fit, shares
from unmix.results.matching import Matching, Moments
from unmix.results.multivariate.groups import group_labels
from unmix.results.multivariate.newcomers import with_newcomers
from unmix.results.multivariate.summary import summarise
from unmix.results.result import Parts
from unmix.samplers.multivariate.mixtures import MultivariateMixtures, read_rows

Column = str | int

_GROUP_DRAWS = 100
DRAWN_DRAWS = 20  # that a figure averages for one component
_TURN = np.linspace(0, 2 * np.pi, 121)
_DATA = ("values", "errors", "counts", "centre", "scale")


class Partition(NamedTuple):
    """Each row's component, as an index into `components`, and the probability that it is the wrong one."""

    labels: NDArray[np.intp]
    uncertainty: Array


@dataclass(frozen=True, repr=False, eq=False)
class MultivariateFit(Fit):
    """What `unmix.fit` returns for several columns.

    `draws` also has each component's `mean`, `covariance` and `size` in rows, and the `pooling` of shapes.
    `values`, `errors` and `counts` are the data as given, skipped rows included. Methods that take rows
    accept NaN for a missing value, and match the columns of a table by name.
    """

    values: Array
    errors: Array | None
    counts: Array | None
    centre: Array
    scale: Array

    @cached_property
    def p_groups(self) -> dict[int, float]:
        chosen = evenly(self.draws.k.size, _GROUP_DRAWS)
        found = []
        for size, *mixture in zip(self.draws.flat("size")[chosen], *self._mixtures(chosen), strict=True):
            groups = group_labels(*(array[size > 0] for array in mixture))
            found.append(max(1, self._counts_as_group(np.bincount(groups, size[size > 0])).sum()))
        return shares(np.array(found))

    @in_fitted_unit
    def logpdf(
        self,
        x: ArrayLike,
        columns: Column | Sequence[Column] | None = None,
        given: Mapping[Column, Any] | None = None,
    ) -> Array:
        """The log of the posterior predictive density, averaged over k, for each row of `x`.

        With `columns` (names or positions), `x` holds only those, and the density is their marginal. With
        `given`, {column: one value, or one for each row}, it is conditional, and `x` holds the other columns.
        """
        if not isinstance(given, Mapping | None):
            raise ValueError(f"given must map columns to their values, as in {{'{self.columns[0]}': 1.5}}.")
        given = given or {}
        fixed = places_of(given, self.columns)
        free = [a for a in range(len(self.columns)) if a not in fixed]
        if columns is not None:
            free = places_of(columns, self.columns)
        if not free or len({*free, *fixed}) < len(free) + len(fixed):
            raise ValueError("Name each column once, in columns or in given, and leave at least one for x.")
        values = self._rows(x, free)
        if not fixed:
            return self._log_marginal(values, free)
        known = np.column_stack(
            [per_row(value, len(values), f"given[{key!r}]") for key, value in given.items()]
        )
        return self._log_marginal(np.hstack([values, known]), free + fixed) - self._log_marginal(known, fixed)

    def pdf(
        self,
        x: ArrayLike,
        columns: Column | Sequence[Column] | None = None,
        given: Mapping[Column, Any] | None = None,
    ) -> Array:
        """The posterior predictive density, averaged over k. The options are those of `logpdf`."""
        return np.exp(self.logpdf(x, columns, given))

    @in_fitted_unit
    def membership(self, x: ArrayLike | None = None, k: int | None = None, *, errors: Any = None) -> Array:
        """Rows x components: the probability that each row came from each component, given k.

        Without `x`, the rows are the fitted ones.
        """
        standard = standardise(*self._data(x, errors), self.centre, self.scale)
        mixtures = self._matched(self.matching(k).spaced(self._scoring_draws))
        return read_rows(mixtures, *standard, membership=True).membership

    def component_logpdf(
        self, component: int, x: ArrayLike, columns: Column | Sequence[Column], k: int | None = None
    ) -> Array:
        """The log of weight x density of one of `components_for(k)`, by index, in these columns alone."""
        places = places_of(columns, self.columns)
        standard = standardise(self._rows(x, places), None, self.centre[places], self.scale[places])
        own = MultivariateMixtures(
            *(array[:, [component]] for array in self._matched(self.matching(k).spaced(DRAWN_DRAWS)))
        )
        return read_rows(own.marginal(places), *standard).log_density - np.log(self.scale[places]).sum()

    def outline(self, component: int, columns: Sequence[Column], level: float, k: int | None = None) -> Array:
        """Points x 2: the ellipse that holds the share `level` of a component, in two columns."""
        places, matching = places_of(columns, self.columns), self.matching(k)
        own = matching._replace(draw=matching.draw[:, [component]], place=matching.place[:, [component]])
        typical = self._estimates(self._parameters(own))
        mean, sd = typical["mean"][0, places], typical["sd"][0, places]
        lag = np.arccos(np.clip(typical["covariance"][0, places[0], places[1]] / sd.prod(), -1, 1))
        return mean + np.sqrt(-2 * np.log1p(-level)) * sd * np.cos(_TURN[:, np.newaxis] - [0, lag])

    def partition(self, x: ArrayLike | None = None, k: int | None = None, *, errors: Any = None) -> Partition:
        """The labelling that is expected to misplace the fewest rows, given k."""
        membership = self.membership(x, k, errors=errors)
        return Partition(membership.argmax(axis=1), np.maximum(1 - membership.max(axis=1), 0))

    @in_fitted_unit
    def per_row(
        self, x: ArrayLike | None = None, k: int | None = None, *, errors: Any = None
    ) -> dict[str, Array]:
        """The columns `component`, `p_1`, `p_2`, ..., `group` and `p_group`. A row with no value has NaN."""
        has_value = ~np.isnan(self._data(x, errors)[0]).all(axis=1)
        return self._row_columns(self.membership(x, k, errors=errors), has_value)

    @in_fitted_unit
    def impute(self, x: ArrayLike | None = None, *, errors: Any = None) -> Array:
        """The rows, with each missing value replaced by its expectation given the rest of its row."""
        values, errors = self._data(x, errors)
        filled, partial = values.copy(), np.isnan(values).any(axis=1)
        standard = standardise(
            values[partial], None if errors is None else errors[partial], self.centre, self.scale
        )
        # An empty component's mean is a draw from a prior that has no expectation.
        weight, mean, covariance = self._mixtures(self._scored)
        weight = np.where(self.draws.flat("size")[self._scored] == 0, np.nan, weight)
        expected = read_rows(
            MultivariateMixtures(weight, mean, covariance), *standard, impute=True
        ).true_values
        filled[partial] = np.where(
            np.isnan(filled[partial]), self.centre + self.scale * expected, filled[partial]
        )
        return filled

    def sample(self, size: int, seed: int | None = None) -> Array:
        size = whole_number("size", size, 0)
        rng = np.random.default_rng(seed)
        weight, mean, covariance = (array[~np.isnan(self._predictive.weight)] for array in self._predictive)
        sizes = rng.multinomial(size, weight / weight.sum())
        blocks = [
            rng.multivariate_normal(mean[j], covariance[j], sizes[j], check_valid="ignore")
            for j in np.flatnonzero(sizes)
        ]
        return self.centre + self.scale * rng.permutation(np.concatenate([mean[:0], *blocks]))

    def summary(self) -> str:
        return summarise(self)

    def to_parts(self) -> Parts:
        data = {name: getattr(self, name) for name in _DATA}
        return Parts(
            self._shared_settings(),
            dict(vars(self.draws)),
            {name: array for name, array in data.items() if array is not None},
        )

    @classmethod
    def from_parts(cls, parts: Parts) -> Self:
        return cls(**cls._shared_fields(parts.settings, parts.posterior), **cls._data_fields(parts.data))

    @classmethod
    def _data_fields(cls, data: dict[str, Any]) -> dict[str, Any]:
        return {name: data.get(name) for name in _DATA}

    @property
    def _scoring_draws(self) -> int:
        """How many draws a prediction averages. The more rows, the more alike the draws are."""
        return int(np.clip(4_000_000 // self.n, 40, 400))

    @property
    def _scored(self) -> NDArray[np.intp]:
        return evenly(self.draws.k.size, self._scoring_draws)

    @cached_property
    def _predictive(self) -> MultivariateMixtures:
        """The draws as a new row meets them: under a Dirichlet process it may open a cluster."""
        mixtures = self._mixtures(self._scored)
        if not self.prior_k.is_dirichlet_process:
            return mixtures
        rng, [concentration] = np.random.default_rng(self.settings["seed"]), self.prior_k.parameters
        has_value = ~np.isnan(self.values).all(axis=1)
        repeats = has_value if self.counts is None else self.counts
        rows = rng.permutation(np.repeat(np.arange(len(self.values)), repeats.astype(np.intp)))
        table = make_table(self.values, self.errors, self.columns, rows)
        prior = component_prior(table.spread, table.rounding, self.n, self.settings["covariance"])
        pooling = self.draws.flat("pooling")[self._scored]
        return with_newcomers(mixtures, pooling, prior, concentration / (concentration + self.n), rng)

    def _moments(self) -> Moments:
        return Moments(*self._mixtures(slice(None)))

    def _parameters(self, matching: Matching) -> dict[str, Array]:
        mean, covariance = (matching.of(self.draws.flat(name)) for name in ("mean", "covariance"))
        sd = np.sqrt(np.diagonal(covariance, axis1=2, axis2=3))
        return {"mean": mean, "sd": sd, "covariance": covariance}

    def _estimates(self, parameters: dict[str, Array]) -> dict[str, Array]:
        """Medians of a covariance's entries need not make a covariance, but mean correlations do."""

        def outer(sd: Array) -> Array:
            return sd[..., np.newaxis] * sd[..., np.newaxis, :]

        estimates = super()._estimates(parameters)
        correlation = np.mean(parameters["covariance"] / outer(parameters["sd"]), axis=0)
        return estimates | {"covariance": correlation * outer(estimates["sd"])}

    def _groupings(self, matching: Matching) -> list[NDArray[np.intp]]:
        return [group_labels(*mixture) for mixture in zip(*self._matched(matching), strict=True)]

    def _matched(self, matching: Matching) -> MultivariateMixtures:
        return self._mixtures((matching.draw, matching.place))._replace(weight=matching.weight)

    def _mixtures(self, chosen: Any) -> MultivariateMixtures:
        """The draws at an index, in standardised units."""
        weight, mean, covariance = (self.draws.flat(name)[chosen] for name in MultivariateMixtures._fields)
        return MultivariateMixtures(
            weight, (mean - self.centre) / self.scale, covariance / np.outer(self.scale, self.scale)
        )

    def _log_marginal(self, values: Array, columns: list[int]) -> Array:
        standard = standardise(values, None, self.centre[columns], self.scale[columns])
        log_density = read_rows(self._predictive.marginal(columns), *standard).log_density
        return log_density - ~np.isnan(values) @ np.log(self.scale[columns])

    def _data(self, x: ArrayLike | None, errors: Any) -> tuple[Array, Array | None]:
        values = self.values if x is None else self._rows(x, range(len(self.columns)))
        if errors is None:
            return values, self.errors if x is None else None
        return values, error_table(errors, values, self.columns)

    def _rows(self, x: ArrayLike, columns: Sequence[int]) -> Array:
        return as_rows(x, [self.columns[a] for a in columns], "x", self.columns)
