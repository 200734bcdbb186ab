"""The family behind `kernel="auto"`: a standard normal z, passed through a smooth rising transfer function.

This is the latent variable model of Pati, Bhattacharya & Dunson (2011), with a transfer Q whose log slope
is a quadratic on each side of 0:

    log Q'(z) = skew z + h z^2,  with h = tanh(tail + sign(z) asymmetry) / 2.

The log density at Q(z) is -z^2 / 2 - log Q'(z), which is concave since h > -1/2, so there is one mode. With
every parameter 0 the law is normal, and with `skew` alone it is lognormal. As in Tukey's g-and-h laws, a
positive h gives a tail like a power. A negative h gives an edge, as of a gamma, beta or uniform law.

Q is tabulated at nine knots, and its inverse is their cubic Hermite interpolant. Past the last knot the log
slope goes on as a straight line that never falls, so that the density is positive everywhere.
"""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from unmix.families.interface import Kernel, Parameter
from unmix.families.normal import Normal, NormalWithErrors
from unmix.numerics.arrays import Array
from unmix.numerics.compiling import compiled, exact
from unmix.numerics.vectormath import LOG_ROOT_2PI, vexp, vlog

_STEP = 0.7  # between knots, in z
_LAST_KNOT = 4 * _STEP
_MOST_SKEW = 2.0
_LEAST_SLOPE = 0.05  # so that an edge is never a cliff, at which no sampler could mix
_LEAST_TAIL_RATE = 1e-4  # keeps a quotient from being 0 / 0
_STEEPEST = 2.0  # over the error; the most that a blended score's slope may be
_FURTHEST = 1e100
_KNOT_WEIGHTS = np.exp(-((_STEP * np.arange(5)) ** 2) / 2)
_KNOT_WEIGHTS /= 2 * _KNOT_WEIGHTS.sum() - _KNOT_WEIGHTS[0]
_KNOT_VARIANCE = float(2 * _KNOT_WEIGHTS @ (_STEP * np.arange(5)) ** 2)


@exact
def _cubic(first: float, last: float) -> Any:
    """The terms of the rising cubic from (0, 0) to (1, 1) with these slopes (Fritsch & Carlson 1980)."""
    first, last = min(first, 3.0), min(last, 3.0)
    return first, 3 - 2 * first - last, first + last - 2


@exact
def _slope(z: float, skew: float, h: float) -> float:
    return math.sqrt(_LEAST_SLOPE**2 + (1 - _LEAST_SLOPE**2) * vexp(2 * (skew + h * z) * z))


@exact
def _segment(start: float, slope: float, z: float, skew: float, h: float) -> Any:
    """From Q(z) and Q'(z): the segment up to the next knot, and Q and Q' there."""
    last = _slope(z + _STEP, skew, h)
    mean_slope = (slope + 4 * _slope(z + _STEP / 2, skew, h) + last) / 6  # Simpson's rule
    inverse = _cubic(mean_slope / slope, mean_slope / last)
    return (start, 1 / (_STEP * mean_slope), *inverse), start + _STEP * mean_slope, last


@exact
def _side(skew: float, h: float) -> Any:
    """The segments and the tail on one side of 0, and that side's share of the first two moments of Q."""
    first, one, slope = _segment(0.0, 1.0, 0.0, skew, h)
    second, two, slope = _segment(one, slope, _STEP, skew, h)
    third, three, slope = _segment(two, slope, 2 * _STEP, skew, h)
    fourth, four, slope = _segment(three, slope, 3 * _STEP, skew, h)
    rate = max(skew + 2 * h * _LAST_KNOT, _LEAST_TAIL_RATE)
    a, b, c, d = (
        _KNOT_WEIGHTS[1] * one,
        _KNOT_WEIGHTS[2] * two,
        _KNOT_WEIGHTS[3] * three,
        _KNOT_WEIGHTS[4] * four,
    )
    moments = a + b + c + d, a * one + b * two + c * three + d * four
    return (first, second, third, fourth, (four, 1 / slope, rate, 1 / rate, 0.0)), moments


@exact
def _transfer(skew: float, tail: float, asymmetry: float) -> Any:
    """The sides of Q above and below 0, and the mean and sd of Q over the knots."""
    skew = _MOST_SKEW * math.tanh(skew / _MOST_SKEW)
    above, (upper, upper_square) = _side(skew, math.tanh(tail + asymmetry) / 2)
    below, (lower, lower_square) = _side(-skew, math.tanh(tail - asymmetry) / 2)
    mean = upper - lower
    return above, below, mean, math.sqrt((upper_square + lower_square - mean * mean) / _KNOT_VARIANCE)


@exact
def _either(condition: bool, first: Any, second: Any) -> Any:
    """A choice between two segments, entry by entry, which vectorises."""
    return (
        first[0] if condition else second[0],
        first[1] if condition else second[1],
        first[2] if condition else second[2],
        first[3] if condition else second[3],
        first[4] if condition else second[4],
    )


@exact
def _within(distance: float, side: Any) -> Any:
    """The segment that holds this distance from Q(0), and how many come before it."""
    is_second, is_third, is_fourth = distance > side[1][0], distance > side[2][0], distance > side[3][0]
    segment = _either(is_third, _either(is_fourth, side[3], side[2]), _either(is_second, side[1], side[0]))
    return segment, (3.0 if is_fourth else 2.0) if is_third else (1.0 if is_second else 0.0)


@exact
def _inverse(q: float, above: Any, below: Any) -> Any:
    """The z at which Q(z) = q, and the derivative of z by q."""
    distance = abs(q)
    (upper, upper_before), (lower, lower_before) = _within(distance, above), _within(distance, below)
    start, inverse_width, a, b, c = _either(q > 0, upper, lower)
    end, last_slope, rate, inverse_rate, _ = _either(q > 0, above[4], below[4])
    t = min((distance - start) * inverse_width, 1.0)
    stretch = 1 + rate * last_slope * max(distance - end, 0.0)
    z = _STEP * ((upper_before if q > 0 else lower_before) + t * (a + t * (b + t * c)))
    z += vlog(stretch) * inverse_rate
    slope = last_slope / stretch if distance > end else _STEP * inverse_width * (a + t * (2 * b + 3 * t * c))
    return z if q > 0 else -z, slope


@exact
def _score(x: float, component: Any) -> Any:
    """The normal score of a value, and its derivative."""
    location, inverse_spread, (above, below, mean, sd) = component
    standard = min(max((x - location) * inverse_spread, -_FURTHEST), _FURTHEST)
    z, slope = _inverse(mean + sd * standard, above, below)
    return z, slope * sd * inverse_spread


@exact
def _steepest(transfer: Any) -> float:
    """The score's greatest slope for a spread of 1. The outer segments hold few rows, and count for less."""
    above, below, _, sd = transfer
    central = max(max(above[0][1], below[0][1]), max(above[1][1], below[1][1]))
    outer = max(max(above[2][1], below[2][1]) / 3, max(above[3][1], below[3][1]) / 10)
    return _STEP * sd * max(central, outer)


@exact
def _score_with_error(x: float, error: float, component: Any) -> Any:
    """An error widens a component and makes it more normal. Here the score is blended with a normal one, so
    that the skewness falls as it does in the convolution. That is exact for a normal component.

    A convolution's score rises no faster than 1 / error, so a sharp shape is given less of the blend.
    """
    location, inverse_spread, transfer = component
    true_share = 1 / math.sqrt(1 + (error * inverse_spread) ** 2)
    inverse_total, steepest = inverse_spread * true_share, _steepest(transfer)
    blend = min(true_share**3, (_STEEPEST / (error * inverse_total + 1e-100) - 1) / max(steepest - 1, 1e-9))
    z, slope = _score(x, (location, inverse_total, transfer))
    normal_slope = (1 - blend) * inverse_total
    return blend * z + normal_slope * (x - location), blend * slope + normal_slope


@dataclass(frozen=True)
class Transfer(Kernel):
    """The location and spread are about the mean and sd on the working scale.

    That scale is the values' own if `unit` is 0. Otherwise it is asinh((value - origin) / unit), which is
    a log scale for values well above `origin`, and holds any others too.
    """

    name = "auto"
    costs = (3.0, 5.0)
    parameters = (
        Parameter("skew", sd=0.3, scatter=0.3),
        Parameter("tail", sd=0.35, scatter=0.35),
        Parameter("asymmetry", sd=0.1, scatter=0.1),
    )
    origin: float = 0.0
    unit: float = 0.0

    @staticmethod
    def prepare(location: float, spread: float, shape: Any) -> Any:
        return location, 1 / spread, _transfer(shape[0], shape[1], shape[2])

    @staticmethod
    def log_density(x: float, side: float, component: Any) -> float:
        z, slope = _score(x, component)
        return vlog(slope) - z * z / 2 - LOG_ROOT_2PI

    @staticmethod
    def normal_score(x: float, side: float, component: Any) -> float:
        return _score(x, component)[0]

    @property
    def plain(self) -> Kernel:
        return Normal()

    def with_errors(self) -> Kernel:
        return TransferWithErrors(self.origin, self.unit)

    def to_working(self, values: Array) -> Array:
        return np.arcsinh((values - self.origin) / self.unit) if self.unit else values

    def from_working(self, working: Array) -> Array:
        return self.origin + self.unit * np.sinh(np.clip(working, -300, 300)) if self.unit else working

    def log_slope(self, working: Array) -> Array | float:
        return math.log(2 / self.unit) - np.logaddexp(working, -working) if self.unit else 0.0

    def describe(self, location: Array, spread: Array, *shape: Array) -> dict[str, Array]:
        return {"mean": location, "sd": spread}

    def sample(
        self, rng: np.random.Generator, location: Array, spread: Array, side: Array, *shape: Array
    ) -> Array:
        scores = rng.standard_normal((len(location), 1))
        return rng.normal(location + spread * quantiles(np.column_stack(shape), scores)[:, 0], side)


class TransferWithErrors(Transfer):
    @property
    def plain(self) -> Kernel:
        return NormalWithErrors()

    @staticmethod
    def log_density(x: float, side: float, component: Any) -> float:
        z, slope = _score_with_error(x, side, component)
        return vlog(slope) - z * z / 2 - LOG_ROOT_2PI

    @staticmethod
    def normal_score(x: float, side: float, component: Any) -> float:
        return _score_with_error(x, side, component)[0]


@compiled
def quantiles(shape: Array, scores: Array) -> Array:
    """Components x scores: the values at those normal scores, for a location of 0 and a spread of 1."""
    out = np.empty(scores.shape)
    for j in range(len(shape)):
        above, below, mean, sd = _transfer(shape[j, 0], shape[j, 1], shape[j, 2])
        for i in range(scores.shape[1]):
            side, z = above if scores[j, i] > 0 else below, abs(scores[j, i])
            if z < _LAST_KNOT:
                start, inverse_width, a, b, c = side[int(z / _STEP)]
                t = share = z / _STEP - int(z / _STEP)
                for _ in range(3):  # Newton's method
                    t -= (t * (a + t * (b + t * c)) - share) / (a + t * (2 * b + 3 * t * c))
                    t = min(max(t, 0.0), 1.0)
                distance = start + t / inverse_width
            else:
                end, last_slope, rate, inverse_rate, _ = side[4]
                distance = end + (vexp(rate * (z - _LAST_KNOT)) - 1) * inverse_rate / last_slope
            out[j, i] = (math.copysign(distance, scores[j, i]) - mean) / sd
    return out
