"""Values that an option names and no record has.

That alone is no mistake: a healthy feed has no failures. It is one where the records have what the
user evidently meant, such as `failed` for `faild`, or 503 for `>=500`.
"""

import difflib
import re
import shlex
from collections.abc import Iterator, Mapping
from fnmatch import fnmatchcase

from worker.count.checks.doubt import Doubt, Weight
from worker.count.field_names import shortened

_MOST_VALUES_KEPT = 1000
_MOST_VALUES_SHOWN = 8
_MOST_CHARS_KEPT = 80
_TYPO_LIKENESS = 0.8
_NUMBER = r"[-+]?\d+(\.\d+)?"
_COMPARISON = re.compile(rf"[<>≤≥]=? ?{_NUMBER}|{_NUMBER}(\.\.|-){_NUMBER}")


class ValuesSeen:
    """The distinct values of one field, in the form in which they are compared."""

    def __init__(self, named: Mapping[str, str]) -> None:
        """`named` has the option that names each value."""
        self._named = named
        self._matched: set[str] = set()
        # With each one's first spelling.
        self._others: dict[str, str] = {}

    def note(self, value: str, as_typed: str) -> None:
        if value in self._named:
            self._matched.add(value)
        elif len(self._others) < _MOST_VALUES_KEPT:
            self._others.setdefault(value[:_MOST_CHARS_KEPT], as_typed[:_MOST_CHARS_KEPT])

    def outcome_doubts(self, field: str, has_star: bool) -> Iterator[Doubt]:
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

    def condition_doubts(self, field: str) -> Iterator[Doubt]:
        if not self._others:
            return
        for value, _ in self._unmatched():
            text = f"nothing matches --where {field}={value}; {self._listed(field)}"
            if fix := self._fix(value, "--where", f"{field}="):
                # Alternatives are often alike, as north and northern are.
                weight = Weight.REMARK if self._matched else Weight.MISTAKE
                yield Doubt(f"--where {field}={value}", weight, f"{text}: {fix}")
            elif not self._matched:
                yield Doubt(f"--where {field}", Weight.NOTHING_YET, text)

    def _unmatched(self) -> list[tuple[str, str]]:
        return [pair for pair in self._named.items() if pair[0] not in self._matched]

    def _listed(self, field: str) -> str:
        values = [*sorted(self._matched), *self._others.values()]
        shown = ", ".join(repr(shortened(value)) for value in values[:_MOST_VALUES_SHOWN])
        more = " and more" if len(values) > _MOST_VALUES_SHOWN else ""
        return f"the values seen in {field!r} are {shown}{more}"

    def _fix(self, value: str, option: str, prefix: str = "") -> str | None:
        """What to do, if the values seen show `value` to be a mistake."""
        others = list(self._others)
        one_by_one = f"values are matched as text, so name each with its own {option}"
        if _COMPARISON.fullmatch(value):
            has_numbers = any(re.fullmatch(_NUMBER, other) for other in others)
            return f"numbers are not compared; {one_by_one}" if has_numbers else None
        if re.fullmatch(r"\d(xx|\*|\?\?)", value):
            has_codes = any(re.fullmatch(r"\d{3}", other) for other in others)
            return one_by_one if has_codes else None
        patterns = [part.strip() for part in re.split("[,|]", value)]
        if any(fnmatchcase(other, each) for each in patterns for other in others if each != "*"):
            return one_by_one
        spellings = [other for other in others if not _is_other_word(value, other)]
        for near in difflib.get_close_matches(value, spellings, 1, _TYPO_LIKENESS):
            fix = f"try {option} {shlex.quote(prefix + self._others[near])}"
            if option == "--where":
                return fix
            return f"{fix}, or name it in the option that it belongs to"
        return None


def _is_other_word(first: str, second: str) -> bool:
    """Alike, but no slip of the hand: `valid` and `invalid`, or `e500` and `e404`."""
    shorter, longer = sorted((first, second), key=len)
    is_negation = longer.endswith(shorter) and len(longer) - len(shorter) > 1
    return is_negation or re.findall(r"\d+", first) != re.findall(r"\d+", second)
