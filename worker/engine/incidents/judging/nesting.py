"""Finds the streams that make up a cause though no label says so, as issuers make up a country.

They rose just as it did, and their observations before that add up to its own.
"""

from collections import defaultdict
from collections.abc import Iterable

from worker.engine.incidents.judging.cases import Case, Member, Overlap, grouping_key, overlap

# Two rises are alike within this share.
ALIKE = 0.2
_SUM_ERROR = 0.004
# Among more, or with rises less well known, some would add up by chance.
_MOST_STREAMS, _GREATEST_ERROR = 6, 0.15
# A broader cause raises unrelated streams nearly as much as its own.
_BROADEST = 0.6


def rose_alike(member: Member, cause: Member) -> bool:
    return abs(member.rise - cause.rise) < (ALIKE + min(member.relative_error, ALIKE)) * cause.rise


def learn(case: Case) -> None:
    cause, alike = case.cause, defaultdict[str, list[Member]](list)
    if not cause.labels or cause.traffic_share > _BROADEST:
        return
    for member in case.going():
        is_unrelated = member.labels and not member.labels.keys() & cause.labels.keys()
        if is_unrelated and rose_alike(member, cause):
            alike[grouping_key(member.labels)].append(member)
    whole = _earlier_size(cause, cause)
    for grouping, members in alike.items():
        sizes = {each.report.stream: _earlier_size(each, cause) for each in members}
        surplus = sum(sizes.values()) - whole
        # One of them may be another fault, which is like this one by chance.
        miss, stranger = min((abs(surplus - size), name) for name, size in {"": 0, **sizes}.items())
        sizes.pop(stranger, None)
        is_sure = all(
            each.relative_error < _GREATEST_ERROR for each in members if each.report.stream in sizes
        )
        if 1 < len(sizes) <= _MOST_STREAMS and is_sure and miss < _SUM_ERROR * whole:
            case.made_of[grouping] = sorted(sizes)


def _earlier_size(member: Member, cause: Member) -> float:
    """Its observations up to when the cause's level began."""
    report = member.report
    since_ms = report.time_ms - cause.report.level_from_ms + report.step_ms
    return report.lifetime_size - report.size * since_ms / report.span_ms


def looks_nested(member: Member, cause: Member, known: Iterable[Member]) -> bool:
    """It has just the cause's excess, or it and a sibling among `known` have just its rise."""
    if overlap(member.report.stream, cause.report.stream) != Overlap.UNKNOWN:
        return False
    if member.traffic_share > cause.traffic_share:
        is_milder = member.rise < (1 - ALIKE) * cause.rise
        return is_milder and abs(member.weight - cause.weight) < ALIKE * cause.weight
    others = siblings(member, known)
    if sum(each.weight for each in others) < cause.weight / 2:
        # Too few have alerted yet to tell.
        return member.rise > cause.rise / 2
    return rose_alike(member, cause) and any(rose_alike(each, cause) for each in others)


def siblings(member: Member, known: Iterable[Member]) -> list[Member]:
    """The other streams of its grouping."""
    fields, stream = member.labels.keys(), member.report.stream
    return [each for each in known if each.labels.keys() == fields and each.report.stream != stream]
