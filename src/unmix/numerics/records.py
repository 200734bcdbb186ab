"""Typed records, which compiled code passes as one pointer."""

from collections.abc import Callable
from typing import Any, ClassVar, TypeVar, get_args

import numpy as np
from numpy.typing import NDArray

from unmix.numerics.memory import record, record_at

Integers = NDArray[np.int64]


class TypedRecord:
    """A subclass lists its fields, which gives mypy their types and NumPy their `dtype`.

    A field is a `bool`, `int`, `float` or record, or `Annotated[Array, length]` or the same for `Integers`.
    Compiled code reads it as an attribute. Python holds the record as an array, and indexes that by name.
    """

    dtype: ClassVar[np.dtype[np.void]]

    def __init_subclass__(cls) -> None:
        cls.dtype = record(**{name: _layout(kind) for name, kind in cls.__annotations__.items()})


def _layout(kind: Any) -> Any:
    if get_args(kind):
        array, length = get_args(kind)
        return int if array == Integers else float, length
    return kind.dtype if issubclass(kind, TypedRecord) else {bool: int}.get(kind, kind)


AnyRecord = TypeVar("AnyRecord", bound=TypedRecord)


def reader_of(kind: type[AnyRecord]) -> Callable[[int], AnyRecord]:
    """A compiled function that gives the record of this kind at an address."""
    return record_at(kind.dtype)
