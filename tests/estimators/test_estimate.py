"""Point estimates against SciPy's densities and optimisers on the raw rows."""

import json

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import optimize, special, stats

import unmix
from unmix.command import cli

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")

# A SciPy law from a component's location in the user's units and its spread, and two true locations.
LAWS = {
    "normal": (lambda at, sd: stats.norm(at, sd), (0, 2)),
    "lognormal": (lambda at, sd: stats.lognorm(sd, scale=at), (1, 7)),
    "student": (lambda at, sd: stats.t(4, at, sd / 2**0.5), (0, 2)),
    "laplace": (lambda at, sd: stats.laplace(at, sd / 2**0.5), (0, 2)),
    "gamma": (lambda at, shape: stats.gamma(shape, scale=at / shape), (1, 30)),
    "weibull": (lambda at, shape: stats.weibull_min(shape, scale=at / special.gamma(1 + 1 / shape)), (1, 30)),
    "exponential": (lambda at, _: stats.expon(scale=at), (1, 20)),
    "poisson": (lambda at, _: stats.poisson(at), (2, 9)),
    "binomial": (lambda at, _: stats.binom(20, at), (0.2, 0.6)),
}
SPREAD = 0.7


def spread_name(kernel):
    return {"gamma": "shape", "weibull": "shape"}.get(kernel, "sd")


def has_spread(kernel):
    return kernel not in ("exponential", "poisson", "binomial")


def simulate(kernel, n, seed=0):
    law, atoms = LAWS[kernel]
    rng = np.random.default_rng(seed)
    x = law(rng.choice(atoms, n, p=[0.4, 0.6]), SPREAD).rvs(random_state=rng)
    return x, {"kernel": kernel} | ({"trials": 20} if kernel == "binomial" else {})


def densities(kernel, x, atoms, spreads):
    law = LAWS[kernel][0](np.asarray(atoms), np.asarray(spreads))
    return (law.pmf if hasattr(law, "pmf") else law.pdf)(x[:, np.newaxis])


def two_groups(n=500, seed=0):
    rng = np.random.default_rng(seed)
    return rng.choice([0, 5], n, p=[0.6, 0.4]) + rng.normal(size=n)


def cannot_be_bettered(log_likelihood, start, found, within=1e-5):
    assert log_likelihood(start) == pytest.approx(found, abs=1e-5)
    with np.errstate(all="ignore"):
        best = optimize.minimize(
            lambda p: -np.nan_to_num(log_likelihood(p), nan=-np.inf),
            start,
            method="Nelder-Mead",
            options={"maxfev": 150},
        )
    assert -best.fun < found + within


@pytest.mark.parametrize("kernel", LAWS)
def test_em_reaches_a_maximum_of_the_raw_likelihood(kernel):
    x, data = simulate(kernel, 1000)
    found = unmix.estimate(x, k=2, restarts=2, **data)

    def log_likelihood(p):
        return np.log(densities(kernel, x, p[1:3], p[3:]) @ [p[0], 1 - p[0]]).sum()

    spreads = [component.get(spread_name(kernel), 1) for component in found.components]
    cannot_be_bettered(log_likelihood, [found.weights[0], *found.atoms, *spreads], found.log_likelihood)
    assert found.log_likelihood >= log_likelihood([0.4, *LAWS[kernel][1], SPREAD, SPREAD])
    assert found.logpdf(x).sum() == pytest.approx(found.log_likelihood, abs=1e-5)


def test_the_estimate_is_a_fixed_point_of_the_em_step():
    rng = np.random.default_rng(1)
    x = rng.choice([-3, -1, 1, 3], 100_000) + rng.normal(size=100_000)
    found = unmix.estimate(x, k=4, restarts=2)
    shares = densities("normal", x, found.atoms, found.spreads) * found.weights
    shares /= shares.sum(axis=1, keepdims=True)
    means = x @ shares / shares.sum(axis=0)
    assert_allclose(shares.mean(axis=0), found.weights, atol=1e-7)
    assert_allclose(means, found.atoms, atol=1e-6)
    assert_allclose(np.sqrt(x**2 @ shares / shares.sum(axis=0) - means**2), found.spreads, atol=1e-6)
    assert_allclose(found.membership(x[:50]), shares[:50], atol=1e-9)


@pytest.mark.parametrize(("kernel", "n"), [*((kernel, 1500) for kernel in LAWS), ("normal", 30_000)])
def test_the_gradient_function_of_the_npmle_stays_below_one(kernel, n):
    x, data = simulate(kernel, n)
    found = unmix.estimate(
        x, "npmle", **data, **({spread_name(kernel): SPREAD} if has_spread(kernel) else {})
    )
    levels = np.linspace(0, 1, 100)
    grid = np.quantile(x, levels) / data.get("trials", 1)
    grid = np.concatenate([found.atoms, grid, np.linspace(grid[0], grid[-1], 100)])
    mixture = densities(kernel, x, found.atoms, SPREAD) @ found.weights
    assert (densities(kernel, x, grid, SPREAD).T @ (1 / mixture)).max() / n <= 1 + 1e-5
    assert found.converged
    assert found.log_likelihood == pytest.approx(np.log(mixture).sum(), abs=1e-4)


def test_errors_censoring_and_truncation_together():
    rng = np.random.default_rng(2)
    errors = rng.uniform(0.3, 1, 1500)
    x = two_groups(1500) + errors * rng.normal(size=1500)
    x, errors = x[x > -1], errors[x > -1]
    data = {
        "x": unmix.Intervals(np.minimum(x, 6), np.where(x > 6, np.inf, x)),
        "errors": errors,
        "truncated": (-1, None),
    }

    def terms(atoms, spreads):
        law = stats.norm(atoms, np.hypot(spreads, errors[:, np.newaxis]))
        return np.where(x[:, np.newaxis] > 6, law.sf(6), law.pdf(x[:, np.newaxis])), law.sf(-1)

    def log_likelihood(p):
        rows, seen = (term @ [p[0], 1 - p[0]] for term in terms(p[1:3], p[3]))
        return np.log(rows / seen).sum()

    found = unmix.estimate(k=2, sd="shared", restarts=2, **data)
    cannot_be_bettered(
        log_likelihood, [found.weights[0], *found.atoms, found.spreads[0]], found.log_likelihood
    )

    found = unmix.estimate(method="npmle", sd=1, **data)
    mixture, seen = (term @ found.weights for term in terms(found.atoms, 1))
    rows, chances = terms(np.linspace(-3.5, 9, 200), 1)
    assert (rows.T @ (1 / mixture) / (chances.T @ (1 / seen))).max() <= 1 + 1e-5


def test_the_npmle_leaves_out_atoms_that_truncation_would_hide():
    x, _ = simulate("exponential", 300)
    x = np.sort(x)[60:]
    found = unmix.estimate(x, "npmle", kernel="gamma", shape=0.3, truncated=(x[0], None))
    assert found.converged
    assert LAWS["gamma"][0](found.atoms, 0.3).sf(x[0]).min() >= 0.01


def test_the_npmle_takes_errors_as_the_whole_spread():
    rng = np.random.default_rng(3)
    errors = np.exp(rng.normal(-1, 1, 3000))
    x = rng.choice([0, 1, 4], 3000) + errors * rng.normal(size=3000)
    found = unmix.estimate(x, "npmle", errors=errors)
    assert not found.spreads.any()
    mixture = densities("normal", x, found.atoms, errors[:, np.newaxis]) @ found.weights
    grid = np.append(x[errors < 0.1], np.linspace(-3, 7, 200))
    assert (densities("normal", x, grid, errors[:, np.newaxis]).T @ (1 / mixture)).max() / 3000 <= 1 + 1e-5


def test_a_scale_mixture_keeps_its_mean():
    rng = np.random.default_rng(4)
    x = 0.1 + rng.choice([1, 5], 2000) * rng.normal(size=2000)
    two, free = unmix.estimate(x, mean=0.1), unmix.estimate(x, "npmle", mean=0.1)
    assert_allclose(two.spreads, [1, 5], rtol=0.15)
    assert set(two.atoms) == set(free.atoms) == {0.1}
    mixture = densities("normal", x, free.atoms, free.spreads) @ free.weights
    assert (
        densities("normal", x, 0.1, np.geomspace(0.01, 50, 200)).T @ (1 / mixture)
    ).max() / 2000 <= 1 + 1e-5


@pytest.mark.parametrize(
    ("method", "options"), [("em", {"k": 2}), ("em", {"k": 9, "sd": 1}), ("npmle", {"sd": 1})]
)
def test_a_known_component_keeps_its_values(method, options):
    found = unmix.estimate(two_groups(), method, known={"mean": 0.1, "sd": 0.9}, **options)
    assert [(c.mean, c.sd) for c in found.components].count((0.1, 0.9)) == 1
    assert found.logpdf(two_groups()).sum() == pytest.approx(found.log_likelihood, abs=1e-5)


def test_extra_zeros():
    x = np.append(np.zeros(300), np.random.default_rng(5).poisson(3, 700))
    found = unmix.estimate(x, k=2, kernel="poisson", known={"mean": 0})
    rate = optimize.brentq(lambda rate: rate / -np.expm1(-rate) - x[x > 0].mean(), 1, 9)
    assert_allclose(found.atoms, [0, rate], rtol=1e-6)
    assert found.weights[1] == pytest.approx(x.mean() / rate)


def test_the_mode_under_the_prior_of_richardson_and_green():
    x = two_groups(60)
    found = unmix.estimate(x, k=2, prior="richardson-green", weight_concentration=3)
    reach = np.ptp(x)

    def log_posterior(p):  # a density in the log spreads, with the precisions' rate integrated out
        weights, precisions = np.array([p[0], 1 - p[0]]), np.asarray(p[3:]) ** -2.0
        return (
            np.log(densities("normal", x, p[1:3], p[3:]) @ weights).sum()
            + 2 * np.log(weights).sum()
            + stats.norm(x.min() + reach / 2, reach).logpdf(p[1:3]).sum()
            + 2 * np.log(precisions).sum()
            - 4.2 * np.log(10 / reach**2 + precisions.sum())
        )

    start = [found.weights[0], *found.atoms, *found.spreads]
    cannot_be_bettered(log_posterior, start, log_posterior(start))


def test_an_overfitted_mixture_reaches_the_npmle():
    x = two_groups(2000)
    found, free = unmix.estimate(x, k=12, sd=1), unmix.estimate(x, "npmle", sd=1)
    assert found.k == 12
    assert found.log_likelihood == pytest.approx(free.log_likelihood, abs=1e-3)


def test_bounds_hold_the_means():
    assert_allclose(unmix.estimate(two_groups(), k=2, bounds=(1, 4)).atoms, [1, 4])
    assert_allclose(unmix.estimate(two_groups(), "npmle", sd=1, bounds=(1, 4)).atoms, [1, 4])
    found = unmix.estimate(np.exp(two_groups()), k=2, kernel="lognormal", bounds=(0, 100))
    assert found.components[1].mean == pytest.approx(100)


def test_bic_finds_the_groups_despite_a_wild_value():
    found = unmix.estimate(np.append(two_groups(), 1e6), restarts=2)
    assert_allclose(found.atoms, [0, 5, 1e6], atol=0.2)
    assert np.isfinite(found.logpdf(-1e9))


@pytest.mark.parametrize("n", [2, 5, 12, 300])
def test_bic_is_not_drawn_to_spikes(n):
    assert unmix.estimate(stats.norm.ppf((np.arange(n) + 0.5) / n), restarts=2).k == 1


@pytest.mark.parametrize(("sd", "n"), [(1.5, 3000), (0.8, 2000), (1.5, 50_000), (0.8, 130), (10, 300)])
def test_whole_numbers_do_not_collapse_a_component(sd, n):
    x = np.round(np.random.default_rng(6).normal(0, sd, n))
    assert unmix.estimate(x, restarts=2).k == 1


@settings(max_examples=8)
@given(st.integers(-9, 9), st.floats(-1e3, 1e3), st.sampled_from(["em", "dmm", "npmle"]), st.integers(0, 99))
def test_units_order_and_counts_change_nothing(power, shift, method, seed):
    values, counts = np.unique(two_groups(seed=seed).round(2), return_counts=True)
    scale, options = 10.0**power, {} if method == "npmle" else {"k": 2}
    rows = np.random.default_rng(seed).permutation(values.repeat(counts))
    plain = unmix.estimate(rows, method, sd=1, **options)
    moved = unmix.estimate((values + shift) * scale, method, sd=scale, counts=counts, **options)
    assert unmix.wasserstein(plain, (moved.weights, moved.atoms / scale - shift)) < 1e-3


def test_saving_changes_nothing(tmp_path):
    found = unmix.estimate(np.exp(two_groups()), kernel="lognormal", truncated=(1e-3, None), restarts=0)
    found.save(tmp_path / "a.nc")
    loaded = unmix.load(tmp_path / "a.nc")
    assert isinstance(loaded, unmix.Mixture)
    assert (loaded.to_dict(), str(loaded)) == (found.to_dict(), str(found))
    assert_array_equal(loaded.sample(5, seed=1), found.sample(5, seed=1))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"method": "mle"}, "no method called"),
        ({"method": "npmle"}, "needs a known sd"),
        ({"method": "npmle", "sd": 1, "k": 2}, "k has no meaning"),
        ({"method": "npmle", "sd": 1, "known": {"sd": 2}}, "every parameter"),
        ({"method": "dmm"}, "needs k"),
        ({"method": "dmm", "k": 2, "errors": 0.1}, "cannot be used with errors"),
        ({"method": "dmm", "k": 2, "kernel": "laplace"}, "laplace kernel"),
        ({"batches": 3}, "batches has no meaning"),
        ({"prior_k": "poisson:1"}, "prior_k has no meaning"),
        ({"k": 0}, "k must be"),
        ({"k": 2.5}, "k must be"),
        ({"sd": 1, "least_sd": 0.1}, "least_sd has no meaning"),
        ({"weight_concentration": 0.5}, "at least 1"),
    ],
)
def test_what_cannot_apply_is_refused_by_name(options, message):
    with pytest.raises(ValueError, match=message):
        unmix.estimate(two_groups(), **options)


@pytest.mark.parametrize("seed", range(8))
def test_moments_keep_a_small_far_group(seed):
    sizes, atoms = np.array([7, 72, 3]), [10, 21, 33]
    x = np.random.default_rng(seed).normal(np.repeat(atoms, sizes))
    assert_allclose(unmix.estimate(x, "dmm", k=3, sd=1).weights, sizes / 82, atol=0.02)


def test_the_command_prints_what_python_finds(tmp_path, capsys):
    np.savetxt(tmp_path / "a.csv", two_groups(), header="length", comments="")
    with pytest.raises(SystemExit, match="0"):
        cli.main(["estimate", str(tmp_path / "a.csv"), "--method", "npmle", "--sd", "1", "--json"])
    printed = json.loads(capsys.readouterr().out)
    assert printed == unmix.estimate({"length": two_groups()}, "npmle", sd=1).to_dict()
