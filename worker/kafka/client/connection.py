"""How to reach a cluster: its servers and the user's properties, as kafka-python's arguments."""

import importlib.util
import logging
import re
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, Self

from kafka import KafkaAdminClient, KafkaProducer

from worker.config.monitor import Secret
from worker.errors import UsageError
from worker.kafka.patches.connecting import (
    CONNECT_TIMEOUT_MS,
    Unreachable,
    connect_admin,
    net_client,
)
from worker.kafka.patches.install import install_patches
from worker.kafka.settings import sources
from worker.kafka.settings.oauth import TokenProvider
from worker.kafka.settings.properties import Properties, Role, checked, tunables
from worker.kafka.settings.registry_login import registry_login
from worker.kafka.settings.tls import client_context

__all__ = ["Connection", "Unreachable", "require"]

# At DEBUG kafka-python logs passwords, and above it a line for every retry. With a level of its
# own it does not follow the root logger's; `propagate = True` lets INFO and above through.
_library_log = logging.getLogger("kafka")
_library_log.setLevel(logging.INFO)
_library_log.propagate = False
_library_log.addHandler(logging.NullHandler())

_SERVER = re.compile(
    r"(?:\w+://)?((?:[\w-]{1,63}(?![\w-])\.?)++|\[[\da-fA-F:.]+\])(?::(\d{1,5}))?/?", re.ASCII
)


class Connection:
    def __init__(self, servers: str, properties: Properties) -> None:
        install_patches()
        self.servers = ",".join(map(_server, servers.replace(",", " ").split() or [""]))
        self._properties = properties
        self._protocol = _protocol(properties)
        self._login = _login(properties) if self._protocol.startswith("SASL") else {}
        self.config("admin")  # Finds what is wrong with certificates before any work starts.

    def __repr__(self) -> str:
        return f"Connection({self.servers}, {self._protocol})"

    @classmethod
    def from_options(
        cls, servers: str | None, properties: Sequence[str], properties_file: Path | None
    ) -> Self | None:
        """None where nothing names a server."""
        given = checked(
            sources.from_file(properties_file) if properties_file else {},
            sources.from_environment(),
            sources.from_arguments(properties),
        )
        servers = servers or given.get("bootstrap.servers")
        return cls(servers, given) if servers else None

    def config(self, role: Role, **defaults: Any) -> dict[str, Any]:
        """Arguments for a client: `defaults`, overlaid with the user's properties."""
        config = {
            "client_id": "theta",
            "bootstrap_timeout_ms": CONNECT_TIMEOUT_MS,
            "kafka_client": net_client,
            **defaults,
            **tunables(self._properties, role),
            **self._login,
            "bootstrap_servers": self.servers.split(","),
            "security_protocol": self._protocol,
        }
        if role == "producer":
            _fit_request_timeout(config)
        if self._protocol.endswith("SSL"):
            # Read anew for each client, so that renewed certificates are picked up.
            config["ssl_context"] = client_context(self._properties)
        return config

    def registry_login(self) -> Callable[[], Mapping[str, str]]:
        return registry_login(self._properties)

    def admin(self, **defaults: Any) -> KafkaAdminClient:
        """Blocks for up to about 10 s; raises Unreachable with the cause. The caller closes it."""
        return connect_admin(self.config("admin", **defaults))


def require(connection: Connection | None) -> Connection:
    if connection is None:
        raise UsageError("name the Kafka brokers with -b HOST:PORT, or bootstrap.servers in -F")
    return connection


def _fit_request_timeout(config: dict[str, Any]) -> None:
    """Vendors' files ask for longer requests than a whole delivery of ours may take."""
    merged = KafkaProducer.DEFAULT_CONFIG | config
    room_ms = merged["delivery_timeout_ms"] - merged["linger_ms"]
    if room_ms <= 0:
        raise UsageError("linger.ms must be less than delivery.timeout.ms")
    config["request_timeout_ms"] = min(merged["request_timeout_ms"], room_ms)


def _server(text: str) -> str:
    server = _SERVER.fullmatch(text)
    if server is None or not 0 < int(server[2] or 9092) < 65536:
        raise UsageError("-b (bootstrap.servers) must be HOST:PORT[,HOST:PORT]")
    return f"{server[1]}:{server[2] or 9092}"


def _protocol(properties: Properties) -> str:
    if "security.protocol" in properties:
        return properties["security.protocol"]
    for name in properties:
        if name.startswith(("sasl.", "ssl.")) and "endpoint.identification" not in name:
            raise UsageError(
                f"{name} has no effect until security.protocol is SSL, SASL_SSL or SASL_PLAINTEXT"
            )
    return "PLAINTEXT"


def _login(properties: Properties) -> dict[str, Any]:
    mechanism = properties.get("sasl.mechanism")
    login: dict[str, Any] = {"sasl_mechanism": mechanism}
    if mechanism is None:
        raise UsageError("SASL needs sasl.mechanism, such as PLAIN or SCRAM-SHA-512")
    if mechanism == "OAUTHBEARER":
        return login | {"sasl_oauth_token_provider": TokenProvider(properties)}
    if mechanism == "AWS_MSK_IAM":
        if properties["security.protocol"] != "SASL_SSL":
            raise UsageError("AWS_MSK_IAM needs security.protocol=SASL_SSL")
        if importlib.util.find_spec("botocore") is None:
            raise UsageError("AWS_MSK_IAM needs the package botocore: install Theta's extra 'msk'")
        return login
    username, password = properties.get("sasl.username"), properties.get("sasl.password")
    if not (username and password):
        raise UsageError(f"{mechanism} needs sasl.username and sasl.password, or sasl.jaas.config")
    if mechanism != "PLAIN":
        # RFC 5802 escapes these in a name, and kafka-python does not.
        username = username.replace("=", "=3D").replace(",", "=2C")
    return login | {"sasl_plain_username": username, "sasl_plain_password": Secret(password)}
