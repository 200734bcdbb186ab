"""Fits to random, awkward problems under every model: how many crash or converge, and whether seeds agree.

Each problem prints a line of JSON as it ends. `--read` sums up such lines from runs that were cut short.
"""

import argparse
import json
import re
import traceback
from pathlib import Path

import numpy as np
from numba.core import event

from benchmarks.stress_problems import MODELS, model_of, problem
from benchmarks.timing import timed
from unmix.samplers.diagnostics import effective_draws

MOST_Z = 4  # standard errors between two seeds that agree
SLOW_SECONDS, LARGE_ROWS = 60, 100_000


def compared(first, second):
    """Pairs of draws whose means should agree: whether k has each value, or a density's first coefficient."""
    if not hasattr(first, "p_k"):
        return [(first.draws.coefficients[..., 0], second.draws.coefficients[..., 0])]
    hits = [[(fit.draws.k == k) * 1.0 for fit in (first, second)] for k in first.p_k | second.p_k]
    return [pair for pair in hits if 0.01 < np.mean([hit.mean() for hit in pair]) < 0.99]


def disagreement(first, second):
    """The largest |z| between two fits."""
    worst = 0.0
    for pair in compared(first, second):
        variance = np.concatenate(pair, axis=None).var() * sum(1 / effective_draws(each) for each in pair)
        worst = max(worst, abs(pair[0].mean() - pair[1].mean()) / np.sqrt(variance))
    return worst


def attempt(index, run, repeat):
    """How one problem went. `z` compares a second seed, if one was asked for and both converged.

    Only a real table may be `refused`, by a ValueError of unmix's own.
    """
    traits, x, options, function = problem(index)
    outcome = {"index": index, "model": model_of(index), "traits": traits, "converged": False}
    options = options | run | {"threads": 1, "progress": False}
    try:
        with event.install_recorder("numba:compile") as compiling:
            fit, seconds = timed(function, x, seed=index, **options)
        if compiling.buffer:
            fit, seconds = timed(function, x, seed=index, **options)
        outcome |= {"n": fit.n, "seconds": round(seconds, 2)}
        json.dumps(fit.to_dict(), allow_nan=False)
        assert not re.search(r"\bnan\b", fit.summary()), "NaN in the summary"
        figures = fit.diagnostics
        outcome |= {"converged": figures.converged, "ess": round(figures.ess), "rhat": round(figures.rhat, 3)}
        if hasattr(fit, "p_k"):
            if fit.n <= LARGE_ROWS:  # a larger fit does not keep its rows
                assert np.isfinite(fit.per_row()["p_1"]).any(), "no row has a membership"
            outcome["k"] = fit.draws.k.mean(axis=1).round(1).tolist()
        if repeat and figures.converged:
            other = function(x, seed=index + 10**6, **options)
            if other.diagnostics.converged:
                outcome["z"] = round(float(disagreement(fit, other)), 2)
    except Exception as error:
        place = traceback.extract_tb(error.__traceback__)[-1]
        is_own = isinstance(error, ValueError) and "unmix" in Path(place.filename).parts[-4:]
        is_refusal = is_own and place.line.startswith("raise") and outcome["model"].startswith("real")
        where = f"{Path(place.filename).name}:{place.lineno}"
        outcome |= {"converged": False, "refused" if is_refusal else "crash": f"{where}: {error!r}"}
    return outcome


def attempts(options):
    run = {name: value for name in ("effort", "time_limit") if (value := getattr(options, name))}
    for index in options.only or range(options.first, options.first + options.problems):
        if model_of(index) in options.models:
            outcome = attempt(index, run, index % options.repeat_every == 0)
            print(json.dumps(outcome), flush=True)
            yield outcome


def sum_up(outcomes):
    print("| Model | Problems | Crashes or NaN | Converged | Seeds agree | Median CPU s | Most |")
    print("|---" * 7 + "|")
    for model in (*MODELS, "all"):
        if own := [one for one in outcomes if model in (one["model"], "all") and "refused" not in one]:
            gaps, seconds = [one["z"] for one in own if "z" in one], [one.get("seconds", 0) for one in own]
            cells = [model, len(own), sum("crash" in one for one in own)]
            cells += [f"{np.mean([one['converged'] for one in own]):.1%}"]
            cells += [f"{sum(z <= MOST_Z for z in gaps)} of {len(gaps)}"]
            print(f"| {' | '.join(map(str, cells))} | {np.median(seconds):.1f} | {max(seconds):.1f} |")
    faults = {
        "Refused": lambda one: "refused" in one,
        "Crashed": lambda one: "crash" in one,
        "Did not converge": lambda one: "ess" in one and not one["converged"],
        "Seeds disagreed": lambda one: one.get("z", 0) > MOST_Z,
        f"Over {SLOW_SECONDS} s below {LARGE_ROWS:,} rows": (
            lambda one: one.get("seconds", 0) > SLOW_SECONDS and one["n"] < LARGE_ROWS
        ),
    }
    for fault, has in faults.items():
        print(f"{fault}: {sorted(one['index'] for one in outcomes if has(one))}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--problems", type=int, default=1000)
    parser.add_argument("--first", type=int, default=0, help="the number of the first problem")
    parser.add_argument("--only", type=int, nargs="+", help="the numbers of the problems to run")
    parser.add_argument("--models", nargs="+", choices=MODELS, default=MODELS, help="skip the others' turns")
    parser.add_argument("--effort", type=float)
    parser.add_argument("--time-limit", type=float, help="seconds for each fit")
    parser.add_argument("--repeat-every", type=int, default=4, help="try a second seed on every n-th problem")
    parser.add_argument("--read", type=Path, nargs="+", help="sum up the saved output of earlier runs")
    options = parser.parse_args()
    if options.read:
        lines = [line for path in options.read for line in path.read_text().splitlines()]
        sum_up([json.loads(line) for line in lines if line.startswith("{")])
    else:
        sum_up(list(attempts(options)))


if __name__ == "__main__":
    main()
