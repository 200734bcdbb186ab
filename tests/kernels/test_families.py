"""Every kernel against SciPy."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from kernel_laws import LAWS, log_density
from scipy import stats

from unmix.families import kernel_named, kernel_names
from unmix.families.interface import Link
from unmix.results.univariate.mixtures import Mixtures, log_mixtures
from unmix.results.univariate.predictive import Predictor

CASES = [(name, 0.0) for name in LAWS if name not in ("poisson", "binomial")]
CASES += [("normal", 0.7), ("lognormal", 0.3), ("poisson", 1.0), ("poisson", 3e4)]
CASES += [("binomial", 1.0), ("binomial", 9.0), ("binomial", 400.0), ("binomial", 1e6)]
LEVELS = np.array([1e-12, 1e-5, 0.01, 0.2, 0.4999, 0.5, 0.6, 0.95, 1 - 1e-5, 1 - 1e-12])


def component(name, side, location, spread):
    kernel = kernel_named(name)
    kernel = kernel.with_errors() if side and kernel.link == Link.SHIFT else kernel
    mixture = Mixtures.of(*np.reshape([1.0, location, kernel.only_spread or spread], (3, 1, 1)))
    parameters = {key: value.item() for key, value in kernel.describe(*mixture.parameters).items()}
    return kernel, mixture, parameters, LAWS[name](parameters, side)


def test_every_kernel_has_a_reference():
    assert {name for name in kernel_names() if not kernel_named(name).parameters} == {*LAWS, "von-mises"}


@pytest.mark.parametrize(("name", "side"), CASES)
@given(location=st.floats(-4, 4), log_spread=st.floats(-6, 1.5))
def test_density_and_both_tails(name, side, location, log_spread):
    kernel, mixture, parameters, law = component(name, side, location, np.exp(log_spread))
    x = law.ppf(LEVELS)
    found = Predictor(kernel, side, None).logpdf(mixture, x)[:, 0]
    np.testing.assert_allclose(found, log_density(law, x), rtol=1e-9, atol=1e-7)
    x = x[x < side] if name == "binomial" else x
    for width, tail in ((-np.inf, law.cdf(x)), (np.inf, law.sf(x))):
        found = log_mixtures(kernel, mixture, kernel.to_working(x), width, side)[0]
        np.testing.assert_allclose(found, np.log(tail), atol=5e-6)
    if not (side and name == "lognormal"):
        assert law.mean() == pytest.approx(parameters["mean"] * (side if kernel.link else 1), rel=1e-9)
    if "sd" in parameters and not side and name != "lognormal":
        assert law.std() == pytest.approx(parameters["sd"], rel=1e-9)


@pytest.mark.parametrize("df", [2.1, 3, 30, 1000])
def test_student_with_other_degrees_of_freedom(df):
    law, x = stats.t(df, 1, 2 * np.sqrt(1 - 2 / df)), np.array([-30, -3, 0.9, 1, 2, 4.5, 8])
    predictor = Predictor(kernel_named("student", df=df), 0.0, None)
    mixture = Mixtures.of(*np.reshape([1.0, 1.0, 2.0], (3, 1, 1)))
    np.testing.assert_allclose(predictor.logpdf(mixture, x)[:, 0], law.logpdf(x), rtol=1e-10)
    np.testing.assert_allclose(predictor.cdf(mixture, x)[:, 0], law.cdf(x), rtol=1e-9)


@pytest.mark.parametrize(("name", "side"), CASES)
def test_samples_follow_the_law(name, side):
    kernel, mixture, _, law = component(name, side, 0.4, 0.8)
    values = Predictor(kernel, side, None).sample(mixture, 20_000, seed=1)
    at = law.ppf([0.05, 0.3, 0.6, 0.95])
    assert np.abs((values[:, np.newaxis] <= at).mean(axis=0) - law.cdf(at)).max() < 4 * 0.5 / np.sqrt(20_000)


@pytest.mark.parametrize(("name", "side"), CASES)
@given(location=st.floats(-600, 600), log_spread=st.floats(-25, 25))
def test_far_points_stay_finite(name, side, location, log_spread):
    kernel = component(name, side, 0.0, 1.0)[0]
    mixture = Mixtures.of(*np.reshape([1.0, location, kernel.only_spread or np.exp(log_spread)], (3, 1, 1)))
    x = np.array([0.0, 1.0, side]) if kernel.link else np.array([-1e6, -1.0, 0.0, 700.0, 1e6])
    for width in (0.0, 1.0, np.inf, -np.inf):
        assert np.isfinite(log_mixtures(kernel, mixture, x, width, side)).all()
