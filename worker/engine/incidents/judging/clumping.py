"""The dispersion of `all`, as a floor for every stream's.

Retries show in `all` long before a small stream can learn them of itself, and among thousands of
such streams some burst of retries would always pass for a fault. Swings show there too, and say
little of a small stream, so the floor is never more than retries commonly give.
"""

from itertools import pairwise

from worker.engine.incidents.history import History
from worker.engine.tallies import NEVER_MS

MOST = 4.0
_BLOCKS, _FEWEST_BLOCKS = 32, 4
# The shortest blocks outlast a retry, and are doubled until they hold a few of the rarer outcome.
_LEAST_TICKS, _LEAST_RARE, _MOST_DOUBLINGS = 256, 12, 16
# An estimate is made for every alert of thousands of streams, so it must never be low by chance.
_SCALES = 1, 2, 4, 8, 16, 32
# The fault itself is among the blocks, so the largest tenth is left out. This is the mean of the
# rest of χ² with one degree of freedom.
_TRIMMED_MEAN = 0.62


def of_all(history: History, tick_ms: int, now_ms: int) -> float:
    length_ms = _LEAST_TICKS * tick_ms
    lifetime = history.of_all(NEVER_MS, now_ms, now_ms)
    for _ in range(_MOST_DOUBLINGS):
        counts = history.of_all(now_ms - _BLOCKS * length_ms, now_ms, now_ms)
        if counts == lifetime or min(counts) >= _LEAST_RARE * _BLOCKS:
            break
        length_ms *= 2
    squares = sorted(
        square for scale in _SCALES for square in _chi_squares(history, scale * length_ms, now_ms)
    )
    kept = squares[: len(squares) * 9 // 10]
    mean = sum(kept) / len(kept) / _TRIMMED_MEAN if len(kept) >= _FEWEST_BLOCKS else 1.0
    # Squared, to be on the safe side of a rough estimate while 1 stays 1.
    return min(max(mean, 1.0) ** 2, MOST)


def _chi_squares(history: History, length_ms: int, now_ms: int) -> list[float]:
    """Of each block against the next."""
    edges_ms = range(now_ms - _BLOCKS * length_ms, now_ms + 1, length_ms)
    blocks = [history.of_all(start_ms, end_ms, now_ms) for start_ms, end_ms in pairwise(edges_ms)]
    return [
        (a * d - b * c) ** 2 * (a + b + c + d) / margins
        for (a, b), (c, d) in pairwise(filter(sum, blocks))
        if (margins := (a + b) * (c + d) * (a + c) * (b + d))
    ]
