"""A server of OpenAI's API that does what each request's `act` says, for failures on demand.

Its answer is the prompt's words, a token each. It adds a line to the file `seen` for each request
that it starts, and for each stream whose reader leaves.
"""

import argparse
import json
import os
import select
import sys
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

parser = argparse.ArgumentParser()
parser.add_argument("host")
parser.add_argument("port", type=int)
parser.add_argument("--model", default="org/true-name")
parser.add_argument("--ms", type=float, default=0, help="for each token")
parser.add_argument("--room", type=int, default=10_000, help="for requests at once")
parser.add_argument("--open", action="store_true", help="check no token")
parser.add_argument("--key", default=os.environ["VLLM_API_KEY"])
options = parser.parse_args()
prefixes = set()
room = threading.Semaphore(options.room)


def note(**fields):
    with Path("seen").open("a") as file:
        file.write(json.dumps({"pid": os.getpid(), "model": options.model, **fields}) + "\n")


def is_first(name):
    try:
        Path(name).touch(exist_ok=False)
    except FileExistsError:
        return False
    return True


class Engine(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def log_message(self, *_):
        pass

    def answer(self, status, body):
        data = body.encode() if isinstance(body, str) else json.dumps(body, indent=1).encode()
        self.send_response(status)
        self.send_header("Content-Length", str(len(data)))
        self.end_headers()
        self.wfile.write(data)

    def lets_in(self):
        if options.open or self.headers["Authorization"] == f"Bearer {options.key}":
            return True
        self.answer(401, {"error": "Unauthorized"})
        return False

    def do_GET(self):
        if Path("loading").exists():
            self.answer(503, {"error": {"message": "Loading model"}})
        elif self.lets_in():
            self.answer(200, {"object": "list", "data": [{"id": options.model}]})

    def do_POST(self):
        text = self.rfile.read(int(self.headers["Content-Length"])).decode()
        if not self.lets_in():
            return
        request = json.loads(text)
        if request.get("model") != options.model:
            self.answer(404, {"detail": "no such model"})
            return
        prompt = request.get("prompt") or request.get("input") or request["messages"][-1]["content"]
        note(prompt=prompt, text=text, authorization=self.headers["Authorization"])
        act = request.get("act", "")
        if act.endswith(" once"):
            act = act.removesuffix(" once") if is_first(f"did {act} {prompt}") else ""
        if Path(f"broken-{os.getpid()}").exists():
            act = "500"
        while Path("paused").exists() and "after the pause" in prompt:
            time.sleep(0.02)
        if act == "cache" and prompt[:1000] not in prefixes:
            prefixes.add(prompt[:1000])
            note(missed=True)
            time.sleep(0.3)
        if act.startswith("die"):
            print(f"failed on {prompt}", file=sys.stderr, flush=True)
        if act == "die":
            os._exit(1)
        elif act.isdigit():
            self.answer(int(act), "Internal Server Error" if act == "500" else {"message": "no"})
        elif act == "hold":
            select.select([self.connection], [], [])
            note(left=prompt)
        else:
            (self.stream if request.get("stream") else self.complete)(request, prompt.split(), act)

    def complete(self, request, words, act):
        if not room.acquire(blocking=False):
            self.answer(503, {"error": {"message": "full"}})
            return
        time.sleep(len(words) * options.ms / 1000)
        room.release()
        reason = "abort" if act == "abort" else "stop"
        message = {"role": "assistant", "content": " ".join(words)}
        body = {"choices": [{"index": 0, "message": message, "finish_reason": reason}]}
        if act != "no usage":
            body["usage"] = {"prompt_tokens": 10, "completion_tokens": len(words)}
        if act == "cache":
            body["usage"] = {"prompt_tokens": len(words), "completion_tokens": 1}
        self.answer(200, body | {"model": request["model"]})

    def chunk(self, text):
        self.wfile.write(b"%x\r\n%s\r\n" % (len(text.encode()), text.encode()))

    def event(self, delta, reason=None):
        choice = {"index": 0, "delta": delta, "finish_reason": reason}
        self.chunk(f"data: {json.dumps({'choices': [choice]})}\n\n")

    def stream(self, request, words, act):
        self.send_response(200)
        self.send_header("Content-Type", "text/event-stream; charset=utf-8")
        self.send_header("Transfer-Encoding", "chunked")
        self.end_headers()
        self.chunk(": ping\n\n")
        if act == "die after headers":
            self.chunk('data: {"cho')
            os._exit(1)
        try:
            for word in words:
                time.sleep(options.ms / 1000)
                self.event({"content": word + " "})
            while act == "flood":
                self.event({"content": "x" * 50_000})
                note(flooded=50_000)
        except OSError:
            note(left=" ".join(words))
            return
        if act == "die in mid-stream":
            self.chunk('data: {"cho')
            os._exit(1)
        if act != "end early":
            self.event({}, "abort" if act == "abort" else "stop")
            if request["stream_options"]["include_usage"]:
                usage = {"prompt_tokens": 10, "completion_tokens": len(words)}
                self.chunk(f"data: {json.dumps({'choices': [], 'usage': usage})}\n\n")
        if act not in ("end early", "no done"):
            self.chunk("data: [DONE]\n\n")
        self.chunk("")


ThreadingHTTPServer.request_queue_size = 1024
ThreadingHTTPServer((options.host, options.port), Engine).serve_forever()
