"""Dask's arrays, series and frames as input. Dask itself is imported only once one has been given."""

import functools
import math
from collections.abc import Sequence
from typing import Any

from unmix.data.chunks import Chunked, Job, Merge, Piece, check_gathered, joined, piece_of
from unmix.data.observations import Intervals

_FAN_IN = 4


def is_dask(data: Any) -> bool:
    return hasattr(data, "__dask_graph__") and hasattr(data, "to_delayed") and hasattr(data, "ndim")


def computed(data: Any) -> Any:
    """Any argument, with the Dask objects in it brought into memory."""
    if isinstance(data, Intervals):
        return Intervals(computed(data.lower), computed(data.upper), data.name)
    if isinstance(data, dict):
        return {name: computed(column) for name, column in data.items()}
    if not is_dask(data):
        return data
    import dask

    check_gathered(dask.compute(data.size)[0])
    return data.compute()


def dask_column(data: Any, name: str | None = None) -> Chunked | None:
    """The data as chunks, if they are one column of a Dask object."""
    if not is_dask(data):
        return None
    if data.ndim == 2 and data.shape[1] == 1:
        data = data[data.columns[0]] if hasattr(data, "columns") else data[:, 0]
    return _DaskColumn(data, name) if data.ndim == 1 else None


class _DaskColumn(Chunked):
    def __init__(self, data: Any, name: str | None) -> None:
        is_series = hasattr(data, "divisions")  # an array's name is only its key in the graph
        self._parts = list(data.to_delayed())
        self.name = name or (data.name if is_series and isinstance(data.name, str) else None)
        self.chunks = len(self._parts)
        self.rows = None if is_series or math.isnan(data.size) else data.size

    def fold(self, job: Job, merge: Merge, chosen: Sequence[int]) -> Piece:
        from dask import delayed

        each = delayed(functools.partial(piece_of, job, self.name), pure=False, traverse=False)
        join = delayed(functools.partial(_joined_all, merge), pure=False, traverse=False)
        level = [each(self._parts[index]) for index in chosen]
        while len(level) > 1:
            level = [join(*level[at : at + _FAN_IN]) for at in range(0, len(level), _FAN_IN)]
        return level[0].compute()


def _joined_all(merge: Merge, *pieces: Piece) -> Piece:
    return functools.reduce(functools.partial(joined, merge), pieces)
