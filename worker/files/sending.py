"""A file's rows as Kafka records: a JSON object each, and a key where one is asked for."""

import json
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NamedTuple, Protocol, runtime_checkable

import msgspec
import numpy as np

from worker.config.input_settings import InputSettings
from worker.count.field_names import find_field, listed, no_such_field
from worker.decode.json.members import members
from worker.errors import UsageError
from worker.files.progress import progress
from worker.files.read.batch import Batch, Flaw, RowFile
from worker.files.read.columns import find_column, header_note
from worker.files.read.opening import check_outputs, open_rows
from worker.files.row_account import RowAccount, open_account

Record = tuple[bytes | None, bytes]
Converted = Iterator[tuple[Batch, list[Record]]]


@runtime_checkable
class _Typed(Protocol):
    def objects(self, columns: list[int]) -> Iterator[tuple[Batch, list[bytes]]]: ...


class Sent(NamedTuple):
    records: int
    # Their fields, listed; empty for JSON Lines, which go as they are.
    fields: str
    # What the user should know of how the table was read.
    notes: list[str]


def send_table(
    path: Path,
    send: Callable[[Iterator[Record]], int],
    *,
    key: str | None = None,
    encoding: str = "utf-8",
    header: bool | None = None,
    rejects: Path | None = None,
) -> Sent:
    """`send` takes the records, and says how many it sent."""
    check_outputs(path, {"--rejects": rejects})
    with open_rows(path, InputSettings(outcome=key), encoding, header) as file:
        converted = _convert(file, key)
        with open_account(file, rejects) as account:
            count = send(_records(converted, account))
    account.refuse_if_all_rejected()
    fields = listed(_names_of(file.fields)) if count and not file.is_json else ""
    return Sent(count, fields, [*file.notes, *account.summary()])


def _convert(file: RowFile, key: str | None) -> Converted:
    """Refuses a wrong `key` at once, and reads the rows later."""
    if file.is_json:
        return _documents(file, key)
    keys = {} if key is None else {key: find_column(file, "--key", key)}
    if isinstance(file, _Typed):
        return _typed(file, list(keys.values()))
    # A row of many names is a header beyond doubt; a list's first word is not.
    if len(file.fields) == 1:
        file.notes += header_note(file, keys | {"outcome": 0})
    return _cells(file, keys.get(key or ""))


def _records(converted: Converted, account: RowAccount) -> Iterator[Record]:
    with progress("Sending") as advance:
        for batch, sound in converted:
            account.add_flaws(batch)
            yield from sound
            advance(batch.share_read)


def _names_of(fields: list[str]) -> list[str]:
    """A column with no name, or with an earlier column's, goes by its number."""
    names: dict[str, None] = {}
    reserved = set(fields)
    for number, field in enumerate(fields, 1):
        name = field
        if not field or field in names:
            name = str(number)
            while name in reserved:
                name += "_"
        names[name] = None
    return list(names)


def _cells(file: RowFile, key_column: int | None) -> Converted:
    names, encode = _names_of(file.fields), msgspec.json.Encoder().encode
    for batch in file.batches(range(len(names))):
        columns = [column.to_list() for column in batch.sound_cells()]
        values = [
            encode(dict(zip(names, map(bytes.decode, row), strict=True)))
            for row in zip(*columns, strict=True)
        ]
        yield batch, _keyed(None if key_column is None else columns[key_column], values)


def _typed(file: _Typed, key_columns: list[int]) -> Converted:
    for batch, values in file.objects(key_columns):
        yield batch, _keyed(batch.cells[0].to_list() if key_columns else None, values)


def _keyed(keys: list[bytes] | None, values: list[bytes]) -> list[Record]:
    return [((keys[at] or None) if keys else None, value) for at, value in enumerate(values)]


def _documents(file: RowFile, key: str | None) -> Converted:
    # Numbers stay as they were typed.
    decode = json.JSONDecoder(parse_int=str, parse_float=str).decode
    checked = False
    for batch in file.batches([0]):
        sound: list[Record] = []
        rows = np.flatnonzero(batch.flaws == 0).tolist()
        for row, line in zip(rows, batch.sound_cells()[0].to_list(), strict=True):
            try:
                document = decode(line.decode())
                sound.append((None if key is None else _key_in(document, key), line))
            except (ValueError, RecursionError):
                batch.flaws[row] = Flaw.MALFORMED_JSON
        if not checked and sound and key and not any(found for found, _ in sound):
            names = list(members(decode(sound[0][1].decode())))
            raise UsageError(f"in {file.name}, {no_such_field('--key', key, names)}")
        checked = checked or bool(sound)
        yield batch, sound


def _key_in(document: Any, path: str) -> bytes | None:
    value = _member(document, path)
    if value is None:
        return None
    return (value if isinstance(value, str) else json.dumps(value)).encode() or None


def _member(value: Any, path: str) -> Any:
    """A name may be one step of the path, or several."""
    if not isinstance(value, dict):
        return None
    if path in value:
        return value[path]
    names, steps = list(value), path.split(".")
    for count in range(len(steps), 0, -1):
        step, rest = ".".join(steps[:count]), ".".join(steps[count:])
        found = [step] if step in value else [names[at] for at in find_field(step, names)]
        if found:
            return _member(value[found[0]], rest) if rest else value[found[0]]
    return None
