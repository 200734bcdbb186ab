"""What the posterior and the point estimate of a mixture of regressions share."""

import math
from abc import abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from unmix.data.columns import named_columns
from unmix.data.count_sides import with_trials
from unmix.data.design import Design
from unmix.data.observations import Observations
from unmix.data.units import in_fitted_unit
from unmix.data.working import working_ends, working_side
from unmix.families.interface import Link
from unmix.numerics.arguments import whole_number
from unmix.numerics.arrays import Array, evenly
from unmix.results.matching import Matching
from unmix.results.membership import membership_columns
from unmix.results.regression.lines import Lines
from unmix.results.result import Parts
from unmix.results.univariate.column import column_fields, column_parts
from unmix.results.univariate.mixtures import draws_for
from unmix.results.univariate.predictive import Predictor, asked_rows
from unmix.results.varying.logit import FollowsPredictors, Logits

_MEAN_DRAWS = (50, 500)  # the fewest and the most
_DENSITY_DRAWS = (20, 1000)
_MEMBERSHIP_DRAWS = (20, 300)
_ROWS_AT_ONCE = 1024
_MOST_REDRAWS = 1000  # of values that truncation hides


class Asked(NamedTuple):
    """Rows with their two design matrices. Only those that are `usable` have a value and every predictor."""

    rows: Observations
    matrix: Array
    weight_matrix: Array
    usable: Any


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class Regression(FollowsPredictors):
    """`data` holds the rows, or a random 100,000 of them. `coded` has their predictors, as `design` and then
    `weight_design` code them.

    Methods that take `x` also take its `given`, its `weights_given`, and its `errors`, `exposure` or
    `trials`, as `fit` did. The fitted rows have their own. A table in `given` may hold both sets of
    predictors.
    """

    predictor: Predictor
    data: Observations
    span: tuple[float, float]
    design: Design
    weight_design: Design
    coded: Array

    @property
    @abstractmethod
    def lines(self) -> Lines:
        """Draws x components x ...."""

    @abstractmethod
    def matching(self, k: int | None = None) -> Matching: ...

    @property
    def coefficient_names(self) -> list[str]:
        """What each of a component's `coefficients` multiplies."""
        return ["intercept", *self.design.labels]

    @property
    def row_columns(self) -> dict[str, list[str]]:
        """The options that new rows take, and the names of the columns that the fit had for them."""
        return {design.option: design.names for design in (self.design, self.weight_design) if design.terms}

    @property
    def weight_rows(self) -> Array:
        return self.coded[:, len(self.design.terms) :]

    def predict(self, given: Any, k: int | None = None) -> Array:
        """Rows x components: each component's mean at these predictors, for one unit of exposure or one
        trial. A posterior gives its median."""
        return self.mean_quantiles(self._coded(self.design, given, None), [0.5], k)[0]

    def mean_quantiles(self, coded: Array, shares: list[float], k: int | None = None) -> Array:
        """Shares x rows x components: quantiles of the means, at predictors that `design` has coded."""
        lines, blocks = self._matched(k, draws_for(len(coded), *_MEAN_DRAWS)), []
        for matrix in np.array_split(self.design.matrix(coded), 1 + len(coded) // _ROWS_AT_ONCE):
            others = (lines.spread[..., np.newaxis], *np.moveaxis(lines.shape, -1, 0)[..., np.newaxis])
            means = self.predictor.kernel.describe(*np.broadcast_arrays(lines.locations(matrix), *others))
            blocks.append(np.quantile(means["mean"], shares, axis=0))
        return np.moveaxis(np.concatenate(blocks, axis=2), 1, 2)

    @in_fitted_unit
    def membership(self, x: Any = None, k: int | None = None, **options: Any) -> Array:
        """Rows x components: the probability that each row came from each component, given k.

        A row that lacks its value or a predictor gets the average weights.
        """
        return self._membership(self._asked(x, options), k)

    def kept_membership(self, k: int | None = None) -> Array:
        """`membership` for the rows in `data`."""
        return self.membership(k=k)[slice(None) if self.data.present is None else self.data.present]

    @in_fitted_unit
    def per_row(self, x: Any = None, k: int | None = None, **options: Any) -> dict[str, Array]:
        """The columns `component`, `p_1`, `p_2`, .... A row that lacks a value or a predictor has NaN."""
        options.pop("counts", None)
        asked = self._asked(x, options)
        return membership_columns(self._membership(asked, k), asked.usable)

    @in_fitted_unit
    def logpdf(self, x: Any, given: Any = None, **options: Any) -> Array:
        """The log density of each value given its predictors; a posterior averages it over k.

        For counts and intervals it is a probability.
        """
        asked, kernel = self._asked(x, options | {"given": given}), self.predictor.kernel
        lines = self.lines.at(
            evenly(len(self.lines.weight), draws_for(10 * len(asked.usable), *_DENSITY_DRAWS))
        )
        start, width, side = self._working(asked)
        total, out = np.full(len(start), -np.inf), np.full(len(asked.usable), np.nan)
        for joint, log_seen in self._log_joints(lines, asked):
            total = np.logaddexp(total, np.logaddexp.reduce(joint, axis=0) - log_seen)
        constant = kernel.log_constant(start, side) + kernel.log_slope(start)
        out[asked.usable] = total - math.log(len(lines.weight)) + np.where(width == 0, constant, 0.0)
        return np.where(self._is_impossible(asked.rows), -np.inf, out)

    def pdf(self, x: Any, given: Any = None, **options: Any) -> Array:
        """The density of each value given its predictors. The options are those of `logpdf`."""
        return np.exp(self.logpdf(x, given, **options))

    def sample(self, size: int, seed: int | None = None, given: Any = None, **options: Any) -> Array:
        """New values: one for each row of `given`, or all at its only row, or else at random fitted rows."""
        size, rng, kernel = whole_number("size", size, 0), np.random.default_rng(seed), self.predictor.kernel
        if given is None and not options:
            asked = self._asked(None, {})
            chosen = rng.choice(np.flatnonzero(asked.usable), size)
        else:
            asked, chosen = self._asked(np.ones(size), options | {"given": given}), np.arange(size)
        matrix, weight_matrix = asked.matrix[chosen], asked.weight_matrix[chosen]
        side = np.broadcast_to(self._side(asked.rows), len(asked.usable))[chosen]
        (low, high), values = self.predictor.truncated or (-math.inf, math.inf), np.full(size, np.nan)
        pending = np.flatnonzero(~np.isnan(np.hstack([matrix, weight_matrix])).any(axis=1))
        for _ in range(_MOST_REDRAWS):
            lines = self.lines.at(rng.integers(len(self.lines.weight), size=len(pending)))
            logs = lines.logits[..., 0] + np.einsum(
                "ija,ia->ij", lines.logits[..., 1:], weight_matrix[pending]
            )
            own = lines.at((np.arange(len(logs)), np.nanargmax(logs + rng.gumbel(size=logs.shape), axis=1)))
            location = own.location + np.einsum("ia,ia->i", own.slopes, matrix[pending])
            drawn = kernel.from_working(kernel.sample(rng, location, own.spread, side[pending], *own.shape.T))
            values[pending], pending = drawn, pending[(drawn < low) | (drawn > high)]
            if len(pending) == 0:
                return values
        raise ValueError("So little of the population can be seen that sampling it would take too long.")

    def _described(self, lines: Lines) -> dict[str, Array]:
        """The coefficients, and the kernel's parameters at the average predictors."""
        found = self.predictor.kernel.describe(lines.location, lines.spread, *np.moveaxis(lines.shape, -1, 0))
        return {"coefficients": self.design.coefficients(lines.location, lines.slopes)} | found

    def _logits(self, k: int | None) -> tuple[Logits, Matching]:
        weight = self.lines.weight
        home = np.where(np.isnan(weight), -1, np.arange(weight.shape[1]))
        return Logits(self.lines.logits, home), self.matching(k)

    def _matched(self, k: int | None, most: int) -> Lines:
        matching = self.matching(k).spaced(most)
        return self.lines.at((matching.draw, matching.place))._replace(weight=matching.weight)

    def _membership(self, asked: Asked, k: int | None) -> Array:
        most = draws_for(10 * len(asked.usable), *_MEMBERSHIP_DRAWS)
        (logits, matching), lines = self._logits(k), self._matched(k, most)
        matching, total = matching.spaced(most), 0.0
        for t in range(len(lines.weight)):
            log_weights = np.log(lines.weight[t, :, np.newaxis])
            if self.weight_design.terms:
                log_weights = np.log(logits.weights(matching.only(t), asked.weight_matrix[asked.usable])[0].T)
            joint = log_weights + self._log_densities(lines.at(t), asked, *self._working(asked))
            odds = np.exp(joint - joint.max(axis=0))
            total = total + odds / odds.sum(axis=0)
        out = np.tile(lines.weight.mean(axis=0), (len(asked.usable), 1))
        out[asked.usable] = np.transpose(total) / len(lines.weight)
        return out

    def _log_joints(self, lines: Lines, asked: Asked) -> Iterator[tuple[Array, Array | float]]:
        """For each mixture: log(weight x density) as components x rows, and the log chance to be seen."""
        kernel, (start, width, side) = self.predictor.kernel, self._working(asked)
        window = working_ends(kernel, *np.array(self.predictor.truncated or (-np.inf, np.inf))[:, np.newaxis])
        for t, weight in enumerate(lines.weight):
            own = lines.at((t, ~np.isnan(weight)))
            log_weights, log_seen = own.log_weights(asked.weight_matrix[asked.usable]), 0.0
            if np.isfinite(window[0][0]):
                ends = window[0].repeat(len(start)), window[1].repeat(len(start))
                seen = self._log_densities(own, asked, *ends, side)
                log_seen = np.logaddexp.reduce(log_weights + seen, axis=0)
            yield log_weights + self._log_densities(own, asked, start, width, side), log_seen

    def _log_densities(self, lines: Lines, asked: Asked, start: Array, width: Array, side: Array) -> Array:
        predictor = self.predictor if asked.rows.side is None else self.predictor.with_side(0.0)
        return lines.log_densities(predictor.kernel, start, width, side, asked.matrix[asked.usable])

    def _side(self, rows: Observations) -> Array | float:
        with np.errstate(divide="ignore", invalid="ignore"):
            return self.predictor.side if rows.side is None else working_side(self.predictor.kernel, rows)

    def _working(self, asked: Asked) -> tuple[Array, Array, Array]:
        rows = asked.rows
        columns = *working_ends(self.predictor.kernel, rows.lower, rows.upper), self._side(rows)
        start, width, side = (column[asked.usable] for column in np.broadcast_arrays(*columns))
        return start, width, side

    def _is_impossible(self, rows: Observations) -> Any:
        kernel, (low, high) = self.predictor.kernel, self.predictor.truncated or (-math.inf, math.inf)
        is_outside = (rows.upper < low) | (rows.lower > high)
        if kernel.link == Link.SHIFT:
            return is_outside | ((rows.upper <= 0) & kernel.on_log_scale)
        is_outside |= (rows.upper < 0) | ((rows.lower == rows.upper) & (np.floor(rows.lower) < rows.lower))
        return is_outside | ((rows.lower > self._side(rows)) & (kernel.link == Link.LOG_ODDS))

    def _asked(self, x: Any, options: dict[str, Any]) -> Asked:
        options = {name: value for name, value in with_trials(x, options).items() if value is not None}
        data = self.data
        given, weights_given = options.pop("given", None), options.pop("weights_given", None)
        side = options.pop(self.predictor.kernel.link.side_name, None)
        if options:
            raise ValueError(f"{next(iter(options))} has no meaning for this result.")
        own_side = None if data.side is None else data.in_place(data.side)
        own = Observations(data.in_place(data.lower), data.in_place(data.upper), own_side)
        rows = own if x is None else asked_rows(x, side, data, self.settings)  # type: ignore[attr-defined]
        is_kept = ~np.isnan(own.lower)
        is_fitted = len(rows.lower) == len(is_kept) and np.array_equal(rows.lower[is_kept], data.lower)
        if weights_given is None and given is not None and self.weight_design.terms:
            names = [name for name, _ in named_columns(given) or ()]
            weights_given = given if set(self.weight_design.names) <= set(names) else None
        matrices, first = [], 0
        for design, values in ((self.design, given), (self.weight_design, weights_given)):
            columns, first = self.coded[:, first : first + len(design.terms)], first + len(design.terms)
            if values is None and is_fitted and design.terms:
                coded = np.column_stack([data.in_place(column) for column in columns.T])
            else:
                coded = self._coded(design, values, len(rows.lower))
            matrices.append(design.matrix(coded))
        start, width = working_ends(self.predictor.kernel, rows.lower, rows.upper)
        usable = np.isfinite(start) & ~np.isnan(width + self._side(rows)) & ~self._is_impossible(rows)
        return Asked(rows, matrices[0], matrices[1], usable & ~np.isnan(np.hstack(matrices)).any(axis=1))

    @staticmethod
    def _coded(design: Design, values: Any, rows: int | None) -> Array:
        if not design.terms:
            return np.empty((rows or 1, 0))
        if values is None:
            raise ValueError(f"These rows need {design.option}: {', '.join(design.names)}.")
        coded = design.code(values)
        if rows is not None and len(coded) not in (1, rows):
            raise ValueError(f"{design.option} has {len(coded):,} rows, but there are {rows:,} values.")
        return coded if rows is None else np.broadcast_to(coded, (rows, coded.shape[1]))

    def _regression_parts(self) -> tuple[dict[str, Any], dict[str, Any]]:
        """This class's fields, as entries for the `settings` and the `data` of `Parts`."""
        settings, data = column_parts(self.predictor, self.data, self.span)
        designs = {"design": self.design.to_json(), "weight_design": self.weight_design.to_json()}
        return settings | designs, data | {"coded": self.coded}

    @staticmethod
    def _regression_fields(parts: Parts) -> dict[str, Any]:
        designs = {name: Design.from_json(parts.settings[name]) for name in ("design", "weight_design")}
        return column_fields(parts) | designs | {"coded": parts.data["coded"]}
