"""Series through the engine on default settings, as `theta analyze` passes a file."""

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from bench.detection.feeds.series import Series
from worker.config.watch_settings import WatchSettings
from worker.engine.estimates import Shift
from worker.engine.streams import Streams
from worker.engine.tallies import TIME_MS, Tallies
from worker.kernels.arrays import Ints
from worker.kernels.texts import Texts
from worker.output.results import Json, alert_object, estimate_objects

# These bound memory: the rows of the streams that share an engine, and those of one call.
_BATCH_ROWS = 2_000_000
_SLICE_ROWS = 100_000


class Watched(NamedTuple):
    """What was published of one stream."""

    shifts: list[Json]
    shift_times_ms: Ints
    up_times_ms: Ints
    # One for each look.
    estimates: list[Json]


def watch(streams: Iterable[Series], looks_ms: Sequence[int] = ()) -> list[Watched]:
    """A look reads the estimates once every step before that time is in."""
    return [watched for batch in _batches(streams) for watched in _watch(batch, looks_ms)]


def _batches(streams: Iterable[Series]) -> Iterator[list[Series]]:
    batch, rows = [], 0
    for series in streams:
        batch.append(series)
        rows += len(series.times_ms)
        if rows >= _BATCH_ROWS:
            yield batch
            batch, rows = [], 0
    if batch:
        yield batch


def _watch(batch: list[Series], looks_ms: Sequence[int]) -> list[Watched]:
    times_ms, ones, sizes = map(np.concatenate, zip(*batch, strict=True))
    numbers = np.arange(len(batch)).repeat([len(series.times_ms) for series in batch])
    rows = np.column_stack([numbers, times_ms, ones, sizes - ones])
    rows = rows.take(np.argsort(times_ms, kind="stable"), axis=0)
    times_ms = rows[:, TIME_MS].copy()

    names = [f"feed={number}" for number in range(len(batch))]
    texts = Texts.of(name.encode() for name in names)
    shifts: dict[str, list[Shift]] = {name: [] for name in names}
    estimates: dict[str, list[Json]] = {name: [] for name in names}
    engine, done = Streams(WatchSettings()), 0
    cuts_ms = {*times_ms[_SLICE_ROWS::_SLICE_ROWS].tolist(), *looks_ms, int(times_ms[-1]) + 1}
    for cut_ms in sorted(cuts_ms):
        end = times_ms.searchsorted(cut_ms)
        if end > done:
            clock_ms = int(times_ms[end - 1])
            for alert in engine.advance(Tallies(texts, rows[done:end]), clock_ms):
                if isinstance(alert, Shift):
                    shifts[alert.stream].append(alert)
            done = end
        if cut_ms in looks_ms:
            published = {each["stream"]: each for each in estimate_objects(engine.estimates())}
            for name in names:
                estimates[name].append(published[name])
    return [
        Watched(
            [alert_object(shift) for shift in shifts[name]],
            np.array([shift.time_ms for shift in shifts[name]], np.int64),
            np.array([s.time_ms for s in shifts[name] if s.direction == "up"], np.int64),
            estimates[name],
        )
        for name in names
    ]
