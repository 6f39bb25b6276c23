"""As much of a Schema Registry as Confluent's serialisers and our reader use."""

import json
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote, urlsplit


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self._answer(None)

    def do_POST(self):
        self._answer(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))

    def _answer(self, posted):
        self.server.requests.append(self.path)
        status, answer = self._route(posted)
        body = json.dumps(answer).encode()
        self.send_response(status)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def _route(self, posted):
        server = self.server
        if server.is_down:
            return 503, {}
        if server.authorization not in (None, self.headers["Authorization"]):
            return 401, {"error_code": 401, "message": f"not {self.headers['Authorization']}"}
        match [unquote(part) for part in urlsplit(self.path).path.split("/")[1:]]:
            case ["subjects", subject, "versions"] if posted:
                return 200, server.register(subject, posted)
            case ["subjects", subject, "versions", version]:
                found = [s for s in server.schemas if s["subject"] == subject][int(version) - 1 :]
            case ["schemas", "ids", schema_id]:
                found = [s for s in server.schemas if s["id"] == int(schema_id)]
            case _:
                return 404, {"error_code": 404, "message": "HTTP 404 Not Found"}
        return (200, found[0]) if found else (404, {"error_code": 40403, "message": "not found"})

    def log_message(self, *message):
        pass


class _Server(ThreadingHTTPServer):
    is_down = False
    # The Authorization header to insist on.
    authorization = None

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.address = f"127.0.0.1:{self.server_port}"
        self.url = f"http://{self.address}"
        self.schemas, self.requests = [], []

    def register(self, subject, schema):
        version = 1 + sum(known["subject"] == subject for known in self.schemas)
        entry = schema | {"subject": subject, "version": version, "id": len(self.schemas) + 1}
        # The real one leaves out its default type.
        if entry.get("schemaType") == "AVRO":
            del entry["schemaType"]
        self.schemas.append(entry)
        return entry


@contextmanager
def registry_server(tls=None):
    with _Server() as server:
        if tls:
            server.socket = tls.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()
