"""Addresses as compiled code uses them.

The marginal sampler takes a few hundred nanoseconds a step, and passing it arrays would cost as much again.
So its state is NumPy records, which Numba passes as one pointer, and records refer to buffers by
address. The Python object that fills in an address must keep that buffer alive.
"""

from typing import Any

import numba
import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic
from numpy.typing import NDArray

WORD = 8
"""Bytes in a float or an integer."""


def record(**fields: Any) -> np.dtype[np.void]:
    """A record type. A field is `int`, `float`, another record type, or (one of those, length)."""
    return np.dtype(list(fields.items()), align=True)


def address_of(array: NDArray[Any]) -> int:
    return array.ctypes.data


def _cast_to(target: Any) -> Any:
    @intrinsic
    def cast(typing_context: Any, address: Any) -> Any:
        def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            return builder.inttoptr(args[0], context.get_value_type(target))

        return target(types.int64), generate

    return cast


def record_at(dtype: np.dtype[np.void]) -> Any:
    """A compiled function that gives the record of this type at an address."""
    return _cast_to(numba.from_dtype(dtype))


floats = _cast_to(types.CPointer(types.float64))
integers = _cast_to(types.CPointer(types.int64))


@intrinsic
def start_of(typing_context: Any, array: Any) -> Any:
    """`address_of`, for compiled code."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.ptrtoint(context.make_array(array)(context, builder, args[0]).data, ir.IntType(64))

    return types.int64(array), generate


@intrinsic
def square(typing_context: Any, flat: Any, size: Any) -> Any:
    """The start of an array, or the floats at an address, as a matrix that needs no reference count."""
    matrix = types.Array(types.float64, 2, "C")

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        view, word = context.make_array(matrix)(context, builder), context.get_constant(types.intp, WORD)
        if isinstance(flat, types.Array):
            data = context.make_array(flat)(context, builder, args[0]).data
        else:
            data = builder.inttoptr(args[0], view.data.type)
        strides = [builder.mul(args[1], word), word]
        context.populate_array(
            view, data=data, shape=[args[1]] * 2, strides=strides, itemsize=word, meminfo=None
        )
        return view._getvalue()

    return matrix(flat, types.int64), generate


@intrinsic
def call(typing_context: Any, address: Any, arguments: Any) -> Any:
    """Call the `callback` at `address`, which returns nothing, with a tuple of floats and integers."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        values = [builder.extract_value(args[1], index) for index in range(len(arguments))]
        function = ir.FunctionType(ir.VoidType(), [value.type for value in values])
        builder.call(builder.inttoptr(args[0], function.as_pointer()), values)
        return context.get_dummy_value()

    return types.void(types.int64, arguments), generate
