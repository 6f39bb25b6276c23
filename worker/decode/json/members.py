"""All the fields of one JSON record, by Python's own parser. For messages, not for counting."""

import json
from collections.abc import Iterator
from typing import Any


def parse_json(value: bytes) -> Any:
    """Numbers stay as they were typed. Raises ValueError."""
    try:
        return json.loads(value.decode("utf-8-sig", "replace"), parse_int=str, parse_float=str)
    except RecursionError:
        raise ValueError("nested too deeply") from None


def members(document: Any) -> dict[str, str]:
    """Each value that is no object, by its dotted path. A null is the empty text."""
    try:
        return dict(_members(document, ""))
    except RecursionError:
        raise ValueError("nested too deeply") from None


def is_connect_envelope(value: Any) -> bool:
    return isinstance(value, dict) and value.keys() == {"schema", "payload"}


def _members(value: Any, path: str) -> Iterator[tuple[str, str]]:
    if isinstance(value, dict) and value:
        # Kafka Connect's envelope describes its payload at length, and that would bury the fields.
        for key in ["payload"] if is_connect_envelope(value) else value:
            yield from _members(value[key], f"{path}.{key}")
    elif path and isinstance(value, str):
        yield path[1:], value
    elif path:
        yield path[1:], "" if value is None else json.dumps(value)
