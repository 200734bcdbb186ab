"""The log-likelihood that the sampler gets from the sketch is that of every row, by SciPy."""

import numpy as np
import pytest
from kernel_laws import LAWS, log_density

import unmix
from unmix.samplers.scoring.likelihood import TOLERANCE

N = 60_000
RNG = np.random.default_rng(0)
MEAN, SIDE = RNG.choice([2.0, 7.0], N), RNG.uniform(0.3, 1.5, N)
NOISY, TRIALS = RNG.normal(MEAN, np.hypot(SIDE, 0.5)), RNG.integers(1, 300, N)
CASES = {
    "laplace": (RNG.laplace(MEAN), {"kernel": "laplace"}),
    "student": (MEAN + RNG.standard_t(4, N), {"kernel": "student"}),
    "exponential": (RNG.exponential(MEAN**2), {"kernel": "exponential"}),
    "gamma with a pole": (RNG.gamma(0.5, MEAN**4), {"kernel": "gamma"}),
    "weibull": (MEAN * RNG.weibull(6, N), {"kernel": "weibull"}),
    "exposure": (RNG.poisson(3 * MEAN * SIDE), {"kernel": "poisson", "exposure": SIDE}),
    "large counts": (RNG.poisson((300 + 20 * MEAN) * SIDE), {"kernel": "poisson", "exposure": SIDE}),
    "trials": (RNG.binomial(TRIALS, MEAN / 10), {"kernel": "binomial", "trials": TRIALS}),
    "truncated errors": (NOISY[NOISY > 1], {"errors": SIDE[NOISY > 1], "truncated": (1, np.inf)}),
    "censored": (unmix.Intervals.censored(np.exp(NOISY / 3), right=SIDE > 1.3), {"kernel": "lognormal"}),
    "intervals": (unmix.Intervals(NOISY, NOISY + SIDE), {}),
}


@pytest.mark.parametrize("case", CASES)
def test_the_sketch_is_accurate(case):
    x, options = CASES[case]
    fit = unmix.fit(x, **{"kernel": "normal"} | options, k=2, ess=10, effort=0.002, seed=1, threads=1)
    side = options.get("errors", options.get("exposure", options.get("trials", 0.0)))
    lower, upper = (x.lower, x.upper) if isinstance(x, unmix.Intervals) else (x, x)
    for chain in range(2):
        weights = fit.draws.weight[chain, -1]
        drawn = fit.predictor.kernel.describe(fit.draws.location[chain, -1], fit.draws.spread[chain, -1])
        law = LAWS[fit.settings["kernel"]]({name: both[:, np.newaxis] for name, both in drawn.items()}, side)
        each = np.exp(log_density(law, lower))
        if upper is not lower:
            each = np.where(lower == upper, each, law.sf(lower) - law.sf(upper))
        seen = weights @ law.sf(options["truncated"][0]) if "truncated" in options else 1
        expected = np.log(weights @ each / seen).sum()
        assert fit.draws.log_likelihood[chain, -1] == pytest.approx(expected, abs=TOLERANCE)
