"""Which of an incident's streams is its cause: the likeliest, and of equals the simplest."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from functools import reduce
from itertools import combinations
from math import hypot, inf, log, prod, sqrt

from worker.engine.incidents.evidence import Report, log_likelihood_ratio
from worker.engine.incidents.judging.cases import (
    Case,
    Labels,
    Member,
    Overlap,
    are_disjoint,
    by_strength,
    grouping_key,
    is_within,
    joined,
    overlap,
    shared_labels,
)
from worker.engine.incidents.judging.fit import Fit
from worker.engine.incidents.judging.nesting import is_likely_part, siblings

IsKept = Callable[[Labels], bool]

# Each further label must make a stream this much likelier.
_LABEL_COST = 0.88
# A published cause gives way only to one that is better by this many standard errors.
_CHALLENGE_ERRORS = 1.5
# The same two, as costs of a fit; and how many streams it takes.
_LABEL_MISFIT, _CHALLENGE_MISFIT, _FITTED = 0.5, 3.0, 48
# What one more incident costs.
_INCIDENT_MISFIT = 4.0
_SHADOW, _NARROWER_MISFIT = 1.5, 9.0
# `all` is no cause if at most so many streams hold this much of the excess, on this little traffic
# for it.
_FEW, _MOST_OF_THE_EXCESS, _LITTLE_TRAFFIC = 8, 0.7, 0.35
# Nor if one or two streams leave this much of the traffic, with clearly no more than this of
# the rise.
_LEAST_REST, _SPARED, _SPARED_ERRORS = 0.04, 0.35, 3.0


def alone(case: Case, is_kept: IsKept) -> Member:
    """Of the only open incident. `is_kept` says whether streams with such labels exist."""
    candidates, current = _candidates(case.going(), is_kept), case.cause
    incumbent = next((each for each in candidates if case.is_cause(each.report)), None)
    if case.published and (incumbent is None or case.is_easing):
        return incumbent or current

    def standing(member: Member) -> float:
        if not case.published:
            return _merit(member)
        if member is incumbent:
            return _merit(member, 0)
        # A cause is at least about as bad as its parts and its shadows.
        if current.labels and member.rise < current.rise / 2:
            return 0.0
        return _merit(member, _CHALLENGE_ERRORS) * _are_of_one_time(member.report, current.report)

    whole = next((each for each in candidates if not each.labels), None)
    best = max((each for each in candidates if each.labels), key=standing, default=None)
    if whole is None or best is None or not standing(best):
        return whole or best or current
    parts = [e for e in candidates if e.labels and e.report.time_ms >= whole.report.level_from_ms]
    if _is_concentrated(whole, parts) or _holds_the_excess(whole.report.expected, best):
        return best
    if two := _two_that_spare_the_rest(whole, parts):
        # The likeliest stream may be neither fault, but a large one that both leak into.
        return best if current.labels else max(two, key=standing)
    # θ may be on the move, so `all` is taken over the very span of the stream that it is held to.
    expected = whole.report.expected
    rate = log_likelihood_ratio(max(best.whole_theta, expected), 1.0, expected)
    if case.published and whole is not incumbent:
        rate *= best.whole_theta - expected > best.rise / 4
        rate *= _LABEL_COST / (1 + _CHALLENGE_ERRORS * whole.relative_error)
    return best if standing(best) > rate else whole


def beside_others(
    case: Case, others: Sequence[Case], of_round: Sequence[Member], is_kept: IsKept
) -> Member:
    """A stream's own rise may then be partly another fault's, so all the causes are fitted at once.

    Any stream that overlaps the present cause may be chosen, from whichever incident.
    """
    own = _candidates(case.going(), is_kept)
    current = next((each for each in own if case.is_cause(each.report)), None)
    if current is None or not current.rise or case.is_easing:
        return current or case.cause
    # A cause that has eased is taken as it was while this one was bad.
    fixed = [
        each.cause_at(current.report.level_from_ms + current.report.span_ms // 2) for each in others
    ]
    known = {e.report.stream: e for e in (*(m for c in others for m in c.going()), *own, *of_round)}
    for incident in (case, *others):
        known.pop(incident.cause.report.stream, None)
    streams = [each for each in known.values() if _are_of_one_time(each.report, current.report)]
    streams = sorted((each for each in streams if each.rise), key=by_strength)[:_FITTED]
    rivals = [e for e in streams if e.labels and not are_disjoint(e.labels, current.labels)]
    rivals = [
        e
        for e in rivals
        if case.overlap(e) != Overlap.UNKNOWN
        or not any(_belongs_to(e, *other, streams) for other in zip(others, fixed, strict=True))
    ]
    if not rivals:
        return current
    candidates, chosen = [current, *rivals], {id(each) for each in rivals}
    members = [*candidates, *fixed, *(each for each in streams if id(each) not in chosen)]
    overlaps = [[overlap(e.report.stream, r.report.stream) for e in members] for r in rivals]
    overlaps = [
        [*map(case.overlap, members)],
        *overlaps,
        *([*map(c.overlap, members)] for c in others),
    ]
    fit, taken = Fit(members, overlaps), range(len(candidates), len(overlaps))
    fits = [fit.of([number, *taken]) for number in range(len(candidates))]
    (_, severity), costs = fits[0], []
    for each, (cost, own_severity) in zip(candidates, fits, strict=True):
        times_as_bad, times_the_excess = _compared(each, own_severity, current, severity)
        # The present cause may be a part of the true one, or its shadow. Otherwise a better fit
        # would only be of some quirk in how the fields go together.
        is_shadow = times_as_bad > _SHADOW and times_the_excess > 1 / _SHADOW
        is_part = times_as_bad > 1 / _SHADOW and times_the_excess > _SHADOW
        if not (is_shadow or is_part or case.overlap(each) != Overlap.UNKNOWN):
            cost = inf
        cost -= _narrowing(times_as_bad, times_the_excess)
        costs.append(cost + _LABEL_MISFIT * len(each.labels))
    costs[0] -= _CHALLENGE_MISFIT if case.published else 0.0
    return candidates[costs.index(min(costs))]


def in_place_of_new(
    news: Member, cases: Sequence[Case], of_round: Sequence[Member]
) -> tuple[Case, Member] | None:
    """An incident, and a cause for it with which `news` needs no incident of its own.

    The first stream to show a second fault is often only a part or a shadow of it.
    """
    present = [case.cause for case in cases]
    known = {e.report.stream: e for e in (*(m for c in cases for m in c.going()), *of_round)}
    for each in (news, *present):
        known.pop(each.report.stream, None)
    streams = [e for e in known.values() if e.rise and _are_of_one_time(e.report, news.report)]
    streams = sorted(streams, key=by_strength)[:_FITTED]
    members = [*present, news, *streams]
    if not all(each.rise and each.labels for each in (*present, news)):
        return None
    overlaps = [[*map(case.overlap, members)] for case in cases]
    overlaps += [
        [overlap(e.report.stream, cause.report.stream) for e in members]
        for cause in members[len(cases) :]
    ]
    fit, taken = Fit(members, overlaps), list(range(len(cases)))
    least = min(fit.of([*taken, len(cases)])[0] + _INCIDENT_MISFIT, fit.of(taken)[0])
    best = None
    for place, case in enumerate(cases):
        rest = [each for each in taken if each != place]
        severity = fit.of([place, *rest])[1]
        for number, rival in enumerate(members[len(cases) :], len(cases)):
            if not rival.labels or any(
                are_disjoint(rival.labels, each.labels) for each in (news, case.cause)
            ):
                continue
            if any(_belongs_to(rival, cases[each], present[each], streams) for each in rest):
                continue
            cost, own_severity = fit.of([number, *rest])
            times_as_bad, times_the_excess = _compared(rival, own_severity, case.cause, severity)
            narrowing = _narrowing(times_as_bad, times_the_excess)
            # A lone incident's cause is chosen by `alone`, which labels guide better than a fit.
            if not (rest or (narrowing and rival is news and len(rival.labels) == 1)):
                continue
            cost -= narrowing
            if cost < least:
                least, best = cost, (case, rival)
    return best


def _compared(
    rival: Member, rival_severity: float, cause: Member, severity: float
) -> tuple[float, float]:
    """How many times as bad as the cause the rival is, and how many times its excess it has."""
    times_as_bad = (rival_severity + 1e-9) / (severity + 1e-9)
    return times_as_bad, times_as_bad * rival.traffic_share / cause.traffic_share


def _narrowing(times_as_bad: float, times_the_excess: float) -> float:
    """With the same excess, as an issuer and its country have, the narrower is likelier."""
    is_narrower = times_as_bad > _SHADOW and 1 / _SHADOW < times_the_excess < _SHADOW
    return _NARROWER_MISFIT * log(times_as_bad) if is_narrower else 0.0


def _belongs_to(member: Member, case: Case, cause: Member, known: list[Member]) -> bool:
    if grouping_key(member.labels) in case.made_of:
        return case.overlap(member) == Overlap.WITHIN
    return is_likely_part(member, cause, known)


def _merit(member: Member, standard_errors: float = 1.0) -> float:
    rate = member.likelihood_rate * _LABEL_COST ** len(member.labels)
    return rate / (1 + standard_errors * member.relative_error)


def _candidates(going: list[Member], is_kept: IsKept) -> list[Member]:
    return [*going, *_common_labels(going, is_kept)]


def _are_of_one_time(report: Report, cause: Report) -> bool:
    latest_ms = cause.level_from_ms + cause.span_ms // 3 + cause.step_ms
    is_far_earlier = cause.level_from_ms - report.level_from_ms > 10 * cause.span_ms
    return (
        report.level_from_ms <= latest_ms
        and report.time_ms >= cause.level_from_ms
        and not is_far_earlier
    )


def _common_labels(going: list[Member], is_kept: IsKept) -> Iterator[Member]:
    """With only --by, `issuer=US-0` is no stream, but the label that several have in common."""
    sharing: dict[tuple[object, ...], list[Member]] = defaultdict(list)
    for member in going:
        if len(labels := member.labels) > 1:
            for label in labels.items():
                sharing[*labels, label].append(member)
    for members in sharing.values():
        if len(members) > 1:
            common = reduce(shared_labels, (each.labels for each in members))
            if not is_kept(common):
                yield joined(members, common)


def _holds_the_excess(expected: float, member: Member) -> bool:
    """Whether the traffic outside it has clearly been spared. `expected` is that of `all`."""
    report, rest, theta = member.report, 1 - member.traffic_share, member.whole_theta
    if rest < _LEAST_REST or not report.size:
        return False
    rest_rise = (theta - expected - member.weight) / rest
    error = sqrt(report.dispersion * theta * (1 - theta) / (report.size * rest))
    is_clear = member.rise - rest_rise > _SPARED_ERRORS * error
    return is_clear and rest_rise < _SPARED * (theta - expected)


def _two_that_spare_the_rest(whole: Member, members: list[Member]) -> tuple[Member, ...]:
    """Two faults that account for the rise in `all`, if there are such."""
    members = sorted(members, key=by_strength)
    pairs: list[tuple[Member, ...]] = list(combinations(members[:_FEW], 2))
    # The lesser of two values of one field may be weaker than many shadows of the greater.
    pairs[:0] = [(e, other) for e in members[:_FEW] for other in siblings(e, members)[:1]]
    return next((two for two in pairs if _spare_the_rest(whole.report.expected, *two)), ())


def _spare_the_rest(expected: float, one: Member, other: Member) -> bool:
    """Two streams of different fields are taken to be independent."""
    if is_within(one.labels, other.labels) or is_within(other.labels, one.labels):
        return False
    # As shares of the observations that should have been good.
    whole_loss = ((one.whole_theta + other.whole_theta) / 2 - expected) / (1 - expected)
    losses = [(e.weight / (1 - e.report.expected), e.traffic_share) for e in (one, other)]
    if are_disjoint(one.labels, other.labels):
        rest = 1 - one.traffic_share - other.traffic_share
        rest_loss = (whole_loss - sum(loss for loss, _ in losses)) / max(rest, 1e-9)
    else:
        rest = (1 - one.traffic_share) * (1 - other.traffic_share)
        kept = prod(1 - (whole_loss - loss) / max(1 - share, 1e-9) for loss, share in losses)
        rest_loss = 1 - kept / max(1 - whole_loss, 1e-9)
    error = hypot(*(each.weight * each.relative_error for each in (one, other))) / max(rest, 1e-9)
    is_clear = whole_loss - rest_loss > _SPARED_ERRORS * error
    return rest >= _LEAST_REST and is_clear and rest_loss < _SPARED * whole_loss


def _is_concentrated(whole: Member, members: list[Member]) -> bool:
    shares: dict[tuple[str, ...], list[float]] = defaultdict(list)
    for member in {each.report.stream: each for each in members}.values():
        whole_rise = max(member.whole_theta - whole.report.expected, member.weight, 1e-12)
        if member.rise * _LITTLE_TRAFFIC > whole_rise:
            shares[*member.labels].append(member.weight / whole_rise)
    return any(sum(sorted(each)[-_FEW:]) >= _MOST_OF_THE_EXCESS for each in shares.values())
