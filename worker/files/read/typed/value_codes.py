"""Numbers the distinct values of a typed column, so that each is spelled out only once."""

from typing import Any, Protocol

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from worker.files.read.typed.cells import bits_of, texts_of, values_of
from worker.kernels.arrays import Bytes, Int32s, Ints
from worker.kernels.byte_access import index, inlined, read_only
from worker.kernels.jit import kernel
from worker.kernels.texts import Texts, TextTable, grown

_FIRST_SLOTS = 1 << 12
# A larger dictionary may be shared with other columns, and mostly unused here.
_MOST_DICTIONARY_VALUES = 1 << 18
_NULL = texts_of(pa.nulls(1, pa.string()))


class Coder(Protocol):
    """For the parts of one column, in turn. Rows with one code have one value."""

    def __len__(self) -> int:
        """Every code so far is less."""

    def codes(self, part: Any) -> Int32s: ...

    def texts(self) -> Texts:
        """By code."""


def coder_for(kind: Any) -> Coder:
    if pa.types.is_boolean(kind):
        return _Booleans()
    if pa.types.is_dictionary(kind):
        return _Dictionaries()
    if pa.types.is_primitive(kind) and not pa.types.is_null(kind) and kind.byte_width <= 8:
        return _Numbers(kind)
    return _Strings()


class WordTable:
    """Numbers integers 0, 1, 2… as they first appear."""

    def __init__(self) -> None:
        # Open addressing. A slot is a word, then its id + 1.
        self._slots = np.zeros((_FIRST_SLOTS, 2), np.int64)
        self._words = np.empty(_FIRST_SLOTS // 8, np.int64)
        self._count = 0
        # Differs by process, so that no input can be made to collide. Ids do not depend on it.
        self._seed = hash(b"seed")

    def __len__(self) -> int:
        return self._count

    def words(self) -> Ints:
        return self._words[: self._count]

    def intern(self, words: NDArray[Any]) -> Int32s:
        ids, done = np.empty(len(words), np.int32), 0
        words = read_only(words, words.dtype.type)
        while True:
            done, self._count = _intern(
                words, ids, done, self._seed, self._slots, self._words, self._count
            )
            if done == len(words):
                return ids
            known, self._count = self.words().copy(), 0
            self._words = grown(self._words, len(known) + 1)
            # A collision costs a mispredicted branch, so tables that fit the cache stay sparse.
            slot_count = max(2 * len(self._words), min(8 * len(self._words), 1 << 16))
            self._slots = np.zeros((slot_count, 2), np.int64)
            self.intern(known)


class _Booleans:
    def __len__(self) -> int:
        return 3

    def codes(self, part: Any) -> Int32s:
        codes = bits_of(part, buffer=1).astype(np.int32)
        return _with_nulls(codes, part, null_code=2)

    def texts(self) -> Texts:
        return texts_of(pa.array([False, True, None]))


class _Numbers:
    """Any values of a fixed width, such as dates, by their bits. Code 0 is null."""

    def __init__(self, kind: Any) -> None:
        self._kind, self._bits = kind, np.dtype(f"i{kind.byte_width}")
        self._table = WordTable()

    def __len__(self) -> int:
        return len(self._table) + 1

    def codes(self, part: Any) -> Int32s:
        codes = self._table.intern(values_of(part, self._bits))
        codes += 1
        return _with_nulls(codes, part, null_code=0)

    def texts(self) -> Texts:
        words = np.append(0, self._table.words()).astype(self._bits)
        return texts_of(pa.array(words, mask=np.arange(len(words)) == 0).view(self._kind))


class _Strings:
    def __init__(self) -> None:
        self._table = TextTable()

    def __len__(self) -> int:
        return len(self._table)

    def codes(self, part: Any) -> Int32s:
        return self._table.intern(texts_of(part))

    def texts(self) -> Texts:
        return self._table.texts()


class _Dictionaries(_Strings):
    """Each part may have a dictionary of its own. Code 0 is null."""

    def __init__(self) -> None:
        super().__init__()
        self._table.intern(_NULL)
        self._dictionary: Any = None
        self._codes = np.empty(0, np.int32)

    def codes(self, part: Any) -> Int32s:
        dictionary = part.dictionary
        if len(dictionary) > _MOST_DICTIONARY_VALUES:
            return super().codes(part)
        if self._dictionary is None or _place_of(dictionary) != _place_of(self._dictionary):
            self._dictionary = dictionary
            self._codes = np.append(super().codes(dictionary), np.int32(0))
        indices = values_of(part.indices, f"u{part.type.index_type.byte_width}")
        codes = np.empty(len(part), np.int32)
        _look_up(read_only(indices, indices.dtype.type), self._codes, codes)
        return _with_nulls(codes, part.indices, null_code=0)


def _place_of(column: Any) -> tuple[int, ...]:
    """Two columns that are alive in one place are the same."""
    return column.offset, len(column), *(each.address for each in column.buffers() if each)


def _with_nulls(codes: Int32s, part: Any, null_code: int) -> Int32s:
    if part.null_count:
        _mark_nulls(bits_of(part, buffer=0), null_code, codes)
    return codes


@kernel()
def _mark_nulls(is_valid: Bytes, null_code: int, codes: Int32s) -> None:
    for row in range(len(codes)):
        codes[row] = codes[row] if is_valid[row] else null_code


@kernel()
def _look_up(indices: NDArray[Any], by_index: Int32s, codes: Int32s) -> None:
    """A null's index may be anything, and then gets the last code."""
    last = index(len(by_index) - 1)
    for row in range(len(codes)):
        codes[row] = by_index[min(index(indices[row]), last)]


@inlined
def _home(word: int, seed: int) -> int:
    mixed = (word ^ seed) * 0x2545F4914F6CDD1D
    return (mixed ^ (mixed >> 32)) * 0x5851F42D4C957F2D >> 32


@kernel()
def _intern(
    words: NDArray[Any], ids: Int32s, done: int, seed: int, slots: Ints, kept: Ints, count: int
) -> tuple[int, int]:
    """Stops early at a word that there is no room for."""
    mask = len(slots) - 1
    for row in range(done, len(words)):
        word = words[index(row)]
        slot = _home(word, seed) & mask
        while slots[index(slot), 1] and slots[index(slot), 0] != word:
            slot = (slot + 1) & mask
        if not slots[index(slot), 1]:
            if count == len(kept):
                return row, count
            kept[count] = word
            count += 1
            slots[index(slot), 0], slots[index(slot), 1] = word, count
        ids[index(row)] = slots[index(slot), 1] - 1
    return len(words), count
