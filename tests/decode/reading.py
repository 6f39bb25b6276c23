"""Whole records, with keys and headers, through a real record batch to counts."""

from collections import Counter

from tests.support import making
from worker.config.input_settings import InputSettings
from worker.count.reasons import Reason
from worker.decode.record_fields import NO_MESSAGES
from worker.decode.records import RecordReader
from worker.kafka.wire.batches import index_batches


class Read:
    """Each record is a value, or (key, value), or (key, value, headers)."""

    def __init__(self, records, registry=None, messages=NO_MESSAGES, **settings):
        self.reader = RecordReader(InputSettings(**settings), registry, messages=messages)
        whole = [each if isinstance(each, tuple) else (None, each) for each in records]
        raw = making.batch(0, [_record(i, *each) for i, each in enumerate(whole)])
        [self._piece] = index_batches(raw, 0, []).records()
        keys, values, *_ = self._piece
        decoded = self.reader.read(keys, values, self._piece.headers)
        self._piece = self._piece.take(decoded.sources)
        tallied = self.reader.tally(decoded, self._piece.timestamps_ms, making.NOW_MS)
        self._verdicts = tallied.verdicts.tolist()
        self.offsets = self._piece.offsets.tolist()
        self.times_ms = tallied.times_ms[tallied.verdicts == 0].tolist()
        self.counts = making.totals(self.reader.tallier.take())
        self.reasons = Counter(Reason(each).label for each in self._verdicts if each)

    @property
    def advice(self):
        """For the first row that was rejected."""
        row, reason = next((i, Reason(v)) for i, v in enumerate(self._verdicts) if v)
        return self.reader.advice(self._piece.copy_of(row), reason)


def _record(delta, key, value, headers=()):
    pairs = [(name.encode(), making.encoded(text)) for name, text in headers]
    return making.record(delta, making.encoded(key), making.encoded(value), 0, pairs)
