"""Each method of `unmix.estimate`: where it searches, what it refuses, and what it has to say."""

from dataclasses import replace
from typing import Any

import numpy as np

from unmix.api.column import Column
from unmix.api.priors import checked_weight_concentration, choose_prior
from unmix.estimators.em import MOST_BY_BIC, most_likely
from unmix.estimators.npmle import PROMISED, npmle
from unmix.estimators.parameter_space import ParameterSpace, location_limits
from unmix.estimators.quadrature import QuadratureRule, StandardMixture
from unmix.families.interface import Link
from unmix.numerics.arguments import number, whole_number
from unmix.numerics.arrays import Array
from unmix.priors.defaults import uniform_means
from unmix.results.text import counted
from unmix.results.univariate.mixtures import Mixtures

_RESTARTS = 10
_LEAST_SEEN = 0.01  # an atom of the NPMLE that is seen less often could take nearly all the weight

Found = tuple[StandardMixture, dict[str, Any], list[str]]
"""A mixture, further fields of its `Estimate`, and notes."""


def by_likelihood(
    rule: QuadratureRule,
    space: ParameterSpace,
    column: Column,
    bounds: tuple[float, float] | None,
    seed: int,
    k: int | None = None,
    restarts: int = _RESTARTS,
    least_sd: float | None = None,
    prior: str | None = None,
    weight_concentration: float = 1.0,
) -> Found:
    problem = column.problem
    if k is not None and k < len(column.known):
        raise ValueError(f"k = {k} leaves no room for {len(column.known)} known components.")
    space = replace(space, weight_concentration=checked_weight_concentration(weight_concentration, least=1))
    if least_sd is not None:
        if column.spread is not None:
            raise ValueError("least_sd has no meaning where no spread is learned. Leave it out.")
        least = number("least_sd", least_sd, above=0) / problem.unit
        space = replace(space, least_spread=least, most_spread=max(space.most_spread, least))
    if prior is not None:
        space = replace(
            space, prior=choose_prior(column, prior=None if prior == "default" else prior, bounds=bounds)
        )
    restarts = whole_number("restarts", restarts, 0, 10_000)
    maximum, bic = most_likely(rule, space, k, restarts, np.random.default_rng(seed))
    components, notes = maximum.components, _edge_notes(space, maximum.components)
    size = len(components.weight)
    if k is not None and size < k:
        notes.append(
            f"No mixture is more likely than one of {counted(size, 'component')}, so some are repeated."
        )
        copies = np.append(np.arange(size), np.full(k - size, size - 1))
        components = components._replace(weight=components.weight / np.bincount(copies)).take(copies)
    if k is None and size == MOST_BY_BIC:
        notes.append(
            f"BIC compares at most {MOST_BY_BIC} components, so there may be more. Give k to try more."
        )
    is_learned = np.isnan(space.fixed(size)[1])
    if (
        not problem.outline.side
        and (maximum.components.spread[is_learned] < 1.001 * space.least_spread).any()
    ):
        notes.append(
            f"A spread stopped at its lower limit, {space.least_spread * problem.unit:.3g}. That "
            "component sits on a few rows or on tied values. Try a lower k, sd='shared', rounded or least_sd."
        )
    bic_by_k = {size: value - 2 * problem.log_constant for size, value in bic.items()}
    return components, {"converged": maximum.converged, "bic_by_k": bic_by_k}, notes


def nonparametric(rule: QuadratureRule, space: ParameterSpace) -> Found:
    if np.isnan(space.fixed(len(space.known))).any():
        raise ValueError(
            "The NPMLE needs every parameter of a known component. Give them, or use method='em'."
        )
    components, gradient = npmle(rule, space)
    fields = {"converged": gradient <= 1 + PROMISED, "gradient": gradient}
    return components, fields, _edge_notes(space, components)


def space_for(column: Column, bounds: tuple[float, float] | None, method: str) -> ParameterSpace:
    space = ParameterSpace.around(
        column.problem, column.spread, column.shared_spread, column.known, column.location
    )
    if bounds is not None:
        law = uniform_means(column.problem, bounds)
        space = replace(space, low=law.low, high=law.high, excess=law.excess)
    if method == "npmle" and column.predictor.truncated and column.spread is not None:
        shift = space.excess * column.spread**2
        least_seen = _LEAST_SEEN if bounds is None else 1e-30
        low, high = _seen_range(column, space.low - shift, space.high - shift, least_seen) + shift
        space = replace(space, low=low, high=high)
    return replace(space, shared_spread=True) if method == "dmm" else space


def _seen_range(column: Column, low: float, high: float, least: float) -> Array:
    """The locations between which a component has `least` times the best chance of escaping truncation."""
    first, last = np.clip(location_limits(column.problem, column.spread, 0.0), low, high)
    points = np.append(np.linspace(low, first, 1000), np.linspace(last, high, 1000))[:, np.newaxis]
    working = column.problem.unscaled(points, np.full_like(points, column.spread))
    rarity = column.predictor.seen(Mixtures.of(np.ones_like(points), *working)).weight
    return points[least * rarity <= rarity.min()][[0, -1]]


def _edge_notes(space: ParameterSpace, components: StandardMixture) -> list[str]:
    """Rates and probabilities may well be 0. Any other atom at a limit is a warning."""
    problem = space.problem
    is_truncated = problem.sketch.strata[-1].count[0] < 0
    means = (components.location + space.excess * components.spread**2)[len(space.known) :]
    at_edge = np.minimum(means - space.low, space.high - means) < 1e-6 * (space.high - space.low)
    if not (at_edge & (components.weight[len(space.known) :] > 1e-9)).any():
        return []
    if is_truncated:
        return [
            "A component lies at the limit of the search, where few of its rows could be seen. The weights "
            "depend on that limit, so set bounds if you know better ones."
        ]
    return ["A component lies at the limit of the search."] * (problem.kernel.link == Link.SHIFT)
