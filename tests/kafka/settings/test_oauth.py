import time

import pytest

from tests.support.certificates import issue
from tests.support.token_endpoint import CLIENT_ID, CLIENT_SECRET, token_endpoint
from worker.kafka.client.connection import Connection
from worker.kafka.settings.oauth import NoToken


def provider(endpoint, *extra):
    jaas = (
        f'OAuthBearerLoginModule required clientId="{CLIENT_ID}" clientSecret="{CLIENT_SECRET}" '
        'extension_logicalCluster="a-1" extension_identityPoolId="b-2";'
    )
    properties = [
        "security.protocol=SASL_PLAINTEXT",
        "sasl.mechanism=OAUTHBEARER",
        f"sasl.oauthbearer.token.endpoint.url={endpoint.url}",
        f"sasl.jaas.config={jaas}",
    ]
    connection = Connection.from_options("kafka", [*properties, *extra], None)
    return connection.config("admin")["sasl_oauth_token_provider"]


@pytest.fixture
def endpoint():
    with token_endpoint() as server:
        yield server


def test_a_token_is_reused_then_renewed_and_outlives_an_outage_until_it_expires(
    endpoint, monkeypatch
):
    tokens, start_s = provider(endpoint), time.time()

    def token_after(age_s):
        monkeypatch.setattr(time, "time", lambda: start_s + age_s)
        return tokens.token()

    assert [token_after(0), token_after(2000)] == endpoint.tokens * 2
    assert token_after(3000) == endpoint.tokens[1] != endpoint.tokens[0]
    endpoint.status = 503
    assert token_after(6500) == endpoint.tokens[1]
    with pytest.raises(NoToken, match="HTTP 503"):
        token_after(6700)


def test_extensions_come_from_the_jaas_line(endpoint):
    assert provider(endpoint).extensions() == {"logicalCluster": "a-1", "identityPoolId": "b-2"}


def test_a_refusal_that_echoes_the_secret_is_not_passed_on(endpoint):
    with pytest.raises(NoToken, match="HTTP 401") as refusal:
        provider(endpoint, "sasl.oauthbearer.client.secret=hunter2").token()
    assert "hunter2" not in str(refusal.value)


def test_the_secret_does_not_follow_a_redirect(endpoint):
    endpoint.status = 302
    with pytest.raises(NoToken, match="HTTP 302"):
        provider(endpoint).token()
    assert not endpoint.followed_redirect


def test_an_answer_without_a_token_says_so(endpoint):
    endpoint.status = 202
    with pytest.raises(NoToken, match="did not answer with an access token"):
        provider(endpoint).token()


def test_the_endpoints_certificate_is_verified(tmp_path):
    authority = issue("authority")
    identity = issue("endpoint", authority)
    (tmp_path / "ca.pem").write_text(authority.certificate_pem)
    (tmp_path / "endpoint.pem").write_text(identity.key_pem() + identity.certificate_pem)
    with token_endpoint(tmp_path / "endpoint.pem") as endpoint:
        with pytest.raises(NoToken, match="certificate that is not trusted"):
            provider(endpoint).token()
        token = provider(endpoint, f"https.ca.location={tmp_path}/ca.pem").token()
        assert [token] == endpoint.tokens
