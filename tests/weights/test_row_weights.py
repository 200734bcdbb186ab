"""Real weights on the rows."""

import numpy as np
import polars as pl
import pytest
from montecarlo import Z_LIMIT, z_score
from scipy import stats

import unmix

RUN = {"seed": 1, "progress": False, "ess": 200, "threads": 1}


def survey(rng, rows, odds):
    """A population with 30% in its upper component, whose rows are sampled with these relative odds."""
    is_upper = rng.random(rows) < 0.3 * odds / (0.7 + 0.3 * odds)
    return rng.normal(6.0 * is_upper), np.where(is_upper, 1 / odds, 1.0) * rng.uniform(0.7, 1.3, rows)


def test_the_posterior_is_that_of_the_weighted_likelihood():
    x, weights = np.array([-1.3, -0.2, 0.4, 1.9, 3.1]), np.array([0.2, 3.0, 1.1, 0.7, 2.4])
    options = {"kernel": "normal", "k": 1, "sd": 1.0, "bounds": (-3, 3)}
    fit = unmix.fit(x, row_weights=weights, effective_n=3, **options, **RUN | {"ess": 3000})
    grid = np.linspace(-3, 3, 2001)
    height = np.exp(3 * weights / weights.sum() @ stats.norm.logpdf(x[:, None], grid))
    for power in (1, 2):
        assert (
            abs(z_score(fit.draws.mean[..., 0] ** power, np.average(grid**power, weights=height))) < Z_LIMIT
        )


@pytest.mark.parametrize("kernel", ["auto", "normal"])
def test_a_survey_gives_the_populations_shares_on_any_scale(kernel):
    x, weights = survey(np.random.default_rng(0), 600, 4.0)
    fit, scaled = (unmix.fit(x, kernel=kernel, row_weights=weights * unit, **RUN) for unit in (1, 1e7 / 3))
    assert fit.to_dict() == scaled.to_dict()
    assert (fit.k, fit.n) == (2, round(weights.sum() ** 2 / (weights**2).sum()))
    assert fit.components[1].weight == pytest.approx(np.average(x > 3, weights=weights), abs=0.015)
    assert "Kish" in fit.summary()


def test_a_thinly_sampled_component_gets_the_interval_that_its_design_gives():
    x, weights = survey(np.random.default_rng(1), 2000, 0.2)
    fit, share = unmix.fit(x, kernel="normal", row_weights=weights, **RUN), np.average(x > 3, weights=weights)
    error = np.linalg.norm(weights * ((x > 3) - share)) / weights.sum()
    assert np.ptp(fit.components[1].weight_interval) == pytest.approx(2 * 1.645 * error, rel=0.15)


@pytest.mark.parametrize("seed", [2, 3])
def test_one_heavy_row_is_not_a_population(seed):
    rng = np.random.default_rng(seed)
    x, weights = rng.normal(5.0 * (rng.random(400) < 0.3)), rng.lognormal(0, 1.3, 400)
    fit = unmix.fit(x, row_weights=weights, **RUN)
    assert fit.data.counts.max() > 4
    assert fit.k == 2
    assert fit.components[1].weight == pytest.approx(np.average(x > 2.5, weights=weights), abs=0.03)


def test_an_estimate_with_whole_weights_is_that_of_counts():
    rng = np.random.default_rng(0)
    x, counts = rng.normal(np.tile([0, 5], 40)), rng.integers(0, 5, 80)
    weighted, counted = unmix.estimate(x, k=2, row_weights=counts / 7), unmix.estimate(x, k=2, counts=counts)
    assert weighted.atoms == pytest.approx(counted.atoms, abs=1e-4)
    assert weighted.weights == pytest.approx(counted.weights, abs=1e-4)


def test_weighted_answers_give_the_populations_classes():
    rng = np.random.default_rng(2)
    x, weights = survey(rng, 1500, 0.2)
    answers = rng.random((1500, 8)) < 0.1 + 0.8 * (x > 3)[:, np.newaxis]
    fit, share = unmix.fit(answers, k=2, row_weights=weights, **RUN), np.average(x > 3, weights=weights)
    error = np.linalg.norm(weights * ((x > 3) - share)) / weights.sum()
    assert fit.components[1].weight == pytest.approx(share, abs=0.01)
    assert np.ptp(fit.components[1].weight_interval) == pytest.approx(2 * 1.645 * error, rel=0.15)
    counts = rng.integers(0, 4, 1500)
    weighted, counted = (unmix.estimate(answers, k=2, **{name: counts}) for name in ("row_weights", "counts"))
    assert weighted.weights == pytest.approx(counted.weights, abs=1e-3)


def test_one_heavy_respondent_is_not_a_class():
    rng = np.random.default_rng(2)
    is_upper = rng.random(1000) < 0.3
    answers, weights = (
        rng.random((1000, 20)) < 0.25 + 0.5 * is_upper[:, np.newaxis],
        rng.lognormal(0, 1.3, 1000),
    )
    fit = unmix.fit(answers, row_weights=weights, **RUN | {"ess": 50, "effort": 0.02})
    assert fit.rows.counts.max() > 4
    assert (fit.draws.k == 2).mean(axis=1).min() > 0.8


def test_several_columns_are_thinned_to_the_population():
    rng = np.random.default_rng(0)
    x, weights = survey(rng, 600, 4.0)
    table = np.column_stack([x, rng.normal(size=600)])
    fit = unmix.fit(table, kernel="normal", k=2, row_weights=weights, **RUN)
    assert fit.components[1].weight == pytest.approx(np.average(x > 3, weights=weights), abs=0.02)
    assert fit.counts.max() == 1
    assert 0.5 < fit.n * (weights @ weights) / weights.sum() ** 2 <= 1
    assert len(fit.per_row()["component"]) == 600


def test_a_sieve_gives_one_answer_in_percent_and_in_parts_per_million(data_dir):
    sieve = pl.read_csv(data_dir / "sieve.csv")
    x, percent = unmix.Intervals(sieve["lower"], sieve["upper"]), sieve["percent"].to_numpy()
    first, second = (unmix.estimate(x, kernel="lognormal", row_weights=percent * unit) for unit in (1, 1e4))
    assert first.to_dict() == second.to_dict()
    assert 1 - first.cdf(sieve["lower"]) == pytest.approx(percent.cumsum() / percent.sum(), abs=0.02)
    with pytest.raises(ValueError, match="effective_n"):
        unmix.fit(x, kernel="lognormal", row_weights=percent)
    first, second = (
        unmix.fit(x, kernel="normal", row_weights=percent * unit, effective_n=500, **RUN) for unit in (1, 1e4)
    )
    assert first.to_dict() == second.to_dict()


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"counts": [1, 0.5, 2]}, "use row_weights"),
        ({"row_weights": [1, -1, 2]}, "weight is -1"),
        ({"row_weights": [1, None, 2]}, "weight is missing"),
        ({"row_weights": [0, 0, 0]}, "every weight is 0"),
        ({"row_weights": [1, 2]}, "length 2"),
        ({"row_weights": [1, 2, 3], "counts": [1, 1, 2]}, "Give one of them"),
        ({"row_weights": [1, 2, 3], "effective_n": 0}, "effective_n must"),
        ({"effective_n": 10}, "Give row_weights too"),
    ],
)
def test_bad_weights_are_refused_by_cause(options, cause):
    with pytest.raises(ValueError, match=cause):
        unmix.fit([1.0, 2.5, 7.0], **options)
