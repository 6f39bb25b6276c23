"""Targets for what reads times and files, in the manner of targets.py."""

import csv
import io
import json
import re
import tempfile
from datetime import UTC, datetime, timedelta, timezone
from fractions import Fraction
from pathlib import Path

import numpy as np
import zstandard
from dateutil import parser
from kafka.partitioner.default import murmur2

from tests.files.read.containers.test_archive import zipped
from tests.fuzz.targets import damaged, fenced
from worker.config.input_settings import InputSettings
from worker.count.reasons import Reason
from worker.count.times.format_kernel import FormatKernel
from worker.count.times.iso_and_epoch import INSTANT, OTHER
from worker.count.times.time_column import Times
from worker.errors import UsageError
from worker.files.json_rows import json_rows
from worker.files.read.opening import open_rows
from worker.files.read.splitting.json_items import item_lines
from worker.files.read.splitting.spaces import Spacing
from worker.kafka.wire.partitioning import rows_by_partition
from worker.kernels.texts import Texts

_EPOCH, _MS = datetime(1970, 1, 1, tzinfo=UTC), timedelta(milliseconds=1)
_TIME_BITS = [bytes([byte]) for byte in b"0001236 9-+:.,ZTMar"]


def _fenced(texts):
    return texts._replace(data=np.frombuffer(fenced(texts.data.tobytes()), np.uint8))


def _ms(time):
    return (time.replace(tzinfo=time.tzinfo or UTC) - _EPOCH) // _MS


def _any_time(rng, first_s=-3e10, last_s=2.5e11):
    zone = timezone(timedelta(minutes=rng.choice([0, 0, 60, -210, 765])))
    return datetime.fromtimestamp(rng.uniform(first_s, last_s), zone)


def _by_kernel(time_format, texts):
    times_ms, kinds = np.zeros(len(texts), np.int64), np.full(len(texts), OTHER, np.uint8)
    FormatKernel(time_format).read(_fenced(Texts.of(texts)), times_ms, kinds)
    return zip(texts, times_ms.tolist(), kinds.tolist(), strict=True)


def fuzz_formats(rng):
    codes = [rng.choice("YYy"), *rng.choice(["md", "md", "bd", "Bd", "m", "j", "mda", "bdA"])]
    rng.shuffle(codes)
    codes += rng.choice(["", "H", "HM", "HMS", "HMSf", "HMSz", "HMSfz", "IMp", "IMSp", "HMZ"])
    marks = rng.choice([[""], ["", *"-/ :.,T", ", ", "  ", "0", "th "], list("-/ :."), ["."]])
    time_format = "%" + codes[0] + "".join(f"{rng.choice(marks)}%{code}" for code in codes[1:])
    texts = []
    for _ in range(30):
        loose = re.sub("%(?=[mdHIMSj])", lambda _: rng.choice(["%", "%-"]), time_format)
        text = _any_time(rng).strftime(rng.choice([time_format, loose]).replace("%Z", "GMT"))
        text = rng.choice([text, text, text.upper(), text.lower()]).encode()
        texts.append(text if rng.random() < 0.4 else damaged(rng, text, _TIME_BITS))
    endings = []
    for text, time_ms, kind in _by_kernel(time_format, texts):
        endings.append("left to strptime" if kind == OTHER else "read alike")
        if kind != OTHER:
            text = text.decode()
            if re.search("%S[.,]%f(?!0)", time_format):
                # We also take nanoseconds.
                text = re.sub(r"(?<=\d[.,]\d{6})\d{1,3}(?=\D*([+-][\d:]+)?\Z)", "", text)
            time = datetime.strptime(text, time_format)
            assert time_ms == _ms(time), (time_format, text)
            assert (kind == INSTANT) == bool({"z", "Z"} & set(codes))
    return endings


def fuzz_day_numbers(rng):
    time_format, unit_ms, origin_ms = rng.choice(
        [("%s", 1000, 0), ("%Q", 1, 0), ("spreadsheet", 86_400_000, -25_569 * 86_400_000)]
    )
    numbers = (rng.uniform(0, 4e12 / unit_ms) for _ in range(30))
    texts = [f"{number:.{rng.randrange(15)}f}".encode() for number in numbers]
    texts = [rng.choice([text, damaged(rng, text, _TIME_BITS)]) for text in texts]
    endings = []
    for text, time_ms, kind in _by_kernel(time_format, [*texts, b"46083.00046875"]):
        endings.append("left to Python" if kind == OTHER else "read alike")
        if kind != OTHER:
            exact_ms = Fraction(text.decode().replace(",", ".")) * unit_ms
            assert time_ms - origin_ms == (round(exact_ms, -3) if unit_ms > 1000 else int(exact_ms))
    return endings


def fuzz_shapes(rng):
    """What a text means never depends on the texts before it, which choose the kernel's formats."""
    order = rng.choice([None, "day-first", "month-first"])
    dates = ["%d %b %Y", "%-d %B %Y", "%b %-d, %Y", "%a, %d %b %Y", "%d-%b-%Y", "%Y/%-m/%-d"]
    dates += {"day-first": ["%-d/%-m/%Y", "%d.%m.%Y"], "month-first": ["%m/%d/%Y"]}.get(order, [])
    clocks = ["", " %H:%M", " %H:%M:%S.%f", " %-I:%M:%S %p", " %H:%M:%S %z"]
    written = [rng.choice(dates) + rng.choice(clocks) for _ in range(2)]
    intact = [_any_time(rng, 0, 4e9).strftime(rng.choice(written)).encode() for _ in range(10)]
    texts = intact + [damaged(rng, text, _TIME_BITS) for text in intact]
    verdicts = np.zeros(len(texts), np.uint8)
    times_ms = Times(order, "UTC").read(_fenced(Texts.of(texts)), verdicts).tolist()
    for text, time_ms, verdict in zip(texts, times_ms, verdicts, strict=True):
        alone = np.zeros(1, np.uint8)
        # The padding keeps it from the kernels.
        [alone_ms] = Times(order, "UTC").read(Texts.of([b"\t" + text]), alone)
        assert (bool(verdict), verdict or time_ms) == (bool(alone[0]), verdict or alone_ms), text
        if text in intact:
            is_day_first = order == "day-first" and not text[:4].isdigit()
            assert (verdict, time_ms) == (0, _ms(parser.parse(text, dayfirst=is_day_first))), text
    return [Reason(verdict).label for verdict in verdicts]


def _any_text(rng):
    return "".join(rng.choices('ab 1,:"\\[]{}\n\t\0é🦠', k=rng.randrange(6)))


def _any_json(rng, depth=0):
    kind = rng.randrange(5 if depth < 3 else 3)
    if kind < 3:
        return [_any_text(rng), rng.choice([True, None, -0.5]), rng.randrange(99)][kind]
    items = [_any_json(rng, depth + 1) for _ in range(rng.randrange(4))]
    return items if kind == 3 else {_any_text(rng): item for item in items}


def fuzz_json_arrays(rng):
    items = [_any_json(rng) for _ in range(rng.randrange(6))]
    text = json.dumps(items, indent=rng.choice([None, 1, "\t"]), ensure_ascii=False).encode()
    if rng.random() < 0.6:
        text = damaged(rng, text, [bytes([byte]) for byte in b'[]{},"\\ \n1'], keep=1)
    cuts = sorted(rng.choices(range(len(text) + 1), k=3))
    pieces = [(text[a:b], b is None) for a, b in zip([0, *cuts], [*cuts, None], strict=True)]
    try:
        expected = json.loads(text.decode())
    except ValueError:
        expected = None
    try:
        lines = b"".join(piece for piece, _ in item_lines(iter(pieces), "x")).split(b"\n")
    except UsageError:
        assert expected is None, text
        return ["refused"]
    if expected is None:
        return ["left to the decoder"]
    assert [json.loads(line) for line in lines if line.strip()] == expected, text
    return ["read alike"]


def fuzz_spaces(rng):
    def cell():
        word = "".join(rng.choices("ab1:,.é", k=rng.randint(1, 4)))
        inner = "".join(rng.choices(["a", " ", '""', ","], k=rng.randrange(4)))
        return rng.choice([word, f'"{inner}"'])

    rows = [[cell() for _ in range(rng.randint(1, 5))] for _ in range(5)]
    text = "".join("".join(" " * rng.randint(1, 3) + each for each in row) + "\n" for row in rows)
    marked = Spacing(joins_clocks=False).with_tabs(text.encode()).decode()
    ours, theirs = (
        list(csv.reader(io.StringIO(each), delimiter=gap, skipinitialspace=True))
        for each, gap in ((marked, "\t"), (text, " "))
    )
    assert ours == theirs, text
    broken = damaged(rng, text.encode(), [b'"', b"\\", b" ", b"\t", b"\n", b"9 9"]) + b"\n"
    marked = Spacing(joins_clocks=True).with_tabs(broken)
    assert [len(line) for line in marked.split(b"\n")] == list(map(len, broken.split(b"\n")))
    return ["read alike"]


def fuzz_sending(rng):
    names = list({_any_text(rng) for _ in range(4)})
    rows = [[_any_text(rng) for _ in names] for _ in range(rng.randrange(20))]
    cells = _fenced(Texts.of(cell.encode() for row in rows for cell in row))
    columns = [cells.take(slice(at, None, len(names))) for at in range(len(names))]
    objects = [json.loads(each) for part in json_rows(names, columns) for each in part.to_list()]
    assert objects == [dict(zip(names, row, strict=True)) for row in rows]
    keys, count = [rng.randbytes(rng.randrange(12)) for _ in range(20)], rng.randint(1, 50)
    found = rows_by_partition(_fenced(Texts.of(keys)), count, 0)
    places = sorted((row, partition) for partition, rows in found for row in rows.tolist())
    assert places == [(row, (murmur2(key) & 0x7FFFFFFF) % count) for row, key in enumerate(keys)]
    return ["written alike"]


def fuzz_containers(rng):
    """Damage that a checksum covers ends in a refusal, and never in other rows."""
    outcomes = [rng.choice([b"0", b"1"]) for _ in range(rng.choice([3, 3000]))]
    table = b"\n".join([b"outcome", *outcomes])
    frame = zstandard.ZstdCompressor(write_checksum=True).compress(table)
    content = rng.choice([frame, zipped({"a.csv": table}), zipped({"a": frame, "b": b"\xff"})])
    content = damaged(rng, content, keep=4) if rng.random() < 0.8 else content
    with tempfile.NamedTemporaryFile() as saved:
        Path(saved.name).write_bytes(content)
        try:
            with open_rows(Path(saved.name), InputSettings(), "utf-8", None) as file:
                read = [cell for batch in file.batches([0]) for cell in batch.cells[0].to_list()]
        except UsageError:
            return ["refused"]
    assert read == outcomes
    return ["read alike"]
