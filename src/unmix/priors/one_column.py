"""The prior on a one-column mixture, on the working scale, with its hyperparameters integrated out."""

import math
from dataclasses import dataclass, field
from typing import Annotated, Any

import numpy as np
from numpy.random import Generator
from scipy.special import gammaln

from unmix.numerics.arrays import Array
from unmix.numerics.compiling import inner
from unmix.numerics.records import Integers, TypedRecord
from unmix.numerics.vectormath import LOG_ROOT_2PI
from unmix.priors.on_k import MAX_COMPONENTS, KPrior
from unmix.priors.state import StateRecord, place

_WILD_SHARE = 0.1
LOG_SPREAD_LIMIT = 150.0

NORMAL_LOCATIONS, UNIFORM_MEANS, UNIFORM_PROBABILITIES = range(3)
KNOWN_SPREAD, SHARED_SPREAD, OWN_SPREADS = range(3)
_SCATTERS = 6


@dataclass(frozen=True)
class NormalLocations:
    """Locations are normal. With a `reach`, a tenth of the mass thins out as 1 / distance that far."""

    centre: float
    sd: float
    reach: float = 0.0


@dataclass(frozen=True)
class UniformMeans:
    """The mean, location + excess * spread**2, lies from `low` to `high` with density exp(rate * mean).

    That is uniform in the user's units when the working scale is their log. With `log_odds` the
    probability is uniform instead.
    """

    low: float
    high: float
    rate: float = 0.0
    excess: float = 0.0
    log_odds: bool = False


@dataclass(frozen=True)
class LogNormalSpreads:
    """Log spreads are normal about a common level, which is normal about `centre` with sd `sd`.

    How far they scatter about the level is one of six rising `scatters`, with probabilities `chances`.
    None passes `most`, which should lie far out in the tail.
    """

    centre: float
    sd: float = 1.5
    scatters: tuple[float, ...] = (0.1, 0.2, 0.4, 0.7, 1.3, 2.5)
    chances: tuple[float, ...] = (0.2, 0.2, 0.25, 0.22, 0.11, 0.02)
    most: float = LOG_SPREAD_LIMIT


@dataclass(frozen=True)
class GammaPrecisions:
    """Precisions are Gamma(shape, rate b), and b is Gamma(hyper_shape, hyper_rate)."""

    shape: float
    hyper_shape: float
    hyper_rate: float


@dataclass(frozen=True)
class Prior:
    """Weights are Dirichlet with `weight_concentration` (gamma) for each component.

    `spreads` is a law, or the spread itself if that is known. `known` holds a (location, spread) for
    each component that is always present, with None for a parameter that is learned. `location`
    fixes the location of all the others.
    """

    k: KPrior
    locations: NormalLocations | UniformMeans
    spreads: LogNormalSpreads | GammaPrecisions | float
    shared_spread: bool = False
    weight_concentration: float = 1.0
    known: tuple[tuple[float | None, float | None], ...] = field(default=())
    location: float | None = None

    def pack(self, packed: Any) -> None:
        """Fill in a `PriorRecord`."""
        self._pack_sizes(packed)
        self._pack_locations(packed)
        self._pack_spreads(packed)
        packed["known"] = len(self.known)
        packed["free_location"] = self.location is None
        packed["free_spread"] = True
        for j, (location, spread) in enumerate(self.known):
            packed["free_location"][j], packed["free_spread"][j] = location is None, spread is None

    def _pack_sizes(self, packed: Any) -> None:
        gamma, known = self.weight_concentration, len(self.known)
        k = np.arange(max(known, 1), MAX_COMPONENTS + 1)
        packed["concentration"] = gamma
        packed["log_size"] = -np.inf
        # The last term counts the labellings of the components that are exchangeable.
        packed["log_size"][k] = (
            self.k.log_pmf(1)[k] + gammaln(k * gamma) - k * gammaln(gamma) + gammaln(k - known + 1)
        )

    def _pack_locations(self, packed: Any) -> None:
        law = self.locations
        if isinstance(law, NormalLocations):
            packed["location_law"], packed["centre"], packed["sd"] = NORMAL_LOCATIONS, law.centre, law.sd
            packed["reach"] = law.reach
            packed["log_height"] = -math.log(law.sd) - LOG_ROOT_2PI
            if law.reach:
                packed["log_height"] += math.log(1 - _WILD_SHARE)
                packed["wild_height"] = _WILD_SHARE / (2 * law.sd * math.asinh(law.reach / law.sd))
            return
        packed["location_law"] = UNIFORM_PROBABILITIES if law.log_odds else UNIFORM_MEANS
        packed["low"], packed["high"], packed["rate"], packed["excess"] = (
            law.low,
            law.high,
            law.rate,
            law.excess,
        )
        if law.log_odds:
            mass = (math.tanh(law.high / 2) - math.tanh(law.low / 2)) / 2
        else:
            mass = -math.expm1(law.rate * (law.low - law.high)) / law.rate if law.rate else law.high - law.low
        packed["log_height"] = -math.log(mass)

    def _pack_spreads(self, packed: Any) -> None:
        law, count = self.spreads, np.arange(MAX_COMPONENTS + 1)[:, np.newaxis]
        packed["most_log_spread"] = getattr(law, "most", LOG_SPREAD_LIMIT)
        packed["spread_kind"] = SHARED_SPREAD if self.shared_spread else OWN_SPREADS
        if isinstance(law, GammaPrecisions):
            packed["shape"], packed["hyper_shape"], packed["hyper_rate"] = vars(law).values()
            packed["log_spread_height"] = (
                gammaln(count * law.shape + law.hyper_shape)
                - gammaln(law.hyper_shape)
                + law.hyper_shape * math.log(law.hyper_rate)
                + count * (math.log(2) - gammaln(law.shape))
            ).repeat(_SCATTERS)
        elif isinstance(law, LogNormalSpreads):
            variance = np.array(law.scatters) ** 2
            total = variance + count * law.sd**2
            packed["level"], packed["level_sd"] = law.centre, law.sd
            packed["scatter_precision"], packed["level_precision"] = 1 / variance, (count / total).ravel()
            packed["log_spread_height"] = (
                np.log(law.chances)
                - count * LOG_ROOT_2PI
                - ((count - 1) * np.log(variance) + np.log(total)) / 2
            ).ravel()
        else:
            packed["spread_kind"] = KNOWN_SPREAD


class PriorRecord(TypedRecord):
    log_size: Annotated[Array, MAX_COMPONENTS + 2]  # every term that depends on k alone
    concentration: float
    known: int
    free_location: Annotated[Integers, MAX_COMPONENTS]
    free_spread: Annotated[Integers, MAX_COMPONENTS]  # false only where a known component's is given
    location_law: int
    centre: float
    sd: float
    reach: float
    low: float
    high: float
    rate: float
    excess: float
    log_height: float
    wild_height: float
    spread_kind: int
    shape: float  # 0 unless precisions are gamma
    hyper_shape: float
    hyper_rate: float
    most_log_spread: float
    level: float
    level_sd: float
    scatter_precision: Annotated[Array, _SCATTERS]
    level_precision: Annotated[Array, (MAX_COMPONENTS + 1) * _SCATTERS]  # by number of spreads, then scatter
    log_spread_height: Annotated[Array, (MAX_COMPONENTS + 1) * _SCATTERS]


@inner
def log_prior(prior: PriorRecord, state: StateRecord) -> float:
    """The log density of a state, as a set of components, in weights, locations and log spreads."""
    total = prior.log_size[state.k]
    for j in range(state.k):
        if not (state.weight[j] > 1e-300 and state.log_spread[j] < prior.most_log_spread):
            return -math.inf
        if prior.concentration != 1:
            total += (prior.concentration - 1) * math.log(state.weight[j])
        if prior.free_location[j]:
            total += location_prior(prior, state.location[j], state.log_spread[j])[0]
    if prior.spread_kind != KNOWN_SPREAD:
        total += spread_prior(prior, state)[0]
    return total if total > -math.inf else -math.inf


@inner
def location_prior(prior: PriorRecord, location: float, log_spread: float) -> tuple[float, float, float]:
    """The log density of a location, its slope, and a precision that says how wide the law is there."""
    if prior.location_law == NORMAL_LOCATIONS:
        precision = 1 / prior.sd**2
        distance = location - prior.centre
        log_density = prior.log_height - distance * distance * precision / 2
        if abs(distance) < prior.reach:
            stretch = 1 + distance * distance * precision
            near, far = math.exp(log_density), prior.wild_height / math.sqrt(stretch)
            log_density, precision = math.log(near + far), precision * (near + far / stretch) / (near + far)
        return log_density, -distance * precision, precision
    mean = location + (prior.excess * math.exp(2 * log_spread) if prior.excess else 0.0)
    precision = 12 / (prior.high - prior.low) ** 2
    if not prior.low <= mean <= prior.high:
        return -math.inf, 0.0, precision
    if prior.location_law == UNIFORM_PROBABILITIES:
        odds = math.exp(-abs(mean))
        slope = math.copysign((1 - odds) / (1 + odds), -mean)
        return prior.log_height - abs(mean) - 2 * math.log(1 + odds), slope, precision + 0.3
    log_density = prior.log_height + (prior.rate * (mean - prior.high) if prior.rate else 0.0)
    return log_density, prior.rate, precision + prior.rate**2


@inner
def _spread_sums(prior: PriorRecord, state: StateRecord) -> tuple[int, float, float]:
    """How many log spreads are learned, their sum, and that of their squares or of their precisions."""
    shared = prior.spread_kind == SHARED_SPREAD
    count, first, second = 0, 0.0, 0.0
    for j in range(1 if shared else state.k):
        if shared or prior.free_spread[j]:
            value = state.shared_log_spread if shared else state.log_spread[j]
            count += 1
            first += value if value > -LOG_SPREAD_LIMIT else math.nan
            second += math.exp(-2 * value) if prior.shape else value * value
    return count, first, second


@inner
def spread_prior(prior: PriorRecord, state: StateRecord) -> tuple[float, float, float]:
    """The joint log density of the log spreads that are learned, and two numbers for `spread_slope`."""
    count, first, second = _spread_sums(prior, state)
    row = count * _SCATTERS
    if prior.shape:
        power, rate = count * prior.shape + prior.hyper_shape, prior.hyper_rate + second
        log_density = prior.log_spread_height[row] - 2 * prior.shape * first - power * math.log(rate)
        return log_density, 4 * prior.shape, power / rate
    mean = first / max(count, 1)
    squares, offset = second - first * mean, mean - prior.level
    widest = _scatter_term(prior, row, _SCATTERS - 1, squares, offset)
    density, precision, pull = 0.0, 0.0, 0.0
    for scatter in range(_SCATTERS):
        share = math.exp(_scatter_term(prior, row, scatter, squares, offset) - widest)
        density += share
        precision += share * prior.scatter_precision[scatter]
        pull += share * prior.level_precision[row + scatter]
    return widest + math.log(density), precision / density, mean - offset * pull / (precision * max(count, 1))


@inner
def draw_spread_law(prior: PriorRecord, state: StateRecord, rng: Generator) -> tuple[float, float]:
    """Draw the hyperparameters given the spreads. Returns the shape and rate of a precision's gamma law.

    For log-normal spreads it is the gamma law with the same mode and curvature in the log spread.
    """
    count, first, second = _spread_sums(prior, state)
    if prior.shape:
        return prior.shape, rng.standard_gamma(count * prior.shape + prior.hyper_shape) / (
            prior.hyper_rate + second
        )
    mean = first / max(count, 1)
    squares, offset = second - first * mean, mean - prior.level
    total, ticket, precision = spread_prior(prior, state)[0], rng.random(), 1.0
    for scatter in range(_SCATTERS):
        precision = prior.scatter_precision[scatter] if ticket >= 0 else precision
        ticket -= math.exp(_scatter_term(prior, count * _SCATTERS, scatter, squares, offset) - total)
    certainty = count * precision + 1 / prior.level_sd**2
    level = (
        prior.level + (count * precision * offset + rng.standard_normal() * math.sqrt(certainty)) / certainty
    )
    return precision / 4, precision / 4 * math.exp(2 * level)


@inner
def _scatter_term(prior: PriorRecord, row: int, scatter: int, squares: float, offset: float) -> float:
    quadratic = squares * prior.scatter_precision[scatter] + offset**2 * prior.level_precision[row + scatter]
    return prior.log_spread_height[row + scatter] - quadratic / 2


@inner
def spread_slope(prior: PriorRecord, log_spread: float, precision: float, anchor: float) -> float:
    """The slope of `spread_prior` in one log spread, from the last two numbers that it returned."""
    if prior.shape:
        return 2 * (anchor * math.exp(-2 * log_spread) - prior.shape)
    return precision * (anchor - log_spread)


@inner
def share_spread(prior: PriorRecord, state: StateRecord, log_spread: float) -> None:
    """Give the shared spread a new value in every component that has it."""
    state.shared_log_spread = log_spread
    for j in range(state.k):
        if prior.free_spread[j]:
            place(state, j, state.weight[j], state.location[j], log_spread)
