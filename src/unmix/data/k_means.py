"""Exact k-means on a line for every k at once, by dynamic programming (Fisher 1958)."""

import math

import numpy as np
from numpy.typing import NDArray

from unmix.numerics.arrays import Array
from unmix.numerics.compiling import compiled

_COST_PER_GROUP = 2.8  # in nats: a little more than a further cut gains where there is nothing to find
_LEAST_GAIN = 0.03  # for each row, over `few` groups
_MOST_LOSS = 0.08  # for each row, against fewer: about half of what slicing a smooth density loses
_MOST_TIED = 0.02  # the share of the rows that one value may count for, lest a point mass decide
_POOLING = 3.0  # the rows' worth of the pooled variance that is added to each group's own


def best_groups(x: Array, counts: Array, blur: float, few: int, most: int) -> NDArray[np.intp]:
    """Where each group of distinct, sorted values starts, for the best k from `few` to `most`.

    That k is `few` unless a larger one has a clearly better classification likelihood. No group is taken to
    be narrower than `blur`, or than the step between its values.
    """
    gaps = np.diff(x)
    nearest = np.minimum(np.append(gaps, np.inf), np.append(np.inf, gaps))
    cells = np.minimum(np.gradient(x), 2 * nearest) ** 2 / 4
    x, counts = x - np.median(x), np.minimum(counts, _MOST_TIED * counts.sum())
    sums = np.zeros((4, len(x) + 1))
    np.cumsum(counts * np.array([np.ones(len(x)), x, x * x, cells]), axis=1, out=sums[:, 1:])
    last = _last_starts(sums, most)
    scores = (_scores(sums, last, blur**2) - _COST_PER_GROUP * np.arange(most + 1)) / counts.sum()
    k = few + int(scores[few:].argmax())
    if scores[k] < max(scores[few] + _LEAST_GAIN, scores[1:few].max() - _MOST_LOSS):
        k = few
    starts = [len(x)]
    for groups in range(k, 0, -1):
        starts.append(last[groups, starts[-1]])
    return np.array(starts[:0:-1])


@compiled
def _last_starts(sums: Array, most: int) -> NDArray[np.int64]:
    """At [k, end], where the last group starts if the values before `end` make k groups.

    That place rises with both k and `end`, which bounds the search (Knuth 1971).
    """
    size = sums.shape[1] - 1
    last, cost = np.zeros((most + 1, size + 2), np.int64), np.full(size + 1, np.inf)
    cost[0] = 0.0
    for k in range(1, most + 1):
        last[k, size + 1] = size - 1 if k > 1 else 0
        for end in range(size, k - 1, -1):
            least, high = np.inf, min(last[k, end + 1], end - 1)
            for first in range(min(max(last[k - 1, end], k - 1), high), high + 1):
                total = sums[1, end] - sums[1, first]
                value = cost[first] - total * total / (sums[0, end] - sums[0, first])
                if value < least:
                    least, last[k, end] = value, first
            cost[end] = least
    return last


@compiled
def _scores(sums: Array, last: NDArray[np.int64], blur: float) -> Array:
    """The classification log-likelihood of normal groups for each k, apart from a constant."""
    size, scores = sums.shape[1] - 1, np.zeros(len(last))
    rows, squares = np.empty(len(last)), np.empty(len(last))
    for k in range(1, len(last)):
        end, pooled = size, 0.0
        for j in range(k):
            first = last[k - j, end]
            rows[j], total = sums[0, end] - sums[0, first], sums[1, end] - sums[1, first]
            within = max(sums[2, end] - sums[2, first] - total * total / rows[j], 0.0)
            squares[j] = max(within + sums[3, end] - sums[3, first], blur * rows[j])
            pooled, end = pooled + squares[j] / sums[0, size], first
        for j in range(k):
            variance = (squares[j] + _POOLING * pooled) / (rows[j] + _POOLING)
            scores[k] += rows[j] * math.log(rows[j] / math.sqrt(variance)) - squares[j] / (2 * variance)
    return scores
