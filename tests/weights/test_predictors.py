"""Predictors of the weights, and within components."""

import itertools

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from montecarlo import Z_LIMIT, standard_error
from scipy import special, stats

import unmix
from unmix.api.regression import regression_for
from unmix.data.design import design_of, predictor_columns
from unmix.models import weight_predictors
from unmix.results.varying.logit import Logits
from unmix.samplers.logit_weights import LogitChain, LogitRows

RUN = {"seed": 1, "progress": False, "ess": 200, "threads": 1}


def prior_draws(priors, size, rng):
    """Draws x 3 components x columns, and k, which is uniform on 1 to 3."""
    k, theta = rng.integers(1, 4, size), np.zeros((size, 3, 1 + len(priors)))
    for a, law in enumerate(priors, 1):
        scatter = rng.choice(law.scatters, (size, 1), p=law.chances)
        theta[..., a] = rng.normal(law.centre, law.sd, (size, 1)) + scatter * rng.standard_normal((size, 3))
    theta[..., 0] = np.where(np.arange(3) < k[:, None], np.log(rng.exponential(size=(size, 3))), -np.inf)
    return theta, k


X, Z = np.array([0.0, 1, 2, 3, 4, 5]), np.array([-1.0, 2, -1.5, 1, -0.5, 3])


@pytest.mark.parametrize(
    ("y", "options", "density"),
    [
        (
            [0.1, 3.0, 1.9, 1.2, 4.4, 0.3],
            {"kernel": "normal", "sd": 0.7},
            lambda y, m: stats.norm.pdf(y, m, 0.7),
        ),
        ([1, 6, 2, 3, 9, 0], {"kernel": "poisson"}, lambda y, m: stats.poisson.pmf(y, np.exp(m))),
    ],
)
def test_a_regression_matches_importance_sampling_from_the_prior(y, options, density):
    options = options | {"given": X, "weights_given": Z, "linear_weights": True}
    predicted, regression = regression_for(np.array(y, float), options, False)
    column = predicted.column
    theta, k = prior_draws(regression.priors(column.spread), 150_000, np.random.default_rng(0))
    weights = special.softmax(theta[..., :1] + theta[..., 5:] * stats.zscore(Z), axis=1)
    means = column.problem.centre + column.problem.unit * (
        theta[..., 1:2] + theta[..., 4:5] * stats.zscore(X)
    )
    each = (weights * density(np.array(y), means)).sum(axis=1)
    importance = each.prod(axis=1)
    fit = unmix.fit(y, prior_k="uniform:3", weight_concentration=1, **options, **RUN | {"ess": 1500})
    for drawn, exact in [
        (fit.draws.k == 2, k == 2),
        (fit.draws.k, k),
        (fit.draws.log_likelihood, np.log(importance + 1e-300)),
    ]:
        mean = np.average(exact, weights=importance)
        error = np.linalg.norm(importance * (exact - mean)) / importance.sum()
        assert abs(drawn.mean() - mean) < Z_LIMIT * np.hypot(error, standard_error(drawn))


@pytest.mark.parametrize("is_joint", [True, False])
def test_weights_by_a_predictor_match_quadrature(is_joint, monkeypatch):
    """Far apart, two components leave a logistic regression, whose slope is the difference of two priors'."""
    monkeypatch.setattr(weight_predictors, "_LEAST_CONFUSION", -1 if is_joint else 1)
    rng, z = np.random.default_rng(0), np.linspace(-1, 1, 40)
    is_upper = rng.random(40) < special.expit(2 * z)
    options = {"kernel": "normal", "k": 2, "sd": 1, "weights_given": z, "linear_weights": True}
    fit = unmix.fit(rng.normal(50.0 * is_upper), **options, **RUN | {"ess": 1000})
    assert fit.settings.get("two_step", False) != is_joint
    level, slope = np.meshgrid(np.linspace(-4, 4, 161), np.linspace(-3, 6, 181))
    prior = stats.logistic.pdf(level) if is_joint else stats.norm.pdf(level, 0, np.sqrt(2) * 3)
    prior *= sum(stats.norm.pdf(slope, 0, np.sqrt(2) * sd) for sd in (0.6, 1.8))
    chance = special.expit(level[..., None] + slope[..., None] * stats.zscore(z))
    posterior = prior * np.where(is_upper, chance, 1 - chance).prod(axis=2)
    drawn = Logits.weights(*fit._logits(None), fit.weight_design.matrix(z[[0, 20, 39], None]))[..., 1]
    for own, exact in zip(drawn.T, np.moveaxis(chance[..., [0, 20, 39]], -1, 0), strict=True):
        assert abs(own.mean() - np.average(exact, weights=posterior)) < Z_LIMIT * standard_error(own)


@pytest.fixture(scope="module")
def bent():
    rng = np.random.default_rng(0)
    age, site = rng.uniform(0, 60, 2000), rng.choice(["north", "south"], 2000)
    x = rng.normal(6.0 * (rng.random(2000) < share(age, site)))
    age[:3] = np.nan
    return unmix.fit(x, kernel="auto", weights_given={"age": age, "site": site}, **RUN)


def share(age, site):
    return special.expit(1.5 * np.sin(np.asarray(age) / 12) - (np.asarray(site) == "south"))


def test_a_bending_share_is_followed(bent):
    at = {"site": ["north", "south"] * 4, "age": np.linspace(5, 55, 8)}
    lower, upper = bent.weights_band(at, 0.99)
    assert (bent.k, bent.n, bent.rows_skipped) == (2, 1997, 3)
    assert ((lower[:, 1] < share(**at)) & (share(**at) < upper[:, 1]) & (upper - lower < 0.3)[:, 1]).all()
    assert bent.weights_at(at).sum(axis=1) == pytest.approx(1)
    between = bent.membership([3.0, 3.0], weights_given={"age": [18, 55], "site": "north"})
    assert between[0, 1] > between[1, 1] + 0.3


@pytest.fixture(scope="module")
def lines():
    rng = np.random.default_rng(0)
    given = {"dose": rng.uniform(1000, 1010, 400), "batch": rng.choice(["a", "b"], 400)}
    slope = np.where(rng.random(400) < 0.4, -1.0, 2.0)
    y = rng.normal(slope * (given["dose"] - 1004) + 3 * (given["batch"] == "b"), 0.5)
    return y, given, unmix.fit({"y": y}, given=given, level=0.999, **RUN)


def test_crossing_lines_are_found_in_the_users_units(lines):
    y, given, fit = lines
    assert (fit.k, fit.coefficient_names) == (2, ["intercept", "dose", "batch=b"])
    for component, slope in zip(fit.components, (-1, 2), strict=True):
        low, high = np.transpose(component.coefficients_interval)
        assert ((low < [-1004 * slope, slope, 3]) & (high > [-1004 * slope, slope, 3])).all()
    at, grid = {"batch": "b", "dose": 1008}, np.linspace(-10, 20, 601)
    assert fit.predict(at)[0] == pytest.approx([-1, 11], abs=0.3)
    assert np.trapezoid(fit.pdf(grid, at), grid) == pytest.approx(1, abs=1e-3)
    assert np.mean(fit.sample(4000, 0, at) < 5) == pytest.approx(fit.components[0].weight, abs=0.03)
    assert fit.membership(y) == pytest.approx(fit.membership(y, given=given))
    assert fit.membership([1e7], given=at).sum() == pytest.approx(1)
    assert np.isfinite(fit.logpdf([1e7], at))


def test_they_are_saved_and_reported(bent, lines, tmp_path):
    y, given, fit = lines
    for result in (bent, fit, unmix.estimate(y, k=2, given=given, weights_given=given["dose"], restarts=1)):
        result.save(tmp_path / "result.nc")
        loaded = unmix.load(tmp_path / "result.nc")
        assert (loaded.to_dict(), loaded.summary()) == (result.to_dict(), result.summary())
        np.testing.assert_equal(loaded.per_row(), result.per_row())
        loaded.report(tmp_path / "result.html")
        assert ("dose" if result is not bent else "spline of age") in (tmp_path / "result.html").read_text()


@pytest.mark.parametrize("kernel", ["student", "negative-binomial", "binomial"])
def test_other_responses_reach_their_likelihood(kernel):
    rng = np.random.default_rng(0)
    x = rng.uniform(-1, 1, 400)
    location = np.where(np.arange(400) % 2, 2.5 + x, -0.5 - x)
    law, options = {
        "student": (stats.t(4, location, 0.3), {}),
        "negative-binomial": (stats.nbinom(8, 8 / (8 + 5 * np.exp(location))), {"exposure": 5}),
        "binomial": (stats.binom(30, special.expit(location)), {"trials": 30}),
    }[kernel]
    y = law.rvs(random_state=rng)
    found = unmix.estimate(y, kernel=kernel, given=x, restarts=2, **options)
    assert np.array([c.coefficients for c in found.components]) == pytest.approx(
        np.array([[-0.5, -1], [2.5, 1]]), abs=0.2
    )
    assert found.logpdf(y).sum() == pytest.approx(found.log_likelihood, abs=1e-6)


def test_censored_truncated_and_weighted_rows_have_their_likelihood():
    rng = np.random.default_rng(0)
    x = rng.uniform(0, 2, 300)
    y = rng.lognormal(np.where(rng.random(300) < 0.5, 1 + x, 0.5 - x / 4), 0.2)
    x, y = x[y > 1], y[y > 1]
    rows, weights = unmix.Intervals.censored(np.minimum(y, 12), right=y > 12), rng.uniform(1, 3, len(y))
    options = {"kernel": "lognormal", "truncated": (1, None), "row_weights": weights, "effective_n": 100}
    found = unmix.estimate(rows, k=2, given=x, restarts=1, **options)
    laws = [stats.lognorm(c.sd, scale=np.exp(np.polyval(c.coefficients[::-1], x))) for c in found.components]
    each = found.weights @ [np.where(y > 12, law.sf(12), law.pdf(y)) for law in laws]
    expected = np.log(each / (found.weights @ [law.sf(1) for law in laws]))
    assert found.logpdf(rows, x) == pytest.approx(expected, abs=1e-5)
    assert found.log_likelihood == pytest.approx(100 * np.average(expected, weights=weights), abs=1e-3)
    assert found.components[1].coefficients == pytest.approx([1, 1], abs=0.1)


def test_the_second_step_matches_importance_sampling_from_the_prior():
    rng, scatters = np.random.default_rng(0), np.array([[1.0, 0.6], [1.0, 1.8]])
    matrix, counts, density = np.array([0 * Z + 1, Z]), X + 1, np.array([X + 0.2, 5.2 - X]) ** 2
    tables = rng.normal(0, scatters[rng.integers(2, size=200_000), np.newaxis], (200_000, 2, 2))
    logs = np.log((special.softmax(tables @ matrix, axis=1) * density).sum(axis=1)) @ counts
    rows, density = LogitRows(matrix.T.copy(), scatters, np.arange(6), np.arange(6), counts), density.T.copy()
    chain, drawn = LogitChain(rows, density, rng), []
    for _ in range(800):
        chain.advance(density)
        drawn.append(chain.table)
    for power, a in itertools.product((1, 2), (0, 1)):
        own, exact = (np.diff(each, axis=1)[:, 0, a] ** power for each in (drawn, tables))
        assert abs(own.mean() - np.average(exact, weights=np.exp(logs))) < Z_LIMIT * standard_error(own)


def test_the_weights_of_several_columns_follow_a_predictor(tmp_path):
    rng = np.random.default_rng(0)
    age, at = rng.uniform(0, 60, 200), np.array([15.0, 30, 45])
    is_upper = rng.random(200) < special.expit(age / 10 - 3)
    age[0] = np.nan
    answers = rng.random((200, 8)) < 0.15 + 0.7 * is_upper[:, np.newaxis]
    fit = unmix.fit(answers, k=2, weights_given={"age": age}, **RUN)
    lower, upper = (end[:, 1] for end in fit.weights_band(at, 0.99))
    assert ((lower < special.expit(at / 10 - 3)) & (special.expit(at / 10 - 3) < upper)).all()
    assert (upper - lower < 0.4).all()
    undecided = fit.membership([[0, 1] * 4] * 2, weights_given=[5, 55])[:, 1]
    assert undecided[0] < 0.5 < undecided[1]
    fit.save(tmp_path / "fit.nc")
    assert unmix.load(tmp_path / "fit.nc").to_dict() == fit.to_dict()
    assert "Rows that lack a predictor: 1." in fit.summary()


def test_equal_rows_count_together_in_any_order():
    rng = np.random.default_rng(0)
    dose = rng.integers(4, size=300)
    rows = np.column_stack([rng.poisson(np.where(rng.random(300) < 0.5, 1 + dose, 20 - dose)), dose])
    distinct, counts = np.unique(rows, axis=0, return_counts=True)
    assert len(regression_for(rows[:, 0], {"kernel": "poisson", "given": dose}, False)[1].predictors) == len(
        counts
    )
    repeated = unmix.estimate(rows[:, 0], given=dose, kernel="poisson", k=2)
    counted = unmix.estimate(
        distinct[::-1, 0], given=distinct[::-1, 1], counts=counts[::-1], kernel="poisson", k=2
    )
    assert repeated.log_likelihood == pytest.approx(counted.log_likelihood, abs=1e-3)


def test_a_missing_value_code_in_a_predictor_leaves_its_row_out():
    rng = np.random.default_rng(0)
    age = rng.uniform(20, 60, 100)
    y, age[:4] = rng.normal(age / 10), -999
    found = unmix.estimate(y, k=1, given={"age": age})
    assert found.rows_skipped == 4
    assert found.components[0].coefficients == pytest.approx(np.polyfit(age[4:], y[4:], 1)[::-1], abs=1e-3)


@given(st.integers(0, 1000), st.floats(-9, 9))
def test_a_design_has_no_units(seed, log_unit):
    values = np.random.default_rng(seed).lognormal(size=(200, 2))
    designs = [
        design_of("given", predictor_columns(own, "given"), True)
        for own in (values, (values + 5) * 10**log_unit)
    ]
    first, second = (design.matrix(coded) for design, coded in designs)
    assert first == pytest.approx(second, abs=1e-6)
    assert first.T @ first == pytest.approx(200 * np.eye(first.shape[1]), abs=1e-6)


def test_a_categorical_type_is_not_read_as_numbers():
    design, _ = design_of(
        "given", predictor_columns(pd.Series([3, 1, 2, 3, 1], dtype="category", name="plot"), "given")
    )
    assert design.labels == ["plot=2", "plot=3"]


@pytest.mark.parametrize("option", ["given", "weights_given"])
@pytest.mark.parametrize(
    ("values", "cause"),
    [
        ({"a": [2] * 6}, "'a' is constant"),
        ({"a": ["x"] * 6}, "'a' is constant"),
        ({"a": X, "b": Z, "c": 2 * X + 1}, "'c' is collinear with 'a',"),
        ([1, 2], "has 2 rows"),
        ([None] * 6, "every row lacks a predictor"),
        ([1, 2, np.inf, 4, 5, 6], "infinite"),
        ("age", "not a column's name"),
    ],
)
def test_bad_predictors_are_refused_by_cause(option, values, cause):
    with pytest.raises(ValueError, match=cause):
        unmix.fit([1.0, 2.5, 7.0, 3.1, 0.2, 4.4], **{option: values})


@pytest.mark.parametrize("option", ["given", "weights_given"])
def test_values_and_predictors_that_never_meet_are_refused_by_cause(option):
    with pytest.raises(ValueError, match="every row lacks a predictor or a value"):
        unmix.fit([1.0, 2.5, 7.0, None, None, None], **{option: [None, None, None, 1.0, 3.0, 2.0]})


def test_a_predictor_that_is_the_values_is_refused():
    with pytest.raises(ValueError, match="give the values exactly"):
        unmix.fit(Z, given=3 * Z)
    tied = np.arange(200.0) % 7
    with pytest.raises(ValueError, match="give the values exactly"):
        unmix.fit(tied, given=2 * tied + 1)
    for option, kernel in itertools.product(("given", "weights_given"), ("auto", "poisson")):
        with pytest.raises(ValueError, match="is the values themselves"):
            unmix.fit(tied, kernel=kernel, **{option: tied})


def test_flat_residuals_do_not_pay_for_ever_more_lines():
    rng = np.random.default_rng(0)
    dose = rng.normal(size=5000)
    fit = unmix.fit(dose + rng.uniform(0, 9, 5000), given=dose, **RUN | {"ess": 20, "effort": 0.01})
    assert fit.k <= 4
    assert "more lines would only patch that" in " ".join(fit.notes)


def test_unevenly_rounded_values_do_not_get_a_line_each():
    rng = np.random.default_rng(0)
    dose, marks = rng.normal(size=300), np.sinh(np.linspace(-2, 2, 15))
    y = marks[np.abs(rng.normal(dose / 2) - marks[:, np.newaxis]).argmin(axis=0)]
    fit = unmix.fit(y, given=dose, **RUN)
    assert fit.k == 1
    assert fit.components[0].coefficients[1] == pytest.approx(0.5, abs=0.15)


@pytest.mark.parametrize(
    ("name", "y", "options", "reference"),
    [
        ("co2", "CO2", {"k": 2, "given": "GNP"}, -66.93977),
        ("ethanol", "E", {"k": 2, "given": "NOx"}, 122.038),
        (
            "patents",
            "Patents",
            {"k": 3, "given": "lgRD", "weights_given": "RDS", "kernel": "poisson"},
            -197.675,
        ),
    ],
)
def test_reference_likelihoods_are_reached(data_dir, name, y, options, reference):
    table = pl.read_csv(data_dir / f"{name}.csv")
    options = {option: table[value] if "given" in option else value for option, value in options.items()}
    assert unmix.estimate(table[y], **options).log_likelihood == pytest.approx(reference, abs=2e-3)


def test_ethanol_has_its_two_lines(data_dir):
    table = pl.read_csv(data_dir / "ethanol.csv")
    fit = unmix.fit(table["E"], given=table["NOx"], **RUN)
    found = np.array([component.coefficients for component in fit.components])
    assert found == pytest.approx(np.array([[0.565, 0.085], [1.247, -0.083]]), abs=0.01)


def test_prevalence_by_age_agrees_with_the_laboratory(data_dir):
    """In each age class, the calls lie within the band, once that allows for their own sampling error."""
    table = pl.read_csv(data_dir / "parvovirus_by_age.csv")
    fit = unmix.fit(
        table["parvouml"], kernel="auto", weights_given=table["age"], **RUN | {"ess": 50, "effort": 0.03}
    )
    age, called = table["age"].to_numpy(), table["seropositive"].to_numpy()
    lower, upper = (1 - end[:, 0] for end in fit.weights_band(age)[::-1])
    classes = np.digitize(age, [3, 6, 10, 15, 20, 30, 40, 50])
    assert fit.k == 2
    for own in classes == np.arange(9)[:, None]:
        margin = 2 * called[own].std() / np.sqrt(own.sum())
        assert lower[own].mean() - margin < called[own].mean() < upper[own].mean() + margin
