"""The options that say what the rows are and which kernel describes them."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated, Any

from unmix.front.commands.groups import option
from unmix.front.commands.shared import Column

if TYPE_CHECKING:
    from unmix.front.tables import Table


@dataclass(frozen=True)
class DataOptions:
    column: Column = None
    sd: Annotated[
        str | None,
        option("--sd", "SD", "A known standard deviation, or 'shared'. By default each has its own."),
    ] = None
    errors: Annotated[
        list[str] | None, option("--errors", "COL", "Each row's standard error; one for each --column.")
    ] = None
    counts: Annotated[str | None, option("--counts", "COL", "How often each row occurs.")] = None
    rounded: Annotated[
        float | None, option("--rounded", "STEP", "The step that values were rounded to; 0 for exact values.")
    ] = None

    @property
    def wanted(self) -> list[str | None]:
        """Every column that the options name."""
        return [*(self.column or ()), *self._side_columns]

    def arguments(self, table: "Table") -> dict[str, Any]:
        """The data and kernel arguments of `fit` and `estimate`, `x` among them."""
        return {
            "x": table.columns(self.column, besides=self._side_columns),
            "sd": _number_or_text(self.sd),
            "errors": table.columns(self.errors) if self.errors else None,
            "counts": None if self.counts is None else table.numbers(self.counts),
            "rounded": self.rounded,
        }

    @property
    def _side_columns(self) -> list[str | None]:
        return [*(self.errors or ()), self.counts]


def _number_or_text(text: str | None) -> float | str | None:
    try:
        return None if text is None else float(text)
    except ValueError:
        return text
