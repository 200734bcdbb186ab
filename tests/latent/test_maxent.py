import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import integrate, stats

import unmix


def test_two_moments_give_the_truncated_normal():
    truth = stats.truncnorm(-1, 2.5, 3, 2)
    found = unmix.max_entropy([truth.moment(1), truth.moment(2)], truth.support())
    x, p = np.linspace(0, 9, 19), np.array([0, 0.01, 0.5, 0.9, 1])
    np.testing.assert_allclose(found.pdf(x), truth.pdf(x), atol=1e-8)
    np.testing.assert_allclose(found.cdf(x), truth.cdf(x), atol=1e-8)
    np.testing.assert_allclose(found.quantile(p), truth.ppf(p), atol=1e-7)
    assert found.entropy == pytest.approx(truth.entropy())
    assert stats.kstest(found.sample(2000, seed=1), truth.cdf).pvalue > 1e-3


@pytest.mark.parametrize("rate", [0.01, 3, 5000])
def test_a_mean_gives_the_truncated_exponential(rate):
    truth = stats.truncexpon(rate, scale=1 / rate)
    x = truth.ppf([0.1, 0.5, 0.9])
    np.testing.assert_allclose(unmix.max_entropy([truth.mean()], (0, 1)).pdf(x), truth.pdf(x), rtol=1e-6)


@given(st.floats(0.5, 30), st.floats(0.5, 30), st.integers(1, 7))
def test_moments_of_any_beta_are_met(a, b, order):
    moments = np.cumprod((a + np.arange(order)) / (a + b + np.arange(order)))
    np.testing.assert_allclose(unmix.max_entropy(moments, (0, 1)).moments(order), moments, rtol=1e-6)


@pytest.mark.parametrize(("shift", "unit"), [(0, 1), (1e6, 1), (0, 1e-9)])
def test_a_mixture_is_matched_in_any_units(shift, unit):
    weights, atoms = np.array([0.2, 0.5, 0.3]), np.array([-1.0, 0.2, 1.5])
    bounds = shift + unit * np.array([-2, 2])
    found = unmix.max_entropy(unmix.Mixture(weights, shift + unit * atoms), bounds)
    x = np.linspace(-2, 2, 4001)
    for power in range(6):
        integral = integrate.simpson(x**power * found.pdf(np.clip(shift + unit * x, *bounds)) * unit, x=x)
        assert integral == pytest.approx(weights @ atoms**power, abs=1e-6)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (([2.0], (0, 1)), "mean 2"),
        (([0.5, 0.2], (0, 1)), "moment 2 is impossible"),
        (([0.5, 0.6], (0, 1)), "moment 2 is impossible"),
        (([0, 1, 0, 0.9], (-5, 5)), "moment 4 is impossible"),
        (([0.5, 0.3, 0.29], (0, 1)), "moment 3 is impossible"),
        (([0.5], (0, np.inf)), "finite"),
        (([0.5], (0, 1), 1), "order applies only"),
        ((unmix.Mixture([0.5, 0.5], [0.2, 0.8]), (0, 1), 4), "1 to 3 moments"),
        ((unmix.Mixture([0.5, 0.5], [0.2, 1.8]), (0, 1)), "Widen"),
    ],
)
def test_impossible_requests_say_why(arguments, message):
    with pytest.raises(ValueError, match=message):
        unmix.max_entropy(*arguments)
