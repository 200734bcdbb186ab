"""Published and recomputed maximum-likelihood answers for real data."""

import numpy as np
import pytest

import unmix

READERS = {
    "ages": lambda x, errors: {"x": x, "errors": errors, "kernel": "lognormal"},
    "tally": lambda x, counts: {"x": x, "counts": counts, "kernel": "poisson"},
    "bins": lambda lower, upper, counts: {"x": unmix.Intervals(lower, upper), "counts": counts},
    "trials": lambda x, trials: {"x": x, "trials": trials, "kernel": "binomial"},
    "lives": lambda x, failed: {"x": unmix.Intervals.censored(x, right=1 - failed), "kernel": "weibull"},
    "values": lambda *columns: {"x": columns[-1]},
}

# A k of None asks for the NPMLE. Figures are text so that they carry their precision.
CASES = [
    ("osl_ca1", "ages", {"sd": 0.2}, 2, "-20.394", {"median": "31.5299 72.0333", "weight": ".1096 .8904"}),
    ("mount_tom", "ages", {"sd": 0}, 2, "-85.636", {}),
    ("mount_tom", "ages", {"sd": 0}, 3, "-46.739", {}),
    ("mount_tom", "ages", {"sd": 0}, 4, "-31.757", {"median": "18.59 43.87 67.17 175.17"}),
    ("death_notices", "tally", {}, 2, "-1989.946", {"mean": "1.256 2.663", "weight": ".360 .640"}),
    ("death_notices", "tally", {}, None, "-1989.927", {}),
    ("widows_children", "tally", {}, 2, "-3350.9289", {"mean": "0.031 1.114", "weight": ".660 .340"}),
    ("thai_illness", "tally", {}, None, "-1553.8102", {"mean": "0.143 2.817 8.164 16.156"}),
    ("thyrion", "tally", {}, None, "-5340.7035", {}),
    ("thyrion", "tally", {}, 3, "-5340.7036", {}),
    ("pearson_crabs_binned", "bins", {}, 2, "-2952.696", {"mean": ".6326 .6547", "sd": ".0186 .0125"}),
    (
        "pike_binned", "bins", {"kernel": "lognormal", "sd": "shared"}, 5, "-1493.574",
        {"mean": "23.07 33.61 41.10 49.88 60.47"},
    ),
    ("thumbtacks", "trials", {}, 2, "-640.481", {}),
    ("thumbtacks", "trials", {}, None, "-640.276", {"mean": ".439 .602 .815"}),
    ("aircon", "values", {"kernel": "exponential"}, None, "-1175.612", {"mean": "46.51 128.29"}),
    ("armature_bars_censored", "lives", {}, 2, "-274.771", {"scale": "69.66 330.34", "shape": "0.823 4.805"}),
    ("prostate_z", "values", {"sd": 1}, 3, "-9287.460", {"mean": "-2.05 0.01 2.41"}),
    ("faithful", "values", {"sd": "shared"}, 2, "-1034.002", {"mean": "54.614 80.090", "sd": "5.869 5.869"}),
]  # fmt: skip


def to_last_digit(text):
    return pytest.approx(float(text), abs=10.0 ** -len(text.partition(".")[2]))


@pytest.mark.parametrize(("name", "reader", "options", "k", "log_likelihood", "figures"), CASES)
def test_reference_answer(data_dir, name, reader, options, k, log_likelihood, figures):
    columns = np.loadtxt(data_dir / f"{name}.csv", delimiter=",", skiprows=1, ndmin=2).T
    arguments = READERS[reader](*columns) | options
    found = unmix.estimate(**arguments, method="em" if k else "npmle", k=k)
    of_the_logs = np.log(columns[0]).sum() if reader == "ages" else 0
    assert found.log_likelihood + of_the_logs == to_last_digit(log_likelihood)
    for key, values in figures.items():
        assert [component[key] for component in found.components] == list(map(to_last_digit, values.split()))
    assert unmix.fit(**arguments, seed=1, threads=1).diagnostics.converged


def test_central_dose(data_dir):
    dose, error = np.loadtxt(data_dir / "osl_ca1.csv", delimiter=",", skiprows=1).T
    best = unmix.estimate(dose, errors=error, kernel="lognormal", k=1).components[0]
    figures = unmix.fit(dose, errors=error, kernel="lognormal", seed=1).error_statistics
    assert (figures["central_value"], figures["overdispersion"]) == pytest.approx(
        (best.median, best.sd), 1e-4
    )
