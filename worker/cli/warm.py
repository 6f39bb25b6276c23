"""`python -m worker.cli.warm` compiles the kernels ahead of time, as for an image."""

import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from worker.cli.main import theta
from worker.config.input_settings import InputSettings
from worker.count.times.time_fields import rehearse_times
from worker.decode.records import RecordReader
from worker.decode.rehearsal import rehearse_every_form
from worker.files.sending import Chunk, send_table
from worker.kafka.warm_up import warm_up
from worker.kafka.wire.partitioning import rows_by_partition
from worker.kernels.texts import Texts

# Enough for the tables of names to grow.
_STREAMS = 1000


def _read_a_timestamp_in_seconds() -> None:
    now_s, one = 1_600_000_000, Texts.of([b"1"])
    RecordReader(InputSettings()).add(one, one, np.array([now_s]), now_s * 1000)


def _analyze_a_file() -> None:
    rows = (f'2020-01-01T00:00:00Z,"the ""{number}""",1\n' for number in range(_STREAMS))
    with tempfile.TemporaryDirectory() as folder:
        sample = Path(folder, "sample.csv")
        sample.write_text("time,region,outcome\n" + "".join(rows))
        theta(["analyze", str(sample), "--time=time", "--by=region"], standalone_mode=False)


def _prepare_files_for_sending() -> None:
    def partition(chunks: Iterator[Chunk]) -> int:
        return sum(len(list(rows_by_partition(keys, 1, 0))) for keys, _ in chunks)

    with tempfile.TemporaryDirectory() as folder:
        for content in ('"region" "outcome"\n"north" 1\n', '[{"outcome": 1}]'):
            Path(folder, "sample").write_text(content)
            send_table(Path(folder, "sample"), partition)


if __name__ == "__main__":
    warm_up(InputSettings(), with_avro=True)
    warm_up(InputSettings(id=("id",)), with_avro=False)
    warm_up(InputSettings(positives=("n1",), total=("n",), cumulative=True), with_avro=False)
    rehearse_every_form()
    _read_a_timestamp_in_seconds()
    RecordReader(InputSettings(one=(">0",), zero=("*",)))
    rehearse_times(InputSettings(time="day,hour", time_format="%s"))
    _analyze_a_file()
    _prepare_files_for_sending()
