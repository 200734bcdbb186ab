"""How often 90% intervals cover the truth, with samples, predictors and survey weights. k is unknown."""

import argparse

import numpy as np
from scipy.special import expit

import unmix

RUN = {"threads": 1, "progress": False, "ess": 200}


def covered(truth, interval):
    return (np.asarray(interval)[..., 0] <= truth) & (truth <= np.asarray(interval)[..., 1])


def samples(gap, kernel):
    """Twelve samples of 100 rows from three components. The last is absent from about a third of them."""

    def trial(rng):
        weights = rng.dirichlet([3, 3, 2], 12) * np.column_stack([np.ones((12, 2)), rng.random(12) > 1 / 3])
        weights /= weights.sum(axis=1, keepdims=True)
        x = np.concatenate([rng.normal(gap * rng.choice(3, 100, p=own)) for own in weights])
        fit = unmix.fit(x, kernel=kernel, samples=np.repeat(range(12), 100), seed=rng.integers(2**31), **RUN)
        intervals = np.array([row.weight_intervals for row in fit.sample_table()])
        return covered(weights, intervals)[weights > 0] if fit.k == 3 else None

    return trial


def weights_given(rng):
    def share(age):
        return expit(3 * (1 - np.exp(-age / 15)) - 2)

    age, at = rng.uniform(0, 60, 500), np.linspace(3, 57, 10)
    x = rng.normal(4.0 * (rng.random(500) < share(age)))
    fit = unmix.fit(x, kernel="auto", weights_given=age, seed=rng.integers(2**31), **RUN)
    return covered(share(at), np.stack(fit.weights_band(at), axis=-1)[:, 1]) if fit.k == 2 else None


def regressions(rng):
    lines, x = np.array([[0.0, 1.0], [3.0, -0.5]]), rng.uniform(-2, 3, 200)
    own = lines[(rng.random(200) < 0.4) * 1]
    fit = unmix.fit(rng.normal(own[:, 0] + own[:, 1] * x, 0.7), given=x, seed=rng.integers(2**31), **RUN)
    return covered(lines, [c.coefficients_interval for c in fit.components]).ravel() if fit.k == 2 else None


def survey(odds):
    """A share of 30%, whose rows are sampled with these relative odds. Chances also vary at random."""

    def trial(rng):
        is_upper = rng.random(40_000) < 0.3
        chance = np.where(is_upper, odds, 1.0) * rng.lognormal(0, 0.4, 40_000)
        chance *= 600 / chance.sum()
        is_drawn = rng.random(40_000) < chance
        x, weights = rng.normal(5.0 * is_upper[is_drawn]), 1 / chance[is_drawn]
        fit = unmix.fit(x, kernel="auto", row_weights=weights, seed=rng.integers(2**31), **RUN)
        return covered(is_upper.mean(), [fit.components[1].weight_interval]) if fit.k == 2 else None

    return trial


DESIGNS = {
    "samples, 4 sd apart": samples(4.0, "auto"),
    "samples, 3 sd apart, normal kernel": samples(3.0, "normal"),
    "weights_given": weights_given,
    "given": regressions,
    "survey, sampled evenly": survey(1.0),
    "survey, sampled 4 times as often": survey(4.0),
    "survey, sampled a quarter as often": survey(0.25),
}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=100)
    parser.add_argument("--only", default="", help="the start of the designs' names")
    parser.add_argument("--effort", type=float, default=1.0)
    options = parser.parse_args()
    RUN["effort"] = options.effort
    print("| Design | Data sets | Right k | Coverage |\n|---|---|---|---|")
    for name, trial in DESIGNS.items():
        if name.startswith(options.only):
            found = [trial(np.random.default_rng(seed)) for seed in range(options.trials)]
            shares = [hits.mean() for hits in found if hits is not None]
            coverage = f"{np.mean(shares):.0%} ± {np.std(shares) / np.sqrt(len(shares)):.0%}"
            print(f"| {name} | {len(found)} | {len(shares)} | {coverage} |", flush=True)


if __name__ == "__main__":
    main()
