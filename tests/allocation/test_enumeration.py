"""Dirichlet processes, and the allocation sampler, against exact posteriors on about ten rows."""

import numpy as np
import pytest
from enumeration import as_law, finite_evidence, grid, normal_grid, process_evidence, subset_evidence
from montecarlo import Z_LIMIT, z_of_shares, z_score
from scipy import stats

import unmix
from unmix.api.column import read_column
from unmix.api.priors import choose_prior

X = np.array([-3.1, -2.6, -2.45, -0.4, 0.13, 0.5, 0.9, 2.7, 3.8])
BOUNDS = (-5.0, 5.0)
MEANS, MEAN_WEIGHTS = grid(*BOUNDS, 120)
RUN = {"ess": 4000, "seed": 1, "threads": 1, "progress": False}
both_samplers = pytest.mark.parametrize("sampler", ["allocation", "marginal"])


def known_sd_evidence(x, sd=1.0):
    return subset_evidence(stats.norm.pdf(x[:, np.newaxis], MEANS, np.reshape(sd, (-1, 1))), MEAN_WEIGHTS)


@both_samplers
@pytest.mark.parametrize("concentration", [0.05, 2.0])
def test_known_sd(concentration, sampler):
    fit = unmix.fit(X, sampler=sampler, sd=1, bounds=BOUNDS, prior_k=f"dp:{concentration}", **RUN)
    assert z_of_shares(fit.draws.k, as_law(process_evidence(known_sd_evidence(X), concentration))) < Z_LIMIT
    assert fit.p_occupied == fit.p_k


@pytest.mark.parametrize("sd", [None, "shared"])
def test_unknown_spreads_under_the_default_prior(sd):
    column = read_column(X, sd=sd)
    prior, problem = choose_prior(column, prior_k="dp:1"), column.problem
    x, law = (X - problem.centre) / problem.unit, prior.spreads
    means, mean_weights = normal_grid(prior.locations.centre, prior.locations.sd, 1200, reach=4.5)
    log_sds = law.centre + np.arange(-4.5, 9, 0.1)
    by_sd = np.stack(
        [subset_evidence(stats.norm.pdf(x[:, np.newaxis], means, np.exp(s)), mean_weights) for s in log_sds],
        1,
    )
    if sd == "shared":
        evidence = by_sd
        hyper = sum(
            chance * stats.norm.pdf(log_sds, law.centre, np.hypot(law.sd, scatter))
            for scatter, chance in zip(law.scatters, law.chances, strict=True)
        )
    else:
        levels = log_sds[::2]
        about = np.hstack([stats.norm.pdf(log_sds[:, np.newaxis], levels, s) for s in law.scatters])
        evidence = by_sd @ (about / about.sum(axis=0))
        hyper = np.outer(law.chances, stats.norm.pdf(levels, law.centre, law.sd)).ravel()
    fit = unmix.fit(X, sd=sd, prior_k="dp:1", **RUN)
    assert z_of_shares(fit.draws.k, as_law(process_evidence(evidence, 1.0, hyper))) < Z_LIMIT


def test_errors():
    errors = np.linspace(0.2, 1.5, len(X))
    fit = unmix.fit(X, errors=errors, sd=0.3, bounds=BOUNDS, prior_k="dp:0.7", **RUN)
    exact = process_evidence(known_sd_evidence(X, np.hypot(errors, 0.3)), 0.7)
    assert z_of_shares(fit.draws.k, as_law(exact)) < Z_LIMIT


@both_samplers
def test_intervals_with_counts(sampler):
    lower, upper = np.array([-np.inf, -1, 0.3, 1, 3]), np.array([-2.5, 0, 0.3, 2.5, np.inf])
    counts = np.array([2, 3, 1, 1, 2])
    densities = stats.norm.cdf(upper[:, np.newaxis] - MEANS) - stats.norm.cdf(lower[:, np.newaxis] - MEANS)
    densities[2] = stats.norm.pdf(0.3 - MEANS)
    exact = process_evidence(subset_evidence(densities.repeat(counts, axis=0), MEAN_WEIGHTS), 1.0)
    fit = unmix.fit(
        unmix.Intervals(lower, upper),
        counts=counts,
        sampler=sampler,
        sd=1,
        bounds=BOUNDS,
        prior_k="dp:1",
        **RUN,
    )
    assert z_of_shares(fit.draws.k, as_law(exact)) < Z_LIMIT


def test_poisson_counts_with_exposure():
    counts, exposure = np.array([0, 0, 1, 2, 2, 7, 9, 25]), np.array([1, 2, 1, 1, 3, 1, 2, 2.0])
    rates, weights = grid(0.1, 15, 200)
    evidence = subset_evidence(stats.poisson.pmf(counts[:, np.newaxis], np.outer(exposure, rates)), weights)
    fit = unmix.fit(counts, kernel="poisson", exposure=exposure, bounds=(0.1, 15), prior_k="dp:1", **RUN)
    assert z_of_shares(fit.draws.k, as_law(process_evidence(evidence, 1.0))) < Z_LIMIT


def test_binomial_successes():
    successes = np.array([0, 1, 1, 2, 5, 8, 9, 10])
    chances, weights = grid(0.02, 0.9)
    evidence = subset_evidence(stats.binom.pmf(successes[:, np.newaxis], 10, chances), weights)
    fit = unmix.fit(successes, kernel="binomial", trials=10, bounds=(0.02, 0.9), prior_k="dp:1", **RUN)
    assert z_of_shares(fit.draws.k, as_law(process_evidence(evidence, 1.0))) < Z_LIMIT


def test_lognormal_values_whose_means_are_bounded():
    x, (means, weights) = np.exp(X / 2), grid(0.2, 9, 300)
    evidence = subset_evidence(stats.lognorm.pdf(x[:, np.newaxis], 0.6, scale=means / np.exp(0.18)), weights)
    fit = unmix.fit(x, kernel="lognormal", sd=0.6, bounds=(0.2, 9), prior_k="dp:1", **RUN)
    assert z_of_shares(fit.draws.k, as_law(process_evidence(evidence, 1.0))) < Z_LIMIT


@pytest.mark.parametrize(
    ("options", "p_k"),
    [
        ({"prior_k": "poisson:2"}, {k: stats.poisson.pmf(k - 1, 2) for k in range(1, 30)}),
        ({"prior_k": "uniform:4", "weight_concentration": 3.0}, dict.fromkeys(range(1, 5), 0.25)),
        ({"k": 12, "weight_concentration": 0.05}, {12: 1.0}),
    ],
)
def test_finite_mixtures(options, p_k):
    fit = unmix.fit(X, sd=1, bounds=BOUNDS, sampler="allocation", **options, **RUN)
    joint = finite_evidence(known_sd_evidence(X), p_k, options.get("weight_concentration", 1.0))
    assert z_of_shares(fit.draws.occupied, as_law(joint.sum(axis=0))) < Z_LIMIT
    assert len(p_k) == 1 or z_of_shares(fit.draws.k, as_law(joint.sum(axis=1))) < Z_LIMIT


def test_the_predictive_is_a_ratio_of_evidences():
    """At 6, far from every row, nearly all of it comes from a new cluster."""
    fit = unmix.fit(X[:7], sd=1, bounds=BOUNDS, prior_k="dp:2", **RUN)
    draws = fit.draws
    for point in (-2.0, 1.0, 6.0):
        with_point = process_evidence(known_sd_evidence(np.append(X[:7], point)), 2.0).sum()
        exact = with_point / process_evidence(known_sd_evidence(X[:7]), 2.0).sum()
        old = np.nansum(draws.weight * stats.norm.pdf(point, draws.location), axis=2)
        new = np.sum(draws.new_weight * stats.norm.pdf(point, draws.new_location), axis=2)
        each = old * (1 - draws.new_weight.sum(axis=2)) + new
        assert abs(z_score(each, exact)) < Z_LIMIT
        assert abs(fit.pdf(point) - exact) < Z_LIMIT * each.std() / np.sqrt(1000)
