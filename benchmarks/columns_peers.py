"""mclust and BayesianMixtures.jl, run on the same rows as unmix."""

import subprocess
import tempfile
from pathlib import Path

import numpy as np

_MCLUST = """
suppressMessages(library(mclust))
cat(Mclust(read.table(commandArgs(TRUE)[1]), verbose = FALSE)$classification)
"""

# It loads the package's own files, with the C library's lgamma in place of the one package that they need.
_JULIA = """
using Random
pushfirst!(LOAD_PATH, ARGS[1])
include(joinpath(ARGS[2], "src", "BayesianMixtures.jl"))
B = BayesianMixtures
rows = [parse.(Float64, split(line)) for line in eachline(joinpath(ARGS[1], "rows"))]
Random.seed!(1)
B.run_sampler(B.options("MVN", "MFM", rows, 20; n_keep=1, verbose=false))
options = B.options("MVN", "MFM", rows, parse(Int, ARGS[3]); n_keep=1, verbose=false)
before = ccall(:clock, Clong, ())
result = B.run_sampler(options)
println((ccall(:clock, Clong, ()) - before) / 1e6, " ", join(result.t, " "))
"""
_SPECIAL_FUNCTIONS = """
module SpecialFunctions
export logabsgamma
logabsgamma(x) = (ccall(:lgamma, Float64, (Float64,), x), 1)
end
"""


def run_mclust(rscript, rows):
    """Each row's class under `Mclust` at its defaults."""
    with tempfile.TemporaryDirectory() as folder:
        np.savetxt(Path(folder, "rows"), rows)
        Path(folder, "run.R").write_text(_MCLUST)
        output = subprocess.check_output([rscript, Path(folder, "run.R"), Path(folder, "rows")], text=True)
    return np.array(output.split(), int)


def run_bayesian_mixtures(julia, checkout, rows, sweeps):
    """The number of clusters in each sweep after the first tenth, and the CPU seconds without compiling.

    Its `MVN` model has full covariances under a learned Wishart prior, and k ~ geometric:0.1.
    """
    with tempfile.TemporaryDirectory() as folder:
        np.savetxt(Path(folder, "rows"), rows)
        Path(folder, "SpecialFunctions.jl").write_text(_SPECIAL_FUNCTIONS)
        command = [
            julia,
            "--startup-file=no",
            "--compiled-modules=existing",
            "-e",
            _JULIA,
            folder,
            Path(checkout).resolve(),
            str(sweeps),
        ]
        seconds, *counts = map(float, subprocess.check_output(command, text=True).split())
    return np.array(counts[sweeps // 10 :]), seconds
