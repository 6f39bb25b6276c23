"""The format that a time's own shape shows, as `1 Mar 2026 9:30 PM` does."""

import re
from collections.abc import Sequence
from typing import Literal

from worker.count.times.formats import DAY_FIRST, MONTH_NAMES, WEEKDAY_NAMES

# What one of several fields of --time holds. A time in one field has no parts.
Part = Literal["year", "quarter", "month", "week", "day", "hour", "minute", "second"]

_TOKEN = re.compile(
    r"(?<!\d)(?P<clock>\d\d?:\d\d?(?P<seconds>:\d\d?(?:(?P<point>[.,])\d{1,9})?)?)(?![:\d])"
    r"|(?<=[\dm ])(?P<offset>[+-]\d\d:?\d\d|(?-i:Z))\Z"
    r"|(?P<number>\d+)|(?P<word>[a-z]+)|[-/.,: ]",
    re.ASCII | re.IGNORECASE,
)
_WORDS = (
    dict.fromkeys(MONTH_NAMES, "%B")
    | dict.fromkeys(WEEKDAY_NAMES, "%A")
    | {name[:3]: "%b" for name in MONTH_NAMES}
    | {name[:3]: "%a" for name in WEEKDAY_NAMES}
    | {"sept": "%bt", "am": "%p", "pm": "%p", "utc": "%Z", "gmt": "%Z"}
    | {word: word for word in ("t", "at", "of", "st", "nd", "rd", "th")}
)
# By the date's fields, in order: a 4 or a 2 is a number of about so many digits, and M is a month.
_DATES = {"2M4": "dY", "2M2": "dy", "M24": "dY", "4M2": "Yd", "M4": "Y", "4M": "Y", "422": "Ymd"}
_CLOCK_PARTS = {"hour": "H", "minute": "M", "second": "S"}


def format_of(text: str, order: str | None = None, parts: Sequence[Part | None] = ()) -> str | None:
    """`order` is DAY_FIRST or MONTH_FIRST, without which `01/03/2026` has no format."""
    if compact := re.fullmatch(r"\d{8} +(\d{4}|\d{6})", text, re.ASCII):
        return "%Y%m%d %H%M" + "%S" * (len(compact[1]) == 6)
    pieces: list[str] = []
    # The places in `pieces` of the numbers that are no clock.
    numbers, shape, end, has_clock = [], "", 0, "hour" in parts
    for token in _TOKEN.finditer(text):
        piece = token[0]
        if token.start() != end or (token["word"] and piece.lower() not in _WORDS):
            return None
        if token["clock"]:
            fraction = f"{token['point']}%f" if token["point"] else ""
            piece, has_clock = "%H:%M" + f":%S{fraction}" * bool(token["seconds"]), True
        elif token["offset"] and has_clock:
            piece = "%z"
        elif token["number"] or token["offset"]:
            # With no clock before it, -2026 is a year.
            pieces.append(piece.rstrip("0123456789"))
            numbers.append(len(pieces))
            shape += {1: "2", 2: "2", 4: "4", 8: "8"}.get(len(piece.lstrip("-")), "?")
        elif token["word"]:
            piece = _WORDS[piece.lower()]
            shape += "M" * (piece[:2] in ("%b", "%B"))
        pieces.append(piece)
        end = token.end()
    if any(piece.startswith("%H") for piece in pieces):
        # A field named `hour` may hold the whole time of day.
        parts = [part for part in parts if part not in _CLOCK_PARTS]
    codes = _codes_of(shape, order, parts) if end == len(text) else None
    if codes is None:
        return None
    for at, code in zip(numbers, codes, strict=True):
        pieces[at] = "%Y%m%d" if code == "8" else f"%{code}"
    time_format = "".join(pieces)
    directives = re.findall("%.", time_format)
    if len(set(directives)) < len(directives) or (shape == "8" and not has_clock):
        return None
    if "%p" in directives:
        return time_format.replace("%H", "%I") if "%H" in directives else None
    return time_format


def _codes_of(shape: str, order: str | None, parts: Sequence[Part | None]) -> str | None:
    """A letter for each number."""
    clock = "".join(_CLOCK_PARTS.get(part or "", "") for part in parts)
    if not shape.endswith("2" * len(clock)) or {"week", "quarter"} & set(parts):
        return None
    shape = shape[: len(shape) - len(clock)]
    dates = _DATES | {"8": "8"}
    if order is not None:
        day_and_month = "dm" if order == DAY_FIRST else "md"
        dates |= {"224": f"{day_and_month}Y", "222": f"{day_and_month}y"}
    if list(parts[:2]) == ["year", "month"]:
        dates = {"422": "Ymd", "4M2": "Yd"} if "day" in parts else {"42": "Ym", "4M": "Y"}
    elif list(parts[:2]) == ["year", "day"]:
        dates = {"42": "Yj", "4?": "Yj"}
    return dates[shape] + clock if shape in dates else None
