"""The one place where Python input becomes numbers.

Other libraries' objects are recognised by their modules' names, so none is imported here.
"""

import datetime
import numbers
import reprlib
import sys
from collections.abc import Iterator, Mapping, Sequence, ValuesView
from decimal import Decimal
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from unmix.numerics.arrays import Array
from unmix.numerics.errors import RowError

_NUMERIC_KINDS = "fiub"
_WHOLE_FLOATS = 2**53  # past this, a float cannot hold every whole number
_MISSING_TYPES = {"NoneType", "NAType", "NaTType", "MaskedConstant"}
_TIME_TYPES = (datetime.date, datetime.time, datetime.timedelta, np.datetime64, np.timedelta64)


class Columns(NamedTuple):
    """Rows x columns of float64, NaN where a value is missing, and the columns' names if they had any.

    `values` may be a view of the caller's data, in any memory order: never write to it.
    """

    values: Array
    names: tuple[str, ...] | None


def as_columns(data: Any, name: str = "x", *, allow_infinite: bool = False) -> Columns:
    """Read a sequence, array, Series, frame or mapping of columns. Messages call it `name`.

    A float64 NumPy array is not copied. None, NaN, NA, null and masked entries become NaN.
    """
    named = named_columns(data)
    if named is None:
        values, names = _to_floats(data, name), _series_name(data)
    else:
        values, names = _side_by_side(named, name), tuple(str(label) for label, _ in named)
        if not any(isinstance(label, str) for label, _ in named):
            names = None  # pandas numbers the columns that nobody named
    if len(values) == 0:
        raise ValueError(f"{name} has no rows. Give at least one value.")
    if values.ndim == 1:
        values = values[:, np.newaxis]
    if values.shape[1] == 0:
        raise ValueError(f"{name} has no columns. Give at least one value in each row.")
    if not allow_infinite and (infinite := np.isinf(values)).any():
        row, column = np.unravel_index(infinite.argmax(), values.shape)
        label = f"column '{names[column]}'" if names else _label(name, int(column), values.shape[1])
        raise RowError(int(row), f"{label} is infinite. Correct the value, or mark it as missing.")
    return Columns(values, names)


def as_vector(data: Any, name: str = "x", *, allow_infinite: bool = False) -> Array:
    """Like `as_columns`, for an argument that must be a single column. The result is 1-D."""
    values = as_columns(data, name, allow_infinite=allow_infinite).values
    if values.shape[1] != 1:
        raise ValueError(f"{name} must be a single column, but it has {values.shape[1]}.")
    return values[:, 0]


def per_row(data: Any, rows: int, name: str, *, allow_infinite: bool = False) -> Array:
    """A side argument such as `errors`, given as one number or one for each row, as `rows` values.

    Missing values stay NaN: what they mean is for the caller to say.
    """
    if isinstance(data, str | bytes):
        raise ValueError(f"{name} is the text {data!r}. Give the numbers themselves, not a column's name.")
    if np.isscalar(data) or isinstance(data, Decimal) or getattr(data, "ndim", None) == 0:
        try:
            return np.full(rows, as_vector(np.reshape(data, 1), name, allow_infinite=allow_infinite)[0])
        except RowError as error:
            raise ValueError(error.problem) from None
    values = as_vector(data, name, allow_infinite=allow_infinite)
    if len(values) != rows:
        raise ValueError(
            f"{name} has length {len(values):,}, but the data have {rows:,} rows. "
            "Give one value for each row, or a single number for all."
        )
    return values


def as_arrays(data: Any, name: str) -> NDArray[Any] | dict[str, NDArray[Any]]:
    """An array, or named ones, whose entries are not yet checked. `as_columns` takes any rows of them."""
    named = named_columns(data)
    if named is None:
        return {label[0]: _to_array(data, name)} if (label := _series_name(data)) else _to_array(data, name)
    arrays = {str(label): _to_array(column, f"column '{label}'") for label, column in named}
    if len(arrays) < len(named):
        raise ValueError(f"Two columns of {name} have the same name. Rename one.")
    return arrays


def as_labels(data: Any, name: str) -> NDArray[Any] | dict[str, NDArray[Any]]:
    """As `as_arrays`, but whole numbers stay whole: as floats, two long ids could become one."""

    def labels(column: Any) -> NDArray[Any]:
        kind = str(getattr(column, "dtype", ""))
        if library_of(column) in ("pandas", "polars") and kind.lower().startswith(("int", "uint", "decimal")):
            return np.array(column.to_list(), dtype=object)
        column = list(column) if isinstance(column, Iterator | ValuesView) else column
        array = _to_array(column, name)
        if hasattr(array, "mask") and np.ma.is_masked(array):
            return np.array(array.tolist(), dtype=object)
        if isinstance(column, list | tuple) and array.dtype.kind == "f" and array.ndim == 1:
            own = [None if is_missing(label) else np.asarray(label).item() for label in column]
            if any(isinstance(label, int) and abs(label) > _WHOLE_FLOATS for label in own):
                return np.array(own, dtype=object)
        return array

    named = named_columns(data) or [(label, data) for label in _series_name(data) or ()]
    if len({str(label) for label, _ in named}) < len(named):
        raise ValueError(f"Two columns of {name} have the same name. Rename one.")
    return {str(label): labels(column) for label, column in named} if named else labels(data)


def is_missing(value: Any) -> bool:
    return type(value).__name__ in _MISSING_TYPES or bool(value != value)


def library_of(data: Any) -> str | None:
    """Which of the libraries that need care this object, or a class that it extends, comes from."""
    packages = (kind.__module__.partition(".")[0] for kind in type(data).__mro__)
    return next((package for package in packages if package in ("pandas", "polars", "astropy", "pint")), None)


def _series_name(data: Any) -> tuple[str, ...] | None:
    label = getattr(data, "name", None)
    return (label,) if isinstance(label, str) and label and len(getattr(data, "shape", ())) == 1 else None


def named_columns(data: Any) -> list[tuple[Any, Any]] | None:
    """The (label, column) pairs of anything that is made of labelled columns."""
    library = library_of(data)
    if isinstance(data, Mapping) or (library == "pandas" and getattr(data, "ndim", 1) == 2):
        return list(data.items())
    if library == "polars" and hasattr(data, "get_columns"):
        return [(column.name, column) for column in data.get_columns()]
    if library == "astropy" and hasattr(data, "colnames"):
        return [(label, data[label]) for label in data.colnames]
    if isinstance(data, np.ndarray) and data.dtype.names:
        return [(label, data[label]) for label in data.dtype.names]
    return None


def _side_by_side(named: list[tuple[Any, Any]], name: str) -> Array:
    columns = [_to_floats(column, f"column '{label}'") for label, column in named]
    if not columns:
        raise ValueError(f"{name} has no columns. Give at least one.")
    if any(column.shape != (len(columns[0]),) for column in columns):
        raise ValueError(f"The columns of {name} must be 1-D and of one length. Mark gaps as missing.")
    return columns[0] if len(columns) == 1 else np.column_stack(columns)


def _to_floats(data: Any, name: str) -> Array:
    """A 1-D or 2-D float64 array."""
    array = _to_array(data, name)
    if array.ndim == 0:
        raise ValueError(
            f"{name} must be a list, array, Series or table with a value for each row, "
            f"not a single {type(data).__name__} ({reprlib.repr(data)})."
        )
    if array.ndim > 2:
        raise ValueError(f"{name} has {array.ndim} dimensions. Reshape it to 1-D, or to rows x columns.")
    if array.dtype.kind in "mM":
        raise ValueError(f"{name} holds dates or durations. Convert them to numbers, such as days.")
    if array.dtype.kind == "c":
        raise ValueError(f"{name} holds complex numbers. Take their real parts or their moduli.")
    masked = hasattr(array, "mask") and np.ma.is_masked(array)  # np.ma is slow to import
    if array.dtype.kind in _NUMERIC_KINDS:
        floats = array.astype(np.float64, copy=False)
        return np.asarray(np.ma.filled(floats, np.nan) if masked else floats)
    objects = np.asarray(array, dtype=object)
    if masked:
        objects = np.where(np.ma.getmaskarray(array), np.nan, objects)
    return _objects_to_floats(objects, name)


def _to_array(data: Any, name: str) -> NDArray[Any]:
    library = library_of(data)
    if library == "pandas" and getattr(getattr(data, "dtype", None), "kind", "O") in _NUMERIC_KINDS:
        plain = isinstance(data.dtype, np.dtype)
        return np.asarray(data) if plain else data.to_numpy(dtype=np.float64, na_value=np.nan)
    if library == "polars" and hasattr(data, "dtype"):
        return (data.cast(float) if data.dtype.is_numeric() else data).to_numpy()
    if isinstance(data, range):
        return np.arange(data.start, data.stop, data.step)
    if isinstance(data, Iterator | ValuesView):
        data = list(data)
    if not isinstance(data, list | tuple):
        return np.asanyarray(data)
    try:
        array = np.asarray(data)
    except ValueError:
        raise _ragged(data, name) from None
    # NumPy turns every entry into text once one of them is, which would hide the row at fault.
    return array if array.dtype.kind in _NUMERIC_KINDS + "O" else np.array(data, dtype=object)


def _ragged(rows: Sequence[Any], name: str) -> ValueError:
    def width(row: Any) -> str:
        is_row = isinstance(row, list | tuple) or np.ndim(row) > 0
        return f"a row of length {len(row)}" if is_row else "a single value"

    for index, row in enumerate(rows):
        if width(row) != width(rows[0]):
            problem = f"{name} has {width(row)} here, but began with {width(rows[0])}."
            return RowError(index, f"{problem} Give every row the same length, with None for a gap.")
    return ValueError(f"{name} is nested more than two deep. Give 1-D values, or rows x columns.")


def _is_real(kind: type) -> bool:
    return issubclass(kind, numbers.Real | Decimal | np.bool_) and not issubclass(kind, _TIME_TYPES)


def _objects_to_floats(objects: NDArray[Any], name: str) -> Array:
    if all(_is_real(kind) or kind is type(None) for kind in set(map(type, objects.flat))):
        try:
            return objects.astype(np.float64)
        except OverflowError:
            pass  # the loop below finds the row
    width = objects.shape[1] if objects.ndim == 2 else 1
    floats = np.full(objects.size, np.nan)
    for index, value in enumerate(objects.flat):
        if type(value).__name__ in _MISSING_TYPES:
            continue
        if not _is_real(type(value)) or (isinstance(value, int) and abs(value) > sys.float_info.max):
            raise RowError(index // width, f"{_label(name, index % width, width)} is {_fault(value)}")
        floats[index] = value
    return floats.reshape(objects.shape)


def _label(name: str, column: int, width: int) -> str:
    return name if width == 1 else f"column {column + 1} of {name}"


def _fault(value: Any) -> str:
    if isinstance(value, str | bytes):
        return f"the text {reprlib.repr(value)}. Convert it to a number, or use None if it is missing."
    if isinstance(value, _TIME_TYPES):
        return f"a date or duration ({value}). Convert it to a number, such as days."
    if _is_real(type(value)):
        return "too large for a float. Correct the value, or mark it as missing."
    if isinstance(value, numbers.Complex):
        return f"the complex number {value}. Take its real part or its modulus."
    return f"a {type(value).__name__}, not a number. Convert it, or use None if it is missing."
