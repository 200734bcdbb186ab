"""Whether the default answer counts populations: on labelled tables, on simulated shapes and on normals.

The labelled tables are read from the folder `labelled` under UNMIX_DATA. mclust needs `--rscript`.
"""

import argparse
import os
import subprocess
import tempfile
from pathlib import Path

import numpy as np
import polars as pl
from scipy import stats
from sklearn.metrics import adjusted_rand_score

import unmix
from benchmarks.defaults import KINDS, truth
from benchmarks.peers import sklearn_bic_search
from benchmarks.timing import timed

SHAPES = [
    *(stats.gamma(a) for a in (1, 2, 4)),
    *(stats.lognorm(s) for s in (0.4, 0.7)),
    *(stats.t(df) for df in (3, 5)),
    *(stats.beta(*ab) for ab in ((1, 1), (2, 2), (2, 5), (5, 2))),
    stats.laplace(),
    stats.logistic(),
    stats.skewnorm(5),
    stats.weibull_min(1.5),
    stats.gumbel_r(),
    stats.triang(0.5),
]
GAPS = (3, 3, 3.5, 4, 5)  # between neighbouring means, in the mean of their sds
QUIET = {"threads": 1, "progress": False}
QUICK = {"ess": 100, "effort": 0.01, **QUIET}  # enough for the most probable k and rough intervals
FORGIVEN = 0.01  # of the rows; a peer's smaller cluster is not counted

_MCLUST = """
suppressMessages(library(mclust))
rows <- read.table(commandArgs(TRUE)[1])
before <- proc.time()
bic <- mclustBIC(rows, verbose = FALSE)
by_bic <- Mclust(rows, x = bic, verbose = FALSE)$classification
seconds <- sum((proc.time() - before)[1:2])
best <- strsplit(names(summary(mclustICL(rows, verbose = FALSE)))[1], ",")[[1]]
by_icl <- Mclust(rows, as.integer(best[2]), best[1], x = bic, verbose = FALSE)$classification
cat(seconds, by_bic, by_icl)
"""


def mclust(rscript, rows):
    """Its CPU seconds, and each row's class by BIC and by ICL."""
    with tempfile.TemporaryDirectory() as folder:
        np.savetxt(Path(folder, "rows"), rows)
        Path(folder, "run.R").write_text(_MCLUST)
        output = subprocess.check_output([rscript, Path(folder, "run.R"), Path(folder, "rows")], text=True)
    seconds, *classes = map(float, output.split())
    return seconds, *np.reshape(classes, (2, -1)).astype(int)


def tables():
    for path in sorted(Path(os.environ["UNMIX_DATA"], "labelled").glob("*.csv")):
        table = pl.read_csv(path, infer_schema_length=None).drop_nulls()
        yield path.stem, table.drop("class").to_numpy().astype(float), table["class"].to_numpy()


def labelled(options):
    methods = ["unmix", "scikit-learn BIC", *(["mclust BIC", "mclust ICL"] if options.rscript else [])]
    print(f"| table | classes | {' | '.join(methods)} |\n" + "|---" * (len(methods) + 2) + "|")
    scores = []
    for columns in (1, 2):  # compiling is left out
        unmix.fit(np.random.default_rng(0).normal(size=(2000, columns)), kernel="auto", **QUICK).summary()
    for name, x, classes in tables():
        fit, seconds = timed(unmix.fit, x, kernel="auto", seed=options.seed, **QUIET)
        found = [(fit.k, fit.membership(x).argmax(axis=1), seconds)]
        model, seconds = timed(sklearn_bic_search, x)
        peers = [(model.predict(x), seconds)]
        if options.rscript:
            seconds, *labels = mclust(options.rscript, x)
            peers += [(each, seconds) for each in labels]
        found += [((np.bincount(each) >= FORGIVEN * len(x)).sum(), each, seconds) for each, seconds in peers]
        count = len(np.unique(classes))
        scores.append(
            [(k == count, adjusted_rand_score(classes, each), s, count > 1) for k, each, s in found]
        )
        cells = [
            f"{k}, {ari:.2f}, {s:.1f} s" for (k, *_), (_, ari, s, _) in zip(found, scores[-1], strict=True)
        ]
        remark = "" if fit.diagnostics.converged else " (not converged)"
        print(f"| {name}{remark} | {count} | {' | '.join(cells)} |", flush=True)
    right, ari, seconds, has_classes = np.transpose(scores)
    for label, cells in {
        "right count": [f"{each:.0f}" for each in right.sum(axis=1)],
        "mean ARI": [f"{each:.2f}" for each in np.average(ari, axis=1, weights=has_classes)],
        "CPU seconds": [f"{each:.0f}" for each in seconds.sum(axis=1)],
    }.items():
        print(f"| {label} | | {' | '.join(cells)} |")


def held_out(options):
    gains = {}
    for name, x, _ in tables():
        is_held = np.random.default_rng(options.seed).random(len(x)) < 0.2
        fits = (
            unmix.fit(x[~is_held], kernel=kernel, seed=options.seed, **QUICK) for kernel in ("auto", "normal")
        )
        auto, normal = (fit.logpdf(x[is_held]).mean() for fit in fits)
        gains[name] = auto - normal
    print(f"Held-out log score a row, over kernel='normal': median {np.median(list(gains.values())):+.3f}.")
    print(", ".join(f"{name} {gain:+.2f}" for name, gain in gains.items()))


def shaped_rows(index, n, seed):
    """Rows from 1 to 5 populations, of one shape or of several, and their weights and means."""
    rng, k = np.random.default_rng([seed, index]), 1 + index % 5
    laws = rng.choice(SHAPES, 1).repeat(k) if index % 10 < 5 else rng.choice([*SHAPES, stats.norm()], k)
    weights, sds = rng.dirichlet(np.full(k, 6)), np.exp(rng.normal(0, rng.choice([0, 0.25]), k))
    means = np.cumsum(rng.choice(GAPS) * (sds + np.roll(sds, 1)) / 2)
    parts = zip(laws, rng.multinomial(n, weights), means, sds, strict=True)
    x = [
        mean + sd * (law.rvs(size, random_state=rng) - law.mean()) / law.std()
        for law, size, mean, sd in parts
    ]
    return rng.permutation(np.concatenate(x)), weights, means


def outcome(fit, weights, means):
    """Whether k is right, its probability, and whether each weight and mean is in its interval."""
    covered = [
        component[f"{name}_interval"][0] <= value <= component[f"{name}_interval"][1]
        for component, *true in (
            zip(fit.components, weights, means, strict=True) if fit.k == len(means) else ()
        )
        for name, value in list(zip(("weight", "mean"), true, strict=True))[fit.k == 1 :]
    ]
    return fit.k == len(means), fit.p_k[fit.k], covered


def shapes(options):
    print("| rows | right k | fits at 0.9 or more | right among those | coverage |\n|---|---|---|---|---|")
    for n in options.rows or (1000, 10_000, 100_000, 1_000_000):
        problems = (shaped_rows(index, n, options.seed) for index in range(10 * options.repeats))
        found = [outcome(unmix.fit(x, kernel="auto", seed=1, **QUICK), *true) for x, *true in problems]
        right, is_sure = np.array([o[0] for o in found]), np.array([o[1] >= 0.9 for o in found])
        shares = (
            right.mean(),
            is_sure.mean(),
            right[is_sure].mean(),
            np.mean(np.concatenate([o[2] for o in found])),
        )
        print(f"| {n:,} | {' | '.join(f'{share:.0%}' for share in shares)} |", flush=True)


def normals(options):
    print("| rows | right k | with kernel='normal' | coverage |\n|---|---|---|---|")
    for n in options.rows or (50, 300, 2000, 20_000, 100_000):
        found = {"auto": [], "normal": []}
        for kind, repeat in np.ndindex(len(KINDS), options.repeats):
            rng = np.random.default_rng([options.seed, kind, n, repeat])
            weights, means, sds = truth(KINDS[kind], rng)
            chosen = rng.choice(len(weights), n, p=weights)
            x = rng.normal(means[chosen], sds[chosen])
            for kernel, outcomes in found.items():
                outcomes.append(outcome(unmix.fit(x, kernel=kernel, seed=1, **QUICK), weights, means))
        shares = [np.mean([o[0] for o in outcomes]) for outcomes in found.values()]
        shares.append(np.mean(np.concatenate([o[2] for o in found["auto"]])))
        print(f"| {n:,} | {' | '.join(f'{share:.0%}' for share in shares)} |", flush=True)
    for seed in range(options.seed, options.seed + 3):
        rng = np.random.default_rng(seed)
        fit = unmix.fit(rng.normal(2 * rng.integers(4, size=10**6)), kernel="auto", seed=1, **QUICK)
        print(f"Four normals 2 sd apart, a million rows: P(k = 4) = {fit.p_k.get(4, 0):.2f}.")


def speed(options):
    rng = np.random.default_rng(options.seed)
    x = rng.gamma(4, size=10**6) + 8 * rng.integers(3, size=10**6)
    unmix.fit(x[:5000], **QUICK)  # compiling is left out
    (fit, seconds), (model, peer) = timed(unmix.fit, x, seed=1, **QUIET), timed(sklearn_bic_search, x)
    print(f"A million rows from three skewed populations: k = {fit.k} in {seconds:.2f} s.", fit.diagnostics)
    print(f"scikit-learn: k = {model.n_components} in {peer:.0f} s, or {peer / seconds:.0f} times as long.")
    errors, width = rng.uniform(0.2, 1, len(x)), rng.uniform(0.2, 2, len(x))
    lower = x - width * rng.random(len(x))
    for name, rows, observed in (
        ("errors", rng.normal(x, errors), {"errors": errors}),
        ("intervals of varied width", unmix.Intervals(lower, lower + width), {}),
    ):
        unmix.fit(rows, **observed, **QUICK)
        fit, longer = timed(unmix.fit, rows, seed=1, **observed, **QUIET)
        print(f"With {name}: k = {fit.k} in {longer / seconds:.1f} times as long.", fit.diagnostics)


PARTS = {"speed": speed, "labelled": labelled, "held-out": held_out, "shapes": shapes, "normals": normals}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=list(PARTS))
    parser.add_argument("--rscript", metavar="PATH")
    parser.add_argument("--repeats", type=int, default=10)
    parser.add_argument("--rows", type=int, nargs="+")
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args()
    for part in options.parts:
        print(f"\n### {part}\n", flush=True)
        PARTS[part](options)


if __name__ == "__main__":
    main()
