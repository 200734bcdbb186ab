"""The default priors do not overrule the rows, and the chains' starts bracket the number of groups."""

import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

import unmix
from unmix.api.column import read_column
from unmix.data.k_means import best_groups

QUICK = {"kernel": "normal", "seed": 1, "ess": 200, "threads": 1}


@pytest.mark.parametrize("wide", [40, 10])
def test_a_narrow_group_does_not_pin_the_mean_of_a_wide_one(wide):
    rng = np.random.default_rng(2)
    x = np.append(rng.normal(0, 0.01, 200 - wide), rng.normal(1, 3, wide))
    fit, rest = unmix.fit(x, **QUICK), x[-wide:]
    assert fit.k == 2
    flat_prior = stats.t.interval(0.9, wide - 1, rest.mean(), stats.sem(rest))
    found = max(fit.components, key=lambda component: component.sd)["mean_interval"]
    assert found == pytest.approx(flat_prior, abs=0.6 * stats.sem(rest))


@pytest.mark.calibration
@pytest.mark.parametrize("side", ["right", "left"])
def test_intervals_cover_a_median_that_lies_far_past_the_censoring_limit(side):
    repeats, covered, single = 20, 0, 0
    for seed in range(repeats):
        x = np.random.default_rng(seed).lognormal(2, 1, 200)
        limit = np.exp(2 + 1.6 * (side == "left") - 1.6 * (side == "right"))
        is_beyond = x > limit if side == "right" else x < limit
        rows = unmix.Intervals.censored(np.where(is_beyond, limit, x), **{side: is_beyond})
        fit = unmix.fit(rows, **QUICK | {"kernel": "lognormal", "ess": 50, "effort": 0.002})
        low, high = np.quantile(fit.draws.median[fit.draws.k == 1, 0], [0.05, 0.95])
        covered, single = covered + (low < np.exp(2) < high), single + (fit.k == 1)
    assert min(covered, single) >= stats.binom.ppf(0.001, repeats, 0.9)


@pytest.mark.parametrize(("seed", "k", "n"), [(0, 15, 150), (3, 25, 500)])
def test_many_plain_groups_are_counted(seed, k, n):
    rng = np.random.default_rng(seed)
    fit = unmix.fit(rng.normal(6 * rng.integers(k, size=n)), **QUICK | {"seed": 0})
    assert fit.diagnostics.converged
    assert fit.k == k


def test_effects_that_are_all_null_are_called_null():
    rng = np.random.default_rng(0)
    errors = rng.uniform(0.5, 1.5, 2000)
    fit = unmix.fit(rng.normal(0, errors), errors=errors, mean=0, known={"mean": 0, "sd": 0}, **QUICK)
    assert fit.diagnostics.converged
    assert fit.per_row()["p_known_1"].mean() > 0.98


@given(st.integers(0, 2**32), st.integers(10, 40), st.integers(10, 300), st.floats(6, 100))
def test_the_larger_start_has_about_as_many_components_as_there_are_groups(seed, k, rows, gap):
    x = np.random.default_rng(seed).normal(gap * np.arange(k).repeat(rows))
    assert k <= len(read_column(x).problem.many_groups) <= k + 5


@given(st.integers(0, 2**32), st.integers(1, 4), st.integers(50, 2000))
def test_a_few_smooth_groups_get_the_plain_poisson_prior(seed, k, n):
    rng = np.random.default_rng(seed)
    assert read_column(rng.normal(4 * rng.integers(k, size=n))).problem.plain_groups == 0


@given(st.integers(0, 2**32), st.integers(2, 4))
def test_k_means_matches_a_search_of_every_cut(seed, k):
    rng = np.random.default_rng(seed)
    x, counts = np.sort(rng.normal(size=11)), np.ones(11)

    def squares(cuts):
        return sum(len(run) * run.var() for run in np.split(x, cuts))

    best = min(itertools.combinations(range(1, 11), k - 1), key=squares)
    assert best_groups(x, counts, 0.0, k, k).tolist() == [0, *best]
