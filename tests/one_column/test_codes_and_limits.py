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
    fit = unmix.fit(counts, **QUICK)
    assert "floor" not in fit.settings
    assert min(component["mean"] for component in fit.components) > -0.5


@pytest.mark.parametrize(("pile", "mean", "rows"), [(5, 125, 450), (0, 0, 150)])
def test_a_pile_that_the_other_rows_could_not_hide_is_not_a_floor(pile, mean, rows):
    x = np.r_[np.full(500, pile), np.abs(np.random.default_rng(0).normal(mean, 35, rows))]
    assert "floor" not in read_column(x).settings
