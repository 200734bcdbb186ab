"""A large Parquet file beside Polars, and many groups on one core and on two. It needs Linux."""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import polars as pl

# Each job runs in a process of its own, so that its peak memory is its own. It runs there twice, and the
# second time shows its cost without Python's start and the imports.
TWICE = """
import resource, sys, time
for _ in range(2):
    wall, cpu = time.perf_counter(), time.process_time()
    {}
peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024
print(time.perf_counter() - wall, time.process_time() - cpu, peak, file=sys.stderr)
"""
POLARS = "import polars; polars.read_parquet(sys.argv[1], columns=['x'])"
UNMIX = "from unmix.command.cli import app; app(sys.argv[1:], standalone_mode=False)"


def two_normals(rng, rows):
    return rng.normal(size=rows) + 4 * (rng.random(rows) < 0.4)


def run(*arguments, cores=None):
    """The wall time of a Python process, and what it printed."""
    start = time.perf_counter()
    done = subprocess.run(
        [sys.executable, *map(str, arguments)],
        capture_output=True,
        text=True,
        check=True,
        preexec_fn=cores and (lambda: os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:cores])),
    )
    return time.perf_counter() - start, done


def measured(code, *arguments):
    """Seconds for a whole process; wall and CPU seconds within a warm one; peak bytes; and the output."""
    done = run("-c", TWICE.format(code), *arguments)[1]
    whole = run("-c", f"import sys; {code}", *arguments)[0]
    return whole, *map(float, done.stderr.split()[-3:]), done.stdout


def large_file(folder, rows):
    rng, path = np.random.default_rng(0), folder / "large.parquet"
    parts = [folder / f"part{index}.parquet" for index in range(20)]
    for part in parts:
        pl.DataFrame({"x": two_normals(rng, rows // len(parts))}).write_parquet(part)
    pl.scan_parquet(parts).sink_parquet(path)
    for part in parts:
        part.unlink()
    print(f"| {rows:,} rows | Process, s | Ratio | Warm, s | Ratio | Warm CPU, s | Ratio | Peak, GB |")
    print("|---" * 8 + "|")
    polars = measured(POLARS, path)
    jobs = {"Polars, reading only": polars}
    for command in ("fit", "fit --kernel normal", "fit --sd 1", "estimate --k 2"):
        jobs[f"`unmix {command}`"] = measured(UNMIX, *command.split(), path, "--seed", 1, "--json")
    for label, job in jobs.items():
        times = " | ".join(
            f"{own:.2f} | {own / base:.1f}" for own, base in zip(job[:3], polars, strict=False)
        )
        print(f"| {label} | {times} | {job[3] / 1e9:.2f} |", flush=True)
    answer = json.loads(jobs["`unmix fit`"][4].splitlines()[0])
    print(f"\nk = {answer['k']}, converged: {answer['diagnostics']['converged']}")
    print(answer["settings"]["sketch"], end="\n\n")


def many_groups(folder, groups):
    path = folder / "groups.csv"
    x = two_normals(np.random.default_rng(0), 200 * groups)
    pl.DataFrame({"sample": np.arange(len(x)) // 200, "x": x}).write_csv(path)
    command = ["-m", "unmix", "fit", path, "--by", "sample", "--seed", 1]
    (one, first), (two, second) = (run(*command, cores=cores) for cores in (1, 2))
    print(
        f"{groups:,} groups of 200 rows: {one:.1f} s on one core, {two:.1f} s on two, {one / two:.2f} times "
        f"faster. The tables are {'the same' if first.stdout == second.stdout else 'DIFFERENT'}."
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=100_000_000, help="0 skips the large file")
    parser.add_argument("--groups", type=int, default=1000, help="0 skips the groups")
    options = parser.parse_args()
    run(
        "-c", "import numpy, unmix; unmix.fit(numpy.random.default_rng(0).normal(size=999)).to_dict()"
    )  # compile
    with tempfile.TemporaryDirectory() as folder:
        if options.rows:
            large_file(Path(folder), options.rows)
        if options.groups:
            many_groups(Path(folder), options.groups)


if __name__ == "__main__":
    main()
