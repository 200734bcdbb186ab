"""Default fits to random, awkward problems: how many crash, how many converge, and whether seeds agree.

Each problem prints a line of JSON as it ends. `--read` sums up such lines from runs that were cut short.
"""

import argparse
import json
import time
from concurrent.futures import ProcessPoolExecutor, as_completed
from pathlib import Path

import numpy as np

import unmix
from unmix.samplers.diagnostics import effective_draws

NOISES = {
    "normal": lambda rng, n: rng.normal(size=n),
    "heavy": lambda rng, n: rng.standard_t(rng.uniform(2, 8), n),
    "skewed": lambda rng, n: (rng.gamma(shape := rng.uniform(2, 20), size=n) - shape) / np.sqrt(shape),
    "laplace": lambda rng, n: rng.laplace(size=n) / np.sqrt(2),
    "uniform": lambda rng, n: rng.uniform(-np.sqrt(3), np.sqrt(3), n),
}
SIZES = {"under 1,000": 0, "to 10,000": 10**3, "to 100,000": 10**4, "to 1,000,000": 10**5}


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


def attempt(index, effort, repeat):
    """How one problem went. `z` compares a second seed, if one was asked for and both converged."""
    x, traits = problem(index)
    noise = next(name for name in NOISES if name in traits)
    outcome = {"index": index, "traits": traits, "noise": noise, "n": len(x), "converged": False}
    options = {"kernel": "normal", "effort": effort, "threads": 1, "progress": False}
    try:
        started = time.process_time()
        fit = unmix.fit(x, seed=index, **options)
        outcome["seconds"] = round(time.process_time() - started, 2)
        json.dumps(fit.to_dict(), allow_nan=False)
        assert "nan" not in fit.summary(), "NaN in the summary"
        assert np.isfinite(fit.logpdf(x[:100])).all(), "a log density is not finite"
        figures = fit.diagnostics
        outcome |= {"converged": figures.converged, "ess": round(figures.ess), "rhat": round(figures.rhat, 3)}
        outcome["k"] = fit.draws.k.mean(axis=1).round(1).tolist()
        if repeat and figures.converged:
            other = unmix.fit(x, seed=index + 10**6, **options)
            if other.diagnostics.converged:
                outcome["z"] = round(float(disagreement(fit, other)), 2)
    except Exception as error:
        outcome |= {"converged": False, "crash": repr(error)}
    return outcome


def attempts(options):
    with ProcessPoolExecutor(options.jobs) as pool:
        indices = range(options.first, options.first + options.problems)
        jobs = [pool.submit(attempt, at, options.effort, at % options.repeat_every == 0) for at in indices]
        for job in as_completed(jobs):
            print(json.dumps(job.result()), flush=True)
            yield job.result()


def tally(outcomes):
    return f"{sum(outcome['converged'] for outcome in outcomes)} of {len(outcomes)}"


def sum_up(outcomes):
    sizes = np.digitize([outcome["n"] for outcome in outcomes], list(SIZES.values())) - 1
    print(f"| Converged, by rows | {' | '.join(SIZES)} | all |\n{'|---' * (len(SIZES) + 2)}|")
    for noise in (*NOISES, "all"):
        cells = [
            [
                one
                for one, at in zip(outcomes, sizes, strict=True)
                if at == size and noise in (one["noise"], "all")
            ]
            for size in range(len(SIZES))
        ]
        cells.append([one for cell in cells for one in cell])
        print(f"| {noise} | {' | '.join(map(tally, cells))} |")
    crashed = sorted(one["index"] for one in outcomes if "crash" in one)
    print(f"Crashes: {len(crashed)} {crashed}")
    gaps = {one["index"]: one["z"] for one in outcomes if "z" in one}
    apart = sorted(index for index, z in gaps.items() if z > 4)
    print(f"Second seeds within 4 standard errors: {len(gaps) - len(apart)} of {len(gaps)}; not {apart}")
    seconds = [one.get("seconds", np.nan) for one in outcomes]
    median, mean, most = np.nanmedian(seconds), np.nanmean(seconds), np.nanmax(seconds)
    print(f"CPU seconds: median {median:.2f}, mean {mean:.2f}, most {most:.1f}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--problems", type=int, default=1000)
    parser.add_argument("--first", type=int, default=0)
    parser.add_argument("--effort", type=float, default=1.0)
    parser.add_argument("--repeat-every", type=int, default=4, help="try a second seed on every n-th problem")
    parser.add_argument("--jobs", type=int, default=1, help="processes, each with one thread")
    parser.add_argument("--read", type=Path, nargs="+", help="sum up the saved output of earlier runs")
    options = parser.parse_args()
    if options.read:
        lines = [line for path in options.read for line in path.read_text().splitlines()]
        sum_up([json.loads(line) for line in lines if line.startswith("{")])
    else:
        unmix.fit(
            np.random.default_rng(0).normal(size=5000), kernel="normal", ess=10, progress=False
        )  # compiles, untimed
        sum_up(list(attempts(options)))


if __name__ == "__main__":
    main()
