"""The posterior for one column under a kernel that has further parameters."""

import math
from dataclasses import replace

import numpy as np

from unmix.data.problem import Problem
from unmix.models.column import ColumnModel, likelihood_offset, response_of, shape_kinds
from unmix.models.weight_predictors import WeightPredictors
from unmix.priors.components import FIXED, OWN, SHARED, ColumnPrior, component_prior
from unmix.priors.one_column import Prior, UniformMeans
from unmix.samplers.diagnostics import Diagnostics
from unmix.samplers.driver import Block, Run
from unmix.samplers.reversible_jump.chain import sample_mixture
from unmix.samplers.reversible_jump.likelihood import likelihood_of
from unmix.samplers.reversible_jump.search import Search
from unmix.samplers.reversible_jump.state import Model

_BINS = 150
_WATCHED = ("k", "log_likelihood", "mean_location", "mean_log_spread")


def family_model(column: ColumnModel, prior: Prior) -> Model:
    """Of `prior`, this takes what the user may have set. The column sets the other laws."""
    kernel, priors, response = column.response.kernel, column.priors(), column.response
    kinds = [OWN, SHARED if prior.shared_spread else OWN]
    kinds += shape_kinds(kernel)
    if isinstance(bounds := prior.locations, UniformMeans):
        priors[0] = replace(
            priors[0], centre=(bounds.low + bounds.high) / 2, reach=(bounds.high - bounds.low) / 2
        )
    if prior.location is not None:
        priors[0], kinds[0] = ColumnPrior(prior.location), FIXED
    if isinstance(prior.spreads, float):
        priors[1], kinds[1], response = (
            ColumnPrior(math.log(prior.spreads)),
            FIXED,
            response._replace(floor=0.0),
        )
    log_p_k, structures = prior.k.log_pmf(column.n), {tuple(kinds): 1.0}
    return Model(
        likelihood_of([response]), component_prior(log_p_k, prior.weight_concentration, priors, structures)
    )


def sample_family(
    problem: Problem, prior: Prior, power: float, run: Run, weights: WeightPredictors | None = None
) -> tuple[Block, Diagnostics] | None:
    """Draws as the other samplers for one column give them, and `raw_NAME` for each further parameter.

    None if those samplers will do, since there is no such parameter and the `weights` would not help.
    """
    column = ColumnModel(response_of(problem, _BINS))
    model = family_model(column, prior)
    search = Search(model.with_power(power), column.seeds(), np.random.default_rng(0), deadline=run.deadline)
    search.explore(column.starts())
    joint = weights.sample(column.response.rows, search, _summaries, _WATCHED, run) if weights else None
    if not (joint or problem.kernel.parameters):
        return None
    draws, diagnostics = joint or sample_posterior(search, run)
    theta, size = draws["theta"][:, :, 1:], draws["size"][:, :, 1:]
    weight = np.exp(theta[..., 0])
    return {
        "k": draws["k"],
        "occupied": np.count_nonzero(size > 0, axis=2),
        "log_likelihood": draws["log_likelihood"] + likelihood_offset(problem, column.response),
        "log_prior": draws["log_prior"],
        "weight": weight / np.nansum(weight, axis=2, keepdims=True),
        "location": theta[..., 1],
        "spread": np.hypot(np.exp(theta[..., 2]), model.likelihood.terms["floor"][0]),
        "size": size,
        **{f"raw_{p.name}": theta[..., 3 + a] for a, p in enumerate(problem.kernel.parameters)},
    }, diagnostics


def sample_posterior(search: Search, run: Run) -> tuple[Block, Diagnostics]:
    """For any model whose components start with a location and a log spread, and are counted as they are."""
    return sample_mixture(search, _summaries, _WATCHED, run)


def _summaries(block: Block) -> Block:
    theta = block["theta"][:, 1:]
    weight = np.exp(theta[..., 0])
    weight /= np.nansum(weight, axis=1, keepdims=True)
    location, log_spread = (np.nansum(weight * theta[..., a], axis=1) for a in (1, 2))
    return {"k": block["components"], "mean_location": location, "mean_log_spread": log_spread}
