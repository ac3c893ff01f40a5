"""A language model's service whose replicas are scripted, and plain HTTP to it."""

import json
import sys
from contextlib import closing

from harness import ROOT, toml
from services import Service, variant

CHAT = "/v1/chat/completions"
ENGINE = f"{sys.executable} {ROOT}/tests/fakes/scripted_engine.py {{host}} {{port}}"


def engine(name="only", options="", **keys):
    return variant(name, command=f"exec {ENGINE} {options}", **keys)


def llm_file(variants, **keys):
    keys = {"name": "m", "protocol": "openai", **keys}
    return "[service]\n" + "".join(f"{k} = {toml(v)}\n" for k, v in keys.items()) + variants


def chat(prompt, **fields):
    return {"model": "m", "messages": [{"role": "user", "content": prompt}], **fields}


def start(berth, text, *options, slots=2, **launch):
    (berth.folder / "service.toml").write_text(text)
    command = [berth.program, "serve", "service.toml", "--out", berth.out, "--profile", "none"]
    command += ["--slots-per-node", str(slots)] if slots else []
    return berth.launch([*command, *options], **({"n": None} | launch))


def serve(berth, text, *options, status=0, **launch):
    return berth.finish(start(berth, text, *options, **launch), status)


def whole_lines(path):
    lines = path.read_text().split("\n")[:-1] if path.exists() else []
    return [json.loads(line) for line in lines]


def seen(berth, field="prompt"):
    """What the replicas have noted that has that field."""
    return [entry for entry in whole_lines(berth.folder / "seen") if field in entry]


class LlmService(Service):
    def ask(self, prompt, **fields):
        return self.send(CHAT, chat(prompt, **fields))

    def open(self, prompt, **fields):
        """The connection, on which the request has been sent."""
        connection = self.connect()
        connection.request("POST", CHAT, json.dumps(chat(prompt, **fields)), self.headers)
        return connection

    def stream(self, prompt, **fields):
        """The data of each event."""
        with closing(self.open(prompt, stream=True, **fields)) as connection:
            response = connection.getresponse()
            text = response.read().decode()
        assert response.status == 200, text
        assert text.endswith("\n\n")
        data = [event.removeprefix("data: ") for event in text.split("\n\n")[:-1]]
        return [each if each == "[DONE]" else json.loads(each) for each in data]


def text_of(events):
    choices = [
        event["choices"][0] for event in events if event != "[DONE]" and event.get("choices")
    ]
    return "".join(choice["delta"].get("content", "") for choice in choices)
