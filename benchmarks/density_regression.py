"""Density regression beside statsmodels: `python -m benchmarks.density_regression`."""

import argparse
import importlib.util
import os
import warnings
from pathlib import Path

import numpy as np
import polars as pl

import unmix
from benchmarks.density_responses import RESPONSES, conditional_kernel, simulate

REAL = [
    ("mcycle", "accel", ["times"]),
    ("ethanol", "NOx", ["E", "C"]),
    ("ethanol", "E", ["NOx"]),
    ("cpp_dde", "gest_weeks", ["dde"]),
]


def log_densities(y, x, new_y, new_x):
    """Of new rows, by unmix and, if it is installed, by statsmodels. Short runs suffice for that."""
    fit = unmix.density(y, x, ess=60, effort=0.02, seed=1, threads=1, progress=False)
    found = {"unmix": fit.logpdf(new_y, new_x)}
    if importlib.util.find_spec("statsmodels"):
        with warnings.catch_warnings(action="ignore"):
            found["statsmodels"] = conditional_kernel(y, x)(new_y, new_x)
    return found, fit


def simulated(samples, rows):
    print(f"KL error at n = {rows}, the mean of {samples} samples.")
    for place, (name, response) in enumerate(RESPONSES.items()):
        errors, covered = [], []
        for sample in range(samples):
            generator = np.random.default_rng([2024, place, sample])
            new_y, new_x = simulate(response, 4000, generator)
            found, fit = log_densities(*simulate(response, rows, generator), new_y, new_x)
            truth = response.logpdf(new_y, new_x)
            errors.append({method: np.mean(truth - values) for method, values in found.items()})
            lower, upper = fit.band(new_y[:300], new_x[:300], of="logpdf")
            covered.append(np.mean((lower < truth[:300]) & (truth[:300] < upper)))
        means = {method: np.mean([each[method] for each in errors]) for method in errors[0]}
        ratio = f"  ratio {means['unmix'] / means['statsmodels']:.2f}" if len(means) > 1 else ""
        figures = "  ".join(f"{method} {mean:.4f}" for method, mean in means.items())
        print(f"  {name:17} {figures}{ratio}  90% band covers {np.mean(covered):.0%}", flush=True)


def real(folder, small_folds):
    print(f"Mean log score over {small_folds} folds, or 2 past 1,000 rows; higher is better.")
    for file, response, predictors in REAL:
        table = pl.read_csv(folder / f"{file}.csv", columns=[response, *predictors])
        y, x = table[response].to_numpy().astype(float), table[predictors].to_numpy().astype(float)
        folds = small_folds if len(y) <= 1000 else 2
        fold = np.random.default_rng(2024).permutation(len(y)) % folds
        parts = [
            log_densities(y[fold != k], x[fold != k], y[fold == k], x[fold == k])[0] for k in range(folds)
        ]
        scores = {method: np.concatenate([part[method] for part in parts]) for method in parts[0]}
        line = "  ".join(f"{method} {values.mean():.3f}" for method, values in scores.items())
        if len(scores) > 1:
            gains = scores["unmix"] - scores["statsmodels"]
            line += f"  gain {gains.mean():.3f} +- {gains.std() / len(gains) ** 0.5:.3f}"
        print(f"  {file}, {response} given {' and '.join(predictors)}: {line}", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--samples", type=int, default=3)
    parser.add_argument("--rows", type=int, default=500)
    parser.add_argument("--folds", type=int, default=5)
    options = parser.parse_args()
    if options.samples:
        simulated(options.samples, options.rows)
    if options.folds and (folder := os.environ.get("UNMIX_DATA")):
        real(Path(folder), options.folds)


if __name__ == "__main__":
    main()
