"""Whether two converged fits with different seeds ever disagree, on problems with 10 to 40 groups."""

import argparse

import numpy as np

import unmix

MOST_DISTANCE = 0.3
"""Between two fits' cdfs of k. With 100 effective draws each, that is over 4 standard errors."""


def problem(index):
    """The number of groups and the rows. Half have uneven gaps, weights and sds."""
    rng = np.random.default_rng(index)
    k, uneven = rng.integers(10, 41), index % 2
    means = np.cumsum(rng.uniform(4, 9) * np.exp(0.2 * uneven * rng.normal(size=k)))
    sds = np.exp(0.3 * uneven * rng.normal(size=k))
    weights = rng.dirichlet(np.full(k, 4)) if uneven else None
    chosen = rng.choice(k, round(k * np.exp(rng.uniform(np.log(8), np.log(60)))), p=weights)
    return k, rng.normal(means[chosen], sds[chosen])


def distance(first, second):
    return np.abs(np.cumsum([first.p_k.get(k, 0) - second.p_k.get(k, 0) for k in range(65)])).max()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--problems", type=int, default=500)
    parser.add_argument("--first", type=int, default=0)
    parser.add_argument("--effort", type=float, default=1.0)
    parser.add_argument("--kernel", default="auto")
    arguments = parser.parse_args()
    options = {"kernel": arguments.kernel, "ess": 100, "effort": arguments.effort, "progress": False}
    print("| Problem | Groups | Rows | Most probable k | Both converged | Distance |\n" + "|---" * 6 + "|")
    distances, errors = [], []
    for index in range(arguments.first, arguments.first + arguments.problems):
        k, x = problem(index)
        fits = [unmix.fit(x, seed=1, **options)]
        if fits[0].diagnostics.converged:
            fits.append(unmix.fit(x, seed=2, **options))
        converged = all(fit.diagnostics.converged for fit in fits)
        gap = distance(fits[0], fits[-1])
        distances += [gap] * converged
        errors.append(fits[0].k - k)
        found = ", ".join(str(fit.k) for fit in fits)
        print(f"| {index} | {k} | {len(x)} | {found} | {converged} | {gap:.2f} |", flush=True)
    print(
        f"\nBoth fits converged on {len(distances)} of {arguments.problems} problems, and disagreed on "
        f"{sum(gap > MOST_DISTANCE for gap in distances)} of those. k was right in {errors.count(0)}, and "
        f"too low by three or more in {sum(error <= -3 for error in errors)}."
    )


if __name__ == "__main__":
    main()
