"""`unmix.estimate` for angles, for counts in several columns, and for tables with categories."""

from typing import Any

import numpy as np
from scipy.special import softmax

from unmix.api.column import read_column
from unmix.api.indicators import IndicatorTable, read_indicators
from unmix.api.latent_class import subject
from unmix.api.options import left_over
from unmix.api.row_weights import weights_notes
from unmix.estimators.general import RESTARTS, maximum_likelihood
from unmix.models.latent_class.indicators import parts_of
from unmix.priors.on_k import choose_k_prior
from unmix.results.latent_class.estimate import LatentClassEstimate
from unmix.results.likelihood_estimate import UNCONVERGED_NOTE


def estimate_classes(
    table: IndicatorTable, method: str, seed: int, options: dict[str, Any], data: dict[str, Any]
) -> LatentClassEstimate:
    """`options` are those of the method that were given, and `data` the arguments that describe the rows."""
    refused = [f"method='{method}'"] * (method != "em") + sorted(options.keys() - {"k", "restarts"})
    if refused := refused + left_over(read_column, data, read_indicators):
        raise ValueError(f"{refused[0]} cannot be combined with {subject(table)}. Leave it out.")
    model, k, rng = table.model, options.get("k"), np.random.default_rng(seed)
    restarts, n = options.get("restarts", RESTARTS), model.rows.n
    log_p_k = choose_k_prior(None, k, n).log_pmf(n)
    best, figures = maximum_likelihood(
        model.model(log_p_k, 1.0), [model.start()], model.seeds(rng), rng, restarts, model.log_jacobian
    )
    means = [
        indicator.describe(theta)["mean"]
        for indicator, theta in parts_of(model.indicators, best.theta[1:, 1:])
    ]
    theta = best.theta[1:][np.lexsort(means[::-1])]
    return LatentClassEstimate(
        n=n,
        rows_skipped=int(np.count_nonzero(~model.rows.has_value)),
        columns=table.names,
        weights=softmax(theta[:, 0]),
        theta=theta[:, 1:],
        settings=table.settings | options | {"seed": seed},
        notes=(*table.notes, *weights_notes(table.settings), *[UNCONVERGED_NOTE] * (not best.converged)),
        indicators=model.indicators,
        rows=model.rows,
        **figures,
    )
