"""Each kernel as SciPy has it, built from the parameters that a fit reports."""

import numpy as np
from scipy import stats

LAWS = {
    "normal": lambda p, side: stats.norm(p["mean"], np.hypot(p["sd"], side)),
    "lognormal": lambda p, side: stats.lognorm(np.hypot(p["sd"], side), scale=p["median"]),
    "student": lambda p, side: stats.t(4, p["mean"], p["sd"] / np.sqrt(2)),
    "laplace": lambda p, side: stats.laplace(p["mean"], p["sd"] / np.sqrt(2)),
    "exponential": lambda p, side: stats.expon(scale=p["mean"]),
    "gamma": lambda p, side: stats.gamma(p["shape"], scale=p["mean"] / p["shape"]),
    "weibull": lambda p, side: stats.weibull_min(p["shape"], scale=p["scale"]),
    "poisson": lambda p, side: stats.poisson(p["mean"] * side),
    "binomial": lambda p, side: stats.binom(side, p["mean"]),
}


def log_density(law, x):
    return law.logpmf(x) if hasattr(law.dist, "pmf") else law.logpdf(x)
