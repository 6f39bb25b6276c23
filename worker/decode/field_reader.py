"""Record values of any form to rows, with a column for each wanted field."""

from functools import cached_property, lru_cache
from typing import Protocol

import numpy as np

from worker.count.field_names import DEFAULT_OUTCOME
from worker.count.reasons import Reason, Verdicts
from worker.decode.decoded import Decoded
from worker.decode.extracts import Decoder, Extracts, Items, UnsupportedSchema, WriterSchema
from worker.decode.forms import BARE, JSON, LIST, QUOTED, BareDecoder, all_plain
from worker.decode.headers import Headers
from worker.decode.json.parts import Parts, items_of, lines_of, unquoted
from worker.decode.json.scan import SEVERAL, JsonDecoder
from worker.decode.json.tokens import OPEN_OBJECT
from worker.decode.rows import RowDecoder, names_cells
from worker.decode.sorting import Sorted, Sorter, sort_texts
from worker.decode.wanted import ITSELF, WHOLE_RECORD, Wanted
from worker.kernels.arrays import Bools, Ints
from worker.kernels.byte_access import BLOCK_BYTES
from worker.kernels.texts import MISSING, NESTED, NULL, REPEATED, Texts

# Lines in a string in a list: each such wrapping takes another pass.
MAX_WRAPPINGS = 4
MAX_ITEMS = 1_000_000
_MOST_DECODERS_KEPT = 1024


class ValueReader(Protocol):
    def read(self, values: Texts, headers: Headers | None = None) -> Decoded:
        """Blocks for a schema that is new. Raises RegistryDown."""


class FieldReader:
    def __init__(self, wanted: Wanted, sorter: Sorter | None = None) -> None:
        self._wanted, self._sorter = wanted, sorter or Sorter(None)
        self.json = JsonDecoder(wanted)
        self._bare: Decoder | None = BareDecoder() if wanted.takes_bare else None
        if names_cells(wanted) and not wanted.takes_bare:
            self._bare = RowDecoder(wanted)
        self._gives_values = wanted.takes_bare and wanted.list_path is None
        self._decoder = lru_cache(_MOST_DECODERS_KEPT)(self._new_decoder)
        self._in_strings: dict[str, FieldReader] = {}
        self._every_record = np.empty(0, np.int64)

    def read(self, values: Texts, headers: Headers | None = None) -> Decoded:
        """Blocks for a schema that is new. Raises RegistryDown."""
        may_be_binary = self._sorter.message or (headers and len(headers.with_schema))
        if self._gives_values and not may_be_binary and all_plain(*values.read_only()):
            return self._as_bare(values, np.zeros(values.size, np.uint8))
        by_form = self._sorter.sort(values, headers)
        if self._gives_values and by_form.seen >> BARE + 1 == 0:
            return self._as_bare(values, by_form.verdicts)
        return self.read_sorted(by_form)

    def read_parts(self, texts: Texts, wrappings: int = 1) -> Decoded:
        """Texts that were inside values."""
        return self.read_sorted(sort_texts(texts, are_parts=True), wrappings)

    def read_items(self, items: Items) -> Decoded:
        if items.decoder is None:
            return self.read_parts(items.values)
        size, verdicts = items.values.size, np.zeros(items.values.size, np.uint8)
        found = Extracts(len(self._wanted.roles), size, 0)
        items.decoder.decode(items.values, self._all(size), found, verdicts)
        return self._rows(found, verdicts, False)

    def read_sorted(self, by_form: Sorted, wrappings: int = 0) -> Decoded:
        contents, verdicts, seen = by_form.contents, by_form.verdicts, by_form.seen
        found = Extracts(len(self._wanted.roles), contents.size, by_form.text_bytes + BLOCK_BYTES)
        bare = by_form.of_form(BARE)
        if self._bare is None:
            verdicts[bare] = Reason.NOT_AN_OBJECT
        elif len(bare):
            self._bare.decode(contents, bare, found, verdicts)
        # JSON and then the binary ones, since these may use more than their share of the room.
        objects = self._all(contents.size) if seen == 1 << JSON else by_form.of_form(JSON)
        several = objects[:0]
        if len(objects):
            self.json.decode(contents, objects, found, verdicts)
            if verdicts.max() == SEVERAL:
                several = np.flatnonzero(verdicts == SEVERAL)
                verdicts[several] = Reason.MALFORMED_JSON
        for schema, records in by_form.binary:
            if decoder := self._decoder(schema):
                decoder.decode(contents, records, found, verdicts)
            else:
                verdicts[records] = Reason.UNSUPPORTED_SCHEMA
        for reason, records in by_form.guessed:
            verdicts[records[verdicts[records] != 0]] = reason
        is_bare = bool(len(bare) and not names_cells(self._wanted)) and by_form.forms == BARE
        is_wrapped = (len(several) or seen >> LIST) and wrappings < MAX_WRAPPINGS
        unwrapped = self._unwrapped(by_form, several, wrappings + 1) if is_wrapped else []
        return self._rows(found, verdicts, is_bare, *unwrapped)

    def _all(self, size: int) -> Ints:
        if size > len(self._every_record):
            self._every_record = np.arange(size)
        return self._every_record[:size]

    def _as_bare(self, values: Texts, verdicts: Verdicts) -> Decoded:
        first, *others = self._wanted.fields
        columns = {first: values} | {field: Texts.missing(values.size) for field in others}
        return Decoded(columns, verdicts, True)

    def _new_decoder(self, schema: WriterSchema) -> Decoder | None:
        try:
            return schema.decoder(self._wanted)
        except UnsupportedSchema:
            return None

    def _rows(
        self, found: Extracts, verdicts: Verdicts, is_bare: Bools | bool, *parts: Decoded
    ) -> Decoded:
        """`parts` have the rows of the records that were taken apart."""
        columns = {path: found.column(at) for at, path in enumerate(self._wanted.roles)}
        for parent in self._wanted.parents:
            if parent in columns and columns[parent].lengths.max(initial=0) > 0:
                self._look_in_strings(parent, columns, verdicts)
        whole = Decoded({field: columns[field] for field in self._wanted.fields}, verdicts, is_bare)
        if self._wanted.explode is not None:
            parts += self._exploded(whole, columns.get(self._wanted.explode), found.items)
        return whole.replacing(parts) if parts else whole

    def _look_in_strings(self, parent: str, columns: dict[str, Texts], verdicts: Verdicts) -> None:
        if parent not in self._in_strings:
            self._in_strings[parent] = FieldReader(self._wanted.inside(parent))
        rows = np.flatnonzero((columns[parent].lengths > 0) & (verdicts == 0))
        inner = self._in_strings[parent].read_parts(columns[parent].take(rows))
        for rest, texts in inner.columns.items():
            outer = columns[f"{parent}.{rest}"]
            is_new = (inner.verdicts == 0) & (outer.lengths[rows] == MISSING)
            columns[f"{parent}.{rest}"] = outer.replacing(rows[is_new], texts.take(is_new))

    def _unwrapped(self, by_form: Sorted, several: Ints, wrappings: int) -> list[Decoded]:
        """The rows of JSON in a string, of several lines, and of lists that are whole records."""
        contents, verdicts = by_form.contents, by_form.verdicts
        quoted, lists = by_form.of_form(QUOTED), by_form.of_form(LIST)
        splits, any_items = self._wanted.splits, self._wanted.explode == WHOLE_RECORD
        documents = []
        if len(quoted):
            documents.append((quoted, unquoted(contents.take(quoted)), Reason.MALFORMED_JSON))
        if splits and len(several):
            lines = _within_limit(lines_of(contents.take(several)), several, verdicts)
            documents.append((*lines, Reason.MALFORMED_JSON))
        if splits and len(lists):
            items = items_of(contents.take(lists))
            verdicts[lists] = np.where(items.is_split, Reason.EMPTY_LIST, Reason.MALFORMED_JSON)
            if not any_items:
                items = _of_objects(items, lists, verdicts)
            reason = Reason.COUNTED if any_items else Reason.NOT_AN_OBJECT
            documents.append((*_within_limit(items, lists, verdicts), reason))
        parts = []
        for records, texts, reason_if_bare in documents:
            if len(records):
                part = self.read_parts(texts, wrappings)
                if reason_if_bare:
                    part.verdicts[np.broadcast_to(part.is_bare, len(part.verdicts))] = (
                        reason_if_bare
                    )
                parts.append(part.parts_of(records))
        return parts

    @cached_property
    def _item_reader(self) -> "FieldReader":
        return FieldReader(self._wanted.of_items)

    def _exploded(
        self, whole: Decoded, lists: Texts | None, binary: list[Items]
    ) -> tuple[Decoded, ...]:
        """The items' rows. It gives `whole` what to say of the records that have no items."""
        verdicts, is_sound = whole.verdicts, whole.verdicts == 0
        all_items = list(binary)
        if lists is None:
            is_list = np.zeros_like(is_sound)
        else:
            is_list = (lists.lengths == NESTED) | (lists.lengths == NULL)
            verdicts[is_sound & (lists.lengths == REPEATED)] = Reason.REPEATED_FIELD
            if len(records := np.flatnonzero(is_sound & (lists.lengths > 0))):
                parts = items_of(lists.take(records))
                is_list[records] = parts.is_split
                all_items.append(Items(records[parts.sources], parts.texts, None))
            # No reason is given yet, since --where may skip records of another kind.
            for field in self._wanted.fields[:1]:
                texts = whole.columns[field]
                lengths = np.where(is_list, texts.lengths, np.int32(MISSING))
                whole.columns[field] = texts._replace(lengths=lengths)
        verdicts[is_sound & is_list] = Reason.EMPTY_LIST
        rows = []
        for items in all_items:
            is_sound &= ~_has_too_many(items.records, verdicts)
            if not (is_kept := is_sound[items.records]).all():
                items = Items(items.records[is_kept], items.values.take(is_kept), items.decoder)
            if len(items.records):
                part = self._item_reader.read_items(items).parts_of(items.records)
                rows.append(part if lists is None else self._with_inherited(part, whole))
        return tuple(rows)

    def _with_inherited(self, items: Decoded, whole: Decoded) -> Decoded:
        """A field that an item lacks is that of the record around it."""
        assert items.sources is not None
        columns = {}
        for field in self._wanted.fields:
            texts = items.columns[self._wanted.name_in_item(field)]
            if field == self._wanted.explode:
                lengths = np.where(texts.lengths == MISSING, np.int32(NESTED), texts.lengths)
                texts = texts._replace(lengths=lengths)
            if len(rows := np.flatnonzero(texts.lengths == MISSING)):
                texts = texts.replacing(rows, whole.columns[field].take(items.sources[rows]))
            if field == DEFAULT_OUTCOME and len(rows := np.flatnonzero(texts.lengths == MISSING)):
                texts = texts.replacing(rows, items.columns[ITSELF].take(rows))
            columns[field] = texts
        return items._replace(columns=columns, is_bare=False)


def _has_too_many(records: Ints, verdicts: Verdicts) -> Bools:
    """For each record, given each part's. Those that do are rejected."""
    if len(records) <= MAX_ITEMS:
        return np.zeros(len(verdicts), np.bool_)
    has_too_many = np.bincount(records, minlength=len(verdicts)) > MAX_ITEMS
    verdicts[has_too_many] = Reason.TOO_LARGE
    return has_too_many


def _within_limit(parts: Parts, records: Ints, verdicts: Verdicts) -> tuple[Ints, Texts]:
    """The parts of `records`, and the record of each."""
    sources = records[parts.sources]
    is_kept = ~_has_too_many(sources, verdicts)[sources]
    return sources[is_kept], parts.texts.take(is_kept)


def _of_objects(items: Parts, records: Ints, verdicts: Verdicts) -> Parts:
    """Only a list that begins with an object is evidently a list of records."""
    firsts = np.flatnonzero(np.diff(items.sources, prepend=-1))
    data, starts, lengths = items.texts.take(firsts)
    is_object = lengths > 0
    is_object[is_object] = data[starts[is_object]] == OPEN_OBJECT
    others = items.sources[firsts[~is_object]]
    verdicts[records[others]] = Reason.NOT_AN_OBJECT
    is_kept = ~np.isin(items.sources, others)
    return Parts(items.sources[is_kept], items.texts.take(is_kept), items.is_split)
