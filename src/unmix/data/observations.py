"""One column of observations, checked, in the user's units and order."""

from collections.abc import Callable, Collection
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from unmix.data.columns import as_columns, as_vector, library_of, per_row
from unmix.data.missing_codes import missing_codes
from unmix.numerics.arrays import Array
from unmix.numerics.errors import RowError

MAX_TOTAL = 1e11  # past this, floats cannot hold the total log-likelihood closely enough


@dataclass(frozen=True)
class Intervals:
    """Rows known only to lie between two ends. Equal ends are an exact value; an infinite one is open.

    `name` is that of the column, for summaries and figures.
    """

    lower: ArrayLike
    upper: ArrayLike
    name: str | None = None

    @classmethod
    def censored(cls, values: Any, *, right: Any = False, left: Any = False) -> Self:
        """Exact values, except that a row flagged `right` is at least its value, and `left` at most."""
        given, values = values, values.magnitude if library_of(values) == "pint" else values
        names, values = as_columns(values, "values").names, as_vector(values, "values")
        is_present = ~np.isnan(values)
        above, below = (_flags(right, is_present, "right"), _flags(left, is_present, "left"))
        if (both := above & below).any():
            raise RowError(int(both.argmax()), "it is censored on both sides. Flag it on one side only.")
        lower, upper = np.where(below, -np.inf, values), np.where(above, np.inf, values)
        return cls(_in_unit_of(given, lower), _in_unit_of(given, upper), names[0] if names else None)


def _in_unit_of(given: Any, values: Array) -> Any:
    """The values as a quantity, if `given` is one."""
    if library_of(given) == "pint":
        return type(given)(values, given.units)
    has_unit = library_of(given) == "astropy" and getattr(given, "unit", None) is not None
    return values * given.unit if has_unit else values


def _flags(given: Any, is_present: NDArray[np.bool_], name: str) -> NDArray[np.bool_]:
    flags = per_row(given, len(is_present), name)
    if (bad := is_present & (flags != 0) & (flags != 1)).any():
        row = int(bad.argmax())
        raise RowError(row, f"its censoring flag is {_shown(flags[row])}. Give 1 or 0.")
    return is_present & (flags == 1)


@dataclass(frozen=True)
class CondensedCounts:
    """Counts of values that stand for nearby rows, and so are not ties.

    No spread may be below `floor`. `blurs` has a row (low, high) for each range whose values are made up.
    """

    counts: Array
    floor: float
    blurs: Array

    def __array__(self, dtype: Any = None, copy: Any = None) -> Array:
        return self.counts


@dataclass(frozen=True)
class Observations:
    """Rows from `lower` to `upper`, which are one array if every value is exact.

    `side` is each row's error, exposure or trials. `present` marks these rows among those that were
    given, and is None if none was left out. `codes` counts the rows that held each missing-value code.
    """

    lower: Array
    upper: Array
    side: Array | None = None
    counts: Array | None = None
    present: NDArray[np.bool_] | None = None
    rows_skipped: int = 0
    condensed: CondensedCounts | None = None
    codes: dict[float, int] = field(default_factory=dict)

    @property
    def n(self) -> int:
        return len(self.lower) if self.counts is None else round(self.counts.sum())

    @property
    def all_exact(self) -> bool:
        return self.upper is self.lower

    @property
    def values(self) -> Array:
        """One value for each row: the middle of an interval, or its only finite end."""
        if self.all_exact:
            return self.lower
        lower = np.where(np.isfinite(self.lower), self.lower, self.upper)
        return lower / 2 + np.where(np.isfinite(self.upper), self.upper, lower) / 2

    def in_place(self, column: Array) -> Array:
        """A value for each of these rows, set among those that were given. The others get NaN."""
        if self.present is None:
            return column
        full = np.full(len(self.present), np.nan)
        full[self.present] = column
        return full

    def skip(self, empty: NDArray[np.bool_]) -> Self:
        """Leave out and count rows that say nothing."""
        if empty.all():
            raise ValueError("There is nothing to fit: every row allows all the values that could be seen.")
        return replace(self.select(~empty), rows_skipped=self.rows_skipped + int(np.count_nonzero(empty)))

    def select(self, chosen: NDArray[np.bool_]) -> Self:
        """The rows that `chosen` marks, which still know their places among those that were given."""
        if chosen.all():
            return self
        present = chosen
        if self.present is not None:
            present = self.present.copy()
            present[present] = chosen
        lower = self.lower[chosen]
        side, counts = (None if column is None else column[chosen] for column in (self.side, self.counts))
        upper = lower if self.all_exact else self.upper[chosen]
        return replace(self, lower=lower, upper=upper, side=side, counts=counts, present=present)

    def kept(self, most: int = 100_000) -> Self:
        """A copy to keep in a result: all the rows, or the same random `most` of them every time."""
        is_sample = len(self.lower) > most
        chosen = np.sort(np.random.default_rng(0).choice(len(self.lower), most, False)) if is_sample else ...
        lower = np.array(self.lower[chosen])
        upper, side, counts = (
            None if column is None else np.array(column[chosen])
            for column in (None if self.all_exact else self.upper, self.side, self.counts)
        )
        present = None if is_sample else self.present
        return replace(
            self,
            lower=lower,
            upper=lower if upper is None else upper,
            side=side,
            counts=counts,
            present=present,
        )

    def refuse(self, bad: NDArray[np.bool_], problem: Callable[[int], str]) -> None:
        """Raise a RowError for the first row that `bad` marks. `problem` gets its index in these rows."""
        if bad.any():
            index = int(bad.argmax())
            raise RowError(
                index if self.present is None else np.flatnonzero(self.present)[index], problem(index)
            )


def observe(
    x: Any,
    *,
    counts: Any = None,
    side: Any = None,
    side_name: str = "errors",
    codes: Collection[float] | None = (),
) -> Observations:
    """Check the rows, and leave out those with no value or a count of 0.

    The values in `codes` count as missing. With None, any such codes are found in the rows.
    """
    lower, upper = _ends(x)
    rows = Observations(
        lower,
        upper,
        None if side is None else per_row(side, len(lower), side_name),
        None if counts is None else per_row(counts, len(lower), "counts"),
        condensed=counts if isinstance(counts, CondensedCounts) else None,
    )
    missing = np.isnan(lower) if rows.all_exact else np.isnan(lower) & np.isnan(upper)
    if not rows.all_exact:
        missing |= (lower == -np.inf) & (upper == np.inf)
    if rows.counts is not None:
        check_counts(rows.counts, ~missing)
    if codes is None:
        codes = _codes_among(rows, has_chances=side is not None and side_name != "errors")
        rows = replace(rows, codes=codes)
    if codes:
        missing |= (lower == upper) & np.isin(lower, list(codes))
    rows = replace(rows.select(~missing), rows_skipped=int(np.count_nonzero(missing)))
    if rows.counts is not None:
        rows = rows.select(rows.counts > 0)
    if len(rows.lower) == 0:
        cause = "every value is missing" if missing.all() else "every count is 0"
        raise ValueError(f"There is nothing to fit: {cause}.")
    if rows.n > MAX_TOTAL:
        raise ValueError(f"The counts add up to {rows.n:.3g}, and the limit is {MAX_TOTAL:.0e}.")
    if (sides := rows.side) is not None:
        rows.refuse(
            ~(sides >= 0),
            lambda i: (
                f"its entry in {side_name} is {_shown(sides[i])}. Give 0 or more, or leave the row out."
            ),
        )
    return rows if rows.all_exact else _check_intervals(rows)


def _codes_among(rows: Observations, has_chances: bool) -> dict[float, int]:
    """With `has_chances`, rows have exposures or trials, which may explain a count that stands out."""
    exact = rows.lower if rows.all_exact else np.where(rows.lower == rows.upper, rows.lower, np.nan)
    found = missing_codes(exact, rows.counts)
    return {code: count for code, count in found.items() if code < 0 or not has_chances}


def check_counts(counts: Array, has_value: NDArray[np.bool_]) -> None:
    """Rows without a value are left out, so their counts may be anything."""
    if (bad := has_value & (~(counts >= 0) | (counts != np.round(counts)))).any():
        row = int(bad.argmax())
        advice = " For survey weights or percentages, use row_weights." * bool(counts[row] > 0)
        raise RowError(
            row, f"its count is {_shown(counts[row])}. Counts must be whole numbers, 0 or more.{advice}"
        )


def standard_errors(rows: Observations, sigma: float, percent: bool) -> Array:
    """The rows' errors at 1 sigma and in the values' units."""
    assert rows.side is not None
    if percent:
        return rows.side * np.abs(rows.values) / (100 * sigma)
    return rows.side if sigma == 1 else rows.side / sigma


def _shown(value: float) -> str:
    return "missing" if np.isnan(value) else f"{value:g}"


def _ends(x: Any) -> tuple[Array, Array]:
    if not isinstance(x, Intervals):
        values = as_vector(x)
        return values, values
    lower = as_vector(x.lower, "lower", allow_infinite=True)
    return lower, per_row(x.upper, len(lower), "upper", allow_infinite=True)


def _check_intervals(rows: Observations) -> Observations:
    lower, upper = rows.lower, rows.upper
    rows.refuse(
        np.isnan(lower) | np.isnan(upper),
        lambda i: "one end of its interval is missing. Write -inf or inf for an open end.",
    )
    rows.refuse(
        (lower > upper) | (lower == np.inf) | (upper == -np.inf),
        lambda i: (
            f"its interval, from {lower[i]:g} to {upper[i]:g}, is reversed or empty. Put the lower end first."
        ),
    )
    return replace(rows, upper=lower) if np.array_equal(lower, upper) else rows
