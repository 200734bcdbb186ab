"""Runs a latent model's chains until its density has converged."""

from typing import NamedTuple

import numpy as np

from unmix.latent.centers import Center
from unmix.latent.chain import LatentChain, LatentPosterior
from unmix.latent.laplace import LaplaceApproximation
from unmix.latent.laws import Law, TiltedLaw
from unmix.latent.likelihoods import nominal_seconds
from unmix.numerics.arrays import Array
from unmix.samplers.diagnostics import Diagnostics
from unmix.samplers.driver import Block, Run, run_chains

_WORK_CAP = 11.0  # nominal seconds for each chain, or if it is more, the time of
_CALL_CAP = 40_000  # this many likelihoods


class LatentModel(NamedTuple):
    """A posterior, a place to start, the law that turns draws into densities, and the fitted centre."""

    posterior: LatentPosterior
    laplace: LaplaceApproximation
    law: Law
    center: Center


def sample(model: LatentModel, probes: list[tuple[Array, Array]], run: Run) -> tuple[Block, Diagnostics]:
    """Draws of `coefficients`, `hyper` and `level`.

    The run watches the log likelihood, and the log density at each probe: (values, one row of predictors).
    """

    def watch(block: Block) -> Block:
        state = block["coefficients"], block["level"]
        heights = np.hstack([model.law.cells(*state, given).logpdf(values) for values, given in probes])
        watched = {f"density_{place + 1}": column for place, column in enumerate(heights.T)}
        if isinstance(model.law, TiltedLaw):
            watched |= {"amplitude": block["hyper"][:, 0], "length_scale": block["hyper"][:, 1]}
        return watched

    start = {"coefficients": model.laplace.coefficients, "hyper": model.laplace.hyper, "level": np.array(0)}
    names = list(watch({name: values[np.newaxis] for name, values in start.items()}))
    draws, diagnostics = run_chains(
        lambda index, generator: LatentChain(model.posterior, model.laplace, index, generator, watch),
        ["log_likelihood", *names],
        run,
        max(_WORK_CAP, _CALL_CAP * nominal_seconds(model.posterior.data)),
    )
    return {name: draws[name] for name in start}, diagnostics
