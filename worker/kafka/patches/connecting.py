"""Connecting so that a failure has a deadline and a cause.

kafka-python waits for a TLS handshake for ever, and retries every failure, a refused login too,
until it reports a bare timeout.
"""

import re
import time
from collections import Counter
from typing import Any

from kafka import KafkaAdminClient, errors
from kafka.net.manager import KafkaConnectionManager
from kafka.net.selector import NetworkSelector

from worker.errors import ThetaError
from worker.kafka.patches.targets import Targets
from worker.kafka.patches.throttling import PatientClient
from worker.kafka.settings.oauth import NoToken

TARGETS: Targets = {KafkaConnectionManager: "_build_transport _conns _net close get_connection"}

CONNECT_TIMEOUT_MS = 10_000
# With kafka-python's backoff, these take about two seconds.
TRIES_PER_SERVER = 4


class Unreachable(ThetaError):
    """No broker could be reached, or none would let us in."""


class _Manager(KafkaConnectionManager):  # type: ignore[misc]
    async def _build_transport(self, node: Any, timeout_at: float) -> Any:
        building = self.call_soon(super()._build_transport, node, timeout_at)
        return await self.wait_for(building, max(0, timeout_at - time.monotonic()) * 1000 + 100)

    def close(self, node_id: Any = None, timeout_ms: float | None = None) -> None:
        if node_id is None:
            # The library closes sockets and cancels tasks under its I/O thread, and then stops it.
            self._net.stop()
        super().close(node_id, timeout_ms)


class _ExplainingManager(_Manager):
    """Gives up on the bootstrap once more tries would not help."""

    def __init__(self, net: Any, **config: Any) -> None:
        super().__init__(net, **config)
        self.cause = "no answer"
        self._failures: Counter[str] = Counter()
        self._refused = False

    def get_connection(self, node_id: Any, timeout_ms: float | None = None, **options: Any) -> Any:
        if not self.cluster.is_bootstrap(node_id):
            return super().get_connection(node_id, timeout_ms, **options)
        servers = [server.node_id for server in self.cluster.bootstrap_brokers()]
        if self._refused or min(self._failures[each] for each in servers) >= TRIES_PER_SERVER:
            raise errors.KafkaConnectionError
        is_new = node_id not in self._conns
        # One silent server must leave time for the others.
        share_ms = CONNECT_TIMEOUT_MS / min(len(servers), 3)
        connection = super().get_connection(
            node_id, min(timeout_ms or share_ms, share_ms), **options
        )
        if is_new:
            connection.close_future.add_errback(self._note, connection)
        return connection

    def _note(self, connection: Any, error: Exception) -> None:
        self._failures[connection.node_id] += 1
        self._refused |= isinstance(error, _REFUSALS)
        if self.cause == "no answer" or not isinstance(error, errors.KafkaTimeoutError):
            greeted = connection.broker_version_data is not None
            self.cause = _cause(error, self.config, greeted)

    async def reach_advertised(self) -> None:
        """The bootstrap server only names the brokers; Docker's often name unreachable ones."""
        brokers = list(self.cluster.brokers())
        for broker in brokers:
            try:
                await self.get_connection(broker.node_id, CONNECT_TIMEOUT_MS / len(brokers))
                return
            except (errors.KafkaError, NoToken) as error:
                self.cause = (
                    f"it sends clients on to {broker.host}:{broker.port} (advertised.listeners), "
                    f"and there: {_cause(error, self.config, greeted=False)}"
                )
        raise errors.KafkaConnectionError


def net_client(manager: type[_Manager] = _Manager, **config: Any) -> Any:
    """For kafka-python's `kafka_client` argument."""
    net = NetworkSelector(**config)
    return PatientClient(net, manager(net, **config))


def connect_admin(config: dict[str, Any]) -> KafkaAdminClient:
    clients = []

    def explaining_client(**settings: Any) -> Any:
        clients.append(net_client(_ExplainingManager, **settings))
        return clients[0]

    try:
        admin = KafkaAdminClient(**config | {"kafka_client": explaining_client})
        clients[0]._manager.run(clients[0]._manager.reach_advertised)
    except errors.KafkaError:
        cause = clients[0]._manager.cause
        # A constructor that fails leaves its I/O thread running.
        clients[0].close()
        servers = ",".join(config["bootstrap_servers"])
        raise Unreachable(f"cannot connect to Kafka at {servers}: {cause}") from None
    return admin


_REFUSALS = (
    errors.SaslAuthenticationFailedError,
    errors.UnsupportedSaslMechanismError,
    errors.IllegalSaslStateError,
    NoToken,
)
_CAUSES = {
    "ECONNREFUSED": "connection refused; is a broker running there?",
    "DNS Resolution": "no such host",
    "E(HOST|NET)UNREACH": "no route to that host",
    "(Hostname|IP address) mismatch": "its TLS certificate is for another name than this address",
    "certificate has expired": "its TLS certificate has expired",
    "CERTIFICATE_VERIFY_FAILED": (
        "its TLS certificate is not trusted; set ssl.ca.location to its authority's certificate"
    ),
    "ALERT_(BAD_CERTIFICATE|CERTIFICATE|UNKNOWN_CA)": (
        "it wants a client TLS certificate that it trusts; "
        "check ssl.certificate.location and ssl.key.location"
    ),
    "[Tt]imed out|Timeout": "no answer",
}


def _cause(error: Exception, config: dict[str, Any], greeted: bool) -> str:
    """`greeted`: the server answered as Kafka does before the connection failed."""
    protocol, text = config["security_protocol"], str(error)
    tls, sasl = protocol.endswith("SSL"), protocol.startswith("SASL")
    if isinstance(error, NoToken):
        return text
    if isinstance(error, errors.SaslAuthenticationFailedError):
        return f"the login was refused ({config['sasl_mechanism']}); check the credentials"
    if isinstance(error, errors.UnsupportedSaslMechanismError):
        return f"it does not offer the sasl.mechanism {config['sasl_mechanism']}"
    if isinstance(error, errors.IllegalSaslStateError):
        return f"it expects no SASL login; set security.protocol={'SSL' if tls else 'PLAINTEXT'}"
    for pattern, cause in _CAUSES.items():
        if re.search(pattern, text):
            return cause
    # The library drops a broker's last words when they arrive together with the hang-up.
    if greeted and sasl:
        return f"the login was refused ({config['sasl_mechanism']}), or it hung up meanwhile"
    if greeted:
        wanted = "SASL_SSL" if tls else "SASL_PLAINTEXT"
        return f"it hung up as if it expects a SASL login; set security.protocol={wanted}"
    if "Handshake failed" in text:
        return f"the TLS handshake failed; does that port expect security.protocol={protocol}?"
    if tls:
        return "it did not answer as Kafka does; does it want a client TLS certificate?"
    wanted = "SASL_SSL" if sasl else "SSL or SASL_SSL"
    return f"it did not answer as Kafka does; if it expects TLS, set security.protocol={wanted}"
