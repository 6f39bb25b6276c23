"""What a field's text means as an outcome, a condition or a label.

These are the only rules for values, whatever form they arrived in. They run once for each distinct
text, not for each record. An empty text is a null, since a CSV cannot tell them apart.
"""

import math
import re
import struct
import unicodedata
from collections.abc import Iterable
from decimal import Decimal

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

_PADDING = " \t\r\n\xa0\ufeff"
_ZERO_FRACTION = re.compile(r"(-?\d+)\.0+|(-?\d+),00?")
# As printf and spreadsheets write it. Without the sign it may as well be a code, such as 1e5.
_SCIENTIFIC = re.compile(r"-?\d(\.\d{1,20})?e[+-]\d\d", re.ASCII)
_UNREADABLE = re.compile("[\x00-\x08\x0e-\x1a\x1c-\x1f\udc80-\udcff]")
# JSON, which may have been put in a string more than once.
_DOCUMENT = re.compile(r"""(\\*")*(\[\s*)*\{\s*\\*["'].*""", re.DOTALL)
# Cells, name=value pairs, lines or XML. A decimal comma is none of these.
_ROW = re.compile(r"(?!-?\d+,\d+\Z)(.*[,;|\t\n].*|.*\w=[^=\s].*|<\w.*>)", re.DOTALL)


def text_of(value: bytes) -> str:
    """Bytes that are not UTF-8 come out as lone surrogates."""
    if len(value) > 3 and value[0] == NUMBER_MARK:
        if value[1] == DECIMAL and len(value) <= 64:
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
    text = unicodedata.normalize("NFC", unpadded(text).casefold())
    if _SCIENTIFIC.fullmatch(text):
        text = f"{Decimal(text).normalize():f}"
    whole = _ZERO_FRACTION.fullmatch(text)
    return whole[1] or whole[2] if whole else text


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


def _spellings(values: Iterable[str]) -> set[str]:
    spellings = {plain(value) for value in values}
    return spellings | {""} if "null" in spellings else spellings


class Outcomes:
    """'*' never takes a whole record, which would make every record the same outcome."""

    def __init__(self, input_settings: InputSettings) -> None:
        self._meanings: dict[str, int | Reason] = {}
        if not input_settings.one:
            self._meanings = dict.fromkeys(ONES, 1) | dict.fromkeys(ZEROS, 0)
        given: dict[str, str] = {}
        for option, values, meaning in (
            ("--one", input_settings.one, 1),
            ("--zero", input_settings.zero, 0),
            ("--ignore", input_settings.ignore, Reason.IGNORED),
        ):
            for spelling in sorted(_spellings(values)):
                if given.setdefault(spelling, option) != option:
                    raise UsageError(
                        f"{spelling!r} is given to both {given[spelling]} and {option}; "
                        "letter case, padding and quotes make no difference"
                    )
                self._meanings[spelling] = meaning
        self.has_star = ANY_OTHER in self._meanings
        self._other = self._meanings.pop(ANY_OTHER, Reason.UNKNOWN_OUTCOME)
        given.pop(ANY_OTHER, None)
        self.seen = ValuesSeen(given)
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
        self.seen.note(text, _from_java(value) or unpadded(text_of(value)))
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


class Condition:
    """The values that --where allows in one field."""

    def __init__(self, values: Iterable[str]) -> None:
        self._allowed = _spellings(values)
        self.seen = ValuesSeen(dict.fromkeys(sorted(self._allowed), "--where"))

    def meaning(self, value: bytes) -> int | Reason:
        text = plain(_readable(value))
        self.seen.note(text, unpadded(_readable(value)))
        return 1 if text in self._allowed else Reason.FILTERED


def label_of(value: bytes) -> str | Reason | None:
    """As typed, less its padding and with accents composed; None where it is empty."""
    if len(value) > MAX_LABEL_BYTES:
        return Reason.LABEL_TOO_LONG
    return unicodedata.normalize("NFC", _readable(value).strip(_PADDING)) or None


def _readable(value: bytes) -> str:
    """Binary keys, such as serialised numbers and UUIDs, are spelled in hexadecimal."""
    text = text_of(value)
    return text if text.isprintable() or not _UNREADABLE.search(text) else f"0x{value.hex()}"
