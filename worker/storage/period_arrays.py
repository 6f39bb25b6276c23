"""A shard's periods in its snapshot. There are none without --every."""

import numpy as np
from msgspec import Struct

from worker.engine.stream_table import Column
from worker.engine.tallies import STREAM, Rows, Tallies
from worker.kernels.texts import Texts
from worker.shards.history.held_periods import HeldPeriods
from worker.shards.history.period_history import HistoryState, PeriodHistory
from worker.shards.history.period_queue import PeriodQueue

KIND = "periods"
VERSION = 1


class StoredHistory(Struct, forbid_unknown_fields=True):
    state: HistoryState
    # How many periods entered the queue before those that wait in it.
    dequeued: int


def describe_history(history: PeriodHistory | None) -> StoredHistory | None:
    if history is None:
        return None
    return StoredHistory(history.state, history.queue.entered - len(history.queue))


def history_arrays(history: PeriodHistory | None) -> dict[str, Column]:
    if history is None:
        return {}
    names, waiting = history.names.texts(), history.queue.waiting()
    arrays: dict[str, Column] = {
        "name_bytes": names.data,
        "name_lengths": names.lengths,
        "gone_until_ms": history.gone_until_ms,
        "changes": history.summed_changes(),
        "held": history.held.rows(),
        "queue_name_bytes": waiting.names.data,
        "queue_name_lengths": waiting.names.lengths,
        "queue": waiting.rows,
    }
    return {f"{KIND}/{name}": array for name, array in arrays.items()}


def take_history(stored: StoredHistory | None, arrays: dict[str, Column]) -> PeriodHistory | None:
    """Takes its arrays out of `arrays`. Raises ValueError where they do not fit together."""
    if stored is None:
        return None
    history, taken = PeriodHistory(stored.state), {}
    for name, model in history_arrays(history).items():
        array = arrays.pop(name, None)
        if array is None or array.dtype != model.dtype or array.shape[1:] != model.shape[1:]:
            raise ValueError(f"its array {name} is missing, or of another shape")
        taken[name.removeprefix(f"{KIND}/")] = array
    history.names.intern(Texts.adjoining(taken["name_bytes"], taken["name_lengths"]))
    if len(taken["gone_until_ms"]) != len(history.names) or not stored.state.eras:
        raise ValueError("its periods do not fit their streams")
    history.gone_until_ms = np.array(taken["gone_until_ms"])
    history.changes = [_checked(taken["changes"], len(history.names))]
    history.held = HeldPeriods(_checked(taken["held"], len(history.names)))
    names = Texts.adjoining(taken["queue_name_bytes"], taken["queue_name_lengths"])
    history.queue = PeriodQueue(stored.dequeued)
    history.queue.add(Tallies(names, _checked(taken["queue"], names.size)))
    return history


def _checked(rows: Rows, stream_count: int) -> Rows:
    if len(rows) and not 0 <= rows[:, STREAM].min() <= rows[:, STREAM].max() < stream_count:
        raise ValueError("a period has no stream")
    return rows
