"""How a field of the settings is written by a user, and how written values become settings.

A field annotated with an `Option` is all it takes: the command line and the environment are
derived from it. An option only reads text. What a value may be is checked by the settings
themselves, so that settings made in Python meet the same checks.
"""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar, get_args

from msgspec import Struct

from worker.errors import UsageError

Settings = TypeVar("Settings", bound=Struct)


@dataclass(frozen=True)
class Option:
    # The long name, without its dashes.
    name: str
    # What stands for the value in help. None makes a flag.
    metavar: str | None
    help: str
    parse: Callable[[str], Any] = str
    # Makes the field of a repeatable option's values. None refuses a second value.
    gather: Callable[[list[Any]], Any] | None = None
    letter: str | None = None

    def read(self, texts: Sequence[str]) -> Any:
        if self.gather is None and len(texts) > 1:
            raise UsageError(given_twice(f"--{self.name}"))
        try:
            values = [self.parse(text) for text in texts]
        except UsageError as error:
            raise UsageError(f"--{self.name}: {error}") from None
        return self.gather(values) if self.gather else values[0]


def given_twice(option: str) -> str:
    return f"{option} takes one value, but is given more than once"


def options_of(kind: type[Struct]) -> list[Option]:
    """In the order of the fields, with those of the settings nested in it."""
    options = []
    for part in _parts(kind).values():
        options += [part] if isinstance(part, Option) else options_of(part)
    return options


def read_settings(kind: type[Settings], given: Mapping[str, Sequence[str]]) -> Settings:
    """`given` has the texts of each option, by its long name. Raises UsageError."""
    values = {}
    for field, part in _parts(kind).items():
        if not isinstance(part, Option):
            values[field] = read_settings(part, given)
        elif texts := given.get(part.name):
            values[field] = part.read(texts)
    return kind(**values)


def _parts(kind: type[Struct]) -> dict[str, Option | type[Struct]]:
    parts: dict[str, Option | type[Struct]] = {}
    for field, annotation in kind.__annotations__.items():
        if options := [each for each in get_args(annotation) if isinstance(each, Option)]:
            parts[field] = options[0]
        elif isinstance(annotation, type) and issubclass(annotation, Struct):
            parts[field] = annotation
    return parts


def parse_share(text: str) -> float:
    try:
        share = float(text[:-1]) / 100 if text.endswith("%") else float(text)
    except ValueError:
        share = -1
    if not 0 <= share <= 1:
        raise UsageError(f"{text!r} is not a share between 0 and 1, such as 0.05 or 5%")
    return share


def parse_whole_number(text: str) -> int:
    if not re.fullmatch(r"\s*[+-]?\d(_?\d){0,17}\s*", text):
        raise UsageError(f"{text!r} is not a whole number")
    return int(text)


def parse_flag(text: str) -> bool:
    return text == "true"


def sorted_set(values: list[Any]) -> tuple[Any, ...]:
    """For repeats whose order means nothing, so that equal settings compare equal."""
    return tuple(sorted(set(values)))
