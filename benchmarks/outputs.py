"""Each summary, prediction, figure and file, as a multiple of the time of the fit that it follows.

Every step starts from a result that has worked nothing out yet. Each time is the least of a few, so imports
and compiling are left out. Predictions are for up to 1,000 of the fitted rows.
"""

import argparse
import io
import tempfile
import time
from importlib.resources import files
from pathlib import Path

import numpy as np
import polars as pl
from matplotlib.figure import Figure

import unmix
from benchmarks.timing import freeze_imports, timed_by


def workloads(**run):
    """{name: (how often to time it, the call)}."""
    penguins = pl.read_csv(files("unmix") / "examples" / "penguins.csv", null_values="NA")
    flipper, rng = penguins["flipper_length_mm"], np.random.default_rng(1)
    apart = rng.normal(5 * rng.integers(4, size=10**6))
    many = rng.normal(rng.normal(0, 6, (19, 4))[rng.integers(19, size=9000)])
    return {
        "fit, 300 rows": (3, lambda: unmix.fit(apart[:300], kernel="normal", **run)),
        "fit, 342 rounded rows": (2, lambda: unmix.fit(flipper, kernel="normal", **run)),
        "fit, 1,000,000 rows": (3, lambda: unmix.fit(apart, kernel="normal", **run)),
        "fit, 342 x 4": (2, lambda: unmix.fit(penguins[:, 2:6], kernel="normal", **run)),
        "fit, 9,000 x 4, k = 19": (1, lambda: unmix.fit(many, kernel="normal", effort=0.03, **run)),
        "estimate, 342 rows": (2, lambda: unmix.estimate(flipper)),
        "density, 342 rows": (2, lambda: unmix.density(flipper, **run)),
        "density, 1,000,000 rows": (2, lambda: unmix.density(apart, **run)),
        "density, 1 predictor": (1, lambda: unmix.density(flipper, penguins["body_mass_g"], **run)),
    }


def predict(result):
    if isinstance(result, unmix.Density):
        arguments = result.y[:1000], result.given[:1000] if result.given_columns else None
        return result.pdf(*arguments), result.cdf(*arguments)
    rows = result.values[:1000] if isinstance(result, unmix.MultivariateFit) else result.data.lower[:1000]
    return result.pdf(rows), result.membership(rows)


def empty_figure():
    """The least that Matplotlib does for an overview: two labelled panels, laid out and written."""
    figure = Figure((8.4, 3.5), layout="constrained")
    for ax in figure.subplots(1, 2):
        ax.set(xlabel="value", ylabel="density")
    figure.savefig(io.BytesIO())


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cpu", action="store_true", help="CPU time on one thread, for a busy machine")
    cpu = parser.parse_args().cpu
    clock = time.process_time if cpu else time.perf_counter
    with tempfile.TemporaryDirectory() as folder:
        saved = Path(folder, "result.nc")
        steps = {
            "`summary`": lambda result: result.summary(),
            "`to_dict`": lambda result: result.to_dict(),
            "Predict": predict,
            "`plot`": lambda result: result.plot(),
            "Plot to PNG": lambda result: result.plot().savefig(io.BytesIO()),
            "`report`": lambda result: result.report(Path(folder, "report.html")),
            "`save`": lambda result: result.save(saved),
            "`load`": lambda result: unmix.load(saved),
        }
        print("| Job | Seconds | " + " | ".join(steps) + " |\n" + "|---" * (2 + len(steps)) + "|")
        for name, (times, make) in workloads(seed=1, threads=1 if cpu else None, progress=False).items():
            result, seconds = min((timed_by(clock, make) for _ in range(times)), key=lambda pair: pair[1])
            parts, ratios = result.to_parts(), []
            for step in steps.values():
                freeze_imports()
                least = min(timed_by(clock, step, result.from_parts(parts))[1] for _ in range(2))
                ratios.append(f"{least / seconds:.2f}")
            print(f"| {name} | {seconds:.2f} | {' | '.join(ratios)} |", flush=True)
    floor = min(timed_by(clock, empty_figure)[1] for _ in range(3))
    print(f"\nAn empty, labelled figure of two panels takes Matplotlib {floor:.3f} s to write as PNG.")


if __name__ == "__main__":
    main()
