"""A column that is too large to hold, and is worked through one chunk at a time."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from unmix.data.columns import as_vector
from unmix.numerics.arrays import Array
from unmix.numerics.errors import RowError

MOST_GATHERED = 200_000_000

Job = Callable[[Array], Any]
Merge = Callable[[Any, Any], Any]


class Piece(NamedTuple):
    """What a job made of some consecutive rows, or else the first bad row among them."""

    rows: int
    value: Any
    fault: RowError | None = None


def piece_of(job: Job, name: str | None, chunk: Any) -> Piece:
    try:
        values = as_vector({name: chunk} if name else chunk) if len(chunk) else np.empty(0)
        return Piece(len(chunk), job(values))
    except RowError as error:
        return Piece(len(chunk), None, error)


def joined(merge: Merge, first: Piece, second: Piece) -> Piece:
    rows = first.rows + second.rows
    if first.fault is not None:
        return Piece(rows, None, first.fault)
    if second.fault is not None:
        return Piece(rows, None, RowError(first.rows + second.fault.row, second.fault.problem))
    return Piece(rows, merge(first.value, second.value))


def check_gathered(values: float) -> None:
    if values > MOST_GATHERED:
        raise ValueError(
            f"This job holds its rows in memory, and takes at most {MOST_GATHERED:,} values. Only one column "
            "of plain values, with no groups and nothing else given for each row, can be of any size. "
            "Fit that, or a random sample of the rows."
        )


class Chunked(ABC):
    """`rows` is None where only reading would tell. NumPy reads the whole column into memory."""

    name: str | None
    chunks: int
    rows: int | None

    @abstractmethod
    def fold(self, job: Job, merge: Merge, chosen: Sequence[int]) -> Piece:
        """The `piece_of` each chosen chunk, `joined` in the same order whoever does the work."""

    def reduce(self, job: Job, merge: Merge) -> Piece:
        """Fold every chunk, and raise the first bad row."""
        piece = self.fold(job, merge, range(self.chunks))
        if piece.fault is not None:
            raise piece.fault
        return piece

    def __array__(self, dtype: Any = None, copy: Any = None) -> Array:
        check_gathered(self.rows or 0)
        return np.concatenate(self.reduce(lambda values: [values], _extended).value)


def _extended(first: list[Array], second: list[Array]) -> list[Array]:
    check_gathered(sum(map(len, first + second)))
    return first + second
