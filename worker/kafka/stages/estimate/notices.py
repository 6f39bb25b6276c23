"""What the estimate stage tells the log of its committed work."""

import logging
from collections.abc import Sequence

from worker.config.durations import format_length
from worker.engine.estimates import Alert, Shift
from worker.shards.shard import Shard

log = logging.getLogger(__name__)

_ALERTS_LOGGED_PER_COMMIT = 10
_WARN_EVERY_S = 3600
_LARGE_SHARE = 0.01
_FEWEST_OBSERVATIONS = 20


class Notices:
    def __init__(self) -> None:
        self._warned_at_s: dict[str, float] = {}

    def tell(self, alerts: Sequence[Alert], shards: Sequence[Shard], now_s: float) -> None:
        for alert in alerts[:_ALERTS_LOGGED_PER_COMMIT]:
            log.info("%s: %s", alert.stream, _describe(alert))
        if len(alerts) > _ALERTS_LOGGED_PER_COMMIT:
            log.info("and %d more alerts", len(alerts) - _ALERTS_LOGGED_PER_COMMIT)
        for shard in shards:
            if shard.number == 0:
                self._warn_of_trouble(shard, now_s)

    def _warn_of_trouble(self, shard: Shard, now_s: float) -> None:
        streams = shard.streams
        lateness = streams.lateness
        late, placed = lateness.late_observations, lateness.observations
        if late >= max(_FEWEST_OBSERVATIONS, _LARGE_SHARE * placed) and self._may("late", now_s):
            log.warning(
                "%.0f%% of recent observations came too late for shift alerts (they are counted); "
                "--grace %s would cover them",
                100 * late / placed,
                format_length(lateness.covering_grace_ms()),
            )
        ahead_ms = streams.future.earliest_ms - shard.ledger.clock.heard_at_ms
        if (
            len(streams.future) >= _FEWEST_OBSERVATIONS
            and ahead_ms > 0
            and self._may("ahead", now_s)
        ):
            log.warning(
                "observations dated in the future count in the totals, but wait for their time "
                "to reach windows and alerts; check the producers' clocks, and --timezone"
            )
        if streams.table.overflow >= 0 and self._may("overflow", now_s):
            log.warning(
                "there are more streams than --max-streams %d; the rest count in 'overflow'",
                streams.watch_settings.max_streams,
            )

    def _may(self, warning: str, now_s: float) -> bool:
        if now_s < self._warned_at_s.get(warning, -_WARN_EVERY_S) + _WARN_EVERY_S:
            return False
        self._warned_at_s[warning] = now_s
        return True


def _describe(alert: Alert) -> str:
    if isinstance(alert, Shift):
        before, after = (n1 / max(n1 + n0, 1) for n1, n0 in (alert.before, alert.after))
        return f"θ shifted {alert.direction}, from {before:.4g} to {after:.4g}"
    return f"θ {alert.side} {alert.threshold:g}: {alert.state}"
