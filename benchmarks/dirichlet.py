"""Effective draws of a Dirichlet process's cluster count per CPU second, beside BNPmix.

python -m benchmarks.dirichlet [--rscript PATH] [--full]

BNPmix's rows appear if that R can load it; set R_LIBS if it lives elsewhere.
"""

import argparse
import shutil
import subprocess
import tempfile
import time
from pathlib import Path

import numpy as np

import unmix
from unmix.api.column import read_column
from unmix.priors.one_column import GammaPrecisions, NormalLocations, Prior
from unmix.samplers.allocation.chain import sample_allocations
from unmix.samplers.diagnostics import effective_draws
from unmix.samplers.driver import Run
from unmix.samplers.marginal.dirichlet_process import sample_process

MEAN_SD, SHAPE, RATE = 3.0, 2.0, 2.0  # means are N(0, MEAN_SD^2), and the precision Gamma(SHAPE, RATE)
SAMPLERS = {"allocation": sample_allocations, "marginal": sample_process}
BURN_IN = 500
SWEEPS = {"MAR": 3000, "ICS": 10_000, "SLI": 10_000}  # of each of BNPmix's samplers

_BNPMIX = f"""
given <- commandArgs(TRUE); x <- scan(given[1], quiet = TRUE); shared <- given[2] == "L"; set.seed(1)
prior <- if (shared) list(m0 = 0, s20 = {MEAN_SD**2}, a0 = {SHAPE}, b0 = {RATE}) else list()
mcmc <- list(niter = as.integer(given[4]), nburn = {BURN_IN}, model = given[2], method = given[3],
             hyper = !shared, print_message = FALSE)
invisible(loadNamespace("BNPmix"))
spent <- system.time(fit <- BNPmix::PYdensity(x, mcmc, c(prior, strength = 1), list(out_type = "CLUST")))
cat(spent[1] + spent[2], apply(fit$clust, 1, function(labels) length(unique(labels))))
"""


def four_normals(n):
    rng = np.random.default_rng(0)
    return rng.choice([-3.0, -1.0, 1.0, 3.0], n) + rng.normal(size=n)


def run_bnpmix(rscript, x, model, method, sweeps):
    with tempfile.TemporaryDirectory() as folder:
        rows, script = Path(folder, "rows.txt"), Path(folder, "run.R")
        np.savetxt(rows, x)
        script.write_text(_BNPMIX)
        command = [rscript, script, rows, model, method, str(sweeps)]
        seconds, *k = map(float, subprocess.run(command, check=True, capture_output=True).stdout.split())
    return np.array([k]), seconds * (1 - BURN_IN / sweeps)  # its burn-in is not charged


def run_unmix(x, model, sampler, ess, effort):
    """The time includes reading the rows, warm-up and diagnostics."""
    start = time.process_time()
    if model == "LS":
        k = unmix.fit(
            x, prior_k="dp:1", sampler=sampler, ess=ess, effort=effort, seed=1, progress=False
        ).draws.k
    else:
        problem = read_column(x).problem
        locations = NormalLocations(-problem.centre / problem.unit, MEAN_SD / problem.unit)
        precisions = GammaPrecisions(SHAPE, 1e7, 1e7 * problem.unit**2 / RATE)  # all but fixes the rate
        prior = Prior(unmix.KPrior("dp", (1,)), locations, precisions, shared_spread=True)
        k = SAMPLERS[sampler](problem, prior, Run(ess, 1, effort, progress=False))[0]["k"]
    return k * 1.0, time.process_time() - start


def show(name, k, seconds):
    ess = effective_draws(k)
    mean = f"{k.mean():.2f} +- {k.std() / np.sqrt(ess):.2f}"
    print(f"  {name:18}{mean:>16}{ess:10,.0f}{seconds:9.1f}{ess / seconds:12,.1f}", flush=True)
    return ess / seconds


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rscript", default=shutil.which("Rscript"))
    parser.add_argument("--full", action="store_true", help="runs five times as long")
    options = parser.parse_args()
    times, probe = 5 if options.full else 1, [options.rscript, "-e", "library(BNPmix)"]
    has_peer = options.rscript and subprocess.run(probe, capture_output=True).returncode == 0
    for sampler in SAMPLERS:  # compile
        run_unmix(four_normals(300), "LS", sampler, 10, 0.001)
    x, heading = four_normals(2000), f"  {'':18}{'mean clusters':>16}{'ESS':>10}{'CPU s':>9}{'ESS per s':>12}"
    for model, title in (
        ("L", "one shared sd, the same prior"),
        ("LS", "own sds, each program's default prior"),
    ):
        print(f"2,000 rows from four normals, concentration 1, {title}\n{heading}")
        ours = {
            name: show(f"unmix {name}", *run_unmix(x, model, name, 1000 * times, 0.2)) for name in SAMPLERS
        }
        if has_peer:
            best = max(
                show(f"BNPmix {method}", *run_bnpmix(options.rscript, x, model, method, sweeps * times))
                for method, sweeps in SWEEPS.items()
            )
            print(f"  The allocation sampler is {ours['allocation'] / best:.1f}x BNPmix's best.")
    print(f"1,000,000 rows, own sds\n{heading}")
    show("unmix marginal", *run_unmix(four_normals(10**6), "LS", "marginal", 1000, 0.2 * times))


if __name__ == "__main__":
    main()
