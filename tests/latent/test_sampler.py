"""The sampler against the joint distribution, the paper's own sampler, and plain importance sampling."""

from dataclasses import replace

import numpy as np
import pytest
from latent_models import NOTHING, PaperModel, RegressionModel, TiltedModel
from montecarlo import Z_LIMIT, standard_error, z_difference
from scipy.special import softmax

from unmix.latent import moves
from unmix.latent.chain import LatentChain
from unmix.latent.laplace import LaplaceApproximation


def warm_chain(model, values, generator):
    coefficients, hyper, _ = model.draw_state(generator)
    posterior = model.posterior(values)
    start = (
        posterior.laplace(coefficients, hyper)
        if isinstance(model, PaperModel)
        else LaplaceApproximation(0 * coefficients, hyper, 0)
    )
    chain = LatentChain(posterior, start, 0, generator)
    list(chain.warm_up())
    return chain


def changes_under_sweeps(model, repeats, spoil=lambda posterior: posterior):
    """Draw a state and data from the model, run a few sweeps, and return how functions of both changed.

    A right sampler leaves their joint distribution alone, so each change has mean 0. The tuning comes from
    other data: it must not depend on the state being moved.
    """
    generator = np.random.default_rng(7)
    chain = warm_chain(model, model.draw_values(model.draw_state(generator), generator), generator)
    chain.tuning = (
        chain.tuning._replace(
            information=chain.tuning.information / 20, linear=chain.tuning.linear / 20, step=0.05, angle=0.4
        )
        if isinstance(model, RegressionModel)
        else chain.tuning
    )
    changes = []
    for _ in range(repeats):
        before = model.draw_state(generator)
        values = model.draw_values(before, generator)
        chain.posterior = spoil(model.posterior(values))
        chain.states[0, moves.COEFFICIENTS] = before[0]
        chain.states[0, moves.HYPER, : len(before[1])] = before[1]
        chain.states[0, moves.FIGURES, moves.LEVEL] = before[2]
        block = chain.advance(1, 3)
        after = block["coefficients"][0], block["hyper"][0], block["level"][0]
        changes.append(features(model, after, chain.posterior) - features(model, before, chain.posterior))
    return np.array(changes)


def features(model, state, posterior):
    coefficients, hyper, level = state
    standard = (hyper - model.prior.mean) / model.prior.sd
    scaled = coefficients * np.exp(-model.prior.log_variances(hyper) / 2)
    fit = np.arcsinh(posterior.log_likelihood(level, coefficients))
    levels = [level] * (len(model.level_prior) > 1)
    return np.array(
        [fit, *scaled[[0, 2, -1]], np.mean(scaled**2), *standard[-2:], standard @ standard, *levels]
    )


def z_scores(changes):
    return changes.mean(axis=0) / changes.std(axis=0) * np.sqrt(len(changes))


@pytest.mark.parametrize(
    ("make", "repeats"),
    [(TiltedModel, 2000), (lambda: TiltedModel(error=0.3), 1000), (PaperModel, 1200), (RegressionModel, 500)],
    ids=["adaptive", "errors", "paper", "regression"],
)
def test_sweeps_keep_the_joint_distribution(make, repeats):
    changes = changes_under_sweeps(make(), repeats)
    assert np.all(np.mean(changes != 0, axis=0) > 0.2), "a sampler that stands still keeps it too"
    assert np.abs(z_scores(changes)).max() < Z_LIMIT


def double_the_likelihood(posterior):
    return replace(posterior, data=posterior.data._replace(weights=2 * posterior.data.weights))


def raise_the_log_jacobian_by_a_tenth(posterior):
    """Whitening scales each coefficient by the amplitude. So the fault is a shift in that one's prior."""
    prior = posterior.prior
    shift = 0.1 * prior.slopes(prior.mean)[0].sum() / 2 * prior.sd[0] ** 2
    return replace(posterior, prior=prior._replace(mean=prior.mean + np.array([shift, 0])))


@pytest.mark.parametrize("spoil", [double_the_likelihood, raise_the_log_jacobian_by_a_tenth])
def test_the_joint_test_catches_a_wrong_ratio(spoil):
    assert np.abs(z_scores(changes_under_sweeps(TiltedModel(), 400, spoil))).max() > Z_LIMIT


def griddy_gibbs(model, values, sweeps, generator):
    """Kundu & Dunson's sampler: each row's latent value is drawn on a grid, and the rest is conjugate.

    The amplitude and length scale are drawn on a grid too, with the coefficients integrated out.
    """
    law, prior, (shape, scale, _) = model.law, model.prior, model.noise_prior
    offset, basis, log_weights = law.offset[::8], law.basis[:, ::8], np.log(law.weights[::8])
    grids = prior.mean[:, np.newaxis] + prior.sd[:, np.newaxis] * np.linspace(-4, 4, 13)
    coefficients, hyper, variance = np.zeros(len(basis)), prior.mean.copy(), 0.2
    draws = []
    for sweep in range(sweeps):
        logs = log_weights - (values[:, np.newaxis] - offset - coefficients @ basis) ** 2 / (2 * variance)
        latent = np.argmax(logs + generator.gumbel(size=logs.shape), axis=1)
        design, gaps = basis[:, latent].T, values - offset[latent]

        options = np.tile(hyper, (13, 1))
        options[:, sweep % 2] = grids[sweep % 2]
        variances = np.exp(prior.log_variances(options))[:, :-1]
        covariances = (design * variances[:, np.newaxis]) @ design.T + variance * np.eye(len(values))
        logs = np.linalg.slogdet(covariances)[1] + np.linalg.solve(covariances, gaps) @ gaps
        logs += np.sum(((options - prior.mean) / prior.sd) ** 2, axis=1)
        chosen = np.argmax(generator.gumbel(size=13) - logs / 2)
        hyper = options[chosen]

        free = generator.normal(0, np.sqrt(variances[chosen]))
        misses = gaps - design @ free - generator.normal(0, np.sqrt(variance), len(values))
        coefficients = free + variances[chosen] * (np.linalg.solve(covariances[chosen], misses) @ design)
        residuals = gaps - design @ coefficients
        variance = (scale + residuals @ residuals / 2) / generator.gamma(shape + len(values) / 2)
        draws.append([*coefficients, np.log(variance) / 2, *hyper])
    draws = np.array(draws)[200:]
    return draws[:, :-2], draws[:, -2:]


def test_it_agrees_with_the_papers_griddy_gibbs_sampler():
    model, generator = PaperModel(), np.random.default_rng(11)
    values = np.array([-1.9, -1.6, -1.5, -1.3, -1.2, -1.1, -0.9, 0.2, 0.9, 1.0, 1.1, 1.2, 1.3, 1.4, 1.5, 1.9])
    block = warm_chain(model, values, generator).advance(3000, 1)

    def summaries(coefficients, hyper):
        heights = model.law.cells(coefficients, None, NOTHING).logpdf(np.array([-1.3, 0.0, 1.2, 2.5]))
        return [*np.exp(heights.T), coefficients[:, -1], *hyper.T]

    ours = summaries(block["coefficients"], block["hyper"])
    theirs = summaries(*griddy_gibbs(model, values, 10_000, generator))
    assert max(abs(z_difference(*pair)) for pair in zip(ours, theirs, strict=True)) < Z_LIMIT


def test_it_agrees_with_importance_sampling_from_the_prior():
    model, generator = TiltedModel(), np.random.default_rng(12)
    values = np.array([0.05, 0.1, 0.15, 0.2, 1.7, 1.8, 1.85, 2.0])
    hyper = generator.normal(model.prior.mean, model.prior.sd, (60_000, 2))
    coefficients = generator.normal(0, np.exp(model.prior.log_variances(hyper) / 2))
    levels = generator.choice(5, len(hyper), p=softmax(model.level_prior))
    weights = softmax(model.law.cells(coefficients, levels, NOTHING).logpdf(values).sum(axis=1))
    block = warm_chain(model, values, generator).advance(6000, 1)

    def summaries(coefficients, hyper, levels):
        heights = model.law.cells(coefficients, levels, NOTHING).logpdf(np.array([0.1, 0.9, 1.8]))
        return [*heights.T, *hyper.T, levels]

    ours = summaries(block["coefficients"], block["hyper"], block["level"])
    for chain, weighted in zip(ours, summaries(coefficients, hyper, levels), strict=True):
        expected = weights @ weighted
        error = np.hypot(standard_error(chain), np.linalg.norm(weights * (weighted - expected)))
        assert abs(chain.mean() - expected) < Z_LIMIT * error


def test_bands_cover_draws_from_the_prior():
    model, generator = TiltedModel(), np.random.default_rng(13)
    points, covered = np.array([0.1, 0.6, 1.2, 2.0]), []
    for _ in range(100):
        state = model.draw_state(generator)
        block = warm_chain(model, model.draw_values(state, generator, 60), generator).advance(200, 1)
        heights = model.law.cells(block["coefficients"], block["level"], NOTHING).logpdf(points)
        lower, upper = np.quantile(heights, [0.05, 0.95], axis=0)
        truth = model.cells(state).logpdf(points)[0]
        covered.append(np.mean((lower < truth) & (truth < upper)))
    assert abs(np.mean(covered) - 0.9) < Z_LIMIT * np.std(covered) / np.sqrt(len(covered))
