"""What the id stage tells the operator, each at most once in a while."""

import logging
import time
from collections import Counter

from worker.config.monitor import Monitor
from worker.count.versions.reconciler import counter_doubts
from worker.output.results import rfc3339

log = logging.getLogger(__name__)

_AGAIN_AFTER_S = 600.0
# A topic's first few values prove nothing.
_FEWEST_VALUES = 20


class IdNotices:
    def __init__(self, monitor: Monitor) -> None:
        self._monitor = monitor
        self._next_at_s: dict[str, float] = {}
        self._untold_versions = 0
        self._has_doubted = False

    def tell_of_forgotten(self, versions: int) -> None:
        self._untold_versions += versions
        if self._untold_versions and self._is_due("forgotten"):
            log.warning(
                "%d records were not counted, or could take nothing back, as their ids may have "
                "been forgotten: a longer --remember or a higher --max-ids keeps more",
                self._untold_versions,
            )
            self._untold_versions = 0

    def tell_of_limit(self, forgotten_until_ms: int) -> None:
        if self._is_due("limit"):
            log.warning(
                "the limit of %d ids is reached, so ids dated up to %s are forgotten, and no new "
                "id of those times will count: raise --max-ids, or set --remember",
                self._monitor.watch_settings.max_ids,
                rfc3339(forgotten_until_ms),
            )

    def tell_of_counters(self, figures: Counter[str]) -> None:
        if not self._has_doubted and figures["values"] >= _FEWEST_VALUES:
            for doubt in counter_doubts(self._monitor.input_settings, figures):
                self._has_doubted = True
                log.warning("%s", doubt.text)

    def _is_due(self, subject: str) -> bool:
        now_s = time.monotonic()
        if now_s < self._next_at_s.get(subject, now_s):
            return False
        self._next_at_s[subject] = now_s + _AGAIN_AFTER_S
        return True
