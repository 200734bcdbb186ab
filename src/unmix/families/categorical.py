"""The kernel of a column of categories, which are numbered from 0.

The logs of the m probabilities are a constant plus m - 1 orthonormal cosine contrasts (the DCT-II basis). The
location is the coefficient of the first, which is a trend across the categories, and the further parameters
are those of the rest. The spread is fixed at m, which is how the compiled code learns it.
"""

import math
from dataclasses import dataclass
from typing import Any

from unmix.families.interface import Kernel, Parameter
from unmix.numerics.compiling import exact
from unmix.numerics.vectormath import vexp, vlog


@exact
def _log_weight(category: float, levels: int, trend: float, rest: Any) -> float:
    first = math.cos(math.pi * (levels - category - 0.5) / levels)
    total, before, latest = trend * first, 1.0, first
    for order in range(levels - 2):  # Chebyshev's recurrence
        before, latest = latest, 2 * first * latest - before
        total += rest[order] * latest
    return total * math.sqrt(2 / levels)


@dataclass(frozen=True)
class Categorical(Kernel):
    name = "categorical"
    scalable = False
    levels: int = 2

    @property
    def parameters(self) -> tuple[Parameter, ...]:  # type: ignore[override]
        """Two categories need none, but `prepare` must get an array."""
        return tuple(Parameter(f"contrast_{order}") for order in range(2, max(self.levels, 3)))

    @property
    def only_spread(self) -> float:
        return float(self.levels)

    @staticmethod
    def prepare(location: float, spread: float, shape: Any) -> Any:
        levels, peak, total = int(spread + 0.5), -1e300, 0.0
        for category in range(levels):  # a running log-sum-exp
            value = _log_weight(category, levels, location, shape)
            total = total * vexp(min(peak - value, 0.0)) + vexp(min(value - peak, 0.0))
            peak = max(peak, value)
        return levels, location, shape, peak + vlog(total)

    @staticmethod
    def log_density(x: float, side: float, component: Any) -> float:
        levels, trend, rest, log_total = component
        return _log_weight(x, levels, trend, rest) - log_total
