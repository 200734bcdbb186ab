"""Cut-offs between neighbouring components, or between neighbouring groups of them."""

import math
from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise

import numpy as np

from unmix.families.interface import Link
from unmix.numerics.arrays import Array
from unmix.results.result import Component
from unmix.results.univariate.matched import Matched

_DRAWS = 500
_OFFSETS = np.linspace(-4, 4, 17)  # in sds, around each component
_BETWEEN = 33  # points from the lowest component to the highest


def cutoffs(matched: Matched, labels: Sequence[int], ends: list[float]) -> list[Component]:
    """One for each pair of neighbouring runs of components with the same label.

    It is the value above which a row more probably belongs to the upper of the two, so it misplaces the
    fewest of their rows (Bayes' rule). Error rates are those of the reported value, in the whole population.
    """
    matched = replace(matched.spaced(_DRAWS), predictor=replace(matched.predictor, truncated=None))
    starts = [0, *(j for j in range(1, matched.k) if labels[j] != labels[j - 1]), matched.k]
    found = []
    for (first, middle), (_, end) in pairwise(pairwise(starts)):
        lower, upper = matched.only(slice(first, middle)), matched.only(slice(middle, end))
        low, value, high = np.quantile(_crossings(lower, upper), [ends[0], 0.5, ends[1]]).tolist()
        cutoff = Component(between=[labels[first], labels[middle]], value=value, value_interval=[low, high])
        rates = {"sensitivity": 1 - _share_below(upper, value), "specificity": _share_below(lower, value)}
        for name, drawn in rates.items():
            low, cutoff[name], high = np.quantile(drawn, [ends[0], 0.5, ends[1]]).tolist()
            cutoff[f"{name}_interval"] = [low, high]
        found.append(cutoff)
    return found


def _share_below(part: Matched, value: float) -> Array:
    return np.average(part.cdf(np.array([value]))[0], axis=1, weights=part.weight).clip(0, 1)


def _crossings(lower: Matched, upper: Matched) -> Array:
    """In each mixture, where the upper part's weighted density overtakes the lower's.

    Of several such places, the one that misplaces least is taken. A part that is nowhere the more probable
    puts it at the edge of the values.
    """
    kernel, side = lower.predictor.kernel, lower.predictor.side
    near = kernel.to_working(np.vstack([lower.around(_OFFSETS), upper.around(_OFFSETS)]))
    middles = near[:, len(_OFFSETS) // 2]
    grid = np.append(near, np.linspace(middles.min(), middles.max(), _BETWEEN))
    if kernel.link != Link.SHIFT:
        grid = np.clip(np.round(grid), 0, side if kernel.link == Link.LOG_ODDS else math.inf)
        grid = np.append(grid, [0, 1])
    grid = np.unique(grid)
    x = kernel.from_working(grid)
    below, above = (np.logaddexp.reduce(part.logpdf(x), axis=2) for part in (lower, upper))
    odds = np.nan_to_num(above - below, posinf=1e300, neginf=-1e300)

    # A cut after each point, and one before the first, misplaces this much more than that one does.
    lengths = np.gradient(grid) * np.exp(-kernel.log_slope(grid))
    excess = np.cumsum((np.exp(above) - np.exp(below)) * lengths[:, np.newaxis], axis=0)
    excess = np.vstack([np.zeros_like(excess[:1]), excess])
    padded = np.pad(odds, ((1, 1), (0, 0)), constant_values=((-1e300, 1e300), (0, 0)))
    step = np.where((padded[:-1] <= 0) & (padded[1:] > 0), excess, np.inf).argmin(axis=0)
    before, after = (padded[step + shift, np.arange(len(step))] for shift in (0, 1))
    places = np.interp(step - 1 + before / (before - after), np.arange(len(grid)), grid)
    return kernel.from_working(places)
