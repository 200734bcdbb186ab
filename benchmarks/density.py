"""Accuracy and coverage of `unmix.density` for one variable: `python -m benchmarks.density`."""

import argparse
import importlib.util
import sys
from collections import defaultdict
from dataclasses import replace

import numpy as np
from scipy.special import softmax
from scipy.stats import gmean

import unmix
from benchmarks import density_shapes as peers
from unmix.latent import tilted
from unmix.latent.centers import UNBOUNDED, as_center
from unmix.latent.kernel_table import fisher_scoring
from unmix.latent.laws import NOISE_PRIOR
from unmix.latent.rows import WeightedRows
from unmix.latent.sampling import sample
from unmix.samplers.driver import Run

SIZES = (200, 1000, 10_000)
KERNELS = {"Scott": peers.scott, "ISJ (KDEpy)": peers.isj, "ISJ (direct)": peers.isj_direct}
QUIET = {"threads": 1, "progress": False}


def one_sample(shape, y, seed, rivals):
    """{estimate: squared Hellinger error}, the 90% band's coverage, and whether the run converged."""
    fit = unmix.density(y, bounds=shape.bounds, ess=200, seed=seed, **QUIET)
    estimates = {"density": fit.pdf} | {name: make(y, shape.bounds) for name, make in KERNELS.items()}
    if "bic" in rivals and importlib.util.find_spec("sklearn"):
        estimates["BIC mixture"] = peers.bic_mixture(y)
    if "fit" in rivals:
        estimates["unmix.fit"] = unmix.fit(y, kernel="normal", ess=100, effort=0.01, seed=seed, **QUIET).pdf
    if "paper" in rivals:
        estimates["paper"] = unmix.density(y, model="paper", ess=100, effort=0.01, seed=seed, **QUIET).pdf
    errors = {name: peers.squared_hellinger(shape.law, pdf) for name, pdf in estimates.items()}
    points = shape.law.ppf((np.arange(50) + 0.5) / 50)
    lower, upper = fit.band(points)
    truth = shape.law.pdf(points)
    return errors, np.mean((lower <= truth) & (truth <= upper)), fit.diagnostics.converged


def prior_coverage(draws, generator):
    """Of 90% bands at n = 300, on densities drawn from a default prior whose frame is fixed beforehand."""
    model = tilted.prepare(
        WeightedRows.of(generator.standard_normal(300)), as_center("normal", UNBOUNDED), UNBOUNDED
    )
    law, prior, covered = replace(model.law, strays=np.empty((3, 0))), model.posterior.prior, []
    for seed in range(draws):
        hyper = generator.normal(prior.mean, prior.sd)
        coefficients = generator.normal(0, np.exp(prior.log_variances(hyper) / 2))[None]
        truth = law.cells(coefficients, generator.choice(len(NOISE_PRIOR), 1, p=softmax(NOISE_PRIOR)), None)
        y, points = truth.sample(300, generator), np.linspace(-2.5, 2.5, 21)
        rows = WeightedRows.of(y)
        laplace = fisher_scoring(rows, law, prior, prior.mean)
        own = model._replace(posterior=tilted.posterior_of(rows, law, prior), laplace=laplace, law=law)
        found, _ = sample(own, [(y[:2], None)], Run(100, seed, 0.01, **QUIET))
        cells = law.cells(
            found["coefficients"].reshape(found["level"].size, -1), found["level"].ravel(), None
        )
        lower, upper = np.quantile(cells.logpdf(points), [0.05, 0.95], axis=0)
        covered.append(np.mean((lower <= truth.logpdf(points)) & (truth.logpdf(points) <= upper)))
    return np.mean(covered), np.std(covered) / np.sqrt(draws)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--samples", type=int, default=5, help="for each shape and size")
    parser.add_argument("--rival-samples", type=int, default=1, help="of them that the slow rivals also fit")
    parser.add_argument("--rivals", nargs="*", default=["bic", "fit"], choices=["bic", "fit", "paper"])
    parser.add_argument("--seed", type=int, default=2024)
    options = parser.parse_args()
    if not importlib.util.find_spec("KDEpy"):
        sys.exit("This benchmark needs KDEpy.")

    print("Squared Hellinger error over that of the best kernel estimate, on the same samples.")
    ratios, coverages, unconverged = defaultdict(list), [], 0
    for place, (name, shape) in enumerate(peers.shapes().items()):
        for size in SIZES:
            results = []
            for turn in range(options.samples):
                y = shape.law.rvs(size, random_state=np.random.default_rng([options.seed, place, size, turn]))
                results.append(one_sample(shape, y, turn, options.rivals * (turn < options.rival_samples)))
            errors, covered, converged = zip(*results, strict=True)
            line = f"{name:25} n={size:<6} H2 {np.mean([each['density'] for each in errors]):.5f}"
            for estimate in (key for key in errors[0] if key not in KERNELS):
                shared = [each for each in errors if estimate in each]
                best = min(sum(each[kernel] for each in shared) for kernel in KERNELS)
                ratios[estimate].append(sum(each[estimate] for each in shared) / best)
                line += f"  {estimate} {ratios[estimate][-1]:4.2f}"
            coverages.append(np.mean(covered))
            unconverged += converged.count(False)
            print(f"{line}  90% band covers {coverages[-1]:.0%}", flush=True)
    for estimate, values in ratios.items():
        by_size = ", ".join(f"{each:.2f}" for each in gmean(np.reshape(values, (-1, len(SIZES)))))
        print(f"{estimate}: geometric mean {gmean(values):.2f} (by size {by_size}), worst {max(values):.2f}")
    print(f"Coverage: mean {np.mean(coverages):.1%}, least {min(coverages):.0%}. Unconverged: {unconverged}.")
    share, error = prior_coverage(150, np.random.default_rng(options.seed))
    print(f"Coverage on 150 draws from the prior: {share:.1%} +- {error:.1%}.")


if __name__ == "__main__":
    main()
