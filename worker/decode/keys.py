"""The keys of Kafka records: `@key` as a whole, and the fields of structured ones."""

from collections.abc import Sequence
from functools import lru_cache

import numpy as np

from worker.count.reasons import Reason, Verdicts
from worker.count.tallier import MAX_FIELDS
from worker.decode.extracts import Decoder, Extracts, UnsupportedSchema, WriterSchema
from worker.decode.forms import JSON, WIRE_HEADER_BYTES
from worker.decode.headers import Headers
from worker.decode.json.tokens import BACKSLASH, QUOTE
from worker.decode.registry.client import Registry
from worker.decode.sorting import Sorter
from worker.decode.wanted import ITSELF, Wanted
from worker.kernels.arrays import Bytes, Int32s, Ints
from worker.kernels.byte_access import byte_at, copy, item
from worker.kernels.jit import kernel
from worker.kernels.texts import MISSING, NULL, Texts

# Those of Java's long and of a UUID, either of which may begin with a zero byte.
_PLAIN_KEY_BYTES = 8, 16
_NULL = np.frombuffer(b"null", np.uint8)
_MOST_SCHEMAS_KEPT = 64


def key_verdicts(verdicts: Verdicts) -> Verdicts:
    """A key that is absent or plain has no fields, which is no fault. One that is damaged is."""
    return np.where(np.isin(verdicts, (Reason.TOMBSTONE, Reason.NOT_AN_OBJECT)), 0, verdicts)


class WholeKeys:
    """A key that has a schema is the one value in it, or else its fields as a JSON object.

    So it stays the same when the schema's id changes. Any other key is its bytes.
    """

    def __init__(self, registry: Registry | None, sorter: Sorter) -> None:
        self._registry, self._sorter = registry, sorter
        self._decoder_of = lru_cache(_MOST_SCHEMAS_KEPT)(_decoder_of_all_fields)

    def read(self, keys: Texts, headers: Headers | None) -> Texts:
        """Raises RegistryDown."""
        candidates = self._candidates(keys, headers)
        if candidates is None:
            return keys
        by_form = self._sorter.sort(candidates, headers)
        for schema, records in by_form.binary:
            names, decoder = self._decoder_of(schema)
            if decoder is not None:
                found = Extracts(len(names), keys.size, 0)
                decoder.decode(by_form.contents, records, found, by_form.verdicts)
                are_plain = (found.lengths[:, records] >= NULL).all(axis=0)
                records = records[are_plain & (by_form.verdicts[records] == 0)]
                keys = _packed_with(keys, records, as_one_text(names, found, records))
        if len(records := by_form.of_form(JSON)):
            keys = _packed_with(keys, records, by_form.contents.take(records))
        return keys

    def _candidates(self, keys: Texts, headers: Headers | None) -> Texts | None:
        """The keys, less those that are not worth asking the registry about. None if none is."""
        if self._sorter.message:
            return keys
        if self._registry is None:
            return None
        long_enough = np.flatnonzero(keys.lengths >= WIRE_HEADER_BYTES)
        records = long_enough[keys.data[keys.starts[long_enough]] == 0]
        # No registry has issued so many ids that the first byte of one is not zero.
        records = records[keys.data[keys.starts[records] + 1] == 0]
        may_be_plain = np.isin(keys.lengths[records], _PLAIN_KEY_BYTES)
        if may_be_plain.any() and self._registry.lacks_subject():
            records = records[~may_be_plain]
        if headers is not None and headers.may_name_key_schemas:
            in_headers = self._sorter.named_in_headers(keys, headers)
            records = np.concatenate([records, *(each.records for each in in_headers)])
        lengths = np.full(keys.size, MISSING, np.int32)
        lengths[records] = keys.lengths[records]
        return keys._replace(lengths=lengths) if len(records) else None


def _packed_with(keys: Texts, records: Ints, texts: Texts) -> Texts:
    # Unpacked, they lie in a whole fetch, which would be copied.
    return texts if len(records) == keys.size else keys.packed().replacing(records, texts.packed())


def _decoder_of_all_fields(schema: WriterSchema) -> tuple[list[str], Decoder | None]:
    names = schema.field_names() or [ITSELF]
    try:
        wanted = Wanted(tuple(names), takes_bare=names == [ITSELF], looks_in_strings=False)
        return names, schema.decoder(wanted) if len(names) <= MAX_FIELDS else None
    except UnsupportedSchema:
        return names, None


def as_one_text(names: Sequence[str], found: Extracts, records: Ints) -> Texts:
    if len(names) == 1:
        return found.column(0).take(records)
    leads = [f'{"," if at else "{"}"{name}":'.encode() for at, name in enumerate(names)]
    around = Texts.of([*leads, b"}"])
    starts, lengths = (
        np.ascontiguousarray(each[:, records]) for each in (found.starts, found.lengths)
    )
    # Any byte may need a backslash, and any value its quotes or the word null.
    room = 2 * int(np.maximum(lengths, 0).sum()) + len(records) * (
        len(around.data) + 4 * len(names)
    )
    out, spans = np.empty(room, np.uint8), np.empty((2, len(records)), np.int32)
    _join(found.data, starts, lengths, *around.read_only(), out, spans)
    return Texts(out, spans[0], spans[1])


@kernel()
def _join(
    data: Bytes, starts: Int32s, lengths: Int32s,
    letters: Bytes, lead_starts: Int32s, lead_lengths: Int32s, out: Bytes, spans: Int32s,
) -> None:  # fmt: skip
    """Writes each record's values as strings, each after its lead, and then the last lead."""
    at = 0
    for record in range(starts.shape[1]):
        spans[0, record] = at
        for field in range(len(lead_starts)):
            copy(letters, item(lead_starts, field), item(lead_lengths, field), out, at)
            at += item(lead_lengths, field)
            if field == len(starts):
                break
            start, length = starts[field, record], lengths[field, record]
            if length < 0:
                copy(_NULL, 0, len(_NULL), out, at)
                at += len(_NULL)
                continue
            out[at] = QUOTE
            for place in range(start, start + length):
                char = byte_at(data, place)
                out[at + 1] = BACKSLASH
                at += 2 if char in (QUOTE, BACKSLASH) else 1
                out[at] = char
            out[at + 1] = QUOTE
            at += 2
        spans[1, record] = at - spans[0, record]
