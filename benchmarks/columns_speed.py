"""The default fit to long and wide tables: its time and its saved size, beside scikit-learn's BIC search.

python -m benchmarks.columns_speed [--no-peer] [NAME ...]

The cytometry and the stars are read from the folder UNMIX_DATA.
"""

import argparse
import os
import tempfile
from pathlib import Path

import numpy as np
import polars as pl
from sklearn.datasets import load_breast_cancer
from sklearn.metrics import adjusted_rand_score

import unmix
from benchmarks.peers import sklearn_bic_search
from benchmarks.timing import timed

QUIET = {"seed": 1, "threads": 1, "progress": False}


def three(n, d, is_skewed, spacing):
    """Rows, their populations and no errors. Each mean is about `spacing` sds from the origin."""
    rng = np.random.default_rng(0)
    label, means = rng.integers(3, size=n), rng.normal(size=(3, d))
    means *= spacing / np.linalg.norm(means, axis=1, keepdims=True)
    rows = means[label] + ((rng.gamma(4, size=(n, d)) - 4) / 2 if is_skewed else rng.normal(size=(n, d)))
    return rows @ np.linalg.cholesky(0.5 ** np.abs(np.subtract.outer(range(d), range(d)))).T, label, None


def stars(*names):
    table = pl.read_csv(Path(os.environ["UNMIX_DATA"], "ngc103.csv"))
    return table[list(names)].to_numpy(), None, table[[f"e_{name}" for name in names]].to_numpy()


TABLES = {
    "gvhd": lambda: (pl.read_csv(Path(os.environ["UNMIX_DATA"], "gvhd.csv")).to_numpy(), None, None),
    "ngc103": lambda: stars("pmRA", "pmDE"),
    "ngc103-parallax": lambda: stars("pmRA", "pmDE", "Plx"),
    "breast-cancer": lambda: (*load_breast_cancer(return_X_y=True), None),
    "wide": lambda: three(300, 100, False, 10),
    "skewed": lambda: three(100_000, 10, True, 4),
    "million": lambda: three(1_000_000, 10, False, 4),
}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", default=list(TABLES), metavar="NAME", help=", ".join(TABLES))
    parser.add_argument("--no-peer", action="store_true")
    options = parser.parse_args()
    unmix.fit(three(100, 2, True, 4)[0], ess=10, **QUIET).partition()  # compiling is left out
    print("| table | size | k, ARI, CPU seconds | saved MB | scikit-learn |\n|---|---|---|---|---|")
    for name in options.names:
        rows, classes, errors = TABLES[name]()

        def cell(k, labels, seconds, classes=classes):
            ari = "" if classes is None else f"{adjusted_rand_score(classes, labels):.2f}, "
            return f"{k}, {ari}{seconds:.1f} s"

        fit, seconds = timed(unmix.fit, rows, errors=errors, **QUIET)
        own = cell(fit.k, fit.partition().labels, seconds) + " (not converged)" * (
            not fit.diagnostics.converged
        )
        with tempfile.TemporaryDirectory() as folder:
            fit.save(Path(folder, "fit.nc"))
            size = Path(folder, "fit.nc").stat().st_size / 1e6
        print(f"| {name} | {len(rows):,} x {rows.shape[1]} | {own} | {size:.0f} |", end="", flush=True)
        if options.no_peer or errors is not None:
            print(" |")
        else:
            model, seconds = timed(sklearn_bic_search, rows)
            print(f" {cell(model.n_components, model.predict(rows), seconds)} |", flush=True)


if __name__ == "__main__":
    main()
