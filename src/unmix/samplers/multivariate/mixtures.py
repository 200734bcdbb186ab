"""A stack of multivariate normal or Student mixtures, and what they say of rows."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import gammaincinv, log_softmax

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
    to_student,
)
from unmix.numerics.triangular import as_index, log_determinant
from unmix.numerics.vectormath import vexp, vlog
from unmix.priors.multinormal import whiteners

_FARTHEST = 1e100  # its square still fits in a float
_ROWS_AT_ONCE = 64 * TILE  # between looks for Ctrl-C
_NODES = 16  # of the quadrature over a Student's latent weight
_NODE_TAILS = (1e-8, 1e-4)  # the prior probability below the first node, and above the last


class MultivariateMixtures(NamedTuple):
    """Arrays of draws x components x ..., in standardised units. NaN pads them past a draw's k."""

    weight: Array
    mean: Array
    covariance: Array

    def take(self, draws: NDArray[np.intp]) -> "MultivariateMixtures":
        return MultivariateMixtures(*(array[draws] for array in self))

    def marginal(self, columns: Sequence[int]) -> "MultivariateMixtures":
        return MultivariateMixtures(
            self.weight, self.mean[..., columns], self.covariance[..., columns, :][..., columns]
        )


class Reading(NamedTuple):
    """Averages over the mixtures, for each row. Those that were not asked for have no columns."""

    log_density: Array
    membership: Array
    true_values: Array


class _Listed(NamedTuple):
    """The components of all draws end to end. Draw s has those from `starts[s]` to `starts[s + 1]`."""

    starts: NDArray[np.int64]
    log_weight: Array
    mean: Array
    covariance: Array
    whitener: Array
    df: Array
    column: NDArray[np.int64]


def read_rows(
    mixtures: MultivariateMixtures,
    values: Array,
    noise: Array | None,
    *,
    membership: bool | NDArray[np.intp] = False,
    impute: bool = False,
    df: Array | float = np.inf,
) -> Reading:
    """Score standardised rows whose errors have this `noise`.

    `df` makes the components Student, with `covariance` as their scale. It and `membership`, which may say in
    which column each component's probability is added up, broadcast to draws x components.
    """
    (n, d), present = values.shape, ~np.isnan(mixtures.weight)
    column = np.arange(present.shape[1]) if isinstance(membership, bool) else membership
    listed = _Listed(
        np.append(0, np.cumsum(present.sum(axis=1))),
        np.log(np.maximum(mixtures.weight[present], 1e-300)),
        mixtures.mean[present],
        mixtures.covariance[present],
        whiteners(mixtures.covariance[present]),
        np.broadcast_to(df, present.shape)[present],
        np.broadcast_to(column, present.shape)[present],
    )
    values = np.clip(values, -_FARTHEST, _FARTHEST, order="C")
    is_noisy = np.zeros(n, bool) if noise is None else noise.max(axis=1) > 0
    true_values = np.where(is_noisy[:, np.newaxis], 0.0, values) if impute else np.zeros((n, 0))
    reading = Reading(np.zeros(n), np.zeros((n, 0 if membership is False else column.max() + 1)), true_values)
    for noisy in np.unique(is_noisy):
        rows = np.flatnonzero(is_noisy == noisy).astype(np.int32)
        variances = noise if noisy and noise is not None else values[:0]
        scored = _as_normals(listed) if noisy and np.isfinite(df).all() else listed
        space = (
            aligned_zeros(d + variances.shape[1], TILE),
            aligned_zeros(8, TILE),
            aligned_zeros(np.diff(scored.starts).max(), TILE),
        )
        system = aligned_zeros(d + 1, d + 1, TILE)
        for start in range(0, len(rows), _ROWS_AT_ONCE):
            _read(scored, values, variances, rows[start : start + _ROWS_AT_ONCE], *space, system, reading)
    return reading


def _as_normals(listed: _Listed) -> _Listed:
    """Each Student as a scale mixture of normals, by the trapezoid rule in the log of its latent weight."""
    half = listed.df / 2
    ends = gammaincinv(half, _NODE_TAILS[0]) / half, gammaincinv(half, 1 - _NODE_TAILS[1]) / half
    latent = np.geomspace(*ends, _NODES, axis=1)
    log_share = log_softmax(half[:, np.newaxis] * (np.log(latent) - latent), axis=1)
    each = np.repeat(np.arange(len(half)), _NODES)
    return _Listed(
        listed.starts * _NODES,
        listed.log_weight[each] + log_share.ravel(),
        listed.mean[each],
        listed.covariance[each] / latent.reshape(-1, 1, 1),
        listed.whitener[each] * np.sqrt(latent).reshape(-1, 1, 1),
        np.full(len(each), np.inf),
        listed.column[each],
    )


@compiled
def _read(
    listed: _Listed,
    values: Array,
    noise: Array,
    rows: NDArray[np.int32],
    tiles: Array,
    lanes: Array,
    scores: Array,
    system: Array,
    reading: Reading,
) -> None:
    starts, level, mean, covariance, whitener, df, column = listed
    draws, d = len(starts) - 1, values.shape[1]
    peak, total, best, running, partial = lanes[0], lanes[1], lanes[2], lanes[3], lanes[4:].ravel()
    stretch, tile, errors = np.ones(TILE), tiles[:d], tiles[d:]
    for start in range(0, len(rows), TILE):
        chosen = rows[start : start + TILE]
        count = len(chosen)
        gather(values, chosen, tile)
        if len(noise):
            gather(noise, chosen, errors)
        for i in range(count):
            best[i], running[i] = -1e300, 0.0
        for draw in range(draws):
            first, k = starts[draw], starts[draw + 1] - starts[draw]
            for j in range(first, first + k):
                out = scores[j - first, :count]
                if len(noise):
                    score_noisy(tile, errors, stretch, mean[j], covariance[j], level[j], out, system)
                    continue
                height = level[j] + log_determinant(whitener[j]) - d * LOG_ROOT_2PI
                base = 0.0 if df[j] < np.inf else height
                score_exact(tile, as_index(0), mean[j], whitener[j], base, out, partial)
                if df[j] < np.inf:
                    to_student(out, df[j], d, height, total)
            exponentiate(scores, k, count, peak, total)
            for i in range(count):
                higher = max(best[i], peak[i])
                running[i] = running[i] * vexp(best[i] - higher) + total[i] * vexp(peak[i] - higher)
                best[i], total[i] = higher, 1 / (total[i] * draws)
            for j in range(k if reading.membership.shape[1] else 0):
                for i in range(count):
                    reading.membership[np.uint32(chosen[i]), column[first + j]] += scores[j, i] * total[i]
            if len(noise) and reading.true_values.shape[1]:
                for j in range(first, first + k):
                    score_noisy(tile, errors, stretch, mean[j], covariance[j], level[j], peak[:count], system)
                    substitute(system, count)
                    for i in range(count):
                        for a in range(d):
                            expected = mean[j, a]
                            for b in range(d):
                                expected += covariance[j, a, b] * system[d, b, i]
                            reading.true_values[chosen[i], a] += scores[j - first, i] * total[i] * expected
        for i in range(count):
            reading.log_density[chosen[i]] = best[i] + vlog(running[i] / draws)
