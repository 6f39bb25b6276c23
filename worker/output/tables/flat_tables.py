"""Results as flat Arrow tables, for CSV files and for Python. See docs/results.md."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from datetime import UTC, timezone
from typing import Any

import numpy as np
import pyarrow as pa

from worker.config.input_settings import InputSettings
from worker.config.time.zones import zone_named
from worker.config.watch_settings import WatchSettings
from worker.engine.estimates import Alert, Estimates
from worker.engine.incidents.records import Incident
from worker.engine.stream_names import label_name, labels_of
from worker.engine.tallies import NEVER_MS, no_rows
from worker.kernels.arrays import Floats, Ints
from worker.output.incidents import incident_object
from worker.output.period_objects import PeriodCounts
from worker.output.results import Json, alert_object, figure_columns, read_time_ms
from worker.output.tables.stream_choice import grouping_in

Columns = dict[str, Any]
STREAM_ORDER = [("grouping", "ascending"), ("stream", "ascending")]
_TEXT, _COUNT, _SHARE = pa.string(), pa.int64(), pa.float64()


class FlatTables:
    """Times are in the zone of --timezone. With `by_row` they are row numbers."""

    def __init__(self, input_settings: InputSettings, by_row: bool = False) -> None:
        self._input_settings, self._by_row = input_settings, by_row
        zone = zone_named(input_settings.timezone)
        zone_name = str(zone)
        if isinstance(zone, timezone) and zone != UTC:
            zone_name = zone_name.removeprefix("UTC")
        self._time = _COUNT if by_row else pa.timestamp("ms", zone_name)

    def estimates(self, estimates: Estimates) -> Any:
        rows, watch_settings = np.arange(len(estimates.names)), estimates.watch_settings

        def figures_of(counts: Ints, length_ms: int | None) -> Columns:
            return _figures(
                counts, watch_settings, estimates.dispersion_of(rows, counts, length_ms)
            )

        columns = figures_of(estimates.totals, None)
        for window in estimates.windows:
            figures = figures_of(window.counts, window.end_ms - window.start_ms)
            names = "n1", "n0", "theta", "low", "high"
            columns |= {f"{name}_{window.name}": figures[name] for name in names}
        for name, times_ms in (
            ("first", estimates.first_observation_ms),
            ("last", estimates.last_observation_ms),
        ):
            columns[name] = pa.array(times_ms, self._time, mask=times_ms == NEVER_MS)
        columns["learning"] = pa.array(estimates.noise.learning)
        missed = [estimates.missed_ms(name) != NEVER_MS for name in estimates.names]
        columns["partial"] = pa.array(missed, pa.bool_())
        if watch_settings.above is not None or watch_settings.below is not None:
            above, below = estimates.firing.T
            columns["firing"] = pa.array(np.where(above, "above", "below"), mask=~(above | below))
        return self._table({}, estimates.names, rows, columns).sort_by(STREAM_ORDER)

    def periods(
        self, parts: Iterable[PeriodCounts], watch_settings: WatchSettings
    ) -> Iterator[Any]:
        """A table for each part, after an empty one that has the columns."""
        nothing = np.empty(0, np.int64)
        yield self._periods(
            PeriodCounts([], no_rows(), nothing, np.empty(0), nothing > 0), watch_settings
        )
        for periods in parts:
            yield self._periods(periods, watch_settings)

    def alerts(self, alerts: Sequence[Alert]) -> Any:
        """A shift's `n1`, `n0` and `theta` are those after its onset."""
        objects = [alert_object(alert) for alert in alerts]
        rows = [each | each.get("after", {}) | _prefixed(each, "before") for each in objects]
        first = self._columns(rows, {"id": _TEXT, "type": _TEXT, "time": self._time})
        kinds = {"direction": _TEXT, "onset": self._time, **_counts(""), **_counts("before_")}
        kinds |= {"expected": _SHARE, "state": _TEXT, "side": _TEXT, "threshold": _SHARE}
        kinds |= {"window": _TEXT, "since": self._time}
        streams = [alert.stream for alert in alerts]
        return self._table(first, streams, np.arange(len(rows)), self._columns(rows, kinds))

    def incidents(self, incidents: Sequence[Incident]) -> Any:
        """`stream` and its labels are the cause's."""
        rows = []
        for each in (incident_object(incident, None) for incident in incidents):
            counts = _prefixed(each["cause"], "before") | _prefixed(each["cause"], "after")
            rows.append(each | each["cause"] | counts | _prefixed(each, "recovery"))
        kinds = {"id": _TEXT, "state": _TEXT, "direction": _TEXT}
        first = self._columns(rows, kinds | {"onset": self._time, "time": self._time})
        kinds = {**_counts("before_"), **_counts("after_"), "expected": _SHARE}
        kinds |= {"share_of_excess": _SHARE, "threshold": _SHARE, **_counts("recovery_")}
        kinds |= {"stream_count": _COUNT, "historic": pa.bool_()}
        streams = [incident.cause.stream for incident in incidents]
        return self._table(first, streams, np.arange(len(rows)), self._columns(rows, kinds))

    def _periods(self, periods: PeriodCounts, watch_settings: WatchSettings) -> Any:
        edges_ms = {"start": periods.starts_ms, "end": periods.ends_ms}
        first = {name: pa.array(each.copy(), self._time) for name, each in edges_ms.items()}
        figures = _figures(periods.counts, watch_settings, periods.dispersions)
        return self._table(first, periods.names, periods.streams, figures)

    def _columns(self, rows: Sequence[Json], kinds: Mapping[str, Any]) -> Columns:
        columns = {}
        for name, kind in kinds.items():
            values = [row.get(name) for row in rows]
            if name in ("time", "onset", "since"):
                values = [each and read_time_ms(each) for each in values]
                if self._by_row:
                    name = "row" if name == "time" else f"{name}_row"
            columns[name] = pa.array(values, kind)
        return columns

    def _table(self, first: Columns, names: Sequence[str], streams: Ints, rest: Columns) -> Any:
        """Between `first` and `rest`: each row's stream, a place in `names`, and its labels."""
        input_settings, labels = self._input_settings, [labels_of(name) for name in names]
        by_name: dict[str, Sequence[str | None]] = {
            "stream": list(names),
            "grouping": [grouping_in(input_settings, name) for name in names],
        }
        fields = [label_name(field) for field in input_settings.label_fields]
        for field in fields:
            title = field
            while title in (first | by_name | rest) or (title != field and title in fields):
                title = f"label_{title}"
            by_name[title] = [each.get(field) for each in labels]
        places = pa.array(np.ascontiguousarray(streams))
        middle = {title: pa.array(each, _TEXT).take(places) for title, each in by_name.items()}
        return pa.table(first | middle | rest)


def _figures(counts: Ints, watch_settings: WatchSettings, dispersions: Floats) -> Columns:
    figures = figure_columns(counts, watch_settings, dispersions)
    columns = {name: figures[name] for name in ("n1", "n0", "theta")}
    columns["low"], columns["high"] = figures["interval"]
    columns |= {name: figures[name] for name in ("log_likelihood", "interval_dispersion")}
    if prevalence := figures.get("prevalence"):
        columns["prevalence"] = prevalence["value"]
        columns["prevalence_low"], columns["prevalence_high"] = prevalence["interval"]
        columns["prevalence_out_of_range"] = prevalence["out_of_range"]
    return {
        name: pa.array(np.ascontiguousarray(values), mask=np.isnan(values))
        for name, values in columns.items()
    }


def _counts(prefix: str) -> dict[str, Any]:
    return {f"{prefix}n1": _COUNT, f"{prefix}n0": _COUNT, f"{prefix}theta": _SHARE}


def _prefixed(whole: Json, part: str) -> Json:
    return {f"{part}_{name}": value for name, value in (whole.get(part) or {}).items()}
