"""Simulation-based calibration (Talts et al. 2018) of the reversible-jump sampler, on learned shapes.

Each trial draws components, a structure and strays from a fixed prior, and rows from them. The rows are
binned, searched for modes and sampled as in a default fit, and the truth is ranked among the draws.
"""

import argparse
import functools
import sys
from pathlib import Path

import numpy as np

from benchmarks.ranks import RANKED, print_ranks, ranks_of
from unmix.data.grouped import grouped
from unmix.data.sketch import Stratum
from unmix.models.column import ColumnModel
from unmix.samplers.driver import Run
from unmix.samplers.reversible_jump.chain import sample_mixture
from unmix.samplers.reversible_jump.likelihood import Response
from unmix.samplers.reversible_jump.search import Search

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from jump_models import KERNEL, as_mixtures, model_for, prior_draws, simulate

QUANTITIES = ("k", "structure", "strays", "heaviest weight", "its location", "its spread", "its skew")


def quantities(k, structure, theta):
    weight, location, spread, shape = as_mixtures(theta)
    at = np.arange(len(weight)), 1 + np.nanargmax(weight[:, 1:], axis=1)
    return np.array([k, structure, weight[:, 0], weight[at], location[at], spread[at], shape[at][:, 0]])


def trial(n, seed):
    """The truth's rank in each quantity, with ties broken at random, and whether the run converged."""
    rng = np.random.default_rng([n, seed])
    truth = prior_draws(1, rng)
    rows = grouped([Stratum(simulate(truth[2], n, rng)[0])], 40, 0.0).rows
    column = ColumnModel(Response(KERNEL, rows))
    search = Search(model_for(rows.lower, rows.upper, counts=rows.counts), column.seeds(), rng)
    search.explore(column.starts(2.5))
    run = Run(ess=150, seed=seed, effort=0.1, threads=1, progress=False)
    draws, diagnostics = sample_mixture(search, lambda _: {}, ("components", "log_likelihood"), run)
    chosen = np.linspace(0, draws["components"].size - 1, RANKED).astype(int)
    k, structure, theta = (
        draws[name].reshape(-1, *draws[name].shape[2:])[chosen]
        for name in ("components", "structure", "theta")
    )
    theta[np.isnan(theta[..., 0])] = [-np.inf, 0, 0, 0, 0, 0]
    return ranks_of(quantities(*truth), quantities(k, structure, theta), rng), diagnostics.converged


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=100)
    trials = parser.parse_args().trials
    print_ranks({f"{n:,} rows": functools.partial(trial, n) for n in (60, 1000, 50_000)}, QUANTITIES, trials)


if __name__ == "__main__":
    main()
