"""Follows a page's requests, and tells those that it waits for from polling and open streams."""

import re
import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from http import HTTPStatus
from urllib.parse import urlsplit

from playwright.sync_api import Error, Page, Request, Response

from ues.redaction import redact
from ues.visual.environment import matches_url

NETWORK_CHANGED = "net::ERR_NETWORK_CHANGED"
GRACE_SECONDS = 2.0
"""How long a request that may be a poll or a stream is waited for."""
_REACTION_SECONDS = 0.15
_MAX_SHOWN_CHARS = 120
_NEVER_AWAITED = ("eventsource", "websocket", "ping", "media", "prefetch", "manifest")
_DATA = ("fetch", "xhr")
_POLLING_ADDRESS = re.compile(r"(?i)long.?poll|[/=_-]poll(ing)?\b|socket\.io|sockjs|cometd|signalr")
_CURSOR = re.compile(r"(?<==)[^&]*\d[^&]*")


@dataclass
class _Pending:
    request: Request
    kind: str
    limit: float | None
    """When to stop waiting for it. None for one that must be answered."""
    is_stream: bool = False


class Requests:
    def __init__(self, page: Page) -> None:
        self.background: Sequence[str] = ()
        self.failed: dict[str, str] = {}
        """Why each address last failed."""
        self.succeeded: list[str] = []
        """The addresses that were answered since the last action began."""
        self._pending: dict[Request, _Pending] = {}
        self._answered: dict[str, float | None] = {}
        """The kinds that were answered since the last action, and when each was first repeated."""
        self._polled: set[str] = set()
        self._acting_until = 0.0
        self._last_end = 0.0
        page.on("request", self._start)
        page.on("response", self._respond)
        page.on("requestfinished", self._end)
        page.on("requestfailed", self._fail)

    @property
    def is_live(self) -> bool:
        """Whether the page polls or reads a stream, and so may change at any time."""
        repeats = any(self._answered.values())
        return repeats or bool(self._polled) or any(one.is_stream for one in self._pending.values())

    @property
    def last_end(self) -> float:
        """When the last request that was waited for ended."""
        return self._last_end

    def begin_action(self) -> None:
        """What an action asks for is waited for, even if the page has asked for the like before."""
        self._answered.clear()
        self.succeeded.clear()
        self._acting_until = float("inf")

    def end_action(self) -> None:
        self._acting_until = time.monotonic() + _REACTION_SECONDS

    def forget(self) -> None:
        """For a tab that goes on to another visit."""
        for known in (self.failed, self.succeeded, self._pending, self._answered, self._polled):
            known.clear()

    def awaited(self) -> list[str]:
        """The requests that keep the page from being settled, as a message names them."""
        now, awaited = time.monotonic(), []
        for request, pending in list(self._pending.items()):
            if _is_orphaned(request):
                del self._pending[request]
            elif self.is_background(request.url):
                continue
            elif pending.limit is None or now < pending.limit:
                awaited.append(f"{request.method} {shown_url(request.url)}")
            elif not pending.is_stream:
                self._polled.add(pending.kind)
        return awaited

    def has_open(self) -> bool:
        return bool(self._pending)

    def is_background(self, url: str) -> bool:
        return any(matches_url(pattern, url) for pattern in self.background)

    def _start(self, request: Request) -> None:
        if request.resource_type in _NEVER_AWAITED or not request.url.startswith("http"):
            return
        now, kind = time.monotonic(), _kind_of(request)
        limit = self._limit(request, kind, now) if request.resource_type in _DATA else None
        self._pending[request] = _Pending(request, kind, limit)

    def _limit(self, request: Request, kind: str, now: float) -> float | None:
        if kind in self._polled:
            return now + GRACE_SECONDS if now < self._acting_until else now
        if kind in self._answered:
            first_repeat = self._answered[kind] = self._answered[kind] or now
            return first_repeat + GRACE_SECONDS
        wants_stream = "event-stream" in request.headers.get("accept", "")
        return now + GRACE_SECONDS if wants_stream or _POLLING_ADDRESS.search(kind) else None

    def _respond(self, response: Response) -> None:
        request = response.request
        if response.status >= HTTPStatus.BAD_REQUEST:
            self.failed[request.url] = f"status {response.status}"
        else:
            self.failed.pop(request.url, None)
            self.succeeded.append(request.url)
        if not (pending := self._pending.get(request)):
            return
        if request.is_navigation_request() and response.status == HTTPStatus.OK:
            self._leave_document(pending)
        # An answer of unknown length may never end, and one that is never read does not.
        elif request.resource_type in _DATA or "multipart" in response.headers.get(
            "content-type", ""
        ):
            has_length = "content-length" in response.headers
            pending.is_stream = True
            if pending.limit is None:
                pending.limit = time.monotonic() + GRACE_SECONDS * (5 if has_length else 1)

    def _leave_document(self, navigation: _Pending) -> None:
        """Chromium does not always report the end of what the last document asked for."""
        frame = navigation.request.frame
        for request, pending in list(self._pending.items()):
            with suppress(Error):
                if pending is not navigation and request.frame is frame:
                    del self._pending[request]
        if not frame.parent_frame:
            self._answered.clear()
            self._polled.clear()

    def _end(self, request: Request) -> None:
        if pending := self._pending.pop(request, None):
            now = time.monotonic()
            if self.is_background(request.url):
                return
            if pending.limit is None or now < pending.limit:
                self._last_end = now
            elif request.resource_type in _DATA:
                self._polled.add(pending.kind)
            if request.url not in self.failed:
                self._answered.setdefault(pending.kind, None)

    def _fail(self, request: Request) -> None:
        self.failed.setdefault(request.url, request.failure or "no answer")
        self._end(request)


def shown_url(url: str) -> str:
    """Without its query, which may hold a token."""
    return redact(url.partition("?")[0], _MAX_SHOWN_CHARS)


def _kind_of(request: Request) -> str:
    """What the turns of one poll have in common: all but their cursors and timestamps."""
    parts = urlsplit(request.url)
    body = re.sub(rb"\d+", b"", request.post_data_buffer or b"") if request.method != "GET" else b""
    return (
        f"{request.method} {parts.netloc}{parts.path}?{_CURSOR.sub('', parts.query)} {hash(body)}"
    )


def _is_orphaned(request: Request) -> bool:
    try:
        return request.frame.is_detached()
    except Error:  # a worker's, or that of a frame that is still being made
        return False
