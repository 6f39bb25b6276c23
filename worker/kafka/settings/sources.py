"""Where client properties come from: a file, the environment and -X.

Errors here never quote a value or a line, since either may be a secret.
"""

import os
import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from worker.errors import UsageError

MAX_FILE_BYTES = 4 << 20
VARIABLE_PREFIX = "THETA_KAFKA_"
# Kubernetes sets these in every pod, for any Service whose name starts with theta-kafka.
_SERVICE_LINK = re.compile(r"_(SERVICE_HOST|PORT)(_|$)")
_NAME = r"[a-z][a-z0-9._-]{0,99}"
# Java also takes a space for "=", but a line of plain words is likelier part of a secret.
_LINE = re.compile(rf"({_NAME})(?:\s*[=:]|\s)\s*(.*)", re.DOTALL)
# Only librdkafka has these, and its files have no escapes: a backslash is a backslash.
_LIBRDKAFKA_ONLY = re.compile(
    r"^[ \t]*(sasl\.(username|password|oauthbearer\.client\.secret)|ssl\.(ca|key)\.location)\b",
    re.MULTILINE,
)
_JAAS_OPTION = re.compile(
    r"""\s+([\w.-]+)\s*=\s*(?:"((?:[^"\\]|\\.)*)"|'((?:[^'\\]|\\.)*)'|([^\s;"']+))"""
)


def read_text(path: Path, what: str) -> str:
    try:
        with Path(os.path.expanduser(path)).open("rb") as file:  # noqa: PTH111 - never raises
            content = file.read(MAX_FILE_BYTES + 1)
    except (OSError, ValueError) as error:
        raise UsageError(f"cannot read {what}: {error.args[-1]}") from None
    if len(content) > MAX_FILE_BYTES:
        raise UsageError(f"{what} is larger than the limit of {MAX_FILE_BYTES >> 20} MiB")
    return content.decode("utf-8-sig", "surrogateescape")


def from_file(path: Path) -> dict[str, str]:
    text = read_text(path, str(path))
    if re.search("[\0\udc80-\udcff]", re.sub(r"(?m)^[ \t]*[#!].*", "", text)):
        raise UsageError(f"{path} is not UTF-8 text")
    escapes = not _LIBRDKAFKA_ONLY.search(text)
    properties = {}
    for number, line in _logical_lines(text, escapes):
        pair = _LINE.fullmatch(line)
        if pair is None or not re.search("[.=:]", line[: pair.start(2)]):
            raise UsageError(f"line {number} of {path} is not a lower-case KEY=VALUE")
        properties[pair[1]] = (_unescaped(pair[2]) if escapes else pair[2]).strip()
    return properties


def from_environment() -> dict[str, str]:
    # Secrets made from files usually end in a newline that is no part of them.
    return {
        name.removeprefix(VARIABLE_PREFIX).lower().replace("_", "."): value.rstrip("\r\n")
        for name, value in os.environ.items()
        if name.startswith(VARIABLE_PREFIX) and not _SERVICE_LINK.search(name)
    }


def from_arguments(arguments: Sequence[str]) -> dict[str, str]:
    properties = {}
    for number, argument in enumerate(arguments, 1):
        name, equals, value = argument.partition("=")
        if not (equals and re.fullmatch(_NAME, name.strip())):
            raise UsageError(f"property {number} of -X (THETA_PROPERTY) is not KEY=VALUE")
        properties[name.strip()] = value
    return properties


def parse_jaas(text: str) -> tuple[str, dict[str, str]]:
    """The login module's short name, and its options."""
    head = re.match(r"\s*([\w.$]+)\s+(?i:required|requisite|sufficient|optional)", text)
    options, end = {}, head.end() if head else 0
    while option := _JAAS_OPTION.match(text, end):
        options[option[1]] = _unescaped(option[2] or option[3] or option[4] or "")
        end = option.end()
    if head is None or text[end:].strip() not in ("", ";"):
        raise UsageError(
            'sasl.jaas.config is not of the form: MODULE required username="…" password="…"; '
            "(in a file, a line that continues must end in a backslash)"
        )
    return head[1].rpartition(".")[2], options


def _logical_lines(text: str, escapes: bool) -> Iterator[tuple[int, str]]:
    lines = enumerate((line.lstrip() for line in re.split(r"\r\n?|\n", text)), 1)
    for number, line in lines:
        if not line or line[0] in "#!":
            continue
        parts = [line]
        while escapes and (len(parts[-1]) - len(parts[-1].rstrip("\\"))) % 2:
            parts[-1] = parts[-1][:-1]
            parts.append(next(lines, (0, ""))[1])
        yield number, "".join(parts)


def _unescaped(text: str) -> str:
    def meaning(escape: re.Match[str]) -> str:
        if len(escape[1]) > 1:
            return chr(int(escape[1][1:], 16))
        return {"n": "\n", "r": "\r", "t": "\t", "f": "\f"}.get(escape[1], escape[1])

    units = re.sub(r"\\(u[0-9a-fA-F]{4}|.)", meaning, text)
    # Java spells a character past U+FFFF as two escapes.
    return units.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
