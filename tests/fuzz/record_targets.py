"""Text forms and headers, against json, csv, base64 and kafka-python."""

import base64
import csv
import io
import json
import re
from datetime import datetime
from decimal import Decimal

from kafka.record.memory_records import MemoryRecords

from tests.fuzz.targets import FIELDS, JSON_BITS, damaged, fenced, fenced_texts, json_text
from tests.support import making, oracles
from worker.count.reasons import Reason
from worker.count.values import text_of
from worker.decode.field_reader import FieldReader
from worker.decode.headers import HeaderReader
from worker.decode.json.envelopes import value_reader
from worker.decode.json.parts import items_of, lines_of, unquoted
from worker.decode.sorting import Sorter
from worker.decode.wanted import Wanted
from worker.kafka.wire.batches import CorruptBatch, index_batches
from worker.kernels.texts import MISSING, NESTED, NULL

_PLAIN = re.compile(rb'("(?:[^"\\]|\\.)*")(\s*:)?|[-\w.]+', re.DOTALL)
_VALUES = [
    *(b"0", b"7", b"10.25", b"0.5", b"-3", b"1e5", b"2.5E+3", b"1" * 31, b"1" * 32, b"1" * 40),
    *(b"1." + b"2" * 30, b"true", b"false", b"null", b"NaN", b"-Infinity"),
    *(b'""', b'"x"', b'"a\\"b"', b'"\\u00e9"', b'"%s"' % (b"long" * 40)),
]
_BAD_VALUES = [
    b"01",
    b"1.",
    b".5",
    b"1.e3",
    b"1e",
    b"-",
    b"tru",
    b'"\n"',
    b'"\\x"',
    b"{}",
    b"[1]",
    b"",
]


def _with_other_values(rng, document):
    def other(match):
        if match[2] or rng.random() < 0.2:
            return match[0]
        if rng.random() < 0.6:
            # The same size, with one byte changed.
            at, is_harmful = rng.randrange(len(match[0])), rng.random() < 0.1
            byte = rng.choice(b'0.e-"\\\n' if is_harmful else b"0123")
            is_changed = is_harmful or match[0][at : at + 1].isdigit()
            return match[0][:at] + bytes([byte]) + match[0][at + 1 :] if is_changed else match[0]
        return rng.choice(_BAD_VALUES if rng.random() < 0.02 else _VALUES)

    return _PLAIN.sub(other, document)


def fuzz_json_shapes(rng):
    """Among records of one shape, each gets what the full scan gives it alone, and json agrees."""
    document = _with_other_values(rng, json_text(rng).encode())
    values = [_with_other_values(rng, document) for _ in range(30)]
    values = [damaged(rng, v, JSON_BITS, keep=1) if rng.random() < 0.08 else v for v in values]
    fields = rng.sample(FIELDS, rng.randint(1, 4))
    reader = FieldReader(Wanted(tuple(fields), splits=False, looks_in_strings=False))
    columns, verdicts, *_ = reader.read(fenced_texts(values))
    quick = reader.json.quick_records
    for i, value in enumerate(values):
        alone = reader.read(fenced_texts([value]))
        assert verdicts[i] == alone.verdicts[0], value
        found = None if verdicts[i] else [oracles.cell(columns[field], i) for field in fields]
        assert verdicts[i] or found == [oracles.cell(alone.columns[each], 0) for each in fields]
        assert found == oracles.json_fields(value, fields), (value, fields)
    assert reader.json.quick_records == quick
    return ["quick"] * quick + ["scanned"] * (len(values) - quick)


def _parsed(text):
    """In a list, or else None."""
    try:
        return [json.loads(text.decode("latin-1"), parse_constant=str)]
    except ValueError:
        return None


def _mostly_damaged(rng, texts):
    return [damaged(rng, each, JSON_BITS) if rng.random() < 0.5 else each for each in texts]


def fuzz_json_parts(rng):
    def some(depth):
        return [json_text(rng, depth) for _ in range(rng.randrange(4))]

    endings = []
    lists = _mostly_damaged(rng, [f"[{' , '.join(some(2))}] ".encode() for _ in range(8)])
    parts = items_of(fenced_texts(lists))
    for i, text in enumerate(lists):
        items, parsed = parts.texts.take(parts.sources == i).to_list(), _parsed(text)
        if parsed and isinstance(parsed[0], list):
            assert parts.is_split[i] and len(items) == len(parsed[0]), text
            for found, expected in zip(items, parsed[0], strict=True):
                assert isinstance(expected, str) or _parsed(found) == [expected], text
        elif parts.is_split[i] and text.lstrip(b" \t\r\n").startswith(b"["):
            # The fault lies inside an item, for the scan to find.
            assert any(each[:1] in b"[{" and not _parsed(each) for each in items), text
        endings.append("list" if parts.is_split[i] else "no list")

    strings = _mostly_damaged(rng, [json.dumps(json_text(rng)).encode() for _ in range(4)])
    for text, found in zip(strings, unquoted(fenced_texts(strings)).to_list(), strict=True):
        if text.isascii():
            parsed = _parsed(text) if text.startswith(b'"') else None
            assert found == (parsed[0].encode(errors="surrogatepass") if parsed else text), text

    texts = _mostly_damaged(rng, ["\r\n".join(["{}", *some(0)]).encode() for _ in range(4)])
    parts = lines_of(fenced_texts(texts))
    for i, text in enumerate(texts):
        lines = [line.lstrip(b" \t\r") for line in text.split(b"\n") if line.strip(b" \t\r")]
        assert parts.is_split[i] or not (lines and isinstance((_parsed(lines[0]) or [0])[0], dict))
        assert parts.texts.take(parts.sources == i).to_list() == lines * int(parts.is_split[i]), (
            text
        )
    # All of it together, where only a crash or a lost record could show.
    values = [*lists, *strings, *texts]
    wanted = Wanted(("a", "a.b"), explode=rng.choice([None, ".", "b", "a.c"]), times=frozenset("a"))
    sources = FieldReader(wanted).read(fenced_texts(values)).sources
    assert sources is None or list(dict.fromkeys(sources.tolist())) == list(range(len(values)))
    return endings


def fuzz_rows(rng):
    separator, values, endings = rng.choice(",;|\t"), [], []
    for _ in range(20):
        cells = ["".join(rng.choices('ab1 ,;"\né', k=rng.randrange(4))) for _ in range(3)]
        row = io.StringIO()
        csv.writer(row, delimiter=separator, quoting=rng.choice([0, 1])).writerow(["x", *cells])
        value = row.getvalue().encode()
        values.append(damaged(rng, value, [b'"', b",", b"\n"], 1) if rng.random() < 0.4 else value)
    given = rng.choice([separator, None])
    wanted = Wanted(("2", "4"), row_separator=given)
    columns, verdicts, *_ = FieldReader(wanted).read(fenced_texts(values))
    for i, value in enumerate(values):
        text, readings = value.decode("latin-1").rstrip("\r\n"), []
        for each in given or ",;|\t":
            try:
                [cells] = csv.reader(io.StringIO(text, newline=""), delimiter=each, strict=True)
            except (csv.Error, ValueError):
                continue
            cells = [cell.encode("latin-1") for cell in cells] + [MISSING] * 4
            readings.append([cells[1], cells[3]])
        if verdicts[i]:
            assert not (given and readings and verdicts[i] == Reason.MALFORMED_ROW), value
        else:
            assert [oracles.cell(texts, i) for texts in columns.values()] in readings, value
        endings.append(Reason(verdicts[i]).label)
    return endings


def fuzz_headers(rng):
    def headers():
        texts = [None, b"", b"1", rng.randbytes(200)]
        return [
            (rng.choice([b"a", b"A", b"ce_type", b"", b"b"]), rng.choice(texts)) for _ in range(3)
        ]

    records = [making.record(i, None, rng.choice([None, b"v"]), 0, headers()) for i in range(5)]
    raw = making.batch(
        0, records, edit=lambda data: damaged(rng, data) if rng.random() < 0.5 else data
    )
    try:
        [piece] = index_batches(fenced(raw), 0, []).records()
    except CorruptBatch:
        return ["refused"]
    columns = HeaderReader(["a", "ce_type"]).read(piece.headers)
    try:
        expected = [record.headers for batch in MemoryRecords(raw) for record in batch]
    except Exception:
        return ["not compared"]
    for i, pairs in enumerate(expected):
        found = {name: NULL if value is None else value for name, value in pairs}
        loose = {name.lower(): NULL if value is None else value for name, value in pairs}
        for name, texts in zip(["a", "ce_type"], columns, strict=True):
            assert oracles.cell(texts, i) == found.get(name, loose.get(name, MISSING)), pairs
        assert piece.headers.copy_of(i).pairs(0) == [(k.encode(), v or b"") for k, v in pairs]
    return ["read alike"]


def fuzz_typed_json(rng):
    """Decimals in base64, and times as lists."""
    scale, cases, endings = rng.choice([0, 2, 18]), [], []
    field = {"field": "n", "type": "bytes", "name": "org.apache.kafka.connect.data.Decimal"}
    schema = {"type": "struct", "fields": [field | {"parameters": {"scale": str(scale)}}]}
    for _ in range(20):
        text = base64.b64encode(rng.randbytes(rng.randint(1, 9))).decode()
        text = rng.choice([text, text, text[:1] + "!" + text[1:]])
        time = datetime.fromtimestamp(rng.uniform(0, 4e9))
        parts = [*time.timetuple()[:6], time.microsecond * 1000, 0][: rng.randint(0, 8)]
        if parts and rng.random() < 0.3:
            parts[rng.randrange(len(parts))] = rng.choice([-1, 1.5, "1", [], 10**12])
        cases.append({"n": text, "at": parts})
    values = [json.dumps({"schema": schema, "payload": each}).encode() for each in cases]
    wanted = Wanted(("payload.n", "payload.at"), times=frozenset(["payload.at"]))
    numbers, times = value_reader(wanted, Sorter(None)).read(fenced_texts(values)).columns.values()
    for i, case in enumerate(cases):
        if "!" in case["n"]:
            assert numbers.lengths[i] == NESTED
        else:
            unscaled = int.from_bytes(base64.b64decode(case["n"]), signed=True)
            assert Decimal(text_of(numbers.at(i))) == Decimal(f"{unscaled}e-{scale}")
        parts = case["at"]
        if 3 <= len(parts) <= 7 and all(type(each) is int and 0 <= each < 10**9 for each in parts):
            expected = datetime(*parts[:6], *(each // 1000 for each in parts[6:]))
            assert datetime.fromisoformat(times.at(i).decode()) == expected
        else:
            assert times.lengths[i] == NESTED, parts
        endings.append("no time" if times.lengths[i] < 0 else "time")
    return endings
