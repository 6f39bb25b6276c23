"""What is read from a record, and what it means. The same settings serve topics and files."""

from itertools import chain
from typing import Annotated

from msgspec import Struct

from worker.config.comparisons import Condition, conditions_of, parse_condition
from worker.config.options import Option, sorted_set
from worker.errors import UsageError

KEY_FIELD = "@key"


def _parse_fields(text: str) -> list[str]:
    return [part.strip() for part in text.split(",")]


class InputSettings(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """A group keeps those of its first record for good. Each field is named as its option."""

    # fmt: off
    outcome: Annotated[str | None, Option(
        "outcome", "FIELD",
        "The field with the outcome; dots reach into nested objects. "
        "Default: a bare value, or the field 'outcome'.",
    )] = None
    one: Annotated[tuple[str, ...], Option(
        "one", "VALUE",
        "A value that means 1, in place of the built-in spellings, "
        "or numbers such as '>300' or 500..599. Repeatable.",
        gather=sorted_set,
    )] = ()
    zero: Annotated[tuple[str, ...], Option(
        "zero", "VALUE", "A value that means 0. '*', here or in --one, is every other value.",
        gather=sorted_set,
    )] = ()
    ignore: Annotated[tuple[str, ...], Option(
        "ignore", "VALUE", "An outcome to skip. Repeatable.", gather=sorted_set,
    )] = ()
    where: Annotated[tuple[tuple[str, str], ...], Option(
        "where", "FIELD=VALUE",
        "Count only the records that match; also 'route!=/health' or 'ms>300'. Repeatable.",
        parse_condition, sorted_set,
    )] = ()
    positives: Annotated[str | None, Option(
        "positives", "FIELD", "The field with a record's count of ones.",
    )] = None
    total: Annotated[str | None, Option(
        "total", "FIELD", "The field with its count of observations.",
    )] = None
    by: Annotated[tuple[str, ...], Option(
        "by", "FIELD[,FIELD]",
        "Keep a stream for each combination of these fields; @key is the record key.",
        _parse_fields, lambda lists: tuple(chain(*lists)),
    )] = ()
    time: Annotated[str | None, Option(
        "time", "FIELD", "Event time. Default: the Kafka timestamp, or a file's row order.",
    )] = None
    time_format: Annotated[str | None, Option(
        "time-format", "FORMAT", "A strptime format, such as %d/%m/%Y.",
    )] = None
    timezone: Annotated[str, Option(
        "timezone", "ZONE", "The zone of times that name none. Default: UTC.",
    )] = "UTC"
    # fmt: on

    @property
    def conditions(self) -> list[Condition]:
        return conditions_of(self.where)

    def __post_init__(self) -> None:
        if bool(self.one) != bool(self.zero):
            raise UsageError("give --one and --zero together; '*' stands for every other value")
        if (self.positives is None) != (self.total is None):
            raise UsageError("give --positives and --total together")
        if self.total is not None and (self.outcome or self.one or self.ignore):
            raise UsageError(
                "--positives and --total read counts, so --outcome, --one, --zero and --ignore "
                "do not apply"
            )
        if self.time_format is not None and self.time is None:
            raise UsageError("--time-format needs --time")
        if len(set(self.by)) != len(self.by) or "" in self.by:
            raise UsageError("--by needs each field once, with commas between them")
