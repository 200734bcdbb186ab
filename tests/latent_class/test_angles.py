"""Directions, axes and times of day."""

import numpy as np
import polars as pl
import pytest
from scipy import optimize, stats

import unmix

RUN = {"kernel": "von-mises", "ess": 200, "seed": 1, "progress": False}


def directions(means, kappa, size, seed=0):
    return np.degrees(np.random.default_rng(seed).vonmises(np.radians(np.resize(means, size)), kappa)) % 360


def apart(first, second, period=360):
    return np.abs((np.subtract(first, second) + period / 2) % period - period / 2)


@pytest.mark.parametrize("step", [0, 1, 10])
def test_a_peak_across_north_is_one_component(step):
    x = directions([359], 30, 3000)
    fit = unmix.fit(step * np.round(x / step) if step else x, level=0.999, **RUN)
    [peak] = fit.components
    assert fit.settings.get("rounded", 0) == step
    assert 0 <= peak.mean < 360
    assert apart(peak.mean, 359) < np.ptp(peak.mean_interval) / 2 < 1
    assert peak.concentration_interval[0] < 30 < peak.concentration_interval[1]


def test_moving_the_zero_or_changing_the_unit_changes_nothing():
    x = directions([10, 10, 130], 8, 150)
    first, moved = unmix.fit(x, **RUN), unmix.fit((x + 217.3) / 15, period=24, **RUN)
    assert first.k == moved.k == 2
    assert first.p_k[2] == pytest.approx(moved.p_k[2], abs=0.1)
    for component, hours in zip(first.components, moved.components, strict=True):
        assert apart(component.mean + 217.3, 15 * hours.mean) < 0.1 * np.ptp(component.mean_interval)
        assert component.sd == pytest.approx(15 * hours.sd, abs=0.1 * np.ptp(component.sd_interval))
    np.testing.assert_allclose(first.membership(x), moved.membership(), atol=0.03)


def test_predictions_are_periodic_and_normalised():
    x = directions([350, 170], 12, 200)
    fit, grid = unmix.fit(np.append(x, [np.nan, 999, 999]), **RUN), np.arange(0, 360, 0.5)
    assert (fit.k, fit.n, fit.rows_skipped, fit.p_groups[2] > 0.9) == (2, 200, 3, True)
    assert fit.pdf(grid).sum() / 2 == pytest.approx(1, abs=1e-6)
    assert fit.pdf(-5) == pytest.approx(fit.pdf(355))
    assert fit.cdf([0, 90, 360]) == pytest.approx([0, fit.pdf(grid[:180] + 0.25).sum() / 2, 1], abs=1e-3)
    assert stats.kstest(fit.sample(2000, seed=1), fit.cdf).pvalue > 0.001
    assert fit.band(350).lower < fit.pdf(350) < fit.band(350).upper
    assert np.isnan(fit.per_row()["component"][-3:]).all()


def test_the_estimate_is_the_maximum_of_scipys_likelihood():
    x = directions([0, 0, 140], 6, 300) / 2
    found = unmix.estimate(x, kernel="von-mises", period=180)

    def loss(p):
        curves = stats.vonmises.pdf(np.radians(2 * x)[:, np.newaxis], np.exp(p[3:]), p[1:3])
        return -np.log(curves @ [p[0], 1 - p[0]] * np.pi / 90).sum()

    best = optimize.minimize(loss, [0.6, 0, 2.4, 2, 2], bounds=[(0.1, 0.9), *[(None, None)] * 4])
    assert found.k == 2
    assert found.log_likelihood == pytest.approx(-best.fun, abs=1e-3)
    assert found.logpdf(x).sum() == pytest.approx(found.log_likelihood)


def test_the_main_wind_lies_across_north(data_dir):
    fit = unmix.fit(pl.read_csv(data_dir / "wind.csv"), **RUN)
    assert apart(max(fit.components, key=lambda component: component.concentration).mean, 5) < 5
    assert np.ptp(fit.partition([355, 5]).labels) == 0


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"period": 0}, "period"),
        ({"kernel": "normal", "period": 24}, "period is for angles"),
        ({"errors": 1.0}, "errors cannot"),
        ({"truncated": (0, 90)}, "truncated cannot be combined with the von-mises kernel"),
        ({"sd": 3}, "sd can only be 'shared'"),
    ],
)
def test_what_angles_cannot_take_is_refused(options, message):
    with pytest.raises(ValueError, match=message):
        unmix.fit([10, 20, 35, 80], **RUN | options)
