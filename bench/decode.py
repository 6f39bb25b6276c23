"""`python -m bench.decode`: the cost of bytes to tallies for each row of the table, with no broker.

For JSON it also sets the field scanner beside msgspec, given the same values already joined into
lines and told their types, which spares msgspec work that a worker would have to do.
"""

import time
from collections.abc import Callable

import click
import msgspec
import numpy as np

from bench.harness.blocks import BLOCK_RECORDS, SECOND, Block, build_block
from bench.harness.registry import registry_url
from bench.harness.rows import ROWS, Row
from worker.config.input_settings import InputSettings
from worker.config.options import read_settings
from worker.decode.field_reader import FieldReader
from worker.decode.records import RecordReader
from worker.decode.registry.client import Registry
from worker.decode.wanted import Wanted
from worker.engine.tallies import N0, N1, STREAM
from worker.kafka.wire.batches import index_batches

FETCH_BYTES = 1 << 20
_SECOND_MS = 1_767_225_600_000


class Observation(msgspec.Struct, gc=False):
    outcome: int
    region: str


def fetches_of(row: Row, block: Block) -> list[bytes]:
    fetches = []
    for batches in block.batches:
        fetch, offset = bytearray(), 0
        for batch in batches:
            fetch += offset.to_bytes(8) + batch.stamped(row, _SECOND_MS, SECOND)[8:]
            offset += batch.count
            if len(fetch) >= FETCH_BYTES or batch is batches[-1]:
                fetches.append(bytes(fetch))
                fetch.clear()
    return fetches


def jobs_of(row: Row, records: int) -> dict[str, Callable[[], object]]:
    block = build_block(row, 0, records)
    fetches = fetches_of(row, block)
    registry = Registry(registry_url()) if row.has_registry else None
    options = {name: [value] for name, value in row.options.items()}
    reader = RecordReader(read_settings(InputSettings, options), registry)

    def pieces():
        return (piece for fetch in fetches for piece in index_batches(fetch, 0, []).records())

    def tally():
        for piece in pieces():
            reader.add(piece.keys, piece.values, piece.timestamps_ms, 2 * _SECOND_MS, piece.headers)
        return reader.tallier.take()

    rows = tally().rows
    expected = block.counts.sum(0) // row.streams_per_record
    if rows[rows[:, STREAM] == 0][:, [N0, N1]].sum(0).tolist() != expected.tolist():
        raise SystemExit(f"{row.title}: the counts are wrong")
    jobs = {"batches": lambda: sum(1 for _ in pieces()), "whole": tally}
    if (
        row.format == "json"
        and row.layout in ("fields", "varied")
        and not (row.bad_share or row.timed)
    ):
        columns = [piece.values.packed() for piece in pieces()]
        lines = [b"\n".join(values.to_list()) for values in columns]
        scanner = FieldReader(Wanted(("outcome", "region"), takes_bare=True))
        decoder = msgspec.json.Decoder(Observation)
        jobs["scanner"] = lambda: sum(len(scanner.read(values).verdicts) for values in columns)
        jobs["msgspec"] = lambda: sum(len(decoder.decode_lines(text)) for text in lines)
    return jobs


def cpu_ns(job: Callable[[], object]) -> int:
    start_ns = time.thread_time_ns()
    job()
    return time.thread_time_ns() - start_ns


@click.command()
@click.argument("names", nargs=-1, type=click.Choice(list(ROWS)))
@click.option("--records", default=4 * BLOCK_RECORDS, help="In each row's input.")
@click.option("--runs", default=15, help="Interleaved; the median is shown.")
def main(names: tuple[str, ...], records: int, runs: int) -> None:
    print("| CPU ns a record | to columns | to tallies | scanner | msgspec | msgspec ÷ scanner |")
    print("|---|--:|--:|--:|--:|--:|")
    for row in (ROWS[name] for name in names or ROWS):
        jobs = jobs_of(row, records)
        costs = np.median([[cpu_ns(job) for job in jobs.values()] for _ in range(runs)], 0)
        cells = [f"{cost / records:.1f}" for cost in costs]
        cells += [f"{costs[3] / costs[2]:.1f}×"] if len(costs) > 2 else [""] * 3
        print("|", " | ".join([row.title, *cells]), "|", flush=True)


if __name__ == "__main__":
    main()
