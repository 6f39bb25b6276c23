"""The fields that options name, from a record's value, key and headers."""

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from msgspec import structs

from worker.config.comparisons import parse_range
from worker.config.input_settings import KEY_FIELD, InputSettings
from worker.config.monitor import Monitor
from worker.count.field_names import (
    DEFAULT_OUTCOME,
    HEADER_PREFIX,
    KEY_PREFIX,
    fields_of,
    is_outside_value,
)
from worker.count.reasons import Reason
from worker.count.values import number_of
from worker.decode.decoded import Decoded
from worker.decode.headers import HeaderReader, Headers
from worker.decode.json.envelopes import value_reader
from worker.decode.keys import WholeKeys, key_verdicts
from worker.decode.registry.client import Registry
from worker.decode.sorting import Sorter
from worker.decode.wanted import Wanted
from worker.kernels.texts import MISSING, Texts

if TYPE_CHECKING:
    from worker.decode.protobuf.messages import Message


class Messages(NamedTuple):
    """What values and keys are, where they are Protobuf and no registry says so."""

    value: "Message | None" = None
    key: "Message | None" = None

    @classmethod
    def of(cls, monitor: Monitor) -> "Messages":
        """Raises UsageError."""
        if monitor.proto is None:
            return cls()
        from worker.decode.protobuf.messages import messages_in

        return cls(*messages_in(monitor.proto, [monitor.proto_message, monitor.proto_key_message]))


NO_MESSAGES = Messages()


class RecordFields:
    def __init__(
        self,
        input_settings: InputSettings,
        fields: Sequence[str],
        registry: Registry | None,
        messages: Messages,
    ) -> None:
        self.names = fields
        self.value_sorter = Sorter(registry, messages.value)
        in_value = _wanted_of_values(input_settings, fields)
        self._values = value_reader(in_value, self.value_sorter) if in_value.roles else None
        self._header_names = _rests(fields, HEADER_PREFIX)
        self._headers = HeaderReader(self._header_names)
        key_names, wants_key = _rests(fields, KEY_PREFIX), KEY_FIELD in fields
        registry = registry.for_keys() if registry and (key_names or wants_key) else None
        self.key_sorter = Sorter(registry, messages.key, "key")
        self._whole_keys = WholeKeys(registry, self.key_sorter) if wants_key else None
        in_key = Wanted(
            key_names,
            splits=False,
            times=frozenset(_rests(input_settings.time_fields, KEY_PREFIX)),
            numbers=frozenset(_rests(_used_as_numbers(input_settings), KEY_PREFIX)),
        )
        self._keys = value_reader(in_key, self.key_sorter) if key_names else None

    def read(self, keys: Texts, values: Texts, headers: Headers | None) -> Decoded:
        """Blocks for a schema that is new. Raises RegistryDown."""
        if self._values:
            decoded = self._values.read(values, headers)
        else:
            is_null = values.lengths < 0
            decoded = Decoded({}, is_null * np.uint8(Reason.TOMBSTONE), False)
        rows = slice(None) if decoded.sources is None else decoded.sources
        verdicts = decoded.verdicts
        others = {KEY_FIELD: self._whole_keys.read(keys, headers) if self._whole_keys else keys}
        if self._header_names:
            absent = [Texts.missing(values.size)] * len(self._header_names)
            found = absent if headers is None else self._headers.read(headers)
            others |= {HEADER_PREFIX + n: t for n, t in zip(self._header_names, found, strict=True)}
        if self.names[0].startswith(HEADER_PREFIX):
            # An event may be all headers, as a CloudEvent with no data is.
            has_outcome = others[self.names[0]].lengths[rows] != MISSING
            verdicts[has_outcome & (verdicts == Reason.TOMBSTONE)] = 0
        if self._keys:
            in_keys = self._keys.read(keys, headers)
            is_unread = in_keys.verdicts != 0
            for name, texts in in_keys.columns.items():
                lengths = np.where(is_unread, np.int32(MISSING), texts.lengths)
                others[KEY_PREFIX + name] = texts._replace(lengths=lengths)
            if is_unread.any():
                verdicts = np.where(verdicts, verdicts, key_verdicts(in_keys.verdicts)[rows])
        columns = decoded.columns | {field: texts.take(rows) for field, texts in others.items()}
        return Decoded(columns, verdicts, decoded.is_bare, decoded.sources)


def _rests(fields: Iterable[str], prefix: str) -> tuple[str, ...]:
    return tuple(field.removeprefix(prefix) for field in fields if field.startswith(prefix))


def _wanted_of_values(input_settings: InputSettings, fields: Sequence[str]) -> Wanted:
    in_value = tuple(dict.fromkeys(field for field in fields if not is_outside_value(field)))
    tested = (condition.field for condition in input_settings.conditions)
    needed = {fields[0], *input_settings.time_fields, *tested}
    takes_bare = {each for each in needed if not is_outside_value(each)} == {DEFAULT_OUTCOME}
    return Wanted(
        in_value,
        takes_bare=takes_bare and fields[0] == DEFAULT_OUTCOME and not input_settings.count_fields,
        explode=input_settings.explode,
        times=frozenset(input_settings.time_fields),
        packed_times=_only_times(input_settings),
        numbers=frozenset(_used_as_numbers(input_settings)),
        row_separator=input_settings.row_separator,
    )


def _used_as_numbers(input_settings: InputSettings) -> list[str]:
    """The fields whose options would not fit a date."""
    fields = [fields_of(input_settings)[0]]
    fields += input_settings.time_fields if input_settings.time_format else ()
    for condition in input_settings.conditions:
        texts = condition.values
        if any(parse_range(e) or number_of(e.encode(errors="replace")) is not None for e in texts):
            fields.append(condition.field)
    return fields


def _only_times(input_settings: InputSettings) -> frozenset[str]:
    """The field of --time, if it is one, has no format, and no other option names it."""
    if len(input_settings.time_fields) != 1 or input_settings.time_format:
        return frozenset()
    # Some options are refused with no --time, so it names a field that no record has.
    others = fields_of(structs.replace(input_settings, time="\0"))
    return frozenset(input_settings.time_fields) - set(others)
