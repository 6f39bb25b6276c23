"""A reason to think that the counts are not the ones that the user means."""

from enum import IntEnum, auto
from typing import NamedTuple

from worker.count.reasons import Reason


class Weight(IntEnum):
    """A file is refused for anything but a REMARK. A topic may yet bring what is lacking."""

    # Valid data can look like this.
    REMARK = auto()
    # Nothing has been counted, so nothing is wrong yet.
    NOTHING_YET = auto()
    # A mistake, unless records that are still unread show otherwise.
    LIKELY = auto()
    MISTAKE = auto()


class Doubt(NamedTuple):
    # The same for as long as the doubt lasts, while the figures in its text change.
    subject: str
    weight: Weight
    text: str
    # What became of the records that raised it, if they were rejected.
    reason: Reason | None = None
