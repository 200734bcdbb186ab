"""What a posterior and a point estimate of latent classes share: what they say about rows."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import logsumexp, softmax

from unmix.data.categories import split_table
from unmix.data.count_sides import side_columns
from unmix.data.units import in_fitted_unit
from unmix.families.interface import Link
from unmix.models.latent_class.indicators import Angle, Category, Count, Indicator, indicator_from, parts_of
from unmix.models.latent_class.model import IndicatorRows
from unmix.models.latent_class.reading import read_rows
from unmix.numerics.arguments import whole_number
from unmix.numerics.arrays import Array, evenly
from unmix.results.asked import as_points
from unmix.results.membership import Partition
from unmix.results.result import Component, Parts
from unmix.results.univariate.mixtures import CELLS, Mixtures, distinct_rows, draws_for, log_mixtures

_PREDICTIVE_DRAWS = (20, 400)  # the fewest and the most
_ARC_OFFSETS = np.linspace(-6, 6, 121)  # in spreads, around each component
_ARC_POINTS = 1441


class ClassMixtures(NamedTuple):
    """`weight` is mixtures x components, and `theta` has a further axis. NaN pads them."""

    weight: Array
    theta: Array

    def spaced(self, most: int) -> "ClassMixtures":
        return ClassMixtures(*(array[evenly(len(self.weight), most)] for array in self))


class ClassResult(ABC):
    """Methods that take rows accept a gap in any column, and match the columns of a table by name.

    Rows of counts come with their `trials`, `failures` or `exposure`, as in the fit.
    """

    columns: tuple[str, ...]
    indicators: tuple[Indicator, ...]
    rows: IndicatorRows

    @property
    @abstractmethod
    def predictive(self) -> ClassMixtures:
        """The mixtures whose average a new row comes from."""

    @abstractmethod
    def classes(self, k: int | None = None) -> ClassMixtures:
        """Mixtures whose components line up with the reported ones."""

    @property
    def angle(self) -> Angle | None:
        """The indicator, if the table is one column of angles."""
        first = self.indicators[0]
        return first if isinstance(first, Angle) and len(self.indicators) == 1 else None

    @in_fitted_unit
    def logpdf(self, x: Any, **side: Any) -> Array:
        """The log density of each row, or for categories and counts its log probability.

        A posterior averages it over k. A column with a gap is integrated out, and an empty row has NaN.
        """
        rows = self.read(x, **side)
        logs = np.where(rows.has_value, self._log_density(rows), np.nan)
        return logs.reshape(as_points(x).shape)[()] if self.angle else logs

    def pdf(self, x: Any, **side: Any) -> Array:
        return np.exp(self.logpdf(x, **side))

    @in_fitted_unit
    def cdf(self, x: Any) -> Array:
        """For one column of angles, the probability of the arc from 0 to `x`, which is at most the period."""
        if (angle := self.angle) is None:
            raise ValueError("cdf needs one column of angles. For several columns, use pdf.")
        grid = self.arc(_ARC_POINTS)
        density = self.pdf(grid)
        below = np.append(0, np.cumsum(np.diff(grid) * (density[1:] + density[:-1])))
        return np.interp(np.minimum(as_points(x), angle.period), grid, below / below[-1])

    def arc(self, points: int) -> Array:
        """Angles from 0 to the period: even ones, and more wherever a component is narrow."""
        assert self.angle is not None
        location, spread = (np.median(each, axis=0) for each in self.angle.parameters(self.classes().theta))
        near = self.angle.kernel.from_working(location[:, np.newaxis] + np.outer(spread, _ARC_OFFSETS))
        return np.union1d(np.linspace(0, self.angle.period, points), near)

    @in_fitted_unit
    def membership(self, x: Any = None, k: int | None = None, **side: Any) -> Array:
        """Rows x components: the probability that each row came from each. By default, the fitted rows."""
        return self._membership(self.read(x, **side), k)

    def partition(self, x: Any = None, k: int | None = None, **side: Any) -> Partition:
        """The labelling that is expected to misplace the fewest rows."""
        return Partition.of(self.membership(x, k, **side))

    @in_fitted_unit
    def per_row(
        self, x: Any = None, k: int | None = None, *, counts: Any = None, **side: Any
    ) -> dict[str, Array]:
        """The columns `component`, `p_1`, `p_2` and so on, whatever the `counts`. An empty row has NaN."""
        rows = self.read(x, **side)
        return self._row_columns(self._membership(rows, k), rows.has_value)  # type: ignore[attr-defined]

    def sample(self, size: int, seed: int | None = None, **side: Any) -> NDArray[Any]:
        """New rows in random order. Counts have a typical row's `trials` or `exposure`, unless given.

        The array holds objects if any category is text.
        """
        size, rng = whole_number("size", size, 0), np.random.default_rng(seed)
        codes = self._sample(size, rng, self._sides(side, size))
        columns: list[Any] = list(codes.T)
        for a, indicator in enumerate(self.indicators):
            if isinstance(indicator, Category):
                labels = indicator.scores if indicator.has_numbers else np.array(indicator.labels, object)
                columns[a] = labels[codes[:, a].astype(np.intp)]
        return columns[0] if self.angle else np.column_stack(columns)

    def log_joint(self, classes: ClassMixtures, rows: IndicatorRows) -> Iterator[Array]:
        """Blocks of mixtures x components x rows: the log of weight x density."""
        is_held = classes.weight > 0
        parts = list(parts_of(self.indicators, classes.theta[is_held]))
        ones = np.ones((np.count_nonzero(is_held), 1))
        for first in range(0, len(rows.counts), step := max(1, CELLS // classes.weight.size)):
            values, sides, _ = rows.take(slice(first, first + step))
            held = np.repeat(np.log(classes.weight[is_held])[:, np.newaxis], len(values), axis=1)
            for (indicator, theta), column, side in zip(parts, values.T, sides.T, strict=True):
                kernel, is_seen = indicator.kernel, ~np.isnan(column)
                if is_seen.any():
                    (x, side), place = distinct_rows(indicator.working(column[is_seen]), side[is_seen])
                    each = Mixtures.of(ones, *(array[:, np.newaxis] for array in indicator.parameters(theta)))
                    logs = log_mixtures(kernel, each, x, 0.0, side) + kernel.log_constant(x, side)
                    picks = np.full(len(column), len(x))
                    picks[is_seen] = place
                    held += np.pad(logs + indicator.log_slope, ((0, 0), (0, 1))).take(picks, axis=1)
            block = np.full((*is_held.shape, len(values)), -np.inf)
            block[is_held] = held
            yield block

    def _log_density(self, rows: IndicatorRows) -> Array:
        classes = self.predictive.spaced(draws_for(rows.values.size, *_PREDICTIVE_DRAWS))
        logs = [logsumexp(block, axis=(0, 1)) for block in self.log_joint(classes, rows)]
        return np.concatenate(logs) - np.log(len(classes.weight))

    def _membership(self, rows: IndicatorRows, k: int | None) -> Array:
        return self._shares(self.classes(k), rows)

    def _shares(self, classes: ClassMixtures, rows: IndicatorRows) -> Array:
        classes = classes.spaced(draws_for(rows.values.size, *_PREDICTIVE_DRAWS))
        return np.vstack([softmax(block, axis=1).mean(axis=0).T for block in self.log_joint(classes, rows)])

    def _sample(self, size: int, rng: np.random.Generator, sides: Array) -> Array:
        weight, theta = (array[self.predictive.weight > 0] for array in self.predictive)
        parts = parts_of(self.indicators, theta[rng.choice(len(weight), size, p=weight / weight.sum())])
        return np.column_stack([each.sample(rng, part, sides[:, a]) for a, (each, part) in enumerate(parts)])

    def _sides(self, side: dict[str, Any], size: int) -> Array:
        """Rows x columns, for rows that are yet to be drawn."""
        counts = {a: each for a, each in enumerate(self.indicators) if isinstance(each, Count)}
        name = next(iter(counts.values())).kernel.link.side_name if counts else ""
        if unknown := sorted(side.keys() - {name}):
            raise ValueError(f"{unknown[0]} has no meaning for samples from this result.")
        given = side_columns(side.get(name), [each.name for each in counts.values()], size, name)
        sides = np.zeros((size, len(self.indicators)))
        for (a, each), own in zip(counts.items(), given, strict=True):
            usual = round(each.side) if each.kernel.link == Link.LOG_ODDS else each.side
            sides[:, a] = usual if own is None else own
        return sides

    def read(self, x: Any, **side: Any) -> IndicatorRows:
        """New rows as the fitted ones were read, or without `x` the fitted ones."""
        if x is None:
            if given := [name for name, value in side.items() if value is not None]:
                raise ValueError(f"{given[0]} describes x. Give x too, or leave it out.")
            return self.rows
        columns, names = ([as_points(x).reshape(-1)], None) if self.angle else split_table(x)
        if names and set(self.columns) <= set(names):
            columns = [columns[names.index(name)] for name in self.columns]
        elif len(columns) == 1 and not self.angle and np.shape(columns[0]) == (len(self.columns),):
            columns = [[cell] for cell in columns[0]]
        elif len(columns) != len(self.indicators) or set(names or ()) & set(self.columns):
            found = f"the columns {', '.join(names)}" if names else f"{len(columns)} columns"
            raise ValueError(
                f"x has {found}, but needs these {len(self.columns)}: {', '.join(self.columns)}. "
                "Give them in that order, or by name."
            )
        columns = [[column] if np.isscalar(column) else column for column in columns]
        has_exposure = any(
            each.kernel.link == Link.LOG_RATE and (self.rows.side[:, a] != 1).any()
            for a, each in enumerate(self.indicators)
        )
        if has_exposure and side.get("exposure") is None:
            raise ValueError("The fitted rows had exposure. Give that of x too.")
        return read_rows(self.indicators, columns, side)

    def _figures(self, described: list[dict[str, Array]]) -> dict[str, Array]:
        """The parameters of all columns side by side, each as mixtures x components x ....

        `categories` has every category's probability, end to end. Another parameter is kept if every
        column has it.
        """
        names = [name for name in described[0] if name != "categories" and all(name in d for d in described)]
        figures = {name: np.stack([each[name] for each in described], -1) for name in names}
        if categories := [each["categories"] for each in described if "categories" in each]:
            figures["categories"] = np.concatenate(categories, -1)
        return described[0] if self.angle else figures

    def _with_labels(self, component: Component) -> Component:
        """The component, with its categories' figures as {column: {label: figure}}."""
        columns = [each for each in self.indicators if isinstance(each, Category)]
        for name in {"categories", "categories_interval"} & component.keys():
            flat = iter(component[name])
            component[name] = {each.name: {label: next(flat) for label in each.labels} for each in columns}
        return component

    def _table_parts(self) -> Parts:
        return Parts({"indicators": [each.to_dict() for each in self.indicators]}, data=self.rows._asdict())

    @staticmethod
    def _table_fields(parts: Parts) -> dict[str, Any]:
        """The inverse of `_table_parts`: arguments for the constructor."""
        rows = IndicatorRows(*(parts.data[name] for name in IndicatorRows._fields))
        return {"indicators": tuple(map(indicator_from, parts.settings["indicators"])), "rows": rows}
