"""Several files, or one large one, as a table whose columns are read a chunk at a time."""

import contextlib
import functools
import glob
import os
import sys
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from unmix.data.chunks import Chunked, Job, Merge, Piece, check_gathered, joined, piece_of
from unmix.files.tables import Table, measurements, read_table
from unmix.files.tables.measurements import Measurements
from unmix.files.tables.parquet import is_parquet
from unmix.files.tables.source import NoRowsError, Source, listing
from unmix.parallel.workers import Workers, cluster, in_order
from unmix.samplers.driver import usable_cores

CHUNK_ROWS = 1 << 21
_MOST_THREADS = 8  # each holds a chunk, and Polars adds threads of its own
_SUFFIXES = ".csv .tsv .tab .txt .dat .gz .parquet .parq .pq .xlsx .xlsm .xlsb .xls .ods".split()  # noqa: SIM905
_KEPT_BYTES = 100_000_000  # files that are smaller in all are opened only once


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
    files = sorted(
        str(path)
        for path in Path(folder).rglob("*")
        if path.is_file()
        and not any(part.startswith((".", "_", "~$")) for part in path.relative_to(folder).parts)
    )
    tables = {file: Path(file).suffix.lower() in _SUFFIXES or is_parquet(file) for file in files}
    if others := [file for file in files if not tables[file]]:
        print(
            f"unmix: these were not taken for tables, and were passed over: {listing(others)}.",
            file=sys.stderr,
        )
    return [file for file in files if tables[file]]


class _Chunk(NamedTuple):
    """A whole file, or the rows of a Parquet file from `start` on."""

    path: str
    options: dict[str, Any]
    start: int = 0
    rows: int | None = None

    def table(self) -> Table:
        table = read_table(self.path, **self.options)
        return table if self.rows is None else table.part(self.start, self.rows)


class FileSet(Source):
    """Several files as one table. Columns are chosen in the first file, and found in the others by name.

    Unless they are wanted `whole`, a column of bare numbers is given unread, so that a fit can reduce it.
    """

    def __init__(self, paths: Sequence[str], whole: bool, **options: Any) -> None:
        self.notes = []
        self._whole, self._chunks, self._starts = whole, list[_Chunk](), [0]
        self._open: dict[int, Table] = {}
        is_small = sum(os.path.getsize(path) for path in paths if os.path.isfile(path)) < _KEPT_BYTES
        for path in paths:
            try:
                table = read_table(path, **options)
            except NoRowsError as error:
                if len(paths) == 1:
                    raise
                self.notes += [] if is_parquet(path) else [f"{error} It was passed over."]
                continue
            self.notes += table.notes
            if not self._chunks:
                self._first, self.names = table, table.names
                table.notes = self.notes
            if not is_parquet(path) and is_small:
                self._open[len(self._chunks)] = table
            for chunk in _chunks_of(path, options, len(table)):
                self._chunks.append(chunk)
                self._starts.append(self._starts[-1] + (chunk.rows or len(table)))
        if not self._chunks:
            raise ValueError(f"None of the {len(paths):,} files has any rows of data.")

    def set_aside(self, names: Sequence[str]) -> None:
        self._first.set_aside(names)

    def is_numeric(self, name: str) -> bool:
        return self._first.is_numeric(name)

    def choose(self, names: Sequence[str] | None = None, **choice: Any) -> dict[str, str]:
        return self._first.choose(names, **choice)

    def all_numeric(self, besides: Sequence[str | None] = ()) -> list[str]:
        return self._first.all_numeric(besides)

    def observed(self, names: Sequence[str] | None = None, **choice: Any) -> dict[str, Measurements]:
        chosen = self._first.choose(names, **choice)
        keys = list(chosen.values())
        if self._whole or len(keys) > 1 or not self._is_plain(keys[0]):
            return dict(zip(chosen, self.measured(keys), strict=True))
        return {label: Measurements(_FileColumn(label, key, self._chunks)) for label, key in chosen.items()}

    def measured(self, names: Sequence[str]) -> list[Measurements]:
        parts = []
        for start, table in self._tables():
            table.faults = None if self.faults is None else {}
            parts.append(table.measured(names))
            if self.faults is not None and table.faults:
                self.faults |= {start + row: problem for row, problem in table.faults.items()}
        return [measurements.joined(own, name) for name, *own in zip(names, *parts, strict=True)]

    def texts(self, names: Sequence[str]) -> list[pl.Series]:
        parts = [table.texts(names) for _, table in self._tables()]
        return [pl.concat(column) for column in zip(*parts, strict=True)]

    def error_at(self, row: int, problem: str) -> ValueError:
        index = int(np.searchsorted(self._starts, row, "right")) - 1
        return self._table(index).error_at(row - self._starts[index], problem)

    def _is_plain(self, key: str) -> bool:
        """Whether the column holds bare numbers. A Parquet file does, or else it is refused when read."""
        typed = (self._table(index) for index, chunk in enumerate(self._chunks) if chunk.rows is None)
        return all(extra is None for table in typed for extra in table.measured([key])[0][1:])

    def _table(self, index: int) -> Table:
        return self._open[index] if index in self._open else self._chunks[index].table()

    def _tables(self) -> Iterator[tuple[int, Table]]:
        check_gathered(self._starts[-1])
        return ((start, self._table(index)) for index, start in enumerate(self._starts[:-1]))


def _chunks_of(path: str, options: dict[str, Any], rows: int) -> list[_Chunk]:
    if not is_parquet(path):
        return [_Chunk(path, options)]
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
