import datetime
from decimal import Decimal
from fractions import Fraction

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

from unmix.data.columns import as_columns, as_labels, as_vector, per_row
from unmix.numerics.errors import RowError

NAN = np.nan


@given(st.lists(st.none() | st.floats(allow_infinity=False), min_size=1))
def test_every_container_gives_the_same_numbers(values):
    expected = np.array(values, dtype=float)[:, None]
    containers = [values, tuple(values), iter(values), np.array(values, dtype=object), [[v] for v in values]]
    containers += [pd.Series(values, dtype="Float64"), pl.Series(values, dtype=pl.Float64)]
    for container in containers:
        assert_array_equal(as_columns(container).values, expected, strict=True)


@pytest.mark.parametrize(
    "data",
    [
        np.ma.array([1, 7, 3], mask=[0, 1, 0]),
        np.ma.masked_invalid([1, np.inf, 3]),
        np.ma.array([1, "gone", 3], mask=[0, 1, 0], dtype=object),
        [1, pd.NA, 3],
        [Decimal(1), None, Fraction(3)],
        pd.Series([1, None, 3], dtype="Int64"),
        pd.Series([1, None, 3], dtype="int32[pyarrow]"),
        pd.Series([1, None, 3], dtype="category"),
        pd.array([1, None, 3]),
        pl.Series([1, None, 3], dtype=pl.UInt8),
        pl.Series([Decimal(1), None, Decimal(3)]),
        {"a": 1, "b": None, "c": 3}.values(),
    ],
)
def test_missing_values_become_nan(data):
    assert_array_equal(as_vector(data), np.array([1, NAN, 3]), strict=True)


def test_float_arrays_are_not_copied_or_changed():
    table = np.arange(12.0).reshape(4, 3)
    for data in (table, table[:, 1], table.T):
        assert np.shares_memory(as_columns(data).values, table)
    as_columns(np.ma.array(table, mask=table > 5))
    assert_array_equal(table.ravel(), as_vector(range(12)))


def test_names_are_kept():
    table = {"mass": [1, 2], "length": [3.0, None]}
    records = np.array([(1, 3.0), (2, NAN)], dtype=[("mass", int), ("length", float)])
    for data in (table, pd.DataFrame(table), pl.DataFrame(table), records):
        values, names = as_columns(data)
        assert names == ("mass", "length")
        assert_array_equal(values, [[1, 3], [2, NAN]])
    assert as_columns(pd.Series([1], name="a")).names == as_columns(pl.Series("a", [1])).names == ("a",)
    for unnamed in ([1], pd.Series([1]), pl.Series([1]), pd.DataFrame([[1, 2]])):
        assert as_columns(unnamed).names is None


@pytest.mark.parametrize(
    ("data", "row", "cause"),
    [
        ([1, 2, "<0.5"], 2, "text '<0.5'"),
        (["1", "2"], 0, "text '1'"),
        ([[1, 2], [3, "a"]], 1, "column 2 of x is the text"),
        (pd.DataFrame({"a": [1, 2], "b": [None, "z"]}), 1, "column 'b' is the text"),
        (pl.Series([None, "z"]), 1, "text 'z'"),
        ([1, -np.inf], 1, "infinite"),
        (pl.DataFrame({"a": [1, 2], "b": [1.0, np.inf]}), 1, "column 'b' is infinite"),
        ([1, 10**400], 1, "too large"),
        ([1, 2j], 1, "complex"),
        ([1, datetime.date(2020, 1, 1)], 1, "date"),
        ([[1, 2], [3, 4], [5]], 2, "length 1"),
        ([1, [2, 3]], 1, "began with a single value"),
    ],
)
def test_a_bad_row_is_named(data, row, cause):
    with pytest.raises(RowError, match=cause) as caught:
        as_columns(data)
    assert caught.value.row == row


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (3.0, "single float"),
        ("data.csv", "single str"),
        (None, "single NoneType"),
        ({1, 2}, "single set"),
        ([], "no rows"),
        (pd.DataFrame({"a": []}), "no rows"),
        ([[], []], "no columns"),
        (np.zeros((2, 2, 2)), "3 dimensions"),
        (np.array([1j]), "complex"),
        (pd.Series(pd.to_datetime(["2020-01-01"])), "dates"),
        (pl.Series([datetime.timedelta(1)]), "durations"),
        ({"a": [1], "b": [1, 2]}, "one length"),
    ],
)
def test_a_bad_whole_is_explained(data, cause):
    with pytest.raises(ValueError, match=cause):
        as_columns(data)


def test_side_arguments():
    for scalar in (2, np.float32(2), np.array(2), Decimal(2)):
        assert_array_equal(per_row(scalar, 3, "errors"), np.full(3, 2.0), strict=True)
    assert_array_equal(per_row([1, np.inf], 2, "upper", allow_infinite=True), [1, np.inf])
    for bad, cause in [([1], "length 1"), (np.inf, "infinite"), ("se", "text"), (np.ones((3, 2)), "single")]:
        with pytest.raises(ValueError, match=f"^errors .*{cause}"):
            per_row(bad, 3, "errors")


def test_long_whole_labels_stay_apart_beside_a_gap():
    assert as_labels([2**62 + 1, 2**62 + 2, np.nan], "by").tolist() == [2**62 + 1, 2**62 + 2, None]
    assert as_labels(np.ma.array([1, 2, 3], mask=[0, 0, 1]), "by").tolist() == [1, 2, None]
