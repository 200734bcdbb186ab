"""CPU time against n on one thread, beside scikit-learn and mclust, and how often each finds the true k."""

import argparse
import shutil
import subprocess
import tempfile
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from threadpoolctl import threadpool_limits

import unmix
from benchmarks.peers import sklearn_bic_search
from benchmarks.timing import timed

SAMPLES = {100: 12, 1000: 12, 10_000: 12, 100_000: 4, 1_000_000: 2, 10_000_000: 2}
KERNELS = {"unmix": "auto", "unmix, normal kernel": "normal"}
PEERS_UP_TO = dict.fromkeys(KERNELS, 10**7) | {"scikit-learn, best BIC": 10**6, "mclust": 10**5}
_MCLUST = """
suppressMessages(library(mclust))
x <- readBin(commandArgs(TRUE)[1], "double", 1e7)
took <- system.time(model <- Mclust(x, G = 1:8, verbose = FALSE))
cat(model$G, took[["user.self"]] + took[["sys.self"]])
"""


def problem(n, sample):
    """2 to 5 components, 2.5 to 5 sd apart, with unequal weights and sds."""
    rng = np.random.default_rng([5, n, sample])
    k = 2 + sample % 4 if SAMPLES[n] >= 4 else 3 + sample
    chosen = rng.choice(k, n, p=rng.dirichlet(np.full(k, 8)))
    return rng.normal(np.cumsum(rng.uniform(2.5, 5, k))[chosen], np.exp(rng.normal(0, 0.2, k))[chosen]), k


def run(tool, x, rscript):
    """The k that a tool finds, and its CPU time."""
    if tool in KERNELS:
        fit, seconds = timed(unmix.fit, x, kernel=KERNELS[tool], seed=0, threads=1, progress=False)
        return fit.k if fit.diagnostics.converged else 0, seconds
    if tool != "mclust":
        with threadpool_limits(1):
            model, seconds = timed(sklearn_bic_search, x)
        return model.n_components, seconds
    with tempfile.TemporaryDirectory() as folder:
        x.tofile(path := Path(folder, "rows"))
        return map(float, subprocess.check_output([rscript, "-e", _MCLUST, path], text=True).split())


def draw(results, path):
    figure = Figure((8, 3), layout="constrained")
    time_axes, k_axes = figure.subplots(1, 2, sharex=True)
    for tool, rows in results.items():
        n, seconds, right = np.transpose(rows)
        time_axes.loglog(n, seconds, "o-")
        k_axes.plot(n, 100 * right, "o-", label=tool)
    time_axes.set(xlabel="rows", ylabel="CPU seconds")
    k_axes.set(xlabel="rows", ylabel="true k found, %", ylim=(-4, 104))
    k_axes.legend(frameon=False, loc="lower right")
    for axes in figure.axes:
        axes.spines[["top", "right"]].set_visible(False)
    figure.savefig(path, dpi=110)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rscript", default=shutil.which("Rscript"), help="an Rscript that has mclust")
    parser.add_argument("--figure", help="where to draw the result")
    options = parser.parse_args()
    results = {tool: [] for tool in PEERS_UP_TO if options.rscript or tool != "mclust"}
    for tool in results:
        run(tool, problem(10_000, 0)[0], options.rscript)  # imports and compiling are left out
    print(f"| Rows | {' | '.join(results)} |\n" + "|---" * (len(results) + 1) + "|")
    for n, samples in SAMPLES.items():
        cells = dict.fromkeys(results, "")
        for tool in (tool for tool in results if n <= PEERS_UP_TO[tool]):
            problems = (problem(n, sample) for sample in range(samples))
            true, found, seconds = np.transpose([(k, *run(tool, x, options.rscript)) for x, k in problems])
            results[tool].append((n, np.median(seconds), np.mean(true == found)))
            cells[tool] = f"{np.median(seconds):.3g} s; {np.sum(true == found)} of {samples}"
        print(f"| {n:,} | {' | '.join(cells.values())} |", flush=True)
    if options.figure:
        draw(results, options.figure)


if __name__ == "__main__":
    main()
