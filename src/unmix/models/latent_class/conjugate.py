"""Latent classes of unordered categories with Dirichlet priors, for the collapsed sampler.

That sampler moves one row at a time, and the reversible-jump one moves every parameter along a gradient. So
it is much the faster where the rows are few for each parameter, and the slower where they are many.

It needs whole rows, so under a power on the likelihood it takes a smaller table with the same frequencies.
"""

import numpy as np

from unmix.data.categories import flags_of
from unmix.data.herding import herded
from unmix.models.latent_class.indicators import Category
from unmix.models.latent_class.model import ClassModel
from unmix.models.latent_class.sampling import WATCHED
from unmix.numerics.blas import one_blas_thread
from unmix.priors.on_k import KPrior
from unmix.priors.partitions import partition_prior
from unmix.samplers.categories import CategoryChain, answers_of
from unmix.samplers.diagnostics import Diagnostics
from unmix.samplers.driver import Block, Run, run_chains

_ROWS_FOR_PARAMETER = 80  # of one class; about where the two samplers are equally fast
_LEAST_HERDED = 100  # rows, with fewer of which the frequencies are kept too roughly
_WORK_CAP = 12.0  # nominal seconds for each chain


def suits_collapsing(table: ClassModel, power: float) -> bool:
    are_unordered = all(isinstance(each, Category) and not each.is_ordinal for each in table.indicators)
    rows = power * table.rows.n
    can_be_whole = rows >= _LEAST_HERDED if power < 1 else not (table.rows.counts % 1).any()
    return are_unordered and can_be_whole and rows <= _ROWS_FOR_PARAMETER * table.free_probabilities


def sample_conjugate(
    table: ClassModel, prior_k: KPrior, concentration: float, power: float, run: Run
) -> tuple[Block, Diagnostics]:
    """Draws like those of `sample_classes`."""
    indicators = [each for each in table.indicators if isinstance(each, Category)]
    (patterns, counts), levels = table.patterns, table.levels
    if power < 1:
        counts = herded(np.hstack(flags_of(patterns, levels)), counts, round(power * table.rows.n))
    codes = np.repeat(patterns, counts.astype(int), axis=0)
    answers = answers_of(codes, levels, partition_prior(prior_k, len(codes), concentration))
    with one_blas_thread():
        draws, diagnostics = run_chains(
            lambda index, rng: CategoryChain(answers, index % 2 == 1, rng), WATCHED, run, _WORK_CAP
        )
    parts = np.split(draws.pop("probabilities"), answers.starts[1:-1], axis=-1)
    theta = np.concatenate([each.theta_for(part) for each, part in zip(indicators, parts, strict=True)], -1)
    theta[np.isnan(draws["weight"])] = np.nan
    del draws["largest_weight"]
    draws |= {name: draws[name] * (table.rows.n / len(codes)) for name in ("size", "log_likelihood")}
    return draws | {"theta": theta, "occupied": np.count_nonzero(draws["size"] > 0, axis=2)}, diagnostics
