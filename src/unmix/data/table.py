"""Several columns made ready for the sampler: checked, standardised, and with their rounding found."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from unmix.data.table_errors import error_sds, packed_noise, scaled_errors
from unmix.data.table_ties import Blur, column_blur, repeat_blur
from unmix.numerics.arrays import Array
from unmix.numerics.box import Box
from unmix.numerics.errors import RowError
from unmix.numerics.multinormal import MISSING

MAX_COLUMNS = 100
MAX_CELLS = 200_000_000
_MAX_DISTANCE = 1e12  # in spreads; beyond it a float cannot place a value within its cluster
_FENCE = 3.0  # values this many 10-90% ranges outside that range do not set the scale
_LEAST_ROUNDING = 1e-20
_SAMPLE = 20_000


@dataclass(frozen=True)
class StandardTable:
    """Rows x columns in standardised units, (value - centre) / scale, with 0 for a missing value.

    `noise` is that of the errors and gaps, or None if all are exact. `spread` is the covariance
    without wild values, and `rounding` the variance over which each column's values are spread. That adds
    to every fitted variance, as does true rounding (Sheppard); `excess` is the two together.
    The rows were truncated to the `box`, if there is one. If noise was added to the values, `thinning` is
    the matrix, and in its last column the shift, that squeeze them back to their own spread.
    """

    values: Array
    noise: Array | None
    centre: Array
    scale: Array
    spread: Array
    rounding: Array
    excess: Array
    notes: tuple[str, ...]
    box: Box | None = None
    thinning: Array | None = None

    @property
    def variances(self) -> Array:
        """Rows x columns, of the errors and gaps."""
        d = len(self.centre)
        return np.broadcast_to(0.0, self.values.shape) if self.noise is None else self.noise[:, :d]


def check_size(rows: float, columns: int) -> None:
    if columns > MAX_COLUMNS:
        raise ValueError(
            f"There are {columns:,} columns, and the limit is {MAX_COLUMNS}. "
            "Choose fewer, or fit their leading principal components."
        )
    if rows * columns > MAX_CELLS:
        raise ValueError(
            f"There are {rows:,.0f} rows of {columns} columns, counts included, and the limit is "
            f"{MAX_CELLS:,} values. Fit a random sample of the rows."
        )


def standardise(
    values: Array, errors: Array | None, centre: Array, scale: Array
) -> tuple[Array, Array | None]:
    """Standardised values with 0 in the gaps, and their noise unless all are exact."""
    standard = np.subtract(values, centre, order="C")
    standard /= scale
    missing = np.isnan(standard)
    if errors is None and not missing.any():
        return standard, None
    noise = np.zeros(values.shape) if errors is None else packed_noise(scaled_errors(errors, 1 / scale))
    standard[missing], noise[:, : len(scale)][missing] = 0.0, MISSING
    return standard, np.ascontiguousarray(noise)


def make_table(
    values: Array,
    errors: Array | None,
    names: Sequence[str],
    source_rows: NDArray[np.intp],
    box: Box | None = None,
) -> StandardTable:
    """Prepare the rows `source_rows` of `values`, in that order. Each has at least one value."""
    d = values.shape[1]
    if len(source_rows) < 2:
        found = "Only 1 row has" if len(source_rows) else "No row has"
        raise ValueError(f"{found} a value, and 1 sample or none shows no spread. Give at least two rows.")
    centre, scale = np.zeros((2, d))
    fences = np.zeros((2, d))
    blurs, flat = [], []
    has_errors: Any = (
        np.zeros(d, bool) if errors is None else (error_sds(errors) > 0)[source_rows].any(axis=0)
    )
    for a, name in enumerate(names):
        column = np.sort(values[source_rows, a])
        column = column[: np.searchsorted(column, np.nan)]
        if len(column) == 0 or column[0] == column[-1]:
            flat.append(name)
            continue
        centre[a], scale[a], fences[:, a] = _locate(column)
        blurs.append(Blur(0.0) if has_errors[a] else column_blur(column, name, scale[a]))
    if flat:
        verb, them = ("is", "it") if len(flat) == 1 else ("are", "them")
        raise ValueError(
            f"{listed_columns(flat)} {verb} constant or empty, and cannot tell clusters apart. "
            f"Leave {them} out."
        )

    standard, noise = standardise(
        values[source_rows], None if errors is None else errors[source_rows], centre, scale
    )
    if max(standard.max(), -standard.min()) > _MAX_DISTANCE:
        row, a = divmod(int(np.abs(standard).argmax()), d)
        raise RowError(
            source_rows[row],
            f"column '{names[a]}' is {values[source_rows[row], a]:g}, over {_MAX_DISTANCE:g} spreads from "
            "the rest. If that is a code for a missing value, mark it as missing.",
        )
    lower, upper = (fences - centre) / scale
    usable = (standard >= lower) & (standard <= upper)
    if noise is not None:
        usable &= noise[:, :d] < MISSING
    widths = np.array([blur.width for blur in blurs]) / scale
    repeats = Blur(0.0)
    if errors is None:  # errors of measurement keep the likelihood bounded
        repeats = repeat_blur(standard[:_SAMPLE], widths)
    rounding = np.maximum(np.maximum(widths, repeats.width) ** 2 / 12, _LEAST_ROUNDING)
    excess = rounding + widths**2 / 12 * [blur.rounded for blur in blurs]
    notes = tuple(blur.note for blur in [*blurs, repeats] if blur.note)
    if box:  # a rounded value on a limit stands for half a step beyond it
        low, high, is_flat = box.standardised(centre, scale)
        least, most = standard.min(axis=0) - widths / 2, standard.max(axis=0) + widths / 2
        box = Box(np.minimum(low, least), np.maximum(high, most), is_flat)
    spread = _spread(standard, usable)
    return StandardTable(standard, noise, centre, scale, spread, rounding, excess, notes, box)


def _locate(ordered: Array) -> tuple[float, float, tuple[float, float]]:
    """The mean and sd of a sorted column's values within its fences, and the fences."""
    tail = min(-(-len(ordered) // 10), (len(ordered) - 2) // 3)
    low, high = ordered[tail], ordered[-1 - tail]
    if low == high:
        return _locate(np.unique(ordered))
    fences = low - _FENCE * (high - low), high + _FENCE * (high - low)
    inside = (ordered[(ordered >= fences[0]) & (ordered <= fences[1])] - low) / (high - low)
    return low + (high - low) * inside.mean(), (high - low) * inside.std(), fences


def _spread(standard: Array, usable: NDArray[np.bool_]) -> Array:
    """Correlations from the usable values, shrunk towards none when rows are few for the columns."""
    n, d = standard.shape
    kept = np.where(usable, standard, 0.0)
    products = kept.T @ kept
    sizes = np.sqrt(np.diag(products))
    shrink = min(1.0, (2 * d / n) ** 2 + 1e-10)
    return (1 - shrink) * products / np.outer(sizes, sizes) + shrink * np.eye(d)


def listed_columns(names: Sequence[str]) -> str:
    return ("Column " if len(names) == 1 else "Columns ") + ", ".join(f"'{name}'" for name in names)
