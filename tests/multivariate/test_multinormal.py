"""The compiled densities, against SciPy."""

import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from scipy.integrate import quad
from scipy.special import softmax
from scipy.stats import gamma, multivariate_normal, multivariate_t

from unmix.numerics.multinormal import MISSING
from unmix.samplers.multivariate.mixtures import MultivariateMixtures, read_rows


@given(st.integers(0, 1000), st.integers(1, 14), st.booleans())
def test_rows_with_and_without_errors_and_gaps(seed, d, diagonal):
    rng = np.random.default_rng(seed)
    roots = rng.normal(size=(2, d, d + 2))
    covariance = roots @ roots.transpose(0, 2, 1) * (np.eye(d) if diagonal else 1)
    weight, mean = np.array([0.3, 0.7]), rng.normal(size=(2, d))
    values = rng.normal(size=(300, d))
    noise = rng.choice([0, 0.5, MISSING], (300, d)) * (np.arange(300) % 10 == 0)[:, np.newaxis]
    noise[:, 0] = np.minimum(noise[:, 0], 1)
    mixtures = MultivariateMixtures(weight[np.newaxis], mean[np.newaxis], covariance[np.newaxis])
    reading = read_rows(mixtures, values, noise, membership=True, impute=True)
    for i in (0, 1, 10, 270, 299):
        seen = noise[i] < MISSING
        total = (covariance + np.diag(noise[i]))[:, seen][:, :, seen]
        residual = (values[i] - mean)[:, seen]
        scores = np.log(weight) + [multivariate_normal.logpdf(residual[j], cov=total[j]) for j in range(2)]
        expected = mean + (covariance[:, :, seen] @ np.linalg.solve(total, residual[..., np.newaxis]))[..., 0]
        np.testing.assert_allclose(reading.log_density[i], np.logaddexp(*scores), atol=1e-8)
        np.testing.assert_allclose(reading.membership[i], softmax(scores), atol=1e-8)
        np.testing.assert_allclose(reading.true_values[i], softmax(scores) @ expected, atol=1e-8)


def test_student_rows_that_are_exact_or_have_a_gap_or_errors():
    scale, df, row = np.array([[1.0, 0.6], [0.6, 2.0]]), 4.5, np.array([1.5, -2.0])
    mixtures = MultivariateMixtures(np.ones((1, 1)), np.zeros((1, 1, 2)), scale[np.newaxis, np.newaxis])
    noise = np.array([[0, 0], [0, MISSING], [0.5, 0.2]])

    def with_errors(latent):
        normal = multivariate_normal.pdf(row, cov=scale / latent + np.diag(noise[2]))
        return normal * gamma.pdf(latent, df / 2, scale=2 / df)

    expected = [
        multivariate_t.pdf(row, shape=scale, df=df),
        multivariate_t.pdf(row[0], shape=scale[0, 0], df=df),
        quad(with_errors, 0, 20)[0],
    ]
    found = read_rows(mixtures, np.tile(row, (3, 1)), noise, df=df).log_density
    np.testing.assert_allclose(found, np.log(expected), atol=1e-3)
