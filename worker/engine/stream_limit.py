"""--max-streams. It holds for each grouping alone, so a runaway field crowds out no other."""

from collections import Counter
from collections.abc import Collection

import numpy as np

from worker.engine.stream_names import groupings_of, is_overflow, overflow_name
from worker.kernels.arrays import Int32s
from worker.kernels.texts import Texts, TextTable


class StreamLimit:
    """For one table of names, which must only grow."""

    def __init__(self, names: TextTable) -> None:
        self._names = names
        # Streams by grouping, among the table's first `_counted` names.
        self._sizes: Counter[str] = Counter()
        self._counted = 0

    def admit(self, names: Texts, limit: int) -> Int32s:
        """The id of each name, or -1 for a new stream whose grouping is full."""
        table = self._names
        if len(table) + names.size <= limit:
            return table.intern(names)
        ids = table.intern(names, limit=len(table))
        new = np.flatnonzero(ids < 0)
        if len(new):
            self._count()
            groupings, places = groupings_of(names.take(new))
            has_room = np.ones(len(new), np.bool_)
            for place, grouping in enumerate(groupings):
                members = np.flatnonzero(places == place)
                if _is_limited(names.at(int(new[members[0]])).decode()):
                    has_room[members[max(limit - self._sizes[grouping], 0) :]] = False
            ids[new[has_room]] = table.intern(names.take(new[has_room]))
        return ids

    def _count(self) -> None:
        added = self._names.texts().take(slice(self._counted, len(self._names)))
        groupings, places = groupings_of(added)
        _, firsts, sizes = np.unique(places, return_index=True, return_counts=True)
        for grouping, first, size in zip(groupings, firsts.tolist(), sizes.tolist(), strict=True):
            self._sizes[grouping] += size * _is_limited(added.at(first).decode())
        self._counted = len(self._names)


def overflows_of(names: Texts, each: Collection[str]) -> Texts:
    """The stream that takes the counts of each of these. `each` are the groupings of --each."""
    groupings, places = groupings_of(names)
    overflows = (overflow_name(grouping if grouping in each else None) for grouping in groupings)
    return Texts.of(name.encode() for name in overflows).take(places)


def _is_limited(name: str) -> bool:
    return name != "all" and not is_overflow(name)
