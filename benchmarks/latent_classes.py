"""Latent classes in 10,000 x 20 answers beside StepMix, and a leukaemia's clones beside PyClone-VI.

A peer that is not installed is left out, and so are the clones without UNMIX_DATA.
"""

import argparse
import contextlib
import io
import os
import tempfile
import warnings
from pathlib import Path

import numpy as np
import polars as pl
from sklearn.metrics import adjusted_rand_score

import unmix
from benchmarks.timing import timed

WEIGHTS = (0.4, 0.3, 0.2, 0.1)
MOST_CLASSES = 8
BIOPSIES = ("tumour", "relapse")


def survey(rows, columns, seed):
    """Each class's probability in each column is uniform from 0.1 to 0.9."""
    rng = np.random.default_rng(seed)
    truth, chances = rng.choice(len(WEIGHTS), rows, p=WEIGHTS), rng.uniform(0.1, 0.9, (len(WEIGHTS), columns))
    return (rng.random((rows, columns)) < chances[truth]).astype(float), truth


def posterior(x, **options):
    fit = unmix.fit(x, **options, seed=1, threads=1, progress=False)
    return f"{fit.k}{', not converged' * (not fit.diagnostics.converged)}", fit.partition().labels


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


def clones(reads):
    variant, reference = (reads[[f"{name}_{kind}" for name in BIOPSIES]] for kind in ("var", "ref"))
    return posterior(variant, failures=reference, kernel="beta-binomial")


def pyclone(reads):
    """With 40 clusters and 10 restarts, as in its manual. The samples count as pure and diploid."""
    from pyclone_vi import run

    rows = [
        reads.select(
            mutation_id=pl.Series(f"m{row:06}" for row in range(len(reads))),
            sample_id=pl.lit(name),
            ref_counts=f"{name}_ref",
            alt_counts=f"{name}_var",
        )
        for name in BIOPSIES
    ]
    with tempfile.TemporaryDirectory() as folder, contextlib.redirect_stdout(io.StringIO()):
        given, fitted, found = (str(Path(folder, name)) for name in ("reads.tsv", "fit.h5", "found.tsv"))
        pl.concat(rows).with_columns(major_cn=1, minor_cn=1, normal_cn=2).write_csv(given, separator="\t")
        run.fit(given, fitted, density="beta-binomial", num_clusters=40, num_restarts=10, seed=1)
        run.write_results_file(fitted, found)
        labels = pl.read_csv(found, separator="\t").unique("mutation_id").sort("mutation_id")["cluster_id"]
    return labels.n_unique(), labels


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("methods", nargs="*", default=["fit", "estimate", "stepmix", "clones", "pyclone"])
    parser.add_argument("--seed", type=int, default=0)
    arguments, answers = (
        parser.parse_args(),
        {"fit": posterior, "estimate": point_estimate, "stepmix": stepmix},
    )
    x, truth = survey(10_000, 20, arguments.seed)
    jobs = [(name, method, x, x[:200, :3], truth) for name, method in answers.items()]
    if folder := os.environ.get("UNMIX_DATA"):
        reads = pl.read_csv(Path(folder, "aml28.csv"))
        jobs += [(each.__name__, each, reads, reads[:20], reads["cluster"]) for each in (clones, pyclone)]
    print("| Method | k | ARI | CPU s |\n|---|---|---|---|")
    for name, method, rows, few, truth in jobs:
        if name in arguments.methods:
            with contextlib.suppress(ImportError):
                method(few)  # loads the compiled code
                (k, labels), seconds = timed(method, rows)
                print(
                    f"| {name} | {k} | {adjusted_rand_score(truth, labels):.3f} | {seconds:.1f} |", flush=True
                )


if __name__ == "__main__":
    main()
