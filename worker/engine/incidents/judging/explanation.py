"""Whether an episode is news, or follows from an incident that is known or from the mix.

Labels say when two streams share no record, or one holds the other. Otherwise their overlap is
unknown. An incident then gives a stream, most likely, what it would if their fields were
independent, and at most its whole excess. For a stream between the two, `all` decides: a fault of
its own leaves an excess there that the known incidents do not account for.
"""

from collections.abc import Sequence
from functools import cached_property
from math import sqrt
from typing import NamedTuple

from msgspec import structs

from worker.config.time.durations import HOUR_MS
from worker.engine.incidents.budget import Budget, score
from worker.engine.incidents.evidence import ROUND_TICKS, Report
from worker.engine.incidents.history import History
from worker.engine.incidents.judging import clumping
from worker.engine.incidents.judging.cases import (
    Case,
    Labels,
    Member,
    Overlap,
    labels_of,
    shared_labels,
)
from worker.engine.incidents.judging.nesting import ALIKE, looks_nested, siblings, stands_out
from worker.engine.incidents.records import Direction
from worker.engine.stream_names import grouping_of, stream_name
from worker.engine.tallies import NEVER_MS

# What an incident explains is only estimated, so this much more is put down to it.
_TOLERANCE = 1.3
# A fault, or a change of the mix, may hit a stream this many times as hard as the whole.
_UNEVENNESS, _UNEVENNESS_OF_MIX = 3.0, 2.0
# Had a stream been so bad since the incident's level began, its score would have been over this.
_SURELY_SEEN = 200.0
_REFERENCE_SPANS, _LONG_REFERENCE_SPANS, _LEAST_REFERENCE_TICKS = 8, 64, 600
# How far a daily cycle may move `all` from its reference: by the hour, and at most.
_CYCLE_AN_HOUR, _CYCLE = 0.05, 0.2
_STANDARD_ERRORS = 3.0
# By the time that a stream has this many times the score that it needs, its like have alerted too.
_TIME_FOR_TWINS = 2.0
# By the time that a part of a stream has this score, so has the stream if it is all at fault.
_TIME_FOR_PARENT = 60.0


class Finding(NamedTuple):
    is_news: bool
    # The incident that the episode belongs to, if any.
    host: Case | None = None


class _Part(NamedTuple):
    """Of a stream's excess, in observations."""

    likely: float
    most: float
    case: Case


def _stands_alone(member: Member, case: Case, known: list[Member]) -> bool:
    """It is a small part of the incident, as bad as the cause, and worse than all its siblings."""
    cause = case.cause
    if member.rise < 0.9 * cause.rise or member.weight > cause.weight / 3 or not case.is_open:
        return False
    worst = max(
        (each.rise for each in siblings(member, known) if each.relative_error < ALIKE), default=1.0
    )
    is_worst = worst < (1 - ALIKE) * (1 - member.relative_error) * member.rise
    return is_worst and not looks_nested(member, cause, known)


def _stands_out(member: Member, case: Case, known: list[Member]) -> bool:
    is_unknown = case.is_open and case.overlap(member) == Overlap.UNKNOWN
    return is_unknown and stands_out(member, case.cause, known)


class Scene:
    """What is known as of the end of one round."""

    def __init__(self, history: History, budget: Budget, tick_ms: int, now_ms: int) -> None:
        self._history, self._budget, self._tick_ms, self._now_ms = history, budget, tick_ms, now_ms

    @cached_property
    def _groupings(self) -> list[str]:
        return self._history.groupings_by(self._now_ms)

    @cached_property
    def _lifetime_size(self) -> int:
        return self._size(NEVER_MS, self._now_ms)

    @cached_property
    def _clumping(self) -> float:
        return clumping.of_all(self._history, self._tick_ms, self._now_ms)

    def is_kept(self, labels: Labels) -> bool:
        """Whether some grouping has just these fields."""
        fields = set(grouping_of(stream_name(list(labels), list(labels.values()))).split("+"))
        return not labels or any(fields == set(each.split("+")) for each in self._groupings)

    def member(self, report: Report) -> Member:
        if report.dispersion < clumping.MOST and not self._budget.has_fixed_dispersion:
            dispersion = max(report.dispersion, self._clumping)
            report = structs.replace(report, dispersion=dispersion)
        size = self._size(report.level_from_ms, report.time_ms + 1)
        bad = self._bad(report.direction, report.level_from_ms, report.time_ms + 1)
        return Member(report, report.size / max(size, report.size, 1), bad / max(size, 1))

    def is_within_budget(self, report: Report, explained: float = 0.0, times: float = 1.0) -> bool:
        share = max(report.lifetime_size, 1) / max(self._lifetime_size, report.lifetime_size, 1)
        part = (share if labels_of(report.stream) else 1.0) / (1 + len(self._groupings))
        if not (explained or report.is_overshoot or self._groupings) and self._budget.trusts_alerts:
            return True
        return score(report, explained) >= times * self._budget.needed_score(part, report.span_ms)

    def examine(self, member: Member, cases: Sequence[Case], mix_rise: float = 0.0) -> Finding:
        """`mix_rise` is how much the mix of groups may have added to the stream's θ."""
        if related := [case for case in cases if self._is_related(member, case)]:
            return Finding(False, max(related, key=lambda case: case.cause.weight))
        report, excess = member.report, member.rise * member.report.size
        parts = [part for case in cases if (part := self._part(member, case))]
        by_mix = _UNEVENNESS_OF_MIX * mix_rise * report.size
        likely = _TOLERANCE * sum(part.likely for part in parts) + by_mix
        most = _TOLERANCE * sum(part.most for part in parts) + by_mix
        if self.is_within_budget(report, most):
            return Finding(True)
        known = [each for case in cases for each in case.members.values()]
        if parts and self.is_within_budget(report, likely):
            left, error = self._left_in_all(member, cases)
            is_in_all = (
                max(_STANDARD_ERRORS * error, (excess - likely) / 2) < left < _UNEVENNESS * excess
            )
            if is_in_all and not any(
                looks_nested(member, part.case.cause, known) for part in parts
            ):
                return Finding(True)
        is_above_siblings = parts and all(_stands_out(member, part.case, known) for part in parts)
        if is_above_siblings and self.is_within_budget(report):
            return Finding(True)
        is_alone = parts and all(_stands_alone(member, part.case, known) for part in parts)
        if is_alone and self.is_within_budget(report, likely / _TOLERANCE, _TIME_FOR_TWINS):
            return Finding(True)
        hosts = [part for part in parts if part.case.is_open and part.most >= excess / 4]
        hosts = [part for part in hosts if part.case.direction == report.direction]
        best = max(hosts, key=lambda part: (min(part.most, excess), part.likely), default=None)
        return Finding(False, best.case if best else None)

    def mix_rise(self, report: Report) -> float:
        """The most that one grouping's mix has added to θ. A stream's own fields have no mix."""
        ratio = self._mix_ratio(report, set(grouping_of(report.stream).split("+")))
        # In `all` itself the effect is known, and not uneven.
        return (ratio - 1) * report.expected * (1.0 if labels_of(report.stream) else 0.75)

    def _mix_ratio(self, report: Report, own_fields: set[str]) -> float:
        from_ms = report.level_from_ms - report.level_from_ms % (ROUND_TICKS * self._tick_ms)
        ratio = 1.0
        for grouping in self._groupings:
            if set(grouping.split("+")) <= own_fields:
                continue
            to_ms, now_ms = report.time_ms + 1, self._now_ms
            size = self._history.mix(grouping, from_ms, to_ms, now_ms)[1]
            ones, steady = self._history.mix(grouping, from_ms, to_ms, now_ms, 2 * report.span_ms)
            for spans in (_REFERENCE_SPANS, _LONG_REFERENCE_SPANS):
                start_ms = from_ms - self._reference_ms(report, spans)
                earlier_ones, earlier_size = self._history.mix(grouping, start_ms, from_ms, now_ms)
                if steady and 0 < earlier_ones < earlier_size:
                    before = earlier_ones / earlier_size
                    after = before + (ones - before * steady) / size
                    # A fault raises the streams' θ so far, as it does that of `all`.
                    after *= self._theta_so_far(start_ms, from_ms) / self._theta_so_far(
                        from_ms, to_ms
                    )
                    is_up = report.direction == "up"
                    ratio = max(ratio, after / before if is_up else (1 - after) / (1 - before))
        return ratio

    def _theta_so_far(self, from_ms: int, to_ms: int) -> float:
        """That of `all`, over its whole life, on average in that time."""
        ones, zeros = self._history.of_all(NEVER_MS, from_ms, self._now_ms)
        more_ones, more_zeros = self._history.of_all(from_ms, to_ms, self._now_ms)
        return (ones + more_ones / 2 + 0.5) / (ones + zeros + (more_ones + more_zeros) / 2 + 1)

    def share_of_excess(self, case: Case, cases: Sequence[Case]) -> float:
        cause, report = case.cause, case.cause.report
        from_ms, to_ms = report.level_from_ms, report.time_ms + 1
        if not cause.labels:
            return 1.0
        if not sum(report.before):
            # With no level before, every bad observation is excess.
            return min(report.after[0] / max(self._bad(case.direction, from_ms, to_ms), 1), 1.0)
        own = self._excess_in_all([case], case.direction, from_ms, to_ms)
        others = [each for each in cases if each is not case and each.is_open]
        left, error = self._left_in_all(cause, cases)
        # What may well be chance is not taken from the cause's share.
        left *= max(1 - (2 * error / left) ** 2, 0.0) if left else 0.0
        whole = own + left + self._excess_in_all(others, case.direction, from_ms, to_ms)
        return round(own / whole, 3) if whole > own else 1.0

    def _is_related(self, member: Member, case: Case) -> bool:
        """It began with the incident, and its labels tie it to the cause."""
        labels, cause = member.labels, case.cause.labels
        if not case.is_open or case.direction != member.report.direction:
            return False
        if self.is_later(member.report, case):
            return False
        if case.overlap(member) in (Overlap.WITHIN, Overlap.AROUND):
            return True
        # If the label that they share has a stream, that is given time to alert and be the cause.
        shared = shared_labels(labels, cause)
        return not self.is_kept(shared) or (
            bool(shared) and score(member.report) < _TIME_FOR_PARENT
        )

    def is_later(self, report: Report, case: Case) -> bool:
        """Whether it clearly began after the incident last changed."""
        starts_ms = [level.from_ms for level in case.levels if level.from_ms <= report.time_ms]
        gap_ms = report.level_from_ms - max(starts_ms, default=report.level_from_ms)
        if gap_ms <= ROUND_TICKS * max(self._tick_ms, report.step_ms):
            return False
        return score(report) * gap_ms > _SURELY_SEEN * report.span_ms

    def _part(self, member: Member, case: Case) -> _Part | None:
        report, overlap = member.report, case.overlap(member)
        if overlap == Overlap.NONE:
            return None
        from_ms, to_ms = report.level_from_ms, report.time_ms + 1
        if case.direction != report.direction:
            return self._recovery_part(member, case)
        likely = most = 0.0
        for start_ms, end_ms, cause in case.spells(from_ms, to_ms):
            size = self._size(start_ms, end_ms)
            whole, rise = cause.weight * size, cause.rise
            if case.is_open and case.cause.report.time_ms < report.level_from_ms:
                # The cause's traffic may have grown since it last reported.
                whole *= _UNEVENNESS
            if not cause.labels and size:
                rise = max(
                    rise, self._bad(case.direction, start_ms, end_ms) / size - cause.report.expected
                )
            inside = member.traffic_share * size * rise
            if overlap == Overlap.AROUND:
                bounds = whole, whole
            elif overlap == Overlap.WITHIN:
                bounds = _UNEVENNESS * inside, _UNEVENNESS * inside
            elif self.is_later(report, case):
                bounds = (
                    inside * cause.traffic_share,
                    inside * min(_UNEVENNESS * cause.traffic_share, 1),
                )
            else:
                bounds = inside * cause.traffic_share, inside
            likely, most = likely + min(bounds[0], whole), most + min(bounds[1], whole)
        return _Part(likely, most, case) if most else None

    def _recovery_part(self, member: Member, case: Case) -> _Part | None:
        """A stream that took a fault for its usual level sees the recovery as a shift."""
        report = member.report
        if abs(report.level_from_ms - case.eased_ms) > 2 * report.span_ms:
            return None
        weight = max(level.cause.weight for level in case.levels)
        rise = max(level.cause.rise for level in case.levels)
        most = report.size * min(rise, weight / member.traffic_share)
        return _Part(most, most, case)

    def _left_in_all(self, member: Member, cases: Sequence[Case]) -> tuple[float, float]:
        """The excess of `all` over the member's span that `cases` leave, and its standard error."""
        report, direction = member.report, member.report.direction
        from_ms, to_ms = report.level_from_ms, report.time_ms + 1
        start_ms = from_ms - self._reference_ms(report, _REFERENCE_SPANS)
        size, earlier_size = self._size(from_ms, to_ms), self._size(start_ms, from_ms)
        if not earlier_size:
            return 0.0, 0.0
        left, earlier = (
            self._bad(direction, *span) - self._excess_in_all(cases, direction, *span)
            for span in ((from_ms, to_ms), (start_ms, from_ms))
        )
        usual = min(max(earlier, 0.0), earlier_size) * size / earlier_size
        information = usual * max(1 - usual / max(size, 1), 0.0)
        cycle = min(_CYCLE_AN_HOUR * report.span_ms / HOUR_MS, _CYCLE)
        variance = report.dispersion * information * (1 + size / earlier_size)
        variance += information**2 * (report.swing_variance + cycle**2)
        for case in cases:
            if case.cause is not member:
                explained = self._excess_in_all([case], direction, from_ms, to_ms)
                variance += (explained * case.cause.relative_error) ** 2
        if left - usual > sqrt(variance):
            usual = min(usual * self._mix_ratio(report, set()), left)
        return left - usual, sqrt(variance)

    def _excess_in_all(
        self, cases: Sequence[Case], direction: Direction, from_ms: int, to_ms: int
    ) -> float:
        return sum(
            cause.weight * self._size(start_ms, end_ms) * (1 if case.direction == direction else -1)
            for case in cases
            for start_ms, end_ms, cause in case.spells(from_ms, to_ms)
        )

    def _reference_ms(self, report: Report, spans: int) -> int:
        return spans * max(
            report.span_ms, _LEAST_REFERENCE_TICKS * self._tick_ms // _REFERENCE_SPANS
        )

    def _size(self, from_ms: int, to_ms: int) -> int:
        return sum(self._history.of_all(from_ms, to_ms, self._now_ms))

    def _bad(self, direction: Direction, from_ms: int, to_ms: int) -> int:
        return self._history.of_all(from_ms, to_ms, self._now_ms)[direction == "down"]
