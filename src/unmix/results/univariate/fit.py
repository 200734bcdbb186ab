"""The posterior of a mixture for one column."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from unmix.data.cell_edges import at_cell_edges
from unmix.data.count_sides import with_trials
from unmix.data.observations import Intervals, Observations, observe, standard_errors
from unmix.data.support import as_recorded, supported, zero_limit
from unmix.data.units import in_fitted_unit
from unmix.data.working import working_ends, working_side
from unmix.families.interface import Link
from unmix.numerics.arguments import whole_number
from unmix.numerics.arrays import Array, evenly
from unmix.priors.fixed import Fixed
from unmix.results.asked import as_points
from unmix.results.fit import Fit
from unmix.results.leave_one_out import LeaveOneOut
from unmix.results.matching import Matching, Moments
from unmix.results.probabilities import shares, text_keys
from unmix.results.result import Band, Component, Parts
from unmix.results.univariate.checks import PredictiveCheck, ScoredRows, leave_one_out, predictive_check
from unmix.results.univariate.column import ColumnResult, column_fields, column_parts
from unmix.results.univariate.cutoffs import cutoffs
from unmix.results.univariate.hills import Hills, counts_as_group, hills_of
from unmix.results.univariate.lowest import lowest_occupied
from unmix.results.univariate.matched import Matched, bulk
from unmix.results.univariate.measure import MeasurePosterior
from unmix.results.univariate.mixtures import Mixtures, distinct_rows
from unmix.results.univariate.predictive import Predictor, asked_rows
from unmix.results.univariate.summary import summarise
from unmix.results.univariate.true_values import true_values

_TRUE_VALUE_DRAWS = (20, 2000)  # the fewest and the most
_CHECK_DRAWS = (20, 300)
_LOO_DRAWS = (100, 4000)
_MEMBERSHIP_DRAWS = (50, 500)
_HILL_DRAWS = 200


@dataclass(frozen=True, repr=False, eq=False)
class UnivariateFit(ColumnResult, Fit):
    """What `unmix.fit` returns for one column.

    `draws` also has each component's `location` and `spread` on the kernel's working scale, its `size`
    in rows, and the parameters that `components` reports. `data` holds the rows, or a random 100,000
    of them, and `span` is the range of their bulk. `error_statistics` has the weighted mean, MSWD, central
    value and overdispersion of rows with errors, and `checks` is filled in by `with_checks`.

    Examples
    --------
    >>> x = np.random.default_rng(1).normal([0, 6] * 100)
    >>> fit = unmix.fit(x, kernel="normal", k=2, seed=1)
    >>> [round(each.mean) for each in fit.components]
    [0, 6]
    """

    predictor: Predictor
    data: Observations
    span: tuple[float, float]
    error_statistics: dict[str, float] | None = None
    checks: dict[str, Any] | None = None

    @cached_property
    def mixtures(self) -> Mixtures:
        """Every draw, with the chains end to end."""
        return self._drawn("")

    @cached_property
    def predictive(self) -> Mixtures:
        """The draws as a new row meets them: under a Dirichlet process it may open a cluster."""
        if not self.prior_k.is_dirichlet_process:
            return self.mixtures
        new = self._drawn("new_")
        old = self.mixtures._replace(
            weight=self.mixtures.weight * (1 - new.weight.sum(axis=1, keepdims=True))
        )
        return Mixtures(*map(np.hstack, zip(old, new, strict=True)))

    @cached_property
    def measure(self) -> MeasurePosterior:
        """The mixing measure's mode, recommended estimate, credible ball and merged draws."""
        return MeasurePosterior(self)

    @cached_property
    def p_modes(self) -> dict[int, float]:
        """{count: probability} for the modes of the density that the occupied components make."""
        return shares(np.array([hills.modes for hills in self._hills]))

    @cached_property
    def p_groups(self) -> dict[int, float]:
        sizes = np.nan_to_num(self.draws.flat("size")[evenly(self.draws.k.size, _HILL_DRAWS)])
        by_hill = (np.bincount(hills.group, size) for hills, size in zip(self._hills, sizes, strict=True))
        return shares(np.array([max(1, counts_as_group(each).sum()) for each in by_hill]))

    def matched(self, k: int | None = None) -> Matched:
        """The densities of the components that `components_for(k)` reports."""
        matching = self.matching(k)
        curves = self._curves(matching.draw, matching.place, matching.weight)
        return Matched(self.predictor, curves, len(matching.probability))

    def cutoffs(
        self, k: int | None = None, level: float | None = None, *, groups: bool = False, **side: float
    ) -> list[Component]:
        """The value that best divides each pair of neighbouring components.

        Parameters
        ----------
        k
            The number of components to suppose. The default is the most probable.
        level
            The probability within each interval. The default is the fit's own.
        groups
            Divide the well-separated groups instead.
        **side
            One number for `errors`, `exposure` or `trials`. The default is that of a typical row.

        Returns
        -------
        list of Component
            A row above `value` more probably belongs to the upper of the two. `sensitivity` is the share
            of the upper one that lies above it, and `specificity` the share of the lower one that does
            not. Each has an interval, such as `value_interval`. `between` numbers the two from 1.

        Examples
        --------
        >>> round(fit.cutoffs()[0].value)
        3
        """
        matched = replace(self.matched(k), predictor=self._predictor_for(False, side))
        labels = self._group_labels(matched.k) if groups else np.arange(matched.k)
        return cutoffs(matched, (labels + 1).tolist(), self._ends(level))

    @in_fitted_unit
    def band(
        self,
        x: ArrayLike,
        level: float | None = None,
        *,
        of: str = "pdf",
        population: bool = False,
        **side: float,
    ) -> Band:
        """A central credible interval for the density or the distribution function, at each point.

        Parameters
        ----------
        x
            The values at which to evaluate it.
        level
            The probability within each interval. The default is the fit's own.
        of
            "pdf" or "cdf".
        population
            After truncation, describe the whole population and not only what could be seen.
        **side
            One number for `errors`, `exposure` or `trials`. The default is that of a typical row.

        Returns
        -------
        Band
            `lower` and `upper`, each in the shape of `x`.

        Examples
        --------
        >>> lower, upper = fit.band([0, 3, 6], of="cdf")
        """
        if of not in ("pdf", "cdf"):
            raise ValueError(f"of must be 'pdf' or 'cdf', not {of!r}.")
        predictor, points = self._predictor_for(population, side), as_points(x)
        mixtures, ends = self._seen(predictor), self._ends(level)
        blocks = [
            np.quantile(
                predictor.cdf(mixtures, at) if of == "cdf" else np.exp(predictor.logpdf(mixtures, at)),
                ends,
                axis=1,
            )
            for at in np.array_split(points.reshape(-1), 1 + points.size // 1024)
        ]
        return Band(*np.concatenate(blocks, axis=1).reshape(2, *points.shape))

    @in_fitted_unit
    def membership(self, x: "ArrayLike | Intervals", k: int | None = None, **side: Any) -> Array:
        """The probability that each row came from each component.

        Parameters
        ----------
        x
            Values or `Intervals`.
        k
            The number of components to suppose. The default is the most probable.
        **side
            `errors`, `exposure` or `trials`, with a value for each row, as in the call to `fit`. Without
            them the fitted rows have their own, and any others have a typical row's.

        Returns
        -------
        ndarray
            Rows x components, in the order of `components`. Each row adds up to 1.

        Examples
        --------
        >>> fit.membership([0, 6]).round().tolist()
        [[1.0, 0.0], [0.0, 1.0]]
        """
        rows = asked_rows(x, self._side_given(with_trials(x, side)), self.data, self.settings)
        return self._membership(rows, k)

    @in_fitted_unit
    def per_row(
        self,
        x: Any = None,
        k: int | None = None,
        *,
        level: float | None = None,
        counts: Any = None,
        **side: Any,
    ) -> dict[str, Array]:
        """Columns of answers for each row, ready for a data frame.

        Parameters
        ----------
        x
            New values or `Intervals`. The default is the fitted rows, in their order.
        k
            The number of components to suppose. The default is the most probable.
        level
            The probability within each interval. The default is the fit's own.
        counts
            How often each row of `x` occurs.
        **side
            `errors`, `exposure` or `trials`, with a value for each row, as in the call to `fit`.

        Returns
        -------
        dict of ndarray
            `component`, counted from 1, and `p_1`, `p_2`, ... are the membership given k. Under a named
            kernel, `group` and `p_group` are the row's group and its probability. The rest are averaged
            over k: `p_known_1`, ... for known components, and for counts or values with errors the
            posterior of the true value, as `true_mean`, `true_lower` and `true_upper`. Values with errors
            that may be negative also get `lfsr`, the local false sign rate. A row that was left out has
            NaN.

        Examples
        --------
        >>> fit.per_row()["component"][:2].tolist()
        [1.0, 2.0]
        """
        kernel, rows = self.predictor.kernel, self._rows_for(x, counts, side)
        answers = self._row_columns(self._membership(rows, k))
        is_noisy = kernel.link != Link.SHIFT or rows.side is not None
        if is_noisy or self._fixed.known:
            start, width = working_ends(kernel, rows.lower, rows.upper)
            columns, place = distinct_rows(
                np.nan_to_num(start, neginf=-700), width, working_side(kernel, rows)
            )
            draws = self.predictive.for_rows(len(columns[0]), *_TRUE_VALUE_DRAWS)
            *figures, lfsr, known = true_values(self._fixed, draws, self._ends(level), *columns)
            answers |= {f"p_known_{j}": column[place] for j, column in enumerate(known.T, 1)}
            if is_noisy:
                names = ("true_mean", "true_lower", "true_upper")
                answers |= {name: column[place] for name, column in zip(names, figures, strict=True)}
            if is_noisy and kernel.link == Link.SHIFT and not kernel.on_log_scale:
                answers["lfsr"] = lfsr[place]
        return {name: rows.in_place(column) for name, column in answers.items()}

    def component_curves(self, mixture: Matching) -> Mixtures:
        """Each component of one matched mixture as a mixture of its own, and last the strays, if any."""
        draw, place = mixture.draw, mixture.place
        if "strays" in vars(self.draws):
            draw, place = np.hstack([draw, draw[:, :1]]), np.hstack([place, [[-1]]])
        return self._curves(draw, place, np.ones(place.shape)).reshaped(place.size)

    def kept_membership(self) -> Array:
        """`membership` for the rows in `data`."""
        return self._membership(self.data, None)

    def lowest(self, level: float | None = None, *, least_rows: int = 1) -> Component:
        """The lowest component, averaged over k. This is not Galbraith's minimum age model.

        Parameters
        ----------
        level
            The probability within each interval. The default is the fit's own.
        least_rows
            Pass over any component that holds fewer rows.

        Returns
        -------
        Component
            Its location, `weight` and `rows`, each as a posterior median with a central interval.

        Examples
        --------
        >>> round(fit.lowest(least_rows=10).mean)
        0
        """
        least_rows = whole_number("least_rows", least_rows, 1)
        name = self.predictor.kernel.location_name
        location, weight, size = map(self.draws.flat, (name, "weight", "size"))
        return lowest_occupied(name, location, weight, size, least_rows, self._ends(level))

    def check(self, seed: int | None = 0) -> PredictiveCheck:
        """A posterior predictive check of whether the model can explain the rows.

        Parameters
        ----------
        seed
            For the simulated rows.

        Returns
        -------
        PredictiveCheck
            A small `p_value` means that it cannot.

        Examples
        --------
        >>> bool(fit.check().p_value > 0.01)
        True
        """
        step, predictor = self.settings.get("rounded"), self.predictor
        rows, truncated = at_cell_edges(self.data, predictor.kernel, predictor.truncated, step or 0.0)
        if not step and predictor.kernel.link == Link.SHIFT:
            step = None  # ties too fine to matter to the fit would still fill some bins and miss others
        scored = ScoredRows(replace(predictor, truncated=truncated), rows, step)
        mixtures = self.predictive.for_rows(5 * len(scored.totals), *_CHECK_DRAWS)
        return predictive_check(scored, mixtures, np.random.default_rng(seed))

    def loo(self) -> LeaveOneOut:
        """The leave-one-out log score, which compares fits to the same rows.

        Returns
        -------
        LeaveOneOut
            Higher is better. Subtract that of another fit for the difference and its error.

        Examples
        --------
        >>> score = fit.loo()
        """
        scored = ScoredRows(self.predictor, self.data, self.settings.get("rounded"))
        mixtures = self.predictive.for_rows(len(scored.totals), *_LOO_DRAWS)
        return leave_one_out(scored, mixtures, self.n, self.settings.get("alpha", 1.0))

    def with_checks(self) -> Self:
        """This fit, with `check` and `loo` in its summary and its JSON."""
        check, loo = self.check(), self.loo()
        notes = self.notes if self.checks else (*self.notes, str(check), str(loo))
        return replace(self, notes=notes, checks={"predictive": check.to_dict(), "loo": loo.to_dict()})

    def summary(self) -> str:
        return summarise(self)

    def to_dict(self) -> dict[str, Any]:
        optional = {"error_statistics": self.error_statistics, "checks": self.checks}
        own: dict[str, Any] = {"p_modes": text_keys(self.p_modes), "lowest": dict(self.lowest())}
        if self.predictor.kernel.has_cdf:
            own["cutoffs"] = [dict(cutoff) for cutoff in self.cutoffs()]
        return super().to_dict() | own | {name: value for name, value in optional.items() if value}

    def to_parts(self) -> Parts:
        own, data = column_parts(self.predictor, self.data, self.span)
        own |= {"error_statistics": self.error_statistics, "checks": self.checks}
        return Parts(self._shared_settings() | own, dict(vars(self.draws)), data)

    @classmethod
    def from_parts(cls, parts: Parts) -> Self:
        settings = parts.settings
        return cls(
            **cls._shared_fields(settings, parts.posterior),
            **column_fields(parts),
            error_statistics=settings["error_statistics"],
            checks=settings["checks"],
        )

    @cached_property
    def _fixed(self) -> Fixed:
        return Fixed.of(self.predictor.kernel, self.settings)

    def _drawn(self, prefix: str) -> Mixtures:
        names = ["weight", "location", "spread", *(f"raw_{p.name}" for p in self.predictor.kernel.parameters)]
        return Mixtures.of(*(self.draws.flat(prefix + name) for name in names))

    def _curves(self, draw: NDArray[np.intp], place: NDArray[np.intp], weight: Array) -> Mixtures:
        """The curves that the components at these places are made of, as `Matched` has them.

        All three are mixtures x components, and a component's curves add up to its `weight`. Every density
        of a single component, and so every membership, cut-off, group and figure, comes from here.
        """
        return self._components_at(draw, place, weight)

    def _components_at(self, draw: NDArray[np.intp], place: NDArray[np.intp], weight: Array) -> Mixtures:
        return Mixtures(*(array[draw, place] for array in self.mixtures))._replace(weight=weight)

    def _moments(self) -> Moments:
        centre, width = bulk(self.predictor, self.mixtures)
        unit = np.nanmedian(width) or 1.0  # whose square may be past the range of floats
        variance = np.clip(width / unit, 1e-50, 1e50) ** 2
        mean = np.clip(centre / unit, -1e100, 1e100)
        return Moments(self.mixtures.weight, mean[..., np.newaxis], variance[..., np.newaxis, np.newaxis])

    def _parameters(self, matching: Matching) -> dict[str, Array]:
        return self._fixed.describe(*map(matching.of, self.mixtures.parameters))

    def _groupings(self, matching: Matching) -> list[NDArray[np.intp]]:
        return [hills.group for hills in self._hills_at(matching.draw, matching.place, matching.weight)]

    def _counts_as_group(self, sizes: NDArray[Any]) -> NDArray[np.bool_]:
        return counts_as_group(sizes)

    def _hills_at(self, *components: Any) -> list[Hills]:
        return hills_of(self.predictor, self._components_at(*components), self._curves(*components))

    def _membership(self, rows: Observations, k: int | None) -> Array:
        matched = self.matched(k)
        weighed = round(self.n * self.settings.get("alpha", 1.0))  # the more, the more alike the draws are
        return matched.spaced(int(np.clip(1e6 / max(weighed, 1), *_MEMBERSHIP_DRAWS))).membership(rows)

    def _rows_for(self, x: Any, counts: Any, side: dict[str, Any]) -> Observations:
        kernel, given = self.predictor.kernel, self._side_given(with_trials(x, side))
        name = kernel.link.side_name
        if x is None:
            if given is not None or counts is not None:
                raise ValueError(f"{name} and counts describe x. Give x too, or leave them out.")
            if self.data.n != self.n:
                raise ValueError(f"This fit keeps only {len(self.data.lower):,} of its rows. Give them as x.")
            return self.data
        if given is None and self.data.side is not None:
            raise ValueError(f"The fitted rows had {name}. Give those of x too.")
        if given is not None and self.data.side is None and kernel.link == Link.SHIFT:
            raise ValueError("The fitted rows had no errors, so these cannot be told from the spread. Refit.")
        codes = self.settings.get("missing_codes", ())
        rows = supported(observe(x, counts=counts, side=given, side_name=name, codes=codes), kernel)
        if kernel.allows_zero:
            return as_recorded(rows, {"zero_limit": zero_limit(self.data, None)} | self.settings)
        if "error_sigma" not in self.settings:
            return as_recorded(rows, self.settings)
        errors = standard_errors(rows, self.settings["error_sigma"], self.settings["error_percent"])
        rows.refuse(
            (errors == 0) & (self.mixtures.spread == 0).any(),
            lambda i: "its error is 0, and so is sd. Give it a positive error.",
        )
        return as_recorded(replace(rows, side=errors), self.settings)

    @cached_property
    def _hills(self) -> list[Hills]:
        """Of the occupied components, in some of the draws."""
        chosen, size = evenly(self.draws.k.size, _HILL_DRAWS), self.draws.flat("size")
        draw, place = np.meshgrid(chosen, np.arange(size.shape[1]), indexing="ij")
        return self._hills_at(draw, place, np.where(size[chosen] > 0, self.mixtures.weight[chosen], 0.0))
