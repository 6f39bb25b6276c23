"""Reading and writing byte arrays from kernels, a machine word at a time.

These do not check bounds, so their callers must. Under NUMBA_BOUNDSCHECK=1 they do, which is how
the fuzzer sees a mistake. Words are little-endian, as on every platform that Numba ships for.
"""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, register_jitable
from numpy.typing import NDArray

from worker.kernels.arrays import Bytes
from worker.kernels.jit import Function

Scalar = TypeVar("Scalar", bound=np.generic)

BLOCK_BYTES = 16
I8, I64 = ir.IntType(8), ir.IntType(64)


def subroutine(function: Function, forceinline: bool = False) -> Function:
    """A part of a kernel. It is compiled only into its callers, which saves compile time."""
    options = {"_nrt": False, "error_model": "numpy", "no_cfunc_wrapper": True}
    return cast(Function, register_jitable(forceinline=forceinline, **options)(function))


def inlined(function: Function) -> Function:
    return subroutine(function, forceinline=True)


def read_only(array: NDArray[Any], dtype: type[Scalar]) -> NDArray[Scalar]:
    """A contiguous read-only view. Numba would compile a kernel again for any other kind."""
    view = np.ascontiguousarray(array, dtype).view()
    view.setflags(write=False)
    return view


def pointer(context: Any, builder: Any, kind: Any, array: Any, at: Any, item: Any) -> Any:
    """For intrinsics: the address of the `item` that starts at `array[at]`."""
    fields = context.make_array(kind)(context, builder, array)
    if context.enable_boundscheck:
        span = context.get_abi_sizeof(item) * 8 // kind.dtype.bitwidth
        for index in (at, builder.add(at, I64(span - 1))):
            cgutils.do_boundscheck(context, builder, index, fields.nitems)
    return builder.bitcast(builder.gep(fields.data, [at]), item.as_pointer())


def _reader(bits: int, big_endian: bool = False) -> Callable[[Bytes, int], int]:
    def read(_: Any, data: Any, at: Any) -> Any:
        def build(context: Any, builder: Any, _: Any, args: Any) -> Any:
            item = ir.IntType(bits)
            value = builder.load(pointer(context, builder, data, args[0], args[1], item), align=1)
            if big_endian:
                return builder.sext(builder.bswap(value), I64)
            return builder.zext(value, I64)

        return types.int64(data, types.int64), build

    return cast(Callable[[Bytes, int], int], intrinsic(read))


byte_at = _reader(8)
word_at = _reader(64)
# Signed and big-endian, as Kafka and Java write them.
int16_at = _reader(16, big_endian=True)
int32_at = _reader(32, big_endian=True)
int64_at = _reader(64, big_endian=True)


def _copy_block(_: Any, source: Any, start: Any, target: Any, at: Any) -> Any:
    def build(context: Any, builder: Any, _: Any, args: Any) -> Any:
        block = ir.VectorType(I8, BLOCK_BYTES)
        value = builder.load(pointer(context, builder, source, args[0], args[1], block), align=1)
        builder.store(value, pointer(context, builder, target, args[2], args[3], block), align=1)
        return context.get_dummy_value()

    return types.none(source, types.int64, target, types.int64), build


copy_block: Callable[[Bytes, int, Bytes, int], None] = intrinsic(_copy_block)


@inlined
def index(at: int) -> np.uint64:
    """An index known not to be negative, which spares Numba's test for counting from the end."""
    return np.uint64(at)


@inlined
def item(array: NDArray[Any], at: int) -> int:
    """`array[at]` as an int64, so that what it is passed to is compiled for one type only."""
    return np.int64(array[np.uint64(at)])  # type: ignore[return-value]


@inlined
def copy(source: Bytes, start: int, length: int, target: Bytes, at: int) -> None:
    """Copies a span to `target[at]`. May overwrite up to a block of the target after it."""
    done = 0
    if start + length + BLOCK_BYTES <= len(source) and at + length + BLOCK_BYTES <= len(target):
        while done < length:
            copy_block(source, start + done, target, at + done)
            done += BLOCK_BYTES
    while done < length:
        target[index(at + done)] = byte_at(source, start + done)
        done += 1


@inlined
def same_bytes(data: Bytes, start: int, other: Bytes, other_start: int, length: int) -> bool:
    """Whether two spans are equal. It reads nothing outside them."""
    if length < 8:
        differs = 0
        for at in range(length):
            differs |= byte_at(data, start + at) ^ byte_at(other, other_start + at)
        return differs == 0
    at, last = 0, length - 8
    while at < last and word_at(data, start + at) == word_at(other, other_start + at):
        at += 8
    return at >= last and word_at(data, start + last) == word_at(other, other_start + last)
