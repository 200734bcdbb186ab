"""Opening a command's file, and saying what was inferred from it."""

import contextlib
import enum
import sys
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated, Any, ClassVar

import typer

from unmix.command.option_groups import option
from unmix.numerics.errors import RowError

if TYPE_CHECKING:
    from unmix.files.tables import Table


class DecimalMark(enum.StrEnum):
    point = "point"
    comma = "comma"


@dataclass(frozen=True)
class FileOptions:
    """How a file is read, under the names that `read_table` gives them."""

    heading: ClassVar[str] = "Reading the file"

    sheet: Annotated[str | None, option("--sheet", "NAME", "The sheet of a workbook.")] = None
    decimal: Annotated[
        DecimalMark | None,
        typer.Option("--decimal", help="The decimal mark, where values like 1,234 leave it open."),
    ] = None

    @contextlib.contextmanager
    def open(self, file: str, wanted: Sequence[str | None] = ()) -> Iterator["Table"]:
        """Read a file. A RowError raised within the block is reworded to name the file's line.

        `wanted` lists every column that the options name, which helps to find the header row and the sheet.
        """
        from unmix.files.tables import read_table

        with reading(read_table(file, **vars(self), wanted=wanted)) as table:
            yield table


@contextlib.contextmanager
def reading(table: Any) -> Iterator[Any]:
    """Print a table's notes, and reword a RowError within the block to name the file's line."""
    print_notes(table)
    try:
        yield table
    except RowError as error:
        raise table.error_at(error.row, error.problem) from None


def print_notes(table: Any) -> None:
    """Say what has been passed over or inferred since the last call."""
    while table.notes:
        print(f"unmix: {table.notes.pop(0)}", file=sys.stderr)
