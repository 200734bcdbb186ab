"""A collapsed sampler for latent classes of unordered categories, whose probabilities are Dirichlet.

In a column of m categories, every class has the parameters m c b. The common shares b are uniform. The
strength c is one of a few, so a column that tells nothing of the classes does no harm, and their chances are
uniform too. A lone class has the probabilities b themselves. Otherwise several classes, whose average is
nearer to b than one is, would win on noise.

The state is a partition of the rows, with each column's b and c. The weights, k and the probabilities are
integrated out (Miller & Harrison 2018), and drawn only for the states that are kept. A sweep has Gibbs scans
over the rows, sequentially allocated splits and merges (Dahl 2003), and an independence proposal for each
column's b and c. With q the chance of allocating the rows as the split has them, a split is accepted with

    prior(split) evidence(first) evidence(second) / (prior(merged) evidence(merged) q).

Each class is a row of `held`, with an *entry* for every category and then one for every column. An entry is
the prior's parameter plus the class's rows that have that category, or that have any in that column.
"""

import math
from collections.abc import Iterator
from itertools import product
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import gammaln, logsumexp, softmax

from unmix.numerics.arrays import Array
from unmix.numerics.compiling import compiled, inner
from unmix.numerics.gauss_rules import legendre_rule
from unmix.priors.on_k import MAX_COMPONENTS
from unmix.priors.partitions import PartitionPrior, draw_k
from unmix.samplers.driver import Block

Indices = NDArray[np.int64]

STRENGTHS = (0.5, 2.0, 50.0)
"""For two even categories, the classes' log odds then have sds of about 3.1, 1.1 and 0.2."""

_SCANS, _SPLITS = 2, 24  # in a sweep; the latter are tries to split or merge
_WARM_UP = 100  # sweeps
_MANY_CLASSES = 8  # that every other chain starts with
_BLOCK = 32  # columns, whose product cannot overflow
_ROW_COST, _VALUE_COST, _LOG_GAMMA_COST = 15.0, 0.8, 20.0  # nominal nanoseconds
_LEAST_PRODUCT = 0.01  # of chances, at which its log is taken
_LEAST_GAMMA = 1e-12  # that a probability is drawn from, so that its log survives in a sum with others
_IMPORTANCE_DRAWS = 10_000  # which leave an error of about 1% in each column's evidence
_NODES = 48
_SLOTS = MAX_COMPONENTS + 3  # with an empty class, and the halves of a split


class Answers(NamedTuple):
    """`entries` is rows x 2 x columns: a row's category and its column, or for a gap the last entry twice.

    Column a has the categories from `starts[a]` to `starts[a + 1]`, which so many rows hold as `totals` says.
    """

    entries: NDArray[np.uint32]
    starts: Indices
    totals: Array
    partition: PartitionPrior


class Classes(NamedTuple):
    """The first `used[0]` of `slots` are the rows of `held` and `size` that hold a class. `labels` are slots.

    `empty` has the entries of a class without rows. For each column, `strength` is a place among the
    STRENGTHS, and `log_excess` the prior density of b over that of proposing it. `cost` is in nanoseconds.
    """

    used: Indices
    slots: Indices
    labels: Indices
    size: Indices
    held: Array
    empty: Array
    strength: Indices
    log_excess: Array
    cost: Array


@inner
def _add(entries: NDArray[np.uint32], state: Classes, slot: int, times: int) -> None:
    held = state.held[slot]
    for a in range(entries.shape[1]):
        held[entries[0, a]] += times
        held[entries[1, a]] += times
    held[-1] = 1.0
    state.size[slot] += times


@inner
def _clear(state: Classes, slot: int) -> None:
    for entry in range(len(state.empty)):
        state.held[slot, entry] = state.empty[entry]
    state.size[slot] = 0


@inner
def _release(state: Classes, slot: int) -> None:
    t = state.used[0] = state.used[0] - 1
    for j in range(t):
        if state.slots[j] == slot:
            state.slots[j], state.slots[t] = state.slots[t], slot


@inner
def _weigh(entries: NDArray[np.uint32], held: Array, slots: Indices, odds: Array) -> float:
    """Multiply each class's odds by its chance of the row, up to a common factor. Returns their sum."""
    total = 1.0
    for first in range(0, entries.shape[1], _BLOCK):
        scale, total = 1 / total, 0.0
        for j in range(len(slots)):
            own, above, below = held[slots[j]], scale, 1.0
            for a in range(first, min(first + _BLOCK, entries.shape[1])):
                above *= own[entries[0, a]]
                below *= own[entries[1, a]]
            odds[j] *= above / below
            total += odds[j]
    return total


@inner
def _scan(answers: Answers, state: Classes, opening: Array, odds: Array, rng: Any) -> None:
    for i in range(len(state.labels)):
        entries, slot = answers.entries[i], state.labels[i]
        _add(entries, state, slot, -1)
        if state.size[slot] == 0:
            _release(state, slot)
        t = state.used[0]
        for j in range(t):
            odds[j] = state.size[state.slots[j]] + answers.partition.offset
        odds[t] = opening[t]
        rest, j = rng.random() * _weigh(entries, state.held, state.slots[: t + 1], odds) - odds[0], 0
        while rest > 0 and j < t - (opening[t] == 0):
            j, rest = j + 1, rest - odds[j + 1]
        state.labels[i] = state.slots[j]
        _add(entries, state, state.slots[j], 1)
        if j == t:
            state.used[0] = t + 1
            _clear(state, state.slots[t + 1])
    state.cost[0] += len(state.labels) * (_ROW_COST + _VALUE_COST * len(entries[0]) * (state.used[0] + 4))


@inner
def _log_evidence(answers: Answers, state: Classes, slot: int, other: int) -> float:
    """Of the rows of two slots as one class, with its factor in the prior on partitions.

    It lacks the Dirichlet laws' constant, which is the same for every class.
    """
    value = math.lgamma(state.size[slot] + state.size[other] + answers.partition.offset)
    for entry in range(len(state.empty) - 1):
        term = math.lgamma(state.held[slot, entry] + state.held[other, entry] - state.empty[entry])
        value += term if entry < answers.starts[-1] else -term
    state.cost[0] += _LOG_GAMMA_COST * len(state.empty)
    return value


@inner
def _allocate(
    answers: Answers, state: Classes, members: Indices, size: int, least: float, odds: Array, rng: Any
) -> float:
    """Put the first `size` members in the two slots after the empty one. Returns log q.

    The first two found the halves. If they are of one class, the others go at random. If not, each follows
    its own class, and the work stops once log q is below `least`.
    """
    rows, sides, labels = members[0], members[1], state.labels
    halves, is_split = state.slots[state.used[0] + 1 : state.used[0] + 3], labels[rows[0]] == labels[rows[1]]
    _clear(state, halves[0])
    _clear(state, halves[1])
    log_q, q = 0.0, 1.0
    for m in range(size):
        sides[m] = m
        if m > 1:
            place = m + int(rng.random() * (size - m))
            rows[m], rows[place] = rows[place], rows[m]
            for side in range(2):
                odds[side] = state.size[halves[side]] + answers.partition.offset
            total = _weigh(answers.entries[rows[m]], state.held, halves, odds)
            sides[m] = rng.random() * total >= odds[0] if is_split else labels[rows[m]] == labels[rows[1]]
            q *= odds[sides[m]] / total
        _add(answers.entries[rows[m]], state, halves[sides[m]], 1)
        state.cost[0] += 2 * _ROW_COST + 4 * _VALUE_COST * answers.entries.shape[2]
        if q < _LEAST_PRODUCT:
            log_q, q = log_q + math.log(q), 1.0
            if log_q < least:
                break
    return log_q + math.log(q)


@inner
def _split_or_merge(
    answers: Answers, state: Classes, evidence: Array, members: Indices, odds: Array, rng: Any
) -> None:
    """`evidence` has that of each class's slot, and last the constant that it lacks. It is kept up to date.

    `members` is scratch of 2 x rows, for the rows that are allocated and the half that each goes to.
    """
    n, t, labels, log_v = len(state.labels), state.used[0], state.labels, answers.partition.log_v
    one, other = int(rng.random() * n), int(rng.random() * (n - 1))
    other += other >= one
    first, second, empty = labels[one], labels[other], state.slots[t]
    is_split, log_ratio, kept = first == second, rng.standard_exponential(), 0.0
    if is_split:
        log_ratio += log_v[t + 1] - log_v[t] + evidence[-1] - evidence[first]
    else:
        kept = _log_evidence(answers, state, first, second)
        log_ratio += log_v[t - 1] - log_v[t] + kept - evidence[-1] - evidence[first] - evidence[second]
    if not log_ratio > (-math.inf if is_split else 0):
        return
    rows, size = members[0], 2
    rows[0], rows[1] = one, other
    for i in range(n):
        rows[size] = i
        size += ((labels[i] == first) | (labels[i] == second)) & (i != one) & (i != other)
    state.cost[0] += _VALUE_COST * n
    if is_split:
        log_ratio -= _allocate(answers, state, members, size, -math.inf, odds, rng)
        kept = _log_evidence(answers, state, state.slots[t + 1], empty)
        evidence[empty] = _log_evidence(answers, state, state.slots[t + 2], empty)
        log_ratio += kept + evidence[empty]
    else:
        log_ratio += _allocate(answers, state, members, size, -log_ratio, odds, rng)
    if log_ratio > 0:
        source, target = (first, empty) if is_split else (second, first)
        for m in range(size):
            if members[1, m]:
                labels[rows[m]] = target
                _add(answers.entries[rows[m]], state, source, -1)
                _add(answers.entries[rows[m]], state, target, 1)
        evidence[first] = kept
        if is_split:
            state.used[0] = t + 1
        else:
            _release(state, second)
        _clear(state, state.slots[state.used[0]])


@inner
def _propose_shares(answers: Answers, a: int, strength: float, prior: Array, rng: Any) -> float:
    """Draw b from near its posterior under one class, and fill in `prior`. Returns the `log_excess`."""
    first, end = answers.starts[a], answers.starts[a + 1]
    rows, seen, total = (end - first) * strength, 0.0, 0.0
    for entry in range(first, end):
        seen += answers.totals[entry]
    trust = rows / (rows + seen)
    for entry in range(first, end):
        prior[entry] = rng.standard_gamma(1 + trust * answers.totals[entry])
        total += prior[entry]
    log_excess = math.lgamma(end - first) - math.lgamma(end - first + trust * seen)
    for entry in range(first, end):
        guide, common = trust * answers.totals[entry], prior[entry] / total
        log_excess += math.lgamma(1 + guide) - guide * math.log(common)
        prior[entry] = rows * common
    prior[answers.starts[-1] + a] = rows
    return log_excess


@inner
def _update_priors(answers: Answers, state: Classes, prior: Array, rng: Any) -> None:
    t, starts, columns = state.used[0], answers.starts, len(state.strength)
    for a in range(columns):
        # Pólya's urn, with the other columns' strengths and one more of each.
        ball = int(rng.random() * (columns - 1 + len(STRENGTHS)))
        strength = state.strength[ball + (ball >= a)] if ball < columns - 1 else ball - (columns - 1)
        log_excess = _propose_shares(answers, a, STRENGTHS[strength], prior, rng)
        log_ratio = log_excess - state.log_excess[a]
        for place in range(starts[a], starts[a + 1] + 1):
            entry, sign = (place, 1) if place < starts[a + 1] else (starts[-1] + a, -1)
            old, new = state.empty[entry], prior[entry]
            log_ratio += sign * t * (math.lgamma(old) - math.lgamma(new))
            for slot in state.slots[:t]:
                held = state.held[slot, entry]
                log_ratio += sign * (math.lgamma(round(held - old) + new) - math.lgamma(held))
        if log_ratio > -rng.standard_exponential():
            state.strength[a], state.log_excess[a] = strength, log_excess
            for place in range(starts[a], starts[a + 1] + 1):
                entry = place if place < starts[a + 1] else starts[-1] + a
                for slot in state.slots[: t + 1]:
                    state.held[slot, entry] = (
                        round(state.held[slot, entry] - state.empty[entry]) + prior[entry]
                    )
                state.empty[entry] = prior[entry]
    state.cost[0] += 2 * _LOG_GAMMA_COST * len(prior) * (t + 2)


@compiled
def _sweeps(
    answers: Answers,
    state: Classes,
    opening: Array,
    rng: Any,
    scans: int,
    splits: int,
    thin: int,
    size: Array,
    held: Array,
) -> None:
    """Fill each draw's `size` and `held` for its k components. Those without rows come last."""
    odds, prior = np.empty(_SLOTS), np.empty(len(state.empty))
    members, evidence = np.zeros((2, len(state.labels) + 1), np.int64), np.empty(_SLOTS + 1)
    for draw in range(len(size)):
        for _ in range(thin):
            for _ in range(scans):
                _scan(answers, state, opening, odds, rng)
            empty = state.slots[state.used[0]]
            for slot in state.slots[: state.used[0] + 1]:
                evidence[slot] = _log_evidence(answers, state, slot, empty)
            evidence[-1] = math.lgamma(answers.partition.offset) - evidence[empty]
            for _ in range(splits if len(state.labels) > 1 else 0):
                _split_or_merge(answers, state, evidence, members, odds, rng)
            _update_priors(answers, state, prior, rng)
        t = state.used[0]
        for j in range(draw_k(answers.partition.k_given_t, t, rng.random())):
            slot = state.slots[min(j, t)]
            size[draw, j] = state.size[slot]
            for entry in range(held.shape[2]):
                held[draw, j, entry] = state.held[slot, entry]


def answers_of(codes: Array, levels: list[int], partition: PartitionPrior) -> Answers:
    """`codes` is rows x columns, with NaN for a gap, and `levels` counts each column's categories."""
    starts = np.cumsum([0, *levels])
    entries = np.stack([starts[:-1] + codes, starts[-1] + np.arange(len(levels)) + 0 * codes], axis=1)
    entries = np.nan_to_num(entries, nan=starts[-1] + len(levels)).astype(np.uint32, order="C")
    totals = np.bincount(entries.ravel(), minlength=starts[-1])[: starts[-1]].astype(float)
    log_v, offset, k_given_t = partition.log_v.copy(), partition.offset, partition.k_given_t.copy()
    with np.errstate(divide="ignore"):
        logs = np.log(k_given_t[1])
    logs[1] += _log_lone_factor(np.split(totals, starts[1:-1]))
    log_v[1], k_given_t[1] = log_v[1] + logsumexp(logs), softmax(logs)
    return Answers(entries, starts, totals, PartitionPrior(log_v, offset, k_given_t))


def _log_lone_factor(by_column: list[Array]) -> float:
    """The evidence for a lone class, over what it would be if it had the prior of the others.

    The sampler gives it that prior, so this corrects the odds of k = 1. Each b is integrated out by
    importance sampling, and the strengths' chances by Gauss-Legendre quadrature.
    """
    rng, ratios = np.random.default_rng(0), np.empty((len(by_column), len(STRENGTHS)))
    for (a, totals), (place, strength) in product(enumerate(by_column), enumerate(STRENGTHS)):
        flat, rows = np.ones(len(totals)), len(totals) * strength
        guide = totals * rows / (rows + totals.sum())
        common = rng.dirichlet(flat + guide, _IMPORTANCE_DRAWS)
        logs = _log_beta(rows * common + totals) - _log_beta(rows * common) - np.log(common) @ guide
        ratios[a, place] = np.exp(logs + _log_beta(flat + guide) - _log_beta(flat + totals)).mean()
    nodes, weights = legendre_rule(0, 1, _NODES)
    u, v = np.meshgrid(nodes, nodes)
    logs = np.log(ratios @ np.reshape([1 - u, u * v, u * (1 - v)], (3, -1))).sum(axis=0)
    return -float(logsumexp(logs, b=2 * (u * np.outer(weights, weights)).ravel()))


def _log_beta(alpha: Array) -> Array:
    return np.asarray(gammaln(alpha).sum(axis=-1) - gammaln(alpha.sum(axis=-1)))


class CategoryChain:
    """Its draws have `k`, `log_likelihood`, `largest_weight`, and each component's `weight`, `size` and the
    `probabilities` of all the categories, end to end."""

    def __init__(self, answers: Answers, is_many: bool, rng: np.random.Generator) -> None:
        self._answers, self._rng, (log_v, offset, _) = answers, rng, answers.partition
        allowed, entries = np.flatnonzero(np.isfinite(log_v)), answers.entries
        self._opening = np.append(1.0, np.zeros(MAX_COMPONENTS))
        log_odds = log_v[allowed + 1] - log_v[allowed] + math.lgamma(1 + offset)
        self._opening[allowed] = np.exp(np.minimum(log_odds, 300))
        t = min(_MANY_CLASSES, allowed[-1], len(entries)) if is_many else 1
        labels, levels = rng.permutation(len(entries)) % t, np.diff(answers.starts)
        empty = np.append(STRENGTHS[1] * np.append(np.ones(levels.sum()), levels), 1.0)
        held, size = np.tile(empty, (_SLOTS, 1)), np.bincount(labels, minlength=_SLOTS)
        np.add.at(held, (labels[:, np.newaxis, np.newaxis], entries), 1.0)
        held[:, -1] = 1.0
        by_column = np.ones(len(levels), np.int64), np.zeros(len(levels))
        self._state = Classes(
            np.array([t]), np.arange(_SLOTS), labels, size, held, empty, *by_column, np.zeros(1)
        )
        patterns, self._counts = np.unique(entries[:, 0], axis=0, return_counts=True)
        has = np.zeros((len(empty), len(patterns)))
        has[patterns.T, np.arange(len(patterns))] = 1.0
        self._has = has[: answers.starts[-1]]

    @property
    def work(self) -> float:
        return 1e-9 * float(self._state.cost[0])

    def warm_up(self) -> Iterator[object]:
        for _ in range(_WARM_UP // 10):
            yield self.advance(1, 10)

    def advance(self, draws: int, thin: int) -> Block:
        starts, rng = self._answers.starts, self._rng
        size, held = np.full((draws, MAX_COMPONENTS), np.nan), np.empty((draws, MAX_COMPONENTS, starts[-1]))
        _sweeps(self._answers, self._state, self._opening, rng, _SCANS, _SPLITS, thin, size, held)
        k = np.count_nonzero(size >= 0, axis=1)
        size, held = size[:, : k.max()].copy(), held[:, : k.max()]
        held[k == 1, 0], is_there = 1 + self._answers.totals, size >= 0
        weight, probabilities = np.full(size.shape, np.nan), np.full(held.shape, np.nan)
        weight[is_there] = rng.standard_gamma(size[is_there] + self._answers.partition.offset) + 1e-300
        weight /= np.nansum(weight, axis=1, keepdims=True)
        own = rng.standard_gamma(held[is_there]) + _LEAST_GAMMA
        own /= np.repeat(np.add.reduceat(own, starts[:-1], axis=1), np.diff(starts), axis=1)
        probabilities[is_there] = own
        logs, firsts = np.log(own) @ self._has + np.log(weight[is_there])[:, np.newaxis], np.cumsum(k) - k
        top = np.maximum.reduceat(logs, firsts)
        rows = top + np.log(np.add.reduceat(np.exp(logs - np.repeat(top, k, axis=0)), firsts))
        return {
            "k": k,
            "log_likelihood": rows @ self._counts,
            "largest_weight": np.nanmax(weight, axis=1),
            "weight": weight,
            "size": size,
            "probabilities": probabilities,
        }
