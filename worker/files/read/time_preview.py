"""What a file's times show before it is counted: whether its dates have the day or month first.

A record cannot tell, but one day above the 12th anywhere in a file does.
"""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from datetime import date, timedelta
from itertools import chain

import numpy as np
from msgspec.structs import replace

from worker.config.input_settings import InputSettings
from worker.count.times.formats import DAY_FIRST, MONTH_FIRST, checked_format, fits, is_pattern
from worker.count.times.time_fields import TimeFields
from worker.count.values import text_of, unpadded
from worker.errors import UsageError
from worker.files.read.batch import RowFile
from worker.files.read.columns import columns_of
from worker.kernels.texts import Texts, TextTable

_FIRST_ROWS = 200
# Of `13. 02. 2026`.
_MAX_DATE_BYTES = 12
_YEAR_LAST = re.compile(r"(\d\d?)([-/.]) ?(\d\d?)\2 ?(\d{4}|\d\d)\b", re.ASCII)
_YEAR_FIRST = re.compile(r"\d{4}-\d\d-\d\d\b")
# Against so many dates, one in the other order is a slip, and only its row is rejected.
_OUTWEIGHS_A_SLIP = 10


def with_time_format_shown(file: RowFile, input_settings: InputSettings) -> InputSettings:
    """The settings to count the file with. A choice is added to its notes."""
    time_format = input_settings.time_format
    is_typed = file.unit == "row"
    if input_settings.time is None or not (time_format is None or is_typed):
        return input_settings
    columns = _time_columns(file, input_settings)
    first = next(columns, Texts.of([]))
    texts = [unpadded(text_of(each)) for each in first.to_list() if each]
    if time_format is None and any(map(_YEAR_LAST.match, texts)):
        return replace(input_settings, time_format=_order_in(chain([first], columns), file))
    are_dates = bool(texts) and all(map(_YEAR_FIRST.match, texts))
    pattern = checked_format(time_format) if time_format and is_pattern(time_format) else None
    if are_dates and pattern and not any(fits(text, pattern) for text in texts):
        file.notes.append(f"{input_settings.time!r} holds dates, which need no --time-format")
        return replace(input_settings, time_format=None)
    return input_settings


def _time_columns(file: RowFile, input_settings: InputSettings) -> Iterator[Texts]:
    """The first rows' times, and then the others', a batch at a time."""
    fields = TimeFields(input_settings)
    if file.is_json:
        from worker.decode.records import RecordReader

        records, columns = RecordReader(input_settings), {"": 0}
    else:
        found = columns_of(file, input_settings)
        named = (input_settings.time, *input_settings.time_fields)
        columns = {field: at for field, at in found.items() if field in named}
    places, parts = sorted(set(columns.values())), [slice(_FIRST_ROWS), slice(_FIRST_ROWS, None)]
    for batch in file.preview(places):
        cells = batch.sound_cells()
        for part in (part for part in parts if len(cells[0].starts[part])):
            texts = {field: cells[places.index(at)].take(part) for field, at in columns.items()}
            if file.is_json:
                texts = records.read(Texts.missing(texts[""].size), texts[""]).columns
            yield fields.texts(texts)


def _order_in(columns: Iterable[Texts], file: RowFile) -> str | None:
    """None where the dates fit both orders, or may begin with the year as 26/03/02 may."""
    beginnings = TextTable()
    # By order: the dates that fit no other.
    telling: dict[str, set[str]] = defaultdict(set)
    may_be_year_first = True
    for number, column in enumerate(columns):
        known = len(beginnings)
        beginnings.intern(column._replace(lengths=np.minimum(column.lengths, _MAX_DATE_BYTES)))
        for text in beginnings.texts().take(slice(known, None)).to_list():
            if found := _YEAR_LAST.match(text_of(text).lstrip()):
                first, _, second, last = found.groups()
                may_be_year_first &= _may_be_year_first(first, second, last)
                if min(int(first), int(second)) <= 12 < max(int(first), int(second)) <= 31:
                    telling[DAY_FIRST if int(first) > 12 else MONTH_FIRST].add(found[0])
        # The first rows alone might hold a slip and nothing against it.
        if number and not may_be_year_first and sum(map(len, telling.values())) > 2:
            break
    if not telling or may_be_year_first:
        return None
    order, *others = sorted(telling, key=lambda each: -len(telling[each]))
    example = min(telling[order])
    for other in others:
        if len(telling[other]) > 1 or len(telling[order]) < _OUTWEIGHS_A_SLIP:
            raise UsageError(
                f"{file.name} has dates with the day first and dates with the month first, such as "
                f"{example!r} and {min(telling[other])!r}: write all in one form"
            )
    file.notes.append(f"dates are read with the {order.replace('-', ' ')}, as {example!r} shows")
    return order


def _may_be_year_first(year: str, month: str, day: str) -> bool:
    if not len(year) == len(month) == len(day) == 2:
        return False
    try:
        return date(2000 + int(year), int(month), int(day)) < date.today() + timedelta(days=366)
    except ValueError:
        return False
