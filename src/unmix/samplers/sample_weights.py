"""Each sample's weights, given the components' densities, under a sparse hierarchical prior.

Component j is present in a sample with a probability p_j that is uniform, and every sample has at least one.
The weights of those present are Dirichlet with the parameters 1 + c b_j, as in the focused topic model of
Williamson et al. (2010). The common shares b are uniform, and so is 1 / sqrt(1 + c), which is about the
spread between samples (Gelman et al. 2013, section 5.3). No parameter is under 1, so that a component which
is present is seldom too light to tell from one that is absent.

A sweep allocates the rows, updates c, b, p and the presences with the weights integrated out, and draws the
weights. Allocations mix slowly where components overlap, so weight is also moved between such pairs with the
allocations summed out. There the part u of a pair's weight takes a random walk on its log odds, or is born
or dies (Green 1995). With g the density of proposing those log odds, a birth is accepted with

    likelihood ratio x p_j / (1 - p_j) x Dirichlet ratio x Jacobian of the log odds / g(u).
"""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from unmix.numerics.arrays import Array
from unmix.numerics.compiling import compiled
from unmix.numerics.vectormath import vlog

_FIRST_CONCENTRATION = 10.0
_LOG_STEPS = (-6.0, 1.0)  # the range of the log of a random walk's step
_WALKS = 3  # for each of c and the b_j, in a sweep
_JUMP, _WALK, _LIGHT_JUMP = range(3)  # a jump is a birth or a death, and a light one is of a few rows
_PAIR_MOVES = (_JUMP, _WALK, _LIGHT_JUMP, _WALK, _LIGHT_JUMP, _LIGHT_JUMP, _LIGHT_JUMP)
_LEAST_OVERLAP = 0.01  # the share of a component's rows that another could claim, for the pair to be moved
_BIRTH = (-2.0, 2.5)  # the mean and sd of the log odds of the part of its neighbour that a newborn takes
_LIGHT_ROWS, _LIGHT_SD, _MOST_LIGHT_ROWS = 3.0, 1.2, 60.0  # the same for a light one, about so many rows
_NEGLIGIBLE = 1e-12  # chance of a row, below which no random number is spent on it


class SampleRows(NamedTuple):
    """Rows in order of sample: each one's `place` in the table of densities, and its count.

    Sample s has the rows from `starts[s]` to `starts[s + 1]`.
    """

    starts: NDArray[np.int64]
    place: NDArray[np.int64]
    counts: NDArray[np.int64]


class Weights(NamedTuple):
    """`weights` is samples x components, with 0 for an absent one. `log_common` has log b, up to a constant,
    and then log c. `presence` is p."""

    weights: Array
    log_common: Array
    presence: Array


def first_weights(samples: int, pooled: Array) -> Weights:
    pooled = np.maximum(pooled, 1e-9) / np.maximum(pooled, 1e-9).sum()
    log_common = np.log(np.append(len(pooled) * pooled, _FIRST_CONCENTRATION))
    return Weights(np.tile(pooled, (samples, 1)), log_common, np.full(len(pooled), 0.5))


@compiled
def _parameters(log_common: Array) -> Array:
    shares = np.exp(log_common[:-1])
    return 1 + math.exp(log_common[-1]) * shares / shares.sum()


@compiled
def _allocate(cells: SampleRows, density: Array, weights: Array, rng: Any) -> Array:
    """Samples x components: how many rows came from each."""
    k = weights.shape[1]
    held, odds = np.zeros(weights.shape), np.empty(k)
    for s in range(len(weights)):
        for i in range(cells.starts[s], cells.starts[s + 1]):
            rest, left, likeliest = 0.0, cells.counts[i], 0
            for j in range(k):
                odds[j] = weights[s, j] * density[cells.place[i], j]
                rest += odds[j]
                likeliest = j if odds[j] > odds[likeliest] else likeliest
            for j in range(k):
                if left and j != likeliest and odds[j] > _NEGLIGIBLE * rest:
                    chance = odds[j] / rest
                    taken = int(rng.random() < chance) if left == 1 else rng.binomial(left, min(chance, 1.0))
                    held[s, j] += taken
                    left, rest = left - taken, rest - odds[j]
            held[s, likeliest] += left
    return held


@compiled
def _log_common(log_common: Array, held: Array, weights: Array) -> float:
    """The log posterior of b and c given the allocations: their prior, and a Dirichlet-multinomial law."""
    alpha, log_c = _parameters(log_common), log_common[-1]
    value = log_c - 1.5 * math.log1p(math.exp(log_c))
    for j in range(len(alpha)):
        value += log_common[j] - math.exp(log_common[j])
        at_none = math.lgamma(alpha[j])
        for s in range(len(held)):
            value += math.lgamma(alpha[j] + held[s, j]) - at_none if held[s, j] else 0.0
    for s in range(len(held)):
        total, rows = 0.0, 0.0
        for j in range(len(alpha)):
            total, rows = total + (alpha[j] if weights[s, j] else 0.0), rows + held[s, j]
        value += math.lgamma(total) - math.lgamma(total + rows)
    return value


@compiled
def _update_common(state: Weights, held: Array, rng: Any) -> None:
    log_common, (shortest, longest) = state.log_common, _LOG_STEPS
    now = _log_common(log_common, held, state.weights)
    for walk in range(_WALKS * len(log_common)):
        a = walk % len(log_common)
        before, least = log_common[a], shortest if a < len(log_common) - 1 else shortest / 3
        log_common[a] += math.exp(least + (longest - least) * rng.random()) * rng.standard_normal()
        proposed = _log_common(log_common, held, state.weights)
        if proposed - now > -rng.standard_exponential():
            now = proposed
        else:
            log_common[a] = before


@compiled
def _update_weights(state: Weights, held: Array, rng: Any) -> None:
    """Gibbs steps for the presences with the weights integrated out, for the weights, and for p."""
    weights, alpha = state.weights, _parameters(state.log_common)
    present = np.zeros(len(alpha))
    for s in range(len(weights)):
        rows = held[s].sum()
        for j in range(len(alpha)):
            others = _others(alpha, weights[s], j) if held[s, j] == 0 else 0.0
            if others > 0:
                log_empty = math.lgamma(others + alpha[j]) - math.lgamma(others + alpha[j] + rows)
                log_empty -= math.lgamma(others) - math.lgamma(others + rows)
                odds = state.presence[j] * math.exp(log_empty)
                weights[s, j] = 1.0 if rng.random() * (odds + 1 - state.presence[j]) < odds else 0.0
        for j in range(len(alpha)):
            if weights[s, j]:
                weights[s, j] = rng.standard_gamma(alpha[j] + held[s, j])
                present[j] += 1
        weights[s] /= weights[s].sum()
    for j in range(len(alpha)):
        within = rng.standard_gamma(1 + present[j])
        state.presence[j] = within / (within + rng.standard_gamma(1 + len(weights) - present[j]))


@compiled
def _others(alpha: Array, weights: Array, j: int) -> float:
    """The sum of the parameters of the components that are present, apart from j."""
    total = 0.0
    for other in range(len(alpha)):
        total += alpha[other] if other != j and weights[other] else 0.0
    return total


@compiled
def _log_present(u: float, mass: float, own: float, other: float) -> float:
    """The terms of the prior density of the log odds of u that change when `mass` is split as u to 1 - u."""
    return own * math.log(mass * u) + other * math.log1p(-u)


@compiled
def _log_birth(
    u: float, mass: float, own: float, other: float, others: float, presence: float, mean: float, sd: float
) -> float:
    """The prior ratio of a birth that takes the part u of its neighbour, over the density of proposing it."""
    z = (math.log(u / (1 - u)) - mean) / sd
    prior = math.log(presence / (1 - presence)) + _log_present(u, mass, own, other)
    prior += math.lgamma(others + own) - math.lgamma(others) - math.lgamma(own)
    return prior + z * z / 2 + math.log(sd * math.sqrt(2 * math.pi))


@compiled
def _move_pairs(cells: SampleRows, density: Array, overlap: Array, state: Weights, rng: Any) -> None:
    """Each component takes weight from one that it overlaps, or gives it: by births, deaths and walks."""
    alpha, total = _parameters(state.log_common), np.empty(len(cells.place))
    gap, reach = np.empty(len(cells.place)), overlap.sum(axis=1)
    for s in range(len(state.weights) if reach.any() else 0):
        weights, first, end = state.weights[s], cells.starts[s], cells.starts[s + 1]
        rows = 1.0 + cells.counts[first:end].sum()
        shortest = -math.log(rows) / 2
        for i in range(first, end):
            total[i] = 0.0
            for j in range(len(alpha)):
                total[i] += weights[j] * density[cells.place[i], j]
        for j in range(len(alpha)):
            other, rest = -1, rng.random() * reach[j]
            while rest >= 0 and other < len(alpha) - 1:
                other += 1
                rest -= overlap[j, other]
            if not (overlap[j, other] and weights[other]):
                continue
            for i in range(first, end):
                gap[i] = density[cells.place[i], j] - density[cells.place[i], other]
            mass, law = weights[j] + weights[other], (alpha[j], alpha[other])
            others = _others(alpha, weights, j)
            light = (math.log(_LIGHT_ROWS / (_LIGHT_ROWS + mass * rows)), _LIGHT_SD)
            for move in _PAIR_MOVES:
                u, new, birth = weights[j] / mass, 0.0, light if move == _LIGHT_JUMP else _BIRTH
                is_heavy = move == _LIGHT_JUMP and weights[j] * rows > _MOST_LIGHT_ROWS
                if u >= 1 or is_heavy or (move == _WALK and u == 0):
                    continue
                if move == _WALK:
                    length = math.exp(shortest + (1 - shortest) * rng.random())
                    new = 1 / (1 + (1 - u) / u * math.exp(length * rng.standard_normal()))
                    log_ratio = _log_present(new, mass, *law) - _log_present(u, mass, *law)
                elif u:
                    log_ratio = -_log_birth(u, mass, *law, others, state.presence[j], birth[0], birth[1])
                else:
                    new = 1 / (1 + math.exp(-birth[0] - birth[1] * rng.standard_normal()))
                    log_ratio = _log_birth(new, mass, *law, others, state.presence[j], birth[0], birth[1])
                change = mass * (new - u)
                if move == _LIGHT_JUMP and change * rows > _MOST_LIGHT_ROWS:
                    continue
                for i in range(first, end):
                    log_ratio += cells.counts[i] * vlog(max(1 + change * gap[i] / total[i], 1e-300))
                if new < 1 and log_ratio > -rng.standard_exponential():
                    weights[j], weights[other] = mass * new, mass * (1 - new)
                    for i in range(first, end):
                        total[i] = max(total[i] + change * gap[i], 1e-300)


@compiled
def _sweeps(cells: SampleRows, density: Array, overlap: Array, state: Weights, sweeps: int, rng: Any) -> None:
    for _ in range(sweeps):
        held = _allocate(cells, density, state.weights, rng)
        _update_common(state, held, rng)
        _update_weights(state, held, rng)
        _move_pairs(cells, density, overlap, state, rng)


def sweep_weights(
    cells: SampleRows, density: Array, pooled: Array, state: Weights, sweeps: int, rng: np.random.Generator
) -> None:
    """Advance `state`. `density` is places x components, and positive.

    The `pooled` weights only say which components overlap.
    """
    membership = density * pooled / (density @ pooled)[:, np.newaxis]
    shared = membership.T * np.bincount(cells.place, cells.counts, len(density)) @ membership
    overlap = shared / np.maximum(shared.sum(axis=1, keepdims=True), 1e-300)
    overlap *= (overlap > _LEAST_OVERLAP) & ~np.eye(len(pooled), dtype=bool)
    _sweeps(cells, density, overlap, state, sweeps, rng)
