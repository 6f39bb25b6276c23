"""From records to estimates through id shards, with no broker."""

import random

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from msgspec import structs

from tests.count.versions import histories
from tests.count.versions.histories import DAY_MS, START_MS
from tests.kafka.stages.ids.driving import Group
from worker.config.input_settings import InputSettings
from worker.config.watch_settings import parse_window
from worker.count.reasons import Reason
from worker.errors import ThetaError
from worker.storage import snapshots

BY_ID = InputSettings(id=("id",), time="at")
COUNTS = InputSettings(positives="pos", total="n", time="at", by=("region",), id=("id",))
RANKED = structs.replace(
    COUNTS, version_by="rev", withdrawn=(("status", "withdrawn"),), where=(("kind", "pcr"),)
)
CUMULATIVE = structs.replace(COUNTS, id=(), cumulative=True)
SEEDS = st.integers(0, 2**32)


def interleave(chance, group, by_partition):
    """In pieces of any size, with id shards that commit, lag and are restored at any time."""
    queues = {number: list(sent) for number, sent in by_partition.items() if sent}
    while queues:
        number, size = chance.choice(list(queues)), chance.choice([1, 2, 5, 20])
        piece, queues[number] = queues[number][:size], queues[number][size:]
        records, written_ms, keys = zip(*piece, strict=True)
        group.count(records, number, np.array(written_ms), keys, passes_on=False)
        queues = {number: sent for number, sent in queues.items() if sent}
        chance.choice([group.pass_on, group.pass_on, group.restore])(chance.randrange(2))
    group.pass_on(0), group.pass_on(1)


def on_partitions(chance, sent):
    by_partition = {0: [], 1: [], 2: []}
    for each in sent:
        by_partition[chance.randrange(3)].append(each)
    return by_partition


@settings(max_examples=40)
@given(SEEDS)
def test_any_order_split_and_repetition_gives_the_final_table(seed):
    chance = random.Random(seed)
    records = histories.history(chance, 12)
    sent = [(each, chance.randrange(9), None) for each in histories.scrambled(chance, records)]
    group = Group(RANKED, partitions=3, windows=(parse_window("4d"),))
    interleave(chance, group, on_partitions(chance, sent))
    table, estimates = histories.final_table(records), group.shards[0].streams.estimates()
    assert group.counts() == histories.sums(table)
    assert group.counts(window=0) == histories.sums(table, estimates.windows[0].start_ms)
    assert sum(group.revisions().values()) == len(sent) - 12


@settings(max_examples=40)
@given(SEEDS, st.booleans())
def test_the_last_one_written_is_newest_and_a_tombstone_takes_back_what_came_before(seed, ranked):
    chance = random.Random(seed)
    records = [
        each if chance.random() < 0.8 else each["id"] for each in histories.history(chance, 8)
    ]
    chance.shuffle(records)
    newest, deleted_at_ms, sent = {}, {}, []
    for written_ms, record in enumerate(records):
        if isinstance(record, str):
            deleted_at_ms[record] = written_ms
            sent.append((None, written_ms, record.encode()))
        else:
            version = record["rev"] * ranked, written_ms, record
            newest[record["id"]] = max(newest.get(record["id"], version), version)
            sent.append((record, written_ms, record["id"].encode()))
    group = Group(structs.replace(COUNTS, version_by="rev" if ranked else None), partitions=3)
    interleave(chance, group, on_partitions(chance, sent))
    table = [each for _, at, each in newest.values() if at > deleted_at_ms.get(each["id"], -1)]
    assert group.counts() == histories.sums(table)


@settings(max_examples=20)
@given(SEEDS)
def test_a_replay_repeats_the_result_even_where_timestamps_go_back(seed):
    chance = random.Random(seed)
    sent = [(each, chance.randrange(4), None) for each in histories.history(chance, 6)]
    by_partition, groups = on_partitions(chance, sent), [Group(COUNTS, 3), Group(COUNTS, 3)]
    for group in groups:
        interleave(chance, group, by_partition)
    assert groups[0].counts() == groups[1].counts()


def results(first, count, theta, at_ms, chance):
    return [
        {"id": first + number, "at": at_ms, "outcome": int(chance.random() < theta)}
        for number in range(count)
    ]


def steady_minutes(group, minutes, chance):
    for minute in minutes:
        at_ms = START_MS + minute * 60_000 + 500
        group.count(results(minute * 200, 200, 0.05, at_ms, chance), written_ms=at_ms)


@pytest.mark.parametrize("time", ["at", None])
def test_a_correction_of_old_data_is_no_change_now_but_the_same_records_as_news_are(time):
    for first_id, expected in ((0, []), (10**6, ["up"])):
        chance, group = random.Random(1), Group(structs.replace(BY_ID, time=time), shards=1)
        steady_minutes(group, range(60), chance)
        before = group.counts()["all"]
        for minute in (56, 57, 58):
            records = results(
                first_id + minute * 200, 200, 0.9, START_MS + minute * 60_000 + 500, chance
            )
            group.count(records, written_ms=START_MS + 60 * 60_000)
        steady_minutes(group, range(60, 62), chance)
        assert [alert.direction for alert in group.alerts][:1] == expected
        assert group.counts()["all"][0] > before[0] + 450


def test_a_version_that_is_replaced_while_its_tick_is_open_is_never_seen():
    chance, group = random.Random(1), Group(BY_ID, shards=1)
    steady_minutes(group, range(60), chance)
    at_ms = START_MS + 60 * 60_000 + 500
    group.count(results(10**6, 500, 0.9, at_ms, chance))
    group.count(results(10**6, 500, 0.05, at_ms, chance))
    steady_minutes(group, range(61, 65), chance)
    assert not group.alerts and group.revisions().keys() == {"corrections", "duplicates"}


def test_time_and_offsets_are_those_of_the_slowest_id_shard():
    group = Group(BY_ID)
    group.count([{"id": 1, "at": START_MS, "outcome": 1}])
    group.count([{"id": 2, "at": START_MS + DAY_MS, "outcome": 1}], passes_on=False)
    ledger = group.shards[1].ledger
    for number, expected in enumerate([(START_MS, {0: 1}), (START_MS + DAY_MS, {0: 2})]):
        group.pass_on(number)
        assert (ledger.clock.watermark_ms, ledger.next_offsets) == expected


def test_an_id_shard_that_repeats_a_commit_is_refused():
    group = Group(BY_ID, shards=1)
    group.count([{"id": 1, "at": START_MS, "outcome": 1}], passes_on=False)
    [block] = group.waiting[0]
    group.pass_on(0)
    group.logs[0].clear(), group.restore(0), group.waiting[0].append(block)
    with pytest.raises(ThetaError, match="offset 1 is next"):
        group.pass_on(0)


def test_revisions_survive_a_snapshot():
    group = Group(BY_ID, shards=1)
    group.count([{"id": 1, "at": START_MS, "outcome": outcome} for outcome in (1, 1, 0)])
    snapshot, chunks = snapshots.encode_snapshot(group.shards[0], 0, 0)
    group.shards[0] = snapshots.decode_snapshot(snapshot, chunks, 0, 1)
    assert group.revisions() == {"duplicates": 1, "corrections": 1}


def test_a_commit_costs_what_changed_and_the_log_stays_in_proportion(monkeypatch):
    monkeypatch.setattr("worker.kafka.stages.ids.id_shard._FEWEST_LOG_ROWS", 0)
    chance, group = random.Random(1), Group(BY_ID, shards=1)
    table = {each["id"]: each for each in results(0, 5000, 0.5, START_MS, chance)}
    group.count(list(table.values()))
    log = group.logs[0]
    for turn in range(150):
        changed = results(chance.randrange(4950), 50, 0.5, START_MS, chance)
        group.count(changed)
        table |= {each["id"]: each for each in changed}
        assert len(log[-1]) < len(log[0]) / 5
        if turn % 37 == 36:
            group.restore(0)
    assert len(log) - group.id_shards[0].head.ids_offset < 50
    group.restore(0)
    group.count([each | {"outcome": 1} for each in table.values()])
    assert group.counts() == {"all": (5000, 0)}


@pytest.mark.parametrize("limit", [{"remember_ms": 3 * DAY_MS}, {"max_ids": 4}])
@pytest.mark.parametrize("is_restored", [False, True])
def test_a_version_of_a_forgotten_id_is_visible_and_not_counted_twice(limit, is_restored):
    group = Group(BY_ID, shards=1, **limit)
    records = [{"id": day, "at": START_MS + day * DAY_MS, "outcome": 1} for day in range(10)]
    for record in records:
        group.count([record], written_ms=record["at"])
    if is_restored:
        group.restore(0), group.id_shards[0].forget()
    assert len(group.id_shards[0]) == 4
    group.count([each | {"outcome": 0} for each in records], written_ms=records[-1]["at"])
    assert group.counts() == {"all": (6, 4)}
    assert group.revisions() == {"corrections": 4, "forgotten": 6}


def test_an_update_of_a_forgotten_row_is_known_by_its_operation():
    group = Group(InputSettings(outcome="after.ok", id=("after.id",)), shards=1, max_ids=1)
    for at_ms, (operation, row_id) in enumerate([("c", 1), ("c", 2), ("u", 1)]):
        group.count([{"op": operation, "after": {"id": row_id, "ok": 1}}], written_ms=at_ms * 1000)
    assert (group.counts(), group.revisions()) == ({"all": (2, 0)}, {"forgotten": 1})


def test_a_record_with_no_id_is_rejected_and_an_unreadable_version_replaces_nothing():
    group = Group(structs.replace(BY_ID, ignore=("pending",)))
    outcomes = [(1, 1), (None, 1), (None, 0), (None, "pending"), (1, "?")]
    verdicts = group.count([{"id": id_, "at": START_MS, "outcome": each} for id_, each in outcomes])
    assert verdicts == [0, *[Reason.MISSING_ID] * 2, Reason.IGNORED, Reason.UNKNOWN_OUTCOME]
    assert group.counts() == {"all": (1, 0)}


def test_a_correction_leaves_a_stream_that_was_forgotten_and_began_again_as_it_is():
    settings = InputSettings(id=("id",), time="at", by=("lab",))
    group = Group(settings, shards=1, forget_after_ms=DAY_MS)
    for id_, day, lab in [(0, 0, "a"), (1, 2, "b"), (2, 4, "b"), (3, 5, "a"), (0, 5, "b")]:
        group.count([{"id": id_, "at": START_MS + day * DAY_MS, "lab": lab, "outcome": 1}])
    assert (group.counts()["all"], group.counts()["lab=a"]) == ((4, 0), (1, 0))


def test_a_version_leaves_just_the_streams_that_it_went_into_when_each_is_added():
    def result(id_, lab, outcome):
        return {"id": id_, "at": START_MS, "lab": lab, "outcome": outcome}

    group = Group(BY_ID)
    group.count([result(1, "a", 1), result(2, "a", 1)])
    group.restart_with(structs.replace(BY_ID, each=(("lab",),)))
    group.count([result(3, "a", 1), result(1, "a", 0)])
    assert group.counts() == {"all": (2, 1), "lab=a": (1, 1)}
    group.restore(0), group.restore(1)
    group.count([result(2, "b", 0), result(3, "b", 1)])
    assert group.counts() == {"all": (1, 2), "lab=a": (0, 1), "lab=b": (1, 1)}
    assert group.shards[0].ledger.each == {"lab": START_MS}


def test_running_totals_cannot_be_given_another_grouping_which_would_count_them_again():
    group, value = Group(CUMULATIVE), {"region": "a", "lab": "x", "at": START_MS, "pos": 1, "n": 9}
    group.count([value])
    group.restart_with(structs.replace(CUMULATIVE, each=(("lab",),)))
    with pytest.raises(ThetaError, match="--each was unset"):
        group.count([value])


def running_totals(chance, days):
    """With falls, dips, leaps and restarts."""
    records = []
    for region in histories.REGIONS[:2]:
        ones = zeros = chance.choice([0, 500])
        for day in range(days):
            ones, zeros = ones + chance.randint(0, 9), zeros + chance.randint(0, 30)
            luck = chance.randrange(25)
            if luck == 0:
                ones, zeros = chance.randrange(4), chance.randrange(4)
            elif luck == 1:
                ones = chance.randint(0, ones)
            scale = {2: 0, 3: 10}.get(luck, 1)
            counts = {"pos": ones * scale, "n": (ones + zeros) * scale}
            records.append({"region": region, "at": START_MS + day * DAY_MS} | counts)
    return records


@settings(max_examples=40)
@given(SEEDS, st.booleans())
def test_running_totals_give_the_same_steps_however_they_arrive(seed, is_in_order):
    chance = random.Random(seed)
    records, windows = running_totals(chance, 58), (parse_window("60d"),)
    whole, piecemeal = Group(CUMULATIVE, windows=windows), Group(CUMULATIVE, 3, windows=windows)
    whole.count(records)
    sent = [
        (each, 0, None)
        for each in (records if is_in_order else histories.scrambled(chance, records))
    ]
    interleave(chance, piecemeal, {0: sent} if is_in_order else on_partitions(chance, sent))

    def days(group):
        return {
            name: shard.streams.historian(0)(0, np.array([row])).counts.tolist()
            for shard in group.shards
            for row, name in enumerate(shard.streams.table.names)
        }

    assert piecemeal.counts() == whole.counts() and days(piecemeal) == days(whole)


def test_a_running_total_goes_on_from_its_last_value_however_much_is_forgotten():
    group = Group(CUMULATIVE, shards=1, remember_ms=DAY_MS)
    for day in range(1, 31):
        regions = ["north", "south"] if day in (1, 2, 30) else ["north"]
        at_ms = START_MS + day * DAY_MS
        group.count([{"region": each, "at": at_ms, "pos": day, "n": 10 * day} for each in regions])
    assert len(group.id_shards[0]) < 10
    assert group.counts() == {
        "all": (60, 540),
        "region=north": (30, 270),
        "region=south": (30, 270),
    }
