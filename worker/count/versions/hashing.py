"""Ids to 128-bit hashes. A billion ids collide with a chance of about 1 in 10^21.

The hash is Austin Appleby's MurmurHash3 (x64, 128 bits) of the field's text without its padding.
Each further field starts from the hash so far, in place of the seed. It is frozen with the state.
"""

import numpy as np

from worker.count.reasons import Reason, Verdicts
from worker.kernels.arrays import Bytes, Int32s, Ints
from worker.kernels.byte_access import byte_at, inlined, item, word_at
from worker.kernels.jit import kernel
from worker.kernels.texts import NESTED, REPEATED, Texts


def _signed(number: int) -> int:
    return number - (number >> 63 << 64)


_C1, _C2 = _signed(0x87C37B91114253D5), _signed(0x4CF5AD432745937F)
_F1, _F2 = _signed(0xFF51AFD7ED558CCD), _signed(0xC4CEB9FE1A85EC53)
_SPACE, _TILDE, _PLUS, _POINT, _COMMA, _E = b" ~+.,e"
# What databases, R, pandas and spreadsheets write for no value, each as a little-endian word.
_NULLS = tuple(
    int.from_bytes(text, "little")
    for text in (b"null", b"NULL", b"\\N", b"None", b"NaN", b"nan", b"N/A", b"n/a", b"#N/A", b"-")
)
_NA = int.from_bytes(b"NA", "little")
_LONGEST_NULL_BYTES = 4
# A number such as 1.23456789012345E+17 may well have all its digits.
_FULL_PRECISION_BYTES = 20


def hash_into(hashes: Ints, texts: Texts, faults: Verdicts, is_whole_id: bool) -> None:
    """Mixes a field into the first two columns. Gives a fault to the texts that are no id.

    `NA` is no id, but as a part of one it is Namibia or North America.
    """
    _hash_into(hashes, *texts.read_only(), faults, is_whole_id)


@inlined
def _shifted(word: int, bits: int) -> int:
    """Right, with zeros coming in."""
    return word >> bits & (1 << 64 - bits) - 1


@inlined
def _rotated(word: int, bits: int) -> int:
    return word << bits | _shifted(word, 64 - bits)


@inlined
def _finished(word: int) -> int:
    word = (word ^ _shifted(word, 33)) * _F1
    word = (word ^ _shifted(word, 33)) * _F2
    return word ^ _shifted(word, 33)


@inlined
def _short_word(data: Bytes, start: int, length: int) -> int:
    """Up to 8 bytes, padded with zeros."""
    if length >= 8:
        return word_at(data, start)
    if length > 0 and start + 8 <= len(data):
        return word_at(data, start) & (1 << 8 * length) - 1
    word = 0
    for at in range(length):
        word |= byte_at(data, start + at) << 8 * at
    return word


@inlined
def _is_null(word: int, is_whole_id: bool) -> bool:
    is_null = word == _NA and is_whole_id
    for null in _NULLS:
        is_null |= word == null
    return is_null


@inlined
def _fault(data: Bytes, start: int, length: int, is_whole_id: bool) -> int:
    if length == NESTED:
        return Reason.NESTED_VALUE.value
    if length == REPEATED:
        return Reason.REPEATED_FIELD.value
    if length <= 0:
        return Reason.MISSING_ID.value
    if length <= _LONGEST_NULL_BYTES:
        # A serialised number may end in zeros, which no text does.
        if byte_at(data, start + length - 1) and _is_null(
            _short_word(data, start, length), is_whole_id
        ):
            return Reason.MISSING_ID.value
    elif byte_at(data, start + length - 3) == _PLUS and length < _FULL_PRECISION_BYTES:
        second = byte_at(data, start + 1)
        has_one_digit = (second == _POINT) | (second == _COMMA) | (length == 5)
        if has_one_digit and byte_at(data, start + length - 4) | _SPACE == _E:
            return Reason.ROUNDED_ID.value
    return 0


@inlined
def _unpadded(data: Bytes, start: int, length: int) -> tuple[int, int]:
    """The spaces of a serialised number or a binary UUID are part of it."""
    end = start + length
    if length <= 0 or (byte_at(data, start) != _SPACE and byte_at(data, end - 1) != _SPACE):
        return start, length
    for at in range(start, end):
        if not _SPACE <= byte_at(data, at) <= _TILDE:
            return start, length
    while start < end and byte_at(data, start) == _SPACE:
        start += 1
    while start < end and byte_at(data, end - 1) == _SPACE:
        end -= 1
    return start, end - start


@kernel()
def _hash_into(
    hashes: Ints, data: Bytes, starts: Int32s, lengths: Int32s, faults: Verdicts, is_whole_id: bool
) -> None:
    for i in range(len(starts)):
        start, length = _unpadded(data, item(starts, i), item(lengths, i))
        fault = _fault(data, start, length, is_whole_id)
        if fault:
            faults[i] = fault
            continue
        first, second, end = hashes[i, 0], hashes[i, 1], start + length
        while start + 16 <= end:
            first ^= _rotated(word_at(data, start) * _C1, 31) * _C2
            first = (_rotated(first, 27) + second) * 5 + 0x52DCE729
            second ^= _rotated(word_at(data, start + 8) * _C2, 33) * _C1
            second = (_rotated(second, 31) + first) * 5 + 0x38495AB5
            start += 16
        first ^= _rotated(_short_word(data, start, end - start) * _C1, 31) * _C2
        second ^= _rotated(_short_word(data, start + 8, end - start - 8) * _C2, 33) * _C1
        first, second = first ^ length, second ^ length
        first += second
        first, second = _finished(first), _finished(second + first)
        hashes[i, 0], hashes[i, 1] = first + second, first + 2 * second


def hashes_of(texts: Texts) -> Ints:
    """Of texts that are all ids."""
    hashes = np.zeros((texts.size, 2), np.int64)
    hash_into(hashes, texts, np.zeros(texts.size, np.uint8), is_whole_id=False)
    return hashes
