"""Finds the streams that make up a cause though no label says so, as issuers make up a country.

They rose just as it did, and their observations before that add up to its own.
"""

from collections import defaultdict
from collections.abc import Iterable
from math import hypot

from worker.engine.incidents.judging.cases import Case, Member, Overlap, grouping_key, overlap

# Two rises are alike within this share.
ALIKE = 0.2
_SUM_ERROR = 0.004
# Among more, or with rises less well known, some would add up by chance.
_MOST_STREAMS, _GREATEST_ERROR = 6, 0.15
# A broader cause raises unrelated streams nearly as much as its own.
_BROADEST = 0.6
# A stream stands out among so many siblings, if it has this many times the rise of the worst, with
# so many standard errors to spare.
_MANY_SIBLINGS, _LEAK_SPREAD, _GAP_ERRORS = 6, 1.12, 2.5
# Two rises are equal within this share, and `_GAP_ERRORS`.
_EQUAL = 0.06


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
    if not _have_shown_the_leak(others, cause):
        return member.rise > cause.rise / 2
    return rose_alike(member, cause) and any(rose_alike(each, cause) for each in others)


def is_likely_part(member: Member, cause: Member, known: Iterable[Member]) -> bool:
    """Stricter than `looks_nested`: with siblings that rose equally, it could make up the cause."""
    if overlap(member.report.stream, cause.report.stream) != Overlap.UNKNOWN:
        return False
    if member.traffic_share >= cause.traffic_share or not rose_alike(member, cause):
        return False
    others = siblings(member, known)
    if not _have_shown_the_leak(others, cause):
        return True
    equals = [each for each in others if _rose_equally(each, cause)]
    share = sum(each.traffic_share for each in (member, *equals))
    return _rose_equally(member, cause) and bool(equals) and share > cause.traffic_share / 2


def _have_shown_the_leak(siblings: list[Member], cause: Member) -> bool:
    """Whether enough of a grouping has alerted to tell how the cause's excess is spread over it."""
    return sum(each.weight for each in siblings) >= cause.weight / 2


def _rose_equally(member: Member, cause: Member) -> bool:
    error = hypot(member.rise_error, cause.rise_error)
    return abs(member.rise - cause.rise) < _EQUAL * cause.rise + _GAP_ERRORS * error


def stands_out(member: Member, cause: Member, known: Iterable[Member]) -> bool:
    """Its siblings show how much of the cause leaks into their field, and it has clearly more."""
    others = siblings(member, known)
    # A stream of several fields may overlap the cause far more than its siblings do.
    if len(member.labels) > 1 or len(others) < _MANY_SIBLINGS or member.weight > cause.weight / 2:
        return False
    if member.rise < (1 - ALIKE) * cause.rise or not _have_shown_the_leak(others, cause):
        return False
    leak = max(each.rise - each.rise_error / 2 for each in others)
    return member.rise - _GAP_ERRORS * member.rise_error > _LEAK_SPREAD * leak


def siblings(member: Member, known: Iterable[Member]) -> list[Member]:
    """The other streams of its grouping."""
    fields, stream = member.labels.keys(), member.report.stream
    return [each for each in known if each.labels.keys() == fields and each.report.stream != stream]
