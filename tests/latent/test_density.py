"""`unmix.density` as people call it."""

import json
import threading
from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from montecarlo import Z_LIMIT, z_difference
from scipy import integrate, optimize, stats
from threadpoolctl import threadpool_info, threadpool_limits

import unmix
from unmix.command.cli import main
from unmix.numerics.blas import one_blas_thread

QUICK = {"ess": 200, "seed": 1}


def two_humps(size, seed=0):
    generator = np.random.default_rng(seed)
    return generator.normal(generator.choice([-1.5, 1.5], size), 0.5)


def two_humps_pdf(y):
    return (stats.norm.pdf(y, -1.5, 0.5) + stats.norm.pdf(y, 1.5, 0.5)) / 2


def total_mass(fit, given=None):
    """By Gauss rules between the quantiles, each cut ever finer towards its ends, so no spike is missed."""
    edges = fit.quantile(stats.norm.cdf(np.linspace(-5, 5, 61)), given)
    cuts = np.geomspace(1e-9, 0.5, 24)
    edges = np.unique(edges[:-1, None] + np.diff(edges)[:, None] * np.r_[0, cuts, 1 - cuts, 1])
    nodes, weights = np.polynomial.legendre.leggauss(6)
    halves = np.diff(edges)[:, None] / 2
    return np.sum(halves * weights * fit.pdf(edges[:-1, None] + halves * (nodes + 1), given))


@pytest.fixture(scope="module")
def humps():
    return unmix.density(two_humps(1000), seed=1)


def test_two_humps_are_found(humps):
    mesh = np.linspace(-5, 5, 1001)
    assert humps.diagnostics.converged
    assert 1 - integrate.simpson(np.sqrt(humps.pdf(mesh) * two_humps_pdf(mesh)), x=mesh) < 0.004
    assert humps.p_modes[2] > 0.9
    np.testing.assert_allclose(humps.modes(), [-1.5, 1.5], atol=0.15)
    assert humps.departure > 0.2


def test_its_functions_describe_one_distribution(humps):
    mesh, shares = np.linspace(-40, 40, 16001), np.array([0.001, 0.3, 0.5, 0.99])
    heights = humps.pdf(mesh)
    np.testing.assert_allclose(integrate.cumulative_simpson(heights, x=mesh), humps.cdf(mesh[1:]), atol=1e-6)
    np.testing.assert_allclose(humps.cdf(humps.quantile(shares)), shares, rtol=1e-7)
    np.testing.assert_allclose(humps.exceedance(humps.quantile(shares)), 1 - shares, rtol=1e-6)
    assert humps.mean() == pytest.approx(integrate.simpson(mesh * heights, x=mesh), abs=1e-5)
    assert stats.kstest(humps.sample(5000, seed=2)[:2000], humps.cdf).pvalue > 1e-3
    np.testing.assert_array_equal(humps.sample(5, seed=3), humps.sample(5, seed=3))
    assert np.isfinite(humps.logpdf(1e7))
    assert np.isnan(humps.pdf([0.0, np.nan])).tolist() == [False, True]
    assert humps.pdf(np.zeros((2, 3))).shape == (2, 3)


@pytest.mark.parametrize("quantity", ["pdf", "logpdf", "cdf", "exceedance", "quantile", "transfer"])
def test_bands_surround_their_estimates_and_widen_with_the_level(humps, quantity):
    at = np.array([0.2, 0.6, 0.9])
    narrow, wide = (humps.band(at, level=level, of=quantity) for level in (0.8, 0.98))
    assert np.all(
        np.diff([wide.lower, narrow.lower, getattr(humps, quantity)(at), narrow.upper, wide.upper], axis=0)
        > 0
    )


def test_the_transfer_function_makes_the_mixing_measure_and_the_positions(humps):
    measure, latent = humps.mixing_measure(), (np.arange(2000) + 0.5) / 2000
    assert measure.weights @ measure.atoms == pytest.approx(humps.transfer(latent).mean(), abs=0.01)
    assert np.all(np.diff(humps.transfer(latent)) > 0)
    positions = humps.latent_position()
    np.testing.assert_allclose(positions, stats.rankdata(humps.y) / 1000, atol=0.03)
    assert np.all(np.diff(positions[np.argsort(humps.y)]) >= 0)


@settings(max_examples=6)
@given(st.floats(-9, 9), st.floats(-1e4, 1e4))
def test_units_and_row_order_change_nothing(humps, power, shift):
    unit = 10.0**power
    other = unmix.density(unit * (humps.y[::-1] + shift), **QUICK)
    assert abs(z_difference(other.draws.departure, humps.draws.departure)) < Z_LIMIT
    assert abs(z_difference(other.draws.center_loc / unit - shift, humps.draws.center_loc)) < Z_LIMIT


def test_a_seed_fixes_the_result_on_any_number_of_threads():
    one, four = (unmix.density(two_humps(80), threads=threads, **QUICK) for threads in (1, 4))
    np.testing.assert_array_equal(one.draws.coefficients, four.draws.coefficients)


def test_counts_are_repeated_rows_and_missing_rows_are_counted():
    values, counts = np.arange(9.0), np.array([1, 6, 20, 41, 50, 38, 22, 5, 0])
    counted = unmix.density([*values, None], counts=[*counts, 3], **QUICK)
    repeated = unmix.density(np.repeat(values, counts), **QUICK)
    np.testing.assert_array_equal(counted.pdf(values), repeated.pdf(values))
    assert (counted.n, counted.rows_skipped) == (183, 1)
    assert counted.p_modes[1] > 0.8
    assert "rounded" in counted.summary()


AWKWARD = {
    "three rows": lambda g: [1, 2, 10],
    "far outlier": lambda g: np.append(two_humps(300), 1e6),
    "far groups": lambda g: g.normal(g.choice([0, 1e3, 5e3], 300)),
    "Cauchy": lambda g: g.standard_cauchy(500),
    "two values": lambda g: g.integers(0, 2, 100),
    "heap at zero": lambda g: np.append(np.zeros(100), g.gamma(2, size=300)),
    "many rows": lambda g: g.lognormal(size=200_000),
}


@pytest.mark.parametrize("name", AWKWARD)
def test_awkward_data_converge_to_a_density(name):
    fit = unmix.density(AWKWARD[name](np.random.default_rng(4)), **QUICK)
    assert fit.diagnostics.converged
    assert total_mass(fit) == pytest.approx(1, abs=1e-4)
    json.dumps(fit.to_dict(), allow_nan=False)
    if name == "heap at zero":
        np.testing.assert_allclose(fit.transfer([0.02, 0.15]), 0, atol=0.01)
    if name.startswith("far"):
        assert fit.p_modes[2 if name == "far outlier" else 3] > 0.7


@pytest.mark.parametrize(
    ("center", "truth", "expected"),
    [
        ("normal", stats.norm(3, 2), {"loc": 3, "scale": 2}),
        ("lognormal", stats.lognorm(1.5, scale=4), {"s": 1.5, "scale": 4}),
        ("gamma", stats.gamma(0.7, scale=2), {"a": 0.7, "scale": 2}),
        ("student", stats.t(3, 1, 2), {"df": 3, "loc": 1, "scale": 2}),
        (stats.gumbel_r, stats.gumbel_r(5, 2), {"loc": 5, "scale": 2}),
        (stats.beta(1, 1), stats.beta(2, 5), {"a": 2, "b": 5}),
    ],
)
def test_a_true_center_is_learned_and_barely_left(center, truth, expected):
    fit = unmix.density(truth.rvs(5000, random_state=5), center=center, **QUICK)
    for name, value in expected.items():
        draws = getattr(fit.draws, f"center_{name}")
        assert abs(draws.mean() - value) < Z_LIMIT * draws.std()
    assert fit.departure < 0.03
    assert fit.cdf(truth.support()[0]) == 0


def test_bounds_hold_all_the_mass_without_a_dip_beside_them():
    fit = unmix.density(np.random.default_rng(6).exponential(size=3000), bounds=(0, None), **QUICK)
    assert total_mass(fit) == pytest.approx(1, abs=1e-4)
    assert fit.pdf([-1e-9, 0]) == pytest.approx([0, 1], abs=0.12)
    assert fit.sample(5000, seed=1).min() >= 0


def test_errors_are_taken_out():
    """The reference is the true family, fitted by maximum likelihood to the same rows."""
    generator = np.random.default_rng(7)
    errors = generator.uniform(0.4, 1.0, 3000)
    y = generator.normal(two_humps(3000), errors)

    def humps_pdf(at, parameters, blur=0.0):
        return sum(stats.norm.pdf(at, mean, np.hypot(sd, blur)) for mean, sd in parameters.reshape(2, 2)) / 2

    best = optimize.minimize(lambda each: -np.log(humps_pdf(y, each, errors)).sum(), [-1.5, 0.5, 1.5, 0.5]).x
    fit, at = unmix.density(y, errors=errors, **QUICK), np.array([-1.5, 0, 1.5])
    lower, upper = fit.band(at)
    blurred = humps_pdf(at[:, None], best, errors).mean(axis=1)
    assert np.all((lower < humps_pdf(at, best)) & (humps_pdf(at, best) < upper))
    assert np.all((blurred < lower) | (blurred > upper))
    assert len(fit.latent_position()) == 3000


def test_the_papers_model_has_no_ripples():
    fit = unmix.density(np.random.default_rng(8).gamma(6, size=150), model="paper", **QUICK)
    assert fit.diagnostics.converged
    assert total_mass(fit) == pytest.approx(1, abs=1e-4)
    assert len(fit.modes()) == 1
    heights = fit.pdf(np.linspace(3, 8, 400))
    assert np.abs(np.diff(heights, 4)).max() < 1e-6 * heights.max()


@pytest.fixture(scope="module")
def fork():
    generator = np.random.default_rng(9)
    x = generator.random(250)
    y = generator.normal(x + generator.choice([-1, 1], 250) * 1.2 * x, 0.3)
    return unmix.density({"height": y}, given={"dose": x}, ess=100, seed=1, effort=0.1)


def test_a_regression_follows_a_fork(fork):
    assert fork.p_modes_for(0.9)[2] > 0.5
    assert len(fork.modes(0.05)) == 1
    assert total_mass(fork, 0.7) == pytest.approx(1, abs=1e-4)
    lower, upper = fork.band(given=[0.2, 0.8], of="mean", level=0.999)
    assert np.all((lower < [0.2, 0.8]) & (upper > [0.2, 0.8]))
    np.testing.assert_allclose(fork.quantile([0.25, 0.75], given=0.9), [-0.18, 1.98], atol=0.3)


def test_a_regression_pairs_its_rows(fork):
    y, x = np.array([0.1, 2.0, -0.2, 0.3]), np.array([0.9, 0.1, 0.9, np.nan])
    singly = [fork.logpdf(*pair) for pair in zip(y, x, strict=True)]
    np.testing.assert_allclose(fork.logpdf(y, given=pl.DataFrame({"other": y, "dose": x})), singly)
    drawn = fork.sample(given=np.linspace(0, 1, 300), seed=1)
    assert stats.kstest(fork.cdf(drawn, np.linspace(0, 1, 300)), "uniform").pvalue > 1e-3
    with pytest.raises(ValueError, match="paired"):
        fork.pdf([1, 2, 3], given=[1, 2])
    with pytest.raises(ValueError, match="depends on dose"):
        fork.pdf(1)


@pytest.fixture(scope="module")
def banana():
    generator = np.random.default_rng(10)
    base = generator.standard_normal(120)
    curve = np.exp(generator.normal(base**2 / 3, 0.15))
    curve[0] = np.nan
    return unmix.density(
        {"curve": curve, "base": base}, bounds=[(0, None), None], ess=50, seed=1, effort=0.05
    )


def test_several_responses_share_their_latent_variables(banana):
    assert [(factor.column, factor.n) for factor in banana.factors] == [("base", 120), ("curve", 119)]
    curve, base = np.geomspace(0.05, 1e4, 400), np.linspace(-6, 6, 61)
    heights = banana.pdf(np.stack(np.meshgrid(curve, base), axis=-1).reshape(-1, 2)).reshape(61, 400)
    assert integrate.simpson(integrate.simpson(heights * curve, x=np.log(curve)), x=base) == pytest.approx(
        1, abs=2e-3
    )
    drawn = banana.sample(300, seed=1)
    assert np.median(np.abs(np.log(drawn[:, 0]) - drawn[:, 1] ** 2 / 3)) < 0.15
    assert banana.latent_position().shape == (120, 2)
    assert banana.pdf([-1.0, 0.0]) == 0


@pytest.mark.parametrize("name", ["humps", "fork", "banana"])
def test_parts_rebuild_the_result(name, request):
    fit = request.getfixturevalue(name)
    parts = fit.to_parts()
    rebuilt = type(fit).from_parts(replace(parts, settings=json.loads(json.dumps(parts.settings))))
    assert json.dumps(rebuilt.to_dict(), allow_nan=False) == json.dumps(fit.to_dict())
    assert rebuilt.summary() == fit.summary()


VALUES = np.linspace(1, 2, 20)


@pytest.mark.parametrize(
    ("y", "options", "message"),
    [
        ([3, 3, 3], {}, "3 in every row"),
        ([None, None], {}, "No row has a value"),
        ([1, -2, 3], {"center": "gamma"}, "Row 2 .* outside the range of a gamma"),
        (VALUES, {"bounds": (0, 1.5)}, "Row 11 .* outside the bounds"),
        (VALUES, {"bounds": (2, 1)}, "low end below its high end"),
        (VALUES, {"center": "poisson"}, "continuous distribution"),
        (VALUES, {"errors": -VALUES}, "Row 1 .* errors is -1"),
        (VALUES, {"counts": VALUES}, "Row 2 .* whole number"),
        (VALUES, {"given": VALUES[:5]}, "given has 5 rows"),
        (VALUES, {"given": np.ones(20)}, "x is 1 in every row"),
        (VALUES[:5], {"given": VALUES[:5]}, "takes 10 to"),
        (VALUES, {"given": VALUES, "counts": 10**9}, "random sample"),
        (VALUES, {"given": np.ones((20, 13))}, "most is 13"),
        (VALUES, {"given": VALUES, "errors": 1}, "errors applies"),
        (VALUES, {"given": VALUES, "model": "paper"}, "without predictors"),
        (VALUES, {"bounds": (0, 3), "model": "paper"}, "bounds cannot apply"),
        (VALUES, {"model": "other"}, "model must be"),
    ],
)
def test_bad_input_names_its_cause(y, options, message):
    with pytest.raises(ValueError, match=message):
        unmix.density(y, **options)


def test_the_command_prints_json_and_names_bad_lines(tmp_path, capsys):
    path = tmp_path / "rows.csv"
    pl.DataFrame({"age": two_humps(100), "se": np.full(100, 0.1)}).write_csv(path)
    with pytest.raises(SystemExit, match="0"):
        main(["density", str(path), "--errors", "se", "--bounds", "-9", "inf", "--json", "--ess", "100"])
    printed = json.loads(capsys.readouterr().out)
    assert (printed["column"], printed["n"], printed["settings"]["bounds"]) == ("age", 100, [-9, None])
    assert np.trapezoid(printed["curve"]["pdf"], printed["curve"]["y"]) == pytest.approx(0.998, abs=2e-3)
    with pytest.raises(SystemExit, match="2"):
        main(["density", str(path), "--column", "age", "--center", "lognormal"])
    assert "line " in capsys.readouterr().err


def test_a_two_valued_predictor_moves_location_and_spread():
    generator = np.random.default_rng(11)
    group = np.arange(300) % 2
    fit = unmix.density(generator.normal(3 * group, 1 + group), given=group, ess=50, seed=1, effort=0.03)
    lower, upper = fit.band([0.16, 0.84, 0.16, 0.84], given=[0, 0, 1, 1], of="quantile", level=0.995)
    assert np.all((lower < [-1, 1, 1, 5]) & (upper > [-1, 1, 1, 5]) & (upper - lower < 1.5))


@pytest.mark.parametrize("y", [np.repeat([0, 1, 5], 20), np.repeat([2.0, 3.0], 30)])
def test_a_density_of_point_masses_loads(y, tmp_path):
    fit = unmix.density(y, **QUICK)
    fit.save(tmp_path / "fit.nc")
    assert unmix.load(tmp_path / "fit.nc").to_dict() == fit.to_dict()


def test_blas_gets_its_threads_back_after_fits_that_overlap():
    def threads():
        return {each["num_threads"] for each in threadpool_info() if each["user_api"] == "blas"}

    def second_fit():
        with one_blas_thread():
            entered.set()
            may_leave.wait()

    entered, may_leave = threading.Event(), threading.Event()
    with threadpool_limits(2, "blas"):
        before, second = threads(), threading.Thread(target=second_fit)
        with one_blas_thread():
            second.start()
            entered.wait()
            meanwhile = threads()
        may_leave.set()
        second.join()
        assert meanwhile <= {1}
        assert threads() == before


@pytest.mark.parametrize("seed", range(3))
def test_flat_data_have_one_mode(seed):
    fit = unmix.density(np.random.default_rng(seed).random(1000), **QUICK)
    assert fit.p_modes[1] > 0.5
    assert len(fit.modes()) == 1


def test_the_cliffs_of_a_flat_density_of_whole_numbers_raise_no_modes():
    ages = np.random.default_rng(7).integers(18, 66, 1500)
    assert unmix.density(ages, ess=50, seed=1).p_modes[1] > 0.5


def test_heaps_on_fives_and_a_missing_value_code_raise_no_modes():
    generator = np.random.default_rng(7)
    exact = generator.normal(70, 10, 2000)
    told = np.append(
        np.where(generator.random(2000) < 0.3, 5 * np.round(exact / 5), exact.round()), [-99] * 50
    )
    fit = unmix.density(told, ess=50, seed=1)
    assert (fit.n, fit.rows_skipped, len(fit.modes())) == (2000, 50, 1)
    assert unmix.density(told[-300:], literal=True, ess=4, effort=1e-4, seed=1).n == 300


def test_a_light_point_mass_beside_a_heavy_one_is_a_mode():
    assert unmix.density(np.repeat([2.5, 7], [5, 40]), ess=50, seed=1).p_modes[2] > 0.95


def test_a_regression_follows_many_waves():
    """Fifty sines fitted to 240 rows by least squares would err by 0.3 sqrt(50 / 240)."""
    generator, at = np.random.default_rng(1), np.linspace(0.02, 0.98, 60)
    x = generator.random(240)
    fit = unmix.density(generator.normal(np.sin(80 * x), 0.3), x, ess=4, effort=1e-4, seed=1, threads=1)
    assert np.sqrt(np.mean((fit.mean(at) - np.sin(80 * at)) ** 2)) < 1.5 * 0.3 * np.sqrt(50 / 240)


@pytest.mark.calibration
def test_bands_cover_a_skewed_density():
    truth, covered = stats.beta(2, 5), []
    points = truth.ppf(np.linspace(0.01, 0.99, 50))
    for seed in range(16):
        fit = unmix.density(truth.rvs(1000, random_state=seed), ess=50, seed=1, threads=1)
        lower, upper = fit.band(points)
        covered.append(np.mean((lower <= truth.pdf(points)) & (truth.pdf(points) <= upper)))
    assert np.mean(covered) > 0.9 - 2 * stats.sem(covered)


@pytest.mark.parametrize(("size", "unequal"), [(100, False), (100, True), (5000, True)])
def test_rounding_is_seen_beside_errors(size, unequal):
    generator = np.random.default_rng(0)
    y = np.round(generator.normal(10, 2, size))
    fit = unmix.density(y, errors=generator.uniform(0.05, 0.2, size) if unequal else 0.1, **QUICK)
    points = np.arange(8, 12.1, 0.5)
    truth = stats.norm.pdf(points, 10, 2)
    assert np.all(np.abs(fit.pdf(points) - truth) < 2 * np.sqrt(truth / size))  # a histogram's two sds
    assert "read as rounded, to about 1." in fit.summary()


def test_noise_that_sharing_heaps_magnifies_raises_no_modes():
    generator = np.random.default_rng(3)
    exact, steps = generator.normal(70, 14, 2000), generator.choice([1, 5, 10], 2000, p=[0.1, 0.6, 0.3])
    fit = unmix.density(steps * np.round(exact / steps), ess=50, seed=1)
    assert (fit.n, fit.p_modes[1] > 0.8) == (2000, True)


def test_the_level_reaches_every_interval():
    fit = unmix.density(np.random.default_rng(0).normal(size=200), level=0.5, ess=50, seed=1)
    wide = fit.with_level(0.99)
    assert "50% intervals" in fit.summary()
    assert np.ptp(wide.to_dict()["mean_interval"]) > 3 * np.ptp(fit.to_dict()["mean_interval"])
    np.testing.assert_array_equal(wide.band([0.0]), fit.band([0.0], level=0.99))
    assert "99% band" in wide.plot("density").axes[0].get_legend_handles_labels()[1]


def test_values_that_repeat_for_each_visit_raise_no_modes():
    generator = np.random.default_rng(7)
    y = np.repeat(np.round(generator.normal(60, 12, 600)), generator.integers(1, 40, 600))
    assert len(unmix.density(y, seed=1, ess=100).modes()) == 1


def test_heaps_on_tens_that_are_wider_apart_than_the_sd_raise_no_modes():
    generator = np.random.default_rng(3)
    exact = generator.normal(170, 8, 3000)
    told = np.where(generator.random(3000) < 0.3, 10 * np.round(exact / 10), exact.round())
    assert unmix.density(told, ess=50, seed=1).p_modes[1] > 0.8
