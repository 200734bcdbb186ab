"""A buffer's address as an array, for code that cannot use `carray` as it keeps no reference counts."""

from typing import Any

from numba import types
from numba.extending import intrinsic
from numba.np.arrayobj import populate_array

from unmix.numerics.memory import WORD

_MATRIX = types.Array(types.float64, 2, "C")


@intrinsic
def square_at(typing_context: Any, address: Any, size: Any) -> Any:
    """The size x size matrix of floats at an address."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        matrix, word = context.make_array(_MATRIX)(context, builder), context.get_constant(types.intp, WORD)
        data = builder.inttoptr(args[0], matrix.data.type)
        populate_array(matrix, data, [args[1], args[1]], [builder.mul(args[1], word), word], word, None)
        return matrix._getvalue()

    return _MATRIX(types.int64, types.int64), generate
