"""What the one-column samplers keep of each state."""

import math
from collections.abc import Callable

import numpy as np

from unmix.numerics.arrays import Array
from unmix.numerics.compiling import inner
from unmix.priors.on_k import MAX_COMPONENTS
from unmix.priors.state import StateRecord
from unmix.samplers.scoring.grid import KernelRecord, spread_of

_FIGURES = ("k", "log_likelihood", "log_prior", "occupied", "balance", "mean_location", "mean_spread")
_PARTS = ("weight", "location", "spread", "size")


def block_of(draws: int, fill: Callable[[Array, Array], None]) -> dict[str, Array]:
    """The draws that `fill(figures, parts)` writes with `write_draw`, as arrays that NaN pads."""
    figures, parts = np.empty((len(_FIGURES), draws)), np.empty((MAX_COMPONENTS, len(_PARTS), draws))
    fill(figures, parts)
    k = figures[0]
    is_held = np.arange(k.max()) < k[:, np.newaxis]
    held = {
        name: np.where(is_held, parts[: is_held.shape[1], at].T, np.nan) for at, name in enumerate(_PARTS)
    }
    return dict(zip(_FIGURES, figures, strict=True)) | held


@inner
def write_draw(
    figures: Array, parts: Array, draw: int, kernel: KernelRecord, state: StateRecord, sizes: Array
) -> None:
    """`sizes` has each component's rows."""
    occupied, balance, mean_location, mean_log_spread = 0.0, 0.0, 0.0, 0.0
    for j in range(state.k):
        weight, location = state.weight[j], state.location[j]
        spread = spread_of(kernel, location, state.log_spread[j])
        for at, value in enumerate((weight, location, spread, sizes[j])):
            parts[j, at, draw] = value
        occupied += sizes[j] > 0
        balance += weight * weight
        mean_location += weight * location
        mean_log_spread += weight * math.log(spread)
    figures[0, draw], figures[1, draw], figures[2, draw] = state.k, state.log_likelihood, state.log_prior
    for at, value in enumerate((occupied, balance, mean_location, math.exp(mean_log_spread))):
        figures[3 + at, draw] = value
