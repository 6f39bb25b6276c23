"""How comparisons, ranges and the conditions of --where are written."""

import re
from collections.abc import Iterable
from decimal import Decimal
from typing import NamedTuple

from worker.errors import UsageError

_BOUND = r"[-+]?(?:\d+(?:\.\d+)?|\.\d+)(?:[eE][-+]?\d{1,3})?"
_COMPARISON = re.compile(rf"([<>]=?)\s*({_BOUND})", re.ASCII)
_RANGE = re.compile(rf"({_BOUND})\s*\.\.\s*({_BOUND})", re.ASCII)
_STRICT_CONDITION = re.compile(rf"([^<>]*[^<>\s])\s*([<>])\s*({_BOUND})", re.ASCII)
_INFINITY = Decimal("Infinity")
_JUST_BELOW, _AT, _JUST_ABOVE = -1, 0, 1


class Range(NamedTuple):
    """Each end is a number, and the side of that number on which the range ends."""

    low: tuple[Decimal, int] = -_INFINITY, _AT
    high: tuple[Decimal, int] = _INFINITY, _AT

    def holds(self, number: Decimal) -> bool:
        return self.low <= (number, _AT) <= self.high

    def overlaps(self, other: "Range") -> bool:
        return max(self.low, other.low) <= min(self.high, other.high)


def parse_range(text: str) -> Range | None:
    """The numbers that `>=500` or `500..599` stands for. None for any other text."""
    if comparison := _COMPARISON.fullmatch(text.strip()):
        operator, bound = comparison[1], Decimal(comparison[2])
        if operator.startswith(">"):
            return Range(low=(bound, _AT if operator == ">=" else _JUST_ABOVE))
        return Range(high=(bound, _AT if operator == "<=" else _JUST_BELOW))
    if ends := _RANGE.fullmatch(text.strip()):
        low, high = Decimal(ends[1]), Decimal(ends[2])
        if low > high:
            raise UsageError(f"the range {text!r} is empty: write {ends[2]}..{ends[1]}")
        return Range((low, _AT), (high, _AT))
    return None


class Condition(NamedTuple):
    """All that --where asks of one field with one operator."""

    field: str
    operator: str
    values: tuple[str, ...]
    # `a!=b` also reads as "the field `a!` is b", and means that where there is such a field.
    literal_field: str | None = None

    @property
    def ending(self) -> str:
        """What follows the field in the option."""
        return self.operator + self.values[-1]


def parse_condition(text: str) -> tuple[str, str]:
    """As a group stores it: the texts around the first `=`, or else no field and the whole."""
    field, equals, value = text.partition("=")
    if field.strip() and equals:
        return field.strip(), value
    if not equals and (strict := _STRICT_CONDITION.fullmatch(text.strip())):
        return "", "".join(strict.groups())
    raise UsageError(
        f"{text!r} is not FIELD=VALUE, FIELD!=VALUE or a comparison with a number, "
        "such as 'ms>300', which a shell needs in quotes"
    )


def spell_condition(name: str, value: str) -> str:
    """What `parse_condition` was given."""
    return f"{name}={value}" if name else value


def conditions_of(where: Iterable[tuple[str, str]]) -> list[Condition]:
    """`where` has what `parse_condition` gave."""
    conditions = []
    values_by_name: dict[str, tuple[str, ...]] = {}
    for name, value in where:
        if name:
            values_by_name[name] = (*values_by_name.get(name, ()), value)
        elif strict := _STRICT_CONDITION.fullmatch(value):
            conditions.append(Condition(strict[1], strict[2], (strict[3],)))
        else:
            raise UsageError(f"--where: {value!r} is not a comparison with a number")
    for name, values in values_by_name.items():
        field, operator = name[:-1].strip(), f"{name[-1]}="
        compares = all(_COMPARISON.fullmatch(operator + value.strip()) for value in values)
        if field and (operator == "!=" or compares):
            conditions.append(Condition(field, operator, values, name))
        else:
            conditions.append(Condition(name, "=", values))
    return conditions
