import json
import os
import re
import signal
import subprocess
import urllib.request

import pytest

from tests.support import theta
from tests.support.processes import THETA

SHIFT = "shift up in region=north"
INCIDENT = "incident open: region=north went from"


def sent_and_counted(log):
    counts = re.search(r"([\d,]+) observations were sent, and ([\d,]+) counted", log)
    return [int(count.replace(",", "")) for count in counts.groups()]


@pytest.mark.usefixtures("kafka_classpath")
def test_on_a_real_broker_the_shift_is_shown_and_ctrl_c_leaves_nothing(tmp_path):
    environment = os.environ | {"TMPDIR": str(tmp_path), "DOCKER_HOST": f"unix://{tmp_path}/none"}
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "encoding": "utf-8"}
    with subprocess.Popen([*THETA, "demo"], env=environment, process_group=0, **pipes) as demo:
        try:
            opening = ""
            while not (url := re.search(r"http://\S+", opening)):
                opening += (line := demo.stderr.readline())
                assert line, opening
            assert "Kafka is at 127.0.0.1:" in opening and "Traceback" not in opening, opening
            assert any(INCIDENT in line for line in demo.stdout)
            with urllib.request.urlopen(f"{url[0]}/api/alerts", timeout=10) as page:
                assert "region=north" in json.dumps(json.load(page))
            os.killpg(demo.pid, signal.SIGINT)  # As a terminal does.
            _, log = demo.communicate(timeout=60)
        finally:
            demo.kill()
    sent, counted = sent_and_counted(log)
    assert sent == counted > 30_000
    assert (demo.returncode, log.count("\n")) == (0, 1), log
    assert not list(tmp_path.iterdir())


def test_with_no_broker_to_be_had_it_says_so_and_shows_the_same_shift(tmp_path):
    nothing = {"PATH": tmp_path, "JAVA_HOME": "", "DOCKER_HOST": f"unix://{tmp_path}/none"}
    result = theta("demo", "--seconds", 16, env=nothing)
    assert result.returncode == 0 and "Traceback" not in result.stderr, result.stderr
    assert re.search("in this process instead.*Docker.*Java is not installed\n", result.stderr)
    assert re.findall(r"shift \w+ in region=\w+", result.stdout) == [SHIFT]
    assert result.stdout.count("incident open") == result.stdout.count(INCIDENT) == 1
    assert re.search(r"region=coast 0\.(19|20)\d\d ", result.stdout)
    assert sent_and_counted(result.stderr) == [48_000, 48_000]
