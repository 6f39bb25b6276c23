"""A hint that a kernel will soon need some memory. It changes no result."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core.cgutils import get_or_insert_function, voidptr_t
from numba.extending import intrinsic

# LLVM's arguments: for writing, into the nearest cache, and data rather than code.
_HINTS = 1, 3, 1


@intrinsic  # type: ignore[untyped-decorator]
def prefetch(typing: Any, array: Any, at: Any) -> Any:
    """The cache line of `array[at]`, for a contiguous row."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
        data = context.make_array(array)(context, builder, values[0]).data
        address = builder.bitcast(builder.gep(data, [values[1]]), voidptr_t)
        kind = ir.FunctionType(ir.VoidType(), [voidptr_t, *[ir.IntType(32)] * len(_HINTS)])
        function = get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        builder.call(function, [address, *map(ir.IntType(32), _HINTS)])

    return types.void(array, types.intp), emit
