"""An incident as it is worked on: its members, its cause, and the levels that the cause has had."""

from collections.abc import Iterator, Mapping
from enum import IntEnum
from functools import lru_cache
from math import sqrt

from msgspec import Struct, structs

from worker.engine.incidents.evidence import Report, log_likelihood_ratio
from worker.engine.incidents.records import Direction, Incident
from worker.engine.stream_names import labels_of as read_labels
from worker.engine.stream_names import stream_name
from worker.engine.tallies import NEVER_MS

Labels = Mapping[str, str | None]

# Members past these are known by name alone.
MOST_MEMBERS = 200
_MOST_LEVELS = 16
# A cause that is the common label of several streams has ended when this much of it has.
_MOSTLY = 0.8

labels_of = lru_cache(maxsize=4096)(read_labels)


class Overlap(IntEnum):
    """Of a stream with a cause."""

    NONE, WITHIN, AROUND, UNKNOWN = range(4)


class Member(Struct, array_like=True, forbid_unknown_fields=True):
    """An episode, as of its last report that it was going on."""

    report: Report
    # Of all observations over the report's span.
    traffic_share: float
    # That of `all` over the same span.
    whole_theta: float
    ending: Report | None = None

    @property
    def labels(self) -> Labels:
        return labels_of(self.report.stream)

    @property
    def rise(self) -> float:
        return max(self.report.theta - self.report.expected, 0.0)

    @property
    def weight(self) -> float:
        """How much it adds to the θ of `all`."""
        return self.traffic_share * self.rise

    @property
    def relative_error(self) -> float:
        """Of `weight`."""
        report = self.report
        return sqrt(report.dispersion * report.after[0]) / max(self.rise * report.size, 1e-9)

    @property
    def rise_error(self) -> float:
        """The standard error of `rise`."""
        report = self.report
        theta = (report.after[0] + 1) / (report.size + 2)
        return sqrt(report.dispersion * theta * (1 - theta) / max(report.size, 1))

    @property
    def likelihood_rate(self) -> float:
        """The log-likelihood ratio that just this stream is at fault, per observation of `all`.

        The stream that holds the whole fault, and least else, has the highest.
        """
        expected = self.report.expected
        return self.traffic_share * log_likelihood_ratio(expected + self.rise, 1.0, expected)


class Level(Struct, frozen=True, array_like=True, forbid_unknown_fields=True):
    from_ms: int
    cause: Member


class Case(Struct, forbid_unknown_fields=True):
    direction: Direction
    # By `key_of`.
    members: dict[str, Member]
    # Each holds until the next. The last has the cause as it is now.
    levels: list[Level]
    onset_ms: int
    # Of the latest report that bore on it.
    time_ms: int
    unlisted: set[str] = set()
    # By `grouping_key`: the streams that are known to make up the cause. See `nesting`.
    made_of: dict[str, list[str]] = {}
    # When the cause last moved back.
    eased_ms: int = NEVER_MS
    published: Incident | None = None

    @property
    def cause(self) -> Member:
        return self.levels[-1].cause

    @property
    def is_open(self) -> bool:
        return self.published is None or self.published.is_open

    @property
    def is_easing(self) -> bool:
        """The cause is on its way back, so what other streams have said is of the time before."""
        return self.eased_ms >= self.cause.report.level_from_ms - self.cause.report.span_ms

    @property
    def stream_count(self) -> int:
        """Of those that have alerted."""
        listed = {each.report.stream for each in self.members.values()}
        return len(self.unlisted) + len(listed - self.unlisted)

    def overlap(self, member: Member) -> Overlap:
        """Of a stream with the cause."""
        if streams := self.made_of.get(grouping_key(member.labels)):
            return Overlap.WITHIN if member.report.stream in streams else Overlap.NONE
        return overlap(member.report.stream, self.cause.report.stream)

    def cause_at(self, time_ms: int) -> Member:
        return [self.levels[0], *(e for e in self.levels if e.from_ms <= time_ms)][-1].cause

    def spells(self, from_ms: int, to_ms: int) -> Iterator[tuple[int, int, Member]]:
        """The parts of that time in which the cause was at fault, each with its level."""
        last = self.cause.report
        # A stream that is still going on reports well before its span has doubled.
        end_ms = last.time_ms + 2 * max(last.span_ms, last.time_ms - self.onset_ms)
        if self.published and self.published.state == "settled":
            # Smaller streams may yet alert, or still be on their way to settling.
            end_ms = 2 * self.published.time_ms - self.onset_ms
        elif not self.is_open:
            end_ms = max(self.eased_ms, last.time_ms) + 1
        ends_ms = [*(level.from_ms for level in self.levels[1:]), end_ms]
        for level, level_end_ms in zip(self.levels, ends_ms, strict=True):
            if max(from_ms, level.from_ms) < min(to_ms, level_end_ms):
                yield max(from_ms, level.from_ms), min(to_ms, level_end_ms), level.cause

    def join(self, member: Member) -> None:
        self.members[key_of(member.report)] = member
        self.time_ms = max(self.time_ms, member.report.time_ms)
        if len(self.members) > MOST_MEMBERS:
            others = (each for each in self.members.values() if not self.is_cause(each.report))
            weakest = min(others, key=lambda each: (each.weight, each.report.stream))
            self.unlisted.add(self.members.pop(key_of(weakest.report)).report.stream)

    def is_cause(self, report: Report) -> bool:
        return report.stream == self.cause.report.stream

    def set_cause(self, cause: Member) -> None:
        from_ms = cause.report.level_from_ms
        if not self.is_cause(cause.report):
            # What the last cause said of these hours was only a part, or a blur, of this one.
            from_ms, self.made_of = min(from_ms, self.levels[-1].from_ms), {}
        elif from_ms == self.cause.report.level_from_ms:
            from_ms = self.levels[-1].from_ms
        earlier = [level for level in self.levels if level.from_ms < from_ms]
        self.levels = [*earlier[1 - _MOST_LEVELS :], Level(from_ms, cause)]

    def endings(self) -> list[Report]:
        """The reports that ended the cause, a stream each. Empty while it goes on."""
        parts = [each for each in self.members.values() if self.is_cause(each.report)]
        if parts:
            endings = [each.ending for each in parts if each.ending]
            last = sorted(endings, key=lambda ending: ending.time_ms)[-1:]
            return last if len(endings) == len(parts) else []
        parts = [e for e in self.members.values() if is_within(e.labels, self.cause.labels)]
        weight = sum(each.weight for each in parts)
        if sum(each.weight for each in parts if each.ending) < _MOSTLY * weight:
            return []
        return list({each.report.stream: each.ending for each in parts if each.ending}.values())

    def going(self) -> list[Member]:
        """Strongest first. A stream's shift stands for its threshold too."""
        going = [each for each in self.members.values() if each.ending is None]
        shifted = {each.report.stream for each in going if each.report.threshold is None}
        going = [e for e in going if e.report.threshold is None or e.report.stream not in shifted]
        return sorted(going, key=by_strength)


def key_of(report: Report) -> str:
    return f"{'shift' if report.threshold is None else 'threshold'} {report.stream}"


def by_strength(member: Member) -> tuple[float, str]:
    return -member.likelihood_rate, key_of(member.report)


def is_within(inner: Labels, outer: Labels) -> bool:
    """Whether every record of the one stream is in the other."""
    return outer.items() <= inner.items()


def are_disjoint(one: Labels, other: Labels) -> bool:
    return any(field in other and other[field] != label for field, label in one.items())


@lru_cache(maxsize=1 << 14)
def overlap(stream: str, cause: str) -> Overlap:
    """As far as their labels tell."""
    labels, of_cause = labels_of(stream), labels_of(cause)
    if are_disjoint(labels, of_cause):
        return Overlap.NONE
    if is_within(of_cause, labels):
        return Overlap.AROUND
    return Overlap.WITHIN if is_within(labels, of_cause) else Overlap.UNKNOWN


def grouping_key(labels: Labels) -> str:
    return repr(list(labels))


def shared_labels(one: Labels, other: Labels) -> Labels:
    return {field: label for field, label in one.items() if (field, label) in other.items()}


def joined(members: list[Member], labels: Labels) -> Member:
    """Streams that do not overlap, as one that has these labels."""
    reports = [each.report for each in members]
    size = sum(each.size for each in reports)
    level_from_ms = min(each.level_from_ms for each in reports)
    report = structs.replace(
        reports[0],
        stream=stream_name(list(labels), list(labels.values())),
        time_ms=max(each.time_ms for each in reports),
        onset_ms=min(each.onset_ms for each in reports),
        level_from_ms=level_from_ms,
        before=(sum(each.before[0] for each in reports), sum(each.before[1] for each in reports)),
        after=(sum(each.after[0] for each in reports), sum(each.after[1] for each in reports)),
        expected=sum(each.expected * each.size for each in reports) / size,
    )
    whole_theta = sum(each.whole_theta * each.report.size for each in members) / size
    return Member(report, sum(each.traffic_share for each in members), whole_theta)
