"""Columns of labels, such as the names of samples or the levels of a predictor."""

import re
from collections.abc import Mapping
from decimal import Decimal
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from unmix.data.columns import as_labels, is_missing


def natural_key(label: Any) -> tuple[Any, ...]:
    """A key that puts numbers first, by value, and site 2 before site 10."""
    if not isinstance(label, str):
        return 0, label
    if re.fullmatch(r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d{1,3})?", label):
        return 0, Decimal(label)
    parts = re.split(r"(\d+(?:\.\d+)?)", label.casefold())
    return 1, [Decimal(part) if at % 2 else part for at, part in enumerate(parts)], label


def label_series(name: str, column: Any) -> pl.Series:
    """A column of `as_labels`, with null where a label is missing."""
    if isinstance(column, np.ndarray) and column.dtype.kind not in "fiubU":
        column = [None if is_missing(label) else label for label in column]
        if not all(label is None or (type(label) is int and abs(label) < 2**127) for label in column):
            column = [None if label is None else str(label) for label in column]
    labels = pl.Series(name, column)
    return labels.fill_nan(None) if labels.dtype.is_float() else labels


def coded_labels(column: Any, name: str) -> tuple[list[Any], NDArray[np.intp]]:
    """The distinct labels in natural order, and each row's place among them, or -1 if it has none."""
    series = label_series(name, column)
    if not (series.dtype.is_integer() or series.dtype.is_float() or series.dtype == pl.Boolean):
        series = series.cast(pl.String).replace("", None)
    labels = sorted(series.drop_nulls().unique().to_list(), key=natural_key)
    if not labels:
        return [], np.full(len(series), -1)
    codes = series.replace_strict(labels, list(range(len(labels))), default=-1, return_dtype=pl.Int64)
    return labels, codes.to_numpy()


def one_column_of_labels(values: Any, option: str) -> tuple[str | None, list[Any], NDArray[np.intp]]:
    """The column's name if it has one, and its `coded_labels`."""
    if isinstance(values, pl.Series):
        return values.name or None, *coded_labels(values, option)
    read = as_labels(values, option)
    columns = list(read.items()) if isinstance(read, Mapping) else [(None, read)]
    name, column = columns[0]
    if len(columns) > 1 or column.ndim != 1:
        raise ValueError(f"{option} must be a single column, with a label for each row.")
    return name, *coded_labels(column, option)
