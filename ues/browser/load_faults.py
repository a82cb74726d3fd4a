"""Finds what a page lacks to be whole: its own document, a script, a style sheet or its data."""

import re
from contextlib import suppress
from http import HTTPStatus
from typing import Any
from urllib.parse import urljoin, urlsplit

from playwright.sync_api import Error, Request, Response

from ues.browser.probe import Probe

_CODE = ("script", "stylesheet")
_DATA = ("fetch", "xhr")
# A sound app gets these as a guest or when it should wait, and for a wrongly filled form.
_TURNED_AWAY = {401, 403, 429}
_FORM_REFUSED = _TURNED_AWAY | {400, 409, 413, 422}
# Not every failure: a page also cancels requests, and so do the guard and a mock.
_NO_ANSWER = re.compile(r"ERR_(CONNECTION_|EMPTY_RESPONSE|NAME_NOT_RESOLVED)")
_BY_POLICY = "csp"
# The answer is in order, and only Chromium's log says that it was not used.
_REFUSALS = {
    r"Failed to find a valid digest .*? resource '(?P<url>\S+)'": "its integrity value is wrong",
    r"Subresource Integrity: The resource '(?P<url>\S+)'.* blocked": "its integrity needs CORS",
    r"Access to .*? at '(?P<url>\S+)' .* blocked by CORS policy": "it is blocked by CORS",
    r"Refused to (apply style|execute script) from '(?P<url>\S+)' .* MIME": "its type is wrong",
    r"Failed to load module script: .* MIME type": "its type is wrong",
}
_IS_ASYNC = """url => [...document.querySelectorAll("script[async]:not([type=module])")]
    .some((script) => script.src === url)"""
_SIGN_IN = re.compile(r"(?i)(?<![a-z])(log[_-]?[io]n|sign[_-]?in|o?auth|sso)(?![a-z])")


class LoadFaults:
    """It only collects while the page loads, so that a sound page costs no call to the browser."""

    def __init__(self, probe: Probe) -> None:
        self._suspects: dict[tuple[str, str], tuple[Request, Response | None]] = {}
        self._reported: set[Request] = set()
        self._ended: dict[str, tuple[Request, Response | None]] = {}
        """The last request for each script and style sheet, and for data that got no answer."""
        self._refused: dict[str, str] = {}
        probe.on_log(self._hear)
        probe.page.on("request", self._retry)
        probe.page.on("response", self._respond)
        probe.page.on("requestfailed", self._fail)

    def forget(self) -> None:
        for known in (self._suspects, self._reported, self._ended, self._refused):
            known.clear()

    def take(self, *, again: bool) -> list[tuple[Request, str]]:
        """Each fault of this document and its cause. Without `again`, only the new ones."""
        causes = {
            request: _cause(request, response)
            for request, response in list(self._suspects.values())
            if again or request not in self._reported
        }
        for url, refusal in list(self._refused.items()):
            request, response = self._ended.get(url, (None, None))
            if request and (again or request not in self._reported) and not _is_mocked(response):
                causes[request] = causes.get(request) or refusal
        found = [
            (one, cause) for one, cause in causes.items() if cause and not self._is_add_on(one)
        ]
        self._reported.update(request for request, _ in found)
        return found

    def _is_add_on(self, request: Request) -> bool:
        """As analytics are, which only the live site serves. An app's own chunks share a folder."""
        if request.resource_type != "script":
            return False
        folder = urljoin(request.url, ".")
        beside = (one for one, _ in self._ended.values() if urljoin(one.url, ".") == folder)
        if folder == urljoin(request.frame.url, ".") or any(one != request for one in beside):
            return False
        with suppress(Error):
            return bool(request.frame.evaluate(_IS_ASYNC, request.url))
        return False

    def _retry(self, request: Request) -> None:
        self._refused.pop(request.url, None)
        self._ended.pop(request.url, None)

    def _respond(self, response: Response) -> None:
        request, status = response.request, response.status
        is_page = request.is_navigation_request() and not request.frame.parent_frame
        is_data = request.resource_type in _DATA
        if is_page:
            self.forget()
        if request.resource_type in _CODE:
            self._ended[request.url] = request, response
            is_suspect = status >= HTTPStatus.BAD_REQUEST or _is_mistyped(response)
        elif is_page and request.method == "GET":
            is_suspect = status >= HTTPStatus.BAD_REQUEST
        elif is_page:
            is_suspect = status >= HTTPStatus.BAD_REQUEST and status not in _FORM_REFUSED
        elif request.method == "GET":
            is_suspect = is_data and status >= HTTPStatus.BAD_REQUEST and status not in _TURNED_AWAY
        else:
            # A script's write may be analytics, which only the live site takes.
            is_suspect = is_data and status >= HTTPStatus.INTERNAL_SERVER_ERROR
        if is_suspect:
            self._suspects[request.method, request.url] = request, response
        else:
            self._suspects.pop((request.method, request.url), None)
        if is_data:
            self._ended.pop(request.url, None)

    def _fail(self, request: Request) -> None:
        if request.resource_type not in (*_CODE, *_DATA):
            return
        self._ended.setdefault(request.url, (request, None))
        if request.failure == _BY_POLICY:
            self._refused[request.url] = "it is blocked by the Content Security Policy"
        elif _NO_ANSWER.search(request.failure or ""):
            self._suspects[request.method, request.url] = request, None

    def _hear(self, entry: dict[str, Any]) -> None:
        if entry["level"] != "error":
            return
        for pattern, cause in _REFUSALS.items():
            if said := re.match(pattern, entry["text"]):
                self._refused[said.groupdict().get("url") or entry.get("url", "")] = cause


def led_to_sign_in(asked: str, reached: str) -> bool:
    def is_sign_in(url: str) -> bool:
        parts = urlsplit(url)
        return bool(_SIGN_IN.search(f"{parts.hostname}{parts.path}#{parts.fragment}"))

    return is_sign_in(reached) and not is_sign_in(asked)


def _type_of(response: Response) -> str:
    return response.headers.get("content-type", "").partition(";")[0].strip().lower()


def _is_mistyped(response: Response) -> bool:
    if response.request.resource_type == "stylesheet":
        return response.ok and _type_of(response) not in ("", "text/css")
    return response.ok and _type_of(response) == "text/html"


def _is_mocked(response: Response | None) -> bool:
    """An answer that came from no server is a mock's, and so is meant."""
    with suppress(Error):
        return response is not None and not response.server_addr()
    return False


def _cause(request: Request, response: Response | None) -> str | None:
    if not response:
        return request.failure
    if _is_mocked(response):
        return None
    if not response.ok:
        return f"status {response.status}"
    # The server of a single-page app answers so for each file that it lacks.
    with suppress(Error):
        body = response.body().lstrip()
        if body and not body.startswith(b"<"):
            # Only a page in quirks mode uses a style sheet of another type.
            is_style = request.resource_type == "stylesheet"
            is_strict = is_style and request.frame.evaluate("document.compatMode") == "CSS1Compat"
            return "its type is wrong" if is_strict else None
    if _type_of(response) != "text/html":
        return None
    return f"the answer is HTML, and no {request.resource_type}"
