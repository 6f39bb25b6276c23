"""Which of an incident's streams is its cause: the likeliest, and of equals the simplest."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from functools import reduce

from worker.engine.incidents.cases import Case, Labels, Member, joined, shared_labels
from worker.engine.incidents.evidence import log_likelihood_ratio

# Each further label must make a stream this much likelier.
_LABEL_COST = 0.88
# A published cause gives way only to one that is better by this many standard errors.
_CHALLENGE_ERRORS = 1.5
# `all` is no cause if at most so many streams hold this much of the excess, on this little traffic
# for it.
_FEW, _MOST_OF_THE_EXCESS, _LITTLE_TRAFFIC = 8, 0.7, 0.35


def choose(case: Case, others: Sequence[Case], is_kept: Callable[[Labels], bool]) -> Member:
    """`others` are the other open incidents. `is_kept` says if streams with such labels exist."""
    going, current = case.going(), case.cause
    candidates = [*going, *_common_labels(going, is_kept)]
    incumbent = next((each for each in candidates if case.is_cause(each.report)), None)
    if incumbent is None and case.published:
        # It has ended, and is about to end the incident.
        return current

    def merit(member: Member) -> float:
        rate = member.likelihood_rate * _LABEL_COST ** len(member.labels)
        if not case.published:
            return rate / (1 + member.relative_error)
        if member is incumbent:
            return rate
        # What a stream said before the cause's level last changed cannot be compared with it.
        is_stale = member.report.time_ms < current.report.level_from_ms
        return 0.0 if is_stale else rate / (1 + _CHALLENGE_ERRORS * member.relative_error)

    parts = [each for each in candidates if each.labels]
    whole = next((each for each in candidates if not each.labels), None)
    best = max(parts, key=merit, default=None)
    if whole is None or best is None:
        return best or whole or current
    if merit(best) and _is_concentrated(whole, [*going, *(each.cause for each in others)]):
        return best
    # θ may be on the move, so `all` is taken over the very span of the stream that it is held to.
    expected = whole.report.expected
    theta = expected + whole.own_share * max(best.whole_theta - expected, 0.0)
    rate = log_likelihood_ratio(theta, 1.0, expected)
    if case.published and whole is not incumbent:
        rate *= _LABEL_COST / (1 + _CHALLENGE_ERRORS * whole.relative_error)
    return best if merit(best) > rate else whole


def _common_labels(going: list[Member], is_kept: Callable[[Labels], bool]) -> Iterator[Member]:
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


def _is_concentrated(whole: Member, members: list[Member]) -> bool:
    shares: dict[tuple[str, ...], list[float]] = defaultdict(list)
    for member in {each.report.stream: each for each in members}.values():
        whole_rise = max(member.whole_theta - whole.report.expected, member.weight, 1e-12)
        is_current = member.report.time_ms >= whole.report.level_from_ms
        if member.labels and is_current and member.rise * _LITTLE_TRAFFIC > whole_rise:
            shares[*member.labels].append(member.weight / whole_rise)
    return any(sum(sorted(each)[-_FEW:]) >= _MOST_OF_THE_EXCESS for each in shares.values())
