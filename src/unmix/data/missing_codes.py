"""Numbers such as -999 that stand for a missing value.

A value is taken for a code only if it is a customary one, lies at an end of its column, and stands clear
of the other values.
"""

from collections.abc import Mapping, Sequence

import numpy as np
from numpy.typing import NDArray

from unmix.numerics.arrays import Array

_NINES = [10.0**digits - 1 for digits in range(2, 11)]
_DECIMALS = [nines + part for nines in (9, *_NINES[:4]) for part in (0.9, 0.99, 0.999)]
_OTHERS = [
    777,
    888,
    997,
    998,
    6666,
    7777,
    8888,
    9997,
    9998,
    99997,
    99998,
    999.25,
]  # of surveys, and of well logs
_FILL_VALUES = [
    2**15 - 1,
    2**15,
    2**16 - 1,
    2**31 - 1,
    2**31,
    1e20,
    1e30,
    1e31,
    1e32,
    9.96921e36,
    3.4028235e38,
]
_MAGNITUDES = np.array([*_NINES, *_DECIMALS, *_OTHERS, *_FILL_VALUES], float)
_CODES = np.sort([*_MAGNITUDES, *-_MAGNITUDES, -1e10, -1e9, -9, -8, -7, -1])
_SINGLE_PRECISION = 2.0**-23  # a code may have passed through it

_LEAST_OTHERS = 5  # rows, without which nothing can be said to stand clear
_TIED = 3  # rows
_EDGE = 5  # the distinct values at an end that show how wide its gaps usually are
_FEW_VALUES_CLEARANCE = 5.0  # ranges, for a code beside so few distinct values that gaps say little


def missing_codes(values: Array, counts: Array | None = None) -> dict[float, int]:
    """The codes among one column's values, each with its number of rows. NaN is passed over."""
    ends = np.fmin.reduce(values, initial=np.inf), np.fmax.reduce(values, initial=-np.inf)
    if not any(map(_is_customary, ends)):
        return {}
    weights = np.ones(len(values)) if counts is None else counts
    is_held = np.isfinite(values) & (weights > 0)
    distinct, place = np.unique(values[is_held], return_inverse=True)
    rows = np.bincount(place, weights[is_held]).astype(float)
    ordinary = np.flatnonzero(~_is_customary(distinct))
    if len(ordinary) == 0:
        return {}
    # The data's own values reach outwards from the ordinary ones until a customary one stands clear.
    first, last = ordinary[0], ordinary[-1] + 1
    while last < len(distinct) and not _is_clear(distinct[first : last + 1], rows[first : last + 1]):
        last += 1
    while first > 0 and not _is_clear(distinct[first - 1 : last][::-1], rows[first - 1 : last][::-1]):
        first -= 1
    return {float(distinct[i]): round(rows[i]) for i in (*range(first), *range(last, len(distinct)))}


def without_codes(table: Array, names: Sequence[str], counts: Array | None = None) -> tuple[Array, list[str]]:
    """Rows x columns with NaN in place of each column's codes, and notes that say so."""
    found = [missing_codes(column, counts) for column in table.T]
    if not any(found):
        return table, []
    is_code = np.column_stack([np.isin(table[:, a], list(codes)) for a, codes in enumerate(found)])
    notes = [codes_note(codes, name) for name, codes in zip(names, found, strict=True) if codes]
    return np.where(is_code, np.nan, table), notes


def codes_note(codes: Mapping[float, int], column: str | None = None) -> str:
    listed = " and ".join(f"{code:.10g} ({rows:,} row{'s' * (rows > 1)})" for code, rows in codes.items())
    start = "The" if column is None else f"In {column!r}, the"
    what = f"values {listed} were read as codes" if len(codes) > 1 else f"value {listed} was read as a code"
    return f"{start} {what} for a missing value. If that is wrong, set literal."


def _is_customary(values: Array | float) -> NDArray[np.bool_]:
    """Whether each value is within rounding of the code next below it, or of that next above."""
    above = np.searchsorted(_CODES, values).clip(1, len(_CODES) - 1)
    near = _CODES[[above - 1, above]]
    is_round = np.isin(np.abs(values), np.add(_NINES, 1))  # ten million is not 9,999,999 rounded
    return (np.abs(values / near - 1).min(axis=0) < _SINGLE_PRECISION) & ~is_round


def _is_clear(distinct: Array, rows: Array) -> bool:
    """Whether the last of some distinct values, which rise or fall, is too far out to be one of them."""
    code, others = distinct[-1], distinct[:-1]
    if rows[:-1].sum() < _LEAST_OTHERS or len(others) < 2:
        return False
    gap, span = abs(code - others[-1]), abs(others[-1] - others[0])
    is_only_negative = code < 0 <= others.min()
    if is_only_negative and code < -1:
        return True
    if len(others) <= _EDGE:
        return gap > _FEW_VALUES_CLEARANCE * span
    is_past_edge = gap > abs(others[-1] - others[-1 - _EDGE])
    return gap > span or (is_past_edge and (rows[-1] >= _TIED or is_only_negative))
