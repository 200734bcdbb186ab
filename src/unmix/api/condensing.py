"""Reading a chunked column into one sketch, and reading it again where the sketch is too coarse."""

import functools
import operator

import numpy as np

from unmix.data.bins import MOST_BINS, Bins, merged
from unmix.data.chunks import Chunked
from unmix.data.observations import CondensedCounts
from unmix.data.rounding import MOST_CELLS
from unmix.numerics.arrays import Array, evenly
from unmix.numerics.errors import RowError

_PILOT_CHUNKS, _PILOT_ROWS = 3, 30_000
_CROWDED = 1e-3  # the share of the rows past which a bin may hide a tie or a narrow component
_MOST_PASSES = 12


class Condensed:
    """The merged tally of a column. Making one reads the column. Spreads are on the working scale."""

    def __init__(self, column: Chunked, on_log_scale: bool = False) -> None:
        self.column, self._on_log_scale = column, on_log_scale
        chosen = evenly(column.chunks, _PILOT_CHUNKS).tolist()
        # A bad row among these is left to the full pass, which can count the rows before it.
        self.pilot = np.concatenate(column.fold(_sampled, operator.add, chosen).value or [[]])
        self.passes = 0
        self._read(Bins.suited_to(self.pilot))

    @property
    def is_exact(self) -> bool:
        return not self.held.is_blurred.any()

    def settle(self, exactly: bool) -> None:
        """Divide bins until ties and rounding show as they would in memory; or, `exactly`, until all do."""
        while True:
            held, is_blurred = self.held, self.held.is_blurred
            if exactly or len(is_blurred) + np.count_nonzero(held.most > held.least) <= MOST_CELLS:
                parts = np.where(is_blurred, 256.0, 0.0)
            else:
                is_crowded = is_blurred & (held.size > max(_CROWDED * self.n, 100))
                parts = np.where(is_crowded, np.maximum(2**16 * held.size / self.n, 256), 0.0)
            if not self.divide(parts):
                return

    def divide(self, parts: Array) -> bool:
        """Read again with each held bin cut into its `parts`, if any is to be cut and the limits allow."""
        room = MOST_BINS - len(self._bins.deeper)
        parts = (parts * min(1, room / 2 / max(parts[parts > 1].sum(), 1))).astype(int)
        if self.passes == _MOST_PASSES or not (parts > 1).any():
            return False
        before = self.rows, self.n
        self._read(self._bins.divided(self.held, parts))
        if (self.rows, self.n) != before:
            raise ValueError("The data changed between two readings. Try again when nothing writes to them.")
        return True

    def weighted(self, floor: float) -> tuple[Array, Array | CondensedCounts]:
        """Values and counts for a fit whose spreads stay above `floor`.

        The two extremes come first. Any rule on the range of values then fails on a real one, which can
        be traced to its row.
        """
        values, counts = (np.roll(column, 1) for column in self.held.rows())
        if self.is_exact:
            return values, counts
        held = self.held
        blurs = np.column_stack([held.least, held.most])[held.is_blurred & (held.size > 4)]
        return values, CondensedCounts(counts, max(floor, self.tie_floor), blurs)

    @property
    def grain(self) -> float:
        """The width of the finest well-filled bins. A component any narrower could sit on a made-up value."""
        held = self.held
        if held.size[~held.is_blurred].max(initial=0) > _CROWDED * self.n:
            return self.tie_floor  # a component will sit on that tie
        size, width = held.size[held.is_blurred], self._span(held.least, held.most)[held.is_blurred]
        return float(width[size >= size @ size / size.sum()].min()) if len(size) else 0.0

    @property
    def tie_floor(self) -> float:
        """An estimate of what `spread_floor` would find: half the usual gap, if a value is tied."""
        held = self.held
        if not ((held.size >= 3) & ~held.is_blurred).any():
            return 0.0
        distinct = np.where(held.most > held.least, held.size, 1)
        gaps = self._span(held.least[:-1], held.least[1:]) / distinct[:-1]
        order = np.argsort(gaps)
        below = np.cumsum(distinct[order])
        gap = np.log(2) * gaps[order[np.searchsorted(below, below[-1] / 2)]]  # gaps are exponential
        seen = np.unique(self.pilot)
        steps = self._span(seen[:-1], seen[1:])  # on a lattice, no gap is under its step
        return float(max(gap, steps.min() if len(steps) > 1000 else 0.0) / 2)

    def blame(self, value: float, problem: str) -> ValueError:
        """Raise the problem for the first row that has this value. Failing that, give it without a row."""
        self.column.reduce(functools.partial(_refuse, value, problem), operator.add)
        return ValueError(f"Near the value {value:g}: {problem}")

    def _span(self, low: Array, high: Array) -> Array:
        return (high - low) / np.maximum(high, 1e-300) if self._on_log_scale else high - low

    def _read(self, bins: Bins) -> None:
        self.rows, tally, _ = self.column.reduce(bins.tally, merged)
        self._bins, self.held = bins, bins.held(tally)
        self.n = int(self.held.size.sum())
        self.passes += 1


def _sampled(values: Array) -> list[Array]:
    if len(values) > _PILOT_ROWS:
        values = values[np.random.default_rng(0).integers(len(values), size=_PILOT_ROWS)]
    return [values[~np.isnan(values)]]


def _refuse(value: float, problem: str, values: Array) -> int:
    if (found := values == value).any():
        raise RowError(int(found.argmax()), problem)
    return 0
