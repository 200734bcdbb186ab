import subprocess
import sys

import numpy as np
import polars as pl
import pytest
from gallery import X, Y

import unmix

pytest.importorskip("sklearn")
from sklearn.exceptions import ConvergenceWarning
from sklearn.mixture import GaussianMixture
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import estimator_checks_generator, parametrize_with_checks

from unmix.sklearn import DensityEstimator, DensityRegressor, MixtureEstimator

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
QUICK = {"ess": 5, "effort": 1e-3, "random_state": 1}
ROWS = np.column_stack([X, Y])


# The latent models take minutes over all the checks, which benchmarks/sklearn_checks.py runs.
QUICK_CHECKS = (
    "cloneable", "tags", "repr", "in_init", "unfitted", "mixin", "constructible", "_params", "fit1d",
    "complex", "empty", "sparse", "1sample", "1feature", "y_none", "no_nan",
)  # fmt: skip


@parametrize_with_checks([MixtureEstimator(**QUICK)])
def test_the_mixture_passes_scikit_learns_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("kind", [DensityEstimator, DensityRegressor])
def test_the_latent_models_pass_the_quick_checks(kind):
    checks = [check for _, check in estimator_checks_generator(kind(**QUICK))]
    chosen = [
        check
        for check in checks
        if any(part in check.func.__name__ for part in QUICK_CHECKS)
        and "overwrite" not in check.func.__name__
    ]
    assert len(chosen) > 15
    for check in chosen:
        check(kind(**QUICK))


def test_the_mixture_agrees_with_gaussian_mixture_in_a_pipeline():
    ours = make_pipeline(StandardScaler(), MixtureEstimator(ess=100, random_state=1))
    theirs = make_pipeline(StandardScaler(), GaussianMixture(2, random_state=1)).fit(ROWS)
    order = np.argsort(theirs[-1].means_[:, 0])
    np.testing.assert_array_equal(order[ours.fit_predict(ROWS)], theirs.predict(ROWS))
    for name in ("weights_", "means_", "covariances_"):
        np.testing.assert_allclose(getattr(ours[-1], name), getattr(theirs[-1], name)[order], atol=0.03)
    assert ours.score(ROWS) == pytest.approx(theirs.score(ROWS), abs=0.1)
    assert ours[-1].sample(7, random_state=1).shape == (7, 2)


def test_it_is_the_same_fit_as_the_function_with_names_and_gaps():
    frame = pl.DataFrame({"length": [*X, None]})
    estimator = MixtureEstimator(sd="shared", ess=50, random_state=3).fit(frame)
    assert estimator.result_.to_dict() == unmix.fit(frame, sd="shared", ess=50, seed=3).to_dict()
    assert estimator.score(frame) == pytest.approx(estimator.result_.logpdf(X).mean())


def test_cross_validation_prefers_the_models_that_can_bend():
    search = GridSearchCV(MixtureEstimator(**QUICK), {"k": [1, 2]}, cv=2, refit=False).fit(X[:, np.newaxis])
    one, two = search.cv_results_["mean_test_score"]
    smooth = cross_val_score(DensityEstimator(**QUICK), X[:, np.newaxis], cv=2).mean()
    assert min(two, smooth) > one + 0.4


def test_the_regressor_predicts_means_and_quantiles():
    frame = pl.DataFrame({"y": X})
    regressor = DensityRegressor(**QUICK).fit(frame, Y)
    assert regressor.score(frame, Y) > 0.85
    assert np.mean(regressor.predict_quantile(frame, 0.8) > Y) == pytest.approx(0.8, abs=0.1)
    assert regressor.log_score(frame, Y) == pytest.approx(-1.42, abs=0.25)  # the entropy of the noise


def test_a_short_run_warns():
    with pytest.warns(ConvergenceWarning, match="DID NOT CONVERGE"):
        estimator = MixtureEstimator(ess=5000, effort=1e-6, random_state=1).fit(X[:, np.newaxis])
    assert not estimator.converged_


def test_the_module_loads_on_first_use_and_names_its_extra():
    assert unmix.__getattr__("sklearn").MixtureEstimator is MixtureEstimator
    code = "import sys, unmix; sys.modules['sklearn'] = None; unmix.sklearn"
    assert (
        "pip install scikit-learn"
        in subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stderr
    )
