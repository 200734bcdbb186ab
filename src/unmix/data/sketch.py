"""The sketch: sorted rows, and a tree of panels over them that grows wherever detail is needed."""

import copy
import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import NDArray

from unmix.data.panels import ARENA, NO_ROOM, PANEL, STRATUM, WORK_FLOATS, half_of, make_panel, write_rows
from unmix.numerics.compiling import compiled
from unmix.numerics.memory import WORD, address_of, record_at

_FEW_ROWS = 400  # so few are scored sooner as they are than through rules that need checking
_FEW_INTERVALS = 256  # each costs ten times as much
_FIRST_ROOM = 1 << 19  # bytes

arena_at = record_at(ARENA)


@dataclass(frozen=True)
class Stratum:
    """Weighted rows of one kind, in order of `x`. Any other column may hold one value for all rows.

    `side` is a row's error, exposure or trials. `width` is 0 for an exact value, positive for the
    interval from x to x + width, infinite for anything above x, and minus infinity for anything below.
    """

    x: NDArray[np.float64]
    count: NDArray[np.float64] = field(default_factory=lambda: np.ones(1))
    side: NDArray[np.float64] = field(default_factory=lambda: np.zeros(1))
    width: NDArray[np.float64] = field(default_factory=lambda: np.zeros(1))

    def __post_init__(self) -> None:
        for name, column in vars(self).items():
            constant = name != "x" and column.min() == column.max()
            object.__setattr__(self, name, np.ascontiguousarray(column[:1] if constant else column, float))

    @property
    def is_exact(self) -> bool:
        return self.width[0] == 0


class Sketch:
    """Owns the rows and the panels. One thread may use it; `fork` gives another thread its own.

    With `exact`, no rule ever stands in for rows. `blurs` lists, in order, the ranges (low, high) in which
    the rows themselves only stand in for others.
    """

    def __init__(self, strata: Sequence[Stratum], exact: bool = False) -> None:
        self.strata = sorted(strata, key=lambda stratum: (not stratum.is_exact, stratum.count[0] < 0))
        self.rows = sum(len(stratum.x) for stratum in strata)
        self.blurs = np.empty((0, 2))
        self.keeps_rows = exact or self.rows <= (_FEW_ROWS if self.strata[-1].is_exact else _FEW_INTERVALS)
        self._records = np.array([_describe(stratum, self.keeps_rows) for stratum in self.strata], STRATUM)
        self.arena = np.zeros((), ARENA)
        self.arena["used"] = WORD  # offset 0 means "no panel"
        self._bytes = np.zeros(WORD, np.uint8)
        self._move(_FIRST_ROOM + 4096 * len(strata))

    @cached_property
    def roots(self) -> NDArray[np.int64]:
        """Each stratum's top panel. A fit that only reads the `strata` never builds them."""
        return np.array(
            [
                _root(address_of(self.arena), address_of(self._records[index:]), 0, len(stratum.x))
                for index, stratum in enumerate(self.strata)
            ]
        )

    def _move(self, capacity: int) -> None:
        used = int(self.arena["used"])
        moved = np.empty(capacity, np.uint8)
        moved[:used] = self._bytes[:used]
        self._bytes, self._work = moved, np.empty(WORK_FLOATS)
        self.arena[()] = (address_of(moved), used, capacity, address_of(self._work))

    def fork(self) -> Self:
        """A sketch of the same rows that starts with the panels made so far."""
        other = copy.copy(self)
        other.roots = self.roots
        other.arena, other._bytes = self.arena.copy(), self._bytes
        other._move(len(self._bytes))
        return other

    def make_room(self) -> None:
        if 2 * self.arena["used"] > len(self._bytes):
            self._move(4 * len(self._bytes))

    def nodes(self, width: float) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
        """Values and weights that stand for the rows, from panels no wider than `width`.

        Weights may be negative. A sum of a smooth function over them is the sum over the rows: panels
        4 sd wide serve a mixture of overlapping normals.
        """
        pending, tables = list(self.roots[::-1]), []
        while pending:
            offset = pending.pop()
            panel = self._bytes[offset : offset + PANEL.itemsize].view(PANEL)[0]
            if panel["nodes"][0] > 1 and panel["high"][0] - panel["low"][0] > width:
                halves = [_half(address_of(self.arena), offset, 0, upper) for upper in (1, 0)]
                if NO_ROOM in halves:
                    self.make_room()
                pending += [offset] if NO_ROOM in halves else halves
            else:
                tables.append(np.empty((4, panel["size"])))
                _write(address_of(self.arena), offset, address_of(tables[-1]), panel["size"])
        x, _, _, weights = np.concatenate(tables, axis=1)
        return x, weights


def _describe(stratum: Stratum, exact: bool) -> tuple[int, ...]:
    columns = (stratum.side, stratum.width, stratum.count)
    varying = [address_of(column) for column in columns[:2] if len(column) > 1]
    return (
        *map(address_of, (stratum.x, *columns)),
        *(len(column) > 1 for column in columns),
        varying[0] if varying else 0,
        exact or len(varying) == 2,
    )


@compiled
def _root(arena: int, stratum: int, first: int, rows: int) -> int:
    return make_panel(arena_at(arena), stratum, first, rows, -math.inf, math.inf)


@compiled
def _half(arena: int, offset: int, axis: int, upper: int) -> int:
    return half_of(arena_at(arena), offset, axis, upper)


@compiled
def _write(arena: int, offset: int, table: int, stride: int) -> None:
    write_rows(arena_at(arena), offset, table, stride)
