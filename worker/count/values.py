"""What a field's text means as an outcome, a number or a label.

These are the only rules for values, whatever form they arrived in. They run once for each distinct
text, not for each record. An empty text is a null, since a CSV cannot tell them apart.
"""

import math
import re
import struct
import unicodedata
from collections.abc import Iterable, Mapping
from decimal import Decimal
from itertools import product

import numpy as np

from worker.config.comparisons import Range, parse_range
from worker.config.input_settings import InputSettings
from worker.count.checks.unmatched import ValuesSeen
from worker.count.reasons import MAX_LABEL_BYTES, Reason
from worker.errors import UsageError

ONES = ("1", "true", "yes", "y", "positive", "pos", "detected")
ZEROS = ("0", "false", "no", "n", "negative", "neg", "not detected")
ANY_OTHER = "*"
TOTAL_LABELS = frozenset({"total", "totals", "grand total", "subtotal", "sub-total", "sum"})

# Numbers that a kernel cannot spell come as this byte, which UTF-8 never has, then a kind and the
# number's own bytes. A decimal has its scale before them.
NUMBER_MARK, FLOAT, DOUBLE, DECIMAL = b"\xfffdn"
MAX_DECIMAL_BYTES = 64

# As East Asian keyboards type them.
FROM_FULL_WIDTH = {code + 0xFEE0: code for code in range(ord("!"), ord("~") + 1)}

_PADDING = " \t\r\n\xa0\ufeff"
_ZERO_FRACTION = re.compile(r"(-?\d+)\.0+|(-?\d+),00?")
# As printf and spreadsheets write it. Without the sign it may as well be a code, such as 1e5.
_SCIENTIFIC = re.compile(r"-?\d(\.\d{1,20})?e[+-]\d\d", re.ASCII)
_NUMBER = re.compile(r"[-+]?((\d+(\.\d*)?|\.\d+)(e[-+]?\d{1,9})?|inf|infinity)", re.ASCII)
# But for such as 1,200, which may as well be twelve hundred.
_DECIMAL_COMMA = re.compile(r"-?(?![1-9]\d{0,2},\d{3}\Z)\d+,\d+", re.ASCII)
# With separators, a currency or a unit.
_DRESSED_NUMBER = re.compile(r"[-+−]?[$€£]?\d+([,. '’_\xa0\u202f]\d+)*\s?([a-zµμ/]{1,7}|[%$€£])?")
_UNREADABLE = re.compile("[\x00-\x08\x0e-\x1a\x1c-\x1f\udc80-\udcff]")
# JSON, which may have been put in a string more than once.
_DOCUMENT = re.compile(r"""(\\*")*(\[\s*)*\{\s*\\*["'].*""", re.DOTALL)
# Cells, name=value pairs, lines or XML. A decimal comma is none of these.
_ROW = re.compile(r"(?!-?\d+,\d+\Z)(.*[,;|\t\n].*|.*\w=[^=\s].*|<\w.*>)", re.DOTALL)


def text_of(value: bytes) -> str:
    """Bytes that are not UTF-8 come out as lone surrogates."""
    if len(value) > 3 and value[0] == NUMBER_MARK:
        if value[1] == DECIMAL and len(value) <= MAX_DECIMAL_BYTES:
            return f"{Decimal(f'{int.from_bytes(value[3:], signed=True)}e-{value[2]}'):f}"
        if (value[1], len(value)) in ((FLOAT, 6), (DOUBLE, 10)):
            return _spell_float(value[2:], "<")
    return value.decode(errors="surrogateescape")


def _spell_float(value: bytes, byte_order: str) -> str:
    [number] = struct.unpack(byte_order + ("f" if len(value) == 4 else "d"), value)
    if math.isnan(number):
        return ""
    return repr(number if len(value) == 8 or number.is_integer() else float(f"{number:.7g}"))


def unpadded(text: str) -> str:
    text = text.strip(_PADDING)
    while len(text) > 1 and text[0] == text[-1] and text[0] in "\"'" and len(text) < 1024:
        text = text[1:-1].strip(_PADDING)
    return text


def plain(text: str) -> str:
    """The form in which values are compared: no case, padding, quotes or fraction of zero."""
    text = unicodedata.normalize("NFC", unpadded(text).translate(FROM_FULL_WIDTH).casefold())
    if _SCIENTIFIC.fullmatch(text):
        text = f"{Decimal(text).normalize():f}"
    whole = _ZERO_FRACTION.fullmatch(text)
    return whole[1] or whole[2] if whole else text


def number_of(value: bytes) -> Decimal | None:
    """Exactly as it is written. A binary float is the shortest decimal that would give it."""
    text = unpadded(text_of(value)).lower()
    if len(value) == 6 and value[:2] == bytes([NUMBER_MARK, FLOAT]):
        text = str(np.frombuffer(value[2:], "<f4")[0])
    if _DECIMAL_COMMA.fullmatch(text):
        text = text.replace(",", ".")
    return Decimal(text) if _NUMBER.fullmatch(text) else None


def is_unread_number(text: str) -> bool:
    """For a plain text that `number_of` does not read: whether a person would, as `1,200`."""
    return bool(_DRESSED_NUMBER.fullmatch(text))


def ranges_of(values: Iterable[str]) -> dict[str, Range]:
    """Those of an option's values that are comparisons or ranges, by their plain spelling."""
    return {plain(value): each for value in values if (each := parse_range(value))}


def cuts_of(ranges: Mapping[str, Range], named: Iterable[str]) -> list[Decimal]:
    """The numbers at which a meaning can change."""
    ends = [number for each in ranges.values() for number, _ in each if number.is_finite()]
    numbers = (number_of(text.encode(errors="replace")) for text in named)
    return ends + [number for number in numbers if number is not None]


def is_document(value: bytes) -> bool:
    return bool(_DOCUMENT.fullmatch(unpadded(text_of(value))))


def is_row(value: bytes) -> bool:
    return bool(_ROW.fullmatch(unpadded(text_of(value))))


def _from_java(value: bytes) -> str | None:
    """What Kafka's Boolean, Short, Integer, Long, Float and Double serializers wrote."""
    if value in (b"\0", b"\1") or (len(value) in (2, 4, 8) and value[0] == 0):
        return str(int.from_bytes(value))
    if len(value) in (4, 8) and value.startswith(b"\xff\xff"):
        return str(int.from_bytes(value, signed=True))
    return "1" if value in (struct.pack(">f", 1), struct.pack(">d", 1)) else None


def spellings_of(values: Iterable[str]) -> set[str]:
    spellings = {plain(value) for value in values}
    return spellings | {""} if "null" in spellings else spellings


class Outcomes:
    """A value that is named comes first, then the ranges of --ignore, then the others, then '*'.

    '*' never takes a whole record, which would make every record the same outcome.
    """

    def __init__(self, input_settings: InputSettings) -> None:
        self._meanings: dict[str, int | Reason] = {}
        if not input_settings.one:
            self._meanings = dict.fromkeys(ONES, 1) | dict.fromkeys(ZEROS, 0)
            # As in `pos.` and `Not detected.`
            self._meanings |= {f"{w}.": x for w, x in self._meanings.items() if not w.isdecimal()}
        given: dict[str, str] = {}
        for option, values, meaning in (
            ("--one", input_settings.one, 1),
            ("--zero", input_settings.zero, 0),
            ("--ignore", input_settings.ignore, Reason.IGNORED),
        ):
            for spelling in sorted(spellings_of(values)):
                if given.setdefault(spelling, option) != option:
                    raise UsageError(
                        f"{spelling!r} is given to both {given[spelling]} and {option}; "
                        "letter case, padding and quotes make no difference"
                    )
                self._meanings[spelling] = meaning
        self.has_star = ANY_OTHER in self._meanings
        self._other = self._meanings.pop(ANY_OTHER, Reason.UNKNOWN_OUTCOME)
        given.pop(ANY_OTHER, None)
        ones, zeros = ranges_of(input_settings.one), ranges_of(input_settings.zero)
        _refuse_overlap(ones, zeros)
        self._ranges = ranges_of(input_settings.ignore) | ones | zeros
        self.cuts = cuts_of(self._ranges, self._meanings) if self._ranges else []
        self.seen = ValuesSeen(given, self._ranges)
        # Whether '*' took a text that, as a bare value, would be a whole row.
        self.has_taken_rows = False

    def meaning(self, value: bytes) -> int | Reason:
        """1, 0, or why it is neither."""
        text = self._compared(value)
        if text in self._meanings:
            self.seen.note(text, text)
            return self._meanings[text]
        if text in ("", "null"):
            return self._meanings.get("", Reason.EMPTY_OUTCOME)
        if _UNREADABLE.search(text):
            return Reason.UNREADABLE_OUTCOME
        as_typed = _from_java(value) or unpadded(text_of(value))
        if self._ranges:
            number = number_of(as_typed.encode() if _from_java(value) else value)
            if number is not None:
                names = [name for name, each in self._ranges.items() if each.holds(number)]
                for name in names:
                    self.seen.note(name, as_typed)
                if names:
                    return self._meanings[names[0]]
            elif is_unread_number(text):
                self.seen.note_unread_number(as_typed)
                return Reason.UNKNOWN_OUTCOME
            elif self.has_star and not isinstance(self._other, Reason):
                self.seen.note_uncompared(as_typed)
        self.seen.note(text, as_typed)
        if is_document(value):
            return Reason.UNKNOWN_OUTCOME
        self.has_taken_rows |= self.has_star and is_row(value)
        return self._other

    def bare_meaning(self, value: bytes) -> int | Reason:
        """A field may hold a text with commas. As a record's whole value, that is a row."""
        is_named = self._compared(value) in self._meanings
        is_whole_row = not is_named and _from_java(value) is None and is_row(value)
        return Reason.UNKNOWN_OUTCOME if is_whole_row else 0

    def _compared(self, value: bytes) -> str:
        text = plain(_from_java(value) or text_of(value))
        if value in (b"\0", b"\1") and text not in self._meanings:
            return "true" if value[0] else "false"
        return text


def _refuse_overlap(ones: Mapping[str, Range], zeros: Mapping[str, Range]) -> None:
    for one, zero in product(ones, zeros):
        if ones[one].overlaps(zeros[zero]):
            raise UsageError(
                f"--one {one!r} and --zero {zero!r} overlap, so a number could be both: give '*' "
                "for all other values, or put double quotes around one that is only a text"
            )


def label_of(value: bytes) -> str | Reason | None:
    """As typed, less its padding and with accents composed; None where it is empty."""
    if len(value) > MAX_LABEL_BYTES:
        return Reason.LABEL_TOO_LONG
    return unicodedata.normalize("NFC", readable(value).strip(_PADDING)) or None


def readable(value: bytes) -> str:
    """Binary keys, such as serialised numbers and UUIDs, are spelled in hexadecimal."""
    text = text_of(value)
    return text if text.isprintable() or not _UNREADABLE.search(text) else f"0x{value.hex()}"
