"""A table that was read from a file: its columns by name, and each row's place in the file."""

import copy
import difflib
import functools
import re
from collections.abc import Sequence

import numpy as np
import polars as pl
from numpy.typing import NDArray

from unmix.files.tables.grid import Grid
from unmix.files.tables.layout import SAMPLE_ROWS, name_key, stem_key
from unmix.files.tables.looks import numbers_rows
from unmix.files.tables.measurements import Measurements, read_measurements
from unmix.files.tables.source import NoRowsError, Source, listing
from unmix.numerics.errors import RowError


class Table(Source):
    """The columns of one file."""

    def __init__(self, grid: Grid, source: str, decimal: str | None, unit: str = "line") -> None:
        self.source = source
        self.notes = [f"{source}: {note}." for note in grid.notes]
        # Names end up in terminals, so they lose their line breaks and control codes.
        names = [re.sub(r"[\0-\x1f\x7f-\xa0]+", " ", name).strip() for name in grid.names]
        self.names = [name or str(column + 1) for column, name in enumerate(names)]
        self._grid, self._decimal, self._unit = grid, decimal, unit
        self._aside: list[str] = []
        if len(self) == 0:
            raise NoRowsError(f"{source} has no rows of data.")

    def __len__(self) -> int:
        return self._rows

    def measured(self, names: Sequence[str]) -> list[Measurements]:
        chosen = [self._find(name) for name in names]
        frame = self._collect(pl.col(f"^({'|'.join(map(str, chosen))})( exact)?$"))
        return [self._measured(frame, column) for column in chosen]

    def choose(
        self, names: Sequence[str] | None = None, *, besides: Sequence[str | None] = ()
    ) -> dict[str, str]:
        names = names or [self._key(self._only_numeric([*besides, *self._aside]))]
        chosen = [self._find(name) for name in names]
        labels = [self.names[column] for column in chosen]
        if len(set(chosen)) < len(chosen):
            raise ValueError(f"A column was asked for twice, among {listing(labels)}. Name each once.")
        if len(set(labels)) < len(labels):
            labels = [f"{label} ({column + 1})" for label, column in zip(labels, chosen, strict=True)]
        return dict(zip(labels, names, strict=True))

    def all_numeric(self, besides: Sequence[str | None] = ()) -> list[str]:
        """A name for each numeric column, apart from `besides` and those that only number the rows."""
        numeric = self._free([*besides, *self._aside])[1]
        if counters := [column for column in numeric if self._numbers_rows(column)]:
            shown = listing([self.names[column] for column in counters])
            self.notes.append(f"{self.source}: columns that only number the rows were left out: {shown}.")
        if len(counters) == len(numeric):
            raise ValueError(
                f"{self.source} has no numeric column to fit. Its columns are {listing(self.names)}."
            )
        return [self._key(column) for column in numeric if column not in counters]

    def is_numeric(self, name: str) -> bool:
        return self._find(name) in self._grid.numeric

    def set_aside(self, names: Sequence[str]) -> None:
        """Keep these columns from being taken for the only numeric one."""
        self._aside += names

    def part(self, start: int, rows: int) -> "Table":
        """Some consecutive rows of a Parquet file, which keep their numbers."""
        part = copy.copy(self)
        part._grid = self._grid._replace(cells=self._grid.cells.slice(start, rows), first_line=start + 1)
        part._rows = rows
        return part

    def texts(self, names: Sequence[str]) -> list[pl.Series]:
        chosen = [self._find(name) for name in names]
        frame = self._collect(pl.col(f"^({'|'.join(map(str, chosen))})( merged)?$"))
        columns = (frame.get_column(f"{column} merged", default=frame[str(column)]) for column in chosen)
        return [
            _written(cells).alias(self.names[column]) for column, cells in zip(chosen, columns, strict=True)
        ]

    @functools.cached_property
    def lines(self) -> NDArray[np.int64]:
        """The line on which each row starts, counted from 1. In a sheet or a Parquet file, its row."""
        grid = self._grid
        lines = np.arange(len(self) if grid.keep is None else len(grid.keep)) + grid.first_line
        if grid.is_text:
            breaks = pl.sum_horizontal(pl.all().str.count_matches("\n", literal=True))
            lines[1:] += grid.cells.select(breaks).collect().to_series().to_numpy()[:-1].cumsum(dtype=int)
        return lines if grid.keep is None else lines[grid.keep]

    def error_at(self, row: int, problem: str) -> ValueError:
        return ValueError(f"{self.source}, {self._unit} {self.lines[row]}: {problem}")

    @functools.cached_property
    def _rows(self) -> int:
        keep = self._grid.keep
        return int(self._collect(pl.len()).item() if keep is None else np.count_nonzero(keep))

    def _measured(self, frame: pl.DataFrame, column: int) -> Measurements:
        cells, label = frame[str(column)], self.names[column]
        if cells.dtype.is_numeric() or cells.dtype in (pl.Boolean, pl.Null):
            return Measurements(cells.cast(pl.Float64).to_numpy())
        if cells.dtype not in (pl.String, pl.Categorical, pl.Enum):
            raise ValueError(f"{self.source}: column {label!r} holds {cells.dtype}. Convert it to numbers.")
        text, exact = cells.cast(pl.String), frame.get_column(f"{column} exact", default=None)
        try:
            return read_measurements(text, exact, label, self._decimal, self._grid.commas_nearby, self.faults)
        except RowError as error:
            raise self.error_at(error.row, error.problem) from None

    def _collect(self, what: pl.Expr) -> pl.DataFrame:
        try:
            frame = self._grid.cells.select(what).collect(engine="streaming")
        except pl.exceptions.PolarsError as error:
            raise ValueError(f"{self.source} cannot be read: {str(error).splitlines()[0]}") from None
        return frame if self._grid.keep is None or len(self) == len(frame) else frame.filter(self._grid.keep)

    def _find(self, name: str) -> int:
        for key, asked in ((str, name), (name_key, name_key(name)), (stem_key, name_key(name))):
            matches = [column for column, own in enumerate(self.names) if key(own) == asked]
            if len(matches) == 1:
                return matches[0]
            if matches:
                positions = " and ".join(str(column + 1) for column in matches)
                raise ValueError(
                    f"{self.source}: columns {positions} are all called {name!r}. Give a number."
                )
        if name.isdecimal() and 1 <= int(name) <= len(self.names):
            return int(name) - 1
        if not any(self._grid.names):
            raise ValueError(
                f"{self.source} has no column {name!r}. It has no header, "
                f"so give a column's number, from 1 to {len(self.names)}."
            )
        close = "".join(f" Did you mean {own!r}?" for own in difflib.get_close_matches(name, self.names, 1))
        raise ValueError(
            f"{self.source} has no column {name!r}.{close} Its columns are {listing(self.names)}."
        )

    def _key(self, column: int) -> str:
        return self.names[column] if self.names.count(self.names[column]) == 1 else str(column + 1)

    def _free(self, besides: Sequence[str | None]) -> tuple[list[int], list[int]]:
        """The other columns, and those of them that are numeric."""
        taken = {self._find(name) for name in besides if name is not None}
        free = [column for column in range(len(self.names)) if column not in taken]
        return free, [column for column in free if column in self._grid.numeric]

    def _numbers_rows(self, column: int) -> bool:
        first = self._grid.cells.select(pl.col(str(column)).cast(pl.Float64, strict=False)).head(SAMPLE_ROWS)
        return numbers_rows(first.collect().to_series().to_numpy())

    def _only_numeric(self, besides: Sequence[str | None]) -> int:
        free, numeric = self._free(besides)
        # A first column without a name, under a header, is the row labels of pandas or R.
        if len(numeric) == 2 and numeric[0] == 0 and not self._grid.names[0] and self._grid.names[numeric[1]]:
            return numeric[1]
        if len(numeric) == 1 < len(free) and not any(besides) and self._numbers_rows(numeric[0]):
            raise ValueError(
                f"{self.source}: the only numeric column, {self.names[numeric[0]]!r}, seems to number the "
                f"rows. Choose among {listing(self.names)} with --column."
            )
        if len(numeric or free) == 1:
            return (numeric or free)[0]
        if numeric:
            choices = listing([self.names[column] for column in numeric])
            raise ValueError(f"{self.source} has several numeric columns: {choices}. Choose with --column.")
        raise ValueError(
            f"{self.source} has no {'other ' if any(besides) else ''}numeric column. "
            f"Its columns are {listing(self.names)}; choose one with --column to see what is wrong with it."
        )


def _written(cells: pl.Series) -> pl.Series:
    """Any column as text. Polars does not cast durations, lists or bytes, so Python writes those."""
    if (getattr(cells.dtype, "time_zone", None) or "").startswith(("+", "-")):  # nor knows such a zone
        cells = cells.to_physical().cast(pl.Datetime(cells.dtype.time_unit, "UTC"))  # type: ignore[attr-defined]
    if isinstance(cells.dtype, pl.BaseExtension):  # such as the periods and intervals of pandas
        cells = cells.ext.storage()
    if cells.dtype.is_nested() or cells.dtype in (pl.Duration, pl.Binary, pl.Object):
        cells = pl.Series([None if cell is None else str(cell) for cell in cells.to_list()], dtype=pl.String)
    return cells.cast(pl.String).str.strip_chars().str.normalize("NFC").replace("", None)
