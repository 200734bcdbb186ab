"""One column under any kernel: its default priors, and the components that a search for modes tries."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from unmix.data.grouped import as_rows, grouped
from unmix.data.problem import Problem
from unmix.data.rows import GroupedRows
from unmix.data.segmentation import Segments, segments
from unmix.families.interface import Kernel, Link
from unmix.numerics.arrays import Array, evenly
from unmix.priors.components import FIXED, OWN, SHARED, ColumnPrior
from unmix.priors.defaults import past_limit
from unmix.priors.one_column import LogNormalSpreads
from unmix.samplers.reversible_jump.likelihood import Response

_FLOOR = 1 / 8  # of the width of a rounding cell, or of a tie
_FENCE = 6.0  # interquartile ranges past the quartiles, beyond which a value is outside the bulk
_LEAST_LOG_RANGE = 2.0  # for rates and odds, which few counts say little about
_UNSEEN_WIDENING = 8.0  # of the range, for each share of the rows that is censored
_NEAR_LIMIT = 0.6  # ranges of the bulk from its middle, within which a truncation limit cuts it
_LEVELS = np.linspace(0.005, 0.995, 100).tolist()
_LOCATION_SPLIT, _LOG_SPLIT = 2.0, 0.5  # in spreads; and on a log scale
_FAR_SHARE, _FAR_ROWS = 0.02, 4  # outside the bulk, with which far rows are no longer the exception
_THRIFT, _COMB = 0.55, 8  # of the usual penalty on a run; and the fewest runs that make a comb
_MOST_SEEDS = 120


def response_of(problem: Problem, bins: float) -> Response:
    """The rows on the standard scale. Continuous ones are gathered into about this many `bins`."""
    return unheaped_response_of(problem, bins, False)[0]


def unheaped_response_of(problem: Problem, bins: float, heaped: bool = True) -> tuple[Response, float]:
    """The same with any heaps smoothed away, and the design effect of that."""
    strata, window = problem.sketch.strata, (-math.inf, math.inf)
    for stratum in strata:
        if stratum.count[0] < 0:
            window = stratum.x[0] + min(stratum.width[0], 0), stratum.x[0] + max(stratum.width[0], 0)
    if problem.kernel.link != Link.SHIFT or not problem.kernel.has_cdf:
        return Response(problem.kernel, as_rows(strata), window, problem.floor), 1.0
    cells = [s.width.min() for s in strata if s.count[0] > 0 and 0 < s.width[0] < math.inf]
    floor = _FLOOR * (2 * problem.floor or (0.0 if strata[0].is_exact else min(cells, default=0.0)))
    rows, design_effect = grouped(strata, bins, 2 * problem.floor, heaped)
    # A component could sit in the part of a bin that is outside the window, and be seen at no cost.
    rows = rows._replace(lower=rows.lower.clip(*window), upper=rows.upper.clip(*window))
    return Response(problem.kernel, rows, window, floor), design_effect


def likelihood_offset(problem: Problem, response: Response) -> float:
    """What puts a log-likelihood of the `response_of` a problem on the scale of its sketch's.

    There a bounded interval or window has its mean density, and a count lacks the kernel's constant.
    """
    if problem.kernel.link != Link.SHIFT:
        return -problem.log_constant
    bounded = response.rows.take(response.rows.width > 0)
    window = response.window[1] - response.window[0]
    of_window = response.rows.counts.sum() * math.log(window) if window < math.inf else 0.0
    return float(of_window - bounded.counts @ np.log(bounded.width))


def as_locations(response: Response) -> GroupedRows:
    """The rows as locations that would suit them, each with its sampling error as `side`."""
    link, rows = response.kernel.link, response.rows
    if link == Link.SHIFT:
        return rows
    events = np.maximum(rows.middle, 0) + 0.3
    others = np.maximum(rows.side - rows.middle, 0) + 0.3 if link == Link.LOG_ODDS else math.inf
    x = np.log(events / (others if link == Link.LOG_ODDS else rows.side))
    return GroupedRows(x, x, np.sqrt(1 / events + 1 / others), rows.counts)


def shape_priors(kernel: Kernel) -> list[ColumnPrior]:
    """For the columns after the log spread. A kernel with no further parameter has one, which is constant."""
    shapes = [ColumnPrior(p.centre, p.sd, (p.scatter,), split=p.scatter or 1.0) for p in kernel.parameters]
    return shapes or [ColumnPrior(kernel.shape)]


def shape_kinds(kernel: Kernel) -> list[int]:
    return [OWN if parameter.scatter else SHARED for parameter in kernel.parameters] or [FIXED]


@dataclass(frozen=True)
class ColumnModel:
    """A component's parameters are its log weight, location, log spread and shape, in that order."""

    response: Response

    @cached_property
    def n(self) -> float:
        return float(self.response.rows.counts.sum())

    @cached_property
    def censored_share(self) -> float:
        rows = self.response.rows
        return float(rows.counts[np.isinf(rows.upper - rows.lower)].sum() / self.n)

    @cached_property
    def guide(self) -> GroupedRows:
        """The rows `as_locations`, in order."""
        rows = as_locations(self.response)
        return rows.take(np.argsort(rows.middle, kind="stable"))

    @cached_property
    def error(self) -> float:
        """A typical row's."""
        return float(np.median(self.guide.side))

    @cached_property
    def seen(self) -> GroupedRows:
        """The `guide` without censored rows, whose limit would pass for a peak, unless they are all."""
        is_seen = np.isfinite(self.guide.upper - self.guide.lower)
        return self.guide.take(is_seen) if is_seen.any() else self.guide

    @cached_property
    def segments(self) -> Segments:
        return segments(self.seen.middle, self.seen.counts, self.seen.width, self.seen.side)

    @cached_property
    def bulk(self) -> tuple[float, float]:
        """The middle and the range of the rows that are not far from the rest."""
        ends, (first, third) = np.append(self.guide.lower, self.guide.upper), self.quantiles([0.25, 0.75])
        reach = _FENCE * (third - first) if third > first else math.inf
        ends = ends[np.isfinite(ends) & (ends >= first - reach) & (ends <= third + reach)]
        least = 4 * self.error if self.response.kernel.link == Link.SHIFT else _LEAST_LOG_RANGE
        return (ends.min() + ends.max()) / 2, max(float(np.ptp(ends)), least) or 1.0

    @cached_property
    def _untruncated(self) -> tuple[float, float]:
        """The middle and the range of the `bulk` and of what truncation may hide beside it."""
        (centre, extent), (low, high) = self.bulk, self.response.window
        if self.response.kernel.link != Link.SHIFT:
            return centre, extent * (2 if np.isfinite([low, high]).any() else 1)
        gaps = np.clip(self.quantiles(_LEVELS) - centre, -extent / 2, extent / 2)
        below = past_limit(extent / 2 + gaps) if centre - low < _NEAR_LIMIT * extent else 0.0
        above = past_limit(extent / 2 - gaps) if high - centre < _NEAR_LIMIT * extent else 0.0
        return centre + (above - below) / 2, extent + below + above

    def quantiles(self, levels: list[float]) -> Array:
        below = np.cumsum(self.guide.counts)
        return self.guide.middle[np.searchsorted(below, np.multiply(levels, below[-1]))]

    def priors(self, least_rows: float = 0.0) -> list[ColumnPrior]:
        """Locations lie about the bulk, or out to the last run of `least_rows`. Spreads are like the runs'.

        Both widen where part of the rows is censored or truncated, since what was seen then says less.
        """
        (kernel, _, _, floor), (centre, extent) = self.response, self._untruncated
        share, mean, sd = self._runs(self.segments, least_rows)
        widening = 1 + _UNSEEN_WIDENING * self.censored_share
        reach = float(np.max(np.abs(mean - centre) + sd))
        scatters = (widening * extent / 2, *([reach] if reach > widening * extent else []))
        distance = np.abs(self.guide.middle - centre)
        is_far = distance > widening * extent
        if self.guide.counts[is_far].sum() > max(_FAR_SHARE * self.n, _FAR_ROWS):
            # A narrow bulk would otherwise pin the mean of a wide group around it.
            scatters = (max(scatters[-1], float(np.median(distance[is_far]))),)
        chances = (1 / len(scatters),) * len(scatters)
        shapes = shape_priors(kernel)
        if kernel.link != Link.SHIFT:
            split = _LOCATION_SPLIT * max(self.error, _LOG_SPLIT / 2)
            return [ColumnPrior(centre, 0.0, scatters, chances, split=split), ColumnPrior(), *shapes]
        law = LogNormalSpreads(
            np.average(np.log(np.hypot(sd, floor)), weights=share)
            + math.log(widening * extent / self.bulk[1]) / 2
        )
        return [
            ColumnPrior(
                centre, 0.0, scatters, chances, split=_LOCATION_SPLIT, spread_column=2, blur=self.error
            ),
            ColumnPrior(law.centre, law.sd, law.scatters, law.chances, split=_LOG_SPLIT),
            *shapes,
        ]

    def components(self, weight: Array, location: Array, spread: Array) -> Array:
        """Rows of `theta`, with the shape that the prior favours."""
        kernel = self.response.kernel
        shape = [parameter.centre for parameter in kernel.parameters] or [kernel.shape]
        spread = np.full(len(weight), kernel.only_spread) if kernel.only_spread else spread
        return np.column_stack([np.log(weight), location, np.log(spread), np.tile(shape, (len(weight), 1))])

    def starts(self, least_rows: float = 0.0) -> list[Array]:
        """A component for each run of `least_rows`, and then one for them all.

        A comb of close peaks gains little on a flat hill until nearly every peak has a component, so a start
        with many more runs is tried too.
        """
        seen, runs = self.seen, self._runs(self.segments, least_rows)
        finer = self._runs(segments(seen.middle, seen.counts, seen.width, seen.side, _THRIFT), least_rows)
        combs = [self._start(*finer)] if len(finer[0]) >= max(_COMB, len(runs[0]) + 2) else []
        return [self._start(*runs), *combs, *([self.overall(least_rows)] if len(runs[0]) > 1 else [])]

    def overall(self, least_rows: float = 0.0) -> Array:
        """The start with one component."""
        share, mean, sd = self._runs(self.segments, least_rows)
        centre = np.average(mean, weights=share)
        spread = np.sqrt(np.average(sd**2 + (mean - centre) ** 2, weights=share))
        return self._start(*np.array([[share.sum()], [centre], [spread]]))

    def _start(self, share: Array, mean: Array, sd: Array) -> Array:
        """A `theta` whose background has the rows that these components leave."""
        background = math.log(max(1 - share.sum(), 0) + 0.1 / self.n)
        return np.insert(self.components(share, mean, sd), 0, background, axis=0)

    def seeds(self) -> Array:
        """Components that might be added: a narrow and a wider one about many of the rows."""
        x, width, tables = self.guide.middle, self.guide.width, []
        for reach, most in ((1, _MOST_SEEDS), (1 + len(x) // 16, _MOST_SEEDS // 4)):
            at = evenly(len(x), most)
            span = x[np.minimum(at + reach, len(x) - 1)] - x[np.maximum(at - reach, 0)] + width[at]
            tables.append(self.components(np.ones(len(at)), x[at], np.maximum(span / 3, 1e-6 * self.bulk[1])))
        return np.vstack(tables)

    def _runs(self, found: Segments, least_rows: float) -> tuple[Array, Array, Array]:
        share, mean, sd, _ = found
        kept = share >= min(least_rows / self.n, share.max())
        return share[kept], mean[kept], sd[kept]
