"""`unmix.estimate` by the method of moments, checked against the likelihood."""

from typing import Any

import numpy as np
from scipy.special import logsumexp

from unmix.api.column import Column
from unmix.api.estimate_methods import Found
from unmix.estimators.em import most_likely
from unmix.estimators.moments import denoised_moments
from unmix.estimators.parameter_space import ParameterSpace
from unmix.estimators.quadrature import QuadratureRule, StandardMixture
from unmix.numerics.arrays import Array, evenly
from unmix.results.text import counted

_FEW_FOR_MOMENTS = 100_000  # rows; with more, a second pass would cost more than it gains
_RESTARTS = 3  # of the search for the most likely mixture, which is the yardstick
_DECISIVE = 10.0  # a difference in log-likelihood that chance does not explain
_MOST_LOSS = 0.1  # log-likelihood for each row, beyond what the moments lose by being inefficient
_WILD_ROWS = 5  # so few are no group
_WIDE_GAP = 0.3  # of the range of the other values


def by_moments(
    rule: QuadratureRule,
    space: ParameterSpace,
    column: Column,
    bounds: tuple[float, float] | None,
    seed: int,
    k: int | None = None,
    **options: int,
) -> Found:
    problem, rows, kernel = column.problem, column.rows, column.problem.kernel
    clashes = {
        f"the {kernel.name} kernel": kernel.name not in ("normal", "lognormal"),
        "errors": rows.side is not None,
        "values that pile up at a limit": bool(column.settings.keys() & {"floor", "ceiling"}),
        "intervals": not rows.all_exact,
        "rounded": problem.rounded != 0,
        "truncated": column.predictor.truncated is not None,
        "known components or means": bool(column.known) or column.location is not None,
        "bounds and the lognormal kernel together": bounds is not None and kernel.on_log_scale,
    }
    for name, clash in clashes.items():
        if clash:
            raise ValueError(f"The method of moments cannot be used with {name}. Use method='em'.")
    if k is None:
        raise ValueError("The method of moments needs k, the number of components.")
    sd = None if column.spread is None else column.spread * problem.unit
    values = kernel.to_working(rows.lower)

    def matched(size: int, **choices: int) -> StandardMixture:
        found = denoised_moments(values, size, sd, counts=rows.counts, bounds=bounds, seed=seed, **choices)
        location = (found.atoms - problem.centre) / problem.unit
        return StandardMixture(found.weights, location, np.full(found.k, found.sd / problem.unit))

    def score(components: StandardMixture) -> float:
        return rule.log_likelihood(components, 1e-3)

    components = matched(k, **options)
    if not options:
        if problem.n <= _FEW_FOR_MOMENTS:
            # A few rows far from the rest say so little about high moments that matching those can drop them.
            components = max(components, matched(k, extra_moments=0), key=score)
        best = most_likely(rule, space, k, _RESTARTS, np.random.default_rng(seed)).maximum.components
        if score(components) < score(best) - _DECISIVE - k:  # few rows leave high moments to chance
            components = max([components, *map(matched, range(1, k))], key=score)
        _refuse_wild_values(column, values, components, k, sd, bounds)
        if score(components) < score(best) - _DECISIVE - _MOST_LOSS * problem.n:
            raise ValueError(
                "The moments of these values give a mixture that fits them badly, as happens when a few "
                "values or one group lie far from the rest. Use method='em'."
            )
    size = len(components.weight)
    notes = [f"The moments need only {counted(size, 'component')}."] * (size < k)
    return components, {"converged": True}, notes


def _refuse_wild_values(
    column: Column, values: Array, components: StandardMixture, k: int, sd: float | None, bounds: Any
) -> None:
    """Refuse a few values beyond a wide gap, if the others are fitted far better without them."""
    counts = np.ones(len(values)) if column.rows.counts is None else column.rows.counts
    low, high = _tame_range(values[counts > 0], counts[counts > 0])
    is_wild = (counts > 0) & ((values < low) | (values > high))
    if not is_wild.any():
        return
    values, counts, first = values[~is_wild], counts[~is_wild], float(column.rows.lower[is_wild][0])
    if sd is None and len(np.unique(values[counts > 0])) <= k:
        return
    without = denoised_moments(values, k, sd, counts=counts, bounds=bounds)
    atoms, spreads = column.problem.unscaled(components.location, components.spread)
    some = evenly(len(values), _FEW_FOR_MOMENTS)

    def mean_log_density(weights: Array, atoms: Array, sd: float) -> float:
        logs = logsumexp(-0.5 * (np.subtract.outer(values[some], atoms) / sd) ** 2, axis=1, b=weights / sd)
        return float(np.average(logs, weights=counts[some]))

    loss = mean_log_density(without.weights, without.atoms, without.sd)
    loss -= mean_log_density(components.weight, atoms, spreads[0])
    if loss > _DECISIVE / counts.sum() + _MOST_LOSS:
        raise ValueError(
            f"The value {first:g} lies so far from the rest that it spoils the moments' fit to them. "
            "Leave it out, or use method='em' with a component to spare."
        )


def _tame_range(values: Array, counts: Array) -> tuple[float, float]:
    """The range that is left without a few rows at either end that lie beyond a wide gap."""
    few = min(_WILD_ROWS, len(values) // 20)
    order = np.argpartition(values, [*range(few + 1), *range(-few - 1, 0)])
    ends = order[: few + 1], order[: -few - 2 : -1]  # each from the outside in
    widest = _WIDE_GAP * (values[ends[1][-1]] - values[ends[0][-1]])
    limits = []
    for end in ends:
        is_cut = (np.abs(np.diff(values[end])) > widest) & (np.cumsum(counts[end])[:-1] <= _WILD_ROWS)
        limits.append(values[end[np.flatnonzero(is_cut).max(initial=-1) + 1]])
    return limits[0], limits[1]
