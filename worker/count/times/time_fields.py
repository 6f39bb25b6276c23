"""A record's event time, from the field or fields that --time names.

Several fields are joined with spaces, and read as one. Their names say which holds what.
"""

import re
from collections.abc import Iterator, Mapping
from typing import get_args

import numpy as np

from worker.config.input_settings import InputSettings
from worker.count.checks.doubt import Doubt, Weight
from worker.count.field_names import folded
from worker.count.reasons import Verdicts
from worker.count.times.formats import is_pattern
from worker.count.times.iso_and_epoch import is_digit
from worker.count.times.shapes import Part
from worker.count.times.time_column import Times
from worker.kernels.arrays import Bytes, Int32s, Ints
from worker.kernels.byte_access import BLOCK_BYTES, byte_at, copy, index, inlined, item
from worker.kernels.jit import kernel
from worker.kernels.texts import MISSING, NULL, Texts

# In order of size. A name such as `week of year` holds the smallest part that it has.
_NAMES: dict[Part, str] = {
    "year": r"year|jahr|\b(yr|yyyy|y|ann[ée]e|a[nñ]n?o)\b",
    "quarter": r"quart|\b(qtr|q|trimestre)\b",
    "month": r"month|monat|\b(mon|mo|m|mois|mese?)\b",
    "week": r"week|woche|\b(wk|kw|w|sema[in]n?[ea]|settimana)\b",
    "day": r"\b(day|d|dd|tag|jour|d[ií]a)\b",
    "hour": r"\b(hours?|hr|hh?|stunde)\b",
    "minute": r"\b(minutes?|min)\b",
    "second": r"\b(seconds?|sec)\b",
}
# Longer parts are no times, and are cut so that joining them takes little room.
_MAX_PART_BYTES = 256
_SPACE, _DOT, _ZERO, _COLON, _DASH = b" .0:-"


def parts_of(input_settings: InputSettings) -> dict[str, Part | None]:
    """The fields in the order in which they are joined, and what each holds, if that is known."""
    parts = {field: _part_named(field) for field in input_settings.time_fields}
    if len(parts) == 1 or is_pattern(input_settings.time_format):
        return dict.fromkeys(parts)
    named = [part for part in parts.values() if part]
    if "year" in named and len(set(named)) == len(parts):
        return dict(sorted(parts.items(), key=lambda each: get_args(Part).index(each[1])))
    # Beside no year, `day` holds a whole date.
    return {
        field: None if part in ("year", "month", "day") else part for field, part in parts.items()
    }


def _part_named(field: str) -> Part | None:
    words = folded(re.sub(r"[_-]|(?<=[a-z])(?=[A-Z])", " ", field.rpartition(".")[2]))
    if re.search(r"\bdat(e|um)\b", words):
        return None
    found = [part for part, names in _NAMES.items() if re.search(names, words)]
    if re.search("week ?(based )?year", words):
        # The year that a week belongs to.
        return "year"
    return found[-1] if found else None


class TimeFields:
    def __init__(self, input_settings: InputSettings) -> None:
        self._name, self._parts = input_settings.time or "", parts_of(input_settings)
        self._weeks = input_settings.weeks
        parts = list(self._parts.values()) if len(self._parts) > 1 else []
        self._times = Times(input_settings.time_format, input_settings.timezone, self._weeks, parts)

    def read(self, columns: Mapping[str, Texts], verdicts: Verdicts) -> Ints:
        return self._times.read(self.texts(columns), verdicts)

    def texts(self, columns: Mapping[str, Texts]) -> Texts:
        if len(self._parts) == 1:
            return columns[self._name]
        joined, whole = _joined([columns[field] for field in self._parts]), columns.get(self._name)
        if whole is None or (lacks := whole.lengths == MISSING).all():
            return joined
        whole = whole.packed()
        return Texts(
            np.concatenate([joined.data, whole.data]),
            np.where(lacks, joined.starts, whole.starts + len(joined.data)),
            np.where(lacks, joined.lengths, whole.lengths),
        )

    def doubts(self) -> Iterator[Doubt]:
        yield from self._times.doubts(self._name)
        if "week" in self._parts.values() and self._weeks is None:
            text = (
                f"{self._name} is read as ISO weeks, which start on Monday: give --weeks mmwr "
                "if they are MMWR weeks, which start on Sunday"
            )
            yield Doubt("weeks", Weight.REMARK, text)


def rehearse_times(input_settings: InputSettings) -> None:
    """Compiles the kernels that these times may need, before a transaction has to wait for it."""
    if input_settings.time is not None:
        columns = dict.fromkeys(input_settings.time_fields, Texts.of([b"1"]))
        TimeFields(input_settings).read(columns, np.zeros(1, np.uint8))
        Times(None, "UTC").read(Texts.of([b"1 Mar 2026"]), np.zeros(1, np.uint8))


def _joined(parts: list[Texts]) -> Texts:
    """A record that lacks a part has no text."""
    # For the spaces, and for what `copy` may write past its span.
    spare_bytes = len(parts) + BLOCK_BYTES
    room = spare_bytes + sum(np.clip(part.lengths, 0, _MAX_PART_BYTES) for part in parts)
    ends = np.cumsum(room, dtype=np.int32)
    data = np.empty(ends[-1] if len(ends) else 0, np.uint8)
    starts, lengths = ends - room, np.zeros(len(ends), np.int32)
    for part in parts:
        _append(*part.read_only(), data, starts, lengths)
    return Texts(data, starts, lengths)


@inlined
def _telling_bytes(data: Bytes, start: int, length: int) -> int:
    """Less what a data frame adds: `.0` to a number, and midnight to a date."""
    is_date = length >= 19 and byte_at(data, start + 4) == _DASH
    at = start + 11 if is_date else start
    while not is_date and at < start + length and is_digit(byte_at(data, at)):
        at += 1
    kept = 10 if is_date else at - start
    if not is_date and (at == start + length or byte_at(data, at) != _DOT):
        return length
    at += not is_date
    while at < start + length:
        byte = byte_at(data, at)
        if byte != _ZERO and not (is_date and (byte == _COLON or byte == _DOT)):  # noqa: SIM109
            return length
        at += 1
    return kept


@kernel()
def _append(
    data: Bytes, starts: Int32s, lengths: Int32s,
    joined: Bytes, joined_starts: Int32s, joined_lengths: Int32s,
) -> None:  # fmt: skip
    for i in range(len(starts)):
        start, length, done = item(starts, i), item(lengths, i), item(joined_lengths, i)
        if done < 0:
            continue
        if length <= 0:
            joined_lengths[i] = length if length else NULL
            continue
        length = _telling_bytes(data, start, min(length, _MAX_PART_BYTES))
        at = item(joined_starts, i) + done
        if done:
            joined[index(at)], at = _SPACE, at + 1
        copy(data, start, length, joined, at)
        joined_lengths[i] = at + length - item(joined_starts, i)
