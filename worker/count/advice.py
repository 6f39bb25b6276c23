"""One line on why records cannot be read, and which option would fix it."""

import shlex
from collections.abc import Callable, Iterable, Mapping
from itertools import chain
from typing import NamedTuple

from worker.config.input_settings import KEY_FIELD, InputSettings
from worker.count.counts import THOUSANDS_ADVICE, ambiguous_mark, count_of
from worker.count.field_names import (
    KEY_PREFIX,
    fields_of,
    find_field,
    folded,
    no_such_field,
    shortened,
)
from worker.count.reasons import MAX_COUNT, MAX_DEPTH, MAX_INPUT_BYTES, MAX_LABEL_BYTES, Reason
from worker.count.times.formats import formats_for, parse_time
from worker.count.times.time_fields import parts_of
from worker.count.times.week_texts import find_week
from worker.count.values import (
    TOTAL_LABELS,
    is_document,
    is_row,
    label_of,
    readable,
    text_of,
    unpadded,
)
from worker.terminal import printable


class Sample(NamedTuple):
    """One record."""

    # By dotted path. None where its schema has the field, but its value is not known.
    fields: Mapping[str, bytes | None]
    # Its whole value, if it has no fields.
    bare: bytes | None = None

    def has(self, field: str) -> bool:
        return bool(find_field(field, list(self.fields)))

    def value(self, field: str) -> bytes | None:
        names = list(self.fields)
        found = find_field(field, names)
        return self.fields[names[found[0]]] if found else None

    def shown(self, field: str) -> str:
        return f"{shortened(text_of(self.value(field) or b''))!r} in {field!r}"


_AS_OBJECTS = "write each record as one JSON object"
_NO_FIELD_AT_FAULT = {
    Reason.TOMBSTONE: "the records have no value: they are tombstones",
    Reason.EMPTY_LIST: "the lists that --explode names are empty",
    Reason.WITHDRAWN: "the records withdraw their ids",
    Reason.MISSING_ID: "a record's --id is empty or null, so it cannot be told from others",
    Reason.ROUNDED_ID: "an id such as 1.23457E+11 has lost digits in a spreadsheet, and would be "
    "merged with others: save that column as text",
    Reason.MISSING_VERSION: "a record's --version-by is empty or null",
    Reason.UNREADABLE_VERSION: "a record's --version-by is neither a number nor a time: "
    "leave the option out if the last record of an id is its newest",
    Reason.IGNORED: "the outcomes are ones that --ignore passes over",
    Reason.TOO_LARGE: f"a record is larger than the limit of {MAX_INPUT_BYTES >> 20} MB",
    Reason.TOO_DEEP: f"a record is nested deeper than the limit of {MAX_DEPTH} levels",
    Reason.MALFORMED_JSON: "a record is not valid JSON: each must hold one whole object",
    Reason.MALFORMED_AVRO: "a record does not fit the Avro schema that it names: "
    "check that --schema-registry is the one its producer used",
    Reason.MALFORMED_PROTOBUF: "a record does not fit its Protobuf message: "
    "check --proto-message, or that --schema-registry is the one its producer used",
    Reason.MALFORMED_ROW: "a record is not one CSV row: it has a stray quote, or several lines",
    Reason.AMBIGUOUS_ROW: "a row could be split at more than one separator: give --row-separator",
    Reason.NOT_AN_OBJECT: "a record is a bare value, so it has no fields: "
    "bare values are read without --outcome, --positives, --time and --where, "
    "and Protobuf with --proto FILE --proto-message NAME",
    Reason.NEEDS_REGISTRY: "the records are in the Schema Registry wire format: "
    "give --schema-registry URL",
    Reason.UNKNOWN_SCHEMA: "the registry does not have the schema that a record names: "
    "check that --schema-registry is the one its producer used",
    Reason.UNSUPPORTED_SCHEMA: "a record's schema is invalid or too large, "
    "or a named field in it has a type that cannot be read",
    Reason.SCHEMA_IN_HEADER: "a record names its schema in a header: give --schema-registry URL, "
    "which for Apicurio's headers has /apis/ccompat/ in it. Azure's are not read",
    Reason.REPEATED_FIELD: "a record has one of the named fields twice",
    Reason.NESTED_VALUE: "a named field holds an object or a list",
}
_COUNT_FAULTS = {
    Reason.MISSING_COUNT: "is empty",
    Reason.SUPPRESSED_COUNT: "marks a count that is suppressed or missing",
    Reason.UNREADABLE_COUNT: "is not a count",
    Reason.NEGATIVE_COUNT: "is negative",
    Reason.FRACTIONAL_COUNT: "is not a whole number: name counts, not shares",
    Reason.COUNT_TOO_LARGE: f"is above the limit of {MAX_COUNT:,} for one record",
}


def advice(input_settings: InputSettings, reason: Reason, sample: Sample) -> str:
    """`sample` is a record that got `reason`."""
    return printable(
        _on_form(input_settings, reason, sample)
        or _on_absent_field(input_settings, reason, sample)
        or _on_value(input_settings, reason, sample)
        or _NO_FIELD_AT_FAULT[reason]
    )


def absent_field_advice(option: str, field: str, sample: Sample, ending: str = "") -> str:
    """Why a record lacks a field. `ending` follows the field in the option."""
    if field == KEY_FIELD:
        return f"{option} names @key, but the record has no key"
    if field.startswith(KEY_PREFIX) and not any(n.startswith(KEY_PREFIX) for n in sample.fields):
        return f"{option} names {field}, but the record's key has no fields; @key is all of it"
    steps = field.split(".")
    for parent in (".".join(steps[:count]) for count in range(len(steps) - 1, 0, -1)):
        value = sample.value(parent)
        # A schema names the fields in an object even where the object is null.
        if value == b"" or sample.has(field):
            is_delete = parent.rpartition(".")[2] == "after"
            return f"{parent!r} is null, so there is no {field!r}" + (
                "; that is a change feed's delete, which takes its row back with --id"
                if is_delete
                else ""
            )
        if value is not None and value.startswith(b"["):
            return f"{parent!r} holds a list, which dots do not reach into: {_exploding(parent)}"
    if sample.has(field):
        return f"a record has no value for {field!r}"
    for name, value in sample.fields.items():
        if value and value.startswith(b"[{") and f'"{field}":'.encode() in value:
            return f"{field!r} is in the items of the list {name!r}: {_exploding(name)}"
    return no_such_field(option, field, list(sample.fields), ending)


def _exploding(field: str) -> str:
    return f"give --explode {shlex.quote(field)} to count each item"


def _on_form(input_settings: InputSettings, reason: Reason, sample: Sample) -> str | None:
    """For a whole record where one value should be."""
    if reason not in (Reason.NOT_AN_OBJECT, Reason.UNKNOWN_OUTCOME):
        return None
    if sample.bare is None:
        outcome = fields_of(input_settings)[0]
        if is_document(sample.value(outcome) or b""):
            return f"{outcome!r} holds JSON: name a field in it, as in {outcome}.FIELD"
        return None
    if readable(sample.bare) != text_of(sample.bare):
        return None
    shown = repr(shortened(text_of(sample.bare)))
    if sample.bare.lstrip().startswith(b"["):
        return f"{shown} is a list: {_exploding('.')}"
    if is_document(sample.bare):
        return f"{shown} looks like JSON, but is not valid: {_AS_OBJECTS}"
    if is_row(sample.bare):
        return f"{shown} is a whole row: name its cells by number, as in --outcome 3"
    return None


def _on_absent_field(input_settings: InputSettings, reason: Reason, sample: Sample) -> str | None:
    named: dict[Reason, list[tuple[str, str | None, str]]] = {
        Reason.MISSING_OUTCOME: [("--outcome", fields_of(input_settings)[0], "")],
        Reason.MISSING_COUNT: [
            (option, field, "")
            for option, fields in input_settings.count_fields.items()
            for field in fields
        ],
        Reason.MISSING_TIME: [("--time", field, "") for field in input_settings.time_fields],
        Reason.MISSING_ID: [("--id", field, "") for field in input_settings.id],
        Reason.MISSING_VERSION: [("--version-by", input_settings.version_by, "")],
        Reason.NO_WHERE_FIELD: [
            ("--where", each.field, each.ending) for each in input_settings.conditions
        ],
    }
    for option, field, ending in named.get(reason, ()):
        if field and sample.value(field) is None:
            return absent_field_advice(option, field, sample, ending)
    if reason is Reason.NESTED_VALUE:
        for field in fields_of(input_settings):
            inner = [name for name in sample.fields if folded(name).startswith(f"{folded(field)}.")]
            if inner:
                return f"{field!r} holds an object: name a field in it, such as {inner[0]!r}"
    return None


def _on_value(input_settings: InputSettings, reason: Reason, sample: Sample) -> str | None:
    first = fields_of(input_settings)[0]

    def find(fields: Iterable[str | None], is_at_fault: Callable[[bytes], bool]) -> str | None:
        return next((f for f in fields if f and is_at_fault(sample.value(f) or b"")), None)

    if reason in _COUNT_FAULTS:
        counts = chain(*input_settings.count_fields.values())
        field = find(counts, lambda value: count_of(value, input_settings.thousands) is reason)
        has_separator = ambiguous_mark(sample.value(field or first) or b"")
        fix = f": {THOUSANDS_ADVICE}" if has_separator and not input_settings.thousands else ""
        return f"{sample.shown(field or first)} {_COUNT_FAULTS[reason]}{fix}"
    match reason:
        case Reason.UNKNOWN_OUTCOME:
            return (
                f"{sample.shown(first)} is neither 1 nor 0: say what it means with --one and "
                "--zero, or skip it with --ignore"
            )
        case Reason.UNREADABLE_OUTCOME:
            return (
                f"{sample.shown(first)} is not UTF-8 text or a number in one of Java's "
                "serialised forms; for Protobuf, give --proto FILE --proto-message NAME"
            )
        case Reason.EMPTY_OUTCOME | Reason.MISSING_OUTCOME:
            return f"{first!r} is empty or null: give '' to --one, --zero or --ignore"
        case Reason.POSITIVES_ABOVE_TOTAL:
            option = "--negatives" if input_settings.negatives else "--positives"
            part = " plus ".join(map(sample.shown, input_settings.count_fields.get(option, ())))
            whole = " plus ".join(map(sample.shown, input_settings.total))
            return f"{part} is more than {whole}: are {option} and --total swapped?"
        case Reason.MISSING_TIME:
            return (
                f"{input_settings.time!r} is empty or null: "
                "give --time a field that every record has"
            )
        case Reason.AMBIGUOUS_DATE | Reason.UNREADABLE_TIME:
            return _on_time(input_settings, reason, sample)
        case Reason.LABEL_TOO_LONG:
            labelled = find(input_settings.label_fields, lambda value: label_of(value) is reason)
            field = labelled or KEY_FIELD
            return f"a label in {field!r} is over {MAX_LABEL_BYTES} bytes: group by another field"
        case Reason.TOTALS_ROW:
            label = find(
                input_settings.label_fields, lambda value: folded(text_of(value)) in TOTAL_LABELS
            )
            return (
                f"{sample.shown(label) if label else 'its label'} marks a total, which would "
                "count the other rows twice; it counts only where --where names it"
            )
        case Reason.FILTERED | Reason.NO_WHERE_FIELD:
            tested = dict.fromkeys(each.field for each in input_settings.conditions)
            fields = [field for field in tested if field != KEY_FIELD and sample.has(field)]
            found = ", ".join(map(sample.shown, fields))
            return "the records do not match --where" + (found and f": one has {found}")
    return None


def _on_time(input_settings: InputSettings, reason: Reason, sample: Sample) -> str:
    field = input_settings.time or ""
    fields = [field] if sample.value(field) is not None else parts_of(input_settings)
    text = " ".join(unpadded(text_of(sample.value(each) or b"")) for each in fields)
    if input_settings.time_format:
        fault = f"does not fit --time-format {input_settings.time_format!r}"
    elif reason is Reason.AMBIGUOUS_DATE:
        fault = "is not read by a guess"
    else:
        fault = "is not an RFC 3339 time, a date, a week or an epoch"
    readings = [
        f"--time-format {shlex.quote(each)} for {parse_time(text, each):%Y-%m-%d}"
        for each in formats_for(text)
    ]
    if readings:
        fix = f"give {', or '.join(readings)}"
    elif find_week(text, takes_bare="week" in parts_of(input_settings).values()):
        fix = "its year has no such week, by the weeks that --weeks names"
    elif text.replace(".", "", 1).isdecimal():
        fix = "give --time-format epoch-days if it counts days, or %s if it counts seconds"
    else:
        fix = "give its strptime format to --time-format"
    return f"{shortened(text)!r} in {field!r} {fault}: {fix}"
