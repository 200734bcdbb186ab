"""Simulation-based calibration (Talts et al. 2018) of the one-column sampler.

Each trial draws a mixture from a fixed prior and rows from it, and ranks the truth among posterior
draws. If the sampler is right, the ranks are uniform and 90% intervals cover 90%.
"""

import argparse
import functools
import sys
from pathlib import Path

import numpy as np
from scipy import stats

from benchmarks.ranks import RANKED, print_ranks, ranks_of
from unmix.samplers.driver import Run
from unmix.samplers.marginal.chain import sample_marginal

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from marginal_models import PRIORS, draw_mixture, draw_rows, fixed_problem

QUANTITIES = ("k", "heaviest weight", "its mean", "its sd", "mean of all", "density at 0")


def quantities(weight, mean, sd):
    """Each of QUANTITIES, for arrays of mixtures x components that are padded with NaN."""
    at = np.arange(len(weight)), np.nanargmax(weight, axis=1)
    density = np.nansum(weight * stats.norm.pdf(0, mean, sd), axis=1)
    return np.array(
        [(weight > 0).sum(axis=1), weight[at], mean[at], sd[at], np.nansum(weight * mean, axis=1), density]
    )


def trial(prior, n, seed):
    """The truth's rank in each quantity, with ties broken at random, and whether the run converged."""
    rng = np.random.default_rng([n, seed])
    weights, means, log_sds = truth = draw_mixture(prior, rng)
    run = Run(ess=300, seed=seed, threads=1, progress=False)
    draws, diagnostics = sample_marginal(fixed_problem(draw_rows(truth, n, rng)), prior, 1.0, run)
    chosen = np.linspace(0, draws["k"].size - 1, RANKED).astype(int)
    drawn = quantities(
        *(draws[name].reshape(draws["k"].size, -1)[chosen] for name in ("weight", "location", "spread"))
    )
    true = quantities(weights[np.newaxis], means[np.newaxis], np.exp(log_sds)[np.newaxis])
    return ranks_of(true, drawn, rng), diagnostics.converged


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=300)
    trials = parser.parse_args().trials
    cases = [
        ("own", 50),
        ("own", 2000),
        ("own", 100_000),
        ("gamma", 200),
        ("shared", 20_000),
        ("known", 2000),
    ]
    jobs = {f"{name} spreads, {n:,} rows": functools.partial(trial, PRIORS[name], n) for name, n in cases}
    print_ranks(jobs, QUANTITIES, trials)


if __name__ == "__main__":
    main()
