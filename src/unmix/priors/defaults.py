"""Priors that follow the data's units. docs/benchmarks.md has the evidence."""

import math
from dataclasses import replace

import numpy as np

from unmix.data.outline import are_a_group
from unmix.data.problem import Problem
from unmix.families.interface import Link
from unmix.numerics.arrays import Array
from unmix.priors.on_k import KPrior, default_k_prior
from unmix.priors.one_column import GammaPrecisions, LogNormalSpreads, NormalLocations, UniformMeans

_LEAST_LOG_RANGE = 2.0  # for rates and odds, which few counts say little about
_MOST_LOG = 30.0
_LEAST_RANGE = 4.0  # in known spreads and errors
_LEAST_REACH = 8.0  # of the tail to wild values, in sds of the prior
_WIDEST_SPREAD = 4.0  # ranges of the bulk, if wild values get components of their own
_FEW_WILD = 10
_ROOM_FOR_BULK = 8  # components
_LEAST_SEEN = 0.1

# The more the rows' distances from a truncation limit vary, the further past it the population may lie. Their
# coefficient of variation is 0.76 for half of a normal, and nears 1 in its tail.
_VARIATIONS, _RANGES_PAST_LIMIT = (0.7, 0.85), (0.5, 2.0)

# Beside a point null, a much narrower spread than the errors could only pass for the null.
_CLEAR_OF_NULL = 2.0  # errors
_CLEAR_SD, _CLEAR_SCATTERS = 0.6, (0.1, 0.2, 0.4, 0.6, 0.9, 1.3)


def default_locations(
    problem: Problem, known_spread: float | None, truncated: tuple[float, float] | None = None
) -> NormalLocations:
    """Normal about the middle of the population's range, with half of it as sd, and a tail to wild values."""
    outline = problem.outline
    low, high = _population_range(problem, truncated)
    least = _LEAST_LOG_RANGE
    if problem.kernel.link == Link.SHIFT:
        least = _LEAST_RANGE * math.hypot(known_spread or 0, outline.side)
    centre, sd = (low + high) / 2, max(high - low, least) / 2
    reach = 2 * float(np.abs(outline.wild - centre).max(initial=0.0))
    return NormalLocations(centre, sd or 1.0, reach and max(reach, _LEAST_REACH * sd))


def default_k(problem: Problem, power: float, truncated: tuple[float, float] | None) -> KPrior:
    return default_k_prior(max(power * problem.n, 1), problem.plain_groups, share_seen(problem, truncated))


def share_seen(problem: Problem, truncated: tuple[float, float] | None) -> float:
    """Of the population's range."""
    low, high = _population_range(problem, truncated)
    seen = (problem.outline.high - problem.outline.low) / (high - low) if high > low else 1.0
    return max(round(seen, 2), _LEAST_SEEN)


def _population_range(problem: Problem, truncated: tuple[float, float] | None) -> tuple[float, float]:
    """The range of the bulk, and of what censoring or truncation may hide beyond it."""
    outline = problem.outline
    seen = outline.high - outline.low
    below, above = outline.unseen
    if truncated is not None:
        if problem.kernel.link != Link.SHIFT:
            return outline.low - below - seen / 2, outline.high + above + seen / 2
        low, high = map(problem.standard, truncated)
        bulk = outline.quantiles.clip(outline.low, outline.high)
        below += past_limit(bulk - outline.low) if outline.low - low < seen else 0.0
        above += past_limit(outline.high - bulk) if high - outline.high < seen else 0.0
    return outline.low - below, outline.high + above


def past_limit(distances: Array) -> float:
    """How far a population may reach past a truncation limit, from the rows' distances to the limit."""
    variation = distances.std() / distances.mean() if distances.any() else 1.0
    return float(np.interp(variation, _VARIATIONS, _RANGES_PAST_LIMIT) * distances.max())


def default_spreads(
    problem: Problem, prior_k: KPrior | None = None, beside_null: bool = False
) -> LogNormalSpreads:
    """Spreads are alike, and near the scale of the bulk's clusters.

    If wild values are few and scattered, and `prior_k` has room, each gets a component of its own: none
    may be so much wider than the bulk as to span them, which would loosen the prior on every other spread.
    `beside_null` says that a known component has no spread, and the same location as the others.
    """
    outline = problem.outline
    if beside_null:
        centre = math.log(max(outline.grain, _CLEAR_OF_NULL * outline.side))
        return LogNormalSpreads(centre, _CLEAR_SD, _CLEAR_SCATTERS)
    law = LogNormalSpreads(math.log(outline.grain or outline.side))
    wild = np.abs(outline.wild - (outline.low + outline.high) / 2)
    are_strays = 0 < len(wild) <= _FEW_WILD and not are_a_group(wild)
    if (
        prior_k
        and are_strays
        and np.isfinite(prior_k.log_pmf(problem.n)[[1, len(wild) + _ROOM_FOR_BULK]]).all()
    ):
        extent = max(outline.high - outline.low + sum(outline.unseen), outline.side)
        return replace(law, most=math.log(_WIDEST_SPREAD * extent))
    return law


def uniform_means(problem: Problem, bounds: tuple[float, float]) -> UniformMeans:
    """Each component's mean is uniform between `bounds`, which are in the user's units."""
    kernel, (low, high) = problem.kernel, map(problem.standard, bounds)
    if kernel.link == Link.LOG_ODDS:
        return UniformMeans(max(low, -_MOST_LOG), min(high, _MOST_LOG), log_odds=True)
    if kernel.link == Link.SHIFT and not kernel.on_log_scale:
        return UniformMeans(low, high)
    low = max(low, high - _MOST_LOG / problem.unit)
    return UniformMeans(low, high, rate=problem.unit, excess=kernel.mean_excess * problem.unit)


def richardson_green(low: float, high: float) -> tuple[NormalLocations, GammaPrecisions]:
    """The priors of Richardson & Green (1997, section 2.4) for data that range from `low` to `high`."""
    return NormalLocations((low + high) / 2, high - low), GammaPrecisions(2.0, 0.2, 10 / (high - low) ** 2)
