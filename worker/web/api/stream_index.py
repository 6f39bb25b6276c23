"""All shards' streams in order of name, kept from one request to the next."""

from bisect import bisect_left
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from worker.engine.estimates import Estimates
from worker.kernels.arrays import Ints
from worker.shards.worker_status import ShardView
from worker.web.stream_order import grouping_places, name_key

REMEMBERED_SEARCHES = 64


class StreamIndex:
    """A stream's place is its rank by name. `shards[place]` and `rows[place]` say where it is.

    `grouping_places[place]` is its place among `groupings`, or -1.
    """

    def __init__(self, groupings: Sequence[str]) -> None:
        self.groupings = groupings
        self._forget()

    def _forget(self) -> None:
        self._names: dict[int, Sequence[str]] = {}
        self._keys: list[str] = []
        self._searches: dict[str, Ints] = {}
        self.shards = self.rows = self.grouping_places = np.empty(0, np.int64)

    def follow(self, views: Mapping[int, ShardView]) -> None:
        """Sorts in the streams that are new. Starts again if any has gone."""
        names = {number: _names(view.estimates) for number, view in views.items()}
        if not all(_extends(names.get(number, ()), old) for number, old in self._names.items()):
            self._forget()
        shards, rows, groupings = [self.shards], [self.rows], [self.grouping_places]
        for number, own in names.items():
            known = len(self._names.get(number, ()))
            if known == len(own):
                continue
            groupings.append(grouping_places(own[known:], self.groupings))
            self._keys += map(name_key, own[known:])
            shards.append(np.full(len(own) - known, number))
            rows.append(np.arange(known, len(own)))
        self._names = names
        if len(self._keys) > len(self.rows):
            order = sorted(range(len(self._keys)), key=self._keys.__getitem__)
            self._keys = [self._keys[index] for index in order]
            self.shards, self.rows = np.concatenate(shards)[order], np.concatenate(rows)[order]
            self.grouping_places = np.concatenate(groupings)[order]
            self._searches = {}

    def search(self, text: str) -> Ints:
        """The places of the names that hold every word of `text`, whatever the case and accents."""
        if text not in self._searches:
            if len(self._searches) >= REMEMBERED_SEARCHES:
                del self._searches[next(iter(self._searches))]
            keys = self._keys
            places: Sequence[int] = range(len(keys))
            for word in set(name_key(text).split()):
                places = [place for place in places if word in keys[place]]
            self._searches[text] = np.array(places, np.int64)
        return self._searches[text]

    def column(
        self, views: Mapping[int, ShardView], of: Callable[[Estimates], NDArray[Any]]
    ) -> NDArray[Any]:
        """A value for each place, from the views last followed."""
        columns = [of(view.estimates) for view in views.values()]
        starts = np.zeros(max(views) + 1, np.int64)
        starts[list(views)] = np.cumsum([0, *map(len, columns[:-1])])
        return np.concatenate(columns).take(starts[self.shards] + self.rows)

    def find(self, name: str) -> tuple[int, int] | None:
        """The stream's shard and row."""
        for place in range(bisect_left(self._keys, name_key(name)), len(self._keys)):
            shard, row = int(self.shards[place]), int(self.rows[place])
            if self._names[shard][row] == name:
                return shard, row
            if self._keys[place] != name_key(name):
                break
        return None


def _names(estimates: Estimates) -> Sequence[str]:
    return estimates.names[: len(estimates.totals)]


def _extends(names: Sequence[str], old: Sequence[str]) -> bool:
    return names is old or names[: len(old)] == old
