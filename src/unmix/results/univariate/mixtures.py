"""Many mixtures at once, and their densities and distribution functions on the working scale."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from unmix.families.interface import Kernel
from unmix.numerics.arrays import Array, evenly
from unmix.numerics.compiling import compiled
from unmix.numerics.memory import WORD, address_of, call, floats, integers
from unmix.numerics.vectormath import vexp, vlog
from unmix.samplers.scoring.grid import log_between

CELLS = 1 << 21  # values held at once
_BLOCK = 256
_ROW_DRAWS = 5e6


class Mixtures(NamedTuple):
    """Arrays of mixtures x components. A weight of NaN or 0 marks a component that is not there."""

    weight: Array
    location: Array
    spread: Array
    shape: Array
    """The kernel's further parameters, along a third axis."""

    @classmethod
    def of(cls, weight: Array, location: Array, spread: Array, *shape: Array) -> "Mixtures":
        return cls(weight, location, spread, np.stack(shape, -1) if shape else np.empty((*weight.shape, 0)))

    @property
    def parameters(self) -> tuple[Array, ...]:
        """The location, the spread and each further parameter."""
        return self.location, self.spread, *np.moveaxis(self.shape, -1, 0)

    def reshaped(self, mixtures: int) -> "Mixtures":
        """The same components in order, shared out evenly among this many mixtures."""
        return Mixtures.of(*(array.reshape(mixtures, -1) for array in (self.weight, *self.parameters)))

    def take(self, chosen: NDArray[np.intp] | slice) -> "Mixtures":
        return Mixtures(*(array[chosen] for array in self))

    def spaced(self, most: int) -> "Mixtures":
        """At most this many of the mixtures, evenly spaced."""
        return self.take(evenly(len(self.weight), most))

    def for_rows(self, rows: int, least: int, most: int) -> "Mixtures":
        """As many of the mixtures as `draws_for` says, without the padding that none of them needs."""
        weight, *rest = self.spaced(draws_for(rows, least, most))
        used = np.flatnonzero((weight > 0).any(axis=0))[-1] + 1
        return Mixtures(*(array[:, :used] for array in (weight, *rest)))

    def pooled(self) -> "Mixtures":
        """Their average, as one mixture."""
        return self._replace(weight=self.weight / len(self.weight)).reshaped(1)

    def apart(self) -> "Mixtures":
        """Each weighted component as a mixture of its own."""
        return self.reshaped(self.weight.size)


def draws_for(rows: int, least: int, most: int) -> int:
    """Fewer draws as the rows to score grow many, which is when draws differ least."""
    return int(np.clip(_ROW_DRAWS / max(rows, 1), least, most))


def log_mixtures(
    kernel: Kernel, mixtures: Mixtures, x: Array, width: Array | float, side: Array | float
) -> Array:
    """Mixtures x rows: the log density of each exact row, and the log probability of each other one.

    Rows are as in `Stratum`. `Kernel.log_constant` is left out. Exact rows may be mixtures x rows too.
    """
    x, width, side = np.broadcast_arrays(x, width, side)
    is_held = mixtures.weight > 0
    held = Mixtures(*(array[is_held] for array in mixtures))
    constant = [] if kernel.parameters else [np.full(len(held.weight), kernel.shape)]
    components = np.stack([np.log(held.weight), *held.parameters, *constant], 1)
    ends, work = np.cumsum(is_held.sum(axis=1)), np.empty(4 * _BLOCK)

    def evaluate(rows: NDArray[np.bool_] | slice, is_exact: bool) -> Array:
        upper = x[rows] + np.where(np.isfinite(width[rows]), width[rows], 0)
        table = np.stack([x[rows], side[rows], width[rows], upper], dtype=float)
        out = np.empty((len(ends), table.shape[-1]))
        function = kernel.density_address() if is_exact else kernel.odds_address()
        arrays = map(address_of, (table, components, ends, work, out))
        _sum_components(function, components.shape[1], is_exact, *out.shape, table[0].size, *arrays)
        return out

    exact = width == 0
    if exact.all() or not exact.any():
        return evaluate(slice(None), bool(exact.all()))
    out = np.empty((len(ends), len(x)))
    out[:, exact], out[:, ~exact] = evaluate(exact, True), evaluate(~exact, False)
    return out


@compiled
def _sum_components(
    function: int,
    columns: int,
    is_exact: bool,
    mixtures: int,
    rows: int,
    cells: int,
    table: int,
    components: int,
    ends: int,
    work: int,
    out: int,
) -> None:
    values, uppers = floats(work), floats(work + WORD * _BLOCK)
    peak, total = floats(work + 2 * WORD * _BLOCK), floats(work + 3 * WORD * _BLOCK)
    for first in range(0, rows, _BLOCK):
        size = min(_BLOCK, rows - first)
        for mixture in range(mixtures):
            x = table + WORD * (first + (mixture * rows if cells > rows else 0))
            side, width = x + WORD * cells, floats(x + 2 * WORD * cells)
            for i in range(size):
                peak[i], total[i] = -1e308, 0.0
            for j in range(integers(ends)[mixture - 1] if mixture else 0, integers(ends)[mixture]):
                component, shape = (
                    floats(components + columns * WORD * j),
                    components + WORD * (columns * j + 3),
                )
                log_weight, location, spread = component[0], component[1], component[2]
                call(function, (x, side, size, location, spread, shape, work))
                if not is_exact:
                    call(
                        function,
                        (x + 3 * WORD * cells, side, size, location, spread, shape, work + WORD * _BLOCK),
                    )
                    for i in range(size):
                        low = -math.inf if width[i] == -math.inf else values[i]
                        values[i] = log_between(low, math.inf if width[i] == math.inf else uppers[i], 1.0)
                for i in range(size):  # a running log-sum-exp
                    excess = values[i] + log_weight - peak[i]
                    smaller = vexp(-abs(excess))
                    total[i] = total[i] * smaller + 1 if excess > 0 else total[i] + smaller
                    peak[i] = max(peak[i], values[i] + log_weight)
            results = floats(out + WORD * (mixture * rows + first))
            for i in range(size):
                results[i] = peak[i] + vlog(total[i])


def responsibilities(
    kernel: Kernel, mixtures: Mixtures, x: Array, width: Array | float, side: Array | float
) -> Iterator[tuple[slice, Array]]:
    """Blocks of rows, each with mixtures x components x rows: the chance of coming from that component."""
    table, step = np.broadcast_arrays(x, width, side), max(1, CELLS // mixtures.weight.size)
    for first in range(0, len(x), step):
        rows = slice(first, first + step)
        logs = log_mixtures(kernel, mixtures.apart(), *(column[rows] for column in table))
        logs = logs.reshape(*mixtures.weight.shape, -1)
        logs -= logs.max(axis=1, keepdims=True)
        odds = np.exp(np.maximum(logs, -700, out=logs), out=logs)
        odds /= odds.sum(axis=1, keepdims=True)
        yield rows, odds


def distinct_rows(*columns: Array) -> tuple[list[Array], NDArray[np.intp]]:
    """The columns without repeated rows, and each row's place among those that are left."""
    table = np.broadcast_arrays(*columns)
    if len(np.unique(table[0])) > len(table[0]) / 2:  # too few to be worth finding
        return [np.array(column, float) for column in table], np.arange(len(table[0]))
    order = np.lexsort(table)
    is_new = np.append(True, np.any([column[order[1:]] != column[order[:-1]] for column in table], axis=0))
    place = np.empty_like(order)
    place[order] = np.cumsum(is_new) - 1
    return [column[order[is_new]] for column in table], place
