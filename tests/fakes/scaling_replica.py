"""A replica whose answer depends on parameters: y = x * the request's scale + the tensor's shift.

Its arguments are a host, a port, whether its metadata is full, empty or missing, and the
milliseconds that a call and an element take. It adds each call to the file `calls`, and answers
none while there is a file `hold`.
"""

import json
import sys
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

host, port, metadata, ms, ms_an_element = sys.argv[1:]


def described(name):
    return [{"name": name, "datatype": "FP32", "shape": [-1, -1]}] if metadata == "full" else []


def infer(request):
    (x,) = request["inputs"]
    scale = request.get("parameters", {}).get("scale", 1)
    shift = x.get("parameters", {}).get("shift", 0)
    time.sleep((float(ms) + float(ms_an_element) * len(x["data"])) / 1000)
    names = [output["name"] for output in request.get("outputs", [{"name": "y"}])]
    data = [value * scale + shift for value in x["data"]]
    return {
        "parameters": {"scale": scale, "first": x["data"][0]},
        "outputs": [x | {"name": name, "data": data} for name in names],
    }


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    wbufsize = -1

    def do_GET(self):
        if metadata == "missing" and not self.path.endswith("/ready"):
            self.answer(404, {"error": "there is no such route"})
        else:
            self.answer(200, {"inputs": described("x"), "outputs": described("y")})

    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        with Path("calls").open("a") as calls:
            print(json.dumps(request), file=calls)
        while Path("hold").exists():
            time.sleep(0.01)
        parameters = request.get("parameters", {})
        if "status" in parameters:
            self.answer(parameters["status"], {"error": "as asked"})
        else:
            self.answer(200, infer(request))

    def answer(self, status, fields):
        body = json.dumps(fields).encode()
        self.send_response_only(status)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)


ThreadingHTTPServer((host, int(port)), Handler).serve_forever()
