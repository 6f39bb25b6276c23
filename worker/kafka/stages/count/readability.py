"""What the records say of the options: those that cannot be read, and the doubts of the rest."""

import logging
import time
from collections import Counter

import numpy as np

from worker.count.checks.doubt import Doubt, Weight
from worker.count.reasons import Reason, Verdicts
from worker.decode.record_copy import RecordCopy
from worker.decode.records import RecordReader
from worker.errors import UsageError
from worker.kafka.wire.batches import Records
from worker.terminal import printable

log = logging.getLogger(__name__)

_NEARLY_ALL = 0.95
# Fewer may be strays, or someone trying the topic out.
_FEWEST_TO_REFUSE = 10
# A file can be put right, but a topic keeps its strays.
_MOST_STRAYS = 0.01
_RECORDS_PER_LOOK = 100
_DOUBT_EVERY_S = 300.0


class Readability:
    """Notices when nearly nothing can be read, which is seldom the records' fault."""

    def __init__(self, reader: RecordReader) -> None:
        self._reader = reader
        self._counted = 0
        self._unread: Counter[Reason] = Counter()
        self._samples: dict[Reason, RecordCopy] = {}
        self._has_warned = False
        self._records = 0
        # As of so many records. Looking costs milliseconds, which is too much for every commit.
        self._doubts: tuple[int, list[Doubt]] = (0, [])
        self._doubt_again_s = 0.0
        self._subjects_told: set[str] = set()

    def note(self, records: Records, verdicts: Verdicts, reasons: dict[Reason, int]) -> None:
        self._records += len(verdicts)
        self._counted += len(verdicts) - sum(reasons.values())
        for reason, count in reasons.items():
            # A mistyped --where skips every record, and must not go unnoticed either.
            if not reason.skipped or reason is Reason.NO_WHERE_FIELD:
                self._unread[reason] += count
                if reason not in self._samples:
                    self._samples[reason] = records.copy_of(int(np.argmax(verdicts == reason)))

    def allows_first_commit(self, has_seen_all: bool, is_caught_up: bool, is_full: bool) -> bool:
        """The first commit freezes the settings, so it waits until the records bear them out.

        `is_full` means that no more can be read before a commit. Raises UsageError once enough has
        been seen to say that the settings are wrong.
        """
        if self._is_bad():
            if has_seen_all or self._unread.total() >= _FEWEST_TO_REFUSE:
                raise UsageError(f"{self._complaint()}. Nothing was committed")
            self._warn_once("; waiting for one that can be read before committing anything")
            return False
        doubts = self._current_doubts()
        gravest = max(
            filter(self._is_widespread, doubts), key=lambda doubt: doubt.weight, default=None
        )
        if gravest is not None and gravest.weight > Weight.REMARK:
            has_seen_enough = is_caught_up and self._records >= _FEWEST_TO_REFUSE
            is_wrong = {
                Weight.NOTHING_YET: has_seen_all,
                Weight.LIKELY: has_seen_all or has_seen_enough,
                Weight.MISTAKE: has_seen_all or has_seen_enough or is_full,
            }
            if is_wrong[gravest.weight]:
                raise UsageError(f"{gravest.text}. Nothing was committed")
            # A long backlog may well begin before a field was added.
            if not is_full:
                self._tell(gravest, "; reading on before committing anything")
                return False
        for doubt in doubts:
            self._tell(doubt)
        return True

    def watch(self) -> None:
        """Warn once each time that a running worker starts to read nearly nothing, and once of
        each doubt."""
        if self._records >= _RECORDS_PER_LOOK and time.monotonic() >= self._doubt_again_s:
            self._doubt_again_s = time.monotonic() + _DOUBT_EVERY_S
            for doubt in self._current_doubts():
                self._tell(doubt)
        if self._counted + self._unread.total() < _RECORDS_PER_LOOK:
            return
        if self._is_bad():
            self._warn_once("")
        elif self._counted > self._unread.total():
            self._has_warned = False
        self._counted, self._unread, self._samples = 0, Counter(), {}

    def _current_doubts(self) -> list[Doubt]:
        if self._doubts[0] != self._records:
            self._doubts = self._records, self._reader.doubts()
        return self._doubts[1]

    def _is_widespread(self, doubt: Doubt) -> bool:
        return doubt.reason is None or self._unread[doubt.reason] > _MOST_STRAYS * self._records

    def _tell(self, doubt: Doubt, ending: str = "") -> None:
        if doubt.subject not in self._subjects_told:
            self._subjects_told.add(doubt.subject)
            log.warning("%s%s", printable(doubt.text), ending)

    def _is_bad(self) -> bool:
        unread = self._unread.total()
        return unread > 0 and unread >= _NEARLY_ALL * (unread + self._counted)

    def _warn_once(self, ending: str) -> None:
        if not self._has_warned:
            log.error("%s%s", self._complaint(), ending)
        self._has_warned = True

    def _complaint(self) -> str:
        unread, [(reason, _)] = self._unread.total(), self._unread.most_common(1)
        advice = self._reader.advice(self._samples[reason], reason).removesuffix(".")
        return f"{unread} of {unread + self._counted} records cannot be read: {advice}"
