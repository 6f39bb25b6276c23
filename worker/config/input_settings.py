"""What is read from a record, and what it means. The same settings serve topics and files."""

import re
from itertools import chain
from typing import Annotated, get_args

from msgspec import Struct, structs

from worker.config.comparisons import Condition, conditions_of, parse_condition
from worker.config.options import Option, parse_flag, sorted_set
from worker.config.time.weeks import Weeks
from worker.errors import UsageError

KEY_FIELD = "@key"
THOUSANDS_MARKS = ",. '’_\xa0\u202f"
# Each one adds a tally for every record.
MOST_GROUPINGS = 32


def _parse_fields(text: str) -> list[str]:
    return [part.strip() for part in text.split(",")]


def _in_order(fields: list[str]) -> tuple[str, ...]:
    """So that equal settings compare equal."""
    return tuple(sorted(fields))


def parse_groupings(text: str) -> list[tuple[str, ...]]:
    """A plus joins two fields, but not at the end of a name, as in `CD4+`."""
    return [tuple(re.split(r"\s*\+\s*(?=[^+])", each)) for each in _parse_fields(text)]


class InputSettings(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """A group keeps those of its first record for good, but --each. Fields are named as options."""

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
    positives: Annotated[tuple[str, ...], Option(
        "positives", "FIELD",
        "The field with a record's count of ones. Give any two of --positives, --negatives and "
        "--total. Repeats add up.",
        gather=_in_order,
    )] = ()
    negatives: Annotated[tuple[str, ...], Option(
        "negatives", "FIELD", "The field with its count of zeros.", gather=_in_order,
    )] = ()
    total: Annotated[tuple[str, ...], Option(
        "total", "FIELD", "The field with its count of observations.", gather=_in_order,
    )] = ()
    thousands: Annotated[str | None, Option(
        "thousands", "CHAR", "The separator in counts such as 1,200, where the data cannot tell.",
    )] = None
    by: Annotated[tuple[str, ...], Option(
        "by", "FIELD[,FIELD]",
        "Keep a stream for each combination of these fields; @key is the record key.",
        _parse_fields, lambda lists: tuple(chain(*lists)),
    )] = ()
    each: Annotated[tuple[tuple[str, ...], ...], Option(
        "each", "FIELD[,FIELD]",
        "Keep streams for each of these fields on its own; psp+country is a pair.",
        parse_groupings, lambda lists: tuple(chain(*lists)),
    )] = ()
    time: Annotated[str | None, Option(
        "time", "FIELD[,FIELD]",
        "Event time, in one field or several, such as YEAR,WEEK or DATE,TIME. "
        "Default: the Kafka timestamp, or a file's row order.",
    )] = None
    time_format: Annotated[str | None, Option(
        "time-format", "FORMAT", "A strptime format, such as %d/%m/%Y.",
    )] = None
    timezone: Annotated[str, Option(
        "timezone", "ZONE", "The zone of times that name none. Default: UTC.",
    )] = "UTC"
    weeks: Annotated[Weeks | None, Option(
        "weeks", "iso|mmwr",
        "Which weeks are meant, in times and by --every: iso, from Monday, or mmwr, from Sunday. "
        "Default: iso.",
        str.lower,
    )] = None
    explode: Annotated[str | None, Option(
        "explode", "FIELD", "Each item of this list is a record. A dot is the whole record.",
    )] = None
    row_separator: Annotated[str | None, Option(
        "row-separator", "CHAR", "Between the cells of records that are CSV rows, or tab.",
        lambda text: "\t" if text in ("tab", "\\t") else text,
    )] = None
    id: Annotated[tuple[str, ...], Option(
        "id", "FIELD[,FIELD]",
        "Records with one id are versions of one observation, and only the newest counts.",
        _parse_fields, lambda lists: tuple(chain(*lists)),
    )] = ()
    version_by: Annotated[str | None, Option(
        "version-by", "FIELD",
        "The number or time that says which version is newest. Default: the last one written.",
    )] = None
    withdrawn: Annotated[tuple[tuple[str, str], ...], Option(
        "withdrawn", "FIELD=VALUE",
        "A version that matches takes its id back, as a tombstone does. Repeatable.",
        parse_condition, sorted_set,
    )] = ()
    cumulative: Annotated[bool, Option(
        "cumulative", None, "The counts are running totals for their stream.", parse_flag,
    )] = False
    # fmt: on

    @property
    def conditions(self) -> list[Condition]:
        return conditions_of(self.where)

    @property
    def withdrawals(self) -> list[Condition]:
        return conditions_of(self.withdrawn)

    @property
    def has_versions(self) -> bool:
        """Whether a record can revise what earlier ones counted."""
        return bool(self.id) or self.cumulative

    @property
    def count_fields(self) -> dict[str, tuple[str, ...]]:
        """By option, for the two that are given. Empty where outcomes are read."""
        named = {
            "--positives": self.positives,
            "--negatives": self.negatives,
            "--total": self.total,
        }
        return {option: fields for option, fields in named.items() if fields}

    @property
    def time_fields(self) -> tuple[str, ...]:
        """Records that have a field named all of `time`, commas included, are timed by that."""
        if self.time is None:
            return ()
        return tuple(_parse_fields(self.time)) if "," in self.time else (self.time,)

    @property
    def groupings(self) -> tuple[tuple[str, ...], ...]:
        """That of --by, then those of --each. One that comes again, in any order, is left out."""
        firsts: dict[frozenset[str], tuple[str, ...]] = {}
        for fields in filter(None, (self.by, *self.each)):
            firsts.setdefault(frozenset(fields), fields)
        return tuple(firsts.values())

    @property
    def label_fields(self) -> tuple[str, ...]:
        """The fields of all groupings, each once."""
        return tuple(dict.fromkeys(chain(*self.groupings)))

    def __post_init__(self) -> None:
        if bool(self.one) != bool(self.zero):
            raise UsageError("give --one and --zero together; '*' stands for every other value")
        self._check_counts()
        if self.explode is not None and (not self.explode or self.explode.startswith("@key")):
            raise UsageError("--explode names a list in the record's value")
        if self.row_separator not in (None, *"\t ,;:|~^"):
            raise UsageError("--row-separator is tab, a space, or one of , ; : | ~ ^")
        self._check_versions()
        if self.weeks not in (None, *get_args(Weeks)):
            raise UsageError(f"--weeks is {' or '.join(get_args(Weeks))}")
        if self.time_format is not None and self.time is None:
            raise UsageError("--time-format needs --time")
        if len(set(self.by)) != len(self.by) or "" in self.by:
            raise UsageError("--by needs each field once, with commas between them")
        if any(len(set(fields)) != len(fields) or "" in fields for fields in self.each):
            raise UsageError("--each takes fields with commas between them, and pairs such as a+b")
        if len(self.each) > MOST_GROUPINGS:
            raise UsageError(f"--each has more than the limit of {MOST_GROUPINGS} groupings")

    def _check_versions(self) -> None:
        if len(set(self.id)) != len(self.id) or "" in self.id:
            raise UsageError("--id needs each field once, with commas between them")
        if self.version_by is not None and not self.has_versions:
            raise UsageError("--version-by needs --id, to say which records are versions of one")
        if self.version_by in self.id:
            raise UsageError("--version-by cannot be part of --id: versions of one id share its id")
        if self.withdrawn and (self.cumulative or not self.id):
            raise UsageError("--withdrawn needs --id, and does not apply to --cumulative")
        if self.cumulative and not self.count_fields:
            raise UsageError("--cumulative needs two of --positives, --negatives and --total")
        if self.cumulative and self.id and not {*self.time_fields} <= {*self.id}:
            raise UsageError(
                "with --cumulative, --id names a running total and the time of its value, "
                f"so it must include {self.time}"
            )

    def _check_counts(self) -> None:
        for name in ("positives", "negatives", "total"):
            # In Python, one field needs no tuple.
            if isinstance(field := getattr(self, name), str):
                structs.force_setattr(self, name, (field,))
        options = list(self.count_fields)
        if len(options) not in (0, 2):
            raise UsageError("give two of --positives, --negatives and --total")
        if options and (self.outcome or self.one or self.ignore):
            raise UsageError(
                f"{' and '.join(options)} read counts, so --outcome, --one, --zero and --ignore "
                "do not apply"
            )
        for option, fields in self.count_fields.items():
            if len(set(fields)) != len(fields) or "" in fields:
                raise UsageError(f"{option} needs each field once")
        # `--positives a --total a --total b` is a of a + b.
        shared = set(self.positives) & set(self.negatives)
        if shared or (self.total and self.total in (self.positives, self.negatives)):
            raise UsageError(f"{' and '.join(options)} name the same field")
        if self.thousands is not None and not options:
            raise UsageError("--thousands is for the counts of --positives, --negatives or --total")
        if self.thousands not in (None, *THOUSANDS_MARKS):
            raise UsageError("--thousands is a comma, a point, a space or an apostrophe")
