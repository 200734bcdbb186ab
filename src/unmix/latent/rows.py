"""One variable's rows, and fewer rows that stand for them."""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np

from unmix.data.heaping import roughness, without_heaps
from unmix.data.rounding import rounding_cells, tally
from unmix.data.sketch import Sketch, Stratum
from unmix.latent.centers import Bounds
from unmix.numerics.arrays import Array, evenly

_EXACT_ROWS = 300  # fewer than this are no dearer than their sketch
_ANCHOR_ROWS = 12
_MOST_ANCHORED = 30  # on a finer lattice the process cannot wiggle within an interval
_ERROR_RATIO = 1.2  # between the levels that stand for errors, when rows are many
_EXACT_ROWS_WITH_ERRORS = 1500


class WeightedRows(NamedTuple):
    """Weighted values in order. A row may have a normal error, and may have been rounded by up to `reach`."""

    values: Array
    weights: Array
    errors: Array
    reach: Array

    @classmethod
    def of(cls, values: Array, counts: Array | None = None, errors: Array | None = None) -> "WeightedRows":
        """Values that repeat cannot be exact: each is read as rounded to the nearest value that occurs."""
        if errors is not None and errors.any():
            order = np.lexsort((errors, values))
            weights = np.ones(len(values)) if counts is None else counts[order]
            return cls(values[order], weights, errors[order], np.zeros(len(values)))._read_as_rounded()
        if counts is None:
            distinct, tallies = np.unique(values, return_counts=True)
            weights = tallies.astype(float)
        else:
            distinct, which = np.unique(values, return_inverse=True)
            weights = np.bincount(which, counts).astype(float)
        gaps = np.diff(distinct, prepend=-np.inf, append=np.inf)
        reach = np.zeros(len(distinct))
        if (cells := rounding_cells(distinct, weights)) is not None:
            reach = np.minimum(distinct - cells.lower, cells.upper - distinct)
        elif (tied := np.flatnonzero(weights > 1)).size:
            reach[tied] = np.minimum(np.minimum(gaps[tied], gaps[tied + 1]), np.median(gaps[1:-1])) / 2
        return cls(distinct, weights, np.zeros(len(distinct)), reach)

    def without_heaps(self) -> tuple["WeightedRows", bool]:
        """With heaps on round numbers shared among their neighbours, and whether there were any.

        Sharing magnifies the noise in the neighbours' counts, and cells may be rougher than a sample's would
        be. The weights shrink by those design effects.
        """
        weights, steps, added = without_heaps(self.values, self.weights)
        if self.reach.all():
            rough = roughness(self.values - self.reach, self.values + self.reach, weights)
            added = max(added, (rough - 1) * weights.sum())
        return self._replace(weights=weights / (1 + added / weights.sum())), steps is not None

    def _read_as_rounded(self) -> "WeightedRows":
        """Errors keep a few ties harmless. If most values are tied, they were rounded after their errors."""
        distinct, totals = tally(self.values, self.weights)
        if (cells := rounding_cells(distinct, totals)) is None or len(distinct) == 2:
            return self
        reach = np.minimum(distinct - cells.lower, cells.upper - distinct)
        return self._replace(reach=reach[np.searchsorted(distinct, self.values)])._merged()

    def _merged(self) -> "WeightedRows":
        """With each run of equal rows as one."""
        starts = np.flatnonzero(np.append(True, (np.diff(self.values) != 0) | (np.diff(self.errors) != 0)))
        return self.take(starts)._replace(weights=np.add.reduceat(self.weights, starts))

    @classmethod
    def joined(cls, parts: list["WeightedRows"]) -> "WeightedRows":
        """End to end, which need not be in order."""
        return cls(*map(np.concatenate, zip(*parts, strict=True)))

    def take(self, chosen: Any) -> "WeightedRows":
        return WeightedRows(*(part[chosen] for part in self))

    def quantiles(self, shares: Array) -> Array:
        """At increasing shares, with each rounded row spread over its interval."""
        ends = np.cumsum(self.weights)
        wanted = shares * ends[-1]
        row = np.minimum(np.searchsorted(ends, wanted), len(ends) - 1)
        return np.sort(
            self.values[row] + self.reach[row] * (1 - 2 * (ends[row] - wanted) / self.weights[row])
        )

    def anchored(self, walls: Bounds) -> "WeightedRows":
        """With a few of each rounded value's rows spread evenly over its interval, as if exact.

        Otherwise nothing would tell apart the densities that differ only within intervals, however wild.
        """
        _, first, which = np.unique(self.values, return_index=True, return_inverse=True)
        totals, distinct = np.bincount(which, self.weights), self.take(first)
        is_heavy = (distinct.reach > 0) & (totals >= _ANCHOR_ROWS)
        if not 0 < is_heavy.sum() <= _MOST_ANCHORED:
            return self
        lent, heavy = np.minimum(_ANCHOR_ROWS, totals / 10) * is_heavy, distinct.take(is_heavy)
        errors = np.bincount(which, self.weights * self.errors)[is_heavy] / totals[is_heavy]
        lower, upper = (np.clip(heavy.values + side * heavy.reach, *walls) for side in (-1, 1))
        points = np.linspace(lower, upper, 9)[1::2].ravel()
        anchors = WeightedRows(points, np.tile(lent[is_heavy] / 4, 4), np.tile(errors, 4), 0 * points)
        kept = 1 - lent / np.maximum(totals, _ANCHOR_ROWS)
        return WeightedRows.joined([self._replace(weights=self.weights * kept[which]), anchors])

    def thinned(self, most: int) -> "WeightedRows":
        """A rough stand-in: the middle rows of runs that shorten towards the tails, where each row counts."""
        if len(self.values) <= most:
            return self
        ends = np.cumsum(self.weights)
        wanted = ends[-1] * np.sin(np.linspace(0, np.pi / 2, most)[1:-1]) ** 2
        cuts = np.searchsorted(ends, wanted)
        cuts = np.unique([0, 1, *cuts, *(cuts[self.reach[cuts] > 0] + 1), len(ends) - 1, len(ends)])
        middles = self.take((cuts[:-1] + cuts[1:] - np.arange(len(cuts) - 1) % 2 - (np.diff(cuts) == 1)) // 2)
        return middles._replace(weights=np.add.reduceat(self.weights, cuts[:-1]))

    def sketched(
        self, forward: Callable[[Array], Array], back: Callable[[Array], Array], blur: float
    ) -> "WeightedRows":
        """Rows on which a smooth function has the same weighted sum as on these.

        `forward` maps values to a scale on which the log density is smooth over a width of 1, and `back`
        undoes it. An error e adds `blur * e` to that width.
        """
        with_errors = self.errors.any()
        if len(self.values) <= (_EXACT_ROWS_WITH_ERRORS if with_errors else _EXACT_ROWS):
            return self
        index = forward(self.values)
        coarse = np.zeros(len(index), bool)
        rounded = np.flatnonzero(self.reach)
        coarse[rounded] = forward(self.values[rounded] + self.reach[rounded]) - index[rounded] > 0.005
        parts = [self.take(coarse & (not with_errors))]
        finest = np.max(np.diff(index) / np.maximum(np.diff(self.values), 1e-300)) if with_errors else 1.0
        for error, group, shares in _error_levels(self.errors, coarse & with_errors, 1e-2 / finest):
            level = self.take(group)
            parts.append(
                WeightedRows(
                    level.values, level.weights * shares, 0 * level.errors + error, level.reach
                )._merged()
            )
        for error, group, shares in _error_levels(self.errors, ~coarse, 1e-2 / finest):
            stratum = Stratum(index[group], self.weights[group] * shares)
            nodes, weights = Sketch([stratum]).nodes(1 + blur * error)
            parts.append(WeightedRows(back(nodes), weights, np.full(len(nodes), error), np.zeros(len(nodes))))
        return WeightedRows.joined(parts)


def _error_levels(errors: Array, wanted: Any, least: float) -> Iterator[tuple[float, Any, Array]]:
    """A few errors that stand for all: each with the rows that it serves, and its share of each row.

    A row is divided among the three nearest levels by quadratic interpolation in the log of its error.
    Errors under `least` are as good as none.
    """
    if not np.ptp(errors):
        yield from [(errors[0], wanted, np.ones(1))] * bool(wanted.any())
        return
    places = np.log(np.maximum(errors / least, 1)) / np.log(_ERROR_RATIO)
    nearest = np.round(places)
    for level in np.unique(np.unique(nearest[wanted])[:, np.newaxis] + [-1, 0, 1]):
        group = np.flatnonzero(wanted & (np.abs(nearest - level) <= 1))
        offsets, side = places[group] - nearest[group], level - nearest[group]
        yield (
            least * _ERROR_RATIO**level,
            group,
            np.where(side, offsets * (offsets + side) / 2, 1 - offsets**2),
        )


def inside_sample(rows: WeightedRows, span: Bounds, support: Bounds) -> Array:
    """Evenly weighted values for fitting a centre, moved just off the ends of its support."""
    size = int(min(rows.weights.sum(), 2000))
    sample = np.clip(rows.quantiles((np.arange(size) + 0.5) / size), *span)
    gaps = np.diff(np.unique([*sample, *span]))
    return np.clip(
        sample,
        support[0] + gaps[0] / 4 * (sample[0] <= support[0]),
        support[1] - gaps[-1] / 4 * (sample[-1] >= support[1]),
    )


def without_errors(rows: WeightedRows) -> tuple[WeightedRows, Array]:
    """Rows shrunk to the spread that a normal population would have, and values that the truth reaches."""
    if not rows.errors.any():
        return rows, rows.values[[0, -1]]
    few = rows.take(evenly(len(rows.values), 2000))
    least = np.median(few.errors) * (2 / rows.weights.sum()) ** 0.25  # no smaller spread could be seen
    widest = np.ptp(few.values) + few.errors.max()
    spreads = np.geomspace(max(least, 1e-9 * widest), widest, 200)[:, np.newaxis]
    precisions = 1 / (spreads**2 + few.errors**2)
    means = (precisions * few.weights) @ few.values / (precisions @ few.weights)
    best = np.argmax(
        (np.log(precisions) - precisions * (few.values - means[:, np.newaxis]) ** 2) @ few.weights
    )
    gaps, spread = rows.values - means[best], spreads[best, 0]
    shrunk = means[best] + gaps * spread / np.hypot(spread, rows.errors)
    firm = means[best] + np.sign(gaps) * np.maximum(np.abs(gaps) - 2 * rows.errors, 0)
    reached = np.concatenate([shrunk, firm, means[best] + np.array([-2, 2]) * spread])
    return rows._replace(values=shrunk).take(np.argsort(shrunk)), reached
