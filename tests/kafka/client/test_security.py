"""Each way of getting into a secured cluster, on a real broker, with the documented ACLs alone."""

import base64
import json
import re
import time
import urllib.request
import uuid

import pytest
from click.testing import CliRunner

from tests.support import Worker, create_topic, produce, read_committed, theta, wait_until
from tests.support.secured import (
    JAAS_PASSWORD,
    KEY_PASSWORD,
    MODULES,
    ODD_USER,
    PASSWORD,
    USER,
    allow,
    documented_acls,
    revoke_all,
    secured_broker,
)
from tests.support.token_endpoint import CLIENT_ID, CLIENT_SECRET, token_endpoint
from worker.cli.main import theta as commands
from worker.kafka.client.connection import Connection, Unreachable

pytestmark = pytest.mark.xdist_group("secured")
TLS = "security.protocol=SSL ssl.ca.location={folder}/ca.pem"
LOGIN = "security.protocol=SASL_SSL ssl.ca.location={folder}/ca.pem sasl.username=theta"
OAUTH = (
    f"{LOGIN} sasl.mechanism=OAUTHBEARER sasl.oauthbearer.token.endpoint.url={{url}} "
    f"sasl.oauthbearer.client.id={CLIENT_ID}"
)


@pytest.fixture(scope="module")
def cluster(kafka_classpath, tmp_path_factory):
    with secured_broker(tmp_path_factory.mktemp("secured")) as broker:
        yield broker


@pytest.fixture(scope="module")
def endpoint(cluster):
    with token_endpoint() as server:
        yield server


def job_for(cluster, command="run"):
    """A topic of 3 ones, 4 zeros and a bad record, and a group that may do `command` alone."""
    topic, group = create_topic(cluster.plaintext), f"g-{uuid.uuid4().hex}"
    produce(cluster.plaintext, topic, [b"1"] * 3 + [b"0"] * 4 + [b"?"])
    if command:
        allow(cluster.admin, documented_acls(command, topic, group))
    return topic, group


def published(cluster, group):
    messages = read_committed(cluster.plaintext, f"{group}.estimates")
    return [(each["n1"], each["n0"]) for each in (json.loads(m.value()) for m in messages)][-1:]


def assert_no_secret(text, cluster, endpoint):
    basic = base64.b64encode(f"{CLIENT_ID}:{CLIENT_SECRET}".encode()).decode()
    key_line = cluster.client.key_pem().splitlines()[2]
    # The password's start, which reads the same however the rest is escaped.
    for secret in (PASSWORD[:5], KEY_PASSWORD, CLIENT_SECRET, basic, key_line, *endpoint.tokens):
        assert secret not in text


def java_value(text):
    return text.replace("\\", "\\\\").strip().replace("\n", " \\\n    ")


def java_login(cluster, mechanism, module, options):
    return (
        f"bootstrap.servers={cluster.login}\nsecurity.protocol=SASL_SSL\n"
        f"ssl.truststore.type=PEM\nssl.truststore.location={cluster.folder}/ca.pem\n"
        f"sasl.mechanism={mechanism}\n"
        f"sasl.jaas.config={java_value(f'{MODULES}.{module} required {options};')}\n"
    )


def way_in(name, cluster, endpoint):
    """A properties file, further arguments, and variables."""
    folder, user = cluster.folder, f'username="{USER}" password="{JAAS_PASSWORD}"'
    trust = f"ssl.ca.location={folder}/ca.pem"
    match name:
        case "TLS, by -X":
            return "", ["-b", cluster.tls, "-X", "security.protocol=SSL", "-X", trust], {}
        case "mutual TLS, librdkafka's files":
            lines = [
                *(f"bootstrap.servers={cluster.mutual}", "security.protocol=ssl", trust),
                f"ssl.certificate.location={folder}/client.crt",
                f"ssl.key.location={folder}/client.key\nssl.key.password={KEY_PASSWORD}",
            ]
            return "\n".join(lines), [], {}
        case "mutual TLS, Java's inline PEM":
            lines = [
                f"bootstrap.servers={cluster.mutual}\nsecurity.protocol=SSL\nssl.keystore.type=PEM",
                f"ssl.truststore.certificates={java_value((folder / 'ca.pem').read_text())}",
                f"ssl.keystore.certificate.chain={java_value(cluster.client.certificate_pem)}",
                f"ssl.keystore.key={java_value(cluster.client.key_pem())}",
            ]
            return "\n".join(lines), [], {}
        case "PLAIN, Java's file":
            return java_login(cluster, "PLAIN", "plain.PlainLoginModule", user), [], {}
        case "SCRAM-SHA-256, variables":
            variables = {
                "THETA_BOOTSTRAP_SERVERS": cluster.clearlogin,
                "THETA_PROPERTY": "security.protocol=SASL_PLAINTEXT sasl.mechanisms=SCRAM-SHA-256",
                "THETA_KAFKA_SASL_USERNAME": USER,
                "THETA_KAFKA_SASL_PASSWORD": PASSWORD,
            }
            return "", [], variables
        case "SCRAM-SHA-512, Java's file":
            return java_login(cluster, "SCRAM-SHA-512", "scram.ScramLoginModule", user), [], {}
        case "OAUTHBEARER, Java's file":
            client = f'clientId="{CLIENT_ID}" clientSecret="{CLIENT_SECRET}" scope="kafka"'
            text = java_login(cluster, "OAUTHBEARER", "oauthbearer.OAuthBearerLoginModule", client)
            return f"{text}sasl.oauthbearer.token.endpoint.url={endpoint.url}", [], {}


@pytest.mark.parametrize(
    "name",
    [
        "TLS, by -X",
        "mutual TLS, librdkafka's files",
        "mutual TLS, Java's inline PEM",
        "PLAIN, Java's file",
        "SCRAM-SHA-256, variables",
        "SCRAM-SHA-512, Java's file",
        "OAUTHBEARER, Java's file",
    ],
)
def test_a_topic_is_counted_and_the_debug_log_holds_no_secret(name, cluster, endpoint, tmp_path):
    text, arguments, variables = way_in(name, cluster, endpoint)
    (tmp_path / "client.properties").write_text(text, encoding="utf-8")
    variables["THETA_PROPERTIES_FILE"] = tmp_path / "client.properties"
    topic, group = job_for(cluster)
    monitor = ["-t", topic, "-g", group, "--shards", 1, "--log-level", "debug"]
    with Worker("-e", *monitor, *arguments, env=variables) as worker:
        assert worker.wait() == 0
    assert published(cluster, group) == [(3, 4)]
    assert len(read_committed(cluster.plaintext, f"{group}.rejects")) == 1
    assert "Bootstrap complete" in worker.log, "the library's own lines are missing"
    assert_no_secret(worker.log, cluster, endpoint)


def test_a_worker_outlives_its_tokens_and_serves_no_secret(cluster):
    topic, group = job_for(cluster)
    with token_endpoint() as endpoint:
        endpoint.lifetime_s = 4
        text, _, _ = way_in("OAUTHBEARER, Java's file", cluster, endpoint)
        (file := cluster.folder / "short-lived.properties").write_text(text)
        with Worker("-F", file, "-t", topic, "-g", group, "--shards", 1) as worker:
            worker.wait_for_log("ready")
            issued = len(endpoint.tokens)
            wait_until(lambda: len(endpoint.tokens) >= issued + 2)
            produce(cluster.plaintext, topic, [b"1"])
            wait_until(lambda: published(cluster, group) == [(4, 4)])
            for path in ("/", "/metrics", "/readyz", "/api/streams"):
                with urllib.request.urlopen(worker.url + path, timeout=10) as page:
                    assert_no_secret(page.read().decode(), cluster, endpoint)
            assert worker.stop() == 0


@pytest.fixture
def login_file(cluster, endpoint, tmp_path):
    path = tmp_path / "client.properties"
    path.write_text(way_in("PLAIN, Java's file", cluster, endpoint)[0], encoding="utf-8")
    return path


def test_status_and_reset_need_only_their_own_acls(cluster, login_file):
    def invoke(command, *arguments):
        allow(cluster.admin, documented_acls(command, topic, group))
        time.sleep(0.3)  # The broker learns of ACLs just after the controller.
        arguments = [command, "-F", str(login_file), "-g", group, *arguments]
        result = CliRunner().invoke(commands, arguments, catch_exceptions=False)
        assert result.exit_code == 0, result.output
        revoke_all(cluster.admin)
        return result.stdout

    topic, group = job_for(cluster, command=None)
    with Worker("-e", "-b", cluster.plaintext, "-t", topic, "-g", group, "--shards", 1) as worker:
        assert worker.wait() == 0
    assert re.search(r'"n1": ?3, ?"n0": ?4', invoke("status", "--json"))
    invoke("reset", "--yes")
    assert not [name for name in cluster.admin.list_topics(timeout=30).topics if group in name]


@pytest.mark.parametrize(
    ("resource", "named"), [("TRANSACTIONAL_ID", "TransactionalId"), ("TOPIC", "Topic")]
)
def test_a_missing_acl_stops_the_worker_with_one_line(cluster, login_file, resource, named):
    topic, group = job_for(cluster, command=None)
    acls = documented_acls("run", topic, group)
    allow(cluster.admin, [acl for acl in acls if (acl[0], acl[2]) != (resource, "WRITE")])
    arguments = ["-F", login_file, "-t", topic, "-g", group, "--listen", "127.0.0.1:0"]
    result = theta("run", "-e", *arguments, "--log-level", "error")
    assert result.returncode == 1
    assert re.fullmatch(rf"theta: Kafka denied access: .*{named}.*\n", result.stderr)


def test_a_scram_user_may_have_commas_and_equals_signs_in_its_name(cluster):
    properties = [
        *LOGIN.format(folder=cluster.folder).split(),
        *("sasl.mechanism=SCRAM-SHA-512", f"sasl.username={ODD_USER}", f"sasl.password={PASSWORD}"),
    ]
    with Connection.from_options(cluster.login, properties, None).admin() as admin:
        assert admin.list_topics() == []


@pytest.mark.parametrize(
    ("listener", "properties", "cause"),
    [
        ("tls", "", "if it expects TLS, set security.protocol=SSL"),
        ("tls", "security.protocol=SSL", "certificate is not trusted"),
        ("plaintext", TLS, "TLS handshake failed"),
        ("misnamed", TLS, "certificate is for another name"),
        ("mutual", TLS, "a client TLS certificate"),
        ("mutual", TLS + " ssl.keystore.location={folder}/stranger.pem", "a client TLS cert"),
        ("login", TLS, "expects a SASL login; set security.protocol=SASL_SSL"),
        ("clearlogin", "", "expects a SASL login; set security.protocol=SASL_PLAINTEXT"),
        ("tls", f"{LOGIN} sasl.mechanism=PLAIN sasl.password=hunter2", "expects no SASL login"),
        ("login", f"{LOGIN} sasl.mechanism=PLAIN sasl.password=hunter2", "login was refused"),
        ("login", f"{LOGIN} sasl.mechanism=SCRAM-SHA-512 sasl.password=hunter2", "was refused"),
        ("login", f"{OAUTH} sasl.oauthbearer.client.secret=hunter2", "token endpoint .* HTTP 401"),
        ("login", f"{OAUTH} sasl.oauthbearer.client.secret={CLIENT_SECRET}", "login was refused"),
        ("astray", "", r"sends clients on to .*advertised.listeners.* connection refused"),
    ],
    ids=lambda value: value[:24],
)
def test_a_failed_connection_names_its_cause_without_waiting_for_the_timeout(
    cluster, endpoint, listener, properties, cause
):
    given = properties.format(folder=cluster.folder, url=endpoint.url).split()
    started_s = time.monotonic()
    with pytest.raises(Unreachable, match=cause) as failure:
        Connection.from_options(getattr(cluster, listener), given, None).admin()
    assert time.monotonic() - started_s < 9
    assert "hunter2" not in str(failure.value)
