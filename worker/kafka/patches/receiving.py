"""Receives responses with few copies, and a large fetch with none.

kafka-python reads a socket 4 KB at a time and copies each response six times, which costs more
than counting its records.
"""

import ssl
from typing import Any

import numpy as np
from kafka.errors import KafkaConnectionError
from kafka.net.transport import KafkaSSLTransport, KafkaTCPTransport
from kafka.protocol import parser
from kafka.protocol.consumer import FetchResponse
from kafka.protocol.schemas.fields.struct import StructField

from worker.kafka.patches.targets import Targets

TARGETS: Targets = {
    KafkaTCPTransport: "_protocol _sock _sock_recv",
    KafkaSSLTransport: "_sock_recv",
    FetchResponse: "_struct",
    StructField: "compiled_decode_from",
    parser.KafkaProtocol: "_rbuffer",
    parser: "KafkaBytes",
}

# Small enough to stay in the processor's cache between the two copies.
_BUFFER_BYTES = 256 << 10
# Less is copied. The end of a response always is, so that the parser sees it come.
_LARGE_BYTES = 32 << 10
_WOULD_BLOCK = (BlockingIOError, InterruptedError, ssl.SSLWantReadError, ssl.SSLWantWriteError)


def install() -> None:
    KafkaTCPTransport._sock_recv = KafkaSSLTransport._sock_recv = _receive
    parser.KafkaBytes = _Frame
    FetchResponse._struct.compiled_decode_from = _fetch_decoder


def _fetch_decoder(*arguments: Any, **options: Any) -> Any:
    """The library's generated code, but where it calls `bytes` on many records, it gets a view."""
    decode = StructField.compiled_decode_from(FetchResponse._struct, *arguments, **options)
    decode.__globals__["bytes"] = _copy_unless_large
    return decode


def _copy_unless_large(view: memoryview) -> bytes | memoryview:
    return view if len(view) > _LARGE_BYTES else bytes(view)


def _receive(transport: Any) -> tuple[memoryview, Exception | None]:
    """The caller copies the bytes before it calls again. An error comes once they are all read."""
    buffer = vars(transport).get("buffer") or memoryview(bytearray(_BUFFER_BYTES))
    transport.buffer, size = buffer, 0
    frame = getattr(getattr(transport._protocol, "parser", None), "_rbuffer", None)
    try:
        if frame is not None:
            frame.receive_most(transport._sock)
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


class _Frame:
    """One response, as the parser writes it and then reads it. Its memory is not cleared first."""

    def __init__(self, size_bytes: int) -> None:
        self._view, self._at = np.empty(size_bytes, np.uint8).data, 0

    def __len__(self) -> int:
        return len(self._view)

    def tell(self) -> int:
        return self._at

    def seek(self, at: int) -> None:
        self._at = at

    def write(self, data: memoryview) -> None:
        start, self._at = self._at, self._at + len(data)
        self._view[start : self._at] = data

    def read(self, size_bytes: int | None = None) -> bytes | memoryview:
        """All the rest, which is what the decoder asks for, is not copied."""
        if size_bytes is None:
            return self._view[self._at :]
        start, self._at = self._at, min(self._at + size_bytes, len(self))
        return bytes(self._view[start : self._at])

    def receive_most(self, sock: Any) -> None:
        """Straight from the socket, until little is left or it is closed. Raises as it does."""
        while len(self) - self._at > _LARGE_BYTES:
            if not (received := sock.recv_into(self._view[self._at : -1])):
                return
            self._at += received
