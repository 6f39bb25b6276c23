"""Periods as the JSON that users read, from a file or on a topic. See docs/history.md."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from worker.config.watch_settings import WatchSettings
from worker.engine.stream_names import grouping_of, labels_of
from worker.engine.tallies import N0, N1, STREAM, TIME_MS, Rows
from worker.kernels.arrays import Bools, Floats, Ints
from worker.kernels.texts import Texts
from worker.output.columnar import encode_rows
from worker.output.results import SCHEMA, Json, figure_columns
from worker.output.times import written_times


class PeriodCounts(NamedTuple):
    """A row for each period and stream, in order of time."""

    names: Sequence[str]
    # STREAM is an index into `names`, and TIME_MS is the period's start.
    rows: Rows
    ends_ms: Ints
    # For their intervals.
    dispersions: Floats
    # A group began or ceased to count these periods, or this stream, part of the way through.
    partial: Bools

    @property
    def streams(self) -> Ints:
        return self.rows[:, STREAM]

    @property
    def starts_ms(self) -> Ints:
        return self.rows[:, TIME_MS]

    @property
    def counts(self) -> Ints:
        return np.ascontiguousarray(self.rows[:, N1 : N0 + 1])


def period_texts(periods: PeriodCounts, watch_settings: WatchSettings) -> Texts:
    identity = _identity(periods)
    shape = {
        "type": "period",
        "schema": SCHEMA,
        "stream": identity["stream"],
        "labels": np.fromiter(map(labels_of, periods.names), object)[periods.streams],
        "grouping": np.fromiter(map(grouping_of, periods.names), object)[periods.streams],
        "start": identity["start"],
        "end": written_times(periods.ends_ms),
        "partial": periods.partial,
        **figure_columns(periods.counts, watch_settings, periods.dispersions),
    }
    return encode_rows(shape, len(periods.rows))


def period_keys(periods: PeriodCounts) -> Texts:
    return encode_rows(_identity(periods), len(periods.rows))


def _identity(periods: PeriodCounts) -> Json:
    return {
        "stream": np.fromiter(periods.names, object)[periods.streams],
        "start": written_times(periods.starts_ms),
    }
