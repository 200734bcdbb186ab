import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.polynomial.hermite_e import hermegauss
from numpy.testing import assert_allclose

import unmix
from unmix import Mixture, wasserstein
from unmix.estimators.moments import denoised_moments, hermite_moments
from unmix.numerics.gauss_rules import gauss_rule

FOUR = Mixture([0.4, 0.1, 0.25, 0.25], [-3, -1, 1, 3])
SEVEN = Mixture([1 / 7] * 7, range(-6, 7, 2))


def exact_rows(truth, sd):
    """Weighted rows with the mixture's own moments, up to order 63."""
    nodes, weights = hermegauss(32)
    return np.add.outer(truth.atoms, sd * nodes).ravel(), np.outer(truth.weights, weights).ravel()


def sample(truth, n, seed=0):
    rng = np.random.default_rng(seed)
    return rng.choice(truth.atoms, n, p=truth.weights) + rng.normal(size=n)


def test_a_gauss_rule_keeps_the_moments_across_blocks():
    rng = np.random.default_rng(0)
    points, weights = rng.gamma(2, size=20_000), rng.random(20_000)
    nodes, masses = gauss_rule(points, weights, 6)
    assert_allclose(masses @ np.vander(nodes, 12), weights @ np.vander(points, 12), rtol=1e-10)


def test_hermite_moments_take_the_noise_out():
    assert_allclose(hermite_moments(*exact_rows(FOUR, 0.7), 7, 0.7), FOUR.moments(7))


@pytest.mark.parametrize("sd", [0.8, None])
@pytest.mark.parametrize("truth", [Mixture([1], [2]), FOUR, SEVEN, Mixture([0.3, 0.3, 0.4], [0, 3, 1e4])])
def test_exact_moments_give_the_exact_measure(truth, sd):
    values, counts = exact_rows(truth, 0.8)
    estimate = denoised_moments(values, truth.k, sd, counts=counts)
    assert_allclose(estimate.atoms, truth.atoms, atol=1e-6)
    assert_allclose(estimate.weights, truth.weights, atol=1e-6)
    assert estimate.sd == pytest.approx(0.8)


@pytest.mark.parametrize("far", [30, 1e3, 1e5])
def test_a_far_group_does_not_blur_the_near_ones(far):
    truth = Mixture([0.3, 0.3, 0.4], [0, 6, far])
    standard_error = 1 / np.sqrt(0.3 * 20_000)
    assert_allclose(denoised_moments(sample(truth, 20_000), 3, 1).atoms, truth.atoms, atol=8 * standard_error)


def test_spare_atoms_do_no_harm():
    values, counts = exact_rows(FOUR, 1)
    assert wasserstein(denoised_moments(values, 7, 1, counts=counts), FOUR) < 0.01


def test_valid_moments_are_matched():
    x = sample(Mixture([0.3, 0.7], [-2, 2]), 500)
    expected = [x.mean(), np.mean(x**2 - 1), np.mean(x**3 - 3 * x)]
    for batches in (None, 1):
        assert_allclose(denoised_moments(x, 2, 1, batches=batches).moments(3), expected)


def test_invalid_moments_go_to_the_nearest_valid_ones():
    x = np.linspace(-1, 1, 50)  # narrower than the noise, so the estimated variance is negative
    estimate = denoised_moments(x, 2, 1, extra_moments=0)
    assert estimate.k == 1
    assert estimate.atoms[0] == pytest.approx(0, abs=1e-4)
    assert denoised_moments(x, 1, 1, bounds=(2, 3)).atoms == pytest.approx([2])


@given(st.lists(st.integers(-50, 50), min_size=1, max_size=30), st.integers(1, 7))
def test_any_rows_give_a_measure_within_their_range(values, k):
    estimate = denoised_moments(values, k, 2)
    assert estimate.k <= k
    assert min(values) - 1e-9 <= estimate.atoms[0] <= estimate.atoms[-1] <= max(values) + 1e-9


def test_units_offset_order_and_counts_change_nothing():
    x = sample(SEVEN, 500).round(1)
    estimate = denoised_moments(x, 7, 1)
    moved = denoised_moments(1e-9 * (x[::-1] + 1e5), 7, 1e-9)
    assert wasserstein(estimate, (moved.weights, 1e9 * moved.atoms - 1e5)) < 1e-3
    values, counts = np.unique(x, return_counts=True)
    assert wasserstein(estimate, denoised_moments([*values, 99, None], 7, 1, counts=[*counts, 0, 1])) < 1e-3


def test_the_median_of_batches_is_seeded_and_resists_a_wild_row():
    truth = Mixture([0.5, 0.5], [-2, 2])
    x = np.append(np.sort(sample(truth, 4000)), 300)
    first, again, other = (denoised_moments(x, 2, 1, batches=7, seed=seed) for seed in (1, 1, 2))
    assert wasserstein(first, again) == 0 < wasserstein(first, other)
    assert wasserstein(first, truth) < 0.3


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"k": 0}, "whole number k"),
        ({"sd": -1}, "sd must"),
        ({"sd": None, "k": 3}, "distinct values"),
        ({"bounds": (1, 0)}, "bounds must"),
        ({"counts": [1, -1, 1]}, "Row 2"),
        ({"batches": 5}, "5 batches need"),
        ({"batches": 2, "sd": None}, "known sd"),
    ],
)
def test_bad_options_are_named(options, cause):
    with pytest.raises(ValueError, match=cause):
        denoised_moments([1, 2, 4], **{"k": 2, "sd": 1} | options)


def two_groups():
    generator = np.random.default_rng(0)
    return generator.normal(np.repeat([0.0, 4.0], 100))


def test_far_too_many_components_still_find_the_groups():
    found = unmix.estimate(two_groups(), "dmm", k=15, sd=1)
    assert unmix.wasserstein(found, ([0.5, 0.5], [0, 4])) < 0.3


@pytest.mark.parametrize("sd", [1, None])
@pytest.mark.parametrize("wild", [-25.0, 100.0, 1e6])
def test_a_wild_value_that_would_merge_the_groups_is_refused(wild, sd):
    with pytest.raises(ValueError, match="so far from the rest"):
        unmix.estimate(np.append(two_groups(), wild), "dmm", k=2, sd=sd)


def test_a_wild_value_may_take_a_spare_component():
    found = unmix.estimate(np.append(two_groups(), 100), "dmm", k=3, sd=1)
    np.testing.assert_allclose(found.atoms, [0, 4, 100], atol=0.4)


def test_equal_values_give_one_atom():
    assert unmix.estimate([3, 3, 3], "dmm", k=2, sd=1).atoms.tolist() == [3]
