"""A patch whose target has been renamed stops the worker, where it would have done nothing."""

import subprocess
import sys

import pytest


@pytest.mark.parametrize(
    ("module", "target"),
    [
        ("record", "default_records.calc_crc32c"),
        ("protocol", "parser.KafkaBytes"),
        ("net.transport", "KafkaTCPTransport._sock_recv"),
        ("net.manager", "KafkaConnectionManager._build_transport"),
        ("net.connection", "KafkaConnection._maybe_throttle"),
        ("consumer.fetcher", "Fetcher._handle_fetch_response"),
    ],
)
def test_a_missing_target_is_named_at_the_start(broker, module, target):
    owner = target.partition(".")[0]
    program = f"from kafka.{module} import {owner}; del {target}; import worker.__main__"
    command = [sys.executable, "-c", program, "status", "-b", broker, "-g", "none"]
    ended = subprocess.run(command, capture_output=True, text=True, timeout=120)
    assert ended.returncode == 1 and "Traceback" not in ended.stderr
    assert f"{target}, which Theta relies on" in ended.stderr
