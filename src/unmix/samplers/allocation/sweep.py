"""The compiled loop that Python calls."""

import numpy as np
from numpy.random import Generator

from unmix.numerics.arrays import Array
from unmix.numerics.compiling import compiled, inner
from unmix.numerics.memory import floats
from unmix.numerics.vectormath import vlog
from unmix.priors.one_column import log_prior
from unmix.priors.partitions import draw_k
from unmix.priors.state import copy_state
from unmix.samplers.allocation.base_measure import draw_component, draw_hyperparameters
from unmix.samplers.allocation.clusters import score_rows
from unmix.samplers.allocation.gibbs_scan import make_relative, scan, tabulate
from unmix.samplers.allocation.random_walk import walk
from unmix.samplers.allocation.records import AllocationRecord, chain_at
from unmix.samplers.allocation.split_merge import split_or_merge
from unmix.samplers.marginal.draws import write_draw
from unmix.samplers.scoring.grid import DENSITY, MIX, OFFSET, column


@compiled
def run_sweeps(
    address: int, rng: np.random.Generator, thin: int, k_given_t: Array, figures: Array, parts: Array
) -> None:
    """Fill the arrays of `block_of` with every `thin`-th state."""
    chain = chain_at(address)
    mixture = chain.trial
    for draw in range(figures.shape[1]):
        for sweep in range(thin):
            for _ in range(chain.splits):
                split_or_merge(chain, rng)
            walk(chain, rng)
            draw_hyperparameters(chain.base, chain.now, rng)
            tabulate(chain)
            if sweep == thin - 1:  # here the table serves the draw as well as the scan
                _complete(chain, draw_k(k_given_t, chain.now.k, rng.random()), rng)
                for j in range(mixture.k):
                    chain.running[j] = chain.size[mixture.slot[j]]
                write_draw(figures, parts, draw, chain.kernel, mixture, chain.running)
            for _ in range(chain.scans):
                scan(chain, rng)


@inner
def _complete(chain: AllocationRecord, k: int, rng: Generator) -> None:
    """Make `chain.trial` a mixture of `k` components: add empty ones to the clusters, and draw weights."""
    mixture, rows, total = chain.trial, chain.rows, 0.0
    copy_state(chain.now, mixture)
    mix, own = floats(column(rows, MIX)), floats(column(rows, OFFSET))
    for i in range(rows.size):
        mix[i] = 0.0
    for j in range(k):
        if j >= chain.now.k:
            mixture.location[j], mixture.log_spread[j] = draw_component(chain.base, mixture, rng)
            mixture.slot[j] = chain.free[0]
            score_rows(chain, rows, mixture.slot[j], mixture.location[j], mixture.log_spread[j])
            make_relative(chain, mixture.slot[j])
        weight = max(rng.standard_gamma(chain.size[mixture.slot[j]] + chain.offset), 1e-280)
        density = floats(column(rows, DENSITY + mixture.slot[j]))
        for i in range(rows.size):
            mix[i] += weight * density[i]
        mixture.weight[j] = weight
        total += weight
    for j in range(k):
        mixture.weight[j] /= total
    log_likelihood = -rows.size * vlog(total)
    for i in range(rows.size):
        log_likelihood += vlog(mix[i]) + own[i]
    mixture.k, mixture.log_likelihood = k, log_likelihood
    mixture.log_prior = log_prior(chain.base.prior, mixture)
