"""Priors on the number of components."""

import math
import numbers
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

MAX_COMPONENTS = 64
"""No mixture has more components. Every prior on k is cut off here."""

_OHN_LIN_FAMILIES = ("geometric", "poisson", "binomial", "spike-and-slab")
_LEAST_COST = 1e-250
_FORMS = (
    "poisson:L[,Q[,M]], geometric:P, binomial:M,P, uniform:M, ohn-lin, ohn-lin:FAMILY,a,A[,KMAX], dp:C or "
    "dp:ohn-lin"
)
_TAIL_FROM = 7  # components; a Poisson law's geometric tail starts here
_RATE_FALLS_FROM = 1000  # rows
_ROWS_PER_NAT = 250  # in the default's tail, a further component costs one nat for every so many rows
_HEAVIEST_TAIL = 0.5
_RATIO_TO_GROUPS = 0.7  # times the rate


@dataclass(frozen=True)
class KPrior:
    """A law for k, from a `family` and its `parameters` in the order of the text form.

    `KPrior("poisson", (2,))` is `"poisson:2"`. The family `fixed` holds k at one value, and `dp` is a
    Dirichlet process, for which k is the number of clusters among the rows. `falling:Q` is the
    geometric law with P = 1 - Q, for a Q so small that the subtraction would lose it. `poisson:L,Q`
    has a geometric tail: from k = 7 on, P(k + 1) / P(k) is never below Q. With `poisson:L,Q,M`, that holds
    only until k = M.
    """

    family: str
    parameters: tuple[float, ...]

    def __post_init__(self) -> None:
        object.__setattr__(self, "parameters", tuple(float(value) for value in self.parameters))
        size = f"a whole number from 1 to {MAX_COMPONENTS}"
        match self.family, self.parameters:
            case "poisson" | "dp", [rate]:
                valid, rule = 0 < rate < math.inf, "a positive number"
            case "poisson", [rate, ratio, *end] if len(end) <= 1:
                valid = 0 < rate < math.inf and 0 < ratio < 1 and all(map(_is_size, end))
                rule = f"a positive number, then one under 1, and perhaps {size}"
            case "geometric", [p]:
                valid, rule = 0 < p <= 1, "a probability above 0"
            case "falling", [ratio]:
                valid, rule = 0 < ratio < 1, "a number between 0 and 1"
            case "binomial", [most, p]:
                valid, rule = _is_size(most) and 0 < p < 1, f"{size}, then a probability between 0 and 1"
            case "uniform" | "fixed", [most]:
                valid, rule = _is_size(most), size
            case _:
                raise ValueError(f"'{self}' is not a prior on k. Use {_FORMS}.")
        if not valid:
            raise ValueError(f"The prior on k '{self}' needs {rule} after the colon.")

    def __str__(self) -> str:
        return f"{self.family}:{_written(self.parameters)}"

    @property
    def label(self) -> str:
        """The text form, rounded for reading."""
        return f"{self.family}:{','.join(f'{value:.4g}' for value in self.parameters)}"

    @property
    def is_dirichlet_process(self) -> bool:
        return self.family == "dp"

    def log_pmf(self, n: float) -> NDArray[np.float64]:
        """log P(k) at index k, for k = 0..MAX_COMPONENTS. Only a Dirichlet process depends on `n` rows."""
        k = np.arange(1, MAX_COMPONENTS + 1)
        log_factorial = np.concatenate([[0.0], np.cumsum(np.log(k))])
        first = self.parameters[0]
        log_p = np.full(MAX_COMPONENTS + 1, -np.inf)
        if self.family == "poisson":
            log_ratios = math.log(first) - np.log(k[:-1])
            if len(self.parameters) > 1:
                ratio, end = (*self.parameters, MAX_COMPONENTS)[1:3]
                tail = slice(_TAIL_FROM - 1, int(end) - 1)
                log_ratios[tail] = log_ratios[tail].clip(math.log(ratio))
            log_p[1:] = np.cumsum([0, *log_ratios])
        elif self.family == "geometric" and first < 1:
            log_p[1:] = (k - 1) * math.log1p(-first)
        elif self.family == "falling":
            log_p[1:] = (k - 1) * math.log(first)
        elif self.family == "binomial":
            k, p = k[: int(first)], self.parameters[1]
            log_p[k] = (k - 1) * math.log(p / (1 - p)) - log_factorial[k - 1] - log_factorial[int(first) - k]
        elif self.family == "uniform":
            log_p[1 : int(first) + 1] = 0.0
        elif self.family == "dp":
            log_p[1:] = _log_cluster_odds(first, round(n))
        else:  # fixed, or geometric:1
            log_p[int(first)] = 0.0
        return log_p - np.logaddexp.reduce(log_p)


@dataclass(frozen=True)
class OhnLinPrior:
    """A prior on k that tightens with n: Examples 1 to 4 of Ohn & Lin (2020).

    Each further component costs about q = scale * exp(-severity * most * log n), where the paper writes
    a, A and k-bar. By default `most` is log n / log log n, rounded up. By `family`, k is

    - "geometric": geometric with success probability 1 - q;
    - "poisson": 1 + Poisson(q);
    - "binomial" or "spike-and-slab": 1 + Binomial(most - 1, q).
    """

    family: str = "poisson"
    scale: float = 1.0
    severity: float = 0.25
    most: int | None = None

    def __post_init__(self) -> None:
        if self.family not in _OHN_LIN_FAMILIES:
            raise ValueError(
                f"The family must be one of {', '.join(_OHN_LIN_FAMILIES)}, not {self.family!r}."
            )
        for name, value in (("scale (a)", self.scale), ("severity (A)", self.severity)):
            if not (isinstance(value, numbers.Real) and 0 < value < math.inf):
                raise ValueError(f"The prior's {name} must be a positive number, not {value!r}.")
        if not (self.most is None or (isinstance(self.most, numbers.Real) and _is_size(float(self.most)))):
            raise ValueError(f"The prior's most (KMAX) must be a whole number from 1 to {MAX_COMPONENTS}.")

    def __str__(self) -> str:
        given = [self.scale, self.severity, *([] if self.most is None else [self.most])]
        return f"ohn-lin:{self.family},{_written(given)}"

    def at(self, n: float) -> KPrior:
        """The law for `n` rows."""
        log_n = math.log(max(n, 16))  # log n / log log n is least near 16, and has a pole below
        most = self.most or math.ceil(log_n / math.log(log_n))
        q = math.exp(math.log(self.scale) - self.severity * most * math.log(n))
        if q < _LEAST_COST:
            raise ValueError(f"With {n:,} rows, '{self}' costs over 1e250 for each component. Lower A.")
        if self.family == "poisson":
            return KPrior("poisson", (q,))
        if q >= 1:
            raise ValueError(f"With {n:,} rows, '{self}' has a probability of {q:.3g}. Lower a, or raise A.")
        return KPrior("falling", (q,)) if self.family == "geometric" else KPrior("binomial", (most, q))


PriorOnK = str | KPrior | OhnLinPrior


def _written(values: Iterable[float]) -> str:
    return ",".join(repr(float(value)).removesuffix(".0") for value in values)


def _is_size(value: float) -> bool:
    return value.is_integer() and 1 <= value <= MAX_COMPONENTS


def _log_cluster_odds(concentration: float, n: int) -> NDArray[np.float64]:
    """Unnormalised log P(1, 2, ... clusters): row i + 1 opens a cluster with odds concentration / i."""
    singly = min(n, 4096)
    odds = np.zeros(MAX_COMPONENTS)
    odds[0] = 1.0
    for i in range(1, singly):
        odds[1:] += odds[:-1] * (concentration / i)
        odds /= odds.max()
    if n > singly:  # later rows open clusters so seldom that their total is Poisson
        rate = concentration * math.log((n - 0.5) / (singly - 0.5))
        later = np.cumprod(np.concatenate([[1.0], rate / np.arange(1, MAX_COMPONENTS)]))
        odds = np.convolve(odds, later)[:MAX_COMPONENTS]
    with np.errstate(divide="ignore"):
        return np.log(odds)


def parse_k_prior(prior: PriorOnK, n: float) -> KPrior:
    """The prior that `prior` names for a sample of `n` rows."""
    if isinstance(prior, KPrior):
        return prior
    text = str(prior).strip().lower()
    if text == "ohn-lin":
        return KPrior("poisson", (1 / n,))
    if text == "dp:ohn-lin":
        return KPrior("dp", (1 / (n * math.log(max(n, 2))),))
    family, _, rest = text.partition(":")
    words = [word.strip() for word in rest.split(",")]
    is_general = family == "ohn-lin" and len(words) in (3, 4)
    try:
        values: list[Any] = [float(word) for word in words[is_general:]]
    except ValueError:
        raise ValueError(f"'{prior}' is not a prior on k. Use {_FORMS}.") from None
    return OhnLinPrior(words[0], *values).at(n) if is_general else KPrior(family, tuple(values))


def default_k_prior(n: float, groups: int | None = None, seen: float = 1.0) -> KPrior:
    """The default for `n` rows. docs/benchmarks.md has the evidence for it.

    k - 1 is Poisson, and past a thousand rows its rate falls like 1 / n, as in Ohn & Lin (2020). No row can
    speak against a component that censoring or truncation hides, so the rate is also cut to the share of
    the population's range that can be `seen`.

    A Poisson law charges log k for the k-th component, which a plain group of ten rows cannot pay. But a
    heavier tail also admits spare components. So the law is geometric only as far as the number of `groups`
    that the rows may fall into. If that is not known, it has a geometric tail that lightens as n grows.
    """
    rate = min(1.0, _RATE_FALLS_FROM / n) * seen
    if groups is not None:
        return KPrior("poisson", (rate, _RATIO_TO_GROUPS * rate, groups) if groups > _TAIL_FROM else (rate,))
    tail = round(min(_HEAVIEST_TAIL, math.exp(-n / _ROWS_PER_NAT)), 2)
    return KPrior("poisson", (rate, tail) if tail > rate / (MAX_COMPONENTS - 1) else (rate,))


def choose_k_prior(prior_k: PriorOnK | None, k: int | None, n: float) -> KPrior:
    """The prior that the arguments `prior_k` and `k` ask for, or else the default for `n` rows."""
    if k is None:
        return default_k_prior(n) if prior_k is None else parse_k_prior(prior_k, n)
    if prior_k is not None:
        raise ValueError("k fixes the number of components, so prior_k has no meaning. Give one of them.")
    if isinstance(k, bool | str) or not _is_size(float(k)):
        raise ValueError(f"k must be a whole number from 1 to {MAX_COMPONENTS}, not {k!r}.")
    return KPrior("fixed", (k,))
