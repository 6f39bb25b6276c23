"""Receives responses with few copies.

kafka-python reads a socket 4 KB at a time and copies each response six times, which costs more
than counting its records.
"""

import ssl
from typing import Any

from kafka.errors import KafkaConnectionError
from kafka.net.transport import KafkaSSLTransport, KafkaTCPTransport
from kafka.protocol import parser
from kafka.protocol.frame import KafkaBytes

from worker.kafka.patches.targets import Targets

TARGETS: Targets = {
    KafkaTCPTransport: "_sock _sock_recv",
    KafkaSSLTransport: "_sock_recv",
    KafkaBytes: "_idx read write",
    parser: "KafkaBytes",
}

# Small enough to stay in the processor's cache between the two copies.
_BUFFER_BYTES = 256 << 10
_WOULD_BLOCK = (BlockingIOError, InterruptedError, ssl.SSLWantReadError, ssl.SSLWantWriteError)


def install() -> None:
    KafkaTCPTransport._sock_recv = KafkaSSLTransport._sock_recv = _receive
    parser.KafkaBytes = _Frame


def _receive(transport: Any) -> tuple[memoryview, Exception | None]:
    """The caller copies the bytes before it calls again. An error comes once they are all read."""
    buffer = vars(transport).get("buffer") or memoryview(bytearray(_BUFFER_BYTES))
    transport.buffer, size = buffer, 0
    try:
        # TLS holds back the rest of a 16 KB record that does not fit, and no select would tell.
        while size <= _BUFFER_BYTES // 2:
            if not (received := transport._sock.recv_into(buffer[size:])):
                return buffer[:size], None if size else KafkaConnectionError("socket disconnected")
            size += received
    except _WOULD_BLOCK:
        pass
    except OSError as error:
        return buffer[:0], KafkaConnectionError(error)
    return buffer[:size], None


class _Frame(KafkaBytes):  # type: ignore[misc]
    def write(self, data: memoryview) -> None:
        # Assigning to the bytearray itself would copy a view first.
        start, self._idx = self._idx, self._idx + len(data)  # type: ignore[has-type]
        memoryview(self)[start : self._idx] = data

    def read(self, nbytes: int | None = None) -> bytes | memoryview:
        """All the rest, which is what the decoder asks for, is not copied."""
        if nbytes is None:
            return memoryview(self)[self._idx :]
        return bytes(super().read(nbytes))
