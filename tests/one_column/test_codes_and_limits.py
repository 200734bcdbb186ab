"""Missing-value codes are left out, and values that pile up at an instrument's limit are censored."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from montecarlo import Z_LIMIT

import unmix
from unmix.api.column import read_column
from unmix.data.missing_codes import missing_codes

QUICK = {"kernel": "normal", "seed": 1, "ess": 200, "threads": 1}
NEAR_12 = np.random.default_rng(0).normal(12, 1, 100)


@pytest.mark.parametrize(
    "code", [-999, -99.9, -9, -1, 99, 9999, 999.9, 65535, np.float32(-999.9), 9.96921e36]
)
@pytest.mark.parametrize("rows", [1, 60])
def test_a_code_is_found(code, rows):
    assert missing_codes(np.append(NEAR_12, [code] * rows + [np.nan])) == {float(code): rows}


def test_codes_are_found_at_both_ends_and_behind_each_other():
    assert missing_codes(np.append(NEAR_12, [-999, -99, 997, 998, 999, 999])) == {
        -999: 1, -99: 1, 997: 1, 998: 1, 999: 2,
    }  # fmt: skip


def test_a_negative_code_is_found_among_values_of_any_size():
    assert missing_codes(np.append(np.random.default_rng(1).lognormal(10, 1, 500), -999)) == {-999: 1}


@pytest.mark.parametrize(
    "values",
    [
        np.arange(60, 100),
        np.arange(-1, 4).repeat(9),
        np.arange(-9, 30),
        [0] * 30 + [99] * 30,
        [*NEAR_12, -1234],
    ],
)
def test_real_values_are_not_codes(values):
    assert missing_codes(np.array(values, float)) == {}


def test_a_code_gives_what_a_missing_value_gives():
    x, errors = np.append(NEAR_12, [-999] * 5), np.append(np.full(100, 0.3), [-999] * 5)
    coded, blank = (unmix.fit(rows, errors=errors, **QUICK) for rows in (x, np.where(x < 0, np.nan, x)))
    assert (coded.n, coded.rows_skipped, coded.p_k) == (100, 5, blank.p_k)
    assert "-999 (5 rows)" in coded.notes[0]
    assert np.isnan(coded.per_row(x, errors=errors)["p_1"][100:]).all()
    assert (unmix.estimate(x).k, unmix.estimate(x, literal=True).n) == (1, 105)


def test_a_code_in_one_of_several_columns_is_a_gap():
    table = np.random.default_rng(2).normal(12, 1, (100, 2))
    table[:5, 1] = -999
    fit = unmix.fit(table, **QUICK)
    assert (fit.n, fit.k) == (100, 1)
    assert "In 'x2', the value -999 (5 rows)" in fit.notes[0]


@pytest.mark.parametrize(("low", "high", "digits"), [(-np.inf, 4.5, 9), (4.3, np.inf, 9), (4.1, 4.6, 1)])
def test_a_pile_at_a_limit_is_censored(low, high, digits):
    x = np.random.default_rng(0).normal(4.4, 0.25, 2000).clip(low, high).round(digits)
    fit = unmix.fit(x, **QUICK)
    assert (fit.settings.get("floor", -np.inf), fit.settings.get("ceiling", np.inf)) == (low, high)
    assert fit.k == unmix.estimate(x).k == 1
    for draws, truth in ((fit.draws.mean, 4.4), (fit.draws.sd, 0.25)):
        single = draws[fit.draws.k == 1, 0]
        assert abs(single.mean() - truth) < Z_LIMIT * single.std()
    assert read_column(x, literal=True).rows.all_exact


@given(st.integers(0, 1000), st.sampled_from([30, 300, 30_000]), st.sampled_from([0.3, 1, 3, 30, 1e6]))
def test_rounding_alone_makes_no_pile(seed, n, sd):
    rng = np.random.default_rng(seed)
    for x in (rng.normal(0, sd, n), rng.exponential(sd, n), rng.uniform(0, 10 * sd, n)):
        assert not read_column(x.round(), sd=sd).settings.keys() & {"floor", "ceiling"}


def test_the_zeros_among_counts_are_not_a_floor():
    counts = np.random.default_rng(0).negative_binomial(0.3, 0.5, 3000)
    fit = unmix.fit(counts, effort=0.02, **QUICK)
    assert "floor" not in fit.settings
    assert min(component["mean"] for component in fit.components) > -0.5


@pytest.mark.parametrize(("pile", "mean", "rows"), [(5, 125, 450), (0, 0, 150)])
def test_a_pile_that_the_other_rows_could_not_hide_is_not_a_floor(pile, mean, rows):
    x = np.r_[np.full(500, pile), np.abs(np.random.default_rng(0).normal(mean, 35, rows))]
    assert "floor" not in read_column(x).settings


@pytest.mark.parametrize(("divisor", "digits"), [(2, 9), (2**0.5, 2)])
def test_a_share_of_the_detection_limit_stands_for_values_below_it(divisor, digits):
    x = np.random.default_rng(0).lognormal(1, 1, 300)
    fit = unmix.fit(np.where(x < 1.2, 1.2 / divisor, x).round(digits), **QUICK | {"kernel": "lognormal"})
    assert (fit.k, fit.settings["detection_limit"]) == (1, pytest.approx(1.2, abs=0.01))
    medians = fit.draws.median[fit.draws.k == 1, 0]
    assert abs(medians.mean() - np.e) < Z_LIMIT * medians.std()


@pytest.mark.parametrize("pile", [44, 60])
def test_a_pile_at_half_of_a_thin_tail_is_no_substitute(pile):
    assert (
        "floor" not in read_column(np.r_[[pile] * 30, np.random.default_rng(0).normal(120, 12, 200)]).settings
    )


@pytest.mark.parametrize(("steps", "sd", "lowest"), [([3], 2.5, 5), ([0, 5], 1.1, 0), ([-5, 5], 1.2, 1)])
def test_titres_are_intervals_on_a_log_scale(steps, sd, lowest):
    true = np.random.default_rng(0).normal(np.resize(steps, 600), sd)
    titres = np.where(true < -0.5, lowest, 10 * 2 ** np.minimum(true.round(), 7))
    fit = unmix.fit(titres, **QUICK | {"kernel": "auto"})
    assert (fit.k, fit.settings["dilution"]) == (len(steps), 2)
    means = fit.draws.mean[fit.draws.k == fit.k][:, : fit.k].max(axis=1)
    assert abs(means.mean() - 10 * 2 ** steps[-1] * np.exp((sd * np.log(2)) ** 2 / 2)) < Z_LIMIT * means.std()
    assert fit.per_row([lowest, 640])["component"].tolist() == [1, fit.k]


def test_a_code_among_later_rows_is_missing_too():
    x = np.append(np.random.default_rng(1).normal([0, 8] * 30), -999)
    found = unmix.estimate(x, k=2, errors=np.where(x == -999, -999, 0.1), restarts=1)
    assert found.membership([-999], errors=-999)[0] == pytest.approx(found.weights)
