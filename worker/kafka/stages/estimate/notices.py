"""What the estimate stage tells the log of its committed work."""

import logging
from collections.abc import Sequence

from worker.engine import totals
from worker.engine.estimates import Alert
from worker.output.results import rfc3339
from worker.output.wording import sentence
from worker.shards.shard import Shard

log = logging.getLogger(__name__)

_ALERTS_LOGGED_PER_COMMIT = 10
_WARN_EVERY_S = 3600
_LARGE_SHARE = 0.01
_FEWEST_OBSERVATIONS = 20


class Notices:
    def __init__(self) -> None:
        self._warned_at_s: dict[str, float] = {}
        # Of `all`, at the last warning or the first look: its late observations, and all of them.
        self._late_and_total: tuple[int, int] | None = None

    def tell(self, alerts: Sequence[Alert], shards: Sequence[Shard], now_s: float) -> None:
        for alert in alerts[:_ALERTS_LOGGED_PER_COMMIT]:
            log.info("%s", sentence(alert, rfc3339))
        if len(alerts) > _ALERTS_LOGGED_PER_COMMIT:
            log.info("and %d more alerts", len(alerts) - _ALERTS_LOGGED_PER_COMMIT)
        for shard in shards:
            if shard.number == 0:
                self._warn_of_backfill(shard, now_s)
                self._warn_of_trouble(shard, now_s)

    def _warn_of_backfill(self, shard: Shard, now_s: float) -> None:
        of_all = shard.streams.table[totals.COLUMN][0]
        late, total = (int(of_all[pair : pair + 2].sum()) for pair in (totals.LATE, totals.TOTAL))
        self._late_and_total = self._late_and_total or (late, total)
        more_late, more = late - self._late_and_total[0], total - self._late_and_total[1]
        if more_late >= max(_FEWEST_OBSERVATIONS, _LARGE_SHARE * more) and self._may("late", now_s):
            self._late_and_total = late, total
            log.warning(
                "%d observations came far later than this feed's usually do. They count in the "
                "totals and windows but, as a backfill, raise no shift alerts",
                more_late,
            )

    def _warn_of_trouble(self, shard: Shard, now_s: float) -> None:
        streams = shard.streams
        is_ahead = streams.future.earliest_ms > shard.ledger.clock.now_ms
        if len(streams.future) >= _FEWEST_OBSERVATIONS and is_ahead and self._may("ahead", now_s):
            log.warning(
                "observations dated in the future count in the totals, but wait for their time "
                "to reach windows and alerts; check the clocks here and at the producers, "
                "and --timezone"
            )
        if streams.table.overflows and self._may("overflow", now_s):
            log.warning(
                "there are more streams than --max-streams %d; the rest count in %s",
                streams.watch_settings.max_streams,
                " and ".join(repr(streams.table.names[row]) for row in streams.table.overflows),
            )

    def _may(self, warning: str, now_s: float) -> bool:
        if now_s < self._warned_at_s.get(warning, -_WARN_EVERY_S) + _WARN_EVERY_S:
            return False
        self._warned_at_s[warning] = now_s
        return True
