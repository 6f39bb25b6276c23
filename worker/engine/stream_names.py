"""Stream names, such as `region=north,assay=pcr`, and the labels that they stand for.

A missing label is `null`. A field or label that could be mistaken for anything else is written as
a JSON string, so different label sets never share a name.

A grouping is named by its fields, as in `region+assay`. What does not fit the grouping of --by
counts in the stream `overflow`, and what does not fit one of --each in `overflow:<grouping>`.
"""

import json
import re
from collections.abc import Sequence

import numpy as np

from worker.config.input_settings import KEY_FIELD, InputSettings
from worker.kernels.arrays import Bytes, Int32s, Ints
from worker.kernels.jit import kernel
from worker.kernels.texts import Texts

_SPECIAL = re.compile(r'[,="\x00-\x1f\x7f-\x9f]|\A(?:null)?\Z')
_UNESCAPED_CONTROL = re.compile(r"[\x7f-\x9f]")
_PART = r'"(?:[^"\\]|\\.)*"|[^,="]+'
_PAIR = re.compile(f"({_PART})=({_PART})")
_OVERFLOW = re.compile(f"overflow(?::((?:{_PART})++))?")
_QUOTE, _BACKSLASH, _EQUALS, _COMMA = b'"\\=,'


def label_name(field: str) -> str:
    return field[1:] if field == KEY_FIELD or field.startswith(("@key.", "@header.")) else field


def stream_name(fields: Sequence[str], labels: Sequence[str | None]) -> str:
    pairs = zip(fields, labels, strict=True)
    return ",".join([f"{_written(label_name(f))}={_written(label)}" for f, label in pairs]) or "all"


def labels_of(name: str) -> dict[str, str | None]:
    """Empty for `all` and for an overflow."""
    field, _, label = name.partition("=")
    if label and label != "null" and "," not in name and '"' not in name:
        return {field: label}
    if is_overflow(name):
        return {}
    return {
        _read(field): None if label == "null" else _read(label)
        for field, label in _PAIR.findall(name)
    }


def grouping_name(fields: Sequence[str]) -> str:
    return "+".join(_written(label_name(field)) for field in fields)


def each_of(input_settings: InputSettings) -> list[str]:
    """The names of the groupings that --each adds."""
    return [grouping_name(each) for each in input_settings.groupings if each != input_settings.by]


def grouping_of(name: str) -> str:
    """Empty for `all`, and for `overflow`, whose name does not say what --by is."""
    if overflow := _OVERFLOW.fullmatch(name):
        return overflow[1] or ""
    return "+".join(field for field, _ in _PAIR.findall(name))


def groupings_of(names: Texts) -> tuple[list[str], Ints]:
    """Some groupings, and each name's place among them. An overflow has a place to itself."""
    hashes = np.empty(names.size, np.int64)
    _hash_fields(*names.read_only(), hashes)
    _, firsts, places = np.unique(hashes, return_index=True, return_inverse=True)
    return [grouping_of(names.at(first).decode()) for first in firsts.tolist()], places


def overflow_name(each: str | None) -> str:
    """Of a grouping of --each, or with None of --by."""
    return "overflow" if each is None else f"overflow:{each}"


def is_overflow(name: str) -> bool:
    return name.startswith("overflow") and _OVERFLOW.fullmatch(name) is not None


@kernel()
def _hash_fields(data: Bytes, starts: Int32s, lengths: Int32s, hashes: Ints) -> None:
    """FNV-1a, 64 bits, of each name without its labels."""
    for name in range(len(hashes)):
        hashed, in_label, in_quotes, is_escaped = 0x4BF29CE484222325, False, False, False
        for at in range(starts[name], starts[name] + lengths[name]):
            byte = data[at]
            if not in_label:
                hashed = (hashed ^ byte) * 0x100000001B3
            if in_quotes:
                in_quotes = is_escaped or byte != _QUOTE
                is_escaped = not is_escaped and byte == _BACKSLASH
            else:
                in_quotes = byte == _QUOTE
                in_label = byte == _EQUALS or (in_label and byte != _COMMA)
        hashes[name] = hashed


def _written(text: str | None) -> str:
    if text is None:
        return "null"
    if not _SPECIAL.search(text):
        return text
    quoted = json.dumps(text, ensure_ascii=False)
    return _UNESCAPED_CONTROL.sub(lambda char: f"\\u{ord(char[0]):04x}", quoted)


def _read(part: str) -> str:
    return str(json.loads(part)) if part[0] == '"' else part
