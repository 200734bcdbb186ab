"""Several columns: accuracy beside mclust, time beside scikit-learn, mixing beside BayesianMixtures.jl.

python -m benchmarks.columns [--only NAME] [--rscript PATH] [--julia PATH --bayesian-mixtures FOLDER] [--full]
"""

import argparse
import os
import shutil
import time
import tracemalloc
from pathlib import Path

import numpy as np
import polars as pl
from sklearn.datasets import load_iris, load_wine
from sklearn.metrics import adjusted_rand_score

import unmix
from benchmarks.columns_peers import run_bayesian_mixtures, run_mclust
from benchmarks.peers import sklearn_bic_search
from benchmarks.populations_columns import simulate
from unmix.samplers.diagnostics import effective_draws


def clusters(n, d, k, gap, seed=0):
    """Normal clusters of unequal weights and shapes, whose nearest means are `gap` apart."""
    rng = np.random.default_rng(seed)
    means = rng.normal(size=(k, d))
    distances = np.linalg.norm(means[:, np.newaxis] - means, axis=2)
    means *= gap / distances[distances > 0].min(initial=np.inf)
    label = rng.choice(k, n, p=rng.dirichlet(np.full(k, 10.0)))
    rows = rng.normal(size=(n, d))
    for j in range(k):
        root = np.linalg.qr(rng.normal(size=(d, d)))[0] * rng.uniform(0.6, 1.4, d)
        rows[label == j] = means[j] + rows[label == j] @ root.T
    return rows, label


def timed(job, *args, **options):
    """The job's answer, its wall seconds and its CPU seconds."""
    wall, cpu = time.perf_counter(), time.process_time()
    answer = job(*args, **options)
    return answer, time.perf_counter() - wall, time.process_time() - cpu


def fit(rows, **options):
    return unmix.fit(rows, **{"kernel": "normal", "seed": 0, "progress": False} | options)


def verdict(result):
    figures = result.diagnostics
    return (
        "converged"
        if figures.converged
        else f"NOT converged (ESS {figures.ess:.0f}, R-hat {figures.rhat:.2f})"
    )


def accuracy(options):
    """Adjusted Rand index against known classes, with normal components"""
    sets = {"iris": load_iris(return_X_y=True), "wine": load_wine(return_X_y=True)}
    for name, classes in (("penguins", "species"), ("thyroid", "class"), ("diabetes", "class")):
        if options.data:
            table = pl.read_csv(options.data / f"{name}.csv")
            measured = table[:, 2:6] if name == "penguins" else table.drop(classes)
            complete = measured[:, 0].is_not_null()
            sets[name] = measured.filter(complete).to_numpy(), table[classes].filter(complete).to_numpy()
    ours, theirs = [], []
    for name, (rows, classes) in sets.items():
        result, _, cpu = timed(fit, rows)
        ours.append(adjusted_rand_score(classes, result.partition().labels))
        line = f"{name:9} unmix {ours[-1]:.3f} (k = {result.k}, {cpu:.1f} CPU s, {verdict(result)})"
        if options.rscript:
            labels = run_mclust(options.rscript, rows)
            theirs.append(adjusted_rand_score(classes, labels))
            line += f"   mclust {theirs[-1]:.3f} (k = {labels.max()})"
        print(line)
    print(f"mean      unmix {np.mean(ours):.3f}" + (f"   mclust {np.mean(theirs):.3f}" if theirs else ""))


def speed(options):
    """100,000 rows in 10 columns from five clusters, beside the best BIC of k = 1..8"""
    for name, gap in (("separated", 8), ("overlapping", 4)):
        rows, label = clusters(100_000, 10, 5, gap)
        result, wall, cpu = timed(fit, rows)
        peer, peer_wall, peer_cpu = timed(sklearn_bic_search, rows)
        ours = adjusted_rand_score(label, result.partition().labels)
        theirs = adjusted_rand_score(label, peer.predict(rows))
        print(f"{name}: {wall / peer_wall:.2f} of the wall time, {cpu / peer_cpu:.2f} of the CPU time")
        print(f"  unmix k = {result.k}, ARI {ours:.4f}, {wall:.1f} s ({cpu:.1f} CPU), {verdict(result)}")
        print(f"  sklearn k = {peer.n_components}, ARI {theirs:.4f}, {peer_wall:.1f} s ({peer_cpu:.1f} CPU)")


def memory(options):
    """Peak memory allocated beyond the input"""
    cases = [(n, 10, False) for n in (10_000, 100_000, 1_000_000)] + [(20_000, 7, True)]
    for n, d, with_errors in cases:
        rows, errors = clusters(n, d, 5, 8)[0], None
        if with_errors:
            rng = np.random.default_rng(1)
            errors = rng.uniform(0.1, 0.6, rows.shape)
            rows += errors * rng.normal(size=rows.shape)
        tracemalloc.start()
        result, wall, cpu = timed(fit, rows, errors=errors)
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        print(
            f"{n:>9,} x {d}{' with errors' * with_errors}: {peak / 1e6:.0f} MB, "
            f"{wall:.1f} s ({cpu:.1f} CPU), k = {result.k}, {verdict(result)}"
        )


def mixing(options):
    """Effective draws of the cluster count per CPU second, under geometric:0.1 and full covariances"""
    for n, d, gap in ((200, 2, 4), (200, 5, 4), (2000, 2, 1)):  # gaps at which the count is in doubt
        rows = clusters(n, d, 3, gap, seed=1)[0]
        result, _, cpu = timed(fit, rows, prior_k="geometric:0.1", covariance="full")
        ours = effective_draws(result.draws.occupied * 1.0) / cpu
        line = f"{n:>5} x {d}: unmix {ours:.0f} (mean count {result.draws.occupied.mean():.2f}"
        line += f", sd {result.draws.occupied.std():.2f})"
        if options.julia and options.bayesian_mixtures:
            sweeps = (40_000_000 if options.full else 4_000_000) // n
            counts, seconds = run_bayesian_mixtures(options.julia, options.bayesian_mixtures, rows, sweeps)
            line += f"   BayesianMixtures.jl {(theirs := effective_draws(counts[np.newaxis]) / seconds):.1f}"
            line += f" (mean {counts.mean():.2f}, sd {counts.std():.2f})   ratio {ours / theirs:.1f}"
        print(line)


def populations(options):
    """Populations in real tables that no small mixture fits, and in long skewed ones"""
    jobs = {}
    if options.data:
        stars = pl.read_csv(options.data / "ngc103.csv")
        errors = stars["e_pmRA", "e_pmDE", "e_Plx"].to_numpy()
        jobs["gvhd"] = pl.read_csv(options.data / "gvhd.csv"), None
        jobs["ngc103"] = stars["pmRA", "pmDE", "Plx"], errors
    for n in (100_000, 1_000_000):
        jobs[f"{n:,} x 10"] = simulate(n, 10, ["gamma(4)"] * 3, 5, np.random.default_rng(0))[0], None
    for name, (rows, errors) in jobs.items():
        result, _, cpu = timed(fit, rows, errors=errors, kernel="auto")
        print(f"{name}: k = {result.k} ({result.p_k[result.k]:.2f}), {cpu:.0f} CPU s, {verdict(result)}")


def main():
    parts = {part.__name__: part for part in (accuracy, speed, memory, mixing, populations)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=parts, action="append")
    parser.add_argument("--data", type=Path, default=os.environ.get("UNMIX_DATA"))
    parser.add_argument("--rscript", default=shutil.which("Rscript"), help="an Rscript that has mclust")
    parser.add_argument("--julia", default=shutil.which("julia"))
    parser.add_argument("--bayesian-mixtures", type=Path, help="a checkout of jwmi/BayesianMixtures.jl")
    parser.add_argument("--full", action="store_true", help="run the Julia peer for longer")
    options = parser.parse_args()
    fit(clusters(100, 2, 2, 8)[0], ess=10).partition()  # compile
    for name in options.only or parts:
        print(f"\n{parts[name].__doc__}", flush=True)
        parts[name](options)


if __name__ == "__main__":
    main()
