"""The ranks of simulation-based calibration, and their table."""

import sys

import numpy as np
from scipy import stats

RANKED = 99
"""Draws among which the truth is ranked."""


def ranks_of(true, drawn, rng):
    """For quantities x 1 and quantities x draws. Ties are broken at random."""
    tied = np.isclose(drawn, true, rtol=1e-12, atol=0)
    return ((drawn < true) & ~tied).sum(axis=1) + rng.integers(tied.sum(axis=1) + 1)


def print_ranks(jobs, quantities, trials):
    """Each job takes a seed, and gives ranks and whether it converged. Exits with 1 if any are uneven."""
    print("Each cell: the share of 90% intervals that cover (p-value of uniform ranks)\n")
    print(f"| | {' | '.join(quantities)} | converged |\n" + "|---" * (len(quantities) + 2) + "|")
    p_values, bins = [], 10 if trials >= 200 else 5
    for name, job in jobs.items():
        ranks, converged = zip(*map(job, range(trials)), strict=True)
        cells = []
        for column in np.transpose(ranks):
            p_values.append(
                stats.chisquare(np.bincount(column * bins // (RANKED + 1), minlength=bins)).pvalue
            )
            cells.append(f"{np.mean((column >= 5) & (column < 95)):.0%} ({p_values[-1]:.2f})")
        print(f"| {name} | {' | '.join(cells)} | {sum(converged)} of {trials} |", flush=True)
    print(f"\nSmallest of {len(p_values)} p-values: {min(p_values):.3f}")
    sys.exit(int(min(p_values) < 0.01 / len(p_values)))
