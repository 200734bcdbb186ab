"""The backtracking line search that the Newton methods share (Nocedal & Wright 2006, section 3.1)."""

from collections.abc import Callable
from typing import Any

_MOST_HALVINGS = 40


def backtrack(is_good: Callable[[float], Any], longest: float = 1.0) -> float:
    """The first good share of a step among `longest`, its half, its quarter and so on; or 0 if none is."""
    shares = (longest / 2**halvings for halvings in range(_MOST_HALVINGS))
    return next(filter(is_good, shares), 0.0)
