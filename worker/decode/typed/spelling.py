"""Typed values as the text that JSON would have had, for kernels. Each returns its length."""

from worker.config.time.durations import DAY_MS
from worker.count import values
from worker.count.times.iso_and_epoch import (
    END_MS,
    FIRST_MS,
    PACKED_BYTES,
    PACKED_MARK,
    STAMP_BYTES,
    write_digits,
    write_stamp,
)
from worker.kernels.arrays import Bytes
from worker.kernels.byte_access import index, inlined, subroutine

# The room that any of these needs.
MOST_SPELLED_BYTES = 32
DATE_BYTES = len("0000-00-00")
# Kinds of time: in UTC, the same where no text is needed, in no zone, in days, and since midnight.
INSTANT, PACKED_INSTANT, LOCAL_TIME, DATE, TIME_OF_DAY = range(5)
# A kind, and how many of its units make a millisecond: by Avro's logical type, or by the name
# that Kafka Connect gives its own types and Debezium's.
TIME_TYPES = {
    "date": (DATE, 1),
    "time-millis": (TIME_OF_DAY, 1),
    "time-micros": (TIME_OF_DAY, 10**3),
    "timestamp-millis": (INSTANT, 1),
    "timestamp-micros": (INSTANT, 10**3),
    "timestamp-nanos": (INSTANT, 10**6),
    "local-timestamp-millis": (LOCAL_TIME, 1),
    "local-timestamp-micros": (LOCAL_TIME, 10**3),
    "local-timestamp-nanos": (LOCAL_TIME, 10**6),
    "org.apache.kafka.connect.data.Date": (DATE, 1),
    "org.apache.kafka.connect.data.Time": (TIME_OF_DAY, 1),
    "org.apache.kafka.connect.data.Timestamp": (INSTANT, 1),
    "io.debezium.time.Date": (DATE, 1),
    "io.debezium.time.Time": (TIME_OF_DAY, 1),
    "io.debezium.time.MicroTime": (TIME_OF_DAY, 10**3),
    "io.debezium.time.NanoTime": (TIME_OF_DAY, 10**6),
    "io.debezium.time.Timestamp": (LOCAL_TIME, 1),
    "io.debezium.time.MicroTimestamp": (LOCAL_TIME, 10**3),
    "io.debezium.time.NanoTimestamp": (LOCAL_TIME, 10**6),
}

_MINUS = ord("-")
_CLOCK_BYTES = len("00:00:00.000")
_MARK, _DECIMAL = values.NUMBER_MARK, values.DECIMAL


@inlined
def spell_unsigned(number: int, out: Bytes, at: int) -> int:
    width, rest = 1, index(number)
    while rest >= index(10):
        rest //= index(10)
        width += 1
    write_digits(number, width, out, at)
    return width


@inlined
def spell_long(number: int, out: Bytes, at: int) -> int:
    sign = int(number < 0)
    out[index(at)] = _MINUS
    return sign + spell_unsigned(abs(number), out, at + sign)


@subroutine
def spell_time(kind: int, number: int, per_ms: int, out: Bytes, at: int) -> int:
    time_ms = number if per_ms == 1 else number // per_ms
    if kind == DATE:
        time_ms = min(max(number, -(1 << 30)), 1 << 30) * DAY_MS
    if kind == PACKED_INSTANT and FIRST_MS <= time_ms < END_MS:
        out[index(at)], out[index(at + 1)] = PACKED_MARK >> 8 & 0xFF, PACKED_MARK & 0xFF
        for place in range(8):
            out[index(at + 2 + place)] = time_ms >> 8 * place & 0xFF
        return PACKED_BYTES
    if kind == TIME_OF_DAY and not 0 <= time_ms < DAY_MS:
        return spell_long(number, out, at)
    write_stamp(time_ms, out, at)
    if kind == TIME_OF_DAY:
        for place in range(at, at + _CLOCK_BYTES):
            out[place] = out[place + DATE_BYTES + 1]
        return _CLOCK_BYTES
    return DATE_BYTES if kind == DATE else STAMP_BYTES - (kind == LOCAL_TIME)


@inlined
def begin_decimal(scale: int, out: Bytes, at: int) -> int:
    """What goes before a decimal's own bytes, which are big-endian. The scale is from 0 to 255."""
    out[at], out[at + 1], out[at + 2] = _MARK, _DECIMAL, scale
    return 3
