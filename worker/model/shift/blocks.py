"""How long a block is. Most of what the detector learns, it learns as a block ends.

A block is a minute of the clock. In a stream so thin that a minute holds next to nothing, it is the
shortest of the time scales that holds a few observations, so that each does not pay for a block of
its own. It still ends with the minute in which it has filled up.
"""

from worker.kernels.arrays import Floats
from worker.kernels.jit import kernel
from worker.model.shift.parameters import MINUTE_MS
from worker.model.shift.slots import (
    AGE_MINUTES,
    BLOCK_LAST_MS,
    BLOCK_SIZE,
    BLOCKS,
    INHERITED,
    RATE,
    SCALES,
    tail_of,
)
from worker.model.shift.usual.scales import BLOCK_MINUTES

FULL_SIZE = 32
_WEEK_MINUTES = 7 * 1440
_LEAST_MEAN_SIZE = 6.0
# So many are minutes in any stream: a quiet first hour says little of its rate, and a scale left
# with only a few contrasts would now and then prove a dispersion that is not there.
_FIRST_BLOCKS = 64


@kernel(inline="always")
def learn_rate(state: Floats, minutes: float) -> None:
    """From the block that has ended, `minutes` before the next."""
    tail, minutes = tail_of(state), min(minutes, _WEEK_MINUTES)
    age_minutes = tail[AGE_MINUTES] + minutes
    tail[RATE] += (state[BLOCK_SIZE] - tail[RATE] * minutes) / age_minutes
    tail[AGE_MINUTES] = min(age_minutes, _WEEK_MINUTES)


@kernel(inline="always")
def usual_scale(state: Floats) -> int:
    """The time scale whose blocks the stream ordinarily has."""
    tail, scale = tail_of(state), 0
    if tail[BLOCKS] >= _FIRST_BLOCKS and not tail[INHERITED]:
        while scale < SCALES - 1 and tail[RATE] * BLOCK_MINUTES[scale] < _LEAST_MEAN_SIZE:
            scale += 1
    return scale


@kernel(inline="always")
def last_minute(state: Floats, minute: int) -> int:
    """Of the block that opens in this minute. The one before it is still counted."""
    scale = usual_scale(state)
    if scale == 0 or state[BLOCK_SIZE] >= FULL_SIZE:
        return minute
    return int(minute - minute % BLOCK_MINUTES[scale] + BLOCK_MINUTES[scale] - 1)


@kernel(inline="always")
def end_with_minute(state: Floats, time_ms: int) -> None:
    state[BLOCK_LAST_MS] = (time_ms // MINUTE_MS + 1) * MINUTE_MS - 1
