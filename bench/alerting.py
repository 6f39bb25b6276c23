"""From a shift in a new stream to its committed alert and a local webhook, on default settings."""

import random
import threading
import time
from http.server import BaseHTTPRequestHandler, HTTPServer

import orjson
from confluent_kafka import Producer

from bench.harness.report import heading, line, spread, verdict
from bench.harness.rows import ROWS
from bench.harness.topic import TIMEOUT_S, BenchError
from bench.harness.trial import Trial

RATE, BEFORE, AFTER, SHIFT_AT_S = 1000, 0.10, 0.30, 5
# To the alert, and to the webhook.
TARGETS_S = 3, 5
# The partition of a record that is sent so many seconds in.
_PARTITIONERS = {
    "all four in turn": lambda at_s: int(at_s * RATE) % 4,
    "one, with three never written": lambda _: 0,
    "each for two seconds": lambda at_s: int(at_s / 2) % 4,
}


class _Webhook(BaseHTTPRequestHandler):
    def do_POST(self) -> None:
        body = self.rfile.read(int(self.headers["Content-Length"]))
        self.server.arrivals.append((time.monotonic(), body))
        self.send_response(204)
        self.end_headers()

    def log_message(self, *_: object) -> None:
        pass


def alerting(servers: str, runs: int) -> None:
    title = f"{RATE:,} a second, θ from {BEFORE} to {AFTER} after {SHIFT_AT_S} s"
    columns = "to the committed alert", "target", "to the webhook", "target"
    heading(f"Seconds from a shift: {title}", "partitions written", *columns)
    with HTTPServer(("127.0.0.1", 0), _Webhook) as webhook:
        threading.Thread(target=webhook.serve_forever, daemon=True).start()
        for name, partition_at in _PARTITIONERS.items():
            delays_s = [_delays_s(servers, webhook, partition_at, seed) for seed in range(runs)]
            cells = []
            for each_s, target_s in zip(zip(*delays_s, strict=True), TARGETS_S, strict=True):
                cells += [spread(each_s), f"{target_s} s, {verdict(max(each_s) < target_s)}"]
            line(name, *cells)
        webhook.shutdown()


def _delays_s(servers: str, webhook: HTTPServer, partition_at, seed: int) -> list[float]:
    """To the alert, and to the webhook."""
    draw, producer = random.Random(seed).random, Producer({"bootstrap.servers": servers})
    committed, webhook.arrivals = [], []
    notify = "--notify", f"http://127.0.0.1:{webhook.server_port}"
    with Trial(servers, ROWS["bare"], "theta", notify) as trial:
        trial.launch().seconds_to_ready()
        alerts, _ = trial.follow("alerts", {})
        producer.list_topics(trial.topic.name, TIMEOUT_S)
        began_s, sent = time.monotonic(), 0
        while not (committed and webhook.arrivals):
            if (alert := alerts.poll(0.005)) is not None:
                committed.append((time.monotonic(), alert.value()))
            while (at_s := sent / RATE) < time.monotonic() - began_s:
                outcome = draw() < (BEFORE if at_s < SHIFT_AT_S else AFTER)
                producer.produce(trial.topic.name, b"%d" % outcome, partition=partition_at(at_s))
                sent += 1
            if at_s > TIMEOUT_S:
                raise BenchError("no notification came" if committed else "no alert came")
        alerts.close()
        producer.flush(TIMEOUT_S)
    delays_s = []
    for arrived_s, body in committed[0], webhook.arrivals[0]:
        delays_s.append(arrived_s - began_s - SHIFT_AT_S)
        if delays_s[-1] < 0 or orjson.loads(body)["direction"] != "up":
            raise BenchError(f"a false alarm: {body}")
    return delays_s
