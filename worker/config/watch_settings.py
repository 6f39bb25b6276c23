"""Windows, intervals, alerts and limits. The same settings serve topics and files."""

import math
import re
from typing import Annotated, Literal, get_args

from msgspec import Struct

from worker.config.options import Option, parse_share, parse_whole_number
from worker.config.time.durations import (
    DAY_MS,
    HOUR_MS,
    SECOND_MS,
    WEEK_MS,
    YEAR_MS,
    parse_length_ms,
)
from worker.config.time.every import parse_every
from worker.errors import UsageError

TICK_MS = 100
MOST_STREAMS = 100_000_000
MOST_IDS = 1_000_000_000
IntervalMethod = Literal["wilson", "clopper-pearson"]
Season = Literal["auto", "none", "1d", "1w"]


class Window(Struct, frozen=True, forbid_unknown_fields=True):
    name: str
    length_ms: int
    # Nobody asked for it, so it gives way to a group's stored windows or to a file's own pace.
    is_default: bool = False

    def __post_init__(self) -> None:
        if self.length_ms < SECOND_MS or self.length_ms % SECOND_MS:
            raise UsageError(f"--window {self.name} must be a whole number of seconds, 1s or more")

    @property
    def months(self) -> int:
        """0 unless it was asked for in months."""
        whole = re.fullmatch(r"(\d+) ?mo", self.name)
        return int(whole[1]) if whole else 0


def _parse_season(text: str) -> str:
    if (word := text.strip().lower()) in ("auto", "none"):
        return word
    lengths = {0: "none", DAY_MS: "1d", WEEK_MS: "1w"}
    return lengths.get(parse_length_ms(text), text) if word[:1].isdigit() else text


def _parse_number(text: str) -> float:
    try:
        return float(text)
    except ValueError:
        raise UsageError(f"{text!r} is not a number") from None


def parse_window(text: str) -> Window:
    return Window(text.strip(), parse_length_ms(text))


class WatchSettings(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """These may change from one start of a group to the next."""

    # fmt: off
    windows: Annotated[tuple[Window, ...], Option(
        "window", "LENGTH",
        "A window to report; the first is the current θ. Repeatable. Default: 1h.",
        parse_window, lambda windows: tuple(dict.fromkeys(windows)),
    )] = (Window("1h", HOUR_MS, is_default=True),)
    every: Annotated[str | None, Option(
        "every", "LENGTH",
        "Also give θ for each period: 1m, 1h, 1d, 1w, 1mo. A worker writes them to "
        "<group>.periods.",
    )] = None
    grace_ms: Annotated[int, Option(
        "grace", "LENGTH",
        "How long a tick waits for records that are out of order. Default: 1s.",
        parse_length_ms,
    )] = SECOND_MS
    confidence: Annotated[float, Option(
        "confidence", "SHARE", "The level of intervals. Default: 95%.", parse_share,
    )] = 0.95
    interval_method: Annotated[IntervalMethod, Option(
        "interval", "METHOD", "wilson or clopper-pearson. Default: wilson.",
    )] = "wilson"
    sensitivity: Annotated[float | None, Option(
        "sensitivity", "SHARE", "The test's, for corrected prevalence.", parse_share,
    )] = None
    specificity: Annotated[float | None, Option(
        "specificity", "SHARE", "The test's, for corrected prevalence.", parse_share,
    )] = None
    above: Annotated[float | None, Option(
        "above", "SHARE", "Alert while the current θ is above this.", parse_share,
    )] = None
    below: Annotated[float | None, Option(
        "below", "SHARE", "Alert while the current θ is below this.", parse_share,
    )] = None
    # None is the default budget: one a year, and no more than one in 1,000 steps.
    false_alarm_every_ms: Annotated[int | None, Option(
        "false-alarm-every", "LENGTH", "Each stream's budget of false shift alerts. Default: 1y.",
        parse_length_ms,
    )] = None
    false_incident_every_ms: Annotated[int, Option(
        "false-incident-every", "LENGTH",
        "The whole monitor's budget of false incidents. Default: 30d.", parse_length_ms,
    )] = 30 * DAY_MS
    settle_after_ms: Annotated[int, Option(
        "settle-after", "LENGTH",
        "An incident settles once its new level has lasted this long. Default: 1d.",
        parse_length_ms,
    )] = DAY_MS
    min_shift: Annotated[float, Option(
        "min-shift", "SHARE", "The smallest relative change worth an alert. Default: 10%.",
        parse_share,
    )] = 0.1
    season: Annotated[Season, Option(
        "season", "CYCLE", "The cycle to allow for: auto, none, 1d or 1w. Default: auto.",
        _parse_season,
    )] = "auto"
    dispersion: Annotated[float | None, Option(
        "dispersion", "N",
        "A fixed dispersion in place of the learnt one; 1 gives the textbook intervals.",
        _parse_number,
    )] = None
    max_streams: Annotated[int, Option(
        "max-streams", "N", "A grouping's further streams count in 'overflow'. Default: 200000.",
        parse_whole_number,
    )] = 200_000
    forget_after_ms: Annotated[int | None, Option(
        "forget-after", "LENGTH", "Forget a stream that has been silent this long. Default: never.",
        parse_length_ms,
    )] = None
    remember_ms: Annotated[int | None, Option(
        "remember", "LENGTH",
        "How long a group keeps an id after its last version. Default: until --max-ids is reached.",
        parse_length_ms,
    )] = None
    max_ids: Annotated[int, Option(
        "max-ids", "N", "Past this many ids, a group forgets the oldest. Default: 12000000.",
        parse_whole_number,
    )] = 12_000_000
    # fmt: on

    def __post_init__(self) -> None:
        inner_shares = {"confidence": self.confidence, "above": self.above, "below": self.below}
        for name, share in inner_shares.items():
            if share is not None and not 0 < share < 1:
                raise UsageError(f"--{name} must be a share between 0 and 1, such as 0.05 or 5%")
        shares = self.sensitivity or 0, self.specificity or 0, self.min_shift
        if not all(0 <= share <= 1 for share in shares):
            raise UsageError("--sensitivity, --specificity and --min-shift must be from 0 to 1")
        if self.every is not None:
            parse_every(self.every)
        if self.interval_method not in get_args(IntervalMethod):
            raise UsageError(f"--interval is {' or '.join(get_args(IntervalMethod))}")
        if not 1 <= self.max_streams <= MOST_STREAMS:
            raise UsageError(f"--max-streams must be from 1 to {MOST_STREAMS:,}")
        if (self.sensitivity is None) != (self.specificity is None):
            raise UsageError("give --sensitivity and --specificity together")
        if self.sensitivity is not None and self.sensitivity + (self.specificity or 0) <= 1:
            raise UsageError(
                "--sensitivity and --specificity must add up to more than 1, "
                "or the test is no better than chance"
            )
        if self.above is not None and self.below is not None and self.below >= self.above:
            raise UsageError("--below must be less than --above, or one of them always fires")
        if self.season not in get_args(Season):
            raise UsageError("--season is auto, none, 1d or 1w")
        if self.dispersion is not None and not 1 <= self.dispersion < math.inf:
            raise UsageError("--dispersion must be 1 or more")
        if self.false_alarm_every_ms == 0 or self.forget_after_ms == 0:
            raise UsageError("--false-alarm-every and --forget-after must be longer than 0")
        if self.remember_ms == 0:
            raise UsageError("--remember must be longer than 0")
        if self.false_incident_every_ms == 0 or self.settle_after_ms == 0:
            raise UsageError("--false-incident-every and --settle-after must be longer than 0")
        if not 1 <= self.max_ids <= MOST_IDS:
            raise UsageError(f"--max-ids must be from 1 to {MOST_IDS:,}")

    @property
    def false_alerts_per_stream_day(self) -> float:
        return DAY_MS / (self.false_alarm_every_ms or YEAR_MS)
