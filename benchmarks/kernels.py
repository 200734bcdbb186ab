"""Each kernel and kind of observation beside the plain normal fit: `python -m benchmarks.kernels`.

Times are CPU seconds on one thread, from raw rows to 1,000 effective draws: the median over seeds.
"""

import argparse
import shutil
import subprocess
import tempfile
import time
from pathlib import Path

import numpy as np

import unmix

WEIGHTS = [0.5, 0.3, 0.2]
_ASH = """
rows <- matrix(readBin(commandArgs(TRUE)[1], "double", 1e8), ncol = 2)
suppressMessages(library(ashr))
took <- system.time(ash(rows[, 1], rows[, 2], mixcompdist = "normal", outputlevel = 1))
cat(took[["user.self"]] + took[["sys.self"]])
"""


def workloads(n, rng):
    """{name: arguments of fit}. Each has three components, about as far apart as the plain normal's."""
    group = rng.choice(3, n, p=WEIGHTS)
    mean = np.array([-3.0, 0.0, 4.0])[group]
    x, errors = rng.normal(mean), rng.uniform(0.3, 1.2, n)
    noisy, trials, exposure = rng.normal(x, errors), rng.integers(20, 60, n), rng.uniform(0.5, 2, n)
    rate, ends, widths = np.array([2.0, 10.0, 30.0])[group], rng.normal(3, 3, n), rng.uniform(0.2, 2, n)
    lower, bins = x - widths * rng.random(n), np.floor(2 * x) / 2
    effect = rng.normal(0, np.array([0.0, 2.0, 6.0])[group])
    seen, values, counts = noisy > -4, *np.unique(np.round(x, 3), return_counts=True)
    return {
        "normal": {"x": x},
        "lognormal": {"x": np.exp(x / 4), "kernel": "lognormal"},
        "student": {"x": mean + rng.standard_t(4, n) / 2**0.5, "kernel": "student"},
        "laplace": {"x": rng.laplace(mean, 0.5**0.5), "kernel": "laplace"},
        "exponential": {"x": rng.exponential(np.exp(mean)), "kernel": "exponential"},
        "gamma": {"x": rng.gamma(4, np.exp(mean / 2)), "kernel": "gamma"},
        "weibull": {"x": np.exp(mean / 2) * rng.weibull(2.5, n), "kernel": "weibull"},
        "poisson": {"x": rng.poisson(rate), "kernel": "poisson"},
        "poisson, exposure": {"x": rng.poisson(rate * exposure), "kernel": "poisson", "exposure": exposure},
        "binomial": {"x": rng.binomial(trials, 0.4 + mean / 12), "kernel": "binomial", "trials": trials},
        "scale mixture": {"x": rng.normal(0, np.exp(mean / 2)), "mean": 0},
        "known component": {"x": x, "known": {"mean": 0, "sd": 1}},
        "errors": {"x": noisy, "errors": errors},
        "errors, sd 0": {"x": rng.normal(mean, errors), "errors": errors, "sd": 0},
        "errors, lognormal": {
            "x": np.exp(noisy / 4), "errors": 25 * errors, "error_percent": True, "kernel": "lognormal"
        },
        "effect sizes": {
            "x": rng.normal(effect, errors), "errors": errors, "mean": 0, "known": {"mean": 0, "sd": 0}
        },
        "counts": {"x": values, "counts": counts},
        "rounded": {"x": np.round(2 * x) / 2},
        "binned": {"x": unmix.Intervals(bins, bins + 0.5)},
        "right-censored": {"x": unmix.Intervals.censored(np.minimum(x, ends), right=x > ends)},
        "interval-censored": {"x": unmix.Intervals(lower, lower + widths)},
        "truncated": {"x": x[x > -4], "truncated": (-4, None)},
        "truncated, errors": {"x": noisy[seen], "errors": errors[seen], "truncated": (-4, None)},
    }  # fmt: skip


def timed(arguments, seed, effort):
    start = time.process_time()
    fit = unmix.fit(**arguments, seed=seed, effort=effort, threads=1, progress=False)
    return time.process_time() - start, fit.k, fit.diagnostics.converged


def ash_seconds(rscript, x, errors):
    """ashr's fitted prior, by mixsqp, without its summaries of each row. None if R or ashr is absent."""
    with tempfile.TemporaryDirectory() as folder:
        np.append(x, errors).tofile(path := Path(folder, "rows"))
        run = rscript and subprocess.run([rscript, "-e", _ASH, path], capture_output=True, text=True)
    return float(run.stdout) if run and run.returncode == 0 else None


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rscript", default=shutil.which("Rscript"), help="An R that has ashr.")
    parser.add_argument("--sizes", type=int, nargs="+", default=[200, 1_000_000])
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--effort", type=float, default=0.1, help="Of each fit, so that a slow one ends.")
    parser.add_argument("--only", nargs="+", help="Names of workloads.")
    options = parser.parse_args()
    for n in options.sizes:
        runs = {}
        for seed in range(options.seeds):
            cases = workloads(n, np.random.default_rng(seed))
            for name, arguments in cases.items():
                if name == "normal" or name in (options.only or cases):
                    if seed == 0:  # compile
                        timed(workloads(999, np.random.default_rng(0))[name] | {"ess": 1}, 0, 0.001)
                    runs.setdefault(name, []).append(timed(arguments, seed, options.effort))
        seconds = {name: np.median([run[0] for run in found]) for name, found in runs.items()}
        print(f"\n{n:,} rows{'':12}seconds  x normal  k")
        for name, found in runs.items():
            ks = " ".join(f"{k}{'' if converged else ' (not converged)'}" for _, k, converged in found)
            print(
                f"  {name:20}{seconds[name]:8.3f}{seconds[name] / seconds['normal']:9.1f}  {ks}", flush=True
            )
    effects = cases["effect sizes"]
    if "effect sizes" in runs and (peer := ash_seconds(options.rscript, effects["x"], effects["errors"])):
        print(
            f"\nashr on the effect sizes: {peer:.1f} s, {peer / seconds['effect sizes']:.1f} times as long."
        )


if __name__ == "__main__":
    main()
