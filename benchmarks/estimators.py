"""Point estimators and the paper's experiments beside their peers: `python -m benchmarks.estimators`.

Times are CPU seconds on one thread, after a first call that compiles.
"""

import argparse
import importlib.util
import itertools
import shutil
import subprocess
import tempfile
from pathlib import Path

import numpy as np

import unmix
from benchmarks.peers import NMIX_MOST_ROWS, run_nmix
from benchmarks.timing import timed
from unmix.reproduce import component_counts, measure_errors
from unmix.reproduce.design import FINITE_PRIORS, equally, posterior, simulate

ROWS = 100_000
OVERLAPPING, APART = equally([-3, -1, 1, 3]), equally([-9, -3, 3, 9])
PAPER_SWEEPS = 105_000
SAME_LIKELIHOOD = 0.1  # nats

MIXSQP = """
x <- scan(commandArgs(TRUE)[1], quiet = TRUE)
library(mixsqp)
seconds <- system.time({
  L <- dnorm(outer(x, seq(min(x), max(x), length.out = 100), "-"))
  weights <- mixsqp(L, control = list(verbose = FALSE))$x
})
cat(sprintf("%.3f %.6f", sum(seconds[1:2]), sum(log(L %*% weights))))
"""


def estimated(x, *arguments, **options):
    unmix.estimate(x[::50], *arguments, **options)
    return timed(unmix.estimate, x, *arguments, **options)


def npmle(rscript):
    x, _ = simulate(OVERLAPPING, ROWS, 0)
    ours, seconds = estimated(x, "npmle", sd=1)
    print(f"NPMLE, {ROWS:,} rows: {seconds:.3f} s, gradient function at most {ours.gradient:.9f}")
    if rscript:
        with tempfile.TemporaryDirectory() as folder:
            np.savetxt(Path(folder, "x"), x)
            Path(folder, "run.R").write_text(MIXSQP)
            done = subprocess.run(
                [rscript, "run.R", "x"], cwd=folder, capture_output=True, text=True, check=True
            )
        theirs, log_likelihood = map(float, done.stdout.split())
        print(
            f"  mixsqp on 100 grid points: {theirs:.2f} s, {theirs / seconds:.0f}x; "
            f"unmix's log-likelihood is higher by {ours.log_likelihood - log_likelihood:.4f}"
        )


def em(patience):
    for name, truth in (("2 sd apart", OVERLAPPING), ("6 sd apart", APART)):
        x = np.random.default_rng(0).permutation(simulate(truth, ROWS, 0)[0])
        ours, seconds = estimated(x, "em", 4)
        print(f"EM, {ROWS:,} rows, 4 components {name}, from all its starts: {seconds:.3f} s")
        if importlib.util.find_spec("sklearn"):
            theirs, short = sklearn_run(x, ours.log_likelihood, patience)
            ending = f"; stopped {short:.2f} below unmix's log-likelihood" if short > SAME_LIKELIHOOD else ""
            print(f"  scikit-learn, from one start: {theirs:.2f} s, {theirs / seconds:.0f}x{ending}")


def sklearn_run(x, target, patience):
    """The seconds until `GaussianMixture` nears the target or patience runs out, and its shortfall then."""
    import warnings

    from sklearn.exceptions import ConvergenceWarning
    from sklearn.mixture import GaussianMixture

    warnings.simplefilter("ignore", ConvergenceWarning)
    model = GaussianMixture(4, covariance_type="diag", tol=0, max_iter=1, warm_start=True, random_state=0)
    seconds, short = 0.0, np.inf
    while short > SAME_LIKELIHOOD and seconds < patience:
        seconds += timed(model.fit, x[:, np.newaxis])[1]
        short = target - model.score(x[:, np.newaxis]) * len(x)
        model.max_iter = min(2 * model.max_iter, 64)
    return seconds, short


def experiments(nmix, full):
    """Every posterior of the paper's design, on one data set of each kind unless `full`."""
    designs = {
        "Experiment 1": (measure_errors, measure_errors.CASES.values(), FINITE_PRIORS),
        "Experiment 2": (component_counts, [component_counts.TRUTH], component_counts.PRIORS),
    }
    for prior_k in component_counts.PRIORS.values():
        posterior(simulate(OVERLAPPING, 500, 0)[0], prior_k, 0, ess=10)
    totals = np.zeros(2)
    for title, (design, truths, priors) in designs.items():
        repeats = design.REPEATS if full else 1
        ours, theirs, converged = dict.fromkeys(priors, 0.0), 0.0, []
        for truth, n in itertools.product(truths, design.SIZES):
            for repeat, (name, prior_k) in itertools.product(range(repeats), priors.items()):
                x, seed = simulate(truth, n, repeat)
                fit, seconds = timed(posterior, x, prior_k, seed, threads=1)
                ours[name] += seconds * design.REPEATS / repeats
                converged.append(fit.diagnostics.converged)
            if nmix:  # it takes few rows, and its sweeps cost in proportion to them
                rows = np.random.default_rng(0).permutation(x)[:NMIX_MOST_ROWS]
                run = run_nmix(nmix, rows, 4_000_000 // len(rows))
                theirs += run.cpu_seconds / run.sweeps * n / len(rows) * PAPER_SWEEPS * design.REPEATS
        print(f"{title}, for all its repeats ({sum(converged)} of {len(converged)} timed fits converged):")
        for name, seconds in ours.items():
            print(
                f"  {name}: {seconds:.1f} s" + f"; Nmix {theirs:.0f} s, {theirs / seconds:.0f}x" * bool(nmix)
            )
        totals += sum(ours.values()), theirs * len(priors)
    print(f"Both: {totals[0]:.0f} s" + f"; Nmix {totals[1]:.0f} s, {totals[1] / totals[0]:.0f}x" * bool(nmix))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rscript", default=shutil.which("Rscript"), help="an Rscript that has mixsqp")
    parser.add_argument("--nmix", default=shutil.which("Nmix"), help="the Nmix binary")
    parser.add_argument(
        "--full", action="store_true", help="time every repeat, and wait longer for scikit-learn"
    )
    options = parser.parse_args()
    npmle(options.rscript and Path(options.rscript).absolute())
    em(300 if options.full else 20)
    experiments(options.nmix, options.full)


if __name__ == "__main__":
    main()
