"""Reading one column of a large file, beside Polars told the file's exact layout."""

import argparse
import functools
import tempfile
import time
from pathlib import Path

import numpy as np
import polars as pl

from unmix.files.tables import read_table


def seconds(job):
    """The best wall time of two runs."""
    times = []
    for _ in range(2):
        start = time.perf_counter()
        job()
        times.append(time.perf_counter() - start)
    return min(times)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=10_000_000)
    rows = parser.parse_args().rows
    one = pl.DataFrame({"x": np.random.default_rng(0).normal(size=rows).round(5)})
    three = one.with_columns(id=pl.int_range(rows), site=pl.lit("north"))
    cases = [
        ("one column", one, {}),
        ("three columns", three, {}),
        ("semicolons, decimal commas", three, {"separator": ";", "decimal_comma": True}),
        ("spaces", three, {"separator": " "}),
    ]
    print(f"| {rows:,} rows | unmix, s | Polars, s | Ratio |\n|---|---|---|---|")
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "table.csv"
        for label, frame, style in cases:
            frame.write_csv(path, **style)
            ours = seconds(lambda: read_table(path).numbers("x"))
            theirs = seconds(functools.partial(pl.read_csv, path, columns=["x"], **style))
            print(f"| {label} | {ours:.2f} | {theirs:.2f} | {ours / theirs:.1f} |")


if __name__ == "__main__":
    main()
