"""A real worker on a real topic of {"region", "outcome", "time"} records."""

import json
import time

from tests.support import Worker, produce, wait_until
from tests.web.clients import is_ready


class Topic:
    def __init__(self, broker, name):
        self.broker, self.name = broker, name

    def worker(self, *options, **how):
        fixed = ("--by", "region", "--time", "time", "--window", "5m", "--window", "1h")
        return Worker("-b", self.broker, "-t", self.name, *fixed, *options, **how)

    def send(self, regions, ones=1, zeros=0, from_s=0.0, ticks=1):
        """That many ones and zeros for each region in each tick, from `from_s` seconds ago."""
        start_ms = int((time.time() - from_s) * 1000)
        records = (
            json.dumps({"region": region, "outcome": outcome, "time": start_ms + 100 * tick})
            for tick in range(ticks)
            for region in regions
            for outcome in [1] * ones + [0] * zeros
        )
        produce(self.broker, self.name, records)

    def send_steady(self, region):
        """Six seconds at θ = 0.1, a minute ago."""
        self.send([region], ones=4, zeros=36, from_s=60, ticks=60)

    def send_shifted(self, region):
        """The last three seconds, at θ = 0.6."""
        self.send([region], ones=24, zeros=16, from_s=3, ticks=30)


def ready(worker):
    wait_until(lambda: is_ready(worker.url) or not worker.running, 180)
    assert worker.running
    return worker
