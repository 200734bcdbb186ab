"""The time of the default fit on each real one-column data set in UNMIX_DATA, and of a first run."""

import argparse
import os
import resource
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import polars as pl

import unmix
from benchmarks.timing import timed

PLAIN = [
    *("acidity", "aircon", "enzyme", "galaxy", "prostate_z", "stamps"),
    *(f"labelled/{name}" for name in ("banknote_diagonal", "breast_area", "droplets", "hawk_wing")),
    *(f"labelled/one_{name}" for name in ("birth_weight", "men_fat", "rodent_weight", "wages")),
    *("labelled/parvovirus", "labelled/rodent_weight"),
]
COUNTED = ("death_notices", "widows_children", "thai_illness", "thyrion")
ROWS = "import numpy as np; x = np.random.default_rng(0).gamma(4, size=(300, 1));"
FIRST_RUN = "import unmix; print(unmix.fit(x).summary())"
PEER_RUN = (
    "from sklearn.mixture import GaussianMixture as G; min((G(k).fit(x).bic(x), k) for k in range(1, 9))"
)


def columns_of(name):
    table = pl.read_csv(Path(os.environ["UNMIX_DATA"], f"{name}.csv"), infer_schema_length=None)
    return [column.to_numpy() for column in table]


def problems():
    """Each data set's name, rows and options."""
    for name in PLAIN:
        yield name, columns_of(name)[0], {}
    for name in COUNTED:
        x, counts = columns_of(name)
        yield name, x, {"counts": counts}
    for name in ("osl_ca1", "mount_tom"):
        x, errors = columns_of(name)
        yield name, x, {"errors": errors}
    for name in ("pearson_crabs_binned", "pike_binned"):
        lower, upper, counts = columns_of(name)
        ends = np.where(np.isnan(lower), -np.inf, lower), np.where(np.isnan(upper), np.inf, upper)
        yield name, unmix.Intervals(*ends), {"counts": counts}
    hours, failed = columns_of("armature_bars_censored")
    yield "armature_bars_censored", unmix.Intervals.censored(hours, right=failed == 0), {}
    _, titre, is_below, _ = columns_of("varicella")
    yield "varicella", unmix.Intervals.censored(titre, left=is_below.astype(bool)), {}


def process_seconds(code):
    """The CPU seconds of a new process with an empty compile cache."""
    before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    with tempfile.TemporaryDirectory() as folder:
        environment = os.environ | {"NUMBA_CACHE_DIR": folder}
        subprocess.run([sys.executable, "-c", ROWS + code], env=environment, check=True, capture_output=True)
    return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=1)
    seed, times = parser.parse_args().seed, []
    for _, x, options in problems():  # compiling is left out
        unmix.fit(x, ess=10, effort=0.001, progress=False, **options)
    print("| Data | k | Seconds | |\n|---|---|---|---|")
    for name, x, options in problems():
        fit, seconds = timed(unmix.fit, x, seed=seed, progress=False, **options)
        times.append(seconds)
        print(f"| {name} | {fit.k} ({fit.p_k[fit.k]:.2f}) | {seconds:.1f} | {fit.diagnostics.verdict} |")
    print(f"\nThe median is {np.median(times):.1f} s, and the longest {max(times):.1f} s.")
    own, peer = process_seconds(FIRST_RUN), process_seconds(PEER_RUN)
    print(f"A first run takes {own:.0f} s, which is {own / peer:.0f} times a scikit-learn script's.")


if __name__ == "__main__":
    main()
