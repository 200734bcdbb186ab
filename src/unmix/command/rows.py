"""The options that ask a fit about its own rows."""

from collections import Counter
from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated, Any, ClassVar

import typer

from unmix.command.option_groups import option

if TYPE_CHECKING:
    from unmix.files.tables import Table


@dataclass(frozen=True)
class RowOptions:
    heading: ClassVar[str] = "Output"

    rows: Annotated[
        str | None,
        option("--rows", "FILE", "Write each row with its membership and its true value, as CSV."),
    ] = None
    ids: Annotated[
        list[str] | None,
        option("--id", "COL", "A column to copy into --rows, repeatable. By default all are copied."),
    ] = None
    check: Annotated[
        bool, typer.Option("--check", help="Add a posterior predictive check and a leave-one-out score.")
    ] = False

    def copied(self, table: "Table", arguments: dict[str, Any], used: list[str | None]) -> dict[str, Any]:
        """The input columns that go beside the answers. It comes before the fit, so refusals are quick."""
        from unmix.api.class_tables import class_table

        x = arguments["x"]
        if (
            self.check
            and isinstance(x, dict)
            and len(x) > 1
            and class_table(x, arguments | {"x": None})[1] is None
        ):
            raise ValueError("--check cannot be used with several columns of measurements. Leave it out.")
        if self.check and "given" in arguments:
            raise ValueError("--check cannot be used with --given. Leave it out.")
        if self.rows is None:
            if self.ids:
                raise ValueError("--id names columns for --rows. Give --rows FILE too, or leave it out.")
            return {}
        if self.ids:
            values = list(x) if isinstance(x, dict) and len(x) == 1 else []
            names = [*self.ids, *(name for name in values if name in table.names), *filter(None, used)]
            return {column.name: column for column in table.texts(names)}
        uses = Counter(table.names)
        keys = [name if uses[name] == 1 else str(place) for place, name in enumerate(table.names, 1)]
        columns: dict[str, Any] = {}
        for name, column in zip(table.names, table.texts(keys), strict=True):
            columns[_unused(name, columns)] = column
        return columns

    def write(self, result: Any, arguments: dict[str, Any], copied: dict[str, Any]) -> None:
        if self.rows is None:
            return
        from unmix.files.export import write_table
        from unmix.results.predictions import with_whole_numbers

        names = ["errors", "exposure", "trials", "failures", *["counts"] * (len(result.columns) <= 1)]
        names += getattr(result, "row_columns", ())
        given = {name: arguments[name] for name in names if name in arguments}
        answers = with_whole_numbers(result.per_row(arguments["x"], **given))
        write_table(self.rows, copied | {_unused(name, copied): column for name, column in answers.items()})


def _unused(name: str, taken: dict[str, Any]) -> str:
    return _unused(f"{name}_", taken) if name in taken else name
