"""Where Debezium's records mean something other than they seem to."""

import shlex
from collections.abc import Iterator, Mapping
from datetime import UTC

import numpy as np

from worker.config.input_settings import InputSettings
from worker.config.time.zones import zone_named
from worker.count.checks.doubt import Doubt, Weight
from worker.count.field_names import fields_of, folded, operation_field
from worker.count.reasons import Reason, Verdicts
from worker.count.text_cache import TextCache
from worker.count.times.formats import LOCAL_EPOCH
from worker.kernels.texts import Texts


class Changes:
    """Notices updates and deletes, which without --id would count as new observations."""

    def __init__(self, field: str) -> None:
        self.field = field
        self._operations = TextCache(lambda operation: int(operation in (b"u", b"d")), 0)
        self._has_changes = False

    @classmethod
    def of(cls, input_settings: InputSettings) -> "Changes | None":
        """None unless the outcome is in a changed row, and no option says what changes mean."""
        field = operation_field(input_settings)
        if field is None or input_settings.has_versions:
            return None
        return None if folded(field) in map(folded, fields_of(input_settings)) else cls(field)

    def note(self, operations: Texts, verdicts: Verdicts) -> None:
        if not self._has_changes:
            are_changes = self._operations.read(operations, np.zeros_like(verdicts))
            self._has_changes = bool(are_changes[verdicts != Reason.FILTERED].any())

    def doubts(self) -> Iterator[Doubt]:
        if self._has_changes:
            field, row_id = shlex.quote(self.field), f"{self.field.removesuffix('op')}after.FIELD"
            yield Doubt(
                "change feed",
                Weight.MISTAKE,
                "this change feed has updates or deletes, so θ would not be that of its table: "
                f"give the table's primary key as --id {row_id}, or on a topic --id @key. To count "
                f"each row as it was first seen, give --where {field}=c --where {field}=r",
            )


def zone_doubts(row: Mapping[str, str], input_settings: InputSettings) -> Iterator[Doubt]:
    """Debezium writes a time that has no zone as an epoch, as if its wall clock were UTC's.

    Only a schema tells such a time from a real epoch, and an envelope has one.
    """
    field, zone = input_settings.time, input_settings.timezone
    if field is None or input_settings.time_format or zone_named(zone) is UTC:
        return
    is_epoch = row.get(field, "").isdecimal()
    if is_epoch and field.lower().startswith(("after.", "before.")):
        yield Doubt(
            "zoneless",
            Weight.REMARK,
            f"{field!r} is read as an epoch, in UTC; if its column has no zone, "
            f"give --time-format {LOCAL_EPOCH} to read it in {zone}",
        )
