"""The posterior of the populations in one column."""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.special import ndtri

from unmix.data.problem import Problem
from unmix.families.auto import Transfer, quantiles
from unmix.models.column import likelihood_offset, unheaped_response_of
from unmix.models.populations.choosing import choose
from unmix.models.populations.fusing import LEAST_ROWS, STRAY
from unmix.models.populations.model import PopulationModel
from unmix.models.populations.strays import pooled
from unmix.models.weight_predictors import WeightPredictors
from unmix.numerics.arrays import Array
from unmix.numerics.gauss_rules import normal_rule
from unmix.priors.on_k import KPrior
from unmix.priors.recorded import Laws, recorded
from unmix.samplers.diagnostics import Diagnostics
from unmix.samplers.driver import Block, Run
from unmix.samplers.reversible_jump.chain import sample_mixture
from unmix.samplers.reversible_jump.state import Model

_BINS = 40
_WATCHED = ("k", "log_likelihood", "mean_location", "mean_log_spread")
_SCORES, _SCORE_WEIGHTS = normal_rule(10)
_LEAST_SAMPLE = 100  # rows; a tail is followed as far as so many would reach
_BEYOND = 0.5  # of the rows' range, past which a tail adds no more to a mean or an sd


class Populations(NamedTuple):
    """`kernel` maps from the user's units, and `error` is a typical row's on its working scale."""

    kernel: Transfer
    error: float
    prior_k: KPrior
    priors: Laws
    power: float
    design_effect: float
    draws: Block
    diagnostics: Diagnostics


def sample_populations(
    problem: Problem,
    prior_k_for: Callable[[float], KPrior],
    concentration: float,
    shared_spread: bool,
    power: float | None,
    heaped: bool,
    run: Run,
    weights: WeightPredictors | None = None,
    model: Callable[..., PopulationModel] = PopulationModel,
) -> Populations:
    """`prior_k_for` gives the prior for a number of rows. A fixed k makes each component a population."""

    def build(scale: PopulationModel, power: float) -> Model:
        log_p_k = prior_k_for(power * problem.n).log_pmf(problem.n)
        return scale.model(log_p_k, concentration, shared_spread).with_power(power)

    response, design_effect = unheaped_response_of(problem, _BINS, heaped)
    are_fused = prior_k_for(problem.n).family != "fixed"
    standard = model(response, problem.centre, problem.unit, are_fused, 1 / design_effect)
    scale, search = choose(standard, build, power, run.deadline)

    def summarise(block: Block) -> Block:
        labels, hills = scale.populations(block["theta"][:, 1:], block["size"][:, 1:])
        shares = hills.weight / hills.weight.sum(axis=1, keepdims=True)
        return {
            "population": labels.astype(float),
            "k": np.count_nonzero(shares, axis=1),
            "mean_location": (shares * hills.mean).sum(axis=1),
            "mean_log_spread": (shares * np.log(np.hypot(hills.sd, scale.error) + (shares == 0))).sum(axis=1),
        }

    joint = weights.sample(response.rows, search, summarise, _WATCHED, run) if weights else None
    drawn, diagnostics = joint or sample_mixture(search, summarise, _WATCHED, run)
    drawn["log_likelihood"] = (
        drawn["log_likelihood"]
        + scale.log_jacobian
        + likelihood_offset(problem, response)
        + problem.log_constant
    )
    kernel, (centre, unit) = scale.kernel, (0.0, 1.0) if scale.kernel.unit else (problem.centre, problem.unit)
    if kernel.unit:
        kernel = replace(
            kernel, origin=problem.centre + problem.unit * kernel.origin, unit=problem.unit * kernel.unit
        )
    draws = _described(scale, standard, {name: a.reshape(-1, *a.shape[2:]) for name, a in drawn.items()})
    for prefix in ("", "component_"):
        draws[f"{prefix}location"] = centre + unit * draws[f"{prefix}location"]
        draws[f"{prefix}spread"] *= unit
    draws = {name: array.reshape(*drawn["k"].shape, *array.shape[1:]) for name, array in draws.items()}
    power = search.model.likelihood.power
    prior_k = prior_k_for(power * problem.n)
    names = ["location", "log spread", *(parameter.name for parameter in kernel.parameters)]
    priors = recorded(dict(zip(names, scale.priors(LEAST_ROWS), strict=True)), centre, unit)
    return Populations(kernel, unit * scale.error, prior_k, priors, power, design_effect, draws, diagnostics)


def _described(scale: PopulationModel, standard: PopulationModel, drawn: Block) -> Block:
    """The populations of each draw, in order of their means; and its components, after the strays'."""
    theta, size = drawn["theta"][:, 1:], drawn["size"][:, 1:]
    labels = np.nan_to_num(drawn["population"], nan=STRAY).astype(np.int64)
    weight, location, spread = np.exp(theta[..., 0]), theta[..., 1], scale.spreads(theta)
    working, rows = (
        pooled(labels, weight, location, spread),
        pooled(labels, size + 1e-300, location, spread).weight,
    )
    moments = pooled(labels, weight, *_moments(scale, standard, theta, size))
    order = np.argsort(np.where(moments.weight > 0, moments.mean, np.inf), axis=1)
    ranks = np.take_along_axis(np.argsort(order, axis=1), labels, axis=1)

    def in_order(values: Array) -> Array:
        values = np.where(moments.weight > 0, values, np.nan)
        return np.take_along_axis(values, order[:, : drawn["k"].max()], axis=1)

    strays = np.repeat(scale.strays[np.newaxis], len(theta), axis=0)
    strays[..., 0] += drawn["theta"][:, :1, 0]
    curves = np.hstack([strays, theta])
    weights = np.exp(curves[..., 0])
    population = np.hstack([np.full(strays.shape[:2], STRAY), np.where(labels == STRAY, STRAY, ranks)])
    return {
        **{name: drawn[name] for name in ("k", "log_likelihood", "log_prior", "components", "structure")},
        "occupied": np.count_nonzero(rows > 1e-200, axis=1),
        "weight": in_order(moments.weight / moments.weight.sum(axis=1, keepdims=True)),
        "mean": standard.centre + standard.unit * in_order(moments.mean),
        "sd": standard.unit * in_order(moments.sd),
        "location": in_order(working.mean),
        "spread": in_order(working.sd),
        "size": in_order(np.where(rows > 1e-200, rows, 0.0)),
        "strays": np.minimum(
            (drawn["size"][:, 0] + np.nansum(size * (labels == STRAY), axis=1)) / scale.n, 1
        ),
        "component_population": population,
        "component_weight": weights / np.nansum(weights, axis=1, keepdims=True),
        "component_location": curves[..., 1],
        "component_spread": scale.spreads(curves),
        **{f"component_raw_{p.name}": curves[..., 3 + a] for a, p in enumerate(Transfer.parameters)},
    }


def _moments(
    scale: PopulationModel, standard: PopulationModel, theta: Array, size: Array
) -> tuple[Array, Array]:
    """Each component's mean and sd on the standard scale, by Gauss-Hermite quadrature over its latent normal.

    A heavy tail on a log scale has no mean, so each is cut off where the component's rows would end, and
    well past all the rows unless it was unseen.
    """
    mean, sd = theta[..., 1].copy(), scale.spreads(theta)
    is_bent = ~np.isnan(mean) & (theta[..., 3:].any(axis=2) | bool(scale.kernel.unit))
    furthest = -ndtri(1 / (4 * np.maximum(size[is_bent, np.newaxis], _LEAST_SAMPLE)))
    values = quantiles(theta[is_bent][:, 3:].copy(), np.clip(_SCORES, -furthest, furthest))
    values = scale.kernel.from_working(mean[is_bent, np.newaxis] + sd[is_bent, np.newaxis] * values)
    _, rows, window, _ = standard.response
    ends = np.array([rows.lower.min(), rows.upper.max()]) + _BEYOND * np.ptp(rows.middle) * np.array([-1, 1])
    values = np.clip(values, *np.where(np.isfinite(window), [-np.inf, np.inf], ends))
    if scale.kernel.unit:  # nothing unseen lies below the origin of a log
        values = np.maximum(values, min(scale.kernel.origin, rows.middle.min()))
    mean[is_bent] = values @ _SCORE_WEIGHTS
    sd[is_bent] = np.sqrt(np.square(values - mean[is_bent, np.newaxis]) @ _SCORE_WEIGHTS)
    return mean, sd
