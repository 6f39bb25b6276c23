"""The records that cannot be read, or only where they are, for the rejects topic."""

from collections import defaultdict

import numpy as np
from kafka import TopicPartition

from worker.count.reasons import Reason, Verdicts, rejected
from worker.kafka.client.writer import Outgoing
from worker.kafka.group.rejects_topic import RejectsTopic
from worker.kafka.wire.batches import Records
from worker.kafka.wire.packing import pack
from worker.kernels.arrays import Ints
from worker.kernels.texts import Texts
from worker.storage.envelope import MAX_WRITTEN_BYTES

_MAX_KEY_BYTES = 64 << 10
_LABELS = {int(reason): reason.label.encode() for reason in Reason}

_Column = list[bytes | None]
# A key, a value and, where they were cut short, their former size.
_Content = tuple[bytes | None, bytes | None, bytes | None]


class Rejects:
    """Those of one transaction."""

    def __init__(self, topic: RejectsTopic) -> None:
        self._topic = topic
        self.count = self.size_bytes = 0
        self._columns: dict[int, tuple[_Column, _Column, _Column]] = defaultdict(
            lambda: ([], [], [])
        )

    def add(self, records: Records, verdicts: Verdicts, source: TopicPartition) -> None:
        keys, values, headers = self._columns[source.partition % self._topic.partition_count]
        origin = b"topic", source.topic.encode(), b"partition", b"%d" % source.partition
        chosen = np.flatnonzero(rejected(verdicts))
        # A record of many items is rejected once for each reason, however many items have it.
        pairs = np.stack([records.offsets[chosen], verdicts[chosen]])
        if (np.diff(pairs[0]) == 0).any():
            chosen = chosen[np.unique(pairs, axis=1, return_index=True)[1]]
        contents = _contents(records, chosen) if self._topic.may_hold_copies() else None
        columns = (
            contents or [(None, None, None)] * len(chosen),
            records.offsets[chosen].tolist(),
            verdicts[chosen].tolist(),
        )
        for (key, value, truncated_from), offset, verdict in zip(*columns, strict=True):
            keys.append(key)
            values.append(value)
            headers += origin
            headers += b"offset", b"%d" % offset, b"reason", _LABELS[verdict]
            headers += b"truncated_from_bytes", truncated_from
            self.size_bytes += len(key or b"") + len(value or b"")
        self.count += len(chosen)

    def outgoing(self) -> list[Outgoing]:
        return [
            Outgoing(self._topic.name, partition, None, batch.gzipped())
            for partition, columns in self._columns.items()
            for batch in pack(*map(Texts.of, columns))
        ]


def _contents(records: Records, chosen: Ints) -> list[_Content]:
    columns = (
        records.keys.take(chosen).to_list(),
        records.keys.lengths[chosen].tolist(),
        records.values.take(chosen).to_list(),
    )
    contents: list[_Content] = []
    for key, key_bytes, value in zip(*columns, strict=True):
        size_bytes, truncated_from = len(key) + len(value), None
        if size_bytes > MAX_WRITTEN_BYTES:
            truncated_from = b"%d" % size_bytes
            key = key[:_MAX_KEY_BYTES]
            value = value[: MAX_WRITTEN_BYTES - len(key)]
        contents.append((key if key_bytes >= 0 else None, value, truncated_from))
    return contents
