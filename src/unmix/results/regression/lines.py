"""Mixtures of regressions as arrays, and their likelihood at any rows."""

from typing import NamedTuple

import numpy as np

from unmix.families.interface import Kernel
from unmix.numerics.arrays import Array
from unmix.numerics.compiling import compiled
from unmix.numerics.memory import call, start_of
from unmix.samplers.scoring.grid import log_between


class Lines(NamedTuple):
    """Arrays of ... x components x ..., on the kernel's working scale. NaN pads them.

    `location` is at the average predictors. `slopes` and `logits` have a last axis for the columns of their
    design matrix, and the latter starts with the log weight at the average predictors.
    """

    weight: Array
    location: Array
    spread: Array
    shape: Array
    slopes: Array
    logits: Array

    def at(self, where: object) -> "Lines":
        return Lines(*(array[where] for array in self))  # type: ignore[call-overload]

    def locations(self, matrix: Array) -> Array:
        """... x components x rows."""
        return self.location[..., np.newaxis] + self.slopes @ matrix.T

    def log_weights(self, matrix: Array) -> Array:
        """Components x rows, for one mixture."""
        logs = self.logits[:, :1] + self.logits[:, 1:] @ matrix.T
        return logs - np.logaddexp.reduce(logs, axis=0)

    def log_densities(self, kernel: Kernel, x: Array, width: Array, side: Array, matrix: Array) -> Array:
        """Components x rows, for one mixture. Rows are as in `Stratum`; `log_constant` is left out."""
        locations, out, exact = self.locations(matrix), np.empty((len(self.weight), len(x))), width == 0
        for j, spread in enumerate(self.spread.tolist()):
            shape = np.append(self.shape[j], kernel.shape)
            for rows, is_exact in ((exact, True), (~exact, False)):
                if rows.any():
                    function = kernel.density_address(True) if is_exact else kernel.odds_address(True)
                    columns = x[rows], width[rows], side[rows], locations[j, rows]
                    out[j, rows] = _log_rows(function, is_exact, *columns, spread, shape)
        return out

    def as_draws(self, kernel: Kernel) -> dict[str, Array]:
        """Arrays that all have the shape of `weight`."""
        arrays = {name: getattr(self, name) for name in self._fields[:3]}
        for field, names in _names(kernel, self.slopes.shape[-1], self.logits.shape[-1] - 1).items():
            arrays |= dict(zip(names, np.moveaxis(getattr(self, field), -1, 0), strict=True))
        return arrays

    @classmethod
    def from_draws(cls, arrays: dict[str, Array], kernel: Kernel, slopes: int, weight_slopes: int) -> "Lines":
        none = np.empty((*arrays["weight"].shape, 0))
        stacked = (
            np.stack([arrays[name] for name in names], axis=-1) if names else none
            for names in _names(kernel, slopes, weight_slopes).values()
        )
        return cls(*(arrays[name] for name in cls._fields[:3]), *stacked)


def _names(kernel: Kernel, slopes: int, weight_slopes: int) -> dict[str, list[str]]:
    return {
        "shape": [f"raw_{parameter.name}" for parameter in kernel.parameters],
        "slopes": [f"slope_{a + 1}" for a in range(slopes)],
        "logits": [f"logit_{a}" for a in range(1 + weight_slopes)],
    }


@compiled
def _log_rows(
    function: int,
    is_exact: bool,
    x: Array,
    width: Array,
    side: Array,
    location: Array,
    spread: float,
    shape: Array,
) -> Array:
    ends, out = np.empty((2, len(x))), np.empty((2, len(x)))
    for i in range(len(x)):
        ends[0, i], ends[1, i] = x[i], x[i] + (width[i] if abs(width[i]) < np.inf else 0.0)
    for end in range(1 if is_exact else 2):
        at, into = start_of(ends[end]), start_of(out[end])
        call(function, (at, start_of(side), len(x), start_of(location), spread, start_of(shape), into))
    for i in range(0 if is_exact else len(x)):
        low = -np.inf if width[i] == -np.inf else out[0, i]
        out[0, i] = log_between(low, np.inf if width[i] == np.inf else out[1, i], 1.0)
    out[1, 0] = ends[0, 0]  # keeps `ends` alive until the calls by address are over
    return out[0]
