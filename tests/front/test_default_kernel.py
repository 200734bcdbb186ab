"""Populations are what every front end fits, unless an option speaks of normal components."""

import json
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from bs4 import BeautifulSoup
from gallery import ERRORS, QUICK, X, Y

import unmix

BRIEF = "--ess 20 --effort 0.05 --seed 1 --threads 1"
LOGNORMAL = np.random.default_rng(0).lognormal(size=500)


def methods(fit, folder):
    fit.report(folder / "a.html")
    page = BeautifulSoup((folder / "a.html").read_bytes(), "html.parser")
    return page.find("h2", string="Methods").find_next("p").text


@pytest.mark.parametrize("options", [{}, {"sd": "shared"}, {"k": 2}, {"prior_k": "uniform:5"}])
def test_the_default_is_auto(options):
    fit = unmix.fit(X, **options, **QUICK)
    assert fit.to_dict() == unmix.fit(X, kernel="auto", **options, **QUICK).to_dict()
    assert (fit.noun, fit.k) == ("population", 2)


@pytest.mark.parametrize(
    ("x", "options"),
    [
        (X, {"sd": 0.6}),
        (X, {"known": {"mean": 3}}),
        (X, {"mean": 5}),
        (X, {"bounds": (0, 10)}),
        (X, {"prior": "richardson-green"}),
        (X, {"sampler": "allocation"}),
        (X, {"alpha": 0.5}),
        (X, {"coarsen": 100}),
        (X, {"prior_k": "dp:1"}),
        (np.column_stack([X, Y]), {"covariance": "full"}),
    ],
)
def test_an_option_of_normal_components_fits_them(x, options):
    fit = unmix.fit(x, **options, **QUICK)
    assert fit.settings["kernel"] == "normal"
    np.testing.assert_array_equal(
        fit.draws.weight, unmix.fit(x, kernel="normal", **options, **QUICK).draws.weight
    )


def test_populations_take_a_power_but_no_known_sd():
    assert unmix.fit(X, kernel="auto", alpha=0.5, **QUICK).settings["alpha"] == 0.5
    with pytest.raises(ValueError, match="A known sd cannot be combined with kernel='auto'"):
        unmix.fit(X, kernel="auto", sd=1)


@pytest.mark.parametrize("columns", ["-c x", "-c x -c y"])
def test_the_command_from_fit_to_prediction(command, columns):
    status, out, _ = command(f"fit data.csv {columns} {BRIEF} --json --rows rows.csv --out a.nc")
    found = json.loads(out)
    assert (status, found["settings"]["kernel"], found["k"]) == (0, "auto", 2)
    assert "is on the components that populations are made of" in " ".join(command("show a.nc")[1].split())
    assert command("predict a.nc data.csv --out again.csv")[0] == 0
    rows, again = pl.read_csv("rows.csv"), pl.read_csv("again.csv")
    assert rows["component"].to_list() == again["component"].to_list() == (1 + (X > 5.5)).tolist()
    assert rows["p_stray"].mean() < 0.05


def test_groups_have_populations_of_their_own(command):
    sites = np.where(np.arange(len(X)) % 2, "a", "b")
    pl.DataFrame({"x": X, "site": sites}).write_csv("sites.csv")
    groups = json.loads(command(f"fit sites.csv --by site {BRIEF} --json --plot a.png")[1])["groups"]
    assert [(group["settings"]["kernel"], group["k"]) for group in groups] == [("auto", 2)] * 2
    assert Path("a.png").stat().st_size > 0


def test_the_mixing_measure_is_of_normal_components(command):
    plain, named = (command(f"measure data.csv -c x {BRIEF} {more}") for more in ("", "--kernel normal"))
    assert plain[:2] == named[:2]
    assert plain[0] == 0


@pytest.mark.parametrize("x", [X, np.column_stack([X, Y])], ids=["one column", "two columns"])
def test_reweighting_populations_agrees_with_a_fit_under_the_other_prior(x):
    run = {"ess": 1000, "seed": 1, "threads": 1, "progress": False}
    own, other = unmix.fit(x[:14], prior_k="poisson:1", **run).sensitivity("poisson:0.2")
    refitted = unmix.fit(x[:14], prior_k="poisson:0.2", **run)
    error = np.sqrt(0.25 / other.ess + 0.25 / run["ess"])
    assert other.p_k != own.p_k
    for k in (1, 2, 3):
        assert other.p_k.get(k, 0) == pytest.approx(refitted.p_k.get(k, 0), abs=4 * error)


@pytest.mark.parametrize("x", [LOGNORMAL, np.exp(X)], ids=["fitted on logs", "spanning decades"])
def test_skewed_positive_values_are_drawn_on_a_log_axis(x):
    fit = unmix.fit(x, **QUICK)
    assert fit.plot("density").axes[0].get_xscale() == "log"
    assert fit.plot("density", log=False).axes[0].get_xscale() == "linear"
    assert "log scale" in fit.summary().partition("% intervals")[0]


def test_skewed_values_that_pass_below_zero_are_not():
    fit = unmix.fit(LOGNORMAL - 1, **QUICK)
    assert fit.predictor.kernel.unit
    assert fit.plot("density").axes[0].get_xscale() == "linear"
    assert "log scale" not in fit.summary().partition("% intervals")[0]


def test_the_methods_give_the_scale_the_priors_and_the_power(tmp_path):
    logged = unmix.fit(LOGNORMAL, **QUICK)
    text = methods(logged, tmp_path)
    assert f"/ {logged.predictor.kernel.unit:.4g}), a log scale" in text
    assert all(part in text for part in ("all normal 0.8", "Beta(1, 80)", "That k counts components"))
    assert "power" not in text
    text = methods(unmix.fit(X - 5, kernel="auto", k=2, alpha=0.5, **QUICK), tmp_path)
    assert all(part in text for part in ("on the original scale, since", "power 0.5", "was one population"))
    assert "fused" not in text


@pytest.fixture(scope="module")
def ages():
    """Two populations that are alike only on a log scale, with errors of 2%."""
    rng = np.random.default_rng(0)
    x = rng.lognormal(np.log([100, 2000] * 150), 0.3)
    fit = unmix.fit(x, errors=0.02 * x, **QUICK)
    assert fit.predictor.kernel.unit
    return fit


def test_a_new_rows_error_is_in_the_values_units_on_a_learned_scale(ages):
    points, (noise, weights) = np.array([70.0, 100, 140, 2000]), np.polynomial.hermite_e.hermegauss(21)
    for method in (ages.pdf, ages.cdf):
        convolved = [np.average(method(at + 4 * noise, errors=0), weights=weights) for at in points]
        np.testing.assert_allclose(method(points, errors=4), convolved, rtol=0.02)
    assert np.mean(ages.sample(4000, 1, errors=4) < 70) == pytest.approx(ages.cdf(70, errors=4), abs=0.015)
    assert ages.pdf(np.arange(-500.0, 20_000), errors=20).sum() == pytest.approx(1, abs=2e-3)
    assert ages.cutoffs(errors=4)[0].specificity > 0.99


def test_a_radial_plot_on_a_learned_scale_is_about_the_geometric_mean(ages):
    ax = ages.plot("radial").axes[0]
    centre = float(ax.get_legend_handles_labels()[1][0].split()[-1])
    assert centre == pytest.approx(np.exp(np.log(ages.data.lower).mean()), rel=0.01)
    np.testing.assert_allclose(ax.collections[0].get_offsets()[:, 0], 50)


def test_strays_are_mentioned_only_if_the_rows_show_one():
    assert "strays" not in unmix.fit(X, **QUICK).summary()
    assert "strays" in unmix.fit(np.append(X, 25), **QUICK).summary()


def test_trials_ask_for_a_kernel_and_k_may_be_a_whole_float():
    with pytest.raises(ValueError, match="Give kernel='binomial' or 'beta-binomial'"):
        unmix.fit([1, 2, 3], trials=5)
    with pytest.raises(ValueError, match="Give kernel='poisson' or 'negative-binomial'"):
        unmix.fit(np.column_stack([X, Y]).round(), exposure=5)
    assert len(unmix.fit(X, **QUICK).components_for(2.0)) == 2


def test_predict_takes_the_censoring_flags_of_the_fit(command):
    pl.DataFrame({"x": np.minimum(X, 5.0), "alive": X > 5}).write_csv("lives.csv")
    assert command(f"fit lives.csv -c x --censored alive {BRIEF} --rows rows.csv --out a.nc")[0] == 0
    assert command("predict a.nc lives.csv --censored alive --out again.csv")[0] == 0
    np.testing.assert_allclose(pl.read_csv("again.csv")["p_stray"], pl.read_csv("rows.csv")["p_stray"])
    assert "unmix show" in command("sensitivity a.nc")[2]


@pytest.mark.parametrize(
    ("lower", "upper", "name"), [("min size (mm)", "max size (mm)", "size (mm)"), ("a", "b", "a to b")]
)
def test_weighted_bins_are_named_for_their_columns(command, lower, upper, name):
    pl.DataFrame({lower: X - 0.1, upper: X + 0.1, "w": ERRORS}).write_csv("bins.csv")
    options = ["--lower", lower, "--upper", upper, "--row-weights", "w", "--effective-n", "50"]
    assert f"90 weighted rows of {name}." in command(["fit", "bins.csv", *options, *BRIEF.split()])[1]
    assert command(["fit", "bins.csv", *options, *BRIEF.split(), "--out", "a.nc"])[0] == 0
    assert command(["predict", "a.nc", "bins.csv", *options[:4], "--out", "again.csv"])[0] == 0


def test_the_table_of_groups_has_each_samples_weights():
    sites, samples = np.arange(len(X)) % 2, np.where(X > 5.5, "high", "low")
    table = unmix.by_group(unmix.fit, X, sites, samples=samples, k=2, threads=1, **QUICK).table
    assert (table["weight[low]"] > 0.8).to_list() == [True, False] * 2
