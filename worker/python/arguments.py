"""From keyword arguments to options, and from messages about options back to arguments."""

import difflib
import numbers
import re
import shlex
from collections.abc import Iterable, Mapping
from datetime import timedelta, timezone
from typing import Any

import numpy as np

from worker.config.input_settings import InputSettings
from worker.config.options import Option, options_of, read_settings
from worker.config.time.durations import format_length
from worker.config.watch_settings import WatchSettings
from worker.errors import UsageError

_OPTIONS = {each.name: each for each in (*options_of(InputSettings), *options_of(WatchSettings))}
_FILE_OPTIONS = "encoding", "header", "no-header", "sheet", "rejects"
_NAMES = "|".join(sorted([*_OPTIONS, *_FILE_OPTIONS], key=len, reverse=True))
# A shell's quoted word, or a bare one without the punctuation that follows it in a sentence.
_VALUE = r"""(?:'[^']*'|"[^"]*")+|(?!--)[^\s(][^\s]*?(?=[,;:.)]*(?:\s|$))"""
_MENTION = re.compile(rf"(?<![\w'-])--({_NAMES})(?![\w-])(?: ({_VALUE}))?")
_ADVICE_BEFORE = re.compile(r"(\b(try|give|add|or|as|with)|\bkinds:|['\]]) $")
_PROSE_WORD = re.compile(r"[a-z]+")
_PROSE = frozenset(
    {"a", "an", "and", "another", "as", "for", "if", "in", "is", "or", "the", "to", "together"}
)


def read_arguments(arguments: Mapping[str, Any]) -> tuple[InputSettings, WatchSettings]:
    """None is the default. Raises TypeError for an unknown argument, and else UsageError."""
    given = {}
    for keyword, value in arguments.items():
        option = _OPTIONS.get(keyword.replace("_", "-"))
        if option is None:
            known = [_keyword(name) for name in (*_OPTIONS, *_FILE_OPTIONS)]
            hints = [
                f"; did you mean {each!r}?" for each in difflib.get_close_matches(keyword, known, 1)
            ]
            raise TypeError(f"analyze() has no argument {keyword!r}{''.join(hints)}")
        if value is not None:
            given[option.name] = _texts(option, value)
    return read_settings(InputSettings, given), read_settings(WatchSettings, given)


def in_python_terms(message: str, arguments: Mapping[str, Any] | None = None) -> str:
    """`try --ignore void` becomes `try ignore='void'`, and `--by needs` becomes `` `by` needs``."""
    written, last_name, last_values, at = "", "", list[str](), 0
    for mention in _MENTION.finditer(message):
        between, name, value = message[at : mention.start()], mention[1], mention[2]
        is_repeat = between == " " and name == last_name and bool(last_values)
        written += ", " if between == " " and last_values else between
        is_given = value is not None and value == (arguments or {}).get(_keyword(name))
        is_advice = bool(_ADVICE_BEFORE.search(written)) or (between == " " and bool(last_values))
        last_name, at = name, mention.end(1)
        if name in ("header", "no-header"):
            written, last_values = f"{written}header={name == 'header'}", []
        elif name in _OPTIONS and _OPTIONS[name].metavar is None:
            written, last_values = f"{written}{_keyword(name)}=True", []
        elif value is None or not (is_given or _is_value(value, is_advice)):
            written, last_values = f"{written}`{_keyword(name)}`", []
        else:
            if is_repeat:
                written = written[: written.rindex(f"{_keyword(name)}=")]
            last_values = [*last_values * is_repeat, _unquoted(value)]
            shown = last_values if is_repeat else last_values[0]
            written, at = f"{written}{_keyword(name)}={shown!r}", mention.end()
    return written + message[at:]


def _keyword(name: str) -> str:
    return name.replace("-", "_")


def _is_value(word: str, is_advice: bool) -> bool:
    return not _PROSE_WORD.fullmatch(word) or (is_advice and word not in _PROSE)


def _unquoted(word: str) -> str:
    return shlex.split(word)[0] if word[0] in "'\"" and word[-1] == word[0] != word else word


def _texts(option: Option, value: Any) -> list[str]:
    if option.metavar is None:
        if not isinstance(value, bool | np.bool_):
            raise UsageError(f"`{_keyword(option.name)}` is True or False")
        return [_text(value)]
    if isinstance(value, Mapping):
        return [f"{field}={_text(each)}" for field in value for each in _listed(value[field])]
    # Among groupings, a tuple is a pair.
    texts = ["+".join(map(_text, _listed(each))) for each in _listed(value)]
    takes_several_in_one = option.gather is None and "[," in option.metavar
    return [",".join(texts)] if takes_several_in_one and texts else texts


def _listed(value: Any) -> list[Any]:
    is_several = isinstance(value, Iterable) and not isinstance(value, str | bytes)
    return list(value) if is_several else [value]


def _text(value: Any) -> str:
    """As a typed table's cell of that value is spelled."""
    if value is None or (isinstance(value, float) and np.isnan(value)):
        return ""
    if isinstance(value, bool | np.bool_):
        return str(value).lower()
    if isinstance(value, numbers.Real) and float(value).is_integer():
        return str(int(value))  # type: ignore[call-overload]
    if isinstance(value, timedelta):
        return format_length(value // timedelta(milliseconds=1))
    if isinstance(value, timezone):
        return str(value).removeprefix("UTC") or "UTC"
    return str(value)
