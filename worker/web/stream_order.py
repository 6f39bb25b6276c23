"""How streams are searched, grouped and ordered, on the page and in the report alike."""

import re
import unicodedata
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from worker.config.input_settings import InputSettings
from worker.engine.estimates import Estimates
from worker.engine.stream_names import grouping_name, groupings_of, overflow_name
from worker.kernels.arrays import Bools, Ints
from worker.kernels.texts import Texts
from worker.model import estimate

# Each sort's directions, the default first. The first sort is the default too.
SORTS = {
    "shift": ("desc", "asc"),
    "name": ("asc", "desc"),
    "theta": ("desc", "asc"),
    "n": ("desc", "asc"),
}

# Letters that are not a plain one with a mark added, and what is typed for them.
PLAIN_LETTERS = {
    "ß": "ss", "æ": "ae", "œ": "oe", "ø": "o", "ł": "l", "đ": "d", "ð": "d", "þ": "th",
    "ı": "i", "ς": "σ",
}  # fmt: skip
_PLAIN = str.maketrans(PLAIN_LETTERS)
_ACCENT = re.compile("[\u0300-\u036f]")
# Later than any time, so that streams that are firing come before all that have only shifted.
_FIRING_MS = 2**60


def name_key(name: str) -> str:
    """Without case or accents, so that `sao` finds `São Paulo`."""
    if name.isascii():
        return name.lower()
    return _ACCENT.sub("", unicodedata.normalize("NFKD", name)).lower().translate(_PLAIN)


def grouping_names(input_settings: InputSettings) -> list[str]:
    """That of --by comes first."""
    return [grouping_name(fields) for fields in input_settings.groupings if fields]


def grouping_places(names: Sequence[str], groupings: Sequence[str]) -> Ints:
    """Each stream's place among `groupings`, or -1, as for `all`."""
    if len(groupings) < 2:
        return np.array([-1 if name == "all" or not groupings else 0 for name in names], np.int64)
    found, places = groupings_of(Texts.of(name.encode() for name in names))
    known = [groupings.index(each) if each in groupings else -1 for each in found]
    places = np.array(known, np.int64)[places]
    if (overflow := overflow_name(None)) in names:
        places[names.index(overflow)] = 0
    return places


def window_index(estimates: Estimates, name: str | None) -> int | None:
    """None if it has no such window. The shards of a group need not all have the same."""
    names = [window.name for window in estimates.windows]
    return names.index(name) if name in names else None


def is_firing(estimates: Estimates) -> Bools:
    firing: Bools = np.logical_or(*estimates.firing.T)
    return firing


def sort_keys(estimates: Estimates, sort: str, window: str | None) -> NDArray[Any]:
    """A key for each row, for any sort but by name. Without a window, θ and n are the totals'."""
    if sort == "shift":
        shift_ms: Ints = np.maximum(*estimates.last_shift_ms.T).clip(-_FIRING_MS // 4)
        return shift_ms + _FIRING_MS * is_firing(estimates)
    if window is None:
        ones, zeros = estimates.totals.T
    elif (index := window_index(estimates, window)) is not None:
        ones, zeros = estimates.windows[index].counts.T
    else:
        return np.full(len(estimates.totals), np.nan)
    return np.asarray(estimate(ones, zeros) if sort == "theta" else ones + zeros)


def first_in_order(keys: NDArray[Any], direction: str, count: int) -> Ints:
    """The indices of the first `count` keys. Ties keep their order, and NaN comes last."""
    if not len(keys):
        return np.empty(0, np.int64)
    keys = keys if direction == "asc" else -keys
    last = min(count, len(keys)) - 1
    # Only those that can be among the first are sorted.
    candidates = np.flatnonzero(~(keys > np.partition(keys, last)[last]))
    return candidates[np.argsort(keys[candidates], kind="stable")[:count]]
