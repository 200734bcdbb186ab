"""How well a posterior describes its own rows: how they are scored, and a predictive check."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import xlogy

from unmix.data.observations import Observations
from unmix.data.standard_rows import cell_ends
from unmix.data.working import working_ends, working_side
from unmix.families.interface import Link
from unmix.numerics.arrays import Array
from unmix.results.leave_one_out import LeaveOneOut, left_out_scores
from unmix.results.text import probability
from unmix.results.univariate.mixtures import CELLS, Mixtures, distinct_rows, log_mixtures
from unmix.results.univariate.predictive import Predictor

_REPLICATES = 4000
_MISFIT = 0.01  # the p-value under which a check is said to show one


def check_sentence(p_value: float, misfit: str) -> str:
    """What a predictive check found. `misfit` ends the sentence if the p-value is small."""
    shown = probability(p_value)
    relation = f"{shown[0]} {shown[1:]}" if shown[0] in "<>" else f"= {shown}"
    reading = misfit if p_value < _MISFIT else "which shows no misfit."
    return f"Posterior predictive check: p {relation}, {reading}"


@dataclass(frozen=True, repr=False)
class PredictiveCheck:
    """`p_value` is the chance that new data would fit the posterior worse than these rows do.

    Rows are binned by their cdf under each draw, between `edges`. `observed` is averaged over draws.
    """

    p_value: float
    edges: Array
    observed: Array
    expected: Array

    def to_dict(self) -> dict[str, Any]:
        return {name: np.asarray(value).tolist() for name, value in vars(self).items()}

    def __repr__(self) -> str:
        j = int(np.argmax(np.abs(self.observed - self.expected) / np.sqrt(self.expected)))
        return check_sentence(
            self.p_value,
            f"so the model misses something. Between its {self.edges[j]:.1%} and "
            f"{self.edges[j + 1]:.1%} points lie {self.observed[j]:,.0f} rows, where it expects "
            f"{self.expected[j]:,.0f}. Try another kernel, or let k and the spreads be learned.",
        )


class ScoredRows:
    """A fit's distinct rows as its likelihood read them: rounded to `step`, or to uneven cells if None."""

    def __init__(self, predictor: Predictor, rows: Observations, step: float | None) -> None:
        self._kernel = predictor.kernel
        self._is_count = self._kernel.link != Link.SHIFT
        self._window = predictor.truncated or (-math.inf, math.inf)
        self.counts = np.ones(len(rows.lower)) if rows.counts is None else rows.counts
        lower, upper = cell_ends(rows, step)
        lower, upper = np.maximum(lower, self._window[0]), np.minimum(upper, self._window[1])
        columns, self.place = distinct_rows(lower, upper, working_side(self._kernel, rows))
        self._lower, self._upper, self._side = columns
        self.totals = np.bincount(self.place, self.counts)

    def blocks(self, mixtures: Mixtures) -> Iterator[slice]:
        step = max(1, CELLS // len(mixtures.weight))
        return (slice(first, first + step) for first in range(0, len(self.totals), step))

    def log_density(self, mixtures: Mixtures, rows: slice) -> Array:
        """Draws x rows. A bounded interval has its mean density, so that it compares with an exact value."""
        lower, upper, side = self._lower[rows], self._upper[rows], self._side[rows]
        logs = self._log_mass(mixtures, lower, upper, side) - self._log_seen(mixtures, side)
        if self._is_count:
            return logs
        is_bounded = (upper > lower) & (upper - lower < np.inf)
        logs[:, is_bounded] -= np.log((upper - lower)[is_bounded])
        logs[:, lower == upper] += self._kernel.log_slope(self._kernel.to_working(lower[lower == upper]))
        return logs

    def cdf_range(self, mixtures: Mixtures) -> tuple[Array, Array]:
        """Draws x rows: the cdf at the bottom of each row, and how much it grows across the row."""
        lower, upper, side = self._lower, self._upper, self._side
        log_seen = self._log_seen(mixtures, side)
        least = max(self._window[0], 0.0 if self._is_count or self._kernel.on_log_scale else -math.inf)
        top = np.ceil(lower) - 1 if self._is_count else lower
        has_below = top >= least if self._is_count else top > least
        below, within = np.full((2, len(mixtures.weight), len(lower)), -np.inf)
        below[:, has_below] = self._log_mass(
            mixtures, np.full(has_below.sum(), least), top[has_below], side[has_below]
        )
        wide = (lower < upper) | self._is_count
        within[:, wide] = self._log_mass(mixtures, lower[wide], upper[wide], side[wide])
        return np.exp(below - log_seen), np.exp(within - log_seen)

    def _log_seen(self, mixtures: Mixtures, side: Array) -> Array:
        low, high = self._window
        return self._log_mass(mixtures, np.full(len(side), low), np.full(len(side), high), side)

    def _log_mass(self, mixtures: Mixtures, lower: Array, upper: Array, side: Array) -> Array:
        start, width = working_ends(self._kernel, lower, upper)
        logs, partial = np.zeros((len(mixtures.weight), len(start))), np.isfinite(start)
        if partial.any():
            logs[:, partial] = log_mixtures(
                self._kernel, mixtures, start[partial], width[partial], side[partial]
            )
        logs[:, width == 0] += self._kernel.log_constant(start[width == 0], side[width == 0])
        return logs


def predictive_check(rows: ScoredRows, mixtures: Mixtures, rng: np.random.Generator) -> PredictiveCheck:
    """Under the true mixture a row's cdf is uniform, once it is placed at random within its interval.

    So replicated rows are multinomial over bins of it, whatever the kernel, errors or censoring, and the
    deviance of those bins measures the misfit. Bins are finest in the tails.
    """
    n = round(rows.totals.sum())
    bins = int(np.clip(1.5 * n**0.4, 4, 24))
    edges = (1 - np.cos(np.linspace(0, np.pi, bins + 1))) / 2
    expected = n * np.diff(edges)
    observed = np.empty((len(mixtures.weight), bins))
    for draw in range(len(observed)):
        below, within = (array[0] for array in rows.cdf_range(mixtures.take(slice(draw, draw + 1))))
        first, last = (np.searchsorted(edges[1:-1], end) for end in (below, below + within))
        whole = first == last
        passed = np.clip((edges[1:-1] - below[~whole, np.newaxis]) / within[~whole, np.newaxis], 0, 1)
        chances, (units, fractions) = np.diff(passed, prepend=0, append=1), np.divmod(rows.totals[~whole], 1)
        spread = rng.multinomial(units.astype(np.int64), chances) + fractions[:, np.newaxis] * chances
        observed[draw] = np.bincount(first[whole], rows.totals[whole], bins) + spread.sum(axis=0)
    found, replicated = (
        xlogy(counts, counts / expected).sum(axis=1).round(9)
        for counts in (observed, rng.multinomial(n, np.diff(edges), _REPLICATES))
    )
    p_value = 1 - np.searchsorted(np.sort(replicated), found).mean() / _REPLICATES
    return PredictiveCheck(float(p_value), edges, observed.mean(axis=0), expected)


def leave_one_out(rows: ScoredRows, mixtures: Mixtures, n: int, power: float) -> LeaveOneOut:
    blocks = (rows.log_density(mixtures, block) for block in rows.blocks(mixtures))
    scores, is_unreliable = left_out_scores(blocks, power)
    return LeaveOneOut(n, scores[rows.place], rows.counts, round(rows.totals[is_unreliable].sum()))
