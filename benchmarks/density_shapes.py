"""Test densities for the latent model, and the estimates that it is compared with."""

import csv
import os
from collections import defaultdict
from pathlib import Path
from typing import NamedTuple

import numpy as np
from scipy import fft, optimize, stats


class NormalMixture:
    def __init__(self, weights, means, sds):
        self.weights, self.means, self.sds = map(np.array, (weights, means, sds))

    def pdf(self, y):
        return stats.norm.pdf(y[:, None], self.means, self.sds) @ self.weights

    def ppf(self, p):
        mesh = np.linspace(-8, 8, 32001)
        return np.interp(p, stats.norm.cdf(mesh[:, None], self.means, self.sds) @ self.weights, mesh)

    def rvs(self, size, random_state):
        chosen = random_state.choice(len(self.weights), size, p=self.weights / self.weights.sum())
        return random_state.normal(self.means[chosen], self.sds[chosen])


class Shape(NamedTuple):
    law: object
    bounds: tuple[float, float] | None = None


def shapes():
    """Marron and Wand's first ten densities, if UNMIX_DATA holds them, and five of other kinds."""
    found = {}
    path = Path(os.environ.get("UNMIX_DATA", "")) / "marron_wand.csv"
    if path.is_file():
        components = defaultdict(list)
        for row in csv.DictReader(path.read_text().splitlines()):
            if int(row["density"]) <= 10:
                components[row["name"]].append([float(row[name]) for name in ("weight", "mean", "sd")])
        found = {name: Shape(NormalMixture(*zip(*rows, strict=True))) for name, rows in components.items()}
    return found | {
        "Gamma(3)": Shape(stats.gamma(3)),
        "Lognormal": Shape(stats.lognorm(1)),
        "Student t(3)": Shape(stats.t(3)),
        "Exponential, bound given": Shape(stats.expon(), (0, np.inf)),
        "Beta(2, 5), bounds given": Shape(stats.beta(2, 5), (0, 1)),
    }


def squared_hellinger(law, pdf):
    """1 - the integral of sqrt(truth x estimate), on a mesh that follows the truth."""
    mesh = law.ppf(stats.norm.cdf(np.linspace(-5.5, 5.5, 2501)))
    mesh = np.unique(np.concatenate([mesh, np.linspace(*law.ppf(np.array([1e-3, 1 - 1e-3])), 1500)]))
    truth, estimate = law.pdf(mesh), pdf(mesh)
    inside = np.trapezoid((np.sqrt(truth) - np.sqrt(estimate)) ** 2, mesh)
    return (inside + max(1 - np.trapezoid(estimate, mesh), 0)) / 2


def kernel_estimate(y, bandwidth, bounds=None):
    """A normal-kernel estimate, reflected at any bounds so that it too is told about them."""
    from KDEpy import FFTKDE

    mesh = np.linspace(y.min() - 8 * bandwidth, y.max() + 8 * bandwidth, 2**15)
    heights = np.maximum(FFTKDE(bw=bandwidth).fit(y).evaluate(mesh), 0)
    walls = [wall for wall in bounds or () if np.isfinite(wall)]
    return lambda t: sum(np.interp(at, mesh, heights, 0, 0) for at in [t, *(2 * wall - t for wall in walls)])


def scott(y, bounds=None):
    return kernel_estimate(y, y.std(ddof=1) * len(y) ** -0.2, bounds)


def isj(y, bounds=None):
    """The improved Sheather-Jones bandwidth (Botev, Grotowski & Kroese 2010), as KDEpy computes it."""
    from KDEpy.bw_selection import improved_sheather_jones

    return kernel_estimate(y, float(improved_sheather_jones(y[:, None])), bounds)


def isj_direct(y, bounds=None):
    """The same fixed point, solved here. It is much narrower than KDEpy's on some shapes."""
    span = 1.2 * np.ptp(y)
    counts, _ = np.histogram(y, 2**12, (y.min() - span / 12, y.max() + span / 12))
    powers, squares = fft.dct(counts / len(y))[1:] ** 2 / 2, (np.pi * np.arange(1, 2**12)) ** 2

    def roughness(order, time):
        return np.sum(squares**order * powers * np.exp(-squares * time))

    def excess(time):
        norm = roughness(7, time)
        for order in range(6, 1, -1):
            constant = (
                (1 + 0.5 ** (order + 0.5)) / 3 * np.prod(np.arange(1, 2 * order, 2)) / np.sqrt(np.pi / 2)
            )
            norm = roughness(order, (constant / (len(y) * norm)) ** (2 / (3 + 2 * order)))
        return time - (2 * len(y) * np.sqrt(np.pi) * norm) ** -0.4

    with np.errstate(all="ignore"):
        high = next((time for time in np.geomspace(1e-7, 0.1, 25) if excess(time) > 0), None)
    if high is None:
        return scott(y, bounds)
    return kernel_estimate(y, span * np.sqrt(optimize.brentq(excess, 0, high)), bounds)


def bic_mixture(y, most=10):
    """Scikit-learn's normal mixture of least BIC. The search stops three sizes past the best."""
    from sklearn.mixture import GaussianMixture

    fits = []
    while len(fits) < most and (not fits or len(fits) - np.argmin([bic for bic, _ in fits]) <= 3):
        mixture = GaussianMixture(len(fits) + 1, random_state=0).fit(y[:, None])
        fits.append((mixture.bic(y[:, None]), mixture))
    best = min(fits, key=lambda pair: pair[0])[1]
    return lambda t: np.exp(best.score_samples(t[:, None]))
