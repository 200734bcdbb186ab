import json

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from montecarlo import Z_LIMIT, z_difference
from scipy.special import logsumexp
from scipy.stats import multivariate_normal
from sklearn.metrics import adjusted_rand_score

import unmix
from unmix.numerics.errors import RowError
from unmix.results.multivariate.groups import group_labels
from unmix.results.result import Draws

CENTRES = np.array([[-6.0, 2.0, 0.0], [0.0, -3.0, 1.0], [6.0, 2.0, -1.0]])
ROOT = np.array([[1.0, 0.0, 0.0], [0.6, 0.8, 0.0], [0.0, 0.3, 0.5]])


def clusters(n, seed=0):
    rng = np.random.default_rng(seed)
    label = rng.choice(3, n, p=[0.5, 0.3, 0.2])
    return CENTRES[label] + rng.normal(size=(n, 3)) @ ROOT.T, label


def quick(x, **options):
    return unmix.fit(x, **{"kernel": "normal", "ess": 200, "seed": 0, "progress": False} | options)


@pytest.fixture(scope="module")
def fit():
    return quick(dict(zip("abc", clusters(600)[0].T, strict=True)))


def test_components_recover_the_truth(fit):
    assert (fit.k, fit.diagnostics.converged, fit.p_groups) == (3, True, {3: 1.0})
    x, label = clusters(600)
    for j, component in enumerate(fit.components):
        own = x[label == j]
        np.testing.assert_allclose(
            np.diff(component.mean_interval)[:, 0], 3.29 * own.std(axis=0) / len(own) ** 0.5, 0.2
        )
        for name, truth in (("weight", len(own) / 600), ("mean", own.mean(axis=0))):
            low, high = np.moveaxis(component[f"{name}_interval"], -1, 0)
            assert np.all((low < truth) & (truth < high))
        sd = np.linalg.norm(ROOT, axis=1)
        np.testing.assert_allclose(component.sd, sd, Z_LIMIT / (2 * len(own)) ** 0.5)
        np.testing.assert_allclose(np.square(component.sd), np.diag(component.covariance))
        assert not component.ambiguous
    labels, uncertainty = fit.partition()
    assert (labels == label).all()
    assert uncertainty.max() < 0.5


def test_the_density_is_the_average_of_the_draws():
    small = quick(clusters(40)[0], ess=20, effort=0.01)
    small = type(small)(**vars(small) | {"draws": Draws({k: v[:, :5] for k, v in vars(small.draws).items()})})
    x = clusters(7, 1)[0]
    weight, mean, covariance = (small.draws.flat(name) for name in ("weight", "mean", "covariance"))
    held = ~np.isnan(weight)
    parts = [multivariate_normal.logpdf(x, m, c) for m, c in zip(mean[held], covariance[held], strict=True)]
    np.testing.assert_allclose(small.logpdf(x), logsumexp(parts, axis=0, b=weight[held, np.newaxis] / 20))


def test_marginal_and_conditional_densities(fit):
    line = np.linspace(-14, 14, 561)
    assert np.trapezoid(fit.pdf(line, "a"), line) == pytest.approx(1, abs=1e-3)
    assert np.trapezoid(fit.pdf(line, "b", given={"a": 0.5}), line) == pytest.approx(1, abs=1e-3)
    rows = np.column_stack([np.full(561, 0.5), line, np.full(561, 1.0)])
    summed = np.trapezoid(fit.pdf(rows), line)
    assert fit.pdf([0.5, np.nan, 1.0]) == pytest.approx(summed, rel=1e-6)
    assert fit.pdf([1.0, 0.5], ["c", 0]) == pytest.approx(summed, rel=1e-6)
    np.testing.assert_allclose(fit.pdf(line, given={"a": 0.5, "c": 1.0}), fit.pdf(rows) / summed, rtol=1e-6)


def test_tables_are_matched_by_name(fit):
    x = clusters(5, 1)[0]
    table = pl.DataFrame({"c": x[:, 2], "other": 0.0, "a": x[:, 0], "b": x[:, 1]})
    np.testing.assert_array_equal(fit.membership(table), fit.membership(x))
    with pytest.raises(ValueError, match="needs these 3: a, b, c"):
        fit.logpdf(table.drop("b"))


def test_distant_and_empty_rows_have_memberships(fit):
    rows = [[1e6, -1e6, 0], [1e300, np.nan, 0], [np.nan] * 3]
    assert np.isfinite(fit.logpdf(rows)).all()
    membership = fit.membership(rows)
    np.testing.assert_allclose(membership.sum(axis=1), 1)
    np.testing.assert_allclose(membership[2], [c.weight for c in fit.components], atol=0.01)


def test_samples_are_seeded_and_shuffled(fit):
    sample = fit.sample(4000, seed=1)
    np.testing.assert_array_equal(sample, fit.sample(4000, seed=1))
    shares = np.bincount(fit.partition(sample[:1000]).labels) / 1000
    np.testing.assert_allclose(shares, [c.weight for c in fit.components], atol=Z_LIMIT * 0.016)


def test_labels_within_draws_do_not_matter(fit):
    parts, rng = fit.to_parts(), np.random.default_rng(0)
    order = np.argsort(np.where(np.isnan(fit.draws.weight), 2, rng.random(fit.draws.weight.shape)), axis=2)
    chain, draw, _ = np.indices(order.shape)
    for name in ("size", "weight", "mean", "covariance"):
        parts.posterior[name] = parts.posterior[name][chain, draw, order]
    for ours, theirs in zip(type(fit).from_parts(parts).components, fit.components, strict=True):
        np.testing.assert_allclose(ours.mean_interval, theirs.mean_interval)


def test_it_is_saved_and_printed(fit, tmp_path):
    fit.save(tmp_path / "fit.nc")
    loaded = unmix.load(tmp_path / "fit.nc")
    assert json.dumps(loaded.to_dict(), allow_nan=False) == json.dumps(fit.to_dict())
    np.testing.assert_array_equal(loaded.membership(), fit.membership())
    assert "3 normal components" in str(loaded)


def test_a_seed_fixes_the_draws_on_any_threads():
    x = clusters(100)[0]
    np.testing.assert_array_equal(quick(x, threads=1).draws.mean, quick(x, threads=3).draws.mean)


def test_units_and_order_do_not_matter():
    x = clusters(30)[0] + np.random.default_rng(0).normal(size=(30, 3))
    scale, order = np.array([1e-9, -3.0, 1e9]), [2, 0, 1]
    first, second = quick(x, ess=1000), quick(((x + 1e4) * scale)[::-1, order], ess=1000, seed=1)
    assert len(first.p_k) > 2
    assert abs(z_difference(first.draws.k, second.draws.k)) < Z_LIMIT
    shift = 30 * np.log(np.abs(scale)).sum()
    assert abs(z_difference(first.draws.log_likelihood - shift, second.draws.log_likelihood)) < Z_LIMIT


def test_counts_are_repeated_rows():
    x, counts = clusters(60)[0], np.random.default_rng(0).integers(0, 5, 60)
    counted = quick(x, counts=counts)
    np.testing.assert_array_equal(counted.draws.mean, quick(np.repeat(x, counts, axis=0)).draws.mean)
    assert (counted.n, counted.k) == (counts.sum(), 3)


def test_missing_values_are_used_and_imputed():
    x, label = clusters(400)
    holes = np.where(np.random.default_rng(1).random(x.shape) < [0, 0.3, 0.2], np.nan, x)
    found = quick(np.vstack([holes, [np.nan] * 3]))
    assert (found.n, found.rows_skipped, found.k) == (400, 1, 3)
    filled = found.impute()[:400]
    np.testing.assert_array_equal(filled[~np.isnan(holes)], x[~np.isnan(holes)])
    only_second = np.isnan(holes[:, 1]) & ~np.isnan(holes[:, 2])
    precision = np.linalg.inv(ROOT @ ROOT.T)
    ideal = x[:, 1] - (x - CENTRES[label]) @ precision[1] / precision[1, 1]
    assert np.median(np.abs(filled[:, 1] - ideal)[only_second]) < 0.15


def test_known_errors_are_taken_out_of_the_spread():
    rng = np.random.default_rng(2)
    x = clusters(900)[0]
    errors = rng.uniform(0.1, 1, x.shape)
    found = quick(x + errors * rng.normal(size=x.shape), errors=errors, covariance="shared", ess=100)
    low, high = np.transpose(found.components_for(3, 0.999)[0].sd_interval)
    truth = np.linalg.norm(ROOT, axis=1)
    assert np.all((low < truth) & (truth < high) & (high < np.sqrt(truth**2 + 0.37)))


@pytest.mark.parametrize("covariance", ["full", "shared", "diagonal"])
def test_covariance_structures(covariance):
    found = quick(clusters(300)[0], covariance=covariance, k=3)
    first, second, _ = (np.array(c.covariance) for c in found.components)
    assert np.allclose(first, second) == (covariance == "shared")
    assert (first[0, 1] == 0) == (covariance == "diagonal")


@pytest.mark.parametrize(("n", "d", "gap"), [(200, 15, 5.0), (24, 30, 14.0)])
def test_few_rows_in_many_columns(n, d, gap):
    rng = np.random.default_rng(3)
    label = np.arange(n) % 2
    found = quick(rng.normal(size=(n, d)) + np.outer(label, np.full(d, gap / d**0.5)), ess=20, effort=0.01)
    assert found.p_occupied[2] > 0.9
    assert adjusted_rand_score(label, found.partition().labels) > 0.9


def test_many_rows_with_a_rare_cluster_and_a_wild_value():
    x = clusters(30_000)[0] + np.random.default_rng(2).normal(size=(30_000, 3))
    x[:30] = np.random.default_rng(1).normal([0, 15, 0], 1, (30, 3))
    x[30, 0] = 1e9
    found = quick(x)
    assert (found.k, found.diagnostics.converged, found.p_groups) == (5, True, {4: 1.0})
    # Rows that are visited only now and then leave the recorded log-likelihood nearly exact, except for the
    # rare spells in which one of them sits in an unlikely cluster.
    misses, draws = [], found.draws
    for chain, k in enumerate(draws.k[:, -1]):
        laws = zip(draws.mean[chain, -1, :k], draws.covariance[chain, -1, :k], strict=True)
        parts = [multivariate_normal.logpdf(x, *law) for law in laws]
        exact = logsumexp(parts, axis=0, b=draws.weight[chain, -1, :k, np.newaxis]).sum()
        misses.append(abs(draws.log_likelihood[chain, -1] - exact))
    assert np.median(misses) < 1


def test_a_wild_row_that_the_warm_up_meets_late_gets_its_own_mean():
    x = clusters(4000)[0]
    for row in range(3):
        wild = x.copy()
        wild[row] = 1e9
        found = quick(wild, ess=20)
        assert found.components[-1].mean == pytest.approx([1e9] * 3, rel=1e-6)
        assert np.ptp(np.nanmax(found.draws.mean[..., 0], axis=2)) < 1e6


def test_a_limit_on_k_that_few_rows_seldom_reach_leaves_no_cluster_empty():
    x = np.random.default_rng(0).normal(size=(10, 2))
    for seed in range(12):
        draws = unmix.fit(x, kernel="normal", prior_k="uniform:3", seed=seed, ess=10, progress=False).draws
        np.testing.assert_array_equal((draws.size > 0).sum(axis=2), draws.occupied)


def test_a_process_that_expects_too_many_clusters_is_refused():
    with pytest.raises(ValueError, match="Give a smaller concentration"):
        quick(clusters(300)[0], prior_k="dp:1000")


def test_rounded_values_make_no_spikes():
    found = quick(np.round(np.random.default_rng(4).normal(size=(3000, 2))))
    assert found.k == 1
    np.testing.assert_allclose(found.components[0].sd, 1, atol=Z_LIMIT / 6000**0.5)
    assert "rounded to steps of 1" in str(found)


def test_a_broad_component_does_not_join_two_hills():
    mean = np.array([[-4.0, 0], [-3.0, 0.5], [0, 0], [4, 0]])
    covariance = np.array([1, 1, 40, 1.0])[:, np.newaxis, np.newaxis] * np.eye(2)
    first, second, _, last = group_labels(np.full(4, 0.25), mean, covariance)
    assert first == second != last


X = clusters(50)[0]


@pytest.mark.parametrize(
    ("extra", "message"),
    [
        (np.full(50, 3.0), "Column 'x4' is constant"),
        (np.full(50, np.nan), "Column 'x4' is constant or empty"),
        (X[:, 1], "Columns 'x2', 'x4' are collinear"),
        (2 * X[:, 0] - X[:, 2], "Columns 'x1', 'x3', 'x4' are collinear"),
        (np.append(X[1:, 0], 1e36), "Row 50 .* 'x4' is 1e\\+36"),
        (np.zeros((50, 98)), "101 columns, and the limit is 100"),
    ],
)
def test_unusable_columns_are_named(extra, message):
    with pytest.raises(ValueError, match=message):
        quick(np.column_stack([X, extra]))


@pytest.mark.parametrize(
    ("options", "kind", "message"),
    [
        ({"errors": [1, 2]}, ValueError, "errors is 2 x 1"),
        ({"errors": [1, -2, 1]}, RowError, "'x2' is negative"),
        ({"errors": [1] * 49 + [None]}, RowError, "Row 50 .* missing"),
        ({"counts": [1.5] * 50}, RowError, "whole number"),
        ({"counts": 1e12}, ValueError, "limit"),
        ({"counts": 0}, ValueError, "No row"),
        ({"covariance": "tied"}, ValueError, "covariance must be"),
    ],
)
def test_bad_options_are_refused(options, kind, message):
    with pytest.raises(kind, match=message):
        quick(X, **options)


@settings(max_examples=20)
@given(st.integers(0, 1000), st.integers(2, 25), st.integers(2, 5), st.sampled_from([0, 1, 9]), st.booleans())
def test_awkward_tables_are_fitted_or_refused_by_column(seed, n, d, digits, gaps):
    rng = np.random.default_rng(seed)
    x = np.round(rng.standard_t(1.5, (n, d)), digits) * 10.0 ** rng.integers(-9, 9, d)
    x[(rng.random(x.shape) < 0.2) & gaps] = np.nan
    try:
        found = quick(x, ess=5, effort=1e-4)
    except ValueError as error:
        refusal = str(error)
    else:
        json.dumps(found.to_dict(), allow_nan=False)
        assert np.isfinite([*found.logpdf(x), *found.impute().flat]).all()
        np.testing.assert_allclose(found.membership().sum(axis=1), 1)
        return
    assert "Column" in refusal or "two rows" in refusal


def test_penguins_are_sorted_by_species(data_dir):
    table = pl.read_csv(data_dir / "penguins.csv").drop_nulls("body_mass_g")
    found = quick(table[:, 2:6])
    assert found.k == 3
    assert adjusted_rand_score(table["species"], found.partition().labels) > 0.9
