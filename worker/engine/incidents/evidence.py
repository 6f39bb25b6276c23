"""What a shard tells the one place where incidents are decided.

Counts here are pairs of bad and good observations, and θ is the share of bad ones: those are the
ones for a shift up or --above, and the zeros for a shift down or --below.
"""

from collections.abc import Sequence
from math import log
from typing import Literal, NamedTuple

from msgspec import Struct

from worker.engine.incidents.records import Counts, Direction
from worker.engine.tallies import NEVER_MS, Tallies, combine, joined
from worker.kernels.jit import kernel

# Reports are judged together, a round of this many ticks at a time.
ROUND_TICKS = 10

Status = Literal["going", "easing", "back", "settled"]


class Report(Struct, frozen=True, array_like=True, gc=False, forbid_unknown_fields=True):
    """An episode as of one of its steps. Each report stands alone, so any may be passed over."""

    stream: str
    direction: Direction
    # The limit of a threshold alert, as a share of ones. None for a shift.
    threshold: float | None
    status: Status
    time_ms: int
    onset_ms: int
    # `after` runs from here: the onset of the latest alert. For "back", when the recovery began.
    level_from_ms: int
    # Since the step before.
    step_ms: int
    before: Counts
    # For "back", the recovery.
    after: Counts
    expected: float
    # All the stream's observations so far.
    lifetime_size: int
    dispersion: float
    # In log-odds, over the span of `after`.
    swing_variance: float
    # The alert was only the way back from another, and θ has gone on past where it began.
    is_overshoot: bool

    @property
    def size(self) -> int:
        return self.after[0] + self.after[1]

    @property
    def theta(self) -> float:
        return self.after[0] / max(self.size, 1)

    @property
    def span_ms(self) -> int:
        return self.time_ms - self.level_from_ms + self.step_ms

    @property
    def has_ended(self) -> bool:
        return self.status in ("back", "settled")


class Progress(Struct, frozen=True, array_like=True, forbid_unknown_fields=True):
    # All steps before this time have been told.
    through_ms: int = NEVER_MS
    # The sum of the input's offsets, which tells whether shards have merged the same records.
    position: int = -1
    # The input has paused, and the open ticks have been told too.
    is_paused: bool = False

    def has_reached(self, time_ms: int) -> bool:
        return self.is_paused or self.through_ms >= time_ms


class Evidence(NamedTuple):
    shard: int
    reports: list[Report]
    # Rows for `history`.
    sums: Tallies
    # Those of open ticks. They replace the last, and come again in `sums` once the ticks close.
    open_sums: Tallies
    # None where more parts follow.
    progress: Progress | None
    is_first_part: bool = True


def gathered(told: Sequence[Evidence]) -> Evidence:
    """What one shard has told in turn, as one."""
    names, rows = joined([each.sums for each in told])
    reports = [report for each in told for report in each.reports]
    return told[-1]._replace(reports=reports, sums=Tallies(names, combine([rows])))


@kernel()
def log_likelihood_ratio(bad: float, size: float, theta: float) -> float:
    """Of the counts' own share against `theta`, which is neither 0 nor 1."""
    ratio = 0.0
    if bad > 0:
        ratio += bad * log(bad / (size * theta))
    if bad < size:
        ratio += (size - bad) * log((size - bad) / (size * (1 - theta)))
    return ratio
