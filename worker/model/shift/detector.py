"""The shift detector: is θ further from its forecast than this stream ordinarily strays?

Each step is weighed against the forecast (`evidence`, `forecast`). When a block ends, as a rule
after a minute (`blocks`), its counts teach the cycles (`season`) and the swings (`swings`), and the
forecast is renewed. When the evidence suffices, `verdict` decides whether the change is worth an
alert, and `habits` whether the stream makes it every day.

A stream's state is one row, whose slots `slots` names. Results depend on nothing but the sequence
of steps.
"""

from math import inf

from worker.kernels.arrays import Floats, Ints
from worker.kernels.jit import kernel
from worker.model.shift import blocks, evidence, forecast, noise, onset, verdict
from worker.model.shift.arithmetic import exp, log
from worker.model.shift.parameters import (
    FIXED_DISPERSION,
    LEAST_STRICTNESS,
    MINUTE_MS,
    MINUTE_STRICTNESS,
    STAKE_PER_MS,
    WINDOW_MS,
)
from worker.model.shift.slots import (
    ANCHOR_ONES,
    ANCHOR_SIZE,
    ANCHOR_TIME_MS,
    BASELINE_END,
    BLOCK_LAST_MS,
    BLOCK_ONES,
    BLOCK_SIZE,
    BLOCKS,
    BURSTS,
    CAUTION,
    EARLIER_SIZE,
    EXPOSURE,
    FACTOR,
    INHERITED,
    LAST_STEP,
    LAST_TIME_MS,
    ONES,
    PACE,
    RECENT_ONES,
    RECENT_SIZE,
    SIZE,
    UNSETTLED_MINUTES,
    WINDOW_DISPERSION,
    tail_of,
)
from worker.model.shift.usual import habits, overdispersion, scales, season, spikes, swings

# What an alert fills in: the onset's time; n1 and n0 from the last alert up to the onset; n1 and n0
# from the onset through this step; and the θ that was expected of those, times THETA_SCALE.
FOUND_SIZE = 6
THETA_SCALE = 2**52

_PACE_MEMORY_BLOCKS = 16
# After an alert, or this much evidence, what θ does for this long may be an incident.
_SUSPICIOUS, _SETTLING_MINUTES = 0.003, 720
# Evidence from format 1 is followed for at most this long. Its age is counted in whole minutes.
_INHERITANCE_MINUTES, _INHERITANCE_SLACK = 1440, 3
# A budget of one in e to this many steps needs next to no caution about a φ that is poorly known.
_CARELESS_STRICTNESS, _LEAST_CAUTION = 6.5, 0.4


@kernel()
def step(state: Floats, parameters: Floats, time_ms: int, n1: int, n0: int, found: Ints) -> int:
    """Take one step of at least one observation. Returns 0, or 1 (up) or −1 (down) for an alert.

    An alert fills `found`. After it, or after a habit, the next step begins a new baseline.
    """
    ones, size = float(n1), float(n1 + n0)
    gap_ms = time_ms - state[LAST_TIME_MS]
    stake = evidence.stake_for(parameters, gap_ms)
    state[LAST_TIME_MS] = time_ms
    if time_ms > state[BLOCK_LAST_MS] or state[BLOCK_LAST_MS] == 0:
        _next_block(state, parameters, time_ms // MINUTE_MS)
        gap_ms = 0.0
    clumping = overdispersion.allowance(state, size) if size > 1 else 1.0
    phi = parameters[FIXED_DISPERSION] or clumping + state[BURSTS]

    summed = 0.0
    if state[SIZE] > 0:
        p, weighed = forecast.predict(state, gap_ms), ones
        if clumping > spikes.LEAST_DISPERSION and not parameters[FIXED_DISPERSION]:
            spikes.learn(state, ones, size, p, phi)
            weighed = spikes.tempered(state, ones, size, p, phi)
        summed = evidence.weigh(state, parameters, stake, weighed, size, p, phi)
        onset.follow(state, parameters, time_ms, ones, size)
    if size > 1:
        overdispersion.compare(state, ones, size, clumping)
    state[ONES] += ones
    state[SIZE] += size
    state[EXPOSURE] += size * state[FACTOR]
    state[RECENT_ONES] += ones
    state[RECENT_SIZE] += size
    state[BLOCK_ONES] += ones
    state[BLOCK_SIZE] += size
    if state[BLOCK_SIZE] >= blocks.FULL_SIZE and time_ms + MINUTE_MS <= state[BLOCK_LAST_MS] < inf:
        blocks.end_with_minute(state, time_ms)
    return 0 if summed < 1 else _judge(state, parameters, stake, found)


@kernel()
def absorb(state: Floats, n1: int, n0: int) -> None:
    """More observations for the step that has just alerted. Like it, they join no baseline."""
    state[BLOCK_ONES] += n1
    state[BLOCK_SIZE] += n1 + n0
    if state[LAST_STEP + 1] > 0:
        state[LAST_STEP] += n1
        state[LAST_STEP + 1] += n1 + n0


@kernel()
def restart(state: Floats) -> None:
    """Forget the baseline and the evidence, and keep what is usual for the stream."""
    state[EARLIER_SIZE] += state[SIZE]
    for slot in range(ONES, BASELINE_END):
        state[slot] = 0
    tail_of(state)[INHERITED] = 0
    scales.cut(tail_of(state))


@kernel()
def _judge(state: Floats, parameters: Floats, stake: float, found: Ints) -> int:
    direction = evidence.direction_of(state)
    phi, swinging = usual_dispersion(state, parameters), is_swinging(state, parameters)
    anchor = verdict.anchor_to_report(state, parameters, direction, stake, phi, swinging)
    if anchor == verdict.NO_ALERT:
        evidence.hold_back(state, direction)
        return 0
    before_ones, before_size = state[ANCHOR_ONES + anchor], state[ANCHOR_SIZE + anchor]
    after_ones, after_size = state[ONES] - before_ones, state[SIZE] - before_size
    found[0] = state[ANCHOR_TIME_MS + anchor]
    found[1], found[2] = before_ones, before_size - before_ones
    found[3], found[4] = after_ones, after_size - after_ones
    expected = onset.expected(state, anchor)
    found[5] = expected * THETA_SCALE
    restart(state)
    may_be_habit = abs(after_ones / after_size - before_ones / before_size) < habits.GREATEST_MOVE
    if may_be_habit and parameters[STAKE_PER_MS] and season.uses_hours(state, parameters):
        odds = (after_ones + 0.5) / (after_size - after_ones + 0.5)
        expected_odds = (after_size * expected + 0.5) / (after_size * (1 - expected) + 0.5)
        if habits.note(state, found[0] // MINUTE_MS, log(odds / expected_odds)):
            return 0
    return direction


@kernel()
def _next_block(state: Floats, parameters: Floats, first_minute: int) -> None:
    """A block goes by its last minute."""
    tail, minute = tail_of(state), blocks.last_minute(state, first_minute)
    if state[BLOCK_LAST_MS] == 0:
        state[FACTOR], minutes = 1.0, 1.0
    else:
        last_minute = int(state[BLOCK_LAST_MS]) // MINUTE_MS
        minutes = float(minute - last_minute)
        tail[BLOCKS] += 1
        pace = log(minutes) if minutes > 1 else 0.0
        state[PACE] += (pace - state[PACE]) / min(tail[BLOCKS], _PACE_MEMORY_BLOCKS)
        blocks.learn_rate(state, minutes)
        _learn_level(state, parameters, minutes)
        if _learn_swings(state, last_minute, minute):
            state[WINDOW_DISPERSION] = noise.over_span(state, parameters[WINDOW_MS])
        _learn_cycles(state, parameters, last_minute, minute)
        state[BLOCK_ONES] = state[BLOCK_SIZE] = 0
        state[BURSTS] = swings.bursts(tail)
    phi = usual_dispersion(state, parameters)
    forecast.advance(state, minutes, phi, is_swinging(state, parameters))
    strictness = max(parameters[MINUTE_STRICTNESS] - state[PACE], parameters[LEAST_STRICTNESS])
    state[CAUTION] = max(strictness - _CARELESS_STRICTNESS, _LEAST_CAUTION)
    # Steps with no real times are all one block.
    state[BLOCK_LAST_MS] = (minute + 1) * MINUTE_MS - 1 if parameters[STAKE_PER_MS] else inf


@kernel()
def _learn_level(state: Floats, parameters: Floats, minutes: float) -> None:
    tail = tail_of(state)
    if tail[INHERITED]:
        tail[INHERITED] += minutes
        # The first anchor lasts as long as any evidence does.
        anchor_minutes = (state[LAST_TIME_MS] - state[ANCHOR_TIME_MS]) / MINUTE_MS
        if tail[INHERITED] > min(anchor_minutes + _INHERITANCE_SLACK, _INHERITANCE_MINUTES):
            tail[INHERITED] = 0
            forecast.forget(state)
    if forecast.has_level(state):
        followed, released = forecast.update(state, minutes)
        stake = evidence.stake_for(parameters, minutes * MINUTE_MS)
        evidence.age(state, parameters, stake, followed, released)
    elif state[SIZE] > 0:
        forecast.start(state, usual_dispersion(state, parameters), is_swinging(state, parameters))


@kernel()
def _learn_swings(state: Floats, minute: int, next_minute: int) -> bool:
    tail = tail_of(state)
    tail[UNSETTLED_MINUTES] = max(tail[UNSETTLED_MINUTES] - (next_minute - minute), 0.0)
    if _block_alerted(state) or evidence.for_large_shifts(state) > _SUSPICIOUS:
        tail[UNSETTLED_MINUTES] = _SETTLING_MINUTES
    ones = zeros = 0.0
    if not _block_alerted(state):
        ones, zeros = state[BLOCK_ONES], state[BLOCK_SIZE] - state[BLOCK_ONES]
    if state[FACTOR] != 1:
        # The factor is taken out of the commoner outcome, since the rarer one sets the variance.
        if 2 * state[ONES] < state[SIZE]:
            zeros *= state[FACTOR]
        else:
            ones /= state[FACTOR]
    phi = overdispersion.estimate(state)
    return swings.learn(state, ones, zeros, phi, minute, next_minute, tail[UNSETTLED_MINUTES] > 0)


@kernel()
def _learn_cycles(state: Floats, parameters: Floats, minute: int, next_minute: int) -> None:
    zeros = state[BLOCK_SIZE] - state[BLOCK_ONES]
    season.count(state, state[BLOCK_ONES], zeros, _block_alerted(state))
    log_factor = season.log_factor(state, parameters, next_minute)
    if minute // season.HOUR_MINUTES != next_minute // season.HOUR_MINUTES:
        season.close_hour(state, minute, next_minute, usual_dispersion(state, parameters))
        before, log_factor = log_factor, season.log_factor(state, parameters, next_minute)
        forecast.hand_over(state, log_factor - before)
    factor = exp(log_factor)
    if factor != state[FACTOR]:
        overdispersion.restate(state, factor / state[FACTOR])
        state[FACTOR] = factor


@kernel(inline="always")
def _block_alerted(state: Floats) -> bool:
    """If so, the block began before the baseline did."""
    return bool(state[BLOCK_SIZE] > state[SIZE])


@kernel()
def usual_dispersion(state: Floats, parameters: Floats) -> float:
    return float(parameters[FIXED_DISPERSION] or overdispersion.estimate(state) + state[BURSTS])


@kernel(inline="always")
def is_swinging(state: Floats, parameters: Floats) -> bool:
    """Whether the forecast allows for swings."""
    is_fixed = parameters[FIXED_DISPERSION] or tail_of(state)[INHERITED]
    return bool(parameters[STAKE_PER_MS] > 0 and not is_fixed)
