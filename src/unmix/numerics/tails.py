"""Distribution functions as log odds, log P(X <= x) - log P(X > x), which no tail can underflow.

The series and continued fractions are 6.5.29, 6.5.31 and 26.5.8 of Abramowitz & Stegun. They need
about sqrt(shape) terms, so large shapes use the saddlepoint score r + log(u / r) / r instead.
"""

import math
from typing import Any

import numpy as np
from numpy.polynomial import chebyshev
from scipy.special import erfcx

from unmix.numerics.compiling import exact, inner
from unmix.numerics.vectormath import vexp, vlog

_LARGE_SHAPE = 1000.0  # from here the saddlepoint errs by under 1e-6
_MOST_TERMS = 2000
_CLOSE = 1e-15
_FURTHEST_LOG_TAIL = 690.0


def _tail_remainder(s: Any) -> Any:
    t = (s + 1) / 2
    return np.log(erfcx(4 * (1 / t - 1) / math.sqrt(2)) / (2 * t))


# With t = 4 / (4 + z), log(P(Z > z) exp(z^2 / 2) / t) is smooth on 0 <= t <= 1; this fits it to 2e-13.
_TAIL_SERIES = chebyshev.cheb2poly(chebyshev.chebinterpolate(_tail_remainder, 19))


@exact
def _normal_tail_terms(z: float) -> Any:
    """t and an exponent, where P(Z > |z|) is t exp(exponent)."""
    t = 4 / (4 + abs(z))
    s = 2 * t - 1
    even, odd = 0.0, 0.0
    for pair in range(9, -1, -1):
        even = even * (s * s) + _TAIL_SERIES[2 * pair]
        odd = odd * (s * s) + _TAIL_SERIES[2 * pair + 1]
    return t, even + s * odd - z * z / 2


@exact
def normal_log_odds(z: float) -> float:
    t, exponent = _normal_tail_terms(z)
    odds = vlog((1 - t * vexp(exponent)) / t) - exponent
    return odds if z > 0 else -odds


@exact
def tail_of_odds(log_odds: float) -> float:
    """The probability of the smaller tail, which is negative if that is the upper one. It is never 0."""
    ratio = vexp(-min(abs(log_odds), _FURTHEST_LOG_TAIL))
    return (-ratio if log_odds > 0 else ratio) / (1 + ratio)


@exact
def normal_tail(z: float) -> float:
    """`tail_of_odds(normal_log_odds(z))`, in a third of the time."""
    t, exponent = _normal_tail_terms(z)
    tail = max(t * vexp(exponent), math.exp(-_FURTHEST_LOG_TAIL))
    return -tail if z > 0 else tail


@exact
def tame_exp(z: float) -> float:
    """exp(z), continued as a straight line from 2e17, so that sums over far points stay finite."""
    return vexp(min(z, 40.0)) * (1 + max(z - 40.0, 0.0))


@exact
def exp_remainder(z: float) -> float:
    """tame_exp(z) - 1 - z, without cancellation near 0."""
    near = z * z * (1 / 2 + z * (1 / 6 + z * (1 / 24 + z * (1 / 120 + z * (1 / 720 + z / 5040)))))
    return near if abs(z) < 0.03 else tame_exp(z) - 1 - z


@exact
def odds_of(log_probability: float) -> float:
    return log_probability - vlog(max(1 - vexp(log_probability), 1e-17))


@inner
def gamma_log_height(shape: float) -> float:
    """The log density at its mode of the log of a gamma variable."""
    if shape < 100:
        return shape * (vlog(shape) - 1) - math.lgamma(shape)
    return vlog(shape / (2 * math.pi)) / 2 - (1 / 12 - 1 / (360 * shape * shape)) / shape  # Stirling


@inner
def gamma_log_odds(shape: float, log_height: float, z: float) -> float:
    """For a gamma variable at exp(z) times its mean. `log_height` is from `gamma_log_height`."""
    remainder = exp_remainder(z)
    if shape > _LARGE_SHAPE:
        root = math.sqrt(shape)
        r = math.copysign(root * math.sqrt(2 * remainder), z)
        shift = (1 / 3 + z / 36) / root if abs(z) < 1e-3 else vlog(root * (remainder + z) / r) / r
        return normal_log_odds(r + shift)
    x, log_density = shape * tame_exp(z), log_height - shape * remainder
    if x < shape + 3:
        term = total = 1 / shape
        for n in range(1, _MOST_TERMS):
            term *= x / (shape + n)
            total += term
            if term < _CLOSE * total:
                break
        return odds_of(log_density + vlog(total))
    b = x + 1 - shape
    c, d = math.inf, 1 / b
    total = d
    for n in range(1, _MOST_TERMS):  # Lentz's method
        a, b = n * (shape - n), b + 2
        c, d = b + a / c, 1 / (b + a * d)
        total *= c * d
        if abs(c * d - 1) < _CLOSE:
            break
    return -odds_of(log_density + vlog(total))


@exact
def log_beta(a: float, b: float) -> float:
    return math.lgamma(a) + math.lgamma(b) - math.lgamma(a + b)


@inner
def beta_log_odds(a: float, b: float, log_norm: float, log_p: float, log_q: float) -> float:
    """For a beta variable at p = 1 - q. `log_norm` is `log_beta(a, b)`."""
    if min(a, b) > _LARGE_SHAPE:
        over, under = log_p - vlog(a / (a + b)), log_q - vlog(b / (a + b))
        root, half_square = math.sqrt(a * b / (a + b)), a * exp_remainder(over) + b * exp_remainder(under)
        r = math.copysign(math.sqrt(2 * half_square), over - under)
        u = root * (exp_remainder(over) + over - exp_remainder(under) - under)
        return normal_log_odds(r + ((b - a) / (3 * (a + b) * root) if abs(r) < 1e-3 else vlog(u / r) / r))
    log_front, p, sign = a * log_p + b * log_q - log_norm, vexp(log_p), 1.0
    if p > (a + 1) / (a + b + 2):
        a, b, p, sign = b, a, vexp(log_q), -1.0
    c, d = 1.0, 1 / (1 - (a + b) * p / (a + 1))
    total = d
    for m in range(1, _MOST_TERMS):
        even = m * (b - m) * p / ((a + 2 * m - 1) * (a + 2 * m))
        c, d = 1 + even / c, 1 / (1 + even * d)
        total *= c * d
        odd = -(a + m) * (a + b + m) * p / ((a + 2 * m) * (a + 2 * m + 1))
        c, d = 1 + odd / c, 1 / (1 + odd * d)
        total *= c * d
        if abs(c * d - 1) < _CLOSE:
            break
    return sign * odds_of(log_front + vlog(total / a))
