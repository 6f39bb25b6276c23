"""Tests of many bytes at once, for kernels. Each gives a mask, with bit i for the byte at i.

As in `byte_access`, callers must see that all the bytes lie in the array.
"""

from collections.abc import Callable
from typing import Any, cast

from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from worker.kernels.arrays import Bytes
from worker.kernels.byte_access import I8, I64, pointer

# The bytes in a block. Its mask has the next bit set too, so that it always has a lowest one.
BLOCK_BITS = 32

# Given the IR builder, a vector of bytes and a maker of constant vectors, gives a vector of bits.
Test = Callable[[Any, Any, Callable[[int], Any]], Any]


def _load(context: Any, builder: Any, kind: Any, array: Any, at: Any, width: int) -> Any:
    return builder.load(
        pointer(context, builder, kind, array, at, ir.VectorType(I8, width)), align=1
    )


def _mask(builder: Any, bits: Any, width: int) -> Any:
    mask = builder.bitcast(bits, ir.IntType(width))
    return mask if width == I64.width else builder.or_(builder.zext(mask, I64), I64(1 << width))


def byte_test(width: int, test: Test) -> Callable[[Bytes, int], int]:
    def typed(_: Any, data: Any, at: Any) -> Any:
        def build(context: Any, builder: Any, _: Any, args: Any) -> Any:
            block = _load(context, builder, data, args[0], args[1], width)
            return _mask(builder, test(builder, block, lambda x: block.type([x] * width)), width)

        return types.int64(data, types.int64), build

    return cast(Callable[[Bytes, int], int], intrinsic(typed))


def _is_no_digit(builder: Any, block: Any, each: Callable[[int], Any]) -> Any:
    return builder.icmp_unsigned(">", builder.sub(block, each(ord("0"))), each(9))


def _differences(_: Any, data: Any, at: Any, other_at: Any) -> Any:
    def build(context: Any, builder: Any, _: Any, args: Any) -> Any:
        blocks = (_load(context, builder, data, args[0], each, BLOCK_BITS) for each in args[1:])
        return _mask(builder, builder.icmp_unsigned("!=", *blocks), BLOCK_BITS)

    return types.int64(data, types.int64, types.int64), build


non_digits = byte_test(BLOCK_BITS, _is_no_digit)
# Between the blocks at two places in one array.
differences: Callable[[Bytes, int, int], int] = intrinsic(_differences)
