"""Values that an option names and no record has.

That alone is no mistake: a healthy feed has no failures. It is one where the records have what the
user evidently meant, such as `failed` for `faild`, or 503 for `5xx`.
"""

import difflib
import re
import shlex
from collections.abc import Collection, Iterator, Mapping
from fnmatch import fnmatchcase

from worker.config.comparisons import Condition, parse_range
from worker.count.checks.doubt import Doubt, Weight
from worker.count.field_names import shortened
from worker.count.reasons import Reason

_MOST_VALUES_KEPT = 1000
_MOST_VALUES_SHOWN = 8
_MOST_CHARS_KEPT = 80
_TYPO_LIKENESS = 0.8
_NUMBER = r"[-+]?\d+(?:\.\d+)?"
_DASHED_RANGE = re.compile(rf"({_NUMBER}) ?[-–] ?({_NUMBER})")
_OPERATORS = {"≥": ">=", "=>": ">=", "≤": "<=", "=<": "<="}


class ValuesSeen:
    """The distinct values of one field, in the form in which they are compared."""

    def __init__(self, named: Mapping[str, str], ranges: Collection[str]) -> None:
        """`named` has the option that names each value, and `ranges` those that are compared."""
        self._named, self._ranges = named, ranges
        self._unread_number: str | None = None
        self._uncompared: dict[str, None] = {}
        # With the first value that matched each.
        self._matched: dict[str, str] = {}
        # With each one's first spelling.
        self._others: dict[str, str] = {}

    def note(self, value: str, as_typed: str) -> None:
        if value in self._named:
            self._matched.setdefault(value, as_typed[:_MOST_CHARS_KEPT])
        elif len(self._others) < _MOST_VALUES_KEPT:
            self._others.setdefault(value[:_MOST_CHARS_KEPT], as_typed[:_MOST_CHARS_KEPT])

    def note_unread_number(self, as_typed: str) -> None:
        self._unread_number = self._unread_number or shortened(as_typed)

    def note_uncompared(self, as_typed: str) -> None:
        """A value that is no number, which '*' took."""
        if len(self._uncompared) <= _MOST_VALUES_SHOWN:
            self._uncompared[shortened(as_typed)] = None

    def outcome_doubts(self, field: str, has_star: bool) -> Iterator[Doubt]:
        yield from self._unread_number_doubts(field, Reason.UNKNOWN_OUTCOME)
        if self._uncompared:
            yield Doubt(
                "no numbers",
                Weight.REMARK,
                f"'*' takes values in {field!r} that are no numbers: {_shown([*self._uncompared])}"
                "; name any that mean something else in --one, --zero or --ignore",
            )
        if not self._others:
            return
        idle_options = {*self._named.values()} - {self._named[value] for value in self._matched}
        for value, option in self._unmatched():
            # Without '*', what a mistake leaves over is rejected, and so is seen.
            if (has_star or option in idle_options) and (fix := self._fix(value, option)):
                yield Doubt(
                    f"{option} {value}",
                    Weight.MISTAKE,
                    f"nothing matches {option} {value!r}; {self._listed(field)}: {fix}",
                )
        for option in sorted(idle_options - {"--ignore"}):
            yield Doubt(option, Weight.REMARK, f"nothing matches {option}; {self._listed(field)}")

    def condition_doubts(self, condition: Condition, has_passed: bool) -> Iterator[Doubt]:
        field, operator = condition.field, condition.operator
        yield from self._unread_number_doubts(field, Reason.FILTERED)
        if not (self._others or self._matched):
            return
        for value, _ in self._unmatched() if operator in ("=", "!=") else ():
            if fix := self._fix(value, "--where", field + operator):
                # Alternatives are often alike, as north and northern are.
                weight = Weight.REMARK if self._matched else Weight.MISTAKE
                option = f"--where {field}{operator}{value}"
                fault = f"nothing matches {option}"
                if operator == "!=":
                    fault = f"{option} leaves nothing out"
                yield Doubt(option, weight, f"{fault}; {self._listed(field)}: {fix}")
        if not has_passed:
            text = f"nothing matches --where {field}{condition.ending}; {self._listed(field)}"
            yield Doubt(f"--where {field}", Weight.NOTHING_YET, text)

    def _unread_number_doubts(self, field: str, reason: Reason) -> Iterator[Doubt]:
        if self._unread_number:
            yield Doubt(
                f"numbers in {field}",
                Weight.MISTAKE,
                f"{self._unread_number!r} in {field!r} cannot be compared, and leaving out such "
                "values would bias θ: write plain numbers, with no unit or thousands separator",
                reason,
            )

    def _unmatched(self) -> list[tuple[str, str]]:
        return [pair for pair in self._named.items() if pair[0] not in self._matched]

    def _listed(self, field: str) -> str:
        values = dict.fromkeys([*sorted(self._matched.values()), *self._others.values()])
        return f"the values seen in {field!r} are {_shown([*values])}"

    def _fix(self, value: str, option: str, prefix: str = "") -> str | None:
        """What to do, if the values seen show `value` to be a mistake."""
        others = list(self._others)
        one_by_one = f"values are matched as text, so name each with its own {option}"
        if value in self._ranges:
            return None
        if re.fullmatch(r"\d(xx|\*|\?\?)", value):
            has_codes = any(re.fullmatch(r"\d{3}", other) for other in others)
            return _try(option, prefix, f"{value[0]}00..{value[0]}99") if has_codes else None
        if _DASHED_RANGE.fullmatch(value) or re.match(r"=?[<>≤≥]=? ?[-+.\d]", value):
            has_numbers = any(re.fullmatch(_NUMBER, other) for other in others)
            return _as_comparison(value, option, prefix) if has_numbers else None
        patterns = [part.strip() for part in re.split("[,|]", value)]
        if any(fnmatchcase(other, each) for each in patterns for other in others if each != "*"):
            return one_by_one
        spellings = [other for other in others if not _is_other_word(value, other)]
        for near in difflib.get_close_matches(value, spellings, 1, _TYPO_LIKENESS):
            fix = _try(option, prefix, self._others[near])
            if option == "--where":
                return fix
            return f"{fix}, or name it in the option that it belongs to"
        return None


def _shown(values: list[str]) -> str:
    shown = ", ".join(repr(shortened(value)) for value in values[:_MOST_VALUES_SHOWN])
    return shown + (" and more" if len(values) > _MOST_VALUES_SHOWN else "")


def _try(option: str, prefix: str, value: str) -> str:
    return f"try {option} {shlex.quote(prefix + value)}"


def _as_comparison(value: str, option: str, prefix: str) -> str:
    """Advice for a text that was meant to compare numbers, and does not."""
    if ends := _DASHED_RANGE.fullmatch(value):
        return _try(option, prefix, "..".join(sorted(ends.groups(), key=float)))
    for written, operator in _OPERATORS.items():
        value = value.replace(written, operator)
    if not parse_range(value) or prefix.endswith("!="):
        return "numbers are compared by <, <=, > or >=, and a plain number with no unit"
    if prefix:
        # The `=` of `ms=>300` was meant as a part of the operator.
        return _try(option, prefix[:-1], f"{value[0]}={value[1:].lstrip('=')}")
    return _try(option, prefix, value)


def _is_other_word(first: str, second: str) -> bool:
    """Alike, but no slip of the hand: `valid` and `invalid`, or `e500` and `e404`."""
    shorter, longer = sorted((first, second), key=len)
    is_negation = longer.endswith(shorter) and len(longer) - len(shorter) > 1
    return is_negation or re.findall(r"\d+", first) != re.findall(r"\d+", second)
