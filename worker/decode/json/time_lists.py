"""Times written as lists of numbers, as Jackson writes Java's: [2026, 3, 2, 9, 0]."""

import numpy as np

from worker.count.times.iso_and_epoch import write_digits
from worker.decode.json.tokens import CLOSE_LIST, COMMA, OPEN_LIST, next_char
from worker.decode.typed.spelling import DATE_BYTES
from worker.kernels.arrays import Bytes, Int32s
from worker.kernels.byte_access import byte_at, index, item
from worker.kernels.jit import kernel
from worker.kernels.texts import NESTED, Texts

_BLANK = np.frombuffer(b"0000-00-00T00:00:00.000000000", np.uint8)
# From the year to the nanosecond.
_PLACES, _WIDTHS = np.array([[0, 5, 8, 11, 14, 17, 20], [4, 2, 2, 2, 2, 2, 9]])
_ZERO = ord("0")


def spelled_times(data: Bytes, starts: Int32s) -> Texts:
    """Of the valid JSON that starts there, as times in no zone. What is no time stays NESTED."""
    out, lengths = np.tile(_BLANK, len(starts)), np.empty_like(starts)
    _spell(data, starts, out, lengths)
    return Texts(out, np.arange(len(starts), dtype=np.int32) * len(_BLANK), lengths)


@kernel()
def _spell(data: Bytes, starts: Int32s, out: Bytes, lengths: Int32s) -> None:
    end = len(data)
    for i in range(len(starts)):
        at, count = item(starts, i), 0
        char = COMMA if byte_at(data, at) == OPEN_LIST else 0
        while char == COMMA and count < len(_PLACES):
            first = at = next_char(data, at + 1, end)[1]
            number = 0
            while index(byte_at(data, at) - _ZERO) < index(10):
                number, at = number * 10 + byte_at(data, at) - _ZERO, at + 1
            if not 0 < at - first <= _WIDTHS[count]:
                break
            write_digits(number, _WIDTHS[count], out, i * len(_BLANK) + _PLACES[count])
            count += 1
            char, at = next_char(data, at, end)
        # Two numbers could be a month, a week or a time of day.
        if char != CLOSE_LIST or count < 3:
            lengths[i] = NESTED
        else:
            lengths[i] = DATE_BYTES if count == 3 else len(_BLANK)
