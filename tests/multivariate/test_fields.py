"""Several columns with a background, a box, known components or correlated errors."""

import functools

import numpy as np
import pytest
from scipy.integrate import trapezoid
from scipy.stats import multivariate_normal, multivariate_t

import unmix
from unmix.data.table_errors import with_correlations
from unmix.numerics.box import Box

QUICK = {"ess": 100, "effort": 0.01, "seed": 1, "threads": 1, "progress": False}
KERNELS = ["auto", "normal"]


def stars():
    rng = np.random.default_rng(1)
    return np.vstack([rng.normal([3, 6], 0.4, (100, 2)), rng.uniform(0, 10, (400, 2))])


@functools.cache
def on_a_field(kernel):
    return unmix.fit(stars(), background=True, kernel=kernel, **QUICK)


@functools.cache
def cut(kernel):
    """Weights 0.6 and 0.4, of which the box hides 31% of the first."""
    rng = np.random.default_rng(2)
    x = np.vstack(
        [rng.multivariate_normal([0, 0], [[1, 0.6], [0.6, 1]], 600), rng.normal([5, 4], 1, (400, 2))]
    )
    return unmix.fit(x[x[:, 0] > -0.5], truncated=[(-0.5, None), None], kernel=kernel, **QUICK)


@pytest.mark.parametrize("kernel", KERNELS)
def test_a_cluster_on_a_flat_field(kernel, tmp_path):
    found = on_a_field(kernel)
    [cluster] = found.components
    assert found.p_k[1] > 0.9
    assert (cluster.observed_share, found.background) == pytest.approx((0.2, 0.8), abs=0.02)
    np.testing.assert_allclose(cluster.sd, 0.4, atol=0.08)
    assert np.mean(found.per_row()["p_stray"]) == pytest.approx(found.background, abs=0.01)
    found.save(tmp_path / "fit.nc")
    loaded = unmix.load(tmp_path / "fit.nc")
    assert (type(loaded), loaded.summary()) == (type(found), found.summary())
    np.testing.assert_array_equal(loaded.logpdf(stars()), found.logpdf(stars()))


def test_the_report_tells_of_the_background(tmp_path):
    on_a_field("normal").report(tmp_path / "fit.html")
    assert "flat within those limits" in (tmp_path / "fit.html").read_text(encoding="utf-8")


@pytest.mark.parametrize("kernel", KERNELS)
def test_a_truncated_population_is_recovered_whole(kernel):
    found = cut(kernel)
    first, _ = found.components_for(2, level=0.99)
    assert first.weight_interval[0] < 0.6 < first.weight_interval[1]
    assert all(low < 0 < high for low, high in first.mean_interval)
    assert first.observed_share == pytest.approx(1 - 400 / found.n, abs=0.01)
    assert "Of the rows that were seen" in found.summary()


@pytest.mark.parametrize("fit", [lambda: cut("auto"), lambda: on_a_field("normal")], ids=["box", "field"])
def test_the_density_is_that_of_what_could_be_seen(fit):
    found = fit()
    ends = np.where(np.isnan(ends := np.array(found.settings["truncated"], float)), [-7, 12], ends)
    first, second = np.linspace(*ends.T, 81).T
    joint = found.pdf(np.stack(np.meshgrid(first, second, indexing="ij"), axis=-1).reshape(-1, 2))
    marginal = trapezoid(joint.reshape(81, 81), first, axis=0)
    assert trapezoid(marginal, second) == pytest.approx(1, abs=2e-3)
    np.testing.assert_allclose(found.pdf(second, columns=[1]), marginal, atol=0.005)
    assert found.pdf([[ends[0, 0] - 0.01, 1]]) == 0
    rows = found.sample(20_000, seed=0)
    assert rows[:, 0].min() >= ends[0, 0]
    assert np.mean(rows[:, 1] < second[40]) == pytest.approx(trapezoid(marginal[:41], second[:41]), abs=0.015)


def test_the_probability_of_a_box_is_scipys():
    scale = np.array([[1, 0.6, 0.2], [0.6, 2, -0.5], [0.2, -0.5, 1]])
    low, high = np.array([-1, -np.inf, 0]), np.array([2, 1, 1.5])
    expected = [
        multivariate_normal.cdf(high, cov=scale, lower_limit=low),
        multivariate_t.cdf(high, shape=scale, df=4, lower_limit=low, random_state=0),
    ]
    found = Box(low, high).probability(np.zeros((2, 3)), np.array([scale, scale]), np.array([np.inf, 4]))
    np.testing.assert_allclose(found, expected, atol=1e-3)


def with_correlated_errors(n):
    """The true values are correlated one way, and their errors the other."""
    rng = np.random.default_rng(3)
    sds, correlations = rng.uniform(0.3, 1.2, (n, 2)), rng.uniform(0.5, 0.95, (n, 1))
    errors = np.linalg.cholesky(with_correlations(sds, correlations)) @ rng.normal(size=(n, 2, 1))
    return rng.multivariate_normal([0, 0], [[1, -0.5], [-0.5, 1]], n) + errors[..., 0], sds, correlations


@pytest.mark.parametrize("kernel", KERNELS)
def test_a_covariance_is_recovered_under_correlated_errors(kernel):
    x, sds, correlations = with_correlated_errors(600)
    x[0, 0] = np.nan
    found = unmix.fit(
        x, errors=with_correlations(2 * sds, correlations), error_sigma=2, kernel=kernel, **QUICK
    )
    [cluster] = found.components
    np.testing.assert_allclose(cluster.covariance, [[1, -0.5], [-0.5, 1]], atol=0.27)  # 3 standard errors


def test_known_components_keep_their_values_and_may_be_all_there_is():
    rng = np.random.default_rng(4)
    x = np.vstack([rng.normal(size=(400, 2)), rng.normal([3, 3], 0.5, (100, 2))])
    found = unmix.fit(x, known=[{"mean": [3, 3]}, {"mean": 0, "sd": 1}], **QUICK)
    assert found.p_k[2] > 0.8
    assert (found.draws.mean[:, :, :2] == [[3, 3], [0, 0]]).all()
    assert (found.draws.covariance[:, :, 1] == np.eye(2)).all()
    assert found.components[1].weight == pytest.approx(0.2, abs=0.02)
    np.testing.assert_allclose(found.components[1].sd, 0.5, atol=0.1)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"truncated": [(1, 9), None]}, "'x1' is .* outside its limits"),
        ({"truncated": [(0, 10)] * 3}, "each of the 2 columns"),
        ({"truncated": {"x2": (10, 0)}}, "column 'x2' must have its low end below"),
        ({"background": True, "prior_k": "dp:1"}, "Dirichlet process"),
        ({"errors": np.tile([[1, 2], [2, 1]], (500, 1, 1))}, "Row 1.*positive semi-definite"),
        ({"errors": np.ones((500, 3, 3))}, "500 x 2 x 2"),
        ({"known": {"sd": 1}}, "needs its mean"),
        ({"known": {"mean": [1, 2, 3]}}, "one for each column"),
        ({"known": {"mean": 0, "sd": 0}}, "must be positive"),
        ({"known": [{"mean": 0}, {"mean": 1}], "k": 1}, "at least that"),
    ],
)
def test_bad_options_are_refused(options, message):
    with pytest.raises(ValueError, match=message):
        unmix.fit(stars(), **options)
