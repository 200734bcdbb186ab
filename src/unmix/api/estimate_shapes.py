"""`unmix.estimate` under a kernel that has further parameters."""

from typing import Any

import numpy as np

from unmix.api.column import Column
from unmix.api.priors import choose_prior
from unmix.api.samplers import check_further_parameters
from unmix.estimators.em import MOST_BY_BIC
from unmix.estimators.general import RESTARTS, maximum_likelihood
from unmix.models.column import ColumnModel, likelihood_offset, response_of
from unmix.models.family import family_model

_BINS = 2000


def with_shapes(
    column: Column, method: str, bounds: Any, seed: int, options: dict[str, Any]
) -> dict[str, Any]:
    """The fields of an `Estimate` that depend on the mixture found."""
    problem, k = column.problem, options.get("k")
    if problem.kernel.name == "auto":
        raise ValueError("estimate needs a named kernel, such as 'normal'. For kernel='auto', use fit.")
    if refused := [f"method='{method}'"] * (method != "em") + sorted(options.keys() - {"k", "restarts"}):
        raise ValueError(
            f"{refused[0]} cannot be combined with a {problem.kernel.name} kernel that learns its shape. "
            "Leave it out."
        )
    prior = choose_prior(column, k=k, prior_k=None if k else f"uniform:{MOST_BY_BIC}", bounds=bounds)
    check_further_parameters(None, column, prior)
    rows, restarts = ColumnModel(response_of(problem, _BINS)), options.get("restarts", RESTARTS)
    model, rng = family_model(rows, prior), np.random.default_rng(seed)
    offset = likelihood_offset(problem, rows.response) + problem.log_constant
    best, figures = maximum_likelihood(model, rows.starts(), rows.seeds(), rng, restarts, offset)
    theta = best.theta[1:]
    spread = np.hypot(np.exp(theta[:, 2]), model.likelihood.terms["floor"][0])
    working = column.parameters(theta[:, 1], spread, *theta[:, 3:].T)
    return figures | {
        "weights": np.exp(theta[:, 0] - np.logaddexp.reduce(theta[:, 0])),
        "locations": working["location"],
        "spreads": working["spread"],
        "shapes": theta[:, 3:],
    }
