"""Which of a file's rows did not count: on what lines, why, and what would fix it."""

import csv
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import TextIO

import numpy as np

from worker.count.account import Account
from worker.count.reasons import Reason, Verdicts
from worker.errors import UsageError
from worker.files.read.batch import FLAW_ADVICE, Batch, Flaw, RowFile
from worker.files.read.opening import writing
from worker.files.read.several import SeveralFiles
from worker.kernels.arrays import Ints
from worker.output.tables.spreadsheet import inert

LINES_SHOWN = 5
_MOST_UNREAD_TIMES, _FEWEST_TO_REFUSE = 0.25, 10


@dataclass
class _Examples:
    """Of the rows that were skipped or rejected for one reason."""

    advice: str
    # Each with its file's name, where there are several.
    lines: list[tuple[int, str]] = field(default_factory=list)


class RowAccount:
    def __init__(self, file: RowFile, rejects: TextIO | None) -> None:
        self.totals = Account()
        self._file = file
        self._examples: dict[str, _Examples] = {}
        self._writer = rejects and csv.writer(rejects, quoting=csv.QUOTE_NONNUMERIC)
        if self._writer:
            file_column = ["file"] if isinstance(file, SeveralFiles) else []
            self._writer.writerow([*file_column, file.unit, "reason", "text"])

    def add_flaws(self, batch: Batch) -> None:
        self.add(batch, np.zeros(np.count_nonzero(batch.flaws == 0), np.uint8), lambda *_: "")

    def add(self, batch: Batch, verdicts: Verdicts, advise: Callable[[Reason, int], str]) -> None:
        """`verdicts` are those of the sound rows. `advise` explains one, given its row."""
        reasons = self.totals.add(verdicts, batch.repeats)
        if not reasons and len(verdicts) == len(batch.lines):
            return
        rejected: list[tuple[str, Ints]] = []
        for flaw in map(Flaw, np.unique(batch.flaws[batch.flaws != 0]).tolist()):
            label, rows = flaw.name.lower(), np.flatnonzero(batch.flaws == flaw)
            self.totals.reject(label, len(rows))
            self._examples.setdefault(label, _Examples(FLAW_ADVICE[flaw]))
            rejected.append((label, rows))
        for reason in reasons:
            if reason.skipped and reason.label in self._examples:
                continue
            rows = np.flatnonzero(batch.flaws == 0)[verdicts == reason]
            if reason.label not in self._examples:
                self._examples[reason.label] = _Examples(advise(reason, int(rows[0])))
            if not reason.skipped:
                rejected.append((reason.label, rows))
        for label, rows in rejected:
            lines = self._examples[label].lines
            more = [(line, batch.file_name) for line in batch.lines[rows[:LINES_SHOWN]].tolist()]
            lines[:] = (lines + more if batch.file_name else sorted(lines + more))[:LINES_SHOWN]
        if self._writer:
            in_order = sorted((row, label) for label, rows in rejected for row in rows.tolist())
            file_cell = [inert(batch.file_name)] if batch.file_name else []
            self._writer.writerows(
                (*file_cell, int(batch.lines[row]), label, inert(batch.text_of(row)))
                for row, label in in_order
            )

    def refuse_if_all_rejected(self) -> None:
        if not self.totals.records:
            raise UsageError("; ".join([f"{self._file.name} has no rows", *self._file.notes]))
        if self.totals.rejected and not self.totals.counted:
            [(label, _)] = self.totals.rejected.most_common(1)
            refusal = (
                f"nothing in {self._file.name} can be read ({label}, {self._where(label)}): "
                f"{self._examples[label].advice}"
            )
            raise UsageError("; ".join([refusal, *self._file.notes]))

    def refuse_if_times_are_mixed(self) -> None:
        """A row's form is seldom chance: a spreadsheet may rewrite only days up to 12."""
        labels = Reason.AMBIGUOUS_DATE.label, Reason.UNREADABLE_TIME.label
        unread = Counter({label: self.totals.rejected[label] for label in labels})
        timed = unread.total() + self.totals.counted
        if unread.total() >= max(_FEWEST_TO_REFUSE, _MOST_UNREAD_TIMES * timed):
            [(label, _)] = unread.most_common(1)
            raise UsageError(
                f"{unread.total():,} of {timed:,} times cannot be read as the others are "
                f"({self._where(label)}), and leaving them out would bias θ: write all in one form"
            )

    def refuse_if_all_filtered(self) -> None:
        labels = Reason.NO_WHERE_FIELD.label, Reason.FILTERED.label
        filtered = Counter({label: self.totals.skipped[label] for label in labels})
        if 0 < filtered.total() == self.totals.records:
            [(label, _)] = filtered.most_common(1)
            raise UsageError(f"no row passes --where: {self._examples[label].advice}")

    def summary(self) -> list[str]:
        """Lines for the user; none where all went as asked."""
        rows, skipped, rejected = self.totals.records, self.totals.skipped, self.totals.rejected
        if skipped.total() == rows:
            [(label, _)] = skipped.most_common(1)
            return [f"every row was skipped: {self._examples[label].advice}"]
        if not rejected:
            return []
        return [f"rejected {rejected.total():,} of {rows:,} rows:"] + [
            f"  {count:,} {label} ({self._where(label)}): {self._examples[label].advice}"
            for label, count in rejected.most_common()
        ]

    def _where(self, label: str) -> str:
        count, lines = self.totals.rejected[label], self._examples[label].lines
        more = ", …" if count > len(lines) else ""
        places = ", ".join(f"{line} of {name}" if name else str(line) for line, name in lines)
        return f"{self._file.unit}{'s' * (count > 1)} {places}{more}"


@contextmanager
def open_account(file: RowFile, rejects: Path | None) -> Iterator[RowAccount]:
    if rejects is None:
        yield RowAccount(file, None)
    else:
        # With the byte-order mark, spreadsheets read it as UTF-8.
        with writing(rejects, "utf-8-sig") as output:
            yield RowAccount(file, output)
