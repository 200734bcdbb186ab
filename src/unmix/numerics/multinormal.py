"""The multivariate normal density, for many rows at once.

Rows are handled in tiles, laid out as columns x rows, so that every inner loop runs along the rows and
uses vector instructions. A covariance is given by its whitener W: the lower triangle with W'W = its inverse.
A row's `noise` is the variances of its d errors. If they are correlated, the covariances below the diagonal
follow, row by row.
"""

import math

import numpy as np
from numpy.typing import NDArray

from unmix.numerics.arrays import Array
from unmix.numerics.compiling import exact, inner
from unmix.numerics.vectormath import LANES, LOG_ROOT_2PI, vexp, vlog

Four = tuple[float, float, float, float]

TILE = 256
_ZEROS = (0.0, 0.0, 0.0, 0.0)

MISSING = 1e60
"""A missing value is read as one whose error has this variance, which no standardised spread comes near."""


def aligned_zeros(*shape: int) -> Array:
    """Zeros that start on a cache line, where vector loads are a third quicker."""
    spare = np.zeros(math.prod(shape) + LANES)
    skip = -spare.ctypes.data // spare.itemsize % LANES
    return spare[skip : skip + math.prod(shape)].reshape(shape)


@inner
def gather(table: Array, rows: NDArray[np.int32], tile: Array) -> None:
    """Copy `rows` of a rows x columns `table` to the front of `tile`."""
    for a in range(table.shape[1]):
        for i in range(len(rows)):
            tile[a, i] = table[np.uint32(rows[i]), a]


@exact
def _four_weights(whitener: Array, a: int, b: int) -> Four:
    """Entries b..b + 3 of row a, with zeros outside the triangle."""
    last = a if a < len(whitener) else -1
    return (
        whitener[a, b] if b <= last else 0.0,
        whitener[a, b + 1] if b + 1 <= last else 0.0,
        whitener[a, b + 2] if b + 2 <= last else 0.0,
        whitener[a, b + 3] if b + 3 <= last else 0.0,
    )


@exact
def _dot(start: float, w: Four, x: Four) -> float:
    return start + w[0] * x[0] + w[1] * x[1] + w[2] * x[2] + w[3] * x[3]


@inner
def score_exact(
    tile: Array, start: int, mean: Array, whitener: Array, level: float, out: Array, partial: Array
) -> None:
    """out = level - |whitener (row - mean)|^2 / 2, for at most TILE rows of `tile` from `start`.

    `partial` is 4 TILE numbers of working space, which are zeros before and after. The whitener is taken in
    blocks of 4 x 4, so that the loops are limited by arithmetic rather than by loads and stores.
    """
    stop, last = start + len(out), len(mean) - 1
    for i in range(len(out)):
        out[i] = level
    for a in range(0, len(mean), 4):
        s0 = s1 = s2 = s3 = 0.0
        carried = False
        for b in range(0, a + 1, 4):
            w0, w1 = _four_weights(whitener, a, b), _four_weights(whitener, a + 1, b)
            w2, w3 = _four_weights(whitener, a + 2, b), _four_weights(whitener, a + 3, b)
            if b < a and w0 == _ZEROS and w1 == _ZEROS and w2 == _ZEROS and w3 == _ZEROS:
                continue
            b1, b2, b3 = min(b + 1, last), min(b + 2, last), min(b + 3, last)
            x0, x1, x2, x3 = (
                tile[b, start:stop],
                tile[b1, start:stop],
                tile[b2, start:stop],
                tile[b3, start:stop],
            )
            x = -mean[b], -mean[b1], -mean[b2], -mean[b3]
            s0, s1, s2, s3 = _dot(s0, w0, x), _dot(s1, w1, x), _dot(s2, w2, x), _dot(s3, w3, x)
            if b < a:
                carried = True
                for i in range(min(len(out), TILE)):
                    x = x0[i], x1[i], x2[i], x3[i]
                    partial[i] = _dot(partial[i], w0, x)
                    partial[i + TILE] = _dot(partial[i + TILE], w1, x)
                    partial[i + 2 * TILE] = _dot(partial[i + 2 * TILE], w2, x)
                    partial[i + 3 * TILE] = _dot(partial[i + 3 * TILE], w3, x)
            elif carried:
                for i in range(min(len(out), TILE)):
                    x = x0[i], x1[i], x2[i], x3[i]
                    u0, u1 = _dot(s0 + partial[i], w0, x), _dot(s1 + partial[i + TILE], w1, x)
                    u2, u3 = _dot(s2 + partial[i + 2 * TILE], w2, x), _dot(s3 + partial[i + 3 * TILE], w3, x)
                    out[i] -= 0.5 * (u0 * u0 + u1 * u1 + u2 * u2 + u3 * u3)
                    partial[i] = partial[i + TILE] = partial[i + 2 * TILE] = partial[i + 3 * TILE] = 0.0
            else:
                for i in range(len(out)):
                    x = x0[i], x1[i], x2[i], x3[i]
                    u0, u1, u2, u3 = _dot(s0, w0, x), _dot(s1, w1, x), _dot(s2, w2, x), _dot(s3, w3, x)
                    out[i] -= 0.5 * (u0 * u0 + u1 * u1 + u2 * u2 + u3 * u3)


@inner
def log_student_ratio(df: float, d: float) -> float:
    """The log of a Student density's height in d columns, over that of the normal with the same scale."""
    return math.lgamma(0.5 * (df + d)) - math.lgamma(0.5 * df) - 0.5 * d * math.log(0.5 * df)


@inner
def to_student(scores: Array, df: float, d: int, level: float, distances: Array) -> None:
    """Turn what `score_exact` gave at level 0 into Student log densities, and keep the squared `distances`.

    `level` is the log height of the normal with the same scale.
    """
    level += log_student_ratio(df, d)
    for i in range(len(scores)):
        distances[i] = -2 * scores[i]
        scores[i] = level - 0.5 * (df + d) * vlog(1 + distances[i] / df)


@inner
def eliminate(system: Array, noise: Array, count: int) -> None:
    """Gaussian elimination of one system for each of `count` rows.

    On entry `system[a, b, i]` is row i's covariance, before its `noise[:, i]` is added, and
    `system[d, b, i]` is its residual. On exit `system[d, d, i]` is minus the squared distance.
    """
    d = len(system) - 1
    for a in range(d if len(noise) > d else 0):
        for b in range(a):
            target, cross = system[a, b], noise[d + a * (a - 1) // 2 + b]
            for i in range(count):
                target[i] += cross[i]
    for i in range(count):
        system[d, d, i] = 0.0
    for a in range(d):
        pivot, inverse = system[a, a], system[a, d]
        for i in range(count):
            pivot[i] = max(pivot[i] + noise[a, i], 1e-30)
            inverse[i] = 1 / pivot[i]
        for b in range(a + 1, d + 1):
            left = system[b, a]
            for c in range(a + 1, b + 1):
                target, right = system[b, c], system[c, a]
                for i in range(count):
                    target[i] -= left[i] * inverse[i] * right[i]


@inner
def substitute(system: Array, count: int) -> None:
    """After `eliminate`, leave (covariance + noise)^-1 residual in `system[d]`."""
    d = len(system) - 1
    for a in range(d - 1, -1, -1):
        target = system[d, a]
        for b in range(a + 1, d):
            left, right = system[b, a], system[d, b]
            for i in range(count):
                target[i] -= left[i] * right[i]
        inverse = system[a, d]
        for i in range(count):
            target[i] *= inverse[i]


@inner
def score_noisy(
    tile: Array,
    noise: Array,
    stretch: Array,
    mean: Array,
    covariance: Array,
    level: float,
    out: Array,
    system: Array,
) -> None:
    """out = level + the log density of what was observed, for rows whose errors have this `noise`.

    Each row's `stretch` multiplies the covariance.
    """
    d, count = len(mean), len(out)
    for a in range(d):
        for b in range(a + 1):
            target, entry = system[a, b], covariance[a, b]
            for i in range(count):
                target[i] = entry * stretch[i]
        target, entry = system[d, a], mean[a]
        for i in range(count):
            target[i] = tile[a, i] - entry
    eliminate(system, noise, count)
    for i in range(count):
        out[i] = level + 0.5 * system[d, d, i]
    for a in range(d):
        pivot = system[a, a]
        for i in range(count):
            term = 0.5 * vlog(pivot[i]) + LOG_ROOT_2PI
            out[i] -= term if noise[a, i] < MISSING else 0.0


@inner
def exponentiate(scores: Array, k: int, count: int, peak: Array, total: Array) -> None:
    """Replace `scores[:k, :count]` by exp(score - peak), where `peak` is each row's greatest, and add up."""
    for i in range(count):
        peak[i] = scores[0, i]
        total[i] = 0.0
    for j in range(1, k):
        score = scores[j]
        for i in range(count):
            peak[i] = max(peak[i], score[i])
    for j in range(k):
        score = scores[j]
        for i in range(count):
            score[i] = vexp(score[i] - peak[i])
            total[i] += score[i]
