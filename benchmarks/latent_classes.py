"""Latent classes at 10,000 rows x 20 yes/no columns, beside StepMix if it is installed."""

import argparse
import warnings

import numpy as np
from sklearn.metrics import adjusted_rand_score

import unmix
from benchmarks.timing import timed

WEIGHTS = (0.4, 0.3, 0.2, 0.1)
MOST_CLASSES = 8


def survey(rows, columns, seed):
    """Each class's probability in each column is uniform from 0.1 to 0.9."""
    rng = np.random.default_rng(seed)
    truth, chances = rng.choice(len(WEIGHTS), rows, p=WEIGHTS), rng.uniform(0.1, 0.9, (len(WEIGHTS), columns))
    return (rng.random((rows, columns)) < chances[truth]).astype(float), truth


def posterior(x):
    fit = unmix.fit(x, seed=1, threads=1, progress=False)
    assert fit.diagnostics.converged
    return fit.k, fit.partition().labels


def point_estimate(x):
    found = unmix.estimate(x)
    return found.k, found.partition().labels


def stepmix(x):
    """Its defaults, with one start for each k, and the least BIC."""
    from stepmix.stepmix import StepMix

    options = {"measurement": "binary", "random_state": 1, "progress_bar": 0}
    with warnings.catch_warnings(action="ignore"):
        fits = [StepMix(n_components=k, **options).fit(x) for k in range(1, MOST_CLASSES + 1)]
    best = min(fits, key=lambda fit: fit.bic(x))
    return best.n_components, best.predict(x)


def main():
    methods = {"fit": posterior, "estimate": point_estimate, "stepmix": stepmix}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("methods", nargs="*", default=list(methods))
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    x, truth = survey(10_000, 20, arguments.seed)
    posterior(x[:50, :3])  # loads the compiled code
    print("| Method | k | ARI | CPU s |\n|---|---|---|---|")
    for name in arguments.methods:
        try:
            (k, labels), seconds = timed(methods[name], x)
        except ImportError:
            continue
        print(f"| {name} | {k} | {adjusted_rand_score(truth, labels):.3f} | {seconds:.1f} |", flush=True)


if __name__ == "__main__":
    main()
