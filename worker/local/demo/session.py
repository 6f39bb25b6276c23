"""`theta demo`: a broker, a simulated feed, the worker and its page, in one process."""

import sys
import threading
import time
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from typing import Any

import numpy as np

from worker.config.monitor import Monitor
from worker.decode.records import RecordReader
from worker.engine.estimates import Alert
from worker.engine.feed_time import FeedTime
from worker.engine.incidents.inquiry import Inquiry
from worker.engine.incidents.records import RECENT_INCIDENTS, latest
from worker.engine.streams import Streams
from worker.errors import UsageError
from worker.kafka.client import topics
from worker.kafka.client.connection import Connection
from worker.kafka.clocks import wall_ms
from worker.kafka.commands import send
from worker.kafka.service import Service
from worker.kafka.warm_up import warm_up
from worker.kernels.texts import Texts
from worker.local.broker import NoBroker, local_broker
from worker.local.demo import scenario
from worker.local.demo.display import Display, counted
from worker.local.ports import LOOPBACK
from worker.shards.worker_status import ShardView, WorkerStatus
from worker.web.server import serve

PAGE_PORT = 9471
PARTITIONS = 3
REFRESH_S = 0.25
CATCH_UP_S = 10
RECENT_ALERTS = 100


def run_demo(seconds: int | None) -> None:
    """Blocks until Ctrl-C, or until the feed has run for `seconds`."""
    worker_status = WorkerStatus(f"theta.{scenario.TOPIC}", scenario.TOPIC, scenario.INPUT_SETTINGS)
    with ExitStack() as stack:
        connection = _start_broker(stack)
        url = stack.enter_context(_page(worker_status))
        pool = stack.enter_context(ThreadPoolExecutor())
        stop_feed, stop_worker = threading.Event(), threading.Event()
        stack.callback(stop_worker.set)
        stack.callback(stop_feed.set)

        chunks = scenario.feed(stop_feed, seconds)
        if connection is None:
            worker = sender = pool.submit(_count_in_process, worker_status, chunks)
        else:
            worker = _start_worker(pool, connection, worker_status, stop_worker)
            records = ((Texts.missing(len(chunk)), Texts.of(chunk)) for chunk in chunks)
            sender = pool.submit(send.send_all, connection, scenario.TOPIC, records)
        _say(f"The live page is at {url} and Ctrl-C ends the demo")

        with Display(worker_status, url) as display:
            with suppress(KeyboardInterrupt):
                while not (worker.done() or sender.done()):
                    time.sleep(REFRESH_S)
                    display.refresh()
            stop_feed.set()
            if worker.done():
                worker.result()
            sent = sender.result()
            deadline_s = time.monotonic() + CATCH_UP_S
            while counted(worker_status) < sent and time.monotonic() < deadline_s:
                time.sleep(0.05)
            display.refresh()
        _say(f"{sent:,} observations were sent, and {counted(worker_status):,} counted")


def _say(line: str) -> None:
    print(line, file=sys.stderr)


def _start_broker(stack: ExitStack) -> Connection | None:
    """Also readies the kernels meanwhile. None where no broker can be had."""
    compiling = threading.Thread(
        target=partial(warm_up, scenario.INPUT_SETTINGS, with_avro=False), daemon=True
    )
    compiling.start()
    _say("Starting a local Kafka")
    connection = None
    try:
        # No properties: THETA_KAFKA_ variables are meant for the user's own cluster.
        connection = Connection(stack.enter_context(local_broker()).servers, {})
        _say(f"Kafka is at {connection.servers}")
    except NoBroker as reason:
        _say(f"Feeding the engine in this process instead, since {reason}")
    compiling.join(3)
    if compiling.is_alive():
        _say("Compiling for this machine; only a first start does this")
        compiling.join()
    return connection


@contextmanager
def _page(worker_status: WorkerStatus) -> Iterator[str]:
    with ExitStack() as stack:
        try:
            url = stack.enter_context(serve(worker_status, LOOPBACK, PAGE_PORT))
        except UsageError:
            url = stack.enter_context(serve(worker_status, LOOPBACK, 0))
        yield url


def _start_worker(
    pool: ThreadPoolExecutor,
    connection: Connection,
    worker_status: WorkerStatus,
    stop: threading.Event,
) -> Future[Any]:
    """Returns once the worker is counting, so that the feed's plan plays out in view."""
    with topics.administering(connection) as admin:
        send.ensure_topic(admin, worker_status.topic, PARTITIONS)
    monitor = Monitor(
        topic=worker_status.topic,
        group=worker_status.group,
        input_settings=worker_status.input_settings,
        watch_settings=scenario.WATCH_SETTINGS,
    )
    ready = threading.Event()
    worker = pool.submit(Service(connection, monitor, worker_status).run, stop, ready.set)
    while not ready.wait(REFRESH_S):
        if worker.done():
            worker.result()
    return worker


def _count_in_process(worker_status: WorkerStatus, chunks: Iterator[list[bytes]]) -> int:
    """The worker's two stages with no topics around them. Gives the number of observations."""
    reader, inquiry = RecordReader(worker_status.input_settings), Inquiry(scenario.WATCH_SETTINGS)
    streams = Streams(scenario.WATCH_SETTINGS, witness=inquiry.witness)
    alerts: tuple[Alert, ...] = ()
    worker_status.shard_count = 1
    for values in chunks:
        now_ms = wall_ms()
        no_keys = Texts.of([b""] * len(values))
        reader.add(no_keys, Texts.of(values), np.full(len(values), now_ms), now_ms)
        raised = streams.advance(reader.tallier.take(), now_ms, FeedTime(now_ms, now_ms))
        alerts = (*alerts, *raised)[-RECENT_ALERTS:]
        inquiry.follow(streams, now_ms=now_ms)
        worker_status.incidents = latest(inquiry.records, RECENT_INCIDENTS)
        worker_status.knows_incidents = True
        worker_status.records += len(values)
        worker_status.owned = {0: ShardView(streams.estimates(), alerts, streams.historian(0))}
        for stage_status in (worker_status.count, worker_status.estimate):
            stage_status.phase, stage_status.restored_share = "running", 1.0
            stage_status.alive_at_s = time.monotonic()
    return worker_status.records
