"""The incidents of streams that are all in one place, as a file's are."""

from worker.config.watch_settings import TICK_MS, WatchSettings
from worker.engine.incidents.budget import Budget
from worker.engine.incidents.evidence import Progress
from worker.engine.incidents.records import Incident
from worker.engine.incidents.tracker import Tracker
from worker.engine.incidents.witness import Witness
from worker.engine.streams import Streams
from worker.engine.tallies import NEVER_MS, no_rows


class Inquiry:
    """Give its `witness` to the streams.

    Where times are row numbers, `budget_rows` is the budget, and `tick_ms` the rows in a step.
    """

    def __init__(
        self, settings: WatchSettings, tick_ms: int = TICK_MS, budget_rows: int | None = None
    ) -> None:
        by_row = budget_rows is not None
        tick_ms = tick_ms if by_row else TICK_MS
        budget = Budget.of(settings)
        if budget_rows is not None:
            budget = budget._replace(incident_every_ms=budget_rows, alert_every_ms=budget_rows)
        self.witness, self._tracker = Witness(settings, tick_ms, by_row), Tracker(budget, tick_ms)
        self.records: list[Incident] = []

    def follow(self, streams: Streams, is_paused: bool = False, now_ms: int = NEVER_MS) -> None:
        """Call it after the streams have advanced. `now_ms` is the wall clock, if they are live."""
        progress = Progress(streams.closed_ms, 0, is_paused)
        self._tracker.receive(self.witness.testify(streams.table, no_rows(), 0, progress))
        self.records += self._tracker.judge(1, now_ms)

    def finish(self, streams: Streams) -> list[Incident]:
        """Every record, as a group would have published them by a pause after the same input."""
        self.follow(streams, is_paused=True)
        return self.records
