"""The scripted model's HTTP server. It listens on loopback only."""

import json
import socket
import socketserver
import sys
import threading
from collections import deque
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from http.server import BaseHTTPRequestHandler
from itertools import count
from typing import Any, Self
from urllib.parse import urlsplit

from ues.agents.events import SCRIPTED_ID
from ues.agents.scripted.request import ModelRequest, Protocol
from ues.agents.scripted.rules import ALWAYS_THINKS, THOUGHT, refusal, signature
from ues.agents.scripted.script import Player, Script, Step, Tokens
from ues.agents.scripted.tools import Call, call_for
from ues.agents.scripted.wire import Answer, encode, encode_error
from ues.errors import UesError
from ues.files import MEGABYTE
from ues.models.endpoint_failure import SCRIPTED_HEADER

MAX_REQUEST_BYTES = 64 * MEGABYTE
KEPT_REQUESTS = 1000
_PROTOCOLS: dict[str, Protocol] = {
    "completions": "chat",
    "messages": "messages",
    "responses": "responses",
    "generateContent": "gemini",
    "streamGenerateContent": "gemini",
}

ScriptLike = Script | Sequence[Step | Mapping[str, Any]] | Callable[[ModelRequest], Step | str]
"""A script, a list of steps, or a function that gives the step (or the words) for a request."""


class ScriptedModel:
    """Serves while its `with` block lasts. `url` ends in `/v1`."""

    def __init__(
        self,
        script: ScriptLike,
        *,
        port: int = 0,
        on_request: Callable[[ModelRequest], object] | None = None,
    ) -> None:
        if isinstance(script, Sequence):
            script = Script.model_validate({"steps": script})
        self._choose = Player(script) if isinstance(script, Script) else script
        self._on_request = on_request
        self._numbers = count(1)
        self._lock = threading.Lock()
        self._closed = threading.Event()
        self.requests: deque[ModelRequest] = deque(maxlen=KEPT_REQUESTS)
        try:
            self._server = _Server(("127.0.0.1", port), _Handler)
        except OSError as error:
            raise UesError(f"cannot listen on port {port}: {error.strerror}") from error
        self._server.model = self
        self.url = f"http://127.0.0.1:{self._server.server_address[1]}/v1"

    def __enter__(self) -> Self:
        threading.Thread(target=self._server.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        self._closed.set()
        self._server.shutdown()
        self._server.server_close()

    def answer(self, request: ModelRequest) -> tuple[int, bytes]:
        with self._lock:
            self.requests.append(request)
            if self._on_request:
                self._on_request(request)
            if refused := refusal(request):
                return encode_error(400, f"scripted model: {refused}", request)
            chosen, number = self._choose(request), next(self._numbers)
        step = Step(say=chosen) if isinstance(chosen, str) else chosen
        self._closed.wait(step.delay_seconds)
        if step.fail:
            return encode_error(step.fail, step.message, request)
        answer = _answer_to(request, step, f"{SCRIPTED_ID}{number}")
        return 200, encode(request.protocol, answer, streamed=bool(request.body.get("stream")))


def _answer_to(request: ModelRequest, step: Step, name: str) -> Answer:
    content: str | Call = call_for(step, request) if step.say is None else step.say
    thought = step.think or ("Next step." if ALWAYS_THINKS.match(request.model) else "")
    tokens = step.usage or None
    if tokens is True:
        thinking = len(thought) // 4
        written = thinking + len(str(content)) // 4 + 1
        tokens = Tokens(input=len(request.text) // 4 + 1, output=written, reasoning=thinking)
    limit = request.reply_limit
    if is_cut := bool(tokens and limit and tokens.reasoning >= limit):
        content, tokens = (
            "",
            tokens and tokens.model_copy(update={"output": limit, "reasoning": limit}),
        )
    if tokens and request.model.startswith("claude") and "ephemeral" not in request.text:
        # Anthropic caches only what a request marks.
        tokens = tokens.model_copy(update={"cached": 0})
    name += THOUGHT if thought else ""
    return Answer(name, request.model, content, tokens, thought, signature(request), is_cut)


class _Server(socketserver.ThreadingTCPServer):
    model: ScriptedModel
    # On Windows it would let a second server take a port that is in use.
    allow_reuse_address = sys.platform != "win32"
    daemon_threads = True
    request_queue_size = socket.SOMAXCONN


class _Handler(BaseHTTPRequestHandler):
    server: _Server
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def handle(self) -> None:
        # A client that is stopped early hangs up without a word.
        with suppress(ConnectionError):
            super().handle()

    def do_GET(self) -> None:
        models = {"object": "list", "data": [{"id": "scripted", "object": "model"}]}
        self._send(200, json.dumps(models).encode())

    def do_POST(self) -> None:
        try:
            status, body = self._answer()
        except Exception as error:
            # A 400 is final for every client, where a 500 is retried for minutes.
            status, body = encode_error(400, f"scripted model: {type(error).__name__}: {error}")
            self.close_connection = True
        self._send(status, body)

    def log_message(self, format: str, *args: Any) -> None:
        """Requests are recorded, not logged."""

    def _answer(self) -> tuple[int, bytes]:
        size = int(self.headers.get("content-length", ""))
        if not 0 <= size <= MAX_REQUEST_BYTES:
            raise UesError(f"a request may have {MAX_REQUEST_BYTES // MEGABYTE} MB at most")
        body = json.loads(self.rfile.read(size))
        last = urlsplit(self.path).path.rpartition("/")[2]
        model, _, action = last.rpartition(":")
        protocol = _PROTOCOLS.get(action)
        if protocol is None:
            paths = "/v1/chat/completions, /messages, /responses or /models/NAME:generateContent"
            return encode_error(404, f"scripted model: use {paths}")
        if protocol == "gemini":
            body |= {"model": model, "stream": action.startswith("stream")}
        headers = {name.lower(): value for name, value in self.headers.items()}
        return self.server.model.answer(ModelRequest(protocol, {**body}, headers))

    def _send(self, status: int, body: bytes) -> None:
        self.send_response(status)
        is_json = body.startswith((b"{", b"["))
        self.send_header("content-type", "application/json" if is_json else "text/event-stream")
        self.send_header("content-length", str(len(body)))
        self.send_header(SCRIPTED_HEADER, "1")
        self.send_header("retry-after-ms", "10")
        if self.close_connection:
            self.send_header("connection", "close")
        self.end_headers()
        self.wfile.write(body)
