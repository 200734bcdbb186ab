"""`unmix.estimate`."""

import inspect
import math
from dataclasses import replace
from typing import Any

import numpy as np

from unmix.api.chunked import takes_chunks
from unmix.api.column import Column, read_column
from unmix.api.known import checked_bounds
from unmix.api.priors import choose_prior
from unmix.base.arguments import number, whole_number
from unmix.base.columns import as_columns
from unmix.base.observations import Array, Intervals
from unmix.inference.estimators.cut import Components, Cut
from unmix.inference.estimators.em import MOST_BY_BIC, most_likely
from unmix.inference.estimators.moments import denoised_moments
from unmix.inference.estimators.npmle import PROMISED, npmle
from unmix.inference.estimators.space import Space, location_limits
from unmix.model.defaults import uniform_means
from unmix.model.k_priors import MAX_COMPONENTS
from unmix.model.kernels.interface import Link
from unmix.model.working import to_working
from unmix.results.text import counted
from unmix.results.univariate.estimate import Estimate
from unmix.results.univariate.mixtures import Mixtures

_OPTIONS = {
    "em": {"k", "restarts", "least_sd", "prior", "weight_concentration"},
    "dmm": {"k", "extra_moments", "batches"},
    "npmle": set(),
}
_RESTARTS = 10
_LEAST_SPREAD = 1e-4  # of a typical cluster's
_FEW_FOR_MOMENTS = 100_000  # rows; with more, a second pass would cost more than it gains
_CROWDED = 20  # rows for each distinct value
_LEAST_SEEN = 0.01  # an atom of the NPMLE that is seen less often could take nearly all the weight

Found = tuple[Components, dict[str, Any], list[str]]
"""A mixture, further fields of its `Estimate`, and notes."""


@takes_chunks
def estimate(
    x: Any,
    method: str = "em",
    k: int | None = None,
    *,
    bounds: tuple[float, float] | None = None,
    restarts: int | None = None,
    least_sd: float | None = None,
    prior: str | None = None,
    weight_concentration: float | None = None,
    extra_moments: int | None = None,
    batches: int | None = None,
    seed: int | None = None,
    **data: Any,
) -> Estimate:
    """One mixture that fits a column, without the uncertainty that `fit` gives.

    Parameters
    ----------
    x : values, or `Intervals`. They count as exact unless `rounded` is given, or BIC meets heavy ties.
    method : "em" for maximum likelihood, "dmm" for the denoised method of moments, or "npmle" for the
        most likely mixture of any number of components, whose spread must be known.
    k : the number of components. Without it "em" chooses by BIC.
    bounds : (low, high), within which each component's mean lies.
    restarts : how many random starts "em" tries besides its own; 10 by default.
    least_sd : the least spread that "em" may learn, on the scale of `sd`.
    prior : "default" or "richardson-green" makes "em" find the posterior mode under that prior of `fit`.
    weight_concentration : of a Dirichlet prior on the weights for "em"; at least 1.
    extra_moments, batches : for "dmm"; see docs/moments.md.
    seed : for random starts and batches. Without one, every call still gives the same result.
    **data : the data and kernel arguments of `fit`, such as `kernel`, `sd`, `errors` and `counts`.
    """
    method = str(method).strip().lower()
    if method not in _OPTIONS:
        raise ValueError(f"There is no method called {method!r}. Use one of: {', '.join(_OPTIONS)}.")
    options: dict[str, Any] = {
        "k": k, "restarts": restarts, "least_sd": least_sd, "prior": prior, "batches": batches,
        "weight_concentration": weight_concentration, "extra_moments": extra_moments,
    }  # fmt: skip
    options = {name: value for name, value in options.items() if value is not None}
    if foreign := sorted(options.keys() - _OPTIONS[method] | data.keys() - _data_arguments()):
        raise ValueError(f"{foreign[0]} has no meaning for estimate with method='{method}'. Leave it out.")
    if k is not None:
        options["k"] = whole_number("k", k, 1, MAX_COMPONENTS)
    seed = 0 if seed is None else whole_number("seed", seed, 0)
    names: tuple[str, ...] = ()
    if not isinstance(x, Intervals):
        x, labels = as_columns(x)
        names = labels or ()
        if x.shape[1] > 1:
            raise ValueError(f"estimate takes one column, not {x.shape[1]}. Choose one, or use fit.")
    reads_ties = method == "em" and k is None and data.get("rounded") is None
    column = read_column(x, **data) if reads_ties else None
    data["rounded"] = data.get("rounded") or 0
    if column is None or _has_sparse_cells(column):
        column = read_column(x, **data)
    if method == "npmle" and column.spread is None and column.location is None:
        if data.get("errors") is None or column.shared_spread:
            raise ValueError(
                f"The NPMLE needs a known {column.problem.kernel.spread_name}, or it would put a spike on "
                "each row. Give one, or use method='em'."
            )
        data["sd"] = 0
        column = read_column(x, **data)

    ends = checked_bounds(column.problem.kernel, bounds, column.settings)
    bounds = None if ends is None else (ends[0], ends[1])
    problem, cut = column.problem, Cut(column.problem)
    space = _space(column, bounds, method)
    with np.errstate(over="ignore", invalid="ignore", divide="ignore"):  # a step that overflows is refused
        if method == "em":
            components, fields, notes = _by_likelihood(cut, space, column, bounds, seed, **options)
        elif method == "npmle":
            components, fields, notes = _nonparametric(cut, space)
        else:
            space = replace(space, shared_spread=True)
            components, fields, notes = _by_moments(cut, column, bounds, seed, **options)
        log_likelihood = cut.log_likelihood(components, 1e-6) + problem.log_constant
    if not fields["converged"]:
        notes.append("The search stopped before it had converged, so a better mixture may exist.")
    size = len(components.weight)
    working = column.parameters(components.location, components.spread)
    return Estimate(
        method=method,
        weights=components.weight,
        locations=working["location"],
        spreads=working["spread"],
        n=problem.n,
        rows_skipped=column.rows.rows_skipped,
        columns=names,
        log_likelihood=log_likelihood,
        bic=space.parameters(size) * math.log(problem.n) - 2 * log_likelihood,
        settings=column.settings
        | {name: np.asarray(value).tolist() for name, value in options.items()}
        | {"bounds": ends, "seed": seed},
        notes=(*column.notes, *notes),
        predictor=column.predictor,
        data=column.rows.kept(),
        span=problem.span,
        **fields,
    )


def _has_sparse_cells(column: Column) -> bool:
    """Whether values were read as rounded, though too few are tied to draw BIC to a spike on each."""
    problem = column.problem
    cells = sum(len(stratum.x) for stratum in problem.sketch.strata)
    return problem.rounded != 0 and problem.n < _CROWDED * cells


def _data_arguments() -> set[str]:
    return set(inspect.signature(read_column).parameters)


def _space(column: Column, bounds: tuple[float, float] | None, method: str) -> Space:
    problem, outline, excess = column.problem, column.problem.outline, 0.0
    if bounds is not None:
        law = uniform_means(problem, bounds)
        low, high, excess = law.low, law.high, law.excess
    else:
        low, high = location_limits(problem, column.spread)
    if method == "npmle" and column.predictor.truncated and column.spread is not None:
        shift = excess * column.spread**2
        least_seen = _LEAST_SEEN if bounds is None else 1e-30
        low, high = _seen_range(column, low - shift, high - shift, least_seen) + shift
    first, last = location_limits(problem, None, 1.0)
    at = first if column.location is None else column.location
    least = max(problem.floor, _LEAST_SPREAD * (outline.grain or outline.side or 1.0))
    most = 10 * max(last - first, abs(at - first), least)
    return Space(
        problem,
        column.spread,
        column.shared_spread,
        column.known,
        column.location,
        low,
        high,
        excess,
        least,
        most,
    )


def _seen_range(column: Column, low: float, high: float, least: float) -> Array:
    """The locations between which a component has `least` times the best chance of escaping truncation."""
    first, last = np.clip(location_limits(column.problem, column.spread, 0.0), low, high)
    points = np.append(np.linspace(low, first, 1000), np.linspace(last, high, 1000))[:, np.newaxis]
    working = column.problem.unscaled(points, np.full_like(points, column.spread))
    rarity = column.predictor.seen(Mixtures(np.ones_like(points), *working)).weight
    return points[least * rarity <= rarity.min()][[0, -1]]


def _by_likelihood(
    cut: Cut,
    space: Space,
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
    space = replace(
        space, weight_concentration=number("weight_concentration", weight_concentration, least=1, most=1e6)
    )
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
    summit, bic = most_likely(cut, space, k, restarts, np.random.default_rng(seed))
    components, notes = summit.components, _edge_notes(space, summit.components)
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
    if not problem.outline.side and (summit.components.spread[is_learned] < 1.001 * space.least_spread).any():
        notes.append(
            f"A spread stopped at its lower limit, {space.least_spread * problem.unit:.3g}. That "
            "component sits on a few rows or on tied values. Try a lower k, sd='shared', rounded or least_sd."
        )
    bic_by_k = {size: value - 2 * problem.log_constant for size, value in bic.items()}
    return components, {"converged": summit.converged, "bic_by_k": bic_by_k}, notes


def _nonparametric(cut: Cut, space: Space) -> Found:
    if np.isnan(space.fixed(len(space.known))).any():
        raise ValueError(
            "The NPMLE needs every parameter of a known component. Give them, or use method='em'."
        )
    components, gradient = npmle(cut, space)
    fields = {"converged": gradient <= 1 + PROMISED, "gradient": gradient}
    return components, fields, _edge_notes(space, components)


def _edge_notes(space: Space, components: Components) -> list[str]:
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


def _by_moments(
    cut: Cut,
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
    values = to_working(kernel, rows.lower)

    def matched(**choices: int) -> Components:
        found = denoised_moments(values, k, sd, counts=rows.counts, bounds=bounds, seed=seed, **choices)
        location = (found.atoms - problem.centre) / problem.unit
        return Components(found.weights, location, np.full(found.k, found.sd / problem.unit))

    components = matched(**options)
    if not options and problem.n <= _FEW_FOR_MOMENTS:
        # A few rows far from the rest say so little about high moments that matching those can drop them.
        components = max(components, matched(extra_moments=0), key=lambda c: cut.log_likelihood(c, 1e-3))
    size = len(components.weight)
    notes = [f"The moments need only {counted(size, 'component')}."] * (size < k)
    return components, {"converged": True}, notes
