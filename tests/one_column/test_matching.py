"""Components are recognised across draws, and what is said of each is its own."""

import json
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import optimize, stats

import unmix
from unmix.results.matching import Moments, match
from unmix.results.result import Draws


def drawn(rng, draws):
    """Moments for lists of (weight, mean, sd), jittered, in random order and padded."""
    table = np.full((len(draws), max(map(len, draws)), 3), np.nan)
    for row, draw in zip(table, draws, strict=True):
        row[: len(draw)] = rng.permutation(draw)
    weight, mean, sd = np.moveaxis(table, 2, 0)
    weight = weight * rng.lognormal(0, 0.05, weight.shape)
    mean = mean + 0.1 * sd * rng.normal(size=sd.shape)
    return Moments(weight / np.nansum(weight, 1, keepdims=True), mean[..., None], sd[..., None, None] ** 2)


def test_draws_with_the_same_k_that_hold_different_peaks_are_not_blended():
    rng = np.random.default_rng(0)
    always, young, old = [(0.5, 0, 1), (0.45, 10, 1)], (0.05, -8, 0.3), (0.05, 30, 0.3)
    kinds = [[*always, young]] * 400 + [[*always, old]] * 250 + [[*always, young, old]] * 150 + [always] * 200
    moments = drawn(rng, kinds)
    matching = match(moments, moments.weight > 0, 3)
    assert matching.probability == pytest.approx([0.55, 1, 1])
    assert matching.ambiguous.tolist() == [True, False, False]
    assert np.abs(matching.of(moments.mean)[..., 0] - [-8, 0, 10]).max() < 0.5
    assert matching.weight.mean(axis=0) == pytest.approx([0.05, 0.5, 0.45], abs=0.005)


def test_a_split_or_merged_component_lends_nothing_to_the_intervals():
    rng = np.random.default_rng(1)
    whole = [(0.3, 0, 1), (0.3, 3, 1), (0.4, 20, 1)]
    split = [*whole[:2], (0.2, 19.3, 0.7), (0.2, 20.7, 0.7)]
    merged = [(0.6, 1.5, 1.8), whole[2]]
    moments = drawn(rng, [whole] * 500 + [split] * 300 + [merged] * 200)
    matching = match(moments, moments.weight > 0, 3)
    assert (matching.of(moments.covariance) == 1).all()
    assert (matching.probability[:2].sum(), matching.probability[2]) == pytest.approx((1.8, 1))


def test_a_component_that_the_rows_barely_place_keeps_its_whole_interval():
    mean = np.random.default_rng(2).normal(0, 20, (500, 1, 1))
    matching = match(Moments(np.ones((500, 1)), mean, np.ones((500, 1, 1, 1))), np.ones((500, 1), bool), 1)
    assert matching.probability == 1
    np.testing.assert_array_equal(matching.of(mean), mean)


def test_an_empty_component_never_stands_in_for_one_that_holds_rows():
    moments = drawn(np.random.default_rng(4), [[(1, 0, 1)]] * 100 + [[(0.5, 0, 1), (0.5, 0, 1)]] * 100)
    matching = match(moments, np.tile([True, False], (200, 1)), 1)
    assert (matching.probability, len(matching.draw), matching.place.max()) == (1, 200, 0)


@settings(max_examples=40, derandomize=True, deadline=None)
@given(st.integers(0, 10**6), st.integers(1, 5), st.integers(1, 3), st.integers(1, 30), st.booleans())
def test_any_draws_give_whole_mixtures(seed, most, d, draws, has_known):
    rng = np.random.default_rng(seed)
    ks = rng.integers(1, most + 1, draws)
    weight = np.where(np.arange(most) < ks[:, None], rng.exponential(size=(draws, most)) ** 3, np.nan)
    mean = 10 * rng.standard_cauchy((draws, most, d)) + 0 * weight[..., None]
    covariance = np.eye(d) * (rng.lognormal(0, 4, weight.shape) + 0 * weight)[..., None, None]
    matching = match(Moments(weight, mean, covariance), rng.random(weight.shape) < 0.7, ks[0], int(has_known))
    assert matching.weight.sum(axis=1) == pytest.approx(1)
    assert (matching.weight > 0).all()
    assert np.isfinite(matching.of(mean)).all()
    assert ((matching.probability >= 0) & (matching.probability <= 1)).all()
    if has_known:
        assert matching.probability[(matching.place == 0).all(axis=0)].max() == 1


@pytest.fixture(scope="module")
def fit():
    rng = np.random.default_rng(3)
    x = np.concatenate([rng.normal(0, 1, 3000), rng.normal(2.5, 1, 2000), rng.normal(12, 2, 5000)])
    return unmix.fit(x, kernel="normal", k=3, seed=1, ess=200, level=0.8)


def test_a_cutoff_is_where_the_weighted_densities_cross(fit):
    for cutoff, pair in zip(fit.cutoffs(), ([0, 1], [1, 2]), strict=True):
        low, high = (fit.components[j] for j in pair)
        below, above = (stats.norm(c.mean, c.sd) for c in (low, high))
        value = optimize.brentq(
            lambda x, a=low.weight, f=below, b=high.weight, g=above: a * f.pdf(x) - b * g.pdf(x),
            low.mean,
            high.mean,
        )
        assert cutoff.value == pytest.approx(value, abs=0.1 * np.ptp(cutoff.value_interval))
        assert cutoff.sensitivity == pytest.approx(above.sf(value), abs=0.005)
        assert cutoff.specificity == pytest.approx(below.cdf(value), abs=0.005)
        assert fit.membership([cutoff.value])[0, pair] == pytest.approx(0.5, abs=0.03)


def test_groups_have_shares_labels_and_cutoffs(fit):
    assert [(group.group, group.components) for group in fit.groups] == [(1, [1, 2]), (2, [3])]
    assert [component.group for component in fit.components] == [1, 1, 2]
    half = stats.norm.ppf(0.9) * np.sqrt(0.25 / fit.n)
    assert fit.groups[0].weight_interval == pytest.approx([0.5 - half, 0.5 + half], abs=0.002)
    [cutoff], rows = fit.cutoffs(groups=True), fit.per_row()
    assert np.mean(rows["group"] == 1 + (fit.data.lower > cutoff.value)) > 0.999
    assert rows["p_group"] == pytest.approx(np.maximum(rows["p_3"], 1 - rows["p_3"]))


def test_the_level_is_printed_saved_and_drawn(fit, tmp_path):
    assert fit.components == fit.components_for(3, 0.8) != fit.components_for(3, 0.9)
    fit.save(tmp_path / "fit.nc")
    loaded = unmix.load(tmp_path / "fit.nc")
    assert "80% intervals" in loaded.summary()
    assert json.loads(json.dumps(loaded.to_dict()))["cutoffs"] == fit.cutoffs(level=0.8)
    assert "80% band" in loaded.plot("density").axes[0].get_legend_handles_labels()[1]
    with pytest.raises(ValueError, match="level must be between 0 and 1"):
        unmix.fit([1.0, 2.0, 3.0], level=90)


def test_populations_and_strays_are_named(fit):
    draws = Draws(vars(fit.draws) | {"strays": np.full(fit.draws.k.shape, 0.02)})
    auto = replace(fit, draws=draws, settings=fit.settings | {"kernel": "auto"})
    assert (fit.strays, auto.to_dict()["strays"]) == (0, pytest.approx(0.02))
    assert auto.summary().startswith("Fixed at 3 populations.\nAbout 2% of the rows are strays")
