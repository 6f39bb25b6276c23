"""Columns of byte strings, and a table that numbers the distinct ones."""

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from worker.errors import ThetaError
from worker.kernels.arrays import Bytes, Int32s, Ints
from worker.kernels.byte_access import (
    byte_at,
    copy,
    index,
    inlined,
    item,
    read_only,
    subroutine,
    word_at,
)
from worker.kernels.jit import kernel

# Lengths that stand for no text: there is no such field, it is null, it holds an object or a
# list, or the record has it twice.
MISSING, NULL, NESTED, REPEATED = -1, -2, -3, -4
MAX_BYTES = 2**31 - 1


class Texts(NamedTuple):
    """Text i is `data[starts[i]:][:lengths[i]]`. Spans lie inside `data`, in any order."""

    data: Bytes
    starts: Int32s
    lengths: Int32s

    @classmethod
    def of(cls, texts: Iterable[bytes | None]) -> "Texts":
        items = list(texts)
        lengths = np.array([MISSING if text is None else len(text) for text in items], np.int32)
        return cls.adjoining(np.frombuffer(b"".join(filter(None, items)), np.uint8), lengths)

    @classmethod
    def adjoining(cls, data: Bytes, lengths: NDArray[Any]) -> "Texts":
        """Texts laid end to end from the start of `data`. ValueError if they run past its end."""
        if int(np.maximum(lengths, 0).sum(dtype=np.float64)) > len(data):
            raise ValueError("texts are longer than their data")
        return cls(data, _bounds(lengths)[:-1], lengths.astype(np.int32))

    @classmethod
    def missing(cls, size: int) -> "Texts":
        return cls(np.empty(0, np.uint8), np.zeros(size, np.int32), np.full(size, MISSING, "i4"))

    @classmethod
    def joined(cls, columns: Sequence["Texts"]) -> "Texts":
        """One after another, with a copy of all their data."""
        bounds = _bounds(np.array([len(column.data) for column in columns]))
        return cls(
            np.concatenate([column.data for column in columns]),
            np.concatenate([each.starts + at for each, at in zip(columns, bounds, strict=False)]),
            np.concatenate([column.lengths for column in columns]),
        )

    def replacing(self, indices: NDArray[Any], others: "Texts") -> "Texts":
        """With `others` in place of the texts at `indices`, which rise."""
        if len(indices) == self.size:
            return others
        both, chosen = Texts.joined([self, others]), np.arange(self.size)
        chosen[indices] = np.arange(self.size, both.size)
        return both.take(chosen)

    @property
    def size(self) -> int:
        """How many texts there are."""
        return len(self.starts)

    def at(self, i: int) -> bytes:
        """Empty where the length is negative."""
        start = int(self.starts[i])
        return self.data[start : start + max(int(self.lengths[i]), 0)].tobytes()

    def to_list(self) -> list[bytes]:
        data, starts, lengths = self.packed()
        joined, ends = data.tobytes(), starts + np.maximum(lengths, 0)
        return [joined[a:b] for a, b in zip(starts.tolist(), ends.tolist(), strict=True)]

    def take(self, indices: NDArray[Any] | slice) -> "Texts":
        return Texts(self.data, self.starts[indices], self.lengths[indices])

    def packed(self) -> "Texts":
        """A copy whose data holds exactly the spans, in order."""
        bounds = _bounds(self.lengths)
        data = np.empty(bounds[-1], np.uint8)
        _pack(*self.read_only(), data)
        return Texts(data, bounds[:-1], self.lengths.astype(np.int32))

    def read_only(self) -> tuple[Bytes, Int32s, Int32s]:
        """The arrays as kernels take them."""
        data, starts, lengths = self
        return read_only(data, np.uint8), read_only(starts, np.int32), read_only(lengths, np.int32)


def _bounds(lengths: NDArray[Any]) -> Int32s:
    bounds = np.zeros(len(lengths) + 1, np.int64)
    np.cumsum(np.maximum(lengths, 0), dtype=np.int64, out=bounds[1:])
    _check_size(int(bounds[-1]))
    return bounds.astype(np.int32)


def _check_size(size_bytes: int) -> None:
    if size_bytes > MAX_BYTES:
        raise ThetaError("more than 2 GB of names or values would be held at once")


@kernel()
def _pack(data: Bytes, starts: Int32s, lengths: Int32s, packed: Bytes) -> None:
    at = 0
    for i in range(len(starts)):
        length = max(item(lengths, i), 0)
        copy(data, item(starts, i), length, packed, at)
        at += length


def grown(array: NDArray[Any], size: int) -> NDArray[Any]:
    """`array` if it has `size` rows, or else a longer one that begins with it."""
    if size <= len(array):
        return array
    longer = np.empty((max(size, 2 * len(array)), *array.shape[1:]), array.dtype)
    longer[: len(array)] = array
    return longer


class TextTable:
    """Numbers texts 0, 1, 2… as they first appear. Each negative length is a text of its own."""

    def __init__(self) -> None:
        # Open addressing. A slot is two words of the text, then its length and id + 1 in one.
        self._slots = np.zeros((4096, 3), np.int64)
        self._data = np.empty(4096, np.uint8)
        self._starts = np.empty(256, np.int32)
        self._lengths = np.empty(256, np.int32)
        self._count = self._used_bytes = 0
        # Differs by process, so that no input can be made to collide. Ids do not depend on it.
        self._seed = hash(b"seed")

    def __len__(self) -> int:
        return self._count

    @property
    def text_bytes(self) -> int:
        return self._used_bytes

    def texts(self) -> Texts:
        """By id, and packed. Later interning does not change them."""
        count = self._count
        return Texts(self._data[: self._used_bytes], self._starts[:count], self._lengths[:count])

    def intern(self, texts: Texts, limit: int | None = None) -> Int32s:
        """The id of each text; -1 for a new one that would make the table larger than `limit`."""
        ids = np.empty(texts.size, np.int32)
        columns, done = texts.read_only(), 0
        while True:
            done, self._count, self._used_bytes = _intern(
                *columns, ids, done, MAX_BYTES if limit is None else limit, self._seed,
                self._slots, self._data, self._starts, self._lengths, self._count, self._used_bytes,
            )  # fmt: skip
            if done == len(ids):
                return ids
            self._make_room(max(int(texts.lengths[done]), 0))

    def _make_room(self, length: int) -> None:
        _check_size(self._used_bytes + length)
        self._data = grown(self._data, self._used_bytes + length)
        self._starts = grown(self._starts, self._count + 1)
        self._lengths = grown(self._lengths, self._count + 1)
        # A collision costs a mispredicted branch, so tables that fit the cache stay sparse.
        slot_count = max(2 * len(self._starts), min(16 * len(self._starts), 1 << 16))
        if slot_count > len(self._slots):
            slots = np.zeros((slot_count, 3), np.int64)
            _move_slots(self._slots, slots, self._seed)
            self._slots = slots


_SHORT_BYTES = 16
_MASKS = np.array([(1 << 8 * min(max(n, 0), 8)) - 1 for n in range(-8, 17)], np.uint64).view("i8")
_ID_MASK = 0xFFFFFFFF


@inlined
def _mix(word: int) -> int:
    word *= 0x2545F4914F6CDD1D
    return word ^ (word >> 32 & 0xFFFFFFFF)


@inlined
def _home(first: int, second: int, seed: int) -> int:
    return (_mix(first ^ seed) + second) * 0x5851F42D4C957F2D >> 32


@inlined
def _words(data: Bytes, start: int, length: int, seed: int) -> tuple[int, int]:
    """A short text itself, padded with zeros; or a long one's hash and its last word."""
    first = second = 0
    if length > _SHORT_BYTES:
        first = seed
        for at in range(start, start + length - 8, 8):
            first = _mix(first ^ word_at(data, at))
        second = word_at(data, start + length - 8)
    elif length > 0 and start + _SHORT_BYTES <= len(data):
        first = word_at(data, start) & _MASKS[index(length + 8)]
        second = word_at(data, start + 8) & _MASKS[index(length)]
    else:
        for at in range(length):
            if at < 8:
                first |= byte_at(data, start + at) << 8 * at
            else:
                second |= byte_at(data, start + at) << 8 * (at - 8)
    return first, second


@subroutine
def _find_short(
    data: Bytes, starts: Int32s, lengths: Int32s, ids: Int32s, i: int, seed: int, slots: Ints
) -> int:
    """The usual case, in a loop that fits the registers. Stops at a long text or a new one."""
    mask, last_start = len(slots) - 1, len(data) - _SHORT_BYTES
    while i < len(ids):
        start, length = item(starts, i), item(lengths, i)
        if index(length) > index(_SHORT_BYTES) or start > last_start:
            break
        first = word_at(data, start) & _MASKS[index(length + 8)]
        second = word_at(data, start + 8) & _MASKS[index(length)]
        slot = _home(first, second + length, seed) & mask
        entry = slots[index(slot), 2]
        while entry and (
            slots[index(slot), 0] != first
            or slots[index(slot), 1] != second
            or entry >> 32 != length
        ):
            slot = (slot + 1) & mask
            entry = slots[index(slot), 2]
        if not entry:
            break
        ids[index(i)] = entry - 1
        i += 1
    return i


@kernel()
def _intern(
    data: Bytes, starts: Int32s, lengths: Int32s, ids: Int32s, done: int, limit: int, seed: int,
    slots: Ints, kept: Bytes, kept_starts: Int32s, kept_lengths: Int32s, count: int, used: int,
) -> tuple[int, int, int]:  # fmt: skip
    """Stops early at a text that there is no room for."""
    mask = len(slots) - 1
    while True:
        i = _find_short(data, starts, lengths, ids, done, seed, slots)
        if i == len(ids):
            return i, count, used
        start, length, done = item(starts, i), item(lengths, i), i + 1
        first, second = _words(data, start, length, seed)
        home = _home(first, second + length, seed)
        while True:
            slot = index(home & mask)
            entry = slots[slot, 2]
            found = (entry & _ID_MASK) - 1
            differs = (slots[slot, 0] ^ first) | (slots[slot, 1] ^ second) | (entry >> 32 ^ length)
            if differs == 0 and length > _SHORT_BYTES:
                for at in range(0, length - 8, 8):
                    differs |= word_at(data, start + at) ^ word_at(kept, kept_starts[found] + at)
            if differs == 0 or found < 0:
                break
            home += 1
        if found < 0 and count < limit:
            if count == len(kept_starts) or used + length > len(kept):
                return i, count, used
            copy(data, start, length, kept, used)
            kept_starts[count], kept_lengths[count] = used, length
            found, count, used = count, count + 1, used + max(length, 0)
            slots[slot, 0], slots[slot, 1], slots[slot, 2] = first, second, length << 32 | count
        ids[index(i)] = found


@kernel()
def _move_slots(old: Ints, new: Ints, seed: int) -> None:
    mask = len(new) - 1
    for slot in range(len(old)):
        if old[slot, 2]:
            home = _home(old[slot, 0], old[slot, 1] + (old[slot, 2] >> 32), seed)
            while new[home & mask, 2]:
                home += 1
            for word in range(3):
                new[home & mask, word] = old[slot, word]
