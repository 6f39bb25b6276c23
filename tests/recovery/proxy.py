"""A loopback proxy in front of one real broker, to slow the link, or to lose, delay or damage
chosen messages."""

import socket
import struct
import threading
import time
from contextlib import suppress
from enum import Enum, IntEnum, auto
from typing import NamedTuple


class Api(IntEnum):
    PRODUCE = 0
    FETCH = 1
    LIST_OFFSETS = 2
    JOIN_GROUP = 11
    HEARTBEAT = 12
    DELETE_RECORDS = 21
    INIT_PRODUCER_ID = 22
    ADD_PARTITIONS_TO_TXN = 24
    ADD_OFFSETS_TO_TXN = 25
    END_TXN = 26
    TXN_OFFSET_COMMIT = 28


class Fate(Enum):
    PASS = auto()
    LOSE_REQUEST = auto()
    LOSE_ANSWER = auto()


class Request(NamedTuple):
    api: int
    client_id: str
    frame: bytes


class Lane:
    """One direction of the link, which all connections share."""

    _PACKET_BYTES = 8 << 10

    def __init__(self):
        self.bytes_per_s = None
        self._free_at_s, self._lock = 0.0, threading.Lock()

    def send(self, target, frame):
        rest = memoryview(frame)
        while rest and (bytes_per_s := self.bytes_per_s):
            packet, rest = rest[: self._PACKET_BYTES], rest[self._PACKET_BYTES :]
            with self._lock:
                # Time that a busy machine overslept is made up, to a point.
                start_s = max(self._free_at_s, time.monotonic() - 0.05)
                self._free_at_s = sent_at_s = start_s + len(packet) / bytes_per_s
            time.sleep(max(sent_at_s - time.monotonic(), 0))
            target.sendall(packet)
        target.sendall(rest)


class Proxy:
    """Set `judge` to a function from a Request to its Fate, and `edit` to change answers."""

    def __init__(self, broker):
        self._broker_port = int(broker.rpartition(":")[2])
        self._listener = socket.create_server(("127.0.0.1", 0))
        self._port = self._listener.getsockname()[1]
        self.servers = f"127.0.0.1:{self._port}"
        self.judge = lambda request: Fate.PASS
        self.edit = lambda frame: frame
        self.answer_bytes = 0
        self.up, self.down = Lane(), Lane()
        self._sockets = {self._listener}
        _spawn(self._accept)

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        _close(*self._sockets)

    def limit(self, bytes_per_s):
        """In each direction. None lifts the limit."""
        self.up.bytes_per_s = self.down.bytes_per_s = bytes_per_s

    def _accept(self):
        with suppress(OSError):
            while True:
                client, _ = self._listener.accept()
                try:
                    broker = socket.create_connection(("127.0.0.1", self._broker_port))
                except ConnectionError:
                    _close(client)
                    continue
                for each in (client, broker):
                    each.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                    self._sockets.add(each)
                silenced = threading.Event()
                _spawn(self._pass_requests, client, broker, silenced)
                _spawn(self._pass_answers, broker, client, silenced)

    def _pass_requests(self, client, broker, silenced):
        with suppress(OSError):
            for frame in _frames(client):
                api, _, _, id_length = struct.unpack_from(">hhih", frame, 4)
                fate = self.judge(Request(api, frame[14 : 14 + id_length].decode(), frame))
                # Answers come in order, so a connection says nothing more once one is lost.
                if fate is not Fate.PASS:
                    silenced.set()
                if fate is Fate.LOSE_ANSWER or not silenced.is_set():
                    self.up.send(broker, frame)
        # The broker still reads what it has been sent, and then closes its end.
        with suppress(OSError):
            broker.shutdown(socket.SHUT_WR)

    def _pass_answers(self, broker, client, silenced):
        ports = (self._broker_port, self._port)
        real, proxied = (b"127.0.0.1" + struct.pack(">i", port) for port in ports)
        with suppress(OSError):
            for frame in _frames(broker):
                self.answer_bytes += len(frame)
                if not silenced.is_set():
                    self.down.send(client, self.edit(frame.replace(real, proxied)))
        _close(client, broker)
        self._sockets -= {client, broker}


def _frames(source):
    with source.makefile("rb") as stream:
        while len(size := stream.read(4)) == 4:
            body = stream.read(int.from_bytes(size))
            if len(body) == int.from_bytes(size):
                yield size + body


def _spawn(target, *args):
    threading.Thread(target=target, args=args, daemon=True).start()


def _close(*sockets):
    for each in sockets:
        with suppress(OSError):
            each.shutdown(socket.SHUT_RDWR)
        each.close()
