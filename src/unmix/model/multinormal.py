"""The multivariate normal density, for many rows at once.

Rows are handled in tiles, laid out as columns x rows, so that every inner loop runs along the rows and
uses vector instructions. A covariance is given by its whitener W: the lower triangle with W'W = its inverse.
"""

import math

import numpy as np
from numpy.typing import NDArray

from unmix.base.compiling import inner
from unmix.base.vectormath import vexp, vlog

Floats = NDArray[np.float64]

TILE = 256
LOG_ROOT_2PI = 0.5 * math.log(2 * math.pi)

MISSING = 1e60
"""A missing value is read as one whose error has this variance, which no standardised spread comes near."""


@inner
def gather(table: Floats, rows: NDArray[np.int32], tile: Floats) -> None:
    """Copy `rows` of a rows x columns `table` to the front of `tile`."""
    for a in range(table.shape[1]):
        for i in range(len(rows)):
            tile[a, i] = table[np.uint32(rows[i]), a]


@inner
def score_exact(
    tile: Floats, start: int, mean: Floats, whitener: Floats, level: float, out: Floats, partial: Floats
) -> None:
    """out = level - |whitener (row - mean)|^2 / 2, for the rows of `tile` from `start`.

    `partial` is working space that holds zeros before and after. Columns are taken four at a time,
    because the loops are limited by loads and stores.
    """
    stop = start + len(out)
    for i in range(len(out)):
        out[i] = level
    for a in range(len(mean)):
        w = whitener[a]
        shift, first = 0.0, a
        for b in range(a, -1, -1):
            shift -= w[b] * mean[b]
            if w[b] != 0:
                first = b
        for b in range(first, a + 1, 4):
            w0, x0 = w[b], tile[b, start:stop]
            w1, x1 = w[b + 1] if b + 1 <= a else 0.0, tile[min(b + 1, a), start:stop]
            w2, x2 = w[b + 2] if b + 2 <= a else 0.0, tile[min(b + 2, a), start:stop]
            w3, x3 = w[b + 3] if b + 3 <= a else 0.0, tile[min(b + 3, a), start:stop]
            if b + 4 <= a:
                for i in range(len(out)):
                    partial[i] += w0 * x0[i] + w1 * x1[i] + w2 * x2[i] + w3 * x3[i]
            elif b == first:
                for i in range(len(out)):
                    u = shift + w0 * x0[i] + w1 * x1[i] + w2 * x2[i] + w3 * x3[i]
                    out[i] -= 0.5 * u * u
            else:
                for i in range(len(out)):
                    u = shift + partial[i] + w0 * x0[i] + w1 * x1[i] + w2 * x2[i] + w3 * x3[i]
                    out[i] -= 0.5 * u * u
                    partial[i] = 0.0


@inner
def eliminate(system: Floats, noise: Floats, count: int) -> None:
    """Gaussian elimination of one system for each of `count` rows.

    On entry `system[a, b, i]` is row i's covariance, before its error variances `noise[a, i]` are added,
    and `system[d, b, i]` is its residual. On exit `system[d, d, i]` is minus the squared distance.
    """
    d = len(noise)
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
def substitute(system: Floats, count: int) -> None:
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
    tile: Floats, noise: Floats, mean: Floats, covariance: Floats, level: float, out: Floats, system: Floats
) -> None:
    """out = level + the log density of what was observed, for rows whose errors have variances `noise`."""
    d, count = len(mean), len(out)
    for a in range(d):
        for b in range(a + 1):
            target, entry = system[a, b], covariance[a, b]
            for i in range(count):
                target[i] = entry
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
def exponentiate(scores: Floats, k: int, count: int, peak: Floats, total: Floats) -> None:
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
