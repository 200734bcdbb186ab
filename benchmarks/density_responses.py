"""Simulated responses whose conditional density is known, for density regression."""

import numpy as np
from scipy import optimize, stats


class Heteroscedastic:
    predictors = 1

    def law(self, x):
        return stats.norm(np.sin(2 * np.pi * x[:, 0]), 0.1 + 0.6 * x[:, 0] ** 2)

    def draw(self, x, generator):
        return self.law(x).rvs(random_state=generator)

    def logpdf(self, y, x):
        return self.law(x).logpdf(y)


class Skewed(Heteroscedastic):
    """Gamma errors, whose skewness fades along the predictor."""

    def law(self, x):
        shape = 2 + 6 * x[:, 0]
        return stats.gamma(shape, loc=2 * x[:, 0] ** 2 - 0.5 * shape**0.5, scale=0.5 / shape**0.5)


class ThreePredictors(Heteroscedastic):
    """Heavy tails, an interaction, and a predictor that does nothing."""

    predictors = 3

    def law(self, x):
        return stats.t(5, np.sin(3 * x[:, 0]) + 2 * x[:, 0] * x[:, 1], 0.15 + 0.3 * x[:, 1])


class Forking:
    """One branch that splits into two, whose shares drift."""

    predictors = 1

    def parts(self, x):
        return 0.3 + 0.4 * x[:, 0], 0.5 * x[:, 0], 2 * np.maximum(x[:, 0] - 0.25, 0)

    def draw(self, x, generator):
        share, middle, gap = self.parts(x)
        return generator.normal(middle + np.where(generator.random(len(x)) < share, gap, -gap), 0.3)

    def logpdf(self, y, x):
        share, middle, gap = self.parts(x)
        upper, lower = (stats.norm.logpdf(y, middle + side, 0.3) for side in (gap, -gap))
        return np.logaddexp(np.log(share) + upper, np.log1p(-share) + lower)


RESPONSES = {
    "skewed": Skewed(),
    "forking": Forking(),
    "heteroscedastic": Heteroscedastic(),
    "three predictors": ThreePredictors(),
}


def simulate(response, rows, generator):
    x = generator.random((rows, response.predictors))
    return response.draw(x, generator), x


def conditional_kernel(y, x):
    """The log density of statsmodels' estimate, with bandwidths by likelihood cross-validation.

    It gets a floor of a hundredth of a row, so that no single new row decides its score. Where its search
    collapses to a bandwidth of 0, its criterion is minimised again over the bandwidths' logs.
    """
    from statsmodels.nonparametric.kernel_density import KDEMultivariateConditional

    estimate = KDEMultivariateConditional(y[:, None], x, "c", "c" * x.shape[1], bw="cv_ml")
    spreads = np.append(y.std(), x.std(axis=0))
    if not np.all(estimate.bw > 1e-4 * spreads):

        def loss(logs):
            return np.nan_to_num(estimate.loo_likelihood(spreads * np.exp(logs), np.log), nan=np.inf)

        start = np.full(len(spreads), -1.0)
        estimate.bw = spreads * np.exp(optimize.fmin(loss, start, xtol=0.01, ftol=0.01, disp=False))
    return lambda at, given: np.log(np.fmax(estimate.pdf(at[:, None], given), 0.01 / len(y) / np.ptp(y)))
