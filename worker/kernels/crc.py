"""CRC-32C for kernels: the processor's own instruction where it has one, tables elsewhere."""

from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from worker.kernels.arrays import Bytes, Ints
from worker.kernels.byte_access import I64, byte_at, index, inlined, word_at

_POLYNOMIAL = 0x82F63B78
_ALL_ONES = 0xFFFFFFFF
_LANE_BYTES = 256


def _tables() -> Ints:
    """Row k: what a byte adds to the CRC when k more bytes follow it."""
    rows, crc = [], np.arange(256)
    for _ in range(8):
        for _ in range(8):
            crc = crc >> 1 ^ (crc & 1) * _POLYNOMIAL
        rows.append(crc)
    return np.array(rows)


def _lane_tables() -> Ints:
    """Row k: what byte k of a CRC becomes when a lane of zeros follows."""
    crc = np.arange(256) << 8 * np.arange(4)[:, None]
    for _ in range(_LANE_BYTES):
        crc = crc >> 8 ^ _TABLES[0, crc & 0xFF]
    return crc


_TABLES = _tables()
_LANE_TABLES = _lane_tables()


def _add_word_by_table(crc: int, word: int) -> int:
    word ^= crc
    crc = 0
    for byte in range(8):
        crc ^= _TABLES[7 - byte, word >> 8 * byte & 0xFF]
    return crc


def _add_word_natively(_: Any, crc: Any, word: Any) -> Any:
    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        def call(name: str, kind: Any, crc: Any) -> Any:
            prototype = ir.FunctionType(kind, [kind, I64])
            function = cgutils.get_or_insert_function(builder.module, prototype, name)
            return builder.zext(builder.call(function, [crc, args[1]]), I64)

        # Numba's cache is keyed by these same features, so it never serves another processor.
        triple, _, features = context.codegen().magic_tuple()
        if "+crc32" in features.split(","):
            return call("llvm.x86.sse42.crc32.64.64", I64, args[0])
        if triple.startswith(("aarch64", "arm64")) and "+crc" in features.split(","):
            narrow = ir.IntType(32)
            return call("llvm.aarch64.crc32cx", narrow, builder.trunc(args[0], narrow))
        return context.compile_internal(builder, _add_word_by_table, signature, args)

    return types.int64(types.int64, types.int64), build


_add_word: Callable[[int, int], int] = intrinsic(_add_word_natively)


@inlined
def _past_lane(crc: int) -> int:
    moved = 0
    for byte in range(4):
        moved ^= _LANE_TABLES[byte, index(crc >> 8 * byte & 0xFF)]
    return moved


@inlined
def crc32c(data: Bytes, at: int, end: int) -> int:
    crc, has_a_word = _ALL_ONES, end - at >= 8
    # Each step waits three cycles for the last, so three lanes run side by side and are joined.
    while at + 3 * _LANE_BYTES <= end:
        second = third = 0
        for word in range(at, at + _LANE_BYTES, 8):
            crc = _add_word(crc, word_at(data, word))
            second = _add_word(second, word_at(data, word + _LANE_BYTES))
            third = _add_word(third, word_at(data, word + 2 * _LANE_BYTES))
        crc = _past_lane(_past_lane(crc) ^ second) ^ third
        at += 3 * _LANE_BYTES
    while at + 8 <= end:
        crc = _add_word(crc, word_at(data, at))
        at += 8
    if at < end and has_a_word:
        # Zeros before the last bytes leave a zero CRC as it is, so one step takes them all.
        bits = 8 * (end - at)
        last = word_at(data, end - 8) & -1 << 64 - bits
        return _add_word(0, last ^ crc << 64 - bits) ^ crc >> bits ^ _ALL_ONES
    while at < end:
        crc = crc >> 8 ^ _TABLES[0, index((crc ^ byte_at(data, at)) & 0xFF)]
        at += 1
    return crc ^ _ALL_ONES
