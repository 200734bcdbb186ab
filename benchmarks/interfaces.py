"""The same jobs through Python, scikit-learn's interface and the command.

Times are CPU seconds on one thread, the least of two runs. The command's are those of its whole process, so
they include starting Python, the imports, reading the file and printing the summary.
"""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import polars as pl

import unmix
from benchmarks.timing import timed, timed_by
from unmix.sklearn import DensityEstimator, DensityRegressor, MixtureEstimator

RUN = {"seed": 1, "threads": 1, "progress": False}
SAME = {"random_state": 1, "threads": 1}

# For each job: its rows and columns, the call, the estimator's fit, and the command.
JOBS = {
    "fit, 300 rows": (300, 1, lambda X: unmix.fit(X, **RUN), MixtureEstimator(**SAME).fit, "fit"),
    "fit, 1,000,000 rows": (10**6, 1, lambda X: unmix.fit(X, **RUN), MixtureEstimator(**SAME).fit, "fit"),
    "fit, 2,000 x 2": (
        2000,
        2,
        lambda X: unmix.fit(X, **RUN),
        MixtureEstimator(**SAME).fit,
        "fit -c x0 -c x1",
    ),
    "estimate, 100,000 rows": (10**5, 1, unmix.estimate, None, "estimate"),
    "density, 1,000 rows": (
        1000,
        1,
        lambda X: unmix.density(X, **RUN),
        DensityEstimator(**SAME).fit,
        "density",
    ),
    "density, 100 rows, 1 predictor": (
        100,
        2,
        lambda X: unmix.density(X[:, 0], X[:, 1], **RUN),
        lambda X: DensityRegressor(**SAME).fit(X[:, 1:], X[:, 0]),
        "density -c x0 --given x1",
    ),
}


def children_time():
    return os.times().children_user + os.times().children_system


def command_seconds(words, X):
    options = [] if words == "estimate" else ["--seed", "1", "--threads", "1"]
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "rows.csv")
        pl.from_numpy(X, [f"x{a}" for a in range(X.shape[1])]).write_csv(path)
        command = [sys.executable, "-m", "unmix", *words.split(), *options, path]
        return min(timed_by(children_time, subprocess.check_output, command)[1] for _ in range(2))


def main():
    rng = np.random.default_rng(1)
    print("| Job | Python | `unmix.sklearn` | The command |\n|---|---|---|---|")
    for name, (rows, columns, *calls, words) in JOBS.items():
        X = rng.normal(size=(rows, columns)) + 5 * rng.integers(3, size=(rows, 1))
        cells = [f"{min(timed(call, X)[1] for _ in range(2)):.2f}" if call else "" for call in calls]
        print(f"| {name} | {' | '.join(cells)} | {command_seconds(words, X):.2f} |", flush=True)


if __name__ == "__main__":
    main()
