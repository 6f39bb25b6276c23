"""Snapshots. golden/ has what each format's code stored and reported of it: never edit that."""

import json
from pathlib import Path

import msgspec
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.shards.driving import START_MS, Topic, steps, tallies_of, with_a_shift
from worker.config.time.durations import DAY_MS, MINUTE_MS
from worker.engine.estimates import Shift
from worker.errors import ThetaError
from worker.output import results
from worker.storage import array_checks, snapshots
from worker.storage.envelope import seal
from worker.storage.structures import FORMAT, ChunkHeader, Description

GOLDEN = Path(__file__).with_name("golden")
STATES = sorted(str(head.parent.relative_to(GOLDEN)) for head in GOLDEN.glob("*/*/head"))


def opened(name):
    head = snapshots.decode_head((GOLDEN / name / "head").read_bytes())
    chunks = [(GOLDEN / name / f"snapshot-{i}").read_bytes() for i in range(head.snapshot.chunks)]
    return snapshots.decode_snapshot(head.snapshot, chunks, 0, 1)


def published(shard):
    return results.estimate_objects(shard.streams.estimates())


def part_of(found, expected):
    """What `found` has under the keys of `expected`, since later releases add others."""
    if not isinstance(expected, dict):
        return found
    return {key: part_of(found[key], inner) for key, inner in expected.items()}


def test_every_format_has_golden_states():
    assert {name.split("/")[0] for name in STATES} == {str(n) for n in range(1, FORMAT + 1)}


@pytest.mark.parametrize("name", STATES)
def test_a_golden_state_opens_whole(name):
    shard, expected = opened(name), json.loads((GOLDEN / name / "expected.json").read_text())
    found = {
        "streams": {each["stream"]: each for each in published(shard)},
        "alert_ids": [results.alert_object(alert)["id"] for alert in shard.recent_alerts],
        "next_offsets": {str(key): value for key, value in shard.ledger.next_offsets.items()},
        "open_ticks": len(shard.streams.open),
        "future_ticks": len(shard.streams.future),
    }
    assert part_of(found, expected) == expected and expected["alert_ids"]
    again = snapshots.decode_snapshot(*snapshots.encode_snapshot(shard, 0, 0), 0, 1)
    assert published(again) == published(shard)


@pytest.mark.parametrize("name", [name for name in STATES if not name.endswith("plain")])
def test_a_golden_state_goes_on_in_silence_and_then_finds_a_shift(name):
    streams, every_ms = opened(name).streams, 20 * MINUTE_MS
    start_ms = streams.clock_ms + every_ms
    rows = steps(start_ms, [0.5] * 230, every_ms=every_ms, seed=3)
    rows += steps(start_ms, [0.02] * 200 + [0.2] * 30, every_ms=every_ms, stream="lab=b", seed=4)
    alerts = streams.advance(tallies_of(rows), rows[-1][1])
    assert [(type(each), each.stream, each.direction) for each in alerts] == [
        (Shift, "lab=b", "up")
    ]
    assert alerts[0].time_ms >= start_ms + 200 * every_ms


@given(st.integers(0, 30))
def test_a_shard_carries_on_from_a_snapshot_taken_at_any_point(cut):
    topic = Topic(partitions=2, above=0.12, season="1d")
    rows = with_a_shift(every_ms=MINUTE_MS)
    for start in range(0, len(rows), 5):
        late = [("all", rows[start][1] - 30 * MINUTE_MS, 1, 9)]
        topic.commit(rows[start : start + 5] + late, start % 2)
    shard = Topic(partitions=2, above=0.12, season="1d").shard
    alerts = [alert for block in topic.blocks[:cut] for alert in shard.merge(block).alerts]
    shard = snapshots.decode_snapshot(*snapshots.encode_snapshot(shard, 0, cut), 0, 1)
    alerts += [alert for block in topic.blocks[cut:] for alert in shard.merge(block).alerts]
    assert alerts == topic.alerts != [] and published(shard) == published(topic.shard)


@pytest.fixture
def shard():
    topic = Topic()
    topic.commit([*with_a_shift(), ("lab=b", START_MS + DAY_MS, 1, 0)])
    return topic.shard


def test_a_snapshot_with_a_chunk_missing_or_replaced_is_not_used(shard):
    snapshot, chunks = snapshots.encode_snapshot(shard, 0, 0)
    _, newer = snapshots.encode_snapshot(shard, 50, 0)
    assert snapshots.decode_snapshot(snapshot, chunks[:-1], 0, 1) is None
    assert snapshots.decode_snapshot(snapshot, [*chunks[:-1], newer[-1]], 0, 1) is None


@pytest.mark.parametrize(
    ("column", "change", "complaint"),
    [
        ("shift_detector", lambda rows: rows[:, :-8].copy(), "its array shift_detector is"),
        ("totals", lambda rows: rows.astype(np.int32), "its array totals is int32"),
        ("thresholds", lambda rows: rows[:1], "its array thresholds is"),
        ("open", lambda rows: rows + np.array([9, 0, 0, 0]), "a tick has no stream"),
        ("window/3600000", None, "differ in window/3600000"),
    ],
)
def test_arrays_that_kernels_would_overrun_are_refused(
    shard, monkeypatch, column, change, complaint
):
    stored = snapshots._arrays_of(shard)
    stored |= {column: change(stored.pop(column))} if change else {}
    if change is None:
        del stored[column]
    with monkeypatch.context() as patch:
        patch.setattr(snapshots, "_arrays_of", lambda _: stored)
        encoded = snapshots.encode_snapshot(shard, 0, 0)
    with pytest.raises(ThetaError, match=complaint):
        snapshots.decode_snapshot(*encoded, 0, 1)


def test_a_newer_version_of_an_array_is_refused(shard, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setitem(array_checks._VERSIONS, "totals", 99)
        encoded = snapshots.encode_snapshot(shard, 0, 0)
    with pytest.raises(ThetaError, match=r"version 99 of the array 'totals'.*upgrade"):
        snapshots.require_known(*encoded)
    with pytest.raises(ThetaError, match="version 99"):
        snapshots.decode_snapshot(*encoded, 0, 1)


def test_an_unknown_field_in_a_snapshot_is_refused(shard):
    snapshot, _ = snapshots.encode_snapshot(shard, 0, 0)
    part = msgspec.msgpack.encode({"novelty": 1, **dict.fromkeys(Description.__struct_fields__)})
    snapshot = msgspec.structs.replace(snapshot, part_bytes=(len(part),))
    with pytest.raises(ThetaError, match=r"field `novelty`.*upgrade"):
        snapshots.require_known(snapshot, [seal(ChunkHeader(0, 0), part)])
