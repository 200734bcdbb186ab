"""The posterior of a mixture of multivariate normals."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Self, cast

import numpy as np
from numpy.typing import ArrayLike, NDArray

from unmix.data.columns import per_row
from unmix.data.table import make_table
from unmix.data.table_errors import as_standard, error_table
from unmix.data.units import in_fitted_unit
from unmix.numerics.arguments import whole_number
from unmix.numerics.arrays import Array, evenly
from unmix.numerics.box import Box
from unmix.priors.multinormal import component_prior, draw_strays, log_stray_density
from unmix.results.asked import as_rows, places_of
from unmix.results.fit import Fit
from unmix.results.matching import Matching, Moments
from unmix.results.membership import Partition
from unmix.results.multivariate.compact import with_covariances, without_covariances
from unmix.results.multivariate.groups import group_labels
from unmix.results.multivariate.newcomers import with_newcomers
from unmix.results.multivariate.seen import Curves
from unmix.results.multivariate.summary import summarise
from unmix.results.multivariate.working_scale import WorkingScale
from unmix.results.probabilities import shares
from unmix.results.result import Parts
from unmix.samplers.multivariate.mixtures import MultivariateMixtures, read_rows

Column = str | int

_GROUP_DRAWS = 100
DRAWN_DRAWS = 20  # that a figure averages for one component
TURN = np.linspace(0, 2 * np.pi, 121)
_DATA = ("values", "errors", "counts", "centre", "scale")


@dataclass(frozen=True, repr=False, eq=False)
class MultivariateFit(Fit):
    """What `unmix.fit` returns for several columns.

    `draws` also has each component's `mean`, `covariance` and `size` in rows, and the `pooling` of shapes.
    `values`, `errors` and `counts` are the data as given, skipped rows included. Methods that take rows
    accept NaN for a missing value, and match the columns of a table by name. The draws of a wide table
    share their `correlations`.
    """

    values: Array
    errors: Array | None
    counts: Array | None
    centre: Array
    scale: Array
    correlations: dict[str, Array] = field(default_factory=dict, kw_only=True)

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
        Under truncation it is the density of what could be seen.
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

        That supposes it is no stray, nor in a background. Without `x`, the rows are the fitted ones.
        """
        standard = self._standard(*self._data(x, errors))
        (mixtures, df), owner = self._matched_curves(k, self._scoring_draws)
        return read_rows(mixtures, *standard, membership=owner, df=df).membership

    def component_logpdf(
        self, component: int, x: ArrayLike, columns: Column | Sequence[Column], k: int | None = None
    ) -> Array:
        """The log of weight x density of one of `components_for(k)`, by index, in these columns alone."""
        places, (curves, owner) = places_of(columns, self.columns), self._matched_curves(k, DRAWN_DRAWS)
        weight = (1 - self.strays - self.background) * curves.enlargement(self._box)
        own = curves.weighted(np.where(owner == component, weight, np.nan))
        return self._log_seen(own, 0.0, self._rows(x, places), places)

    def outline(self, component: int, columns: Sequence[Column], level: float, k: int | None = None) -> Array:
        """Points x 2: the ellipse that holds the share `level` of a component, in two columns."""
        places, matching = places_of(columns, self.columns), self.matching(k)
        own = matching._replace(draw=matching.draw[:, [component]], place=matching.place[:, [component]])
        typical = self._estimates(self._parameters(own))
        mean, sd = typical["mean"][0, places], typical["sd"][0, places]
        lag = np.arccos(np.clip(typical["covariance"][0, places[0], places[1]] / sd.prod(), -1, 1))
        return mean + np.sqrt(-2 * np.log1p(-level)) * sd * np.cos(TURN[:, np.newaxis] - [0, lag])

    def partition(self, x: ArrayLike | None = None, k: int | None = None, *, errors: Any = None) -> Partition:
        """The labelling that is expected to misplace the fewest rows, given k."""
        return Partition.of(self.membership(x, k, errors=errors))

    @in_fitted_unit
    def per_row(
        self, x: ArrayLike | None = None, k: int | None = None, *, errors: Any = None
    ) -> dict[str, Array]:
        """The columns `component`, `p_1`, `p_2`, ... and any of `group`, `p_group` and `p_stray`.

        `p_stray` is the probability of being a stray or in the background. A row with no value has NaN.
        """
        data = self._data(x, errors)
        has_value = ~np.isnan(data[0]).all(axis=1)
        columns = self._row_columns(self.membership(x, k, errors=errors), has_value)
        if not self._scatter:
            return columns
        standard, every = self._standard(*data), list(range(len(self.columns)))
        whole = self._log_density(self._fitted, self._scatter, *standard, every)
        counted = self._log_density(self._fitted.weighted(self._counted), 0.0, *standard, every)
        return columns | {"p_stray": np.where(has_value, np.clip(-np.expm1(counted - whole), 0, 1), np.nan)}

    @in_fitted_unit
    def impute(self, x: ArrayLike | None = None, *, errors: Any = None) -> Array:
        """The rows, with each missing value replaced by its expectation on the scale that was fitted."""
        values, errors = self._data(x, errors)
        filled, partial = values.copy(), np.isnan(values).any(axis=1)
        standard = self._working.forward(values[partial], None if errors is None else errors[partial])
        mixtures, df = self._occupied_curves()
        expected = self._working.inverse(read_rows(mixtures, *standard, impute=True, df=df).true_values)
        filled[partial] = np.where(np.isnan(filled[partial]), expected, filled[partial])
        return filled

    def sample(self, size: int, seed: int | None = None) -> Array:
        size, rng = whole_number("size", size, 0), np.random.default_rng(seed)
        scattered = rng.binomial(size, self._scatter)
        rows = self._predictive.draw(size - scattered, rng, self._box)
        strays = draw_strays(rng, (scattered, len(self.columns)), self._box)
        return self._working.inverse(rng.permutation(np.vstack([rows, strays])))

    def summary(self) -> str:
        return summarise(self)

    def to_parts(self) -> Parts:
        data = {name: getattr(self, name) for name in _DATA}
        return Parts(
            self._shared_settings(),
            without_covariances(vars(self.draws), self.correlations),
            {name: array for name, array in data.items() if array is not None} | self.correlations,
        )

    @classmethod
    def from_parts(cls, parts: Parts) -> Self:
        shared = {name: array for name, array in parts.data.items() if name.endswith("correlation_roots")}
        draws = with_covariances(parts.posterior, shared, parts.data["scale"])
        return cls(
            **cls._shared_fields(parts.settings, draws), **cls._data_fields(parts.data), correlations=shared
        )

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

    @property
    def _working(self) -> WorkingScale:
        return WorkingScale.plain(self.centre, self.scale)

    @cached_property
    def _limits(self) -> Box | None:
        """In the user's units."""
        if "truncated" not in self.settings:
            return None
        ends = np.array(self.settings["truncated"], float)
        low, high = np.where(np.isnan(ends), [-np.inf, np.inf], ends).T
        return Box(low, high, "background" in self.settings)

    @property
    def _box(self) -> Box | None:
        return self._limits and self._working.of_box(self._limits)

    @property
    def _scatter(self) -> float:
        """The weight that the curves leave to the fixed law of the strays or the background."""
        return self.background

    @property
    def _counted(self) -> Array | float:
        """1 for each scored curve that is part of a component, and else NaN."""
        return 1.0

    def _scored_curves(self) -> Curves:
        return Curves(self._mixtures(self._scored), np.array(np.inf)).weighted(1 - self._scatter)

    def _occupied_curves(self) -> Curves:
        """An empty component's mean is a draw from a prior that has no expectation."""
        return self._scored_curves().weighted(np.where(self.draws.flat("size")[self._scored] == 0, np.nan, 1))

    def _matched_curves(self, k: int | None, draws: int) -> tuple[Curves, NDArray[np.intp]]:
        """The curves of the matched components side by side, and the component of each."""
        mixtures = self._matched(self.matching(k).spaced(draws))
        return Curves(mixtures, np.array(np.inf)), np.arange(mixtures.weight.shape[1])

    @property
    def _predictive(self) -> Curves:
        return self._fitted

    @cached_property
    def _fitted(self) -> Curves:
        """The draws as a new row meets them: under a Dirichlet process it may open a cluster."""
        curves = self._scored_curves()
        if not self.prior_k.is_dirichlet_process:
            return curves.weighted(curves.enlargement(self._box))
        rng, [concentration] = np.random.default_rng(self.settings["seed"]), self.prior_k.parameters
        has_value = ~np.isnan(self.values).all(axis=1)
        repeats = has_value if self.counts is None else self.counts
        rows = rng.permutation(np.repeat(np.arange(len(self.values)), repeats.astype(np.intp)))
        table = make_table(*self._data(None, None), self.columns, rows)
        prior = component_prior(table.spread, table.rounding, self.n, self.settings["covariance"])
        pooling = self.draws.flat("pooling")[self._scored]
        chance = concentration / (concentration + self.n)
        return curves._replace(mixtures=with_newcomers(curves.mixtures, pooling, prior, chance, rng))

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
        return self._log_seen(self._predictive, self._scatter, values, columns)

    def _log_seen(self, curves: Curves, scatter: float, values: Array, columns: list[int]) -> Array:
        """`_log_density` in the user's units, and with none outside the box."""
        working = self._working.take(columns)
        log_density = self._log_density(curves, scatter, *working.forward(values), columns)
        if self._limits:
            log_density[self._limits.take(columns).excludes(values)] = -np.inf
        return log_density + working.log_jacobian(values)

    def _log_density(
        self, curves: Curves, scatter: float, values: Array, noise: Array | None, columns: list[int]
    ) -> Array:
        """Of some columns on the working scale, under these curves and this weight of strays."""
        mixtures, df = curves.marginal(columns, self._box)
        log_density = read_rows(mixtures, values, noise, df=df).log_density
        if not scatter:
            return log_density
        as_stray = log_stray_density(values, noise, self._box and self._box.take(columns))
        return np.logaddexp(log_density, np.log(scatter) + as_stray)

    def _standard(self, values: Array, errors: Array | None) -> tuple[Array, Array | None]:
        """Rows on the working scale. A piled value is read as the pile's mean, with its sd for an error."""
        if errors is None and "piles" in self.settings:
            values, errors = values.copy(), np.zeros(values.shape)
            for pile in self.settings["piles"]:
                cells = values[:, pile["column"]] == pile["limit"], pile["column"]
                values[cells], errors[cells] = pile["mean"], pile["sd"]
        return self._working.forward(values, errors)

    def _data(self, x: ArrayLike | None, errors: Any) -> tuple[Array, Array | None]:
        """Rows, and their errors at 1 sigma. New errors are read as the fitted ones were."""
        values = self.values if x is None else self._rows(x, range(len(self.columns)))
        if errors is None and (x is not None or self.errors is None):
            return values, None
        quoted = self.errors if errors is None else error_table(errors, values, self.columns)
        sigma, is_percent = self.settings.get("error_sigma", 1.0), self.settings.get("error_percent", False)
        return values, as_standard(cast(Array, quoted), values, sigma, is_percent)

    def _rows(self, x: ArrayLike, columns: Sequence[int]) -> Array:
        return as_rows(x, [self.columns[a] for a in columns], "x", self.columns)
