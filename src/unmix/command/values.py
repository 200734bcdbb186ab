"""What the cells of a file say about the values and their errors, as the arguments of an entry point."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import unmix
from unmix.command.reading import print_notes

if TYPE_CHECKING:
    from unmix.files.tables import Table
    from unmix.files.tables.measurements import Measurements

_FLAGS = {"1": 1, "1.0": 1, "true": 1, "yes": 1, "0": 0, "0.0": 0, "false": 0, "no": 0}


def measured_arguments(
    table: "Table",
    columns: dict[str, "Measurements"],
    errors: Sequence[str] | None,
    *,
    unit: str | list[str | None] | None = None,
    is_percent: bool = False,
    censoring: bool = True,
    kernel: str | None = None,
) -> dict[str, Any]:
    """`x`, `errors` and `unit`, each of which may be None. `errors` names a column for each of `columns`.

    `unit` is the one that the values must have, if their cells give any. `is_percent` says that errors are
    wanted in percent of the value. Under a `kernel` for counts, <10 means 9 at most.
    """
    import numpy as np

    given = table.observed(errors) if errors else {}
    found = {}
    if given and len(given) != len(columns):  # the entry point says what is wrong with that
        found = {name: table.plain(name, column) for name, column in given.items()}
    sides = list(given.items()) if len(given) == len(columns) else [None] * len(columns)
    for (name, column), side in zip(columns.items(), sides, strict=True):
        if side is not None:
            table.plain(name, column._replace(limits=None))
            label, sizes, own = side[0], table.plain(*side), side[1].unit
            if "%" in label and not (own or is_percent or "%" in name or column.unit == "%"):
                table.notes.append(f"The errors in {label!r} were read as absolute. See --error-percent.")
        elif column.errors is not None:
            label, sizes, own = name, column.errors, column.error_unit
            if own == "%" and column.unit is None and not is_percent:
                raise ValueError(
                    f"In column {name!r}, a cell like 12 ± 5% is ambiguous. Give --error-percent if the "
                    "error is 5% of 12, or write 12% ± 5% if both are percentages."
                )
            table.notes.append(f"Each error in column {name!r} was taken from after its ±.")
        else:
            continue
        sizes = _in_unit_of(column, label, sizes, own, is_percent)
        found[label] = (
            sizes if column.limits is None else np.where(np.isnan(sizes) & (column.limits != 0), 0, sizes)
        )

    x: Any = {name: column.values for name, column in columns.items()}
    for name, column in columns.items():
        if column.limits is not None:
            if not censoring or len(columns) > 1:
                table.plain(name, column._replace(errors=None))
            x = _intervals(name, column, str(kernel).strip().lower().endswith(("poisson", "binomial")))
            count = np.count_nonzero(column.limits)
            table.notes.append(
                f"Cells with < or > in column {name!r} were read as censored ({count:,} of them)."
            )
    print_notes(table)
    return {"x": x, "errors": found or None, "unit": _unit(columns, unit)}


def correlated(table: "Table", measured: dict[str, Any], names: Sequence[str] | None) -> dict[str, Any]:
    """The arguments with each row's covariance as its `errors`, if columns of correlations are named."""
    import numpy as np

    from unmix.data.table_errors import with_correlations

    if not names:
        return measured
    if not isinstance(measured["x"], dict) or len(measured.get("errors") or ()) != len(measured["x"]):
        raise ValueError("--error-correlations needs several --column, and --errors for each of them.")
    errors = np.column_stack(list(measured["errors"].values()))
    return measured | {"errors": with_correlations(errors, np.column_stack([*map(table.numbers, names)]))}


def interval_arguments(
    table: "Table", lower: str, upper: str, errors: Sequence[str] | None, **options: Any
) -> dict[str, Any]:
    """As `measured_arguments`, for values that lie between two columns."""
    low, high = table.measured([lower, upper])
    _unit({upper: high}, low.unit)
    name = _name_between(*(next(iter(table.choose([each]))) for each in (lower, upper)))
    ends = unmix.Intervals(table.plain(lower, low), table.plain(upper, high), name)
    column = low._replace(values=ends, unit=low.unit or high.unit)
    return measured_arguments(table, {lower: column}, errors, **options) | {"x": ends}


def _name_between(lower: str, upper: str) -> str:
    """The words that two columns' names share, as "size (mm)" of "min size (mm)" and "max size (mm)"."""
    below, above = (name.replace("_", " ").split() for name in (lower, upper))
    shared = " ".join(word for word in below if word in above)
    return shared if shared[:1].isalnum() else f"{lower} to {upper}"


def with_flags(
    table: "Table", values: dict[str, Any], failed: str | None, right: str | None, left: str | None
) -> Any:
    """One column as `Intervals`, censored where the columns of flags with these names say so."""
    if len(values) > 1:
        raise ValueError("Censoring flags cannot be used with several columns. Fit one column.")
    if failed is not None and right is not None:
        raise ValueError("--failed and --censored say the same thing in opposite ways. Give one of them.")
    above = _flags(table, right) if failed is None else 1 - _flags(table, failed)
    return unmix.Intervals.censored(values, right=above, left=_flags(table, left))


def _flags(table: "Table", name: str | None) -> Any:
    if name is None:
        return 0
    text = table.text(name)
    flags = text.str.to_lowercase().replace_strict(_FLAGS, default=None).cast(float)
    if len(bad := (flags.is_null() & text.is_not_null()).arg_true()):
        problem = f"column {text.name!r} is {text[bad[0]]!r}. Write 1 or 0, true or false, or yes or no."
        raise table.error_at(bad[0], problem)
    return flags.to_numpy()


def _unit(columns: dict[str, "Measurements"], expected: str | list[str | None] | None) -> Any:
    units = []
    wanted = expected if isinstance(expected, list) else [expected] * len(columns)
    for (name, column), unit in zip(columns.items(), wanted, strict=True):
        if unit and column.unit and unit.replace(" ", "") != column.unit.replace(" ", ""):
            raise ValueError(f"Column {name!r} is in {column.unit!r}, not in {unit!r}. Convert it.")
        units.append(column.unit or unit)
    return None if not any(units) else units if len(units) > 1 else units[0]


def _in_unit_of(column: "Measurements", name: str, errors: Any, unit: str | None, is_percent: bool) -> Any:
    from unmix.data.units import of_percent

    if unit == "%" and column.unit != "%":
        return errors if is_percent else of_percent(errors, column.values)
    wanted = "%" if is_percent else column.unit
    if unit and wanted and unit != wanted:
        raise ValueError(f"The errors in column {name!r} are in {unit!r}, not in {wanted!r}. Convert them.")
    return errors


def _intervals(name: str, column: "Measurements", are_counts: bool) -> Any:
    import numpy as np

    from unmix.files.tables.measurements import ABOVE, BELOW

    limits: Any = column.limits
    ends = column.values
    if are_counts:
        ends = np.select([limits == BELOW, limits == ABOVE], [np.ceil(ends) - 1, np.floor(ends) + 1], ends)
    return unmix.Intervals.censored({name: ends}, left=limits < 0, right=limits > 0)


def predictor_arguments(table: "Table", names: Sequence[str]) -> dict[str, Any]:
    """Each column as numbers, or as labels if most of its cells are text."""
    columns: dict[str, Any] = {}
    for label, name in table.choose(names).items():
        try:
            columns[label] = table.numbers(name)
        except ValueError:
            columns[label] = labels = table.labels(name)
            if labels.drop_nulls().str.contains(r"^[-+]?[\d.,]+([eE][-+]?\d+)?$").mean() > 0.5:  # type: ignore[operator]
                raise
    return columns
