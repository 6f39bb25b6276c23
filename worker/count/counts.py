"""What a field's text means as a count.

`1,200` and `1.200` are each twelve hundred in one country and a fraction in another. A record alone
cannot tell which, but a table's column often can. Rejecting only those would leave a θ of the small
counts alone, so input with a separator that cannot be read is refused whole.
"""

import re
from collections.abc import Iterator, Sequence
from decimal import Decimal

from worker.count.checks.doubt import Doubt, Weight
from worker.count.reasons import MAX_COUNT, Reason
from worker.count.values import NUMBER_MARK, text_of, unpadded

_NUMBER = re.compile(r"[+-]?\d{1,400}(\.\d{0,400})?(e[+-]?\d{1,3})?", re.ASCII)
# In threes, or in twos before the last three as in India.
_GROUPED = re.compile(r"[1-9]\d{0,2}([,. '’_\xa0\u202f])(?:\d{2,3}\1){0,4}\d{3}", re.ASCII)
_GROUPED_WITH_DECIMALS = re.compile(r"[1-9]\d{0,2}(?:(?:,\d{3})+\.|(?:\.\d{3})+,)0+", re.ASCII)
_FRACTION = re.compile(r"\d+[.,]\d+", re.ASCII)
_DECIMAL_MARKS = ",."
# Some styles leave four digits ungrouped.
_ALWAYS_GROUPED = 10_000


def count_of(value: bytes) -> int | Reason:
    text = unpadded(text_of(value)).lower()
    if text in ("", "null"):
        return Reason.MISSING_COUNT
    if grouped := _GROUPED.fullmatch(text):
        is_ambiguous = grouped[1] in _DECIMAL_MARKS and text.count(grouped[1]) == 1
        if not is_ambiguous:
            text = text.replace(grouped[1], "")
        elif value[0] != NUMBER_MARK:
            return Reason.UNREADABLE_COUNT
    elif _GROUPED_WITH_DECIMALS.fullmatch(text):
        text = re.sub("[.,]", "", text.rstrip("0"))
    if not _NUMBER.fullmatch(text):
        return Reason.UNREADABLE_COUNT
    number = Decimal(text)
    if number < 0:
        return Reason.NEGATIVE_COUNT
    if number > MAX_COUNT:
        return Reason.COUNT_TOO_LARGE
    return int(number) if number == int(number) else Reason.FRACTIONAL_COUNT


def ambiguous_mark(value: bytes) -> str | None:
    """The comma or point of a count that could be thousands or a fraction."""
    grouped = _GROUPED.fullmatch(unpadded(text_of(value)))
    return grouped[1] if grouped and count_of(value) is Reason.UNREADABLE_COUNT else None


class CountColumn:
    """Reads one field's counts, and keeps what they show of its separators."""

    def __init__(self, field: str, reads_thousands: bool) -> None:
        """With `reads_thousands`, the caller must be able to take all back: see `doubts`."""
        self.field, self._reads_thousands = field, reads_thousands
        # An example of each mark that could be either.
        self.examples: dict[str, str] = {}
        self.has_plain = self.has_uneven_thousands = self.is_contradicted = False

    def meaning(self, value: bytes) -> int | Reason:
        count, text = count_of(value), unpadded(text_of(value))
        if count is Reason.UNREADABLE_COUNT and (mark := ambiguous_mark(value)):
            self.examples.setdefault(mark, text)
            self.has_uneven_thousands |= not text.endswith("000")
            return int(text.replace(mark, "")) if self._reads_thousands else count
        if text.isdecimal():
            self.has_plain = True
            self.is_contradicted |= count >= _ALWAYS_GROUPED
        elif _FRACTION.fullmatch(text):
            self.is_contradicted = True
        return count


def separator_doubts(
    columns: Sequence[CountColumn], table_separator: str | None, has_excess: bool
) -> Iterator[Doubt]:
    """`has_excess`: some positives came out above their total."""
    marks = {mark for column in columns for mark in column.examples}
    has_plain = any(column.has_plain for column in columns)
    for column in columns:
        for mark, example in column.examples.items():
            # Where commas separate cells, they are not the decimal mark.
            is_told = mark == table_separator or column.has_plain
            is_told |= has_plain and column.has_uneven_thousands
            is_clear = len(marks) == 1 and not column.is_contradicted
            is_clear &= mark == table_separator or not has_excess
            shown = f"{example!r} in {column.field!r}"
            if table_separator is None or not (is_told and is_clear):
                yield Doubt(
                    "thousands",
                    Weight.MISTAKE,
                    f"{shown} could be thousands or a fraction, and leaving out such counts would "
                    "bias θ: write counts as plain digits, with no thousands separator",
                    Reason.UNREADABLE_COUNT,
                )
            elif mark != table_separator:
                yield Doubt("thousands", Weight.REMARK, f"{shown} is read as thousands")
