"""From the fields that options name to a table's columns."""

import difflib
import shlex
from collections.abc import Mapping, Sequence

from worker.config.input_settings import InputSettings
from worker.count.tallier import DEFAULT_OUTCOME
from worker.errors import UsageError
from worker.files.read.batch import RowFile
from worker.files.read.dialect import folded

FIELDS_SHOWN = 40


def find_column(file: RowFile, option: str, wanted: str) -> int:
    """By exact name, by name whatever its case and padding, or by number from 1."""
    fields = file.fields
    for spelling in (str, folded):
        found = [at for at, field in enumerate(fields) if spelling(field) == spelling(wanted)]
        if len(found) > 1:
            numbers = " or ".join(str(at + 1) for at in found)
            raise UsageError(f"several columns are named {wanted!r}: give {option} {numbers}")
        if found:
            return found[0]
    if wanted.isdecimal() and len(wanted) < 9 and 1 <= int(wanted) <= len(fields):
        return int(wanted) - 1
    # A file with nothing in it has no rows, whatever is asked of them.
    if not fields:
        return 0
    if not any(fields):
        raise UsageError(
            f"{file.name} has no header, so no field {wanted!r}: give {option} a column's number, "
            f"1 to {len(fields)}, or add --header if its first row is one"
        )
    spellings = {folded(name): name for name in fields if len(name) <= 60}
    close = [
        spellings[near] for near in difflib.get_close_matches(folded(wanted), spellings, 1, 0.7)
    ]
    raise UsageError(
        f"{file.name} has no field {wanted!r}; the fields are {listed(fields)}: "
        + (f"try {option} {shlex.quote(close[0])}" if close else f"give one of them to {option}")
    )


def column_of(file: RowFile, input_settings: InputSettings, field: str) -> int:
    if field == DEFAULT_OUTCOME and input_settings.outcome is None and len(file.fields) == 1:
        return 0
    named: dict[str, list[str | None]] = {
        "--positives": [input_settings.positives],
        "--total": [input_settings.total],
        "--time": [input_settings.time],
        "--by": [*input_settings.by],
        "--where": [name for name, _ in input_settings.where],
    }
    option = next((option for option, fields in named.items() if field in fields), "--outcome")
    return find_column(file, option, field)


def header_note(file: RowFile, columns: Mapping[str, int]) -> list[str]:
    """Where no field was found by its name, nothing has confirmed that the header is one."""
    if not file.header_line or any(
        folded(file.fields[at]) == folded(f) for f, at in columns.items()
    ):
        return []
    return [
        f"line {file.header_line} is read as the header ({listed(file.fields)}); "
        "add --no-header if it is a row"
    ]


def listed(fields: Sequence[str]) -> str:
    names = [field[:60] or str(at) for at, field in enumerate(fields[:FIELDS_SHOWN], 1)]
    more = len(fields) - len(names)
    return ", ".join(names) + (f" and {more:,} more" if more else "")
