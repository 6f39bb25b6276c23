"""--from: where in its topic a new group starts."""

from datetime import datetime, tzinfo
from typing import Literal

from worker.config.time.durations import SECOND_MS, parse_length_ms
from worker.errors import UsageError

# An end of the topic, so many milliseconds ago, or a time.
Start = Literal["earliest", "now"] | int | datetime


def parse_start(text: str) -> Start:
    match text.strip().lower():
        case "earliest":
            return "earliest"
        case "now":
            return "now"
    try:
        return datetime.fromisoformat(text.strip())
    except ValueError:
        pass
    try:
        return parse_length_ms(text)
    except UsageError:
        raise UsageError(
            f"{text!r} is not earliest, now, a length such as 2d, "
            "or a time such as 2026-03-01 or 2026-03-01T18:00Z"
        ) from None


def start_ms(start: int | datetime, zone: tzinfo, now_ms: int) -> int:
    """Raises UsageError for a time still to come: records before it would be counted too."""
    if isinstance(start, int):
        return max(now_ms - start, 0)
    zoned = start if start.tzinfo else start.replace(tzinfo=zone)
    time_ms = round(zoned.timestamp() * SECOND_MS)
    if time_ms > now_ms:
        raise UsageError(f"--from {zoned.isoformat()} is in the future: give --from now")
    return max(time_ms, 0)
