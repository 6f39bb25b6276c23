"""Seeded observations from streams whose θ changes to plan, for `theta sample` and the demo."""

import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass

import msgspec
import numpy as np

from worker.kernels.arrays import Ints
from worker.model import sample

MAX_CHUNK = 1 << 16
PACE_S = 0.02


@dataclass(frozen=True)
class Change:
    """From observation number `at` on, counted over all streams, `stream` has this θ."""

    at: int
    stream: int
    theta: float


def values(field: str, names: Sequence[str]) -> list[bytes]:
    """The record for each code: JSON objects, or bare values where there are no names."""
    objects = [{field: name, "outcome": outcome} for name in names for outcome in (0, 1)]
    return [msgspec.json.encode(each) for each in objects] or [b"0", b"1"]


def draw(
    thetas: Sequence[float], changes: Iterable[Change], chunks: Iterator[range], seed: int | None
) -> Iterator[Ints]:
    """A code for each observation: 2 × its stream + its outcome. The streams take turns.

    `changes` are in order. What is drawn does not depend on how it is cut into chunks.
    """
    generator = np.random.default_rng(seed)
    latest = np.array(thetas, float)
    upcoming = iter(changes)
    change = next(upcoming, None)
    for chunk in chunks:
        numbers = np.arange(chunk.start, chunk.stop)
        streams = numbers % len(latest)
        current = latest[streams]
        while change is not None and change.at < chunk.stop:
            current[(numbers >= change.at) & (streams == change.stream)] = change.theta
            latest[change.stream] = change.theta
            change = next(upcoming, None)
        yield 2 * streams + sample(current, seed=generator)


def paced(
    count: int | None, per_s: float | None, pause: Callable[[float], bool | None] = time.sleep
) -> Iterator[range]:
    """Observation numbers as they fall due. It ends at `count`, or when `pause` returns True."""
    started_s, done = time.monotonic(), 0
    while count is None or done < count:
        due = min(done + MAX_CHUNK, count or done + MAX_CHUNK)
        if per_s is not None:
            if pause(max(done / per_s - (time.monotonic() - started_s), 0)):
                return
            due = min(due, done + max(int(per_s * PACE_S), 1))
        yield range(done, due)
        done = due
