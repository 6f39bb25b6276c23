"""A record's counts, from any two of its positives, negatives and total.

`1,200` and `1.200` are each twelve hundred in one country and a fraction in another. A record alone
cannot tell which, but --thousands does, and a file's column often can. Rejecting only those would
leave a θ of the small counts alone, so input with a separator that cannot be read is refused whole.
"""

import re
from collections.abc import Iterator, Mapping
from decimal import Decimal

import numpy as np

from worker.config.input_settings import THOUSANDS_MARKS, InputSettings
from worker.count.checks.doubt import Doubt, Weight
from worker.count.reasons import MAX_COUNT, Reason, Verdicts
from worker.count.text_cache import TextCache, undecided
from worker.count.values import FROM_FULL_WIDTH, NUMBER_MARK, text_of, unpadded
from worker.errors import ThetaError
from worker.kernels.arrays import Ints
from worker.kernels.texts import Texts

THOUSANDS_ADVICE = "name the thousands separator with --thousands, or write plain digits"

_MAX_OBSERVATIONS = 2**62
_NUMBER = re.compile(r"[+-]?\d{1,400}(\.\d{0,400})?(e[+-]?\d{1,3})?", re.ASCII)
# In threes, or in twos before the last three as in India; then any decimals, after another mark.
_GROUPED = re.compile(
    rf"(?P<whole>[1-9]\d{{0,2}}(?P<mark>[{THOUSANDS_MARKS}])(?:\d{{2,3}}(?P=mark)){{0,4}}\d{{3}})"
    r"(?:(?!(?P=mark))[.,](?P<decimals>\d+))?",
    re.ASCII,
)
_FRACTION = re.compile(r"\d+[.,]\d+", re.ASCII)
_DECIMAL_MARKS = ",."
# Some styles leave four digits ungrouped.
_ALWAYS_GROUPED = 10_000
# Bounds, runs of punctuation, and the words and codes of statistics offices and data frames.
_WITHHELD = re.compile(
    r"(<=?|≤|less than|fewer than|under) ?\d{1,3}\*?|\d ?(-|–|to) ?\d\d?|[-–—*.:…~^†‡?#]{1,4}"
    r"|[\[(]?(x{1,3}|[cdsuz]|n[./]?[adr]\.?|np|nan|none|nil|low)[\])]?|#n/a|<na>|\\n"
    r"|(data )?(suppressed|redacted|masked|withheld|confidential|missing|unknown|unavailable)"
    r"|not (available|applicable|reported)|no data"
)


def count_of(value: bytes, thousands: str | None = None) -> int | Reason:
    text = unpadded(text_of(value)).translate(FROM_FULL_WIDTH).lower()
    if text in ("", "null"):
        return Reason.MISSING_COUNT
    if value[0] != NUMBER_MARK:
        if thousands is None and ambiguous_mark(value):
            return Reason.UNREADABLE_COUNT
        text = _without_separators(text, thousands)
    if not _NUMBER.fullmatch(text):
        return Reason.SUPPRESSED_COUNT if _WITHHELD.fullmatch(text) else Reason.UNREADABLE_COUNT
    number = Decimal(text)
    if number < 0:
        return Reason.NEGATIVE_COUNT
    if number > MAX_COUNT:
        return Reason.COUNT_TOO_LARGE
    return int(number) if number == int(number) else Reason.FRACTIONAL_COUNT


def ambiguous_mark(value: bytes) -> str | None:
    """The comma or point of a count that could be thousands or a fraction."""
    grouped = _GROUPED.fullmatch(unpadded(text_of(value)).translate(FROM_FULL_WIDTH))
    if grouped is None or value[0] == NUMBER_MARK or grouped["decimals"]:
        return None
    mark = grouped["mark"]
    return mark if mark in _DECIMAL_MARKS and grouped[0].count(mark) == 1 else None


def _without_separators(text: str, thousands: str | None) -> str:
    """With a point for any decimal mark."""
    grouped = _GROUPED.fullmatch(text)
    if grouped and (ambiguous_mark(text.encode()) in (None, thousands)):
        return f"{grouped['whole'].replace(grouped['mark'], '')}.{grouped['decimals'] or ''}"
    return text.replace(",", ".") if thousands != "," and _FRACTION.fullmatch(text) else text


class _CountColumn:
    """Reads one field's counts, and keeps what they show of its separators."""

    def __init__(self, field: str, thousands: str | None, marks_to_try: str) -> None:
        """With `marks_to_try`, the caller must be able to take all back: see `Counts.doubts`."""
        self.field, self._thousands, self._marks_to_try = field, thousands, marks_to_try
        self.cache = TextCache(self._meaning, Reason.MISSING_COUNT)
        # An example of each mark that could be either.
        self.examples: dict[str, str] = {}
        # Marks that some count has twice, or before decimals.
        self.proven_marks: set[str] = set()
        self.has_plain = self.has_uneven_thousands = self.is_contradicted = False
        # A count that --thousands makes a fraction, and another separator would make whole.
        self.misfit: str | None = None

    def _meaning(self, value: bytes) -> int | Reason:
        count, text = count_of(value, self._thousands), unpadded(text_of(value))
        if mark := ambiguous_mark(value):
            if self._thousands:
                self.misfit = text if count is Reason.FRACTIONAL_COUNT else self.misfit
                return count
            self.examples.setdefault(mark, text)
            self.has_uneven_thousands |= not text.endswith("000")
            return count_of(value, mark) if mark in self._marks_to_try else count
        if text.isdecimal():
            self.has_plain = True
            self.is_contradicted |= count >= _ALWAYS_GROUPED
        elif _FRACTION.fullmatch(text):
            self.is_contradicted = True
        elif grouped := _GROUPED.fullmatch(text):
            self.proven_marks.add(grouped["mark"])
        return count


class Counts:
    def __init__(self, input_settings: InputSettings, table_separator: str | None) -> None:
        """`table_separator` is None for a topic, and empty for a file whose values have types."""
        self._input_settings, self._table_separator = input_settings, table_separator
        # Among typed values, 1.200 may be a number that was spelled out.
        self._marks_to_try = {None: "", "": ","}.get(table_separator, _DECIMAL_MARKS)
        self._columns = {
            field: _CountColumn(field, input_settings.thousands, self._marks_to_try)
            for fields in input_settings.count_fields.values()
            for field in fields
        }
        self._has_excess = False
        self._observations = 0.0
        # Of the records with a suppressed or missing count: how many there were, how many of them
        # still gave their total, and its sum.
        self._withheld = self._withheld_with_total = self._withheld_observations = 0

    def read(self, columns: Mapping[str, Texts], verdicts: Verdicts) -> tuple[Ints, Ints]:
        """Each record's ones, and its total."""
        settings = self._input_settings
        counts, reasons = {}, {}
        for field, column in self._columns.items():
            reasons[field] = verdicts.copy()
            counts[field] = column.cache.read(undecided(columns[field], verdicts), reasons[field])
        for each in reasons.values():
            if each.any():
                np.copyto(verdicts, each, where=verdicts == 0)
        ones, zeros, totals = (
            _sum([counts[field] for field in fields], len(verdicts))
            for fields in (settings.positives, settings.negatives, settings.total)
        )
        if not settings.total:
            totals = ones + zeros
        elif not settings.positives:
            ones = totals - zeros
        if verdicts.any():
            self._note_withheld(verdicts, totals, [reasons[field] for field in settings.total])
        in_excess = ((ones > totals) | (ones < 0)) & (verdicts == 0)
        if in_excess.any():
            verdicts[in_excess], self._has_excess = Reason.POSITIVES_ABOVE_TOTAL, True
        self._observations += totals.sum(where=verdicts == 0, dtype=np.float64)
        if self._observations > _MAX_OBSERVATIONS:
            option, fields = list(settings.count_fields.items())[-1]
            raise ThetaError(
                f"the counts in {', '.join(map(repr, fields))} add up to more than 2^62, "
                f"which cannot be kept exactly: check that {option} names a count "
                "and not a running sum"
            )
        return ones, totals

    def doubts(self) -> Iterator[Doubt]:
        yield from self._separator_doubts()
        if self._withheld:
            yield Doubt("suppressed counts", Weight.REMARK, self._on_withheld())

    def _note_withheld(self, verdicts: Verdicts, totals: Ints, of_total: list[Verdicts]) -> None:
        withheld = (verdicts == Reason.SUPPRESSED_COUNT) | (verdicts == Reason.MISSING_COUNT)
        self._withheld += int(withheld.sum())
        if of_total:
            known = totals[withheld & ~np.any(of_total, axis=0)]
            self._withheld_with_total += len(known)
            self._withheld_observations += int(known.sum())

    def _on_withheld(self) -> str:
        noun = "record" if self._table_separator is None else "row"
        count, unknown = self._withheld, self._withheld - self._withheld_with_total
        text = (
            f"set aside {count:,} {noun}{'s' * (count != 1)} with a suppressed or missing count, "
        )
        if unknown == count:
            text += "and no total to say how many observations that is"
        else:
            lost = self._withheld_observations
            whole = lost + int(self._observations)
            text += (
                f"which took {'at least ' * bool(unknown)}{lost:,} of {whole:,} observations "
                f"({lost / max(whole, 1):.1%})"
            )
            text += f"; in {unknown:,} the total is unknown too" * bool(unknown)
        return f"{text}. θ is that of the rest"

    def _separator_doubts(self) -> Iterator[Doubt]:
        columns, separator = self._columns.values(), self._table_separator
        marks = {mark for column in columns for mark in column.examples}
        proven = {mark for column in columns for mark in column.proven_marks}
        has_plain = any(column.has_plain for column in columns)
        for column in columns:
            if column.misfit:
                yield Doubt(
                    "thousands",
                    Weight.MISTAKE,
                    f"{column.misfit!r} in {column.field!r} is a fraction with --thousands "
                    f"{self._input_settings.thousands!r}: check the separator",
                    Reason.FRACTIONAL_COUNT,
                )
            for mark, example in column.examples.items():
                # Where commas separate cells, they are not the decimal mark.
                is_told = mark == separator or mark in proven or column.has_plain
                is_told |= has_plain and column.has_uneven_thousands
                is_clear = len(marks | proven) == 1 and not column.is_contradicted
                is_clear &= mark == separator or not self._has_excess
                shown = f"{example!r} in {column.field!r}"
                if not (mark in self._marks_to_try and is_told and is_clear):
                    yield Doubt(
                        "thousands",
                        Weight.MISTAKE,
                        f"{shown} could be thousands or a fraction, and leaving out such counts "
                        f"would bias θ: {THOUSANDS_ADVICE}",
                        Reason.UNREADABLE_COUNT,
                    )
                elif mark != separator:
                    yield Doubt("thousands", Weight.REMARK, f"{shown} is read as thousands")


def _sum(parts: list[Ints], size: int) -> Ints:
    return sum(parts[1:], parts[0]) if parts else np.zeros(size, np.int64)
