"""Lengths of time as users write them: 500ms, 90s, 1h30m, 7d."""

import re

from worker.errors import UsageError

SECOND_MS = 1000
MINUTE_MS = 60 * SECOND_MS
HOUR_MS = 60 * MINUTE_MS
DAY_MS = 24 * HOUR_MS
WEEK_MS = 7 * DAY_MS
YEAR_MS = 365 * DAY_MS
MAX_LENGTH_MS = 1000 * YEAR_MS

_UNIT_MS = {
    "y": YEAR_MS,
    "mo": 30 * DAY_MS,
    "w": WEEK_MS,
    "d": DAY_MS,
    "h": HOUR_MS,
    "ms": 1,
    "m": MINUTE_MS,
    "s": SECOND_MS,
}
_PART = re.compile(rf"(\d{{1,15}}(?:\.\d{{1,15}})?) ?({'|'.join(_UNIT_MS)})")


def parse_length_ms(text: str) -> int:
    # A capital M is a month to some and a minute to others, so it stays unread.
    plain = re.sub("[SHDWY]", lambda unit: unit[0].lower(), text.strip())
    if plain == "0":
        return 0
    if not plain or _PART.sub("", plain):
        raise UsageError(
            f"{text!r} is not a length of time: write a number and a unit "
            "(ms, s, m, h, d, w, mo, y), such as 5m"
        )
    length_ms = round(sum(float(n) * _UNIT_MS[unit] for n, unit in _PART.findall(plain)))
    if length_ms > MAX_LENGTH_MS:
        raise UsageError(f"{text!r} is longer than the limit of 1000y")
    return length_ms


def format_length(length_ms: int) -> str:
    """The shortest exact spelling in one unit."""
    unit = next(u for u in ("y", "d", "h", "m", "s", "ms") if length_ms % _UNIT_MS[u] == 0)
    return f"{length_ms // _UNIT_MS[unit]}{unit}" if length_ms else "0"
