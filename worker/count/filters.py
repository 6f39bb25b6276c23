"""Which records pass a condition of --where."""

from collections.abc import Iterator, Mapping

from worker.config.comparisons import Condition
from worker.count.checks.doubt import Doubt
from worker.count.checks.unmatched import ValuesSeen
from worker.count.reasons import Reason, Verdicts
from worker.count.stand_ins import StandIns
from worker.count.text_cache import TextCache
from worker.count.values import (
    cuts_of,
    is_unread_number,
    number_of,
    plain,
    ranges_of,
    readable,
    spellings_of,
    unpadded,
)
from worker.kernels.texts import MISSING, Texts


class Filter:
    def __init__(self, condition: Condition) -> None:
        self._condition = condition
        operator, values = condition.operator, condition.values
        self._compares = operator not in ("=", "!=")
        if self._compares:
            values = tuple(operator + value.strip() for value in values)
        self._named = spellings_of(values)
        # After `=`, a text such as `<5` is only that text.
        self._ranges = ranges_of(value for value in values if self._compares or ".." in value)
        self._seen = ValuesSeen(dict.fromkeys(sorted(self._named), "--where"), self._ranges)
        self.cuts = cuts_of(self._ranges, self._named) if self._ranges or operator == "!=" else []
        self._stand_ins = StandIns(self.cuts, reads_java=False)
        self._cache = TextCache(self._meaning, Reason.NO_WHERE_FIELD)
        self._has_passed = False
        self._literal = None
        if condition.literal_field is not None:
            self._literal = Filter(Condition(condition.literal_field, "=", condition.values))

    def apply(self, columns: Mapping[str, Texts], verdicts: Verdicts) -> None:
        """Gives a reason to each record that does not pass, if it has none."""
        literal_texts = columns.get(self._condition.literal_field or "") if self._literal else None
        if self._literal and literal_texts is not None:
            has_literal = literal_texts.lengths != MISSING
            if has_literal.any():
                for chosen, test in ((has_literal, self._literal), (~has_literal, self)):
                    some = verdicts[chosen]
                    test.apply({test.field: columns[test.field].take(chosen)}, some)
                    verdicts[chosen] = some
                return
        self._cache.read(self._stand_ins.put_in(columns[self.field]), verdicts)

    @property
    def field(self) -> str:
        return self._condition.field

    def doubts(self) -> Iterator[Doubt]:
        yield from self._seen.condition_doubts(self._condition, self._has_passed)
        if self._literal:
            yield from self._literal.doubts()

    def _meaning(self, value: bytes) -> int | Reason:
        as_typed = unpadded(readable(value))
        text = plain(as_typed)
        matches = {text} & self._named
        number = number_of(value) if self._ranges else None
        if number is not None:
            matches |= {name for name, each in self._ranges.items() if each.holds(number)}
        elif self._ranges and not matches and is_unread_number(text):
            self._seen.note_unread_number(as_typed)
        self._seen.note(min(matches, default=text), as_typed)
        if self._compares:
            passes = matches == self._named
        else:
            passes = bool(matches) == (self._condition.operator == "=")
        self._has_passed |= passes
        return 1 if passes else Reason.FILTERED
