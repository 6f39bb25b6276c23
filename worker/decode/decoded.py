"""Records as rows, with a column for each field. One record can give several rows."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from worker.count.reasons import Verdicts
from worker.kernels.arrays import Bools, Ints
from worker.kernels.texts import Texts


class Decoded(NamedTuple):
    columns: dict[str, Texts]
    # A reason for each row that has no fields.
    verdicts: Verdicts
    # For each row, or for all.
    is_bare: Bools | bool
    # Each row's record, rising; every record has a row. None where each has exactly one.
    sources: Ints | None = None

    def take(self, rows: Ints) -> "Decoded":
        return Decoded(
            {field: texts.take(rows) for field, texts in self.columns.items()},
            self.verdicts[rows],
            self.is_bare if isinstance(self.is_bare, bool) else self.is_bare[rows],
            rows if self.sources is None else self.sources[rows],
        )

    def parts_of(self, records: Ints) -> "Decoded":
        """For rows that were read from parts of records: `records` has each part's."""
        return self._replace(sources=records if self.sources is None else records[self.sources])

    def replacing(self, parts: Sequence["Decoded"]) -> "Decoded":
        """With the rows of `parts` in place of their records'. Here each record has one row."""
        is_kept = np.ones(len(self.verdicts), np.bool_)
        for part in parts:
            is_kept[part.sources] = False
        if is_kept.any():
            parts = [*parts, self.take(np.flatnonzero(is_kept))]
        if len(parts) == 1:
            return parts[0]
        sources = np.concatenate([part.sources for part in parts if part.sources is not None])
        together = Decoded(
            {name: Texts.joined([part.columns[name] for part in parts]) for name in self.columns},
            np.concatenate([part.verdicts for part in parts]),
            np.concatenate([np.broadcast_to(part.is_bare, len(part.verdicts)) for part in parts]),
            sources,
        )
        return together.take(np.argsort(sources, kind="stable"))
