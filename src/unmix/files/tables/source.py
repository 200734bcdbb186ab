"""What one file and a set of files both offer: columns that are read when they are asked for."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any

import numpy as np
import polars as pl

from unmix.files.tables.measurements import Measurements
from unmix.numerics.arrays import Array

_MOST_LISTED = 100
_DITTO = ['"', "\u3003", "\u201d"]


class NoRowsError(ValueError):
    """A file holds no data."""


def listing(names: Sequence[str]) -> str:
    more = f" and {len(names) - _MOST_LISTED:,} more" if len(names) > _MOST_LISTED else ""
    return ", ".join(map(repr, names[:_MOST_LISTED])) + more


class Source(ABC):
    """Columns that are read when asked for, and all have the same rows.

    A column is asked for by its name, in any case and spacing, or by its position counted from 1.
    `names` has that position for a column without a name. `notes` says what was passed over.
    If `faults` is a dict, a cell that is not a number is read as missing, and noted there under its row.
    """

    names: list[str]
    notes: list[str]
    faults: dict[int, str] | None = None

    @abstractmethod
    def choose(
        self, names: Sequence[str] | None = None, *, besides: Sequence[str | None] = ()
    ) -> dict[str, str]:
        """Each column's label, and a name that finds it. By default, the only numeric one `besides` some."""

    @abstractmethod
    def measured(self, names: Sequence[str]) -> list[Measurements]:
        """The columns' numbers, with the units, errors and limits that their cells give."""

    @abstractmethod
    def texts(self, names: Sequence[str]) -> list[pl.Series]:
        """The columns as they were written, for IDs and groups: 007 stays 007, and an empty cell is null."""

    @abstractmethod
    def error_at(self, row: int, problem: str) -> ValueError:
        """The error to raise for a problem in a row, which is counted from 0 as in a RowError."""

    def observed(self, names: Sequence[str] | None = None, **choice: Any) -> dict[str, Measurements]:
        """The columns that `choose` picks, under their labels."""
        chosen = self.choose(names, **choice)
        return dict(zip(chosen, self.measured(list(chosen.values())), strict=True))

    def columns(self, names: Sequence[str] | None = None, **choice: Any) -> dict[str, Array]:
        """As `observed`, for columns of plain numbers."""
        return {label: self.plain(label, column) for label, column in self.observed(names, **choice).items()}

    def numbers(self, name: str) -> Array:
        """One column as floats: NaN where a value is missing, and infinite where the file says so."""
        return self.plain(name, self.measured([name])[0])

    def plain(self, name: str, column: Measurements) -> Array:
        """The values, where an error or a limit would be lost."""
        if column.limits is not None:
            row, extra = np.argmax(column.limits != 0), "a limit (< or >)"
        elif column.errors is not None:
            row, extra = np.argmax(np.isfinite(column.errors)), "an error of its own (±)"
        else:
            return column.values
        raise self.error_at(
            int(row), f"column {name!r} has {extra}, but only a plain number can be used here."
        )

    def text(self, name: str) -> pl.Series:
        return self.texts([name])[0]

    def labels(self, name: str) -> pl.Series:
        """As `text`, for a column that names groups. There a ditto mark stands for the label above it."""
        text = self.text(name)
        is_ditto = text.is_in(_DITTO).fill_null(False)
        above = pl.int_range(len(text), eager=True).set(is_ditto, None).forward_fill()
        return text.gather(above) if is_ditto.any() else text
