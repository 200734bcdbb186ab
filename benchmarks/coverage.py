"""What the 90% intervals cover under the default priors, where the rows show little of the population."""

import argparse
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from scipy import stats

import unmix

ROWS = 200


class Case(NamedTuple):
    """The arguments of a fit, and each parameter's true value in each component."""

    x: Any
    options: dict[str, Any]
    truth: dict[str, Any]


def unequal_spreads(narrow_share: float, wide_mean: float) -> Callable[..., Case]:
    def draw(rng):
        weights, means, sds = np.array([[narrow_share, 1 - narrow_share], [0, wide_mean], [0.01, 3]])
        chosen = rng.choice(2, ROWS, p=weights)
        return Case(rng.normal(means[chosen], sds[chosen]), {}, {"weight": weights, "mean": means, "sd": sds})

    return draw


def censored(share: float, side: str, kernel: str) -> Callable[..., Case]:
    law, truth = {
        "lognormal": (stats.lognorm(1, scale=7), {"median": [7], "sd": [1]}),
        "weibull": (stats.weibull_min(1.5, scale=7), {"scale": [7], "shape": [1.5]}),
    }[kernel]
    limit = law.isf(share) if side == "right" else law.ppf(share)

    def draw(rng):
        x = law.rvs(ROWS, random_state=rng)
        is_beyond = x > limit if side == "right" else x < limit
        rows = unmix.Intervals.censored(np.where(is_beyond, limit, x), **{side: is_beyond})
        return Case(rows, {"kernel": kernel}, truth)

    return draw


def truncated(share: float) -> Callable[..., Case]:
    def draw(rng):
        x = stats.norm.ppf(rng.uniform(share, 1, ROWS))
        return Case(x, {"truncated": (stats.norm.ppf(share), None)}, {"mean": [0], "sd": [1]})

    return draw


def many_groups(k: int, gap: float) -> Callable[..., Case]:
    def draw(rng):
        means = gap * np.arange(k)
        x = rng.normal(rng.choice(means, 10 * k))
        return Case(x, {}, {"weight": np.full(k, 1 / k), "mean": means, "sd": np.ones(k)})

    return draw


CELLS = {
    **{
        f"sds 0.01 and 3, {share:.0%} narrow, means {gap} apart": unequal_spreads(share, gap)
        for share, gap in ((0.05, 1), (0.2, 1), (0.8, 1), (0.95, 1), (0.8, 30))
    },
    **{
        f"{kernel}, {share:.0%} {side}-censored": censored(share, side, kernel)
        for kernel, shares in (("lognormal", (0.7, 0.95)), ("weibull", (0.95,)))
        for share in shares
        for side in ("right", "left")
    },
    **{f"{share:.0%} lost to truncation": truncated(share) for share in (0.2, 0.5, 0.8, 0.95)},
}
CROWDED_CELLS = {
    f"{k} groups of 10 rows, {gap} sd apart": many_groups(k, gap)
    for k, gap in ((10, 6), (20, 6), (40, 6), (40, 10))
}


def outcome(case: Case, seed: int, kernel: str) -> tuple[bool, bool, dict[str, float]]:
    """Whether k is right, whether the run converged, and the share of each parameter's intervals that cover.

    Intervals are given the true k. If that was never drawn, they all miss.
    """
    options = {"kernel": kernel, "ess": 100, "effort": 0.1, "threads": 1, "progress": False} | case.options
    fit, k = unmix.fit(case.x, seed=seed, **options), len(next(iter(case.truth.values())))
    covered = dict.fromkeys(case.truth, 0.0)
    if k in fit.p_k:
        components = fit.components_for(k)
        if np.ptp(case.truth.get("sd", 1)):  # a wide component's mean may fall on either side of a narrow one
            components = sorted(components, key=lambda component: component.sd)
        for name, values in case.truth.items():
            low, high = np.transpose([component[f"{name}_interval"] for component in components])
            covered[name] = np.mean((low <= values) & (values <= high))
    return fit.k == k, fit.diagnostics.converged, covered


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--repeats", type=int, default=200, help="a tenth as many are run with many groups")
    parser.add_argument("--only", default="", help="run the cells whose names hold this text")
    parser.add_argument("--kernel", default="auto", help="for the cells that name none")
    arguments = parser.parse_args()
    print(
        "| Rows | Data sets | Converged | k is right | Coverage | Of the worst parameter |\n"
        + "|---" * 6
        + "|"
    )
    for index, (name, draw) in enumerate((CELLS | CROWDED_CELLS).items()):
        if arguments.only not in name:
            continue
        repeats = max(2, arguments.repeats // 10) if name in CROWDED_CELLS else arguments.repeats
        right, converged, covered = zip(
            *(
                outcome(draw(np.random.default_rng([index, seed])), seed, arguments.kernel)
                for seed in range(repeats)
            ),
            strict=True,
        )
        shares = np.array([list(each.values()) for each in covered])
        error, worst = shares.mean(axis=1).std(ddof=1) / np.sqrt(repeats), shares.mean(axis=0).argmin()
        print(
            f"| {name} | {repeats} | {sum(converged)} | {np.mean(right):.0%} | "
            f"{shares.mean():.0%} ± {error:.0%} | {shares[:, worst].mean():.0%}, {list(covered[0])[worst]} |",
            flush=True,
        )


if __name__ == "__main__":
    main()
