"""/metrics: the worker's own series, followed by those of the streams that it owns."""

import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import accumulate
from typing import Any, get_args

from prometheus_client import CollectorRegistry, ProcessCollector, generate_latest
from prometheus_client.core import (
    CounterMetricFamily,
    GaugeMetricFamily,
    HistogramMetricFamily,
    Metric,
)
from prometheus_client.utils import floatToGoString

from worker.count.reasons import Reason
from worker.engine.tallies import NEVER_MS
from worker.output.chart_data import thresholds
from worker.shards.worker_status import COMMIT_BUCKETS_S, Phase, WorkerStatus
from worker.web import health
from worker.web.metrics.incident_series import incident_families
from worker.web.metrics.labels import Labels
from worker.web.metrics.selection import StreamSelector
from worker.web.metrics.stream_series import stream_series

CONTENT_TYPE = "text/plain; version=0.0.4; charset=utf-8"


class Exposition:
    def __init__(self, statuses: Sequence[WorkerStatus], max_streams: Sequence[int]) -> None:
        self._statuses = statuses
        self._selectors = [
            StreamSelector(cap, Labels(status.monitor), bool(status.input_settings.by))
            for status, cap in zip(statuses, max_streams, strict=True)
        ]
        self._registry = CollectorRegistry()
        self._registry.register(self)
        ProcessCollector(registry=self._registry)

    def scrape(self) -> bytes:
        """For one thread at a time."""
        selections = [
            # What a failed monitor last owned is by now another worker's.
            selector.select({} if status.has_failed else status.owned)
            for status, selector in zip(self._statuses, self._selectors, strict=True)
        ]
        return generate_latest(self._registry) + stream_series(selections).encode()

    def collect(self) -> Iterable[Metric]:
        """Each family once, with the samples of every monitor."""
        merged: dict[str, Metric] = {}
        for status in self._statuses:
            monitor = {"monitor": status.monitor} if status.monitor else {}
            for family in _families(status):
                samples = [each._replace(labels=monitor | each.labels) for each in family.samples]
                family.samples = []
                merged.setdefault(family.name, family).samples += samples
        return merged.values()


def _families(worker_status: WorkerStatus) -> Iterator[Metric]:
    info = GaugeMetricFamily("theta_info", "What the worker reads.", labels=["group", "topic"])
    info.add_metric([worker_status.group, worker_status.topic], 1)
    yield info
    yield GaugeMetricFamily(
        "theta_ready", "1 where /readyz passes.", not health.unready(worker_status)
    )
    yield CounterMetricFamily("theta_records", "Input records committed.", worker_status.records)
    # Every reason starts at 0, or increase() would miss its first records.
    rejected = {each.label: 0 for each in Reason if each and not each.skipped}
    rejected.update(worker_status.rejected)
    skipped = {each.label: 0 for each in Reason if each.skipped} | dict(worker_status.skipped)
    yield _counter("theta_rejected", "Records that were unreadable.", "reason", rejected)
    yield _counter("theta_skipped", "Records passed over on purpose.", "reason", skipped)
    yield _gauge(
        "theta_consumer_lag_records",
        "Input records not yet counted, in the partitions that this worker reads.",
        "partition",
        worker_status.count.lag_records,
    )
    for name, meaning, value in (
        (
            "tally_lag_records",
            "Tally blocks not yet merged into this worker's shards.",
            sum(worker_status.estimate.lag_records.values()),
        ),
        (
            "unpublished_age_seconds",
            "How long the longest-waiting changed stream has gone unpublished.",
            worker_status.unpublished_age_s,
        ),
        (
            "restore_progress_ratio",
            "The share of its state that the worker has read back.",
            1
            if worker_status.estimate.phase == "running"
            else worker_status.estimate.restored_share,
        ),
        ("shards", "Shards in the group.", worker_status.shard_count),
        ("owned_shards", "Shards that this worker owns.", len(worker_status.owned)),
    ):
        yield GaugeMetricFamily(f"theta_{name}", meaning, value)
    if worker_status.input_settings.has_versions:
        yield GaugeMetricFamily(
            "theta_remembered_ids", "Ids in this worker's id shards.", worker_status.remembered_ids
        )
        yield GaugeMetricFamily(
            "theta_version_lag_records",
            "Blocks of versions not yet taken by this worker's id shards.",
            sum(worker_status.ids.lag_records.values()),
        )
    yield from _stage_families(worker_status)
    yield from _watching_families(worker_status)
    yield from _receiver_families(worker_status)
    yield from incident_families(worker_status)


def _stage_families(worker_status: WorkerStatus) -> Iterator[Metric]:
    stages = worker_status.stages
    phases = GaugeMetricFamily(
        "theta_stage_phase", "1 for what each stage is doing now.", labels=["stage", "phase"]
    )
    commits = HistogramMetricFamily(
        "theta_commit_duration_seconds", "Time to commit a transaction.", labels=["stage"]
    )
    for name, stage in stages.items():
        current = stage.phase
        for phase in get_args(Phase):
            phases.add_metric([name, phase], phase == current)
        bounds = map(floatToGoString, COMMIT_BUCKETS_S)
        buckets = list(zip(bounds, accumulate(stage.commits), strict=True))
        commits.add_metric([name], buckets, stage.commit_total_s)
    yield phases
    yield commits
    recoveries = {name: stage.recoveries for name, stage in stages.items()}
    yield _counter("theta_recoveries", "Returns to the last commit.", "stage", recoveries)


def _watching_families(worker_status: WorkerStatus) -> Iterator[Metric]:
    shards = [view.estimates for view in worker_status.owned.values()]
    if not shards or worker_status.has_failed:
        return
    levels = thresholds(shards[0].watch_settings)
    yield _gauge("theta_threshold", "The level set by --above or --below.", "side", levels)
    if (clock_ms := max(estimates.time_ms for estimates in shards)) != NEVER_MS:
        meaning = "The event time that the windows end at."
        yield GaugeMetricFamily("theta_event_time_seconds", meaning, clock_ms / 1000)


def _receiver_families(worker_status: WorkerStatus) -> Iterator[Metric]:
    if not (receivers := worker_status.receivers):
        return
    tries = CounterMetricFamily(
        "theta_notifications", "Tries to send a message, by result.", labels=["receiver", "result"]
    )
    for name, receiver in receivers.items():
        tries.add_metric([name, "delivered"], receiver.delivered)
        tries.add_metric([name, "failed"], receiver.failed)
        tries.add_metric([name, "refused"], receiver.refused)
    yield tries
    pending = {name: receiver.pending for name, receiver in receivers.items()}
    yield _gauge("theta_notifications_pending", "Messages yet to be sent.", "receiver", pending)
    ages_s = {
        name: max(time.time() - since_ms / 1000, 0) if (since_ms := each.pending_since_ms) else 0
        for name, each in receivers.items()
    }
    meaning = "How long the oldest of those has waited."
    yield _gauge("theta_notification_delay_seconds", meaning, "receiver", ages_s)
    meaning = "1 while this worker sends notifications, or stands by to."
    yield GaugeMetricFamily("theta_notifier_ready", meaning, worker_status.notifier_is_ready)
    meaning = "Times that the notifier has lost Kafka."
    yield CounterMetricFamily(
        "theta_notifier_recoveries", meaning, worker_status.notifier_recoveries
    )


def _counter(name: str, meaning: str, label: str, values: Mapping[Any, float]) -> Metric:
    return _filled(CounterMetricFamily(name, meaning, labels=[label]), values)


def _gauge(name: str, meaning: str, label: str, values: Mapping[Any, float]) -> Metric:
    return _filled(GaugeMetricFamily(name, meaning, labels=[label]), values)


def _filled(family: CounterMetricFamily | GaugeMetricFamily, values: Mapping[Any, float]) -> Metric:
    for key, value in sorted(values.items()):
        family.add_metric([str(key)], value)
    return family
