"""The windows of a table of streams: a column of rings for each length."""

from collections.abc import Callable, Sequence

import numpy as np

from worker.config.watch_settings import Window
from worker.engine.estimates import History, WindowCounts
from worker.engine.stream_table import Column, StreamTable
from worker.engine.tallies import N0, N1, NEVER_MS, STREAM, Rows
from worker.engine.ticks import WaitingTicks
from worker.engine.windows import LastWindow, Ring
from worker.kernels.arrays import Ints


def column_of(window: Window) -> str:
    """Windows of one length, such as 1d and 24h, share a column."""
    return f"window/{window.length_ms}"


class StreamWindows:
    """With `last_clock_ms`, they are kept only as they will be at that time, with no history."""

    def __init__(self, table: StreamTable, last_clock_ms: int | None) -> None:
        self._table, self._last_clock_ms = table, last_clock_ms
        self._rings: dict[Window, Ring | LastWindow] = {}
        self._by_column: dict[str, Ring | LastWindow] = {}
        # By column: the clock when a window was added. What came before is not in it.
        self.added_at_ms: dict[str, int] = {}

    def define(self, windows: Sequence[Window], clock_ms: int) -> dict[str, Column]:
        """Have just these. Gives the fresh row of each column, for the table."""
        last_ms, rings = self._last_clock_ms, {each: Ring.covering(each) for each in windows}
        self._rings = {
            window: ring if last_ms is None else LastWindow(*ring.ends_ms(last_ms))
            for window, ring in rings.items()
        }
        self._by_column = {column_of(window): ring for window, ring in self._rings.items()}
        self.added_at_ms = {each: self.added_at_ms.get(each, clock_ms) for each in self._by_column}
        return {column: ring.fresh_row() for column, ring in self._by_column.items()}

    def add(self, rows: Rows) -> None:
        for column, ring in self._by_column.items():
            ring.add(self._table[column], rows)

    def ends_ms(self, clock_ms: int) -> list[tuple[int, int]]:
        return [ring.ends_ms(clock_ms) for ring in self._rings.values()]

    def counts(
        self, streams: Ints, clock_ms: int, future: WaitingTicks
    ) -> tuple[WindowCounts, ...]:
        windows = []
        for window, ring in self._rings.items():
            counts = ring.counts(self._table[column_of(window)], streams, clock_ms)
            start_ms, end_ms = ring.ends_ms(clock_ms)
            # Tallies that were ahead of the clock, and that the window has now reached.
            reached = future.between(start_ms, end_ms)
            if len(reached):
                extra = np.zeros((len(self._table), 2), np.int64)
                np.add.at(extra, reached[:, STREAM], reached[:, N1 : N0 + 1])
                counts += extra[streams]
            added_at_ms = self.added_at_ms[column_of(window)]
            partial = added_at_ms != NEVER_MS and added_at_ms >= start_ms
            windows.append(WindowCounts(window.name, start_ms, end_ms, partial, counts))
        return tuple(windows)

    def historian(self, clock_ms: int) -> Callable[[int, Ints], History]:
        """Gives the buckets of a window, by index, for some streams, as they are now."""
        historians = [
            Ring.covering(window).historian(self._table[column_of(window)], clock_ms)
            for window in self._rings
        ]
        return lambda window, streams: historians[window](streams)
