"""A column whose cells may say more than a number: 12 mm, 12.3 ± 0.4 or <10."""

import contextlib
import reprlib
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from unmix.files.tables.cells import MEASUREMENT
from unmix.files.tables.numbers import fault, tidy, to_numbers
from unmix.numerics.arrays import Array
from unmix.numerics.errors import RowError

BELOW, AT_MOST, AT_LEAST, ABOVE = -2, -1, 1, 2
_LIMITS = {"<": BELOW, "<=": AT_MOST, "≤": AT_MOST, ">=": AT_LEAST, "≥": AT_LEAST, ">": ABOVE}
_MORE_THAN_A_NUMBER = r"[^\d.,eE\s+-]|\+-"
_MOST_FAULTS = 100_000

Refuse = Callable[[int, str], None]


class Measurements(NamedTuple):
    """`values` are NaN where missing. Each other field is None unless some cell gives it.

    `limits` is 0 where a value is exact, and otherwise says where the true value lies, such as `BELOW` it.
    """

    values: Any
    unit: str | None = None
    errors: Array | None = None
    error_unit: str | None = None
    limits: NDArray[np.int8] | None = None


def read_measurements(
    text: pl.Series,
    exact: pl.Series | None,
    name: str,
    decimal: str | None,
    commas_nearby: bool,
    faults: dict[int, str] | None,
) -> Measurements:
    """`exact` has the numbers that a workbook stores as such. A bad cell raises a RowError.

    Given `faults`, bad cells are read as missing and noted there by row, unless there are very many.
    """
    parts, size = _parts(text), len(text)
    written = parts["value"] if exact is None else parts["value"].set(exact.is_not_null(), None)
    has_errors = "error" in parts and parts["error"].count() > 0
    try:  # the errors help to tell the decimal mark
        both = pl.concat([written, parts["error"]]) if has_errors else written
        numbers, bad, mark = to_numbers(both, name, decimal, commas_nearby)
    except RowError as error:
        raise RowError(error.row % size, error.problem) from None

    def refuse(row: int, problem: str) -> None:
        if faults is None or len(faults) > _MOST_FAULTS:
            raise RowError(row, f"column {name!r} has {problem}")
        faults.setdefault(row, f"column {name!r} has {problem}")

    for row in (bad % size).sort():
        refuse(row, fault(text[row].strip(), mark))
    values = numbers[:size] if exact is None else exact.fill_null(numbers[:size])
    if "unit" not in parts:
        return Measurements(values.to_numpy())

    limits = parts["limit"].replace_strict(_LIMITS, default=0, return_dtype=pl.Int8)
    is_exact = values.is_not_null() & (limits == 0)
    unit = _common_unit(parts["unit"], is_exact & (values != 0), text, refuse)
    found = Measurements(values.to_numpy(), unit, limits=limits.to_numpy() if (limits != 0).any() else None)
    if not has_errors:
        return found
    errors = numbers[size:]
    error_unit = _common_unit(parts["error_unit"], errors.is_not_null(), text, refuse)
    return found._replace(errors=errors.to_numpy(), error_unit=error_unit)


def lenient_numbers(text: pl.Series, decimal: str | None) -> Array:
    """A column's values, with NaN for any other cell. What is wrong with it is said once it is used."""
    if decimal != ",":
        with contextlib.suppress(pl.exceptions.InvalidOperationError):
            return text.cast(pl.Float64).to_numpy()
    parts = _parts(text)
    values = parts["value"]
    if "unit" in parts and 2 * parts["unit"].count() < values.count():  # as in a label, such as 25%
        values = values.set(parts["unit"].is_not_null(), None)
    try:
        return to_numbers(values, "", decimal)[0].to_numpy()
    except RowError:
        return to_numbers(values, "", ".")[0].to_numpy()


def _parts(text: pl.Series) -> pl.DataFrame:
    """The groups of `MEASUREMENT`, or only `value` if no cell has more. Any other cell is its own value."""
    frame = pl.DataFrame({"text": text})
    is_more = text.str.contains(_MORE_THAN_A_NUMBER).fill_null(False)
    if not is_more.any():
        return frame.rename({"text": "value"})
    parts = tidy(text.set(~is_more, None)).str.extract_groups(MEASUREMENT).struct.unnest()
    # In 12.3 ± 0.4 mm the unit is the value's as well, but in 125 ± 5% it need not be.
    shared = pl.coalesce("both_units", pl.col("error_unit").replace("%", None))
    is_paired = pl.col("text").str.contains(r"^[^\d]*\(") == pl.col("both_units").is_not_null()
    is_read = is_paired & ~pl.col("value").str.contains("(?i)inf")
    return parts.hstack(frame).select(
        value=pl.coalesce(pl.when(is_read).then("value"), "text"),
        limit=pl.when(is_read).then("limit"),
        error=pl.when(is_read).then("error"),
        unit=pl.when(is_read).then(pl.coalesce("unit", shared)),
        error_unit=pl.when(is_read).then(pl.coalesce("error_unit", "both_units")),
    )


def _common_unit(units: pl.Series, needs_one: pl.Series, text: pl.Series, refuse: Refuse) -> str | None:
    """The unit that most cells have. The others are refused: 12a among bare numbers is no quantity."""
    units = units.str.replace_all("\u03bc", "µ", literal=True)
    rows = (units.is_not_null() | needs_one).fill_null(False).arg_true()
    units = units.gather(rows).fill_null("")
    if units.is_empty():
        return None
    unit = units.unique(maintain_order=True)[units.unique_counts().arg_max() or 0]
    for row in rows.filter(units != unit):
        others = f"most of its values are in {unit!r}" if unit else "most of its values are bare numbers"
        refuse(row, f"{reprlib.repr(text[row].strip())}, but {others}. Correct it, or write all alike.")
    return unit or None


def joined(parts: Sequence[Measurements], name: str) -> Measurements:
    """The same column of several files, end to end."""

    def common(field: str) -> str | None:
        units = list(dict.fromkeys(filter(None, (getattr(part, field) for part in parts))))
        if len(units) > 1:
            raise ValueError(f"Column {name!r} is in {units[0]!r} in one file, but {units[1]!r} in another.")
        return units[0] if units else None

    def extra(field: str, blank: Any) -> Any:
        own = [getattr(part, field) for part in parts]
        if all(column is None for column in own):
            return None
        sizes = (len(part.values) for part in parts)
        return np.concatenate(
            [np.full(n, blank) if c is None else c for c, n in zip(own, sizes, strict=True)]
        )

    values = np.concatenate([part.values for part in parts])
    return Measurements(
        values, common("unit"), extra("errors", np.nan), common("error_unit"), extra("limits", np.int8(0))
    )
