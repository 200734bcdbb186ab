"""Values on a line cut into runs that each look normal, by dynamic programming (Fisher 1958)."""

import math
from typing import Any, NamedTuple

import numpy as np

from unmix.numerics.arrays import Array
from unmix.numerics.compiling import compiled

_MOST_ROWS = 3000.0  # more are scaled down to this, or every slight misfit would earn a run
_PENALTY = (1.5, 0.6)  # for each run: a constant, and a multiple of the log of the rows


class Segments(NamedTuple):
    """Each run's share of the rows, mean and sd, and the penalised log-likelihood for each row."""

    share: Array
    mean: Array
    sd: Array
    score: float


def segments(x: Array, count: Array, width: Array, error: Array, thrift: float = 1.0) -> Segments:
    """The runs of greatest classification likelihood. A row lies evenly over `width` about the sorted x.

    `thrift` multiplies the penalty on each run.
    """
    n = min(count.sum(), _MOST_ROWS)
    count, squared_spacing = count * (n / count.sum()), _spacings(x) ** 2
    table = np.array([x, count, width**2 / 12, error**2, squared_spacing])
    starts, score = _best_runs(table, thrift * (_PENALTY[0] + _PENALTY[1] * math.log(n)))
    run = np.cumsum(starts) - 1
    rows = np.bincount(run, count)
    mean = np.bincount(run, count * x) / rows
    squares = np.bincount(run, count * (np.square(x - mean[run]) + table[2]))
    least_squares = np.bincount(run, count * squared_spacing) / (rows * np.maximum(rows, 1))
    return Segments(rows / n, mean, np.sqrt((squares + least_squares) / rows), score / n - math.log(n))


def _spacings(x: Array) -> Array:
    """The width of a run of one row: the gap to the nearest other value, or the usual gap if wider."""
    distinct, place = np.unique(x, return_inverse=True)
    if len(distinct) == 1:
        return np.ones(len(x))
    gaps = np.pad(np.diff(distinct), 1, constant_values=np.inf)
    return np.maximum(np.minimum(gaps[:-1], gaps[1:]), np.median(gaps[1:-1]))[place]


@compiled
def _best_runs(table: Array, penalty: float) -> tuple[Any, Any]:
    """1 at each row that starts a run, and the score of those runs."""
    size = table.shape[1]
    best, start, starts = np.zeros(size + 1), np.zeros(size + 1, np.int64), np.zeros(size, np.int64)
    stride = 1 + size // 250  # many rows are cut only at every few
    for end in range(1, size + 1):
        best[end], rows, total, squares, errors, spacings = -np.inf, 0.0, 0.0, 0.0, 0.0, 0.0
        for first in range(end - 1, -1 if end % stride == 0 or end == size else end - 1, -1):
            gap, count = table[0, first] - table[0, end - 1], table[1, first]
            rows, total, errors = rows + count, total + count * gap, errors + count * table[3, first]
            squares += count * (gap * gap + table[2, first])
            spacings += count * table[4, first]
            if first % stride == 0:
                least_squares = spacings / (rows * max(rows, 1.0))
                variance = max(squares - total * total / rows + least_squares, errors, 1e-300) / rows
                value = best[first] + rows * math.log(rows / math.sqrt(variance)) - penalty
                if value > best[end]:
                    best[end], start[end] = value, first
    end = size
    while end:
        end = int(start[end])
        starts[end] = 1
    return starts, best[size]
