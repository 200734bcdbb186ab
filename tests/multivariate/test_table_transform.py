"""The columns' transforms, and the weights of a sample."""

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from unmix.data.table_sample import calibrated_weights
from unmix.data.table_transform import Transform, fit_bends


@given(st.floats(-9, 9), st.floats(-50, 50))
def test_any_value_has_an_image_with_the_stated_slope(bend, value):
    transform, x = Transform(np.array([-1.0]), np.array([3.0]), np.array([bend])), np.array([[value]])
    np.testing.assert_allclose(transform.inverse(transform.forward(x)), x, atol=1e-8)
    slope = (transform.forward(x + 1e-8) - transform.forward(x - 1e-8)) / 2e-8
    np.testing.assert_allclose(slope, np.exp(transform.log_slope(x)), rtol=1e-2)


def test_a_skewed_column_is_made_normal_and_a_normal_one_is_left_alone():
    z = np.random.default_rng(0).normal(size=(2000, 3))
    values = np.column_stack([7 + np.exp(0.6 * z[:, 0]), -np.exp(0.6 * z[:, 1]), z[:, 2]])
    found = fit_bends(
        Transform.straight(values), values, np.zeros(2000, int), np.ones(2000), 5.0, np.ones(3, bool)
    )
    assert np.sign(found.bend).tolist() == [1, -1, 0]
    assert np.abs(np.diag(np.corrcoef(found.forward(values).T, z.T), 3)).min() > 0.999


def test_the_weights_reproduce_the_totals_of_each_stratum():
    values, chosen = np.random.default_rng(1).random((5000, 2)), np.arange(300)
    stratum = (values[:, 0] > 0.3).astype(np.intp)
    weights = calibrated_weights(values, stratum, chosen, np.ones(2, bool))
    for s in range(2):
        for power in range(3):
            sampled = (weights * (stratum[chosen] == s)) @ values[chosen] ** power
            np.testing.assert_allclose(sampled, (values[stratum == s] ** power).sum(axis=0))
