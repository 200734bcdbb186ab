"""Simulation-based calibration (Talts et al. 2018) of the sampler of Student curves and strays.

Each trial draws curves from a fixed prior and rows from them, and ranks the truth among posterior draws. If
the sampler is right, the ranks are uniform. Fusing is a function of each draw, so it needs no such check.
"""

import argparse
import sys
from pathlib import Path

import numpy as np
from scipy import stats

from unmix.data.table import StandardTable
from unmix.numerics.multinormal import MISSING
from unmix.priors.multinormal import component_prior, mean_prior, with_strays
from unmix.priors.on_k import parse_k_prior
from unmix.samplers.multivariate.chain import FIRST_CLUSTERS, ColumnsChain
from unmix.samplers.multivariate.state import STRAY

sys.path += [str(Path(__file__).parents[1] / folder) for folder in ("tests", "tests/multivariate")]
from test_invariance import SPREAD, D, draw_prior, draw_rows

QUANTITIES = ("clusters", "strays", "df", "pooling", "largest size", "its mean", "its spread")
RANKED, THIN, BINS = 99, 20, 10


def quantities(label, means, whiteners, pooling, df):
    sizes = np.bincount(label[label >= 0])
    j = np.lexsort((means[: len(sizes), 0], sizes))[-1]
    return len(sizes), np.sum(label == STRAY), df, pooling, sizes[j], means[j, 0], -whiteners[j, 0, 0]


def trial(n, noisy, seed):
    """The truth's rank in each quantity, with ties broken at random."""
    rng, zeros, prior_k = np.random.default_rng([n, seed]), np.zeros(D), parse_k_prior("poisson:1", n)
    prior = with_strays(component_prior(SPREAD, zeros, n, "adaptive"), is_student=True)
    prior = prior._replace(mean=mean_prior(4 * SPREAD, 1e-300, 1e-300, 1.0))
    noise = rng.choice([0, 0.3, MISSING], (n, D), p=[0.45, 0.5, 0.05]) if noisy else None
    label, means, whiteners, latent, _, pooling, df = draw_prior(rng, prior, prior_k, n)
    observed = draw_rows(rng, noise, label, means, whiteners, latent)[1]
    table = StandardTable(observed, noise, zeros, np.ones(D), SPREAD, zeros, zeros, ())
    chain, drawn = ColumnsChain(table, prior, prior_k, 1.0, FIRST_CLUSTERS[seed % 2], rng), []
    for _ in chain.warm_up():
        pass
    for _ in range(RANKED):
        chain.run(1, THIN)
        state = chain.clusters
        drawn.append(quantities(chain.rows.label, state.mean, state.whitener, state.pooling[0], state.df[0]))
    true, drawn = np.array(quantities(label, means, whiteners, pooling, df)), np.array(drawn)
    return (drawn < true).sum(axis=0) + rng.integers((drawn == true).sum(axis=0) + 1)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=200)
    trials, p_values = parser.parse_args().trials, []
    print("Each cell: the share of 90% intervals that cover (p-value of uniform ranks)\n")
    print(f"| rows | {' | '.join(QUANTITIES)} |\n" + "|---" * (len(QUANTITIES) + 1) + "|")
    for n, noisy in ((60, False), (30, True)):
        cells = []
        for ranks in np.transpose([trial(n, noisy, seed) for seed in range(trials)]):
            p_values.append(stats.chisquare(np.bincount(ranks * BINS // (RANKED + 1), minlength=BINS)).pvalue)
            cells.append(f"{np.mean((ranks >= 5) & (ranks < 95)):.0%} ({p_values[-1]:.2f})")
        print(f"| {n}{', with errors and gaps' * noisy} | {' | '.join(cells)} |", flush=True)
    sys.exit(int(min(p_values) < 0.01 / len(p_values)))


if __name__ == "__main__":
    main()
