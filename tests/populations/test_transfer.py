"""The family of shapes behind kernel="auto"."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import optimize, stats

from unmix.families.auto import Transfer, quantiles
from unmix.results.univariate.mixtures import Mixtures
from unmix.results.univariate.predictive import Predictor

SHAPES = st.tuples(st.floats(-1.5, 1.5), st.floats(-2, 1.5), st.floats(-0.5, 0.5))


def one(*parameters):
    return Mixtures.of(*np.reshape([1.0, *parameters], (6, 1, 1)))


@pytest.mark.parametrize("error", [0.0, 0.7])
def test_with_no_shape_it_is_normal(error):
    predictor, x = Predictor(Transfer(), 0.0, None).with_side(error), np.linspace(-4, 6, 21)
    law = stats.norm(1, np.hypot(2, error))
    np.testing.assert_allclose(predictor.logpdf(one(1, 2, 0, 0, 0), x)[:, 0], law.logpdf(x), atol=1e-9)
    np.testing.assert_allclose(predictor.cdf(one(1, 2, 0, 0, 0), x)[:, 0], law.cdf(x), atol=1e-9)


@given(shape=SHAPES, error=st.sampled_from([0.0, 0.5]))
def test_the_density_is_that_of_the_cdf(shape, error):
    predictor, mixture = Predictor(Transfer(), 0.0, None).with_side(error), one(0, 1, *shape)
    x = quantiles(np.array([shape]), np.linspace(-3.5, 3.5, 4001)[np.newaxis])[0]
    cdf, pdf = predictor.cdf(mixture, x)[:, 0], np.exp(predictor.logpdf(mixture, x)[:, 0])
    assert np.trapezoid(pdf, x) == pytest.approx(cdf[-1] - cdf[0], abs=1e-3)
    if not error:
        np.testing.assert_allclose(cdf, stats.norm.cdf(np.linspace(-3.5, 3.5, 4001)), atol=1e-4)


@given(shape=SHAPES)
def test_far_points_stay_finite(shape):
    logs = Predictor(Transfer(), 0.0, None).logpdf(one(0, 1e-3, *shape), np.array([-1e12, 0, 1e12]))
    assert np.isfinite(logs).all()


@pytest.mark.parametrize(
    "law",
    [stats.gamma(4), stats.lognorm(0.6), stats.t(3), stats.beta(2, 5), stats.gumbel_l(), stats.logistic()],
    ids=lambda law: law.dist.name,
)
def test_it_follows_the_usual_laws_closely(law):
    levels = stats.norm.cdf(np.linspace(-3.5, 3.5, 41))
    edges, exact = (law.ppf(levels) - law.mean()) / law.std(), np.diff(levels, prepend=0, append=1)

    def divergence(p):
        cdf = Predictor(Transfer(), 0.0, None).cdf(one(p[0], np.exp(p[1]), *p[2:]), edges)[:, 0]
        return exact @ np.log(exact / np.maximum(np.diff(cdf, prepend=0, append=1), 1e-12))

    assert optimize.minimize(divergence, np.zeros(5)).fun < 1e-3
