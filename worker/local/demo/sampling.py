"""What `theta sample` draws, and where it goes."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, BinaryIO

import numpy as np

from worker.config.time.durations import SECOND_MS, parse_length_ms
from worker.errors import ThetaError, UsageError
from worker.kernels.arrays import Ints
from worker.local.demo import simulation

if TYPE_CHECKING:
    from worker.kernels.texts import Texts


@dataclass(frozen=True)
class Sample:
    theta: float
    count: int | None
    seed: int | None
    rate_per_s: float | None
    stream_count: int | None
    shift_to: float | None
    # A number of observations, or a length of time.
    shift_after: str | None

    def __post_init__(self) -> None:
        if self.count is None and self.rate_per_s is None:
            raise UsageError("give -n, or --rate for a feed with no end")
        if (self.shift_to is None) != (self.shift_after is None):
            raise UsageError("give --shift-to and --shift-after together")

    def write_lines(self, output: BinaryIO) -> None:
        # All are of one length, so the lines of a chunk lie side by side.
        lines = np.array([value + b"\n" for value in self._values()])
        try:
            for chunk in self._codes():
                output.write(lines[chunk].tobytes())
                output.flush()
        except BrokenPipeError:
            raise  # The reader has seen enough, which is no failure.
        except OSError as error:
            raise ThetaError(f"cannot write the output: {error.strerror}") from None

    def chunks(self) -> Iterator[tuple["Texts", "Texts"]]:
        """Keys and values, as they fall due."""
        # Printing has no need of Numba, which takes a while to load.
        from worker.kernels.texts import Texts

        values = Texts.of(self._values())
        return ((Texts.missing(len(codes)), values.take(codes)) for codes in self._codes())

    def _values(self) -> list[bytes]:
        count = self.stream_count or 0
        names = [f"r{number:0{len(str(count))}}" for number in range(1, count + 1)]
        return simulation.values("region", names)

    def _codes(self) -> Iterator[Ints]:
        changes = []
        if self.shift_to is not None and self.shift_after is not None:
            changes.append(simulation.Change(self._count_of(self.shift_after), 0, self.shift_to))
        thetas = [self.theta] * (self.stream_count or 1)
        chunks = simulation.paced(self.count, self.rate_per_s)
        return simulation.draw(thetas, changes, chunks, self.seed)

    def _count_of(self, text: str) -> int:
        if text.isdecimal() and len(text) < 19:
            return int(text)
        length_ms = parse_length_ms(text)
        if self.rate_per_s is None:
            raise UsageError("--shift-after takes a length only with --rate; give a count instead")
        return round(length_ms * self.rate_per_s / SECOND_MS)
