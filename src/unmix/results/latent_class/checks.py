"""A posterior predictive check of latent classes, on the tables of single columns and of pairs.

The pairs are the bivariate residuals of Vermunt & Magidson (2005), which show columns that are dependent
within the classes. The expected tables are simulated, so that one check serves every kind of column.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from unmix.models.latent_class.indicators import Category, Count, Indicator, parts_of
from unmix.models.latent_class.model import IndicatorRows
from unmix.numerics.arrays import Array
from unmix.results.latent_class.result import ClassMixtures
from unmix.results.text import printable
from unmix.results.univariate.checks import check_sentence

_DRAWS = 200
_COPIES = 4  # of the rows, that the expected tables are made from
_MOST_VALUES = 30_000  # of the rows, that are checked
_ROWS_FOR_BIN, _BINS = 20, (2, 6, 16)  # the fewest bins, the most, and the most in a lone column


@dataclass(frozen=True, repr=False)
class ClassCheck:
    """`p_value` is the chance that the worst table of new data would fit worse than that of these rows.

    `columns` names the one or two whose table fits worst.
    """

    p_value: float
    columns: tuple[str, ...]

    def to_dict(self) -> dict[str, Any]:
        return {"p_value": self.p_value, "columns": list(self.columns)}

    def __repr__(self) -> str:
        names = printable(" and ".join(map(repr, self.columns)))
        is_pair = len(self.columns) > 1
        where = f". It fits the joint table of {names} worst" if is_pair else f" in the shape of {names}"
        return check_sentence(self.p_value, f"so the model misses something{where}.")


def class_check(
    indicators: Sequence[Indicator], rows: IndicatorRows, classes: ClassMixtures, rng: np.random.Generator
) -> ClassCheck:
    values, side, weights = _units(rows, _MOST_VALUES // len(indicators), rng)
    is_seen, most = ~np.isnan(values), _BINS[1 + (len(indicators) == 1)]
    bins = int(np.clip((len(values) / _ROWS_FOR_BIN) ** (1 / min(len(indicators), 2)), _BINS[0], most))
    edges = [
        _edges(each, _placed(each, values[seen, a], side[seen, a]), bins)
        for a, (each, seen) in enumerate(zip(indicators, is_seen.T, strict=True))
    ]
    starts = np.cumsum([0, *(len(own) + 1 for own in edges)])

    def burt(table: Array) -> Array:
        """The table of every pair of columns, side by side. That of one column is on the diagonal."""
        flags = np.zeros((starts[-1], len(table)), np.float32)
        for a, each in enumerate(indicators):
            cell = np.searchsorted(edges[a], _placed(each, table[:, a], side[:, a]))
            flags[starts[a] + cell, np.arange(len(table))] = is_seen[:, a]
        return np.asarray(flags * weights.astype(np.float32) @ flags.T, float)

    gaps, observed = [], burt(values)
    for weight, theta in zip(*classes.spaced(_DRAWS), strict=True):
        own = weight[weight > 0], theta[weight > 0]
        new, *copies = (burt(_simulated(indicators, *own, side, rng)) for _ in range(1 + _COPIES))
        squares = np.square(np.sqrt([observed, new]) - np.sqrt(np.mean(copies, axis=0)))  # Freeman-Tukey
        gaps.append(np.add.reduceat(np.add.reduceat(squares, starts[:-1], axis=1), starts[:-1], axis=2))
    found, replicated = np.cbrt(np.swapaxes(gaps, 0, 1))  # the cube root of a chi-square is nearly normal
    scores = (np.array([found, replicated]) - replicated.mean(axis=0)) / (replicated.std(axis=0) + 1e-9)
    found, replicated = scores.max(axis=(2, 3))
    worst = np.unravel_index(scores[0].mean(axis=0).argmax(), scores.shape[2:])
    p_value = float(np.mean(replicated >= found[:, np.newaxis]))
    return ClassCheck(p_value, tuple(indicators[a].name for a in sorted(set(worst))))


def _units(rows: IndicatorRows, most: int, rng: np.random.Generator) -> IndicatorRows:
    """At most so many of the units that were observed. A whole count is so many, and a survey weight one."""
    is_whole = not (rows.counts % 1).any()
    times = (rows.counts if is_whole else rows.counts > 0).astype(np.int64)
    taken = rng.multivariate_hypergeometric(times, min(most, times.sum()))
    units = rows.take(np.repeat(np.arange(len(times)), taken))
    return units._replace(counts=np.ones(taken.sum())) if is_whole else units


def _placed(indicator: Indicator, values: Array, side: Array) -> Array:
    return values / side if isinstance(indicator, Count) else indicator.working(values)


def _edges(indicator: Indicator, placed: Array, bins: int) -> Array:
    """Halfway between values that occur, so that rounding moves no row across one."""
    if isinstance(indicator, Category):
        return np.arange(0.5, len(indicator.labels) - 1)
    distinct, totals = np.unique(np.round(placed, 9), return_counts=True)
    below = np.searchsorted(np.cumsum(totals), len(placed) * np.arange(1, bins) / bins)
    return (distinct[:-1] + distinct[1:])[np.unique(below[below < len(distinct) - 1])] / 2


def _simulated(
    indicators: Sequence[Indicator], weight: Array, theta: Array, side: Array, rng: np.random.Generator
) -> Array:
    chosen: NDArray[np.int64] = rng.choice(len(weight), len(side), p=weight / weight.sum())
    columns = [
        np.sum(rng.random(len(side)) > each.probabilities(part).cumsum(axis=1).T[:-1, chosen], axis=0)
        if isinstance(each, Category)
        else each.sample(rng, part[chosen], side[:, a])
        for a, (each, part) in enumerate(parts_of(indicators, theta))
    ]
    return np.column_stack(columns)
