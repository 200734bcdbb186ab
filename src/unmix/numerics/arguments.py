"""Checks on single arguments, which name the argument and say what it may be."""

import math
import numbers
from typing import Any


def number(
    name: str, value: Any, *, least: float = -math.inf, above: float = -math.inf, most: float = math.inf
) -> float:
    """A finite number within the limits given."""
    is_number = isinstance(value, numbers.Real) and not isinstance(value, bool) and math.isfinite(value)
    if not (is_number and above < value and least <= value <= most):
        rules = (("at least", least), ("above", above), ("at most", most))
        limits = " and".join(f" {words} {limit:,.12g}" for words, limit in rules if math.isfinite(limit))
        raise ValueError(f"{name} must be a number{limits}, not {value!r}.")
    return float(value)


def limits(name: str, value: Any, *, may_be_open: bool = False) -> tuple[float, float]:
    """A pair (low, high). Where an end may be open, None stands for infinity."""
    try:
        low, high = value
        low, high = float(-math.inf if low is None else low), float(math.inf if high is None else high)
    except (TypeError, ValueError):
        raise ValueError(f"{name} must be two numbers, low and high, not {value!r}.") from None
    if not low < high:
        raise ValueError(f"{name} must have its low end below its high end, but it is ({low:g}, {high:g}).")
    if not (may_be_open or math.isfinite(high - low)):
        raise ValueError(f"{name} must be finite, but it is ({low:g}, {high:g}).")
    return low, high


def whole_number(name: str, value: Any, least: int, most: float = math.inf) -> int:
    if not (
        isinstance(value, numbers.Integral) and not isinstance(value, bool) and least <= int(value) <= most
    ):
        span = f"from {least} to {most:,}" if math.isfinite(most) else f"of at least {least}"
        raise ValueError(f"{name} must be a whole number {span}, not {value!r}.")
    return int(value)


def interval_ends(level: Any) -> list[float]:
    """The two quantiles that hold the central share `level` between them."""
    if not (isinstance(level, numbers.Real) and 0 < float(level) < 1):
        raise ValueError(f"level must be between 0 and 1, such as 0.9, not {level!r}.")
    return [(1 - float(level)) / 2, (1 + float(level)) / 2]
