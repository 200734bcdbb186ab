"""The posterior against answers that were found without the sampler."""

import numpy as np
import pytest
from marginal_models import PRIORS, exact_p_k, fixed_problem
from montecarlo import Z_LIMIT, z_difference, z_of_shares
from scipy import stats
from scipy.special import logsumexp

import unmix
from unmix.samplers.driver import Run
from unmix.samplers.marginal.chain import WATCHED, MarginalChain, sample_marginal

TEN = np.array([-2.61, -2.2, -1.74, -0.33, 0.08, 0.41, 0.97, 2.35, 2.8, 3.46])
K_LAWS = {
    "poisson:1.5": lambda k: stats.poisson.logpmf(k - 1, 1.5),
    "geometric:0.4": lambda k: stats.geom.logpmf(k, 0.4),
    "binomial:6,0.3": lambda k: stats.binom.logpmf(k - 1, 5, 0.3),
    "uniform:5": lambda k: stats.randint.logpmf(k, 1, 6),
    "ohn-lin": lambda k: stats.poisson.logpmf(k - 1, 0.1),
}


@pytest.mark.parametrize("prior_k", K_LAWS)
def test_known_sd_matches_enumeration(prior_k):
    means = np.linspace(-5, 5, 2001)[:-1] + 0.0025
    log_density = stats.norm.logpdf(TEN[:, np.newaxis], means, 0.8)

    def log_marginal(rows):
        return logsumexp(log_density[rows].sum(axis=0)) - np.log(len(means))

    fit = unmix.fit(TEN, sd=0.8, bounds=(-5, 5), prior_k=prior_k, ess=20_000, seed=1)
    assert z_of_shares(fit.draws.k, exact_p_k(log_marginal, len(TEN), K_LAWS[prior_k])) < Z_LIMIT


def log_marginal_given_sd(x, centre, prior_sd, sd):
    """Of rows from one component, whose normal mean is integrated out."""
    n, mean = len(x), x.mean()
    within = (
        -(n - 1) * np.log(np.sqrt(2 * np.pi) * sd) - ((x - mean) ** 2).sum() / (2 * sd**2) - np.log(n) / 2
    )
    return within + stats.norm.logpdf(mean, centre, np.sqrt(prior_sd**2 + sd**2 / n))


def test_richardson_green_matches_enumeration():
    span, centre = np.ptp(TEN), (TEN.min() + TEN.max()) / 2
    rates, precisions = np.exp(np.arange(-14, 6, 0.4)), np.exp(np.arange(-12, 20, 0.2))
    hyper = stats.gamma.logpdf(rates, 0.2, scale=span**2 / 10) + np.log(rates)
    given_rate = stats.gamma.pdf(precisions, 2, scale=1 / rates[:, np.newaxis]) * precisions * 0.2

    def log_marginal(rows):
        if not rows:
            return hyper
        return np.log(given_rate @ np.exp(log_marginal_given_sd(TEN[rows], centre, span, precisions**-0.5)))

    fit = unmix.fit(TEN, prior="richardson-green", prior_k="uniform:6", ess=10_000, seed=2)
    assert (
        z_of_shares(fit.draws.k, exact_p_k(log_marginal, len(TEN), lambda k: 0 if k <= 6 else -np.inf))
        < Z_LIMIT
    )


def test_log_normal_spreads_match_enumeration():
    prior, x = PRIORS["own"], TEN[1:]
    law, log_sds = prior.spreads, np.arange(-6, 5, 0.04)
    levels, scatters = (grid.ravel() for grid in np.meshgrid(np.arange(-2.3, 1.8, 0.1), law.scatters))
    hyper = stats.norm.logpdf(levels, law.centre, law.sd) + np.log(np.repeat(law.chances, len(levels) // 6))
    given = stats.norm.pdf(log_sds, levels[:, np.newaxis], scatters[:, np.newaxis]) * 0.04

    def log_marginal(rows):
        return (
            np.log(given @ np.exp(log_marginal_given_sd(x[rows], 0.5, 2.0, np.exp(log_sds))))
            if rows
            else hyper
        )

    exact = exact_p_k(log_marginal, len(x), lambda k: stats.poisson.logpmf(k - 1, 2))
    draws, _ = sample_marginal(fixed_problem(x), prior, 1.0, Run(ess=20_000, seed=3))
    assert z_of_shares(draws["k"], exact) < Z_LIMIT


def test_sketch_and_raw_rows_give_the_same_posterior():
    rng = np.random.default_rng(4)
    x = rng.normal(np.where(rng.random(20_000) < 0.3, -1.5, 1.5), 0.8)

    def draws(exact, count):
        chain = MarginalChain(fixed_problem(x, exact), PRIORS["own"], 1.0, 0, rng)
        chain.set_state([0.3, 0.7], [-1.5, 1.5], np.log([0.8, 0.8]))
        chain.advance(1, 50)
        return chain.advance(count, 1)

    sketched, raw = draws(False, 30_000), draws(True, 3000)
    for name in WATCHED:
        assert abs(z_difference(sketched[name], raw[name])) < Z_LIMIT, name


def test_galaxy_matches_the_published_table(data_dir):
    published = dict(zip(range(3, 9), (0.061, 0.128, 0.182, 0.199, 0.160, 0.109), strict=True))
    fit = unmix.fit(
        np.loadtxt(data_dir / "galaxy.csv", skiprows=1), prior="richardson-green", ess=10_000, seed=6
    )
    assert fit.diagnostics.converged
    assert {k: fit.p_k[k] for k in published} == pytest.approx(published, abs=0.02)


def test_a_close_call_on_k_among_many_rows_converges():
    """Only jumps between modes carry the chains from one k to the other."""
    rng = np.random.default_rng(0)
    fit = unmix.fit(rng.normal(3 * rng.integers(12, size=5000)), kernel="normal", seed=1, ess=200, effort=0.1)
    assert fit.diagnostics.converged
    assert fit.k == 12
