import pytest

from tests.decode.registry_server import registry_server
from tests.support.token_endpoint import CLIENT_ID, CLIENT_SECRET, token_endpoint
from worker.decode.registry.client import Registry, RegistryDown
from worker.errors import UsageError
from worker.kafka.settings.properties import checked
from worker.kafka.settings.registry_login import registry_login

CLUSTER, POOL = (
    {"bearer.auth.logical.cluster": "lsrc-1"},
    {"bearer.auth.identity.pool.id": "pool-2"},
)
CLIENT = {"client.id": CLIENT_ID, "client.secret": CLIENT_SECRET}


@pytest.fixture
def server():
    with registry_server() as server:
        for subject in "ab":
            server.register(subject, {"schema": '"int"'})
        # The names that Confluent's own client sends.
        server.required_headers = {
            "target-sr-cluster": "lsrc-1",
            "Confluent-Identity-Pool-Id": "pool-2",
        }
        yield server


def registry_with(server, properties):
    return Registry(server.url, login=registry_login(checked(properties)))


def test_a_fixed_token_goes_with_the_cluster_and_the_pool(server):
    server.authorization, token = "Bearer abc", {"bearer.auth.token": "abc"}
    assert registry_with(server, token | CLUSTER | POOL).schema(1)
    with pytest.raises(RegistryDown, match=r"bearer\.auth"):
        registry_with(server, token).schema(1)


@pytest.mark.parametrize("inherits", [False, True])
def test_a_token_is_fetched_and_renewed_and_its_absence_is_no_verdict(server, inherits):
    with token_endpoint() as endpoint:
        if inherits:
            grant = CLIENT | {
                "token.endpoint.url": endpoint.url,
                "extensions": "identityPoolId=pool-2",
            }
            properties = {f"sasl.oauthbearer.{name}": value for name, value in grant.items()}
            properties["bearer.auth.credentials.source"] = "SASL_OAUTHBEARER_INHERIT"
        else:
            grant = CLIENT | {"issuer.endpoint.url": endpoint.url}
            properties = {f"bearer.auth.{name}": value for name, value in grant.items()} | POOL
        endpoint.lifetime_s = 0
        login = registry_login(checked(properties | CLUSTER))
        assert login()["Authorization"] == f"Bearer {endpoint.tokens[0]}"
        registry = Registry(server.url, login=login)
        assert registry.schema(1) and len(endpoint.tokens) == 2
        endpoint.status = 503
        with pytest.raises(RegistryDown, match=r"needs a token, but .* HTTP 503"):
            registry.schema(2)


@pytest.mark.parametrize(
    "properties",
    [
        {"bearer.auth.credentials.source": "CUSTOM"},
        {"bearer.auth.client.secret": "s3cret"},
        {"bearer.auth.token": "s3cret\nX: 1"},
    ],
)
def test_a_login_that_cannot_work_is_refused_without_being_shown(properties):
    with pytest.raises(UsageError, match=r"bearer\.auth") as refusal:
        registry_login(properties)
    assert "s3cret" not in str(refusal.value)
