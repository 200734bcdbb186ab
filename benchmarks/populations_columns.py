"""Populations in several columns, on simulations: how often k is right, and how often intervals cover.

python -m benchmarks.populations_columns [--rows N ...] [--problems 35]
    [--first-seed 1000] [--ess 1000] [--effort 1]
"""

import argparse
import time

import numpy as np
from scipy import stats
from scipy.optimize import linear_sum_assignment

import unmix

SHAPES = {
    "normal": stats.norm(),
    "gamma(4)": stats.gamma(4),
    "lognormal(0.4)": stats.lognorm(0.4),
    "Student(5)": stats.t(5),
    "Laplace": stats.laplace(),
    "beta(2, 2)": stats.beta(2, 2),
    "uniform": stats.uniform(),
}


def placed_means(roots, gap, rng):
    """Each mean is `gap` sds from an earlier one and no nearer to any, under the pair's mean covariance."""
    d = len(roots[0])
    means = [np.zeros(d)]
    while len(means) < len(roots):
        j, beside, step = len(means), rng.integers(len(means)), rng.normal(size=d)
        pooled = [(roots[i] @ roots[i].T + roots[j] @ roots[j].T) / 2 for i in range(j)]
        mean = means[beside] + gap * step / np.sqrt(step @ np.linalg.solve(pooled[beside], step))
        squares = [(mean - m) @ np.linalg.solve(c, mean - m) for m, c in zip(means, pooled, strict=True)]
        if min(squares) > 0.999 * gap**2:
            means.append(mean)
    return np.array(means)


def simulate(n, d, shapes, gap, rng):
    """Rows, their populations, and the populations' weights and means.

    Each population has independent coordinates of one shape. Half the time each is then turned and stretched
    in its own way. Last, the columns are mixed so as to be correlated.
    """
    weights = rng.dirichlet(np.full(len(shapes), 10.0))
    label = rng.choice(len(shapes), n, p=weights)
    roots = [np.eye(d)] * len(shapes)
    if rng.random() < 0.5:
        roots = [np.linalg.qr(rng.normal(size=(d, d)))[0] * rng.uniform(0.7, 1.4, d) for _ in shapes]
    means, rows = placed_means(roots, gap, rng), np.empty((n, d))
    for j, law in enumerate(SHAPES[shape] for shape in shapes):
        standard = (law.rvs((np.sum(label == j), d), random_state=rng) - law.mean()) / law.std()
        rows[label == j] = means[j] + standard @ roots[j].T
    mixing = np.linalg.cholesky(rng.uniform(0, 0.8) ** np.abs(np.subtract.outer(range(d), range(d))))
    return rows @ mixing.T, label, weights, means @ mixing.T


def problem(seed, n):
    """A design's description, and what `simulate` gives. 35 seeds in a row cross each k with each shape."""
    rng = np.random.default_rng(seed)
    k, d, gap = 1 + seed % 5, rng.choice([2, 2, 3, 4, 6, 10]), rng.choice([3, 4, 5])
    names = list(SHAPES)
    shapes = [names[seed % len(names)]] * k if rng.random() < 0.7 else rng.choice(names, k).tolist()
    kind = shapes[0] if len(set(shapes)) == 1 else "unlike"
    return {"k": k, "d": int(d), "gap": int(gap), "shape": kind}, simulate(n, d, shapes, gap, rng)


def covered(fit, weights, means):
    """Whether each true weight, and each coordinate of each true mean, is within its interval."""
    found = fit.components
    order = linear_sum_assignment([[np.square(mean - c.mean).sum() for c in found] for mean in means])[1]

    def inside(name, truth):
        low, high = np.moveaxis(np.array([found[j][f"{name}_interval"] for j in order]), -1, 0)
        return ((low <= truth) & (truth <= high)).ravel()

    return inside("weight", weights)[: len(weights) * (len(weights) > 1)], inside("mean", means)


def trial(seed, n, **options):
    design, (rows, _, weights, means) = problem(seed, n)
    start = time.process_time()
    fit = unmix.fit(rows, kernel="auto", seed=seed, threads=1, progress=False, **options)
    found = {"n": n, "found": fit.k, "p": fit.p_k[fit.k], "seconds": time.process_time() - start}
    hits = covered(fit, weights, means) if fit.k == design["k"] else ([], [])
    return design | found | {"converged": fit.diagnostics.converged, "weights": hits[0], "means": hits[1]}


def line(name, trials):
    def share(hits):
        return f"{np.mean(hits):7.0%}" if len(hits) else f"{'-':>7}"

    right = np.array([one["found"] == one["k"] for one in trials])
    sure = np.array([one["p"] >= 0.9 for one in trials])
    cells = [
        right,
        sure,
        right[sure],
        *(np.concatenate([one[key] for one in trials]) for key in ("weights", "means")),
    ]
    cells.append([one["converged"] for one in trials])
    seconds = [one["seconds"] for one in trials]
    return f"{name:16}{len(trials):5}{''.join(map(share, cells))}{np.median(seconds):8.1f}{max(seconds):8.1f}"


def table(trials):
    print("sure: p >= 0.9 on one k. Coverage is of 90% intervals, where k is right. Times are CPU seconds.")
    print(f"{'':16} fits  right   sure  right weight   mean conver  median    most")
    print(f"{'':16}           k        ifsure  cover  cover   -ged    time    time")
    print(line("all", trials))
    for key, form in (("n", "{:,} rows"), ("gap", "{} sd apart"), ("shape", "{}")):
        for value in sorted({one[key] for one in trials}):
            print(line(form.format(value), [one for one in trials if one[key] == value]))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, nargs="+", default=[1000, 10_000, 1_000_000])
    parser.add_argument("--problems", type=int, default=35, help="for each number of rows")
    parser.add_argument("--first-seed", type=int, default=1000, help="the model was chosen on lower seeds")
    parser.add_argument("--ess", type=float, default=1000)
    parser.add_argument("--effort", type=float, default=1.0)
    options = parser.parse_args()
    trial(1, 100, ess=10)  # compile
    seeds = range(options.first_seed, options.first_seed + options.problems)
    table([trial(seed, n, ess=options.ess, effort=options.effort) for n in options.rows for seed in seeds])


if __name__ == "__main__":
    main()
