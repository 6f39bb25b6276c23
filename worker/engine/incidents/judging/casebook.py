"""Takes a round of reports into the incidents, and says what must be published."""

import hashlib
from math import sqrt

from msgspec import Struct, structs

from worker.engine.incidents.budget import score
from worker.engine.incidents.evidence import Report
from worker.engine.incidents.judging import causes, nesting
from worker.engine.incidents.judging.cases import (
    Case,
    Level,
    Member,
    by_strength,
    key_of,
)
from worker.engine.incidents.judging.explanation import Scene
from worker.engine.incidents.records import Cause, Counts, Direction, Incident, State

LISTED_STREAMS = 50
# Of one round, besides those of causes. The rest are only counted, and will report again.
_MOST_EXAMINED = 48
# With this many open in one direction, a further incident must be twice the size of the last.
_MANY_OPEN = 10
# For explaining the alerts that come after them.
_ENDED_CASES = 10
# A level that has lasted, but is no more than this share of the worst rise, counts as back.
_TRACE = 0.05
# A change is material if it is this share of the rise, and this many standard errors.
_MATERIAL_SHARE, _MATERIAL_ERRORS = 0.4, 3.0
# So is this many times the streams, once they are too many to list.
_SPREAD = 3


class Casebook(Struct, forbid_unknown_fields=True):
    # Oldest first.
    cases: list[Case] = []
    # By direction and `key_of`: when the episode's level began, and what the mix had added to θ.
    # It is kept since the groups that were steady then need not look so for ever.
    mix_rises: dict[str, tuple[int, float]] = {}

    def take_round(self, reports: list[Report], scene: Scene) -> list[Incident]:
        """`reports` are in order of time. Records are historic until the tracker says not."""
        going: dict[tuple[str, str], Report] = {}
        endings: dict[tuple[str, str], Report] = {}
        hosts = {(case.direction, key): case for case in self.cases for key in case.members}
        for report in reports:
            episode = report.direction, key_of(report)
            case = hosts.get(episode)
            if case and report.time_ms < case.members[episode[1]].report.time_ms:
                # A pause in the input has brought it already.
                continue
            if report.status == "going":
                going[episode] = report
                endings.pop(episode, None)
            elif report.has_ended:
                endings[episode] = report
            elif case and case.is_cause(report):
                case.eased_ms = report.level_from_ms
        touched = self._take_going(list(going.values()), scene)
        records = [record for case in touched if (record := self._news_of(case, scene))]
        for report in endings.values():
            records += self._take_ending(report)
        for case in [each for each in self.cases if not each.is_open][:-_ENDED_CASES]:
            self._drop(case)
        return records

    def _open_cases(self, direction: Direction) -> list[Case]:
        return [case for case in self.cases if case.is_open and case.direction == direction]

    def _case_of(self, report: Report) -> Case | None:
        key = key_of(report)
        return next(
            (each for each in self._open_cases(report.direction) if key in each.members), None
        )

    def _drop(self, case: Case) -> None:
        self.cases = [each for each in self.cases if each is not case]

    def _take_going(self, reports: list[Report], scene: Scene) -> list[Case]:
        """Gives the open incidents that may have changed."""
        if not any(case.is_open for case in self.cases):
            reports = reports if any(map(scene.is_within_budget, reports)) else []
        others, directions = [], {report.direction for report in reports}
        by_cause = {(e.direction, e.cause.report.stream): e for e in self.cases if e.is_open}
        for report in reports:
            if case := by_cause.get((report.direction, report.stream)):
                self._move(scene.member(report), case)
                case.set_cause(next(each for each in case.going() if case.is_cause(each.report)))
            else:
                others.append(report)
        if len(others) > _MOST_EXAMINED:
            others.sort(key=lambda report: (-score(report), key_of(report)))
        examined = sorted(map(scene.member, others[:_MOST_EXAMINED]), key=by_strength)
        for member in examined:
            self._examine(member, examined, scene)
        for direction in directions:
            if cases := self._open_cases(direction):
                widest = max(cases, key=lambda case: len(case.members))
                rest = others[_MOST_EXAMINED:]
                widest.unlisted.update(each.stream for each in rest if each.direction == direction)
        touched = [case for case in self.cases if case.is_open and case.direction in directions]
        first_ms = min((report.time_ms for report in reports), default=0)
        for case in touched:
            # A cause is held against other streams only while its own figures are fresh.
            if not case.published or case.cause.report.time_ms >= first_ms:
                nesting.learn(case)
                self._choose_cause(case, [], scene)
        return touched

    def _examine(self, member: Member, of_round: list[Member], scene: Scene) -> None:
        report = member.report
        host = next((e for e in self._open_cases(report.direction) if e.is_cause(report)), None)
        if host is None:
            finding = scene.examine(member, self.cases)
            if finding.is_news and (mix_rise := self._mix_rise(report, scene)):
                finding = scene.examine(member, self.cases, mix_rise)
            host = self._host_for_news(member, of_round, scene) if finding.is_news else finding.host
        if host := host or self._case_of(report):
            self._move(member, host)
            # What a new incident explains must be right before the next stream is examined.
            if not host.published and (
                len(host.members) == 1 or len(self._open_cases(host.direction)) == 1
            ):
                self._choose_cause(host, of_round, scene)

    def _move(self, member: Member, case: Case) -> None:
        if (former := self._case_of(member.report)) and former is not case:
            del former.members[key_of(member.report)]
        case.join(member)

    def _mix_rise(self, report: Report, scene: Scene) -> float:
        key, rise = f"{report.direction} {key_of(report)}", scene.mix_rise(report)
        level_from_ms, earlier_rise = self.mix_rises.get(key, (0, 0.0))
        if level_from_ms == report.level_from_ms:
            rise = max(rise, earlier_rise)
        if rise:
            self.mix_rises[key] = report.level_from_ms, rise
        return rise

    def _recast(self, news: Member, of_round: list[Member], scene: Scene) -> Case | None:
        """Gives an incident another cause, if that explains the news as well as one more would."""
        cases = self._open_cases(news.report.direction)
        if not 0 < len(cases) < _MANY_OPEN or any(scene.is_later(news.report, e) for e in cases):
            return None
        of_round = [each for each in of_round if each.report.direction == news.report.direction]
        if (found := causes.in_place_of_new(news, cases, of_round)) is None:
            return None
        case, cause = found
        self._move(cause, case)
        case.set_cause(cause)
        return case

    def _host_for_news(self, member: Member, of_round: list[Member], scene: Scene) -> Case:
        report, rivals = member.report, self._open_cases(member.report.direction)
        new = Case(
            report.direction, {}, [Level(report.level_from_ms, member)],
            report.level_from_ms if report.threshold is None else report.onset_ms, report.time_ms,
        )  # fmt: skip
        for case in rivals:
            # The first stream to alert may have been only a shadow of this one.
            if case.cause.weight < member.weight and not scene.is_later(report, case):
                rest = [each for each in self.cases if each is not case]
                if scene.examine(case.cause, [*rest, new]).host is new:
                    return case
        if recast := self._recast(member, of_round, scene):
            return recast
        rivals.sort(key=lambda case: -case.cause.weight)
        if len(rivals) >= _MANY_OPEN and member.weight < 2 * rivals[_MANY_OPEN - 1].cause.weight:
            return rivals[0]
        self.cases.append(new)
        return new

    def _choose_cause(self, case: Case, of_round: list[Member], scene: Scene) -> None:
        report = case.cause.report
        others = [
            each
            for each in self.cases
            if each is not case
            and each.direction == case.direction
            and any(each.spells(report.level_from_ms, report.time_ms + 1))
        ]
        if others:
            of_round = [each for each in of_round if each.report.direction == case.direction]
            cause = causes.beside_others(case, others, of_round, scene.is_kept)
        else:
            cause = causes.alone(case, scene.is_kept)
        # A common label is no member.
        if scene.is_kept(cause.labels) and not case.is_cause(cause.report):
            self._move(cause, case)
        case.set_cause(cause)

    def _news_of(self, case: Case, scene: Scene) -> Incident | None:
        report, last = case.cause.report, case.published
        limits = [e.report.threshold for e in case.members.values() if case.is_cause(e.report)]
        threshold = next(filter(None, limits), report.threshold)
        has_new_limit = last and threshold not in (None, last.threshold)
        has_spread = last and case.stream_count >= _SPREAD * max(last.stream_count, LISTED_STREAMS)
        if last and not (has_new_limit or has_spread or _is_material(last, report)):
            return None
        if not last:
            case.onset_ms = report.level_from_ms if report.threshold is None else report.onset_ms
        is_up = case.direction == "up"
        cause = Cause(
            report.stream,
            _as_ones_and_zeros(report.before, is_up),
            _as_ones_and_zeros(report.after, is_up),
            report.expected if is_up else 1 - report.expected,
            scene.share_of_excess(case, self.cases),
        )
        if last:
            return self._publish(case, "updated", cause=cause, threshold=threshold)
        name = f"{case.direction} {case.time_ms} {report.stream}"
        case.published = Incident(
            id=hashlib.sha256(name.encode()).hexdigest()[:24], revision=0, state="open",
            direction=case.direction, time_ms=case.time_ms, onset_ms=case.onset_ms, historic=True,
            cause=cause, threshold=threshold,
        )  # fmt: skip
        return self._publish(case, "open")

    def _take_ending(self, report: Report) -> list[Incident]:
        self.mix_rises.pop(f"{report.direction} {key_of(report)}", None)
        if (case := self._case_of(report)) is None or case.published is None:
            return []
        case.members[key_of(report)].ending = report
        if not (endings := case.endings()):
            return []
        case.time_ms, is_up = max(case.time_ms, report.time_ms), case.direction == "up"
        levels = [level.cause for level in case.levels if case.is_cause(level.cause.report)]
        worst = max(levels, key=lambda each: each.rise)
        bad, good = (sum(each.after[part] for each in endings) for part in (0, 1))
        last_counts = _as_ones_and_zeros((bad, good), is_up)
        has_settled = 2 * sum(each.status == "settled" for each in endings) > len(endings)
        if has_settled and bad / max(bad + good, 1) - worst.report.expected > _TRACE * worst.rise:
            cause = structs.replace(case.published.cause, after=last_counts)
            return [self._publish(case, "settled", cause=cause)]
        case.eased_ms = min(each.level_from_ms for each in endings)
        after = _as_ones_and_zeros(worst.report.after, is_up)
        cause = structs.replace(case.published.cause, after=after)
        return [self._publish(case, "resolved", cause=cause, recovery=last_counts)]

    def _publish(self, case: Case, state: State, **changes: object) -> Incident:
        assert case.published is not None
        members = sorted(case.members.values(), key=by_strength)
        members.sort(key=lambda each: not case.is_cause(each.report))
        streams = dict.fromkeys(each.report.stream for each in members)
        case.published = structs.replace(
            case.published,
            revision=case.published.revision + 1,
            state=state,
            time_ms=max(case.time_ms, case.published.time_ms),
            streams=tuple(streams)[:LISTED_STREAMS],
            stream_count=case.stream_count,
            **changes,
        )
        if not case.is_open:
            case.members, case.unlisted = {}, set()
        return case.published


def _as_ones_and_zeros(counts: Counts, is_up: bool) -> Counts:
    return counts if is_up else (counts[1], counts[0])


def _is_material(last: Incident, report: Report) -> bool:
    if last.cause.stream != report.stream:
        return True
    bad, good = _as_ones_and_zeros(last.cause.after, last.direction == "up")
    told, theta = bad / max(bad + good, 1), report.theta
    error = sqrt(report.dispersion * max(theta, told) * (1 - min(theta, told)) / report.size)
    rise = max(theta, told) - report.expected
    return abs(theta - told) > max(_MATERIAL_SHARE * rise, _MATERIAL_ERRORS * error)
