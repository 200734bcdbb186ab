"""How the data arguments are read, and what is refused."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from montecarlo import Z_LIMIT, z_difference
from scipy import stats

import unmix
from unmix.api.column import read_column
from unmix.data.observations import Intervals
from unmix.numerics.errors import RowError

X = np.array([1.2, 2.1, 2.9, 7.5, 8.1, 9.4])
COUNTS = [0, 1, 2, 5]


def quick(x, **options):
    return unmix.fit(x, **{"kernel": "normal", "ess": 200, "seed": 1, "threads": 1, "effort": 0.05} | options)


@pytest.mark.parametrize(
    ("x", "options", "words"),
    [
        ([None, 1, 0], {"kernel": "lognormal"}, "above 0"),
        ([None, 1, -2], {"kernel": "gamma"}, "0 or more"),
        (Intervals([None, 1, -3], [None, 2, 0]), {"kernel": "weibull"}, "runs from -3 to 0"),
        ([None, 1, 2.5], {"kernel": "poisson"}, "whole numbers"),
        ([None, 1, -1], {"kernel": "poisson"}, "whole numbers"),
        (Intervals([0, 1, 2.2], [0, 1, 2.8]), {"kernel": "poisson"}, "whole numbers"),
        ([0, 1, 2], {"kernel": "poisson", "exposure": [0, 1, 0]}, "exposure of 0"),
        ([None, 1, 6], {"kernel": "binomial", "trials": 5}, "6 successes in 5 trials"),
        ([0, 1, 2], {"kernel": "binomial", "trials": [3, 3, 3.5]}, "whole number"),
        ([1, 2, 3], {"errors": [1, 1, -1]}, "errors is -1"),
        ([1, 2, 3], {"errors": [1, 1, None]}, "errors is missing"),
        ([1, 2, 3], {"errors": [1, 1, np.inf]}, "errors is infinite"),
        ([1, 2, 3], {"errors": [1, 1, 0], "sd": 0}, "error is 0"),
        ([1, 2, 3], {"errors": [1, 1, 0], "known": {"mean": 0, "sd": 0}}, "error is 0"),
        ([1, 2, 3], {"counts": [1, 0, -1]}, "count is -1"),
        (Intervals([1, 2, 4], [2, 3, 3]), {}, "reversed"),
        ([1, 2, 3], {"truncated": (0, 2.5)}, "outside truncated"),
        ([1, 2, 0], {"kernel": "poisson", "truncated": (1, None)}, "outside truncated"),
    ],
)
def test_a_bad_row_is_named(x, options, words):
    with pytest.raises(RowError, match=f"Row 3 .*{words}"):
        unmix.fit(x, **{"kernel": "normal"} | options)


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"kernel": "cauchy"}, "no kernel called"),
        ({"kernel": "student", "errors": 1}, "errors cannot be combined with the student"),
        ({"kernel": "poisson", "errors": 1}, "errors cannot be combined with the poisson"),
        ({"trials": 9}, "trials cannot be combined"),
        ({"kernel": "binomial"}, "needs trials"),
        ({"kernel": "gamma", "sd": 1}, "Give shape instead"),
        ({"shape": 2}, "Give sd instead"),
        ({"kernel": "gamma", "shape": 2, "sd": "shared"}, "Give one of them"),
        ({"kernel": "exponential", "sd": "shared"}, "sd has no meaning"),
        ({"df": 5}, "df has no meaning"),
        ({"kernel": "student", "df": 2}, "df must be"),
        ({"sd": 0}, "only with errors"),
        ({"error_sigma": 2}, "error_sigma says how"),
        ({"error_percent": True}, "error_percent says how"),
        ({"kernel": "poisson", "rounded": 1}, "rounded cannot"),
        ({"mean": 0, "sd": 1}, "differ only in spread"),
        ({"mean": 0, "bounds": (0, 1)}, "bounds has no meaning"),
        ({"known": {"rate": 1}}, "not 'rate'"),
        ({"known": [0]}, "known must list"),
        ({"known": [{"mean": 0}, {"mean": 1}], "k": 1}, "no room"),
        ({"kernel": "binomial", "trials": 9, "bounds": (0, 9)}, "from 0 to 1"),
        ({"kernel": "weibull", "bounds": (-1, 9)}, "Start it at 0"),
    ],
)
@pytest.mark.parametrize("call", [unmix.fit, unmix.estimate])
def test_an_option_that_cannot_apply_is_refused(call, options, words):
    with pytest.raises(ValueError, match=words):
        call(COUNTS, **options)


@given(sigma=st.sampled_from([1, 2]), percent=st.booleans(), kernel=st.sampled_from(["normal", "lognormal"]))
def test_every_way_to_quote_an_error_is_the_same_error(sigma, percent, kernel):
    errors = np.linspace(0.1, 0.6, 6)
    quoted = sigma * errors * (100 / X if percent else 1)
    column = read_column(X, kernel=kernel, errors=quoted, error_sigma=sigma, error_percent=percent)
    np.testing.assert_allclose(column.rows.side, errors)


def test_counts_collapse_and_rows_without_trials_are_skipped():
    x = np.random.default_rng(0).binomial(9, 0.5, 100_000)
    trials = np.where(np.arange(len(x)) < 7, 0, 9)
    column = read_column(x * (trials > 0), kernel="binomial", trials=trials)
    assert (column.problem.sketch.rows, column.rows.rows_skipped) == (10, 7)
    assert "cannot be identified above 5" in column.notes[0]


def test_a_zero_lifetime_is_a_short_one():
    column = read_column([0, 4, 9, 30], kernel="weibull")
    assert column.rows.upper[0] == 2
    assert column.notes == ["Values of 0 were read as below 2."]


def test_censoring_flags():
    rows = Intervals.censored([1, 2, None, 4], right=[0, 1, None, 0], left=[True, False, False, False])
    np.testing.assert_array_equal(rows.lower, [-np.inf, 2, np.nan, 4])
    np.testing.assert_array_equal(rows.upper, [1, np.inf, np.nan, 4])
    with pytest.raises(RowError, match="flag is 2"):
        Intervals.censored([1, 2], right=[0, 2])


@pytest.mark.parametrize(
    ("options", "known", "common"),
    [
        ({"known": {"mean": 0.1, "sd": 0.7}}, {"mean": 0.1, "sd": 0.7}, {}),
        ({"known": {"sd": 0.7}, "sd": "shared"}, {"sd": 0.7}, {}),
        ({"mean": 3.3}, {}, {"mean": 3.3}),
        ({"kernel": "lognormal", "known": {"median": 7.3}, "sd": 0.3}, {"median": 7.3}, {"sd": 0.3}),
        ({"kernel": "gamma", "shape": 3.3, "known": {"mean": 2.3}}, {"mean": 2.3}, {"shape": 3.3}),
        ({"errors": 0.9, "known": {"mean": 1.7, "sd": 0}}, {"mean": 1.7, "sd": 0}, {}),
    ],
)
def test_fixed_parameters_are_exact_in_every_draw(options, known, common):
    fit = quick(X, **options)
    for name, value in known.items():
        assert (getattr(fit.draws, name)[..., 0] == value).all()
    for name, value in common.items():
        assert (getattr(fit.draws, name)[~np.isnan(fit.draws.weight)] == value).all()
    for result in (fit, unmix.estimate(X, k=2, **options)):
        assert any((known | common).items() <= component.items() for component in result.components)


@pytest.mark.parametrize("options", [{"mean": 0.3}, {"known": {"mean": 0.3, "sd": 0.7}}])
def test_the_likelihood_of_many_rows_uses_the_fixed_parameters(options):
    x = np.random.default_rng(0).normal(0.3, np.resize([0.7, 0.7, 3], 3000))
    fit = quick(x, **options)
    for draw in range(0, fit.draws.k.size, 40):
        weight, mean, sd = (array[draw, : fit.draws.flat("k")[draw]] for array in fit.mixtures[:3])
        expected = np.log(stats.norm.pdf(x[:, np.newaxis], mean, sd) @ weight).sum()
        assert fit.draws.flat("log_likelihood")[draw] == pytest.approx(expected, abs=0.01)


@pytest.mark.parametrize("kernel", ["lognormal", "student", "laplace", "exponential", "gamma", "weibull"])
def test_default_priors_follow_the_units_and_densities_integrate(kernel):
    small, large = (quick(X * unit, kernel=kernel, seed=seed) for seed, unit in enumerate((1e-9, 1e9)))
    assert abs(z_difference(small.draws.k, large.draws.k)) < Z_LIMIT
    assert (
        abs(z_difference(small.draws.log_likelihood, large.draws.log_likelihood + 6 * np.log(1e18))) < Z_LIMIT
    )
    grid = 1e9 * np.geomspace(0.01, 100, 1500)
    assert np.trapezoid(large.pdf(grid), grid) == pytest.approx(np.ptp(large.cdf(grid[[0, -1]])), abs=1e-3)


def test_errors_bounds_and_limits_follow_the_units():
    def fitted(scale, shift, seed):
        bounds, truncated = scale * np.array([[-2, 12], [0, 11]]) + shift
        options = {"errors": scale * X / 8, "bounds": bounds, "truncated": truncated}
        fit = quick(scale * X + shift, **options, seed=seed, ess=500, effort=1)
        return fit.draws.k, (np.nansum(fit.draws.weight * fit.draws.mean, axis=2) - shift) / scale

    for small, large in zip(fitted(1e-9, 0, 1), fitted(1e9, 1e11, 2), strict=True):
        assert abs(z_difference(small, large)) < Z_LIMIT


def test_a_far_value_with_a_vast_error_says_nothing():
    rng = np.random.default_rng(0)
    x = rng.normal(4 * (np.arange(300) % 2))
    fit = quick(np.append(x, 1e6), errors=np.append(np.full(300, 0.5), 1e9), ess=1000)
    assert fit.diagnostics.converged
    assert [round(component.mean) for component in fit.components] == [0, 4]


class Logistic(unmix.Kernel):
    name = "logistic"

    @staticmethod
    def prepare(location, spread, shape):
        return location, np.pi / (np.sqrt(3) * spread)

    @staticmethod
    def log_density(x, side, component):
        location, rate = component
        z = abs(x - location) * rate
        return np.log(rate) - z - 2 * np.log1p(np.exp(-z))

    @staticmethod
    def log_odds(x, side, component):
        location, rate = component
        return (x - location) * rate

    def describe(self, location, spread):
        return {"mean": location, "sd": spread}

    def sample(self, rng, location, spread, side):
        return rng.logistic(location, spread * np.sqrt(3) / np.pi)


def test_a_users_own_kernel():
    x = np.random.default_rng(2).logistic(3, 2, 5000)
    rows = Intervals.censored(np.minimum(x, 6), right=x > 6)
    location, scale = stats.logistic.fit(stats.CensoredData.right_censored(rows.lower, x > 6))
    (best,) = unmix.estimate(rows, kernel=Logistic(), k=1).components
    assert (best.mean, best.sd) == pytest.approx((location, scale * np.pi / np.sqrt(3)), abs=1e-3)
    fit = quick(rows, kernel=Logistic())
    assert fit.k == 1
    assert fit.components[0].mean_interval[0] < location < fit.components[0].mean_interval[1]


@pytest.mark.parametrize("kernel", ["exponential", "gamma", "weibull"])
@pytest.mark.parametrize(("record", "step"), [(np.floor, 0.25), (np.round, None)])
def test_lifetimes_in_whole_steps_make_no_component_at_zero(kernel, record, step):
    x = record(np.random.default_rng(3).exponential(6, 3000)) / 4
    fit = unmix.fit(x, kernel=kernel, ess=100, seed=1)
    assert fit.settings.get("rounded_down") == step
    assert ("rounded down" in fit.summary()) == bool(step)
    assert fit.k == 1
    assert fit.components[0].mean == pytest.approx(1.5, abs=4 * 1.5 / 3000**0.5)
    assert fit.check().p_value > 0.01
    np.testing.assert_allclose(fit.per_row(x)["p_1"], fit.membership(x)[:, 0])


@pytest.mark.parametrize(("record", "step"), [(np.floor, 1), (np.round, None)])
def test_a_real_short_lifetime_and_censoring_do_not_mislead_that_reading(record, step):
    rng = np.random.default_rng(4)
    life, seen_until = rng.exponential([1, 12], (1500, 2)).ravel(), rng.uniform(2, 30, 3000)
    rows = unmix.Intervals.censored(record(np.minimum(life, seen_until)), right=life > seen_until)
    best = unmix.estimate(rows, kernel="exponential")
    assert best.settings.get("rounded_down") == step
    np.testing.assert_allclose(best.atoms, [1, 12], rtol=0.2)
    assert "rounded_down" not in unmix.estimate(rows, kernel="exponential", rounded=1).settings
