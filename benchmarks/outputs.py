"""CPU time of a summary, a figure, a saved file and a report, as multiples of the fit's own time.

Everything runs once beforehand, so imports and compiling are left out.
"""

import gc
import io
import tempfile
import time
from importlib.resources import files
from pathlib import Path

import numpy as np
import polars as pl

import unmix


def workloads():
    penguins = pl.read_csv(files("unmix") / "examples" / "penguins.csv", null_values="NA")
    flipper = penguins["flipper_length_mm"]
    rng = np.random.default_rng(1)
    million = rng.normal(rng.choice([-3, -1, 1, 3], 10**6))
    return {
        "fit, 342 rows": lambda: unmix.fit(flipper, seed=1),
        "fit, 1,000,000 rows": lambda: unmix.fit(million, sd=1, seed=1),
        "fit, 4 columns": lambda: unmix.fit(penguins[:, 2:6], seed=1),
        "estimate": lambda: unmix.estimate(flipper),
        "density": lambda: unmix.density(flipper, seed=1),
        "density, 1 predictor": lambda: unmix.density(flipper, penguins["body_mass_g"], seed=1),
    }


def timed(job, *arguments):
    gc.collect()  # or this job could pay for freeing earlier figures
    start = time.process_time()
    return job(*arguments), time.process_time() - start


def main():
    with tempfile.TemporaryDirectory() as folder:
        steps = {
            "summary": lambda result: result.summary(),
            "plot": lambda result: result.plot(),
            "plot to PNG": lambda result: result.plot().savefig(io.BytesIO()),
            "save": lambda result: result.save(Path(folder, "a.nc")),
            "report": lambda result: result.report(Path(folder, "a.html")),
        }
        print(f"{'':22}{'seconds':>12}" + "".join(f"{name:>12}" for name in steps))
        for name, make in workloads().items():
            for _ in range(2):
                result, seconds = timed(make)
                ratios = [timed(step, result)[1] / seconds for step in steps.values()]
            print(f"{name:22}" + "".join(f"{value:12.2f}" for value in (seconds, *ratios)), flush=True)


if __name__ == "__main__":
    main()
