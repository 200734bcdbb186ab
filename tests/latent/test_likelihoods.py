import numpy as np
import pytest
from latent_models import PaperModel, RegressionModel, TiltedModel, plain_rows
from scipy import integrate, stats

from unmix.latent import tilted
from unmix.latent.centers import UNBOUNDED, as_center
from unmix.latent.kernel_table import kernel_table
from unmix.latent.laws import NOISE_LADDER
from unmix.latent.likelihoods import log_likelihoods
from unmix.latent.processes import ProcessPriorBuilder, sines
from unmix.latent.rows import WeightedRows
from unmix.numerics.triangular import solve_transposed


@pytest.mark.parametrize("kind", [TiltedModel, PaperModel, RegressionModel])
def test_compiled_likelihood_and_gradient_match_the_reported_density(kind):
    model, generator = kind(), np.random.default_rng(1)
    state = model.draw_state(generator)
    values = model.draw_values(state, generator)
    data = model.posterior(values).data
    other = (state[0] + 0.02 * generator.standard_normal(len(state[0])), state[1], len(model.level_prior) - 1)
    scored = [log_likelihoods(data, each[2], each[0][np.newaxis])[0][0] for each in (state, other)]
    plain = [model.log_likelihood(each, values) for each in (state, other)]
    assert scored[0] - scored[1] == pytest.approx(
        plain[0] - plain[1], abs=2e-3 if kind is PaperModel else 1e-8
    )

    steps = 1e-6 * np.eye(len(state[0]))
    up, down = (log_likelihoods(data, state[2], state[0] + side)[0] for side in (steps, -steps))
    gradient = log_likelihoods(data, state[2], state[0][np.newaxis])[1][0]
    np.testing.assert_allclose(gradient, (up - down) / 2e-6, rtol=1e-5, atol=1e-5)


def test_errors_and_rounding_are_integrals_of_the_density():
    model = TiltedModel()
    cells = model.cells(state := model.draw_state(np.random.default_rng(2)))
    mesh = np.linspace(0, 8, 8001)
    heights = np.exp(cells.logpdf(mesh)[0])

    values = np.array([-0.4, 0.1, 2.0])
    blurred = kernel_table(plain_rows(values, 0.3), model.law, NOISE_LADDER[state[2]]) @ cells.weights[0]
    expected = integrate.simpson(heights * stats.norm.pdf(values[:, np.newaxis], mesh, 0.3), x=mesh)
    np.testing.assert_allclose(blurred, expected, rtol=1e-7)

    rounded = plain_rows(np.array([0.0, 1.0]))._replace(reach=np.full(2, 0.5))
    averages = kernel_table(rounded, model.law, NOISE_LADDER[state[2]]) @ cells.weights[0]
    np.testing.assert_allclose(averages * [0.5, 1], np.diff(cells.cdf(np.array([0, 0.5, 1.5]))[0]))

    for error in (0.03, 0.3):
        both = rounded._replace(errors=np.full(2, error))
        chances = kernel_table(both, model.law, NOISE_LADDER[state[2]]) @ cells.weights[0]
        within = np.diff(stats.norm.cdf([[-0.5], [0.5], [1.5]], mesh, error), axis=0)
        np.testing.assert_allclose(chances, integrate.simpson(heights * within, x=mesh), rtol=1e-3)


@pytest.mark.parametrize(("with_errors", "digits"), [(False, 16), (True, 16), (True, 0)])
def test_the_sketch_scores_states_as_the_rows_do(with_errors, digits):
    generator = np.random.default_rng(3)
    errors = generator.uniform(0.1, 0.6, 8000) * with_errors
    values = generator.gamma(3, size=8000) + errors * generator.standard_normal(8000)
    rows = WeightedRows.of(values.round(digits), errors=errors)
    model = tilted.prepare(rows, as_center("normal", UNBOUNDED), UNBOUNDED)
    whole = tilted.posterior_of(rows.anchored(UNBOUNDED), model.law, model.posterior.prior)
    assert len(model.posterior.data.weights) < len(values) / 4
    sds = np.exp(whole.prior.log_variances(model.laplace.hyper) / 2)
    points = model.laplace.coefficients + np.minimum(sds, 0.01) * generator.standard_normal((6, len(sds)))
    gaps = [
        log_likelihoods(whole.data, level, points)[0]
        - log_likelihoods(model.posterior.data, level, points)[0]
        for level in (0, 4)
    ]
    assert np.ptp(gaps) < (0.2 if with_errors else 0.01)  # errors are interpolated as well


def test_the_sine_series_has_the_squared_exponential_covariance():
    builder = ProcessPriorBuilder()
    builder.process(builder.hyper(1, 1), (builder.hyper(1, 1), 60))
    index = np.linspace(0, 1, 9)
    basis = sines(index, 60) * np.exp(builder.build().log_variances(np.log([2.0, 0.08])) / 2)
    expected = 4 * np.exp(-0.5 * (np.subtract.outer(index, index) / 0.08) ** 2)
    np.testing.assert_allclose(basis @ basis.T, expected, atol=1e-4)


def test_the_sine_series_has_the_matern_correlation():
    builder = ProcessPriorBuilder()
    builder.process(builder.hyper(1, 1), (builder.hyper(1, 1), 400))
    prior, hyper, index = builder.build(smoothness=2.5), np.log([2.0, 0.08]), np.linspace(0.3, 0.7, 9)
    basis = sines(index, 400) * np.exp(prior.log_variances(hyper) / 2)
    distance = np.sqrt(6) * np.abs(index - index[0]) / 0.08
    covariance = basis @ basis[0]
    expected = (1 + distance + distance**2 / 3) * np.exp(-distance)
    np.testing.assert_allclose(covariance / covariance[0], expected, atol=1e-4)
    changes = [
        prior.log_variances(hyper + step) - prior.log_variances(hyper - step) for step in 1e-6 * np.eye(2)
    ]
    np.testing.assert_allclose(prior.slopes(hyper), np.array(changes) / 2e-6, atol=1e-6)


def test_the_transposed_solve_matches_numpy():
    rng = np.random.default_rng(0)
    lower, values = rng.standard_normal((9, 9)) + 5 * np.eye(9), rng.standard_normal(9)
    expected = np.linalg.solve(np.tril(lower).T, values)
    solve_transposed.py_func(lower, values)
    np.testing.assert_allclose(values, expected, atol=1e-12)
