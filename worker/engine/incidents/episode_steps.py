"""An episode: one stream's steps from an alert until θ is back or has settled.

The latest steps are a run, for as long as their θ stays near what was expected. The episode is
back once that run has lasted, and is clearly short of a limit further out. It has settled once the
level of its last alert has lasted. Both take steps, so silence ends nothing. A threshold's episode
ends only with its alert.

An episode is a row of float64, in the terms of `evidence`. This is a stored format.
"""

from math import exp, log, sqrt

from worker.config.time.durations import MINUTE_MS
from worker.engine.incidents import alert_noise
from worker.engine.incidents.evidence import log_likelihood_ratio
from worker.engine.tallies import N0, N1, STREAM, TIME_MS, Rows
from worker.kernels.arrays import Floats, Ints
from worker.kernels.jit import kernel

VERSION = 1
UP, DOWN = range(2)
UNUSED, GOING, EASING, BACK, SETTLED = range(5)

# An alert brings the slots up to SEEN_SIZE. Counts are pairs of bad and good.
STATUS, ONSET_MS, LEVEL_FROM_MS, STEP_MS, EXPECTED, THRESHOLD, LIFETIME_SIZE = range(7)
BEFORE, AFTER, DISPERSION, SWING_VARIANCES = 7, 9, 11, 12
SEEN_SIZE = DISPERSION + alert_noise.SIZE
LAST_MS, LASTED_MS, REPORTED_SIZE, IS_OVERSHOOT = range(SEEN_SIZE, SEEN_SIZE + 4)
# A run's θ stays under NEAR, and must be shown to be under FAR.
NEAR, FAR, RUN_FROM_MS, RUN = range(SEEN_SIZE + 4, SEEN_SIZE + 8)
# Once ended: until when an alert the other way is only the way back.
REMEMBERED_TO_MS = RUN + 2
# The second half of the time that it takes to settle: when that began, and its counts.
LATTER_FROM_MS, LATTER = REMEMBERED_TO_MS + 1, REMEMBERED_TO_MS + 2
SIZE = LATTER + 2

# An alert also has these; a report, after the episode's own slots, those below.
ALERT_ROW, ALERT_SIDE = SEEN_SIZE, SEEN_SIZE + 1
REPORT_STREAM, REPORT_SIDE, REPORT_SWING_VARIANCE = range(SIZE, SIZE + 3)
REPORT_SIZE = SIZE + 3
TICK_MS, SETTLE_AFTER_MS, LEAST_SHIFT = range(3)

# An episode is reported again when its counts have grown by this factor.
_GROWTH = 1.3
# However far apart steps are, it takes this many to settle.
_STEPS_TO_SETTLE = 8
# The share of its rise that a level must keep to the end.
_STEADY = 0.7
# A run, or an eased level, must last a quarter as long as the episode did, within these. So a
# flapping fault is one episode, and the tail of its retries is no level.
_SHORTEST_RUN_TICKS, _LONGEST_RUN_TICKS = 50, 3000
# NEAR and FAR: a share of the shift in log-odds, at most so much, and at least a share of it in θ.
_NEAR, _FAR = (0.4, log(1.5), 0.01), (0.8, log(3.0), 0.05)
_BACK_EVIDENCE, _LEVEL_EVIDENCE = 5.0, 7.0
# An episode that has ended is remembered for this many times its length.
_MEMORY = 7
_MOST_REPORTS_A_STEP = 6
# What IS_OVERSHOOT holds, if not 0.
_UNPROVEN, _PROVEN = 1, 2


@kernel()
def take_steps(
    episodes: Floats, places: Ints, settings: Floats, rows: Rows, alerts: Floats,
    row: int, alert: int, reports: Floats,
) -> tuple[int, int, int]:  # fmt: skip
    """`places` has each stream's index in `episodes`, or -1. `alerts` are in the order of `rows`.

    Stops when `reports` is full. Gives the row and the alert to go on from, and how many reports.
    """
    count = 0
    while row < len(rows) and count + _MOST_REPORTS_A_STEP <= len(reports):
        stream, time_ms = rows[row, STREAM], rows[row, TIME_MS]
        if places[stream] >= 0:
            pair = episodes[places[stream]]
            has_alert = alert < len(alerts) and alerts[alert, ALERT_ROW] == row
            for side in (UP, DOWN):
                # An alert's counts hold its own step.
                is_renewed = has_alert and alerts[alert, ALERT_SIDE] == side
                if is_active(pair[side]) and not is_renewed:
                    bad, good = rows[row, N1 + side], rows[row, N0 - side]
                    if _step(pair[side], settings, time_ms, bad, good):
                        count = _report(pair[side], stream, side, reports, count)
            while alert < len(alerts) and alerts[alert, ALERT_ROW] == row:
                side = int(alerts[alert, ALERT_SIDE])
                own, other = pair[side], pair[1 - side]
                if _take_alert(own, other, alerts[alert], settings, time_ms):
                    count = _report(own, stream, side, reports, count)
                if is_active(other) and not other[THRESHOLD]:
                    _ease(other, time_ms)
                    count = _report(other, stream, 1 - side, reports, count)
                    reports[count - 1, LEVEL_FROM_MS] = alerts[alert, ONSET_MS]
                alert += 1
        row += 1
    return row, alert, count


@kernel(inline="always")
def is_active(episode: Floats) -> bool:
    return bool(episode[STATUS] == GOING or episode[STATUS] == EASING)


@kernel()
def _take_alert(own: Floats, other: Floats, alert: Floats, settings: Floats, time_ms: int) -> bool:
    """Says whether to report."""
    was_active = is_active(own)
    if alert[STATUS] == BACK:
        own[STATUS], own[LAST_MS], own[LEVEL_FROM_MS] = BACK, time_ms, alert[LEVEL_FROM_MS]
        own[AFTER], own[AFTER + 1] = alert[AFTER], alert[AFTER + 1]
        return was_active
    for slot in range(SEEN_SIZE):
        is_of_the_start = slot in (ONSET_MS, EXPECTED, BEFORE, BEFORE + 1)
        if not (was_active and is_of_the_start):
            own[slot] = alert[slot]
    if not was_active:
        is_remembered = is_active(other) or (other[STATUS] and time_ms <= other[REMEMBERED_TO_MS])
        is_remembered = is_remembered and other[IS_OVERSHOOT] != _UNPROVEN
        left_from = 1 - alert[EXPECTED]
        own[IS_OVERSHOOT] = is_remembered and not alert[THRESHOLD] and left_from > other[NEAR]
        if own[IS_OVERSHOOT] == _UNPROVEN:
            own[EXPECTED] = 1 - other[EXPECTED]
            own[BEFORE], own[BEFORE + 1] = other[BEFORE + 1], other[BEFORE]
    own[LAST_MS], own[LASTED_MS], own[REPORTED_SIZE] = time_ms, 0, 0
    _restart_run(own, settings, time_ms)
    return _is_due(own, settings)


@kernel()
def _ease(episode: Floats, time_ms: int) -> None:
    """θ has moved back, perhaps only part of the way. Its new level is counted from now."""
    episode[STATUS], episode[LEVEL_FROM_MS] = EASING, time_ms + 1
    episode[AFTER] = episode[AFTER + 1] = episode[LASTED_MS] = episode[REPORTED_SIZE] = 0


@kernel()
def _step(episode: Floats, settings: Floats, time_ms: int, bad: int, good: int) -> bool:
    """Says whether to report."""
    gap_ms = time_ms - episode[LAST_MS]
    episode[LAST_MS] = time_ms
    if episode[LASTED_MS] < settings[SETTLE_AFTER_MS] / 2:
        episode[LATTER_FROM_MS], episode[LATTER], episode[LATTER + 1] = time_ms, 0, 0
    episode[LASTED_MS] += min(gap_ms, settings[SETTLE_AFTER_MS] / _STEPS_TO_SETTLE)
    if gap_ms >= settings[TICK_MS]:
        episode[STEP_MS] = min(gap_ms, 2 * episode[STEP_MS])
    episode[LIFETIME_SIZE] += bad + good
    for pair in (AFTER, RUN, LATTER):
        episode[pair] += bad
        episode[pair + 1] += good
    if episode[RUN] > episode[NEAR] * (episode[RUN] + episode[RUN + 1]):
        _restart_run(episode, settings, time_ms)
        if episode[THRESHOLD] or not _has_settled(episode, settings):
            return _is_due(episode, settings)
        episode[STATUS] = SETTLED
    elif not episode[THRESHOLD] and _is_back(episode, settings):
        episode[STATUS], episode[LEVEL_FROM_MS] = BACK, episode[RUN_FROM_MS]
        episode[AFTER], episode[AFTER + 1] = episode[RUN], episode[RUN + 1]
    else:
        return False
    episode[REMEMBERED_TO_MS] = time_ms + _MEMORY * (time_ms - episode[ONSET_MS])
    # A stream's baseline may be slow to let go of a brief fault.
    episode[REMEMBERED_TO_MS] += settings[SETTLE_AFTER_MS]
    return True


@kernel()
def _has_settled(episode: Floats, settings: Floats) -> bool:
    """A level that is fading has not. It is then counted afresh, from its latter half."""
    if episode[LASTED_MS] < settings[SETTLE_AFTER_MS]:
        return False
    whole, latter = (
        episode[AFTER] / (episode[AFTER] + episode[AFTER + 1]) - episode[EXPECTED],
        episode[LATTER] / (episode[LATTER] + episode[LATTER + 1]) - episode[EXPECTED],
    )
    if latter >= _STEADY * whole:
        return True
    episode[AFTER], episode[AFTER + 1] = episode[LATTER], episode[LATTER + 1]
    episode[STATUS], episode[LEVEL_FROM_MS] = EASING, episode[LATTER_FROM_MS]
    episode[LASTED_MS] = episode[REPORTED_SIZE] = 0
    return False


@kernel()
def _has_lasted(episode: Floats, settings: Floats, from_ms: float) -> bool:
    ticks = (from_ms - episode[ONSET_MS]) / settings[TICK_MS] / 4
    least_ms = min(max(ticks, _SHORTEST_RUN_TICKS), _LONGEST_RUN_TICKS) * settings[TICK_MS]
    return bool(episode[LAST_MS] - from_ms >= least_ms)


@kernel()
def _is_back(episode: Floats, settings: Floats) -> bool:
    if not _has_lasted(episode, settings, episode[RUN_FROM_MS]):
        return False
    # The run is the best of all that have been tried, which is about one for each rare outcome.
    tries = 1 + min(episode[AFTER], episode[AFTER + 1])
    evidence = log_likelihood_ratio(episode[RUN], episode[RUN] + episode[RUN + 1], episode[FAR])
    return bool(evidence >= (_BACK_EVIDENCE + log(tries)) * episode[DISPERSION])


@kernel()
def _restart_run(episode: Floats, settings: Floats, time_ms: int) -> None:
    episode[RUN] = episode[RUN + 1] = 0
    episode[RUN_FROM_MS] = time_ms
    if episode[THRESHOLD]:
        episode[NEAR] = episode[THRESHOLD]
    elif episode[STATUS] == GOING:
        bad, good, expected = episode[AFTER] + 0.5, episode[AFTER + 1] + 0.5, episode[EXPECTED]
        # An alert overstates its shift, so the limits go by the least that it may be.
        shift = log(bad / good * (1 - expected) / expected)
        shift -= min(2 * sqrt(episode[DISPERSION] * (1 / bad + 1 / good)), shift / 2)
        shift = max(shift, settings[LEAST_SHIFT])
        episode[NEAR], episode[FAR] = _limit(episode, shift, _NEAR), _limit(episode, shift, _FAR)


@kernel()
def _limit(episode: Floats, shift: float, rule: tuple[float, float, float]) -> float:
    share, most, least_share = rule
    expected, leeway = episode[EXPECTED], sqrt(episode[SEEN_SIZE - 1])
    by_odds = _moved(expected, min(share * shift, most + leeway))
    return float(max(by_odds, expected + least_share * (_moved(expected, shift) - expected)))


@kernel()
def _moved(theta: float, log_odds: float) -> float:
    return theta / (theta + (1 - theta) * exp(-log_odds))


@kernel()
def _is_due(episode: Floats, settings: Floats) -> bool:
    bad, size = episode[AFTER], episode[AFTER] + episode[AFTER + 1]
    if size < _GROWTH * episode[REPORTED_SIZE]:
        return False
    if episode[STATUS] == EASING and not _has_lasted(episode, settings, episode[LEVEL_FROM_MS]):
        return False
    # Unlike an alert's own, these levels have yet to prove themselves.
    if episode[STATUS] == EASING or episode[IS_OVERSHOOT]:
        limit = episode[FAR] if episode[STATUS] == EASING else _moved(episode[EXPECTED], _NEAR[1])
        evidence = log_likelihood_ratio(bad, size, limit) if bad > limit * size else 0.0
        if evidence < _LEVEL_EVIDENCE * episode[DISPERSION]:
            return False
    if episode[IS_OVERSHOOT]:
        episode[IS_OVERSHOOT] = _PROVEN
    episode[STATUS], episode[REPORTED_SIZE] = GOING, size
    return True


@kernel()
def _report(episode: Floats, stream: int, side: int, reports: Floats, count: int) -> int:
    report = reports[count]
    for slot in range(SIZE):
        report[slot] = episode[slot]
    report[REPORT_STREAM], report[REPORT_SIDE] = stream, side
    minutes = max(episode[LAST_MS] - episode[LEVEL_FROM_MS], 0) / MINUTE_MS
    report[REPORT_SWING_VARIANCE] = alert_noise.swing_variance(episode[SWING_VARIANCES:], minutes)
    return count + 1
