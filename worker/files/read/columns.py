"""From the fields that options name to a table's columns."""

from collections.abc import Mapping

from worker.config.input_settings import InputSettings
from worker.count.field_names import (
    DEFAULT_OUTCOME,
    find_field,
    folded,
    listed,
    no_such_field,
    options_by_field,
)
from worker.errors import UsageError
from worker.files.read.batch import RowFile


def find_column(file: RowFile, option: str, wanted: str, ending: str = "") -> int:
    """By name, or by number from 1. `ending` follows the field in the option."""
    fields, found = file.fields, find_field(wanted, file.fields)
    if len(found) > 1:
        numbers = " or ".join(str(at + 1) for at in found)
        raise UsageError(f"several columns are named {wanted!r}: give {option} {numbers}")
    if found:
        return found[0]
    if wanted.isdecimal() and len(wanted) < 9 and 1 <= int(wanted) <= len(fields):
        return int(wanted) - 1
    if not any(fields):
        raise UsageError(
            f"{file.name} has no header, so no field {wanted!r}: give {option} a column's number, "
            f"1 to {len(fields)}, or add --header if its first row is one"
        )
    raise UsageError(f"in {file.name}, {no_such_field(option, wanted, fields, ending)}")


def is_plain_list(file: RowFile, input_settings: InputSettings) -> bool:
    """Each row is a bare value, as a topic's record can be."""
    return len(file.fields) == 1 and input_settings.outcome is None


def columns_of(file: RowFile, input_settings: InputSettings) -> dict[str, int]:
    """The column of each field that is read."""
    columns, endings, instead = {}, {}, {}
    for condition in input_settings.conditions:
        literal = condition.literal_field
        if literal is not None and find_field(literal, file.fields):
            columns[literal] = instead[condition.field] = find_column(file, "--where", literal)
        else:
            endings[condition.field] = condition.ending
    time = input_settings.time
    if time is not None and len(input_settings.time_fields) > 1 and find_field(time, file.fields):
        columns[time] = find_column(file, "--time", time)
        instead |= dict.fromkeys(input_settings.time_fields, columns[time])
    for field, option in options_by_field(input_settings).items():
        if option == "--time" and time in columns and field in instead:
            columns[field] = instead[field]
        elif field == DEFAULT_OUTCOME and is_plain_list(file, input_settings):
            columns[field] = 0
        elif option != "--where":
            columns[field] = find_column(file, option, field)
        elif field in endings:
            columns[field] = find_column(file, option, field, endings[field])
        else:
            columns[field] = instead[field]
    return columns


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
