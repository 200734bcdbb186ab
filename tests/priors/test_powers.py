"""Fractional and coarsened posteriors, and the path over the power."""

import itertools

import numpy as np
import pytest
from enumeration import as_law, grid
from montecarlo import Z_LIMIT, z_of_shares, z_score
from scipy import stats

import unmix

QUIET = {"seed": 3, "progress": False}


def integrate(x, power, k, points=14):
    """The mean of likelihood**power over k means in (-3, 3) and uniform weights, and times its log."""
    means, mean_weights = grid(-3, 3, points)
    sticks, stick_weights = grid(0, 1, points)
    densities = stats.norm.pdf(x, means[:, np.newaxis])
    chosen = np.array(list(itertools.combinations_with_replacement(range(points), k)))
    orderings = [len(set(itertools.permutations(row))) for row in chosen.tolist()]
    volumes, densities = mean_weights[chosen].prod(axis=1) * orderings, densities[chosen]
    totals = np.zeros(2)
    for picks in itertools.product(range(points), repeat=k - 1):
        left = np.cumprod([1, *sticks[list(picks)]])
        volume = np.prod(
            [stick_weights[i] * (k - 1 - j) * sticks[i] ** (k - 2 - j) for j, i in enumerate(picks)]
        )
        log_likelihood = np.log(-np.diff(left, append=0) @ densities).sum(axis=1)
        terms = volume * volumes * np.exp(power * log_likelihood)
        totals += terms.sum(), terms @ log_likelihood
    return totals


@pytest.mark.parametrize(("n", "options"), [(10, {"alpha": 0.4}), (300, {"coarsen": 4})])
def test_the_fractional_posterior_matches_direct_integration(n, options):
    """With 300 rows the sketch is in play."""
    rng = np.random.default_rng(5)
    x = rng.choice([-1.5, 1.5], n) + rng.normal(size=n)
    power = options.get("alpha", 4 / 304)
    masses, moments = np.transpose([[0, 0], *(integrate(x, power, k) for k in (1, 2, 3))])
    fit = unmix.fit(x, sd=1, bounds=(-3, 3), prior_k="uniform:3", ess=8000, **options, **QUIET)
    assert fit.settings["alpha"] == power
    assert z_of_shares(fit.draws.k, as_law(masses)) < Z_LIMIT
    assert abs(z_score(fit.draws.log_likelihood, moments.sum() / masses.sum())) < Z_LIMIT


@pytest.fixture(scope="module")
def skewed():
    rng = np.random.default_rng(11)
    return stats.skewnorm.rvs(2, size=100_000, random_state=rng) + 4.5 * (rng.random(100_000) < 0.4)


def test_two_skewed_groups_are_called_two_groups(skewed):
    fit = unmix.fit(skewed, kernel="normal", effort=0.05, **QUIET)
    assert fit.k > 2
    assert "form 2 well-separated groups (probability >0.99). The density has 2 modes" in fit.summary()
    assert "Components in one group overlap" in fit.summary()
    assert sum(c.weight for c in fit.components if c.group == 2) == pytest.approx(0.4, abs=0.01)


def test_coarsening_stops_k_from_growing(skewed):
    assert [unmix.fit(skewed[:n], coarsen=200, **QUIET).k for n in (2000, 100_000)] == [2, 2]


def test_each_step_of_the_path_is_the_fit_at_that_power(skewed):
    x = skewed[:150]
    path = unmix.power_path(x, ess=200, progress=False)
    assert (path.powers[0], path.powers[-1]) == (10 / 160, 1)
    assert path.p_k.shape == (len(path.powers), len(path.ks))
    np.testing.assert_allclose(path.p_k.sum(axis=1), 1)
    np.testing.assert_array_equal(path.ks[path.p_k.argmax(axis=1)], path.k)
    again = unmix.fit(x, alpha=path.powers[2], ess=200, seed=path.to_dict()["seed"], progress=False)
    assert again.p_k == path.fits[2].p_k
    assert unmix.power_path(x, [1, 0, 0.5], ess=50, **QUIET).powers.tolist() == [0, 0.5, 1]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"alpha": 0.5}, "alpha cannot"),
        ({"k": 2}, "k cannot"),
        ({"powers": []}, "powers must"),
        ({"powers": [0.5, 2]}, "Each power"),
        ({"prior_k": "dp:1"}, "Dirichlet process"),
    ],
)
def test_a_path_refuses_what_cannot_apply(options, message):
    with pytest.raises(ValueError, match=message):
        unmix.power_path([0.1, 2.3, 1.2], **options)
