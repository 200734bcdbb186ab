"""Rank-normalised R-hat and effective sample size (Vehtari et al. 2021, Bayesian Analysis 16, 667)."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import ndtri

RHAT_LIMIT = 1.01
TAIL_SHARE = 0.4
"""Of the target for the bulk, that the tails must reach: 400 by default, as Vehtari et al. advise."""
TIME_LIMIT, INTERRUPTED = "time limit", "interrupt"
_TAILS = (0.05, 0.95)
_ROUNDING = 2e-13  # values that differ by less than this share are ties
_RHAT_CEILING = 99.0  # chains stuck at different values have an infinite R-hat, which JSON cannot hold


@dataclass(frozen=True)
class Diagnostics:
    """Effective draws and R-hat of each watched quantity, and whether all met their targets.

    `stopped` is "time limit" or "interrupt" if the run was cut short, and then it has not converged.
    """

    ess_of: dict[str, float]
    rhat_of: dict[str, float]
    target_ess: float
    chains: int
    draws: int
    tail_ess_of: dict[str, float] = field(default_factory=dict)
    stopped: str | None = None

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
    def tail_ess(self) -> float | None:
        return min(self.tail_ess_of.values(), default=None)

    @property
    def shortfall(self) -> float:
        """The factor by which the effective draws, in the bulk or in the tails, fall short of the target."""
        return self.target_ess / min(self.ess, (self.tail_ess or np.inf) / TAIL_SHARE)

    @property
    def converged(self) -> bool:
        return self.shortfall <= 1 and self.rhat < RHAT_LIMIT and not self.stopped

    @property
    def verdict(self) -> str:
        causes = {None: "", TIME_LIMIT: " (stopped at the time limit)", INTERRUPTED: " (interrupted)"}
        return "Converged" if self.converged else f"DID NOT CONVERGE{causes[self.stopped]}"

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
        wanted = f"{self.target_ess:,.0f}, and under {RHAT_LIMIT}"
        lacking = self.ess_of
        if self.ess >= self.target_ess and self.shortfall > 1:
            figures += f", but only {self.tail_ess:,.0f} in the tails"
            wanted, lacking = f"{TAIL_SHARE * self.target_ess:,.0f}", self.tail_ess_of
        slowest = min(lacking, key=lacking.__getitem__).replace("_", " ")
        advice = {
            None: "Raise effort to let it run longer, or simplify the model.",
            TIME_LIMIT: "Raise time_limit to let it run longer.",
            INTERRUPTED: "These are the draws that had been made.",
        }
        return f"{self.verdict}: {figures} (wanted {wanted}); slowest: {slowest}. {advice[self.stopped]}"


def diagnose(watched: Mapping[str, NDArray[Any]], target_ess: float) -> Diagnostics:
    """Diagnostics for named arrays of chains x draws."""
    ranked = {name: _Ranked.of(values) for name, values in watched.items()}
    figures = {name: each.ess_and_rhat() for name, each in ranked.items()}
    chains, draws = next(iter(watched.values())).shape
    return Diagnostics(
        {name: ess for name, (ess, _) in figures.items()},
        {name: rhat for name, (_, rhat) in figures.items()},
        target_ess,
        chains,
        draws,
        {name: each.tail_ess() for name, each in ranked.items()},
    )


def ess_and_rhat(values: NDArray[Any]) -> tuple[float, float]:
    """Bulk effective sample size, and the larger of the bulk and folded R-hat, of chains x draws.

    A quantity that has one value in every draw of every chain counts as independent draws.
    """
    return _Ranked.of(values).ess_and_rhat()


def tail_ess(values: NDArray[Any]) -> float:
    """The lesser of the effective sample sizes for the 5% and 95% points, of chains x draws."""
    return _Ranked.of(values).tail_ess()


class _Ranked(NamedTuple):
    """The distinct values in order, how many draws have each, and which of them each draw is."""

    distinct: NDArray[Any]
    ties: NDArray[Any]
    which: NDArray[np.intp]

    @classmethod
    def of(cls, values: NDArray[Any]) -> "_Ranked":
        """Each chain counts as two, so that a trend is a disagreement.

        Values that differ only by rounding, which each chain does in its own way, count as one.
        """
        half = values.shape[1] // 2
        halves = np.concatenate([values[:, :half], values[:, -half:]])
        order = np.argsort(halves, axis=None)
        ordered, which = halves.ravel()[order], np.empty(halves.size, np.intp)
        is_new = np.append(True, ~np.isclose(ordered[:-1], ordered[1:], rtol=_ROUNDING, atol=0))
        which[order] = np.cumsum(is_new) - 1
        return cls(ordered[is_new], np.bincount(which), which.reshape(halves.shape))

    def at(self, *ranks: int) -> NDArray[np.intp]:
        """Which value has each of these ranks, from 0."""
        return np.searchsorted(np.cumsum(self.ties), ranks, "right")

    def ess_and_rhat(self) -> tuple[float, float]:
        size = self.which.size
        median = self.distinct[self.at((size - 1) // 2, size // 2)].mean()
        _, fold = np.unique(np.abs(self.distinct - median), return_inverse=True)
        bulk = _normal_scores(self.ties)[self.which]
        folded = _normal_scores(np.bincount(fold, self.ties))[fold][self.which]
        return effective_draws(bulk), max(_rhat(bulk), _rhat(folded))

    def tail_ess(self) -> float:
        ends = self.at(*(int(share * (self.which.size - 1)) for share in _TAILS))
        return min(effective_draws((self.which <= end).astype(float)) for end in ends)


def effective_draws(values: NDArray[Any]) -> float:
    """Effective sample size for the mean of chains x draws, by Geyer's initial monotone sequence."""
    draws = values.shape[1]
    if np.ptp(values) == 0:
        return float(values.size)
    within, total = _variances(values)
    unit = 1 << max(draws.bit_length() - 2, 0)
    length = unit * -(-2 * draws // unit)  # at least twice the draws, with only small prime factors
    spectrum = np.fft.rfft(values - values.mean(axis=1, keepdims=True), length)
    power = (spectrum.real**2 + spectrum.imag**2).mean(axis=0)
    correlation = 1 - (within - np.fft.irfft(power, length)[:draws] / draws) / total
    correlation[0] = 1.0
    pairs = correlation[: draws - draws % 2].reshape(-1, 2).sum(axis=1)
    time = 2 * np.minimum.accumulate(np.maximum(pairs, 0)).sum() - 1
    return float(values.size / max(time, 1 / np.log10(values.size)))


def _normal_scores(ties: NDArray[Any]) -> NDArray[np.float64]:
    """Blom's scores of values in order that occur this often."""
    ends = np.cumsum(ties)
    return ndtri((ends - (ties - 1) / 2 - 0.375) / (ends[-1] + 0.25))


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
