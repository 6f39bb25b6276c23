from collections import defaultdict

import numpy as np
import pytest

from worker.engine.tallies import combine


@pytest.mark.parametrize("width", [4, 7])
@pytest.mark.parametrize(("streams", "ticks"), [(3, 5000), (2000, 4), (2000, 500), (10**6, 9)])
def test_rows_are_combined_by_stream_and_time(streams, ticks, width):
    random = np.random.default_rng(streams + ticks)
    rows = random.integers(-9, 99, (20_000, width))
    # A fifth are of one stream, as those of `all` can be.
    rows[:, 0] = random.integers(0, streams, len(rows)) * (random.random(len(rows)) < 0.8)
    rows[:, 1] = random.integers(-ticks, ticks, len(rows)) * 100
    sums = defaultdict(int)
    for row in rows:
        sums[int(row[0]), int(row[1])] += row[2:]
    expected = [[*key, *counts.tolist()] for key, counts in sorted(sums.items())]
    assert combine([rows[:7000], rows[7000:]]).tolist() == expected
