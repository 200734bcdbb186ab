"""The law of x = exp(t) + e, where t and e are normal: a lognormal true value with an additive error.

Each integral is a fixed trapezoid rule about the mode of its integrand, in units of the integrand's width
there (Naylor & Smith 1982). So it is smooth in the parameters, and finite far into the tails. Below, t has
the mean `location` and the sd `spread`, z is t in its own standard units, and values are in units of the
error.
"""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from unmix.numerics.compiling import exact, inner
from unmix.numerics.tails import normal_log_odds, odds_of
from unmix.numerics.vectormath import LOG_2PI, vexp, vlog

_MOST_LOG = 300.0

# The density's nodes spread out on the left, where true values far below the error are all as likely.
_STEP = 0.7
_EVEN = _STEP * np.arange(-9, 9)
_NODES = _EVEN - 0.2 * np.exp(-0.65 * _EVEN)
_WEIGHTS = _STEP * (1 + 0.13 * np.exp(-0.65 * _EVEN))
_TAIL_STEP = 0.45
_TAIL_NODES = _TAIL_STEP * (np.arange(-12, 12) + 0.5)
_STEEPEST = 1.3  # slope of the true value in z, past which a tail is integrated over the error instead


def _repeated(step: Callable[[Any, Any], Any], times: int) -> Callable[[Any, Any], Any]:
    """`state = step(state, constants)`, `times` times. With no loop inside, a loop over rows vectorises."""
    if times == 1:
        return step
    if times % 2:
        rest = _repeated(step, times - 1)
        return exact(lambda state, constants: step(rest(state, constants), constants))
    half = _repeated(step, times // 2)
    return exact(lambda state, constants: half(half(state, constants), constants))


@exact
def _true_value(z: float, location: float, spread: float) -> float:
    return vexp(min(location + spread * z, _MOST_LOG))


@exact
def _newton_step(state: Any, constants: Any) -> Any:
    (z, _), (x, location, spread, low, high) = state, constants
    true = _true_value(z, location, spread)
    slope = spread * true
    precision = 1 + slope * (slope + spread * max(true - x, 0.0))
    return min(max(z + (slope * (x - true) - z) / precision, low), high), precision


_newton_steps = _repeated(_newton_step, 4)


@exact
def true_value_mode(log_x: float, location: float, spread: float) -> tuple[float, float]:
    """The most probable z given the value, by Gauss-Newton steps, and its posterior sd."""
    x, end = vexp(min(log_x, _MOST_LOG)), (log_x - location) / spread
    low, high = min(end, 0.0), max(end, 0.0)  # it lies between the prior's mode and the likelihood's
    information = spread * spread * (1 + x * x)
    start = (vlog(1 + x * x) / 2 - location) / spread * (information / (1 + information))
    z, precision = _newton_steps((min(max(start, low), high), 1.0), (x, location, spread, low, high))
    return z, 1 / math.sqrt(precision)


@exact
def _add_density_node(state: Any, constants: Any) -> Any:
    (node, total), (x, location, spread, mode, sd, least) = state, constants
    z = mode + sd * _NODES[node]
    squares = z * z + (x - _true_value(z, location, spread)) ** 2
    return node + 1, total + _WEIGHTS[node] * vexp((least - squares) / 2)


_add_density_nodes = _repeated(_add_density_node, len(_NODES))


@exact
def log_density(log_x: float, location: float, spread: float) -> float:
    """The log density of log x."""
    mode, sd = true_value_mode(log_x, location, spread)
    x = vexp(min(log_x, _MOST_LOG))
    least = mode * mode + (x - _true_value(mode, location, spread)) ** 2
    _, total = _add_density_nodes((0, 0.0), (x, location, spread, mode, sd, least))
    return log_x + vlog(sd * total + 1e-300) - least / 2 - LOG_2PI


@exact
def log_odds(log_x: float, location: float, spread: float) -> float:
    """log P(X <= x) - log P(X > x), from the tail on the far side of x from the median."""
    mode, _ = true_value_mode(log_x, location, spread)
    x, true = vexp(min(log_x, _MOST_LOG)), _true_value(mode, location, spread)
    side = 1.0 if log_x < location else -1.0
    is_over_z = spread * true < _STEEPEST
    centre = mode if is_over_z else mode / (spread * true)
    least = mode * mode + ((x - true) ** 2 if is_over_z else centre * centre)
    total = _sum_tail_nodes(x, location, spread, side, is_over_z, centre, least)
    return side * odds_of(min(vlog(_TAIL_STEP * total + 1e-300) - (least + LOG_2PI) / 2, 0.0))


@inner
def _sum_tail_nodes(
    x: float, location: float, spread: float, side: float, is_over_z: bool, centre: float, least: float
) -> float:
    """Few rows need a tail, so this vectorises over the nodes instead."""
    total = 0.0
    for node in range(len(_TAIL_NODES)):
        at = centre + _TAIL_NODES[node]
        over_z, over_error = x - _true_value(at, location, spread), vlog(max(x - at, 1e-300)) - location
        odds = normal_log_odds(min(max(side * (over_z if is_over_z else over_error / spread), -1e100), 1e100))
        total += vexp(min(odds, 0.0) + (least - at * at) / 2) / (1 + vexp(-abs(odds)))
    return total
