"""Several bets in one register: `load` them, work on them with `+`, `-` and `*`, and `store` or `add_up` the result.

Numba's own vector loops take longer to set up than a row's few dozen bets take to settle. These functions exist only
inside compiled loops, where Numba supplies their first argument.
"""

import operator
from typing import TYPE_CHECKING, Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import models, overload, register_model

if TYPE_CHECKING:

    def intrinsic(definition: Any) -> Any: ...
else:
    from numba.extending import intrinsic

_BITS = 256
LANES = _BITS // 32  # of float32


class _Vector(types.Type):
    def __init__(self, dtype: Any) -> None:
        self.dtype, self.lanes = dtype, _BITS // dtype.bitwidth
        super().__init__(f"{self.lanes} x {dtype}")


@register_model(_Vector)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, vector: _Vector) -> None:
        number = manager.lookup(vector.dtype).get_value_type()
        super().__init__(manager, vector, ir.VectorType(number, vector.lanes))  # type: ignore[no-untyped-call]


def _address(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    array, vector = signature.args[0], _Vector(signature.args[0].dtype)
    first = builder.gep(context.make_array(array)(context, builder, args[0]).data, [args[1]])
    return builder.bitcast(first, context.get_value_type(vector).as_pointer())


@intrinsic
def load(_context: Any, array: Any, _first: Any) -> Any:
    """A vector of a contiguous array's values, from this place in its flattened form on."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.load(_address(context, builder, signature, args), align=4)

    return _Vector(array.dtype)(array, types.intp), emit


@intrinsic
def store(_context: Any, array: Any, _first: Any, vector: Any) -> Any:
    """The inverse of `load`."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        builder.store(args[2], _address(context, builder, signature, args), align=4)

    return types.void(array, types.intp, _Vector(array.dtype)), emit


@intrinsic
def filled(_context: Any, value: Any) -> Any:
    """A vector with this value in every lane."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        vector = ir.Constant(context.get_value_type(signature.return_type), None)
        for lane in range(signature.return_type.lanes):
            vector = builder.insert_element(vector, args[0], ir.IntType(32)(lane))
        return vector

    return _Vector(value)(value), emit


@intrinsic
def add_up(_context: Any, vector: Any) -> Any:
    """The sum of its lanes."""

    def emit(_context: Any, builder: Any, _signature: Any, args: Any) -> Any:
        number, name = args[0].type.element, f"llvm.vector.reduce.fadd.v{vector.lanes}f{vector.dtype.bitwidth}"
        function = cgutils.get_or_insert_function(builder.module, ir.FunctionType(number, [number, args[0].type]), name)
        return builder.call(function, [number(-0.0), args[0]], fastmath=["reassoc"])

    return vector.dtype(vector), emit


def _define(operation: Any, instruction: str) -> None:
    @intrinsic
    def by_lane(_context: Any, left: Any, _right: Any) -> Any:
        return left(left, left), lambda _context, builder, _signature, args: getattr(builder, instruction)(*args)

    @overload(operation)
    def _(left, right):  # type: ignore[no-untyped-def]  # Numba wants the signature of the lambda
        return (lambda left, right: by_lane(left, right)) if isinstance(left, _Vector) and left == right else None


_define(operator.add, "fadd")
_define(operator.sub, "fsub")
_define(operator.mul, "fmul")
