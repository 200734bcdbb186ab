"""Fission-track ages by the external detector method (Galbraith 2005).

Everything is estimated as the ratio of spontaneous to induced tracks, and then turned into an age.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from scipy.special import chdtrc, softmax, xlogy

from unmix.numerics.arrays import Array

DECAY = 1.55125e-4
"""The total decay constant of uranium-238, per million years."""

_GEOMETRY = 0.5  # a detector sees one side of the grain's surface, and spontaneous tracks came from both
_MOST_ITERATIONS = 20_000
_NO_DISPERSION = 1e-6


class Calibration(NamedTuple):
    """`zeta` is in years x cm^2, and the dosimeter's density `rho_d` in tracks per cm^2."""

    zeta: float
    zeta_error: float
    rho_d: float
    rho_d_error: float

    @property
    def relative_error(self) -> float:
        return math.hypot(self.zeta_error / self.zeta, self.rho_d_error / self.rho_d)

    def age(self, ratio: Any) -> Any:
        """In millions of years."""
        return np.log1p(DECAY * self._age_of_unit_ratio * ratio) / DECAY

    def ratio(self, age: Any) -> Any:
        return np.expm1(DECAY * age) / (DECAY * self._age_of_unit_ratio)

    def age_with_error(self, ratio: float, log_variance: float) -> dict[str, float | None]:
        """By convention the age has the relative error of the ratio and the calibration together."""
        age = float(self.age(ratio))
        error = age * math.sqrt(log_variance + self.relative_error**2)
        return {"age": age, "error": error if math.isfinite(error) else None}

    @property
    def _age_of_unit_ratio(self) -> float:
        return _GEOMETRY * self.zeta * self.rho_d / 1e6


def pooled(spontaneous: Array, induced: Array) -> tuple[float, float]:
    """The ratio of the totals, and the variance of its log."""
    return spontaneous.sum() / induced.sum(), 1 / spontaneous.sum() + 1 / induced.sum()


def homogeneity(spontaneous: Array, induced: Array) -> dict[str, float]:
    """Pearson's chi-squared test that all grains have the same ratio."""
    totals, freedom = spontaneous + induced, len(spontaneous) - 1
    share = spontaneous.sum() / totals.sum()
    statistic = float(np.sum((spontaneous - share * totals) ** 2 / totals) / (share * (1 - share)))
    return {"statistic": statistic, "df": freedom, "p_value": float(chdtrc(freedom, statistic))}


def central(spontaneous: Array, induced: Array) -> tuple[float, float, float]:
    """The central ratio, the variance of its log, and the relative dispersion of the grains' ratios.

    This is the iteration of Galbraith & Laslett (1993), run until it settles.
    """
    totals = spontaneous + induced
    shares, share, dispersion = spontaneous / totals, spontaneous.sum() / totals.sum(), 0.6
    for _ in range(_MOST_ITERATIONS):
        variance = share * (1 - share)
        weights = totals / (variance + (totals - 1) * (variance * dispersion) ** 2)
        factor = math.sqrt(np.sum((weights * (shares - share)) ** 2) / weights.sum())
        before, share, dispersion = share, np.average(shares, weights=weights), factor * dispersion
        if abs(share - before) < 1e-10 * share and (abs(factor - 1) < 1e-9 or dispersion < _NO_DISPERSION):
            break
    log_variance = 1 / (weights.sum() * (share * (1 - share)) ** 2)
    return share / (1 - share), log_variance, dispersion * (dispersion >= _NO_DISPERSION)


def peak_membership(spontaneous: Array, induced: Array, weights: Array, shares: Array) -> Array:
    """Grains x peaks. `shares` are the peaks' chances that a track is spontaneous."""
    logs = xlogy(spontaneous[:, np.newaxis], shares) + xlogy(induced[:, np.newaxis], 1 - shares)
    return softmax(logs + np.log(weights + 1e-300), axis=1)


def peak_variances(spontaneous: Array, induced: Array, weights: Array, shares: Array) -> tuple[Array, Array]:
    """Of the weights and of the log ratios of a binomial mixture at its maximum (Galbraith & Green 1990).

    They come from the observed information, and are NaN where the peaks cannot be told apart.
    """
    k, totals = len(weights), (spontaneous + induced)[:, np.newaxis]
    members = peak_membership(spontaneous, induced, weights, shares)
    residuals = spontaneous[:, np.newaxis] - totals * shares
    contrasts = np.vstack([np.eye(k - 1), -np.ones(k - 1)])  # the last weight is 1 less the others
    scores = np.hstack([members / weights @ contrasts, members * residuals])
    information = scores.T @ scores
    crossed = contrasts * (np.sum(members * residuals, axis=0) / weights)[:, np.newaxis]
    information[k - 1 :, : k - 1] -= crossed
    information[: k - 1, k - 1 :] -= crossed.T
    bends = np.sum(members * (residuals**2 - totals * shares * (1 - shares)), axis=0)
    information[k - 1 :, k - 1 :] -= np.diag(bends)
    sizes = np.sqrt(np.abs(np.diag(information))) + 1e-150
    if not np.linalg.eigvalsh(information / np.outer(sizes, sizes))[0] > 1e-6:
        return np.full(k, np.nan), np.full(k, np.nan)
    covariance: Any = np.linalg.inv(information)
    return np.diag(contrasts @ covariance[: k - 1, : k - 1] @ contrasts.T), np.diag(covariance)[k - 1 :]
