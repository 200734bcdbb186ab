"""Under the lognormal kernel, errors that do not grow with the values are added to the values."""

import numpy as np
import pytest
from montecarlo import Z_LIMIT
from scipy import stats
from scipy.special import logsumexp

import unmix
from unmix.api.column import read_column
from unmix.families.lognormal import LognormalPlusErrors
from unmix.results.univariate.mixtures import Mixtures
from unmix.results.univariate.predictive import Predictor

QUICK = {"kernel": "lognormal", "seed": 1, "ess": 100, "threads": 1}


def measured(n, median, sd, error):
    rng = np.random.default_rng(0)
    true = rng.lognormal(np.log(median), sd, n)
    return true, rng.normal(true, error)


@pytest.mark.parametrize("error", [0.1, 2, 20])
@pytest.mark.parametrize(("sd", "tolerance"), [(1e-12, 1e-5), (0.1, 1e-5), (0.4, 1e-5), (1.0, 1e-2)])
def test_the_density_and_the_cdf_match_a_fine_quadrature(sd, tolerance, error):
    z = np.linspace(-10, 10, 40_001)
    true, log_weight = 10 * np.exp(sd * z), stats.norm.logpdf(z) + np.log(z[1] - z[0])
    x = np.abs(10 * np.exp(sd * np.arange(-3, 4)) + error * np.linspace(-2, 2, 7))[:, np.newaxis]
    predictor = Predictor(LognormalPlusErrors(7.0), error / 7, None)
    mixture = Mixtures.of(*np.array([1, np.log(10), sd]).reshape(3, 1, 1))
    for found, law in (
        (predictor.logpdf(mixture, x[:, 0]), stats.norm.logpdf),
        (np.log(predictor.cdf(mixture, x[:, 0])), stats.norm.logcdf),
    ):
        assert found[:, 0] == pytest.approx(
            logsumexp(log_weight + law(x, true, error), axis=1), abs=tolerance
        )


@pytest.mark.parametrize(
    ("n", "median", "sd", "error"), [(2000, 10, 0.1, 1.5), (400, 10, 0.1, 2), (200, 3, 0.4, 2)]
)
def test_one_population_is_found(n, median, sd, error):
    """In the last case some values are negative."""
    true, x = measured(n, median, sd, error)
    fit = unmix.fit(x, errors=error, **QUICK)
    assert fit.k == 1
    single = fit.draws.median[fit.draws.k == 1, 0]
    assert abs(single.mean() - median) < Z_LIMIT * single.std()
    rows = fit.per_row(x, errors=error)
    is_exact = ~np.isnan(rows["true_mean"])
    assert np.std((rows["true_mean"] - true)[is_exact]) < 1.1 * min(error, true.std())


def test_a_saved_estimate_keeps_its_additive_errors(tmp_path):
    x = measured(300, 10, 0.2, 2)[1]
    estimate = unmix.estimate(x, k=1, kernel="lognormal", errors=2)
    estimate.save(tmp_path / "estimate.nc")
    grid = np.linspace(0.01, 40, 2000)
    density = unmix.load(tmp_path / "estimate.nc").pdf(grid)
    np.testing.assert_array_equal(density, estimate.pdf(grid))
    assert np.trapezoid(density, grid) == pytest.approx(1, abs=1e-3)


def test_errors_that_scale_with_the_values_stay_relative(data_dir):
    x = measured(300, 10, 0.3, 1)[1]
    tables = [
        np.genfromtxt(data_dir / name, delimiter=",", skip_header=1)
        for name in ("osl_ca1.csv", "mount_tom.csv")
    ]
    for values, errors in [(x, 0.1 * x), *(table[:, :2].T for table in tables)]:
        assert not read_column(values, kernel="lognormal", errors=errors).settings["error_scale"]
    assert not read_column(x, kernel="lognormal", errors=10, error_percent=True).settings["error_scale"]
