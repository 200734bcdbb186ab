"""The posterior of a mixture for one column."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from unmix.data.cell_edges import at_cell_edges
from unmix.data.observations import Intervals, Observations, observe, standard_errors
from unmix.data.support import as_recorded, supported, zero_limit
from unmix.data.working import working_ends, working_side
from unmix.families.interface import Link
from unmix.numerics.arguments import interval_ends, whole_number
from unmix.numerics.arrays import Array, evenly
from unmix.priors.fixed import Fixed
from unmix.results.asked import as_points
from unmix.results.fit import Component, Fit, membership_columns, shares, text_keys
from unmix.results.result import Band, Parts
from unmix.results.univariate.checks import (
    LeaveOneOut,
    PredictiveCheck,
    ScoredRows,
    leave_one_out,
    predictive_check,
)
from unmix.results.univariate.column import ColumnResult
from unmix.results.univariate.hills import Hills, hills_of
from unmix.results.univariate.lowest import lowest_occupied
from unmix.results.univariate.measure import MeasurePosterior
from unmix.results.univariate.mixtures import Mixtures, distinct_rows
from unmix.results.univariate.predictive import Predictor, asked_rows
from unmix.results.univariate.relabel import Relabelled, relabel
from unmix.results.univariate.summary import summarise
from unmix.results.univariate.true_values import true_values

_HILL_DRAWS = 200
_AMBIGUOUS = 0.2


@dataclass(frozen=True, repr=False, eq=False)
class UnivariateFit(ColumnResult, Fit):
    """What `unmix.fit` returns for one column.

    `draws` also has each component's `location` and `spread` on the kernel's working scale, its `size`
    in rows, and the parameters that `components` reports. `data` holds the rows, or a random 100,000
    of them, and `span` is the range of their bulk. `error_statistics` has the weighted mean, MSWD, central
    value and overdispersion of rows with errors, and `checks` is filled in by `with_checks`.
    """

    predictor: Predictor
    data: Observations
    span: tuple[float, float]
    error_statistics: dict[str, float] | None = None
    checks: dict[str, Any] | None = None

    @cached_property
    def mixtures(self) -> Mixtures:
        """Every draw, with the chains end to end."""
        return Mixtures(*map(self.draws.flat, Mixtures._fields))

    @cached_property
    def predictive(self) -> Mixtures:
        """The draws as a new row meets them: under a Dirichlet process it may open a cluster."""
        if not self.prior_k.is_dirichlet_process:
            return self.mixtures
        new = Mixtures(*(self.draws.flat(f"new_{name}") for name in Mixtures._fields))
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
        return shares(np.array([hills.groups for hills in self._hills]))

    def components_for(self, k: int, level: float = 0.9) -> list[Component]:
        """The components given `k`, in order of location, with central intervals at `level`.

        Weights are posterior means and other parameters medians, over the draws in which the component
        holds a row. Components with the same `group` share a hill of the density. An `ambiguous` one is
        often empty or hard to tell from another, so its figures blend several things.
        """
        ends = interval_ends(level)
        mixtures, size, doubt = self.relabelled(k)
        held = (size > 0) | ~(size > 0).any(axis=0)
        parameters = self._fixed.describe(*mixtures[1:])
        components, typical = [], []
        for j, weight in enumerate(mixtures.weight.T):
            low, middle, high = np.quantile(
                [values[held[:, j], j] for values in (*mixtures[1:], *parameters.values())],
                [ends[0], 0.5, ends[1]],
                axis=1,
            )
            typical.append((weight.mean(), *middle[:2], 1.0))
            component = Component(
                weight=float(weight.mean()), **dict(zip(parameters, middle[2:].tolist(), strict=True))
            )
            component["weight_interval"] = np.quantile(weight, ends).tolist()
            for name, interval in zip(parameters, np.transpose([low, high])[2:].tolist(), strict=True):
                component[f"{name}_interval"] = interval
            components.append(Component(component, ambiguous=bool(doubt[j] > _AMBIGUOUS)))
        groups = np.unique(hills_of(self.predictor, *np.transpose(typical)).group, return_inverse=True)[1]
        return [
            Component(component, group=int(group))
            for component, group in zip(components, groups, strict=True)
        ]

    def relabelled(self, k: int) -> Relabelled:
        """The draws that have `k` components, lined up as `components_for` reports them."""
        if k not in self._relabelled:
            chosen = self.draws_with(k)
            mixtures = Mixtures(*(array[chosen, :k] for array in self.mixtures))
            known = len(self.settings.get("known", ()))
            self._relabelled[k] = relabel(mixtures, self.draws.flat("size")[chosen, :k], known)
        return self._relabelled[k]

    def band(
        self, x: ArrayLike, level: float = 0.9, *, of: str = "pdf", population: bool = False, **side: float
    ) -> Band:
        """A central credible interval at each point, for the `pdf` or the `cdf`."""
        if of not in ("pdf", "cdf"):
            raise ValueError(f"of must be 'pdf' or 'cdf', not {of!r}.")
        predictor, points = self._predictor_for(population, side), as_points(x)
        mixtures, ends = self._seen(predictor), interval_ends(level)
        blocks = [
            np.quantile(
                predictor.cdf(mixtures, at) if of == "cdf" else np.exp(predictor.logpdf(mixtures, at)),
                ends,
                axis=1,
            )
            for at in np.array_split(points.reshape(-1), 1 + points.size // 1024)
        ]
        return Band(*np.concatenate(blocks, axis=1).reshape(2, *points.shape))

    def membership(self, x: "ArrayLike | Intervals", k: int | None = None, **side: Any) -> Array:
        """Rows x components: the probability that each row came from each component, given k.

        `errors`, `exposure` or `trials` may give one value for each row, as in the call to `fit`. Without
        them the rows in `data` have their own, and any others a typical row's.
        """
        rows = asked_rows(x, self._side_given(side), self.data, self.settings)
        return self._membership(rows, k)

    def per_row(
        self, x: Any = None, k: int | None = None, *, level: float = 0.9, counts: Any = None, **side: Any
    ) -> dict[str, Array]:
        """Columns of answers for the fitted rows, in their order, or for `x` with its `errors` or the like.

        `component` and `p_1`, `p_2`, ... are the membership given k. The rest are averaged over k:
        `p_known_1`, ... for known components, and for counts or values with errors the posterior of the
        true value, as `true_mean`, `true_lower` and `true_upper`. A row that was left out has NaN.
        """
        kernel, rows = self.predictor.kernel, self._rows_for(x, counts, side)
        answers = membership_columns(self._membership(rows, k))
        is_noisy = kernel.link != Link.SHIFT or rows.side is not None
        if is_noisy or self._fixed.known:
            start, width = working_ends(kernel, rows.lower, rows.upper)
            columns, place = distinct_rows(
                np.nan_to_num(start, neginf=-700), width, working_side(kernel, rows)
            )
            draws = self.predictive.for_rows(len(columns[0]), 20, 2000)
            *figures, known = true_values(self._fixed, draws, interval_ends(level), *columns)
            answers |= {f"p_known_{j}": column[place] for j, column in enumerate(known.T, 1)}
            if is_noisy:
                names = ("true_mean", "true_lower", "true_upper")
                answers |= {name: column[place] for name, column in zip(names, figures, strict=True)}
        return {name: rows.in_place(column) for name, column in answers.items()}

    def lowest(self, level: float = 0.9, *, least_rows: int = 1) -> Component:
        """The lowest component that holds `least_rows`, averaged over k: its location, weight and `rows`.

        Each is a posterior median, with a central interval. This is not Galbraith's minimum age model.
        """
        least_rows = whole_number("least_rows", least_rows, 1)
        return lowest_occupied(
            self._fixed, self.mixtures, self.draws.flat("size"), least_rows, interval_ends(level)
        )

    def check(self, seed: int | None = 0) -> PredictiveCheck:
        """A posterior predictive check. A small `p_value` means that the model cannot explain the rows."""
        step, predictor = self.settings.get("rounded"), self.predictor
        rows, truncated = at_cell_edges(self.data, predictor.kernel, predictor.truncated, step or 0.0)
        if not step and predictor.kernel.link == Link.SHIFT:
            step = None  # ties too fine to matter to the fit would still fill some bins and miss others
        scored = ScoredRows(replace(predictor, truncated=truncated), rows, step)
        mixtures = self.predictive.for_rows(5 * len(scored.totals), 20, 300)
        return predictive_check(scored, mixtures, np.random.default_rng(seed))

    def loo(self) -> LeaveOneOut:
        """The leave-one-out log score. Subtract that of another fit to the same rows to compare kernels."""
        scored = ScoredRows(self.predictor, self.data, self.settings.get("rounded"))
        mixtures = self.predictive.for_rows(len(scored.totals), 100, 4000)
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
        own = {"p_modes": text_keys(self.p_modes), "lowest": dict(self.lowest())}
        return super().to_dict() | own | {name: value for name, value in optional.items() if value}

    def to_parts(self) -> Parts:
        own, data = self._column_parts()
        own |= {"error_statistics": self.error_statistics, "checks": self.checks}
        return Parts(self._shared_settings() | own, dict(vars(self.draws)), data)

    @classmethod
    def from_parts(cls, parts: Parts) -> Self:
        settings = parts.settings
        return cls(
            **cls._shared_fields(settings, parts.posterior),
            **cls._column_fields(parts),
            error_statistics=settings["error_statistics"],
            checks=settings["checks"],
        )

    @cached_property
    def _fixed(self) -> Fixed:
        return Fixed.of(self.predictor.kernel, self.settings)

    def _membership(self, rows: Observations, k: int | None) -> Array:
        mixtures = self.relabelled(self.k if k is None else k).mixtures
        weighed = round(self.n * self.settings.get("alpha", 1.0))  # the more, the more alike the draws are
        return self.predictor.membership(mixtures.for_rows(5 * weighed, 50, 500), rows)

    def _rows_for(self, x: Any, counts: Any, side: dict[str, Any]) -> Observations:
        kernel, given = self.predictor.kernel, self._side_given(side)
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
    def _relabelled(self) -> dict[int, Relabelled]:
        return {}

    @cached_property
    def _hills(self) -> list[Hills]:
        chosen = evenly(self.draws.k.size, _HILL_DRAWS)
        draws = zip(*(array[chosen] for array in (*self.mixtures, self.draws.flat("size"))), strict=True)
        return [hills_of(self.predictor, *(array[draw[0] > 0] for array in draw)) for draw in draws]
