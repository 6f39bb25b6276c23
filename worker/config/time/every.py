"""The length of periods, as --every gives it."""

import re
from typing import NamedTuple

from worker.config.time.durations import DAY_MS, parse_length_ms
from worker.errors import UsageError

# The tick, within which times are not told apart.
_FINEST_MS = 100


class Every(NamedTuple):
    """So many calendar months or, where that is 0, exactly `length_ms` by the clock."""

    length_ms: int
    months: int = 0


def parse_every(text: str) -> Every:
    try:
        length_ms = parse_length_ms(text)
    except UsageError as error:
        raise UsageError(f"--every: {error}") from None
    if whole := re.fullmatch(r"([1-9]\d*) ?(mo|y|Y)", text.strip()):
        months = int(whole[1]) * (1 if whole[2] == "mo" else 12)
        return Every(parse_length_ms(f"{months}mo"), months)
    fits_days = length_ms > 0 and (DAY_MS % length_ms == 0 or length_ms % DAY_MS == 0)
    if not fits_days or length_ms % _FINEST_MS or re.search("mo|y|Y", text):
        raise UsageError(
            f"--every {text} does not fit the calendar: give a part of a day such as 15m "
            "or 6h, or a whole number of days, weeks, months (1mo) or years"
        )
    return Every(length_ms)
