"""unmix's models as scikit-learn estimators, for pipelines and cross-validation."""

import numbers
import warnings
from functools import partial
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

import unmix
from unmix.numerics.arrays import Array

try:
    from sklearn.base import BaseEstimator, DensityMixin, RegressorMixin
    from sklearn.exceptions import ConvergenceWarning
    from sklearn.utils import check_random_state
    from sklearn.utils.validation import check_is_fitted, validate_data
except ImportError as error:
    raise ImportError("unmix.sklearn needs scikit-learn 1.6 or later: pip install scikit-learn") from error

__all__ = ["DensityEstimator", "DensityRegressor", "MixtureEstimator"]


def _seed(random_state: Any) -> int:
    """A whole number is the seed itself, so that an estimator and `unmix.fit` agree."""
    if isinstance(random_state, numbers.Integral):
        return int(random_state)
    return int(check_random_state(random_state).randint(2**31 - 1))


class _Estimator(BaseEstimator):
    """Parameters are the arguments of the function that is wrapped, but `random_state` is its seed."""

    def _fit(self, function: Any, *data: Any) -> None:
        options = self.get_params(deep=False)
        seed = _seed(options.pop("random_state"))
        self.result_ = function(*data, **options, seed=seed, progress=False)
        self.converged_ = self.result_.diagnostics.converged
        if not self.converged_:
            warnings.warn(str(self.result_.diagnostics), ConvergenceWarning, stacklevel=3)

    def _training(self, X: Any, *y: Any, **checks: Any) -> Any:
        return validate_data(
            self, X, *y, dtype=np.float64, ensure_all_finite=self._finite, ensure_min_samples=2, **checks
        )

    def _rows(self, X: Any) -> Array:
        check_is_fitted(self)
        return validate_data(self, X, dtype=np.float64, ensure_all_finite=self._finite, reset=False)

    def _named(self, X: Array) -> Any:
        """The columns under their names, if they had any, for the result's summary and figures."""
        return (
            dict(zip(self.feature_names_in_, X.T, strict=True)) if hasattr(self, "feature_names_in_") else X
        )

    @property
    def _finite(self) -> bool | str:
        return "allow-nan" if self.__sklearn_tags__().input_tags.allow_nan else True


class _ScoresRows(DensityMixin, _Estimator):
    def score_samples(self, X: Any) -> Array:
        """The log of the posterior predictive density of each row."""
        rows = self._rows(X)
        return np.where(np.isnan(rows).all(axis=1), np.nan, self.result_.logpdf(rows))

    def score(self, X: Any, y: Any = None) -> float:
        """The mean of `score_samples`, over the rows that have a value."""
        return float(np.nanmean(self.score_samples(X)))

    def sample(self, n_samples: int = 1, random_state: Any = None) -> Array:
        """New rows from the posterior predictive distribution, as n_samples x features."""
        check_is_fitted(self)
        return self.result_.sample(n_samples, _seed(random_state)).reshape(n_samples, self.n_features_in_)


class MixtureEstimator(_ScoresRows):
    """`unmix.fit`: a mixture with an unknown number of populations. X may have missing values.

    Its parameters are those of `unmix.fit`, with `random_state` for `seed`.

    Attributes
    ----------
    result_ : the whole fit, with its intervals, figures and report.
    n_components_, p_k_ : the most probable number of components, and {k: probability}.
    weights_, means_ : of shapes (n_components_,) and (n_components_, n_features_in_).
    covariances_ : of shape (n_components_, n_features_in_, n_features_in_), unless the kernel is
        another than "auto" or "normal".
    converged_ : whether the chains met their targets.

    Examples
    --------
    >>> from unmix.sklearn import MixtureEstimator
    >>> X = np.random.default_rng(1).normal([0, 6] * 100)[:, np.newaxis]
    >>> MixtureEstimator(random_state=1).fit(X).predict([[0], [6]])
    array([0, 1])
    """

    def __init__(
        self,
        k: int | None = None,
        *,
        kernel: Any = None,
        sd: float | str | None = None,
        period: float | None = None,
        covariance: str | None = None,
        truncated: Any = None,
        background: bool = False,
        rounded: float | None = None,
        literal: bool = False,
        prior_k: Any = None,
        prior: str | None = None,
        bounds: Any = None,
        weight_concentration: float | None = None,
        alpha: float | None = None,
        coarsen: float | None = None,
        level: float = 0.9,
        ess: float = 1000,
        effort: float = 1.0,
        time_limit: float | None = None,
        threads: int | None = None,
        random_state: Any = None,
    ) -> None:
        self.k = k
        self.kernel = kernel
        self.sd = sd
        self.covariance = covariance
        self.period = period
        self.truncated = truncated
        self.background = background
        self.rounded = rounded
        self.literal = literal
        self.prior_k = prior_k
        self.prior = prior
        self.bounds = bounds
        self.weight_concentration = weight_concentration
        self.alpha = alpha
        self.coarsen = coarsen
        self.level = level
        self.ess = ess
        self.effort = effort
        self.time_limit = time_limit
        self.threads = threads
        self.random_state = random_state

    def fit(self, X: Any, y: Any = None) -> Self:
        # Every feature is a measurement here, so that components have covariances.
        self._fit(partial(unmix.fit, categorical=()), self._named(self._training(X)))
        components, width = self.result_.components, self.n_features_in_
        self.n_components_, self.p_k_ = self.result_.k, self.result_.p_k
        self.weights_ = np.array([component.weight for component in components])
        self.means_ = np.reshape([component.mean for component in components], (-1, width))
        self.__dict__.pop("covariances_", None)
        if self.result_.settings["kernel"] in ("auto", "normal"):
            covariances = [each.covariance if width > 1 else each.sd**2 for each in components]
            self.covariances_ = np.reshape(covariances, (-1, width, width))
        return self

    def predict_proba(self, X: Any) -> Array:
        """Rows x components: the probability that each row came from each, given `n_components_`."""
        rows = self._rows(X)
        return self.result_.membership(rows)

    def predict(self, X: Any) -> NDArray[np.intp]:
        """Each row's most probable component, counted from 0 in order of location."""
        return self.predict_proba(X).argmax(axis=1)

    def fit_predict(self, X: Any, y: Any = None) -> NDArray[np.intp]:
        return self.fit(X).predict(X)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags


class _Latent(_Estimator):
    def __init__(
        self,
        center: Any = "normal",
        *,
        bounds: Any = None,
        literal: bool = False,
        model: str = "adaptive",
        ess: float | None = None,
        effort: float = 1.0,
        time_limit: float | None = None,
        threads: int | None = None,
        random_state: Any = None,
    ) -> None:
        self.center = center
        self.bounds = bounds
        self.literal = literal
        self.model = model
        self.ess = ess
        self.effort = effort
        self.time_limit = time_limit
        self.threads = threads
        self.random_state = random_state


class DensityEstimator(_ScoresRows, _Latent):
    """`unmix.density`: a smooth density of the columns of X. The whole result is `result_`.

    Its parameters are those of `unmix.density`, with `random_state` for `seed`.

    Examples
    --------
    >>> from unmix.sklearn import DensityEstimator
    >>> X = np.random.default_rng(1).normal([0, 6] * 100)[:, np.newaxis]
    >>> np.exp(DensityEstimator(random_state=1).fit(X).score_samples([[0]])).round(1)
    array([0.2])
    """

    def fit(self, X: Any, y: Any = None) -> Self:
        self._fit(unmix.density, self._named(self._training(X)))
        return self


class DensityRegressor(RegressorMixin, _Latent):
    """`unmix.density` with predictors: the density of y given X. The whole result is `result_`.

    Its parameters are those of `DensityEstimator`.
    `score` is R squared, as for any regressor. To judge the whole density, use `log_score`.

    Examples
    --------
    >>> from unmix.sklearn import DensityRegressor
    >>> x, noise = np.random.default_rng(1).normal(size=(2, 100))
    >>> DensityRegressor(random_state=1).fit(x[:, np.newaxis], 4 * x + noise).predict([[1]]).round()
    array([4.])
    """

    def fit(self, X: Any, y: Any) -> Self:
        X, y = self._training(X, y, y_numeric=True)
        taken = set(getattr(self, "feature_names_in_", ()))
        name = next(name for count in range(len(taken) + 1) if (name := "y" + "_" * count) not in taken)
        self._fit(unmix.density, {name: y}, self._named(X))
        return self

    def predict(self, X: Any) -> Array:
        """The predictive mean of each row."""
        rows = self._rows(X)
        return self.result_.mean(rows)

    def predict_quantile(self, X: Any, p: float) -> Array:
        """The value below which a share `p` of each row's predictive distribution lies."""
        rows = self._rows(X)
        return self.result_.quantile(p, rows)

    def log_score(self, X: Any, y: Any) -> float:
        """The mean log predictive density of y. Give it as `scoring` to cross-validate by it."""
        rows = self._rows(X)
        return float(np.mean(self.result_.logpdf(y, rows)))
