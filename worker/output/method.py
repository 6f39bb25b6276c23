"""What a reader must know to tell what the figures are of, in words."""

from collections.abc import Sequence

from worker.config.comparisons import Condition
from worker.config.input_settings import InputSettings
from worker.config.watch_settings import WatchSettings
from worker.terminal import printable


def scope(read: InputSettings) -> str:
    """`origin is “JFK”, and ms > 300`. Empty without --where."""
    return printable(", and ".join(map(_worded, read.conditions)))


def method(read: InputSettings, watch: WatchSettings | None) -> list[tuple[str, str]]:
    """Labels and texts."""
    terms = [("Only where", scope(read)), *_outcomes(read), *_records(read)]
    if watch is not None:
        if watch.sensitivity is not None and watch.specificity is not None:
            test = f"sensitivity {watch.sensitivity:g}, specificity {watch.specificity:g}"
            terms.append(("The test", test))
        limits = (("above", watch.above), ("below", watch.below))
        given = (f"{side} {limit:g}" for side, limit in limits if limit is not None)
        terms.append(("Thresholds", ", ".join(given)))
    return [(label, printable(text)) for label, text in terms if text]


def _outcomes(read: InputSettings) -> list[tuple[str, str]]:
    if read.count_fields:
        ones, zeros, total = map(" + ".join, (read.positives, read.negatives, read.total))
        out_of = total and f", out of {total}"
        sides = ("Ones", ones), ("Zeros", zeros)
        return [(label, fields + out_of) for label, fields in sides if fields]
    outcome = read.outcome or "the outcome"
    if read.one:
        one, zero = (_any_of(values, wildcard=True) for values in (read.one, read.zero))
    else:
        one, zero = "1, true, yes, positive or the like", ""
    terms = ("A 1", one), ("A 0", zero), ("Ignored", _any_of(read.ignore))
    return [(label, f"{outcome} is {values}") for label, values in terms if values]


def _records(read: InputSettings) -> list[tuple[str, str]]:
    newest = f"the highest {read.version_by}" if read.version_by else "the last one written"
    return [
        ("A record", f"each item of {read.explode}" if read.explode else ""),
        ("Versions", f"{newest} counts for each {', '.join(read.id)}" if read.id else ""),
        ("Withdrawn where", ", and ".join(map(_worded, read.withdrawals))),
        ("Counts", "are running totals" if read.cumulative else ""),
    ]


def _worded(condition: Condition) -> str:
    field, operator, values, _ = condition
    if operator in ("=", "!="):
        return f"{field} is {'not ' * (operator == '!=')}{_any_of(values)}"
    return ", and ".join(f"{field} {operator} {value.strip()}" for value in values)


def _any_of(values: Sequence[str], wildcard: bool = False) -> str:
    return " or ".join(
        "any other value" if wildcard and value == "*" else f"“{value}”" for value in values
    )
