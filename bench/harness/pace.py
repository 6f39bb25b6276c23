"""Warms a contender up, and finds how much input keeps it busy for a run."""

import time
from dataclasses import replace

from bench.harness.blocks import BLOCK_RECORDS
from bench.harness.rows import Row
from bench.harness.topic import Source
from bench.harness.trial import Cost, Trial

RUN_CPU_S = 1.5
# The broker takes input more slowly than the fastest contenders read it.
_LOAD_S = 4.0
_MAX_GROWTH = 16


class Paced:
    """A trial that is fed its row's input in order, a run at a time."""

    def __init__(self, trial: Trial, source: Source, scale: float) -> None:
        self.trial, self._source, self._scale = trial, source, scale
        self._sent_blocks = 0
        self._run_blocks = 1
        self._load_s = 0.0
        self.warming: list[Cost] = []

    def warm_up(self) -> None:
        row = self._source.row
        budget_s = self.trial.contender.warm_up_cpu_s * min(1, self._scale)
        if row.batch_bytes != Row.batch_bytes:
            # Tiny batches load too slowly to keep a JIT compiler busy, so usual ones go first.
            self._grow(Source(replace(row, batch_bytes=Row.batch_bytes)), budget_s)
        self._grow(self._source, budget_s)

    def run(self) -> Cost:
        return self._feed(self._source, self._run_blocks)

    def _grow(self, source: Source, budget_s: float) -> None:
        """Feeds growing backlogs until the budget is spent and a run's size is in sight."""
        rounds = [self._feed(source, 1)]
        while True:
            self._run_blocks = self._next_blocks(rounds[-1])
            spent_s = sum(cost.cpu_s + cost.compiling_s for cost in self.warming + rounds)
            in_sight = self._run_blocks * BLOCK_RECORDS <= 3 * rounds[-1].records
            in_sight |= bool(source.row.run_records)
            if in_sight and (spent_s >= budget_s or len(rounds) >= 12):
                break
            limit = _MAX_GROWTH * rounds[-1].records // BLOCK_RECORDS
            rounds.append(self._feed(source, min(self._run_blocks, limit)))
        self.warming += rounds

    def _next_blocks(self, last: Cost) -> int:
        paced = min(last.per_cpu_s * RUN_CPU_S, last.records / self._load_s * _LOAD_S)
        records = self._source.row.run_records.get(self.trial.name, paced)
        return max(1, round(records * self._scale / BLOCK_RECORDS))

    def _feed(self, source: Source, count: int) -> Cost:
        blocks = source.blocks(self._sent_blocks, count)
        self._sent_blocks += count
        began_s = time.monotonic()
        cost = self.trial.run(blocks)
        self._load_s = self.trial.topic.released_at_s - began_s
        return cost
