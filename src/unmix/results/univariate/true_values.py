"""The true value behind each noisy row: a measurement without its error, or a count's rate."""

import math
from typing import Any, NamedTuple

import numpy as np
from scipy.special import betainc, betaincinv, gammainc, gammaincinv

from unmix.families.beta_binomial import BetaBinomial
from unmix.families.interface import Link, finite_exp
from unmix.families.negative_binomial import NegativeBinomial
from unmix.numerics.arrays import Array
from unmix.numerics.compiling import compiled, inner
from unmix.numerics.convolution import true_value_mode
from unmix.numerics.tails import normal_log_odds
from unmix.numerics.vectormath import vexp
from unmix.priors.fixed import Fixed
from unmix.results.univariate.mixtures import Mixtures, responsibilities

_NEGLIGIBLE = 1e-9
_CLOSE = 1e-6  # in probability
_SAMPLED, _BISECTIONS, _TINY = 50, 14, 1e-30


class TrueValues(NamedTuple):
    """Each row's posterior mean and central interval. `known` is rows x known components: its chance of
    belonging to each. `lfsr` is its local false sign rate (Stephens 2017): the lesser of the chances that
    the true value is at least 0 and at most 0. All are averaged over k."""

    mean: Array
    lower: Array
    upper: Array
    lfsr: Array
    known: Array


def true_values(
    fixed: Fixed, mixtures: Mixtures, levels: list[float], start: Array, width: Array, side: Array
) -> TrueValues:
    """For rows as `Stratum` has them. A continuous row gets a true value only if it is exact."""
    kernel, draws = fixed.kernel, len(mixtures.weight)
    held = mixtures.weight > 0
    location, spread = mixtures.location[held], mixtures.spread[held]
    zero = 0.0 if kernel.on_log_scale else float(kernel.to_working(np.zeros(())))
    figures, known = np.full((len(start), 4), np.nan), np.empty((len(start), len(fixed.known)))
    for rows, shares in responsibilities(kernel, mixtures, start, width, side):
        known[rows] = shares[:, : len(fixed.known)].mean(axis=0).T
        chances = np.ascontiguousarray(shares[held].T)
        chances /= draws
        if kernel.link == Link.SHIFT:
            _denoise(
                start[rows] - zero,
                side[rows],
                chances,
                location - zero,
                spread,
                kernel.on_log_scale,
                kernel.error_scale,
                levels[0],
                levels[1],
                figures[rows],
            )
        elif isinstance(kernel, NegativeBinomial | BetaBinomial):
            described = fixed.describe(*(array[held] for array in mixtures.parameters))
            figures[rows, :3] = _own_rates(kernel.link, start[rows], side[rows], chances, described, levels)
            figures[np.arange(len(start))[rows][width[rows] != 0]] = np.nan
        else:
            means = fixed.describe(*(array[held] for array in mixtures.parameters))["mean"]
            order = np.argsort(means)
            below = np.cumsum(chances[:, order], axis=1)
            ends = [means[order][np.minimum((below < p).sum(axis=1), len(means) - 1)] for p in levels]
            figures[rows, :3] = np.transpose([chances @ means, *ends])
    if kernel.link == Link.SHIFT:
        figures[width != 0] = np.nan
        if kernel.on_log_scale:
            figures[:, 1:3] = finite_exp(figures[:, 1:3])
        else:  # if the scale was learned, the mean is that on the scale
            figures[:, :3] = kernel.from_working(zero + figures[:, :3])
    return TrueValues(figures[:, 0], figures[:, 1], figures[:, 2], figures[:, 3], known)


def _own_rates(
    link: Link, x: Array, side: Array, chances: Array, described: dict[str, Array], levels: list[float]
) -> Array:
    """Rows x 3: the mean and two quantiles of each row's own rate or probability, under overdispersion.

    Given its component, that has the conjugate gamma or beta law. The quantiles are those of a systematic
    sample of the row's components, by bisection on the log scale.
    """
    order = np.argsort(described["mean"])
    mean, dispersion, chances = described["mean"][order], described["dispersion"][order], chances[:, order]
    x, side, is_rate = x[:, np.newaxis], side[:, np.newaxis], link == Link.LOG_RATE
    if is_rate:
        a, b = 1 / dispersion + x, 1 / (dispersion * mean) + side
    else:
        size = 1 / dispersion - 1
        a, b = size * mean + x, size * (1 - mean) + np.maximum(side - x, 0)
    figures = [(chances * a / (b if is_rate else a + b)).sum(axis=1)]
    shares = (np.arange(_SAMPLED) + 0.5) / _SAMPLED
    chosen = np.array([np.searchsorted(below, shares * below[-1]) for below in chances.cumsum(axis=1)])
    a, b = (np.maximum(np.take_along_axis(each, chosen, axis=1), _TINY) for each in (a, b))
    for level in levels:
        own = np.maximum(gammaincinv(a, level) / b if is_rate else betaincinv(a, b, level), _TINY)
        low, high = own.min(axis=1, keepdims=True), own.max(axis=1, keepdims=True)
        for _ in range(_BISECTIONS):
            at = np.sqrt(low * high)
            below = (gammainc(a, b * at) if is_rate else betainc(a, b, at)).mean(axis=1, keepdims=True)
            low, high = np.where(below < level, at, low), np.where(below < level, high, at)
        figures.append(np.sqrt(low * high)[:, 0])
    return np.transpose(figures)


@compiled
def _denoise(
    x: Array,
    error: Array,
    chances: Array,
    location: Array,
    spread: Array,
    on_log_scale: bool,
    error_scale: float,
    low_level: float,
    high_level: float,
    out: Array,
) -> None:
    """Given its component, a row's true value is normal. Write the mean, two quantiles and the lfsr.

    With an `error_scale` the errors add to the values and not to their logs, and that is Laplace's
    approximation.
    """
    parts = np.empty((3, len(location)))
    chance, centre, sd = parts[0], parts[1], parts[2]
    for i in range(len(x)):
        count, mean = 0, 0.0
        for j in range(len(location)):
            if chances[i, j] > _NEGLIGIBLE:
                trust = spread[j] ** 2 / (spread[j] ** 2 + error[i] ** 2)
                chance[count], sd[count] = chances[i, j], error[i] * math.sqrt(trust)
                centre[count] = x[i] if trust == 1 else location[j] + trust * (x[i] - location[j])
                if error_scale and 0 < trust < 1:
                    log_error = math.log(error[i] * error_scale)
                    z, z_sd = true_value_mode(x[i] - log_error, location[j] - log_error, spread[j])
                    centre[count], sd[count] = location[j] + spread[j] * z, spread[j] * z_sd
                count += 1
        for j in range(count):
            mean += chance[j] * (vexp(centre[j] + sd[j] ** 2 / 2) if on_log_scale else centre[j])
        out[i, 0] = mean
        out[i, 1] = _quantile(chance, centre, sd, count, low_level)
        out[i, 2] = _quantile(chance, centre, sd, count, high_level)
        out[i, 3] = _false_sign_rate(chance, centre, sd, count)


@inner
def _false_sign_rate(chance: Any, centre: Any, sd: Any, count: int) -> float:
    """An atom at 0 counts on both sides, since either sign would be wrong for it."""
    at_most, at_least = 0.0, 0.0
    for j in range(count):
        if sd[j] == 0:
            at_most += chance[j] * (centre[j] <= 0)
            at_least += chance[j] * (centre[j] >= 0)
        else:
            log_odds = normal_log_odds(min(max(centre[j] / sd[j], -37.0), 37.0))
            at_most += chance[j] / (1 + vexp(log_odds))
            at_least += chance[j] / (1 + vexp(-log_odds))
    return min(at_most, at_least, 1.0)


@inner
def _quantile(chance: Any, centre: Any, sd: Any, count: int, level: float) -> float:
    """Newton's method on the log odds, kept within a bracket. A part with an sd of 0 is an atom."""
    low, high, heaviest = math.inf, -math.inf, 0
    for j in range(count):
        low, high = min(low, centre[j] - 8 * sd[j]), max(high, centre[j] + 8 * sd[j])
        heaviest = j if chance[j] > chance[heaviest] else heaviest
    target = math.log(level / (1 - level))
    at, least_gap = centre[heaviest] + 0.55 * target * sd[heaviest], 1e-7 * (high - low)
    for _ in range(60):
        below, density, atom = 0.0, 0.0, 0.0
        for j in range(count):
            inverse = 1 / max(sd[j], 1e-200)
            z = min(max((at - centre[j]) * inverse, -40.0), 40.0)
            below += chance[j] / (1 + vexp(-normal_log_odds(z)))
            density += chance[j] * inverse * vexp(-z * z / 2) * (sd[j] > 0)
            atom += chance[j] * ((sd[j] == 0) & (z == 0))
        if abs(below - level) <= _CLOSE + atom / 2:
            return at
        low, high = (at, high) if below < level else (low, at)
        if high - low <= least_gap:
            break
        rest = below * (1 - below)
        at += (target - math.log(below**2 / rest)) * rest * math.sqrt(2 * math.pi) / density
        at = at if low < at < high else (low + high) / 2
    for j in range(count):
        if sd[j] == 0 and low <= centre[j] <= high:
            return centre[j]
    return at
