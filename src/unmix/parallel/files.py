"""Several files, or one large one, as a table whose columns are read a chunk at a time."""

import contextlib
import functools
import glob
import itertools
import os
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from unmix.data.chunks import Chunked, Job, Merge, Piece, check_gathered, joined, piece_of
from unmix.files.tables import Table, read_table
from unmix.files.tables.reading import is_parquet
from unmix.numerics.arrays import Array
from unmix.parallel.workers import Workers, cluster, in_order
from unmix.samplers.driver import usable_cores

CHUNK_ROWS = 1 << 21
_MOST_THREADS = 8  # each holds a chunk, and Polars adds threads of its own
_SUFFIXES = {".csv", ".tsv", ".txt", ".dat", ".gz", ".parquet", ".pq", ".xlsx", ".xls"}


def find_files(patterns: Sequence[str]) -> list[str]:
    """The files that names, folders and patterns stand for. In a folder, only tables count."""
    found: list[str] = []
    for pattern in patterns:
        is_pattern = not os.path.exists(pattern) and glob.escape(pattern) != pattern
        names = sorted(glob.glob(os.path.expanduser(pattern), recursive=True)) if is_pattern else [pattern]
        files = [file for name in names for file in (_tables_in(name) if os.path.isdir(name) else [name])]
        if not files:
            raise ValueError(f"There is no table {'that matches' if is_pattern else 'in'} {pattern!r}.")
        found += files
    if "-" in found and len(found) > 1:
        raise ValueError("Standard input (-) cannot be read along with other files.")
    return list({os.path.realpath(file): file for file in found}.values())  # no file counts twice


def _tables_in(folder: str) -> list[str]:
    """Names that start with . or _ are the bookkeeping of whatever wrote the folder; ~$ is Excel's."""
    return sorted(
        str(path)
        for path in Path(folder).rglob("*")
        if path.suffix.lower() in _SUFFIXES
        and path.is_file()
        and not any(part.startswith((".", "_", "~$")) for part in path.relative_to(folder).parts)
    )


class _Chunk(NamedTuple):
    """A whole file, or the rows of a Parquet file from `start` on."""

    path: str
    options: dict[str, Any]
    start: int = 0
    rows: int | None = None

    def table(self) -> Table:
        table = read_table(self.path, **self.options)
        return table if self.rows is None else table.part(self.start, self.rows)


class FileSet:
    """Stands in for a `Table`. Columns are chosen in the first file, and found in the others by name.

    Unless they are wanted `whole`, `columns` gives them unread, so that a fit can reduce them.
    """

    def __init__(self, paths: Sequence[str], whole: bool, **options: Any) -> None:
        self._first = read_table(paths[0], **options)
        self.names, self.notes, self._whole = self._first.names, self._first.notes, whole
        self._chunks = [chunk for path in paths for chunk in _chunks_of(path, options)]
        self.faults: dict[int, str] | None = None

    def set_aside(self, names: Sequence[str]) -> None:
        self._first.set_aside(names)

    def columns(self, names: Sequence[str] | None = None, **choice: Any) -> dict[str, Any]:
        chosen = self._first.choose(names, **choice)
        if self._whole:
            return dict(zip(chosen, self.several(list(chosen.values())), strict=True))
        return {label: _FileColumn(label, key, self._chunks) for label, key in chosen.items()}

    def numbers(self, name: str) -> Array:
        return self.several([name])[0]

    def several(self, names: Sequence[str]) -> list[Array]:
        parts = []
        for start, table in self._tables():
            table.faults = None if self.faults is None else {}
            parts.append(table.several(names))
            if self.faults is not None and table.faults:
                self.faults |= {start + row: problem for row, problem in table.faults.items()}
        return [np.concatenate(column) for column in zip(*parts, strict=True)]

    def text(self, name: str) -> pl.Series:
        return self.texts([name])[0]

    def texts(self, names: Sequence[str]) -> list[pl.Series]:
        parts = [table.texts(names) for _, table in self._tables()]
        return [pl.concat(column) for column in zip(*parts, strict=True)]

    def error_at(self, row: int, problem: str) -> ValueError:
        index = int(np.searchsorted(self._starts, row, "right")) - 1
        return self._chunks[index].table().error_at(row - self._starts[index], problem)

    @functools.cached_property
    def _starts(self) -> list[int]:
        return [0, *itertools.accumulate(chunk.rows or len(chunk.table()) for chunk in self._chunks)]

    def _tables(self) -> Iterator[tuple[int, Table]]:
        check_gathered(sum(chunk.rows or 0 for chunk in self._chunks))
        start = 0
        for chunk in self._chunks:
            yield start, (table := chunk.table())
            start += len(table)
            check_gathered(start)


def _chunks_of(path: str, options: dict[str, Any]) -> list[_Chunk]:
    if not is_parquet(path):
        return [_Chunk(path, options)]
    rows = len(read_table(path, **options))
    return [_Chunk(path, options, at, min(CHUNK_ROWS, rows - at)) for at in range(0, rows, CHUNK_ROWS)]


class _FileColumn(Chunked):
    def __init__(self, name: str, key: str, chunks: list[_Chunk]) -> None:
        self.name, self.chunks, self._key, self._chunks = name, len(chunks), key, chunks
        self.rows = sum(chunk.rows or 0 for chunk in chunks) if all(chunk.rows for chunk in chunks) else None

    def fold(self, job: Job, merge: Merge, chosen: Sequence[int]) -> Piece:
        chunks = [self._chunks[index] for index in chosen]
        with contextlib.ExitStack() as stack:
            if (workers := cluster()) is None:  # reading and tallying both release the GIL
                count = min(usable_cores(), _MOST_THREADS)
                pool = stack.enter_context(ThreadPoolExecutor(count))
                workers = Workers(lambda: pool, lambda: count)
            else:
                chunks = [chunk._replace(path=os.path.abspath(chunk.path)) for chunk in chunks]
            pieces = in_order(workers, functools.partial(_piece, job, self.name, self._key), chunks)
            total = next(stack.enter_context(contextlib.closing(pieces)))  # type: ignore[type-var]
            while total.fault is None and (piece := next(pieces, None)) is not None:
                total = joined(merge, total, piece)
        return total


def _piece(job: Job, name: str | None, key: str, chunk: _Chunk) -> Piece:
    return piece_of(job, name, chunk.table().numbers(key))
