"""Weights that follow predictors, for any result that has them."""

from abc import ABC, abstractmethod
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from unmix.data.design import Design
from unmix.numerics.arguments import interval_ends
from unmix.numerics.arrays import Array
from unmix.results.matching import Matching
from unmix.results.result import Band
from unmix.results.text import aligned, printable

_DRAWS = 500
_ROWS_AT_ONCE = 256
_TABLED = (0.02, 0.25, 0.5, 0.75, 0.98)  # quantiles of a numeric predictor
_CURVE_POINTS = 120


class Logits(NamedTuple):
    """`table` is draws x curves x (1 + columns): each log weight at the average predictors, and its slopes.

    `home` is draws x curves: the place of the component that each curve is part of, or -1. NaN pads `table`.
    """

    table: Array
    home: NDArray[np.int64]

    def weights(self, matching: Matching, matrix: Array) -> Array:
        """Mixtures x rows x components, at the rows of a design matrix."""
        draws, which = np.unique(matching.draw, return_inverse=True)
        table, home = self.table[draws], self.home[draws]
        logs = np.nan_to_num(table) @ np.column_stack([np.ones(len(matrix)), matrix]).T
        logs[home < 0] = -np.inf
        odds = np.exp(logs - logs.max(axis=1, keepdims=True))
        by_place = (home[:, np.newaxis] == np.arange(matching.place.max() + 1)[:, np.newaxis]) @ odds
        own = (by_place / odds.sum(axis=1, keepdims=True))[which.reshape(matching.draw.shape), matching.place]
        own = np.maximum(own, 1e-300)
        return np.moveaxis(own / own.sum(axis=1, keepdims=True), 1, 2)


class Profile(NamedTuple):
    """Points x components along one predictor, with any others at their median or their commonest level.

    `values` are numbers or levels. A point estimate has no `band`.
    """

    values: list[Any]
    weights: Array
    band: Band | None


class FollowsPredictors(ABC):
    weight_design: Design

    @property
    @abstractmethod
    def weight_rows(self) -> Array:
        """The fitted rows' predictors of the weights, coded."""

    @abstractmethod
    def _logits(self, k: int | None) -> tuple[Logits, Matching]: ...

    @property
    @abstractmethod
    def _level(self) -> float | None:
        """Of the intervals, if there are any."""

    def weights_at(self, values: Any, k: int | None = None) -> Array:
        """Rows x components: the weights at these values of `weights_given`. A posterior gives their mean."""
        return self._weight_figures(self._weight_codes(values), k)[0]

    def weights_band(self, values: Any, level: float | None = None, k: int | None = None) -> Band:
        """A central credible interval for each of `weights_at`."""
        if self._level is None:
            raise ValueError("An estimate has no intervals. Use fit.")
        ends = interval_ends(self._level if level is None else level)
        return Band(*self._weight_figures(self._weight_codes(values), k, ends)[1:])

    def weight_profile(self, name: str, is_fine: bool = False, level: float | None = None) -> Profile:
        """At each level of a predictor, or at a few of its quantiles, or if `is_fine` along its range."""
        design = self.weight_design
        coded = design.along(name, self.weight_rows, _CURVE_POINTS if is_fine else _TABLED)
        place = design.names.index(name)
        levels, points = design.terms[place].levels, coded[:, place]
        ends = [] if self._level is None else interval_ends(level or self._level)
        mean, *band = self._weight_figures(coded, None, ends)
        return Profile(list(levels) or points.tolist(), mean, Band(*band) if band else None)

    def weight_tables(self) -> dict[str, list[list[str]]]:
        """For each predictor, a caption and a table of the weights along it, with its heading."""
        tables, names = {}, self.weight_design.names
        for name in names:
            values, weights, band = self.weight_profile(name)
            cells = share_cells(weights, band)
            labels = [f"{value:.4g}" if isinstance(value, float) else str(value) for value in values]
            caption = f"The weights by {name}" + ", with the other predictors at typical values" * (
                len(names) > 1
            )
            heading = [name, *(str(j + 1) for j in range(weights.shape[1]))]
            tables[caption] = [heading, *([label, *row] for label, row in zip(labels, cells, strict=True))]
        return tables

    def _weight_lines(self) -> list[str]:
        blocks = (
            [printable(f"{caption}:"), *aligned([[*map(printable, row)] for row in rows]), ""]
            for caption, rows in self.weight_tables().items()
        )
        return [line for block in blocks for line in block]

    def _weight_dict(self) -> dict[str, Any]:
        profiles = {name: self.weight_profile(name) for name in self.weight_design.names}
        found = {
            name: {"values": values, "weights": weights.tolist()}
            | ({} if band is None else {"weight_intervals": np.stack(band, axis=-1).tolist()})
            for name, (values, weights, band) in profiles.items()
        }
        return {"weights_given": found} if found else {}

    def _weight_codes(self, values: Any) -> Array:
        if not self.weight_design.terms:
            raise ValueError("These weights follow no predictor. Fit again with weights_given.")
        return self.weight_design.code(values)

    def _weight_figures(self, coded: Array, k: int | None, ends: Any = (), draws: int = _DRAWS) -> Array:
        """(1 + ends) x rows x components: the mean, and those quantiles."""
        (logits, matching), matrix = self._logits(k), self.weight_design.matrix(coded)
        matching, blocks = matching.spaced(draws), []
        for rows in np.array_split(matrix, 1 + len(matrix) // _ROWS_AT_ONCE):
            drawn = logits.weights(matching, rows)
            blocks.append([drawn.mean(axis=0), *(np.quantile(drawn, ends, axis=0) if ends else ())])
        return np.concatenate(blocks, axis=1)


def share_cells(weights: Array, band: Band | None) -> list[list[str]]:
    """Rows x components as percentages, each with its interval if there is one."""

    def percent(share: float) -> str:
        return f"{100 * share:.{1 if share < 0.0995 or 0.9905 < share < 0.9995 else 0}f}".removesuffix(".0")

    def cell(place: tuple[int, int]) -> str:
        interval = "" if band is None else f" [{percent(band.lower[place])}, {percent(band.upper[place])}]"
        return f"{percent(weights[place])}%{interval}"

    return [[cell((row, j)) for j in range(weights.shape[1])] for row in range(len(weights))]
