"""Default fits to one column are right whatever the units, order, ties and strays."""

from functools import partial

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from montecarlo import Z_LIMIT, z_difference, z_of_shares

import unmix

fit_normals = partial(unmix.fit, kernel="normal")


def two_groups(n=300, seed=0):
    rng = np.random.default_rng(seed)
    return np.where(rng.random(n) < 0.35, rng.normal(0, 1, n), rng.normal(6, 1.5, n))


@pytest.fixture(scope="module")
def reference():
    return fit_normals(two_groups(), seed=1, ess=2000)


def mean_of_all(fit):
    return np.nansum(fit.draws.weight * fit.draws.mean, axis=2)


@pytest.mark.parametrize(("scale", "shift"), [(1e-9, 0), (1e9, 0), (1, 1e9), (-3.7, 50), (1e-120, 0)])
def test_units_and_offset_change_nothing(reference, scale, shift):
    fit = fit_normals(scale * two_groups() + shift, seed=2)
    assert abs(z_difference(fit.draws.k, reference.draws.k)) < Z_LIMIT
    assert abs(z_difference((mean_of_all(fit) - shift) / scale, mean_of_all(reference))) < Z_LIMIT
    log_likelihood = fit.draws.log_likelihood + 300 * np.log(abs(scale))
    assert abs(z_difference(log_likelihood, reference.draws.log_likelihood)) < Z_LIMIT


@pytest.mark.parametrize("n", [300, 5000])
def test_a_seed_fixes_every_draw_in_any_order_on_any_threads(n):
    x = two_groups(n)
    fits = [
        fit_normals(rows, seed=3, ess=200, threads=threads)
        for rows, threads in ((x, 1), (x[::-1], 2), (np.sort(x), 4))
    ]
    for fit in fits[1:]:
        np.testing.assert_array_equal(fit.draws.mean, fits[0].draws.mean)


def test_an_unseeded_fit_reports_the_seed_that_repeats_it():
    fit = fit_normals(two_groups(), ess=100)
    assert fit_normals(two_groups(), ess=100, seed=fit.settings["seed"]).to_dict() == fit.to_dict()


def test_containers_give_identical_fits():
    x = two_groups(60)
    forms = [x, list(x), x[:, np.newaxis], pd.Series(x), pl.Series(x), pd.DataFrame({"age": x})]
    fits = [fit_normals(form, seed=4, ess=100) for form in forms]
    assert all(fit.components == fits[0].components for fit in fits)
    assert fits[-1].columns == ("age",)


def test_missing_values_are_left_out_and_counted():
    x = two_groups(60)
    fit = fit_normals([None, *x, np.nan], seed=4, ess=100)
    assert (fit.n, fit.rows_skipped) == (60, 2)
    assert "2 more had no value" in fit.summary()
    assert fit.p_k == fit_normals(x, seed=4, ess=100).p_k


def test_counts_are_repeated_rows():
    x, counts = two_groups(40), np.random.default_rng(5).integers(0, 4, 40)
    counted = fit_normals(x, counts=counts, seed=5, ess=50, effort=0.01)
    repeated = fit_normals(np.repeat(x, counts), seed=5, ess=50, effort=0.01)
    assert counted.n == counts.sum()
    assert counted.to_dict() == repeated.to_dict()


@pytest.mark.parametrize(("sd", "n"), [(0.4, 500), (1, 200), (3, 100_000), (10, 2000)])
def test_one_rounded_normal_is_one_component(sd, n):
    fit = fit_normals(np.random.default_rng(6).normal(20.3, sd, n).round(), seed=6)
    assert fit.k == 1
    assert fit.components[0].sd == pytest.approx(sd, rel=5 / np.sqrt(n))
    assert "rounded to 1." in fit.summary()


def test_rounding_does_not_add_components_to_a_known_sd():
    assert fit_normals(np.random.default_rng(6).normal(0, 1, 100_000).round(), sd=1, seed=6).k == 1


@pytest.mark.parametrize("how", ["logged", "resampled", "single precision", "converted"])
def test_other_ties_make_no_spikes(how):
    rng = np.random.default_rng(7)
    x = {
        "logged": lambda: np.log(rng.lognormal(3.5, 0.3, 3000).round()),
        "converted": lambda: (
            (rng.normal(200, 18, 300).round() + rng.choice([0, 0.06], 300, p=[0.9, 0.1])) / 60
        ).round(3),
        "resampled": lambda: rng.choice(rng.normal(0, 0.3, 400), 300),
        "single precision": lambda: rng.normal(1000, 0.3, 200_000).astype(np.float32),
    }[how]()
    fit = fit_normals(x, seed=7)
    assert fit.k == 1
    assert fit.components[0].sd == pytest.approx(x.std(), rel=0.05)


def test_two_repeated_values_are_two_components():
    fit = fit_normals([0.0] * 30 + [100.0] * 50, seed=8, ess=200)
    assert [component.mean for component in fit.components] == pytest.approx([0, 100], abs=1)
    assert np.nanmin(fit.draws.sd) > 0


@pytest.mark.parametrize("seed", [0, *(pytest.param(seed, marks=pytest.mark.calibration) for seed in (1, 2))])
def test_heaped_eruption_times_make_no_spikes(data_dir, seed):
    fit = fit_normals(np.loadtxt(data_dir / "faithful.csv", delimiter=",", skiprows=1)[:, 0], seed=seed)
    assert fit.diagnostics.converged
    assert min(component.sd for component in fit.components) > 1 / 60


def test_a_point_mass_keeps_a_positive_spread():
    fit = fit_normals(np.append(np.zeros(100), 5 + two_groups(200)), seed=8, ess=200)
    assert fit.components[0].weight == pytest.approx(1 / 3, abs=0.02)
    assert np.nanmin(fit.draws.sd) > 1e-4
    assert "sits on tied values" in fit.summary()
    assert np.isfinite(fit.logpdf([0.0, 1.0])).all()


@pytest.mark.parametrize("closest", [1e-7, 1e-3])
def test_extra_zeros_do_not_make_exact_values_rounded(closest):
    x = 20 + two_groups()
    fit = fit_normals(np.concatenate([np.zeros(900), x, [x[0] + closest]]), seed=8, ess=200)
    assert not fit.settings["rounded"]
    assert fit.diagnostics.converged
    assert [component.mean for component in fit.components] == pytest.approx([0, 20, 26], abs=0.4)


@pytest.mark.parametrize("cut", ["before rounding", "after rounding", "strictly after rounding"])
def test_a_truncation_limit_may_cut_a_rounding_cell(cut):
    true = np.random.default_rng(3).normal(10, 3, 20_000)
    seen = {"before": true >= 8, "after": true.round() >= 8, "strictly": true.round() > 8}[cut.split()[0]]
    fit = fit_normals(true[seen].round(), truncated=(8, None), k=1, seed=3, ess=200)
    assert fit.n == seen.sum()
    assert fit.check().p_value > 0.01
    for draws, truth in ((fit.draws.mean, 10), (fit.draws.sd, 3)):
        assert abs(draws.mean() - truth) < Z_LIMIT * draws.std()


@pytest.mark.parametrize("cut", ["before rounding", "after rounding", "strictly after rounding"])
def test_a_censoring_limit_may_cut_a_rounding_cell(cut):
    true = np.random.default_rng(4).normal(10, 3, 20_000)
    judged, margin = true if cut == "before rounding" else true.round(), 0.1 * cut.startswith("strictly")
    rows = unmix.Intervals.censored(
        true.round().clip(7, 12), left=judged <= 7 - margin, right=judged >= 12 + margin
    )
    fit = fit_normals(rows, seed=4, ess=200)
    assert (fit.n, fit.k) == (20_000, 1)
    assert fit.check().p_value > 0.01
    for draws, truth in ((fit.draws.mean, 10), (fit.draws.sd, 3)):
        single = draws[fit.draws.k == 1, 0]
        assert abs(single.mean() - truth) < Z_LIMIT * single.std()


@pytest.mark.calibration
@pytest.mark.parametrize("limit", [-1, 1])
def test_intervals_cover_the_untruncated_parameters(limit):
    repeats, covered = 60, np.zeros(2)
    for seed in range(repeats):
        x = np.random.default_rng(seed).normal(size=6000)
        [found] = fit_normals(x[x > limit][:500], truncated=(limit, None), k=1, seed=seed, ess=200).components
        low, high = np.transpose([found["mean_interval"], found["sd_interval"]])
        covered += (low < [0, 1]) & (high > [0, 1])
    assert covered / repeats == pytest.approx(0.9, abs=Z_LIMIT * np.sqrt(0.9 * 0.1 / repeats))


def test_rounded_values_may_be_truncated_and_censored_at_once():
    x = np.random.default_rng(4).normal(10, 3, 5000).round()
    x = x[x >= 7]
    fit = fit_normals(
        unmix.Intervals.censored(x.clip(7, 13), right=x >= 13), truncated=(7, None), k=1, seed=4
    )
    for draws, truth in ((fit.draws.mean, 10), (fit.draws.sd, 3)):
        assert abs(draws.mean() - truth) < Z_LIMIT * draws.std()


@pytest.mark.parametrize("options", [{"sd": 1}, {"sd": 0, "errors": 1}])
def test_repeats_many_known_sds_apart_are_not_read_as_rounded(options):
    values = [0, 100, 200, 300, 400]
    fit = fit_normals(values, counts=[50] * 5, seed=4, ess=200, **options)
    assert [component.mean for component in fit.components] == pytest.approx(values, abs=0.1)


def test_errors_much_finer_than_the_rounding_make_no_spikes():
    fit = fit_normals(np.random.default_rng(5).normal(0, 1.5, 2000).round(), errors=0.1, seed=5, ess=200)
    assert fit.k == 1
    assert fit.components[0].sd == pytest.approx(1.5, rel=5 / np.sqrt(2000))


def test_values_rounded_in_two_units_make_no_spikes():
    inches = np.random.default_rng(5).normal(67, 3, 1000).round()
    fit = fit_normals((2.54 * inches).round(), seed=5, ess=200)
    assert fit.k == 1
    assert fit.components[0].sd == pytest.approx(3 * 2.54, rel=5 / np.sqrt(1000))


@pytest.mark.parametrize(
    "wild", [[1e6], [-9999.0], [9.96921e36], [1e3, -4e5, 7e7], [50, -300, 1e3, 2e4, -4e5, 7e7]]
)
@pytest.mark.parametrize("sd", [None, "shared", 1.2])
def test_wild_values_do_not_hide_the_groups(wild, sd):
    fit = fit_normals(np.append(two_groups(), wild), sd=sd, seed=9, ess=400)
    heavy = [component for component in fit.components if component.weight > 0.02]
    assert fit.diagnostics.converged
    assert fit.p_groups[2] > 0.9
    assert heavy[0].mean == pytest.approx(0, abs=0.4)
    assert sum(c.weight * c.mean for c in heavy[1:]) / sum(c.weight for c in heavy[1:]) == pytest.approx(
        6, abs=0.4
    )


@pytest.mark.parametrize("k", [1, 2, 4, 6])
def test_the_posterior_concentrates_on_the_true_k(k):
    rng = np.random.default_rng(k)
    fit = fit_normals(rng.normal(3.5 * rng.integers(k, size=100_000), 1), seed=10)
    assert fit.diagnostics.converged
    assert fit.p_k[k] > 0.95


def test_overlapping_components_make_one_mode():
    rng = np.random.default_rng(11)
    fit = fit_normals(rng.normal(0, rng.choice([1, 3], 5000)), seed=11)
    assert (fit.k, fit.p_occupied[2] > 0.9, fit.p_modes[1] > 0.9, fit.p_groups[1] > 0.9) == (
        2,
        True,
        True,
        True,
    )
    assert sorted(component.sd for component in fit.components) == pytest.approx([1, 3], rel=0.1)
    assert not any(component.ambiguous for component in fit.components)


def test_without_the_data_the_prior_comes_back():
    fit = fit_normals(two_groups(), alpha=0, prior_k="geometric:0.4", seed=12, ess=5000)
    assert z_of_shares(fit.draws.k, fit.prior_p_k) < Z_LIMIT


@pytest.mark.parametrize("x", [[2.5], [7.0] * 50, [0, 2e-311], [0, 0, 2e-311]])
def test_one_value_with_a_known_sd(x):
    fit = fit_normals(x, sd=0.5, seed=13)
    assert fit.diagnostics.converged
    assert fit.p_occupied[1] > 0.5
    assert fit.components_for(1)[0].mean == pytest.approx(x[0], abs=0.1)
    assert np.nanmax(fit.draws.sd) == np.nanmin(fit.draws.sd) == 0.5


def test_fixed_k_and_bounds_hold_in_every_draw():
    fit = fit_normals(two_groups(), k=3, bounds=(1, 5), sd="shared", seed=14, ess=200)
    assert fit.p_k == {3: 1.0}
    assert fit.draws.mean.min() >= 1
    assert fit.draws.mean.max() <= 5
    assert (np.ptp(fit.draws.sd, axis=2) == 0).all()


@pytest.mark.parametrize(
    ("x", "options", "cause"),
    [
        ([], {}, "no rows"),
        ([np.nan, None], {}, "every value is missing"),
        ([3.0], {}, "only one value"),
        ([3.0] * 9, {}, "Every value is the same"),
        ([1, 2, "n/a"], {}, "Row 3.*text"),
        ([1, np.inf, 2], {}, "Row 2.*infinite"),
        ([1, 2, 3, 4, 5, 6, 1e200], {}, "codes for missing"),
        ([1, 2, 4], {"k": 2, "prior_k": "poisson:1"}, "k fixes"),
        ([0, 1e-200, 3e-200], {}, "Rescale"),
        ([1, 2, 4], {"k": 0}, "k must be"),
        ([1, 2, 4], {"k": 65}, "1 to 64"),
        ([1, 2, 4], {"sd": -1}, "sd must be"),
        ([1, 2, 4], {"sd": 0}, "only with errors"),
        ([1, 2, 4], {"sd": "own"}, "sd must be"),
        ([1, 2, 4], {"bounds": (3, 1)}, "low end below"),
        ([1, 2, 4], {"prior": "richardson-green", "sd": 1}, "cannot go with a known sd"),
        ([1, 2, 4], {"prior": "richardson-green", "bounds": (0, 5)}, "cannot go with bounds"),
        ([1, 2, 4], {"prior": "flat"}, "no prior called"),
        ([1, 2, 4], {"prior_k": "poisson:-1"}, "positive"),
        ([1, 2, 4], {"prior_k": "zipf:2"}, "not a prior on k"),
        ([1, 2, 4], {"counts": [1, -1, 2]}, "Row 2.*count"),
        ([1, 2, 4], {"counts": [1, 2]}, "length 2"),
        ([1, 2, 4], {"counts": [0, 0, 0]}, "every count is 0"),
        ([1, 2, 4], {"ess": 0}, "ess must be"),
        ([1, 2, 4], {"seed": -1}, "seed must be"),
        ([1, 2, 4], {"covariance": "full"}, "several columns"),
    ],
)
def test_bad_input_names_its_cause(x, options, cause):
    with pytest.raises(ValueError, match=cause):
        fit_normals(x, **options)


@settings(max_examples=20)
@given(
    st.lists(st.floats(-1e12, 1e12).map(lambda v: round(v, 6)) | st.integers(-3, 3), min_size=2, max_size=30)
)
def test_any_numbers_give_a_finite_answer(x):
    if len(set(x)) > 1:
        fit = fit_normals(x, seed=0, ess=10, effort=0.001)
        assert sum(fit.p_k.values()) == pytest.approx(1)
        assert sum(component.weight for component in fit.components) == pytest.approx(1)
        assert np.isfinite(fit.logpdf(x)).all()
        assert "nan" not in fit.summary()
