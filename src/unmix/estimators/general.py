"""Maximum likelihood for any model of the general sampler, with k chosen by BIC.

The likelihood of a mixture may be unbounded, so its maxima are sought from the posterior's modes. A rising
power on the likelihood then fades the prior away, as in data cloning (Lele, Dennis & Lutscher 2007).
"""

import math
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np

from unmix.numerics.arguments import whole_number
from unmix.numerics.arrays import Array
from unmix.priors.components import OWN
from unmix.samplers.reversible_jump.modes import Mode, find_mode
from unmix.samplers.reversible_jump.search import Search
from unmix.samplers.reversible_jump.state import Model, workspace

RESTARTS = 10
_POWERS = (10.0, 300.0, 1e5)
_STEPS = 300  # at each power
_SETTLED = 1e-3  # in log-likelihood
_MODES_CLIMBED = 4  # for each k
_HOPELESS = 10.0  # in log-likelihood, below the best mode with as many components
_SPIKE = math.log(10)  # by which a spurious component's log spread is below the widest, or has collapsed
_ROWS_FOR_PARAMETER = 3.0  # with fewer, so narrow a component is spurious (McLachlan & Peel 2000, 3.10)


class Maximum(NamedTuple):
    """`theta` is as in `priors.components`, and `size` has each component's expected rows.

    The `log_likelihood` is that of the model's own rows, and `parameters` counts the free ones.
    """

    theta: Array
    size: Array
    log_likelihood: float
    parameters: int
    bic: float
    converged: bool


def maximum_likelihood(
    model: Model,
    starts: Iterable[Array],
    seeds: Array,
    rng: np.random.Generator,
    restarts: int,
    offset: float,
) -> tuple[Maximum, dict[str, Any]]:
    """The best fit by BIC among the k that the model's prior allows, and the figures of its estimate.

    `starts` and `seeds` are as `Search` takes them. Larger k are tried until one is no better. `offset` turns
    the model's log-likelihood into that of the user's rows.
    """
    restarts = whole_number("restarts", restarts, 0, 10_000)
    sizes = np.flatnonzero(np.isfinite(model.prior.log_p_k)).tolist()
    search = Search(model, seeds, rng)
    search.explore(starts)
    found: dict[int, Maximum] = {}
    for k in sizes:
        for theta in _random_starts(search, seeds, k, restarts if k > 1 else 1, rng):
            search.add(theta, search.best.structure)
        modes = sorted((mode for mode in search.modes if mode.k == k), key=lambda mode: -mode.log_likelihood)
        if maxima := list(_sound_maxima(model, modes)):
            found[k] = min(maxima, key=lambda maximum: maximum.bic)
        if found and k > max(search.best.k, min(found, key=lambda k: found[k].bic)):
            break
    if not found:
        raise ValueError(
            "The likelihood has no maximum: a component shrinks onto a few rows. Give a lower k, or "
            "sd='shared', or use fit."
        )
    best = min(found.values(), key=lambda maximum: maximum.bic)
    return best, {
        "log_likelihood": best.log_likelihood + offset,
        "bic": best.bic - 2 * offset,
        "bic_by_k": {k: found[k].bic - 2 * offset for k in found if len(sizes) > 1},
        "converged": bool(best.converged),
    }


def _random_starts(
    search: Search, seeds: Array, k: int, count: int, rng: np.random.Generator
) -> Iterator[Array]:
    """Mixtures of random seeds, made as wide as the best mode's components so that they reach every row."""
    best, spreads = search.best.theta, _spread_columns(search.model)
    for _ in range(count):
        theta = np.vstack([best[:1], seeds[rng.choice(len(seeds), k, replace=k > len(seeds))]])
        theta[1:, 0], theta[1:, spreads] = -math.log(k), best[1:, spreads].max(axis=0)
        yield theta


def _spread_columns(model: Model) -> list[int]:
    return np.setdiff1d(model.prior.columns["spread_column"], 0).tolist()


def _sound_maxima(model: Model, modes: list[Mode]) -> Iterator[Maximum]:
    """The maxima uphill of the first few modes that lead to no spurious one."""
    likelihood, work, spreads = model.likelihood, workspace(model), _spread_columns(model)
    rows, heights = likelihood.rows, []  # type: ignore[var-annotated]
    for mode in modes:
        if (
            len(heights) == _MODES_CLIMBED
            or mode.log_likelihood < max(heights, default=-math.inf) - _HOPELESS
        ):
            return
        top, before = mode, -math.inf
        for power in (*_POWERS, _POWERS[-1]):
            before = top.log_likelihood / top.power
            top = find_mode(model.with_power(power), work, top.theta, mode.structure, _STEPS)
        shares = np.exp(top.theta[1:, :1]) * work.density[work.now.slot[1 : 1 + top.k]] / top.total
        size, height = shares[:, :rows] @ likelihood.counts[:rows], top.log_likelihood / top.power
        own = np.count_nonzero(model.prior.kinds[mode.structure, 1:] == OWN)
        log_spread = top.theta[1:, spreads]
        is_spike = (log_spread < log_spread.max(axis=0) - _SPIKE).any(axis=1)
        has_collapsed = (log_spread < mode.theta[1:, spreads] - _SPIKE).any(axis=1)
        if not ((is_spike | has_collapsed) & (size < _ROWS_FOR_PARAMETER * own)).any():
            heights.append(mode.log_likelihood)
            # Adding the same amount to every log weight, or to every slope of one, changes nothing.
            free = len(top.block) - 1 - len(likelihood.weight_predictors)
            bic = free * math.log(likelihood.weighed_rows) - 2 * height
            yield Maximum(top.theta, size, height, free, bic, height - before < _SETTLED)
