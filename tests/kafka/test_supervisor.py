"""Several monitors in one real worker."""

import json

from tests.support import Worker, create_topic, produce, theta, wait_until
from tests.web.clients import ask, get
from tests.web.live import ready

FILE = """
bootstrap-servers = "{broker}"
topic = "{topic}"
zero = "*"

[monitor.errors-{topic}]
outcome = "status"
one = ">=500"

[monitor.slow-{topic}]
outcome = "ms"
one = ">300"

[monitor.late-{topic}]
topic = "{topic}-late"
one = "1"
"""


def test_a_monitor_that_fails_disturbs_no_other_and_is_started_again(broker, new_topic, tmp_path):
    topic, config = new_topic(), tmp_path / "theta.toml"
    errors, slow, late = (f"{name}-{topic}" for name in ("errors", "slow", "late"))
    config.write_text(FILE.format(broker=broker, topic=topic))
    requests = [(200, 20), (200, 400), (503, 900), (404, 301)]
    produce(broker, topic, (json.dumps({"status": status, "ms": ms}) for status, ms in requests))

    def counts(monitor):
        found = ask(worker.url, "stream", monitor=monitor)
        return found.get("n1"), found.get("n0")

    with Worker("--config", config) as worker:
        worker.wait_for_log(f"monitor {late}: stopped: topic {topic}-late does not exist")
        ready(worker)
        wait_until(lambda: (counts(errors), counts(slow)) == ((1, 3), (3, 1)))
        assert get(f"{worker.url}/readyz?monitor={late}")[0] == 503
        produce(broker, create_topic(broker, name=f"{topic}-late"), ["1", "1", "0"])
        wait_until(lambda: counts(late) == (2, 1), 120)
        wait_until(lambda: get(f"{worker.url}/readyz")[2] == "ok\n")
        assert worker.stop() == 0
        assert worker.log.count(f"monitor {errors}: ready") == 1

    lines = map(json.loads, theta("status", "--config", config, "--json").stdout.splitlines())
    assert [each["n1"] for each in lines if each["type"] == "estimate"] == [1, 3, 2]
    forgotten = theta("reset", "--config", config, "--monitor", slow, "--yes")
    assert f"Group theta.{slow} is forgotten" in forgotten.stderr
    status = theta("status", "--config", config)
    assert status.returncode and f"theta.{slow}" in status.stderr
    assert status.stdout.startswith(f"Monitor {errors}\n")
    assert "0.6667" in status.stdout.partition(f"Monitor {late}\n")[2]


def test_the_process_ends_once_every_monitor_has_failed(broker, tmp_path):
    config = tmp_path / "theta.toml"
    config.write_text(f'bootstrap-servers = "{broker}"\ntopic = "none"\n[monitor.a]\n[monitor.b]')
    ended = theta("run", "--config", config, "--listen", "127.0.0.1:0")
    assert ended.returncode == 2 and "theta: monitor a: topic none does not exist" in ended.stderr
    ended = theta("run", "--config", config, "--group", "g")
    assert ended.returncode == 2 and "monitors a and b both have the group g" in ended.stderr
