"""The rejects topic holds personal data no longer, and no larger, than it must."""

from kafka.record import MemoryRecords

from tests.recovery.scenario import Scenario
from tests.support import theta
from tests.support.kafka import set_settings, settings_of
from tests.support.raw import fetch_raw

HOUR_MS = 3_600_000


def longest_life_ms(scenario):
    settings = settings_of(scenario.servers, f"{scenario.group}.rejects")
    assert int(settings["retention.ms"]) > 0
    return int(settings["retention.ms"]) + int(settings["segment.ms"])


def test_copies_live_no_longer_than_the_input_keeps_records(broker):
    with Scenario(broker, partitions=1, retention_ms=HOUR_MS) as scenario:
        scenario.feed(60)
        scenario.run_to_end()
        scenario.await_exact()
        assert HOUR_MS / 2 < longest_life_ms(scenario) <= HOUR_MS

        # A start that names the wrong input must not cost the group its rejects.
        with Scenario(broker, partitions=1, retention_ms=1000) as other:
            other.run_to_end(f"-g{scenario.group}", exit_code=2)
        assert longest_life_ms(scenario) > HOUR_MS / 2

        set_settings(broker, scenario.topic, retention_ms=HOUR_MS // 6)
        scenario.run_to_end()
        assert longest_life_ms(scenario) <= HOUR_MS // 6


def test_copies_are_compressed(scenario):
    scenario.feed(2000)
    scenario.run_to_end()
    scenario.await_exact()
    stored = bytes(fetch_raw(scenario.servers, f"{scenario.group}.rejects"))
    batches = [each for each in MemoryRecords(stored) if not each.is_control_batch]
    assert {each.compression_type for each in batches} == {batches[0].CODEC_GZIP}


def test_positions_say_where_each_record_is_and_nothing_of_what_it_holds(scenario):
    producer = scenario.producer()
    for value in b'{"region": "a", "outcome": 1}', b"Ann, born 1970":
        producer.produce(scenario.topic, value, key=b"patient 7", headers={"ward": "4"})
    producer.flush()
    scenario.run_to_end("--reject-detail=positions")
    [reject] = scenario.read("rejects")
    assert (reject.key(), reject.value()) == (None, None)
    assert list(dict(reject.headers())) == ["topic", "partition", "offset", "reason"]
    assert dict(reject.headers())["offset"] == b"1"
    assert theta("reset", "-b", scenario.servers, "-g", scenario.group, "-y").returncode == 0
    assert scenario.read("rejects") == []
