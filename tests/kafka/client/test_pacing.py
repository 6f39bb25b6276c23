"""The sizes that a link of a given speed leads to. tests/recovery has the same on real links."""

import pytest

from worker.kafka.client.pacing import CommitPace, FetchPace, partition_fetch_bytes

MB = 1 << 20


def fetch(pace, bytes_per_s, times):
    for _ in range(times):
        pace.note_answer(pace.limit_bytes, pace.limit_bytes / bytes_per_s, 0.25, throttled=False)
    return pace.limit_bytes


def commit(pace, bytes_per_s, times, now_s=0):
    for _ in range(times):
        pace.note_delivery(pace.budget_bytes, pace.budget_bytes / bytes_per_s, False, now_s)
    return pace.budget_bytes


def test_a_fast_link_is_at_full_size_after_a_few_transfers():
    assert fetch(FetchPace(50 * MB), 200 * MB, times=2) == 50 * MB
    assert commit(CommitPace(), 50 * MB, times=4) == 16 * MB


def test_sizes_follow_a_link_that_slows_and_recovers():
    fetches, commits = FetchPace(50 * MB), CommitPace()
    for bytes_per_s in (10 * MB, 2 * MB, 10 * MB):
        assert fetch(fetches, bytes_per_s, times=5) == pytest.approx(bytes_per_s)
        assert commit(commits, bytes_per_s, times=5) == pytest.approx(bytes_per_s)


def test_a_quiet_topic_or_a_small_late_commit_shrinks_nothing():
    fetches, commits = FetchPace(50 * MB), CommitPace()
    sizes = fetches.limit_bytes, commits.budget_bytes
    fetches.note_answer(100, 2.1, 2.0, throttled=False)
    commits.note_delivery(2000, 5.0, False, 0)
    commits.note_failure(2000, 0, 7.0)
    assert (fetches.limit_bytes, commits.budget_bytes) == sizes


def test_quick_commits_raise_nothing_until_a_quota_is_long_past():
    pace = CommitPace()
    pace.note_throttle(1.9, now_s=0)
    pace.note_delivery(MB, 2.0, True, now_s=0)
    assert commit(pace, 50 * MB, times=9, now_s=60) == MB // 2
    assert commit(pace, 50 * MB, times=9, now_s=600) == 16 * MB


@pytest.mark.parametrize("bytes_per_s", [MB, MB // 8, MB // 16])
def test_a_commit_that_cannot_be_split_has_time_enough_by_its_third_try(bytes_per_s):
    pace, size_bytes = CommitPace(), 30 * MB
    commit(pace, 50 * MB, times=9)
    for _ in range(3):
        timeout_s = max(pace.needed_timeout_s(size_bytes, 0), 7)
        if timeout_s > size_bytes / bytes_per_s:
            return
        pace.note_failure(size_bytes, timeout_s * bytes_per_s // MB * MB, timeout_s)
    pytest.fail(f"still only {timeout_s} s")


def test_only_large_records_in_large_batches_get_larger_fetches():
    assert partition_fetch_bytes(1 << 20, records=10_000, batches=64) == 4 << 20
    assert partition_fetch_bytes(1 << 20, records=70_000, batches=64) == 1 << 20
    assert partition_fetch_bytes(1 << 20, records=14_000, batches=14_000) == 1 << 20
    assert partition_fetch_bytes(1000, records=1, batches=1) is None
