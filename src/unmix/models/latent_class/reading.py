"""Columns as given, as the rows of their indicators. A fit and its predictions read them alike."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from unmix.data.categories import codes_of
from unmix.data.columns import as_vector, per_row
from unmix.data.count_sides import side_columns, with_trials
from unmix.data.observations import check_counts, observe
from unmix.data.support import supported
from unmix.families.interface import Link
from unmix.models.latent_class.indicators import Category, Count, Indicator
from unmix.models.latent_class.model import IndicatorRows
from unmix.numerics.arrays import Array
from unmix.numerics.errors import RowError


def read_rows(
    indicators: Sequence[Indicator], columns: Sequence[Any], sides: Mapping[str, Any], counts: Any = None
) -> IndicatorRows:
    """`sides` has the `trials`, `failures` or `exposure` of the columns that hold counts."""
    values = [_values(indicator, column) for indicator, column in zip(indicators, columns, strict=True)]
    if len(set(map(len, values))) > 1:
        raise ValueError("The columns of x must be 1-D and of one length. Mark gaps as missing.")
    table, size = np.column_stack(values), len(values[0])
    places = [a for a, indicator in enumerate(indicators) if isinstance(indicator, Count)]
    link = indicators[places[0]].kernel.link if places else Link.SHIFT
    allowed = {Link.SHIFT: (), Link.LOG_RATE: ("exposure",), Link.LOG_ODDS: ("trials", "failures")}[link]
    sides = {name: value for name, value in sides.items() if value is not None}
    if unknown := sorted(sides.keys() - allowed):
        raise ValueError(f"{unknown[0]} has no meaning for these columns and their kernel. Leave it out.")
    if link == Link.LOG_ODDS and not sides:
        raise ValueError(
            f"The {indicators[places[0]].kernel.name} kernel needs trials or failures for each column."
        )
    names, side = [indicators[a].name for a in places], np.zeros_like(table)
    split = {name: side_columns(value, names, size, name) for name, value in sides.items()}
    for index, a in enumerate(places):
        try:
            own = with_trials(table[:, a], {name: entries[index] for name, entries in split.items()})
            table[:, a], side[:, a] = _counts(indicators[a], table[:, a], own.get(link.side_name, 1.0))
        except RowError as error:
            raise RowError(error.row, f"in column {indicators[a].name!r}, {error.problem}") from None
    rows = IndicatorRows(table, side, np.ones(size) if counts is None else per_row(counts, size, "counts"))
    check_counts(rows.counts, rows.has_value)
    return rows._replace(counts=np.where(rows.has_value, rows.counts, 0.0))


def _values(indicator: Indicator, column: Any) -> Array:
    if isinstance(indicator, Category):
        return codes_of(column, indicator.labels, indicator.name, indicator.gaps)
    values = as_vector({indicator.name: column})
    return np.where(np.isin(values, indicator.gaps), np.nan, values)


def _counts(indicator: Indicator, values: Array, side: Any) -> tuple[Array, Array]:
    """The checked counts and their sides. One with no trials or no exposure says nothing, so it is a gap."""
    kernel, side = indicator.kernel, per_row(side, len(values), indicator.kernel.link.side_name)
    values = np.where((values == 0) & (side == 0), np.nan, values)
    if not np.isnan(values).all():
        supported(observe(values, side=side, side_name=kernel.link.side_name), kernel)
    return values, np.where(np.isnan(values), 1.0, side)
