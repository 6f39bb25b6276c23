"""Stream names, such as `region=north,assay=pcr`, and the labels that they stand for.

A missing label is `null`. A field or label that could be mistaken for anything else is written as
a JSON string, so different label sets never share a name.
"""

import json
import re
from collections.abc import Sequence

from worker.config.input_settings import KEY_FIELD

_SPECIAL = re.compile(r'[,="\x00-\x1f\x7f-\x9f]|\A(?:null)?\Z')
_UNESCAPED_CONTROL = re.compile(r"[\x7f-\x9f]")
_PART = r'"(?:[^"\\]|\\.)*"|[^,="]+'
_PAIR = re.compile(f"({_PART})=({_PART})")


def label_name(field: str) -> str:
    return "key" if field == KEY_FIELD else field


def stream_name(fields: Sequence[str], labels: Sequence[str | None]) -> str:
    pairs = zip(fields, labels, strict=True)
    return ",".join([f"{_written(label_name(f))}={_written(label)}" for f, label in pairs]) or "all"


def labels_of(name: str) -> dict[str, str | None]:
    """Empty for `all` and `overflow`."""
    field, _, label = name.partition("=")
    if label and label != "null" and "," not in name and '"' not in name:
        return {field: label}
    return {
        _read(field): None if label == "null" else _read(label)
        for field, label in _PAIR.findall(name)
    }


def _written(text: str | None) -> str:
    if text is None:
        return "null"
    if not _SPECIAL.search(text):
        return text
    quoted = json.dumps(text, ensure_ascii=False)
    return _UNESCAPED_CONTROL.sub(lambda char: f"\\u{ord(char[0]):04x}", quoted)


def _read(part: str) -> str:
    return str(json.loads(part)) if part[0] == '"' else part
