"""What is to be read from a value, whatever its form."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from enum import Enum, auto
from functools import cached_property
from typing import NamedTuple

from worker.count.field_names import folded

# What --explode calls a record that is itself a list.
WHOLE_RECORD = "."
# The field of a list's item that is no object.
ITSELF = "\0"
# A set of paths is the bits of a signed 64-bit number.
_MOST_PATHS = 62


class Role(Enum):
    """Why a path is read."""

    FIELD = auto()
    # Its items are the records.
    LIST = auto()
    # Only as a text: it may have JSON in it, with the rest of a longer path.
    PARENT = auto()


class Want(NamedTuple):
    """A path on its way through a schema."""

    field: int
    # What is left of it; None once all of it has matched.
    rest: str | None
    is_loose: bool = False
    role: Role = Role.FIELD

    def into(self, key: str) -> "Want | None":
        if self.rest is None:
            return None
        step, rest = self.rest[: len(key)], self.rest[len(key) :]
        if folded(step) != folded(key) or rest[:1] not in ("", "."):
            return None
        return self._replace(rest=rest[1:] if rest else None, is_loose=self.is_loose or step != key)


def into(wants: Iterable[Want], key: str) -> list[Want]:
    return [inner for want in wants if (inner := want.into(key))]


def arrived(wants: Iterable[Want], *roles: Role) -> list[Want]:
    """Those that want the value that they have come to; with `roles`, only for one of these."""
    return [want for want in wants if want.rest is None and (not roles or want.role in roles)]


def masks(wants: Iterable[Want]) -> tuple[int, int]:
    """A bit for each that has arrived, and for those of them that matched inexactly."""
    here = arrived(wants)
    return sum({1 << want.field for want in here}), sum({w.is_loose << w.field for w in here})


def map_keys(wants: Iterable[Want]) -> list[str]:
    """The keys that would take a path further. A key may be several steps of it."""
    return sorted({key for w in wants if w.rest is not None for key in (*_parents(w.rest), w.rest)})


@dataclass(frozen=True)
class Wanted:
    fields: tuple[str, ...]
    # Whether a bare value is the first field, of a record that lacks the others.
    takes_bare: bool = False
    explode: str | None = None
    # Whether a value that holds several records may give a row for each.
    splits: bool = True
    # The fields of --time.
    times: frozenset[str] = frozenset()
    # The one of them, if any, that is never looked at as a text.
    packed_times: frozenset[str] = frozenset()
    # Those that options treat as numbers, so that no envelope makes dates of them.
    numbers: frozenset[str] = frozenset()
    # Those that are given as JSON text where they hold an object or a list.
    as_json: frozenset[str] = frozenset()
    row_separator: str | None = None
    # Whether a path may go on in JSON that a string holds.
    looks_in_strings: bool = True

    @property
    def list_path(self) -> str | None:
        return None if self.explode == WHOLE_RECORD else self.explode

    @cached_property
    def roles(self) -> dict[str, Role]:
        """All the paths that a decoder reads, in the order of its columns."""
        roles = dict.fromkeys(self.fields, Role.FIELD)
        if self.list_path:
            roles[self.list_path] = Role.LIST
        for parent in self.parents:
            if len(roles) < _MOST_PATHS:
                roles.setdefault(parent, Role.PARENT)
        return roles

    @cached_property
    def parents(self) -> list[str]:
        paths = (*self.fields, self.list_path or "") if self.looks_in_strings else ()
        return sorted({each for path in paths for each in _parents(path)} - {"", self.explode})

    def places_of(self, paths: Iterable[str | None]) -> list[int]:
        chosen = set(paths)
        return [place for place, path in enumerate(self.roles) if path in chosen]

    def are_packed(self, wants: Iterable[Want]) -> bool:
        """Whether all that have arrived take an instant as its milliseconds."""
        return {want.field for want in arrived(wants)} <= set(self.places_of(self.packed_times))

    def wants(self, is_plain: bool) -> list[Want]:
        """At the root of a schema. `is_plain` says that it is one value, with no fields."""
        if is_plain and self.takes_bare:
            return [Want(0, None)]
        return [Want(at, path, role=role) for at, (path, role) in enumerate(self.roles.items())]

    def inside(self, parent: str) -> "Wanted":
        """For the JSON in a string at `parent`."""

        def rests(paths: Iterable[str | None]) -> tuple[str, ...]:
            start = f"{parent}."
            return tuple({p[len(start) :]: 0 for p in paths if p and p.startswith(start)})

        return Wanted(
            rests((*self.fields, self.list_path)),
            splits=False,
            times=frozenset(rests(self.times)),
            as_json=frozenset(rests((*self.as_json, self.list_path))),
        )

    def name_in_item(self, field: str) -> str:
        """A field of an item may be named with the list's path before it, or without."""
        return ITSELF if field == self.explode else field.removeprefix(f"{self.explode}.")

    @cached_property
    def of_items(self) -> "Wanted":
        if self.explode == WHOLE_RECORD:
            return replace(self, explode=None)
        return Wanted(
            tuple(dict.fromkeys([ITSELF, *map(self.name_in_item, self.fields)])),
            takes_bare=True,
            times=frozenset(map(self.name_in_item, self.times)),
        )


def _parents(path: str) -> list[str]:
    return [path[:at] for at, letter in enumerate(path) if letter == "."]
