"""The one-column fit beside Nmix and scikit-learn, from Python and from the command."""

import argparse
import os
import subprocess
import sys
import tempfile
import time
import tracemalloc
from pathlib import Path

import numpy as np

import unmix
from benchmarks.peers import run_nmix, sklearn_bic_search
from unmix.samplers.diagnostics import ess_and_rhat

SCRIPT = """
import sys, numpy as np
from sklearn.mixture import GaussianMixture
x = np.loadtxt(sys.argv[1], skiprows=1, ndmin=2)
print(min((GaussianMixture(k).fit(x) for k in range(1, 9)), key=lambda model: model.bic(x)).means_)
"""


def four_normals(n, seed, gap=2.0):
    """Equal weights and sd 1. With the usual gap they overlap so much that the density is nearly flat."""
    rng = np.random.default_rng([n, seed])
    return rng.normal(gap * (rng.integers(4, size=n) - 1.5))


def unequal_normals(n, seed):
    """Three to five components with random weights and sds, and neighbours 2 to 4 sd apart."""
    rng, k = np.random.default_rng([n, seed, 2]), 3 + seed % 3
    sds, chosen = rng.lognormal(0, 0.4, k), rng.choice(k, n, p=rng.dirichlet(np.full(k, 3)))
    means = np.cumsum([0, *((sds[1:] + sds[:-1]) / 2 * rng.uniform(2, 4, k - 1))])
    return rng.normal(means[chosen], sds[chosen])


def timed(job, *arguments, clock=time.perf_counter, **options):
    started = clock()
    result = job(*arguments, **options)
    return result, clock() - started


def report(work, ours, theirs, ratio, target):
    print(f"| {work} | {ours} | {theirs} | {ratio} | {target} |", flush=True)


def beside_nmix(binary, repeats):
    """Whole calls, warm-up and diagnostics included, under Nmix's own prior."""
    folder = os.environ.get("UNMIX_DATA")
    names = ("galaxy", "enzyme", "acidity") if folder else ()
    sets = [(name, np.loadtxt(Path(folder, f"{name}.csv"), skiprows=1), "5x") for name in names]
    sets += [("1,000 rows, four equal components", four_normals(1000, 0), "20x")]
    sets += [(f"1,000 rows, {3 + seed} unequal", unequal_normals(1000, seed), "25x") for seed in range(3)]
    for name, x, target in sets:
        ours, theirs = np.zeros((2, 2))
        for seed in range(1, repeats + 1):
            options = {"prior": "richardson-green", "ess": 10_000, "seed": seed, "progress": False}
            fit, seconds = timed(unmix.fit, x, threads=1, clock=time.process_time, **options)
            ours += fit.diagnostics.ess_k, seconds
            run = run_nmix(binary, x, min(400_000, 100_000_000 // len(x)), seed)
            theirs += ess_and_rhat(run.k[np.newaxis])[0], run.cpu_seconds
        ours, theirs = ours[0] / ours[1], theirs[0] / theirs[1]
        work = f"{name}: effective draws of k per CPU s"
        report(work, f"{ours:,.0f}", f"Nmix {theirs:,.0f}", f"{ours / theirs:.1f}x", target)


def fits(n, repeats, gap):
    """The median seconds of default fits to fresh rows, and how they ended."""
    runs = [
        timed(unmix.fit, four_normals(n, seed, gap), kernel="normal", seed=seed, progress=False)
        for seed in range(repeats)
    ]
    right = sum(fit.k == 4 and fit.diagnostics.converged for fit, _ in runs)
    seconds = np.median([seconds for _, seconds in runs])
    return seconds, f"{seconds:.2f} s; converged on k = 4 in {right} of {repeats}"


def beside_sklearn(repeats):
    for gap, kind in ((2.0, "overlapping"), (5.0, "apart")):
        ours, text = fits(10**6, repeats, gap)
        model, theirs = timed(sklearn_bic_search, four_normals(10**6, 0, gap))
        peer = f"scikit-learn {theirs:.1f} s; k = {model.n_components}"
        report(f"1,000,000 rows, {kind}", text, peer, f"{theirs / ours:.0f}x sooner", "20x")
        more, text = fits(10**7, repeats, gap)
        report(
            f"10,000,000 rows, {kind}",
            text,
            "unmix on 1,000,000",
            f"{more / ours:.1f}x the time",
            "at most 5x",
        )
    x = four_normals(10**7, 0)
    tracemalloc.start()
    unmix.fit(x, kernel="normal", seed=0, progress=False)
    extra = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    sizes = f"{extra / 1e6:.0f} MB", f"the input, {x.nbytes / 1e6:.0f} MB"
    report("10,000,000 rows: extra memory", *sizes, f"{extra / x.nbytes:.2f}x", "under 2x")


def commands(repeats):
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "rows.csv")
        np.savetxt(path, four_normals(300, 0, 4.0), fmt="%.4f", header="x", comments="")
        fresh = os.environ | {"NUMBA_CACHE_DIR": folder}

        def seconds(*arguments):
            command = [sys.executable, *arguments, path]
            return timed(subprocess.run, command, env=fresh, check=True, capture_output=True)[1]

        first = seconds("-m", "unmix", "fit", "--kernel", "normal")
        pairs = [
            (seconds("-m", "unmix", "fit", "--kernel", "normal"), seconds("-c", SCRIPT))
            for _ in range(repeats + 2)
        ]
    ours, theirs = np.median(pairs, axis=0)
    peer = f"scikit-learn script {theirs:.2f} s"
    report("the command on 300 rows", f"{ours:.2f} s", peer, f"{ours / theirs:.2f}x the time", "at most 1x")
    report("its very first run", f"{first:.1f} s", peer, f"{first / theirs:.1f}x the time", "at most 15x")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--nmix", help="the path of an Nmix binary")
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--only", choices=("nmix", "large", "command"))
    options = parser.parse_args()
    for n in (100, 5000):  # compiling is timed apart
        unmix.fit(four_normals(n, 0), kernel="normal", ess=10, progress=False)
    print("| Work | unmix | Beside | Ratio | Target |\n|---|---|---|---|---|")
    if options.nmix and options.only in (None, "nmix"):
        beside_nmix(options.nmix, options.repeats)
    if options.only in (None, "large"):
        beside_sklearn(options.repeats)
    if options.only in (None, "command"):
        commands(options.repeats)


if __name__ == "__main__":
    main()
