"""The columns of a file that hold categories as text."""

from collections.abc import Collection, Sequence
from typing import TYPE_CHECKING, Any

from unmix.command.values import measured_arguments

if TYPE_CHECKING:
    from unmix.files.tables import Table

_ANSWERS = "(?i)^(?:none|nil)$"  # which among numbers would mark a gap


def mixed_arguments(
    table: "Table", names: Sequence[str], text: Collection[str], errors: Sequence[str] | None, **options: Any
) -> dict[str, Any]:
    """As `measured_arguments`, for several columns of which those in `text` are read as labels."""
    chosen = table.choose(names)
    columns = {label: _labels(table, name) for label, name in chosen.items() if name in text}
    numeric = [name for name in names if name not in text]
    found = measured_arguments(table, table.observed(numeric), errors, **options) if numeric else {"x": {}}
    if not isinstance(found["x"], dict):
        raise ValueError("Cells with < or > cannot be used with several columns. Fit one column.")
    own = found.get("unit")
    units = dict(zip(found["x"], own if isinstance(own, list) else [own] * len(numeric), strict=True))
    columns |= found["x"]
    return found | {
        "x": {label: columns[label] for label in chosen},
        "unit": own and [*map(units.get, chosen)],
    }


def all_columns(table: "Table", besides: Sequence[str | None]) -> list[str]:
    """The numeric columns, or in a table that has none, such as a survey's, those of text."""
    try:
        return table.all_numeric(besides)
    except ValueError:
        if len(text := text_columns(table, [name for name in table.names if name not in besides])) < 2:
            raise
        return text


def text_columns(table: "Table", names: Sequence[str]) -> list[str]:
    """Those of several columns that have words, and not numbers with a slip among them."""
    from unmix.data.categories import holds_text

    return [name for name in names if not table.is_numeric(name) and holds_text(_labels(table, name))]


def _labels(table: "Table", name: str) -> Any:
    from unmix.files.tables.cells import MISSING

    labels = table.labels(name)
    return labels.set((labels.str.contains(MISSING) & ~labels.str.contains(_ANSWERS)).fill_null(False), None)
