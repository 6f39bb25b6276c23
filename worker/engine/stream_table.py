"""Per-stream arrays that grow and shrink together. A stream's id is its row."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from worker.engine.stream_limit import StreamLimit
from worker.engine.stream_names import is_overflow
from worker.kernels.texts import Texts, TextTable

Column = NDArray[Any]


class StreamTable:
    def __init__(self) -> None:
        self.names: tuple[str, ...] = ()
        # The rows of the streams that take what their groupings have no room for.
        self.overflows: list[int] = []
        self._ids = TextTable()
        self._limit = StreamLimit(self._ids)
        # Each has spare rows past len(self), still untouched and so not yet in memory.
        self._columns: dict[str, Column] = {}
        self._fresh_rows: dict[str, Column] = {}

    def __len__(self) -> int:
        return len(self.names)

    def __getitem__(self, column: str) -> Column:
        return self._columns[column][: len(self)]

    def texts(self) -> Texts:
        return self._ids.texts()

    def columns(self) -> dict[str, Column]:
        return {column: self[column] for column in self._columns}

    def define(self, fresh_rows: Mapping[str, Column]) -> None:
        """Have just these columns. Those that are new start fresh for every stream."""
        for column in fresh_rows.keys() - self._columns.keys():
            self._columns[column] = np.repeat([fresh_rows[column]], len(self), axis=0)
        self._fresh_rows = dict(fresh_rows)
        self._columns = {column: self._columns[column] for column in fresh_rows}

    def load(self, names: Texts, columns: Mapping[str, Column]) -> None:
        """Replace all streams. The arrays are used as they are, not copied."""
        self.names, self.overflows, self._ids = (), [], TextTable()
        self._limit = StreamLimit(self._ids)
        self._columns = {column: columns[column] for column in self._columns}
        self._ids.intern(names)
        self._name_new_rows()

    def find(self, names: Texts) -> NDArray[np.int32]:
        """The ids of `names`, and -1 for those that have none."""
        return self._ids.intern(names, limit=len(self))

    def admit(self, names: Texts, limit: int | None = None) -> NDArray[np.int32]:
        """The ids of `names`: new rows for new names, and -1 past `limit` in a grouping."""
        ids = self._ids.intern(names) if limit is None else self._limit.admit(names, limit)
        known, size = len(self), len(self._ids)
        if size > known:
            self._name_new_rows()
            for column, fresh in self._fresh_rows.items():
                if len(self._columns[column]) < size:
                    grown = np.zeros((max(size, known + known // 2), *fresh.shape), fresh.dtype)
                    grown[:known] = self._columns[column][:known]
                    self._columns[column] = grown
                if fresh.any():
                    self._columns[column][known:size] = fresh
        return ids

    def keep(self, kept: NDArray[np.bool_]) -> NDArray[np.int64]:
        """Drop the other streams. Gives each old id's new one."""
        ids = np.flatnonzero(kept)
        self.load(self.texts().take(ids), {name: rows[ids] for name, rows in self._columns.items()})
        return np.cumsum(kept) - 1

    def _name_new_rows(self) -> None:
        added = self.texts().take(np.arange(len(self), len(self._ids))).to_list()
        names = tuple(name.decode() for name in added)
        self.overflows += [row for row, name in enumerate(names, len(self)) if is_overflow(name)]
        self.names += names
