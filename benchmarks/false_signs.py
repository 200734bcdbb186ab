"""Local false sign rates beside ashr's, on three of the distributions of effects in Stephens (2017)."""

import argparse
import io
import subprocess

import numpy as np

import unmix

EFFECTS = {  # the weights and sds of those that are not 0
    "spiky": ([0.4, 0.2, 0.2, 0.2], [0.25, 0.5, 1, 2]),
    "near normal": ([2 / 3, 1 / 3], [1, 2]),
    "big normal": ([1], [4]),
}
ROWS, CHOSEN = 2000, 0.1
ASH = """
rows <- read.table("stdin")
write(ashr::get_lfsr(ashr::ash(rows[[1]], rows[[2]])), "", ncolumns = 1)
"""


def by_unmix(x, errors):
    options = {"mean": 0, "known": {"mean": 0, "sd": 0}, "seed": 1, "threads": 1, "progress": False}
    return unmix.fit(x, errors=errors, **options).per_row()["lfsr"]


def by_ashr(rscript, x, errors):
    rows = "".join(f"{value} {error}\n" for value, error in zip(x, errors, strict=True))
    done = subprocess.run([rscript, "-e", ASH], input=rows, check=True, capture_output=True, text=True)
    return np.loadtxt(io.StringIO(done.stdout))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rscript", help="an Rscript that has ashr")
    parser.add_argument("--repeats", type=int, default=4)
    options = parser.parse_args()
    programs = {"unmix": by_unmix}
    if options.rscript:
        programs["ashr"] = lambda *rows: by_ashr(options.rscript, *rows)
    print(f"| Effects | Program | Rows under {CHOSEN} | Their mean rate | Wrong signs |\n{'|---' * 5}|")
    for name, (weights, sds) in EFFECTS.items():
        rng, shape = np.random.default_rng(0), (options.repeats, ROWS)
        is_null = rng.random(shape) < np.linspace(0.2, 0.8, options.repeats)[:, np.newaxis]
        truth = rng.normal(0, rng.choice(sds, shape, p=weights)) * ~is_null
        errors = rng.uniform(0.5, 1.5, shape)
        x = rng.normal(truth, errors)
        for program, rates_of in programs.items():
            rates = np.array(list(map(rates_of, x, errors)))
            is_chosen, is_wrong = rates < CHOSEN, np.sign(x) != np.sign(truth)
            figures = (
                f"{is_chosen.sum():,} | {rates[is_chosen].mean():.1%} | {is_wrong[is_chosen].mean():.1%}"
            )
            print(f"| {name} | {program} | {figures} |", flush=True)


if __name__ == "__main__":
    main()
