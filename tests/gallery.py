"""One small, seeded result of each kind, for the tests of saving, figures and reports."""

import functools

import numpy as np

import unmix

HOSTILE = '<script>document.title="taken"</script> $\\oops{$ & _50% \x1b[31m'
"""A column's name that is live as HTML, as mathtext, as LaTeX and in a terminal."""

_rng = np.random.default_rng(7)
_is_second = _rng.random(90) < 0.4
X = np.where(_is_second, 8.0, 3.0) + 0.6 * _rng.normal(size=90)
Y = np.where(_is_second, 20.0, 14.0) + _rng.normal(size=90)
ERRORS = _rng.uniform(0.2, 0.6, 90)
_GAPS = np.where(np.arange(90) % 30 == 3, np.nan, 0)
_WORDS = np.where(_is_second ^ (np.arange(90) % 9 == 0), HOSTILE, "no")
QUICK = {"ess": 20, "effort": 0.05, "seed": 1, "progress": False}
NORMAL = {"kernel": "normal", **QUICK}

MAKERS = {
    "univariate_fit": lambda: unmix.fit({HOSTILE: X + _GAPS}, **NORMAL),
    "populations": lambda: unmix.fit({HOSTILE: np.exp(X) + _GAPS}, **QUICK),
    "negative_binomial": lambda: unmix.fit({HOSTILE: np.round(X**2)}, kernel="negative-binomial", **QUICK),
    "errors": lambda: unmix.fit({HOSTILE: X}, errors=ERRORS, kernel="lognormal", k=2, **QUICK),
    "censored": lambda: unmix.fit(
        unmix.Intervals.censored(np.minimum(X, 8.3), right=X > 8.3), truncated=(1, None), **NORMAL
    ),
    "counts": lambda: unmix.fit(
        np.arange(9), counts=[30, 18, 6, 3, 5, 8, 7, 4, 2], kernel="poisson", **QUICK
    ),
    "dirichlet_process": lambda: unmix.fit(X, prior_k="dp:1", **NORMAL),
    "multivariate_fit": lambda: unmix.fit({HOSTILE: X + _GAPS, "y": Y}, **NORMAL),
    "multivariate_populations": lambda: unmix.fit({HOSTILE: X + _GAPS, "y": Y}, **QUICK),
    "angles": lambda: unmix.fit({HOSTILE: 40 * X + _GAPS}, kernel="von-mises", **QUICK),
    "latent_class_fit": lambda: unmix.fit({HOSTILE: _WORDS, "y": Y > 17, "z": X > 4}, **QUICK),
    "latent_class_estimate": lambda: unmix.estimate(
        {HOSTILE: np.round(X) + _GAPS, "y": np.round(Y)}, kernel="poisson", restarts=1
    ),
    "profiled_fit": lambda: unmix.fit({"x": X + _GAPS, HOSTILE: _WORDS}, **QUICK),
    "samples_fit": lambda: unmix.fit({HOSTILE: X + _GAPS}, samples=_WORDS, **QUICK),
    "varying_weights_fit": lambda: unmix.fit({HOSTILE: X + _GAPS}, weights_given={"se": ERRORS}, **QUICK),
    "regression_fit": lambda: unmix.fit({HOSTILE: X + _GAPS}, given={"se": ERRORS}, **NORMAL),
    "regression_estimate": lambda: unmix.estimate({HOSTILE: X + _GAPS}, given={"se": ERRORS}, restarts=1),
    "estimate": lambda: unmix.estimate({HOSTILE: X + _GAPS}, errors=ERRORS, restarts=1),
    "power_path": lambda: unmix.power_path({HOSTILE: X}, [0.1, 1], **NORMAL),
    "density": lambda: unmix.density({HOSTILE: X + _GAPS}, **QUICK),
    "conditional_density": lambda: unmix.density({"y": Y}, {HOSTILE: X + _GAPS}, **QUICK),
    "joint_density": lambda: unmix.density({HOSTILE: X, "y": Y}, **QUICK),
    "minimum_age": lambda: unmix.minimum({HOSTILE: X + _GAPS}, errors=ERRORS, sd=0.1),
    "fission_tracks": lambda: unmix.fission_tracks(
        np.round(3 * X) + _GAPS, np.round(2 * Y), zeta=350, rho_d=1e6, seed=1, progress=False
    ),
}


@functools.cache
def result(name):
    return MAKERS[name]()
