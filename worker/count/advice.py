"""One line on why records cannot be read, and which option would fix it."""

import difflib
from collections.abc import Callable, Iterable, Mapping

from worker.config.input_settings import KEY_FIELD, InputSettings
from worker.count.reasons import MAX_COUNT, MAX_DEPTH, MAX_LABEL_BYTES, MAX_RECORD_BYTES, Reason
from worker.count.tallier import fields_of
from worker.count.values import count_of, label_of, text_of
from worker.terminal import printable

Sample = Mapping[str, bytes | None]

_MOST_FIELDS_SHOWN = 40
_NO_FIELD_AT_FAULT = {
    Reason.TOMBSTONE: "the records have no value: they are tombstones",
    Reason.IGNORED: "the outcomes are ones that --ignore passes over",
    Reason.TOO_LARGE: f"a record is larger than the limit of {MAX_RECORD_BYTES >> 20} MB",
    Reason.TOO_DEEP: f"a record is nested deeper than the limit of {MAX_DEPTH} levels",
    Reason.MALFORMED_JSON: "a record is not valid JSON: each must hold one whole object",
    Reason.MALFORMED_AVRO: "a record does not fit the Avro schema that it names: "
    "check that --schema-registry is the one its producer used",
    Reason.NOT_AN_OBJECT: "a record is a bare value or a list, so it has no fields: "
    "bare values are read without --outcome, --positives, --time and --where",
    Reason.NEEDS_REGISTRY: "the records are in the Schema Registry wire format: "
    "give --schema-registry URL",
    Reason.UNKNOWN_SCHEMA: "the registry does not have the schema that a record names: "
    "check that --schema-registry is the one its producer used",
    Reason.UNSUPPORTED_SCHEMA: "a record's schema is Protobuf, invalid or too large: "
    "Avro and JSON schemas can be read",
    Reason.REPEATED_FIELD: "a record has one of the named fields twice",
    Reason.NESTED_VALUE: "a named field holds an object or a list",
}
_COUNT_FAULTS = {
    Reason.MISSING_COUNT: "is empty",
    Reason.UNREADABLE_COUNT: "is not a count: write plain digits, with no thousands separator",
    Reason.NEGATIVE_COUNT: "is negative",
    Reason.FRACTIONAL_COUNT: "is not a whole number: name counts, not shares",
    Reason.COUNT_TOO_LARGE: f"is above the limit of {MAX_COUNT:,} for one record",
}


def advice(input_settings: InputSettings, reason: Reason, sample: Sample) -> str:
    """`sample` has all the fields of a record that got `reason`, nested ones by dotted path."""
    return printable(_advice(input_settings, reason, sample))


def _advice(input_settings: InputSettings, reason: Reason, sample: Sample) -> str:
    record = {_loose(name): value or b"" for name, value in sample.items()}
    record |= {name: value or b"" for name, value in sample.items()}
    first = fields_of(input_settings)[0]

    def value(field: str) -> bytes:
        return record.get(field, record.get(_loose(field), b""))

    def shown(field: str) -> str:
        return f"{_short(text_of(value(field)))!r}" + (f" in {field!r}" if field else "")

    def find(fields: Iterable[str], is_at_fault: Callable[[bytes], bool]) -> str:
        return next((field for field in fields if is_at_fault(value(field))), first)

    counts = {"--positives": input_settings.positives or "", "--total": input_settings.total or ""}
    named = {
        Reason.MISSING_OUTCOME: [("--outcome", first)],
        Reason.MISSING_COUNT: list(counts.items()),
        Reason.MISSING_TIME: [("--time", input_settings.time or "")],
        Reason.NO_WHERE_FIELD: [("--where", field) for field, _ in input_settings.where],
    }
    for option, field in named.get(reason, ()):
        if field == KEY_FIELD:
            return f"{option} names @key, but the record has no key"
        if _loose(field) not in record:
            return _no_such_field(option, field, list(sample))
    if reason is Reason.NESTED_VALUE:
        for field in fields_of(input_settings):
            if inner := [name for name in sample if _loose(name).startswith(f"{_loose(field)}.")]:
                return f"{field!r} holds an object: name a field in it, such as {inner[0]!r}"
    if reason in _COUNT_FAULTS:
        field = find(counts.values(), lambda text: count_of(text) is reason)
        return f"{shown(field)} {_COUNT_FAULTS[reason]}"
    outcome, time = shown(first), shown(input_settings.time or "")
    match reason:
        case Reason.UNKNOWN_OUTCOME:
            return (
                f"{outcome} is neither 1 nor 0: say what it means with --one and --zero, "
                "or skip it with --ignore"
            )
        case Reason.UNREADABLE_OUTCOME:
            return f"{outcome} is not UTF-8 text or a number in one of Java's serialised forms"
        case Reason.EMPTY_OUTCOME | Reason.MISSING_OUTCOME:
            return f"{first!r} is empty or null: give '' to --one, --zero or --ignore"
        case Reason.POSITIVES_ABOVE_TOTAL:
            total = shown(counts["--total"])
            return f"{outcome} is more than {total}: are --positives and --total swapped?"
        case Reason.MISSING_TIME:
            return (
                f"{input_settings.time!r} is empty or null: "
                "give --time a field that every record has"
            )
        case Reason.AMBIGUOUS_DATE:
            return (
                f"{time} could have the day or the month first: "
                "say which with --time-format, such as %d/%m/%Y or %m/%d/%Y"
            )
        case Reason.UNREADABLE_TIME if input_settings.time_format:
            return f"{time} does not fit --time-format {input_settings.time_format!r}"
        case Reason.UNREADABLE_TIME:
            return (
                f"{time} is not an RFC 3339 time, a date, an ISO week or an epoch: "
                "give --time-format, such as '%d %b %Y', or %s for seconds from 0"
            )
        case Reason.LABEL_TOO_LONG:
            field = find(input_settings.by, lambda text: label_of(text) is reason)
            field = field if field in input_settings.by else KEY_FIELD
            return f"a label in {field!r} is over {MAX_LABEL_BYTES} bytes: give --by another field"
        case Reason.FILTERED | Reason.NO_WHERE_FIELD:
            found = ", ".join(
                shown(field) for field in dict(input_settings.where) if field != KEY_FIELD
            )
            return "the records do not match --where" + (found and f": one has {found}")
    return _NO_FIELD_AT_FAULT[reason]


def _no_such_field(option: str, field: str, names: list[str]) -> str:
    listed = ", ".join(map(_short, names[:_MOST_FIELDS_SHOWN])) or "none"
    if len(names) > _MOST_FIELDS_SHOWN:
        listed += f" and {len(names) - _MOST_FIELDS_SHOWN} more"
    close = [name for name in names if _loose(name).endswith(f".{_loose(field)}")]
    # A change feed has each field before and after the change, and the later one is the news.
    close.sort(key=lambda name: "before." in name)
    close = close or difflib.get_close_matches(field, [_short(name) for name in names[:1000]], 1)
    fix = f"try {option} {close[0]}" if close else f"give one of them to {option}"
    return f"there is no field {field!r}; the fields are {listed}: {fix}"


def _loose(name: str) -> str:
    return name.strip().lower()


def _short(text: str) -> str:
    return text if len(text) <= 60 else f"{text[:59]}…"
