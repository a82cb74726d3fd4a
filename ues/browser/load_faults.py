"""Finds what a page lacks to be whole: its own document, a script, a style sheet or its data."""

import re
from contextlib import suppress
from http import HTTPStatus
from urllib.parse import urlsplit

from playwright.sync_api import Error, Page, Request, Response

_CODE = ("script", "stylesheet")
_DATA = ("fetch", "xhr")
# Not every failure: a page also cancels requests, and so do the guard and a mock.
_NO_ANSWER = re.compile(r"ERR_(CONNECTION_|EMPTY_RESPONSE|NAME_NOT_RESOLVED)")
_SIGN_IN = re.compile(r"(?i)(?<![a-z])(log[_-]?[io]n|sign[_-]?in|o?auth|sso)(?![a-z])")


class LoadFaults:
    """It only collects while the page loads, so that a sound page costs no call to the browser."""

    def __init__(self, page: Page) -> None:
        self._suspects: dict[tuple[str, str], tuple[Request, Response | None]] = {}
        self._reported: set[Request] = set()
        page.on("response", self._respond)
        page.on("requestfailed", self._fail)

    def forget(self) -> None:
        self._suspects.clear()
        self._reported.clear()

    def take(self, *, again: bool) -> list[tuple[Request, str]]:
        """Each fault of this document and its cause. Without `again`, only the new ones."""
        found = [
            (request, cause)
            for request, response in list(self._suspects.values())
            if (again or request not in self._reported) and (cause := _cause(request, response))
        ]
        self._reported.update(request for request, _ in found)
        return found

    def _respond(self, response: Response) -> None:
        request, status = response.request, response.status
        is_page = request.is_navigation_request() and not request.frame.parent_frame
        if is_page:
            self.forget()
        if request.resource_type in _CODE:
            is_suspect = status >= HTTPStatus.BAD_REQUEST or _is_typed_html(response)
        elif is_page and request.method == "GET":
            is_suspect = status >= HTTPStatus.BAD_REQUEST
        else:
            # A sound app gets 401 for a guest, and 422 for a form that is filled in wrongly.
            is_needed = is_page or request.resource_type in _DATA
            is_suspect = is_needed and status >= HTTPStatus.INTERNAL_SERVER_ERROR
        if is_suspect:
            self._suspects[request.method, request.url] = request, response
        else:
            self._suspects.pop((request.method, request.url), None)

    def _fail(self, request: Request) -> None:
        if request.resource_type in (*_CODE, *_DATA) and _NO_ANSWER.search(request.failure or ""):
            self._suspects[request.method, request.url] = request, None


def led_to_sign_in(asked: str, reached: str) -> bool:
    def is_sign_in(url: str) -> bool:
        parts = urlsplit(url)
        return bool(_SIGN_IN.search(f"{parts.hostname}{parts.path}#{parts.fragment}"))

    return is_sign_in(reached) and not is_sign_in(asked)


def _is_typed_html(response: Response) -> bool:
    return response.ok and response.headers.get("content-type", "").startswith("text/html")


def _cause(request: Request, response: Response | None) -> str | None:
    if not response:
        return request.failure
    # An answer that came from no server is a mock's, and so is meant.
    with suppress(Error):
        if not response.server_addr():
            return None
    if not response.ok:
        return f"status {response.status}"
    # The server of a single-page app answers so for each file that it lacks.
    with suppress(Error):
        if (body := response.body().lstrip()) and not body.startswith(b"<"):
            return None
    return f"the answer is HTML, and no {request.resource_type}"
