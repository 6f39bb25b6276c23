"""Losses of input that the operator has accepted.

A gap only allows going on past records that are deleted or cannot be read. It hides no others.
"""

import re
from typing import NamedTuple

from worker.errors import UsageError


class Gaps(NamedTuple):
    # (partition, first offset, last offset)
    offsets: tuple[tuple[int, int, int], ...] = ()
    # The ids of re-created input topics.
    topic_ids: tuple[str, ...] = ()

    def of_partition(self, partition: int) -> list[tuple[int, int]]:
        return [(first, last) for each, first, last in self.offsets if each == partition]

    def covers(self, partition: int, first: int, last: int) -> bool:
        return any(start <= first and last <= end for start, end in self.of_partition(partition))


def parse_gap(text: str) -> tuple[int, int, int] | str:
    if offsets := re.fullmatch(r"(\d{1,9}):(\d{1,18})-(\d{1,18})", text):
        return int(offsets[1]), int(offsets[2]), int(offsets[3])
    if re.fullmatch(r"[0-9a-f-]{36}", text):
        return text
    raise UsageError(f"{text!r} is neither PARTITION:FIRST-LAST nor a topic id")


def gather_gaps(gaps: list[tuple[int, int, int] | str]) -> Gaps:
    return Gaps(
        tuple(gap for gap in gaps if not isinstance(gap, str)),
        tuple(gap for gap in gaps if isinstance(gap, str)),
    )
