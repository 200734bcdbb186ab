"""What a fit says, against plain NumPy on its draws."""

import json
from dataclasses import replace

import numpy as np
import pytest
from scipy import stats
from scipy.integrate import cumulative_trapezoid

import unmix
from unmix.results.result import Draws

GRID = np.linspace(-40, 50, 9001)


@pytest.fixture(scope="module")
def fit():
    rng = np.random.default_rng(0)
    return unmix.fit(
        np.append(rng.normal(0, 1, 120), rng.normal(6, 1.5, 280)),
        kernel="normal",
        prior_k="poisson:1",
        seed=1,
        ess=300,
    )


def densities(fit, x):
    """Points x draws."""
    weight, mean, sd = map(fit.draws.flat, ("weight", "mean", "sd"))
    return np.nansum(weight * stats.norm.pdf(np.reshape(x, (-1, 1, 1)), mean, sd), axis=2)


def test_pdf_is_the_average_over_draws_and_integrates_to_one(fit):
    assert fit.draws.k.size <= 2000
    assert fit.pdf(GRID[::100]) == pytest.approx(densities(fit, GRID[::100]).mean(axis=1), rel=1e-9)
    below = cumulative_trapezoid(fit.pdf(GRID), GRID, initial=0)
    assert below[-1] == pytest.approx(1, abs=1e-3)
    assert fit.cdf(GRID) - fit.cdf(GRID[0]) == pytest.approx(below, abs=1e-5)


def test_shapes_and_odd_points(fit):
    assert np.ndim(fit.pdf(1.0)) == 0
    assert fit.pdf(np.array(1.0)) == fit.pdf(1.0)
    assert fit.pdf([]).shape == (0,)
    np.testing.assert_array_equal(fit.cdf([-np.inf, np.inf, np.nan]), [0, 1, np.nan])
    np.testing.assert_array_equal(fit.pdf([-np.inf, np.nan]), [0, np.nan])


def test_very_many_points_get_the_same_values(fit):
    x = np.append(fit.sample(50_000, seed=2), [-1e3, 40.0])
    assert fit.logpdf(x)[-300:] == pytest.approx(fit.logpdf(x[-300:]), abs=1e-5)
    assert fit.membership(x)[-300:] == pytest.approx(fit.membership(x[-300:]), abs=1e-5)


def test_band_holds_the_central_draws(fit):
    x = [0.0, 3.0, 6.0]
    assert np.array(fit.band(x, 0.8)) == pytest.approx(np.quantile(densities(fit, x), [0.1, 0.9], axis=1))
    lower, upper = fit.band(x, of="cdf")
    assert (lower < fit.cdf(x)).all()
    assert (fit.cdf(x) < upper).all()


def test_components_recover_the_truth(fit):
    for component, truth in zip(fit.components, [(0.3, 0, 1), (0.7, 6, 1.5)], strict=True):
        for name, value in zip(("weight", "mean", "sd"), truth, strict=True):
            low, high = component[f"{name}_interval"]
            assert low < component[name] < high
            assert abs(component[name] - value) < high - low


def test_components_for_another_k(fit):
    components = fit.components_for(3, level=0.5)
    assert [c.mean for c in components] == sorted(c.mean for c in components)
    assert any(component.ambiguous for component in components)
    assert fit.membership([1.0], k=3).shape == (1, 3)
    with pytest.raises(ValueError, match="No draw has k = 40"):
        fit.components_for(40)


def test_distant_points_stay_finite(fit):
    assert np.isfinite(fit.logpdf([-1e6, 1e7])).all()
    membership = fit.membership([-1e6, 0.0, 6.0, 1e7, np.nan])
    assert membership.sum(axis=1) == pytest.approx(1)
    assert membership[1:3].argmax(axis=1).tolist() == [0, 1]


def test_any_slice_of_a_sample_follows_the_predictive(fit):
    sample = fit.sample(6000, seed=3)
    assert stats.kstest(sample[:2000], fit.cdf).pvalue > 1e-3
    np.testing.assert_array_equal(sample, fit.sample(6000, seed=3))
    assert not np.array_equal(fit.sample(5), fit.sample(5))


def test_labels_within_draws_change_nothing(fit):
    keys = np.where(
        np.isnan(fit.draws.weight), np.inf, np.random.default_rng(4).random(fit.draws.weight.shape)
    )
    order = keys.argsort(axis=2)
    arrays = {
        name: np.take_along_axis(a, order, 2) if a.ndim == 3 else a for name, a in vars(fit.draws).items()
    }
    shuffled = replace(fit, draws=Draws(arrays))
    assert shuffled.summary() == fit.summary()
    assert shuffled.components_for(3) == fit.components_for(3)
    assert shuffled.pdf(GRID[::500]) == pytest.approx(fit.pdf(GRID[::500]))


def test_to_dict_is_plain_json(fit):
    plain = json.loads(json.dumps(fit.to_dict(), allow_nan=False))
    assert (plain["n"], plain["rows_skipped"], plain["k"]) == (400, 0, 2)
    assert plain["p_k"]["2"] == fit.p_k[2]
    assert plain["prior_p_k"]["1"] == pytest.approx(np.exp(-1))
    assert plain["diagnostics"]["converged"] is True
    assert plain["diagnostics"]["ess_k"] >= 300
    assert plain["diagnostics"]["rhat"] < 1.01
