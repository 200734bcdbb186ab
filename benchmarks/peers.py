"""Other programs, run on the same rows as unmix."""

import os
import subprocess
import tempfile
from pathlib import Path
from typing import NamedTuple

import numpy as np

NMIX_MOST_ROWS = 1000
_TRACE_SPACING = 10  # wide enough that writing the trace costs little, and well inside k's memory


class NmixRun(NamedTuple):
    k: np.ndarray
    cpu_seconds: float
    sweeps: int


def run_nmix(binary, x, sweeps, seed=1):
    """Peter Green's reversible-jump program, under the Richardson-Green prior that is its default."""
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "rows").mkdir()
        np.savetxt(Path(folder, "rows.dat"), x, fmt="%.8g", header=str(len(x)), comments="")
        options = [f"-n{sweeps}", f"-nsp{_TRACE_SPACING}", f"-seed{seed}"]
        before = os.times()
        subprocess.run(
            [Path(binary).resolve(), *options, "rows"], cwd=folder, check=True, capture_output=True
        )
        after = os.times()
        k = np.loadtxt(Path(folder, "rows", "1.ent"), usecols=0)
    seconds = after.children_user + after.children_system - before.children_user - before.children_system
    return NmixRun(k[len(k) // 50 :], seconds, sweeps)


def sklearn_bic_search(x, seed=0):
    """The `GaussianMixture` with the best BIC over k = 1..8, at its defaults."""
    from sklearn.mixture import GaussianMixture

    rows = np.reshape(x, (len(x), -1))
    models = [GaussianMixture(k, random_state=seed).fit(rows) for k in range(1, 9)]
    return min(models, key=lambda model: model.bic(rows))
