"""The least that a command needs to be a replica of `berth serve`.

Its model doubles its input, after a pause that stands for the work:

    [[variant]]
    name    = "mine"
    command = "python3 replica.py --host {host} --port {port} --pause-ms 5"
"""

import argparse
import hmac
import json
import os
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--host", required=True)
parser.add_argument("--port", type=int, required=True)
parser.add_argument("--pause-ms", type=float, default=0, help="for each call")
parser.add_argument("--pause-ms-a-row", type=float, default=0)
options = parser.parse_args()

AUTHORISATION = f"Bearer {os.environ['BERTH_REPLICA_TOKEN']}".encode()
METADATA = {
    "name": os.environ["BERTH_MODEL_NAME"],
    "inputs": [{"name": "x", "datatype": "FP32", "shape": [-1, 2]}],
    "outputs": [{"name": "y", "datatype": "FP32", "shape": [-1, 2]}],
}


def infer(request: dict[str, Any]) -> dict[str, Any]:
    (tensor,) = request["inputs"]
    time.sleep((options.pause_ms + tensor["shape"][0] * options.pause_ms_a_row) / 1000)
    return {"outputs": [{**tensor, "name": "y", "data": [2 * x for x in tensor["data"]]}]}


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    wbufsize = -1

    def do_GET(self) -> None:
        """The metadata will do for the health routes too, as only their status counts."""
        if self.is_the_front_end():
            self.answer(METADATA)

    def do_POST(self) -> None:
        if self.is_the_front_end():
            self.answer(infer(json.loads(self.rfile.read(int(self.headers["Content-Length"])))))

    def is_the_front_end(self) -> bool:
        if hmac.compare_digest(self.headers.get("Authorization", "").encode(), AUTHORISATION):
            return True
        self.send_error(401)
        return False

    def answer(self, fields: dict[str, Any]) -> None:
        body = json.dumps(fields).encode()
        self.send_response_only(200)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)


ThreadingHTTPServer((options.host, options.port), Handler).serve_forever()
