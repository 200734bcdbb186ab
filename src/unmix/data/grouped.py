"""A column as a few hundred weighted rows, each an exact value or an interval."""

from collections.abc import Iterator, Sequence

import numpy as np

from unmix.data.binning import bins_of, runs
from unmix.data.heaping import without_heaps
from unmix.data.rounding import tally
from unmix.data.rows import GroupedRows
from unmix.data.sketch import Stratum
from unmix.numerics.arrays import Array

_FEW_ROWS = 300  # of one kind, which are kept as they are
_FEW_WITH_ERRORS = 1500
_CLASS_RATIO = 1.3  # between the errors, or the widths, of rows that may be grouped
_LEAST_MASS, _TOWERS = 8, 30.0  # rows in a point mass, and times the density beside it
_QUARTERS = np.array([-3, -0.674, 0, 0.674, 3]) / 6  # of its cell
_SAME_EDGE = 1e-6  # of a cell's width


def as_rows(strata: Sequence[Stratum]) -> GroupedRows:
    """The rows of the strata, as they are. Those that stand for truncation are left out."""
    return _joined([_ends_of(stratum) for stratum in strata if stratum.count[0] > 0])


def grouped(strata: Sequence[Stratum], bins: float, tie_width: float, heaped: bool = False) -> GroupedRows:
    """Continuous values in about this many `bins`, or more where they are few or uneven.

    A tied value that stands alone becomes an interval of `tie_width`. If values may be `heaped` on round
    numbers, the heaps are smoothed away first.
    """
    strata = [stratum for stratum in strata if stratum.count[0] > 0]
    n = sum(stratum.count.mean() * len(stratum.x) for stratum in strata)
    fullest = n / bins
    bounded = [stratum for stratum in strata if 0 < stratum.width[0] < np.inf]
    parts = list(_grouped_intervals(as_rows(bounded), fullest, heaped)) if bounded else []
    for stratum in strata:
        if stratum.is_exact and len(stratum.side) == 1:
            counts = None if len(stratum.count) == 1 and stratum.count[0] == 1 else _ends_of(stratum).counts
            parts.append(_binned_values(stratum.x, counts, stratum.side[0], fullest, tie_width, heaped))
        elif stratum.is_exact and len(stratum.x) > _FEW_WITH_ERRORS:
            for alike in _classes(_ends_of(stratum)):
                parts.append(
                    _binned_values(alike.lower, alike.counts, alike.side[0], _share(fullest, alike, n))
                )
        elif stratum.is_exact:
            parts.append(_ends_of(stratum))
        elif np.isinf(stratum.width[0]):
            parts += _averaged(_ends_of(stratum), fullest)
    rows = _joined(parts)
    return rows.take(np.argsort(rows.middle, kind="stable"))


def _with_point_masses(rows: GroupedRows) -> GroupedRows:
    """A full cell that towers over its neighbours becomes the quarters of a narrow normal within it.

    As one cell it would bound a component's spread from above only, and no sampler mixes in such a funnel.
    """
    width, counts = rows.width, rows.counts
    spans, beside = np.pad(np.diff(rows.middle), 1, constant_values=np.inf), np.pad(counts, 1)
    density_beside = np.maximum(beside[:-2] / spans[:-1], beside[2:] / spans[1:])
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


def _share(fullest: float, part: GroupedRows, n: float) -> float:
    """A part of the rows gets fewer bins than the whole, but more than its share of them."""
    return fullest * float(np.sqrt(part.counts.sum() / n))


def _cumulative(counts: Array | None, size: int) -> Array:
    return np.arange(size + 1.0) if counts is None else np.append(0.0, np.cumsum(counts))


def _binned_values(
    x: Array, counts: Array | None, side: float, fullest: float, tie_width: float = 0.0, heaped: bool = False
) -> GroupedRows:
    if heaped and counts is None and (x[3:] == x[:-3]).any():
        counts = np.ones(len(x))
    x, counts = tally(x, counts)
    counts, steps = without_heaps(x, counts) if heaped and counts is not None else (counts, None)
    lower, upper, counts = bins_of(x, x, _cumulative(counts, len(x)), fullest, steps)
    half = np.where((lower == upper) & (counts > 1), tie_width / 2, 0.0)
    return _with_point_masses(GroupedRows(lower - half, upper + half, np.full(len(counts), side), counts))


def _grouped_intervals(rows: GroupedRows, fullest: float, heaped: bool) -> Iterator[GroupedRows]:
    """Cells that do not overlap, as of rounding or a histogram, are joined. Other intervals are averaged."""
    rows = rows.take(np.argsort(rows.lower, kind="stable"))
    lower, upper, side, counts = rows
    gaps = (lower[1:] - upper[:-1]) / (upper - lower)[:-1]
    if np.ptp(side) > 0 or (gaps < -_SAME_EDGE).any():
        yield from _averaged(rows, fullest)
        return
    upper[:-1] = np.where(gaps < _SAME_EDGE, lower[1:], upper[:-1])
    counts, steps = without_heaps(rows.middle, counts) if heaped else (counts, None)
    lower, upper, counts = bins_of(lower, upper, _cumulative(counts, len(lower)), fullest, steps)
    yield _with_point_masses(GroupedRows(lower, upper, side[: len(counts)], counts))


def _averaged(rows: GroupedRows, fullest: float) -> Iterator[GroupedRows]:
    """Neighbouring intervals of like width, each run replaced by one with the same mean and variance."""
    if len(rows.counts) <= _FEW_ROWS:
        yield rows
        return
    for alike in _classes(rows):
        alike = alike.take(np.argsort(alike.middle, kind="stable"))
        below = _cumulative(alike.counts, len(alike.counts))
        cuts = runs(alike.middle, alike.middle, below, _share(fullest, alike, rows.counts.sum()))
        counts = np.diff(below[cuts])
        lower, upper = (np.add.reduceat(end * alike.counts, cuts[:-1]) / counts for end in alike[:2])
        means = GroupedRows(lower, upper, alike.side[: len(counts)], counts)
        gaps = alike.middle - np.repeat(means.middle, np.diff(cuts))
        variance = np.add.reduceat(gaps**2 * alike.counts, cuts[:-1]) / counts
        margin = np.where(means.width > 0, np.sqrt(means.width**2 + 12 * variance) - means.width, 0) / 2
        yield means._replace(lower=lower - margin, upper=upper + margin)


def _classes(rows: GroupedRows) -> Iterator[GroupedRows]:
    """Rows whose errors are alike, and whose widths are too. Each class gets its root mean square error."""
    key = np.zeros(len(rows.counts), np.int32)
    for sizes in (rows.side, rows.upper - rows.lower):
        if sizes.min() < sizes.max():
            key = key * 2**13 + (np.log(np.maximum(sizes, 1e-300)) / np.log(_CLASS_RATIO) + 2**12).astype(
                np.int32
            )
    order = np.argsort(key, kind="stable")
    for chosen in np.split(order, np.flatnonzero(np.diff(key[order])) + 1):
        alike = rows.take(chosen)
        error = np.sqrt(np.average(alike.side**2, weights=alike.counts))
        yield alike._replace(side=np.full(len(chosen), error))
