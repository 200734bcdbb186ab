"""`given` and `weights_given`: reading the predictors along with the rows."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from unmix.api.column import Column, read_column
from unmix.api.options import taken_by
from unmix.data.columns import as_vector, per_row
from unmix.data.design import Design, design_of, lacks_a_value, predictor_columns
from unmix.data.missing_codes import without_codes
from unmix.data.observations import Intervals
from unmix.data.rows import GroupedRows
from unmix.data.standard_rows import kept_places, standard_rows
from unmix.data.units import plain_predictors
from unmix.numerics.arrays import Array


class Predicted(NamedTuple):
    """The rows that have a value and every predictor. `coded` and `weight_coded` follow their designs."""

    column: Column
    design: Design
    coded: Array
    weight_design: Design
    weight_coded: Array

    @property
    def rows(self) -> GroupedRows:
        return standard_rows(self.column.rows, self.column.problem, self.column.predictor.truncated)

    def kept(self, coded: Array) -> Array:
        """Of an array with a row for each of these, the rows that a result keeps."""
        return coded[kept_places(self.column.rows)]


class PredictorTable(NamedTuple):
    """One option's predictors by name, their units, the rows that are `lacking` any, and notes on codes."""

    columns: dict[str, NDArray[Any]]
    units: tuple[str | None, ...]
    lacking: NDArray[np.bool_]
    notes: list[str]


def predictor_table(options: dict[str, Any], option: str, rows: int) -> PredictorTable:
    plain, units = plain_predictors(options.get(option), option)
    columns, notes = {} if plain is None else predictor_columns(plain, option), []
    for name, values in columns.items():
        if values.dtype != object and not options.get("literal"):
            cleaned, found_codes = without_codes(values[:, np.newaxis], (name,), None)
            columns[name] = cleaned[:, 0]
            notes += found_codes
    lacking = lacks_a_value(columns) if columns else np.zeros(rows, bool)
    if len(lacking) != rows:
        raise ValueError(
            f"{option} has {len(lacking):,} rows, but the data have {rows:,}. Give one for each."
        )
    return PredictorTable(columns, tuple(units), lacking, notes)


def read_predicted(x: Any, options: dict[str, Any], is_smooth: bool) -> Predicted:
    """`is_smooth` lets the log weights bend. Rows that lack a predictor are left out and counted."""
    ends = [x] if not isinstance(x, Intervals) else [x.lower, x.upper]
    lower = as_vector(ends[0], allow_infinite=True)
    tables = {option: predictor_table(options, option, len(lower)) for option in ("given", "weights_given")}
    for option, table in tables.items():
        for name, values in table.columns.items():
            if values.dtype != object and np.array_equal(values, lower, equal_nan=True):
                raise ValueError(
                    f"The predictor {name!r} in {option} is the values themselves. Leave it out."
                )
    lacking = np.any([table.lacking for table in tables.values()], axis=0)
    kept = [np.where(lacking, np.nan, per_row(end, len(lower), "upper", allow_infinite=True)) for end in ends]
    if lacking.any() and np.isnan(kept).all():
        raise ValueError("There is nothing to fit: every row lacks a predictor or a value.")
    column = read_column(
        Intervals(kept[0], kept[1]) if len(kept) > 1 else kept[0], **taken_by(read_column, options)
    )
    column.notes.extend(note for table in tables.values() for note in table.notes)
    if lost := np.count_nonzero(lacking & ~np.isnan(lower)):
        column.notes.append(f"Rows left out for a missing predictor: {lost:,}.")
    present = slice(None) if column.rows.present is None else column.rows.present
    found: list[Any] = []
    for option, table in tables.items():
        used = {name: values[present] for name, values in table.columns.items()}
        design, coded = design_of(option, used, is_smooth and option == "weights_given")
        design = replace(design, units=table.units)
        found += [design, coded if used else np.empty((len(column.rows.lower), 0))]
    return Predicted(column, *found)
