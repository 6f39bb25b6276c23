"""The login to a Schema Registry, from the bearer.auth properties that Confluent's clients take."""

from collections.abc import Callable, Mapping

from worker.errors import UsageError
from worker.kafka.settings.oauth import TokenProvider
from worker.kafka.settings.properties import OAUTH, Properties

BEARER = "bearer.auth."
_SOURCE = BEARER + "credentials.source"
# Confluent Cloud wants these with a token. Each is a property, or else a SASL extension.
_HEADERS = {
    "target-sr-cluster": ("logical.cluster", None),
    "Confluent-Identity-Pool-Id": ("identity.pool.id", "identityPoolId"),
}
_GRANT_NAMES = {
    "issuer.endpoint.url": "token.endpoint.url",
    "client.id": "client.id",
    "client.secret": "client.secret",
    "scope": "scope",
}


def registry_login(properties: Properties) -> Callable[[], Mapping[str, str]]:
    """What gives each call's headers. That blocks while it renews a token, and raises NoToken."""
    source = properties.get(_SOURCE, "").strip().upper()
    provider, token = None, properties.get(BEARER + "token", "").strip()
    if source == "SASL_OAUTHBEARER_INHERIT":
        provider = TokenProvider({**properties, **_grant(properties)})
    elif source == "OAUTHBEARER" or (not source and _grant(properties)):
        for name in ("issuer.endpoint.url", "client.id", "client.secret"):
            if not properties.get(BEARER + name):
                raise UsageError(f"the schema registry's OAuth login needs {BEARER}{name}")
        others = {name: value for name, value in properties.items() if not name.startswith(OAUTH)}
        provider = TokenProvider(others | _grant(properties))
    elif source not in ("", "STATIC_TOKEN"):
        raise UsageError(f"{_SOURCE} must be STATIC_TOKEN, OAUTHBEARER or SASL_OAUTHBEARER_INHERIT")
    extensions = provider.extensions() if provider else {}
    fixed = {"Authorization": f"Bearer {token}"} if token else {}
    for header, (name, extension) in _HEADERS.items():
        if value := properties.get(BEARER + name, "").strip() or extensions.get(extension or ""):
            fixed[header] = value
    if not all(value.isascii() and value.isprintable() for value in fixed.values()):
        raise UsageError(f"a {BEARER}* property has characters that no HTTP header may have")
    return lambda: fixed | ({"Authorization": f"Bearer {provider.token()}"} if provider else {})


def _grant(properties: Properties) -> dict[str, str]:
    """The registry's own OAuth properties, under the names of the SASL login's."""
    return {
        OAUTH + sasl_name: properties[BEARER + name]
        for name, sasl_name in _GRANT_NAMES.items()
        if BEARER + name in properties
    }
