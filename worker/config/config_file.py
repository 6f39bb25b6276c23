"""theta.toml: options under their long names, and a [monitor.NAME] table for each monitor.

This turns the file into the texts that a command line would have given. What they mean is left to
the options, so a new option needs nothing here.
"""

import difflib
import os
import re
import tomllib
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass
from datetime import date, time
from pathlib import Path
from typing import Any, NamedTuple

from worker.config.small_files import read_small_file
from worker.errors import UsageError

MAX_FILE_BYTES = 1 << 20
# One process has one of each, however many monitors it runs.
PROCESS_KEYS = ("listen", "log-level")

# No dots, so that one monitor's default group cannot be the name of another's topic.
_MONITOR_NAME = re.compile(r"[A-Za-z0-9_-]{1,100}")
_VARIABLE = re.compile(r"\$(\$?)\{(?:([A-Za-z_]\w*)\})?", re.ASCII)


class Entry(NamedTuple):
    # Such as "theta.toml: monitor.payments.window".
    place: str
    value: Any

    def texts(self) -> list[str]:
        """One for each repeat, with ${NAME} taken from the environment. Raises UsageError."""
        if isinstance(self.value, dict):
            return [_expanded(pair) for pair in _pairs(self.value)]
        items = self.value if isinstance(self.value, list) else [self.value]
        return [_expanded(_text(item)) for item in items]


@dataclass(frozen=True)
class Section:
    """One monitor's options: those at the top of the file, overlaid with its own."""

    path: Path
    # Empty in a file that has no [monitor.NAME].
    name: str
    entries: Mapping[str, Entry]

    @property
    def place(self) -> str:
        return f"{self.path}: monitor.{self.name}" if self.name else str(self.path)


def read_sections(path: Path, keys: Collection[str]) -> list[Section]:
    """In the file's order. Raises UsageError, also for a key that is not among `keys`."""
    document = _parse(path)
    tables = document.pop("monitor", {})
    shared = _entries(f"{path}: ", document, [*keys, "monitor"])
    if not isinstance(tables, dict):
        raise UsageError(f"{path}: write each monitor as a table with a name: [monitor.NAME]")
    sections = []
    for name, table in tables.items():
        if not isinstance(table, dict):
            raise UsageError(f"{path}: monitor.{name} must be a table: write [monitor.NAME]")
        if not _MONITOR_NAME.fullmatch(name):
            raise UsageError(
                f"{path}: {name!r} cannot name a monitor: use up to 100 letters, digits, _ and -"
            )
        prefix = f"{path}: monitor.{name}."
        if misplaced := [key for key in table if key in PROCESS_KEYS]:
            raise UsageError(
                f"{prefix}{misplaced[0]} is for the whole process: put it above the first table"
            )
        # Named for the monitor alone, so that adding another never changes it.
        group = {"group": Entry(f"{prefix}group", f"theta.{name}")}
        sections.append(Section(path, name, group | shared | _entries(prefix, table, keys)))
    return sections or [Section(path, "", shared)]


def choose(sections: list[Section], names: Collection[str]) -> list[Section]:
    """Those that --monitor names, or else all."""
    path, known = sections[0].path, [section.name for section in sections if section.name]
    for name in names:
        if name not in known:
            hint = f"the nearest is {nearest(name, known)}" if known else "it has no [monitor.NAME]"
            raise UsageError(f"{path} has no monitor {name!r}; {hint}")
    return [section for section in sections if section.name in names or not names]


def nearest(word: str, known: Collection[str]) -> str:
    return difflib.get_close_matches(word.lower()[:100], known, n=1, cutoff=0)[0]


def _parse(path: Path) -> dict[str, Any]:
    content = read_small_file(path, MAX_FILE_BYTES)
    try:
        # A float stays as it was written, since comparisons are exact in decimal.
        return tomllib.loads(content.decode("utf-8-sig"), parse_float=lambda s: s.replace("_", ""))
    except UnicodeDecodeError:
        raise UsageError(f"{path} is not UTF-8 text; save it as that") from None
    except tomllib.TOMLDecodeError as error:
        is_bare = str(error).startswith(("Invalid value", "Expected newline", "Unclosed array"))
        hint = '; text needs quotes, as in window = "5m"' if is_bare else ""
        if "\xa0".encode() in content:
            hint = "; it has a no-break space, which TOML does not take for a space"
        raise UsageError(f"{path} is not valid TOML: {error}{hint}") from None
    except (ValueError, RecursionError):
        raise UsageError(f"{path} has a number too long, or lists nested too deep") from None


def _entries(prefix: str, table: Mapping[str, Any], keys: Collection[str]) -> dict[str, Entry]:
    for key in table:
        if key not in keys:
            raise UsageError(f"{prefix}{key} is not an option; the nearest is {nearest(key, keys)}")
    return {key: Entry(prefix + key, value) for key, value in table.items()}


def _pairs(table: Mapping[str, Any]) -> Iterator[str]:
    """KEY=VALUE. TOML reads the dots in `sasl.mechanism = …` as tables within tables."""
    unread = list(table.items())
    while unread:
        key, value = unread.pop(0)
        if isinstance(value, dict):
            unread += [(f"{key}.{inner}", each) for inner, each in value.items()]
        else:
            values = value if isinstance(value, list) else [value]
            yield from (f"{key}={_text(each)}" for each in values)


def _text(value: object) -> str:
    if isinstance(value, list | dict):
        raise UsageError("a list may hold only texts and numbers")
    if isinstance(value, bool):
        return "true" if value else "false"
    text = value.isoformat() if isinstance(value, date | time) else str(value)
    if "\0" in text:
        raise UsageError("a value cannot hold the character NUL")
    return text


def _expanded(text: str) -> str:
    def value_of(reference: re.Match[str]) -> str:
        is_escaped, name = reference.groups()
        if is_escaped:
            return reference[0][1:]
        if name is None:
            raise UsageError("write a variable as ${NAME}, and the text ${ as $${")
        if name not in os.environ:
            raise UsageError(f"the environment variable {name} is not set")
        # Secrets made from files usually end in a newline that is no part of them.
        return os.environ[name].rstrip("\r\n")

    return _VARIABLE.sub(value_of, text)
