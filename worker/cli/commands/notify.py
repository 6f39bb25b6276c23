"""`theta notify`."""

from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

import click

from worker.cli.configurable import Configurable
from worker.cli.options import Parsed, monitor_name, option, settings_options
from worker.config.notify_settings import NotifySettings
from worker.config.time.durations import SECOND_MS, parse_length_ms
from worker.errors import ThetaError, UsageError


class _Request(NamedTuple):
    monitor: str
    group: str
    topic: str
    settings: NotifySettings
    lasting_ms: int


@click.command("notify")
@settings_options("settings", NotifySettings)
@option("-t", "--topic", default="test", metavar="TOPIC", help="To name in the message.")
@option("-g", "--group", metavar="GROUP", help="To name in the message.")
@click.option(
    "--resolve-after",
    type=Parsed("length", parse_length_ms),
    default="0",
    help="How long the incident stays open. A pager or Alertmanager may need a minute to react.",
)
def _request(
    settings: NotifySettings, topic: str, group: str | None, resolve_after: int
) -> _Request:
    """Send a test incident, and its resolution, to each receiver. It needs no broker."""
    return _Request(monitor_name(), group or f"theta.{topic}", topic, settings, resolve_after)


def _send_all(requests: list[_Request]) -> None:
    from worker.notify.messages import Source
    from worker.notify.trial import send_test

    tests = {}
    with ThreadPoolExecutor() as pool:
        for monitor, group, topic, settings, lasting_ms in requests:
            source = Source(group, topic, monitor, settings.public_url or "http://127.0.0.1:9471")
            for name, receiver in settings.named_receivers.items():
                test = pool.submit(send_test, receiver, source, lasting_ms / SECOND_MS)
                tests[f"{monitor}: {name}" if monitor else name] = test
    if not tests:
        raise UsageError("name a receiver with --notify URL, or a file that has one with --config")
    outcomes = {name: test.result() for name, test in tests.items()}
    for name, outcome in outcomes.items():
        click.echo(f"{name} {outcome.reason or 'took the test incident and its resolution'}")
    if failures := sum(outcome.result != "delivered" for outcome in outcomes.values()):
        raise ThetaError(f"the test failed for {failures} of {len(outcomes)} receivers")


command = Configurable(_request, together=_send_all)
