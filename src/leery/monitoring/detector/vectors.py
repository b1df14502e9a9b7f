"""One step of many bets at once, written in vector instructions.

Numba's own vector loops take longer to set up than a row's few dozen bets take to settle.
"""

from collections.abc import Callable
from typing import Any, cast

from llvmlite import ir
from numba import float32, intp
from numba.core import cgutils
from numba.extending import intrinsic

LANES = 8


@intrinsic
def _restake(_context: Any, wealth: Any, stakes: Any, payoffs: Any, outcome: Any) -> Any:
    """`wealth[:] = (wealth + stakes) * payoffs[outcome]`, and its sum.

    The arrays are contiguous float32, with a multiple of `LANES` bets.
    """

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        held, staked, table = (context.make_array(signature.args[i])(context, builder, args[i]) for i in range(3))
        vector, size = ir.VectorType(ir.FloatType(), LANES), held.nitems.type
        first = builder.mul(args[3], held.nitems)
        total = cgutils.alloca_once_value(builder, ir.Constant(vector, None))

        def place(array: Any, index: Any) -> Any:
            return builder.bitcast(builder.gep(array.data, [index]), vector.as_pointer())

        with cgutils.for_range_slice(builder, size(0), held.nitems, size(LANES)) as (bet, _):
            own, stake = builder.load(place(held, bet), align=4), builder.load(place(staked, bet), align=4)
            payoff = builder.load(place(table, builder.add(first, bet)), align=4)
            grown = builder.fmul(builder.fadd(own, stake), payoff)
            builder.store(grown, place(held, bet), align=4)
            builder.store(builder.fadd(builder.load(total), grown), total)

        add_up = ir.FunctionType(ir.FloatType(), [ir.FloatType(), vector])
        function = cgutils.get_or_insert_function(builder.module, add_up, f"llvm.vector.reduce.fadd.v{LANES}f32")
        return builder.call(function, [ir.FloatType()(-0.0), builder.load(total)], fastmath=["reassoc"])

    return float32(wealth, stakes, payoffs, intp), emit


restake = cast(Callable[[Any, Any, Any, int], float], _restake)  # Numba supplies the first argument
