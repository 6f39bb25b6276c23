"""An account of a file's rows: how many there were, and which did not count and why."""

import csv
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import TextIO

import numpy as np

from worker.count.reasons import Reason, Verdicts
from worker.errors import UsageError
from worker.files.read.batch import FLAW_ADVICE, Batch, Flaw, RowFile
from worker.files.read.opening import writing

LINES_SHOWN = 5
# A spreadsheet's cell holds 32,767.
MAX_CELL_CHARS = 32_000
_FIRST_FLAW = 128
# Spreadsheets run these as formulas. Where they split cells at ; or a tab, one may start there.
_FORMULA = re.compile(r"""(?:^|(?<=[;\t\n]))(?=[\s"]{0,64}[-=+@])""")


@dataclass
class Passed:
    """The rows that were skipped or rejected for one reason."""

    label: str
    skipped: bool
    advice: str
    count: int = 0
    first_lines: list[int] = field(default_factory=list)


class Account:
    def __init__(self, file: RowFile, rejects: TextIO | None) -> None:
        self.rows = 0
        self._name, self._unit = file.name, file.unit
        self._passed: dict[int, Passed] = {}
        self._writer = rejects and csv.writer(rejects, quoting=csv.QUOTE_NONNUMERIC)
        if self._writer:
            self._writer.writerow([file.unit, "reason", "text"])

    def add_flaws(self, batch: Batch) -> None:
        self.add(batch, np.zeros(np.count_nonzero(batch.flaws == 0), np.uint8), lambda *_: "")

    def add(self, batch: Batch, verdicts: Verdicts, advise: Callable[[Reason, int], str]) -> None:
        """`verdicts` are those of the sound rows. `advise` explains one, given its row."""
        self.rows += len(batch.lines)
        if not (verdicts.any() or batch.flaws.any()):
            return
        codes = batch.flaws + _FIRST_FLAW
        codes[batch.flaws == 0] = verdicts
        written = np.zeros(len(codes), np.bool_)
        for code in (np.flatnonzero(np.bincount(codes)[1:]) + 1).tolist():
            rows = np.flatnonzero(codes == code)
            if code not in self._passed and code > _FIRST_FLAW:
                flaw = Flaw(code - _FIRST_FLAW)
                self._passed[code] = Passed(flaw.name.lower(), False, FLAW_ADVICE[flaw])
            elif code not in self._passed:
                reason = Reason(code)
                self._passed[code] = Passed(reason.label, reason.skipped, advise(reason, rows[0]))
            passed = self._passed[code]
            passed.count += len(rows)
            passed.first_lines += batch.lines[
                rows[: LINES_SHOWN - len(passed.first_lines)]
            ].tolist()
            written[rows] = not passed.skipped
        if self._writer:
            self._writer.writerows(
                (int(batch.lines[row]), self._passed[codes[row]].label, _inert(batch.text_of(row)))
                for row in np.flatnonzero(written).tolist()
            )

    def passed(self, skipped: bool) -> list[Passed]:
        """The most frequent first."""
        chosen = [passed for passed in self._passed.values() if passed.skipped == skipped]
        return sorted(chosen, key=lambda passed: -passed.count)

    def by_reason(self, skipped: bool) -> dict[str, int]:
        return {passed.label: passed.count for passed in self.passed(skipped)}

    @property
    def rejected(self) -> int:
        return sum(self.by_reason(skipped=False).values())

    @property
    def skipped(self) -> int:
        return sum(self.by_reason(skipped=True).values())

    @property
    def counted(self) -> int:
        return self.rows - self.rejected - self.skipped

    def _where(self, passed: Passed) -> str:
        lines = ", ".join(map(str, passed.first_lines))
        more = ", …" if passed.count > len(passed.first_lines) else ""
        return f"{self._unit}{'s' * (passed.count > 1)} {lines}{more}"

    def refuse_if_all_rejected(self) -> None:
        if self.rejected and not self.counted:
            worst = self.passed(skipped=False)[0]
            raise UsageError(
                f"nothing in {self._name} can be read ({worst.label}, {self._where(worst)}): "
                f"{worst.advice}"
            )

    def summary(self) -> list[str]:
        """Lines for the user; none where all went as asked."""
        if not self.rows:
            return [f"{self._name} has no rows"]
        if self.skipped == self.rows:
            return [f"every row was skipped: {self.passed(skipped=True)[0].advice}"]
        if not self.rejected:
            return []
        return [f"rejected {self.rejected:,} of {self.rows:,} rows:"] + [
            f"  {passed.count:,} {passed.label} ({self._where(passed)}): {passed.advice}"
            for passed in self.passed(skipped=False)
        ]


@contextmanager
def open_account(file: RowFile, rejects: Path | None) -> Iterator[Account]:
    if rejects is None:
        yield Account(file, None)
    else:
        # With the byte-order mark, spreadsheets read it as UTF-8.
        with writing(rejects, "utf-8-sig") as output:
            yield Account(file, output)


def _inert(text: str) -> str:
    inert = _FORMULA.sub("'", text[:MAX_CELL_CHARS])
    return inert if len(inert) < MAX_CELL_CHARS else inert[:MAX_CELL_CHARS] + " [cut short]"
