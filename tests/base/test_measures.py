import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

import unmix
from unmix import Mixture, merge_truncate_merge, separated_groups, wasserstein, wasserstein_to
from unmix.measures.mixture import moments

seeds = st.integers(0, 2**32)


def random_mixture(rng, k):
    return Mixture(rng.dirichlet(np.ones(k)), rng.uniform(-3, 3, k))


def padded_draws(rng, shape, width):
    padding = np.arange(width) >= rng.integers(1, width + 1, (*shape, 1))
    weights = np.where(padding, np.nan, rng.gamma(0.5, size=padding.shape))
    atoms = np.where(padding, np.nan, rng.uniform(-3, 3, padding.shape))
    return weights / np.nansum(weights, axis=-1, keepdims=True), atoms


def test_a_mixture_is_sorted_and_owns_its_arrays():
    atoms = np.array([2.0, -1.0, 0.0])
    mixture = Mixture([0.5, 0.2, 0.3], atoms)
    atoms[:] = 0
    assert_array_equal(mixture.atoms, [-1, 0, 2])
    assert_array_equal(mixture.weights, [0.2, 0.3, 0.5])
    assert_allclose(mixture.moments(3), [0.8, 2.2, 3.8])
    assert_allclose(moments([[0.5, 0.5], [1, np.nan]], [[0, 2], [3, np.nan]], 2), [[1, 2], [3, 9]])
    assert_allclose(Mixture([0.33] * 3, [0, 1, 2]).weights, 1 / 3)


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda: Mixture([0.5, 0.5], [1]), "2 weights for 1 atoms"),
        (lambda: Mixture([0.5, 0.6], [1, 2]), "sum to 1.1"),
        (lambda: Mixture([-1, 2], [0.5, 0.5]), "negative"),
        (lambda: Mixture([1], [np.nan]), "missing"),
        (lambda: Mixture([1], [np.inf]), "infinite"),
        (lambda: wasserstein(([1], [0]), ([1], [1]), order=0.5), "from 1 to infinity"),
        (lambda: wasserstein([0.1, 0.2], ([1], [1])), "Expected a Mixture"),
        (lambda: wasserstein(([1], [[0, 0]]), ([1], [1])), "coordinates"),
        (lambda: wasserstein_to([[1, 1]], [[0, np.nan]], ([1], [1])), "has weight is missing"),
        (lambda: merge_truncate_merge([1], [0]), "either n"),
        (lambda: unmix.minimax_rate(100, 2, separated=3), "from 1 to k"),
    ],
)
def test_bad_input_is_explained(call, cause):
    with pytest.raises(ValueError, match=cause):
        call()


@given(seeds, st.sampled_from([1, 1.5, 2, 7, np.inf]), st.sampled_from([1, 2]))
def test_distance_is_the_best_matching_of_equal_masses(seed, order, columns):
    rng = np.random.default_rng(seed)
    a, b = rng.integers(-3, 4, (2, 5, columns))
    gaps = np.linalg.norm(a - b[list(itertools.permutations(range(5)))], axis=2)
    best = np.linalg.norm(gaps, order, axis=1).min() / 5 ** (1 / order)
    atoms, counts = np.unique(a, axis=0, return_counts=True)
    assert wasserstein((counts / 5, atoms), ([0.2] * 5, b), order) == pytest.approx(best)


def test_rounding_and_extreme_scales_do_not_spoil_high_orders():
    a, b = Mixture([0.1, 0.2, 0.7, 0], [0, 0, 5, 99]), Mixture([0.3, 0.7], [0, 5])
    assert wasserstein(a, b, np.inf) == wasserstein(a, b, 50) == 0
    for far in (1e-200, 1e200):
        assert wasserstein(([1], [0]), ([1], [far]), 50) == pytest.approx(far, abs=0)


def test_padded_draws_agree_with_scipy():
    from scipy.stats import wasserstein_distance

    rng = np.random.default_rng(0)
    (weights, atoms), target = padded_draws(rng, (2, 40), 6), random_mixture(rng, 4000)
    distances = wasserstein_to(weights, atoms, target)
    for draw in np.ndindex(2, 40):
        real = ~np.isnan(weights[draw])
        expected = wasserstein_distance(atoms[draw][real], target.atoms, weights[draw][real], target.weights)
        assert distances[draw] == pytest.approx(expected)


@given(seeds, st.floats(0.05, 1.5), st.floats(0.05, 0.5))
def test_separation_agrees_with_trying_every_partition(seed, gap, weight):
    mixture = random_mixture(np.random.default_rng(seed), 6)
    labels = np.array(list(itertools.product(*(range(atom + 1) for atom in range(6)))))
    close = abs(mixture.atoms[:, None] - mixture.atoms) < gap
    apart = ~((labels[:, :, None] != labels[:, None, :]) & close).any(axis=(1, 2))
    loads = mixture.weights @ (labels[:, :, None] == np.arange(6))
    heavy = ((loads == 0) | (loads >= weight)).all(axis=1)
    assert separated_groups(mixture, gap, weight) == (loads > 0).sum(axis=1)[apart & heavy].max()


def test_separation_at_its_edges():
    assert separated_groups(([0.25] * 4, [0.1, 0.2, 0.3, 0.4]), 0.1, 0.25) == 4
    # Only .3 + .2 against .26 + .14 + .1 gives two halves, and neither is a run of neighbours.
    assert separated_groups(([0.3, 0.26, 0.2, 0.14, 0.1], range(5)), 1, 0.5) == 2
    assert separated_groups((np.full(100, 0.01), range(100)), 1, 0.035) == 25


def test_rates():
    assert unmix.minimax_rate(64, 2) == pytest.approx(0.5)
    assert_allclose(unmix.minimax_rate([100, 10_000], 4, separated=4), [0.1, 0.01])
    assert unmix.posterior_rate(np.e**8, 4) == pytest.approx(8 * (64 / np.e**8) ** (1 / 14))
    assert unmix.posterior_rate(np.e**8, 2, 2, gap=2) == pytest.approx(2**3.5 / 4 * 8 / np.e**4)
    assert unmix.higher_order_rate(np.e**np.e) == pytest.approx(1 / np.e)


def test_merging_visits_atoms_by_weight():
    draws = 4000
    merged = merge_truncate_merge(
        np.tile([0.7, 0.3], (draws, 1)), np.tile([0, 0.1], (draws, 1)), 1000, seed=0
    )
    assert_array_equal(merged.k, 1)
    assert np.mean(merged.atoms[:, 0] == 0) == pytest.approx(0.7, abs=4 * np.sqrt(0.21 / draws))


def test_truncation_sets_aside_light_atoms_and_cheap_moves():
    # The threshold is 1/16. The atom at 9 is light, and the one at 0.6 has 0.15 x 0.36 below it.
    merged = merge_truncate_merge([0.5, 0.15, 0.3, 0.05], [0, 0.6, 4, 9], radius=0.5)
    assert merged.k == 2
    assert_allclose(merged.weights, [0.65, 0.35, np.nan, np.nan])
    assert_allclose(merged.atoms, [0, 4, np.nan, np.nan])
    assert merge_truncate_merge(np.full(50, 0.02), np.arange(50), radius=0.5).k == 1


@given(seeds)
def test_merging_keeps_mass_and_ignores_units(seed):
    weights, atoms = padded_draws(np.random.default_rng(seed), (2, 20), 9)
    merged = merge_truncate_merge(weights, atoms, 500, seed=1)
    assert_allclose(np.nansum(merged.weights, axis=-1), 1)
    assert np.nanmin(np.diff(merged.atoms)) > np.sqrt(unmix.higher_order_rate(500))
    in_plane = np.stack([600 * atoms, 800 * atoms], axis=-1)
    assert_allclose(merge_truncate_merge(weights, in_plane, 500, scale=1000, seed=1).weights, merged.weights)
