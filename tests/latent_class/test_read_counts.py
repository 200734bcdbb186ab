"""Overdispersed counts, in one column or several."""

import numpy as np
import polars as pl
import pytest
from scipy import stats
from sklearn.metrics import adjusted_rand_score

import unmix

RUN = {"ess": 100, "seed": 1, "progress": False}


def reads(means, size, precision=80):
    rng, p = np.random.default_rng(0), np.resize(means, (size, np.shape(means)[1]))
    depth = rng.poisson(300, p.shape)
    variant = rng.binomial(depth, rng.beta(precision * p, precision * (1 - p)))
    return variant, depth - variant


def test_one_overdispersed_clone_is_one_component_and_the_binomial_kernel_says_so():
    variant, reference = reads([[0.4]], 400, precision=25)
    fit = unmix.fit(variant, failures=reference, kernel="beta-binomial", level=0.999, **RUN)
    [clone] = fit.components
    assert clone.dispersion_interval[0] < 1 / 26 < clone.dispersion_interval[1]
    plain = unmix.fit(variant, failures=reference, kernel="binomial", **RUN)
    assert plain.k > 1
    assert "plain overdispersion: 1 beta-binomial component" in plain.summary()
    both = (
        plain.membership(variant, failures=reference),
        plain.membership(variant, trials=variant + reference),
    )
    np.testing.assert_array_equal(*both)


def test_overdispersion_is_named_only_where_it_explains_the_counts():
    rng = np.random.default_rng(0)
    spread, apart = rng.negative_binomial(4, 0.2, 600), rng.poisson([3, 25] * 300)
    assert "1 negative-binomial component" in unmix.fit(spread, kernel="poisson", **RUN).summary()
    assert "overdispersion" not in unmix.fit(apart, kernel="poisson", **RUN).summary()


def test_clones_are_found_in_several_samples_with_zeros_and_gaps(tmp_path):
    truth = np.array([[0.001, 0.3], [0.25, 0.001], [0.45, 0.45]])
    variant, reference = reads(truth, 150)
    variant[:5, 1] = reference[:5, 1] = 0
    fit = unmix.fit(variant, failures=reference, kernel="beta-binomial", **RUN)
    assert fit.k == 3
    np.testing.assert_allclose([component.mean for component in fit.components], truth, atol=0.03)
    assert (fit.partition().labels == np.arange(150) % 3).mean() > 0.98
    assert "Missing values: 5." in " ".join(fit.notes)
    every = np.indices((7, 7)).reshape(2, -1).T
    assert fit.pdf(every, trials=6).sum() == pytest.approx(1)
    fit.save(tmp_path / "fit.nc")
    assert unmix.load(tmp_path / "fit.nc").to_dict() == fit.to_dict()


def test_rates_in_several_columns_allow_for_exposure():
    rng, rates = np.random.default_rng(0), np.array([[1.0, 9, 4], [6, 2, 4]])
    exposure = rng.uniform(1, 4, 200)
    x = rng.poisson(exposure[:, np.newaxis] * np.resize(rates, (200, 3)) * rng.gamma(12, 1 / 12, (200, 3)))
    found = unmix.estimate(x, kernel="negative-binomial", exposure=exposure, restarts=2)
    mean, dispersion = (np.array([c[name] for c in found.components]) for name in ("mean", "dispersion"))
    np.testing.assert_allclose(mean, rates, rtol=0.2)
    chance = 1 / (1 + exposure[:, np.newaxis, np.newaxis] * mean * dispersion)
    rows = stats.nbinom.pmf(x[:, np.newaxis], 1 / dispersion, chance).prod(axis=2) @ found.weights
    assert found.log_likelihood == pytest.approx(np.log(rows).sum(), abs=1e-3)


def test_the_clones_of_a_leukaemia(data_dir):
    table = pl.read_csv(data_dir / "aml28.csv")
    variant, reference = table["tumour_var", "relapse_var"], table["tumour_ref", "relapse_ref"]
    fit = unmix.fit(variant, failures=reference, kernel="beta-binomial", **RUN | {"ess": 20, "effort": 0.05})
    assert fit.k == 5
    assert adjusted_rand_score(table["cluster"], fit.partition().labels) > 0.9


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, "needs trials or failures"),
        ({"trials": 9, "failures": 2}, "Give one of them"),
        ({"failures": [[1, 2], [3, -1], [1, 1]]}, "in column 'x2', its entry in failures is -1"),
        ({"trials": 4}, "in column 'x1', it has 5 successes in 4 trials"),
        ({"trials": np.full((3, 3), 9)}, "trials has 3 columns"),
        ({"trials": 9, "exposure": 2}, "exposure has no meaning"),
    ],
)
def test_bad_counts_are_refused_by_their_cause(options, message):
    with pytest.raises(ValueError, match=message):
        unmix.fit([[1, 2], [0, 4], [5, 0]], kernel="beta-binomial", **options)
