"""How often each candidate for the default priors finds the true k, and what its intervals cover.

`benchmarks.coverage` has the harder cases: very unequal spreads, censoring, truncation and many groups.
"""

import argparse
from dataclasses import replace

import numpy as np

from unmix.api.column import read_column
from unmix.api.priors import choose_prior
from unmix.api.univariate import fit_column
from unmix.samplers.driver import Run

SIZES = (50, 300, 2000, 20_000, 100_000)


def truth(kind, rng):
    """Weights, means and sds of one kind of mixture."""
    k = {"one": 1, "apart, k = 2..6": rng.integers(2, 7), "overlapping, k = 2..4": rng.integers(2, 5)}.get(
        kind, 3
    )
    weights, sds = rng.dirichlet(np.full(k, 10)), np.exp(rng.normal(0, rng.choice([0, 0.3]), k))
    gap = 2.5 if kind.startswith("overlapping") else 4.5
    if kind == "one weak of 3":
        weights[rng.integers(k)] = 0.03
    if kind == "unequal spreads":
        sds = rng.permutation([0.2, 1, 4])
        gap = 2.5
    return weights / weights.sum(), np.cumsum(gap * (sds + np.roll(sds, 1)) / 2), sds


KINDS = ("one", "apart, k = 2..6", "overlapping, k = 2..4", "one weak of 3", "unequal spreads")


def wider_means(prior):
    return replace(prior, locations=replace(prior.locations, sd=2 * prior.locations.sd))


def unpooled_spreads(prior):
    return replace(prior, spreads=replace(prior.spreads, scatters=(1.0,) * 6))


CANDIDATES = {
    "default": ({}, None),
    "`poisson:1`": ({"prior_k": "poisson:1"}, None),
    "`geometric:0.3`": ({"prior_k": "geometric:0.3"}, None),
    "`ohn-lin`": ({"prior_k": "ohn-lin"}, None),
    "means twice as wide": ({}, wider_means),
    "spreads not pooled": ({}, unpooled_spreads),
    "`richardson-green`": ({"prior": "richardson-green"}, None),
}


def outcome(kind, n, repeat, options, change):
    """Whether k is right, its probability, and whether each true parameter is in its 90% interval."""
    rng = np.random.default_rng([KINDS.index(kind), n, repeat])
    weights, means, sds = truth(kind, rng)
    chosen = rng.choice(len(weights), n, p=weights)
    column = read_column(rng.normal(means[chosen], sds[chosen]), kernel="normal")
    prior = choose_prior(column, **options)
    run = Run(ess=200, seed=repeat, effort=0.05, threads=1, progress=False)
    fit = fit_column(column, (), change(prior) if change else prior, 1.0, run, {})
    covered = []
    if fit.k == len(weights):
        for component, *true in zip(fit.components, weights, means, sds, strict=True):
            for name, value in list(zip(("weight", "mean", "sd"), true, strict=True))[fit.k == 1 :]:
                covered.append(component[f"{name}_interval"][0] <= value <= component[f"{name}_interval"][1])
    return fit.k == len(weights), fit.p_k.get(len(weights), 0.0), covered


def row(label, cells):
    texts = [f"{np.mean([o[0] for o in cell]):.0%} ({np.mean([o[1] for o in cell]):.2f})" for cell in cells]
    coverage = np.mean([hit for cell in cells for o in cell for hit in o[2]])
    print(f"| {label} | {' | '.join(texts)} | {coverage:.0%} |", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--repeats", type=int, default=20)
    parser.add_argument("--only-default", action="store_true")
    arguments = parser.parse_args()
    repeats = range(arguments.repeats)
    header = f"| | {' | '.join(f'n = {n:,}' for n in SIZES)} | coverage |\n" + "|---" * (len(SIZES) + 2) + "|"
    print(header)
    results = {}
    for name, candidate in list(CANDIDATES.items())[: 1 if arguments.only_default else None]:
        results[name] = {
            kind: [[outcome(kind, n, r, *candidate) for r in repeats] for n in SIZES] for kind in KINDS
        }
        row(
            name, [[o for cell in cells for o in cell] for cells in zip(*results[name].values(), strict=True)]
        )
    print("\nThe default, by kind of mixture:\n\n" + header)
    for kind, cells in results["default"].items():
        row(kind, cells)


if __name__ == "__main__":
    main()
