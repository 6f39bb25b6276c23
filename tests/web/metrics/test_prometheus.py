"""A real Prometheus and Alertmanager, on the shipped files, watching a real worker."""

import json
import re
import subprocess
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from urllib.parse import urlencode, urlsplit

import pytest
import yaml

from tests.support import free_port, wait_until
from tests.web.clients import get
from tests.web.live import Topic, ready

pytestmark = pytest.mark.xdist_group("prometheus")

DEPLOY = Path(__file__).parents[3] / "deploy"
DASHBOARD = json.loads((DEPLOY / "grafana/theta.json").read_text(encoding="utf-8"))
VARIABLES = {"$job": "theta", "$window": "5m", "$stream": ".*", "$__rate_interval": "5m"}


@contextmanager
def server(*command):
    url = f"http://127.0.0.1:{free_port()}"

    def answers():
        with suppress(OSError):
            return get(f"{url}/-/ready")[0] == 200

    listen = f"--web.listen-address={urlsplit(url).netloc}"
    with subprocess.Popen([*command, listen, "--log.level=warn"]) as process:
        try:
            wait_until(answers)
            yield url
        finally:
            process.kill()


def local_config(worker_url, alertmanager_url):
    """The shipped one, with Compose's host names replaced, and quicker."""
    config = yaml.safe_load((DEPLOY / "prometheus/prometheus.yml").read_text())
    config["global"] = {"scrape_interval": "1s", "evaluation_interval": "1s"}
    config["rule_files"] = [str(DEPLOY / "prometheus" / name) for name in config["rule_files"]]
    [alertmanager], [monitor] = config["alerting"]["alertmanagers"], config["scrape_configs"]
    del monitor["dns_sd_configs"]
    for owner, url in ((alertmanager, alertmanager_url), (monitor, worker_url)):
        owner["static_configs"] = [{"targets": [urlsplit(url).netloc]}]
    return yaml.safe_dump(config)


def query(prometheus, expression):
    for name, value in VARIABLES.items():
        expression = expression.replace(name, value)
    answer = json.loads(get(f"{prometheus}/api/v1/query?{urlencode({'query': expression})}")[2])
    assert answer["status"] == "success", answer
    return [each for each in answer["data"]["result"] if each["value"][1] != "NaN"]


@pytest.fixture(scope="module")
def stack(program, broker, new_topic, tmp_path_factory):
    """Prometheus's and Alertmanager's URLs, after a shift that Prometheus was there to see."""
    programs = program("prometheus"), program("prometheus-alertmanager", "alertmanager")
    folder, topic = tmp_path_factory.mktemp("monitoring"), Topic(broker, new_topic())
    topic.send_steady("north")
    with ExitStack() as running:
        worker = running.enter_context(topic.worker("--above", "0.2"))
        alertmanager = running.enter_context(
            server(
                programs[1],
                f"--config.file={DEPLOY / 'alertmanager/alertmanager.yml'}",
                f"--storage.path={folder}",
                "--cluster.listen-address=",
            )
        )
        (folder / "config.yml").write_text(local_config(worker.url, alertmanager))
        prometheus = running.enter_context(
            server(
                programs[0],
                f"--config.file={folder / 'config.yml'}",
                f"--storage.tsdb.path={folder / 'data'}",
            )
        )
        ready(worker)
        wait_until(lambda: query(prometheus, "stream:theta_last_shift_timestamp_seconds:max"))
        wait_until(lambda: query(prometheus, 'theta_stream_estimate{region="north"} == 0.1'))
        assert not query(prometheus, 'ALERTS{alertstate="firing"}')
        topic.send_shifted("north")
        yield prometheus, alertmanager


def test_a_shift_and_a_threshold_reach_alertmanager(stack):
    def received():
        alerts = json.loads(get(f"{stack[1]}/api/v2/alerts")[2])
        return {
            (alert["annotations"]["summary"], alert["receivers"][0]["name"]) for alert in alerts
        }

    expected = {
        ("θ shifted up in region=north", "warnings"),
        ("θ shifted up in all", "warnings"),
        ("θ is above its threshold in region=north", "pages"),
        ("θ is above its threshold in all", "pages"),
    }
    wait_until(lambda: len(received()) >= len(expected), 90, every_s=0.5)
    assert received() == expected


def test_every_query_of_the_dashboard_returns_data(stack):
    targets = [target for panel in DASHBOARD["panels"] for target in panel["targets"]]
    expressions = [each["expr"] for each in targets + DASHBOARD["annotations"]["list"]]
    for variable in DASHBOARD["templating"]["list"]:
        if variable["type"] == "query":
            series, label = re.fullmatch(r"label_values\((.*), (\w+)\)", variable["query"]).groups()
            expressions.append(f'label_replace({series}, "found", "1", "{label}", ".+")')
            assert "found" in wait_until(lambda: query(stack[0], expressions[-1]))[0]["metric"]
    with suppress(AssertionError):
        wait_until(lambda: all(query(stack[0], each) for each in expressions), every_s=0.5)
    assert [each for each in expressions if not query(stack[0], each)] == []


def test_every_metric_that_the_rules_name_exists(stack):
    rules = yaml.safe_load((DEPLOY / "prometheus/rules.yml").read_text(encoding="utf-8"))
    text = " ".join(rule["expr"] for group in rules["groups"] for rule in group["rules"])
    names = set(re.findall(r'(?<!")\b(?:\w+:)?theta_[\w:]+', text))
    assert len(names) > 5
    assert [name for name in names if not query(stack[0], name)] == []
