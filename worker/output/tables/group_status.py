"""What a group has committed, as a table, as JSON Lines or as a flat table."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import Any

import numpy as np

from worker.config.input_settings import InputSettings
from worker.config.time.zones import zone_named
from worker.engine.estimates import Alert, Estimates, Shift
from worker.engine.incidents.records import Incident
from worker.engine.tallies import NEVER_MS
from worker.output.incidents import incident_object
from worker.output.results import Json, encode, estimate_texts
from worker.output.tables import plain_text
from worker.output.tables.stream_choice import streams_to_show
from worker.output.times import written_time
from worker.output.wording import rate
from worker.shards.ledger import Ledger
from worker.terminal import printable

FIRING_SHOWN = 20
SHIFTS_SHOWN = 10


@dataclass(frozen=True)
class GroupStatus:
    group: str
    # One for each shard. Empty where nothing has been committed.
    shards: Sequence[Estimates] = ()
    ledger: Ledger = field(default_factory=Ledger)
    # Input not yet in the estimates, by partition. Empty if the input topic has gone.
    lag_records: Mapping[int, int] = field(default_factory=dict)
    recent_alerts: Sequence[Alert] = ()
    open_incidents: Sequence[Incident] = ()
    # Observations that came too late for their periods to be written again.
    beyond_reach: int = 0

    @cached_property
    def names(self) -> list[str]:
        """Of all shards' streams, in turn."""
        return [name for shard in self.shards for name in shard.names]

    def json_lines(self) -> Iterator[bytes]:
        texts = [text for shard in self.shards for text in estimate_texts(shard).to_list()]
        yield from (texts[place] for place in self._by_name())
        yield encode(self._summary())

    def flat_table(self) -> Any:
        import pyarrow as pa

        from worker.output.tables.flat_tables import STREAM_ORDER, FlatTables

        flat = FlatTables(self._input_settings)
        # While options change, the shards' windows may differ.
        whole = pa.concat_tables(map(flat.estimates, self.shards), promote_options="default")
        return whole.sort_by(STREAM_ORDER)

    def table_lines(self) -> Iterator[str]:
        if not self.shards:
            yield f"Group {self.group} has committed nothing yet."
            return
        moment = partial(written_time, zone=zone_named(self._input_settings.timezone))
        yield from plain_text.incident_lines(self.open_incidents, moment)
        yield from self._firing_lines()
        notable = {name for name, _, _ in self._firing}
        notable |= {each.cause.stream for each in self.open_incidents}
        sizes = np.concatenate([shard.totals.sum(axis=1) for shard in self.shards])
        sections = streams_to_show(self._input_settings, self.names, sizes, notable)
        shown = [self._rows[place] for section in sections for place in section.tolist()]
        figures = plain_text.figure_titles(self.shards[0].watch_settings)
        titles = ["stream", *figures, "current θ", "late n1", "late n0"]
        lines = plain_text.table(titles, (_cells(shard, row) for shard, row in shown), left=1)
        yield from plain_text.in_sections(lines, sections)
        if len(shown) < len(self.names):
            yield f"… and {len(self.names) - len(shown):,} more streams; --json has them all"
        yield ""
        if shifts := [alert for alert in self.recent_alerts if isinstance(alert, Shift)]:
            shifts.sort(key=lambda shift: (shift.time_ms, shift.stream))
            yield "The latest shifts:"
            yield from plain_text.alert_lines(shifts[-SHIFTS_SHOWN:], moment, "time")
            yield ""
        yield from self._notes(shown)
        yield from self._summary_lines()

    @property
    def _input_settings(self) -> InputSettings:
        return self.ledger.identity.input_settings if self.ledger.identity else InputSettings()

    @property
    def _topic(self) -> str | None:
        return self.ledger.identity.topic if self.ledger.identity else None

    @property
    def _false_alerts_per_day(self) -> float:
        return sum(len(s.names) * s.watch_settings.false_alerts_per_stream_day for s in self.shards)

    @cached_property
    def _rows(self) -> list[tuple[Estimates, int]]:
        """Where each of `names` is."""
        return [(shard, row) for shard in self.shards for row in range(len(shard.names))]

    @cached_property
    def _firing(self) -> list[tuple[str, str, str]]:
        """Each stream that is past a threshold: its name, the threshold, and its current θ."""
        firing = []
        for shard in self.shards:
            limits = ("above", shard.watch_settings.above), ("below", shard.watch_settings.below)
            for row, side in np.argwhere(shard.firing).tolist():
                firing.append((shard.names[row], "{} {:g}".format(*limits[side]), _now(shard, row)))
        return sorted(firing, key=lambda each: (each[0] != "all", each))

    def _by_name(self) -> list[int]:
        names = self.names
        return sorted(range(len(names)), key=lambda place: (names[place] != "all", names[place]))

    def _firing_lines(self) -> Iterator[str]:
        if not self._firing:
            return
        yield f"Firing: {len(self._firing):,}"
        for name, limit, current in self._firing[:FIRING_SHOWN]:
            yield f"  {printable(name)} is {limit}: θ {current}"
        if len(self._firing) > FIRING_SHOWN:
            yield f"  … and {len(self._firing) - FIRING_SHOWN:,} more; --json has them all"
        yield ""

    def _notes(self, shown: list[tuple[Estimates, int]]) -> Iterator[str]:
        dispersions = [
            plain_text.total_dispersions(shard, np.array([row]))[0] for shard, row in shown
        ]
        if note := plain_text.interval_note(np.array(dispersions)):
            yield note
        if learning := [
            name for shard in self.shards for name in plain_text.learning_streams(shard)
        ]:
            yield plain_text.learning_note(learning)
        for grouping, missed_ms in self.ledger.each.items():
            if missed_ms != NEVER_MS:
                yield f"The streams by {printable(grouping)} are partial: not all was counted so."
        if self.beyond_reach:
            yield (
                "Some observations came too late for their periods to be written again "
                f"({self.beyond_reach:,}, over all streams). They are in the totals."
            )

    def _summary(self) -> Json:
        return {
            "type": "status",
            "group": self.group,
            "topic": self._topic,
            "streams": len(self.names),
            "lag_records": sum(self.lag_records.values()) if self.lag_records else None,
            "lag_by_partition": self.lag_records,
            "rejected": self.ledger.rejected,
            "skipped": self.ledger.skipped,
            "false_alerts_per_day": self._false_alerts_per_day,
            "firing": len(self._firing),
            "open_incidents": [incident_object(each, self.group) for each in self.open_incidents],
            "beyond_periods_reach": self.beyond_reach,
        }

    def _summary_lines(self) -> Iterator[str]:
        if not (self.open_incidents or self._firing):
            yield "No incident is open, and no threshold is firing."
        if self.lag_records:
            yield f"Lag: {sum(self.lag_records.values()):,} records of {self._topic}."
        else:
            yield f"Topic {self._topic} was deleted."
        ledger, streams = self.ledger, len(self.names)
        for fate, reasons in (("Rejected", ledger.rejected), ("Skipped", ledger.skipped)):
            if reasons:
                counts = (f"{count:,} {reason}" for reason, count in sorted(reasons.items()))
                yield f"{fate}: {', '.join(counts)}."
        yield (
            f"The budget allows {self._false_alerts_per_day:.3g} false shift alerts a day "
            f"over {streams:,} stream{'s' * (streams != 1)}."
        )


def _now(estimates: Estimates, row: int) -> str:
    window = estimates.windows[0]
    return f"{rate(*window.counts[row].tolist())} in {printable(window.name)}"


def _cells(estimates: Estimates, row: int) -> list[str]:
    [figures] = plain_text.total_cells(estimates, np.array([row]))
    late_shares = estimates.late[row] / np.maximum(estimates.totals[row], 1)
    return [
        printable(estimates.names[row]),
        *figures,
        _now(estimates, row),
        *(f"{share:.1%}" for share in late_shares),
    ]
