"""What the command line asks of every table."""

from collections.abc import Iterable
from dataclasses import dataclass
from zlib import crc32

import numpy as np

from bench.detection.feeds.catalog import Feed


@dataclass(frozen=True)
class Run:
    seed: int
    scale: float
    # Only feeds whose name holds this text.
    only: str = ""

    def rng(self, *labels: object) -> np.random.Generator:
        """A generator for each row, so that a row is the same whichever others are run."""
        return np.random.default_rng([self.seed, crc32(repr(labels).encode())])

    def count(self, at_full_size: float, least: int = 1) -> int:
        return max(round(at_full_size * self.scale), least)

    def chosen(self, feeds: Iterable[Feed]) -> list[Feed]:
        return [feed for feed in feeds if self.only.casefold() in feed.name.casefold()]
