"""Each target makes valid input, damages most of it, and compares us with another decoder."""

import ctypes
import io
import json
import mmap
import re
import struct
from datetime import UTC, datetime, timedelta, timezone
from decimal import Decimal, InvalidOperation, localcontext
from functools import cache

import fastavro
import numpy as np

from tests.support import making, oracles
from worker.count.reasons import Reason
from worker.count.stand_ins import StandIns
from worker.count.times.time_column import Times
from worker.count.values import number_of
from worker.decode.field_reader import FieldReader
from worker.decode.sorting import Sorter
from worker.decode.wanted import Wanted
from worker.kafka.wire.batches import CorruptBatch
from worker.kernels.texts import Texts

_ROOM_BYTES = 1 << 20
_EDGES = [
    b"\0",
    b"\1",
    b"\x7f",
    b"\x80",
    b"\xff",
    b"\xff" * 9 + b"\1",
    b"\xfe" + b"\xff" * 3 + b"\x0f",
]
JSON_BITS = [
    *(bytes([char]) for char in b'{}[]",:\\ \n\t\0-+.eE01tnu\x80'),
    b"\\u",
    b"\\ud83d",
    b"null",
]
FIELDS = ["a", "b", "a.b", "a.b.c", "B", "é", "aÉ.b"]
_KEYS = [
    "a",
    "a",
    "b",
    "b",
    "c",
    "A",
    "B",
    " a",
    "b ",
    "a.b",
    "b.c",
    "é",
    "É",
    "Aé",
    "",
    "ab",
    "a.",
]
_SYMBOLS = ["X", "Y" * 90]
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)


@cache
def _fenced_room():
    room = mmap.mmap(-1, _ROOM_BYTES + mmap.PAGESIZE)
    fence = ctypes.c_void_p(ctypes.addressof(ctypes.c_char.from_buffer(room)) + _ROOM_BYTES)
    assert ctypes.CDLL(None).mprotect(fence, ctypes.c_size_t(mmap.PAGESIZE), 0) == 0
    return memoryview(room)[:_ROOM_BYTES]


def fenced(data):
    """A copy that ends where reading on would crash."""
    view = _fenced_room()[_ROOM_BYTES - len(data) :]
    view[:] = data
    return view


def fenced_texts(values):
    texts = Texts.of(values)
    return texts._replace(data=np.frombuffer(fenced(texts.data.tobytes()), np.uint8))


def damaged(rng, data, bits=_EDGES, keep=0):
    data = bytearray(data)
    for _ in range(rng.choice([1, 1, 1, 2, 5])):
        at = rng.randint(keep, max(len(data), keep))
        new = rng.choice([b"", rng.randbytes(1), rng.choice(bits), data[at : at + 9] * 2])
        data[at : at + rng.choice([0, 1, len(new), len(new), len(new), 999])] = new
    return bytes(data)


def fuzz_batches(rng):
    def text():
        return rng.choice([None, b"", b"1", rng.randbytes(rng.choice([3, 3, 20, 20, 200, 9000]))])

    parts, expected, offset, is_damaged = [], [], rng.choice([0, 2**40]), False
    for _ in range(rng.randint(1, 4)):
        deltas = sorted(rng.sample(range(200), rng.randint(0, 5)))
        rows = [
            (d, text(), text(), rng.randint(-(9**9), 9**9) >> rng.randrange(30)) for d in deltas
        ]
        records = [making.record(*row, [(b"h", text())] * rng.choice([0, 0, 2])) for row in rows]
        flags = rng.choice([0, 0, making.LOG_APPEND_TIME, making.TRANSACTIONAL, making.CONTROL])
        harm = rng.choice([None] * 6 + ["records", "records", "sealed", "sealed", "raw"])
        edit = (lambda data: damaged(rng, data)) if harm == "records" else bytes
        codec = rng.choice(["none"] * 4 + list(making.CODECS))
        part = making.batch(offset, records, codec, flags, rng.randrange(2), 199, edit=edit)
        if harm in ("sealed", "raw"):
            part = (
                making.sealed(damaged(rng, part, keep=21))
                if harm == "sealed"
                else damaged(rng, part)
            )
        for delta, key, value, delta_ms in rows * (flags != making.CONTROL):
            time_ms = 5000 if flags == making.LOG_APPEND_TIME else 1000 + delta_ms
            expected.append((offset + delta, time_ms, key, value))
        parts.append(part)
        offset, is_damaged = offset + 200, is_damaged or harm is not None
    raw = b"".join(parts)
    aborted = [(rng.randrange(2), offset - rng.randrange(900)) for _ in range(rng.randrange(4))]
    try:
        making.decoded(
            fenced(raw), offset - rng.randrange(900), aborted, [(200, rng.randrange(600))]
        )
    except CorruptBatch:
        assert is_damaged
    try:
        rows = making.decoded(fenced(raw))
    except CorruptBatch as error:
        assert is_damaged
        return [error.cause.partition(" (")[0]]
    if not is_damaged:
        assert rows == expected
        return ["intact"]
    assert rows == oracles.specified_records(raw)
    return ["damaged, read alike"]


def json_text(rng, depth=0):
    space = rng.choice(["", "", "", " ", "\r\n\t"])
    kind = rng.randrange(8 if depth < 4 else 5) if depth else 7
    if kind < 2:
        text = "".join(rng.choices('abc "\\/\n\0é€😀\ud800', k=rng.choice([0, 1, 4, 40])))
        return json.dumps(text, ensure_ascii="\ud800" in text or rng.random() < 0.5)
    if kind < 5:
        return rng.choice(["0", "-0", "12", "-1.50", "1e9", "2E-3", "true", "false", "null", "NaN"])
    items = [json_text(rng, depth + 1) for _ in range(rng.randrange(5))]
    if kind == 5:
        return f"[{space}{f'{space},'.join(items)}]"
    keys = [json.dumps(rng.choice(_KEYS), ensure_ascii=rng.random() < 0.5) for _ in items]
    pairs = [f"{key}{space}:{space}{item}" for key, item in zip(keys, items, strict=True)]
    return f"{{{space}{f',{space}'.join(pairs)}{space}}}"


def fuzz_json(rng):
    values = [json_text(rng).encode() for _ in range(20)]
    values = [damaged(rng, v, JSON_BITS, keep=1) if rng.random() < 0.6 else v for v in values]
    fields = rng.sample(FIELDS, rng.randint(1, 4))
    columns, verdicts, *_ = FieldReader(
        Wanted(tuple(fields), splits=False, looks_in_strings=False)
    ).read(fenced_texts(values))
    for i, value in enumerate(values):
        expected = oracles.json_fields(value, fields)
        found = None if verdicts[i] else [oracles.cell(columns[field], i) for field in fields]
        assert found == expected, (value, fields)
    return [Reason(verdict).label for verdict in verdicts]


def _avro_schema(rng, names, depth=0):
    """A schema, and a function that makes its values."""
    kind = rng.choice(["plain"] * 4 + ["record", "union", "array", "map"] * (depth < 4))
    names.append(name := f"T{len(names)}")
    if kind == "record" or depth == 0:
        keys = rng.sample("abcB", rng.randint(0 if depth else 2, 4))
        parts = {key: _avro_schema(rng, names, depth + 1) for key in keys}
        fields = [{"name": key, "type": schema} for key, (schema, _) in parts.items()]
        schema = {"type": "record", "name": name, "fields": fields}
        return schema, lambda: {key: make() for key, (_, make) in parts.items()}
    if kind == "plain":
        return rng.choice([
            ("boolean", lambda: rng.random() < 0.5),
            ("long", lambda: rng.randint(-(2**63), 2**63 - 1) >> rng.choice([0, 30, 60])),
            ("double", lambda: rng.choice([0.0, 1.0, rng.random()])),
            ("string", lambda: "é1" * rng.choice([0, 1, 50])),
            ("bytes", lambda: b"ab" * rng.randrange(3)),
            ({"type": "fixed", "name": name, "size": 3}, lambda: b"abc"),
            ({"type": "enum", "name": name, "symbols": _SYMBOLS}, lambda: rng.choice(_SYMBOLS)),
        ])  # fmt: skip
    inner, make = _avro_schema(rng, names, depth + 1)
    if kind == "array":
        return {"type": kind, "items": inner}, lambda: [make() for _ in range(rng.randrange(3))]
    if kind == "map":
        return {"type": kind, "values": inner}, lambda: {k: make() for k in rng.sample("ac", 2)}
    union = inner if isinstance(inner, list) else rng.sample(["null", inner], 2)
    return union, lambda: rng.choice([None, make()])


def fuzz_avro(rng):
    schema, make = _avro_schema(rng, [])
    parsed, fields = fastavro.parse_schema(schema), rng.sample(["a", "b", "c", "a.a", "c.a.c"], 3)
    intact = [making.avro(parsed, make()) for _ in range(20)]
    values = [damaged(rng, value, keep=5) if rng.random() < 0.5 else value for value in intact]
    columns, verdicts, *_ = FieldReader(
        Wanted(tuple(fields)), Sorter(making.KnownSchemas(schema))
    ).read(fenced_texts(values))
    for i, value in enumerate(values):
        assert not (verdicts[i] and value == intact[i]), (schema, value)
        if verdicts[i]:
            continue
        source = io.BytesIO(value[5:])
        try:
            datum = fastavro.schemaless_reader(
                source, parsed, handle_unicode_errors="surrogateescape"
            )
        except (IndexError, ValueError):
            # We do not look at the symbol of an enum that nobody wants.
            assert value != intact[i] and '"enum"' in json.dumps(schema)
            continue
        assert not source.read()
        for field in fields if value == intact[i] else ():
            found = oracles.cell(columns[field], i)
            assert oracles.is_same(found, oracles.avro_field(datum, field)), (schema, datum, field)
    return [Reason(verdict).label for verdict in verdicts]


def fuzz_times(rng):
    texts, intact = [], []
    for _ in range(20):
        zone = timezone(timedelta(minutes=rng.choice([0, 0, 60, -210, 765])))
        time = datetime.fromtimestamp(rng.uniform(-3e10, 2.5e11), zone)
        text = time.isoformat(rng.choice("T "), rng.choice(["minutes", "seconds", "microseconds"]))
        text = rng.choice([text, text.replace("+00:00", "Z"), text[:-6], text[:10]]).encode()
        is_intact = rng.random() < 0.4
        texts.append(
            text if is_intact else damaged(rng, text, [b"0", b"9", b"-", b":", b"Z", b"."])
        )
        intact.append(is_intact)
    verdicts = np.zeros(len(texts), np.uint8)
    times_ms = Times(None, "UTC").read(fenced_texts(texts), verdicts)
    shape = re.compile(rb"\d{4}-\d\d-\d\d([T ]\d\d:\d\d(:[0-5]\d(\.\d+)?)?(Z|[+-]\d\d:[0-5]\d)?)?")
    for text, is_intact, time_ms, verdict in zip(texts, intact, times_ms, verdicts, strict=True):
        assert not (is_intact and verdict), text
        if shape.fullmatch(text):
            try:
                time = datetime.fromisoformat(text.decode())
            except ValueError:
                assert verdict, text
                continue
            since = time.replace(tzinfo=time.tzinfo or UTC) - _EPOCH
            if 1000 < time.year < 9998:
                assert (verdict, time_ms) == (0, since // timedelta(milliseconds=1)), text
    return [Reason(verdict).label for verdict in verdicts]


def _decimal(text):
    """What Python reads, and a decimal comma that cannot be a thousands separator."""
    text = text.decode("latin-1").strip(" \t\r\n")
    while len(text) > 1 and text[0] == text[-1] == '"':
        text = text[1:-1].strip(" \t\r\n")
    if re.fullmatch(r"-?\d+,\d+", text) and not re.fullmatch(r"-?[1-9]\d?\d?,\d{3}", text):
        text = text.replace(",", ".")
    try:
        is_plain = re.fullmatch(r"[-+.\d]+([eE][-+]?\d{1,9})?", text)
        return Decimal(text) if is_plain else None
    except InvalidOperation:
        return None


def _number_near(rng, cut):
    """As a decoder would give it, and its exact value."""
    with localcontext(prec=100):
        step = Decimal(rng.randint(-999, 999)).scaleb(-rng.choice([0, 2, 3, *range(30)]))
        number = rng.choice([cut + step, cut * (1 + step), step])
        scale = rng.choice([0, 2, 18])
        unscaled = int(number.scaleb(scale))
    form = rng.randrange(8)
    if form == 0:
        return b"\xffd" + struct.pack("<d", number), Decimal(repr(float(number)))
    if form == 1 and abs(number) < 10**38:
        return b"\xfff" + struct.pack("<f", number), Decimal(str(np.float32(float(number))))
    if form == 2 and abs(unscaled) < 10**38:
        value = b"\xffn" + bytes([scale]) + unscaled.to_bytes(16, signed=True)
        return value, Decimal(f"{unscaled}e-{scale}")
    text = format(number, rng.choice(["f", "f", "e", "+E", ".3f", "040f", ".0f"]))
    text = rng.choice([text, text, text.replace(".", ","), f' "{text}"\r\n']).encode()
    if form == 3:
        text = damaged(rng, text, [bytes([byte]) for byte in b'09.,-+eE "'])
        text = bytes(byte for byte in text if byte in b'0123456789.,-+eE "x:/')
    return text, _decimal(text)


def fuzz_numbers(rng):
    usual = ["0", "0.1", "0.3", "300", "-1.5", "1e-7", "9007199254740993", "1e300", "1e-320"]
    cuts = [Decimal(cut) for cut in rng.sample(usual, 2)]
    cuts.append(Decimal(f"{rng.randrange(10 ** rng.randint(1, 25))}e{rng.randint(-30, 9)}"))
    cases = [_number_near(rng, rng.choice(cuts)) for _ in range(50)]
    texts, exact = fenced_texts([text for text, _ in cases]), dict(cases)
    stand_ins = StandIns(cuts, reads_java=False).put_in(texts).to_list()
    endings = []
    for (text, number), stand_in in zip(cases, stand_ins, strict=True):
        assert number_of(text) == number, text
        if number is None:
            assert stand_in == text
            endings.append("no number")
        else:
            sides = [[each.compare(cut) for cut in cuts] for each in (number, exact[stand_in])]
            assert sides[0] == sides[1], (text, stand_in, cuts)
            endings.append("read itself" if stand_in == text else "stood in for")
    return endings
