"""The errors of several columns: rows x columns of standard errors, or a covariance matrix for each row."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from unmix.data.columns import as_columns
from unmix.numerics.arrays import Array
from unmix.numerics.errors import RowError
from unmix.numerics.multinormal import MISSING

_SLACK = 1e-4  # in a matrix of correlations, which catalogues give to a few digits


def error_table(errors: Any, values: Array, names: Sequence[str]) -> Array:
    """Covariances as they are, or a table of standard errors from one for each value, row, column or all."""
    n, d = values.shape
    if _has_three_axes(errors):
        return _covariances(np.asarray(errors, float), values, names)
    table, labels = as_columns([errors] if np.isscalar(errors) else errors, "errors")
    if labels and sorted(labels) == sorted(names):
        table = table[:, [labels.index(name) for name in names]]
    if table.shape == (d, 1):
        if n == d:
            raise ValueError(
                "errors could be for the rows or for the columns. Give a table of rows x columns."
            )
        table = table.T
    if table.shape[0] not in (1, n) or table.shape[1] not in (1, d):
        raise ValueError(
            f"errors is {table.shape[0]:,} x {table.shape[1]}, but the data are {n:,} x {d}. Give one for "
            "each value, one for each row, one for each column, or a single number."
        )
    table = np.where(np.isnan(values), 0.0, table)
    if (bad := ~(table >= 0)).any():
        row, a = divmod(int(bad.argmax()), d)
        found = "missing" if np.isnan(table[row, a]) else "negative"
        raise RowError(row, f"the error of column '{names[a]}' is {found}. Give 0 for an exact value.")
    return table


def as_standard(errors: Array, values: Array, sigma: float, is_percent: bool) -> Array:
    """Errors that were quoted at `sigma`, and perhaps in percent, at 1 sigma and in the values' units."""
    if is_percent and errors.ndim == 3:
        raise ValueError("error_percent cannot be used with covariances. Give them in the values' units.")
    if is_percent:
        return errors * np.abs(np.nan_to_num(values)) / (100 * sigma)
    return errors if sigma == 1 else scaled_errors(errors, np.full(values.shape[1], 1 / sigma))


def error_sds(errors: Array) -> Array:
    return errors if errors.ndim == 2 else np.sqrt(np.diagonal(errors, axis1=1, axis2=2))


def scaled_errors(errors: Array, factor: Array) -> Array:
    """Those of values that are multiplied by `factor`, which is for each column or for each value."""
    if errors.ndim == 2:
        return errors * factor
    return errors * factor[..., np.newaxis] * factor[..., np.newaxis, :]


def packed_noise(errors: Array) -> Array:
    """Each row's variances, followed by any covariances from below the diagonal."""
    variances = np.minimum(error_sds(errors), MISSING**0.5) ** 2
    if errors.ndim == 2:
        return variances
    first, second = np.tril_indices(errors.shape[1], -1)
    return np.ascontiguousarray(np.hstack([variances, errors[:, first, second]]))


def with_correlations(errors: Array, correlations: Array) -> Array:
    """Covariances, from tables of standard errors and of the pairs (1, 2), (1, 3), ..., (2, 3), ...."""
    n, d = errors.shape
    first, second = np.triu_indices(d, 1)
    if correlations.shape[1] != len(first):
        raise ValueError(
            f"The errors of {d} columns need {len(first)} columns of correlations, in the order (1, 2), "
            f"(1, 3), ..., (2, 3), ..., but there are {correlations.shape[1]}."
        )
    if (bad := (errors < 0).any(axis=1)).any():
        raise RowError(int(bad.argmax()), "an error is negative. Give 0 for an exact value.")
    matrices = np.tile(np.eye(d), (n, 1, 1))
    matrices[:, first, second] = matrices[:, second, first] = correlations
    return scaled_errors(matrices, errors)


def _has_three_axes(errors: Any) -> bool:
    if isinstance(errors, list | tuple):
        return len(errors) > 0 and np.ndim(errors[0]) == 2
    return getattr(errors, "ndim", 0) == 3


def _covariances(errors: Array, values: Array, names: Sequence[str]) -> Array:
    n, d = values.shape
    if errors.shape not in ((n, d, d), (1, d, d)):
        shape = " x ".join(f"{size:,}" for size in errors.shape)
        raise ValueError(f"errors is {shape}, but the rows' covariances would be {n:,} x {d} x {d}.")
    is_seen = ~np.isnan(values)
    errors = np.where(is_seen[:, np.newaxis] & is_seen[..., np.newaxis], errors, 0.0)
    if (bad := ~np.isfinite(errors).all(axis=2)).any():
        row, a = divmod(int(bad.argmax()), d)
        raise RowError(row, f"an error or correlation of column '{names[a]}' is missing. Give 0 for none.")
    sds = np.sqrt(np.abs(np.diagonal(errors, axis1=1, axis2=2)))
    correlations = scaled_errors(errors, 1 / np.where(sds > 0, sds, 1e-100))
    least = np.linalg.eigvalsh(correlations)[:, 0]
    is_lopsided = np.abs(correlations - correlations.swapaxes(1, 2)).max(axis=(1, 2)) > _SLACK
    if (bad := is_lopsided | (least < -_SLACK)).any():
        raise RowError(
            int(bad.argmax()),
            "the errors' covariance is not symmetric and positive semi-definite. Check that variances are on "
            "its diagonal, and that the correlations are in the right order and between -1 and 1.",
        )
    return errors * (1 + np.maximum(-2 * least, 0)[:, np.newaxis, np.newaxis] * np.eye(d))
