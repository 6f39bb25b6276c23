"""From records to a webhook, through workers that are killed while the receiver is down."""

import json
import time
from contextlib import ExitStack

from tests.support import Worker, read_committed, wait_until
from tests.support.live_feed import live_feed
from tests.support.receiver import SECRET, receiver
from tests.web.clients import ask, get, scrape
from tests.web.live import ready

OUTAGE_S = 60


def test_every_opening_and_resolution_arrives_in_order(broker, new_topic):
    topic = new_topic(2)

    def written():
        records = read_committed(broker, f"theta.{topic}.incidents")
        return [json.loads(record.value()) for record in records]

    def await_record(state, region):
        def is_it(record):
            return (record["state"], record["cause"]["stream"]) == (state, f"region={region}")

        wait_until(lambda: any(map(is_it, written())), 120, every_s=0.5)

    with ExitStack() as stack:
        webhook = stack.enter_context(receiver())
        options = "-b", broker, "-t", topic, "--by", "region", "--log-level", "debug"
        first, second = (
            stack.enter_context(Worker(*options, env={"THETA_NOTIFY": webhook.url})) for _ in "12"
        )
        ready(first), ready(second)
        thetas = stack.enter_context(live_feed(broker, topic, north=0.1, south=0.1, east=0.1))
        wait_until(lambda: (ask(first.url, "status")["observations"] or 0) > 5000)
        thetas["north"] = 0.8
        assert wait_until(lambda: webhook.taken)[0]["cause"]["stream"] == "region=north"

        webhook.status, thetas["north"] = 503, 0.1
        down_at_s = time.monotonic()
        await_record("resolved", "north")
        [sender] = wait_until(lambda: [w for w in (first, second) if "status 503" in w.log])
        sender.kill()
        thetas["south"] = 0.8
        await_record("open", "south")
        thetas["south"] = 0.1
        await_record("resolved", "south")
        other = second if sender is first else first
        samples = scrape(other.url)
        assert samples["theta_notifications_pending"][0][1] >= 2
        assert samples["theta_notification_delay_seconds"][0][1] > 0
        shown = [
            get(f"{other.url}/{path}")[2] for path in ("metrics", "api/status", "api/monitors")
        ]

        time.sleep(max(down_at_s + OUTAGE_S - time.monotonic(), 0))
        webhook.status = 200
        expected = [(each["id"], each["revision"]) for each in written()]

        def arrived():
            return list(dict.fromkeys((each["id"], each["revision"]) for each in webhook.taken))

        wait_until(lambda: len(arrived()) >= len(expected))
        assert arrived() == expected
        assert other.stop() == 0
        assert SECRET not in "".join([first.log, second.log, *shown])
