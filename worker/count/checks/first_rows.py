"""What the fields that no option names say of the first rows: that some repeat others.

Without --id every row counts as new, so totals, reissues and corrections would count twice.
Naming the telling field in --by or --where says that its rows are meant to count.
"""

import re
import shlex
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence

from worker.config.input_settings import InputSettings
from worker.count.checks.doubt import Doubt, Weight
from worker.count.field_names import fields_of, find_field, folded, shortened
from worker.count.reasons import Reason, Verdicts
from worker.count.values import TOTAL_LABELS
from worker.kernels.arrays import Bools

FIRST_ROWS = 200
Row = Mapping[str, str]

_ID = re.compile(r"(specimen|sample|accession|case|test|result|event|record)( ?(id|no|number))?")
_ISSUE = re.compile(r"(issued?|as ?of|vintage|revision|revised|published|publication)( date)?")
_CODE = re.compile(r".*(id|code|no|number|region|site|fips|zip|year|month|week|day|age)")
_NUMBER = re.compile(r"[-+]?[\d.,]*%?|NA")
_REVISED = {"corrected", "amended", "revised", "withdrawn", "retracted", "superseded"}


def may_be_a_version(verdicts: Verdicts) -> Bools:
    """The rows to look at: those that count, and those that may take back one that did."""
    chosen: Bools = (verdicts == 0) | (verdicts == Reason.EMPTY_OUTCOME)
    return chosen


def first_row_doubts(rows: Sequence[Row], input_settings: InputSettings) -> Iterator[Doubt]:
    names = list(dict.fromkeys(name for row in rows for name in row))
    columns = {name: [row.get(name, "").strip() for row in rows] for name in names}
    named = {
        field: names[found[0]]
        for field in fields_of(input_settings)
        if (found := find_field(field, names))
    }
    unnamed = {name: values for name, values in columns.items() if name not in named.values()}
    if not input_settings.count_fields:
        yield from () if input_settings.id else _corrections(unnamed)
        return
    yield from _totals(unnamed)
    if named.keys() & set(input_settings.time_fields) and not input_settings.has_versions:
        tested = (condition.field for condition in input_settings.conditions)
        labels = (*input_settings.time_fields, *input_settings.label_fields, *tested)
        yield from _reissues(unnamed, [columns[named[each]] for each in labels if each in named])


def may_tell_as_number(name: str) -> bool:
    """Whether a column of numbers with this name is looked at, though no option names it."""
    return any(pattern.fullmatch(_words(name)) for pattern in (_ID, _ISSUE, _CODE))


def _words(name: str) -> str:
    return folded(re.sub("[_-]", " ", name.rpartition(".")[2]))


def _totals(columns: Mapping[str, list[str]]) -> Iterator[Doubt]:
    for name, values in columns.items():
        totals = [value for value in values if folded(value) in TOTAL_LABELS]
        if 0 < len(totals) < len(values):
            yield Doubt(
                f"totals in {name}",
                Weight.MISTAKE,
                f"rows with {totals[0]!r} in {name!r} would count the others twice: "
                f"add --by {shlex.quote(name)}, which sets them aside",
            )


def _reissues(columns: Mapping[str, list[str]], labels: list[list[str]]) -> Iterator[Doubt]:
    for name, issues in columns.items():
        if not (_ISSUE.fullmatch(_words(name)) and all(each[:1].isdigit() for each in issues)):
            continue
        # Other measurements change from issue to issue, as the counts do.
        labels = labels + [
            values
            for other, values in columns.items()
            if not _ISSUE.fullmatch(_words(other))
            and (_CODE.fullmatch(_words(other)) or not all(map(_NUMBER.fullmatch, values)))
        ]
        first_issues: dict[tuple[str, ...], str] = {}
        for issue, key in zip(issues, zip(*labels, strict=True), strict=True):
            if first_issues.setdefault(key, issue) != issue:
                yield Doubt(
                    f"reissues in {name}",
                    Weight.MISTAKE,
                    f"{shortened(key[0])!r} comes again with another {name!r}, and every issue "
                    f"would be added: give --version-by {shlex.quote(name)}, and --id with the "
                    "time and any other fields that tell one count from another",
                )
                return


def _corrections(columns: Mapping[str, list[str]]) -> Iterator[Doubt]:
    for name, ids in columns.items():
        if not (_ID.fullmatch(_words(name)) or _words(name) in ("id", "uuid")):
            continue
        rows_by_id = defaultdict(list)
        for row, each in enumerate(ids):
            if each:
                rows_by_id[each].append(row)
        repeated = {each: rows for each, rows in rows_by_id.items() if len(rows) > 1}
        # With few distinct values it is a kind of thing, such as `swab`, and no id.
        if not repeated or 3 * len(rows_by_id) < len(ids) or len(rows_by_id) < 3:
            continue
        for status, values in columns.items():
            for each, rows in repeated.items():
                states = dict.fromkeys(folded(values[row]) for row in rows)
                if len(states) > 1 and states.keys() & {"preliminary", *_REVISED}:
                    yield Doubt(
                        f"repeats in {name}",
                        Weight.MISTAKE,
                        f"{name} {shortened(each)!r} has several versions ({status} "
                        f"{shortened(', '.join(states))}), and every version would count: "
                        f"give --id {shlex.quote(name)}, and --withdrawn FIELD=VALUE for any that "
                        "takes a result back",
                    )
                    return
        yield Doubt(
            f"repeats in {name}",
            Weight.REMARK,
            f"{name} {shortened(next(iter(repeated)))!r} is repeated, and counts each time; "
            f"with --id {shlex.quote(name)} only the last would",
        )
