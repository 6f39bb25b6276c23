"""Squares a replay with what an earlier release published from the same blocks.

A replay drops its alerts, since they were committed when the blocks were first merged. That holds
only while the detectors are the same. After a crash and an upgrade they may differ both ways: an
alert that only the replay raises was never published, and one that it lacks would be raised again.
"""

from collections import defaultdict
from collections.abc import Iterable, Sequence

from worker.engine import totals
from worker.engine.detection import shifts, thresholds
from worker.engine.estimates import Alert, Shift, Threshold
from worker.shards.shard import Shard


class Handover:
    """Make one before the replay."""

    def __init__(self, shard: Shard) -> None:
        self._shard, table = shard, shard.streams.table
        open_from_ms = table[totals.COLUMN][:, totals.OPEN_FROM_MS].tolist()
        self._open_from_ms = dict(zip(table.names, open_from_ms, strict=True))
        self._was_firing = dict(zip(table.names, shard.streams.firing().tolist(), strict=True))
        self._earlier_alerts = list(shard.recent_alerts)

    def settle(self, replayed: Sequence[Alert], published: Iterable[Alert]) -> list[Alert]:
        """Brings the shard in line with `published`, all of the group's alerts in order.

        Gives the replayed alerts that must still be published.
        """
        shard = self._shard
        rows = {name: row for row, name in enumerate(shard.streams.table.names)}
        known = set(self._earlier_alerts)
        since = [
            alert
            for alert in published
            if alert.stream in rows
            and alert.time_ms >= self._open_from_ms.get(alert.stream, alert.time_ms)
            and alert not in known
        ]
        by_stream: dict[str, tuple[list[Alert], list[Alert]]] = defaultdict(lambda: ([], []))
        for whose, alerts in enumerate((replayed, since)):
            for alert in alerts:
                by_stream[alert.stream][whose].append(alert)
        owed: list[Alert] = []
        for stream, (ours, theirs) in by_stream.items():
            owed += self._settle_shifts(rows[stream], ours, theirs)
            owed += self._settle_thresholds(stream, rows[stream], ours, theirs)
        owed.sort(key=lambda alert: alert.time_ms)
        shard.recent_alerts.clear()
        shard.recent_alerts.extend([*self._earlier_alerts, *since, *owed])
        return owed

    def _settle_shifts(self, row: int, ours: list[Alert], theirs: list[Alert]) -> list[Shift]:
        raised = [alert for alert in ours if isinstance(alert, Shift)]
        told = [alert for alert in theirs if isinstance(alert, Shift)]
        streams = self._shard.streams
        totals_row = streams.table[totals.COLUMN][row]
        if told and not any(_tell_the_same(told[-1], each) for each in raised):
            last = told[-1]
            if last.time_ms > totals.last_shift_ms(totals_row):
                streams.detectors.shifts.accept(streams.table[shifts.COLUMN][row], last)
                totals.note_shift(totals_row, last.time_ms, 1 if last.direction == "up" else -1)
        return [each for each in raised if not any(_tell_the_same(each, other) for other in told)]

    def _settle_thresholds(
        self, stream: str, row: int, ours: list[Alert], theirs: list[Alert]
    ) -> list[Threshold]:
        """Readers know what was published, so each side must end as that, or be told otherwise."""
        owed, sides = [], self._shard.streams.table[thresholds.COLUMN][row]
        for number, side in enumerate(("above", "below")):
            raised, told = (
                [each for each in alerts if isinstance(each, Threshold) and each.side == side]
                for alerts in (ours, theirs)
            )
            was_firing = self._was_firing.get(stream, (False, False))[number]
            is_known_firing = told[-1].state == "firing" if told else was_firing
            if bool(sides[number, thresholds.FIRING]) == is_known_firing:
                continue
            if raised and (not told or raised[-1].time_ms > told[-1].time_ms):
                owed.append(raised[-1])
            else:
                sides[number] = 0
                sides[number, thresholds.FIRING] = is_known_firing
                sides[number, thresholds.RECOVERY_FROM_MS] = told[-1].time_ms
        return owed


def _tell_the_same(one: Shift, other: Shift) -> bool:
    """Two detectors may find one change at different times, and date it a little differently."""
    earlier, later = sorted((one, other), key=lambda shift: shift.time_ms)
    reach_ms = 2 * earlier.time_ms - earlier.onset_ms
    return one.direction == other.direction and later.onset_ms <= reach_ms
