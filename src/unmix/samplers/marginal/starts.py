"""Where chains start, and where births land."""

import math
from collections.abc import Sequence

import numpy as np
from scipy.special import ndtri

from unmix.data.outline import Outline
from unmix.data.problem import Problem
from unmix.numerics.arrays import Array
from unmix.priors.one_column import LOG_SPREAD_LIMIT, GammaPrecisions, LogNormalSpreads, Prior, UniformMeans
from unmix.samplers.marginal.records import BIRTH_CELLS

_MANY = 10  # components to start from, unless the rows suggest more
_CERTAIN = 1e3  # log odds
_PRIOR_REACH = 4.0  # sds of the prior on locations that births cover
_JITTERS = (-1.2, 0.3, -0.7, 1.2, -0.3, 0.7, -0.1, 0.1)  # spread the rows' quantiles, in half spreads


def usual_log_spread(prior: Prior, outline: Outline) -> float:
    if isinstance(prior.spreads, LogNormalSpreads):
        return prior.spreads.centre
    if isinstance(prior.spreads, GammaPrecisions):
        return math.log(outline.grain or 1.0)
    return _log_spread(prior.spreads)


def _log_spread(spread: float) -> float:
    return math.log(spread) if spread else -300.0


def birth_edges(prior: Prior, outline: Outline) -> Array:
    """Edges between which births are equally likely: half follow the prior, and half the rows."""
    if prior.location is not None:
        return np.full(BIRTH_CELLS + 1, prior.location)
    law, levels = prior.locations, (np.arange(len(outline.quantiles)) + 0.5) / len(outline.quantiles)
    if isinstance(law, UniformMeans):
        low, high = law.low, law.high
        from_prior = low + (high - low) * levels
        if law.rate:
            from_prior = high + np.log(levels + (1 - levels) * math.exp(law.rate * (low - high))) / law.rate
    else:
        low, high = law.centre - _PRIOR_REACH * law.sd, law.centre + _PRIOR_REACH * law.sd
        from_prior = law.centre + law.sd * ndtri(levels)
    blur = max(math.exp(usual_log_spread(prior, outline)), outline.grain) / 2
    from_rows = outline.quantiles + blur * np.resize(_JITTERS, len(levels))
    reach = np.maximum(2 * blur, 2e-13 * np.abs(outline.wild))
    wild = np.concatenate([outline.wild - reach, outline.wild + reach])
    if isinstance(law, UniformMeans):
        from_rows, wild = (points[(points > low) & (points < high)] for points in (from_rows, wild))
    elif law.reach:  # a component can die only where one could be born, so births cover the prior's tails
        wild = np.append(wild, [law.centre - law.reach, law.centre + law.reach])
    points = np.concatenate([[low, high], from_prior, from_rows])
    return np.sort(np.append(np.quantile(points, np.linspace(0, 1, BIRTH_CELLS + 1 - len(wild))), wild))


def first_state(
    prior: Prior, problem: Problem, many: bool, rng: np.random.Generator
) -> tuple[Array, Array, Array]:
    """Weights, locations and log spreads of as few components as the prior allows, or of many.

    Many are at least as many as the rows may have groups, so that the two starts bracket the posterior.
    """
    outline, n, known = problem.outline, problem.n, len(prior.known)
    edges = problem.many_groups if many else []
    allowed = np.flatnonzero(np.isfinite(prior.k.log_pmf(n)))
    allowed = allowed[allowed >= known]
    most = getattr(prior.spreads, "most", LOG_SPREAD_LIMIT)
    can_span = most == LOG_SPREAD_LIMIT and isinstance(prior.spreads, LogNormalSpreads | GammaPrecisions)
    apart = 0 if can_span else len(outline.wild)  # wild values that need components of their own
    in_bulk = max(_MANY, len(edges))
    wanted = known + min(in_bulk + len(outline.wild) // 2 + apart, n + 1) if many else max(known, 1) + apart
    k = allowed[allowed <= max(allowed[0], wanted)][-1]
    usual = usual_log_spread(prior, outline)
    weights, locations, spreads = random_groups(outline, n, max(k - known, 1), rng, edges)
    least = float(np.median(spreads)) / 2 if edges else math.exp(usual) / 2
    log_spreads = np.minimum(np.log(np.maximum(spreads, least + 1e-300)), most - 0.1)
    if prior.shared_spread or not isinstance(prior.spreads, LogNormalSpreads | GammaPrecisions):
        log_spreads[:] = np.median(log_spreads) if edges and prior.shared_spread else usual
    if prior.location is not None:
        log_spreads -= np.abs(rng.normal(size=len(weights))) * (not prior.shared_spread)
        locations[:] = prior.location
    if isinstance(law := prior.locations, UniformMeans):
        excess, margin = (
            law.excess * np.exp(2 * log_spreads),
            1e-3 * (law.high - law.low) * rng.uniform(0.5, 1, len(weights)),
        )
        locations = np.clip(locations + excess, law.low + margin, law.high - margin) - excess
    rows = [
        (
            1 / known,
            locations[0] if location is None else location,
            log_spreads[0] if spread is None else _log_spread(spread),
        )
        for location, spread in prior.known
    ]
    weights, locations, log_spreads = np.array(
        [*rows, *zip(weights, locations, log_spreads, strict=True)][:k]
    ).T
    return weights / weights.sum(), locations, log_spreads


def random_groups(
    outline: Outline, n: int, k: int, rng: np.random.Generator, edges: Sequence[float] = ()
) -> tuple[Array, Array, Array]:
    """Cut the sorted rows into k runs: below `edges`, and then most often at wide gaps.

    Returns their weights, means and sds.
    """
    points = np.append(outline.quantiles, outline.wild)
    weights = np.append(
        np.full(len(outline.quantiles), 1 / len(outline.quantiles)), np.full(len(outline.wild), 1 / n)
    )
    order = np.argsort(points)
    points, weights = points[order], weights[order]
    keys = np.log(np.diff(points) + 1e-3 * (outline.grain or 1.0)) + rng.gumbel(size=len(points) - 1)
    keys[np.searchsorted(points, edges[1:]) - 1] += _CERTAIN
    starts = np.append(0, 1 + np.sort(np.argsort(-keys)[: k - 1]))
    mass = np.add.reduceat(weights, starts)
    means = np.add.reduceat(weights * points, starts) / mass
    distances = points - np.repeat(means, np.diff(starts, append=len(points)))
    spreads = np.sqrt(np.add.reduceat(weights * distances**2, starts) / mass)
    return mass, means + 0.01 * outline.grain * rng.normal(size=k), spreads
