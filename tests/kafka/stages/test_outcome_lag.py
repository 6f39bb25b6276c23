import json

from tests.engine.test_outcome_lag import SHIFT_MS, arrivals
from tests.kafka.stages.test_event_time import committed_alerts
from tests.kafka.stages.ungrouped import Ungrouped
from tests.support import wait_until
from worker.output.results import rfc3339


def test_a_backlog_with_late_positives_raises_only_its_true_shift(broker):
    times_ms, ones = arrivals((0.01, 4), later_theta=0.15)
    records = [
        json.dumps({"time": time_ms, "outcome": one})
        for time_ms, one in zip(times_ms.tolist(), ones.tolist(), strict=True)
    ]
    with Ungrouped(broker, partitions=1) as scenario:
        scenario.start_ready("--time=time", "--outcome=outcome")
        producer = scenario.producer()
        for first in range(0, len(records), 32_000):
            for record in records[first : first + 32_000]:
                producer.produce(scenario.topic, record)
            assert producer.flush(60) == 0
            sent = min(first + 32_000, len(records))
            wait_until(lambda sent=sent: sum(scenario.published().get("all", ())) == sent, 90, 0.3)
        [alert] = wait_until(lambda: committed_alerts(broker, scenario.group))
    assert alert["direction"] == "up" and alert["time"] > rfc3339(SHIFT_MS)
