"""A stack of multivariate normal mixtures, and what they say of rows."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from unmix.numerics.arrays import Array
from unmix.numerics.compiling import compiled
from unmix.numerics.multinormal import (
    LOG_ROOT_2PI,
    TILE,
    aligned_zeros,
    exponentiate,
    gather,
    score_exact,
    score_noisy,
    substitute,
)
from unmix.numerics.triangular import as_index
from unmix.numerics.vectormath import vexp, vlog
from unmix.priors.multinormal import whiteners

_FARTHEST = 1e100  # its square still fits in a float
_ROWS_AT_ONCE = 64 * TILE  # between looks for Ctrl-C


class Mixtures(NamedTuple):
    """Arrays of draws x components x ..., in standardised units. NaN pads them past a draw's k."""

    weight: Array
    mean: Array
    covariance: Array

    def take(self, draws: NDArray[np.intp]) -> "Mixtures":
        return Mixtures(*(array[draws] for array in self))

    def marginal(self, columns: Sequence[int]) -> "Mixtures":
        return Mixtures(self.weight, self.mean[..., columns], self.covariance[..., columns, :][..., columns])


class Reading(NamedTuple):
    """Averages over the mixtures, for each row. Those that were not asked for have no columns."""

    log_density: Array
    membership: Array
    true_values: Array


def read_rows(
    mixtures: Mixtures,
    values: Array,
    noise: Array | None,
    *,
    membership: bool = False,
    impute: bool = False,
) -> Reading:
    """Score standardised rows whose errors have variances `noise`."""
    n, d = values.shape
    present = ~np.isnan(mixtures.weight)
    mean, covariance = mixtures.mean[present], mixtures.covariance[present]
    whitener = whiteners(covariance)
    log_weight = np.log(np.maximum(mixtures.weight[present], 1e-300))
    level = log_weight + np.log(np.diagonal(whitener, axis1=1, axis2=2)).sum(axis=1) - d * LOG_ROOT_2PI
    starts = np.append(0, np.cumsum(present.sum(axis=1)))
    values = np.clip(values, -_FARTHEST, _FARTHEST, order="C")
    is_noisy = np.zeros(n, bool) if noise is None else noise.max(axis=1) > 0
    true_values = np.where(is_noisy[:, np.newaxis], 0.0, values) if impute else np.zeros((n, 0))
    reading = Reading(np.zeros(n), np.zeros((n, present.shape[1] * membership)), true_values)
    space = aligned_zeros(2, d, TILE), aligned_zeros(8, TILE), aligned_zeros(present.shape[1], TILE)
    system = aligned_zeros(d + 1, d + 1, TILE)
    for noisy, levels in ((False, level), (True, log_weight)):
        rows = np.flatnonzero(is_noisy == noisy).astype(np.int32)
        variances = noise if noisy and noise is not None else values[:0]
        for start in range(0, len(rows), _ROWS_AT_ONCE):
            chosen = rows[start : start + _ROWS_AT_ONCE]
            _read(
                starts, levels, mean, whitener, covariance, values, variances, chosen, *space, system, reading
            )
    return reading


@compiled
def _read(
    starts: NDArray[np.int64],
    level: Array,
    mean: Array,
    whitener: Array,
    covariance: Array,
    values: Array,
    noise: Array,
    rows: NDArray[np.int32],
    tiles: Array,
    lanes: Array,
    scores: Array,
    system: Array,
    reading: Reading,
) -> None:
    draws, d = len(starts) - 1, values.shape[1]
    peak, total, best, running, partial = lanes[0], lanes[1], lanes[2], lanes[3], lanes[4:].ravel()
    for start in range(0, len(rows), TILE):
        chosen = rows[start : start + TILE]
        count = len(chosen)
        gather(values, chosen, tiles[0])
        if len(noise):
            gather(noise, chosen, tiles[1])
        for i in range(count):
            best[i], running[i] = -1e300, 0.0
        for draw in range(draws):
            first, k = starts[draw], starts[draw + 1] - starts[draw]
            for j in range(first, first + k):
                out = scores[j - first, :count]
                if len(noise):
                    score_noisy(tiles[0], tiles[1], mean[j], covariance[j], level[j], out, system)
                else:
                    score_exact(tiles[0], as_index(0), mean[j], whitener[j], level[j], out, partial)
            exponentiate(scores, k, count, peak, total)
            for i in range(count):
                higher = max(best[i], peak[i])
                running[i] = running[i] * vexp(best[i] - higher) + total[i] * vexp(peak[i] - higher)
                best[i], total[i] = higher, 1 / (total[i] * draws)
            for j in range(min(k, reading.membership.shape[1])):
                for i in range(count):
                    reading.membership[np.uint32(chosen[i]), j] += scores[j, i] * total[i]
            if len(noise) and reading.true_values.shape[1]:
                for j in range(first, first + k):
                    score_noisy(tiles[0], tiles[1], mean[j], covariance[j], level[j], peak[:count], system)
                    substitute(system, count)
                    for i in range(count):
                        for a in range(d):
                            expected = mean[j, a]
                            for b in range(d):
                                expected += covariance[j, a, b] * system[d, b, i]
                            reading.true_values[chosen[i], a] += scores[j - first, i] * total[i] * expected
        for i in range(count):
            reading.log_density[chosen[i]] = best[i] + vlog(running[i] / draws)
