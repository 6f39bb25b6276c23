"""Which client properties Theta takes, in Java's spelling or librdkafka's, and which it refuses."""

import difflib
import logging
from collections.abc import Mapping
from typing import Literal

from kafka import KafkaAdminClient, KafkaConsumer, KafkaProducer

from worker.errors import UsageError
from worker.kafka.settings.sources import parse_jaas

log = logging.getLogger(__name__)
Role = Literal["consumer", "producer", "admin"]
Properties = Mapping[str, str]
_CLIENTS = {"consumer": KafkaConsumer, "producer": KafkaProducer, "admin": KafkaAdminClient}
OAUTH = "sasl.oauthbearer."

_ALIASES = {
    "metadata.broker.list": "bootstrap.servers",
    "compression.codec": "compression.type",
    "fetch.message.max.bytes": "max.partition.fetch.bytes",
    "fetch.wait.max.ms": "fetch.max.wait.ms",
    "max.in.flight": "max.in.flight.requests.per.connection",
    "message.max.bytes": "max.request.size",
    "message.timeout.ms": "delivery.timeout.ms",
    "queue.buffering.max.ms": "linger.ms",
    "request.required.acks": "acks",
    "sasl.mechanisms": "sasl.mechanism",
    OAUTH + "client.credentials.client.id": OAUTH + "client.id",
    OAUTH + "client.credentials.client.secret": OAUTH + "client.secret",
    "ssl.truststore.location": "ssl.ca.location",
    "ssl.truststore.certificates": "ssl.ca.pem",
    "ssl.keystore.certificate.chain": "ssl.certificate.pem",
    "ssl.keystore.key": "ssl.key.pem",
}
_JAAS_NAMES = {
    "username": "sasl.username",
    "password": "sasl.password",
    "clientId": OAUTH + "client.id",
    "clientSecret": OAUTH + "client.secret",
    "scope": OAUTH + "scope",
}
_LOGIN_MODULES = (
    "PlainLoginModule",
    "ScramLoginModule",
    "OAuthBearerLoginModule",
    "IAMLoginModule",
)

# fmt: off
# Each number's least value. With underscores for dots, these are kafka-python's own names.
_NUMBERS = dict.fromkeys((
    "connections.max.idle.ms", "delivery.timeout.ms", "fetch.max.bytes", "heartbeat.interval.ms",
    "max.block.ms", "max.in.flight.requests.per.connection", "max.partition.fetch.bytes",
    "max.poll.interval.ms", "max.request.size", "metadata.max.age.ms", "receive.message.max.bytes",
    "reconnect.backoff.max.ms", "reconnect.backoff.ms", "request.timeout.ms", "retry.backoff.ms",
    "session.timeout.ms", "transaction.timeout.ms",
), 1) | dict.fromkeys(("batch.size", "fetch.max.wait.ms", "fetch.min.bytes", "linger.ms"), 0)
_TEXTS = ("client.id", "client.rack")
_CHOICES = {
    "compression.type": ("none", "gzip", "zstd"),
    "client.dns.lookup": ("use_all_dns_ips", "resolve_canonical_bootstrap_servers_only"),
    "security.protocol": ("PLAINTEXT", "SSL", "SASL_PLAINTEXT", "SASL_SSL"),
    "sasl.mechanism": ("PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512", "OAUTHBEARER", "AWS_MSK_IAM"),
    "ssl.endpoint.identification.algorithm": ("https", "none", ""),
    "enable.ssl.certificate.verification": ("true", "false"),
    OAUTH + "method": ("oidc",),
}
_CONNECTION = (
    "bootstrap.servers", "sasl.username", "sasl.password", "https.ca.location",
    "ssl.ca.location", "ssl.ca.pem", "ssl.certificate.location", "ssl.certificate.pem",
    "ssl.key.location", "ssl.key.pem", "ssl.key.password", "ssl.keystore.location",
    "ssl.protocol", "ssl.enabled.protocols",
    *(OAUTH + name for name in
      ("token.endpoint.url", "client.id", "client.secret", "scope", "extensions")),
    *("bearer.auth." + name for name in
      ("credentials.source", "token", "issuer.endpoint.url", "client.id", "client.secret", "scope",
       "logical.cluster", "identity.pool.id")),
)
# The values that agree with what the worker does; any other would break exactly-once counting.
_FIXED = {
    "acks": ("all", "-1"), "allow.auto.create.topics": ("false",),
    "auto.offset.reset": ("earliest", "smallest", "beginning", "none", "error"),
    "check.crcs": ("true",), "enable.auto.commit": ("false",), "enable.idempotence": ("true",),
    "group.instance.id": (), "group.protocol": ("classic",), "isolation.level": ("read_committed",),
    "partition.assignment.strategy": (), "transactional.id": (),
}
# Common in vendors' sample files, and with nothing to act on here.
_IGNORED = (
    "api.version.fallback.ms", "api.version.request", "auto.commit.interval.ms",
    "broker.address.family", "broker.version.fallback", "buffer.memory", "default.api.timeout.ms",
    "enable.metrics.push", "key.deserializer", "key.serializer", "log.connection.close",
    "max.poll.records", "receive.buffer.bytes", "retries", "sasl.client.callback.handler.class",
    "sasl.login.callback.handler.class", "sasl.login.connect.timeout.ms", "send.buffer.bytes",
    "socket.keepalive.enable", "socket.nagle.disable", "socket.timeout.ms", "ssl.keystore.password",
    "ssl.keystore.type", "ssl.truststore.password", "ssl.truststore.type", "value.deserializer",
    "value.serializer",
    "batch.num.messages", "consumer.timeout.ms", "enable.auto.offset.store", "enable.partition.eof",
    "fetch.error.backoff.ms", "fetch.queue.backoff.ms", "message.send.max.retries",
    "metadata.max.idle.ms", "metadata.recovery.rebootstrap.trigger.ms",
    "metadata.recovery.strategy", "partitioner", "partitioner.class",
    "partitioner.adaptive.partitioning.enable", "partitioner.ignore.keys",
    "queue.buffering.max.kbytes", "queue.buffering.max.messages", "queued.max.messages.kbytes",
    "queued.min.messages", "retry.backoff.max.ms", "sasl.login.read.timeout.ms",
    "socket.connection.setup.timeout.max.ms", "socket.connection.setup.timeout.ms",
    "socket.receive.buffer.bytes", "socket.send.buffer.bytes", "specific.avro.reader",
    "statistics.interval.ms", "sticky.partitioning.linger.ms",
    "topic.metadata.refresh.fast.interval.ms", "topic.metadata.refresh.interval.ms",
    "topic.metadata.refresh.sparse",
)
# kafka-python writes these only with packages that Theta does not install.
_UNWRITTEN_CODECS = ("lz4", "snappy")
_IGNORED_PREFIXES = ("schema.registry.", "basic.auth.", "bearer.auth.")
# fmt: on
_KNOWN = (*_NUMBERS, *_TEXTS, *_CHOICES, *_CONNECTION)


def checked(*layers: Properties) -> dict[str, str]:
    """The properties that have an effect, under one name each. Later layers win."""
    merged: dict[str, str] = {}
    for layer in layers:
        if "sasl.jaas.config" in layer:
            merged |= _from_jaas(layer["sasl.jaas.config"])
        merged |= {_ALIASES.get(name, name): value for name, value in layer.items()}
    merged.pop("sasl.jaas.config", None)
    if merged.pop("group.id", None):
        log.warning("the property group.id is not used: --group names the group")
    if merged.get("compression.type", "").strip().lower() in _UNWRITTEN_CODECS:
        del merged["compression.type"]
        log.warning("the property compression.type is not used: Theta writes gzip or zstd only")
    for name, value in merged.items():
        if name not in _KNOWN:
            _require_harmless(name, value)
    return {name: _checked_value(name, merged[name]) for name in merged if name in _KNOWN}


def tunables(properties: Properties, role: Role) -> dict[str, object]:
    """The keyword arguments, other than for security, that this kind of client takes."""
    values: dict[str, object] = {}
    for name in (*_NUMBERS, *_TEXTS, "compression.type", "client.dns.lookup"):
        keyword = name.replace(".", "_")
        if name in properties and keyword in _CLIENTS[role].DEFAULT_CONFIG:
            values[keyword] = int(properties[name]) if name in _NUMBERS else properties[name]
    if values.get("compression_type") == "none":
        values["compression_type"] = None
    return values


def _checked_value(name: str, value: str) -> str:
    if name in _NUMBERS:
        # Brokers keep the order of at most five of a producer's requests.
        most = 5 if name.startswith("max.in.flight") else 2**31 - 1
        if not (value.isdecimal() and len(value) < 12 and _NUMBERS[name] <= int(value) <= most):
            raise UsageError(f"{name} must be a whole number from {_NUMBERS[name]} to {most}")
    if name in _CHOICES:
        for choice in _CHOICES[name]:
            if choice.lower() == value.strip().lower():
                return choice
        raise UsageError(f"{name} must be one of: {', '.join(filter(None, _CHOICES[name]))}")
    return value


def _require_harmless(name: str, value: str) -> None:
    if name in _FIXED:
        if value.strip().lower() not in _FIXED[name]:
            way = f", or set it to {_FIXED[name][0]}" if _FIXED[name] else ""
            raise UsageError(f"this {name} would break exactly-once counting: remove it{way}")
    elif name not in _IGNORED and not name.startswith(_IGNORED_PREFIXES):
        near = difflib.get_close_matches(name, (*_KNOWN, *_ALIASES, "sasl.jaas.config"), 1, 0.85)
        hint = f"did you mean {near[0]}?" if near else "remove it"
        raise UsageError(f"{name} is not a Kafka property that Theta knows: {hint}")


def _from_jaas(text: str) -> dict[str, str]:
    module, options = parse_jaas(text)
    if module not in _LOGIN_MODULES:
        raise UsageError(f"sasl.jaas.config must name one of: {', '.join(_LOGIN_MODULES)}")
    properties, extensions = {}, []
    for name, value in options.items():
        if name in _JAAS_NAMES:
            properties[_JAAS_NAMES[name]] = value
        elif name.startswith("extension_"):
            extensions.append(f"{name.removeprefix('extension_')}={value}")
        elif name not in ("serviceName", "awsDebugCreds"):
            raise UsageError(f"Theta does not know the option {name} in sasl.jaas.config")
    if extensions:
        properties[OAUTH + "extensions"] = ",".join(extensions)
    return properties
