"""CPU time and peak memory at a usual size and at ten times that, beside how much the job itself grows.

Memory is the peak that Python and NumPy allocate beyond the input, in a second run. Polars keeps its own, so
for files it is the growth of a fresh process's resident size, which needs Linux.
"""

import functools
import subprocess
import sys
import tempfile
import tracemalloc
from pathlib import Path

import numpy as np
import polars as pl

import unmix
from benchmarks.timing import timed

RUN = {"seed": 1, "threads": 1, "progress": False}
READ = """
import sys, time
from unmix.files.tables import read_table
def kilobytes(name):
    return next(int(line.split()[1]) for line in open("/proc/self/status") if line.startswith(name))
read_table(sys.argv[1]).numbers("x0")
before, start = kilobytes("VmRSS"), time.process_time()
table = read_table(sys.argv[2])
table.columns(table.names[: int(sys.argv[3])])
print(time.process_time() - start, 1024 * (kilobytes("VmHWM") - before))
"""


def two_groups(rows, columns=None):
    rng = np.random.default_rng(0)
    x = rng.normal(size=(rows, columns or 1)) + 6 * rng.integers(2, size=(rows, 1))
    return x if columns else x[:, 0]


def measured(function, *arguments, **options):
    seconds = timed(function, *arguments, **options)[1]
    tracemalloc.start()
    function(*arguments, **options)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return seconds, peak


def reading(rows, columns, used):
    frame = pl.from_numpy(two_groups(rows, columns).round(5), [f"x{a}" for a in range(columns)])
    with tempfile.TemporaryDirectory() as folder:
        first, whole = Path(folder, "first.csv"), Path(folder, "whole.csv")
        frame.head(20).write_csv(first)
        frame.write_csv(whole)
        printed = subprocess.check_output([sys.executable, "-c", READ, first, whole, str(used)])
    return tuple(map(float, printed.split()))


def by_group(groups):
    x, labels = two_groups(100 * groups), np.arange(100 * groups) % groups
    return measured(unmix.by_group, unmix.estimate, x, labels, k=1, **RUN)


def predicting(result, method, columns=None):
    return lambda points: measured(getattr(result, method), two_groups(points, columns))


def jobs():
    """(what grows, its usual size, how many times the job grows, the measurement at a size).

    A covariance has the square of the columns as entries.
    """
    fit, density = (functools.partial(measured, function, **RUN) for function in (unmix.fit, unmix.density))
    fit = functools.partial(fit, kernel="normal")
    one, several = (unmix.fit(x, kernel="normal", **RUN) for x in (two_groups(1000), two_groups(1000, 4)))
    smooth = unmix.density(two_groups(1000), **RUN)

    def with_errors(rows):
        errors = np.linspace(0.2, 0.8, rows)
        return fit(np.random.default_rng(1).normal(two_groups(rows), errors), errors=errors)

    return [
        ("rows, `fit`", 500_000, 10, lambda n: fit(two_groups(n))),
        ("rows with errors, `fit`", 50_000, 10, with_errors),
        ("rows of 4 columns, `fit`", 10_000, 10, lambda n: fit(two_groups(n, 4))),
        ("rows, `estimate`", 500_000, 10, lambda n: measured(unmix.estimate, two_groups(n), k=2)),
        ("rows, `density`", 200_000, 10, lambda n: density(two_groups(n))),
        ("columns of 2,000 rows, `fit`", 2, 100, lambda d: fit(two_groups(2000, d), ess=200)),
        ("groups of 100 rows, `estimate`", 50, 10, by_group),
        ("points, `pdf`", 100_000, 10, predicting(one, "pdf")),
        ("points, `membership`", 100_000, 10, predicting(one, "membership")),
        ("points of 4 columns, `membership`", 10_000, 10, predicting(several, "membership", 4)),
        ("points, a density's `cdf`", 100_000, 10, predicting(smooth, "cdf")),
        ("rows of a CSV file", 300_000, 10, lambda n: reading(n, 3, 1)),
        ("columns of a CSV file, all read", 10, 10, lambda d: reading(50_000, d, d)),
    ]


def main():
    print("| What grows | From | The job | CPU seconds | Ratio | Peak MB | Ratio |\n" + "|---" * 7 + "|")
    for name, usual, job, measure in jobs():
        measure(usual)  # compiles
        (seconds, peak), (more_seconds, more_peak) = measure(usual), measure(10 * usual)
        times = f"{seconds:.2f} to {more_seconds:.2f} | {more_seconds / seconds:.1f}"
        sizes = f"{peak / 1e6:.0f} to {more_peak / 1e6:.0f} | {more_peak / peak:.1f}"
        print(f"| {name} | {usual:,} | {job} | {times} | {sizes} |", flush=True)


if __name__ == "__main__":
    main()
