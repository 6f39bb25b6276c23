"""Keeps a slow link, or a broker that enforces a quota, from being taken for an outage.

kafka-python times a request out while its answer is still arriving, or while the broker holds it
for a quota. And on a connection that is throttled or full it fails an admin's request, loses a
transaction's, and spins. Here such a request waits its turn.
"""

import time
from functools import partial
from typing import Any

from kafka import KafkaConsumer, KafkaProducer, errors
from kafka.net.compat import KafkaNetClient
from kafka.net.connection import KafkaConnection
from kafka.net.manager import KafkaConnectionManager
from kafka.net.transport import KafkaTCPTransport
from kafka.producer.sender import Sender
from kafka.protocol.parser import KafkaProtocol

from worker.kafka.patches.targets import Targets

TARGETS: Targets = {
    KafkaConnection: "_maybe_throttle _request_timed_out _throttle_time parser paused transport",
    KafkaConnectionManager: "_conns",
    KafkaNetClient: "await_ready connection_delay throttle_delay _manager",
    KafkaProtocol: "_receiving",
    KafkaTCPTransport: "last_read",
    Sender: "_client",
}

# An answer whose bytes have stopped for this long no longer counts as arriving.
_ARRIVING_S = 1.0
_FULL_CONNECTION_WAIT_MS = 50


def install() -> None:
    KafkaConnection._maybe_throttle = _note_throttle
    KafkaConnection._request_timed_out = _time_out_if_silent


def throttle_left_s(producer: KafkaProducer) -> float:
    """How much longer any broker has asked the producer to wait."""
    connections = _connections(producer._sender._client)
    until_s = max((each._throttle_time for each in connections), default=0.0)
    return max(until_s - time.monotonic(), 0.0)


def busy_brokers(consumer: KafkaConsumer) -> set[int]:
    """Those that have asked the consumer to wait, or are in the middle of an answer."""
    now_s = time.monotonic()
    return {
        each.node_id
        for each in _connections(consumer._client)
        if each._throttle_time > now_s or _is_answering(each, now_s)
    }


def _connections(client: Any) -> list[Any]:
    # A copy, since the I/O thread changes the original.
    return list(client._manager._conns.values())


def _is_answering(connection: Any, now_s: float) -> bool:
    transport, parser = connection.transport, connection.parser
    return bool(
        transport and parser and parser._receiving and now_s - transport.last_read < _ARRIVING_S
    )


def _note_throttle(connection: Any, response: Any) -> None:
    """No fetch and no transaction starts before then. The broker holds other requests itself."""
    if throttle_ms := getattr(response, "throttle_time_ms", 0):
        until_s = time.monotonic() + throttle_ms / 1000
        connection._throttle_time = max(connection._throttle_time, until_s)


def _time_out_if_silent(connection: Any, future: Any, sent_at_s: float, due_at_s: float) -> None:
    """Counts a request's timeout from the last byte received, or from the end of a throttle."""
    if connection.closed or future.is_done:
        return
    timeout_s = due_at_s - sent_at_s
    silent_from_s = max(connection.transport.last_read, connection._throttle_time)
    if time.monotonic() < (due_at_s := silent_from_s + timeout_s):
        look_again = partial(_time_out_if_silent, connection, future, silent_from_s, due_at_s)
        connection.net.call_at(due_at_s, look_again)
    else:
        connection.close(errors.RequestTimedOutError(f"timed out after {timeout_s:.0f} s"))


class PatientClient(KafkaNetClient):  # type: ignore[misc]
    """Waits for a connection that has as many requests in flight as it may."""

    def connection_delay(self, node_id: int) -> Any:
        # The producer sleeps for this long, or until an answer comes.
        if self._is_full(node_id):
            return _FULL_CONNECTION_WAIT_MS
        return super().connection_delay(node_id)

    def await_ready(self, node_id: int, timeout_ms: float = 30_000) -> Any:
        # This ends, since each request in flight is answered or times out.
        while self._is_full(node_id):
            self.poll(_FULL_CONNECTION_WAIT_MS)
        return super().await_ready(node_id, timeout_ms)

    def _is_full(self, node_id: int) -> bool:
        connection = self._manager._conns.get(node_id)
        return bool(connection and connection.connected and connection.paused)
