"""The config file, through the commands that take it."""

import json
import os

import pytest
from click.testing import CliRunner
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from worker.cli.commands import run
from worker.cli.main import theta
from worker.config.monitor import Monitor
from worker.config.options import options_of
from worker.errors import UsageError

TWO = """
bootstrap-servers = ["one:9092", "two:9092"]
topic = "requests"
window = ["5m", "1h"]
notify = "slack+${SLACK_URL}"

[monitor.errors]
outcome = "status"
one = "500..599"
zero = "*"
by = ["service"]
above = 0.05

[monitor.slow]
outcome = "ms"
one = ">300"
zero = "*"
where = { status = [200, 404] }
window = "1d"
notify = []
max-metric-streams = 7
"""
ROWS = "service,status,ms\ncart,200,400\ncart,503,900\nsearch,404,20\nsearch,200,30\n"


@pytest.fixture
def call(tmp_path, monkeypatch):
    """`call(toml, *arguments)` gives the output. Files are named as from their own folder."""
    monkeypatch.chdir(tmp_path)
    for name in [name for name in os.environ if name.startswith("THETA_")]:
        monkeypatch.delenv(name)

    def call(toml, command, *arguments, **env):
        (tmp_path / "theta.toml").write_bytes(toml.encode() if isinstance(toml, str) else toml)
        arguments = [command, "--config", "theta.toml", *arguments]
        ended = CliRunner().invoke(theta, arguments, env=env, catch_exceptions=False)
        assert ended.exit_code == 0, ended.output
        return ended.stdout

    return call


@pytest.fixture
def requests(call, monkeypatch):
    """What `theta run` would start, by monitor."""

    def requests(toml, *arguments, **env):
        started = []
        monkeypatch.setattr(run.command, "_together", started.extend)
        call(toml, "run", *arguments, **env)
        return {each.name: each for each in started}

    return requests


def test_a_monitor_has_the_shared_options_under_its_own(requests):
    errors, slow = requests(TWO, SLACK_URL="https://hooks.invalid/a\n").values()
    assert (errors.monitor.group, slow.monitor.group) == ("theta.errors", "theta.slow")
    assert errors.connection.servers == slow.connection.servers == "one:9092,two:9092"
    windows = [[w.name for w in each.monitor.watch_settings.windows] for each in (errors, slow)]
    assert windows == [["5m", "1h"], ["1d"]]
    assert (errors.monitor.watch_settings.above, slow.monitor.watch_settings.above) == (0.05, None)
    assert (errors.max_metric_streams, slow.max_metric_streams) == (1000, 7)
    [receiver] = errors.monitor.notify_settings.receivers
    assert (receiver.kind, receiver.url) == ("slack", "https://hooks.invalid/a")
    assert slow.monitor.notify_settings.receivers == ()


def test_the_command_line_wins_over_a_variable_and_that_over_the_file(requests):
    toml = 'topic = "file"\ngroup = "file"\noutcome = "file"\nnotify = "${NOT_SET}"'
    given = "-t", "line", "--notify", "http://a.invalid"
    monitor = requests(toml, *given, THETA_TOPIC="variable", THETA_GROUP="variable")[""].monitor
    found = monitor.topic, monitor.group, monitor.input_settings.outcome
    assert found == ("line", "variable", "file")


def test_a_file_with_no_tables_is_the_same_monitor_as_its_command_line(requests):
    toml = 'topic = "t"\nby = ["a", "b"]\ntime = ["day", "hour"]\nexit-at-end = true\nshards = 2'
    line = "-t", "t", "--by", "a,b", "--time", "day,hour", "-e", "--shards", "2"
    assert requests(toml)[""].monitor == requests("", *line)[""].monitor


def test_every_setting_of_a_monitor_is_a_key(requests):
    toml = "".join(f"{each.name} = []\n" for each in options_of(Monitor) if each.metavar)
    assert requests(toml, "-t", "t")[""].monitor == Monitor(topic="t")


@pytest.mark.parametrize("saved", ["\ufefftopic = 't'\r\n\r\n", "# θ\n\ttopic='t'"])
def test_a_file_as_editors_save_it(requests, saved):
    assert requests(saved)[""].monitor.topic == "t"


def test_numbers_stay_as_written_and_a_dollar_can_be_text(requests):
    toml = 'topic = "t"\none = [0.10000000000000000001, true]\nzero = ["$${x}", "$5"]'
    settings = requests(toml)[""].monitor.input_settings
    assert (settings.one, settings.zero) == (("0.10000000000000000001", "true"), ("$5", "${x}"))


def test_a_path_is_found_from_the_files_own_folder(requests, tmp_path):
    (tmp_path / "etc").mkdir()
    (tmp_path / "etc/client.properties").write_text("bootstrap.servers=there:1\n")
    toml = 'topic = "t"\nproperties-file = "client.properties"\n[property]\nclient.id = "mine"'
    (tmp_path / "etc/theta.toml").write_text(toml)
    context = run.command.make_context("run", ["--config", "etc/theta.toml"])
    with context:
        connection = run.command.callback(**context.params).connection
    assert (connection.servers, connection.config("admin")["client_id"]) == ("there:1", "mine")


@pytest.mark.parametrize(
    ("toml", "complaint"),
    [
        ("windows = '1h'", "theta.toml: windows is not an option; the nearest is window"),
        ("[monitor.a]\nmax_streams = 1", "monitor.a.max_streams is not an .* is max-streams"),
        ("[monitors.a]", "monitors is not an option; the nearest is monitor"),
        ("[[monitor]]", r"with a name: \[monitor.NAME\]"),
        ("[monitor]\ntopic = 't'", "monitor.topic must be a table"),
        ("[monitor.'a.b']", "'a.b' cannot name a monitor"),
        ("[monitor.a]\nlisten = ':1'", "monitor.a.listen is for the whole process"),
        ("listen = 'here'", "theta.toml: listen: 'here' is not HOST:PORT"),
        ("[monitor.a]\nabove = 5", "theta.toml: monitor.a.above: '5' is not a share"),
        ("above = [0.1, 0.2]", "theta.toml: above: this takes one value"),
        ("by = { a = 1 }", "theta.toml: by: this takes a value, not a table"),
        ("by = [['a']]", "theta.toml: by: a list may hold only"),
        ("exit-at-end = 'perhaps'", "theta.toml: exit-at-end: "),
        ("[monitor.a]\ntopic = 't'\none = 'x'", "theta.toml: monitor.a: give --one and --zero"),
        ("[monitor.a]", "theta.toml: monitor.a: name the topic"),
        ("topic = '${NOT_SET}'", "theta.toml: topic: the environment variable NOT_SET is not set"),
        ("topic = '${a b}'", r"write a variable as \$\{NAME\}"),
        ("window = 5m", "theta.toml is not valid TOML: .*line 1.*needs quotes"),
        ("topic = 't'".encode("utf-16"), "theta.toml is not UTF-8"),
        ("by = " + "[" * 5000, "nested too deep"),
        ("#" * (2 << 20), "larger than the limit"),
    ],
    ids=lambda value: ascii(value)[:30],
)
def test_a_mistake_names_its_file_and_key(requests, toml, complaint):
    with pytest.raises(UsageError, match=complaint):
        requests(toml)


@pytest.mark.parametrize("url", ["s3cret", "https://s3cret:x/", "teams+https://s3cret"])
def test_a_wrong_receiver_is_not_quoted(requests, url):
    with pytest.raises(UsageError, match=r"theta\.toml: notify: a receiver is") as refusal:
        requests("topic = 't'\nnotify = '${URL}'", URL=url)
    assert "s3cret" not in str(refusal.value)


def test_a_url_without_its_option_is_not_quoted(call):
    with pytest.raises(
        UsageError, match=r"^each URL needs its own option before it, such as --notify$"
    ):
        call("", "notify", "https://s3cret.invalid")


def test_a_monitor_is_chosen_by_name(requests):
    assert list(requests(TWO, "--monitor", "slow")) == ["slow"]
    with pytest.raises(UsageError, match="no monitor 'eror'; the nearest is errors"):
        requests(TWO, "--monitor", "eror")


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("errors", {"all": (1, 3), "service=cart": (1, 1), "service=search": (0, 2)}),
        ("slow", {"all": (1, 2)}),
    ],
)
def test_the_same_file_drives_analyze_without_its_secrets(call, tmp_path, name, expected):
    (tmp_path / "rows.csv").write_text(ROWS)
    lines = call(TWO, "analyze", "rows.csv", "--json", "--monitor", name).splitlines()
    estimates = [each for each in map(json.loads, lines) if each["type"] == "estimate"]
    assert {each["stream"]: (each["n1"], each["n0"]) for each in estimates} == expected


@pytest.mark.parametrize("command", [("analyze", "rows.csv"), ("reset", "--yes")])
def test_a_command_for_one_monitor_does_not_guess_which(call, command):
    with pytest.raises(UsageError, match="choose it with --monitor: errors, slow"):
        call(TWO, *command)


VALUES = st.recursive(
    st.sampled_from(["1", "-1", "0.5", "inf", "nan", "true", "2026-03-01", "18:00:00", "1e999"])
    | st.text("a1${}=,:/~.%>+ \0", max_size=6).map(json.dumps),
    lambda inner: (
        st.lists(inner, max_size=2).map(lambda items: f"[{', '.join(items)}]")
        | inner.map(lambda value: f"{{ a = {value} }}")
    ),
    max_leaves=3,
)
KEYS = [max(each.opts, key=len)[2:] for each in run.command.params]


@settings(max_examples=300, suppress_health_check=list(HealthCheck))
@given(st.sampled_from(KEYS), VALUES, st.sampled_from(["", "[monitor.a]\n"]))
def test_any_value_of_any_key_is_taken_or_refused_with_the_files_name(requests, key, value, table):
    try:
        requests(f"{table}{key} = {value}", "-t", "t")
    except UsageError as error:
        assert "theta.toml" in str(error)
