"""The default answer counts populations, whatever their shapes and however the rows were recorded."""

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

import unmix
from unmix.data.binning import bins_of

QUICK = {"kernel": "auto", "ess": 100, "effort": 0.02, "seed": 1, "threads": 1, "progress": False}


def gammas(rng, n):
    return rng.gamma(4, size=n) + 8 * rng.integers(3, size=n)


def normals(rng, n):
    return rng.normal(np.tile([50, 80], n // 2), 5)


def mistyped(rng):
    return normals(rng, 20_000) * np.repeat([10, 0.1, 1], [100, 100, 19_800])


def heaped(rng):
    x, habit = rng.gamma(9, 5, 20_000), rng.choice([10, 5, 1], 20_000, p=[0.3, 0.2, 0.5])
    return habit * np.round(x / habit)


CASES = {
    "three skewed": (3, lambda rng: gammas(rng, 2000)),
    "three skewed in a million": (3, lambda rng: gammas(rng, 10**6)),
    "unlike shapes": (
        3,
        lambda rng: np.r_[rng.standard_t(3, 3000), 6 + 4 * rng.beta(2, 2, 3000), rng.gumbel(14, 1, 3000)],
    ),
    "one flat": (1, lambda rng: rng.random(200_000)),
    "one exponential": (1, lambda rng: rng.exponential(size=100_000)),
    "one flat hill": (1, lambda rng: rng.random(10_000)),
    "one with a power tail": (1, lambda rng: rng.pareto(1.5, 5000)),
    "three on a log scale": (3, lambda rng: rng.lognormal(2.2 * rng.integers(3, size=3000), 0.5)),
    "four normals 2 sd apart": (4, lambda rng: rng.normal(2 * rng.integers(4, size=10**6))),
    "a tight thousandth": (2, lambda rng: np.r_[rng.lognormal(0, 0.5, 10**6), rng.normal(5, 0.03, 1000)]),
    "narrow on wide": (2, lambda rng: np.r_[rng.normal(0, 0.01, 160), rng.normal(1, 3, 40)]),
    "fifteen small": (15, lambda rng: rng.normal(6 * np.arange(15).repeat(10))),
    "twenty-five of unequal size": (25, lambda rng: rng.normal(6 * rng.integers(25, size=750))),
    "misplaced decimal points": (2, mistyped),
    "wild values": (2, lambda rng: np.r_[normals(rng, 200), 3.3e8, -1.7e5]),
    "scatter between": (
        2,
        lambda rng: np.r_[rng.normal(0, 1, 9000), rng.normal(60, 2, 2000), 60 * rng.random(150)],
    ),
    "heaps": (1, heaped),
    "heights on tens": (
        1,
        lambda rng: (step := rng.choice([1, 1, 10], 3000)) * np.round(rng.normal(170, 8, 3000) / step),
    ),
    "a few in halves": (1, lambda rng: np.round(rng.gamma(9, 3, 2000)) + 0.5 * (rng.random(2000) < 0.04)),
    "each value repeated": (1, lambda rng: rng.gamma(4, size=150).repeat(rng.integers(5, 25, 150))),
    "scaled test scores": (
        1,
        lambda rng: np.round(90 * np.sinh(rng.binomial(90, rng.beta(9, 5, 6000)) / 60)),
    ),
    "six powers of ten": (1, lambda rng: np.round(rng.lognormal(12, 2.7, 300), -2) + 100),
    "extra zeros": (2, lambda rng: np.r_[np.zeros(300), rng.lognormal(2, 0.3, 700)]),
}


@pytest.mark.parametrize("case", CASES)
def test_the_number_of_populations(case):
    k, rows = CASES[case]
    assert unmix.fit(rows(np.random.default_rng(0)), **QUICK).k == k


def test_no_bin_hides_a_small_group_between_two_others():
    for seed in range(20):
        rng = np.random.default_rng(seed)
        x = np.sort(rng.normal(6 * rng.integers(25, size=500)))
        lower, upper, counts = bins_of(x, x, np.arange(501.0), 12.5, None)
        assert (upper - lower)[counts > 5].max(initial=0) < 4


def test_errors_that_differ_between_populations_do_not_bias_their_sds():
    rng = np.random.default_rng(0)
    errors = np.repeat([0.1, 0.8], 30_000) * rng.uniform(0.9, 1.1, 60_000)
    fit = unmix.fit(rng.normal(np.repeat([0, 8], 30_000), np.hypot(1, errors)), errors=errors, **QUICK)
    assert [component["sd"] for component in fit.components] == pytest.approx([1, 1], abs=0.03)


def test_a_population_below_a_detection_limit_keeps_a_mean_near_it():
    x = np.random.default_rng(0).lognormal(np.repeat([2.2, 6.5], [300, 1700]), 0.9)
    fit = unmix.fit(unmix.Intervals.censored(np.maximum(x, 10), left=x < 10), level=0.99, **QUICK)
    low, high = fit.components[0]["mean_interval"]
    assert fit.k == 2
    assert 0 < low < x[:300].mean() < high < 30


def observed(how, x, rng):
    if how == "errors":
        errors = rng.uniform(0.3, 1.2, len(x))
        return {"x": rng.normal(x, errors), "errors": errors}
    if how == "intervals":
        width = rng.uniform(0.2, 2, len(x))
        lower = x - width * rng.random(len(x))
        return {"x": unmix.Intervals(lower, lower + width)}
    if how == "censored":
        return {"x": unmix.Intervals.censored(np.maximum(x, 2.5), left=x < 2.5)}
    if how == "truncated":
        return {"x": x[x < 24], "truncated": (None, 24)}
    values, counts = np.unique(np.round(2 * x) / 2, return_counts=True)
    return {"x": np.append(values, np.nan), "counts": np.append(counts, 1)}


@pytest.mark.parametrize("how", ["errors", "intervals", "censored", "truncated", "counts"])
def test_skewed_populations_are_recovered_however_they_were_observed(how):
    rng = np.random.default_rng(1)
    fit = unmix.fit(**observed(how, gammas(rng, 4000), rng), level=0.999, **QUICK)
    assert fit.k == 3
    for component, mean in zip(fit.components, (4, 12, 20), strict=True):
        assert component.mean_interval[0] < mean < component.mean_interval[1]
        assert component.weight_interval[0] < 1 / 3 < component.weight_interval[1]
        assert component.sd == pytest.approx(2, rel=0.2)


def test_strays_neither_count_nor_bend_the_shapes():
    rng = np.random.default_rng(2)
    x = np.r_[normals(rng, 2000), np.geomspace(115, 600, 20)]
    fit = unmix.fit(x, **QUICK)
    rows = fit.per_row()
    assert fit.k == 2
    assert fit.strays == pytest.approx(0.01, abs=0.004)
    assert [c.sd for c in fit.components] == pytest.approx([5, 5], rel=0.08)
    assert rows["p_stray"][2000:].min() > 0.9
    assert rows["p_stray"][:2000].mean() < 0.01
    np.testing.assert_allclose(rows["p_1"] + rows["p_2"], 1)


def test_a_narrow_population_does_not_pin_the_mean_of_a_wide_one():
    rng = np.random.default_rng(2)
    x = np.r_[rng.normal(0, 0.01, 160), rng.normal(1, 3, 40)]
    low, high = max(unmix.fit(x, seed=1, progress=False).components, key=lambda c: c.sd).mean_interval
    assert low < x[160:].mean() < high
    assert high - low == pytest.approx(2 * 1.645 * x[160:].std() / np.sqrt(40), rel=0.25)


def test_extra_zeros_are_not_shared_out_like_a_heap():
    fit = unmix.fit(np.append(heaped(np.random.default_rng(8)) + 30, np.zeros(4000)), **QUICK)
    assert [round(c.weight, 2) for c in fit.components] == [0.17, 0.83]


def test_the_density_is_that_of_the_rows_on_a_learned_scale(tmp_path):
    x = np.random.default_rng(3).lognormal(np.tile([0, 3], 500), 0.5)
    fit, grid = unmix.fit(x, level=0.999, **QUICK), np.sinh(np.linspace(-9, 12, 20_001))
    assert "log scale" in " ".join(fit.notes)
    assert np.trapezoid(fit.pdf(grid), grid) == pytest.approx(1, abs=1e-3)
    assert np.mean(fit.sample(20_000, seed=1) < 10) == pytest.approx(
        fit.cdf(10), abs=4 * 0.5 / np.sqrt(20_000)
    )
    for component, mean in zip(fit.components, np.exp([0.125, 3.125]), strict=True):
        assert component.mean_interval[0] < mean < component.mean_interval[1]
    assert fit.cutoffs()[0].value == pytest.approx(np.exp(1.5), rel=0.15)
    fit.save(tmp_path / "fit.nc")
    assert unmix.load(tmp_path / "fit.nc").to_dict() == fit.to_dict()


@settings(max_examples=4)
@given(shift=st.floats(-1e3, 1e3), log_scale=st.floats(-9, 9))
def test_units_and_origin_change_nothing(shift, log_scale):
    x, scale = np.random.default_rng(4).lognormal(np.tile([0, 2.5], 400), 0.4), 10**log_scale
    plain, moved = unmix.fit(x, **QUICK), unmix.fit((x + shift) * scale, **QUICK)
    assert moved.k == plain.k == 2
    for own, other in zip(plain.components, moved.components, strict=True):
        assert own.mean_interval[0] < other.mean / scale - shift < own.mean_interval[1]


def test_a_seed_fixes_the_result_on_any_number_of_threads():
    x = gammas(np.random.default_rng(5), 600)
    one, two = (unmix.fit(x, **QUICK | {"threads": threads}) for threads in (1, 2))
    np.testing.assert_array_equal(one.draws.mean, two.draws.mean)


def test_a_fixed_k_is_the_number_of_populations():
    assert unmix.fit(normals(np.random.default_rng(6), 200), k=3, **QUICK).p_k == {3: 1.0}


def test_other_priors_are_on_the_components_but_speak_of_populations():
    x = normals(np.random.default_rng(7), 60)
    reweighted = unmix.fit(x, prior_k="poisson:1", **QUICK | {"ess": 2000}).sensitivity("poisson:0.5")
    fitted = unmix.fit(x, prior_k="poisson:0.5", **QUICK | {"ess": 2000}).p_k[2]
    assert reweighted["poisson:0.5"][2] == pytest.approx(
        fitted, abs=4 * np.sqrt(2 * fitted * (1 - fitted) / 1500)
    )


@pytest.mark.parametrize(
    "option", [{"sd": 1.0}, {"known": {"mean": 0}}, {"prior_k": "dp:1"}, {"bounds": (0, 9)}]
)
def test_options_about_one_family_are_refused(option):
    with pytest.raises(ValueError, match="cannot be combined with kernel='auto'"):
        unmix.fit([1.0, 2.5, 4.0, 8.0], kernel="auto", **option)


@pytest.mark.parametrize(
    ("name", "k"),
    [("one_wages", 1), ("one_birth_weight", 1), ("droplets", 2), ("parvovirus", 2), ("rodent_weight", 3)],
)
def test_real_columns(data_dir, name, k):
    table = pl.read_csv(data_dir / "labelled" / f"{name}.csv", infer_schema_length=None)
    assert unmix.fit(table.drop("class"), **QUICK).k == k


@pytest.mark.parametrize("kernel", ["auto", "normal"])
def test_a_component_that_lies_mostly_outside_the_window_gains_nothing(kernel):
    x = np.random.default_rng(0).beta(0.7, 0.7, 30_000)
    fit = unmix.fit(x, truncated=(0, 1), **QUICK | {"kernel": kernel, "effort": 0.005})
    best = stats.beta(0.7, 0.7).logpdf(x).sum()
    assert fit.draws.log_likelihood.min() > 0
    assert fit.draws.log_likelihood.max() < best + 20


def test_rows_with_errors_that_are_cut_at_a_limit_are_one_population():
    x = np.random.default_rng(0).normal(10, np.hypot(3, 1), 30_000)
    (population,) = unmix.fit(x[x > 8], errors=1.0, truncated=(8, None), **QUICK).components
    assert population.mean == pytest.approx(10, abs=0.3)  # its standard error is 0.06


def below_a_limit(x, limit):
    return unmix.Intervals(np.where(x < limit, 0, x), np.maximum(x, limit))


def with_errors(x, share, **options):
    """Errors that are a share of the values."""
    return {"x": x, "errors": share * x} | options


RECORDED_IN_TWO_WAYS = {
    "rounded, with errors": lambda x: {"x": np.round(x[:300]), "errors": np.linspace(0.9, 1.5, 300)},
    "rounded, with errors that grow": lambda x: with_errors(x, 0.06) | {"x": np.round(x)},
    "truncated, with errors that grow": lambda x: with_errors(x[x < 22][:3000], 0.06, truncated=(None, 22)),
    "non-detects from 0": lambda x: {"x": below_a_limit(x, 20)},
    "non-detects from 0, rounded": lambda x: {"x": below_a_limit(np.round(4 * x) / 4, 19.875)},
    "non-detects, truncated": lambda x: {"x": below_a_limit(x[x > 18], 19.5), "truncated": (18, None)},
}


@pytest.mark.parametrize("how", RECORDED_IN_TWO_WAYS)
def test_one_population_stays_one_when_it_is_recorded_in_two_ways_at_once(how):
    fit = unmix.fit(**RECORDED_IN_TWO_WAYS[how](np.random.default_rng(0).normal(20, 2.3, 30_000)), **QUICK)
    assert fit.k == 1
    assert fit.components[0].mean == pytest.approx(20, abs=0.6)


@pytest.mark.parametrize("side", ["left", "right"])
def test_positive_values_that_are_mostly_censored_have_a_positive_and_vague_mean(side):
    x = np.random.default_rng(1).lognormal(2, 1, 400)
    is_beyond, limit = (x < 25, 25) if side == "left" else (x > 2, 2)
    rows = unmix.Intervals.censored(np.where(is_beyond, limit, x), **{side: is_beyond})
    low, high = unmix.fit(rows, **QUICK).components_for(1)[0].mean_interval
    assert 0 < low < np.exp(2.5)
    assert high > 1.5 * low


def test_copies_of_one_far_value_do_not_break_the_tuning():
    fit = unmix.fit(np.r_[np.random.default_rng(0).normal(12, 1, 60), [-1e9] * 6], literal=True, **QUICK)
    assert fit.components[-1].mean == pytest.approx(12, abs=0.5)


def test_the_search_finds_the_halves_of_a_flat_hill_with_a_gap_in_it():
    x = np.random.default_rng(0).uniform(-1, 1, 3000)
    assert unmix.fit(x[np.abs(x) > 0.02], **QUICK).draws.components.min() >= 2


@pytest.mark.parametrize("seed", [1, 2])
def test_an_uneven_division_of_a_flat_hill_is_not_left_to_chance(seed):
    """Chains that find it unaided stay in it for two thirds of their draws, but most never find it."""
    rng = np.random.default_rng(10)
    groups = rng.integers(10, 41)
    means = np.cumsum(np.full(groups, rng.uniform(4, 9)))
    rng.normal(size=2 * groups)
    chosen = rng.choice(groups, round(groups * np.exp(rng.uniform(np.log(8), np.log(60)))))
    fit = unmix.fit(rng.normal(means[chosen]), seed=seed)
    assert fit.p_k[2] == pytest.approx(0.68, abs=4 * np.sqrt(0.68 * 0.32 / 1000))
