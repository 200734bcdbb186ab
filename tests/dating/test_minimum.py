"""The minimum age model, against integration, a published answer and its own symmetries."""

import csv
import io
import json

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import integrate, optimize, special, stats

import unmix
from unmix.command.cli import main
from unmix.dating.grains import CountedGrains, MeasuredGrains


def partly_bleached(size, seed=0):
    generator = np.random.default_rng(seed)
    excess = np.abs(generator.normal(0, 0.7, size)) * (generator.random(size) > 0.3)
    relative = generator.uniform(0.04, 0.2, size)
    doses = 20 * np.exp(generator.normal(excess, relative))
    return doses, relative * doses


def log_likelihood(z, s, minimum, share, shift, sigma):
    """Galbraith's formula as he writes it. Parameters may be columns."""
    mode, precision = minimum + shift, sigma**-2.0 + s**-2.0
    centre = (mode / sigma**2 + z / s**2) / precision
    cut = special.log_ndtr((centre - minimum) * np.sqrt(precision)) - special.log_ndtr(shift / sigma)
    above = np.log1p(-share) + stats.norm.logpdf(z, mode, np.hypot(sigma, s)) + cut
    return np.logaddexp(np.log(share) + stats.norm.logpdf(z, minimum, s), above).sum(axis=-1)


@pytest.mark.parametrize(("sigma", "shift"), [(0.7, 0.0), (0.2, 0.9), (2.0, -6.0), (0.01, 0.0)])
def test_densities_are_integrals_over_the_true_value(sigma, shift):
    minimum, spontaneous, induced = -1.5, np.array([0.0, 3, 40, 9]), np.array([12.0, 20, 90, 0])
    z, s = np.array([-1.9, -1.5, -0.6, 0.4]), np.array([0.1, 0.3, 0.05, 0.2])
    truth = stats.truncnorm(-shift / sigma, np.inf, minimum + shift, sigma)
    mesh = np.linspace(minimum, truth.isf(1e-14), 8001)[:, np.newaxis]
    cases = [
        (MeasuredGrains(z, s), lambda at: stats.norm.pdf(z, at, s), 1e-6),
        (
            CountedGrains(spontaneous, induced),
            lambda at: stats.binom.pmf(spontaneous, spontaneous + induced, special.expit(at)),
            3e-3,
        ),
    ]
    for grains, density, tolerance in cases:
        at_minimum, above = grains.log_densities(minimum, np.array([sigma]), np.array([shift]))
        np.testing.assert_allclose(np.exp(at_minimum), density(minimum), rtol=1e-9)
        expected = integrate.simpson(density(mesh) * truth.pdf(mesh), x=mesh[:, 0], axis=0)
        np.testing.assert_allclose(np.exp(above[0]), expected, rtol=tolerance, atol=1e-12)


@pytest.mark.parametrize("parameters", [3, 4])
def test_the_posterior_agrees_with_importance_sampling_from_the_prior(parameters):
    doses, errors = partly_bleached(8)
    found, z, s = unmix.minimum(doses, errors, parameters=parameters), np.log(doses), errors / doses
    generator, size, spread = np.random.default_rng(1), 200_000, np.hypot(z.std(), np.median(s))
    proposal = stats.t(2, z.min(), spread / 2)
    minimum, share = (
        proposal.rvs(size, random_state=generator),
        generator.beta(0.5, 0.5, size).clip(1e-9, 1 - 1e-9),
    )
    excess, shape = spread * np.abs(generator.standard_cauchy(size)), generator.normal(0, 1.5, size)
    is_allowed = (minimum > z.min() - 4 * spread) & (np.abs(np.log(excess / spread) + 1.5) < 5.5)
    is_allowed &= (np.abs(shape - 0.8) < 3.8) | (parameters == 3)
    score = np.sinh(shape.clip(-3, 4.6)) * (parameters == 4)
    sigma = excess / (score + np.exp(stats.norm.logpdf(score) - special.log_ndtr(score)))
    logs = log_likelihood(z, s, *np.array([minimum, share, score * sigma, sigma])[..., np.newaxis])
    weights = special.softmax(np.where(is_allowed, logs - proposal.logpdf(minimum), -np.inf))
    low, high = found.interval(0.9)
    for p, value in ((0.05, low), (0.5, found.median), (0.95, high)):
        is_below = minimum < np.log(value)
        assert abs(weights @ is_below - p) < 4 * np.sqrt(weights**2 @ (is_below - p) ** 2)


@pytest.mark.parametrize("parameters", [3, 4])
def test_the_estimate_and_its_interval_are_those_of_a_general_optimiser(parameters):
    doses, errors = partly_bleached(40, seed=2)
    found = unmix.minimum(doses, errors, 0.05, parameters=parameters)
    z, s = np.log(doses), np.hypot(errors / doses, 0.05)

    def profile(minimum):
        def loss(point):
            shift = point[2] if parameters == 4 else 0.0
            return -log_likelihood(z, s, np.log(minimum), special.expit(point[0]), shift, np.exp(point[1]))

        return -optimize.minimize(loss, [-1, -0.5, 0.3][: parameters - 1]).fun

    assert profile(found.estimate) == pytest.approx(found.log_likelihood, abs=1e-4)
    assert max(profile(0.998 * found.estimate), profile(1.002 * found.estimate)) < found.log_likelihood
    for end in found.profile_interval(0.9):
        assert 2 * (found.log_likelihood - profile(end)) == pytest.approx(stats.chi2.ppf(0.9, 1), abs=0.02)


def test_the_luminescence_packages_answer(data_dir):
    doses, errors = np.loadtxt(data_dir / "osl_ca1.csv", delimiter=",", skiprows=1).T
    found = unmix.minimum(doses, errors=errors, sd=0.1)
    assert found.estimate == pytest.approx(34.31834, abs=5e-4)
    assert found.profile_interval(0.95) == pytest.approx((29.37526, 39.37503), abs=5e-3)  # they interpolate
    assert found.log_likelihood == pytest.approx(-43.57969, abs=1e-5)
    assert found.parameters["share"] == pytest.approx(0.01053938, abs=1e-5)
    assert "four-parameter model fits clearly better" in found.notes[0]


def figures(found):
    return np.array([found.estimate, *found.profile_interval(), found.median, *found.interval()])


@settings(max_examples=5)
@given(st.integers(0, 999), st.integers(3, 60), st.integers(-9, 9))
def test_units_order_logs_and_mirrors_change_nothing(seed, size, power):
    doses, errors = partly_bleached(size, seed)
    unit, logs, relative = 10.0**power, np.log(doses), errors / doses
    expected = np.log(figures(unmix.minimum(doses, errors, 0.1)))
    same = [
        np.log(figures(unmix.minimum(unit * doses[::-1], unit * errors[::-1], 0.1)) / unit),
        figures(unmix.minimum(unit * (logs - 50), unit * relative, 0.1 * unit, log=False)) / unit + 50,
        -np.log(
            figures(
                unmix.minimum(1 / doses, 200 * relative, 0.1, maximum=True, error_sigma=2, error_percent=True)
            )
        )[[0, 2, 1, 3, 5, 4]],
    ]
    np.testing.assert_allclose(same, [expected] * 3, atol=2e-3)


def test_a_precise_young_cluster_is_found_among_much_older_grains():
    generator = np.random.default_rng(0)
    ages = np.append(generator.normal(80, 0.08, 6), np.exp(generator.uniform(np.log(95), 8, 300)))
    found = unmix.minimum(ages, 0.001 * ages)
    assert found.estimate == pytest.approx(ages[:6].mean(), abs=0.01)
    assert np.ptp(found.interval()) == pytest.approx(2 * 1.96 * 0.08 / 6**0.5, rel=0.05)


@pytest.mark.parametrize("parameters", [3, 4])
def test_grains_of_one_age_give_their_mean(parameters):
    found = unmix.minimum([9.9, 10.0, 10.1, 10.05, 9.95], 0.3, log=False, parameters=parameters)
    assert found.estimate == pytest.approx(10, abs=2e-3)
    assert (found.profile_interval()[0] == -np.inf) == (parameters == 4) == ("open" in found.summary())
    json.dumps(found.to_dict(), allow_nan=False)


def test_a_stray_grain_is_named():
    doses, errors = partly_bleached(50)
    assert not any("one grain" in note for note in unmix.minimum(doses, errors).notes)
    assert "rests on one grain, at 5." in unmix.minimum([*doses, 5], [*errors, 0.2]).notes[0]


@pytest.mark.parametrize(
    ("x", "options", "message"),
    [
        ([5, 6, 7], {}, "needs each grain's error"),
        ([5, 6, None], {"errors": 1}, "3 to 100,000 grains, and there are 2"),
        ([5, None, -6, 7], {"errors": 1}, "Row 3 .* no log"),
        ([5, 6, 7], {"errors": [1, 0, 1]}, "Row 2 .* error is 0"),
        ([5, 6, 7], {"errors": [1, None, 1]}, "Row 2 .* missing"),
        ([5, 6, 7], {"errors": 1, "sd": 10}, "0.1 for 10%"),
        ([5, 6, 7], {"errors": 1, "parameters": 2}, "from 3 to 4"),
        ([5, 6, 7], {"errors": 1, "level": 95}, "between 0 and 1"),
        ([[5, 1], [6, 1], [7, 1]], {"errors": 1}, "one column"),
    ],
)
def test_bad_input_names_its_cause(x, options, message):
    with pytest.raises(ValueError, match=message):
        unmix.minimum(x, **options)


def test_the_command_dates_each_sample(tmp_path, capsys):
    samples = {"a": partly_bleached(20, 1), "b": partly_bleached(30, 2)}
    lines = [f"{name},{dose},{error}" for name, rows in samples.items() for dose, error in np.transpose(rows)]
    (path := tmp_path / "doses.csv").write_text("\n".join(["sample,dose,se", *lines]))
    with pytest.raises(SystemExit, match="0"):
        main(["minimum", str(path), "--errors", "se", "--sd", "0.1", "--by", "sample"])
    rows = list(csv.DictReader(io.StringIO(capsys.readouterr().out)))
    assert [row["sample"] for row in rows] == ["a", "b"]
    for row in rows:
        shown = [float(row[name + end]) for name in ("estimate", "median") for end in ("", "_low", "_high")]
        np.testing.assert_allclose(shown, figures(unmix.minimum(*samples[row["sample"]], 0.1)))


def test_the_radial_plot_has_every_grain_and_the_centre_that_was_asked_for():
    doses, errors = (
        np.append(column, wild) for column, wild in zip(partly_bleached(30), (4e3, 4), strict=True)
    )
    ax = unmix.minimum(doses, errors).plot("radial", centre=25).axes[0]
    x, y = ax.collections[0].get_offsets().T
    np.testing.assert_allclose(25 * np.exp(y / x), doses)
    assert ax.get_ylim()[0] < y.min() < y.max() < ax.get_ylim()[1]
    assert x.max() < ax.get_xlim()[1]
    assert ax.collections[1].get_paths()[0].get_extents().intervaly.tolist() == [-2, 2]
    assert ax.get_legend_handles_labels()[1][0] == "±2 sigma about 25"
