"""The zones that --timezone names."""

import re
from datetime import UTC, timedelta, timezone, tzinfo
from zoneinfo import ZoneInfo, available_timezones

from worker.errors import UsageError

_OFFSET = re.compile(r"([+-])([01]\d):?([0-5]\d)")


def zone_named(name: str) -> tzinfo:
    if name.upper() in ("UTC", "Z"):
        return UTC
    if offset := _OFFSET.fullmatch(name):
        length = timedelta(hours=int(offset[2]), minutes=int(offset[3]))
        return timezone(length if offset[1] == "+" else -length)
    try:
        return ZoneInfo(name)
    except (KeyError, ValueError, OSError):
        ending = "/" + name.lower().replace(" ", "_")
        close = sorted(
            zone for zone in available_timezones() if f"/{zone.lower()}".endswith(ending)
        )
    example = min(close, default="Europe/Berlin or +01:00")
    raise UsageError(f"--timezone {name!r} is not a known zone: write it like {example}")
