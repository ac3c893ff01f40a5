"""A server of OpenAI's protocol that takes an engine's time, and computes nothing.

It works in steps. A step gives each decoding sequence a token, and computes up to 8,192 tokens of
prompts, oldest first, less the blocks that its cache holds. Four bytes of a prompt are a token.
"""

import argparse
import array
import asyncio
import json
import os
from collections import OrderedDict, deque
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

BYTES_A_TOKEN = 4
TOKENS_A_BLOCK = 512
PROMPT_TOKENS_A_STEP = 8192
MODEL = "stand-in"
WORD = " the"


class PrefixCache:
    """Drops the least recently used block, and of one prompt's blocks the deepest first."""

    def __init__(self, most_blocks: int) -> None:
        self.most_blocks = most_blocks
        self.held: OrderedDict[int, None] = OrderedDict()

    def tokens_held(self, blocks: list[int]) -> int:
        return TOKENS_A_BLOCK * sum(block in self.held for block in blocks)

    def add(self, blocks: list[int]) -> None:
        for block in reversed(blocks):
            self.held[block] = None
            self.held.move_to_end(block)
        while len(self.held) > self.most_blocks:
            self.held.popitem(last=False)


def blocks_of(prompt: str) -> list[int]:
    """Each whole block's name stands for all that precedes it too."""
    size, names = BYTES_A_TOKEN * TOKENS_A_BLOCK, [0]
    for end in range(size, len(prompt) + 1, size):
        names.append(hash((names[-1], prompt[end - size : end])))
    return names[1:]


class Sequence:
    """`give_token` returns false once the client has left."""

    def __init__(self, prompt: str, tokens_wanted: int, give_token: Callable[[], bool]) -> None:
        self.blocks = blocks_of(prompt)
        self.prompt_tokens = max(1, len(prompt) // BYTES_A_TOKEN)
        self.prompt_left = self.prompt_tokens
        self.cached_tokens: int | None = None
        self.tokens_left = tokens_wanted
        self.give_token = give_token
        self.ended = asyncio.Event()


@dataclass(frozen=True)
class StepTime:
    """In milliseconds."""

    fixed: float
    a_sequence: float
    a_prompt_token: float

    def seconds(self, sequences: int, prompt_tokens: int) -> float:
        work = self.a_sequence * sequences + self.a_prompt_token * prompt_tokens
        return (self.fixed + work) / 1000


class Engine:
    def __init__(self, step_time: StepTime, most_active: int, cache: PrefixCache) -> None:
        self.step_time, self.most_active, self.cache = step_time, most_active, cache
        self.waiting: deque[Sequence] = deque()
        self.decoding: list[Sequence] = []
        self.has_work = asyncio.Event()

    async def answer(self, sequence: Sequence) -> None:
        self.waiting.append(sequence)
        self.has_work.set()
        await sequence.ended.wait()

    async def run(self) -> None:
        now = asyncio.get_running_loop().time
        while await self.has_work.wait():
            # The steps keep their own clock, so that late timers do not add up.
            end = now()
            while self.waiting or self.decoding:
                prompt_tokens, computed = self.compute_prompts()
                end += self.step_time.seconds(len(self.decoding), prompt_tokens)
                await asyncio.sleep(end - now())
                self.give_tokens(computed)
            self.has_work.clear()

    def compute_prompts(self) -> tuple[int, list[Sequence]]:
        """Returns the tokens that this step computes, and the sequences whose prompts they end."""
        room = PROMPT_TOKENS_A_STEP
        computed: list[Sequence] = []
        while room and self.waiting and len(self.decoding) + len(computed) < self.most_active:
            oldest = self.waiting[0]
            if oldest.cached_tokens is None:
                held = self.cache.tokens_held(oldest.blocks)
                oldest.cached_tokens = min(held, oldest.prompt_tokens - 1)
                oldest.prompt_left -= oldest.cached_tokens
            tokens = min(room, oldest.prompt_left)
            room -= tokens
            oldest.prompt_left -= tokens
            if not oldest.prompt_left:
                computed.append(self.waiting.popleft())
        return PROMPT_TOKENS_A_STEP - room, computed

    def give_tokens(self, computed: list[Sequence]) -> None:
        for sequence in computed:
            self.cache.add(sequence.blocks)
        active, self.decoding = computed + self.decoding, []
        for sequence in active:
            sequence.tokens_left -= 1
            if sequence.give_token() and sequence.tokens_left > 0:
                self.decoding.append(sequence)
            else:
                sequence.ended.set()


def whole_response(status: str, fields: object) -> bytes:
    body = json.dumps(fields, separators=(",", ":"))
    head = f"HTTP/1.1 {status}\r\nContent-Type: application/json\r\nContent-Length: {len(body)}"
    return f"{head}\r\n\r\n{body}".encode()


def error_response(status: str) -> bytes:
    return whole_response(status, {"error": {"message": status, "type": "invalid_request_error"}})


STREAM_HEAD = (
    b"HTTP/1.1 200 OK\r\nContent-Type: text/event-stream\r\nTransfer-Encoding: chunked\r\n\r\n"
)
LAST_CHUNK = b"0\r\n\r\n"


def event_chunk(data: dict[str, Any] | str) -> bytes:
    event = f"data: {data if isinstance(data, str) else json.dumps(data)}\n\n"
    return f"{len(event):x}\r\n{event}\r\n".encode()


class Completion:
    """One request to either route, and the forms of its answer."""

    def __init__(self, request: dict[str, Any]) -> None:
        self.is_chat = "messages" in request
        self.is_streamed = bool(request.get("stream"))
        self.wants_usage = bool((request.get("stream_options") or {}).get("include_usage"))
        self.tokens: int = request.get("max_tokens") or request.get("max_completion_tokens") or 16
        contents = (message["content"] for message in request.get("messages", []))
        self.prompt: str = "".join(contents) if self.is_chat else request["prompt"]

    def fields(self, text: str, finish_reason: str | None = None) -> dict[str, Any]:
        said: dict[str, Any] = {"text": text}
        if self.is_chat:
            said = {"delta" if self.is_streamed else "message": {"content": text}}
        choice = {"index": 0, **said, "finish_reason": finish_reason}
        return {"id": "stand-in", "created": 0, "model": MODEL, "choices": [choice]}

    def rendered(self) -> object:
        """As vLLM does. vllm-router asks for a prompt's tokens, and else matches no prefix."""
        text = self.prompt.encode()
        halves = array.array("H", text[: len(text) - len(text) % BYTES_A_TOKEN])
        tokens = {"token_ids": halves[1::2].tolist()}
        return tokens if self.is_chat else [tokens]

    def ending(self, sequence: Sequence) -> bytes:
        usage = {
            "prompt_tokens": sequence.prompt_tokens,
            "completion_tokens": self.tokens,
            "total_tokens": sequence.prompt_tokens + self.tokens,
            "prompt_tokens_details": {"cached_tokens": sequence.cached_tokens},
        }
        if not self.is_streamed:
            answer = self.fields(WORD * self.tokens, "length")
            return whole_response("200 OK", answer | {"usage": usage})
        last = self.fields("", "length")
        counts = event_chunk(last | {"choices": [], "usage": usage}) if self.wants_usage else b""
        return event_chunk(last) + counts + event_chunk("[DONE]") + LAST_CHUNK


async def complete(engine: Engine, completion: Completion, writer: asyncio.StreamWriter) -> None:
    token = event_chunk(completion.fields(WORD))

    def give_token() -> bool:
        if completion.is_streamed and not writer.is_closing():
            writer.write(token)
        return not writer.is_closing()

    if completion.is_streamed:
        writer.write(STREAM_HEAD)
    sequence = Sequence(completion.prompt, completion.tokens, give_token)
    await engine.answer(sequence)
    writer.write(completion.ending(sequence))


async def exchange(
    engine: Engine, reader: asyncio.StreamReader, writer: asyncio.StreamWriter
) -> None:
    first, *lines = (await reader.readuntil(b"\r\n\r\n")).decode().strip().split("\r\n")
    if not first.endswith("HTTP/1.1"):
        raise ConnectionError("sglang-router tries gRPC too")
    headers = {name.lower(): value for name, _, value in (line.partition(": ") for line in lines)}
    body = await reader.readexactly(int(headers.get("content-length", 0)))
    route, key = first.split()[1], os.environ.get("BERTH_REPLICA_TOKEN")
    if key and headers.get("authorization") != f"Bearer {key}":
        writer.write(error_response("401 Unauthorized"))
    elif route in ("/health", "/v1/models"):
        writer.write(whole_response("200 OK", {"object": "list", "data": [{"id": MODEL}]}))
    elif route.removesuffix("/render") not in ("/v1/chat/completions", "/v1/completions"):
        writer.write(error_response("404 Not Found"))
    else:
        try:
            completion = Completion(json.loads(body))
        except (KeyError, TypeError, ValueError):
            writer.write(error_response("400 Bad Request"))
            return
        if route.endswith("/render"):
            writer.write(whole_response("200 OK", completion.rendered()))
        else:
            await complete(engine, completion, writer)


async def serve(engine: Engine, host: str, port: int) -> None:
    async def converse(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        try:
            while True:
                await exchange(engine, reader, writer)
        except (asyncio.IncompleteReadError, ConnectionError):
            writer.close()

    async with await asyncio.start_server(converse, host, port, backlog=4096):
        await engine.run()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--host", default="127.0.0.1")
    parser.add_argument("--port", type=int, required=True)
    parser.add_argument(
        "--step-ms",
        type=float,
        nargs=3,
        default=[0, 0, 0],
        metavar=("FIXED", "A_SEQUENCE", "A_PROMPT_TOKEN"),
    )
    parser.add_argument("--most-active", type=int, default=64)
    parser.add_argument("--cache-blocks", type=int, default=2500)
    options = parser.parse_args()
    cache = PrefixCache(options.cache_blocks)
    engine = Engine(StepTime(*options.step_ms), options.most_active, cache)
    asyncio.run(serve(engine, options.host, options.port))


if __name__ == "__main__":
    main()
