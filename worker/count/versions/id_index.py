"""From an id's hash to its row, by open addressing.

A slot has 31 bits of the hash, then the row + 1 in 32. So a miss seldom has to read any row, and
slots lie in the order of their hashes, which makes growing a pass from one end to the other.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from worker.kernels.arrays import Ints
from worker.kernels.byte_access import I8, index, inlined, pointer
from worker.kernels.jit import kernel

_MOST_LOAD, _LOAD_WHEN_GROWN = 0.85, 0.5
# Fresh memory costs more than the moving, so growth towards an expected size takes long strides.
_STRIDE = 8
_ROW_MASK = 0xFFFFFFFF
# How far ahead a loop should ask for its slots, to have them when it gets there.
AHEAD = 12


def with_room(slots: Ints, id_count: int, expected_ids: int = 0) -> Ints:
    if id_count < _MOST_LOAD * len(slots):
        return slots
    size = id_count / _LOAD_WHEN_GROWN
    if id_count < expected_ids:
        size = min(_STRIDE * id_count, expected_ids) / _MOST_LOAD
    larger = np.zeros(int(size) + 2, np.int64)
    _move(slots, larger)
    return larger


def index_of(hashes: Ints) -> Ints:
    slots = with_room(np.zeros(0, np.int64), len(hashes))
    _index_all(slots, hashes)
    return slots


def _prefetch(_: Any, array: Any, at: Any) -> Any:
    def build(context: Any, builder: Any, _: Any, args: Any) -> Any:
        address, flag = pointer(context, builder, array, args[0], args[1], I8), ir.IntType(32)
        kind = ir.FunctionType(ir.VoidType(), [address.type, flag, flag, flag])
        function = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        # For writing, to keep in every cache, of data.
        builder.call(function, [address, flag(1), flag(3), flag(1)])
        return context.get_dummy_value()

    return types.none(array, types.int64), build


_ask_for: Callable[[Ints, int], None] = intrinsic(_prefetch)


@inlined
def _tag(high: int, low: int) -> int:
    # The values of one running total differ only by their times, so the bits are mixed again.
    return (high ^ low) * 0x2545F4914F6CDD1D >> 33 & 0x7FFFFFFF


@inlined
def _home(slots: Ints, tag: int) -> int:
    return tag * len(slots) >> 31


@inlined
def _next(slots: Ints, slot: int) -> int:
    return slot + 1 if slot + 1 < len(slots) else 0


@inlined
def prefetch(slots: Ints, high: int, low: int) -> None:
    _ask_for(slots, _home(slots, _tag(high, low)))


@inlined
def find(slots: Ints, hashes: Ints, high: int, low: int) -> tuple[int, int]:
    """The id's row or -1, and the slot that has it or that it would take."""
    tag = _tag(high, low)
    slot = _home(slots, tag)
    while slots[index(slot)]:
        entry = slots[index(slot)]
        row = (entry & _ROW_MASK) - 1
        if entry >> 32 == tag and hashes[row, 0] == high and hashes[row, 1] == low:
            return row, slot
        slot = _next(slots, slot)
    return -1, slot


@inlined
def insert(slots: Ints, hashes: Ints, slot: int, row: int, high: int, low: int) -> None:
    slots[index(slot)] = _tag(high, low) << 32 | row + 1
    hashes[row, 0], hashes[row, 1] = high, low


@inlined
def _place(slots: Ints, entry: int) -> None:
    slot = _home(slots, entry >> 32)
    while slots[index(slot)]:
        slot = _next(slots, slot)
    slots[index(slot)] = entry


@kernel()
def _move(slots: Ints, larger: Ints) -> None:
    for entry in slots:
        if entry:
            _place(larger, entry)


@kernel()
def _index_all(slots: Ints, hashes: Ints) -> None:
    for row in range(len(hashes)):
        if row + AHEAD < len(hashes):
            prefetch(slots, hashes[row + AHEAD, 0], hashes[row + AHEAD, 1])
        _place(slots, _tag(hashes[row, 0], hashes[row, 1]) << 32 | row + 1)
