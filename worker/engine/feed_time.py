"""What the engine is told of a live feed's progress."""

from typing import NamedTuple

# A period with less than this share of what the one before had may still be coming in.
COMPLETE_SHARE = 0.9


class FeedTime(NamedTuple):
    """Where a live feed stands."""

    # Every partition has reached this event time.
    watermark_ms: int
    # By the wall clock.
    now_ms: int
    # Records are dated by whole periods, such as weeks, so a tick is a period.
    is_periodic: bool = False
    # How much later ones arrive than zeros.
    lag_ms: int = 0
