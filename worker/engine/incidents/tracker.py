"""Brings the evidence of all shards together, in order of event time.

A round is judged once every shard has told all of it, so incidents do not depend on how streams
are shared out, or on the order in which evidence comes. When the input pauses, the rest is judged
at once.
"""

from itertools import groupby

from msgspec import Struct, field, structs

from worker.config.time.durations import MINUTE_MS, SECOND_MS
from worker.config.watch_settings import TICK_MS
from worker.engine.incidents.budget import Budget
from worker.engine.incidents.evidence import ROUND_TICKS, Evidence, Progress, Report
from worker.engine.incidents.history import History
from worker.engine.incidents.judging.casebook import Casebook
from worker.engine.incidents.judging.cases import Case
from worker.engine.incidents.judging.explanation import Scene
from worker.engine.incidents.records import RECENT_INCIDENTS, Incident, latest
from worker.engine.tallies import NEVER_MS

# What happened this recently is the present, and not history.
PRESENT_MS = 5 * MINUTE_MS
# A feed is live, however it is dated, once it has moved no faster than this for so many seconds.
_LIVE_PACE, _LIVE_SECONDS = 2, 3


class TrackerState(Struct, forbid_unknown_fields=True):
    """All but the history."""

    # By shard.
    progress: dict[int, Progress] = {}
    # Not yet judged.
    reports: list[Report] = []
    # The end of the last round that was judged.
    judged_to_ms: int = NEVER_MS
    casebook: Casebook = field(default_factory=Casebook)
    # The latest record of each, as `latest` orders them.
    incidents: tuple[Incident, ...] = ()
    # The wall clock and event time when the pace was last taken, and how often running it was live.
    pace: tuple[int, int, int] = (NEVER_MS, NEVER_MS, 0)


class Tracker:
    def __init__(self, budget: Budget, tick_ms: int = TICK_MS) -> None:
        self.budget, self._tick_ms = budget, tick_ms
        self.state, self.history = TrackerState(), History(tick_ms)

    def receive(self, evidence: Evidence) -> None:
        self.state.reports += evidence.reports
        self.history.add(evidence.sums)
        if evidence.is_first_part:
            self.history.clear_open(evidence.shard)
        self.history.add_open(evidence.shard, evidence.open_sums)
        earlier = self.state.progress.get(evidence.shard, Progress())
        self.state.progress[evidence.shard] = evidence.progress or Progress(earlier.through_ms)

    def judge(self, shard_count: int, now_ms: int = NEVER_MS) -> list[Incident]:
        """The records that follow from what the first `shard_count` shards have told.

        `now_ms` is the wall clock, where there is one.
        """
        state, round_ms = self.state, ROUND_TICKS * self._tick_ms
        told = [state.progress.get(shard, Progress()) for shard in range(shard_count)]
        through_ms = min(each.through_ms for each in told)
        is_paused = all(each.is_paused and each.position == told[0].position for each in told)
        complete_ms = through_ms - through_ms % round_ms
        records: list[Incident] = []
        reports = self._take_reports(complete_ms, is_paused) if state.reports else []
        for number, of_round in groupby(reports, lambda report: report.time_ms // round_ms):
            # A report of late records may be for a round that has been judged.
            state.judged_to_ms = max(state.judged_to_ms, (number + 1) * round_ms)
            scene = Scene(self.history, self.budget, self._tick_ms, state.judged_to_ms)
            records += state.casebook.take_round(list(of_round), scene)
            if now_ms != NEVER_MS and state.judged_to_ms >= now_ms - PRESENT_MS:
                self._announce(records, state.judged_to_ms)
        state.judged_to_ms = max(state.judged_to_ms, complete_ms)
        self.history.merge_old(state.judged_to_ms)
        if self._is_live(told[0].through_ms, through_ms, now_ms) or is_paused:
            self._announce(records, max(each.through_ms for each in told))
        if records:
            state.incidents = latest([*state.incidents, *records], RECENT_INCIDENTS)
        return records

    def has_heard_of(self, position: int, shard_count: int) -> bool:
        """Whether all that the input holds up to there has been judged."""
        told = (self.state.progress.get(shard, Progress()) for shard in range(shard_count))
        return all(e.position > position or (e.position == position and e.is_paused) for e in told)

    def _take_reports(self, complete_ms: int, is_paused: bool) -> list[Report]:
        """In order of time."""
        state = self.state
        due = [each for each in state.reports if is_paused or each.time_ms < complete_ms]
        if not due:
            return []
        state.reports = [] if is_paused else [e for e in state.reports if e.time_ms >= complete_ms]
        # The sort is stable, so one stream's reports of one step keep their order.
        due.sort(key=lambda report: (report.time_ms, report.stream))
        return due

    def _is_live(self, newest_ms: int, through_ms: int, now_ms: int) -> bool:
        """Whether the data have caught up. `newest_ms` is how far this shard has come."""
        if now_ms == NEVER_MS:
            return False
        then_ms, earlier_ms, seconds = self.state.pace
        if now_ms - then_ms >= SECOND_MS:
            keeps_pace = 0 < newest_ms - earlier_ms <= _LIVE_PACE * (now_ms - then_ms)
            seconds = seconds + 1 if keeps_pace else 0
            self.state.pace = now_ms, newest_ms, seconds
        return through_ms >= (newest_ms if seconds >= _LIVE_SECONDS else now_ms) - PRESENT_MS

    def _announce(self, records: list[Incident], through_ms: int) -> None:
        """Historic incidents that are still going on are historic no longer."""
        for case in self.state.casebook.cases:
            last = case.published
            if last and last.historic and last.is_open and _is_going_on(case, through_ms):
                if unsent := [at for at, record in enumerate(records) if record is last]:
                    records[unsent[0]] = case.published = structs.replace(last, historic=False)
                else:
                    case.published = structs.replace(
                        last, historic=False, state="updated", revision=last.revision + 1
                    )
                    records.append(case.published)


def _is_going_on(case: Case, through_ms: int) -> bool:
    """Its cause has not fallen silent. One that goes on reports as its counts grow."""
    report = case.cause.report
    return through_ms - report.time_ms <= max(report.span_ms / 2 + 2 * report.step_ms, PRESENT_MS)
