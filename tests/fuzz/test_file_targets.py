import random
from collections import Counter

import pytest

from tests.fuzz import file_targets


@pytest.mark.parametrize(
    ("name", "cases", "must_reach"),
    [
        ("formats", 400, {"read alike", "left to strptime"}),
        ("day_numbers", 100, {"read alike", "left to Python"}),
        ("shapes", 60, {"counted", "unreadable_time"}),
        ("json_arrays", 1000, {"read alike", "refused", "left to the decoder"}),
        ("spaces", 300, {"read alike"}),
        ("sending", 200, {"written alike"}),
        ("containers", 300, {"read alike", "refused"}),
    ],
)
def test_damaged_input_is_read_as_a_library_reads_it_or_refused(name, cases, must_reach):
    target = getattr(file_targets, f"fuzz_{name}")
    endings = Counter(ending for seed in range(cases) for ending in target(random.Random(seed)))
    assert all(endings[ending] > 50 for ending in must_reach), endings
