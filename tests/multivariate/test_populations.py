"""Populations in several columns: the count, the strays, and what the result says of rows."""

import functools
import os
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from scipy.integrate import trapezoid

import unmix


def fit(x, **options):
    return unmix.fit(x, **{"kernel": "auto", "ess": 100, "effort": 0.02, "seed": 1, "threads": 1} | options)


def skewed(n, seed=0):
    """Two gamma populations, with weights 0.7 and 0.3 and means (4, 4) and (14, 10)."""
    rng = np.random.default_rng(seed)
    label = rng.random(n) < 0.3
    return rng.gamma(4, size=(n, 2)) + np.outer(label, [10, 6]), label


@functools.cache
def with_typing_errors():
    x = skewed(600)[0]
    x[:3, 0], x[3, 1] = [130, 95, 1e7], -60
    return fit(x)


def test_typing_errors_are_strays_and_leave_the_populations_alone():
    found, (x, label) = with_typing_errors(), skewed(600)
    assert found.p_k[2] > 0.9
    assert 4 / 600 < found.strays < 0.02  # the farthest true rows may be strays too
    for j, component in enumerate(found.components):
        assert component.weight == pytest.approx(np.mean(label == j), abs=0.02)
        np.testing.assert_allclose(component.mean, x[label == j].mean(axis=0), atol=0.25)
        np.testing.assert_allclose(component.sd, x[label == j].std(axis=0), rtol=0.12)
    rows = found.per_row()
    assert rows["p_stray"][:4].min() > 0.9 > 0.05 > np.median(rows["p_stray"])
    np.testing.assert_allclose(rows["p_1"] + rows["p_2"], 1)
    np.testing.assert_allclose(np.nansum(found.draws.weight, axis=2), 1)


def test_the_density_is_normalised_and_agrees_with_its_marginal_and_its_sample():
    found, line = with_typing_errors(), 6 + 3 * np.sinh(np.linspace(-6, 6, 161))
    joint = found.pdf(np.stack(np.meshgrid(line, line, indexing="ij"), axis=-1).reshape(-1, 2))
    marginal = trapezoid(joint.reshape(len(line), -1), line)
    assert trapezoid(marginal, line) == pytest.approx(1, abs=3e-3)
    np.testing.assert_allclose(marginal[60:110], found.pdf(line[60:110], columns=[0]), rtol=0.01)
    with_gaps = np.column_stack([line, np.full(len(line), np.nan)])[70:100]
    np.testing.assert_allclose(found.pdf(with_gaps), marginal[70:100], rtol=0.01)
    below = trapezoid(marginal[:81], line[:81])
    assert np.mean(found.sample(40_000, seed=0)[:, 0] < 6) == pytest.approx(below, abs=0.01)
    parts = sum(np.exp(found.component_logpdf(j, line[70:100], [0])) for j in range(2))
    np.testing.assert_allclose(parts, marginal[70:100], rtol=0.15)


def test_it_is_saved_whole(tmp_path):
    found = with_typing_errors()
    found.save(tmp_path / "fit.nc")
    loaded = unmix.load(tmp_path / "fit.nc")
    assert type(loaded) is unmix.MultivariatePopulations
    assert loaded.to_dict() == found.to_dict()
    np.testing.assert_array_equal(loaded.logpdf(found.values), found.logpdf(found.values))


def test_it_is_drawn_and_reported_and_counts_its_curves(tmp_path):
    found = with_typing_errors()
    found.report(tmp_path / "fit.html")
    assert "components were multivariate" in (tmp_path / "fit.html").read_text(encoding="utf-8")
    outline = found.outline(0, [0, 1], 0.9)
    assert (outline.min(axis=0) < 2).all()
    assert (outline.max(axis=0) > 7).all()
    assert (found.draws.components >= found.draws.component_k).all()
    assert (found.draws.component_k >= found.draws.k).all()


@pytest.mark.parametrize("law", ["lognormal", "student", "uniform"])
def test_one_population_of_any_shape_is_one(law):
    rng, shape = np.random.default_rng(1), (800, 2)
    draw = {
        "lognormal": rng.lognormal,
        "student": functools.partial(rng.standard_t, 3),
        "uniform": rng.random,
    }
    assert fit(draw[law](size=shape) @ [[1, 0.5], [0, 1]]).k == 1


def test_overlapping_normals_stay_apart():
    rng = np.random.default_rng(2)
    assert fit(rng.normal(size=(1000, 2)) + np.outer(rng.integers(2, size=1000), [3, 0])).p_k[2] > 0.9


def test_a_long_table_keeps_its_count_its_precision_and_a_rare_cluster():
    x, label = skewed(100_000)
    x[:100] = np.random.default_rng(3).normal([0, 16], 0.5, (100, 2))
    rare, first, second = fit(x).components
    assert rare.weight == pytest.approx(0.001, rel=0.2)
    np.testing.assert_allclose(rare.mean, [0, 16], atol=0.2)
    assert second.weight == pytest.approx(label.mean(), abs=0.005)
    np.testing.assert_allclose(first.mean, [4, 4], atol=0.05)
    assert np.ptp(first.mean_interval[1]) < 0.08  # a sample of 2,000 rows would give 0.18
    assert np.ptp(second.weight_interval) < 0.034  # and this


def test_a_grid_of_sixteen_clusters_is_not_taken_for_stripes():
    rng = np.random.default_rng(5)
    assert fit(rng.normal(size=(800, 2)) + 8 * rng.integers(4, size=(800, 2)), ess=20).p_k[16] > 0.9


def test_a_small_tight_cluster_stands_apart_from_a_field_with_the_same_centre():
    rng = np.random.default_rng(6)
    found = fit(np.vstack([rng.normal(0, 3, (900, 2)), rng.normal(0, 0.2, (80, 2))]), ess=20)
    assert found.p_k[2] > 0.9


def test_a_coarse_lattice_with_odd_ends_makes_no_stripes():
    x = np.random.default_rng(7).normal(68, 2, (900, 2))
    x = np.clip(np.round(x) + np.array([0.5, 0.2]), [64, 63.7], [73, 72.7])
    assert fit(x, literal=True).k == 1


def test_a_sum_and_a_copy_of_other_columns_change_no_answer():
    x, label = skewed(300)
    found = fit(np.column_stack([x, x.sum(axis=1), x[:, 0]]))
    assert found.k == 2
    assert np.mean(found.partition().labels == label) > 0.97
    np.testing.assert_allclose(found.components[0].mean[:2], x[~label].mean(axis=0), atol=0.25)


def test_pile_ups_are_censored_values_and_no_populations():
    true = np.random.default_rng(9).normal(size=(500, 3)) @ [[1, 0.8, 0], [0, 0.6, 0.5], [0, 0, 1]] + 10
    found = fit(np.clip(true, [9.7, 0, 0], [20, 20, 11]))
    assert found.p_k[1] > 0.9
    assert sum("pile up" in note for note in found.notes) == 2
    np.testing.assert_allclose(found.components[0].mean, true.mean(axis=0), atol=0.08)
    np.testing.assert_allclose(found.components[0].covariance, np.cov(true.T), atol=0.15)
    assert found.per_row()["p_stray"].mean() < 0.01


def test_half_a_detection_limit_stands_for_what_lay_below_it():
    true = np.exp(np.random.default_rng(11).normal(size=(400, 2)) @ [[0.6, 0.4], [0, 0.4]])
    found = fit(np.where(true < [0.8, 0], 0.4, true))
    assert found.k == 1
    np.testing.assert_allclose(found.components[0].mean, true.mean(axis=0), atol=0.05)


def test_a_column_that_is_mostly_zero_is_fitted():
    x, label = skewed(300)
    found = fit(np.column_stack([x[:, 0], x[:, 1] * label]))
    assert found.k == 2
    assert found.components[0].mean[1] == pytest.approx(0, abs=0.05)
    assert found.components[1].weight == pytest.approx(label.mean(), abs=0.01)


def test_errors_wider_than_a_thin_population_leave_the_likelihood_steady():
    rng = np.random.default_rng(10)
    errors = rng.uniform(0.3, 1, (300, 2))
    found = fit(rng.standard_t(4, (300, 1)) * [1, 1] + rng.normal(0, errors), errors=errors)
    assert found.draws.log_likelihood.std() < 20


def test_a_relation_between_columns_makes_no_populations_and_is_kept_in_the_density():
    rng = np.random.default_rng(8)
    x = rng.normal(size=(400, 3)) @ [[1, 0, 1], [0, 1, 1], [0, 0, 0.005]]
    found = fit(x[:200])
    assert found.k == 1
    assert found.logpdf(x[200:]).mean() == pytest.approx(
        -1.5 * np.log(2 * np.pi * np.e) - np.log(0.005), abs=0.4
    )


def test_wide_draws_share_correlations_and_are_saved_small(tmp_path, monkeypatch):
    whole = fit(skewed(200)[0])
    monkeypatch.setattr("unmix.results.multivariate.compact._WHOLE_BYTES", 0)
    monkeypatch.setattr("unmix.results.multivariate.compact._CORRELATION_BYTES", 2000)
    found = fit(whole.values)
    assert len(found.correlations["correlation_roots"]) < found.draws.k.size / 2
    for one, other in zip(found.components, whole.components, strict=True):
        np.testing.assert_allclose(one.sd_interval, other.sd_interval, rtol=1e-6)
        np.testing.assert_allclose(one.covariance, other.covariance, atol=0.2)
    found.save(tmp_path / "fit.nc")
    np.testing.assert_array_equal(unmix.load(tmp_path / "fit.nc").draws.covariance, found.draws.covariance)


def test_the_likelihood_is_watched_and_the_pilot_heeds_a_time_limit():
    assert "log_likelihood" in with_typing_errors().diagnostics.ess_of
    found = fit(skewed(3000)[0], time_limit=1e-9)
    assert found.diagnostics.stopped == "time limit"
    assert not found.working.bend.any()  # the pilot gave up before it came to the transform


def test_units_and_the_order_of_rows_change_nothing():
    x = np.round(skewed(300)[0], 1)
    plain, moved = fit(x), fit((x * [1e-9, 1e6] + [0, -3e9])[::-1])
    for one, other in zip(plain.components, moved.components, strict=True):
        np.testing.assert_allclose((np.array(other.mean) - [0, -3e9]) / [1e-9, 1e6], one.mean, atol=0.1)
        assert other.weight == pytest.approx(one.weight, abs=0.01)


def test_counts_are_repeated_rows():
    x = np.round(skewed(400)[0])
    distinct, counts = np.unique(x, axis=0, return_counts=True)
    assert fit(distinct, counts=counts).components == fit(x).components


def test_errors_are_taken_out_of_the_spread_and_gaps_are_filled():
    rng = np.random.default_rng(4)
    true = rng.normal(size=(600, 2)) + 8 * rng.integers(2, size=(600, 1))
    errors = rng.uniform(0.5, 1.5, true.shape)
    x = true + errors * rng.normal(size=true.shape)
    x[:60, 1] = np.nan
    found = fit(x, errors=errors)
    assert found.k == 2
    np.testing.assert_allclose([component.sd for component in found.components], 1, atol=0.2)
    assert np.median(np.abs(found.impute()[:60, 1] - true[:60, 1])) < 1


@pytest.mark.parametrize("k", [1, 2, 4])
def test_a_fixed_k_is_kept(k):
    found = fit(skewed(100)[0], k=k)
    assert found.p_k == {k: 1.0}
    assert sum(component.weight for component in found.components) == pytest.approx(1)
    assert found.membership().shape == (100, k)


@pytest.mark.parametrize("options", [{"covariance": "diagonal"}, {"prior_k": "dp:1"}])
def test_options_of_normal_components_are_refused(options):
    with pytest.raises(ValueError, match="name a kernel"):
        fit(skewed(50)[0], **options)


@pytest.mark.skipif("UNMIX_DATA" not in os.environ, reason="needs the reference data")
def test_a_star_cluster_stands_apart_from_its_field():
    stars = pl.read_csv(Path(os.environ["UNMIX_DATA"]) / "ngc103.csv").filter(pl.col("near") == 1)
    found = fit(stars["pmRA", "pmDE"], errors=stars["e_pmRA", "e_pmDE"].to_numpy())
    cluster, field = sorted(found.components, key=lambda component: component.sd[0])
    np.testing.assert_allclose(cluster.mean, [-2.8, -1.07], atol=0.1)
    assert cluster.sd[0] < 0.2
    assert field.sd[0] > 1
