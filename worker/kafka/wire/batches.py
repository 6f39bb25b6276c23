"""The bytes of a fetch as columns of committed records."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from worker.decode.headers import Headers
from worker.decode.record_copy import RecordCopy
from worker.errors import ThetaError
from worker.kafka.wire import batch_kernels as kernels
from worker.kafka.wire import codecs
from worker.kafka.wire.batch_kernels import DROPPED, END, FIRST_OFFSET, KIND, LAST_OFFSET, START
from worker.kernels.arrays import Bytes, Ints
from worker.kernels.byte_access import read_only
from worker.kernels.texts import Texts

MAX_BATCH_BYTES = 64 << 20
# Small enough to stay in the processor's cache, large enough that Python's share is slight.
PIECE_RECORDS = 1 << 15
PIECE_BYTES = 1 << 20

_CAUSES = {
    kernels.BAD_HEADER: "its header is damaged",
    kernels.OLD_MAGIC: "it is in a message format from before Kafka 0.11",
    kernels.BAD_CRC: "its CRC does not match its bytes",
    kernels.UNKNOWN_CODEC: "its compression codec is unknown",
    kernels.BAD_RECORD: "a record in it is malformed",
}


class CorruptBatch(ThetaError):
    def __init__(self, first_offset: int, last_offset: int, cause: str) -> None:
        super().__init__(
            f"the batch at offsets {first_offset} to {last_offset} cannot be read: {cause}"
        )
        self.first_offset, self.last_offset, self.cause = first_offset, last_offset, cause


class Records(NamedTuple):
    """A null key or value has the length MISSING."""

    keys: Texts
    values: Texts
    timestamps_ms: Ints
    offsets: Ints
    # The indices, rising, of the records whose value's schema is named in a header, so that the
    # value itself does not show that it is Avro or Protobuf. Usually empty.
    with_schema_header: Ints
    may_name_key_schemas: bool = False

    @property
    def headers(self) -> Headers:
        return Headers(self.values, self.with_schema_header, self.may_name_key_schemas)

    def take(self, indices: Ints | None) -> "Records":
        """For the rows that records were decoded into. None is each record once."""
        if indices is None:
            return self
        return Records(
            self.keys.take(indices),
            self.values.take(indices),
            self.timestamps_ms[indices],
            self.offsets[indices],
            np.flatnonzero(np.isin(indices, self.with_schema_header)),
            self.may_name_key_schemas,
        )

    def header_names(self, index: int) -> list[bytes]:
        return [name for name, _ in self.headers.pairs(index)]

    def copy_of(self, index: int) -> RecordCopy:
        return RecordCopy.of(self.keys, self.values, self.headers, index)


@dataclass(frozen=True)
class Batches:
    # Past the last whole batch. Trust it only once `records` has been read to its end.
    next_offset: int
    # The last batch's, or -1.
    leader_epoch: int
    _raw: Bytes
    _index: Ints
    _fetch_offset: int
    _gaps: Sequence[tuple[int, int]]

    @property
    def batch_count(self) -> int:
        return len(self._index)

    def records(self) -> Iterator[Records]:
        """Pieces of bounded size, none empty, each valid until the next. Raises CorruptBatch."""
        batches, row = self._index.copy(), 0
        decompressor = None
        while row < len(batches):
            stop, compressed = kernels.check_run(self._raw, batches, row, PIECE_BYTES)
            if stop == row:
                self._pass_over(batches[row])
                row += 1
            while row < stop:
                run, data = batches[row:stop], self._raw
                if compressed:
                    decompressor = decompressor or codecs.Decompressor()
                    try:
                        run, data = _decompress(decompressor, self._raw, run)
                    except ValueError as error:
                        self._pass_over(run[0], str(error))
                        row += 1
                        continue
                yield from self._pieces(data, run)
                row += len(run)

    def _pieces(self, data: Bytes, run: Ints) -> Iterator[Records]:
        row = done = 0
        # No record is shorter than 7 bytes, so a small fetch gets small columns.
        room = min(PIECE_RECORDS, len(data) // 7 + 1)
        while row < len(run):
            spans, numbers = np.empty((4, room), np.int32), np.empty((3, room), np.int64)
            count, listed, has_key_schema, row, done = kernels.split(
                self._raw, data, run, row, done, spans, numbers, numbers[2]
            )
            with_schema = numbers[2, :listed]
            spans, numbers = spans[:, :count], numbers[:, :count]
            if count and numbers[1, 0] < self._fetch_offset:
                first = np.count_nonzero(numbers[1] < self._fetch_offset)
                spans, numbers = spans[:, first:], numbers[:, first:]
                with_schema = with_schema[with_schema >= first] - first
            if numbers.size:
                keys, values = Texts(data, spans[0], spans[1]), Texts(data, spans[2], spans[3])
                yield Records(keys, values, numbers[0], numbers[1], with_schema, has_key_schema)
            if row < len(run) and run[row, KIND] < DROPPED:
                self._pass_over(run[row])
                row, done = row + 1, 0

    def _pass_over(self, batch: Ints, cause: str | None = None) -> None:
        """For a batch that cannot be read. Raises CorruptBatch unless its loss is accepted."""
        first, last = int(batch[FIRST_OFFSET]), int(batch[LAST_OFFSET])
        first_unread = min(max(first, self._fetch_offset), last)
        if not any(start <= first_unread and last <= end for start, end in self._gaps):
            raise CorruptBatch(first, last, cause or _CAUSES[int(batch[KIND])])


def index_batches(
    raw: bytes | bytearray | memoryview,
    fetch_offset: int,
    aborted: Sequence[tuple[int, int]],
    gaps: Sequence[tuple[int, int]] = (),
) -> Batches:
    """Walks the headers only, and never raises. `raw` may end in part of a batch.

    `aborted` is the fetch's (producer id, first offset) pairs. A batch that cannot be read is
    passed over if it lies within one of the (first offset, last offset) ranges in `gaps`. One that
    can be read is read, wherever it lies.
    """
    data = read_only(np.frombuffer(raw, np.uint8), np.uint8)
    # Messages of the old formats can be shorter. Those that find no room come in the next fetch.
    batches = np.empty((len(data) // kernels.HEADER_BYTES + 1, 6), np.int64)
    by_offset = np.array(sorted(aborted, key=lambda transaction: transaction[1]), np.int64)
    count, next_offset, epoch = kernels.walk(data, fetch_offset, by_offset.reshape(-1, 2), batches)
    # Where most of the room was not needed, a copy frees it.
    index = batches[:count] if 2 * count > len(batches) else batches[:count].copy()
    return Batches(next_offset, epoch, data, index, fetch_offset, gaps)


def _decompress(
    decompressor: codecs.Decompressor, raw: Bytes, run: Ints, room_bytes: int = 3 * PIECE_BYTES
) -> tuple[Ints, Bytes]:
    """The first batches of `run`, now pointing into their decompressed bytes, and those bytes.

    Raises ValueError, with the cause, if the very first cannot be decompressed.
    """
    data = np.empty(room_bytes, np.uint8)
    source, target, ends = raw.data, data.data, [0]
    for start, end, kind in run[:, START : KIND + 1].tolist():
        used = ends[-1]
        if used >= PIECE_BYTES:
            break
        try:
            if kind != DROPPED:
                used += decompressor.into(kind, source[start:end], target[used:])
        except codecs.NoRoom:
            if len(ends) > 1:
                break
            if room_bytes < MAX_BATCH_BYTES:
                return _decompress(decompressor, raw, run[:1], MAX_BATCH_BYTES)
            cause = f"it decompresses to more than the limit of {MAX_BATCH_BYTES >> 20} MB"
            raise ValueError(cause) from None
        except ValueError as error:
            if len(ends) > 1:
                break
            raise ValueError(f"its {codecs.NAMES[kind]} data is damaged ({error})") from None
        ends.append(used)
    run = run[: len(ends) - 1]
    run[:, START], run[:, END] = ends[:-1], ends[1:]
    return run, read_only(data[: ends[-1]], np.uint8)
