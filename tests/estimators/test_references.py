"""Maximum-likelihood answers on real data, each published or recomputed by other programs."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import unmix
from unmix.files.tables import read_table


@pytest.fixture
def read(data_dir):
    return lambda name: np.loadtxt(data_dir / f"{name}.csv", delimiter=",", skiprows=1, unpack=True)


def agrees(estimate, log_likelihood, places=3, shift=0.0, **parameters):
    """Each parameter is given as the reference prints it, and must agree to about its last digit."""
    assert estimate.converged
    assert estimate.log_likelihood + shift == pytest.approx(log_likelihood, abs=10.0**-places)
    for name, text in parameters.items():
        found = [component[name] for component in estimate.components]
        digit = max(10.0 ** -len(value.split(".")[1]) for value in text.split())
        assert_allclose(found, np.array(text.split(), float), atol=1.01 * digit, rtol=1e-5)


def test_geyser(read):
    found = unmix.estimate(read("faithful")[1], k=2, sd="shared")
    agrees(found, -1034.002, mean="54.614 80.090", sd="5.869 5.869", weight=".361 .639")


def test_doses(read):
    dose, error = read("osl_ca1")
    found = unmix.estimate(dose, k=2, kernel="lognormal", errors=error, sd=0.2)
    agrees(found, -20.394, shift=np.log(dose).sum(), median="31.5299 72.0333", weight=".1096 .8904")
    assert_allclose(found.atoms, [31.5299, 72.0333], rtol=1e-5)


@pytest.mark.parametrize(
    ("k", "log_likelihood", "parameters"),
    [(2, -85.636, {}), (3, -46.739, {}), (4, -31.757, {"median": "18.59 43.87 67.17 175.17"})],
)
def test_fission_track_ages(read, k, log_likelihood, parameters):
    age, error = read("mount_tom")
    found = unmix.estimate(age, k=k, kernel="lognormal", errors=error, sd=0)
    agrees(found, log_likelihood, shift=np.log(age).sum(), **parameters)


def test_death_notices(read):
    x, counts = read("death_notices")
    agrees(
        unmix.estimate(x, k=2, kernel="poisson", counts=counts),
        -1989.946,
        mean="1.256 2.663",
        weight=".360 .640",
    )
    found = unmix.estimate(x, "npmle", kernel="poisson", counts=counts)
    agrees(found, -1989.927)
    assert found.k == 3
    assert found.atoms[0] < 1e-6


def test_widows_children(read):
    x, counts = read("widows_children")
    found = unmix.estimate(x, k=2, kernel="poisson", counts=counts)
    agrees(found, -3350.9289, 4, mean="0.031 1.114", weight=".660 .340")


def test_illness_spells(read):
    x, counts = read("thai_illness")
    found = unmix.estimate(x, "npmle", kernel="poisson", counts=counts)
    agrees(found, -1553.8102, 4, mean="0.143 2.817 8.164 16.156", weight=".197 .480 .269 .054")


def test_insurance_claims(read):
    x, counts = read("thyrion")
    agrees(unmix.estimate(x, "npmle", kernel="poisson", counts=counts), -5340.7035, 4)
    agrees(unmix.estimate(x, k=3, kernel="poisson", counts=counts), -5340.7036, 4)


def test_binned_crabs(read):
    *ends, counts = read("pearson_crabs_binned")
    found = unmix.estimate(unmix.Intervals(*ends), k=2, counts=counts)
    agrees(found, -2952.696, mean=".6326 .6547", sd=".0186 .0125", weight=".453 .547")


def test_binned_pike(read):
    *ends, counts = read("pike_binned")
    found = unmix.estimate(unmix.Intervals(*ends), k=5, counts=counts, kernel="lognormal", sd="shared")
    agrees(found, -1493.574, mean="23.07 33.61 41.10 49.88 60.47", sd=".1025 " * 5)


def test_thumbtacks(read):
    x, trials = read("thumbtacks")
    agrees(unmix.estimate(x, k=2, kernel="binomial", trials=trials), -640.481)
    agrees(unmix.estimate(x, "npmle", kernel="binomial", trials=trials), -640.276, mean=".439 .602 .815")


def test_air_conditioners(read):
    found = unmix.estimate(read("aircon"), "npmle", kernel="exponential")
    agrees(found, -1175.612, mean="46.51 128.29", weight=".430 .570")


@pytest.mark.parametrize("seed", range(3))
def test_censored_armature_bars(read, seed):
    hours, failed = read("armature_bars_censored")
    lives = unmix.Intervals(hours, np.where(failed, hours, np.inf))
    found = unmix.estimate(lives, k=2, kernel="weibull", seed=seed)
    agrees(found, -274.771, scale="69.66 330.34", shape="0.823 4.805", weight=".257 .743")


def test_z_scores(read):
    found = unmix.estimate(read("prostate_z"), k=3, sd=1)
    agrees(found, -9287.460, mean="-2.05 0.01 2.41", weight=".033 .944 .024")


def test_burst_durations(data_dir):
    seconds = read_table(str(data_dir / "raw/BATSE_4B_catalogue.xls"), sheet="batsegrb").numbers("t90")
    found = unmix.estimate(np.log10(seconds), k=2)
    agrees(found, -2437.263, mean="-0.093 1.543", sd=".621 .429", weight=".335 .665")
