"""The rows' schemas, and as much of a schema registry as it takes to look them up."""

import json
import threading
from functools import cache
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

SCHEMA_ID, PROTOBUF_SCHEMA_ID = 1, 2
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
_PROTO = """
    syntax = "proto3";
    import "google/protobuf/timestamp.proto";
    message Observation {
      string id = 1;
      google.protobuf.Timestamp ts = 2;
      string region = 3;
      string assay = 4;
      bool outcome = 5;
    }
"""
_ANSWERS = {
    f"/schemas/ids/{SCHEMA_ID}": {"schema": json.dumps(SCHEMA)},
    f"/schemas/ids/{PROTOBUF_SCHEMA_ID}": {"schema": _PROTO, "schemaType": "PROTOBUF"},
}


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self) -> None:
        known = _ANSWERS.get(self.path.partition("?")[0])
        body = json.dumps(known or {"error_code": 40403})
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
