"""All the fields of one JSON record, by Python's own parser. For messages, not for counting."""

import json
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

_MOST_DOCUMENTS = 1000


def parse_json(value: bytes) -> Any:
    """Numbers stay as they were typed. Raises ValueError."""
    try:
        return json.loads(value.decode("utf-8-sig", "replace"), parse_int=str, parse_float=str)
    except RecursionError:
        raise ValueError("nested too deeply") from None


def documents_in(value: bytes) -> list[Any]:
    """The first of its lines or of its list's items, or else itself. Raises ValueError."""
    try:
        document = _unquoted(parse_json(value))
    except ValueError:
        lines = [line for line in value.split(b"\n", _MOST_DOCUMENTS) if line.strip()]
        documents = [parse_json(lines[0] if lines else b"")]
        for line in lines[1:]:
            with suppress(ValueError):
                documents.append(parse_json(line))
        return documents
    return document[:_MOST_DOCUMENTS] if isinstance(document, list) else [document]


def members(document: Any) -> dict[str, str]:
    """Each value that is no object, by its dotted path. A null is the empty text."""
    try:
        return dict(_members(document, ""))
    except RecursionError:
        raise ValueError("nested too deeply") from None


def is_connect_envelope(value: Any) -> bool:
    return isinstance(value, dict) and value.keys() == {"schema", "payload"}


def _unquoted(value: Any) -> Any:
    """What a string holds, if that is JSON with fields."""
    inner = value
    with suppress(ValueError):
        while isinstance(inner, str) and inner.lstrip().startswith(("{", "[", '"')):
            inner = parse_json(inner.encode(errors="replace"))
    return inner if isinstance(inner, dict | list) else value


def _members(value: Any, path: str) -> Iterator[tuple[str, str]]:
    value = _unquoted(value)
    if isinstance(value, dict) and value:
        # Kafka Connect's envelope describes its payload at length, and that would bury the fields.
        for key in ["payload"] if is_connect_envelope(value) else value:
            yield from _members(value[key], f"{path}.{key}")
    elif path and isinstance(value, str):
        yield path[1:], value
    elif path:
        yield path[1:], "" if value is None else json.dumps(value)
