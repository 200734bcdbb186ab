"""Priors that follow the data's units. docs/defaults.md gives the evidence for them."""

import math
from dataclasses import replace

import numpy as np

from unmix.data.problem import Problem
from unmix.families.interface import Link
from unmix.priors.on_k import KPrior
from unmix.priors.one_column import GammaPrecisions, LogNormalSpreads, NormalLocations, UniformMeans

_LEAST_LOG_RANGE = 2.0  # for rates and odds, which few counts say little about
_MOST_LOG = 30.0
_FEW_WILD = 10


def default_locations(problem: Problem, known_spread: float | None, width: float = 0.5) -> NormalLocations:
    """Normal about the middle of the bulk, with `width` times its range as sd, and a tail to wild values."""
    outline = problem.outline
    least = (
        _LEAST_LOG_RANGE
        if problem.kernel.link != Link.SHIFT
        else 4 * math.hypot(known_spread or 0, outline.side)
    )
    centre, sd = (outline.low + outline.high) / 2, width * max(outline.high - outline.low, least)
    reach = 2 * float(np.abs(outline.wild - centre).max(initial=0.0))
    return NormalLocations(centre, sd or 1.0, reach and max(reach, 8 * sd))


def default_spreads(problem: Problem, prior_k: KPrior | None = None) -> LogNormalSpreads:
    """Spreads are alike, and near the scale of the bulk's clusters.

    If wild values are few and `prior_k` has room, each gets a component of its own: none may be so much
    wider than the bulk as to span them, which would loosen the prior on every other spread.
    """
    outline = problem.outline
    law = LogNormalSpreads(math.log(outline.grain or outline.side))
    wild = len(outline.wild)
    if prior_k and 0 < wild <= _FEW_WILD and np.isfinite(prior_k.log_pmf(problem.n)[[1, wild + 8]]).all():
        return replace(law, most=math.log(4 * max(outline.high - outline.low, outline.side)))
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
