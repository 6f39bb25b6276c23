"""A group's estimates and lag, as a table or as JSON Lines."""

import heapq
from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from worker.engine.estimates import Estimates
from worker.output import tables
from worker.output.results import Json, encode, estimate_texts
from worker.output.wording import rate
from worker.shards.ledger import Ledger
from worker.terminal import printable


class GroupStatus:
    def __init__(
        self, group: str, shards: Sequence[Estimates], ledger: Ledger, lags: Mapping[int, int]
    ) -> None:
        """`lags` is in records, by partition, and empty if the input topic has gone."""
        self._group, self._shards, self._ledger, self._lags = group, shards, ledger, lags
        self._topic = ledger.identity and ledger.identity.topic
        self._stream_count = sum(len(shard.names) for shard in shards)
        self._false_alerts_per_day = sum(
            len(shard.names) * shard.watch_settings.false_alerts_per_stream_day for shard in shards
        )

    def json_lines(self) -> Iterator[bytes]:
        texts = [estimate_texts(shard) for shard in self._shards]
        for shard, row in self._first_streams(self._stream_count):
            yield texts[shard].at(row)
        yield encode(self._summary())

    def table_lines(self) -> Iterator[str]:
        if not self._shards:
            yield f"Group {self._group} has committed nothing yet."
            return
        figures = tables.figure_titles(self._shards[0].watch_settings)
        titles = ["stream", *figures, "current θ", "late n1", "late n0"]
        shown = self._first_streams(tables.STREAMS_SHOWN)
        yield from tables.table(titles, (_cells(self._shards[at], row) for at, row in shown), 1)
        if len(shown) < self._stream_count:
            yield f"… and {self._stream_count - len(shown):,} more streams; --json has them all"
        yield ""
        yield from self._statistical_notes(shown)
        yield from self._summary_lines()

    def _statistical_notes(self, shown: list[tuple[int, int]]) -> Iterator[str]:
        dispersions = [
            tables.total_dispersions(self._shards[at], np.array([row]))[0] for at, row in shown
        ]
        if note := tables.interval_note(np.array(dispersions)):
            yield note
        if learning := [name for shard in self._shards for name in tables.learning_streams(shard)]:
            yield tables.learning_note(learning)

    def _first_streams(self, count: int) -> list[tuple[int, int]]:
        """The shard and row of each: `all`, and then by name."""
        streams = (
            (name != "all", name, number, row)
            for number, shard in enumerate(self._shards)
            for row, name in enumerate(shard.names)
        )
        return [(number, row) for _, _, number, row in heapq.nsmallest(count, streams)]

    def _summary(self) -> Json:
        return {
            "type": "status",
            "group": self._group,
            "topic": self._topic,
            "streams": self._stream_count,
            "lag_records": sum(self._lags.values()) if self._lags else None,
            "lag_by_partition": self._lags,
            "rejected": self._ledger.rejected,
            "skipped": self._ledger.skipped,
            "false_alerts_per_day": self._false_alerts_per_day,
        }

    def _summary_lines(self) -> Iterator[str]:
        if self._lags:
            yield f"Lag: {sum(self._lags.values()):,} records of {self._topic}."
        else:
            yield f"Topic {self._topic} was deleted."
        ledger, streams = self._ledger, self._stream_count
        for fate, reasons in (("Rejected", ledger.rejected), ("Skipped", ledger.skipped)):
            if reasons:
                counts = (f"{count:,} {reason}" for reason, count in sorted(reasons.items()))
                yield f"{fate}: {', '.join(counts)}."
        yield (
            f"The budget allows {self._false_alerts_per_day:.3g} false shift alerts a day "
            f"over {streams:,} stream{'s' * (streams != 1)}."
        )


def _cells(estimates: Estimates, row: int) -> list[str]:
    window = estimates.windows[0]
    [figures] = tables.total_cells(estimates, np.array([row]))
    late_shares = estimates.late[row] / np.maximum(estimates.totals[row], 1)
    return [
        printable(estimates.names[row]),
        *figures,
        f"{rate(*window.counts[row].tolist())} in {printable(window.name)}",
        *(f"{share:.1%}" for share in late_shares),
    ]
