"""The HTTP client and its two users, against servers and a proxy on loopback."""

import socket
import socketserver
import threading
from contextlib import ExitStack, contextmanager, suppress
from urllib.parse import urlsplit

import pytest

from tests.decode.registry_server import private_tls, registry_server
from tests.support import free_port
from tests.support.token_endpoint import CLIENT_ID, CLIENT_SECRET, token_endpoint
from worker.decode.registry.client import Registry
from worker.http_client import HttpClient, NoAnswer, basic_authorization
from worker.kafka.settings.oauth import TokenProvider
from worker.kafka.settings.properties import OAUTH


@pytest.fixture(autouse=True)
def no_proxy_from_outside(monkeypatch):
    for name in ("http_proxy", "https_proxy", "all_proxy", "no_proxy"):
        monkeypatch.delenv(name, raising=False)
        monkeypatch.delenv(name.upper(), raising=False)


@contextmanager
def listening(handle):
    """Calls `handle(connection, head)` for each request. Gives the server, with its `heads`."""

    class Handler(socketserver.BaseRequestHandler):
        def handle(self):
            head = b""
            while not head.endswith(b"\r\n\r\n") and (byte := self.request.recv(1)):
                head += byte
            server.heads.append(head.decode())
            with suppress(OSError):
                handle(self.request, head.decode())

    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), Handler) as server:
        server.daemon_threads, server.heads = True, []
        server.url = f"http://127.0.0.1:{server.server_address[1]}"
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()


def answering(answer):
    return listening(lambda connection, _: connection.sendall(answer))


def relay(client, head):
    """A forward proxy, to ports on loopback."""

    def pump(source, sink):
        with suppress(OSError):
            while data := source.recv(1 << 16):
                sink.sendall(data)

    method, target, _ = head.split(" ", 2)
    url = urlsplit(f"//{target}" if method == "CONNECT" else target)
    with socket.create_connection(("127.0.0.1", url.port)) as upstream:
        if method == "CONNECT":
            client.sendall(b"HTTP/1.1 200 OK\r\n\r\n")
        else:
            upstream.sendall(head.replace(f"http://{url.netloc}", "", 1).encode())
        threading.Thread(target=pump, args=(client, upstream), daemon=True).start()
        pump(upstream, client)
        client.shutdown(socket.SHUT_RDWR)


def call(url, timeout_s=30):
    return HttpClient({"Authorization": "Bearer s3cret"}, 1000).call(url, timeout_s)


def test_the_registry_and_the_token_endpoint_are_called_through_the_proxy(monkeypatch):
    with listening(relay) as proxy, registry_server() as registry, token_endpoint() as endpoint:
        monkeypatch.setenv("HTTP_PROXY", proxy.url.replace("//", "//me:pw@"))
        registry.register("s", {"schema": '"int"'})
        assert Registry(registry.url).schema(1).texts == ('"int"',)
        login = {"client.id": CLIENT_ID, "client.secret": CLIENT_SECRET}
        settings = login | {"token.endpoint.url": endpoint.url}
        token = TokenProvider({OAUTH + name: value for name, value in settings.items()}).token()
    assert [token] == endpoint.tokens
    targets = [head.split()[1] for head in proxy.heads]
    assert targets == [f"{registry.url}/schemas/ids/1", endpoint.url]
    assert all(basic_authorization("me", "pw") in head for head in proxy.heads)


def test_https_is_tunnelled_so_that_the_proxy_sees_no_credentials(tmp_path, monkeypatch):
    monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "ca.pem"))
    with listening(relay) as proxy, registry_server(private_tls(tmp_path)) as registry:
        monkeypatch.setenv("HTTPS_PROXY", proxy.url)
        registry.authorization = "Bearer s3cret"
        assert call(f"https://{registry.address}/subjects") == (200, b"[]")
    [head] = proxy.heads
    assert head.startswith(f"CONNECT {registry.address} ")
    assert "s3cret" not in head


@pytest.mark.parametrize(
    ("no_proxy", "proxied"), [("127.0.0.1", 0), ("127.0.0.0/8", 0), ("*", 0), (".example", 1)]
)
def test_no_proxy_bypasses_the_proxy(monkeypatch, no_proxy, proxied):
    with listening(relay) as proxy, registry_server() as registry:
        monkeypatch.setenv("HTTP_PROXY", proxy.url)
        monkeypatch.setenv("NO_PROXY", no_proxy)
        assert call(f"{registry.url}/subjects") == (200, b"[]")
    assert len(proxy.heads) == proxied


@pytest.mark.parametrize("fault", ["closed", "refusing", "mistyped"])
def test_a_proxy_at_fault_is_named_without_its_password(monkeypatch, fault):
    closed = f"127.0.0.1:{free_port()}"
    with answering(b"HTTP/1.1 407 s3cret\r\n\r\n") as refusing:
        proxy = {"closed": f"http://{closed}", "refusing": refusing.url, "mistyped": "htp://x"}
        monkeypatch.setenv("HTTPS_PROXY", proxy[fault].replace("//", "//me:s3cret@"))
        with pytest.raises(NoAnswer, match="HTTPS_PROXY") as failure:
            call(f"https://{closed}/s3cret")
    assert "s3cret" not in str(failure.value)


def test_a_redirect_is_not_followed():
    with ExitStack() as stack:
        elsewhere = stack.enter_context(answering(b"HTTP/1.1 200 OK\r\n\r\n"))
        redirect = f"HTTP/1.1 307 Moved\r\nLocation: {elsewhere.url}\r\n\r\n".encode()
        assert call(stack.enter_context(answering(redirect)).url).status == 307
    assert not elsewhere.heads


@pytest.mark.parametrize(
    ("answer", "complaint"),
    [
        (b"HTTP/1.1 200 OK\r\n\r\n" + b"s3cret" * 200, "more than 1,000 bytes"),
        (b"HTTP/1.1 200 OK\r\nContent-Length: 99\r\n\r\ns3cret", "does not answer"),
        (b"s3cret\r\n\r\n", "does not answer"),
    ],
)
def test_a_long_cut_or_garbled_answer_is_none_and_is_not_quoted(answer, complaint):
    with answering(answer) as server, pytest.raises(NoAnswer, match=complaint) as failure:
        call(f"{server.url}/s3cret")
    assert "s3cret" not in str(failure.value)


@pytest.mark.parametrize("start", [b"HTTP/1.1 200 OK\r\nX: ", b"HTTP/1.1 200 OK\r\n\r\n"])
def test_the_deadline_holds_for_an_answer_that_trickles_for_ever(start):
    over = threading.Event()

    def trickle(connection, _):
        connection.sendall(start)
        while not over.wait(0.05):
            connection.sendall(b"x")

    with listening(trickle) as server, pytest.raises(NoAnswer, match="in time"):
        try:
            call(server.url, timeout_s=0.3)
        finally:
            over.set()
