"""Judging a column by judging each of its distinct texts once."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from worker.count.reasons import Reason, Verdicts
from worker.kernels.arrays import Int32s, Ints
from worker.kernels.byte_access import index, item
from worker.kernels.jit import kernel
from worker.kernels.texts import MISSING, NESTED, NULL, REPEATED, Texts, TextTable, grown

Decide = Callable[[bytes], int | Reason]
_MOST_BYTES = 16 << 20


class TextCache:
    """Remembers what `decide` said of each text. A null is decided as the empty text."""

    def __init__(self, decide: Decide, missing: int | Reason, most_texts: int = 1 << 18) -> None:
        self._decide = decide
        self._textless = {MISSING: missing, NESTED: Reason.NESTED_VALUE}
        self._textless[REPEATED] = Reason.REPEATED_FIELD
        self._most_texts = most_texts
        self._forget()

    def _forget(self) -> None:
        self._table = TextTable()
        self._values = np.empty(0, np.int64)
        self._reasons = np.empty(0, np.uint8)

    def read(self, texts: Texts, verdicts: Verdicts) -> Ints:
        """Each text's number. A text that has none gives its record a reason, if it has none."""
        if len(self._table) > self._most_texts or self._table.text_bytes > _MOST_BYTES:
            self._forget()
        known = len(self._table)
        ids = self._table.intern(texts)
        if len(self._table) > known:
            self._learn(known)
        values = np.empty(len(ids), np.int64)
        _look_up(ids, self._values, self._reasons, values, verdicts)
        return values

    def _learn(self, known: int) -> None:
        new = slice(known, len(self._table))
        texts = self._table.texts().take(new)
        meanings = [
            self._decide(text) if length >= 0 or length == NULL else self._textless[length]
            for text, length in zip(texts.to_list(), texts.lengths.tolist(), strict=True)
        ]
        self._values, self._reasons = grown(self._values, new.stop), grown(self._reasons, new.stop)
        self._values[new] = [0 if type(meaning) is Reason else meaning for meaning in meanings]
        self._reasons[new] = [meaning if type(meaning) is Reason else 0 for meaning in meanings]


def undecided(texts: Texts, verdicts: Verdicts) -> Texts:
    """Without the texts of records that have a verdict, which say nothing of those that count."""
    if not verdicts.any():
        return texts
    return texts._replace(lengths=np.where(verdicts, np.int32(MISSING), texts.lengths))


def as_texts(numbers: NDArray[Any]) -> Texts:
    """Each row's bytes as a text, so that numbers and tuples of them can be interned."""
    data = np.ascontiguousarray(numbers).reshape(-1).view(np.uint8)
    width = len(data) // max(len(numbers), 1)
    starts = np.arange(len(numbers), dtype=np.int32) * width
    return Texts(data, starts, np.full(len(numbers), width, np.int32))


@kernel()
def _look_up(
    ids: Int32s, known_values: Ints, known_reasons: Verdicts, values: Ints, verdicts: Verdicts
) -> None:
    for i in range(len(ids)):
        known = index(item(ids, i))
        values[i] = known_values[known]
        if known_reasons[known] and not verdicts[i]:
            verdicts[i] = known_reasons[known]
