"""Rank-normalised R-hat and effective sample size (Vehtari et al. 2021, Bayesian Analysis 16, 667)."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import ndtri

RHAT_LIMIT = 1.01
_RHAT_CEILING = 99.0  # chains stuck at different values have an infinite R-hat, which JSON cannot hold


@dataclass(frozen=True)
class Diagnostics:
    """Effective draws and R-hat of each watched quantity, and whether all met their targets."""

    ess_of: dict[str, float]
    rhat_of: dict[str, float]
    target_ess: float
    chains: int
    draws: int

    @property
    def ess(self) -> float:
        return min(self.ess_of.values())

    @property
    def ess_k(self) -> float | None:
        return self.ess_of.get("k")

    @property
    def rhat(self) -> float:
        return max(self.rhat_of.values())

    @property
    def converged(self) -> bool:
        return self.ess >= self.target_ess and self.rhat < RHAT_LIMIT

    @property
    def verdict(self) -> str:
        return "Converged" if self.converged else "DID NOT CONVERGE"

    @property
    def warning(self) -> str | None:
        """What must be said before any result of a run that did not converge."""
        return None if self.converged else f"{self} Do not rely on these figures yet."

    def to_dict(self) -> dict[str, Any]:
        headline = {"ess": self.ess, "rhat": self.rhat, "converged": self.converged}
        return ({} if self.ess_k is None else {"ess_k": self.ess_k}) | headline | vars(self)

    def __str__(self) -> str:
        figures = f"{self.ess:,.0f} effective draws from {self.chains} chains, R-hat {self.rhat:.3f}"
        if self.converged:
            return f"Converged: {figures}."
        slowest = min(self.ess_of, key=self.ess_of.__getitem__).replace("_", " ")
        return (
            f"DID NOT CONVERGE: {figures} (wanted {self.target_ess:,.0f}, and under {RHAT_LIMIT}); "
            f"slowest: {slowest}. Raise effort to let it run longer, or simplify the model."
        )


def diagnose(watched: Mapping[str, NDArray[Any]], target_ess: float) -> Diagnostics:
    """Diagnostics for named arrays of chains x draws."""
    figures = {name: ess_and_rhat(values) for name, values in watched.items()}
    chains, draws = next(iter(watched.values())).shape
    return Diagnostics(
        {name: ess for name, (ess, _) in figures.items()},
        {name: rhat for name, (_, rhat) in figures.items()},
        target_ess,
        chains,
        draws,
    )


def ess_and_rhat(values: NDArray[Any]) -> tuple[float, float]:
    """Bulk effective sample size, and the larger of the bulk and folded R-hat, of chains x draws.

    A quantity that has one value in every draw of every chain counts as independent draws.
    """
    half, values = values.shape[1] // 2, _tied(values)
    halves = np.concatenate([values[:, :half], values[:, -half:]])
    bulk = _normal_scores(halves)
    folded = _normal_scores(np.abs(halves - np.median(halves)))
    return effective_draws(bulk), max(_rhat(bulk), _rhat(folded))


def effective_draws(values: NDArray[Any]) -> float:
    """Effective sample size for the mean of chains x draws, by Geyer's initial monotone sequence."""
    draws = values.shape[1]
    if np.ptp(values) == 0:
        return float(values.size)
    within, total = _variances(values)
    length = 1 << (2 * draws - 1).bit_length()
    spectrum = np.fft.rfft(values - values.mean(axis=1, keepdims=True), length)
    power = (spectrum.real**2 + spectrum.imag**2).mean(axis=0)
    correlation = 1 - (within - np.fft.irfft(power, length)[:draws] / draws) / total
    correlation[0] = 1.0
    pairs = correlation[: draws - draws % 2].reshape(-1, 2).sum(axis=1)
    time = 2 * np.minimum.accumulate(np.maximum(pairs, 0)).sum() - 1
    return float(values.size / max(time, 1 / np.log10(values.size)))


def _tied(values: NDArray[Any]) -> NDArray[Any]:
    """Make equal what differs only by rounding, which each chain does in its own way. Ranks would see it."""
    distinct, which = np.unique(values, return_inverse=True)
    is_new = np.append(True, ~(np.diff(distinct) <= 2e-13 * np.abs(distinct[1:])))
    return distinct[is_new][np.cumsum(is_new) - 1][which].reshape(values.shape)


def _normal_scores(values: NDArray[Any]) -> NDArray[np.float64]:
    _, which, ties = np.unique(values, return_inverse=True, return_counts=True)
    ranks = np.cumsum(ties) - (ties - 1) / 2
    return ndtri((ranks - 0.375) / (values.size + 0.25))[which].reshape(values.shape)


def _variances(values: NDArray[Any]) -> tuple[float, float]:
    draws = values.shape[1]
    within = values.var(axis=1, ddof=1).mean()
    between = values.mean(axis=1).var(ddof=1) if len(values) > 1 else 0.0
    return within, within * (draws - 1) / draws + between


def _rhat(values: NDArray[np.float64]) -> float:
    if np.ptp(values) == 0:
        return 1.0
    within, total = _variances(values)
    return float(np.sqrt(total / max(within, total / _RHAT_CEILING**2)))
