"""The Avro row's schema, and as much of a schema registry as it takes to look it up."""

import json
import threading
from functools import cache
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

SCHEMA_ID = 1
SCHEMA = {
    "type": "record",
    "name": "Observation",
    "fields": [
        {"name": "id", "type": "string"},
        {"name": "ts", "type": {"type": "long", "logicalType": "timestamp-millis"}},
        {"name": "region", "type": "string"},
        {"name": "assay", "type": "string"},
        {"name": "outcome", "type": "int"},
    ],
}


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self) -> None:
        known = self.path.partition("?")[0] == f"/schemas/ids/{SCHEMA_ID}"
        body = json.dumps({"schema": json.dumps(SCHEMA)} if known else {"error_code": 40403})
        self.send_response(200 if known else 404)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body.encode())

    def log_message(self, *message: object) -> None:
        pass


@cache
def registry_url() -> str:
    server = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    return f"http://127.0.0.1:{server.server_port}"
