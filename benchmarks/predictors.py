"""A mixture of regressions beside flexmix, and many samples beside their pooled fit."""

import argparse
import resource
import subprocess
import tempfile
from pathlib import Path

import numpy as np

import unmix
from benchmarks.timing import timed

RUN = {"threads": 1, "progress": False}
LINES = np.array([[0.0, 1.0], [3.0, -1.0], [6.0, 0.5], [-4.0, 0.0]])
FLEXMIX = """
suppressMessages(library(flexmix))
arguments <- commandArgs(TRUE)
rows <- read.csv(arguments[1])
set.seed(as.integer(arguments[2]))
spent <- system.time(fits <- stepFlexmix(y ~ x, data = rows, k = 1:6, verbose = FALSE))
cat(getModel(fits, "BIC")@k, spent[["user.self"]] + spent[["sys.self"]])
"""


def regression_rows(rows, k, rng):
    x, component = (
        rng.uniform(-2, 4, rows),
        rng.choice(k, rows, p=np.arange(2, k + 2) / np.arange(2, k + 2).sum()),
    )
    return x, rng.normal(LINES[component, 0] + LINES[component, 1] * x, 0.6 + 0.2 * component)


def step_flexmix(rscript, x, y, seed):
    """The k that BIC chooses, and the CPU seconds, at `stepFlexmix`'s defaults."""
    with tempfile.TemporaryDirectory() as folder:
        path, script = Path(folder, "rows.csv"), Path(folder, "fit.R")
        np.savetxt(path, np.column_stack([x, y]), delimiter=",", header="x,y", comments="")
        script.write_text(FLEXMIX)
        done = subprocess.run([rscript, script, path, str(seed)], check=True, capture_output=True, text=True)
    k, seconds = done.stdout.split()[-2:]
    return int(k), float(seconds)


def regressions(rscript, repeats):
    print("| True k | Program | k found | CPU s | Converged |\n|---|---|---|---|---|")
    x, y = regression_rows(100, 2, np.random.default_rng(0))
    unmix.fit(y, given=x, ess=10, **RUN)
    for seed in range(repeats):
        k = 2 + seed % 3
        x, y = regression_rows(10_000, k, np.random.default_rng(seed))
        fit, seconds = timed(unmix.fit, y, given=x, seed=seed, **RUN)
        print(f"| {k} | unmix | {fit.k} | {seconds:.1f} | {fit.diagnostics.converged} |", flush=True)
        if rscript:
            print(
                "| {} | flexmix | {} | {:.1f} | |".format(k, *step_flexmix(rscript, x, y, seed)), flush=True
            )


def many_samples(samples=200, rows=10_000):
    rng = np.random.default_rng(0)
    weights = rng.dirichlet([2, 2, 2, 1], samples)
    x = np.concatenate([rng.normal(4.0 * rng.choice(4, rows, p=own)) for own in weights])
    labels = np.repeat(np.arange(samples), rows)
    print("\n| Kernel | Pooled, s | By sample, s | Ratio | k | Worst error |\n|---|---|---|---|---|---|")
    for kernel in ("auto", "normal"):
        unmix.fit(x[::1000], kernel=kernel, samples=labels[::1000], ess=10, **RUN)
        _, pooled = timed(unmix.fit, x, kernel=kernel, seed=1, **RUN)
        fit, seconds = timed(unmix.fit, x, kernel=kernel, samples=labels, seed=1, **RUN)
        error = np.abs(np.array([*fit.weights_by_sample.values()]) - weights).max() if fit.k == 4 else np.nan
        print(f"| {kernel} | {pooled:.2f} | {seconds:.2f} | {seconds / pooled:.1f} | {fit.k} | {error:.3f} |")
    print(f"\nPeak memory: {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024:,.0f} MB.\n")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rscript", help="an Rscript that has flexmix")
    parser.add_argument("--repeats", type=int, default=3)
    options = parser.parse_args()
    many_samples()
    regressions(options.rscript, options.repeats)


if __name__ == "__main__":
    main()
