import logging
import re
import ssl
from contextlib import suppress

import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from kafka import KafkaAdminClient, KafkaConsumer, KafkaProducer

from tests.support.certificates import issue
from worker.errors import UsageError
from worker.kafka.client.connection import Connection, require
from worker.kafka.settings import sources

SECRET = "hunter2"
LOGIN = ["security.protocol=SASL_PLAINTEXT", "sasl.mechanism=PLAIN", "sasl.username=ann"]
PLAIN_MODULE = "org.apache.kafka.common.security.plain.PlainLoginModule"


@pytest.fixture
def from_file(tmp_path):
    def connect(content, *properties, servers=None):
        path = tmp_path / "client.properties"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return Connection.from_options(servers, properties, path)

    return connect


def given_properties(*properties):
    return Connection.from_options("kafka:9092", properties, None)


def credentials(connection):
    config = connection.config("admin")
    return config["sasl_plain_username"], config["sasl_plain_password"]


def test_with_no_server_there_is_no_connection():
    assert Connection.from_options(None, ["client.id=a"], None) is None
    with pytest.raises(UsageError, match="-b HOST:PORT"):
        require(None)


@pytest.mark.parametrize(
    ("typed", "meant"),
    [
        ("a:1, b.example.org:2,", "a:1,b.example.org:2"),
        ("kafka", "kafka:9092"),
        ("SASL_SSL://kafka_1:9093", "kafka_1:9093"),
        ("[::1]:9094", "[::1]:9094"),
    ],
)
def test_servers_are_read_as_people_type_them(typed, meant):
    assert Connection.from_options(typed, (), None).servers == meant


@pytest.mark.parametrize("typed", [",", "a:b", "a:70000", "a..b:1", f"ann:{SECRET}@a:1", "a" * 64])
def test_other_servers_are_refused_unquoted(typed):
    with pytest.raises(UsageError, match=r"^-b \(bootstrap.servers\) must be HOST:PORT\S*$"):
        Connection.from_options(typed, (), None)


def test_a_java_file_saved_on_windows_reads_as_java_reads_it(from_file):
    lines = [
        "\ufeff# a comment that ends in a backslash \\",
        "! another",
        "bootstrap.servers = kafka\\:9093  ",
        "security.protocol: sasl_ssl",
        "  sasl.mechanism PLAIN",
        f"sasl.jaas.config={PLAIN_MODULE} required \\",
        "    username='ann' \\",
        r'    password="a\\"b\\\\c=\u00e9 #;\ud83d\ude00";',
    ]
    connection = from_file("\r\n".join(lines))
    assert connection.servers == "kafka:9093"
    assert credentials(connection) == ("ann", 'a"b\\c=é #;😀')


def test_in_a_librdkafka_file_a_backslash_is_itself(from_file):
    lines = ["metadata.broker.list=kafka", "sasl.password=a\\nb\\", *LOGIN]
    assert credentials(from_file("\n".join(lines))) == ("ann", "a\\nb\\")


def test_arguments_beat_variables_which_beat_the_file(from_file, monkeypatch):
    jaas = f'sasl.jaas.config={PLAIN_MODULE} required username="ann" password="file";'
    text = "\n".join(["bootstrap.servers=file:1", *LOGIN[:2], jaas])
    assert credentials(from_file(text)) == ("ann", "file")
    monkeypatch.setenv("THETA_KAFKA_SASL_PASSWORD", "variable\n")
    assert credentials(from_file(text)) == ("ann", "variable")
    connection = from_file(text, "sasl.password=x=y", servers="option:1")
    assert (connection.servers, credentials(connection)) == ("option:1", ("ann", "x=y"))


def test_kubernetes_service_variables_are_not_properties(monkeypatch):
    for name in ("SERVICE_HOST", "SERVICE_PORT", "PORT", "PORT_9092_TCP", "BOOTSTRAP_SERVICE_HOST"):
        monkeypatch.setenv(f"THETA_KAFKA_{name}", "x")
    monkeypatch.setenv("THETA_KAFKA_CLIENT_RACK", "b")
    assert sources.from_environment() == {"client.rack": "b"}


def test_a_tunable_overrides_the_default_of_the_clients_that_have_it():
    connection = given_properties(
        "session.timeout.ms=900", "fetch.message.max.bytes=5", "compression.codec=GZIP"
    )
    consumer = connection.config("consumer", session_timeout_ms=6000, heartbeat_interval_ms=300)
    assert consumer["session_timeout_ms"] == 900
    assert (consumer["heartbeat_interval_ms"], consumer["max_partition_fetch_bytes"]) == (300, 5)
    assert connection.config("producer")["compression_type"] == "gzip"
    clients = {"consumer": KafkaConsumer, "producer": KafkaProducer, "admin": KafkaAdminClient}
    for role, client in clients.items():
        assert connection.config(role).keys() <= client.DEFAULT_CONFIG.keys()


@pytest.mark.parametrize(
    "setting",
    [
        "metadata.max.idle.ms=180000",
        "metadata.recovery.strategy=rebootstrap",
        "topic.metadata.refresh.interval.ms=60000",
        "sticky.partitioning.linger.ms=25",
        "socket.connection.setup.timeout.ms=30000",
        "compression.type=lz4",
    ],
)
def test_a_vendors_advice_that_does_not_apply_changes_nothing(setting):
    for role in "consumer", "producer", "admin":
        assert given_properties(setting).config(role) == given_properties().config(role)


def test_what_vendors_put_in_their_sample_files_stops_nobody(from_file, broker, caplog):
    connection = from_file(
        "acks=all\nclient.dns.lookup=use_all_dns_ips\nsession.timeout.ms=45000\n"
        "request.timeout.ms=60000\nconnections.max.idle.ms=180000\nauto.offset.reset=earliest\n"
        "key.serializer=a.B\nschema.registry.url=https://registry\nbasic.auth.user.info=a:b\n"
        "ssl.endpoint.identification.algorithm=https\ngroup.id=sample\nretries=3\n",
        servers=broker,
    )
    assert "group.id is not used" in caplog.text
    KafkaProducer(**connection.config("producer", delivery_timeout_ms=6000, linger_ms=5)).close()


@pytest.mark.parametrize(
    "setting",
    [
        "acks=1",
        "request.required.acks=0",
        "enable.idempotence=false",
        "enable.auto.commit=true",
        "isolation.level=read_uncommitted",
        "auto.offset.reset=latest",
        "transactional.id=mine",
        "group.instance.id=a",
        "check.crcs=false",
    ],
)
def test_what_would_break_exactly_once_is_refused_by_name(setting):
    name = setting.partition("=")[0].removeprefix("request.required.")
    with pytest.raises(UsageError, match=f"{name} would break exactly-once"):
        given_properties(setting)


@pytest.mark.parametrize(
    ("properties", "message"),
    [
        ([f"sasl.pasword={SECRET}"], "sasl.pasword is not .* did you mean sasl.password"),
        ([f"sasl.password:{SECRET}"], "property 1 of -X"),
        ([f"sasl.password={SECRET}"], "no effect until security.protocol"),
        ([f"linger.ms={SECRET}"], "linger.ms must be a whole number"),
        (["max.in.flight=6"], "from 1 to 5"),
        (["compression.type=brotli"], "none, gzip"),
        (["security.protocol=SASL_SSL"], "needs sasl.mechanism"),
        ([*LOGIN, "sasl.mechanism=GSSAPI"], "sasl.mechanism must be one of"),
        (LOGIN, "needs sasl.username and sasl.password"),
        ([*LOGIN, "sasl.mechanism=OAUTHBEARER"], "needs sasl.oauthbearer.token.endpoint.url"),
        ([*LOGIN, "sasl.mechanism=AWS_MSK_IAM"], "needs security.protocol=SASL_SSL"),
        ([f'sasl.jaas.config={PLAIN_MODULE} required password="{SECRET}'], "not of the form"),
        ([f'sasl.jaas.config={PLAIN_MODULE} required pw="{SECRET}";'], "the option pw"),
        (["sasl.jaas.config=a.Krb5LoginModule required;"], "must name one of"),
        (["security.protocol=SSL", "ssl.ca.location=/nowhere.pem"], "cannot read /nowhere.pem"),
        (["security.protocol=SSL", f"ssl.key.pem={SECRET}"], "ssl.key.pem is not PEM"),
        (["security.protocol=SSL", f"ssl.key.location=-----BEGIN {SECRET}"], "takes a path"),
    ],
)
def test_a_mistake_is_named_and_its_value_is_not(properties, message):
    with pytest.raises(UsageError, match=message) as refusal:
        given_properties(*properties)
    assert SECRET not in str(refusal.value)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (f"acks=all\n\n{SECRET}\n", "line 3 of"),
        (f"acks=all\n{SECRET} {SECRET}\n", "line 2 of"),
        ("acks=all".encode("utf-16"), "not UTF-8"),
        (b"#" * (5 << 20), "larger than the limit"),
    ],
    ids=["a stray word", "stray words", "utf-16", "huge"],
)
def test_a_broken_file_is_refused_unquoted(from_file, content, message):
    with pytest.raises(UsageError, match=message) as refusal:
        from_file(content)
    assert SECRET not in str(refusal.value)


@pytest.mark.parametrize("name", ["ssl.truststore.location", "ssl.keystore.location"])
def test_a_java_keystore_is_refused_with_the_way_to_convert_it(tmp_path, name):
    store = tmp_path / "my store.jks"
    store.write_bytes(bytes.fromhex("feedfeed0000000200000000") + bytes(20))
    command = re.escape(f"keytool -importkeystore -srckeystore '{store}'")
    with pytest.raises(UsageError, match=f"JKS.*{command}"):
        given_properties("security.protocol=SSL", f"{name}={store}")


def test_a_key_must_open_and_match_its_certificate():
    mine, other = issue("mine"), issue("other")
    base = ["security.protocol=SSL", f"ssl.certificate.pem={mine.certificate_pem}"]
    for extra, message in [
        ([], "both a certificate and its key"),
        ([f"ssl.key.pem={other.key_pem()}"], "does not belong"),
        ([f"ssl.key.pem={mine.key_pem(SECRET)}"], "ssl.key.password does not open"),
    ]:
        with pytest.raises(UsageError, match=message):
            given_properties(*base, *extra)


def test_certificates_and_names_are_verified_unless_turned_off():
    def checks(*properties):
        config = given_properties("security.protocol=SSL", *properties).config("consumer")
        return config["ssl_context"].verify_mode, config["ssl_context"].check_hostname

    assert checks() == (ssl.CERT_REQUIRED, True)
    assert checks("ssl.endpoint.identification.algorithm=") == (ssl.CERT_REQUIRED, False)
    assert checks("enable.ssl.certificate.verification=false") == (ssl.CERT_NONE, False)


def test_printing_a_connection_or_its_config_shows_no_secret():
    connection = given_properties(*LOGIN, f"sasl.password={SECRET}")
    assert SECRET not in f"{connection} {connection!r} {connection.config('producer')}"


def test_the_librarys_debug_log_stays_off_when_ours_is_on(caplog):
    caplog.set_level(logging.DEBUG)
    assert not logging.getLogger("kafka.net.connection").isEnabledFor(logging.DEBUG)


PIECES = [
    *("\\", "\n", "\r", " ", "=", ":", "#", '"', "'", ";", "\\u", "\\ud83d", "é", "²", "\0", "1"),
    *("sasl.jaas.config=", PLAIN_MODULE, " required ", "password=", "bootstrap.servers="),
    *("linger.ms=", "\nsecurity.protocol=SSL\n", "ssl.key.pem=", "ssl.ca.pem=", "sasl.password="),
    *("-----BEGIN CERTIFICATE-----", "-----END CERTIFICATE-----", "ssl.ca.location=missing-"),
]


@given(st.lists(st.sampled_from(PIECES), max_size=14).map("".join))
@example("security.protocol=SSL\nssl.ca.location=missing-\\u0000")
@example("security.protocol=SSL\nssl.ca.location=~missing-user/ca.pem")
def test_any_file_is_read_or_refused_in_one_line(tmp_path_factory, text):
    path = tmp_path_factory.getbasetemp() / "fuzzed.properties"
    path.write_text(text, encoding="utf-8")
    with suppress(UsageError):
        assert Connection.from_options("kafka", (), path).servers == "kafka:9092"


@given(st.text(min_size=1))
def test_any_password_survives_javas_two_layers_of_escapes(tmp_path_factory, password):
    quoted = password.replace("\\", "\\\\").replace('"', '\\"').replace("\n", "\\n")
    jaas = f'{PLAIN_MODULE} required username="ann" password="{quoted}";'
    escaped = "\\u" + jaas.encode("utf-16-be").hex(" ", 2).replace(" ", "\\u")
    path = tmp_path_factory.getbasetemp() / "escaped.properties"
    path.write_text(f"sasl.jaas.config={escaped}")
    assert credentials(Connection.from_options("kafka", LOGIN[:2], path)) == ("ann", password)
