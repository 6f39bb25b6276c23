import pytest

from tests.support import theta
from worker.config.monitor import Monitor
from worker.config.options import options_of
from worker.config.watch_settings import WatchSettings
from worker.errors import UsageError


@pytest.mark.parametrize(
    ("arguments", "name"),
    [
        ("run -t a --topic b", "--topic"),
        ("run -t a --above 0.1 --above=0.2", "--above"),
        ("run -t a -b x:1 -b y:1", "--bootstrap-servers"),
        ("analyze - --outcome a --outcome b", "--outcome"),
        ("analyze - --time a --time b", "--time"),
        ("analyze - --time a --every 1d --every 1w", "--every"),
        ("infer --theta 0.1 --theta 0.2", "--theta"),
    ],
)
def test_an_option_that_takes_one_value_is_refused_twice(arguments, name):
    ended = theta(*arguments.split(), input="a,b,n\n1,0,1\n")
    assert ended.returncode == 2 and f"{name} takes one value" in ended.stderr


def test_the_command_line_has_every_setting_of_a_monitor():
    shown = theta("run", "--help").stdout
    assert [each.name for each in options_of(Monitor) if f"--{each.name}" not in shown] == []


def test_a_variable_for_one_value_is_not_split():
    ended = theta("analyze", "-", "--json", input="a b\n1\n", env={"THETA_OUTCOME": "a b"})
    assert '"n1":1' in ended.stdout


@pytest.mark.parametrize(
    "wrong", [{"above": 1.0}, {"max_streams": 0}, {"interval_method": "wald"}, {"dispersion": 0.5}]
)
def test_settings_made_in_python_meet_the_same_checks(wrong):
    with pytest.raises(UsageError):
        WatchSettings(**wrong)
