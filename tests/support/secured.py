"""One real broker with a listener for each way in, and an authorizer that denies by default."""

import re
from contextlib import contextmanager
from pathlib import Path
from types import SimpleNamespace

from confluent_kafka.admin import (
    AclBinding,
    AclBindingFilter,
    AclOperation,
    AclPermissionType,
    AdminClient,
    ResourcePatternType,
    ResourceType,
    ScramCredentialInfo,
    ScramMechanism,
    UserScramCredentialUpsertion,
)

from tests.support.certificates import issue
from tests.support.kafka import TEST_SETTINGS
from worker.local.broker import Cluster
from worker.local.ports import free_ports

MANUAL = Path(__file__).parents[2] / "docs" / "security.md"
USER = "theta"
ODD_USER = "CN=theta,O=lab"
PASSWORD = 'pa55 "w\\örd;#'
JAAS_PASSWORD = 'pa55 \\"w\\\\örd;#'
KEY_PASSWORD = "k3y-phrase"
MODULES = "org.apache.kafka.common.security"
LISTENERS = {
    "PLAINTEXT": "PLAINTEXT",
    "TLS": "SSL",
    "MISNAMED": "SSL",
    "MUTUAL": "SSL",
    "LOGIN": "SASL_SSL",
    "CLEARLOGIN": "SASL_PLAINTEXT",
    "ASTRAY": "PLAINTEXT",
}


@contextmanager
def secured_broker(folder, more_settings=None, plugins=()):
    """Gives each listener's address under its lower-case name. Anonymous clients may do all."""
    authority = issue("authority")
    client = issue(USER, authority)
    server, misnamed = issue("broker", authority), issue("broker", authority, "127.0.0.9")
    stranger = issue(USER, issue("another authority"))
    files = {
        "ca.pem": authority.certificate_pem,
        "server.pem": server.key_pem() + server.certificate_pem,
        "misnamed.pem": misnamed.key_pem() + misnamed.certificate_pem,
        "stranger.pem": stranger.key_pem() + stranger.certificate_pem,
        "client.crt": client.certificate_pem,
        "client.key": client.key_pem(KEY_PASSWORD),
    }
    for name, content in files.items():
        (folder / name).write_text(content)

    ports = free_ports(len(LISTENERS) + 1)
    addresses = {name: f"127.0.0.1:{port}" for name, port in zip(LISTENERS, ports, strict=False)}
    # A port where nothing listens, like the inside of a container.
    advertised = addresses | {"ASTRAY": f"127.0.0.1:{ports[-1]}"}
    settings = _settings(folder, addresses, advertised) | (more_settings or {})
    with Cluster(settings=settings, ports=ports, plugins=plugins):
        admin = AdminClient({"bootstrap.servers": addresses["PLAINTEXT"]})
        for user in (USER, ODD_USER):
            for mechanism in (ScramMechanism.SCRAM_SHA_256, ScramMechanism.SCRAM_SHA_512):
                info = ScramCredentialInfo(mechanism, 4096)
                change = UserScramCredentialUpsertion(user, info, PASSWORD.encode())
                admin.alter_user_scram_credentials([change])[user].result(30)
        by_name = {name.lower(): address for name, address in addresses.items()}
        yield SimpleNamespace(folder=folder, client=client, admin=admin, **by_name)


def documented_acls(command, topic, group):
    """Read from the manual's table, so that what is tested is what users are told."""
    section = MANUAL.read_text(encoding="utf-8").partition("## ACLs")[2].partition("##")[0]
    rows = [[cell.strip(" `") for cell in line.split("|")[1:-1]] for line in section.splitlines()]
    head, _, *rows = filter(None, rows)
    return [
        (
            row[0].upper().replace(" ", "_"),
            row[1].replace("TOPIC", topic).replace("GROUP", group),
            re.sub("(?<=.)([A-Z])", r"_\1", operation).upper(),
        )
        for row in rows
        for operation in re.findall(r"\w+", row[head.index(command)])
    ]


def allow(admin, acls):
    """`acls` are (resource type, name, operation); a name that ends in * is a prefix."""
    bindings = [
        AclBinding(
            ResourceType[kind],
            name.removesuffix("*"),
            ResourcePatternType.PREFIXED if name.endswith("*") else ResourcePatternType.LITERAL,
            f"User:{USER}",
            "*",
            AclOperation[operation],
            AclPermissionType.ALLOW,
        )
        for kind, name, operation in acls
    ]
    for created in admin.create_acls(bindings).values():
        created.result(30)


def revoke_all(admin):
    anything = AclBindingFilter(
        ResourceType.ANY,
        None,
        ResourcePatternType.ANY,
        None,
        None,
        AclOperation.ANY,
        AclPermissionType.ANY,
    )
    admin.delete_acls([anything])[anything].result(30)


def _settings(folder, addresses, advertised):
    plain = f'{MODULES}.plain.PlainLoginModule required user_{USER}="{JAAS_PASSWORD}";'
    scram = f"{MODULES}.scram.ScramLoginModule required;"
    oauth = (
        f"{MODULES}.oauthbearer.OAuthBearerLoginModule required "
        'unsecuredLoginStringClaim_sub="broker" unsecuredValidatorRequiredScope="kafka";'
    )
    return TEST_SETTINGS | {
        "listeners": ",".join(f"{name}://{at}" for name, at in addresses.items()),
        "advertised.listeners": ",".join(f"{name}://{at}" for name, at in advertised.items()),
        "listener.security.protocol.map": ",".join(
            f"{name}:{protocol}"
            for name, protocol in (LISTENERS | {"CONTROLLER": "PLAINTEXT"}).items()
        ),
        "num.network.threads": 1,
        "authorizer.class.name": "org.apache.kafka.metadata.authorizer.StandardAuthorizer",
        "super.users": "User:ANONYMOUS",
        "ssl.keystore.type": "PEM",
        "ssl.keystore.location": folder / "server.pem",
        "ssl.truststore.type": "PEM",
        "ssl.truststore.location": folder / "ca.pem",
        "ssl.principal.mapping.rules": "RULE:^CN=(.*)$/$1/",
        "listener.name.misnamed.ssl.keystore.location": folder / "misnamed.pem",
        "listener.name.mutual.ssl.client.auth": "required",
        "listener.name.login.sasl.enabled.mechanisms": (
            "PLAIN,SCRAM-SHA-256,SCRAM-SHA-512,OAUTHBEARER"
        ),
        "listener.name.login.plain.sasl.jaas.config": plain,
        "listener.name.login.scram-sha-256.sasl.jaas.config": scram,
        "listener.name.login.scram-sha-512.sasl.jaas.config": scram,
        "listener.name.login.oauthbearer.sasl.jaas.config": oauth,
        "listener.name.login.oauthbearer.connections.max.reauth.ms": 3_600_000,
        "listener.name.clearlogin.sasl.enabled.mechanisms": "SCRAM-SHA-256",
        "listener.name.clearlogin.scram-sha-256.sasl.jaas.config": scram,
    }
