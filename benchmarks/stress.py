"""Default fits to random, awkward problems: how many crash, how many converge, and whether seeds agree."""

import argparse
import json
import time

import numpy as np

import unmix
from unmix.inference.diagnostics import effective_draws

NOISES = {
    "normal": lambda rng, n: rng.normal(size=n),
    "heavy": lambda rng, n: rng.standard_t(rng.uniform(2, 8), n),
    "skewed": lambda rng, n: (rng.gamma(shape := rng.uniform(2, 20), size=n) - shape) / np.sqrt(shape),
    "laplace": lambda rng, n: rng.laplace(size=n) / np.sqrt(2),
    "uniform": lambda rng, n: rng.uniform(-np.sqrt(3), np.sqrt(3), n),
}


def problem(index):
    """The rows of one problem, and what was done to them."""
    rng = np.random.default_rng([2027, index])
    k, n = int(rng.integers(1, 13)), int(np.exp(rng.uniform(np.log(5), np.log(1e6))))
    noise = str(rng.choice(list(NOISES), p=[0.6, 0.15, 0.15, 0.05, 0.05]))
    means = np.cumsum(rng.uniform(0.5, 1.5, k) * rng.choice([3, 5, 10]))
    sds = np.exp(rng.normal(0, rng.choice([0, 0.4]), k))
    chosen = rng.choice(k, n, p=rng.dirichlet(np.full(k, 3)))
    x = means[chosen] + sds[chosen] * NOISES[noise](rng, n)
    traits = [noise]
    if rng.random() < 0.25:
        step = rng.choice([0.01, 0.1, 0.5, 1])
        x = np.round(x / step) * step
        traits.append(f"rounded to {step}")
    if rng.random() < 0.2:
        wild = int(rng.integers(1, 4))
        x[:wild] += rng.choice([-1, 1], wild) * 10 ** rng.uniform(2, 8, wild)
        traits.append(f"{wild} wild")
    if rng.random() < 0.3:
        x = (x + rng.choice([0, 1e6])) * 10 ** rng.uniform(-12, 12)
        traits.append("extreme units")
    return x, f"n={n} k={k} {', '.join(traits)}"


def disagreement(first, second):
    """The largest |z| between two fits' probabilities of any k."""
    worst = 0.0
    for k in first.p_k.keys() | second.p_k.keys():
        hits = [(fit.draws.k == k) * 1.0 for fit in (first, second)]
        p = np.mean([hit.mean() for hit in hits])
        if 0.01 < p < 0.99:
            error = np.sqrt(p * (1 - p) * sum(1 / effective_draws(hit) for hit in hits))
            worst = max(worst, abs(hits[0].mean() - hits[1].mean()) / error)
    return worst


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--problems", type=int, default=1000)
    parser.add_argument("--first", type=int, default=0)
    parser.add_argument("--effort", type=float, default=1.0)
    parser.add_argument("--repeat-every", type=int, default=4, help="try a second seed on every n-th problem")
    options = parser.parse_args()
    converged, seconds, gaps = {"normal": [], "other": []}, [], []
    for index in range(options.first, options.first + options.problems):
        x, traits = problem(index)
        started = time.process_time()
        fit = unmix.fit(x, seed=index, effort=options.effort, progress=False)
        seconds.append(time.process_time() - started)
        json.dumps(fit.to_dict(), allow_nan=False)
        assert "nan" not in fit.summary()
        assert np.isfinite(fit.logpdf(x[:100])).all()
        converged["normal" if "normal" in traits else "other"].append(fit.diagnostics.converged)
        if not fit.diagnostics.converged:
            figures = f"ess {fit.diagnostics.ess:.0f}, R-hat {fit.diagnostics.rhat:.2f}"
            print(f"{index}: {traits}: {figures}, k by chain {fit.draws.k.mean(axis=1).round(1)}", flush=True)
        elif index % options.repeat_every == 0:
            other = unmix.fit(x, seed=index + 10**6, effort=options.effort, progress=False)
            if other.diagnostics.converged:
                gaps.append(disagreement(fit, other))
                if gaps[-1] > 4:
                    print(f"{index}: {traits}: seeds disagree, z = {gaps[-1]:.1f}", flush=True)
    for name, outcomes in converged.items():
        print(f"Converged, {name} components: {sum(outcomes)} of {len(outcomes)}")
    print(f"Second seeds within 4 standard errors: {np.sum(np.less_equal(gaps, 4))} of {len(gaps)}")
    print(
        f"CPU seconds: median {np.median(seconds):.2f}, mean {np.mean(seconds):.2f}, most {max(seconds):.1f}"
    )


if __name__ == "__main__":
    main()
