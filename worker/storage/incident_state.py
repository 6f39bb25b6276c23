"""What a snapshot holds for incidents: a shard's episodes, and in shard 0 the tracker."""

import numpy as np
from msgspec import Struct

from worker.engine import totals
from worker.engine.incidents.evidence import Evidence, Progress, Report
from worker.engine.incidents.tracker import TrackerState
from worker.engine.stream_table import Column
from worker.engine.tallies import STREAM, Rows, Tallies, no_rows
from worker.kernels.texts import Texts
from worker.shards.shard import Shard

KIND = "incidents"
VERSION = 1


class EvidenceHeader(Struct, array_like=True, forbid_unknown_fields=True):
    """Of a block that brings shard 0 a part of another shard's evidence."""

    shard: int
    reports: list[Report]
    # The block's rows are `open_sums` from this one on.
    first_open_row: int
    is_first_part: bool
    progress: Progress | None

    def with_rows(self, names: Texts, rows: Rows) -> Evidence:
        sums, open_sums = (Tallies(names, part) for part in np.split(rows, [self.first_open_row]))
        return Evidence(
            self.shard, self.reports, sums, open_sums, self.progress, self.is_first_part
        )


class StoredIncidents(Struct, forbid_unknown_fields=True):
    tracker: TrackerState | None = None
    # The names of the history's series, and the shard and number of each run of its open rows.
    series: list[str] = []
    open_rows: list[tuple[int, int]] = []


def describe_incidents(shard: Shard) -> StoredIncidents:
    if (tracker := shard.tracker) is None:
        return StoredIncidents()
    open_rows = [(number, len(rows)) for number, rows in tracker.history.open.items()]
    return StoredIncidents(tracker.state, list(tracker.history.series), open_rows)


def incident_arrays(shard: Shard) -> dict[str, Column]:
    witness = shard.witness
    arrays: dict[str, Column] = {
        "shift_streams": witness.shifts.streams,
        "shifts": witness.shifts.pairs,
        "threshold_streams": witness.thresholds.streams,
        "thresholds": witness.thresholds.pairs,
    }
    if shard.tracker is not None:
        arrays["sums"] = shard.tracker.history.rows()
        arrays["open_sums"] = np.concatenate([no_rows(), *shard.tracker.history.open.values()])
    return {f"{KIND}/{name}": array for name, array in arrays.items()}


def take_incidents(shard: Shard, stored: StoredIncidents | None, arrays: dict[str, Column]) -> None:
    """Into a new shard, and out of `arrays`. Raises ValueError where they do not fit together."""
    if stored is None:
        return _begin_history(shard, arrays[totals.COLUMN])
    taken = {}
    for name, model in incident_arrays(shard).items():
        array = arrays.pop(name, None)
        if array is None or array.dtype != model.dtype or array.shape[1:] != model.shape[1:]:
            raise ValueError(f"its array {name} is missing, or of another shape")
        taken[name.removeprefix(f"{KIND}/")] = array
    for kind, episodes in (
        ("shift", shard.witness.shifts),
        ("threshold", shard.witness.thresholds),
    ):
        streams, pairs = taken[f"{kind}_streams"], taken[f"{kind}s"]
        if len(streams) != len(pairs) or not _are_under(streams, len(arrays["name_lengths"])):
            raise ValueError("an episode has no stream")
        episodes.load(streams, pairs)
    if shard.tracker is not None:
        sums, open_sums = taken["sums"], taken["open_sums"]
        if stored.tracker is None or not all(
            _are_under(rows[:, STREAM], len(stored.series)) for rows in (sums, open_sums)
        ):
            raise ValueError("its incidents do not fit their history")
        shard.tracker.state = stored.tracker
        names, history = Texts.of(name.encode() for name in stored.series), shard.tracker.history
        history.add(Tallies(names, sums))
        for number, count in stored.open_rows:
            history.add_open(number, Tallies(names, open_sums[:count]))
            open_sums = open_sums[count:]
    return None


def _begin_history(shard: Shard, totals_rows: Column) -> None:
    """A release without incidents counted these. The budget goes by each stream's share of them."""
    if shard.tracker is not None and totals_rows[0, totals.PASSED : totals.PASSED + 2].any():
        first_ms, n1, n0 = totals_rows[0, [totals.FIRST_MS, totals.PASSED, totals.PASSED + 1]]
        rows: Rows = np.array([[0, first_ms, n1, n0]], np.int64)
        shard.tracker.history.add(Tallies(Texts.of([b"all"]), rows))


def _are_under(numbers: Column, limit: int) -> bool:
    return not len(numbers) or 0 <= numbers.min() <= numbers.max() < limit
