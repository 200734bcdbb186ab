"""How often 90% intervals cover the truth, with samples, predictors and survey weights. k is unknown."""

import argparse

import numpy as np
from scipy.special import expit

import unmix

RUN = {"threads": 1, "progress": False, "ess": 200}
PRESENCES = []  # a probability, and whether the component was present


def covered(truth, interval):
    return (np.asarray(interval)[..., 0] <= truth) & (truth <= np.asarray(interval)[..., 1])


def samples(gap, kernel, presence, evenness=2, rows=100):
    """Twelve samples from three components, each of which is present in a sample with its own chance."""

    def trial(rng):
        is_present = rng.random((12, 3)) < presence
        is_present[np.arange(12), rng.integers(3, size=12)] |= ~is_present.any(axis=1)
        weights = rng.dirichlet([evenness] * 3, 12) * is_present
        weights /= weights.sum(axis=1, keepdims=True)
        x = np.concatenate([rng.normal(gap * rng.choice(3, rows, p=own)) for own in weights])
        fit = unmix.fit(x, kernel=kernel, samples=np.repeat(range(12), rows), seed=rng.integers(2**31), **RUN)
        if fit.k != 3:
            return None
        PRESENCES.extend(zip(np.ravel([*fit.presence_by_sample.values()]), is_present.ravel(), strict=True))
        return covered(weights, [row.weight_intervals for row in fit.sample_table()])[is_present]

    return trial


def values(rng, is_upper, gap, kind):
    """One measurement, two of them, or eight yes/no answers."""
    if kind == "answers":
        return rng.random((len(is_upper), 8)) < 0.25 + 0.5 * is_upper[:, np.newaxis]
    x = rng.normal(gap * is_upper)
    return np.column_stack([x, rng.normal(x / 2)]) if kind == "columns" else x


def weights_given(kind):
    def share(age):
        return expit(3 * (1 - np.exp(-age / 15)) - 2)

    def trial(rng):
        age, at = rng.uniform(0, 60, 500), np.linspace(3, 57, 10)
        x = values(rng, rng.random(500) < share(age), 4.0, kind)
        fit = unmix.fit(x, weights_given=age, seed=rng.integers(2**31), **RUN)
        return covered(share(at), np.stack(fit.weights_band(at), axis=-1)[:, 1]) if fit.k == 2 else None

    return trial


def regressions(rng):
    lines, x = np.array([[0.0, 1.0], [3.0, -0.5]]), rng.uniform(-2, 3, 200)
    own = lines[(rng.random(200) < 0.4) * 1]
    fit = unmix.fit(rng.normal(own[:, 0] + own[:, 1] * x, 0.7), given=x, seed=rng.integers(2**31), **RUN)
    return covered(lines, [c.coefficients_interval for c in fit.components]).ravel() if fit.k == 2 else None


def survey(odds, kind="one"):
    """A share of 30%, whose rows are sampled with these relative odds. Chances also vary at random."""

    def trial(rng):
        is_upper = rng.random(40_000) < 0.3
        chance = np.where(is_upper, odds, 1.0) * rng.lognormal(0, 0.4, 40_000)
        chance *= 600 / chance.sum()
        is_drawn = rng.random(40_000) < chance
        x, weights = values(rng, is_upper[is_drawn], 5.0, kind), 1 / chance[is_drawn]
        fit = unmix.fit(x, kernel="auto", row_weights=weights, seed=rng.integers(2**31), **RUN)
        return covered(is_upper.mean(), [fit.components[1].weight_interval]) if fit.k == 2 else None

    return trial


DESIGNS = {
    "samples, 4 sd apart": samples(4.0, "auto", [1, 1, 2 / 3]),
    "samples, 2.5 sd apart and often absent": samples(2.5, "auto", 0.6),
    "samples, the same under the normal kernel": samples(2.5, "normal", 0.6),
    "samples, the same with any weights equally likely": samples(2.5, "auto", 0.6, evenness=1),
    "weights_given": weights_given("one"),
    "weights_given, yes/no answers": weights_given("answers"),
    "given": regressions,
    "survey, sampled evenly": survey(1.0),
    "survey, sampled 4 times as often": survey(4.0),
    "survey, sampled a quarter as often": survey(0.25),
    "survey, the same with yes/no answers": survey(0.25, "answers"),
    "survey, the same with two columns": survey(0.25, "columns"),
}


def presences():
    """For components in samples with like probabilities of being present, how often they were."""
    chance, is_present = np.transpose(PRESENCES)
    PRESENCES.clear()
    classes = np.digitize(chance, [0.1, 0.5, 0.9]) == np.arange(4)[:, np.newaxis]
    found = [(own.sum(), chance[own].mean(), is_present[own].mean()) for own in classes if own.any()]
    return "; ".join(
        f"of {count} given {given:.0%}, {present:.0%} were present" for count, given, present in found
    )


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
            if PRESENCES:
                print(f"| {presences()} | | | |")


if __name__ == "__main__":
    main()
