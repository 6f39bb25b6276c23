"""How many workers a shard can keep up with: each sends it a block a second.

The peers are simulated. Their blocks are real, and so is all that is done with them; the broker
and the fetches that would bring the blocks are left out.
"""

import time

import numpy as np

from bench.harness.report import figure, heading, line
from worker.config.input_settings import InputSettings
from worker.config.watch_settings import TICK_MS, WatchSettings
from worker.engine.tallies import Tallies
from worker.kernels.texts import Texts
from worker.shards.ledger import GroupIdentity, Ledger, Span, Statement
from worker.shards.shard import Shard
from worker.shards.watermarks import Report
from worker.storage import blocks

_START_MS = 1_767_571_200_000
_SECONDS = 5
# Each worker has one partition, with two of this shard's streams and a million records a second.
_STREAMS, _RECORDS_PER_TICK = 2, 100_000
_IDENTITY = GroupIdentity("observations", InputSettings(by=("@key",)), 4, *["0" * 36] * 3)


def _block(worker: int, workers: int, second: int, random: np.random.Generator) -> bytes:
    sent_at_ms = _START_MS + 1000 * (second + 1) + 1000 * worker // workers
    ticks_ms = (sent_at_ms // TICK_MS - np.arange(1000 // TICK_MS)[::-1]) * TICK_MS
    names = Texts.of([b"all", *(b"key=%d-%d" % (worker, each) for each in range(_STREAMS))])
    streams, times_ms = np.repeat(range(names.size), len(ticks_ms)), np.tile(ticks_ms, names.size)
    ones = random.binomial(_RECORDS_PER_TICK, 0.3, len(streams))
    rows = np.stack([streams, times_ms, ones, _RECORDS_PER_TICK - ones], axis=1)
    spans = (Span(worker, second, second + 1),)
    reports = (Report(worker, sent_at_ms, False, sent_at_ms),)
    statement = Statement(_IDENTITY, workers, sent_at_ms, sent_at_ms, spans, reports)
    [block] = blocks.encode(statement, Tallies(names, rows))
    return block


def _shares_of_a_core(workers: int) -> tuple[float, float]:
    """Of a shard that merges the blocks, and of a count stage that follows their statements."""
    random, shard, ledger = np.random.default_rng(0), Shard(WatchSettings(), 0, 4), Ledger()
    spent_s = np.zeros((_SECONDS, 2))
    for second in range(_SECONDS):
        sent = [_block(worker, workers, second, random) for worker in range(workers)]
        began_s = time.process_time()
        for block in sent:
            shard.merge(blocks.decode(block))
        merged_s = time.process_time()
        for block in sent:
            ledger.enter(blocks.decode_statement(block))
        spent_s[second] = merged_s - began_s, time.process_time() - merged_s
    counted = shard.streams.estimates().totals[0].sum()
    assert counted == _SECONDS * workers * _RECORDS_PER_TICK * 1000 // TICK_MS
    # The first two seconds make the streams, and close no tick.
    return tuple(spent_s[2:].mean(axis=0))


if __name__ == "__main__":
    heading("% of a core, by workers", "workers", "a shard", "each worker's ledger")
    for count in (10, 100, 400, 1000, 2000):
        line(f"{count:,}", *(figure(100 * share) for share in _shares_of_a_core(count)))
