"""Which streams get series in /metrics.

- The groupings share the cap equally, so a runaway field crowds out no other.
- A grouping's oldest streams fill its share, and a newcomer never displaces one.
- `all` and the overflows are always there.
- So is a stream that is firing or has just shifted. Up to a second share's worth of those are
  exported whole; the rest have only the series that alerts are made from.
"""

import time
from collections import Counter, defaultdict, deque
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from worker.config.time.durations import HOUR_MS
from worker.engine.estimates import Estimates
from worker.engine.stream_names import groupings_of, overflow_name
from worker.engine.tallies import ALL, NEVER_MS
from worker.kernels.arrays import Ints
from worker.kernels.texts import Texts
from worker.shards.worker_status import ShardView
from worker.web.metrics.labels import Labels

JUST_SHIFTED_MS = HOUR_MS
# Event time can leap, so a shift also stays recent for this long by the wall clock.
SHOWN_FOR_S = 1800
CLOCK_NOTED_EVERY_S = 60

_NO_ROWS = np.empty(0, np.int64)


class Part(NamedTuple):
    """Some rows of a shard, with their label sets."""

    estimates: Estimates
    rows: Ints
    labels: list[str]


class Grouping(NamedTuple):
    # One of --each, or None for that of --by.
    each: str | None
    whole: list[Part]
    alerts_only: list[Part]
    streams: int
    omitted: int


class Selection(NamedTuple):
    # The monitor's, which every label set here starts with.
    labels: str
    all: list[Part]
    groupings: list[Grouping]


class _ShardState:
    def __init__(self) -> None:
        # How many of each grouping's oldest streams are exported.
        self.kept = Counter[str | None]()
        self.all_row = _NO_ROWS
        # By grouping: its overflow's row if that is here, and the rows of its other streams.
        self.rows: dict[str | None, tuple[Ints, Ints]] = {}
        self._names: Sequence[str] = ()
        # Pairs of the wall clock and the event time, over the last SHOWN_FOR_S.
        self._clocks: deque[tuple[float, int]] = deque()

    def sort_rows(self, estimates: Estimates, groupings: Sequence[str | None]) -> None:
        if estimates.names is self._names and list(self.rows) == groupings:
            return
        self._names, names = estimates.names, estimates.names[: len(estimates.totals)]
        places = np.zeros(len(names), np.int64)
        if estimates.each:
            found, found_places = groupings_of(Texts.of(name.encode() for name in names))
            own = [groupings.index(each) if each in estimates.each else 0 for each in found]
            places = np.array(own, np.int64)[found_places]
        self.all_row = _row_of(ALL.decode(), names)
        places[self.all_row], self.rows = -1, {}
        for place, each in enumerate(groupings):
            overflow = _row_of(overflow_name(each), names)
            places[overflow] = -1
            self.rows[each] = overflow, np.flatnonzero(places == place)

    def alerting(self, estimates: Estimates) -> Ints:
        """The rows that are firing or have just shifted. One may come twice."""
        now_s, clocks = time.monotonic(), self._clocks
        due = not clocks or now_s - clocks[-1][0] > CLOCK_NOTED_EVERY_S
        if due and estimates.time_ms > NEVER_MS:
            clocks.append((now_s, estimates.time_ms))
        while len(clocks) > 1 and now_s - clocks[1][0] > SHOWN_FOR_S:
            clocks.popleft()
        since_ms = clocks[0][1] - JUST_SHIFTED_MS if clocks else NEVER_MS
        flags = estimates.firing | (estimates.last_shift_ms > since_ms)
        return np.nonzero(flags)[0]


class StreamSelector:
    def __init__(self, max_streams: int, labels: Labels, has_by: bool) -> None:
        self._max_streams, self._labels, self._has_by = max_streams, labels, has_by
        self._shards: dict[int, _ShardState] = {}
        self._groupings: list[str | None] = []
        self._label_sets: dict[str, str] = {}
        self._earlier_label_sets: dict[str, str] = {}

    def select(self, owned: Mapping[int, ShardView]) -> Selection:
        known = defaultdict(_ShardState, self._shards)
        each = sorted({name for view in owned.values() for name in view.estimates.each})
        groupings: list[str | None] = [None, *each]
        if owned.keys() != known.keys() or groupings != self._groupings:
            # Share the cap out afresh, as a restart would.
            for shard in known.values():
                shard.kept.clear()
        self._groupings = groupings
        self._shards = {number: known[number] for number in sorted(owned)}
        shards = [(shard, owned[number].estimates) for number, shard in self._shards.items()]
        for shard, estimates in shards:
            shard.sort_rows(estimates, groupings)
        self._earlier_label_sets, self._label_sets = self._label_sets, {}

        monitor = self._labels.of_monitor
        of_all = [Part(own, shard.all_row, [monitor] * len(shard.all_row)) for shard, own in shards]
        sharing = groupings if self._has_by or not each else groupings[1:]
        share, spare = divmod(self._max_streams, len(sharing))
        selected = [
            self._select(grouping, shards, share + (place < spare))
            for place, grouping in enumerate(sharing)
        ]
        return Selection(monitor, of_all, selected)

    def _select(
        self, each: str | None, shards: Sequence[tuple[_ShardState, Estimates]], share: int
    ) -> Grouping:
        self._fill(each, share)
        whole, alerts_only = [], []
        room, omitted = share, 0
        for shard, estimates in shards:
            overflow, rows = shard.rows[each]
            kept, others = np.split(rows, [shard.kept[each]])
            alerting = np.intersect1d(shard.alerting(estimates), others)
            extra, brief = alerting[:room], alerting[room:]
            room -= len(extra)
            omitted += len(others) - len(extra)
            whole.append(self._part(estimates, np.concatenate([overflow, kept, extra]), each))
            alerts_only.append(self._part(estimates, brief, each))
        streams = sum(len(part.rows) for part in whole) + omitted
        return Grouping(each, whole, alerts_only, streams, omitted)

    def _fill(self, each: str | None, places: int) -> None:
        """Gives a grouping's free places to the shards in turn."""
        shards = [(shard.kept, len(shard.rows[each][1])) for shard in self._shards.values()]
        for kept, size in shards:
            kept[each] = min(kept[each], size)
        free = places - sum(kept[each] for kept, _ in shards)
        while free and (wanting := [(kept, size) for kept, size in shards if kept[each] < size]):
            share = max(free // len(wanting), 1)
            for kept, size in wanting:
                more = min(share, size - kept[each], free)
                kept[each] += more
                free -= more

    def _part(self, estimates: Estimates, rows: Ints, each: str | None) -> Part:
        names, earlier = [estimates.names[row] for row in rows.tolist()], self._earlier_label_sets
        labels = [earlier.get(name) or self._labels.of(name, each) for name in names]
        self._label_sets.update(zip(names, labels, strict=True))
        return Part(estimates, rows, labels)


def _row_of(stream: str, names: Sequence[str]) -> Ints:
    """One row, or none."""
    return np.array([names.index(stream)], np.int64) if stream in names else _NO_ROWS
