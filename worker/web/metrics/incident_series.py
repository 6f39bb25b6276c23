"""The group's incidents, which every worker exports alike.

An incident is identified by labels that never change, so that it is one alert from start to end.
Its cause, which an update can change, is in a series of its own.
"""

from collections.abc import Iterator

from prometheus_client.core import GaugeMetricFamily, Metric

from worker.notify.messages import cause_name, sentence
from worker.shards.worker_status import WorkerStatus

_IDENTITY = ["group", "incident", "direction"]


def incident_families(worker_status: WorkerStatus) -> Iterator[Metric]:
    if worker_status.has_failed or not worker_status.knows_incidents:
        return
    current = [each for each in worker_status.incidents if not each.historic]
    meaning = "Incidents that are open, and not historic."
    yield GaugeMetricFamily("theta_open_incidents", meaning, sum(each.is_open for each in current))
    is_open, revision, onset, share, estimate, observations = families = [
        GaugeMetricFamily(f"theta_incident_{name}", meaning, labels=[*_IDENTITY, *labels])
        for name, meaning, *labels in (
            ("open", "1 while the incident is open, and 0 once it has ended."),
            ("revision", "Its latest record, with the cause and the sentence.", "cause", "summary"),
            ("onset_timestamp_seconds", "The event time at which it began."),
            ("share_of_excess_ratio", "How much of the excess its cause explains."),
            ("estimate", "The cause's theta.", "period"),
            ("observations", "The cause's observations.", "period"),
        )
    ]
    for incident in current:
        identity, cause = [worker_status.group, incident.id, incident.direction], incident.cause
        is_open.add_metric(identity, incident.is_open)
        if not incident.is_open:
            continue
        revision.add_metric(
            [*identity, cause_name(incident), sentence(incident)], incident.revision
        )
        onset.add_metric(identity, incident.onset_ms / 1000)
        share.add_metric(identity, cause.share_of_excess)
        for period, (n1, n0) in ("before", cause.before), ("after", cause.after):
            observations.add_metric([*identity, period], n1 + n0)
            if n1 + n0:
                estimate.add_metric([*identity, period], n1 / (n1 + n0))
    yield from families
