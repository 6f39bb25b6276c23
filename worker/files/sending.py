"""A file's rows as Kafka records: a JSON object each, and a key where one is asked for."""

import json
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any, NamedTuple, Protocol, runtime_checkable

import numpy as np

from worker.config.input_settings import InputSettings
from worker.count.field_names import DEFAULT_OUTCOME, find_field, listed, no_such_field
from worker.decode.json.members import members
from worker.errors import UsageError
from worker.files.json_rows import json_rows
from worker.files.progress import progress
from worker.files.read.batch import Batch, Flaw, RowFile
from worker.files.read.columns import find_column, header_note
from worker.files.read.opening import Paths, check_outputs, open_rows
from worker.files.read.several import SeveralFiles
from worker.files.row_account import RowAccount, open_account
from worker.kernels.arrays import Ints
from worker.kernels.texts import MISSING, NESTED, REPEATED, Texts

# Some records' keys and values.
Chunk = tuple[Texts, Texts]
# Each batch, with the records of its sound rows.
Converted = Iterator[tuple[Batch, Iterable[Chunk]]]

# Numbers stay as they were typed.
_decode = json.JSONDecoder(parse_int=str, parse_float=str).decode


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
    paths: Paths,
    send: Callable[[Iterator[Chunk]], int],
    *,
    key: str | None = None,
    sheet: str | None = None,
    encoding: str = "utf-8",
    header: bool | None = None,
    rejects: Path | None = None,
) -> Sent:
    """`send` takes the records, and says how many it sent."""
    check_outputs(paths, {"--rejects": rejects})
    settings = InputSettings(outcome=key)
    with open_rows(paths, settings, encoding, header, sheet, is_for_sending=True) as file:
        converted = _convert(file, key)
        with open_account(file, rejects) as account:
            count = send(_chunks(converted, account))
    account.refuse_if_all_rejected()
    fields = listed(_names_of(file.fields)) if count and not file.is_json else ""
    return Sent(count, fields, [*file.notes, *account.summary()])


def _convert(file: RowFile, key: str | None) -> Converted:
    """Refuses a wrong `key` at once, and reads the rows later."""
    keys = {} if key is None or file.is_json else {key: find_column(file, "--key", key)}
    if isinstance(file, SeveralFiles):
        return (
            (placed(batch), chunks)
            for each, placed in file.each_file()
            for batch, chunks in _convert(each, key)
        )
    if file.is_json:
        return _documents(file, key)
    if isinstance(file, _Typed):
        return _typed(file, list(keys.values()))
    # A row of many names is a header beyond doubt; a list's first word is not.
    if len(file.fields) == 1:
        file.notes += header_note(file, keys | {"outcome": 0})
    return _cells(file, keys.get(key or ""))


def _chunks(converted: Converted, account: RowAccount) -> Iterator[Chunk]:
    with progress("Sending") as advance:
        for batch, chunks in converted:
            account.add_flaws(batch)
            yield from chunks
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
    names = _names_of(file.fields)
    for batch in file.batches(range(len(names))):
        cells = batch.sound_cells()
        keys = None if key_column is None else cells[key_column]
        yield batch, _keyed(keys, json_rows(names, cells))


def _typed(file: _Typed, key_columns: list[int]) -> Converted:
    for batch, values in file.objects(key_columns):
        yield batch, _keyed(batch.cells[0] if key_columns else None, [Texts.of(values)])


def _keyed(keys: Texts | None, parts: Iterable[Texts]) -> Iterator[Chunk]:
    """An empty key is none."""
    if keys is not None:
        keys = keys._replace(lengths=np.where(keys.lengths > 0, keys.lengths, np.int32(MISSING)))
    done = 0
    for values in parts:
        rows = slice(done, done + values.size)
        yield Texts.missing(values.size) if keys is None else keys.take(rows), values
        done = rows.stop


def _documents(file: RowFile, key: str | None) -> Converted:
    """The worker's decoder passes the usual lines, and Python's judges any others."""
    from worker.decode.field_reader import FieldReader
    from worker.decode.wanted import Wanted

    field = key or DEFAULT_OUTCOME
    reader = FieldReader(Wanted((field,), splits=False))
    is_key_found = key is None
    for batch in file.batches([0]):
        rows, [lines] = np.flatnonzero(batch.flaws == 0), batch.sound_cells()
        decoded = reader.read(lines)
        keys, is_unusual = decoded.columns[field], decoded.verdicts != 0
        if key is not None:
            is_unusual |= np.isin(keys.lengths, (NESTED, REPEATED))
        unusual, unusual_keys = np.flatnonzero(is_unusual), list[bytes | None]()
        for row, line in zip(rows[unusual], lines.take(unusual).to_list(), strict=True):
            try:
                document = _decode(line.decode())
                unusual_keys.append(None if key is None else _key_in(document, key))
            except (ValueError, RecursionError):
                batch.flaws[row] = Flaw.MALFORMED_JSON
                unusual_keys.append(None)
        sound = np.flatnonzero(batch.flaws[rows] == 0)
        keys = _replaced(keys, unusual, Texts.of(unusual_keys)).take(sound)
        if not is_key_found and len(sound):
            is_key_found = True
            if not (keys.lengths > 0).any():
                names = list(members(_decode(lines.at(sound[0]).decode())))
                raise UsageError(f"in {file.name}, {no_such_field('--key', field, names)}")
        yield batch, _keyed(None if key is None else keys, [lines.take(sound)])


def _replaced(texts: Texts, rows: Ints, others: Texts) -> Texts:
    if not len(rows):
        return texts
    starts, lengths = texts.starts.copy(), texts.lengths.copy()
    starts[rows], lengths[rows] = others.starts + len(texts.data), others.lengths
    return Texts(np.concatenate([texts.data, others.data]), starts, lengths)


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
