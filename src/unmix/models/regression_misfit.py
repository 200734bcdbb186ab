"""Whether a mixture of regressions needs coarsening, since its lines only patch the residuals' shape."""

import functools
from itertools import groupby, pairwise

import numpy as np

from unmix.models.coarsening import ENDLESS, LEAST_GAIN, WEAK_GAIN, Addition, coarsened_rows, entropy_of
from unmix.models.regression import RegressionModel
from unmix.priors.components import OWN
from unmix.samplers.reversible_jump.modes import Mode, component_likelihoods
from unmix.samplers.reversible_jump.search import Search
from unmix.samplers.reversible_jump.state import Model, workspace

LEAST_ROWS = 150
"""That coarsening leaves."""

_CLEAR_GAIN = 2.0  # times the entropy that a line adds; with less, it is doubtful
_FEW_LINES = 4  # past which any weak one is doubtful too


def rows_for_lines(regression: RegressionModel, model: Model, deadline: float) -> int | None:
    """The `coarsened_rows` of this model of the regression.

    The search has a seed of its own, so that every run on these rows samples from the same model.
    """
    counts, work = model.likelihood.counts[: model.likelihood.rows], workspace(model)
    parameters, rng = int(np.sum(model.prior.kinds[0] == OWN)), np.random.default_rng(0)

    @functools.cache
    def entropy(mode: Mode) -> float:
        joint = mode.shares[:, np.newaxis] * component_likelihoods(model, work, mode.theta[1:])
        return entropy_of((joint / (joint.sum(axis=0) + 1e-300))[:, : len(counts)], counts)

    def additions(most: int) -> list[Addition]:
        """From the best mode for each k, up to so many lines."""
        ranked, added = sorted((m for m in search.modes if m.k <= most), key=lambda m: (m.k, -m.evidence)), []
        for fewer, more in pairwise(next(modes) for _, modes in groupby(ranked, lambda mode: mode.k)):
            if (gain := more.log_likelihood - fewer.log_likelihood) >= LEAST_GAIN * parameters:
                is_doubtful = gain < _CLEAR_GAIN * (entropy(more) - entropy(fewer))
                is_doubtful |= more.k > _FEW_LINES and gain < WEAK_GAIN * parameters
                added.append(Addition(gain / parameters, is_doubtful))
        return added

    def surplus(mode: Mode) -> int:
        """A series that is already endless need not grow."""
        return mode.k * (sum(each.is_doubtful for each in additions(mode.k)) >= ENDLESS)

    search = Search(model, regression.seeds(rng), rng, surplus, deadline)
    search.explore(regression.starts())
    return coarsened_rows(additions(model.most_components), counts.sum(), LEAST_ROWS)
