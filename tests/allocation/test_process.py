"""Dirichlet processes and the two samplers, as users call them."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from montecarlo import Z_LIMIT, z_difference
from scipy import stats

import unmix

QUIET = {"seed": 1, "progress": False}
BRIEF = {"ess": 20, "effort": 0.001, **QUIET}


def three_groups(n):
    rng = np.random.default_rng(n)
    return rng.choice([-3, 0, 2.5], n) + rng.normal(size=n)


@pytest.mark.parametrize(
    ("n", "options"),
    [
        (100, {"prior": "richardson-green"}),
        (100, {"sd": "shared", "weight_concentration": 0.5}),
        (300, {}),
        (400, {"prior_k": "dp:0.5", "sd": 1}),
        (30, {"prior_k": "dp:0.5", "wild": 1e6}),
    ],
)
def test_the_two_samplers_agree(n, options):
    """Past 192 rows the marginal sampler works on the sketch."""
    options = dict(options)
    x = np.append(three_groups(n), options.pop("wild", []))
    one, other = (unmix.fit(x, sampler=name, **options, **QUIET).draws for name in ("marginal", "allocation"))
    for name in ("k", "occupied", "log_likelihood", "log_prior"):
        assert abs(z_difference(getattr(one, name), getattr(other, name))) < Z_LIMIT, name


@pytest.fixture(scope="module")
def process():
    return unmix.fit(three_groups(12), prior_k="dp:3", sd=1, bounds=(-30, 30), **QUIET)


def test_the_predictive_integrates_to_one_and_reaches_new_clusters(process):
    t = np.linspace(-40, 40, 2001)
    assert np.trapezoid(process.pdf(t), t) == pytest.approx(1, abs=1e-6)
    far = 3 / 15 * 15 / 60  # a new cluster, with its mean below -15
    assert process.cdf(-15) == pytest.approx(far, rel=0.1)
    assert np.mean(process.sample(20_000, seed=1) < -15) == pytest.approx(far, rel=0.15)
    assert sum(component.weight for component in process.components) == pytest.approx(1)


def test_a_saved_process_predicts_the_same(process, tmp_path):
    process.save(tmp_path / "fit.nc")
    assert unmix.load(tmp_path / "fit.nc").pdf(20.0) == process.pdf(20.0)


@pytest.mark.parametrize("n", [40, 700])
def test_threads_change_no_draw(n):
    one, two = (unmix.fit(three_groups(n), prior_k="dp:1", threads=count, **BRIEF) for count in (1, 2))
    assert one.settings["sampler"] == ("allocation" if n == 40 else "marginal")
    np.testing.assert_array_equal(one.draws.location, two.draws.location)
    np.testing.assert_array_equal(one.draws.new_location, two.draws.new_location)


def test_a_billion_rows_as_counts():
    edges = np.arange(-9, 9.1, 0.5)
    counts = np.round(1e9 * np.diff(0.3 * stats.norm.cdf(edges, -2) + 0.7 * stats.norm.cdf(edges, 2)))
    bins = unmix.Intervals(edges[:-1], edges[1:])
    fit = unmix.fit(bins, counts=counts, sd=1, prior_k="dp:ohn-lin", **BRIEF)
    np.testing.assert_allclose([(c.weight, c.mean) for c in fit.components], [(0.3, -2), (0.7, 2)], atol=1e-3)


def test_a_shared_sd_does_not_trap_the_default_sampler():
    rng = np.random.default_rng(0)
    fit = unmix.fit(
        rng.normal(size=200) + 30 * rng.integers(5, size=200), sd="shared", prior_k="dp:ohn-lin", **QUIET
    )
    assert fit.diagnostics.converged
    assert fit.p_k[5] > 0.99


@pytest.mark.parametrize("kernel", ["student", "laplace", "exponential", "gamma", "weibull"])
def test_every_kernel_finds_two_groups_far_apart(kernel):
    rng = np.random.default_rng(0)
    x = np.repeat([1.0, 1000.0], 20) + rng.normal(0, 0.2, 40)
    assert unmix.fit(x, kernel=kernel, prior_k="dp:ohn-lin", **BRIEF).k == 2


@given(
    st.lists(st.floats(-1e6, 1e6).map(lambda value: round(value, 6)), min_size=1, max_size=8),
    st.sampled_from(["dp:1", "uniform:3"]),
)
def test_any_rows_give_whole_finite_draws(x, prior_k):
    draws = unmix.fit(x, sd=1, prior_k=prior_k, sampler="allocation", literal=True, **BRIEF).draws
    assert (np.nansum(draws.size, axis=2) == len(x)).all()
    assert np.isfinite(draws.log_likelihood + draws.log_prior).all()
    np.testing.assert_allclose(np.nansum(draws.weight, axis=2), 1)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"prior_k": "dp:1", "alpha": 0.5}, "alpha.*Dirichlet process"),
        ({"prior_k": "dp:1", "coarsen": 50}, "coarsen.*Dirichlet process"),
        ({"prior_k": "dp:1", "truncated": (-9, 9)}, "truncated.*Dirichlet process"),
        ({"prior_k": "dp:1", "weight_concentration": 2}, "weight_concentration"),
        ({"prior_k": "dp:1", "weight_concentration": 2, "sampler": "marginal"}, "weight_concentration"),
        ({"prior_k": "dp:1", "known": [{"mean": 0}]}, "known.*Dirichlet process"),
        ({"prior_k": "dp:500"}, "smaller concentration"),
        ({"sampler": "allocation", "alpha": 0.5}, "alpha.*allocation"),
        ({"sampler": "allocation", "counts": 10_000}, "at most 200,000"),
        ({"sampler": "gibbs"}, "sampler must be"),
    ],
)
def test_what_cannot_work_is_refused_by_name(options, message):
    with pytest.raises(ValueError, match=message):
        unmix.fit(three_groups(100), **options, **QUIET)
