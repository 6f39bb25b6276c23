"""Keeps copies of rejected records, which may be personal data, no longer than the input does.

Kafka deletes a whole segment, `retention.ms` after its last record, and fills a segment for up to
`segment.ms`. So it is their sum that must stay within the input's `retention.ms`.
"""

import logging
import math
import time

from kafka import KafkaAdminClient

from worker.config.monitor import Monitor
from worker.config.time.durations import DAY_MS
from worker.kafka.client import topic_settings
from worker.kafka.client.topic_settings import TopicSettings

log = logging.getLogger(__name__)

# Kafka's defaults.
_DEFAULTS = {"retention.ms": str(7 * DAY_MS), "segment.ms": str(7 * DAY_MS)}
_SEGMENT_SHARE = 0.25
# The input's retention can be cut while a worker runs.
_CHECK_EVERY_S = 60.0


class RejectsTopic:
    def __init__(self, admin: KafkaAdminClient, monitor: Monitor, partition_count: int) -> None:
        self.name, self.partition_count = monitor.names.rejects, partition_count
        self._admin, self._monitor = admin, monitor
        self._checked_at_s = -math.inf
        self._obstacle: str | None = None

    def limit_retention(self) -> None:
        """Call it only once the input is known to be the group's, as it can delete old copies."""
        obstacle = _limit_retention(self._admin, self._monitor)
        if obstacle not in (None, self._obstacle) and self._monitor.rejects == "records":
            log.warning("%s gets positions only, and no copies: %s", self.name, obstacle)
        self._obstacle, self._checked_at_s = obstacle, time.monotonic()

    def may_hold_copies(self) -> bool:
        """False where only positions may be written. Blocks for a request or two, once a minute."""
        if self._monitor.rejects == "positions":
            return False
        if time.monotonic() >= self._checked_at_s + _CHECK_EVERY_S:
            self.limit_retention()
        return self._obstacle is None


def first_settings(admin: KafkaAdminClient, monitor: Monitor) -> TopicSettings:
    """For a rejects topic that is about to be created."""
    source = topic_settings.read(admin, [monitor.topic]).get(monitor.topic, {})
    limit_ms = _retention_ms(source)
    return {} if limit_ms == math.inf else _within(limit_ms, _DEFAULTS)


def _limit_retention(admin: KafkaAdminClient, monitor: Monitor) -> str | None:
    """Shortens the topic's retention if it must. Gives what stands in the way, if anything."""
    name = monitor.names.rejects
    source = topic_settings.read(admin, [monitor.topic]).get(monitor.topic)
    if source is None:
        return f"the retention of {monitor.topic} is unknown; allow DescribeConfigs on it"
    limit_ms, now = _retention_ms(source), topic_settings.read_all(admin, [name])[name]
    # A service that has no segments does not list the setting.
    if _retention_ms(now) + int(now.get("segment.ms", 0)) <= limit_ms:
        return None
    wanted = {
        key: value for key, value in _within(limit_ms, now).items() if now.get(key, value) != value
    }
    spelled = " and ".join(f"{key}={value}" for key, value in wanted.items())
    if refusal := topic_settings.change(admin, name, wanted):
        return f"it would keep them longer than {monitor.topic} does; set {spelled} ({refusal})"
    log.info("set %s on %s, to keep nothing longer than %s does", spelled, name, monitor.topic)
    return None


def _retention_ms(settings: TopicSettings) -> float:
    retention_ms = int(settings.get("retention.ms", -1))
    expires = retention_ms >= 0 and "delete" in settings.get("cleanup.policy", "delete")
    return retention_ms if expires else math.inf


def _within(limit_ms: float, now: TopicSettings) -> TopicSettings:
    """Settings that fit the limit, and keep nothing longer than those of `now` do."""
    segment_ms = min(int(now.get("segment.ms", 0)), max(int(limit_ms * _SEGMENT_SHARE), 1))
    retention_ms = min(_retention_ms(now), max(limit_ms - segment_ms, 0))
    return {
        "cleanup.policy": "delete",
        "retention.ms": str(int(retention_ms)),
        "segment.ms": str(segment_ms),
    }
