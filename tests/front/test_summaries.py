"""Summaries and figures say what the data and the run support, and no more."""

import pickle
import re
from dataclasses import replace

import numpy as np
import pytest
from bs4 import BeautifulSoup
from gallery import QUICK, X, Y, result
from scipy import optimize

import unmix
from unmix.data.observations import observe
from unmix.families import kernel_named
from unmix.results.univariate.scatter import error_statistics

NORMAL = QUICK | {"kernel": "normal"}


@pytest.mark.parametrize(
    "make",
    [
        lambda **limit: unmix.fit(X, kernel="normal", **limit),
        lambda **limit: unmix.fit(np.column_stack([X, Y]), kernel="normal", **limit),
        lambda **limit: unmix.density(X, **limit),
    ],
    ids=["one column", "two columns", "density"],
)
def test_a_run_that_was_cut_short_says_so_first(make, tmp_path):
    make(time_limit=1e-9, seed=1).save(tmp_path / "short.nc")
    short, warning = unmix.load(tmp_path / "short.nc"), "DID NOT CONVERGE (stopped at the time limit)"
    assert short.to_dict()["diagnostics"]["stopped"] == "time limit"
    assert short.summary().startswith(warning)
    assert short.plot().get_suptitle().startswith(warning)
    page = BeautifulSoup(short._repr_html_(), "html.parser")
    assert page.p.text.startswith(warning)
    assert not re.search(r">0\.99|probability 0\.\d\d", short.summary() + page.text)


def test_the_answer_leads_the_summary_and_the_figure():
    fit = result("counts")
    fit = replace(fit, diagnostics=replace(fit.diagnostics, target_ess=1, rhat_of={"k": 1.0}))
    sentence = f"Most probably 2 poisson components (probability {fit.p_k[2]:.2f})."
    assert fit.summary().startswith(sentence)
    assert fit.plot().get_suptitle() == sentence
    assert f"form {len({c.group for c in fit.components})} well-separated" in fit.summary()


def test_the_central_value_is_the_highest_maximum():
    rows = observe([0.6, 0.3, 9.4, -5.2], side=[0.5, 0.2, 3.2, 2], side_name="errors")
    figures = error_statistics(rows, kernel_named("normal"), False)
    assert (figures["central_value"], figures["overdispersion"]) == (pytest.approx(0.32, abs=0.005), 0)


def test_one_population_figures_are_on_the_kernels_scale():
    rng = np.random.default_rng(0)
    relative = rng.uniform(0.05, 0.2, 2000)
    logs = rng.normal(4, np.hypot(0.3, relative))
    rows = observe(np.exp(logs), side=relative * np.exp(logs), side_name="errors")
    figures = error_statistics(rows, kernel_named("lognormal"), False)
    mean = np.average(logs, weights=relative**-2)
    assert figures["weighted_mean"] == pytest.approx(np.exp(mean))
    assert figures["mswd"] == pytest.approx(np.sum(((logs - mean) / relative) ** 2) / 1999)

    def rise(spread):
        variance = spread**2 + relative**2
        return np.sum(np.log(variance) + (logs - np.average(logs, weights=1 / variance)) ** 2 / variance)

    best = figures["overdispersion"]
    one_sigma = optimize.brentq(lambda spread: rise(spread) - rise(best) - 1, best, 1) - best
    assert figures["overdispersion_error"] == pytest.approx(one_sigma, rel=0.05)


def test_truncated_or_censored_rows_get_no_one_population_figures():
    assert unmix.fit(X, errors=0.3, truncated=(1, None), **NORMAL).error_statistics is None
    censored = unmix.Intervals.censored(np.minimum(X, 8), right=X > 8)
    assert unmix.fit(censored, errors=0.3, **NORMAL).error_statistics is None


def test_only_what_was_given_is_called_fixed():
    assert unmix.fit(X, sd=0.6, k=2, **NORMAL).summary().count("0.6 (fixed)") == 2
    alone = unmix.fit(np.column_stack([X, Y]), k=1, **NORMAL).summary()
    assert re.search(r"weight +1\n", alone)
    assert re.search(r"x1: mean +[\d.]+ \[", alone)


def test_a_small_distant_component_and_a_narrow_peak_are_drawn_whole():
    rng = np.random.default_rng(1)
    x = np.concatenate([rng.normal(0, 1, 2000), rng.normal(6, 1, 2000), rng.normal(200, 1, 50)])
    fit = unmix.fit(x, k=3, **NORMAL)
    lines = fit.summary().splitlines()
    axis = next(line for line in lines if re.fullmatch(r"  \S+ {30,}\S+", line) and "#" not in line)
    assert float(axis.split()[1]) > 200
    ax = fit.plot("density").axes[0]
    heights, edges, _ = ax.patches[0].get_data()
    assert ax.get_xlim()[1] > 200
    assert ax.get_ylim()[1] > fit.pdf(0.0)
    assert heights[np.searchsorted(edges, 3) - 1] < heights.max() / 4


def test_unequal_trials_are_drawn_as_ratios():
    rng = np.random.default_rng(2)
    trials = rng.choice([40, 150, 600], 3000)
    ax = unmix.fit(rng.binomial(trials, 0.4), kernel="binomial", trials=trials, k=1, **QUICK).plot().axes[0]
    (seen, edges, _), (expected, *_) = (patch.get_data() for patch in ax.patches)
    assert 0 < edges[0] < 0.4 < edges[-1] < 1
    assert np.abs(seen - expected) @ np.diff(edges) < 0.12  # about 0.07 for 3,000 rows in these bins


def test_a_detection_limit_is_drawn_with_its_rows():
    labels = result("censored").plot("density").axes[0].get_legend_handles_labels()[1]
    assert f"{np.sum(X > 8.3)} above 8.3 ({np.mean(X > 8.3):.0%})" in labels


def test_the_projection_shows_clusters_that_no_pair_of_columns_does():
    rng = np.random.default_rng(3)
    side = rng.integers(2, size=300)
    x = 5 * rng.normal(size=(300, 1)) + 0.1 * rng.normal(size=(300, 4)) + 0.4 * np.outer(side, [1, -1, 1, -1])
    fit = unmix.fit(x, k=2, **NORMAL)
    first = fit.plot("projection").axes[0].collections[0].get_offsets()[:, 0]
    larger, smaller = np.split(first, [np.bincount(side).max()])  # the order in which they are drawn
    assert abs(larger.mean() - smaller.mean()) == pytest.approx(8, rel=0.15)
    assert fit.plot("ellipses", limits=((0, 1), (2, 3))).axes[0].axis() == (0, 1, 2, 3)


def test_groups_are_drawn_on_a_common_axis_under_the_columns_name():
    rows = unmix.Intervals.censored({"lead": np.maximum(X, 2.5)}, left=X < 2.5)
    groups = unmix.by_group(unmix.fit, rows, np.where(X > 5, "site 10", "site 9"), keep=True, **NORMAL)
    upper, lower = groups.plot().axes
    assert [ax.get_title("left") for ax in (upper, lower)] == ["site 9", "site 10"]
    assert (upper.get_xlim(), upper.get_xlabel()) == (lower.get_xlim(), "lead")
    assert pickle.loads(pickle.dumps(groups.whole["site 9"])).to_dict() == groups["site 9"]
