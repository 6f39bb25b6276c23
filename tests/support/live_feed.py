"""A feed that goes on in the background, at rates that a test changes."""

import json
import random
import threading
from contextlib import contextmanager

from confluent_kafka import Producer


@contextmanager
def live_feed(broker, topic, **thetas):
    """About 200 {"region", "outcome"} records a second for each region. Gives the dict of θs."""
    producer, stop, draw = (
        Producer({"bootstrap.servers": broker}),
        threading.Event(),
        random.Random(1),
    )

    def feed():
        while not stop.wait(0.1):
            for region, theta in list(thetas.items()) * 20:
                record = {"region": region, "outcome": int(draw.random() < theta)}
                producer.produce(topic, json.dumps(record))
            producer.poll(0)

    thread = threading.Thread(target=feed)
    thread.start()
    try:
        yield thetas
    finally:
        stop.set()
        thread.join()
        producer.flush(60)
