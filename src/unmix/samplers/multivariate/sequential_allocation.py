"""Dividing the rows of a cluster between two sides, as the proposal of a split.

Two anchor rows seed the sides, and the other rows are placed in batches by the sides' predictive densities.
A plain proposal fits the sides to the rows placed so far (Dahl & Newcomb 2022). A fitted one first runs EM,
and counts the rows still to be placed by their shares, which is what large clusters need.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from unmix.numerics.arrays import Array
from unmix.numerics.compiling import apart, inner
from unmix.numerics.multinormal import TILE, aligned_zeros, gather, score_exact
from unmix.numerics.triangular import add, as_index, assign, invert, log_determinant
from unmix.numerics.vectormath import vexp, vlog
from unmix.priors.multinormal import NormalWishartPrior
from unmix.samplers.multivariate.conjugate import factorise
from unmix.samplers.multivariate.state import Buffers, Clusters, Indices, RowState, new_clusters

_CHUNK = 4 * TILE
_FITTED_ROWS = 2048  # EM looks at no more rows than this
_PLAIN_ROWS = 150  # with this many rows, about half the proposals are fitted
_LEAST_FITTED = 0.2  # of the proposals, however few the rows
_EM_STEPS = 12
_RECALLED_STEPS = 3
_FITTED_BATCHES = 4


class Pair(NamedTuple):
    """The rows in play: their `members`, `columns`, `latent` weights, and `shares` in the two `sides`.

    `masses` is room for the products of shares and latent weights.
    """

    members: Indices
    columns: Array
    latent: Array
    shares: Array
    masses: Array
    sides: Clusters


def new_pair(n: int, d: int) -> Pair:
    room = n + 8 - n % 8
    return Pair(
        members=np.zeros(room, np.int32),
        columns=aligned_zeros(d, room),
        latent=aligned_zeros(room),
        shares=aligned_zeros(2, room),
        masses=aligned_zeros(room),
        sides=new_clusters(d, 2),
    )


@apart
def line_up(
    rng: Generator, pair: Pair, rows: RowState, first: int, second: int, anchors: tuple[int, int]
) -> int:
    """List the rows of two clusters in random order, after an anchor from each. Returns how many.

    Anchors of -1 are drawn at random.
    """
    members, label = pair.members, rows.label
    m = 0
    for i in range(len(label)):
        members[m] = i
        m += (label[i] == first) | (label[i] == second)
    for i in range(m - 1):
        other = i + int(rng.random() * (m - i))
        if i < 2 and anchors[i] >= 0:
            other = i
            while members[other] != anchors[i]:
                other += 1
        while i < 2 and label[members[other]] != (second if i else first):
            other = i + int(rng.random() * (m - i))
        members[i], members[other] = members[other], members[i]
    gather(rows.values, members[:m], pair.columns)
    for i in range(m):
        pair.latent[i] = rows.latent[np.uint32(members[i])]
    return m


@apart
def _measure(pair: Pair, used: int, block: int) -> None:
    """Set each side's moments from the first `used` rows, weighted by their shares."""
    columns, sides, masses, d = pair.columns, pair.sides, pair.masses, len(pair.columns)
    for side in range(2):
        share, centre, scatter = pair.shares[side], sides.centre[side], sides.scatter[side]
        size = mass = 0.0
        for i in range(used):
            masses[i] = share[i] * pair.latent[i]
            size += share[i]
            mass += masses[i]
        sides.size[side], sides.mass[side] = size, mass
        for a in range(d):
            total = 0.0
            for i in range(used):
                total += masses[i] * columns[a, i]
            centre[a] = total / mass
            for b in range(a + 1):
                scatter[a, b] = 0.0
        for start in range(0, used, _CHUNK):
            stop = min(start + _CHUNK, used)
            weight = masses[start:stop]
            for a in range(d):
                for b in range(0 if block > 1 else a, a + 1):
                    first, second = columns[a, start:stop], columns[b, start:stop]
                    total, first_centre, second_centre = 0.0, centre[a], centre[b]
                    for i in range(len(weight)):
                        total += weight[i] * (first[i] - first_centre) * (second[i] - second_centre)
                    scatter[a, b] += total


@inner
def _log_level(df: float, size: float, block: int) -> float:
    """The parts of a side's weighted Student density, in `block` columns, that depend on its size alone."""
    return 0.5 * block * math.log(size / (size + 1)) + math.lgamma(0.5 * (df + block)) - math.lgamma(0.5 * df)


@apart
def _share_out(
    prior: NormalWishartPrior, pair: Pair, first: int, stop: int, tied: bool, rough: bool, space: Buffers
) -> None:
    """Set the shares of rows first..stop - 1 by each side's Student density, fitted without that row.

    If `tied`, the sides share one covariance. If `rough`, a diagonal one, much as in k-means. Diagonal
    covariances get one Student for all the columns.
    """
    sides, matrix, d = pair.sides, space.matrices[0], len(pair.columns)
    block = 1 if rough else prior.block
    dfs, levels, slopes, blocks = space.numbers[0], space.numbers[1], space.numbers[2], d / block
    for side in range(2):
        df, size = sides.pooling[0] - block + 1, sides.size[side]
        assign(matrix, 1.0, sides.shape)
        for counted in range(2):
            if counted == side or tied or rough:
                df += sides.size[counted] - 1
                add(matrix, 1.0, sides.scatter[counted])
                for a in range(d):
                    matrix[a, a] += sides.size[counted] * prior.rounding[a]
        factorise(matrix, block)
        invert(matrix, sides.whitener[side])
        level, less = blocks * _log_level(df, size, block), min(1.0, size - 0.999)
        slopes[side] = (blocks * _log_level(df - less, size - less, block) - level) / less - 1 / (size + 0.5)
        levels[side] = level - log_determinant(matrix) + math.log(size + 1)
        dfs[side] = df
    for start in range(first, stop, TILE):
        end = min(start + TILE, stop)
        for side in range(2):
            out, share = space.scores[side, : end - start], pair.shares[side, start:end]
            score_exact(
                pair.columns, start, sides.centre[side], sides.whitener[side], 0.0, out, space.partial
            )
            size, df, level, slope = sides.size[side], dfs[side] + block, levels[side], slopes[side]
            latent = pair.latent[start:end]
            for i in range(len(out)):
                rest = max(size - share[i], 0.5)
                distance = -2 / blocks * out[i] * latent[i] * size / rest
                shrink = max(1 - share[i] * distance, 1e-6)
                tail = (df - share[i]) * vlog(1 + distance * size / ((rest + 1) * shrink))
                out[i] = level + slope * share[i] - 0.5 * blocks * (tail + vlog(shrink))
        share, other = pair.shares[0, start:end], pair.shares[1, start:end]
        for i in range(len(share)):
            odds = vexp(min(max(space.scores[0, i] - space.scores[1, i], -600.0), 600.0))
            other[i] = 1 / (1 + odds)
            share[i] = odds * other[i]


@inner
def _place(rng: Generator, pair: Pair, label: Indices, forced: int, first: int, stop: int) -> float:
    """Put rows first..stop - 1 on a side: the first side if their label is `forced`, or at random if that
    is -1. Returns the log probability of doing so."""
    share, other, members = pair.shares[0, first:stop], pair.shares[1, first:stop], pair.members[first:stop]
    for i in range(len(share)):
        chosen = rng.random() < share[i] if forced < 0 else label[np.uint32(members[i])] == forced
        other[i] = share[i] if chosen else other[i]
        share[i] = 1.0 if chosen else 0.0
    total = 0.0
    for i in range(len(share)):
        total += vlog(other[i])
        other[i] = 1 - share[i]
    return total


@apart
def allocate(
    rng: Generator,
    prior: NormalWishartPrior,
    pair: Pair,
    m: int,
    label: Indices,
    forced: int,
    recalled: bool,
    tied: bool,
    space: Buffers,
) -> float:
    """Divide the `m` rows between the sides, and measure them. Returns the log probability of the division.

    If `recalled`, EM starts from the moments that the sides already have.
    """
    for i in range(m):
        pair.shares[0, i], pair.shares[1, i] = i == 0, i == 1
    fitted = recalled or rng.random() * (m + _PLAIN_ROWS) < m + _LEAST_FITTED * _PLAIN_ROWS
    anchors, most = as_index(2), min(m, _FITTED_ROWS)
    used, placed, log_q = anchors, anchors, 0.0
    steps = _EM_STEPS if fitted else 0
    # In many columns a full covariance soaks up any gap between clusters, so half the fits start without.
    rough = fitted and not recalled and rng.random() < 0.5
    if recalled:
        _share_out(prior, pair, anchors, most, tied, rough, space)
        used, steps = most, int(rng.random() * _RECALLED_STEPS)
    while steps > 0:
        _measure(pair, used, as_index(1) if rough else prior.block)
        steps -= used == most
        used = min(3 * used, most)
        _share_out(prior, pair, anchors, used, tied, rough, space)
        rough &= steps > _EM_STEPS // 2
    _measure(pair, used, prior.block)
    while placed < m:
        stop = min(placed + (m // _FITTED_BATCHES + 1 if fitted else placed // 3 + 1), m)
        used = m if fitted else stop
        _share_out(prior, pair, placed, used, tied, rough, space)
        log_q += _place(rng, pair, label, forced, placed, stop)
        _measure(pair, used, prior.block)
        placed = stop
    return log_q
