import itertools
import json

import numpy as np
import pytest
from numpy.testing import assert_allclose

import unmix
from unmix.command import cli

TRUTH = unmix.Mixture([0.3, 0.3, 0.4], [-4, 0, 4])


@pytest.fixture(scope="module")
def x():
    rng = np.random.default_rng(0)
    return rng.choice(TRUTH.atoms, 1500, p=TRUTH.weights) + rng.normal(size=1500)


@pytest.fixture(scope="module")
def fit(x):
    return unmix.fit(x, sd=1, bounds=(-6, 6), prior_k="poisson:3", seed=1)


def test_under_a_flat_prior_the_mode_is_near_the_most_likely_mixture(fit, x):
    mode, most_likely = fit.measure.mode(3), unmix.estimate(x, k=3, sd=1)
    log_likelihood = np.log(
        np.exp(-((x[:, None] - mode.atoms) ** 2) / 2) @ mode.weights / (2 * np.pi) ** 0.5
    ).sum()
    # Twice a draw's shortfall is chi-squared on 5 degrees, which is below 1 with chance 0.037.
    assert len(fit.draws_with(3)) > 250
    assert 0 <= most_likely.log_likelihood - log_likelihood < 0.5
    assert fit.measure.mode().k == fit.k


def test_no_rival_has_a_lower_expected_distance_than_the_estimate(fit):
    measure = fit.measure

    def risk(guess):
        return unmix.wasserstein_to(measure.weights, measure.atoms, guess).mean()

    best = measure.estimate()
    shifted = [(best.weights, best.atoms + shift) for shift in (-0.02, 0.02)]
    assert risk(best) < min(map(risk, [measure.mode(), measure.estimate(3), TRUTH, *shifted]))


def test_fewer_atoms_are_placed_as_well_as_a_search_places_them(fit):
    full = fit.measure.estimate()
    gaps = np.abs(full.atoms[:, None] - full.atoms)
    least = min(
        gaps[list(pair)].min(axis=0) @ full.weights for pair in itertools.combinations(range(full.k), 2)
    )
    assert unmix.wasserstein(fit.measure.estimate(2), full) == pytest.approx(least)
    assert unmix.wasserstein(fit.measure.estimate(10**6), full) < 1e-12


@pytest.mark.parametrize("order", [1, 2])
def test_a_ball_holds_its_share_of_the_draws(fit, order):
    measure = fit.measure
    ball = measure.ball(0.8, measure.mode(), order)
    inside = unmix.wasserstein_to(measure.weights, measure.atoms, ball.centre, order) <= ball.radius
    assert inside.mean() == pytest.approx(0.8, abs=0.005)
    assert ball.centre in ball
    assert ([1], [0]) not in ball


@pytest.mark.calibration
def test_under_the_default_prior_the_ball_holds_a_truth_with_atoms_too_close_to_tell_apart():
    truth, held = unmix.Mixture([0.25] * 4, [-1.5, -1, 1, 3]), []
    for seed in range(20):
        rng = np.random.default_rng(seed)
        fit = unmix.fit(rng.normal(rng.choice(truth.atoms, 2000)), sd=1, ess=200, seed=1, threads=1)
        held.append(truth in fit.measure.ball(0.9))
    assert np.mean(held) > 0.9 - 2 * np.sqrt(0.9 * 0.1 / 20)


def test_merging_removes_the_spare_atoms_of_an_overfitted_mixture(x):
    fit = unmix.fit(np.exp(x / 5), kernel="lognormal", sd=0.2, k=5, ess=100, seed=1)
    merged = fit.measure.merged()
    assert max(merged.p_k, key=merged.p_k.get) == 3
    atoms = merged.draws.atoms[merged.draws.k == 3, :3]
    assert_allclose(5 * np.log(np.median(atoms, axis=0)), TRUTH.atoms, atol=0.2)


def test_merging_keeps_components_that_differ_only_in_spread():
    rng = np.random.default_rng(1)
    fit = unmix.fit(rng.choice([1, 6], 1000) * rng.normal(size=1000), kernel="normal", k=2, ess=100, seed=1)
    assert fit.measure.merged().p_k == {2: 1.0}


def test_the_command(fit, x, tmp_path, capsys):
    np.savetxt(tmp_path / "a.csv", x)
    options = ["--sd", "1", "--bounds", "-6", "6", "--prior-k", "poisson:3", "--seed", "1", "--json"]
    with pytest.raises(SystemExit, match="0"):
        cli.main(["measure", str(tmp_path / "a.csv"), *options])
    assert json.loads(capsys.readouterr().out) == fit.measure.to_dict()
    assert "merge-truncate-merge: 3 (" in str(fit.measure)
