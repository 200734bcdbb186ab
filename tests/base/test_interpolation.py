import numpy as np
import pytest
from gallery import result

import unmix
from unmix.numerics.interpolation import interpolated


def test_corners_jumps_and_points_that_are_not_finite_are_computed_directly():
    def function(x):
        return np.where(x < -2, -np.inf, np.abs(x) + np.tanh(x) + (x > 1))

    x = np.append(np.random.default_rng(0).normal(size=50_000), [np.nan, np.inf, -np.inf])
    np.testing.assert_allclose(interpolated(function, x), function(x), atol=2e-4)
    np.testing.assert_array_equal(interpolated(function, np.full(20_000, 3.0)), function(np.array(3.0)))


@pytest.mark.parametrize("name", ["pdf", "logpdf", "cdf", "exceedance", "latent_position"])
def test_a_density_gives_very_many_points_the_same_values(name):
    method, y = getattr(result("density"), name), np.append(np.linspace(-5, 16, 30_000), np.nan)
    np.testing.assert_allclose(method(y)[::100], method(y[::100]), rtol=1e-5, atol=1e-6 * (name[0] == "l"))


@pytest.mark.parametrize("function", [unmix.fit, unmix.density])
def test_a_spike_between_two_knots_keeps_its_mass(function):
    rng = np.random.default_rng(0)
    fitted = function(np.append(rng.normal(size=20_000), np.full(5000, 0.3)), ess=20, effort=0.02, seed=1)
    grid = np.linspace(-20, 21, 1_000_000)
    near = np.flatnonzero(np.abs(grid - 0.3) < 0.01)
    np.testing.assert_allclose(fitted.logpdf(grid)[near], fitted.logpdf(grid[near]), atol=1e-5)
