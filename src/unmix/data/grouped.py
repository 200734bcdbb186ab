"""A column as a few hundred weighted rows, each an exact value or an interval."""

import math
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from unmix.data.binning import bins_of, runs
from unmix.data.heaping import coarser_cells, roughness, without_heaps
from unmix.data.rounding import rounding_cells, tally
from unmix.data.rows import GroupedRows
from unmix.data.segmentation import segments
from unmix.data.sketch import Stratum
from unmix.numerics.arrays import Array, evenly

_FEW_ROWS = 300  # of one kind, which are kept as they are
_FEW_WITH_ERRORS = 1500
_ROWS_SAMPLED, _SLICES = 3000, 6
_SLIGHT_TREND = 0.06  # in the errors' variance from slice to slice, over that of the narrowest group
_TREND_CUTS = np.array([0.003, 0.02, 0.08, 0.2, 0.4, 0.6, 0.8, 0.92, 0.98, 0.997])  # of the rows
_LEAST_TREND = 1e-6  # of the mean error, so that it can be divided by
_CLASS_RATIO = 1.3  # between the errors, or the widths, of rows that may be grouped
_LEAST_MASS, _TOWERS = 8, 30.0  # rows in a point mass, and times the density beside it
_QUARTERS = np.array([-3, -0.674, 0, 0.674, 3]) / 6  # of its cell
_NEAR = 1 / 3  # of an interval's width, or of a bin's rows, over which others are averaged with it
_SAME_EDGE = 1e-6  # of a cell's width


def as_rows(strata: Sequence[Stratum]) -> GroupedRows:
    """The rows of the strata, as they are. Those that stand for truncation are left out."""
    return _joined([_ends_of(stratum) for stratum in strata if stratum.count[0] > 0])


class Grouping(NamedTuple):
    """Where heaps were shared out, the counts vary `design_effect` times as much as a sample's would."""

    rows: GroupedRows
    design_effect: float


class _Cells(NamedTuple):
    """Distinct values, or intervals that do not overlap, in order. Without `counts`, each is one row."""

    lower: Array
    upper: Array
    side: float
    counts: Array | None

    @property
    def n(self) -> float:
        return len(self.lower) if self.counts is None else float(self.counts.sum())


def grouped(strata: Sequence[Stratum], bins: float, tie_width: float, heaped: bool = False) -> Grouping:
    """Continuous values in about this many `bins`, or more where they are few or uneven.

    A tied value that stands alone becomes an interval of `tie_width`. If values may be `heaped` on round
    numbers, the heaps are smoothed away first.
    """
    strata = [stratum for stratum in strata if stratum.count[0] > 0]
    n = sum(stratum.count.mean() * len(stratum.x) for stratum in strata)
    values = [stratum for stratum in strata if stratum.is_exact]
    step = max((_rounding_step(stratum) for stratum in values if stratum.side.any()), default=0.0)

    def binned(part: _Cells | GroupedRows) -> tuple[GroupedRows, float]:
        if isinstance(part, GroupedRows):
            return part, 0.0
        rows, added = _binned(part, n, bins, step or tie_width, heaped)
        # An interval among exact values, such as that of non-detects, has neighbours that `part` lacks.
        return rows if values and part.upper is not part.lower else _with_point_masses(rows), added

    bounded = [stratum for stratum in strata if 0 < stratum.width[0] < np.inf]
    found = list(map(binned, _bounded_parts(as_rows(bounded), bins))) if bounded else []
    if with_errors := [stratum for stratum in values if len(stratum.side) > 1]:
        found += _parts_with_errors(as_rows(with_errors), step, binned)
    for stratum in strata:
        if stratum.is_exact and len(stratum.side) == 1:
            is_single = len(stratum.count) == 1 and stratum.count[0] == 1
            is_single = is_single and not (heaped and (stratum.x[3:] == stratum.x[:-3]).any())
            x, counts = tally(stratum.x, None if is_single else _ends_of(stratum).counts)
            found.append(binned(_Cells(x, x, stratum.side[0], counts)))
        elif np.isinf(stratum.width[0]):
            found += map(binned, _censored_parts(_ends_of(stratum), n / bins))
    rows = _joined([part for part, _ in found])
    return Grouping(
        rows.take(np.argsort(rows.middle, kind="stable")), 1 + sum(added for _, added in found) / n
    )


def _binned(
    cells: _Cells, n: float, bins: float, tie_width: float, heaped: bool
) -> tuple[GroupedRows, float]:
    """These cells' bins, and what heaps add to the variance of their counts. There are `n` rows in all."""
    (lower, upper, side, counts), steps, added = cells, None, 0.0
    if heaped and counts is not None and upper is lower:
        counts, steps, added = without_heaps(lower, counts)
    elif heaped and counts is not None:
        lower, upper, counts = coarser_cells(lower, upper, counts)
        counts, steps, added = without_heaps((lower + upper) / 2, counts)
        added = max(added, cells.n * (roughness(lower, upper, counts) - 1))
    fullest = (
        math.sqrt(n * cells.n) / bins if n > _FEW_ROWS else 1.0
    )  # a part gets more than its share of bins
    lower, upper, counts = bins_of(lower, upper, _cumulative(counts, len(lower)), fullest, steps)
    half = np.where((lower == upper) & (counts > 1), tie_width / 2, 0.0)
    return GroupedRows(lower - half, upper + half, np.full(len(counts), side), counts), added


def _rounding_step(stratum: Stratum) -> float:
    """The usual step between values with errors if most are tied, and else 0.

    Errors do not quite smooth a learned shape, so its peak could otherwise gain by sitting on a tie.
    """
    some = evenly(len(stratum.x), _ROWS_SAMPLED)
    cells = rounding_cells(*tally(stratum.x[some], np.broadcast_to(stratum.count, stratum.x.shape)[some]))
    return 0.0 if cells is None else float(np.median(cells.upper - cells.lower))


def _with_point_masses(rows: GroupedRows) -> GroupedRows:
    """A full cell that towers over its neighbours becomes the quarters of a narrow normal within it.

    As one cell it would bound a component's spread from above only, and no sampler mixes in such a funnel.
    """
    width, counts = rows.width, rows.counts
    to_lower, to_upper = np.maximum(np.diff([rows.lower, rows.upper]), 1e-100)  # a neighbour's far end
    density_beside = np.maximum(np.append(0, counts[:-1] / to_lower), np.append(counts[1:] / to_upper, 0))
    is_mass = (
        (width > 0) & (rows.side == 0) & (counts >= _LEAST_MASS) & (counts > _TOWERS * density_beside * width)
    )
    edges = rows.middle[is_mass, np.newaxis] + np.outer(width[is_mass], _QUARTERS)
    quarters = np.repeat(counts[is_mass] / 4, 4)
    return _joined(
        [
            rows.take(~is_mass),
            GroupedRows(edges[:, :-1].ravel(), edges[:, 1:].ravel(), 0 * quarters, quarters),
        ]
    )


def _joined(parts: Sequence[GroupedRows]) -> GroupedRows:
    return GroupedRows(*map(np.concatenate, zip(*parts, strict=True)))


def _ends_of(stratum: Stratum) -> GroupedRows:
    x, width, side, count = np.broadcast_arrays(stratum.x, stratum.width, stratum.side, stratum.count)
    return GroupedRows(x + np.minimum(width, 0), x + np.maximum(width, 0), side, count)


def _cumulative(counts: Array | None, size: int) -> Array:
    return np.arange(size + 1.0) if counts is None else np.append(0.0, np.cumsum(counts))


def _as_values(rows: GroupedRows) -> _Cells:
    """The middles of rows that have the same error."""
    order = np.argsort(rows.middle, kind="stable")
    x, counts = tally(rows.middle[order], rows.counts[order])
    return _Cells(x, x, rows.side[0], counts)


def _parts_with_errors(
    rows: GroupedRows, step: float, binned: Callable[[_Cells], tuple[GroupedRows, float]]
) -> Iterator[tuple[GroupedRows, float]]:
    """Values that may have been rounded to `step`, `binned` by their errors if they are many.

    Errors that change along the values are classed by their ratio to that trend, and each bin then gets
    the trend back. Otherwise they would jump from class to class, and components would gather at the jumps.
    """
    if len(rows.counts) <= _FEW_WITH_ERRORS:
        yield rows._replace(lower=rows.lower - step / 2, upper=rows.upper + step / 2), 0.0
    elif spread := _least_spread(rows):
        yield from (binned(_as_values(alike)) for alike in _classes(rows, spread))
    else:
        trend = _trend_of_errors(rows)
        for alike in _classes(rows._replace(side=rows.side / trend(rows.lower))):
            part, added = binned(_as_values(alike))
            yield part._replace(side=part.side * trend(part.middle)), added


def _trend_of_errors(rows: GroupedRows) -> Callable[[Array], Array]:
    """The usual error at any value: a line through the means of slices that get thinner in the tails."""
    some = rows.take(evenly(len(rows.counts), _ROWS_SAMPLED))
    some = some.take(np.argsort(some.lower, kind="stable"))
    slices = np.split(np.array([some.lower, some.side]), (_TREND_CUTS * len(some.side)).astype(int), axis=1)
    knots, errors = np.transpose([each.mean(axis=1) for each in slices])
    errors = np.maximum(errors, _LEAST_TREND * some.side.mean() or 1.0)
    return lambda x: np.interp(x, knots, errors)


def _bounded_parts(rows: GroupedRows, bins: float) -> Iterator[_Cells | GroupedRows]:
    """Intervals that do not overlap, as of rounding or a histogram, are cells.

    Of many others, those that are narrower than a bin count as their middles. The rest are averaged with
    their near neighbours.
    """
    rows = rows.take(np.argsort(rows.lower, kind="stable"))
    gaps = (rows.lower[1:] - rows.upper[:-1]) / rows.width[:-1]
    if np.ptp(rows.side) == 0 and (gaps > -_SAME_EDGE).all():
        rows.upper[:-1] = np.where(gaps < _SAME_EDGE, rows.lower[1:], rows.upper[:-1])
        yield _Cells(rows.lower, rows.upper, rows.side[0], rows.counts)
    elif len(rows.counts) <= _FEW_ROWS:
        yield rows
    else:
        below = _cumulative(rows.counts, len(rows.counts))
        edges = rows.lower[np.searchsorted(below[1:], np.arange(bins) * below[-1] / bins)]
        is_narrow = rows.width < np.median(np.diff(edges))
        narrow, spread = rows.take(is_narrow), _least_spread(rows)
        yield from map(
            _as_values, _classes(narrow._replace(lower=narrow.middle, upper=narrow.middle), spread)
        )
        for alike in _classes(rows.take(~is_narrow), spread):
            alike = alike.take(np.argsort(alike.middle, kind="stable"))
            cell = np.floor(alike.middle / (_NEAR * alike.width.mean()))
            yield _averaged(alike, np.append(0, np.flatnonzero(np.diff(cell)) + 1))


def _censored_parts(rows: GroupedRows, fullest: float) -> Iterator[GroupedRows]:
    if len(rows.counts) <= _FEW_ROWS:
        yield rows
        return
    for alike in _classes(rows):
        below = _cumulative(alike.counts, len(alike.counts))
        yield _averaged(alike, runs(alike.middle, alike.middle, below, fullest * _NEAR)[:-1])


def _averaged(rows: GroupedRows, starts: NDArray[np.intp]) -> GroupedRows:
    """Each run of rows that have the same error, as one row with their mean ends."""
    counts = np.add.reduceat(rows.counts, starts)
    lower, upper = (np.add.reduceat(end * rows.counts, starts) / counts for end in (rows.lower, rows.upper))
    return GroupedRows(lower, upper, rows.side[starts], counts)


def _least_spread(rows: GroupedRows) -> float:
    """About the true sd of the narrowest group among the rows, or less.

    It is 0 if the errors change along the values, since one error for all would then bias the groups' sds.
    """
    some = rows.take(evenly(len(rows.counts), _ROWS_SAMPLED))
    some = some.take(np.argsort(some.middle, kind="stable"))
    runs = segments(some.middle, some.counts, np.zeros(len(some.counts)), some.side)
    variance = runs.sd.min() ** 2 - np.mean(some.side**2 + some.width**2 / 12)
    trend = np.ptp([np.mean(side**2) for side in np.array_split(some.side, _SLICES)])
    return math.sqrt(variance) if trend < _SLIGHT_TREND * variance else 0.0


def _classes(rows: GroupedRows, spread: float = 0.0) -> Iterator[GroupedRows]:
    """Rows whose errors and widths would widen a component of this `spread` alike.

    Each class gets its root mean square error.
    """
    if len(rows.counts) == 0:
        return
    key = np.zeros(len(rows.counts), np.int32)
    for sizes in (rows.side, rows.width):
        if sizes.min() < sizes.max():
            logs = np.log(np.maximum(sizes**2 + spread**2, 1e-300))
            steps = ((logs - logs.min()) / (2 * math.log(_CLASS_RATIO))).astype(np.int32)
            key = key * (1 + steps.max()) + steps
    order = np.argsort(key.astype(np.min_scalar_type(key.max())), kind="stable")  # a radix sort, if small
    for chosen in np.split(order, np.flatnonzero(np.diff(key[order])) + 1):
        alike = rows.take(chosen)
        error = np.sqrt(np.average(alike.side**2, weights=alike.counts))
        yield alike._replace(side=np.full(len(chosen), error))
