"""From the values of a running total to its observations. docs/corrections.md has the rules.

What a value means depends on at most CONTEXT values on either side, but for one thing: a fall takes
back the latest observations before it, however far back those reach.
"""

from worker.kernels.arrays import Ints
from worker.kernels.byte_access import inlined
from worker.kernels.jit import kernel

# A point: its counter, its row in the table and its n1 and n0; then what it stands for: the n1
# and n0 that it adds, those that detectors may see, and whether it is a correction or a restart.
COUNTER, ROW, VALUE, STEP, WATCHED, IS_CORRECTION, IS_RESTART, _IS_SLIP = 0, 1, 2, 4, 6, 8, 9, 10
POINT_SIZE = 11

# A gap in reporting may be filled with the same low value this many times.
LONGEST_DIP = 3
CONTEXT = LONGEST_DIP + 1


@inlined
def _total(points: Ints, point: int) -> int:
    return int(points[point, VALUE] + points[point, VALUE + 1])


@inlined
def _has_collapsed(points: Ints, point: int, earlier: int) -> bool:
    return 2 * _total(points, point) < _total(points, earlier)


@inlined
def _mark_slips(points: Ints, start: int, end: int) -> None:
    """A collapse that is no restart: the counter comes straight back, or had leapt just before."""
    for point in range(start + 1, end):
        if not _has_collapsed(points, point, point - 1):
            continue
        after = point + 1
        while after < min(end, point + LONGEST_DIP) and _total(points, after) == _total(
            points, point
        ):
            after += 1
        if after < end and _total(points, after) >= _total(points, point - 1):
            for dip in range(point, after):
                points[dip, _IS_SLIP] = 1
        elif point - 3 >= start:
            before_leap, before_that = _total(points, point - 2), _total(points, point - 3)
            if 0 < before_that <= before_leap <= min(2 * before_that, _total(points, point)):
                points[point - 1, _IS_SLIP] = 1


@inlined
def _judge_steps(points: Ints, start: int, end: int) -> None:
    earlier = -1
    for point in range(start, end):
        if points[point, _IS_SLIP]:
            points[point, IS_CORRECTION] = 1
            continue
        if earlier >= 0:
            n1, n0 = points[point, VALUE], points[point, VALUE + 1]
            if _has_collapsed(points, point, earlier):
                points[point, IS_RESTART] = 1
            else:
                n1, n0 = n1 - points[earlier, VALUE], n0 - points[earlier, VALUE + 1]
            if min(n1, n0) < 0:
                points[point, IS_CORRECTION] = 1
            else:
                points[point, WATCHED], points[point, WATCHED + 1] = n1, n0
        earlier = point


@inlined
def _count_steps(points: Ints, start: int, end: int, outcome: int) -> None:
    """Backwards, since no value can stand that is above a later one of the same run."""
    later, standing = -1, 0
    for point in range(end - 1, start - 1, -1):
        if points[point, _IS_SLIP]:
            continue
        value = points[point, VALUE + outcome]
        standing = value if later < 0 else min(standing, value)
        points[point, STEP + outcome] = standing
        if later >= 0:
            points[later, STEP + outcome] -= standing
        later = -1 if points[point, IS_RESTART] else point


@kernel()
def fill_steps(points: Ints) -> None:
    """`points` are in order of counter and time, and have zeros after their values."""
    start = 0
    for end in range(1, len(points) + 1):
        if end == len(points) or points[end, COUNTER] != points[start, COUNTER]:
            _mark_slips(points, start, end)
            _judge_steps(points, start, end)
            for outcome in range(2):
                _count_steps(points, start, end, outcome)
            start = end
