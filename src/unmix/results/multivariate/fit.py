"""The posterior of a mixture of multivariate normals."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from unmix.data.columns import per_row
from unmix.data.table import error_table, make_table, standardise
from unmix.numerics.arguments import interval_ends, whole_number
from unmix.numerics.arrays import Array, evenly
from unmix.priors.multinormal import component_prior
from unmix.results.asked import as_rows, places_of
from unmix.results.fit import LEAST_GROUP, Component, Fit, membership_columns, shares
from unmix.results.multivariate.groups import group_labels
from unmix.results.multivariate.mixtures import Mixtures, read_rows
from unmix.results.multivariate.newcomers import with_newcomers
from unmix.results.multivariate.relabel import Relabelled, relabel
from unmix.results.multivariate.summary import summarise
from unmix.results.result import Parts

Column = str | int

_GROUP_DRAWS = 100
_AMBIGUOUS = 0.1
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
            found.append(max(1, np.sum(np.bincount(groups, size[size > 0]) >= LEAST_GROUP)))
        return shares(np.array(found))

    def components_for(self, k: int, level: float = 0.9) -> list[Component]:
        """The components given `k`, in order of the first column's mean, with central intervals at `level`.

        Components with the same `group` share a hill of the density. An `ambiguous` one is often empty or
        hard to tell from another, so its figures blend several things.
        """
        ends = interval_ends(level)
        (weights, means, covariances), occupied, doubt = self._relabelled(k)

        def interval(draws: Array) -> Any:
            return np.moveaxis(np.quantile(draws, ends, axis=0), 0, -1).tolist()

        components, typical = [], []
        units = np.outer(self.scale, self.scale)
        for j in range(k):
            held = occupied[:, j] | ~occupied[:, j].any()
            weight, mean, covariance = weights[:, j], means[held, j], covariances[held, j]
            sds = np.sqrt(np.diagonal(covariance, axis1=1, axis2=2))
            sd = np.median(sds, axis=0)  # a small cluster's variance may have no posterior mean
            correlation = np.mean(covariance / (sds[:, :, np.newaxis] * sds[:, np.newaxis]), axis=0)
            typical.append((weight.mean(), mean.mean(axis=0), correlation * np.outer(sd, sd)))
            components.append(
                Component(
                    weight=float(weight.mean()),
                    mean=(self.centre + self.scale * typical[j][1]).tolist(),
                    sd=(self.scale * sd).tolist(),
                    covariance=(units * typical[j][2]).tolist(),
                    weight_interval=interval(weight),
                    mean_interval=interval(self.centre + self.scale * mean),
                    sd_interval=interval(self.scale * sds),
                    covariance_interval=interval(units * covariance),
                    ambiguous=bool(doubt[j] > _AMBIGUOUS),
                )
            )
        groups = group_labels(*map(np.array, zip(*typical, strict=True)))
        return [
            Component(component, group=int(group))
            for component, group in zip(components, groups, strict=True)
        ]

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

    def membership(self, x: ArrayLike | None = None, k: int | None = None, *, errors: Any = None) -> Array:
        """Rows x components: the probability that each row came from each component, given k.

        Without `x`, the rows are the fitted ones.
        """
        mixtures = self._relabelled(self.k if k is None else k).mixtures
        mixtures = mixtures.take(evenly(len(mixtures.weight), self._scoring_draws))
        standard = standardise(*self._data(x, errors), self.centre, self.scale)
        return read_rows(mixtures, *standard, membership=True).membership

    def partition(self, x: ArrayLike | None = None, k: int | None = None, *, errors: Any = None) -> Partition:
        """The labelling that is expected to misplace the fewest rows, given k."""
        membership = self.membership(x, k, errors=errors)
        return Partition(membership.argmax(axis=1), np.maximum(1 - membership.max(axis=1), 0))

    def per_row(
        self, x: ArrayLike | None = None, k: int | None = None, *, errors: Any = None
    ) -> dict[str, Array]:
        """`membership` as the columns `component` and `p_1`, `p_2`, .... A row with no value has NaN."""
        has_value = ~np.isnan(self._data(x, errors)[0]).all(axis=1)
        return membership_columns(self.membership(x, k, errors=errors), has_value)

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
        expected = read_rows(Mixtures(weight, mean, covariance), *standard, impute=True).true_values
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
        data: dict[str, Any] = {name: parts.data.get(name) for name in _DATA}
        return cls(**cls._shared_fields(parts.settings, parts.posterior), **data)

    @property
    def _scoring_draws(self) -> int:
        """How many draws a prediction averages. The more rows, the more alike the draws are."""
        return int(np.clip(4_000_000 // self.n, 40, 400))

    @property
    def _scored(self) -> NDArray[np.intp]:
        return evenly(self.draws.k.size, self._scoring_draws)

    @cached_property
    def _predictive(self) -> Mixtures:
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

    @cached_property
    def _relabellings(self) -> dict[int, Relabelled]:
        return {}

    def _relabelled(self, k: int) -> Relabelled:
        if k not in self._relabellings:
            chosen = self.draws_with(k)
            occupied = self.draws.flat("size")[chosen, :k] > 0
            pivot = np.lexsort((self.draws.flat("log_likelihood")[chosen], occupied.sum(axis=1)))[-1]
            self._relabellings[k] = relabel(self._mixtures(chosen, k), occupied, int(pivot))
        return self._relabellings[k]

    def _mixtures(self, chosen: NDArray[np.intp], k: int | None = None) -> Mixtures:
        weight, mean, covariance = (self.draws.flat(name)[chosen, :k] for name in Mixtures._fields)
        return Mixtures(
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
