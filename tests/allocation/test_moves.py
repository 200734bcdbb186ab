"""Each move alone must recover the prior when the rows say nothing, and the posterior when they do."""

from dataclasses import replace

import numpy as np
import pytest
from enumeration import as_law, grid, process_evidence, subset_evidence
from montecarlo import Z_LIMIT, z_of_shares, z_score
from scipy import stats

from unmix.api.column import read_column
from unmix.families.interface import Kernel
from unmix.priors.on_k import parse_k_prior
from unmix.priors.one_column import GammaPrecisions, LogNormalSpreads, NormalLocations, Prior, UniformMeans
from unmix.samplers.allocation.chain import AllocationChain

X = np.array([-0.9, -0.7, -0.2, 0.0, 0.1, 0.6, 1.0])
PROCESS, FINITE = parse_k_prior("dp:1.3", 7), parse_k_prior("poisson:1.5", 7)
SPREADS = LogNormalSpreads(-0.5, 0.4, (0.1, 0.2, 0.3, 0.4, 0.5, 0.6), (1 / 6,) * 6)
PRIORS = {
    "own": Prior(PROCESS, NormalLocations(0.2, 0.8), SPREADS),
    "gamma": Prior(
        FINITE, NormalLocations(0.2, 0.8), GammaPrecisions(2.0, 5.0, 8.0), weight_concentration=0.6
    ),
    "shared": Prior(PROCESS, NormalLocations(0.2, 0.5, reach=4.0), SPREADS, shared_spread=True),
    "scales": Prior(PROCESS, NormalLocations(0.2, 0.8), SPREADS, location=0.2),
    "bounded": Prior(FINITE, UniformMeans(-0.8, 1.2, excess=0.5), SPREADS),
}


class Silent(Kernel):
    name = "silent"

    @staticmethod
    def log_density(x, side, component):
        return 0.0


def draws_of(problem, prior, move, ratio_error=0.0):
    chain = AllocationChain(problem, prior, True, np.random.default_rng(4))
    chain.record["scans"], chain.record["splits"] = (1, 0) if move == "scan" else (0, 4)
    chain.record["log_v"] += ratio_error * np.arange(len(chain.record["log_v"]))  # only splits read it
    chain.advance(1, 500)
    return chain.advance(10_000, 4)


@pytest.mark.parametrize("move", ["scan", "split"])
@pytest.mark.parametrize("name", PRIORS)
def test_prior_recovery(name, move):
    prior = PRIORS[name]
    draws = draws_of(replace(read_column(X).problem, kernel=Silent()), prior, move)
    assert z_of_shares(draws["k"], dict(enumerate(np.exp(prior.k.log_pmf(len(X)))))) < Z_LIMIT
    weight, spread = draws["weight"], draws["spread"]
    if name == "gamma":  # a precision is Gamma(2) / Gamma(5) times 8
        below = spread**-2 < 8 * stats.betaprime(2, 5).ppf(0.3)
    else:
        chance = np.mean(stats.norm.cdf(-0.3, 0, np.hypot(0.4, SPREADS.scatters)))
        below = (np.log(spread) < -0.8) - chance + 0.3
    assert abs(z_score(np.nansum(weight * below, axis=1), 0.3)) < Z_LIMIT
    distance = np.abs(draws["location"] + (spread**2 / 2 if name == "bounded" else 0) - 0.2)
    wild = 0.9 * (2 * stats.norm.cdf(1.6) - 1) + 0.1 * np.arcsinh(1.6) / np.arcsinh(8)
    near = {"shared": wild, "bounded": 0.8}.get(name, 2 * stats.norm.cdf(1) - 1)
    if name == "scales":
        assert np.nanmax(distance) == 0
    else:
        assert abs(z_score(np.nansum(weight * (distance < 0.8), axis=1), near)) < Z_LIMIT


@pytest.mark.parametrize(("move", "ratio_error"), [("scan", 0), ("split", 0), ("split", np.log(1.1))])
def test_each_move_meets_enumeration_unless_its_ratio_is_broken(move, ratio_error):
    problem = read_column(X).problem
    means, weights = grid(-2, 2)
    x = (X - problem.centre) / problem.unit
    exact = process_evidence(subset_evidence(stats.norm.pdf(x[:, np.newaxis], means, 0.4), weights), 1.3)
    draws = draws_of(problem, Prior(PROCESS, UniformMeans(-2, 2), 0.4), move, ratio_error)
    assert (z_of_shares(draws["k"], as_law(exact)) < Z_LIMIT) == (ratio_error == 0)
