"""What the records that cannot be read say of the setup."""

import logging
from collections import Counter
from typing import Any

import numpy as np

from worker.count.reasons import Reason, Verdicts
from worker.errors import UsageError
from worker.kafka.wire.batches import Records

log = logging.getLogger(__name__)

_NEARLY_ALL = 0.95
# Fewer may be strays, or someone trying the topic out.
_FEWEST_TO_REFUSE = 10
_RECORDS_PER_LOOK = 100


class Readability:
    """Notices when nearly nothing can be read, which is seldom the records' fault."""

    def __init__(self, reader: Any) -> None:
        self._reader = getattr(reader, "__self__", reader)
        self._advise = self._reader.advice
        self._counted = 0
        self._unread: Counter[Reason] = Counter()
        self._samples: dict[Reason, bytes] = {}
        self._has_warned = False

    def note(self, records: Records, verdicts: Verdicts, reasons: dict[Reason, int]) -> None:
        self._counted += len(verdicts) - sum(reasons.values())
        for reason, count in reasons.items():
            # A mistyped --where skips every record, and must not go unnoticed either.
            if not reason.skipped or reason is Reason.NO_WHERE_FIELD:
                self._unread[reason] += count
                if reason not in self._samples:
                    self._samples[reason] = records.values.at(int(np.argmax(verdicts == reason)))

    def allows_first_commit(
        self, has_seen_all: bool, is_caught_up: bool = True, is_full: bool = False
    ) -> bool:
        """The first commit freezes the settings, so it waits until something can be read.

        Raises UsageError once enough has been seen to say that the settings are wrong.
        """
        if not self._is_bad():
            return True
        if has_seen_all or self._unread.total() >= _FEWEST_TO_REFUSE:
            raise UsageError(f"{self._complaint()}. Nothing was committed")
        self._warn_once("; waiting for one that can be read before committing anything")
        return False

    def watch(self) -> None:
        """Warn once each time that a running worker starts to read nearly nothing."""
        if self._counted + self._unread.total() < _RECORDS_PER_LOOK:
            return
        if self._is_bad():
            self._warn_once("")
        elif self._counted > self._unread.total():
            self._has_warned = False
        self._counted, self._unread, self._samples = 0, Counter(), {}

    def _is_bad(self) -> bool:
        unread = self._unread.total()
        return unread > 0 and unread >= _NEARLY_ALL * (unread + self._counted)

    def _warn_once(self, ending: str) -> None:
        if not self._has_warned:
            log.error("%s%s", self._complaint(), ending)
        self._has_warned = True

    def _complaint(self) -> str:
        unread, [(reason, _)] = self._unread.total(), self._unread.most_common(1)
        advice = self._advise(self._samples[reason], reason).removesuffix(".")
        return f"{unread} of {unread + self._counted} records cannot be read: {advice}"
