"""As much of a Schema Registry as Confluent's serialisers and our reader use."""

import json
import re
import ssl
import threading
import uuid
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, unquote, urlsplit

from tests.support.certificates import issue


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
        if any(self.headers[name] != value for name, value in server.required_headers.items()):
            return 401, {"error_code": 401, "message": "Unauthorized"}
        url = urlsplit(self.path)
        query = dict(parse_qsl(url.query))
        visible = [s for s in server.schemas if s["subject"] not in server.hidden_subjects]
        match [unquote(part) for part in url.path.split("/")[1:]]:
            case ["subjects"]:
                return 200, sorted({s["subject"] for s in visible})
            case ["subjects", subject, "versions"] if posted:
                return 200, server.register(subject, posted)
            case ["subjects", subject] if posted:
                return self._versions(subject, ["latest"], visible)
            case ["schemas", "guids", guid]:
                found = [s for s in visible if s["guid"] == guid]
                return (200, found[0]) if found else (404, {"error_code": 40403})
            case ["apis", "registry", "v2", "ids", "globalIds", number]:
                found = server.apicurio_schemas.get(int(number))
                return (200, found) if found else (404, {"error_code": 404})
            case ["subjects", subject, "versions", *version]:
                return self._versions(subject, version, visible)
            case ["schemas", "ids", schema_id, *versions]:
                found = server.find(int(schema_id), query.get("subject"), visible)
                if found is None:
                    name = "Schema" if server.kind == "karapace" else f"Schema {schema_id}"
                    return 404, {"error_code": 40403, "message": f"{name} not found"}
                if versions:
                    return 200, [{key: found[key] for key in ("subject", "version")}]
                keys = found.keys() - {"id", "version"} - server.fields_left_out
                highest = {"maxId": len(server.schemas)} if "fetchMaxId" in query else {}
                return 200, {key: found[key] for key in keys} | highest
        return 404, {"error_code": 404, "message": "HTTP 404 Not Found"}

    def _versions(self, subject, version, visible):
        if subject in self.server.hidden_subjects and self.server.denial_status == 403:
            return 403, {"message": "Forbidden"}
        found = [s for s in visible if s["subject"] == subject]
        if not found:
            return 404, {"error_code": 40401, "message": f"Subject '{subject}' not found."}
        if not version:
            return 200, [s["version"] for s in found]
        return 200, found[-1 if version == ["latest"] else int(version[0]) - 1]

    def log_message(self, *message):
        pass


class _Server(ThreadingHTTPServer):
    is_down = False
    # The Authorization header to insist on.
    authorization = None
    # "confluent" searches its contexts for an id's subject, "karapace" ignores the subject, and
    # "strict" looks under that subject alone.
    kind = "confluent"
    # Those that the user's ACLs do not cover. Karapace answers 403 for one, or in later releases
    # 404; for its ids it always answers 404.
    hidden_subjects, denial_status = (), 403
    # Older releases do not say which subject an id was found under.
    fields_left_out = frozenset()

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.address = f"127.0.0.1:{self.server_port}"
        self.url = f"http://{self.address}"
        self.schemas, self.requests = [], []
        self.required_headers, self.apicurio_schemas = {}, {}

    def register(self, subject, schema):
        version = 1 + sum(known["subject"] == subject for known in self.schemas)
        schema_id = 1 + sum(_context(s["subject"]) == _context(subject) for s in self.schemas)
        entry = schema | {"subject": subject, "version": version, "id": schema_id}
        entry["guid"] = str(uuid.UUID(int=len(self.schemas) + 1))
        # The real one leaves out its default type.
        if entry.get("schemaType") == "AVRO":
            del entry["schemaType"]
        self.schemas.append(entry)
        return entry

    def find(self, schema_id, subject, visible):
        with_id = [s for s in visible if s["id"] == schema_id]
        found = [s for s in with_id if not _context(s["subject"])]
        if subject and self.kind != "karapace":
            own = [s for s in with_id if s["subject"] == _context(s["subject"]) + subject]
            found = own if self.kind == "strict" else own + found
        return found[0] if found else None


def _context(subject):
    return re.match(r"(:\.\w+:)?", subject)[0]


def private_tls(folder):
    """A server's context, whose authority is left in `folder` as ca.pem."""
    authority = issue("authority")
    identity = issue("registry", authority)
    (folder / "ca.pem").write_text(authority.certificate_pem)
    (folder / "server.pem").write_text(identity.key_pem() + identity.certificate_pem)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(folder / "server.pem")
    return tls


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
