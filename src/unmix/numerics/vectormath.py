"""`exp`, `log` and `lgamma` without branches or library calls, so that loops over them vectorise."""

import math
from typing import Any

import numpy as np
from numba import types
from numba.extending import intrinsic

from unmix.numerics.compiling import exact

LANES = 8
"""Floats in the widest vector. Blocks of rows are padded to a multiple of it."""

LOG_2PI = math.log(2 * math.pi)
LOG_ROOT_2PI = LOG_2PI / 2

_LOG2_HIGH = 0.6931471803691238  # its low bits are zero, so whole multiples of it are exact
_LOG2_LOW = 1.9082149292705877e-10
_ROUNDER = 1.5 * 2.0**52  # adding it leaves the nearest whole number in the low bits
_SQRT_HALF_BITS = int(np.float64(math.sqrt(0.5)).view(np.int64))


@intrinsic
def _bits(typing_context: Any, value: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.bitcast(args[0], context.get_value_type(types.int64))

    return types.int64(types.float64), generate


@intrinsic
def _from_bits(typing_context: Any, value: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.bitcast(args[0], context.get_value_type(types.float64))

    return types.float64(types.int64), generate


@exact
def vexp(x: float) -> float:
    """exp(x), to a relative error of 1e-14. It is 0 below -700 and stops growing at 700."""
    clipped = min(max(x, -700.0), 700.0)
    rounded = clipped * (1 / math.log(2.0)) + _ROUNDER
    power = rounded - _ROUNDER
    r = (clipped - power * _LOG2_HIGH) - power * _LOG2_LOW
    r2 = r * r
    odd = 1 + r2 * (1 / 6 + r2 * (1 / 120 + r2 * (1 / 5040 + r2 * (1 / 362880 + r2 * (1 / 39916800)))))
    even = 1 + r2 * (1 / 2 + r2 * (1 / 24 + r2 * (1 / 720 + r2 * (1 / 40320 + r2 * (1 / 3628800)))))
    value = (even + r * odd) * _from_bits((_bits(rounded) + 1023) << 52)
    return 0.0 if x < -700.0 else value


@exact
def vlog(x: float) -> float:
    """log(x), to an absolute error of 1e-15 near 1, for finite x above 1e-307. It is finite at 0."""
    bits = _bits(x)
    power = (bits - _SQRT_HALF_BITS) >> 52
    mantissa = _from_bits(bits - (power << 52))
    s = (mantissa - 1) / (mantissa + 1)
    s2 = s * s
    s4 = s2 * s2
    even = 2 + s4 * (2 / 5 + s4 * (2 / 9 + s4 * (2 / 13 + s4 * (2 / 17))))
    odd = 2 / 3 + s4 * (2 / 7 + s4 * (2 / 11 + s4 * (2 / 15)))
    return np.int32(power) * math.log(2.0) + s * (even + s2 * odd)


@exact
def vlgamma(x: float) -> float:
    """To an absolute error of 1e-11 besides rounding, for x from 1e-300 to 1e35.

    It is Stirling's series at x + 8, brought back by the recurrence Gamma(x + 1) = x Gamma(x).
    """
    z, pair = x + 8, x * (x + 7)
    inverse = 1 / z
    square = inverse * inverse
    series = inverse * (1 / 12 - square * (1 / 360 - square * (1 / 1260 - square * (1 / 1680))))
    rising = pair * (pair + 6) * (pair + 10) * (pair + 12)  # x (x + 1) ... (x + 7)
    return (z - 0.5) * vlog(z) - z + LOG_ROOT_2PI + series - vlog(rising)
