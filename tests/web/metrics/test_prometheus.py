"""A real Prometheus and Alertmanager, on the shipped files, watching a real worker."""

import json
import re
import subprocess
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import NamedTuple
from urllib.parse import urlencode, urlsplit

import pytest
import yaml

from tests.support import Worker, free_port, wait_until
from tests.support.live_feed import live_feed
from tests.support.receiver import receiver
from tests.web.clients import get
from tests.web.live import ready

pytestmark = pytest.mark.xdist_group("prometheus")

DEPLOY = Path(__file__).parents[3] / "deploy"
DASHBOARD = json.loads((DEPLOY / "grafana/theta.json").read_text(encoding="utf-8"))
VARIABLES = {
    "$job": "theta",
    "$monitor": "live",
    "${grouping}": "theta_stream",
    "$window": "5m",
    "$stream": ".*",
    "$__rate_interval": "5m",
}
CAUSE = "<!channel>"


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


def alertmanager_config(folder, slack_url):
    """The shipped one with its example for Slack in use, and quicker."""
    text = (DEPLOY / "alertmanager/alertmanager.yml").read_text()
    config = yaml.safe_load(text.replace("\n    # ", "\n    "))
    config["templates"] = [str(DEPLOY / "alertmanager" / name) for name in config["templates"]]
    config["route"] |= {"group_wait": "1s", "group_interval": "1s"}
    (folder / "slack-url").write_text(slack_url)
    config["receivers"][1]["slack_configs"][0]["api_url_file"] = str(folder / "slack-url")
    return yaml.safe_dump(config)


class Stack(NamedTuple):
    prometheus: str
    slack: object
    thetas: dict
    restart_worker: object

    def messages(self, by_way_of_prometheus):
        """Alerts from --notify have the worker's own link, and the others the template's."""
        attachments = [each["attachments"][0] for each in self.slack.taken]
        return [
            each for each in attachments if (":9471/" in each["title_link"]) == by_way_of_prometheus
        ]


@pytest.fixture(scope="module")
def stack(program, broker, new_topic, tmp_path_factory):
    """During an incident that Prometheus was there to see."""
    programs = program("prometheus"), program("prometheus-alertmanager", "alertmanager")
    folder, topic = tmp_path_factory.mktemp("monitoring"), new_topic()
    with ExitStack() as running:
        slack = running.enter_context(receiver())
        (folder / "alertmanager.yml").write_text(alertmanager_config(folder, slack.url))
        alertmanager = running.enter_context(
            server(
                programs[1],
                f"--config.file={folder / 'alertmanager.yml'}",
                f"--storage.path={folder}",
                "--cluster.listen-address=",
            )
        )
        (folder / "theta.toml").write_text(
            f"""
            bootstrap-servers = "{broker}"
            notify = "alertmanager+{alertmanager}"
            [monitor.live]
            topic = "{topic}"
            group = "{topic}-group"
            by = "region"
            window = "5m"
            """
        )
        worker = running.enter_context(Worker("--config", folder / "theta.toml"))
        (folder / "config.yml").write_text(local_config(worker.url, alertmanager))
        prometheus = running.enter_context(
            server(
                programs[0],
                f"--config.file={folder / 'config.yml'}",
                f"--storage.tsdb.path={folder / 'data'}",
                "--rules.alert.resend-delay=1s",
            )
        )

        def restart_worker():
            assert worker.stop() == 0
            wait_until(lambda: not query(prometheus, "theta_info"))
            address = {"THETA_LISTEN": urlsplit(worker.url).netloc}
            running.enter_context(Worker("--config", folder / "theta.toml", env=address))
            wait_until(lambda: query(prometheus, "theta_open_incidents == 1"), 180)

        ready(worker)
        thetas = running.enter_context(live_feed(broker, topic, **{CAUSE: 0.1, "south": 0.1}))
        wait_until(lambda: query(prometheus, "sum(theta_observations_total) > 4000"))
        assert not query(prometheus, 'ALERTS{alertstate="firing"}')
        thetas[CAUSE] = 0.8
        wait_until(lambda: query(prometheus, 'ALERTS{alertname="ThetaIncident"}'))
        yield Stack(prometheus, slack, thetas, restart_worker)


def test_every_query_of_the_dashboard_returns_data(stack):
    targets = [target for panel in DASHBOARD["panels"] for target in panel["targets"]]
    expressions = [each["expr"] for each in targets + DASHBOARD["annotations"]["list"]]
    for variable in DASHBOARD["templating"]["list"]:
        if variable["type"] == "query":
            series, label = re.fullmatch(r"label_values\((.*), (\w+)\)", variable["query"]).groups()
            expressions.append(f'label_replace({series}, "found", "1", "{label}", ".+")')
            assert (
                "found" in wait_until(lambda: query(stack.prometheus, expressions[-1]))[0]["metric"]
            )
    with suppress(AssertionError):
        wait_until(lambda: all(query(stack.prometheus, each) for each in expressions), every_s=0.5)
    assert [each for each in expressions if not query(stack.prometheus, each)] == []


def test_every_metric_that_the_rules_name_exists(stack):
    rules = yaml.safe_load((DEPLOY / "prometheus/rules.yml").read_text(encoding="utf-8"))
    text = " ".join(rule["expr"] for group in rules["groups"] for rule in group["rules"])
    names = set(re.findall(r'(?<!")\b(?:\w+:)?theta_[\w:]+', text))
    assert len(names) > 5
    assert [name for name in names if not query(stack.prometheus, name)] == []


def test_one_message_names_the_cause_and_one_follows_the_recovery(stack):
    """By both ways to Alertmanager. Last, since it ends the incident that the others look at."""
    ways = True, False
    wait_until(lambda: all(stack.messages(way) for way in ways))
    stack.restart_worker()
    # Long enough for Alertmanager to have spoken again, had the restart made it.
    wait_until(lambda: query(stack.prometheus, "count_over_time(theta_open_incidents[6s]) >= 5"))
    for way in ways:
        [firing] = stack.messages(way)
        assert firing["title"] == "Firing: ThetaIncident in live"
        said = r"live: region=&lt;!channel&gt; went from \S+% to \S+% of \S+ at .* of the excess"
        assert re.fullmatch(said, firing["text"])
        assert "?monitor=live#incident=" in firing["title_link"]
    stack.thetas[CAUSE] = 0.1
    wait_until(lambda: all(len(stack.messages(way)) > 1 for way in ways), 120)
    [_, by_rule], [_, direct] = (stack.messages(way) for way in ways)
    assert by_rule["title"] == direct["title"] == "Resolved: ThetaIncident in live"
    assert by_rule["text"].startswith("Over now. It was: live: region=")
    assert direct["text"].startswith("live: region=&lt;!channel&gt; is back at")
    assert "<!channel>" not in json.dumps(stack.slack.taken)
