"""The most likely mixture of k components, from many starts, and the choice of k by BIC.

Mixtures grow one component at a time. Each size starts from the best of the size before, with a
component split or one added where the gradient function peaks, and from random groupings of the rows.
The growth is the greedy learning of Verbeek, Vlassis & Kröse (2003).
"""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from unmix.estimators.gradient import Candidates, peaks
from unmix.estimators.newton import LocalMaximum, maximise
from unmix.estimators.parameter_space import ParameterSpace
from unmix.estimators.quadrature import QuadratureRule, StandardMixture
from unmix.samplers.marginal.starts import random_groups

MOST_BY_BIC = 30
_PATIENCE = 3  # sizes in a row that fail to lower the BIC
_ROUGH, _FINE = 1e-3, 1e-8  # tolerances, in nats
_ROUGH_STEPS, _FINE_STEPS = 80, 3000
_MOST_SPLITS, _MOST_PEAKS = 6, 3
_FEW_ROWS = 5.5
_NOTHING = 1e-5  # nats


class Choice(NamedTuple):
    """`bic` is that of each k that was tried, on the standard scale. It is empty if k was given."""

    maximum: LocalMaximum
    bic: dict[int, float]


def most_likely(
    rule: QuadratureRule, space: ParameterSpace, k: int | None, restarts: int, rng: np.random.Generator
) -> Choice:
    """There are fewer than k components if the gradient function shows that no more could gain."""
    first, n = max(len(space.known), 1), space.problem.n
    maxima: dict[int, LocalMaximum] = {}
    bic: dict[int, float] = {}
    for size in range(first, (k or max(first, MOST_BY_BIC)) + 1):
        if k is None and size > first and space.parameters(size) > n - 2 * (space.spread is None):
            break
        starts: list[StandardMixture] = []
        is_last = k in (None, size)
        if size > first:
            below = maxima[size - 1].components
            additions = _additions(rule, space, below)
            if additions is None and size > first + bool(space.known):  # a free one must be left to repeat
                break
            starts = [*(additions or ()), *_splits(space, below, _MOST_SPLITS if is_last else 2)]
        count = 1 if size == 1 else restarts if is_last else min(restarts, 1)
        starts += [_random_start(space, size, rng) for _ in range(count if starts else max(count, 1))]
        best = _best(rule, space, starts)
        if is_last or _has_known_spreads(space):
            best = maximise(rule, space, best.components, _FINE, _FINE_STEPS if k == size else _ROUGH_STEPS)
        if (
            size > first + bool(space.known)
            and _has_known_spreads(space)
            and best.value < maxima[size - 1].value + _NOTHING
        ):
            break
        maxima[size] = best
        if k is None:
            fit = rule.log_likelihood(best.components, _ROUGH) - _chance_gain(space, best)
            bic[size] = space.parameters(size) * math.log(n) - 2 * fit
            if size - min(bic, key=bic.__getitem__) >= _PATIENCE:
                break
    best = maxima[min(bic, key=bic.__getitem__) if k is None else max(maxima)]
    return Choice(best if best.converged else maximise(rule, space, best.components, _FINE, _FINE_STEPS), bic)


def _best(rule: QuadratureRule, space: ParameterSpace, starts: list[StandardMixture]) -> LocalMaximum:
    maxima, record = [], -math.inf
    for start in starts:
        rule.coarsen()
        maximum = maximise(rule, space, start, _ROUGH, _ROUGH_STEPS, record)
        maxima.append((np.nan_to_num(maximum.value - _chance_gain(space, maximum), nan=-np.inf), maximum))
        record = max(record, maxima[-1][0])
    rule.coarsen()
    return max(maxima, key=lambda pair: pair[0])[1]


def _chance_gain(space: ParameterSpace, maximum: LocalMaximum) -> float:
    """What components of a few rows gain by being narrower than the rest. It does not count for them.

    Any few rows that happen to lie close make such a maximum, whose height only the least spread limits.
    """
    if space.spread is not None or space.shared_spread:
        return 0.0
    _, location, spread = maximum.components
    log_widths = np.log(space.widths(location, spread))
    is_few = maximum.rows < _FEW_ROWS
    usual = math.log(_usual_spread(space))
    if not is_few.all():
        usual = np.average(log_widths[~is_few], weights=maximum.rows[~is_few])
    is_suspect = is_few & np.isnan(space.fixed(len(spread))[1])
    return float((maximum.rows * np.maximum(usual - log_widths, 0))[is_suspect].sum())


def _has_known_spreads(space: ParameterSpace) -> bool:
    return space.spread is not None and space.prior is None and space.weight_concentration == 1


def _additions(
    rule: QuadratureRule, space: ParameterSpace, below: StandardMixture
) -> list[StandardMixture] | None:
    """The mixture with a component added at each of the highest peaks, or None if none could gain."""
    weight, location, spread = below
    is_free = np.isnan(space.fixed(len(weight))[1])
    spreads = [space.spread if space.spread is not None else _usual_spread(space)]
    if is_free.any():
        usual = np.exp(np.average(np.log(spread[is_free]), weights=weight[is_free] + 1e-300))
        spreads = [usual] if space.shared_spread or space.location is not None else [usual, usual / 4]
    starts, highest = [], 0.0
    for new_spread in spreads:
        candidates = Candidates(space, new_spread)
        grid = candidates.grid(rule)
        is_whole = len(grid) * len(rule.count) <= 2e7
        grid = grid if is_whole else grid[:: math.ceil(len(grid) * len(rule.count) / 2e7)]
        places, heights = peaks(
            rule, candidates, grid, rule.log_mixture(below), 3 if _has_known_spreads(space) else 0
        )
        highest = max(highest, heights.max() if is_whole else math.inf)
        for place in places[np.argsort(-heights)[: _MOST_PEAKS + 1 - len(spreads)]]:
            added = candidates.components(np.array([place]))
            choices = [
                StandardMixture(*map(np.append, (weight * (1 - share), location, spread), (share, *added)))
                for share in np.geomspace(0.2, min(0.1, 1 / space.problem.n), 5)
            ]
            starts.append(max(choices, key=lambda choice: rule.log_mixture(choice) @ rule.count))
    is_unbeatable = _has_known_spreads(space) and (highest - 1) * space.problem.n < _NOTHING
    return None if is_unbeatable else starts


def _splits(space: ParameterSpace, below: StandardMixture, most: int) -> Iterator[StandardMixture]:
    """The mixture with one of its heaviest components halved: side by side, or one within the other."""
    is_own = space.spread is None and not space.shared_spread
    for j in np.argsort(-below.weight)[:most]:
        width = space.widths(below.location, below.spread)[j]
        for shift, scales in [(0.5, (0.87, 0.87)), (0.0, (1.3, 0.5))] if is_own else [(0.5, (1.0, 1.0))]:
            weight, location, spread = below.take([*range(len(below.weight)), j])
            weight[[j, -1]] /= 2
            location[[j, -1]] += shift * width * np.array([-1, 1])
            spread[[j, -1]] *= scales
            yield _tied(space, StandardMixture(weight, location, spread))


def _usual_spread(space: ParameterSpace) -> float:
    return space.problem.outline.grain or space.problem.outline.side or 1.0


def _random_start(space: ParameterSpace, k: int, rng: np.random.Generator) -> StandardMixture:
    outline, known = space.problem.outline, len(space.known)
    weight, location, spread = random_groups(outline, space.problem.n, k, rng)
    if k > 1 and rng.random() < 0.5:  # groups of like size, which overlap
        weight, location = (
            np.full(k, 1 / k),
            rng.choice(outline.quantiles, k) + 0.1 * outline.grain * rng.normal(size=k),
        )
        spread = np.full(k, outline.quantiles.std() / math.sqrt(k))
    spread = np.maximum(spread, _usual_spread(space) / 2)
    if space.location is not None:
        spread = spread * np.exp(rng.normal(size=k))
    order = np.arange(k)
    for j, (at, _) in enumerate(space.known):  # each known component takes the place of the nearest group
        pick = j + int(rng.integers(k - j) if at is None else np.abs(location[order[j:]] - at).argmin())
        order[[j, pick]] = order[[pick, j]]
    return _tied(space, StandardMixture(weight, location, spread).take(order if known else slice(None)))


def _tied(space: ParameterSpace, start: StandardMixture) -> StandardMixture:
    """The start with one spread for all, if they share it."""
    is_free = np.isnan(space.fixed(len(start.weight))[1])
    if not (space.shared_spread and is_free.any()):
        return start
    shared = np.average(start.spread[is_free], weights=start.weight[is_free] + 1e-300)
    return start._replace(spread=np.where(is_free, shared, start.spread))
